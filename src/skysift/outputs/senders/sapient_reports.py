"""The contents of SAPIENT's messages, as the fields of the generated classes."""

import hashlib
import math
from typing import Any, TypeAlias

from ulid import ULID

from skysift.core.earth import LocalFrame, Place, place_of
from skysift.core.events import AlertEvent
from skysift.outputs import wording
from skysift.outputs.live_state import LiveState
from skysift.outputs.records import LiveTrack, plain_text, time_of, utc_text
from skysift.outputs.senders.connection import FIXED_WINGS, ROTARY_WINGS, UNPLACED_ERROR_M, track_id_of
from skysift.site.site import Site

Fields: TypeAlias = dict[str, Any]

_MODE = "Listening"
_DEGREES, _ELLIPSOID = "LOCATION_COORDINATE_SYSTEM_LAT_LNG_DEG_M", "LOCATION_DATUM_WGS84_E"
_BEARING_DEGREES, _TRUE_NORTH = "RANGE_BEARING_COORDINATE_SYSTEM_DEGREES_M", "RANGE_BEARING_DATUM_TRUE"
_SYSTEM = {"ok": "SYSTEM_OK", "degraded": "SYSTEM_WARNING", "fault": "SYSTEM_ERROR", "goodbye": "SYSTEM_GOODBYE"}
_STATUSES = {
    "degraded": {"status_level": "STATUS_LEVEL_WARNING_STATUS", "status_type": "STATUS_TYPE_OTHER"},
    "fault": {"status_level": "STATUS_LEVEL_ERROR_STATUS", "status_type": "STATUS_TYPE_NOT_DETECTING"},
}
_URGENCIES = {
    **dict.fromkeys(("info", "low"), ("ALERT_TYPE_INFORMATION", "DISCRETE_PRIORITY_LOW")),
    "medium": ("ALERT_TYPE_WARNING", "DISCRETE_PRIORITY_MEDIUM"),
    **dict.fromkeys(("high", "critical"), ("ALERT_TYPE_CRITICAL", "DISCRETE_PRIORITY_HIGH")),
}
# The names in the taxonomy of Dstl's test harness.
_ROTARY_WING, _FIXED_WING = {"type": "UAV Rotary Wing", "level": 1}, {"type": "UAV Fixed Wing", "level": 1}
_SUB_CLASSES = dict.fromkeys(ROTARY_WINGS, (_ROTARY_WING,)) | dict.fromkeys(FIXED_WINGS, (_FIXED_WING,))
_CONTROLLER = {"type": "Equipment", "sub_class": [{"type": "RF Transmitter", "level": 1}]}
_INFO_UNITS = {
    **dict.fromkeys(("link", "verdict", "reason", "aircraft", "aircraft_source", "aircraft_type"), "text"),
    **dict.fromkeys(("operator_id", "position_source", "emergency", "exercise"), "text"),
    "aircraft_probability": "0 to 1",
    "frequency_hz": "Hz",
    **dict.fromkeys(("height_m", "position_error_m"), "m"),
    **dict.fromkeys(("bearing_deg", "mirror_bearing_deg", "operator_latitude", "operator_longitude"), "degrees"),
    **dict.fromkeys(("home_latitude", "home_longitude"), "degrees"),
}
_SIGNAL_UNITS = {
    "amplitude": "dB over the noise",
    **dict.fromkeys(("start_frequency", "centre_frequency", "stop_frequency"), "Hz"),
}


def digest(name: str) -> bytes:
    """Sixteen bytes that follow from a name, for an id that is the same after a restart."""
    return hashlib.sha256(ascii(name).encode()).digest()[:16]


def _lasting_ulid(name: str) -> str:
    return str(ULID.from_bytes(b"\x01" + digest(name)[:15]))


def alert_ulid(alert_id: str) -> str:
    """The id by which a SAPIENT peer knows an alert."""
    return _lasting_ulid(f"alert {alert_id}")


def _location(place: Place, altitude_m: float | None = None, error_m: float | None = None) -> Fields:
    location = {"x": place.longitude, "y": place.latitude, "z": altitude_m}
    if error_m:  # errors are in the units of their coordinates
        frame, towards_equator = LocalFrame(place), -math.copysign(1, place.latitude)
        east_deg = (frame.from_map(1, 0).longitude - place.longitude) % 360
        north_deg = abs(frame.from_map(0, towards_equator).latitude - place.latitude)
        location |= {"x_error": min(180, error_m * east_deg), "y_error": min(180, error_m * north_deg)}
    return location | {"coordinate_system": _DEGREES, "datum": _ELLIPSOID}


def _whereabouts(subject: LiveTrack | AlertEvent, live_state: LiveState) -> Fields:
    """Its position, or its bearing from this node, or else its sensor's position, with a wide error."""
    if place := place_of(subject.latitude, subject.longitude):
        altitude_m = subject.altitude_m if subject.altitude_datum == "wgs84" else None
        return {"location": _location(place, altitude_m, subject.position_error_m)}
    # The standard has one azimuth, from the node itself. Either half of a mirrored pair may be the wrong one.
    is_from_here = subject.sensor_id == live_state.sensor_id
    if subject.bearing_deg is not None and subject.mirror_bearing_deg is None and is_from_here:
        bearing = {"azimuth": subject.bearing_deg, "azimuth_error": subject.bearing_error_deg}
        return {"range_bearing": bearing | {"coordinate_system": _BEARING_DEGREES, "datum": _TRUE_NORTH}}
    sensor = live_state.sensors().get(subject.sensor_id)
    return {"location": _location(sensor, None, UNPLACED_ERROR_M)} if sensor else {}


