"""Holding back a name that a cell on shared spectrum could have earned too, until its channel shows a frame."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from skysift.core.bursts import Box, Burst
from skysift.measure.frame_lines import FrameLines

_FORGOTTEN_AFTER_S = 15.0  # three rounds of a sweep that lingers
_MOST_CHANNELS = 32
_SAME_PLACE = 0.5  # of the narrower one's width
_LEAST_AREA = 0.2  # of the largest burst's
_SETTLED_FOR_S = 3.0  # a link's lines fade while its load changes
_NO_FRAME = "it keeps to no frame, like a cell that listens before it talks"


@dataclass(eq=False)
class _Channel:
    latest: Burst
    lines: FrameLines = field(default_factory=FrameLines)
    settled_until_s: float = 0.0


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
        for channel, its in doubtful.items():
            channel.latest = replace(max(its, key=lambda one: one.area))
            # Other bursts of the same transmitter may have missed their name.
            others = (one for one in bursts if not one.match and one.area > _LEAST_AREA * channel.latest.area)
            alike = [*its, *(one for one in others if _share_a_place(one, channel.latest))]
            if spans_s := [(one.start_s, one.end_s) for one in alike if not one.continuous]:
                channel.lines.add(spans_s)
            if channel.lines.has_a_frame:
                channel.settled_until_s = channel.latest.end_s + _SETTLED_FOR_S
            for burst in its if channel.settled_until_s < channel.latest.end_s else ():
                burst.match, burst.why_unknown = None, f"{burst.link}: {_NO_FRAME}"

    def _channel(self, burst: Burst) -> _Channel:
        if found := next((one for one in self._channels if _belongs_with(burst, one.latest)), None):
            return found
        recent = [one for one in self._channels if burst.start_s - one.latest.end_s < _FORGOTTEN_AFTER_S]
        self._channels = [*recent[1 - _MOST_CHANNELS :], _Channel(replace(burst))]
        return self._channels[-1]


def _belongs_with(burst: Burst, earlier: Burst) -> bool:
    """A link that hops keeps its frame from one channel to the next."""
    ours, theirs = burst.match, earlier.match
    if ours and theirs and (ours.hops or theirs.hops):
        return ours.type is theirs.type
    return _share_a_place(burst, earlier)


def _share_a_place(one: Box, other: Box) -> bool:
    return one.shared_hz(other) > _SAME_PLACE * min(one.bandwidth_hz, other.bandwidth_hz)
