"""Picks the one event of each incident that an output for people gets."""

from collections.abc import Iterable

from skysift.core.events import SEVERITIES, Severity
from skysift.outputs.records import Incident
from skysift.outputs.store.database import MOST_UNSAVED, QueuedAlert


class FirstEvents:
    """Chooses each alert's first event that is severe enough and not snoozed."""

    def __init__(self, min_severity: Severity, standing: Iterable[Incident], last_number: int) -> None:
        """A `standing` incident that was severe enough has had its event, at `last_number` or before."""
        self._least_rank, self._last_number = SEVERITIES.index(min_severity), last_number
        self._inherited = {
            one.latest.id for one in standing if one.worst.rank >= self._least_rank and one.latest.mark != "snooze"
        }
        self._chosen: dict[str, int] = {}

    def wants(self, queued_alert: QueuedAlert) -> bool:
        """Whether to send this event. It gives the same answer each time that an event is tried."""
        number, alert = queued_alert.number, queued_alert.alert
        if alert.state == "cleared" or alert.rank < self._least_rank or alert.mark == "snooze":
            return False
        if alert.id in self._inherited and number > self._last_number:
            return False
        if len(self._chosen) > MOST_UNSAVED:
            del self._chosen[next(iter(self._chosen))]
        return self._chosen.setdefault(alert.id, number) == number
