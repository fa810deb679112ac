"""LTE and C-V2X (3GPP TS 36.211), named so that they are not taken for OcuSync."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count, pairwise

import numpy as np
import scipy.fft

from skysift.core.arrays import Complex
from skysift.core.bands import DRONE_BANDS_HZ, touches
from skysift.core.bursts import Burst, Match
from skysift.dsp.jit import kernel
from skysift.dsp.ofdm import modulate, random_qam
from skysift.dsp.zadoff_chu import Reference, coherent_share, unit_steps, zadoff_chu
from skysift.links.link import Link, Transmission
from skysift.links.symbols import LTE_LIKE, Symbols, read_symbols
from skysift.measure.air import Air

NAME = "cellular"
_SYNC_LENGTH = 63
_SYNC_ROOTS = (25, 29, 34, 38)  # 38 is 25 in a mirrored spectrum
_SYNC_PERIOD_SYMBOLS = 70
_SLOT_SYMBOLS = 7
_READ_SYMBOLS = 17
_NARROW_HZ = 2.5e6  # such boxes are many, and seldom a cell's widest
_MOST_MISSES = 4
_WIDEST_FADE_HZ = 4e6


def is_lte_slope(reference: Reference, symbols: Symbols) -> bool:
    """Uplink roots lie within 1.5 of a multiple of a 31st of the length (section 5.5.1.1)."""
    return abs(reference.slope * 31 - round(reference.slope * 31)) / 31 < 2 / symbols.lit_count


@kernel
def _best_stretch(steps: Complex, root: int) -> tuple[int, int, float]:
    """The symbol and first carrier that turn most like the root; and that symbol's worst fit over this one."""
    turns = np.exp(2j * np.pi * root / _SYNC_LENGTH * np.arange(steps.shape[1]))
    running = np.zeros(steps.shape[1] + 1, np.complex128)
    best, symbol, best_first, worst = 1e-20, 0, 0, 0.0
    for row in range(len(steps)):
        for k in range(steps.shape[1]):
            running[k + 1] = running[k] + steps[row, k] * turns[k]
        lowest = np.inf
        for first in range(len(running) - _SYNC_LENGTH + 1):
            total = running[first + _SYNC_LENGTH - 1] - running[first]
            power = total.real**2 + total.imag**2
            lowest = min(lowest, power)
            if power > best:
                best, symbol, best_first = power, row, first
        worst = lowest if symbol == row else worst
    return symbol, best_first, (worst / best) ** 0.5


def _has_sync_signal(symbols: Symbols) -> bool:
    carriers = symbols.carriers
    if carriers.shape[1] < _SYNC_LENGTH or not len(carriers):
        return False
    steps = unit_steps(carriers, carriers.shape[1] - 1)
    for root in _SYNC_ROOTS:
        symbol, first, worst = _best_stretch(steps, root)
        middle = abs(first + _SYNC_LENGTH / 2 - carriers.shape[1] / 2) < 40 + 0.15 * carriers.shape[1]
        # A sequence that runs across the whole channel is no synchronisation signal.
        local = carriers.shape[1] < 1.4 * _SYNC_LENGTH or worst < 0.7
        found = carriers[symbol, first : first + _SYNC_LENGTH]
        fits = middle and local and coherent_share(found, zadoff_chu(root, _SYNC_LENGTH)[None])[1] > 0.62
        if fits and not (symbol in symbols.references and symbols.references[symbol].roots):
            return True
    return False


def cellular_sign(symbols: Symbols) -> str | None:
    """What marks these 15 kHz symbols as cellular, if anything does."""
    if len(symbols.combs(3)) >= 2:
        return "Pilots stand on every third or sixth carrier, as in an LTE downlink"
    places = list(symbols.references)
    gaps = {later - earlier for earlier, later in pairwise(places)}
    if len(places) >= 3 and 3 in gaps and gaps <= {3, 5}:
        return "Every third symbol is a Zadoff-Chu reference, as in C-V2X"
    lte_roots = all(is_lte_slope(one, symbols) for one in symbols.references.values())
    if gaps == {_SLOT_SYMBOLS} and places[0] == 3 and lte_roots:
        return "The middle symbol of each slot is a Zadoff-Chu reference, as in an LTE uplink"
    return None


def _probe(air: Air, burst: Burst) -> str | None:
    # An idle cell's bursts are single symbols, so the symbols after the burst are read as well.
    burst = replace(burst, crossed=False)  # what crosses a cell's weak boxes is its own pilots
    symbols = read_symbols(air, burst, LTE_LIKE, _READ_SYMBOLS)
    if not symbols.has_prefix:
        return None
    sign = cellular_sign(symbols)
    if not sign and _has_sync_signal(read_symbols(air, burst, LTE_LIKE, _SYNC_PERIOD_SYMBOLS + 2)):
        sign = "LTE's synchronisation signal is on its middle 62 carriers"
    return sign


