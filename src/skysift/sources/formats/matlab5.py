"""MAT files up to v7, by MathWorks' "MAT-File Format". SciPy would load a whole variable, up to 2 GB, at once."""

import math
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from io import BufferedReader
from itertools import islice
from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Array
from skysift.core.errors import SkysiftError
from skysift.sources.archives import inflated
from skysift.sources.file import BLOCK_BYTES, Blocks, File, from_blocks
from skysift.sources.formats.variables import MOST_VARIABLES, Variable, flat_lane, paired, read_variables, squeezed
from skysift.sources.metadata import FileMetadata

MAGIC = b"MATLAB 5.0"
_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_ELEMENT_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_CLASS_TYPES = dict(enumerate(("f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), 6))
_CELL, _STRUCT = 1, 2
_IS_COMPLEX, _IS_LOGICAL = 0x800, 0x200
_DEEPEST = 4
_MOST_CELLS = 64
_LONGEST_NAMES_BYTES = 1 << 16
_DAMAGED = "it is a damaged MAT file; copy or save it again"


class _Element(NamedTuple):
    kind: int
    start: int
    length: int
    end: int


def _element(stream: BufferedReader, at: int, order: str) -> _Element:
    stream.seek(at)
    if len(tag := stream.read(8)) < 8:
        raise EOFError
    kind, length = struct.unpack(f"{order}II", tag)
    if kind >> 16:  # up to four bytes fit in the tag
        return _Element(kind & 0xFFFF, at + 4, kind >> 16, at + 8)
    return _Element(kind, at + 8, length, at + 8 + length + (0 if kind == _COMPRESSED else -length % 8))


def _inflated(file: File) -> Blocks:
    with suppress(EOFError):  # what is missing is counted when the samples end early
        yield from inflated(file)


def _numeric(file: File, at: int, order: str, name: str, shape: tuple[int, ...], flags: int) -> Variable:
    stored = np.dtype(_CLASS_TYPES[flags & 0xFF])

    def part(index: int, *, is_imaginary: bool) -> Iterator[Array]:
        """MATLAB saves whole numbers in the narrowest type that holds them, whatever their class."""
        with file.stream() as stream:
            try:
                element = _element(stream, at, order)
                element = _element(stream, element.end, order) if is_imaginary else element
            except EOFError:
                raise SkysiftError("it is cut off before its imaginary parts begin; copy it again") from None
            item = np.dtype(order + _ELEMENT_TYPES.get(element.kind, "V3"))
            if item.kind == "V" or element.length != math.prod(shape) * item.itemsize:
                raise SkysiftError(_DAMAGED)
            stream.seek(element.start)
            # From the same stream, so that what is compressed is not unpacked once more to get here.
            rest = from_blocks(file.name, lambda: (block for block in iter(partial(stream.read, BLOCK_BYTES), b"")))
            for block in flat_lane(rest.part(0, element.length), item, shape, index):
                with np.errstate(all="ignore"):
                    values = block.astype(stored, copy=False)
                yield values

    def lane(index: int) -> Iterator[Array]:
        real = part(index, is_imaginary=False)
        return paired(real, part(index, is_imaginary=True), stored) if flags & _IS_COMPLEX else real

    return Variable(name, shape, stored, bool(flags & _IS_COMPLEX), lane)


def _in_matrix(file: File, stream: BufferedReader, at: int, order: str, path: str, depth: int) -> Iterator[Variable]:
    def take() -> bytes:
        nonlocal at
        element = _element(stream, at, order)
        stream.seek(element.start)
        at = element.end
        return stream.read(min(element.length, _LONGEST_NAMES_BYTES))

    def numbers(content: bytes) -> list[int]:
        return [int(one) for one in np.frombuffer(content, f"{order}u4", len(content) // 4)[:32]] or [0]

    matrix = _element(stream, at, order)
    if matrix.kind != _MATRIX or not matrix.length:
        return
    at = matrix.start
    flags, shape, name = numbers(take())[0], squeezed(numbers(take())[::-1]), path + take().decode("latin-1")
    if flags & 0xFF in _CLASS_TYPES and not flags & _IS_LOGICAL and name:
        yield _numeric(file, at, order, name, shape, flags)
    inner: list[str] = []
    if flags & 0xFF == _STRUCT and not shape:
        width, names = max(1, numbers(take())[0]), take().decode("latin-1")
        inner = ["." + names[first : first + width].partition("\0")[0] for first in range(0, len(names), width)]
    elif flags & 0xFF == _CELL and math.prod(shape) <= _MOST_CELLS:
        inner = [f"{{{number + 1}}}" for number in range(math.prod(shape))]
    for field in inner if depth < _DEEPEST else ():
        if at < matrix.end:
            end = _element(stream, at, order).end
            yield from _in_matrix(file, stream, at, order, name + field, depth + 1)
            at = end


def _variables(file: File) -> Iterator[Variable]:
    order, at = "<" if file.head[126:128] == b"IM" else ">", _HEADER_BYTES
    with file.stream() as stream:
        try:
            for _ in range(MOST_VARIABLES):
                element = _element(stream, at, order)
                if element.kind == _COMPRESSED:
                    content = from_blocks(file.name, partial(_inflated, file.part(element.start, element.length)))
                    with content.stream() as inner:
                        yield from _in_matrix(content, inner, 0, order, "", 0)
                else:
                    yield from _in_matrix(file, stream, at, order, "", 0)
                at = element.end
        except EOFError:
            return


def read_matlab5(file: File, file_metadata: FileMetadata) -> None:
    """Find the samples and settings in a MAT file of version 5."""
    file_metadata.layers.append("MAT v5")
    read_variables(file, list(islice(_variables(file), MOST_VARIABLES)), file_metadata)
