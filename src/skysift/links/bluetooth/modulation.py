"""Bluetooth's modulation, at a fixed number of samples a symbol."""

import numpy as np

from skysift.core.arrays import Array, Complex

SYMBOL_RATE_HZ = 1e6
SLOT_S = 625e-6
OVERSAMPLING = 4
CLASSIC_INDEX, LOW_ENERGY_INDEX = 0.32, 0.5
"""The turn of one symbol in a run, in half circles. A 1 is the higher frequency."""


def gfsk(bits: Array, index: float) -> Complex:
    """Gaussian FSK with a bandwidth-time product of 0.5."""
    time = np.arange(-2 * OVERSAMPLING, 2 * OVERSAMPLING + 1) / OVERSAMPLING
    pulse = np.exp(-2 * (np.pi * 0.5 * time) ** 2 / np.log(2))
    frequency = np.convolve((2.0 * bits - 1).repeat(OVERSAMPLING), pulse / pulse.sum(), "same") / OVERSAMPLING
    samples: Complex = np.exp(1j * np.pi * index * (np.cumsum(frequency) - frequency)).astype(np.complex64)
    return samples
