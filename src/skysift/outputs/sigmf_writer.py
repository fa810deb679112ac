"""Writing SigMF 1.2: metadata, pairs of files, and archives. Everything that skysift saves as SigMF comes this way."""

import hashlib
import io
import json
import tarfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from skysift.core.arrays import Array
from skysift.core.documents import check_crowding
from skysift.core.earth import Place
from skysift.core.errors import SkysiftError
from skysift.outputs.files import check_writable, replacing
from skysift.sources.formats.sigmf import DATA_SUFFIX, LARGEST_METADATA_BYTES, META_SUFFIX, datatype_name, whole_number
from skysift.sources.recording import SegmentStart

_SIGMF_VERSION = "1.2.0"
_EXTENSION = {"name": "skysift", "version": "2.0.0", "optional": True}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def unix_ns(moment: datetime) -> int:
    """Count the nanoseconds since 1970 exactly, which `datetime.timestamp` cannot."""
    return (moment - _EPOCH) // timedelta(microseconds=1) * 1000


def _datetime_text(time_ns: int) -> str:
    microseconds, rest_ns = divmod(time_ns, 1000)
    text = (_EPOCH + timedelta(microseconds=microseconds)).replace(tzinfo=None).isoformat(timespec="microseconds")
    return f"{text}{rest_ns:03d}Z" if rest_ns else f"{text}Z"


