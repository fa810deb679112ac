"""What a scan reports. Every output consumes this one stream; docs/events.md describes each field."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from datetime import datetime, timedelta
from functools import cache
from json.encoder import encode_basestring_ascii
from operator import attrgetter
from typing import Any, ClassVar, Literal, TypeAlias, TypedDict, cast, get_args

from skysift.core.bands import Band
from skysift.core.bursts import Kind, Role
from skysift.core.earth import PositionSource
from skysift.core.identity import Identity

SCHEMA_VERSION = 1

Verdict: TypeAlias = Literal["cooperative", "non-cooperative"]
Mode: TypeAlias = Literal["on", "hovering", "flying", "flying-video"]
Severity: TypeAlias = Literal["info", "low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
Proximity: TypeAlias = Literal["inside", "approaching", "unknown", "outside"]
Reason: TypeAlias = Literal[
    "identity pending",
    "no identity",
    "not authorised",
    "out of time",
    "out of its volume",
    "suspect identity",
    "flood of identities",
    "emergency",
]
Clearing: TypeAlias = Literal[
    "identified", "merged", "now cooperative", "no longer heard", "marked as fixed", "marked as ours"
]
WITHDRAWALS: tuple[Clearing, ...] = ("identified", "merged")
"""The alert turned out to be about a friend, or about what another alert covers."""
MarkKind: TypeAlias = Literal["fixed", "ours", "snooze"]
NameSource: TypeAlias = Literal["broadcast", "model"]
Fault: TypeAlias = Literal["stalled", "saturated", "silent", "lost"]
Condition: TypeAlias = Literal["ok", "starting", "shedding"] | Fault
FAULTS: tuple[Fault, ...] = get_args(Fault)


class Stamp(TypedDict):
    """The fields that every event has."""

    sensor_id: str
    source: str | None
    time_utc: datetime | None
    exercise: bool


@dataclass(frozen=True)
class Clock:
    """Stamps events with where they came from and, if it is known, the time of capture."""

    sensor_id: str
    source: str | None
    zero_utc: datetime | None = None
    exercise: bool = False

    def time_utc(self, time_s: float) -> datetime | None:
        """The date of a time from the first sample, if that is known."""
        try:
            return self.zero_utc and self.zero_utc + timedelta(0, time_s)
        except OverflowError:
            return None

    def stamp(self, time_s: float) -> Stamp:
        """The common fields of an event at that time."""
        time_utc = self.time_utc(time_s)
        return {"sensor_id": self.sensor_id, "source": self.source, "time_utc": time_utc, "exercise": self.exercise}


@cache
def _field_names(kind: Any) -> tuple[str, ...]:
    return tuple(one.name for one in fields(kind))


def _utc_text(time_utc: datetime) -> str:
    return time_utc.isoformat(timespec="microseconds").replace("+00:00", "Z")


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        return float(f"{value:.12g}") if math.isfinite(value) else None
    if isinstance(value, datetime):
        return _utc_text(value)
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


@dataclass(frozen=True, kw_only=True, repr=False)
class Event:
    """What every event says: where it came from, and when."""

    event: ClassVar[str]
    sensor_id: str
    source: str | None
    time_utc: datetime | None
    exercise: bool = False

    def __repr__(self) -> str:
        """Leave out what is unknown, which is most of a track's fields."""
        known = ((name, value) for name, value in self.to_dict().items() if value not in (None, [], {}))
        shown = (f"{name}={value!r}" for name, value in known if name not in ("event", "schema_version"))
        return f"<{type(self).__name__} {' '.join(shown)}>"

    def to_dict(self) -> dict[str, Any]:
        """Its fields as JSON's types, with its kind and version."""
        values = {name: _plain(getattr(self, name)) for name in _field_names(cast(Any, type(self)))}
        return {"event": self.event, "schema_version": SCHEMA_VERSION, **values}

    def to_json(self) -> str:
        """Its line of `--json`."""
        return json.dumps(self.to_dict())


_WRITERS: dict[type, Callable[[Any], str]] = {
    str: encode_basestring_ascii,
    bool: {True: "true", False: "false"}.__getitem__,
    int: str,
    datetime: lambda time_utc: f'"{_utc_text(time_utc)}"',
}


def _json_of(value: Any) -> str:
    return json.dumps(_plain(value))


@cache
def _json_form(kind: Any) -> tuple[str, Callable[[Any], tuple[Any, ...]]]:
    names = _field_names(kind)
    members = (f'"event": "{kind.event}"', f'"schema_version": {SCHEMA_VERSION}', *(f'"{name}": %s' for name in names))
    return "{" + ", ".join(members) + "}", attrgetter(*names)


class _FlatEvent(Event):
    """An event that comes in thousands, and so is written straight to text."""

    def to_json(self) -> str:
        form, values_of = _json_form(cast(Any, type(self)))
        texts = [
            "null"
            if value is None
            else f"{value:.12}"
            if isinstance(value, float) and math.isfinite(value)
            else _WRITERS.get(type(value), _json_of)(value)
            for value in values_of(self)
        ]
        return form % tuple(texts)


