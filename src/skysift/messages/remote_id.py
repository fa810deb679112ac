"""ASTM F3411 Remote ID. Layout: opendroneid-core-c, the reference implementation."""

import struct
from collections.abc import Callable
from typing import Any, get_args
from uuid import UUID

from skysift.core.identity import HOUR_S, AircraftType, Identity, Transport
from skysift.messages.fields import (
    HORIZONTAL_ERRORS_M,
    VERTICAL_ERRORS_M,
    error_code,
    ground_position,
    read_altitude,
    read_position,
    read_text,
    write_altitude,
    write_position,
    write_text,
)

MESSAGE_BYTES = 25
APPLICATION_CODE = b"\x0d"
"""Comes before the counter in a beacon or an advert."""
_BASIC_ID, _LOCATION, _AUTHENTICATION, _SELF_ID, _SYSTEM, _OPERATOR_ID, _PACK = *range(6), 15
_VERSION = 2
_MOST_IN_PACK = 9
_UNTYPED, _SERIAL, _REGISTRATION, _UUID, _SESSION = range(5)
_AIRCRAFT_TYPES = (None, *get_args(AircraftType))
_TAKE_OFF_POINT, _LIVE_PILOT = 0, 1
_UNKNOWN_TIME = 0xFFFF
_ON_GROUND, _AIRBORNE, _EMERGENCY = 1, 2, 3
_COUNTS_PER_DEGREE = 1e7
_SLOW_STEP_M_S, _FAST_STEP_M_S = 0.25, 0.75
_FAST_FROM_M_S = 255 * _SLOW_STEP_M_S
_UNKNOWN_COURSE_DEG, _UNKNOWN_SPEED_M_S, _UNKNOWN_CLIMB_M_S = 361, 255, 63
_MAKERS_BY_SERIAL = {"1581": "DJI", "1596": "Dronetag"}

_NAMED = struct.Struct("<B20s3x")
_DESCRIBED = struct.Struct("<B23s")
_LOCATED = struct.Struct("<BBBbiiHHHBBH2x")
_OPERATED = struct.Struct("<BiiH13x")


def serial_fields(name: bytes) -> dict[str, Any]:
    """Give an ANSI/CTA-2063 serial number, and its maker if the first four characters are a known code."""
    serial = read_text(name)
    maker = _MAKERS_BY_SERIAL.get((serial or "")[:4])
    return {"serial": serial, "maker": maker} if maker else {"serial": serial}


def _basic_id(body: bytes) -> dict[str, Any]:
    types, name = _NAMED.unpack(body)
    fields = {"aircraft_type": _AIRCRAFT_TYPES[types & 0xF]} if types & 0xF else {}
    if not any(name):
        return fields
    if types >> 4 in (_UNTYPED, _SERIAL):
        return fields | serial_fields(name)
    if types >> 4 == _UUID:
        return fields | {"registration": str(UUID(bytes=name[:16]))}
    return fields | {"registration": read_text(name) if types >> 4 == _REGISTRATION else name.hex()}


def _location(body: bytes) -> dict[str, Any]:
    flags, course, speed, climb, latitude, longitude, pressure, geodetic, height, errors, other_errors, tenths = (
        _LOCATED.unpack(body)
    )
    latitude, longitude = read_position(latitude, longitude, _COUNTS_PER_DEGREE)
    course_deg = course + (180 if flags & 2 else 0)
    speed_m_s = _FAST_FROM_M_S + speed * _FAST_STEP_M_S if flags & 1 else speed * _SLOW_STEP_M_S
    return {
        "latitude": latitude,
        "longitude": longitude,
        "position_error_m": HORIZONTAL_ERRORS_M.get(errors & 0xF),
        "position_time_s": tenths / 10 if 0 < tenths <= 10 * HOUR_S else None,  # senders with no clock give 0
        "altitude_error_m": VERTICAL_ERRORS_M.get((other_errors if pressure and not geodetic else errors) >> 4),
        "altitude_m": read_altitude(geodetic or pressure),
        "altitude_datum": "wgs84" if geodetic else "pressure" if pressure else None,
        "height_m": read_altitude(height),
        "speed_m_s": speed_m_s if speed_m_s < _UNKNOWN_SPEED_M_S else None,
        "climb_m_s": climb / 2 if abs(climb / 2) < _UNKNOWN_CLIMB_M_S else None,
        "course_deg": float(course_deg % 360) if course_deg < _UNKNOWN_COURSE_DEG else None,
        "airborne": {_ON_GROUND: False, _AIRBORNE: True, _EMERGENCY: True}.get(flags >> 4),
        "emergency": flags >> 4 == _EMERGENCY,
    }


