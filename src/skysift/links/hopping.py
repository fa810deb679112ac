"""Proving a hopping link by its rhythm: packets of one length, on one clock, on many channels.

A packet that is not heard only leaves a tick empty, so a receiver needs no more than some of the channels.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter, itemgetter
from statistics import median
from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Doubles
from skysift.core.bands import DRONE_BANDS_HZ, inside
from skysift.core.bursts import Burst, Match
from skysift.emitters.rhythm import (
    BLUETOOTH_SLOT_S,
    Beat,
    Rival,
    chance_of,
    edge_slack_s,
    explained_by,
    find_beat,
    off_bluetooth_slots,
)
from skysift.links.lora import PAUSE_S, Chirps

MOST_ANCHORS = 4
"""How many of a chunk's packets may each start a search."""
_FALSE_PROOFS_PER_HOUR = 0.01
_MEMORY_S = 2.0
_MEMORY_PACKETS = 600
_MOST_PERIODS = 250
_MOST_ALIKE = 64
_FEWEST_ALIKE = 4
_WIDEST_HZ = 2.4e6
_TOUCHING_S = 0.15e-3
_TIGHT_SLACK_S = 40e-6
_SUBFRAME_S = 1e-3

_GSM_CLOCK = Rival(15e-3 / 26, 1e-4)
_BLUETOOTH_CLOCK = Rival(BLUETOOTH_SLOT_S, 7e-4)  # Bluetooth LE times its connections by a sleep clock, to 500 ppm
_OVEN_CLOCKS = (Rival(1 / 100, 6e-3, 2), Rival(1 / 120, 6e-3, 2))  # the rise and the fall of each pulse of the mains
_LONGEST_BLUETOOTH_S = 5 * BLUETOOTH_SLOT_S
_NARROWEST_BLUETOOTH_HZ = 0.45e6  # of a box that stands clear of the noise
_CLEAR_DB = 2.0


class Rhythm(NamedTuple):
    period_s: float
    spread: float = 3e-3
    """The share by which one transmitter's period may differ from another's."""
    packets_per_hop: int = 1
    fewest_channels: int = 3
    twin_s: float | None = None
    """From one packet's start to the other's, for a link that sends two in each period."""
    drawn_from: int = 0
    """How many periods it could have been, if it is not a listed one but was drawn from the packets."""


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


def could_be_packets(bursts: Iterable[Burst]) -> list[Burst]:
    """The bursts of a control packet's size, less those that are plainly Bluetooth's."""
    narrow = (burst for burst in bursts if burst.bandwidth_hz < _WIDEST_HZ and not burst.continuous)
    return off_bluetooth_slots(burst for burst in narrow if 0.25e-3 < burst.duration_s < 12e-3)


def _are_alike(one: Burst, other: Burst, slack_s: float) -> bool:
    if isinstance(one.clue, Chirps) or isinstance(other.clue, Chirps):
        return one.clue == other.clue  # a long packet may come in pieces, and its chirps say enough
    same_length = abs(one.duration_s - other.duration_s) < 2 * slack_s + 0.04 * one.duration_s
    return same_length and 0.45 < other.bandwidth_hz / one.bandwidth_hz < 2.2


def _same_channel(one: Burst, other: Burst) -> bool:
    return abs(one.position_hz - other.position_hz) < max(150e3, 0.3 * (one.bandwidth_hz + other.bandwidth_hz))


def _continues(one: Burst, later: Burst) -> bool:
    pause_s = PAUSE_S if isinstance(one.clue, Chirps) else _TOUCHING_S / 3
    return later.start_s < one.end_s + pause_s and _same_channel(one, later)


def _put_together(pieces: Iterable[Burst], packet_s: float) -> list[list[Burst]]:
    """A fade or the end of a chunk may have cut a packet up."""
    wholes: list[list[Burst]] = []
    for piece in sorted(pieces, key=attrgetter("start_s")):
        last = wholes[-1] if wholes else None
        fits_in = last and piece.end_s < last[0].start_s + packet_s + PAUSE_S and _same_channel(last[0], piece)
        if last and (fits_in or _continues(last[-1], piece)):
            last.append(piece)
        else:
            wholes.append([piece])
    return wholes


