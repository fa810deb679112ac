"""A frame's layout and coding. Symbols are numbered as in the 9-symbol form; the 8-symbol form lacks symbol 0."""

from functools import cache

import numpy as np

from skysift.core.arrays import Complex, Floats
from skysift.dsp.bits import Bits, bits_of, bytes_of, free_run, number_bits
from skysift.dsp.crc import Crc
from skysift.dsp.turbo import TurboCode
from skysift.links.dji_frames import SPACING_HZ

SUBCARRIERS = 601
BANDWIDTH_HZ = SUBCARRIERS * SPACING_HZ
FFT_SIZE, PREFIX, LONG_PREFIX = 1024, 72, 80
SYMBOL = FFT_SIZE + PREFIX
RATE_HZ = FFT_SIZE * SPACING_HZ
SYMBOLS = 9
ROOTS = (600, 147)
"""The first is reported to vary."""
ROOT_SYMBOLS = (3, 5)
DATA_SYMBOLS = [1, 2, 4, 6, 7, 8]
BLOCK_BYTES = 173
BLOCK_CRC = Crc(24, 0x864CFB)
_SYMBOL_BITS = 2 * (SUBCARRIERS - 1)
_SENT_BITS = len(DATA_SYMBOLS) * _SYMBOL_BITS
_SCRAMBLER_SEED, _SCRAMBLER_WARM_UP = 0x12345678, 1600


@cache
def turbo_code() -> TurboCode:
    """Make the frame's code, which is LTE's."""
    return TurboCode(8 * BLOCK_BYTES + BLOCK_CRC.width, 43, 88, _SENT_BITS)


@cache
def scrambler() -> Bits:
    """Make LTE's Gold sequence (3GPP TS 36.211, section 7.2)."""
    count = _SCRAMBLER_WARM_UP - 31 + _SENT_BITS
    first = free_run(number_bits(1, 31).tolist(), (28, 31), count)
    second = free_run(number_bits(_SCRAMBLER_SEED, 31).tolist(), (28, 29, 30, 31), count)
    return (first ^ second)[-_SENT_BITS:]


def _qpsk(bits: Bits) -> Complex:
    points = ((1 - 2 * bits.astype(np.float32)) * np.float32(0.5**0.5)).view(np.complex64)
    return np.insert(points.reshape(-1, SUBCARRIERS - 1), SUBCARRIERS // 2, 0, axis=1)


@cache
def preamble_symbol() -> Complex:
    """Give the subcarriers of symbol 0, which are always the same."""
    return _qpsk(scrambler()[:_SYMBOL_BITS]).ravel()


def encode(block: bytes) -> Complex:
    """Give the subcarriers of the data symbols."""
    bits = bits_of(BLOCK_CRC.appended(block.ljust(BLOCK_BYTES, b"\0")), "big")
    return _qpsk(turbo_code().encode(bits) ^ scrambler())


def decode(subcarriers: Complex) -> bytes | None:
    """Decode the data symbols' subcarriers, each scaled by how far it is trusted. Give None if the CRC fails."""
    soft: Floats = np.delete(subcarriers, SUBCARRIERS // 2, axis=1).ravel().view(np.float32)
    for guess in turbo_code().guesses(np.where(scrambler(), -soft, soft)):
        # Silence decodes as zeros, which pass this CRC.
        if guess.any() and BLOCK_CRC.holds(block := bytes_of(guess, "big")):
            return block[:BLOCK_BYTES]
    return None
