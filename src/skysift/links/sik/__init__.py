"""SiK telemetry radios (3DR, Holybro, RFD900), which join an autopilot to its ground station below 1 GHz."""

from functools import partial

from skysift.links.link import Link
from skysift.links.sik.generate import transmit
from skysift.links.sik.recognise import TurnDetector
from skysift.links.sik.standard import SIK, Settings

_DEFAULT = partial(transmit, settings=Settings(), channels=10)

LINK = Link(
    SIK,
    {
        "915mhz": partial(_DEFAULT, channels=50),
        "868mhz": _DEFAULT,
        "433mhz": _DEFAULT,
        "idle": partial(_DEFAULT, load=(0, 0)),
        "saturated": partial(_DEFAULT, load=(0.8, 1.2)),
        "early-firmware": partial(_DEFAULT, settings=Settings(has_golay=True, rounds_up=False)),
        "low-latency": partial(_DEFAULT, settings=Settings(longest_window_ms=33)),
        "24kbps": partial(_DEFAULT, settings=Settings(24)),
        "250kbps": partial(_DEFAULT, settings=Settings(250)),
    },
    sequence_detector=TurnDetector,
)
