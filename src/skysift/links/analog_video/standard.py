"""The timing of composite video, and the channels of FPV transmitters.

Sources: fsphil/hacktv for the timing. For the channels, INAV's transmitter tables (1.2, 2.4 and 3.3 GHz),
hd-zero/hdzero-vtx and dkilcy/robotics-iot (5.3 and 5.8 GHz), and PiMo131/AerixRF (bands J, K, X and Z).
"""

from typing import NamedTuple

SYNC_S = 4.7e-6
WIDTH_HZ = 8e6
"""This holds 99% of a real transmitter's power."""
_CHANNEL_REACH_HZ = 3e6  # a cold transmitter is 2 to 3 MHz off (PiMo131/AerixRF)
_AS_NEAR_HZ = 1.2e6  # some channels lie 1 MHz apart, and the mean frequency follows the picture


class Standard(NamedTuple):
    """The times of one television standard."""

    name: str
    line_s: float
    frame_lines: int
    colour_hz: float
    picture_from_s: float
    picture_s: float


STANDARDS = (
    Standard("PAL", 64e-6, 625, 4.43361875e6, 10.4e-6, 51.95e-6),
    Standard("NTSC", 1001 / 15.75e6, 525, 3.579545e6, 9.2e-6, 52.9e-6),
)

_BANDS_MHZ = {
    "A": range(5865, 5724, -20),
    "B": range(5733, 5867, 19),
    "E": (5705, 5685, 5665, 5645, 5885, 5905, 5925, 5945),
    "F": range(5740, 5881, 20),
    "R": range(5658, 5918, 37),
    "L": range(5362, 5622, 37),
    "1.2 GHz A": range(1080, 1361, 40),
    "1.2 GHz B": (1080, 1120, 1160, 1200, 1258, 1280, 1320, 1360),
    "2.4 GHz A": (2410, 2430, 2450, 2470, 2370, 2390, 2490, 2510),
    "2.4 GHz B": (2414, 2432, 2450, 2468, 2411, 2433, 2453, 2473),
    "3.3 GHz A": range(3330, 3471, 20),
    "3.3 GHz B": range(3170, 3311, 20),
}
_RARE_BANDS_MHZ = {
    "H": range(5653, 5934, 40),
    "J": (4867, 4884, 4921, 4958, 4995, 5032, 5069, 5099),
    "K": range(5960, 6101, 20),
    "low band L": range(5333, 5614, 40),  # two plans go by this letter
    "O": range(5474, 5601, 18),
    "U": (5325, *range(5348, 5457, 18)),
    "X": range(4990, 5201, 30),
    "Z": range(6002, 6185, 26),
}
_RARE_HANDICAP_HZ = 1.5e6  # over _AS_NEAR_HZ, so that a rare channel is given only where it fits better
CHANNELS = [
    (f"{band}{number} ({mhz} MHz)", mhz * 1e6, handicap_hz)
    for bands, handicap_hz in ((_BANDS_MHZ, 0.0), (_RARE_BANDS_MHZ, _RARE_HANDICAP_HZ))
    for band, channels in bands.items()
    for number, mhz in enumerate(channels, 1)
]
"""Each channel's name, its frequency, and what counts against it."""


def channels_at(frequency_hz: float) -> list[str]:
    """List the FPV channels that a carrier may be on, likeliest first, such as `R1 (5658 MHz)`."""
    near = sorted(
        (apart_hz + handicap_hz, name)
        for name, channel_hz, handicap_hz in CHANNELS
        if (apart_hz := abs(channel_hz - frequency_hz)) < _CHANNEL_REACH_HZ
    )
    return [name for apart_hz, name in near if apart_hz < near[0][0] + _AS_NEAR_HZ]
