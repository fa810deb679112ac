"""Bluetooth, classic and Low Energy: the commonest hopper, and a carrier of Remote ID."""

from dataclasses import replace
from functools import partial

from skysift.links.bluetooth.generate import transmit_classic, transmit_connection, waveform
from skysift.links.bluetooth.modulation import gfsk
from skysift.links.bluetooth.recognise import BLUETOOTH, CLOCK, TESTS
from skysift.links.link import Link
from skysift.messages.example import example_at

__all__ = ["LINK", "gfsk", "waveform"]

LINK = Link(
    BLUETOOTH,
    {
        "classic": transmit_classic,
        "le": partial(transmit_connection, speed=1),
        "le-2m": partial(transmit_connection, speed=2),
        "remote-id": waveform(example_at),
        "remote-id-long-range": waveform(lambda time_s: replace(example_at(time_s), transport="ble-long-range")),
    },
    TESTS,
    clocks=[CLOCK],
)
