"""The frame builder that DJI's 15 kHz links share."""

from collections.abc import Container, Mapping

import numpy as np

from skysift.core.arrays import Complex
from skysift.dsp.ofdm import modulate
from skysift.dsp.zadoff_chu import zadoff_chu

SPACING_HZ = 15e3


def build_frame(data: Complex, fft_size: int, roots: Mapping[int, int], long_prefixes: Container[int]) -> Complex:
    """Modulate rows of subcarriers, with a Zadoff-Chu symbol in place of each row in `roots`."""
    subcarriers = data.copy()
    for symbol, root in roots.items():
        subcarriers[symbol] = zadoff_chu(root, subcarriers.shape[1])
    subcarriers[:, subcarriers.shape[1] // 2] = np.complex64(0)
    prefixes = [(80 if symbol in long_prefixes else 72) * fft_size // 1024 for symbol in range(len(subcarriers))]
    return modulate(subcarriers, fft_size, prefixes)
