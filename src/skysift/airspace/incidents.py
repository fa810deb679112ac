"""What outlives a track: an alert that an earlier run left standing, or an aircraft that may come back."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

from skysift.airspace.aircraft import Aircraft
from skysift.airspace.aircraft_table import LOST_AFTER_S, Key, differ, keys_of
from skysift.airspace.flood import Flood
from skysift.core.events import AlertEvent, Clearing, Clock
from skysift.emitters.ageing import Age, Listening
from skysift.emitters.emitter import Emitter
from skysift.site.site import NAME_FIELDS, plain_id

RETURNS_WITHIN_S = 300.0  # time to change a battery
_SAME_CHANNEL_HZ = 9e6  # a sweep may see either half of an 18 MHz channel first
_LONGEST_WAIT_S = 120.0  # its band may be one that is no longer watched
_MOST_KEYS = 4096  # to bound memory


@dataclass(eq=False)
class PastIncident:
    """An aircraft or an alert that a new track may carry on."""

    role: str
    ids: dict[str, str]
    alert: AlertEvent | None
    """As it last stood. A cooperative aircraft had none."""
    age: Age = field(default_factory=Age)
    ended_s: float | None = None
    """None while its alert stands."""
    is_counted: bool = False
    """In this run's totals."""
    is_taken: bool = False

    def has_lapsed(self, now_s: float) -> bool:
        """Whether it ended too long ago to be carried on."""
        return self.ended_s is not None and now_s - self.ended_s > RETURNS_WITHIN_S


def _mismatch_hz(alert: AlertEvent, subject: Emitter | Aircraft | Flood) -> float:
    """For an alert that names no aircraft: how far the subject is from its channel. Infinite for another kind."""
    if isinstance(subject, Flood) or alert.reason == "flood of identities":
        is_alike = isinstance(subject, Flood) and alert.reason == "flood of identities"
    elif isinstance(subject, Aircraft):
        is_alike = (alert.link, alert.aircraft) == (subject.link, subject.title) and subject.name_field is None
    else:
        is_alike = (alert.link, alert.kind) == (subject.link, subject.kind)
        if is_alike and alert.frequency_hz and not subject.scattered:
            return abs(alert.frequency_hz - subject.position_hz)
    return 0 if is_alike else math.inf


def cleared(alert: AlertEvent, why: Clearing, clock: Clock, now_s: float) -> AlertEvent:
    """The event that clears an alert which has no track."""
    return replace(alert, **clock.stamp(now_s), state="cleared", reason=why, detail=None, time_s=now_s)


class Incidents:
    """The incidents that may yet be carried on. Its memory is bounded."""

    def __init__(self, standing: Iterable[AlertEvent]) -> None:
        self._standing: dict[PastIncident, AlertEvent] = {}
        self._by_key: dict[Key, PastIncident] = {}
        for alert in standing:
            ids = {name: plain_id(name, text) for name in NAME_FIELDS if (text := getattr(alert, name))}
            self._standing[incident := PastIncident(alert.kind, ids, alert)] = alert
            self.remember(incident)

    @property
    def any_stands(self) -> bool:
        """Whether an alert of the last run is still waiting for its track."""
        return bool(self._standing)

    def remember(self, incident: PastIncident) -> None:
        """Keep an incident, by each of its ids."""
        for key in keys_of(incident.role, incident.ids):
            self._by_key.pop(key, None)
            self._by_key[key] = incident
        while len(self._by_key) > _MOST_KEYS:
            del self._by_key[next(iter(self._by_key))]

    def knows(self, role: str, ids: dict[str, str], now_s: float) -> bool:
        """Whether an aircraft has lately had a track."""
        return any(self._about(role, ids, now_s))

    def claim(self, subject: Emitter | Aircraft | Flood, now_s: float, *, may_be_friend: bool) -> PastIncident | None:
        """The incident that a track carries on, if there is one."""
        found: list[PastIncident] = []
        if isinstance(subject, Aircraft):
            found = [one for one in self._about(subject.said.role, subject.ids, now_s) if not one.is_taken]
        # A friend that has yet to say who it is would take a nameless intruder's alert, and clear it.
        if not found and not (may_be_friend and isinstance(subject, Aircraft) and subject.title is None):
            apart_hz = {one: _mismatch_hz(alert, subject) for one, alert in self._standing.items() if not one.ids}
            found = sorted((one for one in apart_hz if apart_hz[one] < _SAME_CHANNEL_HZ), key=apart_hz.__getitem__)
        if not found:
            return None
        found[0].is_taken = True
        self._standing.pop(found[0], None)
        return found[0]

    def expire(self, aircraft: Collection[Aircraft], listening: Listening, clock: Clock) -> Iterator[AlertEvent]:
        """Clear the standing alerts that would have been heard by now, or whose aircraft carries on another."""
        now_s = listening.end_s
        for incident, alert in list(self._standing.items()):
            is_tracked = any(incident in self._about(one.said.role, one.ids, now_s) for one in aircraft)
            is_silent = listening.hears(alert.frequency_hz) and incident.age.silence_s(0.0, listening) > LOST_AFTER_S
            if is_tracked or is_silent or now_s > _LONGEST_WAIT_S:
                del self._standing[incident]
                incident.ended_s, incident.is_taken = now_s, is_tracked
                yield cleared(alert, "merged" if is_tracked else "no longer heard", clock, now_s)

    def _about(self, role: str, ids: dict[str, str], now_s: float) -> Iterator[PastIncident]:
        for key in keys_of(role, ids) if self._by_key else ():
            if (incident := self._by_key.get(key)) and not incident.has_lapsed(now_s) and not differ(ids, incident.ids):
                yield incident
