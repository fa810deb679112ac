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

_DWELL_S = 0.068  # two chunks
_FOLLOW_S = 0.2  # three dwells, and so many frames of any video link
_LOOK_AGAIN_S, _LOOK_AGAIN_EVERY_S = 0.3, 30.0  # as long as a stranger takes; a cell that stays costs 1% a tuning
_HUNT_S = 0.68  # a DroneID period, and some
_FRESH_S = 6.0
_VISIT_LEAD_S = SETTLE_S + 0.018  # and two blocks: one being read, and one that the settling ends in
_VISIT_SHARE, _MOST_VISIT_CREDIT_S, _SHARE_OVER_S = 0.22, 0.3, 10.0  # so at most a quarter of any ten seconds
_IDENTITY_LINKS = [link.type for link in LINKS.values() if link.type.channels_hz]


class Suspect(NamedTuple):
    """A link that a sweep should come back to soon."""

    link: LinkType
    frequency_hz: float
    silent_s: float


class Dwell(NamedTuple):
    """A tuning, and how many samples to take there."""

    center_hz: float | None
    sample_count: float


class Visit(NamedTuple):
    """A common dwell: a time at which every sensor is asked to listen to one band."""

    start_s: float
    end_s: float
    band: Band


def overlap(bands: Iterable[Band], others: Collection[Band]) -> list[Band]:
    """List the parts that two sets of bands have in common."""
    pieces = ((max(band[0], other[0]), min(band[1], other[1])) for band in bands for other in others)
    return sorted((low, high) for low, high in pieces if low < high)


def without(bands: Iterable[Band], taken: Iterable[Band]) -> list[Band]:
    """List what is left of some bands when others are taken out."""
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

    def __init__(self, center_hz: float | None, rate_hz: float, passband: float = 1.0) -> None:
        self.center_hz, reach_hz = center_hz, passband * rate_hz / 2
        self.bands: Sequence[Band] = [] if center_hz is None else [(center_hz - reach_hz, center_hz + reach_hz)]
        self.revisit_s: float | None = None
        self.suspects: Sequence[Suspect] = ()
        self.visits: Sequence[Visit] = ()
        """In order. Any thread may replace them. Only a sweep makes them."""
        self.locating_share: float | None = None
        """The share of the last ten seconds that went to visits."""

    def is_due(self, now_s: float) -> bool:
        """Tell whether the present dwell must end for a visit."""
        return False

    def look_again(self, frequency_hz: float) -> None:
        """Ask for a longer look at a signal that may be a drone. Any thread may ask."""

    def next(self, now_s: float) -> Dwell:
        return Dwell(self.center_hz, math.inf)


