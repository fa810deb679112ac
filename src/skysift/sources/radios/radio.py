"""What every live source of samples looks like: a radio, a socket or a pipe."""

import time
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from skysift.core.arrays import Array
from skysift.core.bands import Band

BLOCK_S = 0.008
"""About how much to read at a time: short beside a chunk, and long beside a wait for the interpreter's lock."""
PATIENCE_S = 0.1


class GapError(Exception):
    """Samples were lost, and the next ones can be read."""


class LostError(Exception):
    """The source must be opened again. The message says why."""


class Gains(NamedTuple):
    lowest_db: float
    usual_db: float
    highest_db: float


class Radio(ABC):
    """Its attributes hold once it is open."""

    sample_rate_hz: float
    stored_type: np.dtype[Any]
    may_drop = True
    """False if the sender waits for a slow reader."""
    is_live = True
    """False for a file, whose pace means nothing."""
    reach: tuple[Band, ...] = ()
    """Where it can be tuned."""
    gains: Gains | None = None

    @abstractmethod
    def open(self) -> None:
        """Raises `LostError`, or `SkysiftError` for what trying again cannot cure."""

    @abstractmethod
    def close(self) -> None:
        """It may be closed already."""

    @abstractmethod
    def read(self) -> Array | None:
        """The next samples, I and Q in two columns, or None after `PATIENCE_S` without any.

        Raises `GapError`, `LostError`, or `EOFError` at the end.
        """

    def tune(self, center_hz: float) -> None:
        raise NotImplementedError

    def set_gain(self, gain_db: float) -> None:
        raise NotImplementedError

    def now_s(self) -> float:
        return time.monotonic()
