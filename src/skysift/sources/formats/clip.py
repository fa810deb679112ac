"""Plays a clip back as the receiver heard it: each burst at its own time, frequency and level, in made-up noise.

A clip leaves out all but its bursts. A detector needs the pauses and the noise floor too, and a hopper its rhythm.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import chain
from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Complex
from skysift.core.clips import LONGEST_EXCERPT_S, LONGEST_MOMENT_S, Clip, Excerpt, kept_width_hz
from skysift.core.errors import SkysiftError
from skysift.sources.file import Blocks
from skysift.sources.recording import HIGHEST_RATE_HZ, SegmentStart

_LEAD_S = 0.02  # of noise before and after each moment
_BLOCK_SAMPLES = 1 << 18
_LOUDEST_DB = 80.0
_NOISE_LEVEL = 2.0**-15  # of I and of Q, which leaves room for the loudest
_MOST_MOMENTS = 16


class _Placed(NamedTuple):
    first_sample: int
    excerpt: Excerpt


def _center_hz(excerpt: Excerpt) -> float | None:
    return None if excerpt.frequency_hz is None else float(round(excerpt.frequency_hz - excerpt.offset_hz))


class Playback:
    """The moments share one sample rate, and follow one another without the time that lay between them."""

    def __init__(self, moments: Sequence[Clip]) -> None:
        kept_rate_hz, excerpts = moments[0].sample_rate_hz, list(chain.from_iterable(one.excerpts for one in moments))
        reach_hz = max(abs(one.offset_hz) + kept_width_hz(one.bandwidth_hz) for one in excerpts)
        self._factor = max(1, min(math.ceil(2 * reach_hz / kept_rate_hz), int(HIGHEST_RATE_HZ / kept_rate_hz)))
        rate_hz = self.sample_rate_hz = self._factor * kept_rate_hz
        if (
            len(moments) > _MOST_MOMENTS
            or max(len(one.samples) for one in excerpts) > 2 * LONGEST_EXCERPT_S * kept_rate_hz
        ):
            raise SkysiftError("it is longer than any clip; copy it again")
        self._placed: list[_Placed] = []
        self.segments: list[SegmentStart] = []
        self.sample_count, lead = 0, round(_LEAD_S * rate_hz)
        if len(excerpts) == 1 and not (only := excerpts[0]).samples[[0, -1]].any():
            # It filled all that was recorded, so it may never have paused, and no pause is made up round it.
            lead, moments = 0, [replace(moments[0], excerpts=(replace(only, samples=np.trim_zeros(only.samples)),))]
        for moment in moments:
            in_order = sorted(moment.excerpts, key=lambda one: one.start_s)
            began = ended = self.sample_count
            for excerpt in in_order:
                later_s = min(excerpt.start_s - in_order[0].start_s, 2 * LONGEST_MOMENT_S)
                self._placed.append(_Placed(first := began + lead + round(later_s * rate_hz), excerpt))
                is_retuned = ended > began and _center_hz(excerpt) != self.segments[-1].center_hz and first >= ended
                if ended == began or is_retuned:
                    start = max(first - lead, (ended + first) // 2) if is_retuned else began
                    time_utc = excerpt.time_utc and excerpt.time_utc - timedelta(seconds=(first - start) / rate_hz)
                    self.segments.append(SegmentStart(start, _center_hz(excerpt), time_utc))
                ended = max(ended, first + self._factor * len(excerpt.samples))
            self.sample_count = ended + lead

    def blocks(self) -> Blocks:
        """As cf32. The noise is the same each time."""
        import scipy.fft

        rng = np.random.default_rng(0)

        def noise(count: int) -> Complex:
            values = rng.standard_normal(2 * max(0, count), np.float32)
            values *= _NOISE_LEVEL
            return values.view(np.complex64)

        pending, at = noise(0), 0

        def take(count: int) -> Iterator[memoryview]:
            nonlocal pending
            ready, pending = pending[:count], pending[count:]
            yield ready.data
            for done in range(len(ready), count, _BLOCK_SAMPLES):
                yield noise(min(_BLOCK_SAMPLES, count - done)).data

        for first, excerpt in self._placed:
            yield from take(first - at)
            at, count = first, self._factor * scipy.fft.next_fast_len(len(excerpt.samples))
            pending = np.concatenate([pending, noise(count - len(pending))])
            pending[:count] = self._spliced(excerpt, pending[:count])
        yield from take(self.sample_count - at)

    def _spliced(self, excerpt: Excerpt, around: Complex) -> Complex:
        """The excerpt brings its own noise, so it takes the place of what is in its band."""
        from scipy.fft import fft, ifft

        count, bin_hz = len(around) // self._factor, self.sample_rate_hz / len(around)
        reach = min(int(kept_width_hz(excerpt.bandwidth_hz) / 2 / bin_hz), (count - 1) // 2)
        band, middle = np.arange(-reach, reach + 1), round(excerpt.offset_hz / bin_hz)
        spectrum, in_band = fft(around, norm="ortho"), np.zeros(count, np.complex64)
        in_band[band] = spectrum[(middle + band) % len(around)]

        samples = np.pad(excerpt.samples, (0, count - len(excerpt.samples)))
        samples *= np.exp(2j * np.pi * (excerpt.offset_hz / bin_hz - middle) * np.arange(count) / count)
        heard, snr = samples != 0, 10 ** (min(excerpt.snr_db, _LOUDEST_DB) / 10)
        energy = np.sum(np.abs(fft(samples, norm="ortho")[band]) ** 2) + 1e-20
        wanted = 2 * _NOISE_LEVEL**2 * heard.mean() * (len(band) + snr * excerpt.bandwidth_hz / bin_hz)
        mixed = np.where(heard, samples * np.float32(math.sqrt(wanted / energy)), ifft(in_band, norm="ortho"))
        spectrum[(middle + band) % len(around)] = fft(mixed, norm="ortho")[band]
        spliced: Complex = ifft(spectrum, norm="ortho")
        return spliced
