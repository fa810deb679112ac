"""Naming a stranger once it has been observed in chunk after chunk."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

from skysift.core.bursts import Box, Burst, LinkType, Match
from skysift.core.units import format_hz
from skysift.links.link import Detection, Rejection, Result
from skysift.links.unknown_video.baseline import Baseline
from skysift.links.unknown_video.observations import Observation, observations_in, share_a_place
from skysift.measure.iq_buffer import IqBuffer

UNKNOWN_VIDEO = LinkType("unknown-video", "Video link of no known make", "drone", "video", may_be_fixed=True)
_OBSERVATIONS_NEEDED = {True: 3, False: 4}  # by whether it is OFDM; a sweep hears two chunks at each visit
_MOST_MISSES = 2  # for each observation, among the chunks that heard its place
_FORGOTTEN_AFTER_S = 15.0  # three rounds of a sweep that lingers
_MOST_SUSPECTS = 32
_SAME_RATE = 2e-3
_MOST_CREDIT = 60  # two seconds of fading
_HEARD_SHARE = 0.7
_MOST_OVERLAP_S = 0.1e-3  # between the bursts of one transmitter
_SAME_EDGES = 0.7  # of the wider one
_LOUDER_DB = 10.0  # than a named drone, whose leftovers it then cannot be
_TOO_SOON = Rejection(
    "unknown-video: it looks like video, but has not been heard for long enough", needs_more_time=True
)

_Observed = tuple[Box, Sequence[Burst], list[Observation]]


@dataclass
class _Suspect:
    """One stranger, as far as can be told."""

    latest: Observation
    credit: int = 0
    """Grows with each chunk that observed it, and falls with each that heard its place and did not."""
    is_proven: bool = False
    hops: bool = False

    def is_like(self, observation: Observation) -> bool:
        """Symbol times know a link wherever it goes. One that shows none must stay where it is."""
        old, new = self.latest.numerology, observation.numerology
        if old and new:
            return old.is_like(new)
        rates_hz = self.latest.symbol_rate_hz, observation.symbol_rate_hz
        if self.is_proven or not (old or new or any(rates_hz)):  # a fade may hide the symbol times for a while
            return share_a_place(self.latest.extent, observation.extent)
        return all(rates_hz) and math.isclose(rates_hz[0] or 0, rates_hz[1] or 0, rel_tol=_SAME_RATE)

    def is_missing(self, heard: Box, observations: list[Observation]) -> bool:
        """Whether its place was heard and held nothing like video. A fade may leave it there with no symbol times."""
        extent = self.latest.extent
        was_heard = heard.shared_hz(extent) > _HEARD_SHARE * min(heard.bandwidth_hz, extent.bandwidth_hz)
        featureless = (one for one in observations if not (one.numerology or one.symbol_rate_hz))
        return was_heard and not any(share_a_place(one.extent, extent) for one in featureless)

    def add(self, observations: list[Observation]) -> None:
        if not self.is_proven and (elsewhere := [one for one in observations if _has_moved(self.latest, one)]):
            self.hops = not any(_overlap(one, other) for one in elsewhere for other in observations if other is not one)
        if observations[0].numerology or not self.latest.numerology:  # a fade may hide the symbol times for a while
            self.latest = observations[0]
        needed = _MOST_MISSES * _OBSERVATIONS_NEEDED[bool(self.latest.numerology)]
        self.credit = min(self.credit + _MOST_MISSES, _MOST_CREDIT)
        self.is_proven |= self.credit >= needed


def _has_moved(earlier: Observation, later: Observation) -> bool:
    return earlier.extent.center_hz == later.extent.center_hz and not share_a_place(earlier.extent, later.extent)


def _overlap(one: Observation, other: Observation) -> bool:
    """Whether they were on the air at once, as one transmitter cannot be."""
    pairs = ((a, b) for a in one.bursts for b in other.bursts)
    return any(min(a.end_s, b.end_s) - max(a.start_s, b.start_s) > _MOST_OVERLAP_S for a, b in pairs)


def _is_part_of(observation: Observation, named: Burst) -> bool:
    """Whether it may be bursts of a named drone that a fade or other traffic left without their name."""
    ours, theirs = observation.numerology, named.match.numerology if named.match else None
    widest_hz = max(observation.extent.bandwidth_hz, named.bandwidth_hz)
    has_its_edges = not observation.symbol_rate_hz and observation.extent.shared_hz(named) > _SAME_EDGES * widest_hz
    is_alike = ours.is_like(theirs) if ours and theirs else has_its_edges
    is_louder = (observation.level_db or 0) > (named.snr_db or 0) + _LOUDER_DB
    return is_alike and not is_louder and share_a_place(observation.extent, named)


def _match(suspect: _Suspect, extent: Box, *, is_unchanged: bool) -> Match:
    numerology, symbol_rate_hz = suspect.latest.numerology, suspect.latest.symbol_rate_hz
    waveform = "It is wide at every moment, like digital video, but shows no symbol times"
    if numerology or symbol_rate_hz:
        waveform = str(numerology or f"A single carrier with a symbol rate of {format_hz(symbol_rate_hz or 0)}")
    evidence = waveform, "It keeps sending in a drone band, and is neither Wi-Fi nor any other link that is known"
    channel = extent.bandwidth_hz, extent.position_hz
    return Match(
        UNKNOWN_VIDEO,
        0.6 if numerology else 0.5,
        evidence,
        *channel,
        is_conclusive=False,
        hops=suspect.hops,
        needs_a_frame=suspect.latest.needs_a_frame,
        is_unchanged=is_unchanged,
        numerology=numerology,
    )


class StrangerDetector:
    """The `SequenceDetector` of links that have no name."""

    def __init__(self) -> None:
        self._suspects: list[_Suspect] = []
        self._baseline = Baseline()
        self._drones: dict[tuple[str, float | None], Burst] = {}
        """The largest burst that each drone link lately had in each tuning."""

    def observe(self, iq: IqBuffer, bursts: Sequence[Burst]) -> _Observed:
        """Give the chunk's time and band, its bursts, and the observations among them."""
        start_s, end_s = iq.span_s
        chunk = Box(start_s, end_s - start_s, 0.0, iq.sample_rate_hz, iq.center_hz, None)
        return chunk, bursts, list(observations_in(iq, bursts))

    def _note_drones(self, bursts: Sequence[Burst], now_s: float) -> None:
        self._drones = {key: one for key, one in self._drones.items() if now_s - one.end_s < _FORGOTTEN_AFTER_S}
        named = (one for one in bursts if one.type.role == "video" and one.type is not UNKNOWN_VIDEO)
        self._drones |= {(one.link, one.center_hz): one for one in sorted(named, key=attrgetter("area"))}

    def conclude(self, observed: _Observed) -> Iterator[tuple[Burst, Result]]:
        (heard, bursts, observations), theirs = observed, defaultdict(list)
        self._note_drones(bursts, heard.start_s)
        observations = [one for one in observations if not any(_is_part_of(one, its) for its in self._drones.values())]
        unchanged = self._baseline.unchanged(*observed)
        for observation in observations:
            if not any(one.is_like(observation) for one in self._suspects):
                self._suspects.append(_Suspect(observation))
            theirs[next(n for n, one in enumerate(self._suspects) if one.is_like(observation))].append(observation)
        for index, suspect in enumerate(self._suspects):
            if index in theirs:
                suspect.add(theirs[index])
                for observation in theirs[index]:
                    match = _match(suspect, observation.extent, is_unchanged=observation in unchanged)
                    yield from (
                        (one, Detection(match) if suspect.is_proven else _TOO_SOON) for one in observation.bursts
                    )
            elif suspect.is_missing(heard, observations):
                suspect.credit -= 1
        recent = (one for one in self._suspects if heard.start_s - one.latest.extent.start_s < _FORGOTTEN_AFTER_S)
        self._suspects = [one for one in recent if one.credit > 0][-_MOST_SUSPECTS:]
