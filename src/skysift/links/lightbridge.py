"""DJI Lightbridge video. Waveform: awto-au/awto-dji, measured on three public data sets.

10 MHz WiMAX has the same numerology, but its frames last 5 ms and open with a comb of every third carrier.
"""

from collections.abc import Iterator
from itertools import count
from math import inf

import numpy as np

from skysift.core.bands import ISM_BANDS_HZ, inside
from skysift.core.bursts import LinkType, Match
from skysift.core.modulation import Numerology
from skysift.dsp.ofdm import modulate, random_qam
from skysift.links.link import Gate, Rejection, Transmission
from skysift.links.ofdm import NO_CYCLIC_PREFIX, OfdmMode, ofdm_link
from skysift.measure.iq_buffer import IqBuffer
from skysift.measure.symbols import Symbols, read_enough, read_symbols, symbols_in

LIGHTBRIDGE = LinkType("lightbridge", "DJI Lightbridge video", "drone", "video", family="lightbridge", maker="DJI")
RATE_HZ = 11.2e6
FFT_SIZE = 1024
PREFIX = 128
SUBCARRIERS = 865
NUMEROLOGY = Numerology(RATE_HZ / FFT_SIZE, (FFT_SIZE + PREFIX) / RATE_HZ)
_WIDTH_HZ = SUBCARRIERS * NUMEROLOGY.spacing_hz
_CYCLE_S = 14e-3
_BURST_SYMBOLS = 95
_TONE_S = 0.13e-3
_PILOT_COLUMNS = (5, 5, 8, 8, 2, 2)
_WIMAX_FRAME_SYMBOLS = 50
_WIMAX_UPLINK_S = 2.2e-3  # at most 21 symbols, with no preamble
_WIMAX_WIDTH_SHARE = 0.7  # airports run 5 MHz WiMAX, as AeroMACS
_SURE_SYMBOLS = 32
_LIKE_WIMAX = Rejection("it could be WiMAX")
_GATES = (
    Gate((2.5e6, 12e6), (0.8e-3, inf)),
    Gate((1.2e6, 12e6), (5e-3, inf)),  # multipath may leave only a crest of a weak burst
    Gate((2.5e6, 21e6), (0.8e-3, inf), crossed=True),  # other traffic may lend a box its own width
    Gate((2.5e6, 21e6), (0.8e-3, inf), continuous=True),
)


def _unlike_wimax(iq: IqBuffer, symbols: Symbols) -> Match | Rejection:
    box, length = symbols.box, symbols_in(symbols.box, NUMEROLOGY)
    if not read_enough(iq, box, NUMEROLOGY, _SURE_SYMBOLS).has_sure_cyclic_prefix:
        return NO_CYCLIC_PREFIX
    if length > _WIMAX_FRAME_SYMBOLS and not box.continuous:
        proof = "Its bursts outlast the 5 ms frame of WiMAX, the only other system with this spacing"
        return Match(LIGHTBRIDGE, 0.97, (proof,), _WIDTH_HZ)
    may_be_uplink = box.duration_s < _WIMAX_UPLINK_S and not inside(ISM_BANDS_HZ[:1], box.frequency_hz)
    if may_be_uplink or box.bandwidth_hz < _WIMAX_WIDTH_SHARE * _WIDTH_HZ:
        return _LIKE_WIMAX
    if read_symbols(iq, box, NUMEROLOGY, min(length, _WIMAX_FRAME_SYMBOLS) + 1, first=-1).has_comb(3):
        return _LIKE_WIMAX
    hint = "It lacks the preamble of WiMAX, the only other system with this spacing"
    return Match(LIGHTBRIDGE, 0.8, (hint,), _WIDTH_HZ, is_conclusive=False)


def transmit(rng: np.random.Generator) -> Iterator[Transmission]:
    """The data's constellation and the pilots' values are not known; QPSK and BPSK stand in."""
    tone = np.ones(round(_TONE_S * RATE_HZ), np.complex64)
    for cycle in count():
        subcarriers = random_qam(rng, (_BURST_SYMBOLS, SUBCARRIERS))
        for symbol, column in enumerate(_PILOT_COLUMNS):
            pilots = subcarriers[symbol :: len(_PILOT_COLUMNS), column::9]
            pilots[:] = np.sign(pilots[0].real)
        samples = np.concatenate([tone, modulate(subcarriers, FFT_SIZE, [PREFIX] * _BURST_SYMBOLS)])
        yield Transmission(cycle * _CYCLE_S, samples, RATE_HZ, _WIDTH_HZ)


_MODE = OfdmMode(
    LIGHTBRIDGE,
    "DJI Lightbridge",
    NUMEROLOGY,
    (_WIDTH_HZ,),
    burst_s=(0.8e-3, inf),
    signature=_unlike_wimax,
    is_told_by_band=False,
    more_gates=_GATES,
    is_sought_below_noise=True,
)
LINK = ofdm_link([_MODE], {"10mhz": transmit})
