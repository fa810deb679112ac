"""Snippets: one band of one sensor's samples, over a short and exactly known time."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
import scipy.fft

from skysift.core.arrays import Array, Complex, Floats

LIGHT_M_S = 299_792_458.0
OVERSAMPLING = 1.125
"""Of a snippet's rate over its bandwidth, which leaves room for its filter's skirts."""
_TONE_RATIO = 3.5  # in amplitude, over its neighbours' median: noise passes it in one bin of 5,000
_DEEPEST = 0.1  # of the amplitude at the top of a spectrum: a receiver's own distortion is well below it
_TAPER = 0.02  # of the length at each end, since abrupt ends correlate with each other
_FEWEST_BINS, _MOST_GROUPS = 48, 64  # a median of 48 is sure to 10%


def utc_of(time_ns: int) -> datetime:
    """Turn nanoseconds since 1970 into a time, which keeps only the microseconds."""
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=time_ns // 1000)


class Cut(NamedTuple):
    """What a snippet is to hold. The time is by its own sensor's clock."""

    start_ns: int
    duration_s: float
    frequency_hz: float
    bandwidth_hz: float
    role: str = ""
    """Of the wanted link, so that a sensor can blank the others. It means nothing here."""

    @property
    def rate_hz(self) -> float:
        return OVERSAMPLING * self.bandwidth_hz

    @property
    def sample_count(self) -> int:
        return max(1, round(self.duration_s * self.rate_hz))

    @property
    def end_ns(self) -> int:
        return self.start_ns + round(self.duration_s * 1e9)

    @property
    def middle_ns(self) -> int:
        return (self.start_ns + self.end_ns) // 2

    def shared_hz(self, frequency_hz: float, bandwidth_hz: float) -> float:
        """Give the width that it has in common with another band. A negative one is the gap between them."""
        reach_hz = (self.bandwidth_hz + bandwidth_hz) / 2 - abs(self.frequency_hz - frequency_hz)
        return min(reach_hz, self.bandwidth_hz, bandwidth_hz)


@dataclass(frozen=True)
class Snippet:
    """The samples of a cut, at its rate. They are zero where the sensor had none, or blanked a bystander."""

    cut: Cut
    samples: Complex
    run: int = 0
    """It changes whenever the sensor loses count of its samples, and so of the time."""


def rotated(samples: Complex, cycles_per_sample: float) -> Complex:
    """Shift samples up in frequency, leaving the phase of the middle one as it is."""
    phases = (2 * math.pi * cycles_per_sample * (np.arange(len(samples)) - len(samples) / 2)).astype(np.float32)
    return (samples * (np.cos(phases) + 1j * np.sin(phases))).astype(np.complex64, copy=False)


def _taper(count: int) -> Floats:
    ramp: Floats = (np.arange(count, dtype=np.float32) + 1) / np.float32(_TAPER * count + 1)
    return np.minimum(np.minimum(ramp, ramp[::-1]), 1)


def whitened(signals: Iterable[Complex], size: int) -> list[Complex]:
    """Transform signals, limit their tones, and flatten their mean spectrum.

    All get the same filter, since a filter of its own would give a signal echoes that it does not have.
    """
    group_count = max(1, min(_MOST_GROUPS, size // _FEWEST_BINS))
    width, spectra, levels = size // group_count, list[Complex](), list[Floats]()
    groups = np.minimum(np.arange(size) // width, group_count - 1)
    excess = np.ones(size, np.float32)
    for signal in signals:
        magnitude = np.abs(spectrum := scipy.fft.fft(signal * _taper(len(signal)) / (np.abs(signal).max() or 1), size))
        rows = magnitude[: width * group_count].reshape(group_count, width)[:, :: max(1, width // _FEWEST_BINS // 2)]
        level = np.median(rows, axis=1) + np.float32(1e-12)
        spectra.append(spectrum)
        np.maximum(excess, magnitude / (_TONE_RATIO * level)[groups], out=excess)
        levels.append(level / np.median(level))
    # What is weaker than most of the band, or far below its top, is a filter's skirt, and is not raised.
    level = np.exp(np.mean(np.log(levels), axis=0))
    level = np.maximum(level, max(1, _DEEPEST * level.max()))
    smooth: Array = np.interp(np.arange(size), (np.arange(group_count) + 0.5) * width, 1 / level, period=size)
    gains = smooth.astype(np.float32) / excess
    return [spectrum * gains for spectrum in spectra]
