"""From arrivals by each sensor's own clock to ranges by one: the clocks are disciplined, or are timed by an anchor.

An anchor is a transmitter whose place is known: a reference, or an authorised aircraft that broadcasts its position.
"""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Doubles
from skysift.locate.arrivals import Arrival, Arrivals
from skysift.locate.snippets import LIGHT_M_S

DISCIPLINED_S = 5e-9
"""Between the clocks of GPS receivers that see the same satellites."""
_WANDER = 1e-8  # the Allan deviation of a plain crystal, over a second or two
_TIMED_FOR_S = 4.0
_MOTION = 0.1e-6  # the rate at which a drone's own flight changes a time difference: 2 x 15 m/s
_DRIFTS = 0.45e-6  # and the rate that no drone explains, at 67 m/s
_JITTER = 0.4  # of an arrival's error: the part that changes from one look to the next
_FADING = 2.5  # and how far a close echo, as it fades, can move it in step over many looks
_SIGMAS = 4.0
_SLACK_M = 300.0  # that an echo or a cable can add to a time difference
_EACH_SIDE, _MOST_KEPT = 2, 64


class Timed(NamedTuple):
    """A time, or a rate, and its standard deviation."""

    value: float
    error: float


def _line(times_s: Doubles, values: Doubles, errors: Doubles, rate: Timed | None) -> tuple[Timed, Timed, float]:
    """A straight line's value at time 0 and its slope, and the RMS misfit in standard deviations."""
    rows, wanted = np.column_stack([1 / errors, times_s / errors]), (values - values[0]) / errors
    if rate:
        rows, wanted = np.vstack([rows, [0, 1 / rate.error]]), np.append(wanted, rate.value / rate.error)
    inverse = np.linalg.pinv(rows)
    (start, slope), spreads = inverse @ wanted, np.linalg.norm(inverse, axis=1)
    misfit = float(np.linalg.norm(rows @ (start, slope) - wanted)) / math.sqrt(max(1, len(wanted) - 2))
    spreads *= max(1.0, misfit)
    return Timed(float(start + values[0]), float(spreads[0])), Timed(float(slope), float(spreads[1])), misfit


def _differences(looks: Iterable[Arrivals], now: Arrivals, sensor: str, base: str) -> Doubles:
    """Rows of time from `now`, the sensor's arrival after the base's, and the error of that."""
    rows = [
        (
            one[base].after_s(now[base]),
            one[sensor].after_s(one[base]),
            math.hypot(one[sensor].error_s, one[base].error_s),
        )
        for one in looks
        if all(name in one and one[name].run == now[name].run for name in (sensor, base))
    ]
    return np.array(rows).reshape(-1, 3)


@dataclass(frozen=True)
class Rates:
    """How fast the clocks part, by one transmitter's recent looks if they tell, or else by the carriers."""

    looks: Sequence[Arrivals]
    by_carrier: Callable[[str, str], float]

    def between(self, now: Arrivals, sensor: str, base: str) -> Timed:
        """Give how much faster a sensor's clock runs than the base's."""
        carrier = Timed(self.by_carrier(sensor, base), _MOTION)
        times_s, values_s, errors_s = _differences(self.looks, now, sensor, base).T
        if len(set(times_s)) < 3:
            return carrier
        # An oscillator need not share its converter's crystal, so a drift that is plain overrules it.
        _, slope, misfit = _line(times_s, values_s, _FADING * errors_s, None)
        is_plain = misfit < 1 and abs(slope.value - carrier.value) > _SIGMAS * math.hypot(slope.error, _MOTION)
        return Timed(slope.value, math.hypot(slope.error, _MOTION)) if is_plain else carrier

    def drift(self, now: Arrivals, sensor: str, base: str) -> bool:
        """Tell whether two clocks part faster than a drone's flight could make it seem."""
        rate = self.between(now, sensor, base)
        return abs(rate.value) > _DRIFTS + 2 * rate.error


class Timing(NamedTuple):
    """Each sensor's clock error at one moment, by anchors."""

    offsets_s: dict[str, Timed]
    anchors: tuple[str, ...]
    jumped: set[str]
    """The sensors whose clocks did not run evenly."""


