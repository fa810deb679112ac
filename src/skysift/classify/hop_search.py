"""The one recogniser of hopping links. It reads the rows that links declare, and keeps the last seconds' packets."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np

from skysift.classify.hop_proof import ANCHORS_A_KIND, Proof, is_on_subframes, prove
from skysift.classify.hop_runs import RecentPackets, Run, row_of, share_a_channel
from skysift.classify.hop_timing import commonest_gap_s, off_slots
from skysift.core.bands import ISM_BANDS_HZ, inside
from skysift.core.bursts import Burst, Match
from skysift.core.modulation import CONSTANT_ENVELOPE, Chirps, Modulation
from skysift.core.units import format_seconds
from skysift.dsp.fsk import Fsk
from skysift.links.hopper import HopMode, HopTiming
from skysift.links.link import Gate, Link
from skysift.measure.envelope import BOX_BLUR_HZ, has_constant_envelope, identify_fsk, measure_narrowly
from skysift.measure.iq_buffer import IqBuffer

_PACKET = Gate((0, 2.4e6), (0.25e-3, 12e-3), continuous=False)  # round the listed FSK packets, and their pieces
_MOST_KINDS, _MOST_RETIMED = 6, 4  # in one chunk; they bound the work
_SAME_LENGTH, _SAME_LENGTH_S = 1.08, 40e-6  # what a run allows on either side of its anchor, and a row at each edge
_FAINT_DB, _SHORTEST_RETIMED_S = 4.0, 2e-3  # tuned: test_faint_slow_fsk_is_timed_more_finely_than_its_boxes
_TOUCHING_S = 0.15e-3  # a receiver's reply comes within this
_EXACT_LENGTH = 0.03  # tuned: test_one_hopper_hides_no_other
_BURSTS_HELD_BACK = 24  # more than it takes to prove a controller
_REMEMBERED_S = 3.0  # as long as a track outlasts its link
_SAME_PERIOD = 2e-3  # the error of a period that is drawn from ten packets
_PROVEN_SPREAD = 1e-4  # and of one that was proven
_HOBBY_BANDS_HZ = ((430e6, 440e6), (860e6, 870e6), (902e6, 928e6), *ISM_BANDS_HZ)  # round the licence-free bands
_UNLISTED_PERIODS_S = (0.9e-3, 25e-3)  # round those of the listed FSK links
_UNLISTED_FEWEST_PACKETS, _UNLISTED_CHANNELS = 10, 6  # tuned: test_a_hopper_of_no_known_family
_UNLISTED_BURSTS = 4  # that it needs for a track; tuned: test_a_crowded_kitchen_raises_no_alert
_UNLISTED_DUTY = (0.05, 0.95)  # under it lie mice and keyboards
_LISTED_CONFIDENCE, _UNLISTED_CONFIDENCE, _HELD_BACK_CONFIDENCE = 0.9, 0.7, 0.6  # only their order decides anything


def _kinds(packets: Iterable[Burst]) -> list[list[Burst]]:
    """Group packets by their chirps or else by their length, and keep the groups that fill the most time."""
    chirped, groups = defaultdict(list), list[list[Burst]]()
    for packet in sorted(packets, key=attrgetter("duration_s")):
        if isinstance(packet.modulation, Chirps):
            chirped[packet.modulation].append(packet)
        elif groups and packet.duration_s < _SAME_LENGTH * groups[-1][0].duration_s + _SAME_LENGTH_S:
            groups[-1].append(packet)
        else:
            groups.append([packet])
    groups += (group[::-1] for group in chirped.values())
    return heapq.nlargest(_MOST_KINDS, groups, key=lambda group: sum(packet.duration_s for packet in group))


def _anchors(kind: list[Burst]) -> list[Burst]:
    """Pick the packets that a search starts from: some whose modulation was measured, or else a typical one."""
    return [packet for packet in kind if packet.modulation][: ANCHORS_A_KIND - 1] or [kind[len(kind) // 2]]


def _is_worth_retiming(packet: Burst) -> bool:
    is_faint = (packet.snr_db or 0) < _FAINT_DB
    return is_faint and packet.bandwidth_hz < BOX_BLUR_HZ and packet.duration_s > _SHORTEST_RETIMED_S


class HopSearch:
    """Proves each link afresh in every chunk, so that stray packets cannot keep one alive."""

    def __init__(self, links: Sequence[Link]) -> None:
        self._unlisted = next((link.type for link in links if link.takes_unlisted_hoppers), None)
        self._modes = [mode for link in links for mode in link.hop_modes]
        self._allowing: dict[Modulation | None, list[HopMode]] = {}
        self._other_periods_s = [mode.timing.period_s for mode in self._modes if mode.type is not self._unlisted]
        self._measured = [mode for mode in self._modes if mode.is_measured]
        self._clocks = [clock for link in links for clock in link.clocks]
        self._recent = RecentPackets()
        self._known: dict[HopMode, tuple[Match, float]] = {}
        """Each listed mode's match, and when it was last proven."""

    def measure(self, iq: IqBuffer, bursts: list[Burst]) -> list[Burst]:
        """Pick out a chunk's packets, and measure the envelopes and edges of some. Any thread may call it."""
        packets = [one for one in bursts if not (one.match and one.match.is_conclusive) and _PACKET.admits(one)]
        for clock in self._clocks:
            packets = off_slots(packets, clock.cycle_s) if clock.has_slots else packets
        unnamed = [packet for packet in packets if not packet.match]
        retimed = heapq.nlargest(_MOST_RETIMED, filter(_is_worth_retiming, unnamed), key=attrgetter("duration_s"))
        for packet in retimed:
            is_constant, packet.start_s, packet.duration_s = measure_narrowly(iq, packet)
            packet.modulation = CONSTANT_ENVELOPE if is_constant else None
        for packet in (_anchors(kind)[0] for kind in _kinds(unnamed)):
            may_be_slow = packet.bandwidth_hz < BOX_BLUR_HZ and packet not in retimed
            if (
                packet.modulation
                or has_constant_envelope(iq, packet)
                or (may_be_slow and measure_narrowly(iq, packet)[0])
            ):
                packet.modulation = self._exact_fsk(iq, packet) or CONSTANT_ENVELOPE
        return packets + [burst for burst in bursts if isinstance(burst.modulation, Chirps)]

    def _exact_fsk(self, iq: IqBuffer, packet: Burst) -> Fsk | None:
        modulations = (mode.modulation for mode in self._measured if mode.gate.admits(packet))
        found = identify_fsk(iq, packet, (one for one in modulations if isinstance(one, Fsk)))
        return found[0] if found else None

    def name(self, packets: list[Burst], bursts: list[Burst]) -> None:
        """Name those of a chunk's packets, and the bursts that touch them, that keep to a hopping link's timing."""
        self._hold_back(packets)
        fresh = [packet for packet in packets if not packet.continuous]
        if not fresh:
            return
        self._recent.add(fresh)
        anchors = (anchor for kind in _kinds(fresh) for anchor in _anchors(kind))
        worth_it = (anchor for anchor in anchors if anchor.modulation or self._fitting(anchor))
        tried = (self._recent.run_of(anchor, self._sure_length_s(anchor)) for anchor in worth_it)
        runs, named = {run.anchor: run for run in tried if run}.values(), set[Burst]()
        for search in (self._listed, self._unlisted_proofs):
            for run in runs:
                if run.anchor not in named and (found := next(search(run), None)):
                    named |= self._name(*found, fresh, bursts) | set(found[0].packets)

    def _fitting(self, packet: Burst) -> list[HopMode]:
        if (modes := self._allowing.get(packet.modulation)) is None:
            modes = self._allowing[packet.modulation] = [mode for mode in self._modes if mode.allows(packet.modulation)]
        return [mode for mode in modes if mode.fits(packet)]

    def _sure_length_s(self, anchor: Burst) -> float:
        """Give its packet's length if only one mode has its chirps, or else 0."""
        modes = self._fitting(anchor) if isinstance(anchor.modulation, Chirps) else []
        return modes[0].packet_s if len(modes) == 1 else 0.0

    def _lately_proven(self, packet: Burst) -> list[tuple[HopMode, Match]]:
        return [(mode, match) for mode, (match, at_s) in self._known.items() if packet.start_s - at_s < _REMEMBERED_S]

    def _looks_listed(self, packet: Burst) -> bool:
        if isinstance(packet.modulation, Chirps):
            longest_s = (1 + 2 * _EXACT_LENGTH) * max((mode.packet_s for mode in self._fitting(packet)), default=0)
            return longest_s > (0 if packet.continuous else packet.duration_s)
        return any(mode.length_error(packet) < _EXACT_LENGTH for mode in self._fitting(packet))

    def _hold_back(self, packets: list[Burst]) -> None:
        """Hold back the ambient names that may yet prove to be a controller's, so that they make no track first."""
        alike = {packet for packet in packets if packet.match and self._looks_listed(packet)}
        # A packet that crosses another link's has the wrong length, and a loud one's skirt the wrong width.
        slopes = {packet: packet.modulation.slope_hz_s for packet in packets if isinstance(packet.modulation, Chirps)}
        alike_slopes = {slope for packet, slope in slopes.items() if packet in alike}
        for packet in packets:
            proven = self._lately_proven(packet) if packet in slopes else []
            if match := next((its for mode, its in proven if mode.allows(packet.modulation)), None):
                packet.match = match
            elif packet.match and (packet in alike or slopes.get(packet) in alike_slopes):
                packet.match = replace(packet.match, confidence=_HELD_BACK_CONFIDENCE, bursts_needed=_BURSTS_HELD_BACK)

    def _listed(self, run: Run) -> Iterator[tuple[Proof, Match]]:
        modes = sorted(self._fitting(run.anchor), key=lambda mode: mode.length_error(run.anchor))
        if proofs := [(proof, mode) for mode in modes if (proof := prove(run, mode.timing, self._clocks))]:
            proof, mode = min(proofs, key=lambda pair: pair[0].chance)
            evidence = f"Its packets and period are those of {mode.family} {mode.detail}", *_evidence(run, proof)
            match = Match(mode.type, _LISTED_CONFIDENCE, evidence, channel_hz=None, variant=mode.family)
            self._known[mode] = match, run.anchor.start_s
            yield proof, match

    def _may_be_unlisted(self, anchor: Burst, period_s: float) -> bool:
        return (
            _UNLISTED_PERIODS_S[0] < period_s < _UNLISTED_PERIODS_S[1]
            and _UNLISTED_DUTY[0] < anchor.duration_s / period_s < _UNLISTED_DUTY[1]
            and not any(math.isclose(period_s, other_s, rel_tol=_SAME_PERIOD) for other_s in self._other_periods_s)
            and (isinstance(anchor.modulation, Chirps) or not is_on_subframes(anchor, period_s))
        )

    def _unlisted_proofs(self, run: Run) -> Iterator[tuple[Proof, Match]]:
        """Try as periods the commonest gap between neighbours, its half and third, and that between next neighbours."""
        anchor, times_s = run.anchor, run.times_s
        is_in_band = anchor.frequency_hz is None or inside(_HOBBY_BANDS_HZ, anchor.frequency_hz)
        if not (self._unlisted and anchor.modulation and is_in_band and len(times_s) >= _UNLISTED_FEWEST_PACKETS):
            return
        octaves = math.log(_UNLISTED_PERIODS_S[1] / _UNLISTED_PERIODS_S[0])
        tries = 2 * round((times_s[-1] - times_s[0]) / run.slack_s * octaves)
        for apart, parts in ((1, (1, 2, 3)), (2, (1,))):
            gap_s = commonest_gap_s(times_s[apart:] - times_s[:-apart], run.slack_s)
            for period_s in (gap_s / part for part in parts if gap_s and self._may_be_unlisted(anchor, gap_s / part)):
                assert gap_s
                timing = HopTiming(period_s, 0.5 * run.slack_s / gap_s, 1, _UNLISTED_CHANNELS, drawn_from=tries)
                if (proof := prove(run, timing, self._clocks)) and self._may_be_unlisted(anchor, proof.period_s):
                    doubt = "It fits no known family, and could be another device that hops"
                    evidence = doubt, *_evidence(run, proof)
                    match = Match(self._unlisted, _UNLISTED_CONFIDENCE, evidence, None, bursts_needed=_UNLISTED_BURSTS)
                    yield proof, self._partner(anchor, proof) or match

    def _partner(self, anchor: Burst, proof: Proof) -> Match | None:
        """Find a known link whose period this keeps to: these are its replies, or pieces of its packets."""
        for mode, match in self._lately_proven(anchor):
            if abs(math.remainder(proof.period_s, mode.timing.period_s)) < mode.timing.spread * proof.period_s:
                return match
        return None

    def _name(self, proof: Proof, match: Match, fresh: list[Burst], bursts: list[Burst]) -> set[Burst]:
        """Name the fresh packets that keep to a proven period, with a frame's second packet and any replies."""
        members = set(proof.packets)
        for kind in _kinds(packet for packet in fresh if packet.link != match.link and packet not in members):
            run, timing = self._recent.run_of(_anchors(kind)[0]), HopTiming(proof.period_s, _PROVEN_SPREAD)
            if run and (other := prove(run, timing, self._clocks)):
                members.update(other.packets)
        members.intersection_update(fresh)
        loose = [burst for burst in bursts if not burst.match and burst.bandwidth_hz < _PACKET.bandwidth_hz[1]]
        members |= {burst for burst in loose if any(_touch(burst, packet) for packet in members)}
        for burst in members:
            burst.match = match
        return members


def _touch(one: Burst, other: Burst) -> bool:
    at_once = one.start_s < other.end_s + _TOUCHING_S and other.start_s < one.end_s + _TOUCHING_S
    return at_once and share_a_channel(*np.array([row_of(one), row_of(other)]))


def _evidence(run: Run, proof: Proof) -> tuple[str, ...]:
    timing = f"Its packets hop, on a period of {format_seconds(proof.period_s)} that chance cannot explain"
    return (str(run.anchor.modulation), timing) if run.anchor.modulation else (timing,)
