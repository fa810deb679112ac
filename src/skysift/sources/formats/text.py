"""Samples as text: one line of I and Q in turn, as DroneRF has them, or a row for each sample, as bladeRF does."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import numpy as np

from skysift.core.arrays import Array, Complex, Floats, Ints
from skysift.core.errors import SkysiftError
from skysift.dsp.jit import kernel
from skysift.sources.file import Blocks, File, from_blocks
from skysift.sources.formats.tables import LAYOUT_BYTES, layout_of, tidied
from skysift.sources.metadata import FileMetadata

_LONGEST_NUMBER = 64
_COMMA, _NEWLINE, _RETURN, _SPACE, _MINUS, _PLUS, _POINT, _ZERO, _LETTER_E = b",\n\r -+.0e"
_NAN, _INF = (int.from_bytes(word) for word in (b"nan", b"inf"))
_ON_LINE, _COMMAS, _LINE = range(3)
_NOT_A_NUMBER, _RAGGED = 1, 2


@kernel
def _parse(text: Array, columns: int, state: Ints, out: Floats) -> tuple[int, int, int]:
    """The count of numbers, the bytes read and any fault. The text ends with a separator, which stops each loop."""
    at, size, count = np.uint64(0), np.uint64(len(text)), 0
    one = np.uint64(1)
    on_line, commas = state[_ON_LINE], state[_COMMAS]
    while at < size:
        byte = text[at]
        if byte == _COMMA:
            commas, at = commas + 1, at + one
            continue
        if byte <= _SPACE and byte != 0:
            if byte == _NEWLINE or byte == _RETURN:  # noqa: SIM109 - quicker to compile
                if columns and on_line and on_line != columns:
                    return count, int(at), _RAGGED
                on_line, commas = 0, 0
                state[_LINE] += byte == _NEWLINE
            at += one
            continue
        if commas > min(1, on_line):
            return count, int(at), _NOT_A_NUMBER
        first, sign = at, 1 - 2 * (byte == _MINUS)
        at += np.uint64((byte == _MINUS) | (byte == _PLUS))
        digits_from, value = at, 0.0
        while 0 <= text[at] - np.int64(_ZERO) < 10:
            value, at = 10 * value + (text[at] - np.int64(_ZERO)), at + one
        digits = at - digits_from
        if text[at] == _POINT:
            place, at = 0.1, at + one
            while 0 <= text[at] - np.int64(_ZERO) < 10:
                if text[at] != _ZERO:
                    value += place * (text[at] - np.int64(_ZERO))
                place, at, digits = 0.1 * place, at + one, one
        if text[at] | 32 == _LETTER_E:
            at += one
            exponent, exponent_sign = 0.0, 1 - 2 * (text[at] == _MINUS)
            at += np.uint64((text[at] == _MINUS) | (text[at] == _PLUS))
            digits *= np.uint64(0 <= text[at] - np.int64(_ZERO) < 10)
            while 0 <= text[at] - np.int64(_ZERO) < 10:
                exponent, at = 10 * exponent + (text[at] - np.int64(_ZERO)), at + one
            value *= 10.0 ** (exponent_sign * exponent)
        if digits == 0:
            word, at = np.int64(0), digits_from
            while text[at] > _ZERO and at - digits_from < 4:
                word, at = 256 * word + (np.int64(text[at]) | 32), at + one
            value, digits = np.nan, np.uint64(word == _NAN or word == _INF)  # noqa: SIM109
        if digits == 0 or not (text[at] == _COMMA or text[at] <= _SPACE):
            return count, int(first), _NOT_A_NUMBER
        out[count] = sign * value
        count, on_line, commas = count + 1, on_line + 1, 0
    state[_ON_LINE], state[_COMMAS] = on_line, commas
    return count, int(at), 0


def _in_ascii(blocks: Iterable[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Enough of the text to tell its layout, and the rest."""
    head, rest = b"", iter(blocks)
    while len(head) < 2 * LAYOUT_BYTES and (block := next(rest, None)) is not None:
        head += block
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        rest = (text.encode() for text in codecs.iterdecode(chain([head], rest), "utf-16", "replace"))
        head = next(rest, b"")
    return head.removeprefix(codecs.BOM_UTF8), rest


def _whole_numbers(blocks: Iterable[bytes], on_cut: Callable[[], None]) -> Iterator[bytes]:
    """The same text, cut only after a separator."""
    rest = b""
    for block in blocks:
        text = rest + block
        tail = max(0, len(text) - _LONGEST_NUMBER)
        cut = max(text.rfind(separator, tail) for separator in b",\n\r\t ") + 1
        if tail and not cut:
            yield text + b"?\n"  # no number is so long, so let the parser say where the text goes wrong
        yield text[:cut]
        rest = text[cut:]
    if re.fullmatch(rb"[-+.]+|[-+.\d]+[eE][-+]?", rest):
        on_cut()
    else:
        yield rest + b" "


def _values(blocks: Iterable[bytes], channels: int, on_loss: Callable[[str], None]) -> Iterator[Floats]:
    def on_cut() -> None:
        on_loss("the last sample, which is cut off")

    head, rest = _in_ascii(blocks)
    layout = layout_of(head, channels)
    pieces = tidied(chain([head[layout.heading_bytes :]], rest), layout)
    state, width = np.array([0, 0, 1 + head.count(b"\n", 0, layout.heading_bytes)]), max(2 * channels, layout.columns)
    done, spare = 0, np.empty(0, np.float32)
    for text in _whole_numbers(pieces, on_cut):
        values = np.empty(len(text) // 2 + 1 + width, np.float32)
        values[: len(spare)] = spare
        count, at, fault = _parse(np.frombuffer(text, np.uint8), layout.columns, state, values[len(spare) :])
        done += count
        if fault == _RAGGED:
            raise SkysiftError(f"line {state[_LINE]:,} has not {layout.columns} values as the first has; mend it")
        if fault:
            found = text[max(0, at - 1) : at + 20].lstrip().partition(b"\n")[0].decode(errors="replace")
            raise SkysiftError(
                f"value {done + 1:,} is not a number ({found!r}, line {state[_LINE]:,}); it must hold numbers only"
            )
        count += len(spare)
        rows, spare = values[: count - count % width], values[count - count % width : count]
        yield rows.reshape(-1, width).take(layout.picked, axis=1).ravel() if layout.picked else rows
    if len(spare):
        on_cut()


def parse_samples(blocks: Iterable[bytes]) -> Iterator[Complex]:
    """Samples from text in pieces."""
    return (values.view(np.complex64) for values in _values(blocks, 1, lambda _: None))


def read_text(file: File, file_metadata: FileMetadata) -> None:
    """Find the samples in a table of text."""

    def blocks() -> Blocks:
        return (
            values.view(np.uint8).data
            for values in _values(file.blocks(), file_metadata.interleaved, file_metadata.lose)
        )

    if re.search(rb"(?i)sample_rate\s*=", file.head) and file.suffix == ".txt" and file.head.count(b"\n") < 20:
        raise SkysiftError("it is text that gives the settings of a recording; name the file of samples beside it")
    file_metadata.layers.append("text")
    file_metadata.hold_typed("its being text", from_blocks(file.name, blocks), np.dtype(np.float32))
    file_metadata.interleaved = file_metadata.given.channels or 1
    layout_of(_in_ascii(file.blocks(LAYOUT_BYTES))[0], file_metadata.interleaved)  # a table needs no rate
