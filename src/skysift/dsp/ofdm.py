"""Between OFDM samples and subcarriers. Subcarriers run from the lowest frequency up, with zero in the middle."""

import cmath
import math
from collections.abc import Sequence

import numpy as np
import scipy.fft

from skysift.core.arrays import Array, Complex, Ints
from skysift.dsp.fft import fft_in_place
from skysift.dsp.jit import kernel


def modulate(subcarriers: Array, fft_size: int, prefixes: Sequence[int]) -> Complex:
    """One symbol for each row of an odd number of subcarriers, at unit power when they are."""
    count = subcarriers.shape[1]
    spectra = np.zeros((len(subcarriers), fft_size), np.complex64)
    spectra[:, np.arange(count) - count // 2] = subcarriers
    symbols = scipy.fft.ifft(spectra) * np.float32(fft_size / np.sqrt(count))
    parts = [(symbol[fft_size - prefix :], symbol) for symbol, prefix in zip(symbols, prefixes, strict=True)]
    return np.concatenate([part for pair in parts for part in pair])


@kernel
def demodulate(samples: Complex, starts: Ints, fft_size: int, count: int, offset_subcarriers: float) -> Complex:
    """The middle `count` subcarriers of the FFT window at each start, less a frequency offset."""
    phase_step = -2 * math.pi * offset_subcarriers / fft_size
    phasors, phasor, step = np.empty(fft_size, np.complex64), 1 + 0j, cmath.exp(1j * phase_step)
    for n in range(fft_size):
        phasors[n], phasor = phasor, phasor * step
    windows = np.zeros((len(starts), fft_size), np.complex64)
    for row, start in enumerate(starts):
        source, window = samples[start : start + fft_size], windows[row]
        first = np.complex64(cmath.exp(1j * phase_step * start))
        for n in range(len(source)):
            window[n] = source[n] * (phasors[n] * first)
    fft_in_place(windows)
    subcarriers, below = np.empty((len(starts), count), np.complex64), count // 2
    for row in range(len(starts)):
        for k in range(count):
            subcarriers[row, k] = windows[row, k - below]  # a negative index counts from the end
    return subcarriers


def random_qam(rng: np.random.Generator, shape: tuple[int, ...], order: int = 4) -> Complex:
    """Points of a square constellation, at unit mean power."""
    side = round(order**0.5)
    levels = 2 * rng.integers(0, side, (*shape, 2), dtype=np.int8) - np.float32(side - 1)
    points: Complex = (levels / np.float32(np.sqrt(2 * (order - 1) / 3))).view(np.complex64)[..., 0]
    return points
