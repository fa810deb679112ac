"""Reject band-edge bursts, aliases and IQ images during a sweep, which hears every link from the side too."""

from collections.abc import Iterable

from skysift.core.bursts import Box, Burst
from skysift.detect.artefacts import is_copy_of
from skysift.emitters.ageing import Listening
from skysift.emitters.emitter import Emitter


def believable(bursts: list[Burst], listening: Listening, drones: Iterable[Emitter], rate_hz: float) -> list[Burst]:
    """Leave out what lies at the edges, and the copies of tracked drones. Another tuning hears a real drone there."""
    sources = [
        (one.link, Box(one.start_s, 0.0, one.position_hz, one.bandwidth_hz, None, one.snr_db))
        for one in drones
        if not one.scattered
    ]
    return [
        burst
        for burst in bursts
        if burst.identities
        or (
            listening.hears(burst.frequency_hz)
            and not any(link == burst.link and is_copy_of(burst, source, rate_hz) for link, source in sources)
        )
    ]
