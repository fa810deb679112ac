"""DJI Lightbridge video. Waveform: awto-au/awto-dji, measured on three public data sets.

10 MHz WiMAX has the same numerology, but its frames last 5 ms and open with a comb of every third carrier.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np

from skysift.core.bands import DRONE_BANDS_HZ, inside
from skysift.core.bursts import Burst, Match
from skysift.dsp.ofdm import modulate, random_qam
from skysift.links.link import Link, Transmission, one_by_one
from skysift.links.symbols import Numerology, read_symbols, symbols_in, symbols_to_read
from skysift.measure.air import Air

NAME = "lightbridge"
RATE_HZ = 11.2e6
FFT_SIZE = 1024
PREFIX = 128
CARRIERS = 865
NUMEROLOGY = Numerology(RATE_HZ / FFT_SIZE, (FFT_SIZE + PREFIX) / RATE_HZ)
_WIDTH_HZ = CARRIERS * NUMEROLOGY.spacing_hz
_CYCLE_S = 14e-3
_BURST_SYMBOLS = 95
_TONE_S = 0.13e-3
_PILOT_COLUMNS = (5, 5, 8, 8, 2, 2)
_WIMAX_FRAME_SYMBOLS = 50
_WIMAX_UPLINK_S = 2.2e-3  # at most 21 symbols, with no preamble


def recognise(air: Air, burst: Burst) -> Match | None:
    # Multipath may leave only a crest of a weak burst; other traffic may lend a box its own width.
    narrowest_hz = 1.2e6 if burst.duration_s > 5e-3 else 2.5e6
    widest_hz = 21e6 if burst.continuous or burst.crossed else 12e6
    if not (narrowest_hz < burst.bandwidth_hz < widest_hz and burst.duration_s > 0.8e-3):
        return None
    length = symbols_in(burst, NUMEROLOGY)
    if not read_symbols(air, burst, NUMEROLOGY, symbols_to_read(burst, NUMEROLOGY, 10)).has_prefix:
        return None
    for known in air.known:
        if known.link == NAME and known.match and known.match.confidence > 0.9 and known.shared_hz(burst) > 2e6:
            return known.match
    if not read_symbols(air, burst, NUMEROLOGY, symbols_to_read(burst, NUMEROLOGY, 32)).has_sure_prefix:
        return None
    if length > _WIMAX_FRAME_SYMBOLS and not burst.continuous:
        proof = "Its bursts outlast the 5 ms frame of WiMAX, the only other system with this spacing"
        return Match(NAME, "drone", 0.97, (NUMEROLOGY.evidence, proof), _WIDTH_HZ)
    if burst.bandwidth_hz < 0.7 * _WIDTH_HZ:  # airports run 5 MHz WiMAX, as AeroMACS
        return None
    if burst.duration_s < _WIMAX_UPLINK_S and not inside(DRONE_BANDS_HZ[:1], burst.frequency_hz):
        return None
    if read_symbols(air, burst, NUMEROLOGY, min(length, _WIMAX_FRAME_SYMBOLS) + 1, first=-1).combs(3):
        return None
    hint = "It lacks the preamble of WiMAX, the only other system with this spacing"
    return Match(NAME, "drone", 0.8, (NUMEROLOGY.evidence, hint), _WIDTH_HZ)


def transmit(rng: np.random.Generator) -> Iterator[Transmission]:
    """The data's constellation and the pilots' values are not known; QPSK and BPSK stand in."""
    tone = np.ones(round(_TONE_S * RATE_HZ), np.complex64)
    for cycle in count():
        carriers = random_qam(rng, (_BURST_SYMBOLS, CARRIERS))
        for symbol, column in enumerate(_PILOT_COLUMNS):
            pilots = carriers[symbol :: len(_PILOT_COLUMNS), column::9]
            pilots[:] = np.sign(pilots[0].real)
        samples = np.concatenate([tone, modulate(carriers, FFT_SIZE, [PREFIX] * _BURST_SYMBOLS)])
        yield Transmission(cycle * _CYCLE_S, samples, RATE_HZ, _WIDTH_HZ)


LINK = Link(NAME, "DJI Lightbridge video", {"10mhz": transmit}, one_by_one(recognise))
