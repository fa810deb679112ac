"""Puts a source's health into words."""

from collections.abc import Iterable

from skysift.core.bands import Band
from skysift.core.events import HealthEvent
from skysift.core.units import count_of, format_seconds


def bands_text(bands: Iterable[Band]) -> str:
    """List bands in MHz."""
    return ", ".join(f"{low / 1e6:.6g}-{high / 1e6:.6g}" for low, high in bands) + " MHz"


def health_words(health: HealthEvent) -> str:
    """Say what is wrong with a source, or else what it is doing and what it leaves unwatched."""
    if health.state != "ok":
        return health.detail
    first, *more = health.detail.split(". ")
    if health.watched_hz:
        first += f" {'over' if health.revisit_s else 'to'} {bands_text(health.watched_hz)}"
    if health.sample_rate_hz:
        first += f" at {health.sample_rate_hz / 1e6:.6g} MS/s"
    sentences = [
        first,
        *more,
        health.revisit_s and f"It comes round every {health.revisit_s:.1f} s",
        health.locating_share and f"{health.locating_share:.0%} of its time goes to locating",
        health.level_dbfs is not None and f"Level {health.level_dbfs:.0f} dBFS",
        health.gap_count and f"{count_of(health.gap_count, 'gap')}, {format_seconds(health.gap_s)} in all",
        health.unwatched_hz and f"Not watched: {bands_text(health.unwatched_hz)}",
    ]
    return ". ".join(sentence for sentence in sentences if isinstance(sentence, str))