def _fields(core: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """Put each name in its namespace, and leave out what is unknown."""
    spaces = {"core": core, _EXTENSION["name"]: extra}
    return {f"{space}:{name}": value for space in spaces for name, value in spaces[space].items() if value is not None}


@dataclass(frozen=True)
class Capture:
    """A run of samples with no retune or gap in it. It lasts until the next one starts."""

    first_sample: int = 0
    """With several channels, one sample is one moment of them all."""
    center_hz: float | None = None
    time_ns: int | None = None
    """Of its first sample, in UTC, since 1970."""
    place: Place | None = None
    """Of the antenna."""
    altitude_m: float | None = None
    """Above the WGS 84 ellipsoid."""
    global_index: int | None = None
    """The radio's own count of its first sample, which shows how many were lost in a gap."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Fields of the `skysift:` namespace, by their bare names."""

    @classmethod
    def of(cls, segment: SegmentStart) -> Self:
        """Describe a segment of a recording."""
        return cls(segment.first_sample, segment.center_hz, segment.start_ns, global_index=segment.global_index)

    def to_dict(self) -> dict[str, Any]:
        """Give its SigMF fields."""
        altitude_m = [] if self.altitude_m is None else [self.altitude_m]
        point = self.place and [self.place.longitude, self.place.latitude, *altitude_m]  # GeoJSON's order
        core = {
            "sample_start": self.first_sample,
            "frequency": self.center_hz,
            "datetime": None if self.time_ns is None else _datetime_text(self.time_ns),
            "geolocation": point and {"type": "Point", "coordinates": point},
            "global_index": self.global_index,
        }
        return _fields(core, self.extra)


@dataclass(frozen=True)
class Annotation:
    """A label on a run of samples, or on a band of them."""

    first_sample: int
    sample_count: int
    label: str
    edges_hz: tuple[float, float] | None = None
    """Radio frequencies, or offsets if the capture has no centre."""
    comment: str | None = None
    generator: str | None = None
    """The program that made the label. A person's label has none."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Fields of the `skysift:` namespace, by their bare names."""

    def to_dict(self) -> dict[str, Any]:
        """Give its SigMF fields."""
        lower_hz, upper_hz = self.edges_hz or (None, None)
        core = {
            "sample_start": self.first_sample,
            "sample_count": self.sample_count,
            "freq_lower_edge": lower_hz,
            "freq_upper_edge": upper_hz,
            "label": self.label,
            "comment": self.comment,
            "generator": self.generator,
        }
        return _fields(core, self.extra)


@dataclass
class Metadata:
    """All that describes a file of complex samples."""

    stored_type: np.dtype[Any]
    """Of I, and of Q."""
    sample_rate_hz: float
    recorder: str | None = None
    description: str | None = None
    channels: int = 1
    hardware: str | None = None
    captures: list[Capture] = field(default_factory=list)
    annotations: list[Annotation] = field(default_factory=list)
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Global fields of the `skysift:` namespace, by their bare names."""

    def to_dict(self) -> dict[str, Any]:
        """Give the SigMF document. Of two captures that start at one sample, the later stands."""
        is_extended = self.extra or any(one.extra for one in self.captures) or any(o.extra for o in self.annotations)
        core = {
            "datatype": datatype_name(self.stored_type),
            "sample_rate": self.sample_rate_hz,
            "version": _SIGMF_VERSION,
            "num_channels": self.channels if self.channels > 1 else None,
            "extensions": [_EXTENSION] if is_extended else None,
            "recorder": self.recorder,
            "hw": self.hardware,
            "description": self.description,
        }
        captures = {one.first_sample: one for one in self.captures}
        return {
            "global": _fields(core, self.extra),
            "captures": [captures[first].to_dict() for first in sorted(captures)],
            "annotations": [one.to_dict() for one in self.annotations],
        }


def _encoded(document: dict[str, Any]) -> bytes:
    annotations = sorted(document["annotations"], key=lambda one: whole_number(one, "core:sample_start"))
    content = json.dumps(document | {"annotations": annotations}, indent=1).encode() + b"\n"
    check_crowding(content)
    if len(content) > LARGEST_METADATA_BYTES:
        raise SkysiftError("the annotations would make it too large to open; split the recording")
    return content


def write_document(path: Path, document: dict[str, Any]) -> None:
    """Replace a metadata file, unless the result would be too large to read back."""
    with replacing(path) as file:
        file.write(_encoded(document))


def pair_paths(stem: Path) -> tuple[Path, Path]:
    """Name the metadata file and the data file of a recording. The stem may end like either, or like an archive."""
    stem = stem.with_suffix("") if stem.suffix in (META_SUFFIX, DATA_SUFFIX, ".sigmf") else stem
    return Path(f"{stem}{META_SUFFIX}"), Path(f"{stem}{DATA_SUFFIX}")


class SampleWriter:
    """Appends samples to a data file, and counts them."""

    def __init__(self, file: BinaryIO, metadata: Metadata) -> None:
        self._file, self._metadata = file, metadata
        self.sample_count = 0

    def write(self, samples: Array) -> None:
        """Append samples: by time, then by channel if there are several, then I and Q unless they are complex."""
        values = np.ascontiguousarray(samples)
        values = values.view(values.real.dtype).astype(self._metadata.stored_type, casting="same_kind", copy=False)
        self.sample_count += len(values.reshape(-1, 2 * self._metadata.channels))
        self._file.write(values.data)


@contextmanager
def writing_pair(stem: Path, metadata: Metadata) -> Iterator[SampleWriter]:
    """Write a data file and then its metadata, which may be added to meanwhile. An exception leaves neither."""
    meta_path, data_path = pair_paths(stem)
    check_writable(meta_path)
    with replacing(data_path) as file:
        yield SampleWriter(file, metadata)
    write_document(meta_path, metadata.to_dict())


def archive_bytes(name: str, metadata: Metadata, samples: Array) -> bytes:
    """Pack one recording as a SigMF archive, with a checksum of its samples."""
    SampleWriter(data := io.BytesIO(), metadata).write(samples)
    document, packed = metadata.to_dict(), io.BytesIO()
    document["global"]["core:sha512"] = hashlib.sha512(data.getvalue()).hexdigest()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for suffix, content in ((META_SUFFIX, _encoded(document)), (DATA_SUFFIX, data.getvalue())):
            member = tarfile.TarInfo(f"{name}/{name}{suffix}")
            member.size, member.mtime = len(content), int(time.time())
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()
