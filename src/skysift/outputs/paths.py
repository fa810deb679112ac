"""The steps of an aircraft's path. A plain scan imports this, so it loads nothing heavy."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from skysift.airspace.aircraft import Sighting
from skysift.airspace.positions import position_fields
from skysift.airspace.zones import LARGEST_ERROR_M
from skysift.core.earth import Place, place_of
from skysift.core.events import POSITION_FIELDS, IdentityEvent, SubjectEvent


class Step(NamedTuple):
    """Where a track was at one moment. It has a position, or else a measured bearing."""

    track: str
    at: float
    """Unix seconds in the store, and seconds from the start of the recording in a scan."""
    latitude: float | None
    longitude: float | None
    height_m: float | None
    altitude_m: float | None = None
    altitude_datum: str | None = None
    speed_m_s: float | None = None
    course_deg: float | None = None
    position_source: str | None = None
    position_error_m: float | None = None
    operator_latitude: float | None = None
    operator_longitude: float | None = None
    bearing_deg: float | None = None
    mirror_bearing_deg: float | None = None
    bearing_error_deg: float | None = None
    sensor_id: str | None = None

    @property
    def place(self) -> Place | None:
        """The aircraft's place, if it has one."""
        return place_of(self.latitude, self.longitude)

    @property
    def pilot(self) -> Place | None:
        """The pilot's place, if it was broadcast."""
        return place_of(self.operator_latitude, self.operator_longitude)


_EVENT_FIELDS = Step._fields[2:]


def is_measured(subject: SubjectEvent | Step) -> bool:
    """Say whether the sensors measured its position. One with no source was stored when all were broadcast."""
    return subject.position_source not in (None, "broadcast")


def is_rough(subject: SubjectEvent | Step) -> bool:
    """Say whether its measured position is too uncertain to be judged, or to be joined to others as a path."""
    return is_measured(subject) and (subject.position_error_m or 0) > LARGEST_ERROR_M


def best_placed(steps: Iterable[Step]) -> list[Step]:
    """Choose the steps that have a position. Rough ones are left out, unless there are no others."""
    placed = [one for one in steps if one.place]
    return [one for one in placed if not is_rough(one)] or placed


def has_measured_bearing(subject: SubjectEvent | Step) -> bool:
    """Say whether an antenna array measured its bearing. Beside a position, a bearing is only calculated."""
    return subject.latitude is None and subject.bearing_deg is not None


def step_of(values: Mapping[str, Any], track_id: str, at: float) -> Step | None:
    """Make a step from the fields of an event, if they hold a position or a bearing."""
    if values.get("latitude") is None and values.get("bearing_deg") is None:
        return None
    return Step._make((track_id, at, *map(values.get, _EVENT_FIELDS)))


def whereabouts_of(subject: SubjectEvent) -> dict[str, Any]:
    """Give the fields of a track or an alert that say where it and its pilot are."""
    return {name: getattr(subject, name) for name in (*POSITION_FIELDS, *_EVENT_FIELDS)}


def moved_by(identity: IdentityEvent, sensor: Place | None) -> dict[str, Any]:
    """Give the fields of a track that a broadcast changes, by the tracker's own rule for which positions count."""
    fix = Sighting(identity, identity.link, identity.time_s, identity.time_utc).fix()
    moved = position_fields(fix, sensor) if fix and not fix.is_stale else {}
    if pilot := place_of(identity.operator_latitude, identity.operator_longitude):
        moved["operator_latitude"], moved["operator_longitude"] = pilot
    return moved


def highest(steps: Iterable[Step]) -> Step | None:
    """Find the step with the greatest height or, if none has a height, the greatest altitude."""
    levelled = (one for one in steps if one.height_m is not None or one.altitude_m is not None)
    return max(levelled, key=level_rank, default=None)


def level_rank(step: Step) -> tuple[int, float]:
    """Order steps by their level, with any height above any altitude, and any altitude above none."""
    if step.height_m is not None:
        return 2, step.height_m
    return (0, 0.0) if step.altitude_m is None else (1, step.altitude_m)


def thinned(steps: list[Step], most: int) -> list[Step]:
    """Choose about `most` evenly spaced steps, with the first, the last and the highest among them."""
    stride, top = -(-len(steps) // most) or 1, highest(steps)
    return [one for index, one in enumerate(steps) if index % stride == 0 or one is top or one is steps[-1]]
