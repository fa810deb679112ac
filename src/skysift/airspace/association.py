"""Evidence that a video link, a control link and a broadcast come from one aircraft. Being compatible is none."""

import math
from collections import deque
from collections.abc import Collection
from statistics import median

import numpy as np

from skysift.airspace.aircraft import Aircraft
from skysift.core.bursts import Burst, LinkType
from skysift.emitters.emitter import Emitter

_SAME_MOMENT_S = 0.15
_SAMPLE_EVERY_S = 0.3
_FEWEST_STEPS = 8
_LEAST_SWING_DB = 1.0  # smaller steps are measurement noise, or the noise floor moving under both
_STILL_DB = 0.25  # that both stand still shows nothing
_SIGNIFICANT = 4.0  # standard errors: 3e-5 by chance
_UNRELATED = 0.3
_SAME_LEVEL_DB = 3.0
_PARTED_DB = 6.0
_EDGE_LOSS_DB = 12.0  # to the receiver's filter, and to a fade in the part that is heard
_OVERLAPPING = 0.8  # of a channel: two links as near as that would jam each other
_ANOTHER_RADIO_DB = _EDGE_LOSS_DB + _SAME_LEVEL_DB
_MEDIAN_SIGMAS = 0.6745  # the median size of a Gaussian
_LARGEST_STEP_SIGMAS = 2.0
_INTERLEAVED_BY_CHANCE = 1e-4


def _video_radio(aircraft: Aircraft) -> LinkType | None:
    """The link of its broadcasts, if they come from the radio that sends its video. A module flies on anything."""
    links = (radio.type for radio in aircraft.radios.values())
    return next((link for link in links if link.role in ("identity", "video")), None)


def could_send(aircraft: Aircraft, link: LinkType) -> bool:
    """Whether a link could be an aircraft's, going by the radio that it is known to have."""
    if aircraft.said.role != "drone":
        return False
    own = _video_radio(aircraft)
    return own is None or own.name == link.name or (own.maker is not None and own.maker == link.maker)


class _Tie:
    """What one aircraft's broadcasts and one video link have had in common."""

    def __init__(self) -> None:
        self.evidence: str | None = None
        self.is_unlike = False
        self._gaps_db: deque[float] = deque(maxlen=32)
        self._steps_db: deque[tuple[float, float]] = deque(maxlen=31)
        self._last_db: dict[tuple[float | None, float | None], tuple[float, float]] = {}
        """By tuning, since each has its own gain and noise floor, which move both levels alike."""
        self._sampled_s = -math.inf
        self._gap_db = 0.0

    def compare(self, broadcast: Burst, video: Emitter) -> None:
        if broadcast.snr_db is None or broadcast.start_s - self._sampled_s < _SAMPLE_EVERY_S:
            return
        earliest_s, latest_s = broadcast.start_s - _SAME_MOMENT_S, broadcast.start_s + _SAME_MOMENT_S
        near = [one for one in video.recent if one.start_s < latest_s and earliest_s < one.end_s]
        if not (levels_db := [one.snr_db for one in near if one.snr_db is not None]):
            return
        self._sampled_s = broadcast.start_s
        ours_db, theirs_db, tunings = broadcast.snr_db, median(levels_db), (broadcast.center_hz, near[-1].center_hz)
        last_db = self._last_db.get(tunings, (ours_db, theirs_db))
        step_db = ours_db - last_db[0], theirs_db - last_db[1]
        if max(map(abs, step_db)) > _STILL_DB:
            self._steps_db.append(step_db)
        self._last_db[tunings] = ours_db, theirs_db
        self._gaps_db.append(theirs_db - ours_db)
        self.is_unlike = len(self._gaps_db) >= 3 and abs(median(self._gaps_db)) > _ANOTHER_RADIO_DB
        gap_db = median(list(self._gaps_db)[-3:])
        correlation, errors = self._correlation()
        if self.evidence:
            # A tie outlasts a hover, when there is nothing to correlate, but not a contradiction.
            if abs(gap_db - self._gap_db) > _PARTED_DB or (correlation is not None and correlation < _UNRELATED):
                self.evidence = None
                for history in (self._gaps_db, self._steps_db, self._last_db):
                    history.clear()
            return
        self._gap_db = gap_db
        if broadcast.link == video.link and broadcast.shared_hz(near[-1]) > 0 and abs(gap_db) < _SAME_LEVEL_DB:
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


class Associator:
    """Gives each aircraft at most one video link, and each link at most one aircraft."""

    def __init__(self) -> None:
        self.owners: dict[Emitter, Aircraft] = {}
        self._ties: dict[tuple[Aircraft, Emitter], _Tie] = {}

    def evidence(self, video: Emitter) -> str | None:
        return self._ties[self.owners[video], video].evidence

    def could_own(self, aircraft: Aircraft, link: Emitter) -> bool:
        """Not if its broadcasts come from its video's radio, and this link is far louder or weaker than they are."""
        tie = self._ties.get((aircraft, link))
        is_unlike = tie is not None and tie.is_unlike and _video_radio(aircraft) is not None
        return could_send(aircraft, link.type) and not is_unlike

    def compare(self, aircraft: Aircraft, broadcast: Burst, videos: Collection[Emitter]) -> None:
        drowned = {video.drowns for video in videos}  # their levels are partly the louder link's
        for video in videos:
            if could_send(aircraft, video.type) and video not in drowned:
                self._ties.setdefault((aircraft, video), _Tie()).compare(broadcast, video)

    def pair(self, aircraft: Collection[Aircraft], videos: Collection[Emitter]) -> None:
        """Forget what has gone, keep the pairs that still hold, and add those that have no rival."""
        self._ties = {
            (one, video): tie for (one, video), tie in self._ties.items() if one in aircraft and video in videos
        }
        tied = [pair for pair, tie in self._ties.items() if tie.evidence]
        self.owners = {video: one for video, one in self.owners.items() if (one, video) in tied}
        free = [(one, video) for one, video in tied if video not in self.owners and one not in self.owners.values()]
        for one, video in free:
            if sum(one is other or video is link for other, link in free) == 1:
                self.owners[video] = one


def is_seen_from_the_side(piece: Emitter, whole: Emitter) -> bool:
    """Whether they are one link. A tuning that holds only part of a channel misplaces it, by up to its width."""
    if piece.link != whole.link or piece.scattered or whole.scattered or (piece.drowns and not whole.drowns):
        return False
    bursts = [*piece.recent, *whole.recent]
    tunings = {one.center_hz for one in bursts}
    channel_hz = max((one.match and one.match.channel_hz) or 0 for one in bursts)
    is_as_loud = abs((piece.snr_db or 0) - (whole.snr_db or 0)) < _EDGE_LOSS_DB
    return len(tunings) > 1 and is_as_loud and abs(piece.position_hz - whole.position_hz) < _OVERLAPPING * channel_hz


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