def _system(body: bytes) -> dict[str, Any]:
    flags, latitude, longitude, _ = _OPERATED.unpack(body)
    latitude, longitude = read_position(latitude, longitude, _COUNTS_PER_DEGREE)
    if flags & 3 == _TAKE_OFF_POINT:
        return {"home_latitude": latitude, "home_longitude": longitude}
    return {"operator_latitude": latitude, "operator_longitude": longitude}


_READERS: dict[int, Callable[[bytes], dict[str, Any]]] = {
    _BASIC_ID: _basic_id,
    _LOCATION: _location,
    _AUTHENTICATION: lambda body: {},
    _SELF_ID: lambda body: {"description": read_text(_DESCRIBED.unpack(body)[1])},
    _SYSTEM: _system,
    _OPERATOR_ID: lambda body: {"operator_id": read_text(_NAMED.unpack(body)[1])},
}


def _unpacked(data: bytes) -> list[bytes]:
    if len(data) < MESSAGE_BYTES:
        return []
    if data[0] >> 4 != _PACK:
        return [data[:MESSAGE_BYTES]]
    end = 3 + data[2] * MESSAGE_BYTES
    if data[1] != MESSAGE_BYTES or data[2] > _MOST_IN_PACK or end > len(data):
        return []
    return [data[at : at + MESSAGE_BYTES] for at in range(3, end, MESSAGE_BYTES)]


def parse(data: bytes, transport: Transport, address: str | None, **fields: Any) -> Identity | None:
    """A counter byte, then one message or a pack of them. `fields` are what is known of its sender besides."""
    messages = [message for message in _unpacked(data[1:]) if message[0] >> 4 in _READERS]
    if not messages:
        return None
    for message in messages:
        fields |= _READERS[message[0] >> 4](message[1:])
    return Identity(protocol="remote-id", transport=transport, address=address, sequence=data[0], **fields)


def _write_location(identity: Identity) -> bytes:
    course = _UNKNOWN_COURSE_DEG if identity.course_deg is None else round(identity.course_deg) % 360
    speed_m_s = _UNKNOWN_SPEED_M_S if identity.speed_m_s is None else min(identity.speed_m_s, 254.25)
    climb_m_s = _UNKNOWN_CLIMB_M_S if identity.climb_m_s is None else min(max(identity.climb_m_s, -62), 62)
    status = _EMERGENCY if identity.emergency else {None: 0, False: _ON_GROUND, True: _AIRBORNE}[identity.airborne]
    west, fast = course >= 180, speed_m_s > _FAST_FROM_M_S
    altitude, vertical = write_altitude(identity.altitude_m), error_code(VERTICAL_ERRORS_M, identity.altitude_error_m)
    return _LOCATED.pack(
        status << 4 | west << 1 | fast,
        course - 180 * west,
        round((speed_m_s - _FAST_FROM_M_S) / _FAST_STEP_M_S if fast else speed_m_s / _SLOW_STEP_M_S),
        round(2 * climb_m_s),
        *write_position(identity.latitude, identity.longitude, _COUNTS_PER_DEGREE),
        *((altitude, 0) if identity.altitude_datum == "pressure" else (0, altitude)),
        write_altitude(identity.height_m),
        vertical << 4 | error_code(HORIZONTAL_ERRORS_M, identity.position_error_m),
        vertical << 4,
        _UNKNOWN_TIME if identity.position_time_s is None else round(10 * (identity.position_time_s % HOUR_S)),
    )


def messages_of(identity: Identity) -> list[bytes]:
    """The messages that it takes to say what `identity` holds. There is always a location."""
    bodies = [
        (_BASIC_ID, _NAMED.pack(id_type << 4 | _AIRCRAFT_TYPES.index(identity.aircraft_type), write_text(name)))
        for id_type, name in ((_SERIAL, identity.serial), (_REGISTRATION, identity.registration))
        if name
    ]
    bodies.append((_LOCATION, _write_location(identity)))
    if identity.description:
        bodies.append((_SELF_ID, _DESCRIBED.pack(0, write_text(identity.description))))
    is_pilot = identity.operator_latitude is not None
    if any(position := write_position(*ground_position(identity), _COUNTS_PER_DEGREE)):
        bodies.append((_SYSTEM, _OPERATED.pack(_LIVE_PILOT if is_pilot else _TAKE_OFF_POINT, *position, 1)))
    if identity.operator_id:
        bodies.append((_OPERATOR_ID, _NAMED.pack(0, write_text(identity.operator_id))))
    return [bytes([kind << 4 | _VERSION]) + body for kind, body in bodies]


def counter_of(identity: Identity) -> bytes:
    return bytes([(identity.sequence or 0) % 256])


def encode(identity: Identity) -> bytes:
    """A counter byte and a pack."""
    messages = messages_of(identity)
    return counter_of(identity) + bytes([_PACK << 4 | _VERSION, MESSAGE_BYTES, len(messages)]) + b"".join(messages)
