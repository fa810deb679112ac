"""SigMF output: a scan's bursts as annotations, and a simulated scene with its truth."""

import json
import os
from bisect import bisect_right
from contextlib import suppress
from datetime import UTC
from pathlib import Path
from typing import Any

from skysift.core.bursts import Burst
from skysift.core.documents import check_crowding
from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.events import BurstEvent, Event
from skysift.core.units import format_hz
from skysift.links import LINKS
from skysift.outputs.files import check_writable, replacing
from skysift.simulate.scene import Scene
from skysift.sources.file import folded, in_folder
from skysift.sources.formats.sigmf import (
    DATA_SUFFIX,
    LARGEST_METADATA_BYTES,
    META_SUFFIX,
    capture_starts,
    center_of,
    datatype_name,
    frame_bytes_of,
    number,
    read_metadata,
    whole_number,
)
from skysift.sources.recording import Recording, SegmentStart

SCAN_GENERATOR = "skysift scan"
TRUTH_GENERATOR = "skysift simulate"
_DESCRIBED_BY_SCAN = "Described by skysift scan"
MOST_ANNOTATIONS = 50_000
"""Of drones and controllers, and as many again of other bursts."""


def is_by_scan(annotation: dict[str, Any]) -> bool:
    """One that has been given another label than a link's is the user's, whatever made its box."""
    is_link = annotation.get("core:label") in ("unknown", *LINKS)
    return is_link and str(annotation.get("core:generator")).startswith(SCAN_GENERATOR)


def _capture(segment: SegmentStart) -> dict[str, Any]:
    fields = {
        "core:sample_start": segment.first_sample,
        "core:frequency": segment.center_hz,
        "core:datetime": segment.start_time and f"{segment.start_time.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}",
    }
    return {key: value for key, value in fields.items() if value is not None}


def _new_metadata(recording: Recording) -> dict[str, Any]:
    return {
        "global": {
            "core:datatype": datatype_name(recording.stored_type),
            "core:sample_rate": recording.sample_rate_hz,
            "core:version": "1.2.0",
        },
        "captures": [_capture(segment) for segment in recording.segments],
        "annotations": [],
    }


def _annotations(
    bursts: list[tuple[str, Burst | BurstEvent]], rate_hz: float, metadata: dict[str, Any], generator: str
) -> list[dict[str, Any]]:
    """Placed by the metadata's own rate and centre, as a viewer will, whatever the scan was told."""
    header = metadata["global"]
    captures = dict(zip(capture_starts(metadata), metadata["captures"] or [{}], strict=True))
    starts = sorted(captures)
    scale = (number(header, "core:sample_rate") or rate_hz) / rate_hz
    annotations = []
    for link, burst in bursts:
        first = whole_number(header, "core:offset") + round(burst.start_s * rate_hz)
        center_hz = center_of(captures[starts[max(0, bisect_right(starts, first) - 1)]], header) or 0
        snr = "" if burst.snr_db is None else f", SNR {burst.snr_db:.1f} dB"
        annotations.append(
            {
                "core:sample_start": first,
                "core:sample_count": max(1, int(burst.duration_s * rate_hz)),
                "core:freq_lower_edge": round(center_hz + scale * (burst.offset_hz - burst.bandwidth_hz / 2)),
                "core:freq_upper_edge": round(center_hz + scale * (burst.offset_hz + burst.bandwidth_hz / 2)),
                "core:label": link,
                "core:comment": f"{format_hz(burst.bandwidth_hz)} wide{snr}",
                "core:generator": generator,
            }
        )
    return annotations


def _write_metadata(path: Path, metadata: dict[str, Any]) -> None:
    metadata["annotations"].sort(key=lambda annotation: whole_number(annotation, "core:sample_start"))
    content = json.dumps(metadata, indent=1).encode() + b"\n"
    with replacing(path) as file:
        check_crowding(content)
        if len(content) > LARGEST_METADATA_BYTES:
            raise SkysiftError("the annotations would make it too large to open; split the recording")
        file.write(content)


