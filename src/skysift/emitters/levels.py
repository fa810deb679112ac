"""Telling a second, much louder sender on a channel from a change in the first one's level.

A fade only takes the level down from a peak that it has had before, and an approach raises it a little at a time.
So a second sender shows as a sudden, lasting step over the recent peak.
"""

import math
from collections import deque
from dataclasses import dataclass, field

from skysift.core.bursts import Burst

_STEP_DB = 10.0  # tuned: test_one_drone_whose_level_changes_is_one_alert
_STEP_BETWEEN_LOOKS_DB = 14.0  # what a drone at 20 m/s gains in 3 s, if it ends up 15 m from the antenna
_PEAK_SCATTER_DB = 2.0  # tuned: test_one_drone_whose_level_changes_is_one_alert
_LOUDER_DB = _STEP_DB / 2
_FAINT_DB = 3.0  # a weaker signal is measured another way, and its level jumps when it passes this
_SLOT_S = 0.025  # longer than a frame of any video link
_STEP_TAKES_S = 3 * _SLOT_S  # a step inside a burst shows in part in that one, and in full in the next
_LOUD_SLOTS, _QUIET_SLOTS = 3, 8  # tuned: test_a_much_louder_sender_on_a_cameras_channel_alerts_on_each_visit
_SHORTEST_HISTORY_S = 0.15  # two steps' time, and less than a sweep's look
_LOOKS_APART_S = 0.4  # twice a sweep's look
_RISE_REMEMBERED_S = 10.0  # three rounds of a slow sweep
_PEAK_REMEMBERED_S = 60.0  # longer than a flight behind a building takes
_LONGEST_FLIGHT_S = 3600.0  # no battery lasts longer
_DRIFT_DB_S = 0.02  # follows the weather, but not a drone that closes in


@dataclass
class _History:
    """Of one tuning, since each has its own gain, noise floor and share of the channel."""

    first_s: float
    latest_s: float
    waiting: deque[tuple[float, float]] = field(default_factory=deque)
    """The time and level of bursts that may yet prove to be the start of a step."""
    peaks: deque[tuple[float, float]] = field(default_factory=deque)
    """Each is higher than all that came after it."""
    usual_db: float | None = None
    """The peak, followed slowly."""


@dataclass
class _Step:
    floor_db: float
    loud: list[Burst] = field(default_factory=list)
    slots: set[int] = field(default_factory=set)
    loud_slots: set[int] = field(default_factory=set)


class Levels:
    """The level history of one emitter. Its memory does not grow with its age."""

    def __init__(self) -> None:
        self._histories: dict[float | None, _History] = {}
        self._steps: dict[float | None, _Step] = {}
        self._rises: deque[tuple[float, float]] = deque()

    def is_louder(self, burst: Burst) -> bool:
        """Whether it is too loud to be this emitter's, given that there is a louder one."""
        history = self._histories.get(burst.center_hz)
        histories = [history] if history and history.peaks else self._histories.values()
        return (burst.snr_db or 0) >= max(map(_peak_db, histories)) + _LOUDER_DB

    def add(self, burst: Burst) -> list[Burst]:
        """Return the bursts of a second sender, as soon as they show one."""
        if (level_db := burst.snr_db) is None:
            return []
        time_s, tuning = burst.start_s, burst.center_hz
        history = self._histories.get(tuning) or self._histories.setdefault(tuning, _History(time_s, time_s))
        if tuning not in self._steps:
            self._settle(history, time_s)
            if level_db >= _peak_db(history) + self._least_step_db(history, time_s):
                self._steps[tuning] = _Step(_peak_db(history) + _LOUDER_DB)
            else:
                history.waiting.append((time_s, level_db))
        history.latest_s = max(history.latest_s, burst.end_s)
        if (step := self._steps.get(tuning)) is None:
            return []
        slots = range(int(time_s / _SLOT_S), int(burst.end_s / _SLOT_S) + 1)
        step.slots.update(slots)
        if level_db >= step.floor_db:
            step.loud.append(burst)
            step.loud_slots.update(slots)
        if len(step.loud_slots) >= _LOUD_SLOTS and len(step.loud) >= _LOUD_SLOTS:
            self._steps.clear()
            history.waiting.clear()
            return step.loud
        if len(step.slots) - len(step.loud_slots) >= _QUIET_SLOTS:  # it was only interference
            del self._steps[tuning]
        return []

    def _settle(self, history: _History, now_s: float) -> None:
        """Count what has waited long enough into the peak."""
        peaks = history.peaks
        while history.waiting and history.waiting[0][0] < now_s - _STEP_TAKES_S:
            time_s, level_db = history.waiting.popleft()
            if peaks and level_db > peaks[0][1] and time_s - history.first_s > _STEP_TAKES_S:
                self._rises.append((time_s, level_db - peaks[0][1]))
            elapsed_s = max(0, time_s - peaks[-1][0]) if peaks else 0
            while peaks and peaks[-1][1] <= level_db:
                peaks.pop()
            peaks.append((time_s, level_db))
            while peaks[0][0] < time_s - _PEAK_REMEMBERED_S:
                peaks.popleft()
            usual_db, drift_db = peaks[0][1] if history.usual_db is None else history.usual_db, _DRIFT_DB_S * elapsed_s
            history.usual_db = min(max(peaks[0][1], usual_db - drift_db), usual_db + drift_db)
        while self._rises and self._rises[0][0] < now_s - _RISE_REMEMBERED_S:
            self._rises.popleft()

    def _least_step_db(self, history: _History, now_s: float) -> float:
        if not history.peaks or history.peaks[-1][0] - history.first_s < _SHORTEST_HISTORY_S:
            return math.inf
        if now_s - history.peaks[-1][0] < _LOOKS_APART_S:
            return _STEP_DB
        # Unwatched, a drone may have come closer, and by more each time.
        rise_db = sum(rise_db for _, rise_db in self._rises)
        return _STEP_BETWEEN_LOOKS_DB + 2 * max(0, rise_db - _PEAK_SCATTER_DB)


def _peak_db(history: _History) -> float:
    """What has outlasted any battery is fixed in place, so a slow rise is another sender's too."""
    if history.usual_db is None:
        return _FAINT_DB
    is_fixed = history.latest_s - history.first_s > _LONGEST_FLIGHT_S
    return max(_FAINT_DB, history.usual_db if is_fixed else history.peaks[0][1])
