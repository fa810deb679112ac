"""Where each radio listens next."""

import math
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from itertools import cycle, pairwise
from typing import NamedTuple

from skysift.core.bands import Band
from skysift.core.bursts import LinkType
from skysift.detect.spectrogram import Grid
from skysift.links import LINKS
from skysift.pipeline.chunks import samples_in_a_chunk

USABLE = 0.75
"""The share of a tuning that a sweep counts on. A HackRF's filter passes 15 MHz of 20."""
SETTLE_S = 0.012
"""Discarded after a retune: a HackRF's 6.6 ms USB transfer, begun before it, and time for the synthesiser to lock."""

_DWELL_S = 0.068
_FOLLOW_S = 0.2
_HUNT_S = 0.68  # a DroneID period, and some
_FRESH_S = 6.0
_IDENTITY_LINKS = [link.type for link in LINKS.values() if link.type.channels_hz]


class Suspect(NamedTuple):
    link: LinkType
    frequency_hz: float
    silent_s: float


class Dwell(NamedTuple):
    center_hz: float | None
    sample_count: float


def overlap(bands: Iterable[Band], others: Collection[Band]) -> list[Band]:
    pieces = ((max(band[0], other[0]), min(band[1], other[1])) for band in bands for other in others)
    return sorted((low, high) for low, high in pieces if low < high)


def without(bands: Iterable[Band], taken: Iterable[Band]) -> list[Band]:
    left = list(bands)
    for low, high in taken:
        left = overlap(left, [(-math.inf, low), (high, math.inf)])
    return left


def share_out(bands: Iterable[Band], radios: Sequence[tuple[float, Collection[Band]]]) -> list[list[Band]]:
    """Divide the bands among radios, given by rate and reach, so that their sweeps take about equally long."""
    left, shares = list(bands), [list[Band]() for _ in radios]
    order = sorted(range(len(radios)), key=lambda index: _width_hz(overlap(left, radios[index][1])))
    for place, index in enumerate(order):
        rate_hz, reach = radios[index]
        wanted_hz = _width_hz(left) * rate_hz / sum(radios[later][0] for later in order[place:])
        for low, high in overlap(left, reach):
            if wanted_hz > 1:
                shares[index].append((low, high if high - low < wanted_hz + 1 else low + round(wanted_hz)))
                wanted_hz -= high - low
        left = without(left, shares[index])
    return shares


def _width_hz(bands: Iterable[Band]) -> float:
    return sum(high - low for low, high in bands)


def _grids(band: Band, usable_hz: float) -> tuple[list[float], list[float]]:
    """Two rows of centres that each cover the band. What one splits between two tunings, the other hears whole."""
    low, high = band
    count = math.ceil((high - low) / usable_hz - 1e-9)
    first = [round(low + (high - low) * (index + 0.5) / count, -3) for index in range(count)]
    between = [(one + other) / 2 for one, other in pairwise(first)]
    return first, [first[0], *between, first[-1]] if between else first


class Schedule:
    """Stays on one centre, which may be unknown."""

    usable = 1.0

    def __init__(self, center_hz: float | None, rate_hz: float) -> None:
        self.center_hz = center_hz
        self.bands: Sequence[Band] = [] if center_hz is None else [(center_hz - rate_hz / 2, center_hz + rate_hz / 2)]
        self.revisit_s: float | None = None
        self.suspects: Sequence[Suspect] = ()

    def next(self, now_s: float) -> Dwell:
        return Dwell(self.center_hz, math.inf)


