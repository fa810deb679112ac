"""How 802.11's OFDM puts bits on subcarriers: scrambling, coding, interleaving and mapping (clauses 17 and 19)."""

from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Complex, Floats, Ints
from skysift.dsp import convolutional
from skysift.dsp.bits import Bits, bits_of, free_run
from skysift.links.wifi.standard import SCRAMBLER_DELAYS

GENERATORS = (0o133, 0o171)
TRELLIS = convolutional.trellis(GENERATORS)
SERVICE_BITS, TAIL_BITS, SEED_BITS = 16, 6, 7
SCRAMBLER = free_run([1] * SEED_BITS, SCRAMBLER_DELAYS, 127)
POLARITY = 1 - 2 * SCRAMBLER.astype(np.float32)
"""Of the pilots, from the SIGNAL symbol on."""
PILOTS, PILOT_SIGNS = np.array([-21, -7, 7, 21]), np.array([1, 1, 1, -1], np.float32)
LEGACY_DATA, HT_DATA = (np.array([k for k in range(-edge, edge + 1) if k and k not in PILOTS]) for edge in (26, 28))
_PUNCTURINGS = {2: (1, 1), 3: (1, 1, 1, 0), 4: (1, 1, 1, 0, 0, 1), 6: (1, 1, 1, 0, 0, 1, 1, 0, 0, 1)}
"""By n, for a code of rate (n - 1) / n."""
_UNIT_POWER = {1: 1.0, 2: 2**-0.5, 4: 10**-0.5, 6: 42**-0.5}


class Scheme(NamedTuple):
    """A modulation and code rate, on one set of data subcarriers."""

    subcarriers: Ints
    subcarrier_bits: int
    symbol_bits: int
    """Before coding."""
    unit: float
    """Half the distance between neighbouring points."""
    places: Ints
    """Where each bit on a symbol's subcarriers stands in the coder's output, before puncturing and interleaving."""

    def symbols_for(self, length: int) -> int:
        """Count the symbols that hold a frame of `length` bytes."""
        return -(-(SERVICE_BITS + 8 * length + TAIL_BITS) // self.symbol_bits)

    def points(self, bits: Bits) -> Complex:
        """Map bits as they stand on the subcarriers, and give a row for each symbol."""
        per_axis = max(self.subcarrier_bits // 2, 1)
        gray = bits.reshape(-1, len(self.subcarriers), self.subcarrier_bits // per_axis, per_axis)
        levels = np.bitwise_xor.accumulate(gray, axis=3) @ (2 << np.arange(per_axis)[::-1]) - (2**per_axis - 1)
        points: Complex = (levels @ np.array([1, 1j])[: levels.shape[2]] * self.unit).astype(np.complex64)
        return points

    def coded(self, bits: Bits) -> Bits:
        """Code, puncture and interleave whole symbols."""
        return convolutional.encode(bits, GENERATORS).reshape(-1, 2 * self.symbol_bits)[:, self.places].ravel()

    def soft_bits(self, points: Complex, gains: Floats) -> Floats:
        """Undo `points` for symbols that were multiplied by `gains`. A soft bit is positive for 0."""
        per_axis = max(self.subcarrier_bits // 2, 1)
        planes = [points[..., None].view(np.float32)[..., : self.subcarrier_bits // per_axis]]
        for bit in range(1, per_axis):  # Gray code: each further bit says which side of a fold the point is on
            planes.append(np.float32(self.unit * 2 ** (per_axis - bit)) * gains[..., None] - np.abs(planes[-1]))
        return np.stack(planes, axis=-1).reshape(len(points), -1) * np.float32(-self.unit)

    def uncoded_order(self, soft: Floats) -> Floats:
        """Undo the interleaving and puncturing of `soft_bits`."""
        ordered = np.zeros((len(soft), 2 * self.symbol_bits), np.float32)
        ordered[:, self.places] = soft
        return ordered.ravel()


def _scheme(subcarriers: Ints, columns: int, subcarrier_bits: int, n: int) -> Scheme:
    count = len(subcarriers) * subcarrier_bits
    symbol_bits, k, group = count * (n - 1) // n, np.arange(count), max(subcarrier_bits // 2, 1)
    i = count // columns * (k % columns) + k // columns
    places = np.empty(count, np.int64)
    sent = np.flatnonzero(np.resize(_PUNCTURINGS[n], 2 * symbol_bits))
    places[group * (i // group) + (i + count - columns * i // count) % group] = sent
    return Scheme(subcarriers, subcarrier_bits, symbol_bits, _UNIT_POWER[subcarrier_bits], places)


_SHARED = (2, 2), (2, 4), (4, 2), (4, 4), (6, 3), (6, 4)
LEGACY_SCHEMES = [_scheme(LEGACY_DATA, 16, *one) for one in ((1, 2), (1, 4), *_SHARED)]
"""From 6 to 54 Mbit/s."""
HT_SCHEMES = [_scheme(HT_DATA, 13, *one) for one in ((1, 2), *_SHARED, (6, 6))]
"""By MCS, for one stream in 20 MHz."""


def scrambled(frame: bytes, bit_count: int, scrambler_start: int) -> Bits:
    """Put the service bits before a frame, pad it to `bit_count` bits, and scramble all but its tail."""
    end = SERVICE_BITS + 8 * len(frame)
    bits = np.pad(bits_of(frame), (SERVICE_BITS, bit_count - end))
    bits ^= np.resize(np.roll(SCRAMBLER, -scrambler_start), bit_count)
    bits[end : end + TAIL_BITS] = 0
    return bits
