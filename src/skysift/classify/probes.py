"""When to test seeming noise for a signal that fills the band and never pauses.

The test is slow, and plain noise fails it every time. So it is made at once when the floor moves, and ever more
seldom while it does not.
"""

from dataclasses import dataclass

import numpy as np

from skysift.core.arrays import Floats

_IN_A_ROW = 3  # chunks: a floor takes one to follow a signal, and a weak one may fail its first test
_FIRST_INTERVAL, _LONGEST_INTERVAL = 8, 64  # chunks: a quarter of a second, and two seconds
_GROUP_BINS = 8
_MOVED = 1.1  # what a signal at -10 dB adds; over five times the error of a group's level in one chunk
_MOST_TUNINGS = 1024


@dataclass
class _Tuning:
    levels: Floats
    in_a_row: int = _IN_A_ROW
    interval: int = _FIRST_INTERVAL
    waited: int = 0


class Probes:
    """One for each receiver. It counts each tuning's own chunks, so a sweep is probed as seldom as a fixed radio."""

    def __init__(self) -> None:
        self._tunings: dict[float | None, _Tuning] = {}

    def is_due(self, center_hz: float | None, floor: Floats) -> bool:
        """Take each chunk's noise floor in turn."""
        levels, tuning = floor.reshape(-1, _GROUP_BINS).sum(axis=1), self._tunings.get(center_hz)
        if tuning is None or (levels > _MOVED * tuning.levels).any():
            if len(self._tunings) > _MOST_TUNINGS:
                self._tunings.clear()
            tuning = self._tunings[center_hz] = _Tuning(levels)
        tuning.waited += 1
        if tuning.in_a_row:
            tuning.in_a_row -= 1
        elif tuning.waited < tuning.interval:
            return False
        else:
            tuning.interval = min(2 * tuning.interval, _LONGEST_INTERVAL)
        tuning.levels, tuning.waited = np.maximum(levels, tuning.levels * bool(tuning.in_a_row)), 0
        return True
