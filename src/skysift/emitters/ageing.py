"""Silence counts against a transmitter only while somebody listens for it."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from skysift.core.bands import Band
from skysift.emitters.emitter import Emitter

MISSES = 3
"""A transmitter has gone once it has been silent for this many of its longest gaps."""
_SHORTEST_GAP_S = 0.9  # what comes closer is one broadcast in several messages
_GAPS_KEPT = 4


@dataclass(frozen=True, slots=True)
class Listening:
    """A stretch of time, and the band that was heard in it. With no band, all was."""

    start_s: float
    end_s: float
    band: Band | None = None

    def hears(self, frequency_hz: float | None) -> bool:
        return self.band is None or frequency_hz is None or self.band[0] <= frequency_hz <= self.band[1]

    def would_hear(self, emitters: Iterable[Emitter]) -> bool:
        """Whether any of them has lately used this band."""
        return any(self.hears(burst.frequency_hz) for emitter in emitters for burst in emitter.recent)


class Age:
    """How long an emitter has been silent while its band was being heard."""

    def __init__(self) -> None:
        self.silent_s = 0.0
        """What `silence_s` last gave."""
        self._last_heard_s: float | None = None
        self._counted_to_s = self._unwatched_s = self._gap_s = 0.0
        self._gaps_s: deque[float] = deque(maxlen=_GAPS_KEPT)

    @property
    def longest_gap_s(self) -> float:
        """Of the last few times that it went unheard while somebody listened."""
        return max(self._gaps_s, default=0.0)

    def silence_s(self, last_heard_s: float, listening: Listening) -> float:
        """Count a stretch in which it could have been heard. Two radios on one band count once."""
        if last_heard_s != self._last_heard_s:
            if self._last_heard_s is not None:
                unwatched_s = self._unwatched_s + max(0, listening.start_s - self._counted_to_s)
                self._gap_s += max(0, last_heard_s - self._last_heard_s - unwatched_s)
                if self._gap_s >= _SHORTEST_GAP_S:
                    self._gaps_s.append(self._gap_s)
                    self._gap_s = 0.0
            self._last_heard_s, self._counted_to_s, self._unwatched_s = last_heard_s, last_heard_s, 0.0
        self._unwatched_s += max(0, listening.start_s - self._counted_to_s)
        self._counted_to_s = max(self._counted_to_s, listening.end_s)
        self.silent_s = self._counted_to_s - last_heard_s - self._unwatched_s
        return self.silent_s
