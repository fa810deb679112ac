"""SAPIENT (BSI Flex 335 v2.0), as a passive RF node.

Dstl's Apex middleware can be set to refuse a node id that is no version 4 UUID, a timestamp that is 0.9 s old, and
detections whose times go backwards or differ by less than 0.08 s. So a message bears the time at which it is sent.
"""

import hashlib
import math
import socket
import time
import uuid
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

from google.protobuf.message import DecodeError
from ulid import ULID

from skysift.core.earth import Place, place_of
from skysift.core.events import AlertEvent
from skysift.outputs import wording
from skysift.outputs.live_state import LiveState
from skysift.outputs.records import Heartbeat, LiveTrack, plain_text, time_of, utc_text
from skysift.outputs.senders.connection import TIMEOUT_S, UNPLACED_ERROR_M, RefusedError
from skysift.outputs.senders.sapient_schema import Message
from skysift.outputs.senders.stream import Stream
from skysift.site.destinations import Destination

_Fields: TypeAlias = dict[str, Any]

_MODE = "Listening"
_LARGEST_MESSAGE_BYTES = 1 << 20
_READ_WITHIN_S = 0.2  # Apex drops what it has not read when a connection ends
_METRES_A_DEGREE = 111_200
_ONE_SCAN, _LATE = timedelta(seconds=0.1), timedelta(seconds=5)
# Values of the standard's enumerations.
_PASSIVE_RF, _SECONDS, _PERMANENT, _AREA_OF_INTEREST, _OBJECT_INFO, _METRES_A_SECOND = 8, 4, 1, 1, 3, 1
_DEGREES_AND_METRES, _ELLIPSOID = 1, 1
_SYSTEM = {"ok": 1, "degraded": 2, "fault": 3, "goodbye": 5}
_NEW, _UNCHANGED, _ACTIVE, _CLEAR, _REJECTED = 1, 2, 1, 5, 2
_STATUSES = {"degraded": {"status_level": 3, "status_type": 13}, "fault": {"status_level": 4, "status_type": 11}}
_TYPES_AND_PRIORITIES = {"info": 1, "low": 1, "medium": 2, "high": 3, "critical": 3}

_CLASSES = {
    "drone": {"type": "Air Vehicle", "sub_class": [{"type": "UAV Rotary Wing", "level": 1}]},
    "controller": {"type": "Equipment", "sub_class": [{"type": "RF Transmitter", "level": 1}]},
}
_INFO_UNITS = {
    **dict.fromkeys(("link", "verdict", "aircraft", "operator_id", "exercise"), "text"),
    "frequency_hz": "Hz",
    "height_m": "m",
    "operator_latitude": "degrees",
    "operator_longitude": "degrees",
}


def _digest(name: str) -> bytes:
    return hashlib.sha256(ascii(name).encode()).digest()[:16]


def _lasting_id(name: str) -> str:
    """A ULID that is the same after a restart, and so can hold no true time."""
    return str(ULID.from_bytes(b"\x01" + _digest(name)[:15]))


def _alert_ulid(alert_id: str) -> str:
    return _lasting_id(f"alert {alert_id}")


def _location(place: Place, altitude_m: float | None = None, error_m: float | None = None) -> _Fields:
    location = {"x": place.longitude, "y": place.latitude, "z": altitude_m}
    if error_m:
        error_deg = error_m / _METRES_A_DEGREE
        location |= {"x_error": min(180, error_deg / math.cos(math.radians(place.latitude))), "y_error": error_deg}
    return location | {"coordinate_system": _DEGREES_AND_METRES, "datum": _ELLIPSOID}


