"""802.11 frames: Remote ID in beacons and NAN, DJI's element, makers' addresses and names, and video links."""

import zlib
from dataclasses import replace
from functools import lru_cache

from skysift.core.identity import Identity
from skysift.messages import dji, remote_id, remote_id_fr, wifi_broadcast
from skysift.messages.fields import (
    Fields,
    elements_in,
    read_address,
    read_text,
    write_address,
    write_element,
    write_text,
)
from skysift.messages.makers import Makers

BEACON, PROBE_RESPONSE, ACTION, DATA = 0x80, 0x50, 0xD0, 0x08
"""The first byte of a frame."""
NAN_ADDRESS = bytes.fromhex("516f9a010000")
"""Where Remote ID's action frames are sent."""
HEADER_BYTES = 24
CHECKSUM_BYTES = 4
_CHECKSUM_RESIDUE = zlib.crc32(bytes(CHECKSUM_BYTES))  # that of any frame that ends in its own
_PROTECTED, _HAS_HT_CONTROL = 0x40, 0x80
_BEFORE_ELEMENTS = bytes(8) + b"\x64\x00\x01\x00"  # the time, an interval of 102.4 ms, an access point
_NAME, _CHANNEL, _HT_OPERATION, _VENDOR = 0, 3, 61, 221
_CHANNELS_HZ = {
    **{number: 2407e6 + 5e6 * number for number in range(1, 14)},
    14: 2484e6,
    **{number: 5000e6 + 5e6 * number for number in range(32, 178)},
}
_RATES = bytes.fromhex("010882848b960c121824")
_REMOTE_ID = bytes.fromhex("fa0bbc") + remote_id.APPLICATION_CODE
_FRENCH_REMOTE_ID = bytes.fromhex("6a5c3501")
_DJI, _DJI_FILLER = bytes.fromhex("263712"), bytes.fromhex("586213")
_NAN_ACTION = bytes.fromhex("0409506f9a13")
_NAN_CLUSTER = bytes.fromhex("506f9a0100ff")
_SERVICE_DESCRIPTOR = 3
_NAN_SERVICE = bytes.fromhex("8869199d9209")
_BINDING_BITMAP, _MATCHING_FILTER, _RESPONSE_FILTER, _SERVICE_INFO = 0x40, 0x04, 0x08, 0x10


def with_checksum(frame: bytes) -> bytes:
    """Append the frame check sequence."""
    return frame + zlib.crc32(frame).to_bytes(CHECKSUM_BYTES, "little")


def checked(frame: bytes) -> bytes | None:
    """Give the frame without its checksum, if that holds."""
    return frame[:-CHECKSUM_BYTES] if len(frame) > CHECKSUM_BYTES and zlib.crc32(frame) == _CHECKSUM_RESIDUE else None


def _service_info(descriptor: bytes) -> bytes:
    """What follows the service's id, two instance ids, a control byte and the optional fields that it announces."""
    control, rest = int.from_bytes(descriptor[8:9]), descriptor[9:]
    rest = rest[2:] if control & _BINDING_BITMAP else rest
    for field in (_MATCHING_FILTER, _RESPONSE_FILTER):
        rest = rest[1 + int.from_bytes(rest[:1]) :] if control & field else rest
    return rest[1:][: int.from_bytes(rest[:1])] if control & _SERVICE_INFO else b""


def _in_nan(attributes: bytes, sender: bytes) -> Identity | None:
    for kind, value, _ in elements_in(attributes, 2):
        # Receivers subscribe with the same id, and no content.
        if kind == _SERVICE_DESCRIPTOR and value.startswith(_NAN_SERVICE) and (info := _service_info(value)):
            fields = remote_id.read(info)
            return Identity.of({"transport": "wifi-nan", "address": read_address(sender), **fields}) if fields else None
    return None


@lru_cache(4096)
def _network(sender: bytes, name: bytes, makers: Makers) -> tuple[Fields, Identity | None]:
    """Give what a beacon's address and name say of its sender, and the identity that they make by themselves."""
    address, text = read_address(sender), read_text(name)
    named = makers.identify(address, text)
    fields = {"transport": "wifi-beacon", "address": address, "network_name": text}
    return fields | {"maker": named.maker, "model": named.model} if named else fields, named


