"""China's Remote ID, GB 46750-2025, which travels where ASTM's does. Layout: opendroneid-core-c, libopendroneidcn."""

import struct
from itertools import compress

from skysift.core.identity import Identity
from skysift.messages.fields import (
    HORIZONTAL_ERRORS_M,
    VERTICAL_ERRORS_M,
    Fields,
    Position,
    clamped,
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

MARK = b"\xff"
"""Its first byte, which as ASTM's would be a pack of version 15."""
_VERSION = 0x20
_HEAD_BYTES = 3
_SIZES = {
    "serial": 20,
    "registration": 8,
    "category": 1,
    "class": 1,
    "ground_kind": 1,
    "ground": 8,
    "ground_altitude": 2,
    "position": 8,
    "course": 2,
    "speed": 2,
    "height": 2,
    "climb": 1,
    "altitude": 2,
    "pressure_altitude": 2,
    "status": 1,
    "datum": 1,
    "error": 1,
    "altitude_error": 1,
    "speed_error": 1,
    "time": 6,
    "time_error": 1,
}
"""The fields in order, a row for each byte of flags, with their sizes in bytes."""
_ALL_FLAGS = b"\xff\xff\xfe"
_MORE_FLAGS = 1
_POSITION = struct.Struct("<ii")
_NO_POSITION = b"\xff" * _POSITION.size
_COUNTS_PER_DEGREE = 1e7
_CHINAS_WESTMOST_DEG = 73
_LOWEST_HEIGHT_M = -9000
_UNKNOWN, _UNKNOWN_CLIMB, _DESCENDING = 0xFFFF, 0xFF, 0x80
_TAKE_OFF_POINT, _PILOT = 0, 1
_ON_GROUND, _AIRBORNE, _EMERGENCY, _FAILED_IN_EMERGENCY = 1, 2, 3, 5


def _read_position(value: bytes) -> Position:
    """DJI sends the longitude first, and the reference library the latitude. In China the larger is the longitude."""
    if value == _NO_POSITION:
        return None, None
    longitude, latitude = _POSITION.unpack(value)
    if abs(latitude) > _CHINAS_WESTMOST_DEG * _COUNTS_PER_DEGREE:
        longitude, latitude = latitude, longitude
    return read_position(latitude, longitude, _COUNTS_PER_DEGREE)


def _write_position(latitude: float | None, longitude: float | None) -> bytes:
    counts = write_position(latitude, longitude, _COUNTS_PER_DEGREE)
    return _NO_POSITION if latitude is None else _POSITION.pack(*counts[::-1])


def _split(data: bytes) -> tuple[dict[str, bytes], bool]:
    """Give the fields that are there in full, and whether those are all that the flags announce."""
    at, flags = _HEAD_BYTES, list[int]()
    for byte in data[_HEAD_BYTES:]:
        at += 1
        flags += (byte >> bit & 1 for bit in range(7, 0, -1))
        if not byte & _MORE_FLAGS:
            break
    values: dict[str, bytes] = {}
    for name, size in compress(_SIZES.items(), flags):
        if at + size > len(data):
            return values, False
        values[name], at = data[at : at + size], at + size
    return values, bool(values)


def read(data: bytes) -> Fields:
    """Read a message from its mark on. CGCS2000 is taken for WGS 84, from which it differs by centimetres."""
    values, is_whole = _split(data)
    numbers = {name: int.from_bytes(value, "little") for name, value in values.items()}
    course, speed = numbers.get("course", _UNKNOWN), numbers.get("speed", _UNKNOWN)
    climb, status = numbers.get("climb", _UNKNOWN_CLIMB), numbers.get("status")
    geodetic, pressure = numbers.get("altitude", 0), numbers.get("pressure_altitude", 0)
    registration = read_text(values.get("registration", b""))
    fields: Fields = {
        "protocol": "remote-id-cn",
        "malformed": not is_whole,
        "registration": registration if registration and registration.strip("0") else None,  # zeros stand for none
        "position_error_m": HORIZONTAL_ERRORS_M.get(numbers.get("error", 0)),
        "position_time_s": numbers.get("time", 0) / 1000 or None,
        "altitude_m": read_altitude(geodetic or pressure),
        "altitude_error_m": VERTICAL_ERRORS_M.get(numbers.get("altitude_error", 0)),
        "altitude_datum": "wgs84" if geodetic else "pressure" if pressure else None,
        "height_m": read_altitude(numbers.get("height", 0), _LOWEST_HEIGHT_M),
        "speed_m_s": None if speed == _UNKNOWN else speed / 10,
        "climb_m_s": None if climb == _UNKNOWN_CLIMB else (_DESCENDING - climb if climb & _DESCENDING else climb) / 2,
        "course_deg": course / 10 % 360 if course <= 3600 else None,
        **read_serial(values.get("serial", b"")),
    }
    if status is not None:
        fields["emergency"] = status in (_EMERGENCY, _FAILED_IN_EMERGENCY)
        fields["airborne"] = fields["emergency"] or {_ON_GROUND: False, _AIRBORNE: True}.get(status)
    fields["latitude"], fields["longitude"] = _read_position(values.get("position", _NO_POSITION))
    ground = "operator" if numbers.get("ground_kind") == _PILOT else "home"
    fields[f"{ground}_latitude"], fields[f"{ground}_longitude"] = _read_position(values.get("ground", _NO_POSITION))
    return fields


def encode(identity: Identity) -> bytes:
    """Write a message with every field."""
    speed_m_s, climb_m_s, course_deg = identity.speed_m_s, identity.climb_m_s, identity.course_deg
    status = {None: 0, False: _ON_GROUND, True: _AIRBORNE}[identity.airborne]
    numbers = {
        "ground_kind": _TAKE_OFF_POINT if identity.operator_latitude is None else _PILOT,
        "course": _UNKNOWN if course_deg is None else round(10 * course_deg) % 3600,
        "speed": _UNKNOWN if speed_m_s is None else clamped(10 * speed_m_s, 0, _UNKNOWN - 1),
        "height": write_altitude(identity.height_m, _LOWEST_HEIGHT_M),
        "climb": _UNKNOWN_CLIMB,
        "pressure_altitude" if identity.altitude_datum == "pressure" else "altitude": write_altitude(
            identity.altitude_m
        ),
        "status": _EMERGENCY if identity.emergency else status,
        "error": error_code(HORIZONTAL_ERRORS_M, identity.position_error_m),
        "altitude_error": error_code(VERTICAL_ERRORS_M, identity.altitude_error_m),
        "time": round(1000 * (identity.position_time_s or 0)),
    }
    if climb_m_s is not None:
        numbers["climb"] = clamped(2 * abs(climb_m_s), 0, _DESCENDING - 2) | _DESCENDING * (climb_m_s < 0)
    values = {name: number.to_bytes(_SIZES[name], "little") for name, number in numbers.items()} | {
        "serial": write_text(identity.serial),
        "registration": write_text(identity.registration),
        "ground": _write_position(*ground_position(identity)),
        "position": _write_position(identity.latitude, identity.longitude),
    }
    content = b"".join(values.get(name, b"")[:size].ljust(size, b"\0") for name, size in _SIZES.items())
    return MARK + bytes([_VERSION, len(content)]) + _ALL_FLAGS + content
