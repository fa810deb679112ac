"""DJI's DroneID record, as OcuSync bursts and Wi-Fi beacons carry it.

Layout: proto17/dji_droneid, EdwardBlair/dji-droneid-spec and Kismet, and a Mavic Air 2 capture.
The pilot's account id is in it too, and is never read.
"""

import math
import struct
from dataclasses import replace
from typing import Any

from skysift.core.identity import Identity, Transport
from skysift.dsp.crc import Crc
from skysift.messages.fields import Position, clamped, read_position, read_text, write_position, write_text

CRC = Crc(16, 0x1021, start=0x3692, lsb_first=True)
MODELS = {
    1: "Inspire 1",
    2: "Phantom 3",
    3: "Phantom 3",
    4: "Phantom 3 Standard",
    5: "Matrice 100",
    6: "Ace One flight controller",
    7: "WooKong-M flight controller",
    8: "Naza flight controller",
    9: "A2 flight controller",
    10: "A3 flight controller",
    11: "Phantom 4",
    12: "Agras MG-1",
    14: "Matrice 600",
    15: "Phantom 3 4K",
    16: "Mavic Pro",
    17: "Inspire 2",
    18: "Phantom 4 Pro",
    20: "N2 flight controller",
    21: "Spark",
    23: "Matrice 600 Pro",
    24: "Mavic Air",
    25: "Matrice 200",
    26: "Phantom 4 series",
    27: "Phantom 4 Advanced",
    28: "Matrice 210",
    30: "Matrice 210 RTK",
    31: "A3-AG flight controller",
    32: "Agras MG-2",
    34: "Agras MG-1A",
    35: "Phantom 4 RTK",
    36: "Phantom 4 Pro V2",
    38: "Agras MG-1P",
    40: "Agras MG-1P RTK",
    41: "Mavic 2",
    44: "Matrice 200 V2",
    51: "Mavic 2 Enterprise",
    53: "Mavic Mini",
    58: "Mavic Air 2",
    59: "Phantom 4 Multispectral",
    60: "Matrice 300 RTK",
    61: "FPV",
    63: "Mini 2",
    64: "Agras T10",
    65: "Agras T30",
    66: "Air 2S",
    67: "Matrice 30",
    68: "Mavic 3",
    69: "Mavic 2 Enterprise Advanced",
    70: "Mini SE",
}
"""By product type."""
_PRODUCTS = {model: product for product, model in MODELS.items()}
_FLIGHT, _PURPOSE = 0x10, 0x11
_ENCRYPTED_MARKS = (b"INFP", b"CRYP")
_ENCRYPTED_BYTES = 0x80
_COUNTS_PER_DEGREE = 1e7 * math.pi / 180
_SERIAL_VALID, _MOTORS_ON, _AIRBORNE, _POSITION_VALID = 1, 1 << 4, 1 << 5, 1 << 6
_ALTITUDE_VALID, _HEIGHT_VALID, _SPEED_VALID, _CLIMB_VALID, _PILOT_VALID = 1 << 7, 1 << 8, 1 << 9, 1 << 10, 1 << 12

_FLIGHT_HEAD = struct.Struct("<BBHH16siihhhhh")
_FLIGHT_TAILS = {1: struct.Struct("<6xiiB"), 2: struct.Struct("<10xiiiiB")}
"""By version: after the attitude, the pilot's position (from 2 on), home, and the product type."""
_ACCOUNT_BYTES = 21
_PURPOSE_HEAD = struct.Struct("<B16s11xB")


def _read_position(latitude: int, longitude: int) -> Position:
    """A count is 6 millionths of a degree, so further digits would mean nothing."""
    north, east = read_position(latitude, longitude, _COUNTS_PER_DEGREE)
    return (None, None) if north is None or east is None else (round(north, 7), round(east, 7))


def _flight_tail(version: int, tail: bytes) -> dict[str, Any]:
    layout = _FLIGHT_TAILS.get(version)
    if layout is None or len(tail) < layout.size:
        return {}
    *pilot, home_longitude, home_latitude, product = layout.unpack_from(tail)
    home = _read_position(home_latitude, home_longitude)
    operator = _read_position(*pilot) if pilot else (None, None)
    return {
        "model": MODELS.get(product, f"product type {product}") if product else None,
        "home_latitude": home[0],
        "home_longitude": home[1],
        "operator_latitude": operator[0],
        "operator_longitude": operator[1],
    }


