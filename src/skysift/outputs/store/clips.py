"""Each alert's evidence, as a SigMF archive, under a quota."""

import hashlib
import math
import os
import re
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from skysift.core.arrays import Array
from skysift.core.clips import MOST_CLIP_SAMPLES, Clip
from skysift.core.errors import SkysiftError
from skysift.outputs.files import replacing
from skysift.outputs.sigmf_writer import Annotation, Capture, Metadata, archive_bytes, unix_ns
from skysift.outputs.store.retention import Retention
from skysift.sources.archives import members
from skysift.sources.file import on_disk
from skysift.sources.formats.sigmf import DATA_SUFFIX, META_SUFFIX, read_metadata, read_moments

_MOST_MOMENTS = 3  # the first, and the two clearest
_MOST_FLOAT_SAMPLES = 1 << 18  # 2 MB
_COUNTS_AT_UNIT_POWER = 2048  # leaves 24 dB for peaks
_LEFT_FREE_BYTES = 32 << 20  # alerts need the last of a disk more than clips do


def _stem(alert_id: str) -> str:
    """An id may come from another sensor, so it is never a path."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", alert_id)[:80]
    return plain if plain == alert_id else f"{plain}-{hashlib.sha256(ascii(alert_id).encode()).hexdigest()[:12]}"


def _chosen(moments: list[Clip]) -> list[Clip]:
    """The first, and the clearest others that fit, in their order and at one rate."""
    kept = {0}
    for index in sorted(range(1, len(moments)), key=lambda index: moments[index].clarity, reverse=True):
        together = [moments[one] for one in (*kept, index)]
        rate_hz = max(one.sample_rate_hz for one in together)
        if len(kept) < _MOST_MOMENTS and sum(one.airtime_s for one in together) * rate_hz <= MOST_CLIP_SAMPLES:
            kept.add(index)
    rate_hz = max(moments[index].sample_rate_hz for index in kept)
    return [moments[index].at_rate(rate_hz) for index in sorted(kept)]


def _stored_values(moments: list[Clip]) -> Array:
    """I and Q by turns. A long clip takes half the room as integers."""
    values = np.concatenate([one.samples for moment in moments for one in moment.excerpts]).astype("<c8").view("<f4")
    if len(values) <= 2 * _MOST_FLOAT_SAMPLES:
        return values
    counts: Array = np.rint(values * _COUNTS_AT_UNIT_POWER).clip(-32767, 32767).astype("<i2")
    return counts


def _archive(moments: list[Clip]) -> bytes:
    values, first, clip = _stored_values(moments), 0, moments[0]
    description = f"The bursts behind alert {clip.alert_id}, each filtered to its own band"
    metadata = Metadata(values.dtype, clip.sample_rate_hz, "skysift watch", description)
    for moment, excerpt in ((one.moment, excerpt) for one in moments for excerpt in one.excerpts):
        extra = {
            "moment": moment,
            "start_s": excerpt.start_s,
            "offset_hz": excerpt.offset_hz,
            "snr_db": excerpt.snr_db,
            "named": excerpt.is_named,
        }
        time_ns, middle_hz = unix_ns(excerpt.time_utc) if excerpt.time_utc else None, excerpt.frequency_hz or 0
        edges_hz = middle_hz - excerpt.bandwidth_hz / 2, middle_hz + excerpt.bandwidth_hz / 2
        metadata.captures.append(Capture(first, excerpt.frequency_hz, time_ns, extra=extra))
        metadata.annotations.append(Annotation(first, len(excerpt.samples), excerpt.link, edges_hz))
        first += len(excerpt.samples)
    return archive_bytes(_stem(clip.alert_id), metadata, values)


class Clips:
    """The folder of clips, with one archive for each alert."""

    def __init__(self, state_folder: Path) -> None:
        self._folder = state_folder / "clips"
        self.kept: frozenset[str] = frozenset()
        """The alerts whose clips never expire, and do not count against the quota."""

    def _path(self, alert_id: str) -> Path:
        return self._folder / f"{_stem(alert_id)}.sigmf"

    def find(self, alert_id: str) -> Path | None:
        """Give the path of an alert's clip, if it has one."""
        return path if (path := self._path(alert_id)).is_file() else None

    def _stored(self, alert_id: str) -> list[Clip]:
        if not (path := self.find(alert_id)):
            return []
        try:
            parts = {one.suffix: one for one in members(on_disk(path), lambda _: None).values()}
            return read_moments(read_metadata(parts[META_SUFFIX]), parts[DATA_SUFFIX], alert_id)
        except (SkysiftError, KeyError):  # what can still be had from it expires like any clip
            path.rename(path.with_suffix(f".damaged-{secrets.token_hex(4)}.sigmf"))
            return []

    def add(self, clip: Clip, quota_bytes: float, saved_at: float | None = None) -> None:
        """Add a moment to those that its alert has already, from this run or an earlier one."""
        if not clip.excerpts or not quota_bytes:
            return
        moments = {one.moment: one for one in (*self._stored(clip.alert_id), clip)}
        chosen = _chosen(list(moments.values()))
        if all(one.moment != clip.moment for one in chosen) or len(archive := _archive(chosen)) > quota_bytes:
            return
        self._folder.mkdir(exist_ok=True)
        if shutil.disk_usage(self._folder).free < len(archive) + _LEFT_FREE_BYTES:
            raise SkysiftError("the disk is nearly full, so none is being saved")
        with replacing(self._path(clip.alert_id)) as file:
            file.write(archive)
        if saved_at:
            os.utime(self._path(clip.alert_id), (saved_at, saved_at))
        self._trim(quota_bytes)

    def statuses(self) -> dict[Path, os.stat_result]:
        """List every clip, with its size and times."""
        return {path: path.stat() for path in self._folder.glob("*.sigmf") if path.is_file()}

    def _trim(self, quota_bytes: float, oldest_at: float = 0.0) -> None:
        """Delete the oldest until the rest fit."""
        kept = set(map(self._path, self.kept))
        for path, status in sorted(self.statuses().items(), key=lambda file: -file[1].st_mtime_ns):
            if path in kept:
                continue
            quota_bytes -= status.st_size
            if quota_bytes < 0 or status.st_mtime < oldest_at:
                path.unlink()

    def expire(self, retention: Retention, standing: Iterable[str]) -> None:
        """Delete old clips, and the drafts of a killed run. A clip ages from when its alert last stood."""
        for draft in self._folder.glob(".*.tmp"):
            draft.unlink()
        renewed, newest_at = set(map(self._path, standing)), retention.newest_at or math.inf
        for path, status in self.statuses().items():
            if path in renewed or status.st_mtime > newest_at:
                os.utime(path, (retention.stamp_at,) * 2)
        self._trim(retention.clips_mb * 1e6, retention.oldest_at)
