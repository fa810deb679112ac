"""DJI OcuSync video, 10 and 20 MHz. Waveform: tmbinc/random, dji/ocusync2; rhythm: public captures.

It has LTE's numerology, so spacing alone names nothing. Its reference symbols, or else its band, must.
"""

from functools import partial
from math import inf

from skysift.core.box_array import Origin
from skysift.core.modulation import SPACING_15_KHZ
from skysift.links.dji_frames import SPACING_HZ
from skysift.links.link import Gate
from skysift.links.ocusync.generate import transmit, transmit_unpaired
from skysift.links.ocusync.references import by_references, like_a_cell
from skysift.links.ocusync.standard import MODES_MHZ, OCUSYNC, PACKET_SYMBOLS
from skysift.links.ofdm import OfdmMode, ofdm_link

_MODE = OfdmMode(
    OCUSYNC,
    SPACING_15_KHZ,
    tuple(subcarriers * SPACING_HZ for subcarriers in MODES_MHZ),
    # Down to a crest that multipath leaves of a weak burst, if that is longer than most narrow packets.
    [Gate((2.5e6, 26e6), (0.3e-3, inf), also=Origin.SIDE), Gate((1.5e6, 26e6), (1e-3, inf))],
    by_references,
    "It lies wholly in a drone band and shows no cellular pilots, but no DJI reference was seen",
    like_a_cell,
    is_sought_below_noise=True,
)
LINK = ofdm_link(
    [_MODE],
    {
        "10mhz": partial(transmit, subcarriers=601, packets=3, cycle_s=5e-3),
        "20mhz": partial(transmit, subcarriers=1201, packets=4, cycle_s=6e-3),
        "10mhz-idle": partial(transmit, subcarriers=601, packets=1, cycle_s=4e-3),
        "10mhz-grounded": partial(transmit, subcarriers=601, packets=7 / PACKET_SYMBOLS, cycle_s=2e-3),
        "10mhz-unpaired": transmit_unpaired,
    },
)
