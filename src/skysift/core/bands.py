"""The frequency bands that drones and their controllers use."""

from collections.abc import Iterable

Band = tuple[float, float]

ISM_BANDS_HZ: tuple[Band, ...] = ((2400e6, 2483.5e6), (5725e6, 5850e6))
"""The bands that are free for any device everywhere. No handset sends narrow packets in them."""
DRONE_BANDS_HZ: tuple[Band, ...] = ((2400e6, 2483.5e6), (5150e6, 5250e6), (5645e6, 5945e6))
"""Where drones' wideband links are found. No licensed cell is, but above 5 GHz some share Wi-Fi's channels."""
PRESET_BANDS_HZ: dict[str, Band] = {
    "433M": (433.05e6, 434.79e6),  # this and the next two are licence-free (ERC Recommendation 70-03, 47 CFR 15.247)
    "868M": (863e6, 870e6),
    "915M": (902e6, 928e6),
    "1.2G": (1070e6, 1370e6),  # the rest reach 10 MHz beyond the outermost channels of FPV transmitters
    "1.5G": (1395e6, 1690e6),
    "2.3G": (2280e6, 2520e6),
    "2.4G": DRONE_BANDS_HZ[0],
    "3.3G": (3160e6, 3710e6),
    "4.9G": (4857e6, 5210e6),
    "5.2G": DRONE_BANDS_HZ[1],
    "5.3G": (5315e6, 5631e6),
    "5.8G": DRONE_BANDS_HZ[2],
    "6.1G": (5950e6, 6194e6),
}
"""The bands that a sweep can be given by name. Each name is a frequency that `preset_band` turns into its band."""
_ROUNDING = 0.005  # people say 900 MHz for a band that starts at 902


def preset_band(frequency_hz: float) -> Band | None:
    """Give the narrowest preset band that holds a frequency, or else the one that it only just misses."""
    miss_hz, _, band = min(
        (max(low - frequency_hz, frequency_hz - high, 0), high - low, (low, high))
        for low, high in PRESET_BANDS_HZ.values()
    )
    return band if miss_hz < _ROUNDING * band[0] else None


def inside(bands: Iterable[Band], frequency_hz: float | None, bandwidth_hz: float = 0.0) -> bool:
    """Whether a signal lies wholly in one of the bands. An unknown frequency lies in none."""
    return frequency_hz is not None and any(
        low <= frequency_hz - bandwidth_hz / 2 and frequency_hz + bandwidth_hz / 2 <= high for low, high in bands
    )


def touches(bands: Iterable[Band], frequency_hz: float | None, bandwidth_hz: float) -> bool:
    """Whether any part of a signal lies in one of the bands."""
    return inside(bands, frequency_hz, -bandwidth_hz)
