"""Evidence that a video link, a control link and broadcasts come from one aircraft. Being compatible is none."""

import math
from collections import defaultdict, deque
from collections.abc import Collection, Hashable, Iterable
from itertools import takewhile
from statistics import median
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from skysift.airspace.aircraft import Aircraft, Sighting
from skysift.core.bursts import Burst, LinkType
from skysift.emitters.emitter import Emitter

Follower: TypeAlias = Emitter | Aircraft
"""What cannot say whose it is: a video link, or an encrypted broadcast."""
_Follower = TypeVar("_Follower", Emitter, Aircraft)

_SAME_MOMENT_S = 0.15  # a drone turns and moves little in this time; tuned: test_an_airfields_own_o4_is_cooperative
_SAMPLE_EVERY_S = 2 * _SAME_MOMENT_S  # so that no burst counts twice
_LEVELS_KEPT = 128  # four seconds of chunks, since packets and samples do not arrive in step
_STEPS_KEPT = 31  # 20 s of DroneID; four standard errors then take a correlation of 0.74
_FEWEST_STEPS = 8  # four standard errors then take a correlation of 0.99
_GAPS_COMPARED = 3  # the fewest whose median survives one stray
_LEAST_SWING_DB = 1.0  # smaller steps are measurement noise, or the noise floor moving under both
_STILL_DB = 0.25  # that both stand still shows nothing
_SIGNIFICANT = 4.0  # standard errors: 3e-5 by chance
_UNRELATED = 0.3  # 2.7 standard errors under the least correlation that makes a tie
_SAME_LEVEL_DB = 3.0  # twice the power
_PARTED_DB = 2 * _SAME_LEVEL_DB
EDGE_LOSS_DB = 12.0  # tuned: test_a_link_that_two_tunings_place_apart_is_one_alert
"""What is lost to the receiver's filter, and to a fade in the part that is heard."""
_ANOTHER_RADIO_DB = EDGE_LOSS_DB + _SAME_LEVEL_DB
_MEDIAN_SIGMAS = 0.6745  # the median size of a Gaussian
_LARGEST_STEP_SIGMAS = 2.0  # tuned: test_a_change_of_gain_moves_both_levels_and_proves_nothing
_INTERLEAVED_BY_CHANCE = 1e-4  # about as rare as four standard errors


def _video_radio(aircraft: Aircraft) -> LinkType | None:
    """The link of its broadcasts, if they come from the radio that sends its video. A module flies on anything."""
    links = (radio.type for radio in aircraft.radios.values())
    return next((link for link in links if link.role in ("identity", "video")), None)


def _could_send(aircraft: Aircraft, follower: Follower) -> bool:
    """Whether it could be an aircraft's, going by the radio that the aircraft is known to have."""
    if aircraft.said.role != "drone":
        return False
    own = _video_radio(aircraft)
    if isinstance(follower, Aircraft):
        return own is None and not (aircraft.is_encrypted or aircraft.said.is_a_link)
    link = follower.type
    return own is None or own.name == link.name or (own.maker is not None and own.maker == link.maker)


class _Level(NamedTuple):
    start_s: float
    end_s: float
    db: float
    receiver: Hashable
    """Each tuning and each card has its own gain and noise floor, so only levels of one receiver make a step."""
    burst: Burst | None


