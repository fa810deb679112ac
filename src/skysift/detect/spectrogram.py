"""The power spectrogram: the only stage that touches every sample."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skysift.core.arrays import Array, Floats, Interleaved
from skysift.dsp.fft import centring_window, fft_in_place
from skysift.dsp.jit import kernel

WIDEST_BIN_HZ = 250e3  # four bins across the narrowest link, 1.1 MHz
ROW_S = 16.7e-6  # about the gap between a Wi-Fi frame and its acknowledgement
HANN_CORRELATION = 1.94  # this many neighbouring bins make one independent value
_SAMPLES_AT_ONCE = 1 << 14  # few enough to stay in the cache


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

    @cached_property
    def window(self) -> Floats:
        """For interleaved values, at unit gain."""
        return np.repeat(centring_window(self.bins) / np.float32(self.bins / 2), 2)


@kernel
def _fill_rows(samples: Interleaved, window: Floats, frames_per_row: int, power: Floats) -> complex:
    row_count, bins = power.shape
    rows_at_once = max(1, _SAMPLES_AT_ONCE // (bins * frames_per_row))
    spectra = np.empty((rows_at_once * frames_per_row, bins), np.complex64)
    values = spectra.view(np.float32)
    scale = np.float32(1 / math.sqrt(frames_per_row))
    dc_sum = 0j
    for first_row in range(0, row_count, rows_at_once):
        frame_count = min(rows_at_once, row_count - first_row) * frames_per_row
        for frame in range(frame_count):
            source, target = samples[(first_row * frames_per_row + frame) * 2 * bins :], values[frame]
            for n in range(2 * bins):
                target[n] = np.float32(source[n]) * window[n] * scale
        fft_in_place(spectra[:frame_count])
        for frame in range(frame_count):
            row, spectrum = power[first_row + frame // frames_per_row], values[frame]
            if frame % frames_per_row == 0:
                row[:] = 0
            for k in range(bins):
                row[k] += spectrum[2 * k] * spectrum[2 * k] + spectrum[2 * k + 1] * spectrum[2 * k + 1]
            dc_sum += spectra[frame, bins // 2]
    return complex(dc_sum / (scale * max(1, row_count * frames_per_row)))


def fill_spectrogram(samples: Interleaved, grid: Grid, power: Floats) -> complex:
    """Write the mean power of each cell into `power`. Returns the samples' DC offset."""
    return _fill_rows(samples, grid.window, grid.frames_per_row, power)
