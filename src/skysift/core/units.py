"""Quantities as people type and read them."""

import math
import re
from decimal import Decimal

from skysift.core.errors import SkysiftError

_NUMBER = r"(?P<number>[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?)"
_FREQUENCY = re.compile(_NUMBER + r"\s*(?P<prefix>[kmg]?)\s*(?:hz|sps|sa?/s)?", re.IGNORECASE | re.ASCII)
_DURATION = re.compile(_NUMBER + r"\s*(?P<prefix>[uµμm]?)s|" + _NUMBER.replace("number", "bare"))
# Nobody samples in millihertz, so "m" is mega too.
_FREQUENCY_EXPONENTS = {"": 0, "k": 3, "m": 6, "g": 9}
_DURATION_EXPONENTS = {"": 0, "m": -3, "u": -6, "µ": -6, "μ": -6}


def parse_hz(value: str | float) -> float:
    """Read a frequency or sample rate: `61440000`, `61.44e6`, `61.44M` or `61.44 MHz`."""
    match = _FREQUENCY.fullmatch(" ".join(str(value).split()))
    hz = match and float(Decimal(match["number"]).scaleb(_FREQUENCY_EXPONENTS[match["prefix"].lower()]))
    if hz is None or not math.isfinite(hz):
        raise SkysiftError(f"{value!r} is not a frequency; write it like 61440000, 61.44e6 or 61.44M")
    return hz


def parse_seconds(value: str | float) -> float:
    """Read a duration: `0.25`, `250ms` or `2 s`."""
    match = _DURATION.fullmatch(str(value).strip())
    seconds = match and float(
        Decimal(match["number"] or match["bare"]).scaleb(_DURATION_EXPONENTS[match["prefix"] or ""])
    )
    if seconds is None or not math.isfinite(seconds):
        raise SkysiftError(f"{value!r} is not a duration; write it like 0.25, 250ms or 2s")
    return seconds


def _figures(value: float, count: int) -> str:
    """Round to so many significant figures, but keep every whole digit and use no exponent."""
    return f"{Decimal(f'{value:.{count}g}'):f}" if abs(value) < 10**count - 0.5 else f"{value:.0f}"


def format_hz(hz: float) -> str:
    """A bandwidth or spacing, to three or four figures."""
    return f"{_figures(hz / 1e6, 3)} MHz" if abs(hz) >= 1e6 else f"{_figures(hz / 1e3, 4)} kHz"


def format_seconds(seconds: float) -> str:
    """Write a duration in s, ms or µs."""
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{_figures(seconds * 1e3, 3)} ms" if seconds >= 1e-3 else f"{_figures(seconds * 1e6, 4)} µs"


def count_of(count: int, noun: str) -> str:
    """Write a count with its noun, such as `1 burst` or `2,000 bursts`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def decibels(power_ratio: float) -> float:
    """Convert a ratio of powers to dB."""
    return 10 * math.log10(power_ratio)
