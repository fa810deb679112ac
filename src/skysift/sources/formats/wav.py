"""WAV and RF64 files, with I in the left channel and Q in the right.

Audio libraries believe the length in the header, stop at the first data chunk, and pass over the centre frequency.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from io import BufferedReader

import numpy as np

from skysift.core.errors import SkysiftError
from skysift.core.times import from_unix
from skysift.core.units import count_of
from skysift.sources.file import Blocks, File, from_blocks
from skysift.sources.formats.sidecars import as_text
from skysift.sources.metadata import FileMetadata
from skysift.sources.recording import is_radio_frequency

MAGIC = re.compile(rb"(RIFF|RF64|BW64)....WAVE", re.DOTALL)
MOST_CHUNKS = 400_000
_WRAP = 1 << 32
_UPPER_DRONE_BAND_HZ = range(5_645_000_000, 5_945_000_001)  # with the analog video channels
_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_FORMATS = {
    **{(_PCM, width): format for width, format in enumerate(("cu8", "cs16", "cs32", "cs32"), 1)},
    (_FLOAT, 4): "cf32",
    (_FLOAT, 8): "cf64",
}
_FOLLOWERS = (b"kiwi", b"data", b"auxi", b"LIST", b"id3 ", b"ID3 ", b"JUNK", b"PEAK", b"bext", b"cue ", b"fmt ")
_PLACEHOLDERS = (range(0x7FFF_0000, 0x8000_0001), range(0xFFFF_0000, _WRAP))  # what writers to a pipe put
_LARGEST_CHUNK_BYTES = 1 << 16
_HIGHEST_AUDIO_RATE_HZ = 48_000


def _data_length(stream: BufferedReader, start: int, stated: int, size: int, file_metadata: FileMetadata) -> int:
    """The stated length is believed only if the file ends there, or another chunk begins."""

    def is_an_end(length: int) -> bool:
        end = start + length + length % 2
        return size - end < 1 or (stream.seek(end) > 0 and stream.read(4) in _FOLLOWERS)

    there = size - start
    if stated > there:
        if not any(stated in span for span in _PLACEHOLDERS):
            file_metadata.lose(f"the last {count_of(stated - there, 'byte')} of its samples, which are cut off")
        return there
    wrapped = there - (there - stated) % _WRAP
    for length in dict.fromkeys((stated, wrapped)):
        if is_an_end(length):
            return length
    stream.seek(4)
    if stated and int.from_bytes(stream.read(4), "little") + 8 == size:
        return stated
    file_metadata.notes.append("its header was left unfinished, so the samples are read to the end of the file")
    return there


def _chunks(stream: BufferedReader, size: int, file_metadata: FileMetadata) -> Iterator[tuple[bytes, int, int]]:
    at, long_length = 12, 0
    for _ in range(MOST_CHUNKS):
        if at + 8 > size:
            return
        stream.seek(at)
        name, length = struct.unpack("<4sI", stream.read(8).ljust(8, b"\0"))
        if name == b"ds64":
            long_length = int.from_bytes(stream.read(16)[8:], "little")
        elif name == b"data":
            length = _data_length(stream, at + 8, long_length or length, size, file_metadata)
        elif not name.isascii() or not name.decode().isprintable():
            return
        yield name, at + 8, length
        at += 8 + length + length % 2
    raise SkysiftError(f"it has over {MOST_CHUNKS:,} chunks; split it")


def read_wav(file: File, file_metadata: FileMetadata) -> None:
    """Find the samples and settings in a WAV or RF64 file."""
    file_metadata.layers.append("WAV" if file.head.startswith(b"RIFF") else "RF64")
    size = file.measured_bytes()
    runs, found = [], dict[bytes, bytes]()
    with file.stream() as stream:
        for name, start, length in _chunks(stream, size, file_metadata):
            if name == b"data":
                runs.append((start, length))
            elif name in (b"fmt ", b"auxi") and name not in found:
                stream.seek(start)
                found[name] = stream.read(min(length, _LARGEST_CHUNK_BYTES))
    if len(layout := found.get(b"fmt ", b"")) < 16 or not runs:
        raise SkysiftError("its WAV header is cut off or damaged; copy it again")
    coding, tracks, rate_hz, _, _, bits = struct.unpack_from("<HHIIHH", layout)
    coding, width = int.from_bytes(layout[24:26], "little") if coding == _EXTENSIBLE else coding, -(-bits // 8)
    file_metadata.learn("its header", sample_rate_hz=float(rate_hz) or None, format=_FORMATS.get((coding, width)))
    _learn_from_auxi(found.get(b"auxi", b""), file_metadata)
    if (coding, width) not in _FORMATS or not tracks:
        raise SkysiftError(f"it holds compressed or unusual audio (coding {coding}, {bits} bits); record IQ")
    file_metadata.is_real = tracks % 2 == 1
    file_metadata.learn("its header", channels=tracks if file_metadata.is_real else tracks // 2)
    if file_metadata.is_real:
        file_metadata.refusal = f"it has {count_of(tracks, 'channel')}, so it is audio; record IQ, which has two"
    elif rate_hz <= _HIGHEST_AUDIO_RATE_HZ and file_metadata.given.sample_rate_hz is None and not file_metadata.refusal:
        file_metadata.refusal = (
            f"at {rate_hz:,} samples a second it is audio, or IQ at too low a rate for any drone's link; "
            "record IQ at 0.5 MS/s or more, or give the true rate like --rate 20M"
        )
    samples = replace(file, size_bytes=size).joined(runs)
    file_metadata.hold(_widened(samples) if width == 3 and file_metadata.value("format") == "cs32" else samples)


def _widened(file: File) -> File:
    """24-bit values in the top of 32."""

    def blocks() -> Blocks:
        for block in file.blocks(3 << 16):
            yield (np.ndarray(len(block) // 3, "<i4", block + b"\0", strides=(3,)) << 8).data

    return from_blocks(file.name, blocks, (file.size_bytes or 0) // 3 * 4)


def _learn_from_auxi(chunk: bytes, file_metadata: FileMetadata) -> None:
    if (text := as_text(chunk)).lstrip().startswith("<"):  # SDR Console
        stated = {key: float(value) for key, value in re.findall(r"""\b(\w+)=["'](\d{1,12}(?:\.\d*)?)["']""", text)}
        center_hz, start_time = stated.get("RadioCenterFreq") or None, from_unix(stated.get("UTCSeconds", 0))
        file_metadata.learn("its auxi chunk", center_hz=center_hz, start_time=start_time)
    elif len(chunk) >= 36:
        year, month, _, day, hour, minute, second, ms, stop_year, center_hz = struct.unpack_from("<9H14xI", chunk)
        named_time = file_metadata.value("start_time")
        _learn_center(center_hz, file_metadata)
        with suppress(ValueError):
            start_time = datetime(year, month, day, hour, minute, second, 1000 * ms, UTC)
            # SDRangel writes local time here, and no stop time.
            if abs((start_time - named_time).total_seconds()) <= 2 if named_time else stop_year:
                file_metadata.learn("its auxi chunk", start_time=start_time)


def _learn_center(stated_hz: int, file_metadata: FileMetadata) -> None:
    """It has 32 bits, which end at 4.29 GHz."""
    if (named_hz := file_metadata.value("center_hz") or 0) >= _WRAP:
        if abs((whole_hz := stated_hz + round((named_hz - stated_hz) / _WRAP) * _WRAP) - named_hz) <= 1000:
            file_metadata.learn("its name and auxi chunk", center_hz=float(whole_hz))
    elif not named_hz and stated_hz + _WRAP in _UPPER_DRONE_BAND_HZ:
        either = f"{stated_hz / 1e6:.10g} or {(stated_hz + _WRAP) / 1e6:.10g} MHz"
        file_metadata.lose(f"its centre, since its auxi chunk may mean {either}; give --center")
    elif is_radio_frequency(stated_hz):
        file_metadata.learn("its auxi chunk", center_hz=float(stated_hz))
