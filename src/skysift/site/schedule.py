"""When an allowance holds: between two moments, and on which weekdays and local hours."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import Any

from skysift.core.errors import SkysiftError

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_MINUTES = 24 * 60
_TO = r"\s*(?:-|\N{EN DASH})\s*"
_CLOCK = r"([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)"
_LONGEST_WAIT_MINUTES = 15 * _DAY_MINUTES  # two weeks, since a clock change may skip the hours once


@dataclass(frozen=True)
class TimeWindow:
    """The time between two moments, either of which may be open."""

    start: datetime | None = None
    end: datetime | None = None

    def holds(self, time_utc: datetime | None) -> bool:
        """Whether a moment is within it. An unknown time satisfies no limit."""
        if time_utc is None:
            return self.start is None and self.end is None
        return (self.start or time_utc) <= time_utc <= (self.end or time_utc)

    def overlap(self, other: "TimeWindow") -> "TimeWindow | None":
        """The time that both share, if there is any."""
        start = max(filter(None, (self.start, other.start)), default=None)
        end = min(filter(None, (self.end, other.end)), default=None)
        return None if start and end and end < start else TimeWindow(start, end)


@dataclass(frozen=True)
class Schedule:
    """Hours that come round each week. They follow the clock on the wall, through its changes."""

    time_zone: tzinfo
    days: frozenset[int] = frozenset(range(7))
    """On which the hours begin. Monday is 0."""
    hours: tuple[tuple[int, int], ...] = ((0, _DAY_MINUTES),)
    """The start and end of each, in minutes from that day's midnight. The end may be on the next day."""

    def holds(self, time_utc: datetime | None) -> bool:
        """Whether a moment is within it. An unknown time is not."""
        try:
            local = time_utc and time_utc.astimezone(self.time_zone)
        except OverflowError:
            return False
        return local is not None and any(
            (local.weekday() - back) % 7 in self.days
            and start <= 60 * local.hour + local.minute + back * _DAY_MINUTES < end
            for back in (0, 1)
            for start, end in self.hours
        )

    def holds_within(self, window: TimeWindow) -> bool:
        """Whether it ever holds within a window."""
        if not (window.start and window.end):
            return True
        minutes = range(min(int((window.end - window.start).total_seconds() / 60) + 1, _LONGEST_WAIT_MINUTES))
        return any(self.holds(window.start + timedelta(minutes=minute)) for minute in minutes)


def _parts(value: Any) -> list[str]:
    return [
        part.strip().lower() for one in (value if isinstance(value, list) else [value]) for part in str(one).split(",")
    ]


def parse_days(value: Any) -> frozenset[int]:
    """Read weekdays: `"mon-fri"`, `["sat", "sun"]` or `"Friday"`."""
    days: set[int] = set()
    for part in _parts(value) or [""]:
        ends = re.split(_TO, part)
        found = [day for end in ends for day, name in enumerate(_DAYS) if len(end) >= 3 and name.startswith(end)]
        if len(found) != len(ends) or len(ends) > 2:
            raise SkysiftError(f'{part[:30]!r} is no weekday; write them like "mon-fri" or ["sat", "sun"]')
        days.update((found[0] + step) % 7 for step in range((found[-1] - found[0]) % 7 + 1))
    return frozenset(days)


def parse_hours(value: Any) -> tuple[tuple[int, int], ...]:
    """Read local hours: `"09:00-17:00"`, or a list of such. One that ends before it starts runs past midnight."""
    hours = []
    for part in _parts(value) or [""]:
        if not (match := re.fullmatch(_CLOCK + _TO + _CLOCK, part, re.ASCII)):
            raise SkysiftError(f'{part[:30]!r} is no span of hours; write it like "09:00-17:00" or "22:00-06:00"')
        start, end = (60 * int(match[at]) + int(match[at + 1]) for at in (1, 3))
        if start in (end, _DAY_MINUTES):
            raise SkysiftError(f"{part!r} is empty; leave hours out for the whole day")
        hours.append((start, end if end > start else end + _DAY_MINUTES))
    return tuple(hours)
