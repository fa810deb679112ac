"""Linear chirps: making them, and finding their slope."""

import math
from functools import lru_cache

import numpy as np
import scipy.fft

from skysift.core.arrays import Array, Complex, Doubles, Floats, Ints
from skysift.dsp.fft import fft_in_place
from skysift.dsp.jit import kernel

_WINDOW_AREA = 24  # time by swept bandwidth: it fits in LoRa's shortest symbol, and smears a tone over as many bins
_FIRST_WINDOWS = 2  # tried alone, to save time on a wrong slope


def shifted_chirps(shifts: Array, chips: int, oversampling: int) -> Complex:
    """Make one rising chirp of `chips` for each cyclic shift, with no jump in phase."""
    position = (shifts[:, None] + (np.arange(chips * oversampling) + 0.5) / oversampling) % chips
    samples: Complex = np.exp(2j * np.pi * np.cumsum(position / chips - 0.5) / oversampling).astype(np.complex64)
    return samples


@kernel
def _dechirp(samples: Complex, references: Complex, padded: int, firsts: Ints) -> tuple[Floats, Doubles]:
    size = references.shape[1]
    spectra = np.zeros((2 * len(firsts), padded), np.complex64)
    for row in range(len(spectra)):
        window, reference, target = samples[firsts[row % len(firsts)] :], references[row // len(firsts)], spectra[row]
        for n in range(size):
            target[n] = window[n] * reference[n]
    fft_in_place(spectra)
    shares, places = np.empty((2, len(firsts)), np.float32), np.empty((2, len(firsts)))
    for row in range(len(spectra)):
        spectrum, total, peak, place = spectra[row], np.float32(1e-30), np.float32(0), 0
        for k in range(padded):
            power = spectrum[k].real ** 2 + spectrum[k].imag ** 2
            total += power
            if power > peak:
                peak, place = power, k
        way, window_index = divmod(row, len(firsts))
        shares[way, window_index] = peak / total * padded / size
        places[way, window_index] = (place / padded + 0.5) % 1 - 0.5
    return shares, places


@kernel
def _fit(samples: Complex, references: Complex, padded: int, most_windows: int, least: float) -> tuple[float, float]:
    size = references.shape[1]
    count = min(len(samples) // size, most_windows)
    firsts = np.empty(count, np.int64)
    for index in range(count):
        firsts[index] = index * size
    if (
        count > _FIRST_WINDOWS
        and _dechirp(samples, references, padded, firsts[1 :: count // _FIRST_WINDOWS].copy())[0].max() < least
    ):
        return 0.0, 0.0
    shares, worse, better = _dechirp(samples, references, padded, firsts)[0], 0.0, 0.0
    for index in range(count):
        worse, better = worse + shares[:, index].min() / count, better + shares[:, index].max() / count
    return worse, better


@lru_cache(maxsize=64)
def _references(slope_hz_s: float, rate_hz: float) -> tuple[Complex, int]:
    size = round(math.sqrt(_WINDOW_AREA / slope_hz_s) * rate_hz)
    rising = np.exp(1j * np.pi * slope_hz_s * ((np.arange(size) - size / 2) / rate_hz) ** 2)
    return np.array([rising.conj(), rising], np.complex64), scipy.fft.next_fast_len(3 * size // 2, real=True)


def dechirp(samples: Complex, rate_hz: float, slope_hz_s: float, most_windows: int) -> tuple[Floats, Doubles]:
    """Give each window's share of power in its best chirp, and that chirp's middle frequency.

    The first row of each is for rising chirps, the second for falling ones.
    """
    references, padded = _references(slope_hz_s, rate_hz)
    size = references.shape[1]
    shares, places = _dechirp(samples, references, padded, size * np.arange(min(len(samples) // size, most_windows)))
    return shares, places * rate_hz


def fit_slope(samples: Complex, rate_hz: float, slope_hz_s: float, windows: int, least: float) -> tuple[float, float]:
    """Give the mean share of the first windows' worse way, and of their better, since a preamble changes its way.

    Both are 0 if a first try of two windows finds no share of `least`.
    """
    return _fit(samples, *_references(slope_hz_s, rate_hz), windows, least)