def _channel_count(packets: list[Burst]) -> int:
    channels: list[Burst] = []
    for packet in sorted(packets, key=attrgetter("position_hz")):
        if not (channels and _same_channel(channels[-1], packet)):
            channels.append(packet)
    return len(channels)


def is_on_subframes(anchor: Burst, period_s: float) -> bool:
    """Whether a cellular handset could have sent it, on the millisecond grid of its cell."""
    whole = abs(math.remainder(period_s, _SUBFRAME_S)) < 2e-4 * period_s
    # It fills whole slots, less perhaps the last symbol.
    fills_slots = abs(math.remainder(anchor.duration_s + 30e-6, _SUBFRAME_S / 2)) < 55e-6
    return whole and fills_slots and not inside(DRONE_BANDS_HZ, anchor.frequency_hz)


def _rival_clocks(anchor: Burst, packets: list[Burst], is_listed: bool) -> Iterator[Rival]:
    """Those of other things that hop or seem to, and could have sent these packets."""
    if not inside(DRONE_BANDS_HZ, anchor.frequency_hz):
        yield _GSM_CLOCK
    if (anchor.frequency_hz or math.inf) > 2e9:
        yield from _OVEN_CLOCKS
        widths_hz = [packet.bandwidth_hz for packet in packets if (packet.snr_db or 0) > _CLEAR_DB]
        too_narrow = len(widths_hz) >= 3 and median(widths_hz) < _NARROWEST_BLUETOOTH_HZ
        # A period drawn from the packets may be any connection's own, however weak or slowly coded.
        if not is_listed or (anchor.duration_s < _LONGEST_BLUETOOTH_S and not too_narrow):
            yield _BLUETOOTH_CLOCK


