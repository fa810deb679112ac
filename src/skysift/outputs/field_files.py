"""Saves a simulated field as one SigMF recording for each sensor."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from skysift.core.errors import blamed_on
from skysift.outputs.sigmf import TRUTH_GENERATOR, check_overwrites_only
from skysift.outputs.sigmf_writer import Capture, Metadata, pair_paths, writing_pair
from skysift.simulate.field import Field


def write_field(field: Field, folder: Path, rate_hz: float, dwells: Sequence[tuple[float, float]]) -> list[Path]:
    """Record each centre and duration in turn, and give the metadata files. Only simulated ones are overwritten."""
    with blamed_on(folder):
        folder.mkdir(exist_ok=True)
    paths = [pair_paths(folder / sensor.name)[0] for sensor in field.sensors]
    for path in paths:
        check_overwrites_only(path, {"core:recorder": TRUTH_GENERATOR})
    for path, (recording, samples) in zip(paths, field.recordings(rate_hz, dwells), strict=True):
        where = recording.place, recording.altitude_m
        captures = [replace(Capture.of(one), place=where[0], altitude_m=where[1]) for one in recording.segments]
        metadata = Metadata(
            recording.stored_type, rate_hz, TRUTH_GENERATOR, "Simulated", len(samples), captures=captures
        )
        with writing_pair(path, metadata) as writer:
            writer.write(samples.transpose(1, 0, 2))
    return paths
