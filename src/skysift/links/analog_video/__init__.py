"""Analog FPV video: composite PAL or NTSC on an FM carrier that never pauses."""

from functools import partial

from skysift.links.analog_video.generate import transmit
from skysift.links.analog_video.recognise import ANALOG_VIDEO, TEST
from skysift.links.analog_video.standard import STANDARDS
from skysift.links.link import Link

LINK = Link(ANALOG_VIDEO, {one.name.lower(): partial(transmit, standard=one) for one in STANDARDS}, [TEST])
