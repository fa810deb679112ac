"""How a text file lays out its samples, told from its first lines."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from skysift.core.errors import SkysiftError

LAYOUT_BYTES = 1 << 14
_LONGEST_HEADING = 500
_FEWEST_ROWS = 12  # that rise, for a column to be taken for an index or a time
_WORD = re.compile(rb"^\s*[#%]|^[,;]\s*0[,;]\s*1\s*$|[a-df-z]", re.IGNORECASE)  # pandas names columns 0 and 1
_NOT_FINITE = re.compile(rb"\b(nan|inf)\b", re.IGNORECASE)
_NUMBER = re.compile(rb"[-+]?\d+([.,]\d*)?(e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(rb"[-+]?[1-9]\d{0,2}\.\d{3}")
_TITLES = [
    re.compile(rb"(.*[\W_])?(" + words + rb")([\W_\d].*)?", re.IGNORECASE)
    for words in (b"i|re|real|in.?phase", b"q|im|imag|imaginary|quadrature")
]
_SEPARATORS = "its numbers may have thousands separators; save them without"


class Layout(NamedTuple):
    """Where I and Q stand in a table of text."""

    heading_bytes: int
    columns: int
    """After `tidied`; 0 for one line of any length."""
    picked: list[int] | None = None
    translation: bytes | None = None
    """To commas between numbers, and points within them."""
    has_quotes: bool = False
    named: tuple[str, int, int] | None = None
    """The delimiter and the places of I and Q, in a table whose other columns may hold anything."""


def _cells(line: bytes) -> list[bytes]:
    return [cell.strip(b'"#% \r\n') for cell in re.split(rb"[,;\t]", line.rstrip(b",;\t\r\n"))]


def _is_heading(line: bytes) -> bool:
    """A row with a damaged value is none."""
    line = line.replace(b'"', b"").rstrip(b",;\t\r\n")
    if not re.search(rb"\d|nan", line, re.IGNORECASE):
        return len(line) < _LONGEST_HEADING
    is_row = len(cells := _cells(line)) == 2 and _NUMBER.fullmatch(cells[1]) and line[:2] not in (b"# ", b"% ")
    return bool(_WORD.search(_NOT_FINITE.sub(b"", line)) and not is_row and len(line) < _LONGEST_HEADING)


def _places(line: bytes) -> list[list[int]]:
    """Of the titles that mean I, and those that mean Q."""
    cells = _cells(line) if len(line) < _LONGEST_HEADING else []
    return [[at for at, cell in enumerate(cells) if title.fullmatch(cell)] for title in _TITLES]


def _rises(column: list[bytes]) -> bool:
    try:
        return len(column) >= _FEWEST_ROWS and all(a < b for a, b in pairwise(map(float, column)))
    except ValueError:
        return False


def _translation(body: bytes) -> bytes | None:
    if not (b";" in body or (b"\t" in body and re.search(rb"\d,\d", body))):
        return None
    translation = bytes.maketrans(b";,", b",.")
    numbers = body.translate(translation).replace(b",", b" ").split()[:-1]
    pointed = [one for one in numbers if b"." in one]
    if (b"," in body and b"." in body) or (0 < len(pointed) < len(numbers) and all(map(_THOUSANDS.fullmatch, pointed))):
        raise SkysiftError(_SEPARATORS)
    return translation


def layout_of(head: bytes, channels: int) -> Layout:
    """Work out a table's heading and columns from its first bytes."""
    lines = head[:LAYOUT_BYTES].splitlines(keepends=True)
    first = next((index for index, line in enumerate(lines) if not _is_heading(line)), len(lines))
    titled = next((at for at in reversed(range(first)) if all(_places(lines[at]))), None)
    i, q = _places(lines[titled]) if titled is not None else ([], [])
    is_named = titled is not None and channels == len(i) == len(q) == 1 and i != q
    if is_named and titled is not None and len(_cells(lines[titled])) > 2:
        delimiter = max(";\t,", key=lambda one: lines[titled].count(one.encode()))
        return Layout(sum(map(len, lines[: titled + 1])), 2, named=(delimiter, i[0], q[0]))
    first = 0 if first == len(lines) > _FEWEST_ROWS else first  # so that the parser says what is wrong
    translation = _translation(body := b"".join(lines[first:]).replace(b'"', b""))
    texts = [line for line in body.translate(translation).splitlines() if line.strip(b", \t")]
    rows = [line.replace(b",", b" ").split() for line in texts]
    columns, picked = len(rows[0]) if len(rows) > 1 else 0, None
    if columns == 1 and (texts[0].rstrip().endswith(b",") or (first and any(_places(lines[first - 1])))):
        raise SkysiftError("it has only one of I and Q, so it is real-valued; give both")
    if is_named and columns == 2 and max(i + q) == 1:
        picked = None if i == [0] else [1, 0]
    elif columns > 1 and _rises([row[0] for row in rows[:-1]]):
        picked = list(range(1, columns))
    if columns > 1 and len(picked or range(columns)) != 2 * channels:
        raise SkysiftError(
            "it is a table, not samples; give one line of I and Q in turn, two columns, or columns headed I and Q"
            + (f", or add --channels {columns // 2}" if columns % 2 == 0 and not picked else "")
        )
    return Layout(sum(map(len, lines[:first])), columns, picked, translation, b'"' in head)


def tidied(pieces: Iterable[bytes], layout: Layout) -> Iterator[bytes]:
    """The text after the headings, as bare numbers and commas."""
    if layout.named:
        yield from _two_columns(pieces, *layout.named)
        return
    for piece in pieces:
        if layout.has_quotes and not layout.translation and re.search(rb'"[-+]?\d+,\d', piece):
            raise SkysiftError(_SEPARATORS)
        yield piece.translate(layout.translation, b'"') if layout.has_quotes or layout.translation else piece


def _two_columns(pieces: Iterable[bytes], delimiter: str, i: int, q: int) -> Iterator[bytes]:
    def reduced(text: bytes) -> bytes:
        try:
            rows = csv.reader((line.decode("latin-1") for line in text.splitlines()), delimiter=delimiter)
            pairs = "".join(f"{' '.join(row[i : i + 1] + row[q : q + 1])}\n" for row in rows)
        except csv.Error as error:
            raise SkysiftError(f"it is no table ({error}); save it again") from None
        if delimiter == "," and "," in pairs:
            raise SkysiftError(_SEPARATORS)
        return pairs.replace(",", ".").encode("latin-1")

    rest = b""
    for piece in pieces:
        text = rest + piece
        cut = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
        if len(rest := text[cut:]) > LAYOUT_BYTES:
            raise SkysiftError(f"it has a row of over {LAYOUT_BYTES:,} characters; save only I and Q")
        yield reduced(text[:cut])
    yield reduced(rest).rstrip()
