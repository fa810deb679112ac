"""Two video links on adjacent channels, which one box can take in."""

import math
from dataclasses import replace

from skysift.core.bursts import Burst
from skysift.links import lightbridge, ocusync
from skysift.links.symbols import LTE_LIKE, read_symbols
from skysift.measure.air import Air

_SLICE_HZ = 9.2e6
_RIM_HZ = 3.5e6
_TAIL_S = 2.5e-3
_MOST_TRIES = 2  # in a chunk, since most such boxes are Wi-Fi whose preamble was missed


def _edge(air: Air, burst: Burst, side: int, width_hz: float) -> Burst:
    offset_hz = math.remainder(burst.offset_hz + side * (burst.bandwidth_hz - width_hz) / 2, air.sample_rate_hz)
    return replace(burst, offset_hz=offset_hz, bandwidth_hz=width_hz)


def _link_at_edge(air: Air, burst: Burst, side: int) -> Burst | None:
    """Either link may have started the box, or ended it."""
    whole = _edge(air, burst, side, _SLICE_HZ)
    tail_s = min(_TAIL_S, burst.duration_s / 2)
    for part in (whole, replace(whole, start_s=burst.end_s - tail_s, duration_s=tail_s)):
        ocusync.recognise(air, [part])
        match = part.match or lightbridge.recognise(air, part)
        # The outermost part must show it too, or one link in the middle would be found from both sides.
        numerology = LTE_LIKE if part.match else lightbridge.NUMEROLOGY
        if match and read_symbols(air, _edge(air, part, side, _RIM_HZ), numerology, 24).has_prefix:
            return replace(_edge(air, burst, side, min(match.channel_hz or 0, burst.bandwidth_hz)), match=match)
    return None


def split_neighbours(air: Air, bursts: list[Burst]) -> list[Burst]:
    """Replace over-wide, unnamed bursts by the links at their edges."""
    wide = [one for one in bursts if not one.match and 14e6 < one.bandwidth_hz < 42e6 and one.duration_s > 1e-3]
    wide = [one for one in wide if one.snr_db is not None and not one.crossed]  # whose edges are their own
    for burst in sorted(wide, key=lambda one: -one.duration_s)[: 1 if air.hurried and not air.known else _MOST_TRIES]:
        if links := [link for side in (-1, 1) if (link := _link_at_edge(air, burst, side))]:
            bursts = [one for one in bursts if one is not burst] + links
    return bursts