def _registration(name: str, interval_s: float) -> _Fields:
    degrees = {"location_units": _DEGREES_AND_METRES, "location_datum": _ELLIPSOID}
    velocity = {"enu_velocity_units": {"east_north_rate_units": _METRES_A_SECOND}, "location_datum": _ELLIPSOID}
    detection = {
        "location_type": degrees,
        "detection_report": [{"category": _OBJECT_INFO, "type": key, "units": of} for key, of in _INFO_UNITS.items()],
        "detection_class_definition": [{"class_definition": list(_CLASSES.values())}],
        "velocity_type": velocity,
    }
    regions = {"region_type": [_AREA_OF_INTEREST], "region_area": [degrees]}
    mode = {
        "mode_name": _MODE,
        "mode_type": _PERMANENT,
        "settle_time": {"units": _SECONDS, "value": 1},
        "detection_definition": [detection],
        "task": {"concurrent_tasks": 1, "region_definition": regions},
    }
    interval = {"units": _SECONDS, "value": interval_s}
    return {
        "node_definition": [{"node_type": _PASSIVE_RF}],
        "icd_version": "BSI Flex 335 v2.0",
        "name": plain_text(name),
        "capabilities": [{"category": "RF", "type": "Passive drone detection"}],
        "status_definition": {"status_interval": interval, "location_definition": degrees},
        "mode_definition": [mode],
        "config_data": [{"manufacturer": "skysift", "model": "skysift"}],
    }


