"""Identities from a Wi-Fi card's or Bluetooth sniffer's capture. Link types: tcpdump.org/linktypes.html."""

import struct
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TypeAlias

from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.identity import Broadcast, Identity
from skysift.core.units import count_of
from skysift.messages import ble, wifi
from skysift.messages.makers import Makers, load_makers
from skysift.sources.captures.clocks import Timeline
from skysift.sources.captures.pcap import MAGICS, DamagedError, read_packets

_SUFFIXES = (".pcap", ".pcapng", ".cap")
_FOREIGN = "of link type"
_LAST_CLOCK_S = 1e11  # the year 5138
_MOST_AHEAD = 20_000  # packets: some seconds of a busy channel

_RADIOTAP_HEAD = struct.Struct("<2xHI")
_RADIOTAP_FIELDS = (("time", 8, 8), ("flags", 1, 1), ("rate", 1, 1), ("mhz", 2, 4), ("hop", 2, 2), ("dbm", 1, 1))
"""The name, alignment and size of each, in the order of their bits."""
_ENDS_IN_CHECKSUM, _FAILED_CHECKSUM = 0x10, 0x40
_NORDIC_PACKET_EVENTS = (2, 6)
_NORDIC_CRC_PASSED = 0x01
_LEVEL_VALID, _CRC_CHECKED, _CRC_PASSED = 0x0002, 0x0400, 0x0800
_CODED_PHY = 2


_Heard: TypeAlias = tuple[Identity, float | None, float | None] | None
"""With its frequency in Hz and its level in dBm."""
_Parsed: TypeAlias = tuple[int, float | None, _Heard]
"""A packet's interface, its timestamp, and what it held."""


class _ChecksumError(Exception):
    pass


def _bare_wifi(data: bytes, is_whole: bool, makers: Makers) -> _Heard:
    """Nothing says whether it ends in a checksum, so one that fails cannot be told from none."""
    identity = wifi.parse(wifi.checked(data) or data, makers)
    return (identity, None, None) if identity else None


@lru_cache(64)
def _radiotap_layout(present: int, at: int) -> tuple[dict[str, int], int]:
    """Where each field that is present starts, and where the last ends."""
    starts = {}
    for bit, (name, alignment, size) in enumerate(_RADIOTAP_FIELDS):
        if present >> bit & 1:
            starts[name] = at + -at % alignment
            at = starts[name] + size
    return starts, at


def _radiotap(data: bytes, is_whole: bool, makers: Makers) -> _Heard:
    (length, present), at = _RADIOTAP_HEAD.unpack_from(data), _RADIOTAP_HEAD.size
    while data[at - 1] & 0x80:  # another word of presence bits follows
        at += 4
    starts, end = _radiotap_layout(present, at)
    if not end <= length <= len(data):
        raise IndexError
    flags = data[starts["flags"]] if "flags" in starts else 0
    frame = wifi.checked(data[length:]) if flags & _ENDS_IN_CHECKSUM and is_whole else data[length:]
    if frame is None or flags & _FAILED_CHECKSUM:
        raise _ChecksumError
    if (identity := wifi.parse(frame, makers)) is None:
        return None
    mhz = struct.unpack_from("<H", data, starts["mhz"])[0] if "mhz" in starts else 0
    level_dbm = float(struct.unpack_from("b", data, starts["dbm"])[0]) if "dbm" in starts else None
    return identity, mhz * 1e6 or None, level_dbm


def _advert(data: bytes, *, coded: bool, passed: bool | None) -> Identity | None:
    """From the access address on. `passed` is the sniffer's word on the CRC, if it gives one."""
    if not data.startswith(ble.ADVERTISING_ADDRESS):
        return None
    packet = data[len(ble.ADVERTISING_ADDRESS) + coded :]  # long range has its coding indicator in a byte here
    advert = packet[: -ble.CRC_BYTES] if passed else ble.checked(packet)
    if advert is None or passed is False:
        raise _ChecksumError
    return ble.parse(advert)


def _bare_ble(data: bytes, is_whole: bool, makers: Makers) -> _Heard:
    identity = _advert(data, coded=False, passed=None)
    return (identity, None, None) if identity else None


def _ble_with_header(data: bytes, is_whole: bool, makers: Makers) -> _Heard:
    channel, level_dbm, flags = struct.unpack_from("<Bb6xH", data)
    passed = bool(flags & _CRC_PASSED) if flags & _CRC_CHECKED else None
    identity = _advert(data[10:], coded=flags >> 14 == _CODED_PHY, passed=passed)
    frequency_hz = ble.LOWEST_HZ + channel * ble.SPACING_HZ
    return (identity, frequency_hz, float(level_dbm) if flags & _LEVEL_VALID else None) if identity else None