class _Tie:
    """What one kind of an aircraft's broadcasts and one follower have had in common."""

    def __init__(self) -> None:
        self.evidence: str | None = None
        self.is_unlike = False
        """The follower is too much louder or weaker to come from the radio that sends these broadcasts."""
        self.is_unrelated = False
        """Its level has long moved in ways that theirs has not."""
        self._gaps_db: dict[Hashable, deque[float]] = defaultdict(lambda: deque(maxlen=_STEPS_KEPT + 1))
        self._tied_gaps_db: dict[Hashable, float] = {}
        self._steps_db: deque[tuple[float, float]] = deque(maxlen=_STEPS_KEPT)
        self._last_db: dict[Hashable, tuple[float, float]] = {}
        self._next_s = -math.inf

    def compare(self, broadcasts: deque[_Level], theirs: deque[_Level]) -> None:
        """Take the broadcasts that are new. One that is ahead of the follower's levels waits for them."""
        for ours in reversed(list(takewhile(lambda one: one.start_s >= self._next_s, reversed(broadcasts)))):
            earliest_s, latest_s = ours.start_s - _SAME_MOMENT_S, ours.start_s + _SAME_MOMENT_S
            if ours.start_s < self._next_s:
                continue
            if theirs[-1].end_s <= earliest_s:
                return
            if near := [one for one in theirs if one.start_s < latest_s and earliest_s < one.end_s]:
                self._next_s = ours.start_s + _SAMPLE_EVERY_S
                self._sample(ours, near[-1], median(one.db for one in near if one.receiver == near[-1].receiver))
            else:
                self._next_s = math.nextafter(ours.start_s, math.inf)

    def _sample(self, ours: _Level, theirs: _Level, theirs_db: float) -> None:
        receivers = ours.receiver, theirs.receiver
        last_db = self._last_db.get(receivers, (ours.db, theirs_db))
        step_db = ours.db - last_db[0], theirs_db - last_db[1]
        if max(map(abs, step_db)) > _STILL_DB:
            self._steps_db.append(step_db)
        self._last_db[receivers] = ours.db, theirs_db
        # A card's dBm bear no relation to an SNR, or to another card's. SNRs do to each other, in any tuning.
        scale = None if ours.burst else ours.receiver
        (gaps_db := self._gaps_db[scale]).append(theirs_db - ours.db)
        gap_db = median(list(gaps_db)[-_GAPS_COMPARED:])
        if ours.burst and ours.burst.type.role in ("identity", "video"):
            self.is_unlike = len(gaps_db) >= _GAPS_COMPARED and abs(median(gaps_db)) > _ANOTHER_RADIO_DB
        correlation, errors = self._correlation()
        self.is_unrelated = len(self._steps_db) == _STEPS_KEPT and correlation is not None and correlation < _UNRELATED
        if self.evidence:
            # A tie outlasts a hover, when there is nothing to correlate, but not a contradiction.
            has_parted = abs(gap_db - self._tied_gaps_db.setdefault(scale, gap_db)) > _PARTED_DB
            if has_parted or (correlation is not None and correlation < _UNRELATED):
                self.evidence = None
                for history in (self._gaps_db, self._steps_db, self._last_db):
                    history.clear()
            return
        self._tied_gaps_db = {scale: gap_db}
        one, other = ours.burst, theirs.burst
        if one and other and one.link == other.link and one.shared_hz(other) > 0 and abs(gap_db) < _SAME_LEVEL_DB:
            self.evidence = "The broadcasts come in this link's own channel, at its level"
        elif errors > _SIGNIFICANT:
            self.evidence = f"Its level rises and falls with the broadcasts' (correlation {correlation:.2f})"

    def _correlation(self) -> tuple[float | None, float]:
        """The correlation of the steps in level, and its standard errors from zero.

        Steps, because the levels of any two aircraft that are both coming closer correlate. They are clipped, or
        one change of the receiver's gain would pass for a proof.
        """
        if len(self._steps_db) < _FEWEST_STEPS:
            return None, 0
        steps_db = np.array(self._steps_db)
        swings_db = np.median(np.abs(steps_db), axis=0) / _MEDIAN_SIGMAS
        if swings_db.min() < _LEAST_SWING_DB:
            return (0 if swings_db.max() > 3 * _LEAST_SWING_DB else None), 0
        largest_db = _LARGEST_STEP_SIGMAS * swings_db
        (ours, shared), (_, theirs) = np.cov(steps_db.clip(-largest_db, largest_db).T).tolist()
        if min(ours, theirs) < (_LEAST_SWING_DB / 2) ** 2:  # a steady climb
            return None, 0
        correlation = shared / math.sqrt(ours * theirs)
        independent = len(steps_db) / 1.5  # neighbouring steps share a sample
        return correlation, math.atanh(max(0, min(correlation, 0.999))) * math.sqrt(independent - 3)


def _matched(
    owners: dict[Follower, Aircraft], tied: Collection[tuple[Aircraft, _Follower]]
) -> dict[Follower, Aircraft]:
    """Keep the pairs that still hold, and add those that have no rival."""
    kept: dict[Follower, Aircraft] = {follower: one for one, follower in tied if owners.get(follower) is one}
    free = [(one, follower) for one, follower in tied if follower not in kept and one not in kept.values()]
    for one, follower in free:
        if sum(one is other or follower is rival for other, rival in free) == 1:
            kept[follower] = one
    return kept