class Sapient:
    def __init__(self, destination: Destination, live_state: LiveState, *, announces: bool = True) -> None:
        """Unless it `announces` the sensor, it is a node of its own, and cannot displace a station that is running."""
        name = f"skysift {live_state.sensor_id}" + ("" if announces else " test")
        made_id = uuid.UUID(bytes=_digest(f"{name} on {socket.gethostname()}"), version=4)
        self._node_id = destination.node_id if announces and destination.node_id else str(made_id)
        self._live_state, self._stream = live_state, Stream(destination)
        self._received, self._is_registered, self._last_status = b"", False, dict[str, Any]()
        self._scanned_utc = datetime.fromtimestamp(0, UTC)
        self._errors: list[tuple[bytes, str]] = []
        """Each refused packet, and why."""
        self._other_error: str | None = None
        try:
            registration = _registration("EXERCISE " * live_state.exercise + name, destination.heartbeat_s)
            self._stream.send(self._framed(registration=registration))
            deadline_s = time.monotonic() + TIMEOUT_S
            while not self._is_registered:
                if time.monotonic() > deadline_s:
                    raise TimeoutError("it did not acknowledge the registration")
                self._listen(wait_s=0.5)
            if announces:  # a node must report its status before any detection
                self._stream.send(self._status(*live_state.standing()))
        except OSError:
            self._stream.close()
            raise

    def _framed(self, time_utc: datetime | None = None, **content: Any) -> bytes:
        at = time_utc or datetime.now(UTC)
        timestamp = {"seconds": math.floor(at.timestamp()), "nanos": 1000 * at.microsecond}
        data: bytes = Message(timestamp=timestamp, node_id=self._node_id, **content).SerializeToString()
        return len(data).to_bytes(4, "little") + data

    def _listen(self, wait_s: float = 0.0) -> None:
        self._received += self._stream.receive(wait_s)
        while len(self._received) >= 4:
            if (end := 4 + int.from_bytes(self._received[:4], "little")) > _LARGEST_MESSAGE_BYTES:
                raise ConnectionError("its answer is not SAPIENT")
            if len(self._received) < end:
                return
            data, self._received = self._received[4:end], self._received[end:]
            try:
                self._answer(Message.FromString(data))
            except (DecodeError, ValueError):
                raise ConnectionError("its answer is not SAPIENT") from None

    def _answer(self, message: Any) -> None:
        if message.HasField("registration_ack"):
            if not message.registration_ack.acceptance:
                reasons = "; ".join(map(plain_text, message.registration_ack.ack_response_reason))
                raise ConnectionError(f"it refused the registration: {reasons:.200}")
            self._is_registered = True
        elif message.HasField("error"):
            reasons = "; ".join(map(plain_text, [*message.error.version_1_message, *message.error.error_message]))
            if not self._is_registered:
                raise ConnectionError(f"it found fault: {reasons:.200}")
            self._errors.append((message.error.packet, f'it answered "{reasons:.200}"'))
        elif message.HasField("task"):
            ack = {"task_id": message.task.task_id, "task_status": _REJECTED, "reason": ["This node takes no tasks"]}
            self._stream.send(self._framed(destination_id=message.node_id, task_ack=ack))

    def objections(self, alert_ids: Collection[str]) -> dict[str, str]:
        """An error that quotes no packet may be about any of them."""
        self._listen()
        errors, self._errors, refused = self._errors, [], dict[str, str]()
        for packet, why in errors:
            blamed = [one for one in alert_ids if not packet or _alert_ulid(one).encode() in packet]
            refused |= dict.fromkeys(blamed, why)
            if not blamed:
                self._other_error, self._last_status = why, {}  # the next status must not be "unchanged"
        return refused

    def _status(self, state: str, problems: list[str]) -> bytes:
        sensor = self._live_state.site.sensor
        status = {
            "system": _SYSTEM[state],
            "mode": _MODE,
            "node_location": sensor and _location(sensor, self._live_state.site.ground_altitude_m),
            "status": [{**_STATUSES[state], "status_value": plain_text(problem)} for problem in problems],
        }
        info, self._last_status = _UNCHANGED if status == self._last_status else _NEW, status
        return self._framed(status_report={"report_id": str(ULID()), "info": info, **status})

    def _location_of(self, subject: LiveTrack | AlertEvent) -> _Fields | None:
        if place := place_of(subject.latitude, subject.longitude):
            return _location(place, subject.altitude_m if subject.altitude_datum == "wgs84" else None)
        sensor = self._live_state.sensors().get(subject.sensor_id)
        return _location(sensor, None, UNPLACED_ERROR_M) if sensor else None

    def _detections(self, subject: LiveTrack | AlertEvent) -> Iterator[bytes]:
        """None, if it cannot be placed at all."""
        if not (location := self._location_of(subject)):
            return
        known = ((key, getattr(subject, key)) for key in _INFO_UNITS)
        report: _Fields = {
            "report_id": str(ULID()),
            "object_id": _lasting_id(subject.track if isinstance(subject, AlertEvent) else subject.id),
            "location": location,
            "object_info": [
                {"type": key, "value": plain_text(value)} for key, value in known if value not in (None, "")
            ],
            "classification": [_CLASSES.get(subject.kind, _CLASSES["drone"])],
            "id": plain_text(subject.serial or subject.registration or subject.tag or "") or None,
        }
        if isinstance(subject, LiveTrack):
            report["detection_confidence"] = subject.confidence
            if subject.speed_m_s and subject.course_deg is not None:
                course = math.radians(subject.course_deg)
                east, north = subject.speed_m_s * math.sin(course), subject.speed_m_s * math.cos(course)
                report["enu_velocity"] = {"east_rate": east, "north_rate": north}
        elif subject.reason == "no longer heard":
            report["state"] = "lost"
        if abs((now := datetime.now(UTC)) - self._scanned_utc) > _ONE_SCAN:
            self._scanned_utc = now
        yield self._framed(self._scanned_utc, detection_report=report)

    def send_alert(self, alert: AlertEvent) -> None:
        self._listen()
        level, at = _TYPES_AND_PRIORITIES[alert.severity], time_of(alert)
        words = ". ".join(filter(None, [wording.alert_line(alert), alert.detail]))
        report = {
            "alert_id": _alert_ulid(alert.id),
            "alert_type": level,
            "status": _CLEAR if alert.state == "cleared" else _ACTIVE,
            "description": plain_text("EXERCISE " * alert.exercise + words),
            "location": self._location_of(alert),
            "priority": level,
            "associated_detection": [{"node_id": self._node_id, "object_id": _lasting_id(alert.track)}],
            "additional_information": utc_text(at),
        }
        # A late one's detection would say that the drone is there now.
        detections = self._detections(alert) if datetime.now(UTC) - at < _LATE else ()
        self._stream.send(b"".join([*detections, self._framed(alert=report)]))

    def send_heartbeat(self, heartbeat: Heartbeat) -> None:
        self._listen()
        detections = (frame for subject, _ in heartbeat.subjects() for frame in self._detections(subject))
        self._stream.send(b"".join([self._status(heartbeat.state, list(heartbeat.problems)), *detections]))
        why, self._other_error = self._other_error, None
        if why:
            raise RefusedError(why)

    def close(self, *, goodbye: bool) -> None:
        try:
            if goodbye:
                self._stream.send(self._status("goodbye", []))
                time.sleep(_READ_WITHIN_S)
        finally:
            self._stream.close()
