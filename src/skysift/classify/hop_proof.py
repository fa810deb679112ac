"""Proving a hopping link by its timing: packets of one length, on one clock, on many channels.

A packet that is not heard only leaves a tick empty, so a receiver needs no more than some of the channels.
"""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np

from skysift.classify.hop_timing import PeriodFit, chance_of, edge_slack_s, explained_by, fit_period
from skysift.core.arrays import Doubles
from skysift.core.bands import ISM_BANDS_HZ, inside
from skysift.core.bursts import Burst
from skysift.core.modulation import Chirps
from skysift.detect.fragments import PAUSE_S, join_packets, share_a_channel
from skysift.links.hopper import ConfuserClock, HopTiming

ANCHORS_A_KIND = 4
"""How many of a chunk's packets of one kind may each start a search."""
_FALSE_PROOFS_PER_HOUR = 0.01
_MEMORY_S = 2.0
_MEMORY_PACKETS = 600
_MOST_PERIODS = 250
_MOST_ALIKE = 64
_FEWEST_ALIKE = 4
_TIGHT_SLACK_S = 40e-6
_SUBFRAME_S = 1e-3


class Run(NamedTuple):
    """The recent packets that are like one of them, the anchor, in order."""

    anchor: Burst
    packets: list[Burst]
    times_s: Doubles
    """From the anchor's start."""
    slack_s: float


class Proof(NamedTuple):
    chance: float
    period_s: float
    packets: list[Burst]


def _are_alike(one: Burst, other: Burst, slack_s: float) -> bool:
    if isinstance(one.modulation, Chirps) or isinstance(other.modulation, Chirps):
        return one.modulation == other.modulation  # a long packet may come in pieces, and its chirps say enough
    same_length = abs(one.duration_s - other.duration_s) < 2 * slack_s + 0.04 * one.duration_s
    return same_length and 0.45 < other.bandwidth_hz / one.bandwidth_hz < 2.2


def _channel_count(packets: list[Burst]) -> int:
    channels: list[Burst] = []
    for packet in sorted(packets, key=attrgetter("position_hz")):
        if not (channels and share_a_channel(channels[-1], packet)):
            channels.append(packet)
    return len(channels)


def is_on_subframes(anchor: Burst, period_s: float) -> bool:
    """Whether a cellular handset could have sent it, on the millisecond grid of its cell."""
    whole = abs(math.remainder(period_s, _SUBFRAME_S)) < 2e-4 * period_s
    # It fills whole slots, less perhaps the last symbol.
    fills_slots = abs(math.remainder(anchor.duration_s + 30e-6, _SUBFRAME_S / 2)) < 55e-6
    return whole and fills_slots and not inside(ISM_BANDS_HZ, anchor.frequency_hz)


