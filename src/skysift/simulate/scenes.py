"""Ready-made scenes, and signals written as text."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from skysift.core.errors import SkysiftError
from skysift.core.units import parse_hz, parse_seconds
from skysift.links import droneid
from skysift.messages.example import example_at
from skysift.simulate.scene import Scene, Signal

_INTRUDER = replace(
    example_at(0),
    latitude=30.0052,
    longitude=-39.991,
    speed_m_s=12.0,
    course_deg=250.0,
    operator_latitude=30.0105,
    operator_longitude=-39.986,
)
_SURVEYOR = replace(
    example_at(0),
    serial="SIMULATED0000002",
    model="Mini 2",
    latitude=29.9968,
    longitude=-40.0063,
    height_m=25.0,
    speed_m_s=0.0,
    operator_latitude=29.9953,
    operator_longitude=-40.0078,
)

AIRPORT = Scene(
    (
        Signal("wifi", "g", offset_hz=-20e6, snr_db=22),
        Signal("wifi", "n", offset_hz=20e6, snr_db=14),
        Signal("bluetooth", snr_db=20),
        Signal("ocusync-control", snr_db=18, start_s=0.012),
        Signal("ocusync", "10mhz", offset_hz=2.5e6, snr_db=9, start_s=0.031),
        Signal("dji-droneid", droneid.waveform(lambda _: _INTRUDER), offset_hz=-2.5e6, snr_db=17, start_s=0.0397),
        Signal("dji-droneid", droneid.waveform(lambda _: _SURVEYOR), offset_hz=-2.5e6, snr_db=20, start_s=0.006),
    ),
    duration_s=0.08,
    center_hz=2432e6,
    format="cs16",
)
"""Two Wi-Fi channels, Bluetooth and a survey drone's beacon; then an intruder's controller, video and beacon."""
AIRPORT_SITE = Path(__file__).with_name("airport.toml")
"""The site file that goes with it."""


def _parse_db(text: str) -> float:
    try:
        return float(text.lower().removesuffix("db"))
    except ValueError:
        raise SkysiftError(f"{text!r} is not a level; write it like 10 or -3dB") from None


_SETTINGS = {
    "offset": ("offset_hz", parse_hz),
    "snr": ("snr_db", _parse_db),
    "start": ("start_s", parse_seconds),
    "stop": ("stop_s", parse_seconds),
}


def parse_signal(text: str) -> Signal:
    """Read `link[:variant][,offset=5M][,snr=10][,start=20ms][,stop=1s]`."""
    name, *settings = (part.strip() for part in text.split(","))
    link, _, variant = name.lower().partition(":")
    values: dict[str, Any] = {}
    for setting in settings:
        key, _, value = (part.strip() for part in setting.partition("="))
        if key not in _SETTINGS:
            raise SkysiftError(f"{key!r} is not a signal's setting; use {', '.join(_SETTINGS)}")
        field, parse = _SETTINGS[key]
        values[field] = parse(value)
    return Signal(link, variant or None, **values)
