"""DJI OcuSync video, 10 and 20 MHz. Waveform: tmbinc/random, dji/ocusync2; rhythm: public captures.

It has LTE's numerology, so spacing alone names nothing. Its reference symbols, or else its band, must.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import count, pairwise

import numpy as np

from skysift.core.bands import DRONE_BANDS_HZ, inside, touches
from skysift.core.bursts import Burst, Match
from skysift.dsp.ofdm import random_qam
from skysift.dsp.zadoff_chu import Reference
from skysift.links.cellular import cellular_sign, is_known_cell, is_lte_slope, neighbouring_cell
from skysift.links.dji_frames import SPACING_HZ, build_frame
from skysift.links.link import Link, Transmission
from skysift.links.symbols import LTE_LIKE, Symbols, read_symbols, symbols_to_read
from skysift.links.wifi.standard import BIT_RATE_HZ
from skysift.measure.air import Air

NAME = "ocusync"
MODES_MHZ = {601: 10, 1201: 20}  # by carriers, counting the centre one
_PROVEN, _LIKELY, _POSSIBLE = 0.97, 0.85, 0.8
_PACKET_SYMBOLS = 15
_READ_SYMBOLS = 17  # takes in three references wherever in a packet it starts
_REFERENCE_GAPS = {0, 1, 7, 8, 14}
_FEWEST_CARRIERS = 60  # more than the widest LoRa chirp covers
_LEAST_CLARITY = 0.6
_CONFIRM_SYMBOLS = 6
_TRIES_IN_A_HURRY = 3
_LEAST_LIT_SHARE = 0.35  # the deepest fading leaves half
_IN_STEP_S = 6e-6


def _is_unlike_lte(symbols: Symbols, found: dict[int, Reference]) -> bool:
    """An LTE uplink has Zadoff-Chu symbols too, but of few roots, and never side by side."""
    return any(place + 1 in found or not is_lte_slope(one, symbols) for place, one in found.items())


def _confidence_in_whole(burst: Burst, symbols: Symbols, found: dict[int, Reference]) -> float | None:
    unlike_lte = _is_unlike_lte(symbols, found)
    # On the ground it sends bursts of half a packet, with room for one reference.
    if len(found) < 2 and len(symbols.carriers) >= _PACKET_SYMBOLS:
        return None
    if len(found) >= 2 and unlike_lte:
        return _PROVEN
    # LTE's would come first only if the burst's start was hidden. Where the band is known, it is the better judge.
    leads = 0 in found and burst.frequency_hz is None and not (burst.continuous or burst.crossed)
    return _LIKELY if unlike_lte else _POSSIBLE if leads else None


def _confidence_in_part(burst: Burst, symbols: Symbols, found: dict[int, Reference]) -> float | None:
    """Part of a sequence fits many lengths, so its place in the packet and its band have to be right too."""
    gaps = {(later - earlier) % _PACKET_SYMBOLS for earlier, later in pairwise(symbols.references)}
    if (
        len(found) >= 2
        and gaps <= _REFERENCE_GAPS
        and _may_be_in_a_drone_band(burst)
        and _is_unlike_lte(symbols, found)
    ):
        return _PROVEN if len(found) >= 3 else _LIKELY
    return None


def _may_be_in_a_drone_band(burst: Burst) -> bool:
    return burst.frequency_hz is None or inside(DRONE_BANDS_HZ, burst.frequency_hz, 0.8 * burst.bandwidth_hz)


def _credible(symbols: Symbols) -> dict[int, Reference]:
    """One transmitter's references are about equally clear, so a much vaguer one is a pattern in other traffic."""
    clearest = max((one.coherent_carriers for one in symbols.references.values()), default=0)
    return {
        place: one
        for place, one in symbols.references.items()
        if one.coherent_carriers > max(_FEWEST_CARRIERS, _LEAST_CLARITY * clearest) and not _is_barker(one, symbols)
    }


def _is_barker(reference: Reference, symbols: Symbols) -> bool:
    """802.11b's spectrum repeats every megahertz, and so does that of one root and its mirror."""
    apart = abs(min(reference.slope, 1 - reference.slope) - SPACING_HZ / BIT_RATE_HZ)
    return apart < 1 / symbols.lit_count and reference.coherent_carriers < 0.5 * symbols.lit_count


def _by_references(burst: Burst, symbols: Symbols) -> Match | None:
    credible = _credible(symbols)
    # A part may fit both lengths. The wider channel then keeps its other parts in one track.
    for carriers, mode_mhz in sorted(MODES_MHZ.items(), reverse=symbols.carrier_count < 400):
        found = {place: one for place, one in credible.items() if carriers in one.roots}
        # Of many patterns, one will fit by chance; and a chirp that runs on is a reference in every symbol.
        if not len(credible) / 4 < len(found) <= 3 + len(symbols.carriers) / 5:
            continue
        if whole := symbols.carrier_count > 0.9 * carriers and symbols.lit_count > _LEAST_LIT_SHARE * carriers:
            confidence = _confidence_in_whole(burst, symbols, found)
            proof = (
                f"Zadoff-Chu reference symbols of length {carriers} span the channel, "
                f"as in DJI's {mode_mhz} MHz mode and in no cellular standard"
            )
        else:
            confidence = _confidence_in_part(burst, symbols, found)
            proof = "The part of the channel that is heard has Zadoff-Chu reference symbols, placed as DJI's are"
        if confidence and not cellular_sign(symbols):
            # Its siblings share the centre, so that a piece joined to other traffic starts no second track.
            offset_hz = burst.offset_hz if whole and symbols.carrier_count < 1.1 * carriers else None
            evidence, bursts_needed = (LTE_LIKE.evidence, proof), 1 if confidence == _PROVEN else 3
            return Match(NAME, "drone", confidence, evidence, carriers * SPACING_HZ, offset_hz, bursts_needed)
    return None


