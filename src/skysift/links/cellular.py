"""LTE and C-V2X (3GPP TS 36.211), named so that they are not taken for OcuSync."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, pairwise
from math import inf
from operator import attrgetter

import numpy as np
import scipy.fft

from skysift.core.arrays import Complex
from skysift.core.bands import DRONE_BANDS_HZ, inside
from skysift.core.bursts import Box, LinkType, Match
from skysift.core.modulation import SPACING_15_KHZ
from skysift.dsp.jit import kernel
from skysift.dsp.ofdm import modulate, random_qam
from skysift.dsp.zadoff_chu import Reference, coherent_share, unit_steps, zadoff_chu
from skysift.links.hopper import ConfuserClock
from skysift.links.link import Detection, Gate, Link, Rejection, Result, Test, Transmission
from skysift.links.ofdm import NO_CYCLIC_PREFIX
from skysift.measure.iq_buffer import IqBuffer
from skysift.measure.symbols import Symbols, read_symbols, widened

CELLULAR = LinkType("cellular", "Cellular", "ambient")
_SYNC_LENGTH = 63
_SYNC_ROOTS = (25, 29, 34, 38)  # 38 is 25 in a mirrored spectrum
_SYNC_PERIOD_SYMBOLS = 70
_SLOT_SYMBOLS = 7
_READ_SYMBOLS = 17
_GATE = Gate((1e6, 31e6), (50e-6, inf))  # from the narrowest cell's single symbol to a band full of cells
_WIDEST_FADE_HZ = 4e6
_GSM_SLOT_S, _GSM_ACCURACY = 15e-3 / 26, 1e-4


def is_lte_slope(reference: Reference, symbols: Symbols) -> bool:
    """Uplink roots lie within 1.5 of a multiple of a 31st of the length (section 5.5.1.1)."""
    return abs(reference.slope * 31 - round(reference.slope * 31)) / 31 < 2 / symbols.occupied_subcarriers


@kernel
def _best_stretch(steps: Complex, root: int) -> tuple[int, int, float]:
    """The symbol and first carrier that turn most like the root; and that symbol's worst fit over this one."""
    phase_steps = np.exp(2j * np.pi * root / _SYNC_LENGTH * np.arange(steps.shape[1]))
    running = np.zeros(steps.shape[1] + 1, np.complex128)
    best, symbol, best_first, worst = 1e-20, 0, 0, 0.0
    for row in range(len(steps)):
        for k in range(steps.shape[1]):
            running[k + 1] = running[k] + steps[row, k] * phase_steps[k]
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
    subcarriers = symbols.subcarriers
    if subcarriers.shape[1] < _SYNC_LENGTH or not len(subcarriers):
        return False
    steps = unit_steps(subcarriers, subcarriers.shape[1] - 1)
    for root in _SYNC_ROOTS:
        symbol, first, worst = _best_stretch(steps, root)
        middle = abs(first + _SYNC_LENGTH / 2 - subcarriers.shape[1] / 2) < 40 + 0.15 * subcarriers.shape[1]
        # A sequence that runs across the whole channel is no synchronisation signal.
        local = subcarriers.shape[1] < 1.4 * _SYNC_LENGTH or worst < 0.7
        found = subcarriers[symbol, first : first + _SYNC_LENGTH]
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


def _prove(iq: IqBuffer, box: Box) -> Result:
    """A cell's traffic breaks into many boxes, so one that is proven names all that lie in its band."""
    # An idle cell's bursts are single symbols, so the symbols after the burst are read as well.
    clear = replace(box, crossed=False)  # what crosses a cell's weak boxes is its own pilots
    symbols = read_symbols(iq, clear, SPACING_15_KHZ, _READ_SYMBOLS)
    if not symbols.has_cyclic_prefix:
        return NO_CYCLIC_PREFIX
    if not (sign := cellular_sign(symbols)):
        if not _has_sync_signal(read_symbols(iq, clear, SPACING_15_KHZ, _SYNC_PERIOD_SYMBOLS + 2)):
            return Rejection("no pilots or synchronisation signal")
        sign = "LTE's synchronisation signal is on its middle 62 subcarriers"
    # A fade or a light load leaves only part of the channel in a box, but its timing runs across the whole.
    around = read_symbols(iq, widened(iq, clear, _WIDEST_FADE_HZ), SPACING_15_KHZ, _READ_SYMBOLS)
    box = around.occupied_box(0.0) if around.has_cyclic_prefix else box
    channel, evidence = (box.bandwidth_hz, box.position_hz), (str(SPACING_15_KHZ), sign)
    return Detection(Match(CELLULAR, 0.95, evidence, *channel, fills_channel=True, numerology=SPACING_15_KHZ))


def _could_be_gsm(anchor: Box, packets: Sequence[Box], is_listed: bool) -> bool:
    return not inside(DRONE_BANDS_HZ, anchor.frequency_hz)


def _subframe(index: int, subcarriers: Complex) -> Transmission:
    fft_size = 1024 if subcarriers.shape[1] < 1024 else 2048
    prefixes = [(72 if symbol % _SLOT_SYMBOLS else 80) * fft_size // 1024 for symbol in range(len(subcarriers))]
    samples = modulate(subcarriers, fft_size, prefixes)
    return Transmission(
        index * 1e-3, samples, fft_size * SPACING_15_KHZ.spacing_hz, subcarriers.shape[1] * SPACING_15_KHZ.spacing_hz
    )


def transmit_downlink(rng: np.random.Generator, blocks: int, load: float, downlink: str) -> Iterator[Transmission]:
    """`downlink` has a D for each of five subframes that the cell sends."""
    cell, middle = int(rng.integers(504)), 6 * blocks
    sync = np.delete(zadoff_chu(_SYNC_ROOTS[cell % 3], _SYNC_LENGTH), _SYNC_LENGTH // 2)
    for index in count():
        if downlink[index % 5] != "D":
            continue
        used = np.tile((rng.random(blocks) < load).repeat(12), (2 * _SLOT_SYMBOLS, 1))
        used[[0, 4, 7, 11], cell % 3 :: 3] = True
        subcarriers = random_qam(rng, used.shape, 16) * used
        if index % 5 == 0:
            subcarriers[6, middle - 36 : middle + 36] = np.pad(sync, 5)
        yield _subframe(index, np.insert(subcarriers, middle, 0, axis=1))


def transmit_uplink(rng: np.random.Generator) -> Iterator[Transmission]:
    """All 50 blocks of a 10 MHz channel: the nearest thing to OcuSync, with references of length 599."""
    for index in count(step=3):
        subcarriers = scipy.fft.fft(random_qam(rng, (2 * _SLOT_SYMBOLS, 600)), norm="ortho")
        subcarriers[3::_SLOT_SYMBOLS] = zadoff_chu(round(599 * int(rng.integers(1, 31)) / 31), 599, 600)
        yield _subframe(index, np.pad(subcarriers, ((0, 0), (0, 1))))


LINK = Link(
    CELLULAR,
    {
        "fdd-10mhz": partial(transmit_downlink, blocks=50, load=0.3, downlink="DDDDD"),
        "fdd-10mhz-full": partial(transmit_downlink, blocks=50, load=1.0, downlink="DDDDD"),
        "tdd-20mhz-full": partial(transmit_downlink, blocks=100, load=1.0, downlink="DD-DD"),
        "uplink-10mhz": transmit_uplink,
    },
    [Test([_GATE], _prove, rank=attrgetter("bandwidth_hz"))],
    clocks=[ConfuserClock(_GSM_SLOT_S, _GSM_ACCURACY, _could_be_gsm)],
)
