"""Whether bursts keep to one clock, and how likely chance is to have lined them up."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from skysift.core.arrays import Doubles, Ints
from skysift.core.bursts import Burst
from skysift.links.hopper import ConfuserClock

_NEAR_SLOTS = 7  # eight make 5 ms, which a hobby link's period may divide
_SLOT_SLACK_S = 15e-6
_MOST_NEIGHBOURS = 12
_LEAST_SLACK_S = 20e-6  # a spectrogram's row, and a microcontroller's jitter
_MOST_SLACK_S = 150e-6
_EDGE_NATS = 8.0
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
    """How far off a box's start may be: the time that its signal takes to tell itself from noise."""
    level = 10 ** ((burst.snr_db or 0) / 10)
    return min(_LEAST_SLACK_S + _EDGE_NATS / (burst.bandwidth_hz * (level - math.log1p(level))), _MOST_SLACK_S)


def off_slots(bursts: Iterable[Burst], slot_s: float) -> list[Burst]:
    """Leave out the bursts that start a few whole slots from another of their length. Keeps their order in time."""
    ordered, on_slots = sorted(bursts, key=lambda burst: burst.start_s), set()
    for index, burst in enumerate(ordered):
        for later in ordered[index + 1 : index + _MOST_NEIGHBOURS]:
            slots = (later.start_s - burst.start_s) / slot_s
            if slots > _NEAR_SLOTS + 0.5:
                break
            whole = slots > 0.5 and abs(slots - round(slots)) < _SLOT_SLACK_S / slot_s
            if whole and abs(later.duration_s - burst.duration_s) < 0.1 * burst.duration_s:
                on_slots |= {burst, later}
                break
    return [burst for burst in ordered if burst not in on_slots]


def fit_period(times_s: Doubles, period_s: float, spread: float, slack_s: float) -> PeriodFit:
    """Search the periods within a share `spread` of `period_s`. The fit passes through time 0."""
    steps = math.ceil(2 * spread * np.abs(times_s).max() / slack_s)
    periods_s = period_s * (1 + spread * np.arange(-steps, steps + 1) / max(steps, 1))
    cycles = times_s / periods_s[:, None]
    misses = np.abs(cycles - np.rint(cycles)) * (period_s / slack_s)
    best = int(np.maximum(1 - misses**2, 0).sum(axis=1).argmax())
    members = np.flatnonzero(misses[best] < 1)
    return PeriodFit(float(periods_s[best]), members, np.rint(cycles[best, members]).astype(np.int64), len(periods_s))


def commonest_gap_s(gaps_s: Doubles, slack_s: float) -> float | None:
    """The gap that recurs most, if any comes three times."""
    gaps_s = np.sort(gaps_s)
    ends = np.searchsorted(gaps_s, gaps_s + slack_s)
    first = int((ends - np.arange(len(ends))).argmax())
    return float(gaps_s[first : ends[first]].mean()) if ends[first] - first >= 3 else None


def chance_of(hits: int, count: int, share: float) -> float:
    """That `hits` of `count` unrelated bursts fall on ticks that cover `share` of the time. One of them sets it."""
    return float(bdtrc(hits - 2, count - 1, min(share, 1))) if hits > 1 else 1.0


def explained_by(ticks: Ints, period_s: float, doubt: float, clock: ConfuserClock) -> int:
    """How many ticks are no news if that clock is on the air. `doubt` is the share by which the period may be off.

    Where m periods make a whole number of its cycles, each such transmitter can supply every m-th tick.
    """
    span = int(np.ptp(ticks))
    multiples = np.arange(1, max(3, span // 2, min(span, _FEW_PERIODS)) + 1)
    cycles = multiples * (period_s / clock.cycle_s)
    multiples = multiples[np.abs(cycles - np.rint(cycles)) < (clock.accuracy + doubt) * cycles]
    if not len(multiples):
        return 0
    if multiples[0] < 3:
        return len(ticks)
    shape = len(multiples), int(multiples[-1])
    places = ticks % multiples[:, None] + shape[1] * np.arange(shape[0])[:, None]
    supplied = np.sort(np.bincount(places.ravel(), minlength=math.prod(shape)).reshape(shape), axis=1)[:, ::-1]
    supplied[multiples == 3, 2] = 0  # or no link with such a period could ever be proven
    return int((supplied[:, : clock.sources] - 1).clip(0).sum(axis=1).max())
