"""Whether a burst's Zadoff-Chu symbols are DJI's, and not an LTE uplink's or a pattern in other traffic."""

from itertools import pairwise

from skysift.core.bands import DRONE_BANDS_HZ, inside
from skysift.core.bursts import Box, Match
from skysift.dsp.zadoff_chu import Reference
from skysift.links.cellular import cellular_sign, is_lte_slope
from skysift.links.dji_frames import SPACING_HZ
from skysift.links.link import Rejection
from skysift.links.ocusync.standard import MODES_MHZ, OCUSYNC, PACKET_SYMBOLS
from skysift.links.wifi.standard import BIT_RATE_HZ
from skysift.measure.iq_buffer import IqBuffer
from skysift.measure.symbols import Symbols

PROVEN, LIKELY, _POSSIBLE = 0.97, 0.85, 0.8
_REFERENCE_GAPS = {0, 1, 7, 8, 14}
_FEWEST_SUBCARRIERS = 60  # more than the widest LoRa chirp covers
_PLAIN_SUBCARRIERS = 300  # half of the narrower channel
_LEAST_CLARITY, _LEAST_CLARITY_OF_PREFIX = 0.6, 0.6
_LEAST_LIT_SHARE = 0.35  # the deepest fading leaves half


def _is_unlike_lte(symbols: Symbols, found: dict[int, Reference]) -> bool:
    """An LTE uplink has Zadoff-Chu symbols too, but of few roots, and never side by side."""
    return any(place + 1 in found or not is_lte_slope(one, symbols) for place, one in found.items())


def _confidence_in_whole(burst: Box, symbols: Symbols, found: dict[int, Reference]) -> float | None:
    unlike_lte = _is_unlike_lte(symbols, found)
    # On the ground it sends bursts of half a packet, with room for one reference.
    if len(found) < 2 and len(symbols.subcarriers) >= PACKET_SYMBOLS:
        return None
    if len(found) >= 2 and unlike_lte:
        return PROVEN if _may_be_in_a_drone_band(burst) else LIKELY
    # LTE's would come first only if the burst's start was hidden. Where the band is known, it is the better judge.
    leads = 0 in found and burst.frequency_hz is None and not (burst.continuous or burst.crossed)
    return LIKELY if unlike_lte else _POSSIBLE if leads else None


def _confidence_in_part(burst: Box, symbols: Symbols, found: dict[int, Reference]) -> float | None:
    """Part of a sequence fits many lengths, so its place in the packet and its band have to be right too."""
    gaps = {(later - earlier) % PACKET_SYMBOLS for earlier, later in pairwise(symbols.references)}
    if (
        len(found) >= 2
        and gaps <= _REFERENCE_GAPS
        and _may_be_in_a_drone_band(burst)
        and _is_unlike_lte(symbols, found)
    ):
        # Where the band is known, weak bursts are found by it, so only a very clear one need decide alone.
        clear = [
            one for one in found.values() if burst.frequency_hz is None or one.coherent_subcarriers > _PLAIN_SUBCARRIERS
        ]
        return PROVEN if len(clear) >= 3 else LIKELY
    return None


def _may_be_in_a_drone_band(burst: Box) -> bool:
    return burst.frequency_hz is None or inside(DRONE_BANDS_HZ, burst.frequency_hz, 0.8 * burst.bandwidth_hz)


def _credible(symbols: Symbols) -> dict[int, Reference]:
    """One transmitter's references and prefix are about equally clear. A much vaguer one is in other traffic."""
    clearest = max((one.coherent_subcarriers for one in symbols.references.values()), default=0)
    by_prefix = _LEAST_CLARITY_OF_PREFIX * symbols.cyclic_prefix.correlation * symbols.occupied_subcarriers
    fewest = max(_FEWEST_SUBCARRIERS, _LEAST_CLARITY * clearest, by_prefix)
    return {
        place: one
        for place, one in symbols.references.items()
        if one.coherent_subcarriers > fewest and not _is_barker(one, symbols)
    }


def _is_barker(reference: Reference, symbols: Symbols) -> bool:
    """802.11b's spectrum repeats every megahertz, and so does that of one root and its mirror."""
    apart = abs(min(reference.slope, 1 - reference.slope) - SPACING_HZ / BIT_RATE_HZ)
    return (
        apart < 1 / symbols.occupied_subcarriers and reference.coherent_subcarriers < 0.5 * symbols.occupied_subcarriers
    )


def like_a_cell(symbols: Symbols) -> Rejection | None:
    return Rejection("it has a cell's pilots") if cellular_sign(symbols) else None


def by_references(iq: IqBuffer, symbols: Symbols) -> Match | Rejection:
    burst = symbols.box
    credible = _credible(symbols)
    # A part may fit both lengths. The wider channel then keeps its other parts in one track.
    for subcarriers, mode_mhz in sorted(MODES_MHZ.items(), reverse=symbols.subcarrier_count < 400):
        found = {place: one for place, one in credible.items() if subcarriers in one.roots}
        # Of many patterns, one will fit by chance; and a chirp that runs on is a reference in every symbol.
        if not len(credible) / 4 < len(found) <= 3 + len(symbols.subcarriers) / 5:
            continue
        if (
            whole := symbols.subcarrier_count > 0.9 * subcarriers
            and symbols.occupied_subcarriers > _LEAST_LIT_SHARE * subcarriers
        ):
            confidence = _confidence_in_whole(burst, symbols, found)
            proof = (
                f"Zadoff-Chu reference symbols of length {subcarriers} span the channel, "
                f"as in DJI's {mode_mhz} MHz mode and in no cellular standard"
            )
        else:
            confidence = _confidence_in_part(burst, symbols, found)
            proof = "The part of the channel that is heard has Zadoff-Chu reference symbols, placed as DJI's are"
        if confidence and not cellular_sign(symbols):
            # Its siblings share the centre, so that a piece joined to other traffic starts no second track.
            position_hz = burst.position_hz if whole and symbols.subcarrier_count < 1.1 * subcarriers else None
            is_conclusive = confidence >= (LIKELY if burst.frequency_hz is None else PROVEN)
            channel, bursts_needed = (subcarriers * SPACING_HZ, position_hz), 1 if confidence == PROVEN else 3
            return Match(OCUSYNC, confidence, (proof,), *channel, bursts_needed, is_conclusive=is_conclusive)
    return Rejection("no reference symbols of DJI's")
