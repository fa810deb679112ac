"""The pcap and pcapng containers, read forwards only so that a pipe will do.

dpkt's readers give every packet the first interface's link type, and pass over a cut-off packet in silence.
"""

import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple, TypeAlias

from skysift.core.errors import SkysiftError

_SECTION = b"\x0a\x0d\x0d\x0a"
_PCAP_FORMS = {
    struct.pack(f"{order}I", magic): (order, ticks_per_s)
    for order in "<>"
    for magic, ticks_per_s in ((0xA1B2C3D4, 10**6), (0xA1B23C4D, 10**9))
}
MAGICS = (_SECTION, *_PCAP_FORMS)
_SECTION_ORDERS = {struct.pack(f"{order}I", 0x1A2B3C4D): order for order in "<>"}
_INTERFACE, _SIMPLE_PACKET, _ENHANCED_PACKET = 1, 3, 6
_TIME_RESOLUTION, _TIME_OFFSET = 9, 14
_LARGEST_BLOCK_BYTES = 1 << 24
_MOST_INTERFACES = 4096


Packet: TypeAlias = tuple[int, int, float | None, bytes, bool]
"""Its interface's number, its link type, its time in Unix seconds, its bytes, and whether the capture kept them all."""


class DamagedError(Exception):
    """Nothing can be read from here on."""


class _Interface(NamedTuple):
    link_type: int
    ticks_per_s: int
    offset_s: int


def _read(stream: BinaryIO, size: int, *, may_end: bool = False) -> bytes:
    if not 0 <= size <= _LARGEST_BLOCK_BYTES:
        raise DamagedError("damaged")
    data = stream.read(size)
    if len(data) < size and (data or not may_end):
        raise DamagedError("cut off")
    return data


def _pcap(stream: BinaryIO, order: str, ticks_per_s: int) -> Iterator[Packet]:
    link_type, unpack = struct.unpack(f"{order}16xI", _read(stream, 20))[0] & 0xFFFF, struct.Struct(f"{order}4I").unpack
    while header := _read(stream, 16, may_end=True):
        seconds, ticks, kept, sent = unpack(header)
        yield 0, link_type, seconds + ticks / ticks_per_s, _read(stream, kept), kept >= sent


def _blocks(stream: BinaryIO) -> Iterator[tuple[str, int | None, bytes]]:
    """Each pcapng block's byte order, type and body. A section's header has no type."""
    order, head = "<", _SECTION + _read(stream, 8)
    while head:
        if is_section := head.startswith(_SECTION):
            order = _SECTION_ORDERS.get(head[8:], order)
        kind, size = struct.unpack_from(f"{order}II", head)
        block = head + _read(stream, size - len(head))
        if block[-4:] != head[4:8]:
            raise DamagedError("damaged")
        yield order, None if is_section else kind, block[8:-4]
        head = _read(stream, 12, may_end=True)


def _interface(order: str, body: bytes) -> _Interface:
    ticks_per_s, offset_s, at = 10**6, 0, 8
    while at < len(body):
        code, length = struct.unpack_from(f"{order}HH", body, at)
        if code == _TIME_RESOLUTION:
            ticks_per_s = (2 if body[at + 4] & 0x80 else 10) ** (body[at + 4] & 0x7F)
        elif code == _TIME_OFFSET:
            (offset_s,) = struct.unpack_from(f"{order}q", body, at + 4)
        at += 4 + length + -length % 4
    return _Interface(struct.unpack_from(f"{order}H", body)[0], ticks_per_s, offset_s)


def _pcapng(stream: BinaryIO) -> Iterator[Packet]:
    interfaces: list[_Interface] = []
    try:
        for order, kind, body in _blocks(stream):
            if kind is None:
                interfaces = []
            elif kind == _INTERFACE:
                if len(interfaces) == _MOST_INTERFACES:
                    raise DamagedError(f"over the limit of {_MOST_INTERFACES:,} interfaces")
                interfaces.append(_interface(order, body))
            elif kind == _ENHANCED_PACKET:
                index, high, low, kept, sent = struct.unpack_from(f"{order}5I", body)
                link_type, ticks_per_s, offset_s = interfaces[index]
                clock_s = offset_s + (high << 32 | low) / ticks_per_s
                yield index, link_type, clock_s, body[20 : 20 + kept], kept >= sent
            elif kind == _SIMPLE_PACKET:
                (sent,) = struct.unpack_from(f"{order}I", body)
                yield 0, interfaces[0].link_type, None, body[4 : 4 + sent], len(body) - 4 >= sent
    except (struct.error, IndexError) as error:
        raise DamagedError("damaged") from error


def read_packets(stream: BinaryIO) -> Iterator[Packet]:
    """The stream must be a buffered one. Raises `DamagedError` after the last packet that is sound."""
    magic = _read(stream, 4, may_end=True)
    if magic not in MAGICS:
        cause = "it is not a pcap or pcapng file" if magic else "it is empty"
        raise SkysiftError(f"{cause}; save the capture in one of those formats, uncompressed")
    return _pcapng(stream) if magic == _SECTION else _pcap(stream, *_PCAP_FORMS[magic])
