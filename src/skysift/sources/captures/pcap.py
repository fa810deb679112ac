"""The pcap, pcapng and btsnoop containers, read forwards only so that a pipe will do.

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
_BTSNOOP, _BTSNOOP_REST = b"btsn", b"oop\0\0\0\0\1"  # with the only version
MAGICS = (_SECTION, _BTSNOOP, *_PCAP_FORMS)
HCI_UART, HCI_MONITOR = 187, 254
"""The link types that btsnoop's packets are given as."""
_BTSNOOP_BARE, _BTSNOOP_UART, _BTSNOOP_MONITOR = 1001, 1002, 2001
_BTSNOOP_RECORD = struct.Struct(">II4s4xq")
_BTSNOOP_1970_US = 0x00DCDDB30F2F8000
_UART_KINDS = (b"\2", b"\2", b"\1", b"\4")  # by btsnoop's flags: data either way, a command, an event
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


def _btsnoop(stream: BinaryIO) -> Iterator[Packet]:
    rest, form = struct.unpack(">8sI", _read(stream, 12))
    if rest != _BTSNOOP_REST or form not in (_BTSNOOP_BARE, _BTSNOOP_UART, _BTSNOOP_MONITOR):
        raise SkysiftError("it is a kind of btsnoop log that cannot be read; save it from Wireshark as pcapng")
    link_type = HCI_MONITOR if form == _BTSNOOP_MONITOR else HCI_UART
    while header := _read(stream, _BTSNOOP_RECORD.size, may_end=True):
        sent, kept, flags, clock_us = _BTSNOOP_RECORD.unpack(header)
        before = flags if form == _BTSNOOP_MONITOR else _UART_KINDS[flags[-1] & 3] if form == _BTSNOOP_BARE else b""
        yield 0, link_type, (clock_us - _BTSNOOP_1970_US) / 1e6, before + _read(stream, kept), kept >= sent


def read_packets(stream: BinaryIO) -> Iterator[Packet]:
    """Read each packet of a buffered stream. Raises `DamagedError` after the last packet that is sound."""
    magic = _read(stream, 4, may_end=True)
    if magic not in MAGICS:
        cause = "it is not a pcap, pcapng or btsnoop file" if magic else "it is empty"
        raise SkysiftError(f"{cause}; save the capture in one of those formats, uncompressed")
    if magic == _BTSNOOP:
        return _btsnoop(stream)
    return _pcapng(stream) if magic == _SECTION else _pcap(stream, *_PCAP_FORMS[magic])
