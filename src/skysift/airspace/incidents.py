"""The alerts that an earlier run left standing, so that an incident outlives a restart."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from skysift.airspace.aircraft import Aircraft
from skysift.airspace.roster import LOST_AFTER_S, Flood
from skysift.airspace.site import NAME_FIELDS
from skysift.airspace.track import Subject
from skysift.core.events import AlertEvent, Clearing, Clock
from skysift.emitters.ageing import Age, Listening
from skysift.emitters.emitter import Emitter

_SAME_CHANNEL_HZ = 9e6  # a sweep may see either half of an 18 MHz channel first
_LONGEST_WAIT_S = 120.0  # its band may be one that is no longer watched


def _is_about(alert: AlertEvent, subject: Subject) -> bool:
    if isinstance(subject, Flood) or alert.reason == "flood of identities":
        return isinstance(subject, Flood) and alert.reason == "flood of identities"
    if isinstance(subject, Aircraft):
        pairs = [(getattr(alert, name), getattr(subject.said, name)) for name in NAME_FIELDS]
        if any(old or new for old, new in pairs):
            return next((old == new for old, new in pairs if old and new), False)
        return alert.link == subject.link and alert.aircraft == subject.title
    assert isinstance(subject, Emitter)
    if alert.link != subject.link or alert.kind != subject.kind or any(getattr(alert, name) for name in NAME_FIELDS):
        return False
    return (
        subject.scattered or not alert.frequency_hz or abs(alert.frequency_hz - subject.position_hz) < _SAME_CHANNEL_HZ
    )


def cleared(alert: AlertEvent, why: Clearing, clock: Clock, now_s: float) -> AlertEvent:
    return replace(alert, **clock.stamp(now_s), state="cleared", reason=why, detail=None, time_s=now_s)


class Incidents:
    def __init__(self, standing: Iterable[AlertEvent]) -> None:
        self._waiting = {alert: Age() for alert in standing}

    def claim(self, subject: Subject) -> AlertEvent | None:
        """The alert that a new track carries on, if there is one."""
        alert = next((one for one in self._waiting if _is_about(one, subject)), None)
        if alert:
            del self._waiting[alert]
        return alert

    def expire(self, subjects: Collection[Subject], listening: Listening, clock: Clock) -> Iterator[AlertEvent]:
        """Clear those that would have been heard by now, and those whose aircraft gave its name too late."""
        for alert, age in list(self._waiting.items()):
            is_tracked = any(isinstance(one, Aircraft) and one.is_named and _is_about(alert, one) for one in subjects)
            is_silent = listening.hears(alert.frequency_hz) and age.silence_s(0.0, listening) > LOST_AFTER_S
            if is_tracked or is_silent or listening.end_s > _LONGEST_WAIT_S:
                del self._waiting[alert]
                yield cleared(alert, "merged" if is_tracked else "no longer heard", clock, listening.end_s)
