"""DJI OcuSync video, 10 and 20 MHz. Waveform: tmbinc/random, dji/ocusync2; rhythm: public captures.

It has LTE's numerology, so spacing alone names nothing. Its reference symbols, or else its band, must.
"""

from functools import partial

from skysift.links.link import Link
from skysift.links.ocusync.generate import transmit, transmit_unpaired
from skysift.links.ocusync.recognise import look_again, name_known, recognise
from skysift.links.ocusync.standard import NAME, PACKET_SYMBOLS

__all__ = ["LINK", "NAME", "name_known", "recognise"]

LINK = Link(
    NAME,
    "DJI OcuSync video",
    {
        "10mhz": partial(transmit, carriers=601, packets=3, cycle_s=5e-3),
        "20mhz": partial(transmit, carriers=1201, packets=4, cycle_s=6e-3),
        "10mhz-idle": partial(transmit, carriers=601, packets=1, cycle_s=4e-3),
        "10mhz-grounded": partial(transmit, carriers=601, packets=7 / PACKET_SYMBOLS, cycle_s=2e-3),
        "10mhz-unpaired": transmit_unpaired,
    },
    recognise,
    look_again,
)