def _in_beacon(elements: bytes, sender: bytes, makers: Makers) -> Identity | None:
    name, channel_hz, records = b"", None, []
    said: Fields = {}
    has_message = _REMOTE_ID in elements or _FRENCH_REMOTE_ID in elements or _DJI in elements
    for kind, value, is_whole in elements_in(elements):
        if kind == _VENDOR:
            if value.startswith(_REMOTE_ID):
                said = _merged(said, remote_id.read(value[len(_REMOTE_ID) :]))
            elif value.startswith(_FRENCH_REMOTE_ID):
                said = _merged(remote_id_fr.read(value[len(_FRENCH_REMOTE_ID) :]), said)
            elif value.startswith(_DJI):
                records.append(dji.parse(value[len(_DJI + _DJI_FILLER) :], "wifi-beacon", read_address(sender)))
        elif kind == _NAME and is_whole and not name:
            name = value
            if not has_message and not _network(sender, name, makers)[1]:
                return None
        elif kind in (_CHANNEL, _HT_OPERATION) and value:
            channel_hz = channel_hz or _CHANNELS_HZ.get(value[0])
    fields, named = _network(sender, name, makers)
    record = next(filter(None, records), None) if records else None
    if said and not (record and said.get("malformed")):
        for key in fields:  # quicker than a merge, which would copy all that was said
            said.setdefault(key, fields[key])
        said["channel_hz"] = channel_hz
        return Identity.of(said)
    if record:
        named = replace(record, network_name=fields["network_name"], model=record.model or fields.get("model"))
    return named and replace(named, channel_hz=channel_hz)


def _merged(lesser: Fields, preferred: Fields) -> Fields:
    """Join two elements of one beacon, as of an aircraft that meets both France's rule and Europe's."""
    if not lesser:
        return preferred
    return preferred | lesser | {name: value for name, value in preferred.items() if value is not None}


def parse(frame: bytes, makers: Makers) -> Identity | None:
    """Read a frame whose checksum has been dealt with. Probe requests say nothing: any phone that knew a drone asks."""
    if len(frame) < HEADER_BYTES or frame[1] & _PROTECTED:
        return None
    if frame[0] not in (BEACON, PROBE_RESPONSE, ACTION):
        return wifi_broadcast.parse(frame)
    sender, body_at = frame[10:16], HEADER_BYTES + (4 if frame[1] & _HAS_HT_CONTROL else 0)
    if frame[0] != ACTION:
        return _in_beacon(frame[body_at + len(_BEFORE_ELEMENTS) :], sender, makers)
    return _in_nan(frame[body_at + len(_NAN_ACTION) :], sender) if frame.startswith(_NAN_ACTION, body_at) else None


def header(kind: int, receiver: bytes, sender: bytes, network: bytes) -> bytes:
    """Write a frame's header, with no flags and no duration."""
    return bytes([kind, 0, 0, 0]) + receiver + sender + network + bytes(2)


def encode(identity: Identity) -> bytes:
    """Write the beacon that says `identity`, or the action frame if its transport is NAN. It has no checksum yet."""
    sender = write_address(identity.address)
    if identity.transport == "wifi-nan":
        info = remote_id.encode(identity)
        descriptor = _NAN_SERVICE + bytes([1, 0, _SERVICE_INFO, len(info)]) + info
        extension = write_element(0x0E, b"\x01\x00\x02" + info[:1], 2)
        attributes = write_element(_SERVICE_DESCRIPTOR, descriptor, 2) + extension
        return header(ACTION, NAN_ADDRESS, sender, _NAN_CLUSTER) + _NAN_ACTION + attributes
    elements = write_element(_NAME, write_text(identity.network_name)[:32]) + _RATES
    elements += b"".join(
        write_element(_CHANNEL, bytes([number])) for number, hz in _CHANNELS_HZ.items() if hz == identity.channel_hz
    )
    if identity.protocol == "remote-id-fr":
        elements += write_element(_VENDOR, _FRENCH_REMOTE_ID + remote_id_fr.encode(identity))
    elif identity.protocol in ("remote-id", "remote-id-cn"):
        elements += write_element(_VENDOR, _REMOTE_ID + remote_id.encode(identity))
    elif identity.protocol == "dji-droneid":
        elements += write_element(_VENDOR, _DJI + _DJI_FILLER + dji.encode(identity))
    return header(BEACON, b"\xff" * 6, sender, sender) + _BEFORE_ELEMENTS + elements
