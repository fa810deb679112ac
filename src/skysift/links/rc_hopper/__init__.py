"""Hobby remote controls: narrow packets that hop at a steady period."""

from functools import partial

from skysift.links.link import Link
from skysift.links.rc_hopper.envelopes import note_envelopes
from skysift.links.rc_hopper.families import MODES
from skysift.links.rc_hopper.generate import transmit
from skysift.links.rc_hopper.recognise import NAME, HopperFollower

LINK = Link(
    NAME,
    "Hobby remote control",
    {name: partial(transmit, mode=mode) for name, mode in MODES.items()},
    look_again=note_envelopes,
    follower=HopperFollower,
)
