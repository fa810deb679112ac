"""Who is allowed to transmit where."""

from collections.abc import Iterable

Band = tuple[float, float]

DRONE_BANDS_HZ: tuple[Band, ...] = ((2400e6, 2483.5e6), (5725e6, 5850e6))
"""The ISM bands that drone links use everywhere, and that hold no cellular network."""


def inside(bands: Iterable[Band], frequency_hz: float | None, bandwidth_hz: float = 0.0) -> bool:
    """Whether a signal lies wholly in one of the bands. An unknown frequency lies in none."""
    return frequency_hz is not None and any(
        low <= frequency_hz - bandwidth_hz / 2 and frequency_hz + bandwidth_hz / 2 <= high for low, high in bands
    )


def touches(bands: Iterable[Band], frequency_hz: float | None, bandwidth_hz: float) -> bool:
    """Whether any of it does."""
    return inside(bands, frequency_hz, -bandwidth_hz)