def _nordic(data: bytes, is_whole: bool, makers: Makers) -> _Heard:
    if data[6] not in _NORDIC_PACKET_EVENTS:
        return None
    length, flags, channel, loss_db = struct.unpack_from("4B", data, 7)
    coded, passed = flags >> 4 & 7 == _CODED_PHY, bool(flags & _NORDIC_CRC_PASSED)
    identity = _advert(data[7 + length :], coded=coded, passed=passed)
    return (identity, ble.CHANNELS_HZ.get(channel), float(-loss_db)) if identity else None


_LINK_TYPES: dict[int, Callable[[bytes, bool, Makers], _Heard]] = {
    105: _bare_wifi,
    127: _radiotap,
    251: _bare_ble,
    256: _ble_with_header,
    272: _nordic,
}


def is_packet_capture(path: Path) -> bool:
    """By its suffix or its first bytes. A pipe is not looked into, since that would use them up."""
    if path.suffix.lower() in _SUFFIXES:
        return True
    with blamed_on(path):
        if not path.is_file():
            return False
        with path.open("rb") as stream:
            return stream.read(4) in MAGICS


class PacketCapture:
    """A pcap or pcapng file, or a buffered stream of one, which may end early by raising `EOFError`."""

    def __init__(self, path: Path | BinaryIO, makers: Makers | None = None) -> None:
        self._source, self._makers = path, makers or load_makers()
        self.packet_count = 0
        self.timeline = Timeline()
        self.first_s: float | None = None
        self.latest_s: float | None = None
        """Of the packets so far, by the capture's own clock."""
        self.is_finished = isinstance(path, Path)
        """Whether it may be read ahead, to tell a silence from a second clock. A live stream cannot wait."""
        self._passed_over: Counter[str] = Counter()
        self._ending: tuple[str, ...] = ()

    @property
    def readable_count(self) -> int:
        """The packets in which a broadcast would have been found."""
        return self.packet_count - self._passed_over.total()

    @property
    def skipped(self) -> tuple[str, ...]:
        return (*(f"{count_of(count, 'packet')} {why}" for why, count in self._passed_over.items()), *self._ending)

    def broadcasts(self) -> Iterator[Broadcast]:
        """Each packet that is a drone's, as soon as it is read. Nothing is kept of the others."""
        source = self._source
        with (
            blamed_on(source if isinstance(source, Path) else None),
            source.open("rb") if isinstance(source, Path) else nullcontext(source) as stream,
        ):
            yield from self._timed(self._read(stream))
            if self.packet_count == sum(count for why, count in self._passed_over.items() if _FOREIGN in why) > 0:
                raise SkysiftError(
                    f"it holds no 802.11 or Bluetooth LE frames, only {self.skipped[0]}; "
                    "capture with the Wi-Fi card in monitor mode, or with a Bluetooth sniffer"
                )

    def _timed(self, packets: Iterator[_Parsed]) -> Iterator[Broadcast]:
        timeline, waiting = self.timeline, deque[_Parsed]()

        def ahead() -> Iterator[tuple[int, float | None]]:
            yield from (packet[:2] for packet in waiting)
            for packet in islice(packets, _MOST_AHEAD - len(waiting)):
                waiting.append(packet)
                yield packet[:2]

        while packet := waiting.popleft() if waiting else next(packets, None):
            interface, clock_s, heard = packet
            time_s = timeline.now_s
            if clock_s is not None:
                self.first_s, self.latest_s = clock_s if self.first_s is None else self.first_s, clock_s
                time_s = timeline.place(interface, clock_s, ahead if self.is_finished else None)
            if heard:
                yield Broadcast(heard[0], clock_s, *heard[1:], time_s)

    def _read(self, stream: BinaryIO) -> Iterator[_Parsed]:
        passed_over, makers = self._passed_over, self._makers
        try:
            for interface, link_type, clock_s, data, is_whole in read_packets(stream):
                self.packet_count += 1
                heard = None
                if (parse := _LINK_TYPES.get(link_type)) is None:
                    passed_over[f"{_FOREIGN} {link_type}"] += 1
                else:
                    try:
                        if not (heard := parse(data, is_whole, makers)) and not is_whole:
                            passed_over["shortened by the capture's length limit"] += 1
                    except _ChecksumError:
                        passed_over["with a failed checksum"] += 1
                    except (struct.error, IndexError):
                        passed_over["with a malformed header"] += 1
                yield interface, clock_s if clock_s is not None and 0 <= clock_s < _LAST_CLOCK_S else None, heard
        except EOFError:
            pass
        except DamagedError as error:
            if not self.packet_count:
                raise SkysiftError(f"it is {error} before its first packet; capture or copy it again") from error
            self._ending = (f"the end of the file, which is {error} after packet {self.packet_count:,}",)