def _chance(run: Run, beat: Beat, count: int, rhythm: Rhythm) -> float:
    """That unrelated packets, or a few of the transmitters that look like hoppers, would make this beat."""
    anchor, packets = run.anchor, [run.packets[index] for index in beat.members.tolist()]
    steps = np.diff(beat.ticks)
    if _channel_count(packets) < rhythm.fewest_channels:
        return 1.0
    stays = np.array(list(map(_same_channel, packets, packets[1:])))
    share, discounted = 2 * run.slack_s / beat.period_s, 0
    if not isinstance(anchor.clue, Chirps):
        if rhythm.packets_per_hop > 1 and (stays & (steps == 1)).sum() < 0.3 * len(packets):
            return 1.0
        # A stay on one channel counts once: Bluetooth LE sends trains of packets at any spacing.
        ticks = beat.ticks[np.append(True, ~stays & (steps > 0))]
        # The period is only as sure as the middle half of the ticks makes it, since those at the ends may be strays.
        doubt = run.slack_s / (beat.period_s * max(1, ticks[3 * len(ticks) // 4] - ticks[len(ticks) // 4]))
        rivals = _rival_clocks(anchor, packets, is_listed=not rhythm.drawn_from)
        explained = max(explained_by(ticks, beat.period_s, doubt, rival) for rival in rivals)
        discounted = len(packets) - len(ticks) + explained
        if is_on_subframes(anchor, beat.period_s):
            share = max(share, _SUBFRAME_S / beat.period_s)
    return chance_of(len(packets) - discounted, count - discounted, share)


def _without_twins(run: Run, twin_s: float) -> Run:
    """One packet for each period: the first or second, as the anchor is."""
    gaps_s = run.times_s[:, None] - run.times_s
    follows = np.abs(gaps_s - twin_s) < 2 * run.slack_s
    anchor_follows = follows[run.packets.index(run.anchor)].any()
    kept = np.flatnonzero(~follows.any(axis=0 if anchor_follows else 1))
    return run._replace(packets=[run.packets[index] for index in kept.tolist()], times_s=run.times_s[kept])


def prove(run: Run, rhythm: Rhythm) -> Proof | None:
    # A kind of packet is searched no more often than it comes, so a rare one needs less.
    searches_per_hour = MOST_ANCHORS * len(run.packets) * 3600 / _MEMORY_S
    first = int(np.searchsorted(run.times_s, -_MOST_PERIODS * rhythm.period_s))
    run = run._replace(packets=run.packets[first:], times_s=run.times_s[first:])
    run = _without_twins(run, rhythm.twin_s) if rhythm.twin_s else run
    slacks_s = [run.slack_s] if rhythm.drawn_from else _slacks_s(run)
    greatest_chance = _FALSE_PROOFS_PER_HOUR / searches_per_hour / len(slacks_s)
    proofs = (_prove(run._replace(slack_s=slack_s), rhythm, greatest_chance) for slack_s in slacks_s)
    return next(filter(None, proofs), None)


def _slacks_s(run: Run) -> list[float]:
    """The anchor's; a tighter one, for faint packets that were timed more narrowly; and a looser one.

    Other packets may have faded more than the anchor, and a slow chirp's box starts only once it has risen.
    """
    weakest_s, clue = max(map(edge_slack_s, run.packets), default=0), run.anchor.clue
    looser_s = max(min(weakest_s, 3 * run.slack_s), clue.symbol_s / 7 if isinstance(clue, Chirps) else 0)
    slacks_s = [run.slack_s, _TIGHT_SLACK_S] if run.slack_s > 2 * _TIGHT_SLACK_S else [run.slack_s]
    return [*slacks_s, looser_s] if looser_s > 2 * run.slack_s else slacks_s


def _prove(run: Run, rhythm: Rhythm, greatest_chance: float) -> Proof | None:
    beat = find_beat(run.times_s, rhythm.period_s, rhythm.spread, run.slack_s)
    hits, count, tries = len(beat.members), len(run.packets), max(beat.periods_tried, rhythm.drawn_from)
    if tries * chance_of(hits, count, 2 * run.slack_s / beat.period_s) > greatest_chance:
        return None
    every = int(np.gcd.reduce(beat.ticks))
    if every > 2 and not rhythm.drawn_from:
        return None  # a slower beacon, whose period happens to be a multiple
    chance = tries * _chance(run, beat, count, rhythm)
    packets = [run.packets[index] for index in beat.members.tolist()]
    return Proof(chance, beat.period_s * every, packets) if chance < greatest_chance else None


class History:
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
        wholes = _put_together(alike, packet_s)[-_MOST_ALIKE:]
        first = next((pieces[0] for pieces in wholes if anchor in pieces), None)
        if len(wholes) < _FEWEST_ALIKE or first is None:
            return None
        timed = [(pieces[0].start_s, pieces[0]) for pieces in wholes]
        by_ends = ((max(piece.end_s for piece in pieces) - packet_s, pieces[0]) for pieces in wholes if packet_s)
        timed += [(start_s, packet) for start_s, packet in by_ends if start_s < packet.start_s - PAUSE_S]
        times_s, packets = zip(*sorted(timed, key=itemgetter(0)), strict=True)
        return Run(first, list(packets), np.array(times_s) - first.start_s, slack_s)

    def name(self, proof: Proof, match: Match, fresh: Sequence[Burst], bursts: Sequence[Burst]) -> None:
        """Name the `fresh` packets that keep to a proven period, and the `bursts` that touch them.

        That takes in the second packet of a frame, and the replies of a receiver.
        """
        seen = set(proof.packets)
        for anchor in pick_anchors([packet for packet in fresh if packet.link != match.link and packet not in seen]):
            if (run := self.run_of(anchor)) and (other := prove(run, Rhythm(proof.period_s, 1e-4))):
                seen.update(other.packets)
        loose = [burst for burst in bursts if not burst.match and burst.bandwidth_hz < _WIDEST_HZ and burst not in seen]
        for packet in seen.intersection(fresh):
            packet.match = match
            for burst in loose:
                touches = burst.start_s < packet.end_s + _TOUCHING_S and packet.start_s < burst.end_s + _TOUCHING_S
                if touches and _same_channel(packet, burst):
                    burst.match = match


def pick_anchors(packets: Sequence[Burst]) -> list[Burst]:
    """A typical packet of each length, from the lengths that fill the most time."""
    groups: list[list[Burst]] = []
    for packet in sorted(packets, key=lambda packet: packet.duration_s):
        if groups and packet.duration_s < 1.08 * groups[-1][0].duration_s + 40e-6:
            groups[-1].append(packet)
        else:
            groups.append([packet])
    groups.sort(key=lambda group: -sum(packet.duration_s for packet in group))
    return [group[len(group) // 2] for group in groups[:MOST_ANCHORS]]
