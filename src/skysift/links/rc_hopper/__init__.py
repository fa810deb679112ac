"""Hobby remote controls: narrow packets that hop at a steady period."""

from functools import partial

from skysift.links.link import Link
from skysift.links.rc_hopper.families import MODES, RC_HOPPER
from skysift.links.rc_hopper.generate import transmit

LINK = Link(
    RC_HOPPER,
    {name: partial(transmit, mode=mode) for name, mode in MODES.items()},
    hop_modes=list(MODES.values()),
    takes_unlisted_hoppers=True,
)