class Anchors:
    """The recent looks at each anchor, less the times of flight."""

    def __init__(self) -> None:
        self._looks: dict[str, deque[Arrivals]] = {}

    def add(self, anchor: str, arrivals: Arrivals, ranges_m: Mapping[str, Timed]) -> None:
        """Take a look at an anchor, and its range from each sensor."""
        self._looks[anchor] = looks = self._looks.pop(anchor, None) or deque(maxlen=_MOST_KEPT)
        looks.append({name: _at_source(one, ranges_m[name]) for name, one in arrivals.items()})
        if len(self._looks) > _MOST_KEPT:
            del self._looks[next(iter(self._looks))]

    def withdraw(self, anchor: str) -> None:
        """Forget an anchor that proved not to be where it said."""
        self._looks.pop(anchor, None)

    def timing(self, now: Arrivals, rates: Rates, is_usable: Callable[[str], bool]) -> Timing:
        """Time the clocks at the moment of some arrivals, against the sensor that ties most of them together."""
        usable = {name: looks for name, looks in self._looks.items() if is_usable(name)}
        timings = (self._against(base, now, rates, usable) for base in now)
        best = next(timings)
        while usable and len(best.offsets_s) - len(best.jumped) < len(now) and (other := next(timings, None)):
            best = max(best, other, key=lambda one: len(one.offsets_s) - len(one.jumped))
        return best

    def _against(self, base: str, now: Arrivals, rates: Rates, anchors: Mapping[str, deque[Arrivals]]) -> Timing:
        offsets_s, used, jumped = {}, dict[str, None](), set()
        for sensor in (name for name in now if name != base):
            found = []
            for anchor, looks in anchors.items():
                rows = _differences(looks, now, sensor, base)
                rows = rows[np.argsort(np.abs(rows[:, 0]))]
                rows = rows[np.abs(rows[:, 0]) < _TIMED_FOR_S]
                rows = np.vstack([rows[rows[:, 0] < 0][:_EACH_SIDE], rows[rows[:, 0] >= 0][:_EACH_SIDE]])
                if len(rows):
                    offset, is_even = _offset(rows, rates.between(now, sensor, base))
                    found.append(offset)
                    used[anchor] = None
                    jumped |= set() if is_even else {sensor}
            if found:
                offsets_s[sensor] = _combined(found)
        if offsets_s:  # each of those errors holds the base's too, and half of the least is taken to be that
            own_s = min(one.error for one in offsets_s.values()) / math.sqrt(2)
            offsets_s = {name: Timed(one.value, math.sqrt(one.error**2 - own_s**2)) for name, one in offsets_s.items()}
            offsets_s[base] = Timed(0.0, own_s)
        return Timing(offsets_s, tuple(used), jumped)


def _at_source(arrival: Arrival, range_m: Timed) -> Arrival:
    error_s = math.hypot(arrival.error_s, range_m.error / LIGHT_M_S)
    return arrival._replace(rest_s=arrival.rest_s - range_m.value / LIGHT_M_S, error_s=error_s)


def _offset(rows: Doubles, rate: Timed) -> tuple[Timed, bool]:
    """A clock's offset at time 0, from an anchor's looks round it, and whether they lie on a line."""
    times_s, values_s, errors_s = rows.T
    noise_s = np.hypot(_JITTER * errors_s, _WANDER * times_s)
    offset, _, misfit = _line(times_s, values_s, noise_s, rate)
    if misfit > _SIGMAS / 2 and len(rows) > 2 and (alone := _line(times_s, values_s, noise_s, None))[2] < misfit:
        offset, _, misfit = alone
    error_s = math.hypot(offset.error, float(errors_s.mean()))
    if not (is_even := misfit <= _SIGMAS):  # it may have stepped by all of this, on either side of time 0
        error_s = math.hypot(error_s, float(np.ptp(values_s - rate.value * times_s)) / 2)
    return Timed(offset.value, error_s), is_even


def _combined(found: Sequence[Timed]) -> Timed:
    values, errors = np.array(found).T
    mean = float(np.average(values, weights=errors**-2))
    misfit = math.sqrt(float((((values - mean) / errors) ** 2).sum()) / max(1, len(found) - 1))
    return Timed(mean, max(1.0, misfit) / math.sqrt(float((errors**-2).sum())))


def ranges_m(arrivals: Arrivals, offsets_s: Mapping[str, Timed]) -> dict[str, Timed]:
    """Turn arrivals into ranges, all but for one constant, for the sensors whose clocks' offsets are given."""
    first = next(iter(arrivals.values()))
    return {
        name: Timed(
            LIGHT_M_S * (arrivals[name].after_s(first) - offset.value),
            LIGHT_M_S * math.hypot(arrivals[name].error_s, offset.error),
        )
        for name, offset in offsets_s.items()
    }


def possible(
    ranges: Mapping[str, Timed], places_m: Mapping[str, Doubles], drift: Callable[[str, str], bool] | None = None
) -> Collection[str]:
    """Find the most sensors of which no two differ in range by more than the distance between them, or drift apart."""

    def is_possible(one: str, other: str) -> bool:
        slack_m = _SLACK_M + _SIGMAS * math.hypot(ranges[one].error, ranges[other].error)
        is_near = (
            abs(ranges[one].value - ranges[other].value) < np.linalg.norm(places_m[one] - places_m[other]) + slack_m
        )
        return bool(is_near) and not (drift and drift(one, other))

    clashes = [set(pair) for pair in combinations(ranges, 2) if not is_possible(*pair)]
    sets = (chosen for size in range(len(ranges), -1, -1) for chosen in combinations(ranges, size))
    return next(chosen for chosen in sets if not any(clash.issubset(chosen) for clash in clashes))


def are_nil(offsets_s: Mapping[str, Timed]) -> bool:
    """Tell whether offsets are all alike, as disciplined clocks' are."""
    mean_s = _combined(list(offsets_s.values())).value
    return all(
        abs(one.value - mean_s) < _SIGMAS * math.hypot(one.error, DISCIPLINED_S) / 2 for one in offsets_s.values()
    )


def towards_nil(offsets_s: Mapping[str, Timed]) -> dict[str, Timed]:
    """Weigh measured offsets against knowing that the clocks are disciplined."""
    mean_s = _combined(list(offsets_s.values())).value
    shares = {name: DISCIPLINED_S**2 / (DISCIPLINED_S**2 + one.error**2) for name, one in offsets_s.items()}
    return {
        name: Timed(shares[name] * (one.value - mean_s), math.sqrt(shares[name]) * one.error)
        for name, one in offsets_s.items()
    }
