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

Standing: TypeAlias = Literal["ok", "degraded", "fault"]
_Record = TypeVar("_Record")


@dataclass(frozen=True, kw_only=True, slots=True)
class LiveTrack(TrackEvent):
    """A track as it stands now, moved on by the broadcasts that followed its last event."""

    seen_by: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True, slots=True)
class RemoteHealth(HealthEvent):
    """Of another sensor's radio, and where that sensor is."""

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
        """Each thing to put on a map, once, with its alert."""
        alerts = {alert.track: alert for alert in self.alerts}
        for track in self.tracks:
            if not track.part_of:
                yield track, alerts.pop(track.id, None)
        yield from ((alert, alert) for alert in alerts.values())


def time_of(event: Event) -> datetime:
    return event.time_utc or datetime.now(UTC)


def plain_text(value: object) -> str:
    """Without control characters, which XML cannot hold even escaped, or lone surrogates, which UTF-8 cannot."""
    return "".join(filter(str.isprintable, str(value)))


def utc_text(time_utc: datetime) -> str:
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

    def __post_init__(self) -> None:
        inside = (one.zone for one in (self.worst, self.latest) if one.zone and one.proximity == "inside")
        object.__setattr__(self, "zones", tuple(dict.fromkeys((*self.zones, *inside))))

    @property
    def is_open(self) -> bool:
        return self.latest.state != "cleared"

    @property
    def is_withdrawn(self) -> bool:
        """A withdrawal takes back only what followed the last raising."""
        return self.latest.reason in WITHDRAWALS and not self.return_count

    def after(self, alert: AlertEvent) -> "Incident":
        """Whoever acknowledged it has not seen it get worse, or come back."""
        if alert.state == "cleared":
            return replace(self, latest=alert)
        seen_utc = self.acknowledged_utc if self.is_open and alert.rank <= self.worst.rank else None
        return self.joined_to(Incident(self.raised_utc, alert, alert, seen_utc))

    def joined_to(self, later: "Incident") -> "Incident":
        """One incident, from two stretches of the same alert's life."""
        return replace(
            later,
            raised_utc=self.raised_utc,
            worst=max(later.worst, self.worst, key=lambda one: one.rank),
            zones=(*self.zones, *later.zones),
            return_count=self.return_count + later.return_count + (not self.is_open and not self.is_withdrawn),
        )


def recast(event: Event, kind: type[_Record], **more: Any) -> _Record:
    """The event as one of its subclasses."""
    return kind(**{field.name: getattr(event, field.name) for field in fields(event)} | more)


_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def from_values(kind: type[_Record], values: object) -> _Record:
    """Raises ValueError unless each field has its type. Fields that a later release added are ignored."""
    record: _Record = _adapter(kind).validate_python(values)
    return record


def from_json(kind: type[_Record], text: str) -> _Record:
    return from_values(kind, json.loads(text))
