"""Kinds of field that several messages have."""

from typing import TypeAlias

Position: TypeAlias = tuple[float, float] | tuple[None, None]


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
