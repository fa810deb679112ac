"""Constants of IEEE 802.11, clauses 15 to 17, in samples of the link's own clock: 20, 10 or 5 MS/s."""

import numpy as np

from skysift.core.arrays import Floats

FFT_SIZE = 64
PREFIX = 16
SYMBOL = FFT_SIZE + PREFIX
SHORT_PERIOD = 16
SHORT_TRAINING = 160
LONG_TRAINING = 160
OCCUPIED = 53 / FFT_SIZE
FULL_CLOCK_HZ = 20e6


def _signs(text: str) -> Floats:
    return np.array([{"+": 1, "-": -1, "0": 0}[sign] for sign in text], np.float32)


LONG_SUBCARRIERS = _signs("++--++-+-++++++--++-+-++++0+--++-+-+-----++--+-+-++++")
"""Subcarriers -26 to 26."""
SHORT_SUBCARRIERS = np.zeros(53, np.complex64)
SHORT_SUBCARRIERS[2::4] = _signs("+-+--+0--++++") * (1 + 1j) * np.sqrt(13 / 6)
BARKER = _signs("+-++-+++---")
CHIP_RATE_HZ = 11e6
BIT_RATE_HZ = 1e6
"""802.11b's symbols, and the bits of its long preamble and header."""
SCRAMBLER_DELAYS = (4, 7)
LONGEST_FRAME_BYTES = 4095
_USEFUL_SYMBOLS_S = (3.2e-6, 12.8e-6)  # the second is 802.11ax's
_SAME_TIME = 0.015  # a blind measurement of the shortest is good to about a third of a sample


def has_its_symbol_time(useful_symbol_s: float, clock_hz: float = FULL_CLOCK_HZ) -> bool:
    """Whether a measured useful symbol time is one that Wi-Fi has at this clock."""
    return any(abs(useful_symbol_s * clock_hz / FULL_CLOCK_HZ / one - 1) < _SAME_TIME for one in _USEFUL_SYMBOLS_S)
