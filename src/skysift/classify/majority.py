"""Settling doubtful names by majority.

Links of one numerology are told apart by a width or a pilot, which a fade can hide. A transmitter sends hundreds of
bursts a second, so even a rare mistake would make a second track.
"""

from collections import deque
from typing import NamedTuple

from skysift.core.bursts import Burst, Match

_MEMORY_S, _MOST_VOTES = 0.15, 96  # several fades at walking speed
_SAME_PLACE = 0.6  # of the narrower one's width
_ALIKE_DB = 10.0  # a deeper fade is rare across megahertz
_STAY_S, _BURSTS_OF_A_STAY = 0.021, 6  # of 8 frames; a link that hops over ten channels does so once in 40,000
_INCUMBENT_WEIGHT = 0.5  # of a burst's vote goes to the name that it was given, so that a close vote does not flip


class _Vote(NamedTuple):
    burst: Burst
    own: Match
    """What its own test said."""


def _is_alike(one: Burst, own: Match, vote: _Vote) -> bool:
    other, theirs = vote.burst, vote.own.numerology
    is_hopping_video = vote.own.hops and vote.own.type.role == "video"
    return (
        (is_hopping_video or one.shared_hz(other) > _SAME_PLACE * min(one.bandwidth_hz, other.bandwidth_hz))
        and abs((one.snr_db or 0) - (other.snr_db or 0)) < _ALIKE_DB
        and (own.numerology is None or (theirs is not None and own.numerology.is_like(theirs)))
    )


class Majority:
    """Gives an inconclusive burst the name that has had the most airtime on its channel lately."""

    def __init__(self) -> None:
        self._votes: deque[_Vote] = deque(maxlen=_MOST_VOTES)

    def settle(self, bursts: list[Burst]) -> None:
        fresh = [_Vote(one, one.match) for one in bursts if one.match and one.match.type.role in ("video", "control")]
        fresh = [vote for vote in fresh if vote.own.numerology or vote.own.type.may_be_fixed]
        for index, vote in enumerate(fresh):
            if vote.own.if_it_stays and self._stays(vote):
                vote.burst.match = vote.own.if_it_stays
                fresh[index] = vote = vote._replace(own=vote.own.if_it_stays)
            self._votes.append(vote)
        while fresh and self._votes[0].burst.end_s < fresh[-1].burst.start_s - _MEMORY_S:
            self._votes.popleft()
        if len({vote.own.type for vote in self._votes}) < 2:
            return
        for burst, own in (vote for vote in fresh if not vote.own.is_conclusive):
            airtime_s, latest = {own.type: 0.0}, {}
            for vote in self._votes:
                if _is_alike(burst, own, vote) and (given := vote.burst.match):
                    for match, weight in ((vote.own, vote.own.votes), (given, _INCUMBENT_WEIGHT)):
                        airtime_s[match.type] = airtime_s.get(match.type, 0.0) + weight * vote.burst.duration_s
                        latest[match.type] = match
            if (winner := max(airtime_s, key=airtime_s.__getitem__)) is not own.type:
                burst.match = latest[winner]

    def _stays(self, vote: _Vote) -> bool:
        recent = (one for one in self._votes if vote.burst.start_s - one.burst.start_s < _STAY_S)
        return sum(_is_alike(vote.burst, vote.own, one) for one in recent) >= _BURSTS_OF_A_STAY