@dataclass(frozen=True, kw_only=True, slots=True, repr=False)
class BurstEvent(_FlatEvent):
    """One burst, as it was measured and named."""

    event: ClassVar[str] = "burst"
    start_s: float
    duration_s: float
    offset_hz: float
    frequency_hz: float | None
    bandwidth_hz: float
    snr_db: float | None
    continuous: bool
    link: str
    kind: Kind
    confidence: float | None
    useful_symbol_s: float | None
    total_symbol_s: float | None
    cyclic_prefix_s: float | None
    subcarrier_spacing_hz: float | None
    cumulant: float | None
    spectral_kurtosis: float | None
    why_unknown: str | None = None
    track: str | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class IdentityEvent(Identity, _FlatEvent):
    """One decoded broadcast, and how it was heard."""

    __repr__ = Event.__repr__

    event: ClassVar[str] = "identity"
    track: str
    link: str
    time_s: float
    frequency_hz: float | None
    snr_db: float | None
    level_dbm: float | None


@dataclass(frozen=True, kw_only=True, slots=True, repr=False)
class SubjectEvent(Event):
    """What tracks and alerts both say: what it is, and who and where it claims to be."""

    id: str
    link: str
    kind: Kind
    mode: str | None
    """A `Mode`, or the name of a mode that a model was taught."""
    frequency_hz: float | None
    aircraft: str | None = None
    serial: str | None = None
    registration: str | None = None
    tag: str | None = None
    model: str | None = None
    operator_id: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    altitude_m: float | None = None
    altitude_datum: str | None = None
    height_m: float | None = None
    range_m: float | None = None
    bearing_deg: float | None = None
    operator_latitude: float | None = None
    operator_longitude: float | None = None
    aircraft_source: NameSource | None = None
    aircraft_probability: float | None = None
    mode_source: NameSource | None = None
    aircraft_type: str | None = None
    position_source: PositionSource | None = None
    position_error_m: float | None = None
    position_time_utc: datetime | None = None
    speed_m_s: float | None = None
    course_deg: float | None = None
    bearing_error_deg: float | None = None
    mirror_bearing_deg: float | None = None
    home_latitude: float | None = None
    home_longitude: float | None = None
    level_trend: Literal["growing", "steady", "fading"] | None = None
    levels_db: dict[str, float] | None = field(default=None, hash=False)
    emergency: bool = False
    doubt: str | None = None
    mark: MarkKind | None = None


POSITION_FIELDS = (
    *("latitude", "longitude", "altitude_m", "altitude_datum", "height_m", "speed_m_s", "course_deg"),
    *("position_source", "position_error_m", "position_time_utc"),
    *("range_m", "bearing_deg", "bearing_error_deg", "mirror_bearing_deg"),
)
"""The fields of a track or an alert that say where it is. They change together."""


@dataclass(frozen=True, kw_only=True, slots=True, repr=False)
class TrackEvent(SubjectEvent):
    """One emitter, aircraft or flood of identities, when it begins, changes or ends."""

    event: ClassVar[str] = "track"
    state: Literal["new", "updated", "ended"]
    verdict: Verdict | None
    reason: Reason | None
    part_of: str | None
    merged_into: str | None = None
    confidence: float | None
    evidence: tuple[str, ...]
    start_s: float
    end_s: float
    burst_count: int
    offset_hz: float | None = None
    bandwidth_hz: float | None = None
    span_hz: float | None = None
    snr_db: float | None = None
    duty: float | None = None
    period_s: float | None = None
    useful_symbol_s: float | None = None
    cyclic_prefix_s: float | None = None
    role: Role | None = None


@dataclass(frozen=True, kw_only=True, slots=True, repr=False)
class AlertEvent(SubjectEvent):
    """A track that needs attention, when that begins, changes or ends."""

    event: ClassVar[str] = "alert"
    state: Literal["raised", "updated", "cleared"]
    severity: Severity
    track: str
    verdict: Verdict
    reason: Reason | Clearing
    detail: str | None
    proximity: Proximity | None
    zone: str | None
    time_s: float
    zones: tuple[str, ...] = ()

    @property
    def rank(self) -> int:
        """Its severity as a number, from 0 for `info`."""
        return SEVERITIES.index(self.severity)

    @property
    def is_urgent(self) -> bool:
        """Whether it is above `low`."""
        return self.rank > SEVERITIES.index("low")


@dataclass(frozen=True, kw_only=True, slots=True, repr=False)
class HealthEvent(Event):
    """How one radio is doing, which `source` names. It comes every second, so it is the heartbeat too."""

    event: ClassVar[str] = "health"
    state: Condition
    detail: str
    time_s: float
    sample_rate_hz: float | None = None
    sample_count: int = 0
    gap_count: int = 0
    gap_s: float = 0.0
    reopen_count: int = 0
    shed: tuple[str, ...] = ()
    backlog_s: float = 0.0
    level_dbfs: float | None = None
    watched_hz: tuple[Band, ...] = ()
    unwatched_hz: tuple[Band, ...] = ()
    revisit_s: float | None = None
    warnings: tuple[str, ...] = ()
    duty: float | None = None
    locating_share: float | None = None

    @property
    def is_fault(self) -> bool:
        """Whether a drone could go unheard."""
        return self.state in FAULTS


@dataclass(frozen=True, kw_only=True, slots=True, repr=False)
class SummaryEvent(Event):
    """The totals of a file or a watch, as its last event."""

    event: ClassVar[str] = "summary"
    duration_s: float
    sample_rate_hz: float | None = None
    center_hz: float | None = None
    sample_count: int | None = None
    packet_count: int | None = None
    burst_count: int
    bursts_by_link: dict[str, int]
    identity_count: int
    track_count: int
    drone_count: int
    alert_count: int
    elapsed_s: float
    samples_per_s: float | None = None
    skipped: tuple[str, ...]
    hints: tuple[str, ...] = ()