class Associator:
    """Gives each aircraft at most one video link and one encrypted broadcast, and each of those one owner."""

    def __init__(self) -> None:
        self.owners: dict[Follower, Aircraft] = {}
        self.is_in_use = False
        """Whether it holds anything from samples. Packets' levels are of no use until it does."""
        self._evidence: dict[tuple[Aircraft, Follower], str] = {}
        self._ties: dict[tuple[Aircraft, Follower], dict[Hashable, _Tie]] = {}
        self._broadcasts: dict[Aircraft, dict[Hashable, deque[_Level]]] = {}
        """By transport, and by whether they came in packets."""
        self._videos: dict[Emitter, deque[_Level]] = {}

    def evidence(self, follower: Follower) -> str:
        """What ties a follower to its owner, in words."""
        return self._evidence[self.owners[follower], follower]

    def could_own(self, aircraft: Aircraft, follower: Follower) -> bool:
        """Whether nothing has yet shown that it is another aircraft's."""
        radios = [aircraft, *(one for one, owner in self.owners.items() if owner is aircraft and one is not follower)]
        for one in radios:
            if isinstance(one, Aircraft):
                ties = self._ties.get((one, follower), {}).values()
                is_unrelated = isinstance(follower, Aircraft) and ties and all(tie.is_unrelated for tie in ties)
                if not _could_send(one, follower) or is_unrelated or any(tie.is_unlike for tie in ties):
                    return False
        return True

    def hear(self, aircraft: Aircraft, sighting: Sighting, source: str | None) -> None:
        """Note the level of a broadcast, from samples or from a packet."""
        burst, time_s = sighting.burst, sighting.time_s
        if (level_db := sighting.level_db) is not None:
            self.is_in_use, ways = True, self._broadcasts.setdefault(aircraft, {})
            levels = ways.setdefault((sighting.identity.transport, burst is None), deque(maxlen=_LEVELS_KEPT))
            receiver = burst.center_hz if burst else (source, sighting.frequency_hz)
            levels.append(_Level(time_s, burst.end_s if burst else time_s, level_db, receiver, burst))

    def pair(self, aircraft: Collection[Aircraft], videos: Collection[Emitter]) -> None:
        """Compare what is new, forget what has gone, and decide who owns what."""
        self._broadcasts = {one: ways for one, ways in self._broadcasts.items() if one in aircraft}
        self._videos = {video: self._with_new_levels(video) for video in videos}
        self.is_in_use = bool(videos) or any(one.radios for one in aircraft)
        drowned = {video.drowns for video in videos}  # their levels are partly the louder link's
        followers: dict[Follower, deque[_Level]] = {
            video: deque() if video in drowned else levels for video, levels in self._videos.items()
        }
        for one, ways in self._broadcasts.items():
            if one.is_encrypted and not one.senders.doubt:
                followers[one] = next(iter(ways.values()))
        ties, self._ties = self._ties, {}
        for one, ways in self._broadcasts.items():
            for follower, levels in followers.items():
                if _could_send(one, follower):
                    by_way = self._ties[one, follower] = ties.get((one, follower)) or defaultdict(_Tie)
                    for way, broadcasts in ways.items() if levels else ():
                        by_way[way].compare(broadcasts, levels)
        self._decide({pair: one.evidence for pair, by in self._ties.items() for one in by.values() if one.evidence})

    def _with_new_levels(self, video: Emitter) -> deque[_Level]:
        levels = self._videos.get(video) or deque(maxlen=_LEVELS_KEPT)
        since_s, latest = levels[-1].end_s if levels else -math.inf, video.recent[-1]
        since_s = max(since_s, latest.start_s - _SAME_MOMENT_S)
        new = list(takewhile(lambda one: one.end_s > since_s, reversed(video.recent)))
        if levels_db := [one.snr_db for one in new if one.snr_db is not None and one.center_hz == latest.center_hz]:
            levels.append(_Level(new[-1].start_s, latest.end_s, median(levels_db), latest.center_hz, latest))
        return levels

    def _decide(self, tied: dict[tuple[Aircraft, Follower], str]) -> None:
        """An encrypted broadcast that has an owner hands it its claim to a video link."""
        videos = [(one, video) for one, video in tied if isinstance(video, Emitter)]
        through_video: Iterable[tuple[Aircraft, Follower]] = (
            (one, other)
            for one, video in videos
            for other, its in videos
            if its is video and (one, other) in self._ties
        )
        self._evidence = (
            dict.fromkeys(through_video, "Its level and the broadcasts' both follow one video link's") | tied
        )
        owners = _matched(self.owners, [(one, other) for one, other in self._evidence if isinstance(other, Aircraft)])
        claims = {(owners.get(one, one), video): tied[one, video] for one, video in videos}
        self._evidence |= claims.items()
        self.owners = owners | _matched(self.owners, claims)


def takes_turns(control: Emitter, video: Emitter) -> bool | None:
    """Whether the control bursts keep to the video's pauses, as two ends of one link must. None if too few tell."""
    if control.type.family is None or control.type.family != video.type.family:
        return False
    spells = sorted((burst.start_s, burst.end_s) for burst in video.recent)
    first_s, last_s = spells[0][0], spells[-1][1]
    # One that hops into the video's channel is only ever found in a pause.
    bursts = [one for one in control.recent if first_s < one.start_s < last_s and one.shared_hz(video.recent[-1]) < 0]
    # While a sweep is tuned elsewhere, the video only seems to pause.
    tunings = {one.center_hz for one in video.recent}
    bursts = [one for one in bursts if one.center_hz in tunings]
    clashes = sum(
        any(start_s < one.start_s + one.duration_s / 2 < end_s for start_s, end_s in spells) for one in bursts
    )
    duty = min(1.0, sum(end_s - start_s for start_s, end_s in spells) / (last_s - first_s))
    if clashes:
        return False if clashes > max(1, len(bursts) / 8) else None
    return True if (1 - duty) ** len(bursts) < _INTERLEAVED_BY_CHANCE else None
