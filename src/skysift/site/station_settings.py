"""What the site file says to the store and the page."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Keeping:
    """How long the store keeps things. What is None stays as the store was last told."""

    days: float | None = None
    clips_mb: float | None = None
