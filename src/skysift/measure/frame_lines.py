"""Whether a signal is switched on and off to a frame, going by the lines in the spectrum of its on-times.

A drone's link keeps to its frame. A cell on shared spectrum must listen before it talks, so it starts at random.
"""

from collections.abc import Sequence

import numpy as np

from skysift.core.arrays import Array, Doubles

_LINES_HZ = np.array([100, 500 / 3, 200, 250, 300, 1000 / 3, 400, 500])  # of frames of 2, 2.5, 4, 5, 6 and 10 ms
_BESIDE_HZ = np.array([0, -37, -29, -21, -13, 13, 21, 29, 37])
_RADIANS_S = -2j * np.pi * (_LINES_HZ[:, None] + _BESIDE_HZ)
_LINE_RATIO = 30.0  # over the mean of the eight beside it; by chance (1 + 30 / 8) ** -8, or 4 in a million
_MEMORY_S = 5.0  # two crystals drift by a tenth of the shortest frame in this time
_START_LINES_HZ = _LINES_HZ[:-1]  # a cell starts on whole milliseconds, so half of its starts fit a frame of 2 ms
_SAME_START_S = 0.15e-3  # the fragments of one burst
# A CUSUM test of each chunk's evidence, which averages 1 for random starts. They pass once in 4 million chunks.
_RAYLEIGH_DRIFT, _RAYLEIGH_NATS = 2.5, 17.0


class FrameLines:
    """The running Fourier sums of one channel's on-times. They find a slow or faint frame, but need a long look."""

    def __init__(self) -> None:
        self._sums = np.zeros_like(_RADIANS_S)
        self._latest_s = 0.0

    def add(self, spans_s: Sequence[Sequence[float]]) -> None:
        """Add the start and end of each time that it was on during one chunk."""
        edges_s = np.array(spans_s)
        whole_s = np.array([[edges_s.min(), edges_s.max()]])
        duty = np.diff(edges_s).sum() / max(np.ptp(edges_s), 1e-9)
        self._sums *= np.exp(-abs(whole_s[0, 1] - self._latest_s) / _MEMORY_S)
        self._sums += _transform(edges_s) - duty * _transform(whole_s)
        self._latest_s = whole_s[0, 1]

    @property
    def has_a_frame(self) -> bool:
        power = np.abs(self._sums) ** 2
        return bool((power[:, 0] > _LINE_RATIO * power[:, 1:].mean(axis=1)).any())


class FrameStarts:
    """Finds a frame in a sweep's short looks, by the starts of each chunk's bursts. They must be sharply timed."""

    def __init__(self) -> None:
        self._nats = np.zeros(len(_START_LINES_HZ))

    def add(self, starts_s: Sequence[float]) -> None:
        """Add the starts of one chunk's bursts."""
        self._nats = (self._nats + _rayleigh(np.array(starts_s)) - _RAYLEIGH_DRIFT).clip(0, 2 * _RAYLEIGH_NATS)

    @property
    def has_a_frame(self) -> bool:
        return bool(self._nats.max() > _RAYLEIGH_NATS)


def _rayleigh(starts_s: Doubles) -> Doubles:
    """Give the evidence in nats that the starts keep in step with each line, by Zar's form of Rayleigh's test."""
    starts_s = np.sort(starts_s)
    distinct_s = starts_s[np.diff(starts_s, prepend=-np.inf) > _SAME_START_S]
    count, resultant = len(distinct_s), np.abs(np.exp(2j * np.pi * distinct_s[:, None] * _START_LINES_HZ).sum(axis=0))
    return np.asarray(1 + 2 * count - np.sqrt(1 + 4 * count + 4 * (count**2 - resultant**2)))


def _transform(edges_s: Doubles) -> Array:
    starts, ends = np.exp(edges_s.T[:, :, None, None] * _RADIANS_S).sum(axis=1)
    return np.asarray((ends - starts) / _RADIANS_S)
