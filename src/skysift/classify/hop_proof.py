"""Proving a hopping link by its timing: packets of one length, on one clock, on many channels.

A tick is a time at which that clock lets a packet start, and a stay is the packets sent before the next hop.
A packet that is not heard only leaves a tick empty, so a receiver needs no more than some of the channels.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skysift.classify.hop_runs import MEMORY_S, POSITION, SLACK, Run, share_a_channel
from skysift.classify.hop_timing import PeriodFit, chance_of, explained_by, fit_period
from skysift.core.arrays import Doubles, Ints
from skysift.core.bands import ISM_BANDS_HZ, inside
from skysift.core.bursts import Burst
from skysift.core.modulation import Chirps
from skysift.dsp.fsk import Fsk
from skysift.dsp.jit import kernel
from skysift.links.hopper import FALSE_PROOFS_PER_HOUR, USUAL_SPREAD, ConfuserClock, HopTiming

ANCHORS_A_KIND = 4
"""How many of a chunk's packets of one kind may each start a search."""
_MOST_PERIODS = 250  # that a search looks back, at the usual spread; the periods to try grow with both
_ENOUGH_PACKETS = 48  # a steadier clock is followed further back, until it has so many
_TIGHT_SLACK_S = 40e-6  # two rows of the spectrogram
_LOOSEST = 3  # times the anchor's slack; tuned: test_the_sparsest_modes_are_found_on_most_fading_channels
_CHIRP_RISE = 1 / 7  # of a symbol; tuned: test_a_chirp_packet_whose_start_has_faded_is_timed_by_its_end
_SUBFRAME_S, _SUBFRAME_ACCURACY = 1e-3, 2e-4  # 3GPP TS 36.211; the error is that of a cheap receiver's crystal
_SLOT_SHORTFALL_S, _SLOT_SLACK_S = 30e-6, 55e-6  # a handset may leave out the last symbol, of 71 us
_LEAST_STAYS = 0.3  # of the packets; half follow one on their channel if none is lost
_LONGEST_STAY = 2  # ticks between two packets on a channel, since every other one may be the receiver's


class Proof(NamedTuple):
    """A period that packets keep to, and the chance that unrelated ones would."""

    chance: float
    period_s: float
    packets: list[Burst]


@kernel
def _hops(rows: Doubles, ticks: Ints) -> tuple[Ints, int, int, int]:
    """Give the ticks on which a new channel begins, and count the channels.

    Also count the packets that follow one on their channel: at the next tick, and after a short stay.
    """
    new_ticks, hop_count, next_count, stay_count = np.empty(len(ticks), np.int64), 0, 0, 0
    for index in range(len(ticks)):
        earlier, is_new, step = index - 1, True, 0
        while earlier >= 0 and ticks[earlier] == ticks[index]:  # a transmitter with two radios sends two at once
            earlier, is_new = earlier - 1, False
        previous = ticks[max(earlier, 0)]
        while earlier >= 0 and ticks[earlier] == previous:
            step = ticks[index] - previous if share_a_channel(rows[earlier], rows[index]) else step
            earlier -= 1
        next_count, stay_count = next_count + (step == 1), stay_count + (0 < step <= _LONGEST_STAY)
        new_ticks[hop_count] = ticks[index]
        hop_count += is_new and not step
    channel_count, lowest = 0, 0
    for index in np.argsort(rows[:, POSITION]):
        if not (channel_count and share_a_channel(rows[lowest], rows[index])):
            channel_count, lowest = channel_count + 1, index
    return new_ticks[:hop_count], channel_count, next_count, stay_count


def is_on_subframes(anchor: Burst, period_s: float, doubt: float = 0.0) -> bool:
    """Whether a handset could have sent it, on its cell's grid. The period may be off by a share `doubt`."""
    is_whole = abs(math.remainder(period_s, _SUBFRAME_S)) < (_SUBFRAME_ACCURACY + doubt) * period_s
    fills_slots = abs(math.remainder(anchor.duration_s + _SLOT_SHORTFALL_S, _SUBFRAME_S / 2)) < _SLOT_SLACK_S
    return is_whole and fills_slots and not inside(ISM_BANDS_HZ, anchor.frequency_hz)