def _chance(run: Run, fit: PeriodFit, count: int, timing: HopTiming, clocks: Sequence[ConfuserClock]) -> float:
    """That unrelated packets, or a few of the transmitters that look like hoppers, would make this fit."""
    anchor, packets = run.anchor, [run.packets[index] for index in fit.members.tolist()]
    steps = np.diff(fit.ticks)
    if _channel_count(packets) < timing.fewest_channels:
        return 1.0
    stays = np.array(list(map(share_a_channel, packets, packets[1:])))
    share, discounted = 2 * run.slack_s / fit.period_s, 0
    if not isinstance(anchor.modulation, Chirps):
        if timing.packets_per_hop > 1 and (stays & (steps == 1)).sum() < 0.3 * len(packets):
            return 1.0
        # A stay on one channel counts once: Bluetooth LE sends trains of packets at any spacing.
        ticks = fit.ticks[np.append(True, ~stays & (steps > 0))]
        # The period is only as sure as the middle half of the ticks makes it, since those at the ends may be strays.
        doubt = run.slack_s / (fit.period_s * max(1, ticks[3 * len(ticks) // 4] - ticks[len(ticks) // 4]))
        rivals = [clock for clock in clocks if clock.could_send(anchor, packets, not timing.drawn_from)]
        explained = max((explained_by(ticks, fit.period_s, doubt, clock) for clock in rivals), default=0)
        discounted = len(packets) - len(ticks) + explained
        if is_on_subframes(anchor, fit.period_s):
            share = max(share, _SUBFRAME_S / fit.period_s)
    return chance_of(len(packets) - discounted, count - discounted, share)


def _without_twins(run: Run, twin_s: float) -> Run:
    """One packet for each period: the first or second, as the anchor is."""
    gaps_s = run.times_s[:, None] - run.times_s
    follows = np.abs(gaps_s - twin_s) < 2 * run.slack_s
    anchor_follows = follows[run.packets.index(run.anchor)].any()
    kept = np.flatnonzero(~follows.any(axis=0 if anchor_follows else 1))
    return run._replace(packets=[run.packets[index] for index in kept.tolist()], times_s=run.times_s[kept])


def prove(run: Run, timing: HopTiming, clocks: Sequence[ConfuserClock]) -> Proof | None:
    """Test whether a run keeps to this timing, beyond chance and beyond what the clocks of others could explain."""
    # A kind of packet is searched no more often than it comes, so a rare one needs less.
    searches_per_hour = ANCHORS_A_KIND * len(run.packets) * 3600 / _MEMORY_S
    first = int(np.searchsorted(run.times_s, -_MOST_PERIODS * timing.period_s))
    run = run._replace(packets=run.packets[first:], times_s=run.times_s[first:])
    run = _without_twins(run, timing.twin_s) if timing.twin_s else run
    slacks_s = [run.slack_s] if timing.drawn_from else _slacks_s(run)
    greatest_chance = _FALSE_PROOFS_PER_HOUR / searches_per_hour / len(slacks_s)
    proofs = (_prove(run._replace(slack_s=slack_s), timing, clocks, greatest_chance) for slack_s in slacks_s)
    return next(filter(None, proofs), None)


def _slacks_s(run: Run) -> list[float]:
    """The anchor's; a tighter one, for faint packets that were timed more narrowly; and a looser one.

    Other packets may have faded more than the anchor, and a slow chirp's box starts only once it has risen.
    """
    weakest_s, modulation = max(map(edge_slack_s, run.packets), default=0), run.anchor.modulation
    looser_s = max(min(weakest_s, 3 * run.slack_s), modulation.symbol_s / 7 if isinstance(modulation, Chirps) else 0)
    slacks_s = [run.slack_s, _TIGHT_SLACK_S] if run.slack_s > 2 * _TIGHT_SLACK_S else [run.slack_s]
    return [*slacks_s, looser_s] if looser_s > 2 * run.slack_s else slacks_s


def _prove(run: Run, timing: HopTiming, clocks: Sequence[ConfuserClock], greatest_chance: float) -> Proof | None:
    fit = fit_period(run.times_s, timing.period_s, timing.spread, run.slack_s)
    hits, count, tries = len(fit.members), len(run.packets), max(fit.periods_tried, timing.drawn_from)
    if tries * chance_of(hits, count, 2 * run.slack_s / fit.period_s) > greatest_chance:
        return None
    every = int(np.gcd.reduce(fit.ticks))
    if every > 2 and not timing.drawn_from:
        return None  # a slower beacon, whose period happens to be a multiple
    chance = tries * _chance(run, fit, count, timing, clocks)
    packets = [run.packets[index] for index in fit.members.tolist()]
    return Proof(chance, fit.period_s * every, packets) if chance < greatest_chance else None


class RecentPackets:
    """The packets of the last seconds."""

    def __init__(self) -> None:
        self._packets: deque[Burst] = deque(maxlen=_MEMORY_PACKETS)

    def add(self, packets: Iterable[Burst]) -> None:
        self._packets.extend(packets)
        while self._packets and self._packets[0].start_s < self._packets[-1].start_s - _MEMORY_S:
            self._packets.popleft()

    def run_of(self, anchor: Burst, packet_s: float = 0.0) -> Run | None:
        """Where the packets' true length is known, one that is cut short is also timed by its end."""
        slack_s = edge_slack_s(anchor)
        alike = (packet for packet in self._packets if _are_alike(anchor, packet, slack_s))
        wholes = join_packets(alike, packet_s)[-_MOST_ALIKE:]
        first = next((pieces[0] for pieces in wholes if anchor in pieces), None)
        if len(wholes) < _FEWEST_ALIKE or first is None:
            return None
        timed = [(pieces[0].start_s, pieces[0]) for pieces in wholes]
        by_ends = ((max(piece.end_s for piece in pieces) - packet_s, pieces[0]) for pieces in wholes if packet_s)
        timed += [(start_s, packet) for start_s, packet in by_ends if start_s < packet.start_s - PAUSE_S]
        times_s, packets = zip(*sorted(timed, key=itemgetter(0)), strict=True)
        return Run(first, list(packets), np.array(times_s) - first.start_s, slack_s)
