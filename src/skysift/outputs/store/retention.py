"""How long the store keeps things, and the clock that it ages them by."""

import time
from dataclasses import dataclass, field

from skysift.site.station_settings import Keeping

DAY_S = 86_400
_DEFAULT_DAYS, _DEFAULT_CLIPS_MB = 30.0, 1000.0
_DAYS_UNTIL_TOLD, _CLIPS_MB_UNTIL_TOLD = 36_500.0, 1e9
_DEFAULT_SUMMARY_DAYS = 366.0  # a whole year, even a leap year
_TOLERANCE_S = 3600  # a clock set to the wrong time zone is out by more, and one that merely drifts by far less
_PROBATION_S = 7 * DAY_S  # long enough for someone to notice a wrong clock


@dataclass
class Retention:
    """The limits on what is kept. They are stored, so that no missing site file or wrong clock erases anything.

    A clock that has leapt ahead looks just like a sensor that was switched off. So a leap counts only once the clock
    has gone on from it for a week. Until then records age by the time that the sensor has run.
    """

    days: float
    clips_mb: float
    believed_at: float
    """The time, without a leap that is still in doubt."""
    leap_s: float = 0.0
    leapt_at: float = 0.0
    outputs_seen_at: dict[str, float] = field(default_factory=dict)
    summary_days: float = _DEFAULT_SUMMARY_DAYS

    def __post_init__(self) -> None:
        if not (
            min(self.days, self.summary_days) > 0
            and self.clips_mb >= 0
            and 0 <= self.believed_at < 1e11
            and self.leap_s >= 0
        ):
            raise ValueError("it is out of range")

    @classmethod
    def inferred(cls, saved_ats: list[float], clips_bytes: int) -> "Retention":
        """Guess the limits of a store that does not say. If it holds more than the defaults allow, it keeps all."""
        now = time.time()
        newest_at = max(0, min(now, max(saved_ats, default=now)))
        is_longer = newest_at - min(saved_ats, default=now) > _DEFAULT_DAYS * DAY_S + _TOLERANCE_S
        is_larger = clips_bytes > _DEFAULT_CLIPS_MB * 1e6
        days = _DAYS_UNTIL_TOLD if is_longer else _DEFAULT_DAYS
        return cls(days, _CLIPS_MB_UNTIL_TOLD if is_larger else _DEFAULT_CLIPS_MB, newest_at)

    def follow(self, stated: Keeping) -> None:
        """Take the limits that a site file states."""
        self.summary_days = self.summary_days if stated.summary_days is None else stated.summary_days
        self.days = self.days if stated.days is None else stated.days
        self.clips_mb = self.clips_mb if stated.clips_mb is None else stated.clips_mb

    def read_clock(self, ran_s: float) -> None:
        """Move the believed time on. `ran_s` is the monotonic time since the last reading, or 0 at a start."""
        now = time.time()
        self.believed_at += ran_s
        if self.leap_s and now - self.leapt_at >= min(_PROBATION_S, self.days * DAY_S):
            self.believed_at, self.leap_s = min(self.believed_at + self.leap_s, now), 0.0
        ahead_s = now - self.believed_at
        if abs(ahead_s) <= _TOLERANCE_S:
            self.believed_at, self.leap_s = now, 0.0
        elif ahead_s > 0 and not 0 < self.leap_s <= ahead_s + _TOLERANCE_S:
            self.leap_s, self.leapt_at = ahead_s, now

    @property
    def stamp_at(self) -> float:
        """The stamp for what is saved now. A clock that is behind must not make it old."""
        return max(time.time(), self.believed_at)

    @property
    def oldest_at(self) -> float:
        """The stamp before which personal data, paths and clips expire."""
        return self.believed_at - self.days * DAY_S

    @property
    def oldest_summary_at(self) -> float:
        """The stamp before which summaries and health expire."""
        return self.believed_at - max(self.days, self.summary_days) * DAY_S

    @property
    def newest_at(self) -> float | None:
        """The latest stamp that a right clock can have made. None while the clock is behind, and so cannot tell."""
        return self.stamp_at if time.time() > self.believed_at - _TOLERANCE_S else None
