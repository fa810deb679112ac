"""ASTM F3411 Remote ID. Layout: opendroneid-core-c, the reference implementation."""

import struct
from collections.abc import Callable
from functools import lru_cache
from typing import get_args
from uuid import UUID

from skysift.core.identity import HOUR_S, AircraftType, Identity
from skysift.messages import remote_id_cn
from skysift.messages.fields import (
    HORIZONTAL_ERRORS_M,
    VERTICAL_ERRORS_M,
    Fields,
    error_code,
    ground_position,
    read_altitude,
    read_position,
    read_serial,
    read_text,
    write_altitude,
    write_position,
    write_text,
)

MESSAGE_BYTES = 25
APPLICATION_CODE = b"\x0d"
"""Comes before the counter in a beacon or an advert."""
_BASIC_ID, _LOCATION, _AUTHENTICATION, _SELF_ID, _SYSTEM, _OPERATOR_ID, _PACK = *range(6), 15
_KINDS = bytes(first >> 4 for first in range(256))
"""By a message's first byte."""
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
_AIRBORNE_BY_STATUS = {_ON_GROUND: False, _AIRBORNE: True, _EMERGENCY: True}
_PACK_HEAD_BYTES = 3
_SPARE_BYTES = 3  # at the end of a message: reserved, the end of its free text, or half of a location's time

_NAMED = struct.Struct("<B20s3x")
_DESCRIBED = struct.Struct("<B23s")
_LOCATED = struct.Struct("<BBBbiiHHHBBH2x")
_OPERATED = struct.Struct("<BiiH13x")


def _basic_id(body: bytes) -> Fields:
    types, name = _NAMED.unpack(body)
    fields = {"aircraft_type": _AIRCRAFT_TYPES[types & 0xF]} if types & 0xF else {}
    if not any(name):
        return fields
    if types >> 4 in (_UNTYPED, _SERIAL):
        return fields | read_serial(name)
    if types >> 4 == _UUID:
        return fields | {"registration": str(UUID(bytes=name[:16]))}
    return fields | {"registration": read_text(name) if types >> 4 == _REGISTRATION else name.hex()}


def _add_location(fields: Fields, body: bytes) -> None:
    flags, course, speed, climb, latitude, longitude, pressure, geodetic, height, errors, other_errors, tenths = (
        _LOCATED.unpack(body)
    )
    course_deg = course + (180 if flags & 2 else 0)
    speed_m_s = _FAST_FROM_M_S + speed * _FAST_STEP_M_S if flags & 1 else speed * _SLOW_STEP_M_S
    fields["latitude"], fields["longitude"] = read_position(latitude, longitude, _COUNTS_PER_DEGREE)
    fields["position_error_m"] = HORIZONTAL_ERRORS_M.get(errors & 0xF)
    fields["position_time_s"] = tenths / 10 if 0 < tenths <= 10 * HOUR_S else None  # senders with no clock give 0
    fields["altitude_error_m"] = VERTICAL_ERRORS_M.get((other_errors if pressure and not geodetic else errors) >> 4)
    fields["altitude_m"], fields["height_m"] = read_altitude(geodetic or pressure), read_altitude(height)
    fields["altitude_datum"] = "wgs84" if geodetic else "pressure" if pressure else None
    fields["speed_m_s"] = speed_m_s if speed_m_s < _UNKNOWN_SPEED_M_S else None
    fields["climb_m_s"] = climb / 2 if abs(climb / 2) < _UNKNOWN_CLIMB_M_S else None
    fields["course_deg"] = float(course_deg % 360) if course_deg < _UNKNOWN_COURSE_DEG else None
    fields["airborne"], fields["emergency"] = _AIRBORNE_BY_STATUS.get(flags >> 4), flags >> 4 == _EMERGENCY


def _system(body: bytes) -> Fields:
    flags, latitude, longitude, _ = _OPERATED.unpack(body)
    latitude, longitude = read_position(latitude, longitude, _COUNTS_PER_DEGREE)
    if flags & 3 == _TAKE_OFF_POINT:
        return {"home_latitude": latitude, "home_longitude": longitude}
    return {"operator_latitude": latitude, "operator_longitude": longitude}


_READERS: dict[int, Callable[[bytes], Fields]] = {
    _BASIC_ID: _basic_id,
    _LOCATION: lambda body: {},  # only the last counts
    _AUTHENTICATION: lambda body: {},
    _SELF_ID: lambda body: {"description": read_text(_DESCRIBED.unpack(body)[1])},
    _SYSTEM: _system,
    _OPERATOR_ID: lambda body: {"operator_id": read_text(_NAMED.unpack(body)[1])},
}


@lru_cache(1024)
def _static_fields(messages: bytes) -> Fields:
    """Read all but locations. An aircraft repeats these unchanged for its whole flight."""
    fields: Fields = {"protocol": "remote-id"}
    for at in range(0, len(messages), MESSAGE_BYTES):
        reader = _READERS.get(messages[at] >> 4)
        fields |= reader(messages[at + 1 : at + MESSAGE_BYTES]) if reader else {"malformed": True}
    return fields


def _made_whole(messages: bytes) -> bytes:
    """Fill up a last message that lacks only its spare bytes, or else drop it."""
    last = messages[len(messages) - len(messages) % MESSAGE_BYTES :]
    if len(last) < MESSAGE_BYTES - _SPARE_BYTES:
        return messages.removesuffix(last)
    return messages + (b"\xff" if last[0] >> 4 == _LOCATION else b"\0") * (MESSAGE_BYTES - len(last))


def read(data: bytes) -> Fields:
    """Read a counter byte, then a message, a pack of them, or China's form. Of a damaged one, read what is sound."""
    if data[1:2] == remote_id_cn.MARK:
        return {"protocol": "remote-id", "sequence": data[0]} | remote_id_cn.read(data[1:])
    first, count = 1, 1
    if len(data) > _PACK_HEAD_BYTES and data[1] >> 4 == _PACK:
        first, count = 1 + _PACK_HEAD_BYTES, data[3]
        if not count:  # as a sender's are while it starts up
            return {}
        if data[2] != MESSAGE_BYTES or count > _MOST_IN_PACK:
            first = len(data)
    messages = data[first : first + count * MESSAGE_BYTES]
    if is_malformed := len(messages) < count * MESSAGE_BYTES:
        messages = _made_whole(messages)
    if (at := MESSAGE_BYTES * messages[::MESSAGE_BYTES].translate(_KINDS).rfind(_LOCATION)) < 0:
        fields = _static_fields(messages).copy()
    else:
        fields = _static_fields(messages[:at] + messages[at + MESSAGE_BYTES :]).copy()
        _add_location(fields, messages[at + 1 : at + MESSAGE_BYTES])
    fields["sequence"] = data[0] if data else None
    if is_malformed:
        fields["malformed"] = True
    return fields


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
    """List the messages that it takes to say what `identity` holds. There is always a location."""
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
    """Give the byte that comes before the messages."""
    return bytes([(identity.sequence or 0) % 256])


def encode(identity: Identity) -> bytes:
    """Write a counter byte and a pack, or China's form if that is the protocol."""
    if identity.protocol == "remote-id-cn":
        return counter_of(identity) + remote_id_cn.encode(identity)
    messages = messages_of(identity)
    return counter_of(identity) + bytes([_PACK << 4 | _VERSION, MESSAGE_BYTES, len(messages)]) + b"".join(messages)
