"""A position from the times at which three or more sensors heard the same signal."""

import math
from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Doubles
from skysift.locate.posterior import FLYING, RADIUS_SIGMAS, Cells, Estimate, Heights, Likelihood, estimate, scale_m

FEWEST_SENSORS = 3
# What may be wrong, and how often. With three sensors nothing can be checked, so these stay under 5% in all.
_LATE, _LATE_BY_M = 0.007, 120.0  # a sensor hears only an echo, which is so much longer on average
_WRONG = 0.002  # it has lost samples, or stands somewhere else
_WORSE = {4.0: 0.008, 16.0: 0.002, 64.0: 0.001}  # every sensor's error is so many times what it seemed
_USUAL_ERROR_M = 3.0  # of one sensor's range, from echoes, its clock and its survey, as in benchmarks/locating.py
_USUAL_NOISE, _USUAL_REACH_M = 2e-4, 5e3  # its growth with range, and where +3 dB at 1 km has become -11 dB


class TdoaFix(NamedTuple):
    """A position, and whether the times agree with it."""

    estimate: Estimate
    agreement: float
    """The probability that every time is as good as it seemed."""
    culprit: int | None
    """The sensor that is at fault, if the others show which."""


def _log_normal(residuals: Doubles, weights: Doubles) -> tuple[Doubles, Doubles]:
    """With the unknown time of sending integrated out: the log of the normal density's factor, and the chi-square."""
    total = weights.sum(axis=0)
    chi_square = (weights * residuals**2).sum(axis=0) - (weights * residuals).sum(axis=0) ** 2 / total
    return 0.5 * (np.log(weights / (2 * math.pi)).sum(axis=0) - np.log(total / (2 * math.pi))), chi_square


def tdoa_fix(
    sensors_m: Doubles,
    ranges_m: Doubles,
    errors_m: Doubles,
    heights: Heights = FLYING,
    distrust: float = 0.0,
    also: Likelihood | None = None,
) -> TdoaFix:
    """Locate from each sensor's range, all but for one unknown constant, and its standard deviation.

    `distrust` is the probability, from earlier fixes, that something is wrong with the sensors. `also` is what
    other measurements say.
    """
    count, wrong_by_m = len(ranges_m), scale_m(sensors_m) / 2
    ranges_m, variances = (ranges_m - ranges_m.mean())[:, None], errors_m[:, None] ** 2
    faults = count * (_LATE + _WRONG) + sum(_WORSE.values())
    boost = max(1.0, distrust / faults)

    def likelihood(cells: Cells) -> Doubles:
        rays_m = cells.centres_m.T[:, None] - sensors_m.T[:, :, None]
        distances_m = np.sqrt((rays_m**2).sum(axis=0)) + 1e-9
        slopes = rays_m / distances_m
        slopes = (slopes - slopes.mean(axis=1, keepdims=True)) ** 2
        blurs = ((slopes[0] + slopes[1]) * cells.side_m**2 + slopes[2] * cells.depth_m**2) / 12
        residuals, weights = ranges_m - distances_m + distances_m.mean(axis=0), 1 / (variances + blurs)
        factor, chi_square = _log_normal(residuals, weights)
        sound = math.log(max(1 - boost * faults, 0.05)) + factor - chi_square / 2

        # Each sensor against what the others make of it.
        others = weights.sum(axis=0) - weights
        off_m = residuals - ((weights * residuals).sum(axis=0) - weights * residuals) / others
        spread = 1 / weights + 1 / others
        without = factor - chi_square / 2 + 0.5 * np.log(2 * math.pi * spread) + off_m**2 / spread / 2
        width_m = np.sqrt(spread + _LATE_BY_M**2)
        late = _LATE / width_m * np.exp(-np.abs(off_m) / width_m) * (0.5 + 0.5 * np.tanh(off_m / np.sqrt(spread)))
        wrong = _WRONG / math.pi * wrong_by_m / (wrong_by_m**2 + off_m**2)
        worse = []
        for times, share in _WORSE.items():
            factor, chi_square = _log_normal(residuals, 1 / (times**2 * variances + blurs))
            worse.append(math.log(boost * share) + factor - chi_square / 2)
        return np.vstack([sound, without + np.log(boost * (late + wrong)), *worse]) + (also(cells) if also else 0)

    found = estimate(likelihood, sensors_m, heights)
    blamed = found.hypotheses[1 : 1 + count]
    return TdoaFix(found, float(found.hypotheses[0]), int(blamed.argmax()) if blamed.max() > 0.8 else None)


def bound_m(sensors_m: Doubles, errors_m: Doubles, points_m: Doubles) -> Doubles:
    """Give the Cramér-Rao bound on the RMS error over the ground, at points whose height is known.

    `errors_m` is each sensor's standard deviation, or those at each point.
    """
    rays_m = points_m[:, None] - sensors_m
    slopes = (rays_m / (np.linalg.norm(rays_m, axis=2, keepdims=True) + 1e-9))[..., :2]
    weights = np.broadcast_to(errors_m**-2.0, slopes.shape[:2])[..., None]
    slopes = slopes - (weights * slopes).sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
    fisher = np.einsum("psi,psj->pij", weights * slopes, slopes)
    bound: Doubles = np.sqrt((np.trace(fisher, axis1=1, axis2=2) + 1e-15) / np.linalg.det(fisher).clip(1e-30))
    return bound


def expected_error_m(sensors_m: Doubles, points_m: Doubles) -> Doubles:
    """Give about the 95% radius that a usual video link would be located to, at each point."""
    ranges_m = np.linalg.norm(points_m[:, None] - sensors_m, axis=2)
    errors_m = np.where(ranges_m < _USUAL_REACH_M, np.hypot(_USUAL_ERROR_M, _USUAL_NOISE * ranges_m), 1e6)
    # Sensors in a line cannot tell a point from its mirror image, however sharp each is.
    centred_m = sensors_m[:, :2] - sensors_m[:, :2].mean(axis=0)
    across = np.linalg.svd(centred_m)[2][-1]
    mirrors_m = points_m - np.outer(2 * (points_m[:, :2] - sensors_m[:, :2].mean(axis=0)) @ across, [*across, 0])
    changes_m = np.linalg.norm(mirrors_m[:, None] - sensors_m, axis=2) - ranges_m
    is_mirrored = changes_m.std(axis=1) < _USUAL_ERROR_M
    radii_m = RADIUS_SIGMAS / math.sqrt(2) * bound_m(sensors_m, errors_m, points_m)
    worse_m: Doubles = np.maximum(radii_m, is_mirrored * np.linalg.norm(mirrors_m - points_m, axis=1))
    return worse_m
