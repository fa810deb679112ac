"""DJI DroneID, the aircraft's own beacon. Waveform: proto17/dji_droneid, and a Mavic Air 2 capture."""

from dataclasses import replace

from skysift.links.droneid.generate import waveform
from skysift.links.droneid.recognise import DRONEID, SURVEY
from skysift.links.link import Link
from skysift.messages.example import example_at

__all__ = ["LINK", "waveform"]

LINK = Link(
    DRONEID,
    {
        "9-symbol": waveform(example_at),
        "8-symbol": waveform(example_at, symbol_count=8),
        "encrypted": waveform(
            lambda time_s: replace(example_at(time_s), encrypted=True, tag="00c0ffee"), symbol_count=8
        ),
    },
    [SURVEY],
)
