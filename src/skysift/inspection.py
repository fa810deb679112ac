"""What a file holds, where each value came from, and whether a scan would take it."""

import json
import math
import os
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from skysift.core.arrays import Array
from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.events import SCHEMA_VERSION
from skysift.core.times import from_unix
from skysift.sources.captures.packets import PacketCapture, is_packet_capture
from skysift.sources.formats.raw import read_stored
from skysift.sources.levels import level_of, step_of
from skysift.sources.metadata import FileMetadata, Given
from skysift.sources.opening import optional_hz, recording_from
from skysift.sources.options import FileOptions, check_option_names, start_of
from skysift.sources.recording import Recording
from skysift.sources.validation import SampleValidator

_PIECES, _PIECE_SAMPLES = 32, 1 << 16
_AMPLE_S, _AMPLE_SAMPLES = 1e-3, 8192  # together, far more than a scan needs


@dataclass(frozen=True)
class FileInfo:
    """What is unknown is None."""

    path: str
    kind: str | None = None
    format: str | None = None
    """It begins with r if the samples are real-valued."""
    sample_rate_hz: float | None = None
    center_hz: float | None = None
    """Of the first capture, as the time is."""
    start_time: datetime | None = None
    channels: int | None = None
    origins: dict[str, str] = field(default_factory=dict)
    """Where each of the five values above came from."""
    capture_count: int | None = None
    sample_count: int | None = None
    packet_count: int | None = None
    duration_s: float | None = None
    level_dbfs: float | None = None
    """Without the DC. A tone at full scale, which for floats is 1, has 0."""
    peak_dbfs: float | None = None
    clipped_share: float | None = None
    dc_dbfs: float | None = None
    dc_i: float | None = None
    """With `dc_q`, as a share of full scale."""
    dc_q: float | None = None
    measured_samples: int | None = None
    notes: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    refusal: str | None = None
    """Why `scan` would refuse it."""

    def to_dict(self) -> dict[str, Any]:
        values = {one.name: getattr(self, one.name) for one in fields(self)}
        start_time = self.start_time and self.start_time.isoformat(timespec="microseconds").replace("+00:00", "Z")
        return {"schema_version": SCHEMA_VERSION, **values, "start_time": start_time}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)


def info(path: str | os.PathLike[str], **options: Unpack[FileOptions]) -> FileInfo:
    """Describe a recording or packet capture as far as can be. Only a file that cannot be read at all raises.

    >>> import skysift
    >>> found = skysift.info(skysift.write_scene(skysift.Scene([], 20e6, 0.001), "quiet"))
    >>> found.sample_count, found.origins["sample_rate_hz"], found.refusal
    (20000, 'its SigMF metadata', None)
    """
    check_option_names(options, FileOptions.__annotations__)
    rate_hz, center_hz = optional_hz(options.get("sample_rate_hz")), optional_hz(options.get("center_hz"))
    given: dict[str, Any] = {key: value for key, value in options.items() if key in Given._fields}
    file_metadata = FileMetadata(Path(path), Given(**given)._replace(sample_rate_hz=rate_hz, center_hz=center_hz))
    file_metadata.learn("--start-time", start_time=start_of(options))
    is_packets = not options.get("format") and is_packet_capture(Path(path))
    with blamed_on(path):
        return _of_packets(Path(path), file_metadata) if is_packets else _of_samples(Path(path), file_metadata)


def _of_packets(path: Path, file_metadata: FileMetadata) -> FileInfo:
    with path.open("rb") as stream:
        capture, refusal, count = PacketCapture(stream), None, 0
        capture.is_finished = True
        try:
            count = sum(1 for _ in capture.broadcasts())
        except SkysiftError as error:
            refusal = str(error)
    first_s = capture.first_s
    file_metadata.learn("its first packet", start_time=from_unix(first_s or 0))
    return FileInfo(
        str(path),
        "packet capture",
        start_time=file_metadata.value("start_time"),
        origins={key: fact.origin for key, fact in file_metadata.facts.items() if key == "start_time"},
        packet_count=capture.packet_count,
        duration_s=None if first_s is None else capture.timeline.now_s,
        notes=(f"drone broadcasts among its packets: {count:,}",),
        skipped=capture.skipped,
        refusal=refusal,
    )


