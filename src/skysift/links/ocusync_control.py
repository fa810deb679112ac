"""The OcuSync controller's hopping uplink. Waveform: RUB-SysSec/DroneSecurity, and a Mavic Air 2 capture."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from skysift.core.bursts import Box, LinkType, Match
from skysift.core.modulation import SPACING_15_KHZ
from skysift.dsp.ofdm import random_qam
from skysift.links.dji_frames import SPACING_HZ, build_frame
from skysift.links.link import Detection, Gate, Link, Rejection, Result, Test, Transmission
from skysift.measure.iq_buffer import IqBuffer
from skysift.measure.symbols import read_symbols

_TYPE = LinkType("ocusync-control", "DJI OcuSync controller", "controller", "control", "ocusync", "DJI")
SUBCARRIERS = 73
_SYMBOLS = 7
_LEAST_MEDIAN_POWER = 0.35  # of the mean; noise and faded subcarriers have 0.7
_FFT_SIZE = 128
_EVIDENCE = (
    "Half-millisecond bursts, 1.1 MHz wide, of seven OFDM symbols with 15 kHz subcarrier spacing",
    "The first and last symbols are Zadoff-Chu sequences of length 73; a handset puts one in the middle",
)


def _prove(iq: IqBuffer, box: Box) -> Result:
    channel = replace(box, bandwidth_hz=SUBCARRIERS * SPACING_HZ)
    symbols = read_symbols(iq, channel, SPACING_15_KHZ, _SYMBOLS + 2, first=-1)
    places = sorted(place for place, reference in symbols.references.items() if SUBCARRIERS in reference.roots)
    if len(places) != 2 or places[1] - places[0] != _SYMBOLS - 1:
        return Rejection("no reference symbols at its ends")
    # An oven's sweep is a chirp too, but it lights only a part of the channel in each symbol.
    power = np.abs(symbols.subcarriers[places[0] + 1 : places[1] + 2]) ** 2
    if np.median(power, axis=1).min() < _LEAST_MEDIAN_POWER:
        return Rejection("a sweep, and no symbols")
    if symbols.has_cyclic_prefix:  # which seven narrow symbols show only when they are strong
        return Detection(Match(_TYPE, 0.95, _EVIDENCE, channel_hz=None))
    return Detection(Match(_TYPE, 0.85, _EVIDENCE, channel_hz=None, bursts_needed=3, is_conclusive=False))


def transmit(rng: np.random.Generator) -> Iterator[Transmission]:
    """No source gives the hop order or period, so both are random."""
    roots, start_s = dict.fromkeys((0, _SYMBOLS - 1), int(rng.integers(1, SUBCARRIERS))), 0.0
    while True:
        frame = build_frame(random_qam(rng, (_SYMBOLS, SUBCARRIERS)), _FFT_SIZE, roots, roots)
        yield Transmission(start_s, frame, _FFT_SIZE * SPACING_HZ, SUBCARRIERS * SPACING_HZ, hop=rng.random())
        start_s += rng.uniform(4e-3, 10e-3)


LINK = Link(_TYPE, {"1.4mhz": transmit}, [Test([Gate((0.7e6, 1.8e6), (0.4e-3, 0.65e-3))], _prove)])