def _cell_in_step(air: Air, burst: Burst, symbols: Symbols) -> Symbols | None:
    cell = neighbouring_cell(air, burst)
    if cell and abs(math.remainder(cell.prefix_start_s - symbols.prefix_start_s, LTE_LIKE.symbol_s)) < _IN_STEP_S:
        return cell
    return None


def _has_borrowed_prefix(air: Air, burst: Burst, symbols: Symbols) -> bool:
    """Whether the prefix is a cell's, which shows it more clearly outside the band. A drone's own image does not."""
    cell = touches(DRONE_BANDS_HZ, burst.frequency_hz, burst.bandwidth_hz) and _cell_in_step(air, burst, symbols)
    return bool(cell and cell.prefix.correlation > symbols.prefix.correlation + 0.05)


def _by_band(air: Air, burst: Burst, symbols: Symbols) -> Match | None:
    # What wraps round the receiver's edge comes from the far end of its band, which may be a cell's.
    wraps = abs(burst.offset_hz) + 0.45 * burst.bandwidth_hz > air.sample_rate_hz / 2
    if wraps or not inside(DRONE_BANDS_HZ, burst.frequency_hz, burst.bandwidth_hz) or cellular_sign(symbols):
        return None
    for carriers in MODES_MHZ:
        if 0.8 < symbols.carrier_count / carriers < 1.15 and not _cell_in_step(air, burst, symbols):
            hint = "It lies wholly in a drone band and shows no cellular pilots, but no DJI reference was seen"
            return Match(NAME, "drone", 0.7, (LTE_LIKE.evidence, hint), carriers * SPACING_HZ, bursts_needed=3)
    return None


def _candidates(bursts: list[Burst]) -> list[Burst]:
    """Down to a crest that multipath leaves of a weak burst, if that is longer than most narrow packets."""
    return [
        burst
        for burst in bursts
        if (1.5e6 if burst.duration_s > 1e-3 else 2.5e6) < burst.bandwidth_hz < 26e6 and burst.duration_s > 0.3e-3
    ]


def _read(air: Air, burst: Burst) -> Symbols:
    return read_symbols(air, burst, LTE_LIKE, symbols_to_read(burst, LTE_LIKE, _READ_SYMBOLS))


def recognise(air: Air, bursts: list[Burst]) -> None:
    """Prove the longest burst of a channel; the others there need only show the prefix."""
    proven = [one for one in air.known if one.link == NAME and one.match and one.match.confidence == _PROVEN]
    failed: list[Burst] = []
    for burst in sorted(_candidates(bursts), key=lambda burst: -burst.duration_s):
        if air.hurried and sum(one.shared_hz(burst) > 0.8 * burst.bandwidth_hz for one in failed) >= _TRIES_IN_A_HURRY:
            continue
        sibling = next((one for one in proven if one.shared_hz(burst) > 0.8 * burst.bandwidth_hz), None)
        if sibling and (
            read_symbols(air, burst, LTE_LIKE, _CONFIRM_SYMBOLS).has_prefix or _read(air, burst).has_prefix
        ):
            burst.match = sibling.match
        elif (symbols := _read(air, burst)).has_prefix:
            match = _by_references(burst, symbols)
            if match and not _has_borrowed_prefix(air, burst, symbols):
                burst.match = match
            if not burst.match:
                failed.append(burst)
            # Less has to recur on its own evidence. With no band, nothing else would name the weaker bursts.
            elif burst.match.confidence >= (_LIKELY if burst.frequency_hz is None else _PROVEN):
                proven.append(burst)


def look_again(air: Air, bursts: list[Burst]) -> None:
    for burst in _candidates(bursts):
        if not is_known_cell(air, burst) and (symbols := _read(air, burst)).has_sure_prefix:
            burst.match = _by_band(air, burst, symbols)


def transmit(rng: np.random.Generator, carriers: int, packets: float, cycle_s: float) -> Iterator[Transmission]:
    fft_size = 1024 * MODES_MHZ[carriers] // 10
    outer_root, middle_root = rng.integers(1, carriers, 2).tolist()
    roots = {0: outer_root, 7: middle_root, 14: outer_root}
    for cycle in count():
        order = int(rng.choice([4, 16, 64]))
        frames = [
            build_frame(random_qam(rng, (_PACKET_SYMBOLS, carriers), order), fft_size, roots, roots)
            for _ in range(math.ceil(packets))
        ]
        samples = np.concatenate(frames)[: round(packets * len(frames[0]))]
        yield Transmission(cycle * cycle_s, samples, fft_size * SPACING_HZ, carriers * SPACING_HZ)


def transmit_unpaired(rng: np.random.Generator) -> Iterator[Transmission]:
    """The ten-symbol frame of newer aircraft (proto17/dji_droneid). No source gives its period."""
    for cycle in count():
        frame = build_frame(random_qam(rng, (10, 601)), 1024, {3: 186, 4: 186, 5: 600, 6: 600}, ())
        yield Transmission(cycle * 10e-3, frame, 1024 * SPACING_HZ, 601 * SPACING_HZ)


LINK = Link(
    NAME,
    "DJI OcuSync video",
    {
        "10mhz": partial(transmit, carriers=601, packets=3, cycle_s=5e-3),
        "20mhz": partial(transmit, carriers=1201, packets=4, cycle_s=6e-3),
        "10mhz-idle": partial(transmit, carriers=601, packets=1, cycle_s=4e-3),
        "10mhz-grounded": partial(transmit, carriers=601, packets=7 / _PACKET_SYMBOLS, cycle_s=2e-3),
        "10mhz-unpaired": transmit_unpaired,
    },
    recognise,
    look_again,
)
