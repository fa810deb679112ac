"""The header that a card or sniffer puts before each frame. Link types: tcpdump.org/linktypes.html."""

import struct
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TypeAlias

from skysift.core.identity import Identity
from skysift.messages import ble, wifi
from skysift.messages.makers import Makers
from skysift.sources.captures.hci import AdvertReports
from skysift.sources.captures.pcap import HCI_MONITOR, HCI_UART

Heard: TypeAlias = Sequence[tuple[Identity, float | None, float | None]]
"""A packet's identities, each with its frequency in Hz and its level in dBm."""

_BARE_WIFI, _PPI = 105, 192
_RADIOTAP_HEAD = struct.Struct("<2xHI")
_RADIOTAP_FIELDS = (("time", 8, 8), ("flags", 1, 1), ("rate", 1, 1), ("mhz", 2, 4), ("hop", 2, 2), ("dbm", 1, 1))
"""The name, alignment and size of each, in the order of their bits."""
_ENDS_IN_CHECKSUM, _FAILED_CHECKSUM = 0x10, 0x40

_PPI_HEAD, _PPI_FIELD_HEAD = struct.Struct("<xBHI"), struct.Struct("<HH")
_PPI_ALIGNED = 0x01
_PPI_WIFI_FIELD, _PPI_WIFI = 2, struct.Struct("<8xH2xH4xbx")
_PPI_ENDS_IN_CHECKSUM, _PPI_FAILED = 0x01, 0x0C
_PPI_NO_LEVEL = -128

_NORDIC_PACKET_EVENTS = (2, 6)
_NORDIC_CRC_PASSED = 0x01
_LEVEL_VALID, _CRC_CHECKED, _CRC_PASSED = 0x0002, 0x0400, 0x0800
_CODED_PHY = 2
_UART_EVENT, _MONITOR_EVENT = 4, 3


class ChecksumError(Exception):
    """The frame's checksum fails, or the sniffer says that it did."""


class ForeignError(Exception):
    """The frame is of a link type that holds no broadcast. The argument is that type."""


@lru_cache(64)
def _radiotap_layout(present: int, at: int) -> tuple[int, int, int, int]:
    """Say where the flags, the frequency and the level start, or 0 if they are absent, and where the fields end."""
    starts = {}
    for bit, (name, alignment, size) in enumerate(_RADIOTAP_FIELDS):
        if present >> bit & 1:
            starts[name] = at + -at % alignment
            at = starts[name] + size
    return starts.get("flags", 0), starts.get("mhz", 0), starts.get("dbm", 0), at


def _advert(data: bytes, *, coded: bool, passed: bool | None) -> Identity | None:
    """Read from the access address on. `passed` is the sniffer's word on the CRC, if it gives one."""
    if not data.startswith(ble.ADVERTISING_ADDRESS):
        return None
    packet = data[len(ble.ADVERTISING_ADDRESS) + coded :]  # long range has its coding indicator in a byte here
    advert = packet[: -ble.CRC_BYTES] if passed else ble.checked(packet)
    if advert is None or passed is False:
        raise ChecksumError
    return ble.parse(advert)


