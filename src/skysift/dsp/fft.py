"""The FFT that kernels call: the one behind scipy.fft, with no return to Python."""

from functools import cache

import numpy as np
from rocket_fft import c2c

from skysift.core.arrays import Complex, Floats
from skysift.dsp.jit import kernel


@kernel
def fft_in_place(values: Complex) -> None:
    """The forward transform along the last axis."""
    c2c(values, values, np.array([values.ndim - 1]), True, 1.0, 1)


@cache
def centring_window(size: int) -> Floats:
    """A Hann window. Its alternating sign puts zero frequency in the middle of the transform."""
    n = np.arange(size)
    window: Floats = (np.sin(np.pi * n / size) ** 2 * (-1) ** n).astype(np.float32)
    return window