class Sweep(Schedule):
    """Goes round its bands. While there are `suspects`, up to half its time goes to them and to their DroneID."""

    usable = USABLE

    def __init__(self, bands: Sequence[Band], rate_hz: float, least_dwell_s: float = 0.0) -> None:
        super().__init__(None, rate_hz)
        self.bands, self._rate_hz, self._grid = bands, rate_hz, Grid.for_rate(rate_hz)
        self._dwell_s = max(_DWELL_S, least_dwell_s)
        grids = [_grids(band, USABLE * rate_hz) for band in bands]
        rows = [[center_hz for pair in grids for center_hz in pair[turn]] for turn in (0, 1)]
        self._centers_hz, self._rows = sorted({*rows[0], *rows[1]}), cycle(rows)
        self._round: deque[float] = deque()
        self._round_began_s: float | None = None
        self._lingering: deque[Dwell] = deque()
        self._credit_s, self._turn = 0.0, 0
        self._channels_hz = deque(hz for link in _IDENTITY_LINKS for hz in link.channels_hz if self._watches(hz))
        self.revisit_s = len(rows[0]) * self._cost_s(self._dwell(0, self._dwell_s))

    def next(self, now_s: float) -> Dwell:
        if not self._lingering and (plan := self._plan()) and self._credit_s >= sum(map(self._cost_s, plan)):
            self._lingering.extend(plan)
            self._credit_s, self._turn = 0.0, self._turn + 1
            if self._channels_hz and plan[-1].center_hz == self._nearest(self._channels_hz[0]):
                self._channels_hz.rotate(-1)
        if self._lingering:
            return self._lingering.popleft()
        if not self._round:
            self._round.extend(next(self._rows))
            if self._round_began_s is not None:
                self.revisit_s = now_s - self._round_began_s
            self._round_began_s = now_s
        dwell = self._dwell(self._round.popleft(), self._dwell_s)
        self._credit_s += self._cost_s(dwell)
        return dwell

    def _plan(self) -> list[Dwell]:
        """A look at one link, which keeps its track fresh or ages it, and then a wait for a DroneID."""
        suspects, turn = self.suspects, self._turn
        here = [one for one in suspects if self._watches(one.frequency_hz)]
        plan = []
        if links := [one.frequency_hz for one in here if one.link.role != "identity"]:
            plan.append(self._dwell(self._nearest(links[turn % len(links)]), max(_FOLLOW_S, self._dwell_s)))
        if any(one.link.maker == link.maker for one in suspects for link in _IDENTITY_LINKS):
            # Of three turns, one goes to where a DroneID was heard, one too if that was lately, and one searches.
            most_silent_s = (math.inf, _FRESH_S, -math.inf)[turn % 3]
            known = [one.frequency_hz for one in here if one.link.role == "identity" and one.silent_s < most_silent_s]
            if known or self._channels_hz:
                channel_hz = known[(turn // 3 + turn % 3) % len(known)] if known else self._channels_hz[0]
                plan.append(self._dwell(self._nearest(channel_hz), _HUNT_S))
        return plan

    def _watches(self, frequency_hz: float) -> bool:
        return abs(self._nearest(frequency_hz) - frequency_hz) <= USABLE * self._rate_hz / 2

    def _nearest(self, frequency_hz: float) -> float:
        """Only the sweep's own centres are used, since each has a noise floor to keep."""
        return min(self._centers_hz, key=lambda center_hz: abs(center_hz - frequency_hz))

    def _dwell(self, center_hz: float, duration_s: float) -> Dwell:
        """A row short of whole chunks, so that its last chunk is known to be that."""
        chunk = samples_in_a_chunk(self._grid)
        return Dwell(center_hz, max(1, round(duration_s * self._rate_hz / chunk)) * chunk - self._grid.row_samples)

    def _cost_s(self, dwell: Dwell) -> float:
        return dwell.sample_count / self._rate_hz + SETTLE_S


def schedule_for(bands: Sequence[Band], rate_hz: float, least_dwell_s: float = 0.0) -> Schedule:
    """A sweep, unless one tuning holds it all."""
    low, high = min(low for low, _ in bands), max(high for _, high in bands)
    if high - low <= USABLE * rate_hz:
        return Schedule((low + high) / 2, rate_hz)
    return Sweep(bands, rate_hz, least_dwell_s)
