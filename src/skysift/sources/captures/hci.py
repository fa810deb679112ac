"""Adverts as an ordinary Bluetooth adapter reports them to its host. Layout: the Core Specification, 4.E, 7.7.65."""

import struct
from collections.abc import Iterator

from skysift.core.identity import Identity
from skysift.messages import ble

_LOW_ENERGY_EVENT, _REPORT, _EXTENDED_REPORT = 0x3E, 0x02, 0x0D
_REPORT_HEAD = struct.Struct("<2x6sB")
_EXTENDED_HEAD = struct.Struct("<HB6s2xBxb9xB")
_IS_LEGACY, _DATA_STATUS, _MORE_TO_COME = 0x10, 0x60, 0x20
_ANONYMOUS = 0xFF
_NO_LEVEL = 127
_LONGEST_DATA_BYTES = 1650  # the specification's limit
_MOST_UNFINISHED = 256  # an adapter follows only a few adverts at once, so more are lost ends


class AdvertReports:
    """Reads HCI events, and joins the pieces of an advert that is too long for one."""

    def __init__(self) -> None:
        self._unfinished: dict[tuple[int, bytes, int], bytes] = {}

    def read(self, adapter: int, event: bytes) -> Iterator[tuple[Identity, float | None]]:
        """Give each identity in an event, with its level in dBm. A cut-off event raises `struct.error`."""
        if len(event) < 4 or event[0] != _LOW_ENERGY_EVENT or event[2] not in (_REPORT, _EXTENDED_REPORT):
            return
        at = 4
        for _ in range(event[3]):
            if event[2] == _REPORT:
                sender, length = _REPORT_HEAD.unpack_from(event, at)
                data, level_dbm = struct.unpack_from(f"{length}sb", event, at + _REPORT_HEAD.size)
                at, kind = at + _REPORT_HEAD.size + length + 1, _IS_LEGACY
            else:
                kind, address_type, sender, set_id, level_dbm, length = _EXTENDED_HEAD.unpack_from(event, at)
                (data,) = struct.unpack_from(f"{length}s", event, at + _EXTENDED_HEAD.size)
                at, sender = at + _EXTENDED_HEAD.size + length, b"" if address_type == _ANONYMOUS else sender
                data = self._joined((adapter, sender, set_id), data, is_last=kind & _DATA_STATUS != _MORE_TO_COME)
            if identity := ble.parse_data(data, sender, is_extended=not kind & _IS_LEGACY):
                yield identity, None if level_dbm == _NO_LEVEL else float(level_dbm)

    def _joined(self, key: tuple[int, bytes, int], piece: bytes, *, is_last: bool) -> bytes:
        data = self._unfinished.pop(key, b"") + piece
        if is_last or len(data) > _LONGEST_DATA_BYTES:
            return data
        if len(self._unfinished) == _MOST_UNFINISHED:
            del self._unfinished[next(iter(self._unfinished))]
        self._unfinished[key] = data
        return b""
