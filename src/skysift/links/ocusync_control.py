"""The OcuSync controller's hopping uplink. Sources: RUB-SysSec/DroneSecurity, holdTheDoorHoid/rotorscope, a capture."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from skysift.core.bands import touches
from skysift.core.bursts import Box, LinkType, Match
from skysift.core.modulation import SPACING_15_KHZ, SPACING_30_KHZ
from skysift.core.units import format_hz
from skysift.dsp.ofdm import random_qam
from skysift.links.dji_frames import SPACING_HZ, build_frame
from skysift.links.link import Detection, Gate, Rejection, Result, Test, Transmission
from skysift.links.ocusync import O4
from skysift.links.ocusync.generate import o4_burst
from skysift.links.ocusync.standard import O4_FRAME_S
from skysift.links.ofdm import NO_CYCLIC_PREFIX, OfdmMode, ofdm_link
from skysift.links.places import VEHICLE_BAND_HZ
from skysift.measure.iq_buffer import IqBuffer
from skysift.measure.symbols import read_symbols

_TYPE = LinkType("ocusync-control", "DJI OcuSync controller", "controller", "control", "ocusync", "DJI")
_SUBCARRIERS = (73, 145)  # in the 1.4 and 3 MHz modes
_SYMBOLS = (7, 6)  # one paper gives the second
_BURST_S = (0.38e-3, 0.65e-3)  # from six symbols less a faded edge, to seven and two more
_GAPS_S = (4e-3, 6e-3)
_WIDTH_SHARES = (0.65, 1.6)  # of a narrow box, whose blur counts for much
_LEAST_MEDIAN_POWER = 0.35  # of the mean; noise and faded subcarriers have 0.7
_PLAIN_DB, _HINT_NATS = 10.0, 6.0  # at that SNR even the narrow mode's seven prefixes give about 20 nats
_FAINT_BURSTS = 3  # for a track, if no cyclic prefix shows, since one or two could be chance
# A piece of C-V2X has references as far apart, about once in 30 s of a busy road. A controller sends 200 a second.
_AMONG_VEHICLES, _AMONG_VEHICLES_S = 6, 0.1
_O4_WIDTHS_HZ, _O4_BURST_S = (4.4e6, 6.7e6), (0.40e-3, 0.45e-3)  # as rotorscope measured them
_O4_BOX_S = (0.3e-3, 0.6e-3)  # the same, give or take three or four symbols


def _by_references(subcarriers: int, iq: IqBuffer, box: Box) -> Result:
    """Unlike the video's, this test needs no cyclic prefix, which seven narrow symbols show only when strong."""
    channel = replace(box, bandwidth_hz=subcarriers * SPACING_HZ)
    symbols = read_symbols(iq, channel, SPACING_15_KHZ, max(_SYMBOLS) + 2, first=-1)
    if (box.snr_db or 0) > _PLAIN_DB and not box.crossed and symbols.cyclic_prefix.nats < _HINT_NATS:
        return NO_CYCLIC_PREFIX
    places = sorted(place for place, reference in symbols.references.items() if subcarriers in reference.roots)
    if len(places) != 2 or places[1] - places[0] + 1 not in _SYMBOLS:
        return Rejection("no reference symbols at its ends")
    # An oven's sweep is a chirp too, but it fills only a part of the channel in each symbol.
    power = np.abs(symbols.subcarriers[places[0] + 1 : places[1] + 2]) ** 2
    if np.median(power, axis=1).min() < _LEAST_MEDIAN_POWER:
        return Rejection("a sweep, and no symbols")
    evidence = (
        f"Half-millisecond bursts, {format_hz(channel.bandwidth_hz)} wide, of OFDM with 15 kHz subcarrier spacing",
        f"The first and last symbols are Zadoff-Chu sequences of length {subcarriers}; a handset's is the middle one",
    )
    if touches([VEHICLE_BAND_HZ], box.frequency_hz, box.bandwidth_hz):
        return Detection(
            Match(_TYPE, 0.85, evidence, None, None, _AMONG_VEHICLES, within_s=_AMONG_VEHICLES_S, is_conclusive=False)
        )
    if symbols.has_cyclic_prefix:
        return Detection(Match(_TYPE, 0.95, evidence, channel_hz=None))
    return Detection(Match(_TYPE, 0.85, evidence, channel_hz=None, bursts_needed=_FAINT_BURSTS, is_conclusive=False))


def transmit(rng: np.random.Generator, subcarriers: int) -> Iterator[Transmission]:
    """No source gives the hop order, or says that the wider mode has references, so half of its senders have none."""
    has_references = subcarriers == _SUBCARRIERS[0] or rng.random() < 0.5
    ends, fft_size = (0, _SYMBOLS[0] - 1), 1 << int(1.5 * subcarriers).bit_length()
    roots = dict.fromkeys(
        ends if has_references else (),
        int(rng.choice([one for one in range(1, subcarriers) if np.gcd(one, subcarriers) == 1])),
    )
    for index in count():
        frame = build_frame(random_qam(rng, (_SYMBOLS[0], subcarriers)), fft_size, roots, ends)
        start_s = index // 2 * sum(_GAPS_S) + index % 2 * _GAPS_S[0]
        yield Transmission(start_s, frame, fft_size * SPACING_HZ, subcarriers * SPACING_HZ, hop=rng.random())


def transmit_o4(rng: np.random.Generator) -> Iterator[Transmission]:
    """Send O4's uplink: one short burst in each frame, on a new channel each time."""
    width_hz, duration_s, head_count = rng.uniform(*_O4_WIDTHS_HZ), rng.uniform(*_O4_BURST_S), int(rng.integers(1, 3))
    for frame in count():
        yield replace(o4_burst(rng, width_hz, duration_s, head_count), start_s=frame * O4_FRAME_S, hop=rng.random())


_WIDTHS_HZ = tuple(subcarriers * SPACING_HZ for subcarriers in _SUBCARRIERS)
LINK = ofdm_link(
    [
        OfdmMode(_TYPE, "an OcuSync 1 to 3 uplink", SPACING_15_KHZ, _WIDTHS_HZ, _BURST_S, hops=True),
        OfdmMode(_TYPE, "an O4 uplink", SPACING_30_KHZ, _O4_WIDTHS_HZ, _O4_BOX_S, hops=True, faded_form_of=O4),
    ],
    {"1.4mhz": partial(transmit, subcarriers=73), "3mhz": partial(transmit, subcarriers=145), "o4": transmit_o4},
    [
        Test(
            [Gate((_WIDTH_SHARES[0] * width_hz, _WIDTH_SHARES[1] * width_hz), _BURST_S)],
            partial(_by_references, subcarriers),
        )
        for subcarriers, width_hz in zip(_SUBCARRIERS, _WIDTHS_HZ, strict=True)
    ],
)
