"""Naming 15 kHz bursts by their references, by a proven burst on their channel, or by their band."""

from dataclasses import replace

from skysift.core.bands import DRONE_BANDS_HZ, inside
from skysift.core.bursts import Burst, Match
from skysift.links.cellular import cellular_sign, is_known_cell
from skysift.links.dji_frames import SPACING_HZ
from skysift.links.droneid.recognise import LONGEST_JOINED_S
from skysift.links.neighbouring_cells import is_copy_of_cell
from skysift.links.ocusync.references import LIKELY, PROVEN, by_references
from skysift.links.ocusync.standard import MODES_MHZ, NAME
from skysift.links.symbols import LTE_LIKE, Symbols, read_symbols, symbols_to_read
from skysift.measure.air import Air

_READ_SYMBOLS = 17  # takes in three references wherever in a packet it starts
_CONFIRM_SYMBOLS = 6
_TRIES_IN_A_HURRY = 3
_NARROWEST_HZ = 2.5e6


def _by_own_references(air: Air, burst: Burst, symbols: Symbols) -> Match | None:
    """A drone is in step with a neighbouring cell a tenth of the time. Plain proof then counts if it recurs."""
    match = by_references(burst, symbols)
    if match and is_copy_of_cell(air, burst, symbols):
        return replace(match, confidence=LIKELY, bursts_needed=3) if match.confidence == PROVEN else None
    return match


def _by_band(air: Air, burst: Burst, symbols: Symbols) -> Match | None:
    # What reaches the receiver's edge may have wrapped round from the far end of its band, and be a cell's.
    wraps = abs(burst.offset_hz) + (0.45 if burst.continuous else 0.52) * burst.bandwidth_hz > air.sample_rate_hz / 2
    if wraps or not inside(DRONE_BANDS_HZ, burst.frequency_hz, burst.bandwidth_hz) or cellular_sign(symbols):
        return None
    for carriers in MODES_MHZ:
        if 0.8 < symbols.carrier_count / carriers < 1.15 and not is_copy_of_cell(air, burst, symbols):
            hint = "It lies wholly in a drone band and shows no cellular pilots, but no DJI reference was seen"
            return Match(NAME, "drone", 0.7, (LTE_LIKE.evidence, hint), carriers * SPACING_HZ, bursts_needed=3)
    return None


def _candidates(bursts: list[Burst]) -> list[Burst]:
    """Down to a crest that multipath leaves of a weak burst, if that is longer than most narrow packets."""
    return [
        burst
        for burst in bursts
        if (1.5e6 if burst.duration_s > 1e-3 else _NARROWEST_HZ) < burst.bandwidth_hz < 26e6
        and burst.duration_s > 0.3e-3
    ]


def _read(air: Air, burst: Burst) -> Symbols:
    return read_symbols(air, burst, LTE_LIKE, symbols_to_read(burst, LTE_LIKE, _READ_SYMBOLS))


def _proven(air: Air) -> list[Burst]:
    return [one for one in air.known if one.link == NAME and one.match and one.match.confidence == PROVEN]


def _sibling(burst: Burst, proven: list[Burst]) -> Burst | None:
    return next((one for one in proven if one.shared_hz(burst) > 0.8 * burst.bandwidth_hz), None)


def name_known(air: Air, bursts: list[Burst]) -> None:
    """Spare the other links a proven channel's bursts, if they are too long to be DroneID's."""
    proven = _proven(air)
    for burst in [one for one in bursts if one.duration_s > LONGEST_JOINED_S] if proven else ():
        sibling = burst.bandwidth_hz > _NARROWEST_HZ and _sibling(burst, proven)
        if sibling and read_symbols(air, burst, LTE_LIKE, _CONFIRM_SYMBOLS).has_prefix:
            burst.match = sibling.match


def recognise(air: Air, bursts: list[Burst]) -> None:
    """Prove the longest burst of a channel; the others there need only show the prefix."""
    proven = _proven(air)
    failed: list[Burst] = []
    for burst in sorted(_candidates(bursts), key=lambda burst: -burst.duration_s):
        if air.hurried and sum(one.shared_hz(burst) > 0.8 * burst.bandwidth_hz for one in failed) >= _TRIES_IN_A_HURRY:
            continue
        sibling = _sibling(burst, proven)
        if sibling and (
            read_symbols(air, burst, LTE_LIKE, _CONFIRM_SYMBOLS).has_prefix or _read(air, burst).has_prefix
        ):
            burst.match = sibling.match
        elif (symbols := _read(air, burst)).has_prefix:
            burst.match = _by_own_references(air, burst, symbols)
            if not burst.match:
                failed.append(burst)
            # Less has to recur on its own evidence. With no band, nothing else would name the weaker bursts.
            elif burst.match.confidence >= (LIKELY if burst.frequency_hz is None else PROVEN):
                proven.append(burst)


def look_again(air: Air, bursts: list[Burst]) -> None:
    for burst in _candidates(bursts):
        if not is_known_cell(air, burst) and (symbols := _read(air, burst)).has_sure_prefix:
            burst.match = _by_band(air, burst, symbols)
