"""One way to open any source."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np

from skysift.core.arrays import Array
from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.units import parse_hz
from skysift.sources.arrays import open_arrays
from skysift.sources.file import File
from skysift.sources.formats.raw import note_spare_bytes, open_reader
from skysift.sources.kinds import describe, locate
from skysift.sources.metadata import FileMetadata, Given
from skysift.sources.recording import Recording, SegmentStart, required_rate
from skysift.sources.sample_types import FORMATS
from skysift.sources.validation import JUDGED_VALUES, likely_format

Source: TypeAlias = str | os.PathLike[str] | Array | Iterable[Array] | Recording


def open_recording(
    source: Source,
    *,
    sample_rate_hz: float | str | None = None,
    center_hz: float | str | None = None,
    format: str | None = None,
    channel: int | None = None,
    channels: int | None = None,
    variable: str | None = None,
    as_is: bool = False,
) -> Recording:
    """Open a file, an array, or an iterable of arrays. A value given here wins over the source's own.

    >>> import numpy, skysift
    >>> skysift.open_recording(numpy.zeros(2000, "complex64"), sample_rate_hz="20M", center_hz="2.44G")
    <Recording: 100 µs at 20 MS/s, centre 2440 MHz>
    """
    rate, center = optional_hz(sample_rate_hz), optional_hz(center_hz)
    if isinstance(source, Recording):
        return _overruled(source, rate, center)
    if isinstance(source, str | os.PathLike):
        with blamed_on(source):
            return open_file(Path(source), Given(rate, center, format, channel, channels, variable, as_is))
    if not isinstance(source, Iterable):
        kind = type(source).__name__
        raise TypeError(f"a {kind} is not a source; give a path, an array, or a Recording such as scene.recording()")
    if rate is None:
        raise SkysiftError("an array's sample rate is unknown; give it like sample_rate_hz=20e6")
    return open_arrays(np.asarray(source) if hasattr(source, "__array__") else source, rate, center)


def _overruled(recording: Recording, rate_hz: float | None, center_hz: float | None) -> Recording:
    if rate_hz is not None:
        recording = replace(recording, sample_rate_hz=rate_hz)
    if center_hz is not None:
        recording = replace(recording, segments=tuple(replace(one, center_hz=center_hz) for one in recording.segments))
    return recording


def optional_hz(value: float | str | None) -> float | None:
    """Parse a frequency that may be absent."""
    return None if value is None else parse_hz(value)


def open_file(source: Path | File, given: Given) -> Recording:
    """Open a file of any known format as a recording."""
    file_metadata = FileMetadata(Path(source.name) if isinstance(source, File) else source, given)
    return recording_from(source, file_metadata)


def recording_from(source: Path | File, file_metadata: FileMetadata) -> Recording:
    """Open a file. `file_metadata` keeps what was found, even if the file is refused."""
    try:
        describe(source if isinstance(source, File) else locate(source, file_metadata), file_metadata)
    except SkysiftError:
        if not file_metadata.refusal:
            raise
    if file_metadata.refusal:
        raise SkysiftError(file_metadata.refusal)
    samples, stored, rate = file_metadata.samples, file_metadata.stored, file_metadata.facts.get("sample_rate_hz")
    assert samples
    if samples.size_bytes == 0:
        raise SkysiftError("it holds no samples")
    if stored is None:
        raise SkysiftError(_unknown_type(samples) + ("" if rate else ", and the sample rate like --rate 20M"))
    channel = file_metadata.pick_channel()
    if rate and not rate.is_given and rate.value < file_metadata.given.lowest_rate_hz:
        raise SkysiftError(
            f"its rate of {rate.value:,.10g} samples a second, from {rate.origin}, is too low for any drone's link; "
            "record at 0.5 MS/s or more, or give the true rate like --rate 20M"
        )
    note_spare_bytes(file_metadata, samples.size_bytes or 0)
    return Recording(
        required_rate(rate.value if rate else None),
        stored,
        file_metadata.sample_count,
        partial(open_reader, file_metadata),
        _segments(file_metadata),
        file_metadata.path,
        samples.place[1] if samples.place else 0,
        file_metadata.meta_path,
        file_metadata.skipped,
        channel=channel,
        channels=file_metadata.value("channels") or 1,
        is_bare=samples.place is not None,
        place=file_metadata.place,
        altitude_m=file_metadata.altitude_m,
        lowest_rate_hz=file_metadata.given.lowest_rate_hz,
    )


def _unknown_type(samples: File) -> str:
    likely = None if samples.is_pipe else likely_format(next(samples.blocks(8 * JUDGED_VALUES), b""))
    advice = f"{likely}, which its values look like" if likely else "|".join(FORMATS)
    return f"its name does not give the sample type; add --format {advice}"


def _segments(file_metadata: FileMetadata) -> tuple[SegmentStart, ...]:
    first, *later = file_metadata.segments
    # A capture that gives no centre beside one that does was tuned to somewhere unknown.
    is_one_center = file_metadata.given.center_hz is not None or all(
        one.center_hz is None for one in file_metadata.segments
    )
    segments = (replace(first, start_time=file_metadata.value("start_time")), *later)
    return tuple(replace(one, center_hz=file_metadata.value("center_hz")) if is_one_center else one for one in segments)