def registration(name: str, interval_s: float) -> Fields:
    """What the node is, and every field and class that it may report."""
    degrees = {"location_units": _DEGREES, "location_datum": _ELLIPSOID}
    bearings = {"range_bearing_units": _BEARING_DEGREES, "range_bearing_datum": _TRUE_NORTH}
    aircraft = {"type": "Air Vehicle", "sub_class": [_ROTARY_WING, _FIXED_WING]}
    detection = {
        "detection_report": [
            {"category": f"DETECTION_REPORT_CATEGORY_{category}", "type": key, "units": units}
            for category, table in (("OBJECT", _INFO_UNITS), ("SIGNAL", _SIGNAL_UNITS))
            for key, units in table.items()
        ],
        "detection_class_definition": [{"class_definition": [aircraft, _CONTROLLER]}],
        "velocity_type": {
            "enu_velocity_units": {"east_north_rate_units": "SPEED_UNITS_MS"},
            "location_datum": _ELLIPSOID,
        },
        "geometric_error": {"type": "95% bound", "units": "degrees", "variation_type": "Given in each report"},
    }
    regions = {"region_type": ["REGION_TYPE_AREA_OF_INTEREST"], "region_area": [degrees]}
    mode = {
        "mode_name": _MODE,
        "mode_type": "MODE_TYPE_PERMANENT",
        "settle_time": {"units": "TIME_UNITS_SECONDS", "value": 1},
        "detection_definition": [detection | {"location_type": one} for one in (degrees, bearings)],
        "task": {"concurrent_tasks": 1, "region_definition": regions},
    }
    interval = {"units": "TIME_UNITS_SECONDS", "value": interval_s}
    return {
        "node_definition": [{"node_type": "NODE_TYPE_PASSIVE_RF"}],
        "icd_version": "BSI Flex 335 v2.0",
        "name": plain_text(name),
        "capabilities": [{"category": "RF", "type": "Passive drone detection"}],
        "status_definition": {"status_interval": interval, "location_definition": degrees},
        "mode_definition": [mode],
        "config_data": [{"manufacturer": "skysift", "model": "skysift"}],
    }


def status_report(site: Site, state: str, problems: list[str]) -> Fields:
    """The sensor's state and place, without the report's id and whether it is new."""
    return {
        "system": _SYSTEM[state],
        "mode": _MODE,
        "node_location": site.sensor and _location(site.sensor, site.ground_altitude_m),
        "status": [{**_STATUSES[state], "status_value": plain_text(problem)} for problem in problems],
    }


def detection_report(subject: LiveTrack | AlertEvent, live_state: LiveState) -> Fields | None:
    """A track, or an alert's track. None if it cannot be placed at all."""
    if not (whereabouts := _whereabouts(subject, live_state)):
        return None
    known = ((key, getattr(subject, key)) for key in _INFO_UNITS)
    aircraft = {"type": "Air Vehicle", "sub_class": _SUB_CLASSES.get(subject.aircraft_type, ())}
    report = whereabouts | {
        "report_id": str(ULID()),
        "object_id": _lasting_ulid(track_id_of(subject)),
        "object_info": [{"type": key, "value": plain_text(value)} for key, value in known if value not in (None, "")],
        "classification": [_CONTROLLER if subject.kind == "controller" else aircraft],
        "id": plain_text(subject.serial or subject.registration or subject.tag or "") or None,
    }
    if subject.speed_m_s and subject.course_deg is not None:
        course = math.radians(subject.course_deg)
        east, north = subject.speed_m_s * math.sin(course), subject.speed_m_s * math.cos(course)
        report["enu_velocity"] = {"east_rate": east, "north_rate": north}
    if isinstance(subject, LiveTrack):
        report |= {"detection_confidence": subject.confidence, "signal": _signals(subject)}
    elif subject.reason == "no longer heard":
        report["state"] = "lost"
    return report


def _signals(track: LiveTrack) -> list[Fields]:
    """A signal must have an amplitude and a frequency."""
    if track.snr_db is None or track.frequency_hz is None:
        return []
    signal = {"amplitude": track.snr_db, "centre_frequency": track.frequency_hz}
    if width_hz := track.span_hz or track.bandwidth_hz:
        signal["start_frequency"] = track.frequency_hz - width_hz / 2
        signal["stop_frequency"] = track.frequency_hz + width_hz / 2
    return [signal]


def alert_report(alert: AlertEvent, live_state: LiveState, node_id: str) -> Fields:
    """An alert event, with its own time, since the message bears the time at which it is sent."""
    alert_type, priority = _URGENCIES[alert.severity]
    words = ". ".join(filter(None, [wording.alert_line(alert), alert.detail]))
    return _whereabouts(alert, live_state) | {
        "alert_id": alert_ulid(alert.id),
        "alert_type": alert_type,
        "status": "ALERT_STATUS_CLEAR" if alert.state == "cleared" else "ALERT_STATUS_ACTIVE",
        "description": plain_text("EXERCISE " * alert.exercise + words),
        "priority": priority,
        "associated_detection": [{"node_id": node_id, "object_id": _lasting_ulid(alert.track)}],
        "additional_information": utc_text(time_of(alert)),
    }
