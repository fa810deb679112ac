"""Video links that inject 802.11 frames which nothing acknowledges: wfb-ng (and so OpenIPC), OpenHD and RubyFPV.

Each sends data "to an access point" whose address is the broadcast one, which ordinary Wi-Fi never does, and puts its
own fields in the other two addresses. Layouts: wfb-ng's wifibroadcast.hpp, OpenHD's Ieee80211Header.hpp, and
RubyFPV's radiolink.c and radiopackets2.h.
"""

import struct
from collections.abc import Iterator

from skysift.core.identity import Identity
from skysift.messages.fields import Fields, read_address, read_position, write_address, write_position

DATA, REQUEST_TO_SEND = 0x08, 0xB4
"""The first bytes that their frames can have."""
OPENING = bytes([DATA, 0x01, 0, 0]) + b"\xff" * 6
"""An aircraft's frame, up to the sender's address: its kind, no duration, and the broadcast address."""
HEADER_BYTES = 24
REPORT_EVERY_S = 0.25
"""A link sends a thousand frames a second. One identity this often keeps its track as fresh as Remote ID's."""
_RETRY = 0x08
_MODELS = {"wfb-ng": "wfb-ng or OpenIPC", "openhd": "OpenHD", "rubyfpv": "RubyFPV"}

_WFB_MARK, _WFB_DEFAULT_ADDRESS = b"WB", "57:42:75:05:D6:00"
_WFB_FIRST_GROUND_STREAM, _WFB_DATA = 0x80, b"\x01"
_OPENHD_AIR, _OPENHD_GROUND = 1, 2
_OPENHD_VIDEO_PORT = 10

_RUBY_ADDRESS = bytes.fromhex("131234567890")
_RUBY_AIR, _RUBY_GROUND = 0xFF, 0xEF
_RUBY_HEAD = struct.Struct("<4xBB6xH2xI4x")
"""Flags, type, length with this head, and the sender's id."""
_RUBY_ENCRYPTED = 0x40
_RUBY_VIDEO, _RUBY_TELEMETRY = 22, 31
_RUBY_FLIGHT = struct.Struct("<18xII8xI4xI9xB2xHii16x")
"""Height, altitude, climb, speed, kind of fix, heading and position. Three releases that were read agree on it."""
_RUBY_ZERO_CM = 100_000
_RUBY_2D_FIX, _RUBY_3D_FIX = 2, 3
_COUNTS_PER_DEGREE = 1e7


def _ruby_packets(body: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Give the type, sender and content of each clear packet. A frame may chain several."""
    while len(body) >= _RUBY_HEAD.size:
        flags, kind, length, sender = _RUBY_HEAD.unpack_from(body)
        if flags & _RUBY_ENCRYPTED or not _RUBY_HEAD.size <= length <= len(body):
            return
        yield kind, sender, body[_RUBY_HEAD.size : length]
        body = body[length:]


def _ruby_fields(body: bytes) -> Fields:
    fields: Fields = {}
    for kind, sender, content in _ruby_packets(body):
        # An aircraft that relays another sends that one's packets too.
        is_its_own = fields.setdefault("registration", str(sender)) == str(sender)
        if is_its_own and kind == _RUBY_TELEMETRY and len(content) == _RUBY_FLIGHT.size:
            *measures_cm, fix, _, latitude, longitude = _RUBY_FLIGHT.unpack(content)
            if fix >= _RUBY_2D_FIX:
                names = "height_m", "altitude_m", "climb_m_s", "speed_m_s"
                fields |= {name: (cm - _RUBY_ZERO_CM) / 100 for name, cm in zip(names, measures_cm, strict=True) if cm}
                fields["altitude_datum"] = "unknown" if "altitude_m" in fields else None
                fields["latitude"], fields["longitude"] = read_position(latitude, longitude, _COUNTS_PER_DEGREE)
    return fields


def parse(frame: bytes) -> Identity | None:
    """Read a frame, or only its header. No encrypted payload is touched."""
    if frame[5:10] != OPENING[5:] or len(frame) < HEADER_BYTES:
        return None
    if frame[0] not in (DATA, REQUEST_TO_SEND) or frame[1] & ~_RETRY != OPENING[1]:
        return None
    port, second, third = frame[4], frame[10:16], frame[16:22]
    fields: Fields
    if second == third == _RUBY_ADDRESS and port in (_RUBY_AIR, _RUBY_GROUND):
        is_ground, fields = port == _RUBY_GROUND, {"protocol": "rubyfpv", **_ruby_fields(frame[HEADER_BYTES:])}
    elif port != OPENING[4]:
        return None
    elif second == third and second.startswith(_WFB_MARK):
        is_ground = second[-1] >= _WFB_FIRST_GROUND_STREAM
        fields = {"protocol": "wfb-ng", "address": read_address(second[:-1] + b"\0")}
    # The ground's mark also begins ordinary private addresses, but OpenHD's two hold different halves of a nonce.
    elif second[::5] == third[::5] and (second[0] == _OPENHD_AIR or (second[0] == _OPENHD_GROUND and second != third)):
        is_ground, fields = second[0] == _OPENHD_GROUND, {"protocol": "openhd"}
    else:
        return None
    role, model = "controller" if is_ground else "drone", _MODELS[fields["protocol"]] + " ground station" * is_ground
    return Identity.of({"transport": "wifi", "role": role, "model": model, **fields})


def _ruby_packet(identity: Identity, payload: bytes) -> bytes:
    kind = _RUBY_VIDEO
    if identity.latitude is not None:
        measures = identity.height_m, identity.altitude_m, identity.climb_m_s, identity.speed_m_s
        measures_cm = (0 if value is None else round(100 * value) + _RUBY_ZERO_CM for value in measures)
        position = write_position(identity.latitude, identity.longitude, _COUNTS_PER_DEGREE)
        kind, payload = _RUBY_TELEMETRY, _RUBY_FLIGHT.pack(*measures_cm, _RUBY_3D_FIX, 0, *position)
    return _RUBY_HEAD.pack(0, kind, _RUBY_HEAD.size + len(payload), int(identity.registration or 0)) + payload


def encode(identity: Identity, payload: bytes) -> bytes:
    """Make a frame with no checksum yet. RubyFPV's is telemetry in place of the payload, if there is a position."""
    is_ground, count, opening = identity.role == "controller", identity.sequence or 0, bytearray(OPENING)
    if identity.protocol == "rubyfpv":
        opening[4] = _RUBY_GROUND if is_ground else _RUBY_AIR
        addresses, payload = 2 * _RUBY_ADDRESS, _ruby_packet(identity, payload)
    elif identity.protocol == "wfb-ng":
        link = write_address(identity.address or _WFB_DEFAULT_ADDRESS)[:-1]
        addresses = 2 * (link + bytes([_WFB_FIRST_GROUND_STREAM * is_ground]))
        payload = _WFB_DATA + count.to_bytes(8) + payload
    else:
        role, nonce = bytes([_OPENHD_GROUND if is_ground else _OPENHD_AIR]), (count + 1).to_bytes(8, "little")
        addresses = b"".join(role + half + bytes([_OPENHD_VIDEO_PORT]) for half in (nonce[:4], nonce[4:]))
    return bytes(opening) + addresses + (count % 4096 << 4).to_bytes(2, "little") + payload
