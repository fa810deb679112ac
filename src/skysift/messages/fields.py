"""Kinds of field that several messages have."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from skysift.core.identity import Identity

Fields: TypeAlias = dict[str, Any]
"""Some of an `Identity`'s fields, by name."""
Position: TypeAlias = tuple[float, float] | tuple[None, None]
HORIZONTAL_ERRORS_M = dict(
    enumerate((18520.0, 7408.0, 3704.0, 1852.0, 926.0, 555.6, 185.2, 92.6, 30.0, 10.0, 3.0, 1.0), 1)
)
VERTICAL_ERRORS_M = dict(enumerate((150.0, 45.0, 25.0, 10.0, 3.0, 1.0), 1))
"""By code, in both ASTM F3411 and GB 46750. Any other code means unknown."""
_MAKERS_BY_SERIAL = {"1581": "DJI", "1596": "Dronetag"}


def elements_in(data: bytes, length_bytes: int = 1) -> Iterator[tuple[int, bytes, bool]]:
    """Split a run of types, lengths and values. Give each type and value, and whether the value is all there."""
    at, size = 0, len(data)
    while (start := at + 1 + length_bytes) <= size:
        end = start + data[at + 1] + (data[at + 2] << 8 if length_bytes > 1 else 0)
        yield data[at], data[start:end], end <= size
        at = end


def write_element(kind: int, value: bytes, length_bytes: int = 1) -> bytes:
    """Write one of what `elements_in` reads."""
    return bytes([kind]) + len(value).to_bytes(length_bytes, "little") + value


def read_text(field: bytes) -> str | None:
    """Read up to the first NUL. What cannot be printed is replaced, since anyone can broadcast anything."""
    text = field.partition(b"\0")[0].decode(errors="replace")
    if not text.isprintable():
        text = "".join(character if character.isprintable() else "\ufffd" for character in text)
    return text.strip() or None


def read_serial(field: bytes) -> Fields:
    """Give an ANSI/CTA-2063 serial number, and its maker if the first four characters are a known code."""
    serial = read_text(field)
    maker = _MAKERS_BY_SERIAL.get((serial or "")[:4])
    return {"serial": serial, "maker": maker} if maker else {"serial": serial}


def write_text(text: str | None) -> bytes:
    """Encode a text, or nothing."""
    return (text or "").encode()


def read_position(latitude: int, longitude: int, counts_per_degree: float) -> Position:
    """Convert counts to degrees. Zeros mean that there is no fix, as does a place that is not on the globe."""
    north, east = latitude / counts_per_degree, longitude / counts_per_degree
    return (north, east) if (north or east) and -90 <= north <= 90 and -180 <= east <= 180 else (None, None)


def write_position(latitude: float | None, longitude: float | None, counts_per_degree: float) -> tuple[int, int]:
    """Convert degrees to counts."""

    def counts(degrees: float | None, most: int) -> int:
        limit = int(most * counts_per_degree)  # rounding up would leave the globe
        return max(-limit, min(round((degrees or 0) * counts_per_degree), limit))

    return counts(latitude, 90), counts(longitude, 180)


def read_address(field: bytes) -> str:
    """Write out a MAC or Bluetooth address."""
    return field.hex(":").upper()


def write_address(address: str | None) -> bytes:
    """Give an address's bytes. Without one, take one from the range that is never assigned to a maker."""
    return bytes.fromhex((address or "02:00:00:00:00:01").replace(":", ""))


def clamped(value: float, lowest: int, highest: int) -> int:
    """Round a value into a field's range."""
    return min(max(round(value), lowest), highest)


def read_altitude(counts: int, lowest_m: float = -1000) -> float | None:
    """Read half metres above `lowest_m`. Zero means unknown."""
    return counts / 2 + lowest_m if counts else None


def write_altitude(altitude_m: float | None, lowest_m: float = -1000) -> int:
    """Write what `read_altitude` reads."""
    return 0 if altitude_m is None else clamped(2 * (altitude_m - lowest_m), 1, 0xFFFF)


def error_code(errors_m: dict[int, float], error_m: float | None) -> int:
    """Give the code of the tightest accuracy that allows this error, or 0."""
    return max((code for code, most_m in errors_m.items() if error_m is not None and error_m <= most_m), default=0)


def ground_position(identity: Identity) -> tuple[float | None, float | None]:
    """Give the pilot's position, or else the take-off point, for a message that has room for only one."""
    if identity.operator_latitude is None:
        return identity.home_latitude, identity.home_longitude
    return identity.operator_latitude, identity.operator_longitude
