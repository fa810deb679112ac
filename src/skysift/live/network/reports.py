"""What each sensor has said over MQTT. None of it is trusted."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any, Generic, NamedTuple, TypeVar

from skysift.core.documents import parse_document
from skysift.core.earth import Place, place_of
from skysift.core.errors import SkysiftError
from skysift.core.events import SCHEMA_VERSION, AlertEvent, Event, SubjectEvent
from skysift.outputs.live_state import SILENT_AFTER_S, put_newest
from skysift.outputs.records import Heartbeat, LiveTrack, RemoteHealth, from_values, plain_text, recast
from skysift.outputs.senders.mqtt import MergeKeys

LARGEST_MESSAGE_BYTES = 2 << 20
_LONGEST_TEXT, _LONGEST_LIST, _LARGEST_NUMBER = 300, 500, 1e18
_MOST_RADIOS = 16
_KEPT_WHEN_LOST_S = _WARNED_FOR_S = 60.0
_FRESH_S = 15.0  # a sensor that listens would have ended the track by then
_CLOCKS_AGREE = timedelta(seconds=2)  # more than a heartbeat takes to arrive
_Subject = TypeVar("_Subject", bound=SubjectEvent)
_Event = TypeVar("_Event", bound=Event)


def tamed(value: Any) -> Any:
    """Cut a parsed message down to what an honest sensor could have said."""
    match value:
        case str():
            return plain_text(value[:_LONGEST_TEXT])
        case int() | float() if not abs(value) < _LARGEST_NUMBER:
            raise ValueError("a number is out of range")
        case list():
            return [tamed(item) for item in value[:_LONGEST_LIST]]
        case dict():
            return {tamed(name): tamed(item) for name, item in islice(value.items(), _LONGEST_LIST)}
    return value


def parse(kind: type[_Event], payload: bytes | bytearray) -> tuple[_Event, MergeKeys]:
    """Raises ValueError."""
    if len(payload) > LARGEST_MESSAGE_BYTES:
        raise ValueError("it is too large")
    try:
        values = tamed(parse_document(payload, "JSON"))
    except SkysiftError as error:
        raise ValueError(str(error)) from None
    if not isinstance(values, dict) or values.get("schema_version") != SCHEMA_VERSION:
        raise ValueError("it is of another version")
    return from_values(kind, values), from_values(MergeKeys, values)


def _time_of(event: Event) -> datetime:
    at = event.time_utc
    return at.astimezone(UTC) if at and at.tzinfo and 1970 <= at.year < 3000 else datetime.now(UTC)


def believable(subject: _Subject) -> _Subject:
    """Give it ids that no other sensor's can equal, and take away half positions and impossible times."""
    changes: dict[str, Any] = {
        name: f"{subject.sensor_id}/{value}"
        for name in ("id", "track", "part_of")
        if (value := getattr(subject, name, None)) is not None
    }
    if (at := subject.position_time_utc) and not (at.tzinfo and 1970 <= at.year < 3000):
        changes["position_time_utc"] = None
    for names in ((f"{whose}latitude", f"{whose}longitude") for whose in ("", "operator_", "home_")):
        if not place_of(*(getattr(subject, name) for name in names)):
            changes |= dict.fromkeys(names)
    return replace(subject, **changes, time_utc=_time_of(subject))


@dataclass(frozen=True)
class RemoteState(Generic[_Subject]):
    """A track or an alert, as one sensor has it."""

    subject: _Subject
    heard_s: float = 0.0
    """When the sensor last heard it, by this machine's clock. The sensors' own may disagree."""
    is_stale: bool = False
    """The sensor has died, restarted or gone deaf since."""
    registration_digest: str | None = None
    sensor_place: Place | None = None


class _Held(NamedTuple):
    report: RemoteState[AlertEvent]
    told_s: float


