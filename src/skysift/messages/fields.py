"""Kinds of field that several messages have."""

from typing import TypeAlias

from skysift.core.identity import Identity

Position: TypeAlias = tuple[float, float] | tuple[None, None]
HORIZONTAL_ERRORS_M = dict(
    enumerate((18520.0, 7408.0, 3704.0, 1852.0, 926.0, 555.6, 185.2, 92.6, 30.0, 10.0, 3.0, 1.0), 1)
)
VERTICAL_ERRORS_M = dict(enumerate((150.0, 45.0, 25.0, 10.0, 3.0, 1.0), 1))
"""By code, in both ASTM F3411 and GB 46750. Any other code means unknown."""


def read_text(field: bytes) -> str | None:
    """Up to the first NUL. What cannot be printed is replaced, since anyone can broadcast anything."""
    text = field.partition(b"\0")[0].decode(errors="replace")
    if not text.isprintable():
        text = "".join(letter if letter.isprintable() else "\ufffd" for letter in text)
    return text.strip() or None


def write_text(text: str | None) -> bytes:
    return (text or "").encode()


def read_position(latitude: int, longitude: int, counts_per_degree: float) -> Position:
    """Zeros mean that there is no fix, as does a place that is not on the globe."""
    degrees = round(latitude / counts_per_degree, 7), round(longitude / counts_per_degree, 7)
    return degrees if any(degrees) and abs(degrees[0]) <= 90 and abs(degrees[1]) <= 180 else (None, None)


def write_position(latitude: float | None, longitude: float | None, counts_per_degree: float) -> tuple[int, int]:
    def counts(degrees: float | None, most: int) -> int:
        limit = int(most * counts_per_degree)  # rounding up would leave the globe
        return max(-limit, min(round((degrees or 0) * counts_per_degree), limit))

    return counts(latitude, 90), counts(longitude, 180)


def read_address(field: bytes) -> str:
    return field.hex(":").upper()


def write_address(address: str | None) -> bytes:
    """Without one, an address from the range that is never assigned to a maker."""
    return bytes.fromhex((address or "02:00:00:00:00:01").replace(":", ""))


def clamped(value: float, lowest: int, highest: int) -> int:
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
