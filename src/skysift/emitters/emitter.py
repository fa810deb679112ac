"""The running record of one transmitter."""

import math
from collections import deque
from itertools import pairwise
from statistics import median

from skysift.core.bursts import UNKNOWN, Burst, Kind, LinkType, Match, OfdmTiming
from skysift.core.units import decibels

_RECENT_BURSTS = 64
_AVERAGED_BURSTS = 16


class Emitter:
    """Its memory does not grow with its age."""

    def __init__(self, burst: Burst, *, scattered: bool, sample_rate_hz: float = math.inf) -> None:
        self._sample_rate_hz = sample_rate_hz
        self.scattered = scattered
        """Its bursts may lie anywhere: a hopping link, or a pool of unnamed bursts."""
        self.match: Match | None = burst.match
        """The most confident of its bursts' matches."""
        self.timing: OfdmTiming | None = None
        self.position_hz = channel_position_hz(burst)
        self.start_s, self.end_s = burst.start_s, burst.end_s
        self.burst_count = 0
        self.airtime_s = 0.0
        self.channel_changes = 0
        self.drowns: Emitter | None = None
        """The much weaker emitter that was on its channel when it began, for as long as both are there."""
        self.believed = burst.match is None
        """Its evidence has recurred enough for a track."""
        self.recent: deque[Burst] = deque(maxlen=_RECENT_BURSTS)

    def add(self, burst: Burst, channel_position_hz: float) -> None:
        self.add_alike([burst], channel_position_hz)

    def add_alike(self, bursts: list[Burst], channel_position_hz: float) -> None:
        """Bursts of one match, in order of their start."""
        self.burst_count += len(bursts)
        self.airtime_s += sum([burst.duration_s for burst in bursts])
        burst = bursts[-1]
        self.start_s, self.end_s = min(self.start_s, bursts[0].start_s), max(self.end_s, burst.end_s)
        weight = min(1.0, len(bursts) / min(self.burst_count, _AVERAGED_BURSTS))
        self.position_hz += weight * (channel_position_hz - self.position_hz)
        self.recent.extend(bursts)
        if self.match is None:
            if burst.features and burst.features.timing and not self.scattered:
                self.timing = burst.features.timing
        elif burst.match and burst.match.confidence > self.match.confidence:
            self.match = burst.match
        self.believed = self.believed or self._has_recurred()

    def _has_recurred(self) -> bool:
        match = self.recent[-1].match
        if match is None or self.burst_count < match.bursts_needed:
            return False
        needed = list(self.recent)[-match.bursts_needed :]
        width_hz = self.bandwidth_hz
        places = {round((one.position_hz - needed[-1].position_hz) / width_hz) for one in self.recent}
        return needed[-1].start_s - needed[0].start_s <= match.within_s and len(places) >= match.fewest_places

    def give_up(self, bursts: list[Burst]) -> None:
        """They proved to be another transmitter's."""
        self.burst_count -= len(bursts)
        self.airtime_s -= sum(burst.duration_s for burst in bursts)
        if own := [burst for burst in self.recent if burst not in bursts]:
            self.recent = deque(own, _RECENT_BURSTS)

    def move_to(self, later: "Emitter") -> None:
        """Carry on as `later`, which was the same transmitter on its new channel."""
        self.position_hz, self.end_s, self.recent = later.position_hz, later.end_s, later.recent
        self.burst_count += later.burst_count
        self.airtime_s += later.airtime_s
        self.channel_changes += 1 + later.channel_changes

    @property
    def type(self) -> LinkType:
        return self.match.type if self.match else UNKNOWN

    @property
    def link(self) -> str:
        return self.type.name

    @property
    def kind(self) -> Kind:
        return self.type.kind

    @property
    def bandwidth_hz(self) -> float:
        """The width of most of its airtime, since a fade or a crossing burst leaves short, narrow fragments."""
        by_width = sorted(self.recent, key=lambda burst: burst.bandwidth_hz)
        remaining = sum(burst.area for burst in by_width) / 2
        for burst in by_width:
            if (remaining := remaining - burst.area) <= 0:
                break
        return burst.bandwidth_hz

    @property
    def extent_hz(self) -> tuple[float, float]:
        """The lowest and highest position that it has lately used."""
        if not self.scattered:
            return self.position_hz - self.bandwidth_hz / 2, self.position_hz + self.bandwidth_hz / 2
        lows_hz, highs_hz = zip(*(burst.edges_hz(self._sample_rate_hz) for burst in self.recent), strict=True)
        return min(lows_hz), max(highs_hz)

    @property
    def snr_db(self) -> float | None:
        levels = [(10 ** (one.snr_db / 10), one.duration_s) for one in self.recent if one.snr_db is not None]
        if not levels:
            return None
        return decibels(sum(level * time_s for level, time_s in levels) / sum(time_s for _, time_s in levels))

    @property
    def duty(self) -> float:
        return min(1.0, self.airtime_s / (self.end_s - self.start_s))

    @property
    def period_s(self) -> float | None:
        """The time from one burst to the next, if most keep to it."""
        starts = sorted(burst.start_s for burst in self.recent if not burst.continuous)
        gaps = [later - earlier for earlier, later in pairwise(starts)]
        if len(gaps) < 3 or (typical := median(gaps)) <= 0:
            return None
        return typical if sum(math.isclose(gap, typical, rel_tol=0.05) for gap in gaps) > 0.6 * len(gaps) else None


def channel_position_hz(burst: Burst) -> float:
    """Give the centre of a burst's channel if its link knows it, or else the burst's own."""
    known_hz = burst.match.channel_position_hz if burst.match else None
    return burst.position_hz if known_hz is None else known_hz
