"""A Low Energy packet's bits on the air (Core Specification, volume 6, part B, sections 2 and 3)."""

import numpy as np

from skysift.dsp import convolutional
from skysift.dsp.bits import Bits, bits_of, feed_back, number_bits
from skysift.messages import ble

GENERATORS = (0b1111, 0b1011)
TAIL_BITS = 3
SPREADS = (4, 1)
"""Symbols for each coded bit at long range, by the coding indicator."""
PATTERN = np.array([0, 0, 1, 1], np.uint8)
"""A coded 0, when it is spread. A 1 is the inverse."""
ADDRESS_BITS = bits_of(ble.ADVERTISING_ADDRESS)
INDICATOR_BITS = 2
CODED_PREAMBLE = np.tile(np.concatenate([PATTERN, PATTERN ^ 1]), 10)
_WHITENING = np.stack([feed_back([0] * 7, (3, 7), number_bits(channel | 0x40, 127)) for channel in range(40)])


def whitening(count: int) -> Bits:
    """Give the whitening sequence, in a row for each channel index."""
    return _WHITENING.take(np.arange(count), axis=1, mode="wrap")


def _whitened(packet: bytes, channel: int) -> Bits:
    bits: Bits = bits_of(packet) ^ whitening(8 * len(packet))[channel]
    return bits


def preamble(address: Bits = ADDRESS_BITS, preamble_bits: int = 8) -> Bits:
    """Give the preamble and the access address."""
    return np.concatenate([np.arange(preamble_bits, dtype=np.uint8) & 1 ^ address[0], address])


def plain_symbols(packet: bytes, channel: int, first: Bits) -> Bits:
    """Put a header and payload after their `preamble`, with an advert's CRC."""
    return np.concatenate([first, _whitened(ble.CRC.appended(packet), channel)])


def _coded(bits: Bits, spread: int) -> Bits:
    coded = convolutional.encode(bits, GENERATORS)
    return coded if spread == 1 else np.bitwise_xor.outer(coded, PATTERN).ravel()


def coded_preamble() -> Bits:
    """Give a long-range advert's preamble and coded access address."""
    return np.concatenate([CODED_PREAMBLE, _coded(ADDRESS_BITS, SPREADS[0])])


def coded_symbols(advert: bytes, channel: int, spread: int = SPREADS[0]) -> Bits:
    """Give all the symbols of a long-range advert."""
    first = np.concatenate([ADDRESS_BITS, number_bits(SPREADS.index(spread), INDICATOR_BITS + TAIL_BITS)])
    second = np.pad(_whitened(ble.CRC.appended(advert), channel), (0, TAIL_BITS))
    return np.concatenate([CODED_PREAMBLE, _coded(first, SPREADS[0]), _coded(second, spread)])
