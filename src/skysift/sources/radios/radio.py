"""The interface of every live source of samples: a radio, a socket or a pipe."""

import time
from abc import ABC, abstractmethod
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from skysift.core.arrays import Array
from skysift.core.bands import Band

BLOCK_S = 0.008
"""About how much to read at a time: short beside a chunk, and long beside a wait for the interpreter's lock."""
READ_TIMEOUT_S = 0.1
"""How long a read waits for samples, and so how soon a stop is noticed."""

ClockKind: TypeAlias = Literal["gps", "pps", "free"]
"""What disciplines a radio's time: its own GPS receiver, an outside pulse a second, or nothing."""


class GapError(Exception):
    """Samples were lost, and the next ones can be read."""


class LostError(Exception):
    """The source must be opened again. The message says why."""


class TuningError(Exception):
    """The radio did not take a frequency, and may take others."""


class Gains(NamedTuple):
    """The range of a radio's gain, and where to start in it."""

    lowest_db: float
    usual_db: float
    highest_db: float


class Radio(ABC):
    """A live source of samples. Its attributes hold once it is open."""

    sample_rate_hz: float
    stored_type: np.dtype[Any]
    full_scale: float | None = None
    """The largest value of I or Q, if that is not the stored type's."""
    channel_count = 1
    may_drop = True
    """False if the sender waits for a slow reader."""
    is_live = True
    """False for a file, whose pace means nothing."""
    reach: tuple[Band, ...] = ()
    """Where it can be tuned."""
    passband: float | None = None
    """The share of its rate that its filter passes, if that is known."""
    gains: Gains | None = None
    ports: tuple[str, ...] = ()
    """The antenna ports that it has used, if it has a choice."""
    warnings: tuple[str, ...] = ()
    """A sentence for each way in which it does less than it could."""
    buffer_s = 0.0
    """The most samples that can wait inside it."""
    latency_s = 0.0
    """How old even its promptest samples are when they come."""

    time_ns: int | None = None
    """The radio's own time of the first sample that `read` last gave. It is Unix time unless `clock` is free."""
    clock: ClockKind = "free"
    arrival_s: float | None = None
    """When those samples left the driver, by `now_s`, if that was noted without delay."""

    @abstractmethod
    def open(self) -> None:
        """Make it ready to read. Raises `LostError`, or `SkysiftError` for what trying again cannot cure."""

    @abstractmethod
    def close(self) -> None:
        """Release it, even if it is closed already."""

    @abstractmethod
    def read(self) -> Array | None:
        """Give the next samples, or None after `READ_TIMEOUT_S` without any.

        Their shape is (samples, 2) for I and Q, or (channels, samples, 2) if there are several channels.
        Raises `GapError`, `LostError`, or `EOFError` at the end.
        """

    def expect(self, first: int, every: int, last: int) -> None:  # noqa: B027 - most gain nothing by it
        """Learn that samples are needed only after `first` more, and then `every` so many, until `last` more.

        It may then give longer blocks that end there, which costs less.
        """

    def tune(self, center_hz: float) -> None:
        """Move every channel to a frequency. Raises `TuningError` or `LostError`."""
        raise NotImplementedError

    def set_gain(self, gain_db: float) -> None:
        """Set the gain of every channel."""
        raise NotImplementedError

    def now_s(self) -> float:
        """Read the clock that its samples are paced by."""
        return time.monotonic()