def _chance(run: Run, fit: PeriodFit, timing: HopTiming, clocks: Sequence[ConfuserClock]) -> float:
    """Give the chance that unrelated packets, or a few of the transmitters that look like hoppers, make this fit."""
    anchor, hits, share = run.anchor, len(fit.members), 2 * run.slack_s / fit.period_s
    hop_ticks, channel_count, next_count, stay_count = _hops(run.rows[fit.members], fit.ticks)
    is_exact = isinstance(anchor.modulation, Chirps | Fsk)
    has_stays = stay_count > 0 if is_exact else next_count >= _LEAST_STAYS * hits
    if channel_count < timing.fewest_channels or (timing.packets_per_hop > 1 and not has_stays):
        return 1.0
    if is_exact:
        # Its modulation rules out all others but sensors, which use the same radio chips.
        ticks, confusers = np.unique(fit.ticks), [clock for clock in clocks if clock.has_any_modulation]
    else:
        # A stay on one channel counts once: Bluetooth LE sends trains of packets at any spacing.
        ticks, confusers = hop_ticks, list(clocks)
    # The period is only as sure as the middle half of the ticks makes it, since those at the ends may be strays.
    doubt = run.slack_s / (fit.period_s * max(1, ticks.item(3 * len(ticks) // 4) - ticks.item(len(ticks) // 4)))
    if not is_exact and is_on_subframes(anchor, fit.period_s, doubt):
        share = max(share, _SUBFRAME_S / fit.period_s)
    packets = run.packets[fit.members].tolist()
    confusers = [clock for clock in confusers if clock.could_send(anchor, packets, not timing.drawn_from)]
    explained = max((explained_by(ticks, fit.period_s, doubt, clock) for clock in confusers), default=0)
    return chance_of(len(ticks) - explained, len(run.packets) - hits + len(ticks) - explained, share)


def _without_twins(run: Run, twin_s: float) -> Run:
    """Keep one packet of each period: the first or second, as the anchor is."""
    follows = np.abs(run.times_s[:, None] - run.times_s - twin_s) < 2 * run.slack_s
    anchor_follows = follows[run.times_s.searchsorted(0)].any()
    return run.select(np.flatnonzero(~follows.any(axis=0 if anchor_follows else 1)))


def _within_reach(run: Run, timing: HopTiming) -> Run:
    """Keep the packets that are recent enough to search. A narrow receiver hears few, and needs older ones."""
    reach_s = _MOST_PERIODS * timing.period_s
    first, furthest = run.times_s.searchsorted((-reach_s, -reach_s * USUAL_SPREAD / timing.spread)).tolist()
    if not timing.drawn_from:
        first = min(first, max(furthest, len(run.times_s) - _ENOUGH_PACKETS))
    return run.select(slice(first, None)) if first else run


def prove(run: Run, timing: HopTiming, clocks: Sequence[ConfuserClock]) -> Proof | None:
    """Test whether a run keeps to this timing, beyond chance and beyond what the clocks of others could explain."""
    # A kind of packet is searched no more often than it comes, so a rare one needs less.
    searches_per_hour = ANCHORS_A_KIND * len(run.packets) * 3600 / MEMORY_S
    run = _within_reach(run, timing)
    run = _without_twins(run, timing.twin_s) if timing.twin_s else run
    slacks_s = [run.slack_s] if timing.drawn_from else _slacks_s(run)
    greatest_chance = FALSE_PROOFS_PER_HOUR / searches_per_hour / len(slacks_s)
    for slack_s in slacks_s if len(run.packets) else ():
        if proof := _prove(run, slack_s, timing, clocks, greatest_chance):
            return proof
    return None


def _slacks_s(run: Run) -> list[float]:
    """List the anchor's slack; a tighter one, for faint packets that were timed more narrowly; and a looser one.

    Other packets may have faded more than the anchor, and a slow chirp's box starts only once it has risen.
    """
    weakest_s, modulation = max(run.rows[:, SLACK].tolist(), default=0), run.anchor.modulation
    rise_s = _CHIRP_RISE * modulation.symbol_s if isinstance(modulation, Chirps) else 0
    looser_s = max(min(weakest_s, _LOOSEST * run.slack_s), rise_s)
    slacks_s = [run.slack_s, _TIGHT_SLACK_S] if run.slack_s > 2 * _TIGHT_SLACK_S else [run.slack_s]
    return [*slacks_s, looser_s] if looser_s > 2 * run.slack_s else slacks_s


def _prove(
    run: Run, slack_s: float, timing: HopTiming, clocks: Sequence[ConfuserClock], greatest_chance: float
) -> Proof | None:
    fit = fit_period(run.times_s, timing.period_s, timing.spread, slack_s)
    tries = max(fit.periods_tried, timing.drawn_from)
    if tries * chance_of(len(fit.members), len(run.packets), 2 * slack_s / fit.period_s) > greatest_chance:
        return None
    every = math.gcd(*fit.ticks.tolist())
    if every > 2 and not timing.drawn_from:
        return None  # a slower beacon, whose period happens to be a multiple
    chance = tries * _chance(run._replace(slack_s=slack_s), fit, timing, clocks)
    return Proof(chance, fit.period_s * every, run.packets[fit.members].tolist()) if chance < greatest_chance else None
