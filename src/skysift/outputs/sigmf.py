"""SigMF output: a scan's bursts as annotations, and a simulated scene with its truth."""

import os
from bisect import bisect_right
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from skysift.core.bursts import Burst
from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.events import BurstEvent, Event
from skysift.core.units import format_hz
from skysift.links import LINKS
from skysift.outputs.files import check_writable
from skysift.outputs.sigmf_writer import Annotation, Capture, Metadata, pair_paths, write_document, writing_pair
from skysift.simulate.scene import Scene
from skysift.sources.file import folded, in_folder
from skysift.sources.formats.sigmf import (
    DATA_SUFFIX,
    META_SUFFIX,
    capture_starts,
    center_of,
    frame_bytes_of,
    number,
    read_metadata,
    whole_number,
)
from skysift.sources.recording import Recording

SCAN_GENERATOR = "skysift scan"
TRUTH_GENERATOR = "skysift simulate"
_DESCRIBED_BY_SCAN = "Described by skysift scan"
_MACHINE_MADE = " (machine-made label), "
MOST_ANNOTATIONS = 50_000
"""Of drones and controllers, and as many again of other bursts."""


def is_by_scan(annotation: dict[str, Any]) -> bool:
    """Tell whether a scan made an annotation. One that was given a label other than a link's is the user's."""
    label, comment = annotation.get("core:label"), str(annotation.get("core:comment"))
    is_link = label in ("unknown", *LINKS) or comment.startswith(f"{label}{_MACHINE_MADE}")
    return is_link and str(annotation.get("core:generator")).startswith(SCAN_GENERATOR)


def _size(bandwidth_hz: float, snr_db: float | None) -> str:
    return f"{format_hz(bandwidth_hz)} wide{'' if snr_db is None else f', SNR {snr_db:.1f} dB'}"


def scan_comment(link: str, bandwidth_hz: float, snr_db: float | None) -> str:
    """Describe a burst, and say that a machine labelled it."""
    return f"{link}{_MACHINE_MADE}{_size(bandwidth_hz, snr_db)}"


def check_overwrites_only(meta_path: Path, header: dict[str, Any]) -> None:
    """Refuse to replace a pair of files, unless its global fields have these values."""
    check_writable(meta_path)
    with blamed_on(meta_path):
        found = read_metadata(meta_path)["global"] if meta_path.is_file() else {}
        if any(found.get(key) != header[key] for key in header) and any(one.exists() for one in pair_paths(meta_path)):
            raise SkysiftError("a recording of that name is there already; choose another")


def _new_metadata(recording: Recording) -> Metadata:
    return Metadata(recording.stored_type, recording.sample_rate_hz, captures=[*map(Capture.of, recording.segments)])


def _annotations(
    bursts: Iterable[tuple[str, Burst | BurstEvent]], rate_hz: float, metadata: dict[str, Any], generator: str
) -> list[Annotation]:
    """Placed by the metadata's own rate and centre, as a viewer will, whatever the scan was told."""
    header = metadata["global"]
    captures = dict(zip(capture_starts(metadata), metadata["captures"] or [{}], strict=True))
    starts = sorted(captures)
    scale = (number(header, "core:sample_rate") or rate_hz) / rate_hz
    annotations = []
    for link, burst in bursts:
        first = whole_number(header, "core:offset") + round(burst.start_s * rate_hz)
        center_hz = center_of(captures[starts[max(0, bisect_right(starts, first) - 1)]], header) or 0
        size = burst.bandwidth_hz, burst.snr_db
        comment = _size(*size) if generator == TRUTH_GENERATOR else scan_comment(link, *size)
        low_hz, high_hz = (center_hz + scale * (burst.offset_hz + side * burst.bandwidth_hz / 2) for side in (-1, 1))
        count = max(1, int(burst.duration_s * rate_hz))
        annotations.append(Annotation(first, count, link, (round(low_hz), round(high_hz)), comment, generator))
    return annotations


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
        """Keep the event if it is a burst."""
        if isinstance(event, BurstEvent):
            kept = self._bursts[event.kind in ("drone", "controller")]
            if len(kept) < MOST_ANNOTATIONS:
                kept.append((event.link, event))
            else:
                self.left_out += 1

    def write(self) -> None:
        """Save the metadata."""
        metadata = self._metadata()  # read again, in case it was edited during the scan
        others = [
            one for one in metadata["annotations"] if not is_by_scan(one) or one["core:generator"] != self._generator
        ]
        bursts = self._bursts[True] + self._bursts[False]
        found = _annotations(bursts, self._recording.sample_rate_hz, metadata, self._generator)
        write_document(self.path, metadata | {"annotations": others + [one.to_dict() for one in found]})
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
        recording, new = self._recording, _new_metadata(self._recording).to_dict()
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
    """Write a scene as a SigMF pair, and return the metadata's path. Only an earlier scene is overwritten.

    >>> import skysift
    >>> skysift.write_scene(skysift.Scene([skysift.Signal("wifi")], 20e6, 0.01), "office").name
    'office.sigmf-meta'
    """
    meta_path, _ = pair_paths(Path(path))
    check_overwrites_only(meta_path, {"core:recorder": TRUTH_GENERATOR})
    metadata = _new_metadata(scene.recording())
    metadata.recorder, metadata.description = TRUTH_GENERATOR, f"Simulated, seed {scene.seed}"
    with writing_pair(meta_path, metadata) as writer:
        for block in scene.blocks():
            writer.write(block)
        metadata.annotations = _annotations(scene.truth(), scene.sample_rate_hz, metadata.to_dict(), TRUTH_GENERATOR)
    return meta_path
