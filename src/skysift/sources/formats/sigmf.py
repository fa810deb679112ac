"""SigMF recordings: JSON metadata beside a file of bare samples."""

import json
import math
import operator
import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from skysift.core.clips import MOST_CLIP_SAMPLES, Clip, Excerpt
from skysift.core.documents import check_crowding
from skysift.core.earth import Place, place_of
from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.times import from_unix
from skysift.core.units import parse_hz
from skysift.sources.archives import COMPRESSED_SUFFIXES, compression_of, decompressed
from skysift.sources.file import File, folded, from_blocks, on_disk
from skysift.sources.formats.clip import Playback
from skysift.sources.metadata import Fact, FileMetadata
from skysift.sources.recording import LOWEST_RATE_HZ, SegmentStart
from skysift.sources.sample_types import stored_type
from skysift.sources.signatures import refuse_if_foreign

META_SUFFIX = ".sigmf-meta"
DATA_SUFFIX = ".sigmf-data"
LARGEST_METADATA_BYTES = 64 << 20
MOST_CAPTURES = 500_000
_NANOSECONDS = re.compile(r":\d\d[.,]\d{6}(\d{1,3})", re.ASCII)
_HIGHEST_M = 100e3
_DATATYPE = re.compile(r"(?P<domain>[cr])(?P<type>(?:f16|f32|f64|[iu](?:8|16|32))(?:_le|_be)?)")


def read_metadata(source: Path | File) -> dict[str, Any]:
    """The metadata, with `global` sure to be an object, and `captures` and `annotations` lists of objects."""
    file = on_disk(source) if isinstance(source, Path) else source
    name, content = file.name.name, file.whole(LARGEST_METADATA_BYTES)
    with blamed_on(name):
        check_crowding(content)
    try:
        metadata = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise SkysiftError(f"{name} is not valid JSON: {error}") from None
    if not isinstance(metadata, dict) or not isinstance(metadata.get("global"), dict):
        raise SkysiftError(f'{name} is not SigMF: it has no "global" object')
    for section in ("captures", "annotations"):
        entries = metadata.get(section) or []
        metadata[section] = entries = [entries] if isinstance(entries, dict) else entries
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise SkysiftError(f'"{section}" in {name} must be a list of objects')
    if len(metadata["captures"]) > MOST_CAPTURES:
        raise SkysiftError(f"{name} has over {MOST_CAPTURES:,} captures; split it")
    return metadata


