"""802.11 management frames: Remote ID in beacons and NAN, DJI's element, and makers' addresses and names."""

import zlib
from collections.abc import Iterator
from dataclasses import replace

from skysift.core.identity import Identity
from skysift.messages import dji, remote_id
from skysift.messages.fields import read_address, read_text, write_address, write_text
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
_NAME, _VENDOR = 0, 221
_RATES = bytes.fromhex("010882848b960c121824")
_REMOTE_ID = bytes.fromhex("fa0bbc") + remote_id.APPLICATION_CODE
_DJI, _DJI_FILLER = bytes.fromhex("263712"), bytes.fromhex("586213")
_NAN_ACTION = bytes.fromhex("0409506f9a13")
_NAN_CLUSTER = bytes.fromhex("506f9a0100ff")
_SERVICE_DESCRIPTOR = 3
_NAN_SERVICE = bytes.fromhex("8869199d9209")
_BINDING_BITMAP, _MATCHING_FILTER, _RESPONSE_FILTER, _SERVICE_INFO = 0x40, 0x04, 0x08, 0x10


def with_checksum(frame: bytes) -> bytes:
    return frame + zlib.crc32(frame).to_bytes(CHECKSUM_BYTES, "little")


def checked(frame: bytes) -> bytes | None:
    """The frame without its checksum, if that holds."""
    return frame[:-CHECKSUM_BYTES] if len(frame) > CHECKSUM_BYTES and zlib.crc32(frame) == _CHECKSUM_RESIDUE else None


def _elements(data: bytes, length_bytes: int) -> Iterator[tuple[int, bytes]]:
    """Each type and value, up to the first that is cut off."""
    at, size = 0, len(data)
    while (start := at + 1 + length_bytes) <= size:
        end = start + data[at + 1] + (data[at + 2] << 8 if length_bytes > 1 else 0)
        if end > size:
            return
        yield data[at], data[start:end]
        at = end


def _service_info(descriptor: bytes) -> bytes:
    """What follows the service's id, two instance ids, a control byte and the optional fields that it announces."""
    control, rest = int.from_bytes(descriptor[8:9]), descriptor[9:]
    rest = rest[2:] if control & _BINDING_BITMAP else rest
    for field in (_MATCHING_FILTER, _RESPONSE_FILTER):
        rest = rest[1 + int.from_bytes(rest[:1]) :] if control & field else rest
    return rest[1:][: int.from_bytes(rest[:1])] if control & _SERVICE_INFO else b""


def _in_nan(attributes: bytes, address: str) -> Iterator[Identity | None]:
    for kind, value in _elements(attributes, 2):
        if kind == _SERVICE_DESCRIPTOR and value.startswith(_NAN_SERVICE):
            yield remote_id.parse(_service_info(value), "wifi-nan", address)


def _in_beacon(elements: bytes, address: str, makers: Makers) -> Identity | None:
    name, vendors, may_say_more = None, [], _REMOTE_ID in elements or _DJI in elements
    for kind, value in _elements(elements, 1):
        if kind == _VENDOR:
            vendors.append(value)
        elif kind == _NAME and (name := name or read_text(value)) and not may_say_more:
            break
    named = makers.identify(address, name)
    maker, model = (named.maker, named.model) if named else (None, None)
    for value in vendors:
        if value.startswith(_REMOTE_ID):
            known = {"network_name": name, "maker": maker, "model": model}
            if said := remote_id.parse(value[len(_REMOTE_ID) :], "wifi-beacon", address, **known):
                return said
    for value in vendors:
        if value.startswith(_DJI) and (said := dji.parse(value[len(_DJI + _DJI_FILLER) :], "wifi-beacon", address)):
            return replace(said, network_name=name, model=said.model or model)
    return named


def parse(frame: bytes, makers: Makers) -> Identity | None:
    """A frame whose checksum has been dealt with. Probe requests say nothing: any phone that knew a drone asks."""
    if len(frame) < HEADER_BYTES or frame[0] not in (BEACON, PROBE_RESPONSE, ACTION) or frame[1] & _PROTECTED:
        return None
    address, body = read_address(frame[10:16]), frame[HEADER_BYTES + (4 if frame[1] & _HAS_HT_CONTROL else 0) :]
    if frame[0] != ACTION:
        return _in_beacon(body[len(_BEFORE_ELEMENTS) :], address, makers)
    if body.startswith(_NAN_ACTION):
        return next(filter(None, _in_nan(body[len(_NAN_ACTION) :], address)), None)
    return None


def header(kind: int, receiver: bytes, sender: bytes, network: bytes) -> bytes:
    return bytes([kind, 0, 0, 0]) + receiver + sender + network + bytes(2)


def _element(kind: int, value: bytes, length_bytes: int = 1) -> bytes:
    return bytes([kind]) + len(value).to_bytes(length_bytes, "little") + value


def encode(identity: Identity) -> bytes:
    """The beacon that says `identity`, or the action frame if its transport is NAN. It has no checksum yet."""
    sender = write_address(identity.address)
    if identity.transport == "wifi-nan":
        info = remote_id.encode(identity)
        descriptor = _NAN_SERVICE + bytes([1, 0, _SERVICE_INFO, len(info)]) + info
        extension = _element(0x0E, b"\x01\x00\x02" + info[:1], 2)
        attributes = _element(_SERVICE_DESCRIPTOR, descriptor, 2) + extension
        return header(ACTION, NAN_ADDRESS, sender, _NAN_CLUSTER) + _NAN_ACTION + attributes
    elements = _element(_NAME, write_text(identity.network_name)[:32]) + _RATES
    if identity.protocol == "remote-id":
        elements += _element(_VENDOR, _REMOTE_ID + remote_id.encode(identity))
    elif identity.protocol == "dji-droneid":
        elements += _element(_VENDOR, _DJI + _DJI_FILLER + dji.encode(identity))
    return header(BEACON, b"\xff" * 6, sender, sender) + _BEFORE_ELEMENTS + elements
