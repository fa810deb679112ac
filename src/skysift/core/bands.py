"""Who is allowed to transmit where."""

from collections.abc import Iterable

Band = tuple[float, float]

ISM_BANDS_HZ: tuple[Band, ...] = ((2400e6, 2483.5e6), (5725e6, 5850e6))
"""The bands that are free for any device everywhere. No handset sends narrow packets in them."""
DRONE_BANDS_HZ: tuple[Band, ...] = ((2400e6, 2483.5e6), (5150e6, 5250e6), (5645e6, 5945e6))
"""Where drones' wideband links are found. No licensed cell is, but above 5 GHz some share Wi-Fi's channels."""


def inside(bands: Iterable[Band], frequency_hz: float | None, bandwidth_hz: float = 0.0) -> bool:
    """Whether a signal lies wholly in one of the bands. An unknown frequency lies in none."""
    return frequency_hz is not None and any(
        low <= frequency_hz - bandwidth_hz / 2 and frequency_hz + bandwidth_hz / 2 <= high for low, high in bands
    )


def touches(bands: Iterable[Band], frequency_hz: float | None, bandwidth_hz: float) -> bool:
    """Whether any of it does."""
    return inside(bands, frequency_hz, -bandwidth_hz)
