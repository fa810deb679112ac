"""Whether a burst's Zadoff-Chu symbols are DJI's, and not an LTE uplink's or a pattern in other traffic."""

from itertools import pairwise
from math import inf

from skysift.core.bands import DRONE_BANDS_HZ, inside
from skysift.core.bursts import Match
from skysift.dsp.zadoff_chu import Reference
from skysift.links.cellular.recognise import cellular_sign, is_lte_slope
from skysift.links.dji_frames import SPACING_HZ
from skysift.links.link import Rejection
from skysift.links.ocusync.standard import MODES_MHZ, OCUSYNC, REFERENCE_EVERY
from skysift.links.wifi.standard import BIT_RATE_HZ
from skysift.measure.iq_buffer import IqBuffer
from skysift.measure.symbols import Symbols, symbols_in

_NO_REFERENCES = Rejection("no reference symbols of DJI's")
_BURSTS_WHEN_IN_DOUBT = 3
_FEWEST_SUBCARRIERS = 60  # more than the widest LoRa chirp covers
_PLAIN_SUBCARRIERS = 300  # half of the narrowest channel
_LEAST_CLARITY, _LEAST_CLARITY_OF_PREFIX = 0.6, 0.6
_WHOLE, _LEAST_OCCUPIED = (0.9, 1.1), 0.35  # of a channel's subcarriers; the deepest fading leaves half occupied
_SMALL_PART = 400  # subcarriers, which fit many lengths
_SKIRTS = 0.8  # of a box's width: its skirts may cross a band's edge
_MOST_UNFITTED, _MOST_BY_CHANCE = 4, 3  # times the references that fit a length; and beyond one in seven symbols


def without_pilots(symbols: Symbols) -> Rejection | None:
    """Reject symbols that have LTE's pilots."""
    return Rejection("it has LTE's pilots") if cellular_sign(symbols) else None


def _is_barker(reference: Reference, symbols: Symbols) -> bool:
    """802.11b's spectrum repeats every megahertz, and so does that of one root and its mirror."""
    apart, count = (
        abs(min(reference.slope, 1 - reference.slope) - SPACING_HZ / BIT_RATE_HZ),
        symbols.occupied_subcarriers,
    )
    return apart * count < 1 and 2 * reference.coherent_subcarriers < count


def _credible(symbols: Symbols) -> dict[int, Reference]:
    """One transmitter's references and prefix are about equally clear. A much vaguer one is in other traffic."""
    clearest = max((one.coherent_subcarriers for one in symbols.references.values()), default=0)
    by_prefix = _LEAST_CLARITY_OF_PREFIX * symbols.cyclic_prefix.correlation * symbols.occupied_subcarriers
    fewest = max(_FEWEST_SUBCARRIERS, _LEAST_CLARITY * clearest, by_prefix)
    clear = ((place, one) for place, one in symbols.references.items() if one.coherent_subcarriers > fewest)
    return {place: one for place, one in clear if not _is_barker(one, symbols)}


def _frame_the_burst(symbols: Symbols, found: dict[int, Reference]) -> bool:
    """Whether they open the burst, come every half millisecond, and would close it. LTE's lie inside its slots."""
    box = symbols.box
    has_own_edges = not (box.continuous or box.crossed) and symbols_in(box, symbols.numerology) % REFERENCE_EVERY == 1
    return has_own_edges and 0 in found and len(found) > 1 and not any(place % REFERENCE_EVERY for place in found)


def _sureness(symbols: Symbols, found: dict[int, Reference], is_whole: bool) -> bool | None:
    """True if one such burst is proof, False if it has to recur, and None if it is no evidence."""
    box = symbols.box
    may_be_in_band = box.frequency_hz is None or inside(DRONE_BANDS_HZ, box.frequency_hz, _SKIRTS * box.bandwidth_hz)
    # An LTE uplink has Zadoff-Chu symbols too, but of few roots.
    if not (_frame_the_burst(symbols, found) or any(not is_lte_slope(one, symbols) for one in found.values())):
        return None
    if is_whole:  # the shortest bursts have room for one reference
        return may_be_in_band if len(found) > 1 else False if len(symbols.subcarriers) <= 2 * REFERENCE_EVERY else None
    # Part of a sequence fits many lengths, so its place in the burst and its band have to be right too.
    gaps = {(later - earlier) % REFERENCE_EVERY for earlier, later in pairwise(symbols.references)}
    if len(found) < 2 or not gaps <= {0, 1} or not may_be_in_band:
        return None
    # Where the band is known, weak bursts are found by it, so only a very clear one need decide alone.
    clear = [one for one in found.values() if box.frequency_hz is None or one.coherent_subcarriers > _PLAIN_SUBCARRIERS]
    return len(clear) >= _BURSTS_WHEN_IN_DOUBT


def by_references(iq: IqBuffer, symbols: Symbols) -> Match | Rejection:
    """Name OcuSync by its Zadoff-Chu reference symbols."""
    box, count, credible = symbols.box, symbols.subcarrier_count, _credible(symbols)
    may_be_widest = count > _WHOLE[1] * 1201 or any(box.is_cut(side, iq.sample_rate_hz) for side in (-1, 1))
    # Of a small part, the wider channel is taken, which then keeps its other parts in one track.
    for length in (1201, 601, 2401) if count < _SMALL_PART else MODES_MHZ:
        # The widest mode's sequence is not known, so any will do that is plain across more than a handset's slot.
        fewest = _PLAIN_SUBCARRIERS if length == max(MODES_MHZ) and may_be_widest else inf
        found = {
            place: one for place, one in credible.items() if length in one.roots or one.coherent_subcarriers > fewest
        }
        # Of many patterns, one will fit by chance; and a chirp that runs on is a reference in every symbol.
        is_few = len(found) <= _MOST_BY_CHANCE + len(symbols.subcarriers) / (REFERENCE_EVERY - 2)
        if not (is_few and len(credible) < _MOST_UNFITTED * len(found)) or count > 2 * length:
            continue
        is_whole = count > _WHOLE[0] * length and symbols.occupied_subcarriers > _LEAST_OCCUPIED * length
        if (is_proof := _sureness(symbols, found, is_whole)) is None or cellular_sign(symbols):
            continue
        proof = "The part of the channel that is heard has Zadoff-Chu reference symbols, placed as DJI's are"
        if is_whole:
            mode = f"OcuSync's {MODES_MHZ[length]} MHz mode"
            proof = f"Zadoff-Chu reference symbols span the channel, as in {mode} and in no cell's downlink"
        # Its siblings share the centre, so that a piece joined to other traffic starts no second track.
        channel = length * SPACING_HZ, box.position_hz if is_whole and count < _WHOLE[1] * length else None
        if is_proof:
            return Match(OCUSYNC, 0.97, (proof,), *channel)
        # With no band, nothing else would name the weaker bursts of its channel.
        return Match(OCUSYNC, 0.85, (proof,), *channel, _BURSTS_WHEN_IN_DOUBT, is_conclusive=box.frequency_hz is None)
    return _NO_REFERENCES
