"""Each radio's health as spans of time, which is how the store keeps it."""

import threading
from dataclasses import dataclass, replace

from skysift.core.bands import Band
from skysift.core.events import Condition, HealthEvent
from skysift.outputs.live_state import SILENT_AFTER_S
from skysift.outputs.records import time_of

LONGEST_SPAN_S = 600.0  # losses are summed over a span, so this is how finely they are placed in time
_MOST_WARNINGS = 8


@dataclass(frozen=True, slots=True)
class HealthSpan:
    """A time for which one radio kept reporting one state and one set of bands."""

    sensor_id: str
    source: str
    from_at: float
    until_at: float
    state: Condition
    """Shedding counts as `ok`, and adds to `shedding_s`."""
    detail: str = ""
    watched_hz: tuple[Band, ...] = ()
    unwatched_hz: tuple[Band, ...] = ()
    duty: float = 1.0
    """The share of the time for which any one watched frequency was examined. A sweep has less than 1."""
    gap_s: float = 0.0
    shedding_s: float = 0.0
    warnings: tuple[str, ...] = ()
    latitude: float | None = None
    longitude: float | None = None

    @property
    def name(self) -> str:
        """The sensor and its radio, in words."""
        return " ".join(filter(None, dict.fromkeys((self.sensor_id, self.source))))

    @property
    def working_share(self) -> float:
        """The share of the span for which samples or packets arrived."""
        length_s = self.until_at - self.from_at
        return max(0.0, 1 - self.gap_s / length_s) if self.state == "ok" and length_s > 0 else 0.0


def _duty(health: HealthEvent) -> float:
    """A sensor of an earlier release does not give it, and then its rate sets an upper bound."""
    if (duty := health.duty) is None:
        width_hz = sum(high - low for low, high in health.watched_hz)
        duty = health.sample_rate_hz / width_hz if health.sample_rate_hz and width_hz > 0 else 1.0
    return min(1.0, max(0.0, duty))


def _condition(span: HealthSpan) -> tuple[object, ...]:
    return span.state, span.watched_hz, span.unwatched_hz


class HealthLog:
    """Joins health events into spans. Time without reports, as when the program is not running, is in no span."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[tuple[str, str], tuple[HealthSpan, float]] = {}
        """Each radio's latest span, with the total of its gaps when it last reported."""

    def add(self, health: HealthEvent) -> HealthSpan | None:
        """Take a report. Returns the span that it ends, if it begins a new one."""
        at, key = time_of(health).timestamp(), (health.sensor_id, health.source or "")
        new = HealthSpan(
            *key,
            at,
            at,
            "ok" if health.state == "shedding" else health.state,
            health.detail if health.is_fault else "",
            health.watched_hz,
            health.unwatched_hz,
            _duty(health),
            warnings=health.warnings[:_MOST_WARNINGS],
            latitude=getattr(health, "latitude", None),
            longitude=getattr(health, "longitude", None),
        )
        with self._lock:
            earlier, gaps_s = self._open.get(key, (None, 0.0))
            ended = earlier
            if earlier and 0 <= (step_s := at - earlier.until_at) <= SILENT_AFTER_S:
                # The gap that a fault leaves is reported on recovery, and the fault's own span has counted it.
                lost_s = max(0.0, health.gap_s - gaps_s) if earlier.state == new.state == "ok" else 0.0
                shedding_s = step_s * (health.state == "shedding")
                new = replace(new, from_at=earlier.until_at, gap_s=lost_s, shedding_s=shedding_s)
                if _condition(earlier) == _condition(new) and at - earlier.from_at <= LONGEST_SPAN_S:
                    new, ended = _joined(earlier, new), None
            self._open[key] = new, health.gap_s
        return ended

    def open_spans(self) -> list[HealthSpan]:
        """List the spans that are still growing."""
        with self._lock:
            return [span for span, _ in self._open.values()]


def _joined(earlier: HealthSpan, later: HealthSpan) -> HealthSpan:
    length_s = later.until_at - earlier.from_at
    weight = (later.until_at - later.from_at) / length_s if length_s else 1.0
    return replace(
        later,
        from_at=earlier.from_at,
        detail=earlier.detail,
        duty=earlier.duty + weight * (later.duty - earlier.duty),
        gap_s=earlier.gap_s + later.gap_s,
        shedding_s=earlier.shedding_s + later.shedding_s,
        warnings=tuple(dict.fromkeys((*earlier.warnings, *later.warnings)))[:_MOST_WARNINGS],
    )
