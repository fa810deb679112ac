"""What the site file says to the store and the page."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

Corners: TypeAlias = tuple[tuple[float, float], tuple[float, float]]
"""The south-west and the north-east corner, each as latitude and longitude."""


@dataclass(frozen=True)
class Keeping:
    """How long the store keeps things. What is None stays as the store was last told."""

    days: float | None = None
    clips_mb: float | None = None
    summary_days: float | None = None
    """For what names nobody: each incident's times, zones and outcome, and the radios' health."""


@dataclass(frozen=True)
class BaseMap:
    """What the page draws under the zones: tiles from an address, or a local file."""

    kind: Literal["tiles", "mbtiles", "image", "geojson"]
    url: str | None = None
    path: Path | None = None
    corners: Corners | None = None
    attribution: str = ""
    min_zoom: int = 0
    max_zoom: int = 19