class Annotator:
    """Adds a scan's bursts to the recording's metadata, in place of an earlier scan's and beside all others."""

    def __init__(self, recording: Recording) -> None:
        if recording.path is None or not (recording.meta_path or (recording.is_bare and recording.sample_count)):
            raise SkysiftError(
                f"{recording.path or 'these samples'}: SigMF describes only a plain file of binary samples; "
                "leave out --annotate, or convert it with `skysift record`"
            )
        self._recording, self._samples_path = recording, recording.path
        self.path = recording.meta_path or recording.path.with_suffix(META_SUFFIX)
        self._generator = SCAN_GENERATOR + (f", channel {recording.channel}" if recording.channels > 1 else "")
        self._bursts: dict[bool, list[tuple[str, Burst | BurstEvent]]] = {True: [], False: []}
        self.left_out = 0
        check_writable(self.path)
        self._metadata()

    def add(self, event: Event) -> None:
        if isinstance(event, BurstEvent):
            kept = self._bursts[event.kind in ("drone", "controller")]
            if len(kept) < MOST_ANNOTATIONS:
                kept.append((event.link, event))
            else:
                self.left_out += 1

    def write(self) -> None:
        metadata = self._metadata()  # read again, in case it was edited during the scan
        others = [
            one for one in metadata["annotations"] if not is_by_scan(one) or one["core:generator"] != self._generator
        ]
        bursts = self._bursts[True] + self._bursts[False]
        metadata["annotations"] = others + _annotations(
            bursts, self._recording.sample_rate_hz, metadata, self._generator
        )
        _write_metadata(self.path, metadata)
        # inspectrum ignores core:dataset and header bytes, and opens only this name.
        recording = self._recording
        if recording.is_bare and recording.header_bytes % self._frame_bytes == 0:
            with suppress(OSError):
                if not in_folder(self.path.parent, self.path.stem + DATA_SUFFIX):
                    self.path.with_suffix(DATA_SUFFIX).symlink_to(self._samples_path.name)

    @property
    def _frame_bytes(self) -> int:
        return 2 * self._recording.stored_type.itemsize * self._recording.channels

    def _metadata(self) -> dict[str, Any]:
        """What an earlier scan wrote of a bare file follows this scan's flags. What others wrote stays."""
        recording, name = self._recording, self._samples_path.name
        with blamed_on(self.path):
            if not self.path.exists():
                data = in_folder(self.path.parent, self.path.stem + DATA_SUFFIX)
                if data and not self._samples_path.samefile(data.name):
                    raise SkysiftError(f"it would seem to describe {data.name.name}, not {name}; rename one of them")
                return self._described({"global": {}, "captures": [], "annotations": []})
            metadata = read_metadata(self.path)
            header = metadata["global"]
            if not recording.meta_path and folded(str(header.get("core:dataset"))) != folded(name):
                raise SkysiftError(f"it describes other samples than {name}; rename one of them")
            if header.get("core:description") == _DESCRIBED_BY_SCAN and recording.is_bare:
                return self._described(metadata)
            if frame_bytes_of(header) not in (None, self._frame_bytes):
                raise SkysiftError("it counts samples of another type; correct it, or leave out --annotate")
            return metadata

    def _described(self, metadata: dict[str, Any]) -> dict[str, Any]:
        recording, new = self._recording, _new_metadata(self._recording)
        sample_bytes = (recording.sample_count or 0) * self._frame_bytes
        header = metadata["global"] | new["global"]
        header |= {
            "core:description": _DESCRIBED_BY_SCAN,
            "core:dataset": self._samples_path.name,
            "core:num_channels": recording.channels,
            "core:trailing_bytes": self._samples_path.stat().st_size - recording.header_bytes - sample_bytes,
        }
        if header["core:trailing_bytes"] <= 0:
            del header["core:trailing_bytes"]
        if recording.header_bytes:
            new["captures"][0]["core:header_bytes"] = recording.header_bytes
        earlier = dict(zip(capture_starts(metadata), metadata["captures"], strict=False))
        captures = earlier | {one["core:sample_start"]: one for one in new["captures"]}
        merged = [earlier.get(start, {}) | captures[start] for start in sorted(captures)]
        return metadata | {"global": header, "captures": merged}


def write_scene(scene: Scene, path: str | os.PathLike[str]) -> Path:
    """Write a scene as a SigMF pair, and return the metadata's path. Only an earlier scene is overwritten."""
    path = Path(path)
    stem = path.with_suffix("") if path.suffix in (META_SUFFIX, DATA_SUFFIX, ".sigmf") else path
    meta_path, data_path = Path(f"{stem}{META_SUFFIX}"), Path(f"{stem}{DATA_SUFFIX}")
    with blamed_on(meta_path):
        simulated = meta_path.is_file() and read_metadata(meta_path)["global"].get("core:recorder") == TRUTH_GENERATOR
        if not simulated and (meta_path.exists() or data_path.exists()):
            raise SkysiftError("a recording of that name is there already; choose another")
    with replacing(data_path) as file:
        for block in scene.blocks():
            file.write(block.data)
    metadata = _new_metadata(scene.recording())
    metadata["global"] |= {
        "core:recorder": TRUTH_GENERATOR,
        "core:description": f"Simulated, seed {scene.seed}",
    }
    metadata["annotations"] = _annotations(list(scene.truth()), scene.sample_rate_hz, metadata, TRUTH_GENERATOR)
    _write_metadata(meta_path, metadata)
    return meta_path
