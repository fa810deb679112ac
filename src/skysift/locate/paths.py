"""Smooths one transmitter's fixes into a path, with its course and speed."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from skysift.locate.posterior import RADIUS_SIGMAS

FASTEST_M_S = 45.0
"""A racing drone's speed."""
_USUAL_M_S, _ACCELERATION_M_S2 = 12.0, 3.0  # standard deviations along each axis
_SURE_M_S = 5.0  # a velocity that is less sure than this is not given
_RECENT = 8
_LASTING, _LASTING_IF_HOPPING = 0.6, 0.35
"""The share of a fix's variance that the next has too, from the same echoes. Tuned: test_the_error_holds_the_truth."""


class Point(NamedTuple):
    """A position on the map, with east as the real part and north as the imaginary."""

    time_s: float
    place_m: complex
    error_m: float
    """The radius that holds the truth 95% of the time."""
    velocity_m_s: complex | None = None


class Path:
    """A Kalman filter for steady flight. Its error does not shrink as if the fixes' errors were independent."""

    def __init__(self, first: Point) -> None:
        self.count, self._time_s = 1, first.time_s
        self._state = np.array([first.place_m, 0j])
        self._spread = np.diag([(first.error_m / RADIUS_SIGMAS) ** 2, _USUAL_M_S**2])
        self._recent = deque([first], _RECENT)
        self.latest = first

    def could_hold(self, fix: Point) -> bool:
        """Tell whether a fix may be of the same transmitter."""
        reach_m = 1.5 * (fix.error_m + self.latest.error_m) + FASTEST_M_S * abs(fix.time_s - self._time_s)
        return abs(fix.place_m - self.latest.place_m) < reach_m

    def add(self, fix: Point, *, is_sound: bool = False, hops: bool = False) -> Point:
        """Take a fix, and give the smoothed position. Only a sound fix's error can average out: a fault's lasts."""
        step_s, self._time_s = max(0.0, fix.time_s - self._time_s), max(fix.time_s, self._time_s)
        advance, push = np.array([[1, step_s], [0, 1]]), _ACCELERATION_M_S2 * np.array([step_s**2 / 2, step_s])
        state, spread = advance @ self._state, advance @ self._spread @ advance.T + np.outer(push, push)
        # A wild fix counts only as much as one whose error reaches the path.
        miss_m = fix.place_m - state[0]
        variance = max((fix.error_m / RADIUS_SIGMAS) ** 2, abs(miss_m / (1.5 * RADIUS_SIGMAS)) ** 2 - spread[0, 0])
        gain = spread[0] / (spread[0, 0] + variance)
        self._state, self._spread = state + gain * miss_m, spread - np.outer(gain, spread[0])
        self.count += 1
        self._recent.append(fix)

        place_m, velocity_m_s = map(complex, self._state)
        lasting = (_LASTING_IF_HOPPING if hops else _LASTING) if is_sound else 1.0
        usual_m = float(np.median([one.error_m for one in list(self._recent)[-3:]]))
        error_m = math.sqrt(lasting * usual_m**2 + (1 - lasting) * RADIUS_SIGMAS**2 * self._spread[0, 0])
        # Fixes that scatter more than they should widen it. The older ones may have turned since.
        misses_m = [
            abs(one.place_m - place_m - velocity_m_s * (age_s := one.time_s - self._time_s))
            - _ACCELERATION_M_S2 * age_s**2
            for one in self._recent
        ]
        error_m = max(
            error_m,
            float(np.quantile(misses_m, 0.5 if hops else 0.75)),
            abs(fix.place_m - place_m) - fix.error_m if step_s > 0.5 else 0,
        )
        is_sure = self.count > 2 and self._spread[1, 1] < _SURE_M_S**2
        self.latest = Point(self._time_s, place_m, error_m, velocity_m_s if is_sure else None)
        return self.latest
