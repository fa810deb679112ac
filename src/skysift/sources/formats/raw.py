"""Bare interleaved samples, which is what every kind of file comes down to."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from skysift.core.arrays import Array, Interleaved
from skysift.core.units import count_of
from skysift.sources.file import ReadAt
from skysift.sources.metadata import FileMetadata
from skysift.sources.recording import ReadInto
from skysift.sources.sample_types import convert
from skysift.sources.validation import SampleValidator

FORMAT_BY_SUFFIX = {
    **dict.fromkeys((".cf32", ".fc32", ".cfile", ".complex"), "cf32"),
    **dict.fromkeys((".cf64", ".fc64"), "cf64"),
    # URH counts the bits of I and Q together.
    **dict.fromkeys((".cs16", ".sc16", ".ci16", ".c16", ".s16", ".sc16q11", ".complex32s"), "cs16"),
    **dict.fromkeys((".cs8", ".sc8", ".ci8", ".c8", ".s8", ".complex16s"), "cs8"),
    **dict.fromkeys((".cu8", ".u8", ".complex16u"), "cu8"),
    **dict.fromkeys((".cu16", ".u16", ".complex32u"), "cu16"),
    **dict.fromkeys((".cs32", ".ci32", ".s32"), "cs32"),
}
_BYTES_AT_ONCE = 1 << 18  # converted while they are in the cache


def note_spare_bytes(file_metadata: FileMetadata, size_bytes: int) -> None:
    """Note the bytes at a file's end that make no whole sample."""
    if spare_bytes := size_bytes % file_metadata.frame_bytes:
        file_metadata.lose(f"{count_of(spare_bytes, 'byte')} at the end, short of a whole sample")


def read_stored(file_metadata: FileMetadata, read_at: ReadAt, first_sample: int, buffer: Array) -> Array:
    """The chosen channel's values, as they are stored. The buffer is of bytes, for whole samples of every channel."""
    frame_bytes, channels = file_metadata.frame_bytes, file_metadata.interleaved
    count = read_at(first_sample * frame_bytes, buffer.data)
    note_spare_bytes(file_metadata, count)
    frames = buffer[: count - count % frame_bytes]
    if channels > 1:
        frames = frames.view(f"V{frame_bytes // channels}")[file_metadata.given.channel or 0 :: channels].copy()
    return frames.view(np.dtype(file_metadata.stored))


@contextmanager
def open_reader(file_metadata: FileMetadata) -> Iterator[ReadInto]:
    """Open a file's samples, and give the function that reads and checks the next of them."""
    stored, frame_bytes, sample_count = file_metadata.stored, file_metadata.frame_bytes, file_metadata.sample_count
    assert file_metadata.samples and stored is not None
    validator = None if file_metadata.given.as_is else SampleValidator(is_typed=file_metadata.is_typed)
    scratch, at = np.empty(_BYTES_AT_ONCE // frame_bytes * frame_bytes, np.uint8), 0

    def read_into(out: Interleaved) -> int:
        nonlocal at
        is_direct, first, has_ended = out.dtype == stored and file_metadata.interleaved == 1, at, False
        while len(rest := out[2 * (at - first) :]) > 1 and not has_ended:
            buffer = (rest.view(np.uint8) if is_direct else scratch)[: len(rest) // 2 * frame_bytes]
            values = read_stored(file_metadata, read_at, at, buffer)
            if not is_direct:
                convert(values, rest[: len(values)])
            at += len(values) // 2
            has_ended = len(values) // 2 < len(buffer) // frame_bytes or at == sample_count
            if validator:
                validator.add(values, is_last=has_ended)
        return at - first

    with file_metadata.samples.open() as read_at:
        yield read_into
