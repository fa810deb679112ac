"""What a station adds to the events, and how all of them are read back from JSON."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from functools import cache
from typing import Any, ClassVar, Literal, TypeAlias, TypeVar

from pydantic import TypeAdapter

from skysift.core.events import POSITION_FIELDS as POSITION_FIELDS
from skysift.core.events import WITHDRAWALS, AlertEvent, Event, HealthEvent, TrackEvent
from skysift.outputs.acts import Outcome
from skysift.outputs.findings import zones_of

Standing: TypeAlias = Literal["ok", "degraded", "fault"]
_Record = TypeVar("_Record")


@dataclass(frozen=True, kw_only=True, slots=True)
class LiveTrack(TrackEvent):
    """A track as it stands now, moved on by the broadcasts that followed its last event."""

    seen_by: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True, slots=True)
class RemoteHealth(HealthEvent):
    """The health of another sensor's radio, and where that sensor is."""

    latitude: float | None = None
    longitude: float | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class Heartbeat(Event):
    """A sensor's whole picture, so that a receiver which has missed something is put right by the next."""

    event: ClassVar[str] = "heartbeat"
    interval_s: float
    state: Standing
    problems: tuple[str, ...]
    latitude: float | None
    longitude: float | None
    radios: tuple[HealthEvent, ...]
    alerts: tuple[AlertEvent, ...]
    tracks: tuple[LiveTrack, ...]

    def to_dict(self) -> dict[str, Any]:
        values = Event.to_dict(self)
        return values | {name: [event.to_dict() for event in values[name]] for name in ("radios", "alerts", "tracks")}

    def subjects(self) -> Iterator[tuple[LiveTrack | AlertEvent, AlertEvent | None]]:
        """List each thing to put on a map, once, with its alert."""
        alerts = {alert.track: alert for alert in self.alerts}
        for track in self.tracks:
            if not track.part_of:
                yield track, alerts.pop(track.id, None)
        yield from ((alert, alert) for alert in alerts.values())


def utc_at(at: float) -> datetime:
    """Turn Unix seconds into a time."""
    return datetime.fromtimestamp(at, UTC)


def time_of(event: Event) -> datetime:
    """Give an event's time, or the present if it has none."""
    return event.time_utc or datetime.now(UTC)


def plain_text(value: object) -> str:
    """Drop control characters, which XML cannot hold even escaped, and lone surrogates, which UTF-8 cannot."""
    return "".join(filter(str.isprintable, str(value)))


def utc_text(time_utc: datetime) -> str:
    """Write a time as events do."""
    return f"{time_utc.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"


@dataclass(frozen=True)
class Incident:
    """The life of one alert."""

    raised_utc: datetime
    worst: AlertEvent
    """Its last event at its highest severity."""
    latest: AlertEvent
    acknowledged_utc: datetime | None = None
    zones: tuple[str, ...] = ()
    """Each that it was inside, in order."""
    return_count: int = 0
    """How often it was raised again after it had run its course."""
    outcome: Outcome | None = None
    is_kept: bool = False

    def __post_init__(self) -> None:
        inside = (*zones_of(self.worst), *zones_of(self.latest))
        object.__setattr__(self, "zones", tuple(dict.fromkeys((*self.zones, *inside))))

    @property
    def is_open(self) -> bool:
        """Whether its alert stands."""
        return self.latest.state != "cleared"

    @property
    def is_withdrawn(self) -> bool:
        """Whether it proved to be no incident. A withdrawal takes back only what followed the last raising."""
        return self.latest.reason in WITHDRAWALS and not self.return_count

    @property
    def is_snoozed(self) -> bool:
        """Whether it stands, and someone has silenced it for a while."""
        return self.is_open and self.latest.mark == "snooze"

    def after(self, alert: AlertEvent) -> "Incident":
        """Add its next event. It needs acknowledging again if it gets worse, comes back, or outlasts a snooze."""
        if alert.state == "cleared":
            return replace(self, latest=alert)
        is_known = self.is_open and alert.rank <= self.worst.rank and not (self.is_snoozed and alert.mark is None)
        return self.joined_to(Incident(self.raised_utc, alert, alert, self.acknowledged_utc if is_known else None))

    def joined_to(self, later: "Incident") -> "Incident":
        """Make one incident of two parts of the same alert's life."""
        return replace(
            later,
            raised_utc=self.raised_utc,
            worst=max(later.worst, self.worst, key=lambda one: one.rank),
            zones=(*self.zones, *later.zones),
            outcome=later.outcome or self.outcome,
            is_kept=later.is_kept or self.is_kept,
            return_count=self.return_count + later.return_count + (not self.is_open and not self.is_withdrawn),
        )


def recast(event: Event, kind: type[_Record], **more: Any) -> _Record:
    """Copy an event into one of its subclasses."""
    return kind(**{field.name: getattr(event, field.name) for field in fields(event)} | more)


_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def from_values(kind: type[_Record], values: object) -> _Record:
    """Build a record, or raise ValueError if a field has the wrong type. A later release's fields are ignored."""
    record: _Record = _adapter(kind).validate_python(values)
    return record


def from_json(kind: type[_Record], text: str) -> _Record:
    """Build a record from JSON, as `from_values` does."""
    return from_values(kind, json.loads(text))


def to_json(record: object, kind: Any = None) -> str:
    """Write a record for `from_json` to read back. Unlike pydantic's own JSON, this holds any text."""
    return json.dumps(_adapter(kind or type(record)).dump_python(record), default=utc_text)
