"""The cells of the power spectrogram, which is the only stage that touches every sample."""

import math
from dataclasses import dataclass

from skysift.core.arrays import Array

WIDEST_BIN_HZ = 250e3  # four bins across the narrowest link, 1.1 MHz
ROW_S = 16.7e-6  # about the gap between a Wi-Fi frame and its acknowledgement
HANN_CORRELATION = 1.94  # this many neighbouring bins make one independent value


@dataclass(frozen=True)
class Grid:
    """The size of a spectrogram's cells. Bins run from the lowest frequency to the highest."""

    sample_rate_hz: float
    bins: int
    frames_per_row: int

    @classmethod
    def for_rate(cls, sample_rate_hz: float) -> "Grid":
        bins = max(32, 2 ** math.ceil(math.log2(sample_rate_hz / WIDEST_BIN_HZ)))
        return cls(sample_rate_hz, bins, max(1, round(ROW_S * sample_rate_hz / bins)))

    @property
    def row_samples(self) -> int:
        return self.bins * self.frames_per_row

    @property
    def row_s(self) -> float:
        return self.row_samples / self.sample_rate_hz

    @property
    def bin_hz(self) -> float:
        return self.sample_rate_hz / self.bins

    def rows_for(self, frames: int) -> int:
        return math.ceil(frames / self.frames_per_row)

    def offset_hz(self, position: Array) -> Array:
        """The frequency at a position on the bin axis, where bin k spans k to k + 1."""
        return (position - 0.5) % self.bins * self.bin_hz - self.sample_rate_hz / 2