@dataclass
class RemoteStates:
    """One sensor's. Its heartbeats give the whole picture, and its alert events give the news sooner."""

    name: str
    heard_s: float
    label: str = ""
    """Its name, with a number after it if another sensor had that name first."""
    run_id: str | None = None
    is_expected: bool = False
    """False for one that has only sent alerts, as `skysift check` does."""
    is_offline: bool = False
    _warning: tuple[str, float] | None = None
    """And until when."""
    _heartbeat: Heartbeat | None = None
    _behind: timedelta = timedelta()
    """How far its clock is behind ours. The page ages positions by ours."""
    _was_reported: bool = False
    _tracks: dict[str, RemoteState[LiveTrack]] = field(default_factory=dict)
    _alerts: dict[str, _Held] = field(default_factory=dict)
    _seen: dict[tuple[object, ...], None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.label = self.label or self.name

    def tracks(self, now_s: float) -> list[RemoteState[LiveTrack]]:
        return self._as_of(now_s, self._tracks.values())

    def alerts(self, now_s: float) -> list[RemoteState[AlertEvent]]:
        return self._as_of(now_s, (held.report for held in self._alerts.values()))

    def _as_of(self, now_s: float, reports: Iterable[RemoteState[_Subject]]) -> list[RemoteState[_Subject]]:
        is_lost, radios = self._is_lost(now_s), self._heartbeat.radios if self._heartbeat else ()
        is_deaf = any(radio.is_fault for radio in radios)  # a track does not age while nothing listens for it
        return [
            replace(one, is_stale=True) if is_lost or (is_deaf and now_s - one.heard_s > _FRESH_S) else one
            for one in reports
        ]

    @property
    def place(self) -> Place | None:
        return place_of(self._heartbeat.latitude, self._heartbeat.longitude) if self._heartbeat else None

    @property
    def _patience_s(self) -> float:
        return SILENT_AFTER_S + 2 * (self._heartbeat.interval_s if self._heartbeat else 1)

    def _is_lost(self, now_s: float) -> bool:
        return self.is_offline or (self.is_expected and now_s - self.heard_s > self._patience_s)

    @property
    def merges_others(self) -> bool:
        return self._heartbeat is not None and any(radio.sensor_id != self.name for radio in self._heartbeat.radios)

    def note_unreadable(self, leaf: str, now_s: float) -> None:
        self._warning = f"It has sent an unreadable {leaf}; check that it runs the same release", now_s + _WARNED_FOR_S

    def _report(self, subject: _Subject, track_id: str, keys: MergeKeys, heard_s: float) -> RemoteState[_Subject]:
        subject = replace(believable(subject), sensor_id=self.label)
        if subject.position_time_utc and self._behind:
            subject = replace(subject, position_time_utc=subject.position_time_utc + self._behind)
        return RemoteState(subject, heard_s, False, keys.registration_digests.get(track_id), self.place)

    def _is_new(self, alert: AlertEvent) -> bool:
        """Delivery is at least once, and an alert may be raised again, so only the very same event is a repeat."""
        mark = alert.id, alert.state, alert.time_utc, alert.time_s, alert.severity, alert.reason
        is_new = mark not in self._seen
        put_newest(self._seen, mark, None, 10 * _LONGEST_LIST)
        return is_new

    def add_alert(self, alert: AlertEvent, keys: MergeKeys, now_s: float) -> AlertEvent | None:
        """Returns it if it cleared one."""
        if alert.sensor_id != self.name or not self._is_new(alert):
            return None
        report = self._report(alert, alert.track, keys, now_s)
        if alert.state == "cleared":
            self._alerts.pop(report.subject.id, None)
            return report.subject
        put_newest(self._alerts, report.subject.id, _Held(report, now_s), _LONGEST_LIST)
        return None

    def add_heartbeat(self, heartbeat: Heartbeat, keys: MergeKeys, now_s: float) -> None:
        def report(subject: _Subject, track_id: str, heard: SubjectEvent) -> RemoteState[_Subject]:
            age_s = (_time_of(heartbeat) - _time_of(heard)).total_seconds()
            return self._report(subject, track_id, keys, now_s - max(0.0, age_s))

        if self._heartbeat and keys.run_id != self.run_id and not self._is_lost(now_s):
            self._warning = "It has restarted, or another sensor has its id", self.heard_s + self._patience_s
        self.run_id, behind = keys.run_id, datetime.now(UTC) - _time_of(heartbeat)
        self._behind = behind if abs(behind) > _CLOCKS_AGREE else timedelta()
        self._heartbeat, self.heard_s, self.is_expected, self.is_offline = heartbeat, now_s, True, False
        tracks = {track.id: track for track in heartbeat.tracks if track.sensor_id == self.name}
        self._tracks = {track.id: report(track, track.id, track) for track in tracks.values()}
        for alert in (alert for alert in heartbeat.alerts if alert.sensor_id == self.name and alert.state != "cleared"):
            is_stale = alert.id in keys.carried_over
            held = _Held(replace(report(alert, alert.track, tracks.get(alert.track, alert)), is_stale=is_stale), now_s)
            is_news = self._is_new(alert) and not is_stale
            # What has ended here comes back only if the sensor hears it, not because the sensor remembers it.
            if is_news or alert.track in tracks or held.report.subject.id in self._alerts:
                put_newest(self._alerts, held.report.subject.id, held, _LONGEST_LIST)
        # The event that says why one has gone may be just behind.
        self._forget_alerts(before_s=now_s - self._patience_s)

    def age(self, now_s: float) -> None:
        """A drone has not left because its sensor has, so that sensor's alerts stand a while longer."""
        if now_s - self.heard_s > self._patience_s + _KEPT_WHEN_LOST_S:
            self._tracks = {}
            self._forget_alerts(before_s=now_s - _KEPT_WHEN_LOST_S)

    def _forget_alerts(self, before_s: float) -> None:
        self._alerts = {key: held for key, held in self._alerts.items() if held.told_s >= before_s}

    def health(self, now_s: float) -> RemoteHealth | None:
        """That of its worst radio. A sensor that is still starting has none, and nor has another merging station."""
        heartbeat, silent_s = self._heartbeat, now_s - self.heard_s
        radios = heartbeat.radios if heartbeat and not self.merges_others else ()
        worst = max(radios, key=lambda radio: (radio.is_fault, radio.state != "ok"), default=None)
        changes: dict[str, Any] = {"sensor_id": self.label, "source": self.label, "time_utc": datetime.now(UTC)}
        if self.merges_others:
            if not self._was_reported:
                return None
            return RemoteHealth(**changes, time_s=0.0, state="ok", detail="It merges other sensors")
        if self._is_lost(now_s):
            detail = "It has gone offline" if self.is_offline else f"No heartbeat for {silent_s:,.0f} s"
            changes |= {"state": "lost", "detail": detail}
        elif not worst:
            if not (heartbeat and (heartbeat.state == "fault" or self._was_reported)):
                return None
            changes |= {"state": "stalled", "detail": "None of its radios has reported"}
        warnings = [self._warning[0]] if self._warning and now_s < self._warning[1] else []
        if heartbeat:
            changes |= {"latitude": heartbeat.latitude, "longitude": heartbeat.longitude}
            changes["watched_hz"] = tuple(
                dict.fromkeys(band for one in radios[:_MOST_RADIOS] for band in one.watched_hz)
            )
            problems = (one for one in heartbeat.problems if not (worst and one.endswith(f": {worst.detail}")))
            warnings += [*islice(problems, _MOST_RADIOS), *["It is running an exercise"] * heartbeat.exercise]
        self._was_reported, changes["warnings"] = True, tuple(warnings)
        return recast(worst, RemoteHealth, **changes) if worst else RemoteHealth(time_s=0.0, **changes)
