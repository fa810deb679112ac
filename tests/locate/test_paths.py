"""Fixes smoothed into a path."""

import numpy as np

from skysift.locate.paths import Path, Point
from skysift.locate.posterior import RADIUS_SIGMAS

VELOCITY_M_S, SIGMA_M = 12 - 9j, 4.0


def flown(count, wild_m=0):
    noise = np.random.default_rng(0).normal(0, SIGMA_M, (count, 2)) @ (1, 1j)
    noise[-1] += wild_m
    fixes = [Point(at, VELOCITY_M_S * at + one, RADIUS_SIGMAS * SIGMA_M) for at, one in enumerate(noise)]
    path = Path(fixes[0])
    return fixes[1:], [path.add(fix, is_sound=True) for fix in fixes[1:]]


def misses_m(points):
    return np.array([abs(one.place_m - VELOCITY_M_S * one.time_s) for one in points])


def test_a_path_is_nearer_than_its_fixes_and_has_a_velocity():
    fixes, points = flown(300)
    assert misses_m(points).mean() < 0.9 * misses_m(fixes).mean()
    assert np.mean(misses_m(points) < [one.error_m for one in points]) > 0.95
    assert points[0].velocity_m_s is None
    assert np.median([abs(one.velocity_m_s - VELOCITY_M_S) for one in points[5:]]) < 3


def test_a_wild_fix_hardly_moves_it_but_widens_its_error():
    last = flown(10, wild_m=300)[1][-1]
    assert misses_m([last]) < 20 < 200 < last.error_m
