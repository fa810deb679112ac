"""LTE and C-V2X (3GPP TS 36.211), known by their pilots, references or synchronisation signal."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from math import inf
from operator import attrgetter

import numpy as np

from skysift.core.arrays import Complex
from skysift.core.bands import ISM_BANDS_HZ, inside
from skysift.core.bursts import Box, LinkType, Match
from skysift.core.modulation import SPACING_15_KHZ
from skysift.dsp.jit import kernel
from skysift.dsp.zadoff_chu import Reference, coherent_share, unit_steps, zadoff_chu
from skysift.links.hopper import ConfuserClock
from skysift.links.link import Detection, Gate, Rejection, Result, Test
from skysift.links.ofdm import NO_CYCLIC_PREFIX
from skysift.links.places import could_be_a_cell, misplaced, shares_its_band_with_cells, true_extent
from skysift.measure.iq_buffer import IqBuffer
from skysift.measure.symbols import Symbols, read_symbols

CELLULAR = LinkType("cellular", "Cellular", "ambient")
SYNC_LENGTH = 63
SYNC_ROOTS = (25, 29, 34, 38)  # 38 is 25 in a mirrored spectrum
_SYNC_PERIOD_SYMBOLS = 70
SLOT_SYMBOLS = 7
_PILOT_SYMBOLS = (0, 4)  # of each slot (section 6.10.1)
_READ_SYMBOLS = 17
_GATE = Gate((1e6, 31e6), (50e-6, inf))  # from the narrowest cell's single symbol to a band full of cells
_NO_CELLS = Rejection("no cell may be there")
_GSM_SLOT_S, _GSM_ACCURACY = 15e-3 / 26, 1e-4


def is_lte_slope(reference: Reference, symbols: Symbols) -> bool:
    """Uplink roots lie within 1.5 of a multiple of a 31st of the length (section 5.5.1.1)."""
    return abs(reference.slope * 31 - round(reference.slope * 31)) / 31 < 2 / symbols.occupied_subcarriers


@kernel
def _best_sync_place(steps: Complex, root: int) -> tuple[int, int, float]:
    """The symbol and first subcarrier that turn most like the root; and that symbol's worst fit over this one."""
    phase_steps = np.exp(2j * np.pi * root / SYNC_LENGTH * np.arange(steps.shape[1]))
    running = np.zeros(steps.shape[1] + 1, np.complex128)
    best, symbol, best_first, worst = 1e-20, 0, 0, 0.0
    for row in range(len(steps)):
        for k in range(steps.shape[1]):
            running[k + 1] = running[k] + steps[row, k] * phase_steps[k]
        lowest = np.inf
        for first in range(len(running) - SYNC_LENGTH + 1):
            total = running[first + SYNC_LENGTH - 1] - running[first]
            power = total.real**2 + total.imag**2
            lowest = min(lowest, power)
            if power > best:
                best, symbol, best_first = power, row, first
        worst = lowest if symbol == row else worst
    return symbol, best_first, (worst / best) ** 0.5


def _has_sync_signal(symbols: Symbols) -> bool:
    subcarriers = symbols.subcarriers
    if subcarriers.shape[1] < SYNC_LENGTH or not len(subcarriers):
        return False
    steps = unit_steps(subcarriers, subcarriers.shape[1] - 1)
    for root in SYNC_ROOTS:
        symbol, first, worst = _best_sync_place(steps, root)
        middle = abs(first + SYNC_LENGTH / 2 - subcarriers.shape[1] / 2) < 40 + 0.15 * subcarriers.shape[1]
        # A sequence that runs across the whole channel is no synchronisation signal.
        local = subcarriers.shape[1] < 1.4 * SYNC_LENGTH or worst < 0.7
        found = subcarriers[symbol, first : first + SYNC_LENGTH]
        fits = middle and local and coherent_share(found, zadoff_chu(root, SYNC_LENGTH)[None])[1] > 0.62
        if fits and not (symbol in symbols.references and symbols.references[symbol].roots):
            return True
    return False


def has_downlink_pilots(symbols: Symbols) -> bool:
    """Whether pilots stand out on every third or sixth subcarrier, in the symbols where LTE has them."""
    return any(symbols.has_comb(spacing, SLOT_SYMBOLS, _PILOT_SYMBOLS) for spacing in (3, 6))


def cellular_sign(symbols: Symbols) -> str | None:
    """What marks these 15 kHz symbols as cellular, if anything does."""
    if has_downlink_pilots(symbols):
        return "Pilots stand on every third or sixth subcarrier, as in an LTE downlink"
    places = list(symbols.references)
    gaps = {later - earlier for earlier, later in pairwise(places)}
    if len(places) >= 3 and 3 in gaps and gaps <= {3, 5}:
        return "Every third symbol is a Zadoff-Chu reference, as in C-V2X"
    lte_roots = all(is_lte_slope(one, symbols) for one in symbols.references.values())
    if gaps == {SLOT_SYMBOLS} and places[0] == 3 and lte_roots:
        return "The middle symbol of each slot is a Zadoff-Chu reference, as in an LTE uplink"
    return None


def _prove(iq: IqBuffer, box: Box) -> Result:
    """A cell's traffic breaks into many boxes, so one that is proven names all that lie in its band."""
    if not (misplaced(box, iq.sample_rate_hz) or shares_its_band_with_cells(SPACING_15_KHZ, box)):
        return _NO_CELLS
    # An idle cell's bursts are single symbols, so the symbols after the burst are read as well.
    clear = replace(box, crossed=False)  # what crosses a cell's weak boxes is its own pilots
    symbols = read_symbols(iq, clear, SPACING_15_KHZ, _READ_SYMBOLS)
    if not symbols.has_cyclic_prefix:
        return NO_CYCLIC_PREFIX
    if not (sign := cellular_sign(symbols)):
        if not _has_sync_signal(read_symbols(iq, clear, SPACING_15_KHZ, _SYNC_PERIOD_SYMBOLS + 2)):
            return Rejection("no pilots or synchronisation signal")
        sign = "LTE's synchronisation signal is on its middle 62 subcarriers"
    box, edge_error_hz = true_extent(iq, clear, SPACING_15_KHZ)
    if not (
        misplaced(box, iq.sample_rate_hz) or could_be_a_cell(SPACING_15_KHZ, box, iq.sample_rate_hz, edge_error_hz)
    ):
        return _NO_CELLS
    channel, evidence = (box.bandwidth_hz, box.position_hz), (str(SPACING_15_KHZ), sign)
    return Detection(Match(CELLULAR, 0.95, evidence, *channel, fills_channel=True, numerology=SPACING_15_KHZ))


def _could_be_gsm(anchor: Box, packets: Sequence[Box], is_listed: bool) -> bool:
    return not inside(ISM_BANDS_HZ, anchor.frequency_hz)


TEST = Test([_GATE], _prove, rank=attrgetter("bandwidth_hz"))
GSM_CLOCK = ConfuserClock(_GSM_SLOT_S, _GSM_ACCURACY, _could_be_gsm)
