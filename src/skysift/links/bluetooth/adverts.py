"""Reading a whole advert. Few come this far, so it is done one at a time."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy.fft

from skysift.core.arrays import Complex, Floats
from skysift.dsp import convolutional
from skysift.dsp.bits import Bits, bytes_of
from skysift.links.bluetooth import low_energy
from skysift.links.bluetooth.low_energy import ADDRESS_BITS, CODED_PREAMBLE, INDICATOR_BITS, PATTERN, SPREADS, TAIL_BITS
from skysift.links.bluetooth.modulation import LOW_ENERGY_INDEX, OVERSAMPLING, SYMBOL_RATE_HZ, gfsk
from skysift.measure.ddc import Ddc, downconvert
from skysift.messages import ble

LONGEST_S = 17.04e-3
_LEGACY_BYTES = ble.HEADER_BYTES + 37 + ble.CRC_BYTES
_HEAD_BYTES = 32  # Remote ID's mark comes within these
_FIRST_BLOCK_BITS = len(ADDRESS_BITS) + INDICATOR_BITS + TAIL_BITS
_TRACKED_TOGETHER = 96  # symbols or patterns; two crystals drift less than a sample in that time
_MARGIN = 16  # symbols, for that drift
_TRELLIS = convolutional.trellis(low_energy.GENERATORS)


class Start(NamedTuple):
    """Where an advert begins, in time and frequency."""

    time_s: float
    offset_hz: float
    mirrored: bool


def _phase_steps(samples: Complex) -> Complex:
    return samples[OVERSAMPLING:] * samples[:-OVERSAMPLING].conj()


@cache
def _preamble_phase_steps(coded: bool) -> Floats:
    phase_steps: Floats = _phase_steps(
        gfsk(low_energy.coded_preamble() if coded else low_energy.preamble(), LOW_ENERGY_INDEX)
    ).imag
    phase_steps -= phase_steps.mean()
    return phase_steps


def find_start(ddc: Ddc, from_s: float, to_s: float, offset_hz: float, *, coded: bool) -> Start:
    """Find where an advert's preamble fits best."""
    expected, count = _preamble_phase_steps(coded), round((to_s - from_s) * ddc.rate_hz)
    phase_steps = _phase_steps(downconvert(ddc, from_s, offset_hz, count + len(expected) + OVERSAMPLING))
    phase_steps /= np.abs(phase_steps) + np.float32(1e-20)  # so that a louder signal cannot fit better
    size = scipy.fft.next_fast_len(len(phase_steps))
    fits = scipy.fft.ifft(scipy.fft.fft(phase_steps, size) * scipy.fft.fft(expected, size).conj())[:count]
    best = int(np.abs(fits).argmax())
    fit = complex(fits[best]) * -1j
    error_hz = math.atan(fit.imag / (fit.real or 1)) / (2 * math.pi) * SYMBOL_RATE_HZ
    return Start(from_s + best / ddc.rate_hz, offset_hz + error_hz, fit.real < 0)


@cache
def _zeros(spread: int) -> list[Complex]:
    """The shapes that a 0 can have; those of a 1 are their mirror images. One symbol needs its neighbours."""
    runs = (
        [np.tile(PATTERN, 3)] if spread > 1 else [np.array([0, 1, 0, a, 0, b, 0, 1, 0]) for a in (0, 1) for b in (0, 1)]
    )
    length = len(runs[0]) // 3 * OVERSAMPLING
    return [gfsk(run, LOW_ENERGY_INDEX)[length : 2 * length] for run in runs]


def _soft_bits(ddc: Ddc, start: Start, first_symbol: int, count: int, spread: int) -> Floats:
    """Positive for 0. The timing follows the transmitter's."""
    first_s, period = start.time_s + (first_symbol - _MARGIN) / SYMBOL_RATE_HZ, spread * OVERSAMPLING
    samples = downconvert(ddc, first_s, start.offset_hz, count * period + 2 * _MARGIN * OVERSAMPLING)
    samples, shapes = samples.conj() if start.mirrored else samples, _zeros(spread)
    zero, one = (
        np.abs([np.correlate(way, shape) for shape in shapes]).max(axis=0) for way in (samples, samples.conj())
    )
    everywhere, margin = zero - one, _MARGIN * OVERSAMPLING - (len(shapes[0]) - period) // 2
    soft, shift = np.empty(count, np.float32), margin
    for first in range(0, count, _TRACKED_TOGETHER):
        places = period * np.arange(first, min(first + _TRACKED_TOGETHER, count))
        choices = everywhere.take(shift + np.array([[0], [-1], [1]]) + places, mode="clip")
        best = int(np.abs(choices).sum(axis=1).argmax()) if len(places) == _TRACKED_TOGETHER else 0
        soft[first : first + len(places)], shift = choices[best], shift + (0, -1, 1)[best]
    # One loud interferer must not outweigh the rest.
    limit = 2 * np.median(np.abs(soft))
    return soft.clip(-limit, limit)


def _with_remote_id(bits: Bits) -> bytes | None:
    """De-whitened for the channel on which they hold Remote ID's mark, since the centre may be unknown."""
    readings = map(bytes_of, bits ^ low_energy.whitening(len(bits)))
    return next((packet for packet in readings if ble.REMOTE_ID_MARK in packet[:_HEAD_BYTES]), None)


def read_legacy(ddc: Ddc, start: Start) -> bytes | None:
    """Read an advert, if it is Remote ID and its CRC holds."""
    soft = _soft_bits(ddc, start, len(low_energy.preamble()), 8 * _LEGACY_BYTES, 1)
    return ble.checked(_with_remote_id((soft < 0).view(np.uint8)) or b"")


def _decoded(ddc: Ddc, start: Start, first_symbol: int, count: int, spread: int) -> Bits:
    return convolutional.viterbi(_soft_bits(ddc, start, first_symbol, 2 * count, spread), _TRELLIS)


def coded_spread(ddc: Ddc, start: Start) -> int | None:
    """Say how a long-range advert's payload is spread, or None if no such advert starts there."""
    bits = _decoded(ddc, start, len(CODED_PREAMBLE), _FIRST_BLOCK_BITS, SPREADS[0])
    return SPREADS[bits[len(ADDRESS_BITS)]] if np.array_equal(bits[: len(ADDRESS_BITS)], ADDRESS_BITS) else None


def read_coded(ddc: Ddc, start: Start, spread: int) -> bytes | None:
    """Read a long-range advert, as `read_legacy` does. Its head is read first, for the length."""

    def read(byte_count: int) -> bytes | None:
        first_symbol = len(CODED_PREAMBLE) + 2 * SPREADS[0] * _FIRST_BLOCK_BITS
        return _with_remote_id(_decoded(ddc, start, first_symbol, 8 * byte_count + TAIL_BITS, spread))

    head = read(_HEAD_BYTES)
    return head and ble.checked(read(ble.HEADER_BYTES + head[1] + ble.CRC_BYTES) or b"")
