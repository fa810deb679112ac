"""802.11n's mixed-format frames (clause 19): their header, and one stream in 20 MHz, with or without STBC."""

from typing import NamedTuple, Self

import numpy as np

from skysift.core.arrays import Complex, Floats
from skysift.dsp.bits import Bits, number_bits
from skysift.links.wifi.coding import HT_DATA, HT_SCHEMES, PILOTS, POLARITY, SERVICE_BITS, TAIL_BITS, Scheme, scrambled
from skysift.links.wifi.standard import LONG_SUBCARRIERS, PREFIX

LONG = np.concatenate([[1, 1], LONG_SUBCARRIERS, [-1, -1]]).astype(np.float32)
"""The long training sequence, on subcarriers -28 to 28."""
MIDDLE = len(LONG) // 2
TRAINING_SIGNS = np.array([[1, -1], [1, 1]], np.float32)
"""By space-time stream and long training symbol."""
SIGNAL_BITS = 48
_CHECKED_BITS, _CRC_POLYNOMIAL = 34, 0x107
_RESERVED = 1 << 26
_SMOOTHING_AND_NOT_SOUNDING = 3 << 24
_PILOT_SIGNS = {1: [[1, 1, 1, -1]], 2: [[1, 1, -1, -1], [1, -1, -1, 1]]}
"""By the number of space-time streams. They move along one pilot with each symbol."""
_FIRST_POLARITY = 3


def _with_check(fields: int) -> int:
    register = 0xFF
    for place in range(_CHECKED_BITS):
        register = (register << 1 ^ _CRC_POLYNOMIAL * (register >> 7 ^ fields >> place & 1)) & 0xFF
    return fields | int(f"{register ^ 0xFF:08b}"[::-1], 2) << _CHECKED_BITS


class HtSignal(NamedTuple):
    """The HT-SIG field."""

    mcs: int
    length: int
    is_40_mhz: bool = False
    is_aggregate: bool = False
    has_stbc: bool = False
    has_ldpc: bool = False
    has_short_prefix: bool = False

    @classmethod
    def read(cls, bits: Bits) -> Self | None:
        """Parse the decoded bits, if their check holds. The tail is left out, since a fade may take its last bits."""
        fields = int.from_bytes(np.packbits(bits[:-TAIL_BITS], bitorder="little").tobytes(), "little")
        if fields != _with_check(fields % (1 << _CHECKED_BITS)) or not fields & _RESERVED:
            return None
        flags = (bool(fields & mask) for mask in (1 << 7, 1 << 27, 3 << 28, 1 << 30, 1 << 31))
        return cls(fields & 0x7F, fields >> 8 & 0xFFFF, *flags)

    def bits(self) -> Bits:
        """Write what `read` reads."""
        flags = sum(flag << place for flag, place in zip(self[2:], (7, 27, 28, 30, 31), strict=True))
        fields = self.mcs | self.length << 8 | flags | _RESERVED | _SMOOTHING_AND_NOT_SOUNDING
        return number_bits(_with_check(fields), SIGNAL_BITS)

    @property
    def scheme(self) -> Scheme | None:
        """Give its data's modulation and code rate, or None with 40 MHz or several streams."""
        return None if self.is_40_mhz or self.mcs >= len(HT_SCHEMES) else HT_SCHEMES[self.mcs]

    @property
    def streams(self) -> int:
        """Count the space-time streams of one spatial stream. So many symbols are coded together."""
        return 1 + self.has_stbc

    @property
    def prefix(self) -> int:
        """Give its data's cyclic prefix, in samples."""
        return PREFIX // 2 if self.has_short_prefix else PREFIX


def pilots(streams: int, symbol_count: int) -> Floats:
    """Give the data symbols' pilots, by space-time stream, symbol and pilot."""
    symbols = np.arange(symbol_count)[:, None]
    signs = np.array(_PILOT_SIGNS[streams], np.float32)[:, (symbols + np.arange(len(PILOTS))) % len(PILOTS)]
    values: Floats = signs * POLARITY.take(_FIRST_POLARITY + symbols, mode="wrap")
    return values


def data_subcarriers(rng: np.random.Generator, frame: bytes, signal: HtSignal) -> Complex:
    """Make the long training and the data, by space-time stream, symbol and subcarrier.

    LDPC sends a codeword's own bits first. Only those of the frame's first 48 bytes are true, and the rest are random.
    """
    scheme, streams = HT_SCHEMES[signal.mcs], signal.streams
    symbol_count = -(-scheme.symbols_for(len(frame)) // streams) * streams
    bits = scrambled(frame, symbol_count * scheme.symbol_bits, int(rng.integers(127)))
    if signal.has_ldpc:
        true_bits = bits[: SERVICE_BITS + 8 * min(len(frame), 48)]
        sent = np.append(true_bits, rng.integers(0, 2, symbol_count * len(scheme.places) - len(true_bits), np.uint8))
    points = scheme.points(sent if signal.has_ldpc else scheme.coded(bits))
    data = np.zeros((streams, symbol_count, len(LONG)), np.complex64)
    data[:, :, HT_DATA + MIDDLE] = points
    if signal.has_stbc:
        data[1, ::2], data[1, 1::2] = -data[0, 1::2].conj(), data[0, ::2].conj()
    data[:, :, PILOTS + MIDDLE] = pilots(streams, symbol_count)
    return np.concatenate([TRAINING_SIGNS[:streams, :streams, None] * LONG, data], axis=1)