def _flight(blank: Identity, body: bytes) -> Identity:
    _, version, sequence, state, serial, longitude, latitude, altitude, height, north, east, up = (
        _FLIGHT_HEAD.unpack_from(body)
    )
    latitude, longitude = _read_position(latitude, longitude)
    has_course = state & _SPEED_VALID and (north or east)
    return replace(
        blank,
        serial=read_text(serial),
        sequence=sequence,
        latitude=latitude,
        longitude=longitude,
        position_invalid=latitude is not None and not state & _POSITION_VALID,
        altitude_m=float(altitude) if state & _ALTITUDE_VALID else None,
        altitude_datum="unknown" if state & _ALTITUDE_VALID else None,
        height_m=height / 10 if state & _HEIGHT_VALID else None,
        speed_m_s=round(math.hypot(north, east) / 100, 2) if state & _SPEED_VALID else None,
        climb_m_s=up / 100 if state & _CLIMB_VALID else None,
        course_deg=round(math.degrees(math.atan2(east, north)), 1) % 360 if has_course else None,
        airborne=bool(state & _AIRBORNE),
        **_flight_tail(version, body[_FLIGHT_HEAD.size :]),
    )


def parse(body: bytes, transport: Transport, address: str | None = None) -> Identity | None:
    """Read a record from its type byte on. Of an encrypted one, only the clear tag is read."""
    blank = Identity(protocol="dji-droneid", transport=transport, address=address, maker="DJI")
    if body[1:5] in _ENCRYPTED_MARKS and len(body) >= 9:
        return replace(blank, encrypted=True, tag=body[5:9].hex())
    if len(body) >= _FLIGHT_HEAD.size and body[0] == _FLIGHT:
        return _flight(blank, body)
    if len(body) >= _PURPOSE_HEAD.size and body[0] == _PURPOSE:
        _, serial, length = _PURPOSE_HEAD.unpack_from(body)
        return replace(blank, serial=read_text(serial), description=read_text(body[_PURPOSE_HEAD.size :][:length]))
    return None


def encode(identity: Identity) -> bytes:
    """Write a flight record from its type byte on. An encrypted one has its tag and then filler."""
    if identity.encrypted:
        return (bytes([_FLIGHT]) + _ENCRYPTED_MARKS[0] + bytes.fromhex(identity.tag or "")).ljust(
            _ENCRYPTED_BYTES, b"\xa5"
        )
    known = {
        _SERIAL_VALID: identity.serial,
        _MOTORS_ON | _AIRBORNE: identity.airborne or None,
        _POSITION_VALID: None if identity.position_invalid else identity.latitude,
        _ALTITUDE_VALID: identity.altitude_m,
        _HEIGHT_VALID: identity.height_m,
        _SPEED_VALID: identity.speed_m_s,
        _CLIMB_VALID: identity.climb_m_s,
        _PILOT_VALID: identity.operator_latitude,
    }
    speed_cm_s, course = 100 * (identity.speed_m_s or 0), math.radians(identity.course_deg or 0)
    heights = identity.altitude_m or 0, 10 * (identity.height_m or 0)
    velocity = speed_cm_s * math.cos(course), speed_cm_s * math.sin(course), 100 * (identity.climb_m_s or 0)
    head = _FLIGHT_HEAD.pack(
        _FLIGHT,
        2,
        (identity.sequence or 0) % 0x10000,
        sum(flag for flag, value in known.items() if value is not None),
        write_text(identity.serial),
        *write_position(identity.latitude, identity.longitude, _COUNTS_PER_DEGREE)[::-1],
        *(clamped(value, -0x8000, 0x7FFF) for value in (*heights, *velocity)),
    )
    tail = _FLIGHT_TAILS[2].pack(
        *write_position(identity.operator_latitude, identity.operator_longitude, _COUNTS_PER_DEGREE),
        *write_position(identity.home_latitude, identity.home_longitude, _COUNTS_PER_DEGREE)[::-1],
        _PRODUCTS.get(identity.model or "", 0),
    )
    return head + tail + bytes(_ACCOUNT_BYTES)


def framed(body: bytes) -> bytes:
    """Add the length byte and the check that an OcuSync burst puts round it."""
    return CRC.appended(bytes([len(body)]) + body)


def unframed(block: bytes) -> bytes | None:
    """Give the record at the start of `block`, if its check holds."""
    length = block[0] if block else 0
    return block[1 : length + 1] if length + 3 <= len(block) and CRC.holds(block[: length + 3]) else None
