"""A broad area from how loudly each sensor hears a transmitter of unknown power."""

import math

import numpy as np

from skysift.core.arrays import Doubles
from skysift.locate.posterior import Cells, Estimate, Heights, Likelihood, estimate

SHADOWING_DB = 4.0
"""The scatter of a level about the path loss, from shadowing, fading and the antennas' patterns."""
UNCALIBRATED_DB = 3.0
"""And that of sensors' gains and noise floors, until a flight has measured them."""
EXPONENT = 2.3
"""Of the path loss: a little over free space's, as is usual from the air to the ground."""
_EXPONENTS = {2.0: 0.4, 2.5: 0.4, 3.2: 0.2}
_AT_1_KM_DB = (8.0, 12.0)  # the mean and deviation of a link's SNR there, over powers, widths and receivers
_HEARD_FROM_DB, _MISSED = -3.0, 0.15  # the SNR from which a link is tracked, and how often one is not
_HEIGHTS = Heights((0, 120), (1.0,))


def levels_likelihood(sensors_m: Doubles, levels_db: Doubles, errors_db: Doubles) -> Likelihood:
    """Weigh places by each sensor's SNR. One that is NaN listens there and hears nothing, which says something too."""
    hears = np.isfinite(levels_db)

    def likelihood(cells: Cells) -> Doubles:
        squares_m = ((cells.centres_m - sensors_m[:, None]) ** 2).sum(axis=2) + cells.side_m**2 / 6
        logs = []
        for exponent, share in _EXPONENTS.items():
            losses_db = 5 * exponent * np.log10(squares_m / 1e6)
            # Each level says what the SNR is at 1 km, and so does experience.
            powers_db = np.vstack([(levels_db[:, None] + losses_db)[hears], np.full(len(cells.side_m), _AT_1_KM_DB[0])])
            weights = np.append(errors_db[hears], _AT_1_KM_DB[1]) ** -2.0
            power_db = weights @ powers_db / weights.sum()
            margins = (power_db - losses_db[~hears] - _HEARD_FROM_DB) / np.hypot(
                errors_db[~hears], weights.sum() ** -0.5
            )[:, None]
            unheard = _MISSED + (1 - _MISSED) * (0.5 - 0.5 * np.tanh(0.85 * margins))  # nearly the normal distribution
            logs.append(math.log(share) - weights @ (powers_db - power_db) ** 2 / 2 + np.log(unheard).sum(axis=0))
        whole: Doubles = np.logaddexp.reduce(logs)[None]
        return whole

    return likelihood


def levels_fix(sensors_m: Doubles, levels_db: Doubles, errors_db: Doubles) -> Estimate:
    """Locate from levels alone."""
    return estimate(levels_likelihood(sensors_m, levels_db, errors_db), sensors_m, _HEIGHTS)
