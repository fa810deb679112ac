"""Notes when and where in the band each tracked drone or controller sent, as moments worth a look."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from skysift.airspace.aircraft import Sighting
from skysift.core.bursts import Burst
from skysift.core.earth import Fix
from skysift.emitters.emitter import Emitter
from skysift.locate.snippets import Cut

WIDEST_HZ = 20e6
"""Of a snippet. Echoes, and not the bandwidth, limit a wider one's accuracy."""
_VALUES, _VALUES_IF_FAINT = 20_000, 50_000  # time by bandwidth: enough to show an echo of a tenth, from 0 and -10 dB
_LONGEST_CYCLES, _LONGEST_S = 1.2e7, 3.0  # of the carrier: 5 ms at 2.4 GHz, in which a turning drone's Doppler holds
_MARGIN_S = 30e-6  # round a burst, for a box's blur and the times of flight
_APART_S = 4e-3
_USABLE = 0.9  # of a receiver's band


@dataclass(frozen=True)
class Moment:
    """A cut that holds a transmitter's signal."""

    cut: Cut
    snr_db: float | None = None
    claim: Fix | None = None
    """The position that the burst itself gives."""


def look_at(frequency_hz: float, bandwidth_hz: float, snr_db: float | None = None, role: str = "") -> Cut:
    """Size a cut for a band. It begins at time 0."""
    bandwidth_hz = min(bandwidth_hz, WIDEST_HZ)
    values = _VALUES if snr_db is None or snr_db > 0 else _VALUES_IF_FAINT
    longest_s = min(_LONGEST_S, _LONGEST_CYCLES / max(abs(frequency_hz), 1))
    return Cut(0, min(values / bandwidth_hz, longest_s), frequency_hz, bandwidth_hz, role)


def thinned(moments: Sequence[Moment], most: int) -> list[Moment]:
    """Keep the best of each of so many parts: a broadcast, or else the one that holds most."""
    count, ordered = min(most, len(moments)), sorted(moments, key=lambda one: one.cut.start_ns)
    parts = (ordered[len(ordered) * at // count : len(ordered) * (at + 1) // count] for at in range(count))
    return [
        max(part, key=lambda one: (one.claim is not None, round(math.log2(one.cut.sample_count)))) for part in parts
    ]


class MomentFinder:
    """Gives each burst's moments once, also those from before its track began."""

    def __init__(self, rate_hz: float) -> None:
        self._rate_hz = rate_hz
        self._done_s: dict[Emitter, float] = {}

    def find(self, tracked: Mapping[str, list[Emitter]], time_ns: Callable[[float], int]) -> dict[str, list[Moment]]:
        """Take the emitters of each track, and the way from the engine's times to the sensor's."""
        earlier, self._done_s = self._done_s, {}
        found: dict[str, list[Moment]] = {}
        for track_id, emitters in tracked.items():
            for emitter in emitters:
                done_s = earlier.get(emitter, -math.inf)
                for burst in sorted(
                    (one for one in emitter.recent if one.start_s > done_s), key=lambda one: one.start_s
                ):
                    found.setdefault(track_id, []).extend(self._moments(emitter, burst, time_ns(burst.start_s)))
                    done_s = burst.start_s
                self._done_s[emitter] = done_s
        return found

    def _moments(self, emitter: Emitter, burst: Burst, start_ns: int) -> Iterator[Moment]:
        frequency_hz, width_hz = burst.position_hz, burst.bandwidth_hz
        if not emitter.scattered:  # a burst may be only a piece of its channel
            frequency_hz, width_hz = (
                emitter.position_hz,
                (emitter.match and emitter.match.channel_hz) or emitter.bandwidth_hz,
            )
        center_hz, reach_hz = burst.center_hz or 0.0, _USABLE * self._rate_hz / 2
        low_hz, high_hz = (
            max(frequency_hz - width_hz / 2, center_hz - reach_hz),
            min(frequency_hz + width_hz / 2, center_hz + reach_hz),
        )
        if high_hz - low_hz < min(width_hz, 2 * reach_hz) / 3 or burst.center_hz is None:
            return
        claims = (Sighting(one, burst.link, burst.start_s, None, None).fix() for one in burst.identities)
        claim, role = next(filter(None, claims), None), "identity" if burst.identities else burst.type.role
        cut = look_at((low_hz + high_hz) / 2, high_hz - low_hz, burst.snr_db, role)
        whole_s = burst.duration_s + 2 * _MARGIN_S
        cut = cut._replace(duration_s=min(cut.duration_s, whole_s))
        count = max(1, int(whole_s / max(cut.duration_s, _APART_S)))
        for at in range(count):
            offset_s = whole_s * (at + 0.5) / count - cut.duration_s / 2 - _MARGIN_S
            yield Moment(cut._replace(start_ns=start_ns + round(offset_s * 1e9)), burst.snr_db, claim)
