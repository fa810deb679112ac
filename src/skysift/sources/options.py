"""What a caller may say of a file."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import TypedDict

from skysift.core.errors import SkysiftError
from skysift.core.times import parse_time


class FileOptions(TypedDict, total=False):
    """What you say of a file wins over what it says itself."""

    sample_rate_hz: float | str | None
    """Needed unless the file gives it. Text such as "61.44M" is accepted."""
    center_hz: float | str | None
    format: str | None
    """cf32, cf64, cs16, cs8 or cu8, for a raw file whose name does not say."""
    start_time: datetime | str | None
    """When the capture began, with its time zone."""
    channel: int | None
    """Which of several to read, counted from 0."""
    channels: int | None
    """How many are interleaved in a file that does not say."""
    variable: str | None
    """The array to read, in a MAT or .npz file of several."""
    as_is: bool
    """Read the samples even if they look like another type, real values or audio."""


def check_option_names(given: Iterable[str], known: Collection[str]) -> None:
    """Raise TypeError for an option that does not exist."""
    if unknown := set(given).difference(known):
        raise TypeError(f"unexpected option {min(unknown)!r}; use {', '.join(known)}")


def start_of(options: FileOptions) -> datetime | None:
    """Parse and check the start time that the user gave."""
    start_time = options.get("start_time")
    start_utc = None if start_time is None else parse_time(start_time)
    if start_utc and not 1970 <= start_utc.year < 3000:
        raise SkysiftError(f"a capture cannot have begun in the year {start_utc.year}; correct --start-time")
    return start_utc
