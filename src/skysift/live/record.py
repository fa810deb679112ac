"""Saves labelled samples with their place and time, laid out as `train` reads them."""

import math
import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from skysift.core.arrays import Array
from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.units import count_of, format_seconds
from skysift.live.addresses import LiveSource, SourceAddress, address_of, parse_duration
from skysift.live.radios.opening import open_pipe, open_radio
from skysift.live.radios.reader import Block, RadioReader
from skysift.live.radios.sample_queue import SampleQueue
from skysift.live.radios.schedule import Schedule
from skysift.live.radios.throughput import STALLED_AFTER_S
from skysift.models.labels import UNKNOWN, tidy_label
from skysift.outputs.sigmf_writer import Annotation, Capture, Metadata, pair_paths, writing_pair
from skysift.site.site import Site
from skysift.sources.levels import Meter
from skysift.sources.metadata import FileMetadata, Given
from skysift.sources.opening import Source, open_recording, optional_hz, recording_from
from skysift.sources.sample_types import working_type

_USUAL_DURATION_S = 5.0  # eight DroneID periods, and 200 MB of a HackRF's samples
_GIVE_UP_AFTER_S = 2.5 * STALLED_AFTER_S
_SAMPLES_AT_ONCE = 1 << 18  # about a radio's block
_PIECES_A_LEVEL = 64  # about half a second


@dataclass(frozen=True)
class Recorded:
    """What `record` saved."""

    path: Path
    """Of the metadata."""
    label: str
    duration_s: float
    warnings: tuple[str, ...]


class _Input(NamedTuple):
    rate_hz: float
    stored: np.dtype[Any]
    pieces: Iterator[Array | Capture]
    """Samples, with a `Capture` before each run of them. Its `first_sample` is not used."""
    is_live: bool
    channel_count: int = 1
    warnings: Sequence[str] = ()
    overruled: Sequence[str] = ()
    """A sentence for each value that a file states and a flag replaces."""
    skipped: Sequence[str] = ()


def record(
    source: LiveSource,
    label: str,
    *,
    folder: str | os.PathLike[str] = "recordings",
    duration_s: float | str | None = None,
    sample_rate_hz: float | str | None = None,
    center_hz: float | str | None = None,
    format: str | None = None,
    channel: int | None = None,
    channels: int | None = None,
    variable: str | None = None,
    as_is: bool = False,
    gain_db: float | str | None = None,
    antenna: str | None = None,
    site: str | os.PathLike[str] | Site | None = None,
    stop: threading.Event | None = None,
) -> Recorded:
    """Save a source as `folder/label/TIME.sigmf-*`: 5 s of a radio by default, or all of a file or pipe.

    The `site` gives the antenna's place, and with `antennas` asks a radio for a channel for each.
    Setting `stop` ends it early, and keeps what there is.
    """
    label, address, stop = _checked(label), address_of(source), stop or threading.Event()
    has_an_end = address.kind in ("file", "pipe")
    most_s = parse_duration(_USUAL_DURATION_S if duration_s is None and not has_an_end else duration_s)
    if isinstance(site, str | os.PathLike):
        from skysift.site.loading import load_site

        site = load_site(site)
    site = site or Site()
    options = {"sample_rate_hz": sample_rate_hz, "center_hz": center_hz, "format": format, "as_is": as_is}
    options |= {"channel": channel, "channels": channels}
    opening = (
        _from_file(address, options | {"variable": variable})
        if address.kind == "file"
        else _from_radio(address, options | {"gain_db": gain_db, "antenna": antenna}, len(site.antennas) or 1, stop)
    )
    with opening as taken:
        with blamed_on(place := Path(folder, label)):
            place.mkdir(parents=True, exist_ok=True)
            needed_bytes = most_s * taken.rate_hz * 2 * taken.channel_count * taken.stored.itemsize
            if not has_an_end and needed_bytes > shutil.disk_usage(place).free:
                raise SkysiftError(f"it has no room for {needed_bytes / 1e9:,.1f} GB; shorten --duration")
        with _new_stem(place) as stem:
            return _write(taken, stem, label, site, most_s, stop)


@contextmanager
def _new_stem(place: Path) -> Iterator[Path]:
    """A name that no recording has. A hidden file keeps it from other runs until the recording is in place."""
    name = f"{datetime.now(UTC):%Y-%m-%dT%H%M%SZ}"
    for number in count(1):
        stem = place / (f"{name}-{number}" if number > 1 else name)
        claim = place / f".{stem.name}.claim"
        with blamed_on(place):
            try:
                claim.touch(exist_ok=False)
            except FileExistsError:
                continue
        try:
            if not any(place.glob(f"{stem.name}.*")):
                yield stem
                return
        finally:
            claim.unlink()


def _checked(label: str) -> str:
    """It becomes a folder's name, so it must be one."""
    parts = [part.strip() for part in label.strip().strip("/").split("/")]
    is_a_name = all(part and part.isprintable() and part[0] != "." and not set(part) & set("\\:") for part in parts)
    if not is_a_name or len(parts) > 2 or tidy_label("/".join(parts)) == UNKNOWN:
        raise SkysiftError(f"{label[:40]!r} is not a label; write it like mavic-3, mavic-3/hovering or background")
    return tidy_label("/".join(parts))


