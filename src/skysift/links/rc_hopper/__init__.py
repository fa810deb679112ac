"""Hobby remote controls: narrow packets that hop at a steady period."""

from functools import partial

from skysift.links.link import Link
from skysift.links.rc_hopper.families import GEMINI, MODES, RC_HOPPER, VARIANTS
from skysift.links.rc_hopper.generate import transmit, transmit_gemini

LINK = Link(
    RC_HOPPER,
    {name: partial(transmit, mode=mode) for name, mode in (MODES | VARIANTS).items()}
    | {name: partial(transmit_gemini, mode=mode) for name, mode in GEMINI.items()},
    hop_modes=list(MODES.values()),
    takes_unlisted_hoppers=True,
)