class Sweep(Schedule):
    """Goes round its bands. While there are `suspects`, up to half its time goes to them and to their DroneID."""

    def __init__(
        self, bands: Sequence[Band], rate_hz: float, least_dwell_s: float = 0.0, passband: float = USABLE
    ) -> None:
        super().__init__(None, rate_hz)
        self.usable = passband
        self._visited: deque[tuple[float, float]] = deque()
        """When each recent visit began and ended."""
        self._visit_credit_s, self._credited_s = 0.0, 0.0
        self._unfinished: tuple[float, float] | None = None
        """The centre of the round's present dwell, and when that should end."""
        self.bands, self._rate_hz, self._grid = bands, rate_hz, Grid.for_rate(rate_hz)
        self._dwell_s = max(_DWELL_S, least_dwell_s)
        grids = [_grids(band, passband * rate_hz) for band in bands]
        rows = [[center_hz for pair in grids for center_hz in pair[turn]] for turn in (0, 1)]
        self._centers_hz, self._rows = sorted({*rows[0], *rows[1]}), cycle(rows)
        self._round: deque[float] = deque()
        self._round_began_s: float | None = None
        self._lingering: deque[Dwell] = deque()
        self._unsettled_hz: deque[float] = deque(maxlen=1)
        self._looked_again_s: dict[float, float] = {}
        self._credit_s, self._turn = 0.0, 0
        self._channels_hz = deque(hz for link in _IDENTITY_LINKS for hz in link.channels_hz if self._watches(hz))
        self.revisit_s = len(rows[0]) * self._cost_s(self._dwell(0, self._dwell_s))

    def is_due(self, now_s: float) -> bool:
        return self._due(now_s) is not None

    def look_again(self, frequency_hz: float) -> None:
        self._unsettled_hz.append(frequency_hz)

    def _due(self, now_s: float) -> Visit | None:
        """The visit that should begin now, if the sweep can afford it."""
        free_s = self._visited[-1][1] if self._visited else -math.inf
        is_visiting = now_s < free_s - SETTLE_S
        for visit in () if is_visiting else self.visits:
            is_time = visit.start_s - _VISIT_LEAD_S <= now_s < visit.start_s + SETTLE_S and visit.end_s > free_s
            if is_time and visit.end_s - now_s + SETTLE_S <= self._visit_credit_at(now_s):
                return visit
        return None

    def _visit_credit_at(self, now_s: float) -> float:
        return min(_MOST_VISIT_CREDIT_S, self._visit_credit_s + _VISIT_SHARE * (now_s - self._credited_s))

    def _visit(self, visit: Visit, now_s: float) -> Dwell:
        if self._unfinished and now_s < self._unfinished[1]:
            self._round.appendleft(self._unfinished[0])
        self._visit_credit_s = self._visit_credit_at(now_s) - (visit.end_s - now_s + SETTLE_S)
        self._credited_s, self._unfinished = now_s, None
        self._visited.append((now_s, visit.end_s + SETTLE_S))
        middle_hz, width_hz = sum(visit.band) / 2, visit.band[1] - visit.band[0]
        center_hz = self._nearest(middle_hz)
        if 2 * abs(center_hz - middle_hz) + width_hz > self.usable * self._rate_hz:
            center_hz = round(middle_hz, -6)  # each centre has a noise floor to keep, so there must be few
        return Dwell(center_hz, math.ceil((visit.end_s - now_s) * self._rate_hz))

    def next(self, now_s: float) -> Dwell:
        visit = self._due(now_s)
        dwell = self._visit(visit, now_s) if visit else self._sweep(now_s)
        while self._visited and self._visited[0][0] < now_s - _SHARE_OVER_S:
            self._visited.popleft()
        visits_s = sum(end_s - start_s for start_s, end_s in self._visited)
        self.locating_share = round(visits_s / _SHARE_OVER_S, 2) if self._visited else None
        return dwell

    def _sweep(self, now_s: float) -> Dwell:
        self._unfinished = None
        if self._unsettled_hz:
            center_hz = self._nearest(self._unsettled_hz.pop())
            if now_s - self._looked_again_s.get(center_hz, -math.inf) > _LOOK_AGAIN_EVERY_S:
                self._looked_again_s[center_hz] = now_s
                return self._dwell(center_hz, max(_LOOK_AGAIN_S, self._dwell_s))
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
        dwell = self._dwell(center_hz := self._round.popleft(), self._dwell_s)
        self._unfinished = center_hz, now_s + dwell.sample_count / self._rate_hz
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
        return abs(self._nearest(frequency_hz) - frequency_hz) <= self.usable * self._rate_hz / 2

    def _nearest(self, frequency_hz: float) -> float:
        """Only the sweep's own centres are used, since each has a noise floor to keep."""
        return min(self._centers_hz, key=lambda center_hz: abs(center_hz - frequency_hz))

    def _dwell(self, center_hz: float, duration_s: float) -> Dwell:
        """A row short of whole chunks, so that its last chunk is known to be that."""
        chunk = samples_in_a_chunk(self._grid)
        return Dwell(center_hz, max(1, round(duration_s * self._rate_hz / chunk)) * chunk - self._grid.row_samples)

    def _cost_s(self, dwell: Dwell) -> float:
        return dwell.sample_count / self._rate_hz + SETTLE_S


def schedule_for(
    bands: Sequence[Band], rate_hz: float, least_dwell_s: float = 0.0, passband: float = USABLE
) -> Schedule:
    """Make a sweep, unless one tuning holds all the bands. `passband` is the share of the rate that is usable."""
    low, high = min(low for low, _ in bands), max(high for _, high in bands)
    if high - low <= passband * rate_hz:
        return Schedule((low + high) / 2, rate_hz, passband)
    return Sweep(bands, rate_hz, least_dwell_s, passband)
