"""Whether bursts keep to one clock, and how likely chance is to have lined them up."""

import math
from collections.abc import Iterable
from itertools import compress
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from skysift.core.arrays import Doubles, Ints, Mask
from skysift.core.bursts import Burst
from skysift.dsp.jit import kernel
from skysift.links.hopper import ConfuserClock

_NEAR_SLOTS = 7  # eight make 5 ms, which a hobby link's period may divide
_SLOT_SLACK_S, _SAME_LENGTH = 15e-6, 0.1  # about a row of the spectrogram, at each edge
_MOST_NEIGHBOURS = 12  # bounds the work in a band full of packets
_LEAST_SLACK_S = 20e-6  # a spectrogram's row, and a microcontroller's jitter
_MOST_SLACK_S = 150e-6  # tuned: test_the_sparsest_modes_are_found_on_most_fading_channels
_EDGE_NATS = 8.0  # noise carries an edge so far once in 3,000 times
_FEWEST_GAPS = 3  # among 64 gaps, two agree by chance
_FEW_PERIODS = 32  # a multiple beyond this counts once it has come round twice


class PeriodFit(NamedTuple):
    """The period that most bursts keep to, counting from one of them."""

    period_s: float
    members: Ints
    """Which of the bursts keep to it."""
    ticks: Ints
    """How many periods each of those lies from the origin."""
    periods_tried: int


def edge_slack_s(burst: Burst) -> float:
    """Say how far off a box's start may be: the time that its signal takes to tell itself from noise."""
    level = 10 ** ((burst.snr_db or 0) / 10)
    return min(_LEAST_SLACK_S + _EDGE_NATS / (burst.bandwidth_hz * (level - math.log1p(level))), _MOST_SLACK_S)


@kernel
def _on_slots(starts_s: Doubles, durations_s: Doubles, slot_s: float) -> Mask:
    on_slots = np.zeros(len(starts_s), np.bool_)
    for one in range(len(starts_s)):
        for later in range(one + 1, min(one + _MOST_NEIGHBOURS, len(starts_s))):
            slots = (starts_s[later] - starts_s[one]) / slot_s
            if slots > _NEAR_SLOTS + 0.5:
                break
            is_whole = slots > 0.5 and abs(slots - np.rint(slots)) < _SLOT_SLACK_S / slot_s
            if is_whole and abs(durations_s[later] - durations_s[one]) < _SAME_LENGTH * durations_s[one]:
                on_slots[one] = on_slots[later] = True
                break
    return on_slots


def off_slots(bursts: Iterable[Burst], slot_s: float) -> list[Burst]:
    """Leave out the bursts that start a few whole slots from another of their length. The rest are in time order."""
    ordered = sorted(bursts, key=attrgetter("start_s"))
    starts_s, durations_s = np.array([one.start_s for one in ordered]), np.array([one.duration_s for one in ordered])
    return list(compress(ordered, (~_on_slots(starts_s, durations_s, slot_s)).tolist()))


@kernel
def _best_period(times_s: Doubles, period_s: float, spread: float, slack_s: float) -> tuple[float, Ints, Ints, int]:
    steps = math.ceil(2 * spread * max(-times_s.min(), times_s.max()) / slack_s)
    best_s, best_score, scale = period_s, -1.0, period_s / slack_s
    for step in range(-steps, steps + 1):
        tried_s, score = period_s * (1 + spread * step / max(steps, 1)), 0.0
        for index in range(len(times_s)):
            cycles = times_s[index] / tried_s
            score += max(1 - ((cycles - np.rint(cycles)) * scale) ** 2, 0.0)
        if score > best_score:
            best_s, best_score = tried_s, score
    members, ticks, count = np.empty(len(times_s), np.int64), np.empty(len(times_s), np.int64), 0
    for index in range(len(times_s)):
        members[count], ticks[count] = index, np.rint(times_s[index] / best_s)
        count += abs(times_s[index] / best_s - ticks[count]) * scale < 1
    return best_s, members[:count], ticks[:count], 2 * steps + 1


def fit_period(times_s: Doubles, period_s: float, spread: float, slack_s: float) -> PeriodFit:
    """Search the periods within a share `spread` of `period_s`. The fit passes through time 0."""
    return PeriodFit(*_best_period(times_s, period_s, spread, slack_s))


def commonest_gap_s(gaps_s: Doubles, slack_s: float) -> float | None:
    """Give the gap that recurs most, if any comes three times."""
    gaps_s = np.sort(gaps_s)
    counts = gaps_s.searchsorted(gaps_s + slack_s) - np.arange(len(gaps_s))
    count = counts.item(first := int(counts.argmax()))
    return sum(gaps_s[first : first + count].tolist()) / count if count >= _FEWEST_GAPS else None


def chance_of(hits: int, count: int, share: float) -> float:
    """Give the chance that `hits` of `count` unrelated bursts fall on ticks that cover `share` of the time.

    One of them only sets the ticks.
    """
    return float(bdtrc(hits - 2, count - 1, min(share, 1))) if hits > 1 else 1.0


@kernel
def _explained(ticks: Ints, cycles_a_tick: float, doubt: float, sources: int) -> int:
    span, most = ticks.max() - ticks.min(), 0
    for multiple in range(1, max(3, span // 2, min(span, _FEW_PERIODS)) + 1):
        cycles = multiple * cycles_a_tick
        if abs(cycles - np.rint(cycles)) >= doubt * cycles:
            continue
        if multiple < 3:
            return len(ticks)
        supplied, explained = np.zeros(multiple, np.int64), 0
        for tick in ticks:
            supplied[tick % multiple] += 1
        # Three sources are not granted all of three places, or no link with such a period could ever be proven.
        for _ in range(min(sources, 2) if multiple == 3 else sources):
            place = supplied.argmax()
            explained, supplied[place] = explained + max(supplied[place] - 1, 0), 0
        most = max(most, explained)
    return most


def explained_by(ticks: Ints, period_s: float, doubt: float, clock: ConfuserClock) -> int:
    """Count the ticks that another kind of transmitter could fill. The period may be off by a share `doubt`.

    Where m periods make a whole number of its cycles, each such transmitter can supply every m-th tick.
    """
    return _explained(ticks, period_s / clock.cycle_s, clock.accuracy + doubt, clock.sources)