def is_known_cell(air: Air, burst: Burst) -> bool:
    return any(known.link == NAME and known.shared_hz(burst) > 0.5 * burst.bandwidth_hz for known in air.known)


def _channel(probed: Burst, bursts: list[Burst]) -> Burst:
    """The burst, widened to those that switch with it across the cell's fades."""
    channel = replace(probed)
    for other in sorted(bursts, key=lambda other: -probed.shared_hz(other)):
        together = abs(other.start_s - probed.start_s) < 30e-6 and abs(other.end_s - probed.end_s) < 30e-6
        if together and channel.shared_hz(other) > -_WIDEST_FADE_HZ:
            edges_hz = [one.offset_hz + side * one.bandwidth_hz / 2 for one in (channel, other) for side in (-1, 1)]
            channel.offset_hz, channel.bandwidth_hz = (
                (max(edges_hz) + min(edges_hz)) / 2,
                max(edges_hz) - min(edges_hz),
            )
    return channel


def name_known(air: Air, bursts: list[Burst]) -> None:
    """What lies in the channel of a cell that was proven a moment ago is its traffic, unless drones use that band."""
    for match in dict.fromkeys(known.match for known in air.known if known.match and known.link == NAME):
        assert match.channel_hz and match.channel_offset_hz is not None
        for burst in bursts:
            reach_hz = abs(burst.offset_hz - match.channel_offset_hz) + 0.4 * burst.bandwidth_hz
            if reach_hz < match.channel_hz / 2 and not touches(DRONE_BANDS_HZ, burst.frequency_hz, burst.bandwidth_hz):
                burst.match = match


def look_again(air: Air, bursts: list[Burst]) -> None:
    """A cell's traffic breaks into many boxes. The widest is tested, and names all that lie in its band."""
    misses = 0
    for burst in sorted(bursts, key=lambda burst: (burst.duration_s < 50e-6, -burst.bandwidth_hz)):
        if burst.match or not 1e6 < burst.bandwidth_hz < 31e6 or burst.duration_s < 50e-6:
            continue
        if sign := _probe(air, burst):
            channel = _channel(burst, bursts)
            match = Match(NAME, "ambient", 0.95, (LTE_LIKE.evidence, sign), channel.bandwidth_hz, channel.offset_hz)
            for other in bursts:
                if not other.match and channel.shared_hz(other) > 0.5 * other.bandwidth_hz:
                    other.match = match
        elif (misses := misses + 1) == _MOST_MISSES or air.hurried or burst.bandwidth_hz < _NARROW_HZ:
            return


def _subframe(index: int, carriers: Complex) -> Transmission:
    fft_size = 1024 if carriers.shape[1] < 1024 else 2048
    prefixes = [(72 if symbol % _SLOT_SYMBOLS else 80) * fft_size // 1024 for symbol in range(len(carriers))]
    samples = modulate(carriers, fft_size, prefixes)
    return Transmission(index * 1e-3, samples, fft_size * LTE_LIKE.spacing_hz, carriers.shape[1] * LTE_LIKE.spacing_hz)


def transmit_downlink(rng: np.random.Generator, blocks: int, load: float, downlink: str) -> Iterator[Transmission]:
    """`downlink` has a D for each of five subframes that the cell sends."""
    cell, middle = int(rng.integers(504)), 6 * blocks
    sync = np.delete(zadoff_chu(_SYNC_ROOTS[cell % 3], _SYNC_LENGTH), _SYNC_LENGTH // 2)
    for index in count():
        if downlink[index % 5] != "D":
            continue
        used = np.tile((rng.random(blocks) < load).repeat(12), (2 * _SLOT_SYMBOLS, 1))
        used[[0, 4, 7, 11], cell % 3 :: 3] = True
        carriers = random_qam(rng, used.shape, 16) * used
        if index % 5 == 0:
            carriers[6, middle - 36 : middle + 36] = np.pad(sync, 5)
        yield _subframe(index, np.insert(carriers, middle, 0, axis=1))


def transmit_uplink(rng: np.random.Generator) -> Iterator[Transmission]:
    """All 50 blocks of a 10 MHz channel: the nearest thing to OcuSync, with references of length 599."""
    for index in count(step=3):
        carriers = scipy.fft.fft(random_qam(rng, (2 * _SLOT_SYMBOLS, 600)), norm="ortho")
        carriers[3::_SLOT_SYMBOLS] = zadoff_chu(round(599 * int(rng.integers(1, 31)) / 31), 599, 600)
        yield _subframe(index, np.pad(carriers, ((0, 0), (0, 1))))


LINK = Link(
    NAME,
    "Cellular",
    {
        "fdd-10mhz": partial(transmit_downlink, blocks=50, load=0.3, downlink="DDDDD"),
        "fdd-10mhz-full": partial(transmit_downlink, blocks=50, load=1.0, downlink="DDDDD"),
        "tdd-20mhz-full": partial(transmit_downlink, blocks=100, load=1.0, downlink="DD-DD"),
        "uplink-10mhz": transmit_uplink,
    },
    look_again=look_again,
)
