"""The access code that opens every classic packet (Core Specification, volume 2, part B, section 6.3).

Its sync word is a BCH code word whatever the device's address, so it can be checked with none known.
"""

import numpy as np

from skysift.dsp.bits import Bits, number_bits
from skysift.dsp.jit import lean_kernel

SYNC_BITS = 64
_PARITY_BITS, _ADDRESS_BITS = 34, 24
_GENERATOR = 0o260534236651
_OVERLAY = 0x83848D96BBCC54FC
_BARKER_ENDINGS = (0b101100, 0b010011)  # by the address's last bit


def _remainder(word: int) -> int:
    while word >> _PARITY_BITS:
        word ^= _GENERATOR << (word.bit_length() - _PARITY_BITS - 1)
    return word


_COLUMNS = np.array([_remainder(1 << place) for place in range(SYNC_BITS)])
_UP_TO_TWO_ERRORS = np.bitwise_xor.outer(*2 * [np.append(_COLUMNS, 0)]).ravel()
# In a mirrored spectrum every bit is inverted. Random bits fit once in four million.
_FITTING = np.sort(
    np.bitwise_xor.outer(_UP_TO_TWO_ERRORS, [_remainder(_OVERLAY), _remainder(_OVERLAY ^ 2**SYNC_BITS - 1)]), axis=None
)


def sync_word(lower_address: int) -> int:
    """The bit that is sent first is the lowest."""
    information = lower_address | _BARKER_ENDINGS[lower_address >> (_ADDRESS_BITS - 1)] << _ADDRESS_BITS
    word = (information ^ _OVERLAY >> _PARITY_BITS) << _PARITY_BITS
    return (word | _remainder(word)) ^ _OVERLAY


def access_code(lower_address: int) -> Bits:
    """Make the preamble, sync word and trailer that open a piconet's packets."""
    word = number_bits(sync_word(lower_address), SYNC_BITS)
    alternating = np.array([0, 1, 0, 1], np.uint8)
    return np.concatenate([alternating ^ word[0], word, alternating ^ word[-1] ^ 1])


@lean_kernel
def is_sync_word(bits: Bits) -> bool:
    """Whether `bits` begin with one."""
    syndrome = 0
    for place in range(SYNC_BITS):
        syndrome ^= _COLUMNS[place] if bits[place] else 0
    low, size = 0, len(_FITTING)
    while size > 1:
        low += size // 2 if _FITTING[low + size // 2] <= syndrome else 0
        size -= size // 2
    return bool(_FITTING[low] == syndrome)
