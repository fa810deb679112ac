"""Mobile networks (3GPP TS 36.211 and 38.211), which are named so that they are not taken for drones."""

from functools import partial

from skysift.core.bursts import LinkType
from skysift.links.cellular.generate import (
    transmit_assisted,
    transmit_downlink,
    transmit_nr,
    transmit_uplink,
    transmit_vehicles,
)
from skysift.links.cellular.recognise import CELLULAR, GSM_CLOCK, TEST
from skysift.links.link import Link

LINK = Link(
    CELLULAR,
    {
        "fdd-10mhz": partial(transmit_downlink, blocks=50, load=0.3, downlink="DDDDD"),
        "fdd-10mhz-full": partial(transmit_downlink, blocks=50, load=1.0, downlink="DDDDD"),
        "tdd-20mhz-full": partial(transmit_downlink, blocks=100, load=1.0, downlink="DD-DD"),
        "uplink-10mhz": transmit_uplink,
        "laa-20mhz": transmit_assisted,
        "c-v2x": transmit_vehicles,
    },
    [TEST],
    clocks=[GSM_CLOCK],
)
NR_LINK = Link(
    LinkType("nr-unlicensed", "5G on Wi-Fi's channels", "unknown"),
    {"20mhz": partial(transmit_nr, blocks=51), "40mhz": partial(transmit_nr, blocks=106)},
)
"""To crowd simulated scenes. A scan reports it as unknown, with its symbol times."""
