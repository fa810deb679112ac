"""What each sensor has said over MQTT. None of it is trusted."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, TypeVar

from skysift.airspace.places import place_of
from skysift.core.documents import parse_document
from skysift.core.errors import SkysiftError
from skysift.core.events import SCHEMA_VERSION, AlertEvent, Event, SubjectEvent
from skysift.outputs.records import Heartbeat, LiveTrack, RemoteHealth, from_values, plain_text, recast
from skysift.outputs.situation import SILENT_AFTER_S, put_newest

LARGEST_MESSAGE_BYTES = 2 << 20
_LONGEST_TEXT, _LONGEST_LIST, _LARGEST_NUMBER = 300, 500, 1e18
_MOST_RADIOS = 16
_KEPT_WHEN_LOST_S = 60.0
_Subject = TypeVar("_Subject", bound=SubjectEvent)
_Event = TypeVar("_Event", bound=Event)


def _tamed(value: Any) -> Any:
    """Cut down to what an honest sensor could have said."""
    match value:
        case str():
            return plain_text(value[:_LONGEST_TEXT])
        case int() | float() if not abs(value) < _LARGEST_NUMBER:
            raise ValueError("a number is out of range")
        case list():
            return [_tamed(item) for item in value[:_LONGEST_LIST]]
        case dict():
            return {name: _tamed(item) for name, item in value.items()}
    return value


def parse(kind: type[_Event], payload: bytes | bytearray) -> _Event:
    """Raises ValueError."""
    if len(payload) > LARGEST_MESSAGE_BYTES:
        raise ValueError("it is too large")
    try:
        values = _tamed(parse_document(payload, "JSON"))
    except SkysiftError as error:
        raise ValueError(str(error)) from None
    if not isinstance(values, dict) or values.get("schema_version") != SCHEMA_VERSION:
        raise ValueError("it is of another version")
    return from_values(kind, values)


def _believable(subject: _Subject) -> _Subject:
    """With ids that no other sensor's can equal, and with no half positions."""
    changes: dict[str, Any] = {
        name: f"{subject.sensor_id}/{value}"
        for name in ("id", "track", "part_of")
        if (value := getattr(subject, name, None)) is not None
    }
    for names in (("latitude", "longitude"), ("operator_latitude", "operator_longitude")):
        if not place_of(*(getattr(subject, name) for name in names)):
            changes |= dict.fromkeys(names)
    at = subject.time_utc
    changes["time_utc"] = at.astimezone(UTC) if at and at.tzinfo and 1970 < at.year < 3000 else datetime.now(UTC)
    return replace(subject, **changes)


@dataclass
class Reports:
    """One sensor's. Its heartbeats give the whole picture, and its alert events give the news sooner."""

    name: str
    heard_s: float
    is_expected: bool = False
    """False for one that has only sent alerts, as `skysift check` does."""
    is_offline: bool = False
    warning: str | None = None
    tracks: list[LiveTrack] = field(default_factory=list)
    _heartbeat: Heartbeat | None = None
    _was_reported: bool = False
    _alerts: dict[str, tuple[AlertEvent, float]] = field(default_factory=dict)
    _cleared: dict[str, None] = field(default_factory=dict)

    @property
    def alerts(self) -> list[AlertEvent]:
        return [alert for alert, _ in self._alerts.values()]

    @property
    def _patience_s(self) -> float:
        return SILENT_AFTER_S + 2 * (self._heartbeat.interval_s if self._heartbeat else 1)

    def add_alert(self, alert: AlertEvent, now_s: float) -> AlertEvent | None:
        """Returns it if it cleared one. Delivery is at least once, so an old event may come again."""
        if alert.sensor_id != self.name or (alert := _believable(alert)).id in self._cleared:
            return None
        if alert.state != "cleared":
            put_newest(self._alerts, alert.id, (alert, now_s), _LONGEST_LIST)
            return None
        put_newest(self._cleared, alert.id, None, 10 * _LONGEST_LIST)
        self._alerts.pop(alert.id, None)
        return alert

    def add_heartbeat(self, heartbeat: Heartbeat, now_s: float) -> None:
        self._heartbeat, self.heard_s, self.is_expected, self.is_offline = heartbeat, now_s, True, False
        self.tracks = [_believable(track) for track in heartbeat.tracks if track.sensor_id == self.name]
        for alert in heartbeat.alerts:
            self.add_alert(alert, now_s)
        # The event that says why one has gone may be just behind.
        self._forget_alerts(before_s=now_s - self._patience_s)

    def age(self, now_s: float) -> None:
        """A drone has not left because its sensor has, so that sensor's alerts stand a while longer."""
        if now_s - self.heard_s > self._patience_s + _KEPT_WHEN_LOST_S:
            self.tracks = []
            self._forget_alerts(before_s=now_s - _KEPT_WHEN_LOST_S)

    def _forget_alerts(self, before_s: float) -> None:
        self._alerts = {key: heard for key, heard in self._alerts.items() if heard[1] >= before_s}

    def health(self, now_s: float) -> Iterator[RemoteHealth]:
        """That of its worst radio. A sensor that is still starting has none, and nor has another merging station."""
        heartbeat, silent_s = self._heartbeat, now_s - self.heard_s
        radios = heartbeat.radios[:_MOST_RADIOS] if heartbeat else ()
        worst = max(radios, key=lambda radio: (radio.is_fault, radio.state != "ok"), default=None)
        changes: dict[str, Any] = {"source": self.name, "time_utc": datetime.now(UTC)}
        if any(radio.sensor_id != self.name for radio in radios):
            if not self._was_reported:
                return
            worst, changes = None, changes | {"state": "ok", "detail": "It merges other sensors"}
        elif self.is_offline or (self.is_expected and silent_s > self._patience_s):
            detail = "It has gone offline" if self.is_offline else f"No heartbeat for {silent_s:,.0f} s"
            changes |= {"state": "lost", "detail": detail}
        elif not worst:
            if not (heartbeat and (heartbeat.state == "fault" or self._was_reported)):
                return
            changes |= {"state": "stalled", "detail": "None of its radios has reported"}
        if heartbeat:
            changes |= {"latitude": heartbeat.latitude, "longitude": heartbeat.longitude}
            changes["watched_hz"] = tuple(dict.fromkeys(band for radio in radios for band in radio.watched_hz))
            drill = "It is running an exercise" if heartbeat.exercise else None
            changes["warnings"] = (*heartbeat.problems[:_MOST_RADIOS], *filter(None, [self.warning, drill]))
        self._was_reported = True
        if worst:
            yield recast(worst, RemoteHealth, **changes)
        else:
            yield RemoteHealth(sensor_id=self.name, time_s=0.0, **changes)
