"""Single frames, clean and in added noise, and the characteristic vector that a scan measures on each."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from skysift.analysis.bursts import burst_iq, cepstrum
from skysift.api import scan
from skysift.core.arrays import Complex
from skysift.core.events import BurstEvent
from skysift.simulate.scene import Scene, Signal
from skysift.sources.recording import Recording
from skysift.training.data.examples import Example, sample_blocks
from skysift.training.extraction import digest_of
from skysift.training.job import Arrays

_VECTOR = (
    "useful_symbol_s",
    "total_symbol_s",
    "subcarrier_spacing_hz",
    "cumulant",
    "bandwidth_hz",
    "spectral_kurtosis",
)
_CLEAN_SNR_DB = 10.0
_NARROWEST_HZ = 2.5e6  # anything less is no video downlink
_SHORTEST_S = 100e-6
_MOST_SAMPLES = 1 << 24
_LONGEST_LAG_S = 200e-6  # shows two symbols of any video link
_LEAST_MARGIN_S = 1.5e-3  # of noise alone on each side, from which the scan learns the floor


@dataclass(frozen=True)
class Simulated:
    """Stands in for a recording of one transmitter in a quiet place."""

    link: str
    variant: str
    duration_s: float
    seed: tuple[int, ...]

    def __call__(self, example: Example) -> list[Recording]:
        rng = np.random.default_rng(self.seed)
        signal = Signal(self.link, self.variant, offset_hz=rng.uniform(-3e6, 3e6), snr_db=30, start_s=1e-3)
        return [Scene([signal], 30.72e6, self.duration_s, 2440e6, seed=int(rng.integers(2**31))).recording()]


class MeasuredFrame(NamedTuple):
    """A burst, and the recording's samples while it lasted."""

    burst: BurstEvent
    samples: Complex
    sample_rate_hz: float
    center_hz: float | None


def vector_of(burst: BurstEvent) -> list[float]:
    """Give the paper's characteristic vector, with 0 for what could not be measured."""
    return [getattr(burst, name) or 0.0 for name in _VECTOR]


def _clean_frames(recording: Recording) -> Iterator[MeasuredFrame]:
    rate_hz, center_hz = recording.sample_rate_hz, recording.segments[0].center_hz
    samples = next(sample_blocks(recording, _MOST_SAMPLES), np.empty(0, np.complex64))
    for burst in scan(samples, sample_rate_hz=rate_hz, center_hz=center_hz, bursts=True).bursts:
        first, end = (round(time_s * rate_hz) for time_s in (burst.start_s, burst.start_s + burst.duration_s))
        large = burst.bandwidth_hz > _NARROWEST_HZ and burst.duration_s > _SHORTEST_S
        if large and (burst.snr_db or 0) >= _CLEAN_SNR_DB:
            yield MeasuredFrame(burst, samples[max(first, 0) : end], rate_hz, center_hz)


def in_noise(frame: MeasuredFrame, snr_db: float, rng: np.random.Generator) -> Complex:
    """Put a frame in white noise of unit power, at this SNR in its bandwidth. The noise that it has counts too."""
    share = frame.burst.bandwidth_hz / frame.sample_rate_hz
    had, wanted = (share * 10 ** (level_db / 10) for level_db in (frame.burst.snr_db or 0, snr_db))
    gain = math.sqrt(wanted / had * (had + 1) / float(np.mean(np.abs(frame.samples) ** 2)))
    margin = max(round(_LEAST_MARGIN_S * frame.sample_rate_hz), len(frame.samples) // 4)
    noisy = rng.standard_normal(2 * (len(frame.samples) + 2 * margin), np.float32).view(np.complex64)
    noisy *= np.float32(math.sqrt(0.5))
    noisy[margin:-margin] *= np.float32(math.sqrt(max(0, 1 - wanted / had)))
    noisy[margin:-margin] += np.float32(gain) * frame.samples
    return noisy


def frame_cepstrum(example: Example) -> Arrays:
    """Give the cepstrum of a recording's longest clean frame, and the useful symbol time that was measured on it."""
    frames = (frame for band in example.open() for frame in _clean_frames(band))
    frame = max(frames, key=lambda frame: frame.burst.duration_s)
    cut = burst_iq(frame.samples, replace(frame.burst, start_s=0.0), sample_rate_hz=frame.sample_rate_hz)
    sizes = cepstrum(cut)
    lags_s = sizes.index.to_numpy()
    return {
        "lags_s": lags_s[lags_s <= _LONGEST_LAG_S],
        "sizes": sizes.to_numpy()[lags_s <= _LONGEST_LAG_S],
        "useful_symbol_s": np.array(frame.burst.useful_symbol_s or 0.0),
    }


def measure_frames(example: Example, *, most: int, snrs_db: Sequence[float], seed: int) -> Arrays:
    """Measure all clean frames, and up to `most` again at each SNR. There the largest burst counts, or NaN if none."""
    bands = example.open()
    rng = np.random.default_rng([seed, int(digest_of(bands[0]), 16) if most else 0])
    frames = [frame for band in bands for frame in _clean_frames(band)]
    tested = [frames[index] for index in rng.permutation(len(frames))[:most]]
    noisy = np.full((len(tested), len(snrs_db), len(_VECTOR)), np.nan)
    alarms, links = np.zeros(noisy.shape[:2], np.bool_), np.full(noisy.shape[:2], "", "U24")
    for index, level in np.ndindex(alarms.shape):
        frame = tested[index]
        samples = in_noise(frame, snrs_db[level], rng)
        bursts = scan(samples, sample_rate_hz=frame.sample_rate_hz, center_hz=frame.center_hz, bursts=True).bursts
        if largest := max(bursts, key=lambda burst: burst.duration_s * burst.bandwidth_hz, default=None):
            drones = [burst for burst in bursts if burst.kind == "drone"]
            noisy[index, level], alarms[index, level] = vector_of(largest), bool(drones)
            links[index, level] = (drones or [largest])[0].link
    clean = np.array([vector_of(frame.burst) for frame in frames]).reshape(-1, len(_VECTOR))
    return {"clean": clean, "noisy": noisy, "alarms": alarms, "links": links}