def number(entry: dict[str, Any], *keys: str) -> float | None:
    """The first of these fields that is there, which cannot be negative."""
    key = next((key for key in keys if entry.get(key) not in (None, "")), None)
    if key is None:
        return None
    if isinstance(value := entry[key], str):
        with suppress(SkysiftError):
            value = parse_hz(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 2**62:
        raise SkysiftError(f"{key} is {value!r:.40}; it must be a number, 0 or more")
    return float(value)


def whole_number(entry: dict[str, Any], key: str) -> int:
    """Read an integer field, which is 0 if it is absent."""
    return int(number(entry, key) or 0)


def datatype_name(stored: np.dtype[Any]) -> str:
    """Give SigMF's name for complex samples of a type."""
    order = {"<": "_le", ">": "_be", "|": ""}[stored.str[0]]
    return f"c{stored.kind}{8 * stored.itemsize}{order}"


def frame_bytes_of(header: dict[str, Any]) -> int | None:
    """Of one sample of every channel, if the type is one of SigMF's."""
    if not (match := _datatype(header)):
        return None
    value_count = (2 if match["domain"] == "c" else 1) * (whole_number(header, "core:num_channels") or 1)
    return value_count * stored_type(f"c{match['type']}").itemsize


def _datatype(header: dict[str, Any]) -> re.Match[str] | None:
    return _DATATYPE.fullmatch(str(header.get("core:datatype")).strip().lower())


def center_of(capture: dict[str, Any], header: dict[str, Any]) -> float | None:
    """Give a capture's centre frequency, or else the whole recording's."""
    keys = ("core:frequency", "core:center_frequency")
    return number(capture, *keys) or number(header, *keys) or None


def capture_starts(metadata: dict[str, Any]) -> list[int]:
    """SDRangel gives each capture's length instead."""
    starts, following = [], 0
    for capture in metadata["captures"] or [{}]:
        stated = number(capture, "core:sample_start")
        starts.append(following if stated is None else int(stated))
        following = starts[-1] + whole_number(capture, "core:length")
    return starts


def _dataset(header: dict[str, Any]) -> str | None:
    """The specification allows only a file in the same folder."""
    return PureWindowsPath(str(header.get("core:dataset") or "")).name.replace("\0", "") or None


def dataset_name(meta: File) -> str | None:
    """Give the name of the data file, if the metadata states one."""
    return _dataset(read_metadata(decompressed(meta))["global"])


def _beside(file: File, name: str) -> File | None:
    return next(filter(None, (file.beside(name + suffix) for suffix in ("", *COMPRESSED_SUFFIXES))), None)


def metadata_of(data: File) -> File | None:
    """What describes these samples: the other half of a pair, metadata that names them, or JSON of the same form."""
    if data.suffix == DATA_SUFFIX:
        return _beside(data, data.name.stem + META_SUFFIX)
    with suppress(SkysiftError):
        meta = data.beside(data.name.stem + META_SUFFIX)
        if meta and folded(dataset_name(meta) or "") == folded(data.name.name):
            return meta
        meta = data.beside(f"{data.name.stem}.json")
        if meta and "core:datatype" in read_metadata(meta)["global"]:
            return meta
    return None


def samples_of(meta: File) -> File | None:
    """A pair that was renamed still names its old samples."""
    names = filter(None, (dataset_name(meta), meta.name.stem + DATA_SUFFIX))
    return next(filter(None, (_beside(meta, name) for name in names)), None)


def _stated_time(capture: dict[str, Any]) -> datetime | None:
    stated = capture.get("core:datetime")
    with suppress(ValueError, OverflowError):
        if isinstance(stated, int | float) and (time := from_unix(stated)):
            return time
        if isinstance(stated, str) and ":" in stated:  # a date alone is no time
            time = datetime.fromisoformat(stated.strip().upper().replace(" UTC", "Z"))
            if 1970 <= time.year < 3000:
                return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    return None


def _capture_time(capture: dict[str, Any], file_metadata: FileMetadata) -> datetime | None:
    time, note = _stated_time(capture), "core:datetime is no time, so it is not used"
    if not time and capture.get("core:datetime") and note not in file_metadata.notes:
        file_metadata.notes.append(note)
    return time


def _segment(first: int, capture: dict[str, Any], header: dict[str, Any], file_metadata: FileMetadata) -> SegmentStart:
    digits, index = _NANOSECONDS.search(str(capture.get("core:datetime"))), capture.get("core:global_index")
    extra_ns = int(digits[1].ljust(3, "0")) if digits else 0
    index = index if type(index) is int and 0 <= index < 2**63 else None
    return SegmentStart(first, center_of(capture, header), _capture_time(capture, file_metadata), extra_ns, index)


def _geolocation(entries: list[dict[str, Any]], file_metadata: FileMetadata) -> tuple[Place | None, float | None]:
    """The first that is given. It is a GeoJSON point: longitude, latitude, and perhaps the altitude."""
    if (point := next(filter(None, (one.get("core:geolocation") for one in entries)), None)) is None:
        return None, None
    match point:
        case {"coordinates": [int() | float() as longitude, int() | float() as latitude, *rest]} if place := place_of(
            latitude, longitude
        ):
            has_altitude = rest and isinstance(rest[0], int | float) and abs(rest[0]) < _HIGHEST_M
            return place, float(rest[0]) if has_altitude else None
    file_metadata.notes.append("core:geolocation is no point on the Earth, so it is not used")
    return None, None


def _signed(entry: dict[str, Any], key: str, default: float) -> float:
    if not isinstance(value := entry.get(key, default), int | float) or not abs(value) < 1e12:
        raise SkysiftError(f"{key} is {value!r:.40}; it must be a number")
    return float(value)


def read_moments(metadata: dict[str, Any], data: File, alert_id: str = "") -> list[Clip]:
    """What a clip holds. Each capture is an excerpt. Format 1 had one moment, and none of the `skysift:` fields."""
    header, captures, starts = metadata["global"], metadata["captures"], capture_starts(metadata)
    rate_hz, match = number(header, "core:sample_rate") or 0, _datatype(header)
    if not match or rate_hz < LOWEST_RATE_HZ or data.measured_bytes() > 8 * MOST_CLIP_SAMPLES:
        raise SkysiftError("its type, rate or length is not a clip's; copy it again")
    content, stored = b"".join(data.blocks()), stored_type(f"c{match['type']}")
    values = np.frombuffer(content, stored, len(content) // (2 * stored.itemsize) * 2).astype(np.float32)
    samples = np.nan_to_num(values).view(np.complex64)
    labels = {whole_number(one, "core:sample_start"): one for one in metadata["annotations"]}
    moments: dict[str, list[Excerpt]] = {}
    for capture, start, end in zip(captures, starts, [*starts[1:], len(samples)], strict=False):
        label, own = labels.get(start, {}), samples[start:end]
        edges_hz = (_signed(label, f"core:freq_{side}_edge", 0) for side in ("upper", "lower"))
        if 0 < (energy := float(np.vdot(own, own).real)) < math.inf:
            excerpt = Excerpt(
                own * np.float32(math.sqrt(np.count_nonzero(own) / energy)),
                str(label.get("core:label", "unknown")),
                number(capture, "core:frequency"),
                abs(operator.sub(*edges_hz)) or rate_hz,
                _signed(capture, "skysift:start_s", 2 * start / rate_hz),
                _stated_time(capture),
                _signed(capture, "skysift:offset_hz", 0),
                _signed(capture, "skysift:snr_db", Excerpt.snr_db),
                capture.get("skysift:named") is True,
            )
            moments.setdefault(str(capture.get("skysift:moment", "first")), []).append(excerpt)
    if not moments:
        raise SkysiftError("it holds no samples")
    return [Clip(alert_id, rate_hz, tuple(excerpts), moment) for moment, excerpts in moments.items()]


def _play_back(metadata: dict[str, Any], data: File, file_metadata: FileMetadata) -> None:
    playback, origin = Playback(read_moments(metadata, data)), "its playback"
    file_metadata.layers.append("clip")
    file_metadata.notes.append(
        "it is a clip, whose bursts are played back in made-up noise; --as-is reads them end to end"
    )
    file_metadata.segments, file_metadata.meta_path, file_metadata.interleaved = tuple(playback.segments), None, 1
    for key in ("sample_rate_hz", "center_hz", "start_time"):
        value = playback.sample_rate_hz if key == "sample_rate_hz" else getattr(playback.segments[0], key)
        if value and not file_metadata.facts.get(key, Fact(None, origin)).is_given:
            file_metadata.facts[key] = Fact(value, origin)
    played = from_blocks(data.name, playback.blocks, 8 * playback.sample_count)
    file_metadata.hold_typed(origin, played, np.dtype(np.float32))


def _learn_layout(header: dict[str, Any], origin: str, file_metadata: FileMetadata) -> None:
    datatype, channels = header.get("core:datatype"), whole_number(header, "core:num_channels") or 1
    match = _datatype(header)
    if not match and not file_metadata.given.format:
        raise SkysiftError(f"core:datatype {datatype!r:.40} is not a SigMF type; give the type with --format")
    if match and match["domain"] == "r":
        if file_metadata.given.format:
            channels = max(1, channels // 2)
        else:
            file_metadata.is_real, file_metadata.refusal = True, f"its samples are real-valued ({datatype}); record IQ"
    file_metadata.learn(origin, format=f"c{match['type']}" if match else None, channels=channels)
    if header.get("sdrangel:rx_bits") == 24 and file_metadata.value("format") == "cs32":
        file_metadata.full_scale = 2.0**23


def _learn_rate(entries: list[dict[str, Any]], origin: str, file_metadata: FileMetadata) -> None:
    try:
        rates_hz = {number(one, "core:sample_rate", "sdrangel:sample_rate") for one in entries} - {None, 0}
        if len(rates_hz) > 1:
            raise SkysiftError("its captures have different sample rates; save each on its own")
        file_metadata.learn(origin, sample_rate_hz=rates_hz.pop() if rates_hz else None)
    except SkysiftError:
        if file_metadata.given.sample_rate_hz is None:
            raise


def read_sigmf(meta: File, data: File | None, file_metadata: FileMetadata) -> None:
    """Take a recording's settings and segments from its SigMF metadata."""
    metadata, origin = read_metadata(decompressed(meta)), "its SigMF metadata"
    file_metadata.layers.append("SigMF")
    file_metadata.meta_path = meta.place[0] if meta.place and meta.suffix == META_SUFFIX else None
    header, captures = metadata["global"], metadata["captures"] or [{}]
    _learn_rate([header, *captures], origin, file_metadata)
    offset, segments, header_bytes = whole_number(header, "core:offset"), {}, {}
    for start, capture in zip(capture_starts(metadata), captures, strict=True):
        first = max(0, start - offset)
        segments[first] = _segment(first, capture, header, file_metadata)
        header_bytes[first] = whole_number(capture, "core:header_bytes")
    segments.setdefault(0, replace(segments[min(segments)], first_sample=0, start_time=None, global_index=None))
    file_metadata.place, file_metadata.altitude_m = _geolocation([*captures, header], file_metadata)
    file_metadata.segments = tuple(segments[first] for first in sorted(segments))
    file_metadata.learn(origin, center_hz=segments[0].center_hz, start_time=segments[0].start_time)
    _learn_layout(header, origin, file_metadata)
    if data is None:
        name = _dataset(header) or meta.name.stem + DATA_SUFFIX
        raise SkysiftError(f"its samples are missing; put {name!r} beside it")
    file_metadata.layers += filter(None, [compression_of(data)])
    refuse_if_foreign((data := decompressed(data, file_metadata.lose)).head)
    file_metadata.hold(data)
    file_metadata.hold(
        _without_headers(data, header_bytes, whole_number(header, "core:trailing_bytes"), file_metadata.frame_bytes)
    )
    if file_metadata.sample_count and max(segments) > file_metadata.sample_count:
        file_metadata.lose("the last captures in its metadata, whose samples are cut off")
    if "skysift:moment" in captures[0] and not file_metadata.given.as_is:
        _play_back(metadata, data, file_metadata)


def _without_headers(data: File, header_bytes: dict[int, int], trailing_bytes: int, frame_bytes: int) -> File:
    if trailing_bytes:
        data = data.part(0, max(0, data.measured_bytes() - trailing_bytes))
    runs, at, done = [], 0, 0
    for first, length in sorted(header_bytes.items()):
        if length:
            runs += [(at, (first - done) * frame_bytes)] if first else []
            at, done = at + (first - done) * frame_bytes + length, first
    return data.joined(runs, and_from=at)
