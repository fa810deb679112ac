"""Holding back a name that a cell on shared spectrum could have earned too, until its channel shows a frame."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace

from skysift.core.bursts import Box, Burst
from skysift.measure.frame_lines import FrameLines, FrameStarts

_FORGOTTEN_AFTER_S = 15.0  # three rounds of a sweep that lingers
_MOST_CHANNELS = 32
_SAME_PLACE = 0.5  # of the narrower one's width
_LEAST_AREA = 0.2  # of the largest burst's: less is a fragment, whose times mean little
_SETTLED_FOR_S = 3.0  # a link's lines fade while its load changes
_LEAST_DOUBTFUL = 0.5  # of a channel's unnamed airtime; tuned: test_a_cell_that_keeps_a_frame_raises_no_alert
_NO_FRAME = "it has shown no frame yet, so it may be a cell that listens before it talks"


@dataclass(eq=False)
class _Channel:
    latest: Burst
    lines: FrameLines = field(default_factory=FrameLines)
    starts: FrameStarts = field(default_factory=FrameStarts)
    doubtful_s: float = 0.0
    """The airtime of the bursts that wait for a frame."""
    unnamed_s: float = 0.0
    """The airtime of those that got no name, as a cell's do except in a fade."""
    settled_until_s: float = 0.0

    def add(self, doubtful: list[Burst], others: list[Burst]) -> None:
        """Take one chunk's bursts. A fade may have given some of the transmitter's own another name, or none."""
        if doubtful:
            self.latest = replace(max(doubtful, key=lambda one: one.area))
        its = [*doubtful, *(one for one in others if self._may_have_sent(one))]
        self.doubtful_s += math.fsum(one.duration_s for one in doubtful)
        self.unnamed_s += math.fsum(one.duration_s for one in its if not one.match)
        if spans_s := [(one.start_s, one.end_s) for one in its if not one.continuous]:
            self.lines.add(spans_s)
            self.starts.add([start_s for start_s, _ in spans_s])
        has_a_frame = self.lines.has_a_frame or self.starts.has_a_frame
        if doubtful and has_a_frame and self.doubtful_s > _LEAST_DOUBTFUL * self.unnamed_s:
            self.settled_until_s = self.latest.end_s + _SETTLED_FOR_S

    def _may_have_sent(self, burst: Burst) -> bool:
        ours, theirs = self.latest.match, burst.match
        if burst.area < _LEAST_AREA * self.latest.area:
            return False
        if not (ours and ours.numerology and theirs):
            return not theirs and _share_a_place(burst, self.latest)
        is_alike = theirs.numerology is not None and theirs.numerology.is_like(ours.numerology)
        return is_alike and (ours.hops or _share_a_place(burst, self.latest))


class FrameCheck:
    """One for each receiver."""

    def __init__(self) -> None:
        self._channels: list[_Channel] = []

    def settle(self, bursts: list[Burst]) -> None:
        """Take each chunk's bursts in turn, and unname those that need a frame and have shown none."""
        doubtful: dict[_Channel, list[Burst]] = defaultdict(list)
        for burst in bursts:
            if burst.match and burst.match.needs_a_frame:
                doubtful[self._channel(burst)].append(burst)
        if not (self._channels and bursts):
            return
        self._channels = [one for one in self._channels if bursts[0].start_s - one.latest.end_s < _FORGOTTEN_AFTER_S]
        others = [one for one in bursts if not (one.match and one.match.needs_a_frame)]
        for channel in self._channels:
            channel.add(doubtful.get(channel, []), others)
        for channel, its in doubtful.items():
            for burst in its if channel.settled_until_s < channel.latest.end_s else ():
                burst.match, burst.why_unknown, burst.needs_more_time = None, f"{burst.link}: {_NO_FRAME}", True

    def _channel(self, burst: Burst) -> _Channel:
        recent = (one for one in self._channels if burst.start_s - one.latest.end_s < _FORGOTTEN_AFTER_S)
        if found := next((one for one in recent if _belongs_with(burst, one.latest)), None):
            return found
        self._channels = [*self._channels[1 - _MOST_CHANNELS :], _Channel(replace(burst))]
        return self._channels[-1]


def _belongs_with(burst: Burst, earlier: Burst) -> bool:
    """A link that hops keeps its frame from one channel to the next."""
    ours, theirs = burst.match, earlier.match
    if ours and theirs and (ours.hops or theirs.hops):
        return ours.type is theirs.type
    return _share_a_place(burst, earlier)


def _share_a_place(one: Box, other: Box) -> bool:
    return one.shared_hz(other) > _SAME_PLACE * min(one.bandwidth_hz, other.bandwidth_hz)
