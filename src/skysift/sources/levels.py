"""How well a receiver's samples fill its range: what tells a quiet band from a deaf receiver."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from skysift.core.arrays import Array
from skysift.sources.radios.radio import Gains

_TAKEN_A_BLOCK = 240
_SILENT_STEPS = 0.3  # below this most samples are one value, and rounding hides a weak signal
_AMPLE_STEPS = 2.0  # rounding then adds under 0.2 dB to the noise
_SATURATED_SHARE = 0.1  # a clean constant envelope has 0.03 to 0.06 of its values so near its peak
_TOO_LOUD_SHARE = 0.035
_GAIN_STEP_DB = 6


@dataclass(frozen=True)
class Level:
    """How loud a recording's samples are."""

    rms: float
    """With the peak, as a share of full scale."""
    peak: float
    step: float
    """Between two integers; 0 for floats."""
    clipped: float
    """The share of values at the limit."""
    dc: complex = 0j

    @property
    def dbfs(self) -> float | None:
        return round(20 * math.log10(self.rms), 1) if self.rms else None

    @property
    def is_silent(self) -> bool:
        return self.rms <= _SILENT_STEPS * self.step

    @property
    def is_saturated(self) -> bool:
        return self.clipped > _SATURATED_SHARE and not self.is_silent

    def better_gain_db(self, gain_db: float, gains: Gains) -> float:
        """Down if it clips. Up only with room for twice the step, so that it does not hunt."""
        if self.clipped > _TOO_LOUD_SHARE:
            return max(gains.lowest_db, gain_db - _GAIN_STEP_DB)
        if self.peak < 1 / 4 and (gain_db < gains.usual_db or self.rms < _AMPLE_STEPS * self.step):
            return min(gains.highest_db, gain_db + _GAIN_STEP_DB)
        return gain_db


class Meter:
    """Keeps a few samples of each block, until they are read as a level."""

    def __init__(self, stored: np.dtype[Any]) -> None:
        self._step = step_of(stored)
        self._taken: list[Array] = []

    def add(self, pairs: Array) -> None:
        if len(pairs):
            self._taken.append(pairs[:: len(pairs) // _TAKEN_A_BLOCK + 1].copy())

    def read(self) -> Level | None:
        if not self._taken:
            return None
        taken, self._taken = np.concatenate(self._taken), []
        return level_of(taken, self._step)


def step_of(stored: np.dtype[Any]) -> float:
    """Give the smallest step of a sample type, as a share of full scale; 0 for floats."""
    return 0.0 if stored.kind == "f" else 2.0 ** (1 - 8 * stored.itemsize)


def level_of(taken: Array, step: float) -> Level:
    """Of samples in rows, with I and Q in columns."""
    values = np.nan_to_num(taken.astype(np.float64, order="F"), posinf=0, neginf=0).clip(-1e30, 1e30) * (step or 1)
    values -= taken.dtype.kind == "u"
    lowest, highest = float(values.min()), float(values.max())
    peak = max(-lowest, highest)
    # The limit is wherever values pile up, since a 12-bit converter may fill only part of 16.
    is_coarse = peak < (100 * step or 0.5)
    clipped = 0.0 if is_coarse else float(((values >= 0.999 * highest) | (values <= 0.999 * lowest)).mean())
    return Level(math.sqrt((values - values[0]).var(axis=0).sum()), peak, step, clipped, complex(*values.mean(axis=0)))