@contextmanager
def _from_file(address: SourceAddress, options: dict[str, Any]) -> Iterator[_Input]:
    if isinstance(path := address.target, str | os.PathLike):
        in_hz: dict[str, Any] = {name: optional_hz(options[name]) for name in ("sample_rate_hz", "center_hz")}
        with blamed_on(path):
            recording = recording_from(Path(path), file_metadata := FileMetadata(Path(path), Given(**options | in_hz)))
        overruled = [f"{Path(path).name}: {note}" for note in file_metadata.notes if ", but --" in note]
    else:
        recording, overruled = open_recording(cast(Source, path), **options), []
    values = np.empty(2 * _SAMPLES_AT_ONCE, working_type(recording.stored_type))

    def pieces() -> Iterator[Array | Capture]:
        ends = [*(one.first_sample for one in recording.segments[1:]), recording.sample_count or math.inf]
        with blamed_on(recording.path), recording.open() as read_into:
            for segment, end in zip(recording.segments, ends, strict=True):
                yield replace(Capture.of(segment), place=recording.place, altitude_m=recording.altitude_m)
                left = end - segment.first_sample
                while left > 0 and (read := read_into(values[: 2 * int(min(left, _SAMPLES_AT_ONCE))])):
                    left -= read
                    yield values[: 2 * read].reshape(-1, 2)

    yield _Input(
        recording.sample_rate_hz, values.dtype, pieces(), False, overruled=overruled, skipped=recording.skipped
    )


@contextmanager
def _from_radio(
    address: SourceAddress, options: dict[str, Any], channel_count: int, stop: threading.Event
) -> Iterator[_Input]:
    if address.kind == "sensors":
        raise SkysiftError("other sensors send events, not samples; record at the sensor")
    with ExitStack() as stack:
        pipe = open_pipe(address, stack) if address.kind == "pipe" else None
        opened = open_radio(address, options, pipe, channel_count=channel_count)
        radio, done = opened.radio, threading.Event()
        if radio.reach and opened.center_hz is None:
            with closing(radio):
                raise SkysiftError(f"{address.name}: a recording stays on one channel; give it like --center 2.44G")
        # One gain throughout, or a model would learn its steps.
        gain_db = radio.gains.usual_db if opened.gain_db is None and radio.gains else opened.gain_db
        reader = RadioReader(radio, Schedule(opened.center_hz, radio.sample_rate_hz), gain_db, done)
        sample_queue = SampleQueue(radio.sample_rate_hz)

        def pieces() -> Iterator[Array | Capture]:
            last: Block | None = None
            first_run = None
            for block in sample_queue.blocks():
                if stop.is_set():
                    return
                if block is None:
                    if radio.may_drop and (reader.lost or reader.waited_s > _GIVE_UP_AFTER_S):
                        return
                    continue
                first_run = block.run if first_run is None else first_run
                if not (last and _joins(last, block)):
                    # After a loss of unknown length the count is an estimate, so it is left out.
                    index = block.sample_index if block.run == first_run else None
                    yield Capture(0, block.center_hz, block.time_ns, global_index=index, extra={"clock": block.clock})
                yield block.samples if block.channels is None else block.channels.swapaxes(0, 1)
                last = block

        stack.enter_context(sample_queue.filled_from(reader))
        stack.callback(done.set)
        yield _Input(radio.sample_rate_hz, radio.stored_type, pieces(), True, radio.channel_count, radio.warnings)


def _joins(last: Block, block: Block) -> bool:
    return (last.run, last.sample_index + len(last.samples)) == (block.run, block.sample_index)


def _write(taken: _Input, stem: Path, label: str, site: Site, most_s: float, stop: threading.Event) -> Recorded:
    description = ". ".join(taken.overruled) or None
    metadata = Metadata(taken.stored, taken.rate_hz, "skysift record", description, taken.channel_count)
    meter, most = Meter(taken.stored), round(most_s * taken.rate_hz, 0)
    faults = {*taken.overruled, *taken.warnings}

    def note_level() -> None:
        if (level := meter.read()) and level.is_saturated:
            faults.add("Its samples clip; record it again with less gain")
        elif level and level.is_silent:
            faults.add("Some of it holds not even noise; record it again with more gain")

    with writing_pair(stem, metadata) as writer:
        for number, piece in enumerate(taken.pieces, 1):
            if isinstance(piece, Capture):
                if site.sensor:
                    piece = replace(piece, place=site.sensor, altitude_m=site.sensor_altitude_m)
                metadata.captures.append(replace(piece, first_sample=writer.sample_count))
                continue
            piece = piece[: int(min(len(piece), most - writer.sample_count))]
            writer.write(piece)
            meter.add(piece.reshape(-1, 2))
            if number % _PIECES_A_LEVEL == 0:
                note_level()
            if writer.sample_count >= most or stop.is_set():
                break
        if not (written := writer.sample_count):
            raise SkysiftError("no samples came; check the source with `skysift check`")
        if clocks := {one.extra["clock"] for one in metadata.captures if "clock" in one.extra}:
            metadata.extra = {"clock": clocks.pop() if len(clocks) == 1 else "free"}
        metadata.annotations.append(Annotation(0, written, label))
    note_level()
    (meta_path, _), captures = pair_paths(stem), {one.first_sample for one in metadata.captures}
    faults.update(f"Skipped: {what}" for what in taken.skipped)
    if taken.is_live and len(captures) > 1:
        faults.add(f"It has {count_of(len(captures) - 1, 'gap')}; lower --rate, or use a faster disk")
    if taken.is_live and written < most < math.inf and not stop.is_set():
        faults.add(f"The source stopped before {format_seconds(most_s)}")
    return Recorded(meta_path, label, written / taken.rate_hz, tuple(sorted(faults)))
