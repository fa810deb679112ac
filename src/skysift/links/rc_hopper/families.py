"""The hobby links' packets and hop timings.

Sources: DIY-Multiprotocol-TX-Module, ExpressLRS and g3gg0/ESP32_CRSFSniffer. The periods stand in their code. The
air times of FSK packets are worked out from bytes and bit rates, so they only have to fit roughly.
"""

from dataclasses import replace
from functools import partial

from skysift.core.bursts import LinkType
from skysift.core.modulation import Chirps
from skysift.dsp.fsk import Fsk
from skysift.links.hopper import HopMode, HopTiming

RC_HOPPER = LinkType("rc-hopper", "Hobby remote control", "controller", "control")
_CRYSTAL_SPREAD = 4e-4  # its timer and the receiver both run on one, to 100 ppm at worst
_mode = partial(HopMode, RC_HOPPER)


def _elrs(detail: str, modulation: Fsk | Chirps, packet_us: int, period_us: int, per_hop: int = 4) -> HopMode:
    # A 2.4 MHz receiver hears two channels. That is enough where the modulation itself is measured.
    timing = HopTiming(period_us * 1e-6, _CRYSTAL_SPREAD, per_hop, fewest_channels=3 if modulation is _FLRC else 2)
    channels = 40 if modulation.bandwidth_hz == 500e3 else 80
    return _mode("ExpressLRS", detail, modulation, packet_us * 1e-6, timing, channels, listens_every=64)


_FLRC = Fsk(650e3, 162.5e3)
_FSK = Fsk(300e3, 100e3, is_gaussian=False)
_DSMX = Fsk(1e6, 250e3, (0, 0, 1, 1))  # its chips

MODES = {
    "frsky-d16": _mode("FrSky", "D16", Fsk(70e3, 57e3), 4.3e-3, HopTiming(9e-3), 47),
    "frsky-d16-eu": _mode("FrSky", "D16 EU", Fsk(100e3, 70e3), 3.3e-3, HopTiming(9e-3), 47),
    "frsky-d8": _mode("FrSky", "D8", Fsk(31e3, 31.7e3), 6.7e-3, HopTiming(9e-3), 47, listens_every=4),
    "flysky-afhds": _mode("FlySky", "AFHDS", Fsk(500e3, 186e3), 0.5e-3, HopTiming(1.51e-3, 2e-2), 16),
    "flysky-afhds2a": _mode("FlySky", "AFHDS 2A", Fsk(500e3, 186e3), 1.3e-3, HopTiming(3.85e-3), 16),
    "spektrum-dsmx": _mode("Spektrum", "DSMX at 11 ms", _DSMX, 1.4e-3, HopTiming(11e-3, twin_s=4.01e-3), 23),
    "spektrum-dsmx-22ms": _mode("Spektrum", "DSMX at 22 ms", _DSMX, 1.4e-3, HopTiming(22e-3, twin_s=4.01e-3), 23),
    "futaba-sfhss": _mode("Futaba", "S-FHSS", Fsk(128.1e3, 38.1e3), 1.4e-3, HopTiming(6.8e-3, twin_s=1.625e-3), 30),
    "crossfire": _mode("TBS Crossfire", "at 150 Hz", Fsk(85e3, 42.3e3), 2.8e-3, HopTiming(1 / 150), 50),
    "elrs-flrc-1000hz": _elrs("2.4 GHz FLRC at 1000 Hz", _FLRC, 389, 1000, 2),
    "elrs-flrc-500hz": _elrs("2.4 GHz FLRC at 500 Hz", _FLRC, 389, 2000, 2),
    "elrs-500hz": _elrs("2.4 GHz at 500 Hz", Chirps(812.5e3, 5), 1507, 2000),
    "elrs-333hz": _elrs("2.4 GHz at 333 Hz", Chirps(812.5e3, 5), 2374, 3003),
    "elrs-250hz": _elrs("2.4 GHz at 250 Hz", Chirps(812.5e3, 6), 3300, 4000),
    "elrs-150hz": _elrs("2.4 GHz at 150 Hz", Chirps(812.5e3, 7), 5871, 6666),
    "elrs-100hz": _elrs("2.4 GHz at 100 Hz", Chirps(812.5e3, 7), 7605, 10000),
    "elrs-50hz": _elrs("2.4 GHz at 50 Hz", Chirps(812.5e3, 8), 10798, 20000, 2),
    "elrs-900-200hz": _elrs("868/915 MHz at 200 Hz", Chirps(500e3, 6), 4380, 5000),
    "elrs-900-100hz-full": _elrs("868/915 MHz at 100 Hz, full", Chirps(500e3, 6), 6690, 10000),
    "elrs-900-100hz": _elrs("868/915 MHz at 100 Hz", Chirps(500e3, 7), 8770, 10000),
    "elrs-900-50hz": _elrs("868/915 MHz at 50 Hz", Chirps(500e3, 8), 18560, 20000),
    "elrs-900-25hz": _elrs("868/915 MHz at 25 Hz", Chirps(500e3, 9), 29950, 40000, 2),
    "elrs-900-250hz": _elrs("868/915 MHz at 250 Hz", Chirps(500e3, 5), 3216, 4000),
    "elrs-900-200hz-full": _elrs("868/915 MHz at 200 Hz, full", Chirps(500e3, 5), 4240, 5000),
    # The firmware's tables give these three a time that the packets' own symbols do not add up to, so both count.
    # The 2.4 GHz half of a dual-band mode has the chirps and the period of the plain mode at its rate.
    "elrs-dual-150hz": replace(_elrs("dual band at 150 Hz", Chirps(500e3, 6), 5871, 6666), shortest_packet_s=5152e-6),
    "elrs-dual-100hz": replace(
        _elrs("dual band at 100 Hz, full", Chirps(500e3, 6), 7968, 10000), shortest_packet_s=7456e-6
    ),
    "elrs-fsk-1000hz": replace(
        _elrs("FSK at 1000 Hz", _FSK, 690, 1000, 2), channels=80, shortest_packet_s=453e-6, is_measured=True
    ),
}
_LIKE_200_HZ, _LIKE_FSK = MODES["elrs-900-200hz"], MODES["elrs-fsk-1000hz"]
VARIANTS = {
    "elrs-900-d50": replace(_LIKE_200_HZ, timing=_LIKE_200_HZ.timing._replace(packets_per_hop=2)),
    "elrs-900-fsk-1000hz": replace(_LIKE_FSK, packet_s=658e-6, channels=40),
}
"""Modes that are sent a little differently from a listed one, and are reported as that one."""
GEMINI = {"elrs-gemini-250hz": MODES["elrs-250hz"], "elrs-gemini-fsk-1000hz": _LIKE_FSK}
"""Examples of a transmitter with two radios in one band, which any ExpressLRS mode can have."""