def _of_samples(path: Path, file_metadata: FileMetadata) -> FileInfo:
    recording, refusal, pieces, count = None, None, list[Array](), None
    try:
        recording = recording_from(path, file_metadata)
    except SkysiftError as error:
        refusal = str(error)
    try:
        if file_metadata.samples and file_metadata.stored is not None:
            file_metadata.pick_channel()
            pieces, count = _pieces(file_metadata)
            _vet(pieces, file_metadata, is_whole=sum(map(len, pieces)) / 2 == count)
            if recording and count and count < _AMPLE_S * recording.sample_rate_hz + _AMPLE_SAMPLES:
                _check_length(recording, count)
    except SkysiftError as error:
        refusal = refusal or str(error)
    rate_hz, format = file_metadata.value("sample_rate_hz"), file_metadata.value("format")
    described = FileInfo(
        str(path),
        " in ".join(reversed(file_metadata.layers)) or None,
        f"r{format[1:]}" if file_metadata.is_real and format else format,
        rate_hz,
        file_metadata.value("center_hz"),
        file_metadata.value("start_time"),
        file_metadata.value("channels"),
        {key: fact.origin for key, fact in file_metadata.facts.items()},
        len(file_metadata.segments),
        count,
        duration_s=count / rate_hz if count is not None and rate_hz and rate_hz >= 1 else None,
        notes=tuple(dict.fromkeys(file_metadata.notes)),
        skipped=tuple(file_metadata.skipped),
        refusal=refusal,
    )
    return _with_levels(described, np.concatenate(pieces), file_metadata) if any(map(len, pieces)) else described


def _pieces(file_metadata: FileMetadata) -> tuple[list[Array], int | None]:
    """Spread over the file if it can be jumped about in, or else from its start. And its length, if that is known."""
    assert file_metadata.samples
    count, pieces = file_metadata.sample_count, []
    stride = max(_PIECE_SAMPLES, (count or 0) // _PIECES if file_metadata.samples.place else 0)
    with file_metadata.samples.open() as read_at:
        for first in range(0, _PIECES * stride, stride):
            buffer = np.empty(_PIECE_SAMPLES * file_metadata.frame_bytes, np.uint8)
            pieces.append(values := read_stored(file_metadata, read_at, first, buffer))
            if (read := len(values) // (1 if file_metadata.is_real else 2)) < _PIECE_SAMPLES:
                return pieces, first + read
    return pieces, count


def _check_length(recording: Recording, count: int) -> None:
    from skysift.pipeline.engine import Engine
    from skysift.pipeline.settings import Options
    from skysift.pipeline.track_stage import TrackStage  # loads Numba

    with Engine(recording.sample_rate_hz, recording.stored_type, Options(""), TrackStage(None), None) as engine:
        engine.sample_count = count
        engine.refuse_if_unusable()


def _vet(pieces: list[Array], file_metadata: FileMetadata, *, is_whole: bool) -> None:
    if not (file_metadata.is_real or file_metadata.given.as_is):
        validator = SampleValidator(is_typed=file_metadata.is_typed)
        for piece in pieces:
            validator.add(piece, is_last=is_whole and piece is pieces[-1])


def _with_levels(described: FileInfo, values: Array, file_metadata: FileMetadata) -> FileInfo:
    def dbfs(share: float) -> float | None:
        return round(20 * math.log10(share), 1) if share else None

    step = step_of(values.dtype)
    with np.errstate(invalid="ignore"):
        rows = values.reshape(-1, 1 if file_metadata.is_real else 2)
        finite = np.isfinite(rows[:, 0]) & np.isfinite(rows[:, -1])
        level = level_of(
            rows, 1 / file_metadata.full_scale if file_metadata.full_scale and values.dtype.kind == "i" else step
        )
    bad_share = 1 - np.count_nonzero(finite) / len(rows)
    return replace(
        described,
        level_dbfs=level.dbfs,
        peak_dbfs=dbfs(level.peak),
        clipped_share=round(level.clipped, 6),
        dc_dbfs=dbfs(abs(level.dc)),
        dc_i=level.dc.real,
        dc_q=level.dc.imag,
        measured_samples=len(rows),
        notes=described.notes
        + ((f"{100 * bad_share:.2g}% of the samples measured are not finite",) if bad_share else ()),
    )
