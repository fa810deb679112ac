"""What every source of samples looks like to the pipeline."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from skysift.core.arrays import Interleaved
from skysift.core.earth import Place
from skysift.core.errors import SkysiftError
from skysift.core.units import format_seconds

LOWEST_RATE_HZ = 0.5e6
HIGHEST_RATE_HZ = 250e6
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

ReadInto: TypeAlias = Callable[[Interleaved], int]
"""Fills the array with the next samples and returns how many; fewer than fit means the end."""


@dataclass(frozen=True)
class SegmentStart:
    """A run of samples with no retune or gap in it. It lasts until the next one starts."""

    first_sample: int = 0
    center_hz: float | None = None
    start_time: datetime | None = None
    extra_ns: int = 0
    """Beyond the microsecond of `start_time`."""
    global_index: int | None = None
    """The radio's own count of its first sample."""

    @property
    def start_ns(self) -> int | None:
        """The start, in nanoseconds since 1970."""
        if self.start_time is None:
            return None
        return (self.start_time - _EPOCH) // timedelta(microseconds=1) * 1000 + self.extra_ns


@dataclass(frozen=True, repr=False)
class Recording:
    """Samples that can be streamed, and what is known of them."""

    sample_rate_hz: float
    stored_type: np.dtype[Any]
    sample_count: int | None
    open: Callable[[], AbstractContextManager[ReadInto]]
    segments: tuple[SegmentStart, ...] = (SegmentStart(),)
    path: Path | None = None
    """The file that holds the samples."""
    header_bytes: int = 0
    meta_path: Path | None = None
    skipped: list[str] = field(default_factory=list, compare=False)
    """It grows as the samples are read: only then does a stream show where it is cut."""
    channel: int = 0
    channels: int = 1
    is_bare: bool = True
    """The samples lie in `path` just as they are read, in one run after `header_bytes`."""
    place: Place | None = None
    """Of the antenna."""
    altitude_m: float | None = None
    lowest_rate_hz: float = LOWEST_RATE_HZ
    """A scan needs the default. Locating a given band does not."""

    def __post_init__(self) -> None:
        if not self.lowest_rate_hz <= self.sample_rate_hz <= HIGHEST_RATE_HZ:
            raise SkysiftError(
                f"a rate of {self.sample_rate_hz:,.10g} samples a second is outside 0.5 to 250 MS/s; "
                "give the true one like --rate 20M"
            )
        if self.sample_count == 0:
            raise SkysiftError("it holds no samples")
        for segment in self.segments:
            if segment.center_hz is not None and not is_radio_frequency(segment.center_hz):
                raise SkysiftError(
                    f"a centre of {segment.center_hz:,.10g} Hz is no radio frequency; "
                    "give the true one like --center 2.44G"
                )

    def __repr__(self) -> str:
        return f"<Recording{f' of {self.path}' if self.path else ''}: {self._extent}>"

    @property
    def _extent(self) -> str:
        length = format_seconds(self.sample_count / self.sample_rate_hz) if self.sample_count else "a stream"
        center = f", centre {hz / 1e6:.6g} MHz" if (hz := self.segments[0].center_hz) else ""
        return f"{length} at {self.sample_rate_hz / 1e6:.6g} MS/s{center}"


def is_radio_frequency(hz: float) -> bool:
    """Whether a number lies between 10 kHz and 300 GHz."""
    return 1e4 <= hz <= 3e11


def required_rate(rate_hz: float | None) -> float:
    """Give the sample rate, or refuse if it is unknown."""
    if rate_hz is None:
        raise SkysiftError("the sample rate is unknown; give it like --rate 20M")
    return rate_hz
