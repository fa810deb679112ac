"""Between a fix or a bearing and the fields of an event."""

from typing import Any

from skysift.core.earth import Bearing, Fix, Place, place_of
from skysift.core.events import POSITION_FIELDS, SubjectEvent

_NOWHERE = dict.fromkeys(POSITION_FIELDS)


def position_fields(fix: Fix | None, sensor: Place | None, bearing: Bearing | None = None) -> dict[str, Any]:
    """All the position fields of a track or an alert. A measured bearing is given where there is no position."""
    if fix is None:
        if bearing is None:
            return dict(_NOWHERE)
        angles = bearing.bearing_deg % 360, bearing.error_deg, bearing.mirror_deg and bearing.mirror_deg % 360
        names = "bearing_deg", "bearing_error_deg", "mirror_bearing_deg"
        return _NOWHERE | {name: deg and round(deg, 1) for name, deg in zip(names, angles, strict=True)}
    return _NOWHERE | {
        "latitude": fix.place.latitude,
        "longitude": fix.place.longitude,
        "altitude_m": fix.altitude_m,
        "altitude_datum": fix.altitude_datum,
        "height_m": fix.height_m,
        "speed_m_s": fix.speed_m_s,
        "course_deg": fix.course_deg,
        "position_source": fix.source,
        "position_error_m": fix.error_m,
        "position_time_utc": fix.time_utc,
        "range_m": sensor and round(sensor.distance_m(fix.place), 0),
        "bearing_deg": sensor and round(sensor.bearing_deg(fix.place), 1),
    }


def fix_of(subject: SubjectEvent, time_s: float = 0.0) -> Fix | None:
    """The position that a track or an alert gives."""
    place = place_of(subject.latitude, subject.longitude)
    levels = subject.height_m, subject.altitude_m, subject.altitude_datum
    quality = subject.position_error_m, subject.position_source or "broadcast", subject.position_time_utc
    return place and Fix(place, time_s, *levels, subject.speed_m_s, subject.course_deg, *quality)
