"""What a sweep must not believe. It hears every link from the side too, where a cheap radio makes copies of it."""

from collections.abc import Iterable

from skysift.core.bursts import Burst
from skysift.emitters.ageing import Listening
from skysift.emitters.emitter import Emitter

_GHOST_DB = 12.0  # an alias inside the usable band is some 20 dB down, and an IQ image 30
_FILTER_REACH = 0.7  # of the rate, from the centre: beyond it nothing gets through


def _is_ghost(burst: Burst, parent: Emitter, rate_hz: float) -> bool:
    """Whether it is a much louder link's alias or image. A real drone there is heard by a tuning further off."""
    assert burst.center_hz
    parent_hz, width_hz = parent.position_hz - burst.center_hz, parent.bandwidth_hz
    if abs(parent_hz) - width_hz / 2 > _FILTER_REACH * rate_hz or abs(parent_hz - burst.offset_hz) < width_hz / 2:
        return False
    copies_hz = parent_hz - rate_hz, parent_hz + rate_hz, -parent_hz
    is_there = any(abs(copy_hz - burst.offset_hz) < (width_hz + burst.bandwidth_hz) / 2 for copy_hz in copies_hz)
    return is_there and (burst.snr_db or 0) < (parent.snr_db or 0) - _GHOST_DB


def believable(bursts: list[Burst], listening: Listening, drones: Iterable[Emitter], rate_hz: float) -> list[Burst]:
    """Without those at the edges, which other tunings hear better, and the ghosts of tracked drones."""
    parents = [one for one in drones if not one.scattered]
    return [
        burst
        for burst in bursts
        if burst.identities
        or (
            listening.hears(burst.frequency_hz)
            and not any(one.link == burst.link and _is_ghost(burst, one, rate_hz) for one in parents)
        )
    ]
