"""Where a transmitter probably is, given the likelihood of what was measured.

The ground is divided into cells, and those that hold most probability are divided again. So the error follows from the
measurements whatever their shape: two mirrored solutions, a long thin tail far outside the sensors, or a broad area.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from skysift.core.arrays import Doubles

CONFIDENCE = 0.95
RADIUS_SIGMAS = math.sqrt(-2 * math.log(1 - CONFIDENCE))
"""The radius that holds that much of a round normal distribution."""
_LEAST_SCALE_M = 800.0  # sensors that stand close together still hear this far
_RINGS, _RING_RATIO, _SIDE = 3, 4, 16  # the first cells: squares of 16 by 16, each round the one before
_SPLIT_AT_ONCE, _MOST_SPLITS, _SETTLED_SHARE = 160, 24, 0.004
_MEDIAN_STEPS = 12


class Heights(NamedTuple):
    """Layers of air, and how likely each is."""

    edges_m: tuple[float, ...]
    shares: tuple[float, ...]


FLYING = Heights((0, 20, 45, 70, 95, 125, 180, 300, 500), (0.16, 0.22, 0.21, 0.17, 0.17, 0.04, 0.02, 0.01))
"""Most drones keep to the usual legal limit of 120 m, and their firmware allows 500."""
ON_THE_GROUND = Heights((-10, 15), (1.0,))
"""A controller, or whatever is too far off for its height to matter."""


class Cells(NamedTuple):
    """Boxes of air. A likelihood must widen its errors by what it changes across each."""

    centres_m: Doubles
    """East, north and up, in three columns."""
    side_m: Doubles
    depth_m: Doubles


Likelihood: TypeAlias = Callable[[Cells], Doubles]
"""The log of the probability of each hypothesis and the measurements, by hypothesis and cell."""


class Estimate(NamedTuple):
    """A position on the map."""

    east_m: float
    north_m: float
    error_m: float
    """The radius that holds the truth 95% of the time."""
    hypotheses: Doubles
    """The probability of each."""


def scale_m(sensors_m: Doubles) -> float:
    """Give the distance from the sensors' middle within which half of all transmitters are expected."""
    return max(_LEAST_SCALE_M, float(np.linalg.norm(sensors_m[:, :2] - sensors_m[:, :2].mean(axis=0), axis=1).max()))


def _first_cells(scale: float, heights: Heights) -> Doubles:
    """Rows of east, north, up, side, depth, and the layer's share."""
    steps = np.arange(_SIDE) - (_SIDE - 1) / 2
    square = np.stack([values.ravel() for values in np.meshgrid(steps, steps)], axis=1)
    ring = square[np.abs(square).max(axis=1) > _SIDE / _RING_RATIO / 2]
    sides_m = 4 * scale / _SIDE * _RING_RATIO ** np.arange(_RINGS)
    ground = np.vstack(
        [np.pad(ring if at else square, ((0, 0), (0, 1)), constant_values=1) * side for at, side in enumerate(sides_m)]
    )
    layers = zip(heights.edges_m, heights.edges_m[1:], heights.shares, strict=False)
    ones = np.ones(len(ground))
    return np.vstack(
        [
            np.column_stack([ground[:, :2], ones * (low + high) / 2, ground[:, 2], ones * (high - low), ones * share])
            for low, high, share in layers
        ]
    )


def estimate(likelihood: Likelihood, sensors_m: Doubles, heights: Heights) -> Estimate:
    """Find the median position, and the radius round it that holds 95% of the probability."""
    scale, middle_m = scale_m(sensors_m), np.array([*sensors_m[:, :2].mean(axis=0), 0.0])

    def weigh(rows: Doubles) -> Doubles:
        prior = rows[:, 5] * (rows[:, 3] / (scale**2 + rows[:, 0] ** 2 + rows[:, 1] ** 2)) ** 2
        logs = likelihood(Cells(rows[:, :3] + middle_m, rows[:, 3], rows[:, 4]))
        masses: Doubles = (np.exp(logs.clip(-300, 300)) * prior).T
        return masses

    rows = _first_cells(scale, heights)
    masses, quarters = weigh(rows), np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]) / 4
    totals = masses.sum(axis=1)
    for _ in range(_MOST_SPLITS):
        if totals.max() < _SETTLED_SHARE * totals.sum():
            break
        is_kept = np.ones(len(rows), np.bool_)
        is_kept[np.argpartition(totals, -_SPLIT_AT_ONCE)[-_SPLIT_AT_ONCE:]] = False
        parts = rows[~is_kept].repeat(4, axis=0)
        parts[:, :2] += parts[:, 3:4] * np.tile(quarters, (_SPLIT_AT_ONCE, 1))
        parts[:, 3] /= 2
        new = weigh(parts)
        rows, masses = np.vstack([rows[is_kept], parts]), np.vstack([masses[is_kept], new])
        totals = np.concatenate([totals[is_kept], new.sum(axis=1)])

    matters = totals > 1e-7 * totals.sum()
    points, shares = rows[matters, 0] + 1j * rows[matters, 1], totals[matters] / totals.sum()
    blurs_m = rows[matters, 3] / math.sqrt(6)  # the RMS distance from a square's middle
    median = points[np.argmax(shares / blurs_m**2)]
    for _ in range(_MEDIAN_STEPS):  # Weiszfeld's method
        pulls = shares / np.hypot(np.abs(points - median), blurs_m)
        median = pulls @ points / pulls.sum()
    radii_m = np.hypot(np.abs(points - median), blurs_m)
    order = np.argsort(radii_m)
    error_m = float(np.interp(CONFIDENCE, np.cumsum(shares[order]), radii_m[order]))
    return Estimate(median.real + middle_m[0], median.imag + middle_m[1], error_m, masses.sum(axis=0) / totals.sum())
