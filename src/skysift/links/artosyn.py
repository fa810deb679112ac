"""Video links built on Artosyn's AR8030, such as the Caddx Ascent. Source: Scouttman/AR8030-Decoder, on one unit.

Only its 5 MHz mode has been measured. At other widths its numerology is not known, and it is `unknown-video`.
"""

from functools import partial

from skysift.core.bursts import LinkType
from skysift.core.modulation import Numerology
from skysift.links.ofdm import OfdmMode, ofdm_link, transmit_plain

_TYPE = LinkType("artosyn", "Artosyn video", "drone", "video")
_NUMEROLOGY = Numerology(5.6e6 / 512, (512 + 32) / 5.6e6)
_WIDTH_HZ = 433 * _NUMEROLOGY.spacing_hz

LINK = ofdm_link(
    [OfdmMode(_TYPE, "Artosyn's AR8030", _NUMEROLOGY, (_WIDTH_HZ,), is_unique=True)],
    {"5mhz": partial(transmit_plain, numerology=_NUMEROLOGY, width_hz=_WIDTH_HZ, burst_s=2.7e-3, period_s=5.63e-3)},
)