class FrameReader:
    """Finds the identities in one capture's packets. A header that is cut off raises `struct.error` or `IndexError`."""

    def __init__(self, makers: Makers) -> None:
        self._makers, self._reports = makers, AdvertReports()
        self._readers: dict[int, Callable[[int, bytes, bool], Heard]] = {
            _BARE_WIFI: self._bare_wifi,
            127: self._radiotap,
            HCI_UART: self._hci,
            _PPI: self._ppi,
            201: lambda interface, data, is_whole: self._hci(interface, data[4:], is_whole),  # after its direction
            251: self._bare_ble,
            HCI_MONITOR: self._hci_monitor,
            256: self._ble_with_header,
            272: self._nordic,
        }

    def read(self, link_type: int, interface: int, data: bytes, is_whole: bool) -> Heard:
        """Read one packet. `is_whole` says whether the capture kept all of it."""
        if (reader := self._readers.get(link_type)) is None:
            raise ForeignError(link_type)
        return reader(interface, data, is_whole)

    def _bare_wifi(self, interface: int, data: bytes, is_whole: bool) -> Heard:
        """Nothing says whether it ends in a checksum, so one that fails cannot be told from none."""
        identity = wifi.parse(wifi.checked(data) or data, self._makers)
        return [(identity, identity.channel_hz, None)] if identity else ()

    def _wifi(self, frame: bytes, has_checksum: int, has_failed: int, mhz: int, level_dbm: float | None) -> Heard:
        checked = wifi.checked(frame) if has_checksum else frame
        if checked is None or has_failed:
            raise ChecksumError
        identity = wifi.parse(checked, self._makers)
        # A card also hears the channels beside its own, and one that hops may already have moved on.
        return [(identity, identity.channel_hz or mhz * 1e6 or None, level_dbm)] if identity else ()

    def _radiotap(self, interface: int, data: bytes, is_whole: bool) -> Heard:
        (length, present), at = _RADIOTAP_HEAD.unpack_from(data), _RADIOTAP_HEAD.size
        while data[at - 1] & 0x80:  # another word of presence bits follows
            at += 4
        flags_at, mhz_at, level_at, end = _radiotap_layout(present, at)
        if not end <= length <= len(data):
            raise IndexError
        flags, mhz = flags_at and data[flags_at], mhz_at and data[mhz_at] | data[mhz_at + 1] << 8
        level_dbm = (data[level_at] ^ 0x80) - 128.0 if level_at else None
        return self._wifi(
            data[length:], is_whole and flags & _ENDS_IN_CHECKSUM, flags & _FAILED_CHECKSUM, mhz, level_dbm
        )

    def _ppi(self, interface: int, data: bytes, is_whole: bool) -> Heard:
        (layout, length, link_type), at = _PPI_HEAD.unpack_from(data), _PPI_HEAD.size
        if not at <= length <= len(data) or link_type == _PPI:
            raise IndexError
        while link_type == _BARE_WIFI and at + _PPI_FIELD_HEAD.size <= length:
            kind, size = _PPI_FIELD_HEAD.unpack_from(data, at)
            at += _PPI_FIELD_HEAD.size
            if kind == _PPI_WIFI_FIELD:
                flags, mhz, level = _PPI_WIFI.unpack(data[at : at + size])
                has_checksum = is_whole and flags & _PPI_ENDS_IN_CHECKSUM
                level_dbm = None if level == _PPI_NO_LEVEL else float(level)
                return self._wifi(data[length:], has_checksum, flags & _PPI_FAILED, mhz, level_dbm)
            at += size + (-size % 4 if layout & _PPI_ALIGNED else 0)
        return self.read(link_type, interface, data[length:], is_whole)

    def _bare_ble(self, interface: int, data: bytes, is_whole: bool) -> Heard:
        identity = _advert(data, coded=False, passed=None)
        return [(identity, None, None)] if identity else ()

    def _ble_with_header(self, interface: int, data: bytes, is_whole: bool) -> Heard:
        channel, level_dbm, flags = struct.unpack_from("<Bb6xH", data)
        passed = bool(flags & _CRC_PASSED) if flags & _CRC_CHECKED else None
        identity = _advert(data[10:], coded=flags >> 14 == _CODED_PHY, passed=passed)
        frequency_hz = ble.LOWEST_HZ + channel * ble.SPACING_HZ
        return [(identity, frequency_hz, float(level_dbm) if flags & _LEVEL_VALID else None)] if identity else ()

    def _nordic(self, interface: int, data: bytes, is_whole: bool) -> Heard:
        if data[6] not in _NORDIC_PACKET_EVENTS:
            return ()
        length, flags, channel, loss_db = struct.unpack_from("4B", data, 7)
        coded, passed = flags >> 4 & 7 == _CODED_PHY, bool(flags & _NORDIC_CRC_PASSED)
        identity = _advert(data[7 + length :], coded=coded, passed=passed)
        return [(identity, ble.CHANNELS_HZ.get(channel), float(-loss_db))] if identity else ()

    def _hci(self, interface: int, data: bytes, is_whole: bool) -> Heard:
        return self._hci_event(interface, data[1:]) if data[0] == _UART_EVENT else ()

    def _hci_monitor(self, interface: int, data: bytes, is_whole: bool) -> Heard:
        adapter, opcode = struct.unpack_from(">HH", data)
        return self._hci_event(interface << 16 | adapter, data[4:]) if opcode == _MONITOR_EVENT else ()

    def _hci_event(self, adapter: int, event: bytes) -> Heard:
        """An adapter reports only adverts whose CRC held, and does not say on which channel."""
        return [(identity, None, level_dbm) for identity, level_dbm in self._reports.read(adapter, event)]
