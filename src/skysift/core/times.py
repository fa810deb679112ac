"""Moments as people type them."""

from datetime import UTC, datetime

from skysift.core.errors import SkysiftError

_UNIX_S = (1e9, 3e9)  # 2001 to 2065


def parse_time(value: object) -> datetime:
    """Read an ISO 8601 time. It must give its offset, since a local time means another moment on another machine."""
    try:
        time = datetime.fromisoformat(str(value).strip().upper().replace(" UTC", "Z"))
        if time.tzinfo:
            return time.astimezone(UTC)
        problem = "has no time zone"
    except (ValueError, OverflowError):
        problem = "is not a time"
    raise SkysiftError(
        f"{str(value)[:40]!r} {problem}; write it like 2026-05-01T09:30:00Z or 2026-05-01T11:30:00+02:00"
    )


def from_unix(count: float) -> datetime | None:
    """Seconds since 1970, or their thousandths, millionths or billionths. None if no recording can be of that time."""
    for scale in (1, 1e3, 1e6, 1e9):
        if _UNIX_S[0] <= count / scale <= _UNIX_S[1]:
            return datetime.fromtimestamp(count / scale, UTC)
    return None
