"""Proving a SiK link by the starts of its turns.

Its two ends set their clocks by each other's packets, which cuts each turn a little short. So the turns keep to no
fixed grid, and each is measured from the last one that was heard.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Doubles, Ints
from skysift.links.hopper import FALSE_PROOFS_PER_HOUR
from skysift.links.sik.standard import Settings

SAME_CHANNEL_HZ = 60e3
"""Two ends' crystals may be 40 kHz apart, and the closest channels are 83 kHz apart."""
_WINDOWS_MS = {131: 0.8, 33: 0.2}  # the default and the usual low-latency setting, and the false proofs left to each
_SLACKS_S = (0.2e-3, 1e-3, 3.6e-3)
"""How much turns differ: if the link is idle, if it is busy, and if they end in packets of any length."""
_IDLE_SHORTFALL_S = 1e-3  # at most a third of what is allowed for an empty packet at the default rate
_LONGEST_STEP = 45  # turns that may pass unheard: nearly a round of the most channels
_LENGTHS_A_SLACK = 6  # so that the error of the nearest one stays under half the slack, over the longest step
_LENGTHS_A_TEST = 3  # neighbouring lengths are nearly one test; tuned: test_random_turns_keep_to_the_false_proof_rate
_FEWEST_CHANNELS = 3  # two could be a meter and its collector
_REPLY_SHARE = 0.15  # of a turn: if its owner is not heard, and has little to send, the reply comes within this
_STRAY, _LATE = 0, -1
_DENSE_STEP = 2  # turns: one end of a link, heard alone


class Turn(NamedTuple):
    """The first packet that was heard of a stay on one channel."""

    start_s: float
    carrier_hz: float


@cache
def _lengths_s(air_rate: int, slack_s: float) -> tuple[Doubles, Doubles]:
    """List the mean lengths of a turn that are worth trying, longest first, and how unlikely each is, in nats."""
    step_s, weights = slack_s / _LENGTHS_A_SLACK, defaultdict[int, float](float)
    for has_golay, rounds_up, window_ms, is_busy in product((False, True), (False, True), _WINDOWS_MS, (False, True)):
        settings = Settings(air_rate, has_golay, rounds_up, window_ms)
        shortfall_s = settings.shortfall_s(is_busy * settings.most_bytes)
        shortest_s, longest_s = (
            settings.turn_s - max(shortfall_s, 0) - _IDLE_SHORTFALL_S,
            settings.turn_s - min(shortfall_s, 0),
        )
        for step in (steps := range(round(shortest_s / step_s), math.ceil(longest_s / step_s) + 1)):
            weights[step] += _WINDOWS_MS[window_ms] / len(steps)
    places, shares = np.array(sorted(weights.items(), reverse=True)).T
    return places * step_s, np.log(shares.sum() / shares / _LENGTHS_A_TEST)


def longest_turn_s(air_rate: int) -> float:
    """Give the longest that a link at this rate stays on a channel."""
    return float(_lengths_s(air_rate, _SLACKS_S[0])[0][0])


def _follow(turns: Sequence[Turn], lengths_s: Doubles, slack_s: float) -> Ints:
    """Walk back from the latest turn. For each earlier one and each length, give the turns that it lies back.

    One that does not fit is `_LATE` or a `_STRAY`.
    """
    steps, latest_s = np.full((len(turns) - 1, len(lengths_s)), _STRAY), np.full(len(lengths_s), turns[0].start_s)
    for row, turn in zip(steps, turns[1:], strict=True):
        gaps_s = latest_s - turn.start_s
        counts = np.rint(gaps_s / lengths_s)
        late_s = counts * lengths_s - gaps_s
        fits = (np.abs(late_s) < slack_s * np.sqrt(counts)) & (counts <= _LONGEST_STEP)
        row[(late_s > 0) & (late_s < _REPLY_SHARE * lengths_s)] = _LATE
        row[fits], latest_s[fits] = counts[fits], turn.start_s
    return steps


def _evidence_nats(turns: Sequence[Turn], steps: list[int], share: float) -> float:
    """Say how unlikely the best run of the latest steps is by chance. One turn's slack is `share` of its length."""
    best = nats = 0.0
    hits = strays = tick = every = last_step = 0
    carriers_hz, seen = [turns[0].carrier_hz], dict[tuple[int, int], int]()
    for turn, step in zip(turns[1:], steps, strict=True):
        if step in (_STRAY, _LATE):
            strays += step == _STRAY
            continue
        tick, every, pair, last_step = tick + step, math.gcd(every, step), (last_step, step), step
        carriers_hz.append(turn.carrier_hz)
        # A few sensors with one period give the same steps over and over.
        if max(pair) <= _DENSE_STEP or tick - seen.get(pair, -math.inf) > _LONGEST_STEP:
            hits, nats = hits + 1, nats - math.log(share * math.sqrt(step) / (1 - _REPLY_SHARE))
        seen[pair] = tick
        channels = 1 + sum(high - low > SAME_CHANNEL_HZ for low, high in pairwise(sorted(carriers_hz)))
        if every <= _DENSE_STEP and channels >= _FEWEST_CHANNELS:
            best = max(best, nats - math.log(math.comb(hits + strays, strays) * (hits + strays)))
    return best


def prove(turns: Sequence[Turn], air_rate: int) -> float | None:
    """Give the length of a turn, if the latest keeps time with earlier ones beyond chance. The latest comes first."""
    if len(turns) < _FEWEST_CHANNELS:
        return None
    searches_per_hour = 3600 * len(turns) / (turns[0].start_s - turns[-1].start_s + longest_turn_s(air_rate))
    needed_nats = math.log(searches_per_hour * len(_SLACKS_S) / FALSE_PROOFS_PER_HOUR)
    for slack_s in _SLACKS_S:
        lengths_s, costs_nats = _lengths_s(air_rate, slack_s)
        steps = _follow(turns, lengths_s, slack_s)
        shares = 2 * slack_s / lengths_s
        best = int(
            (
                np.log(np.where(steps > 0, shares * np.sqrt(np.abs(steps)), 1)).clip(max=0).sum(axis=0) + costs_nats
            ).argmin()
        )
        if _evidence_nats(turns, steps[:, best].tolist(), float(shares[best])) > needed_nats + costs_nats[best]:
            return float(lengths_s[best])
    return None
