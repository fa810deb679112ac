"""Every alert event in one numbered queue, along which each output moves at its own pace."""

import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice

from skysift.outputs.records import Incident
from skysift.outputs.store.database import MOST_UNSAVED, QueuedAlert, is_damage
from skysift.outputs.store.writer import StoreWriter

AT_ONCE = 100


def _unless_damaged(read: Callable[[], list[QueuedAlert]]) -> list[QueuedAlert]:
    """Events that are lost must not hold up the new ones."""
    try:
        return read()
    except sqlite3.Error as error:
        if not is_damage(error):
            raise
        return []


class Outbox:
    """The queue. Its latest events are in memory too, so an output that keeps up never needs the disk."""

    def __init__(self, store_writer: StoreWriter) -> None:
        self.store_writer = store_writer
        self.last_number = self.inherited_number = store_writer.last_number
        self._lock = threading.Lock()
        self._recent: deque[QueuedAlert] = deque(maxlen=MOST_UNSAVED)

    def add(self, incident: Incident) -> None:
        """Store an incident, and queue its latest event."""
        with self._lock:
            queued_alert = QueuedAlert(self.last_number + 1, incident.latest)
            self.store_writer.add_incident(incident, queued_alert)
            self._recent.append(queued_alert)
            self.last_number = queued_alert.number

    def after(self, number: int) -> tuple[list[QueuedAlert], int]:
        """The next events, and the number that an output has reached once it has had them."""
        with self._lock:
            waiting, last_number = self.last_number - number, self.last_number
            start = max(0, len(self._recent) - waiting)
            queued_alerts, are_next = list(islice(self._recent, start, start + AT_ONCE)), waiting <= len(self._recent)
        if not are_next:
            queued_alerts = (
                _unless_damaged(lambda: self.store_writer.database.alerts_after(number, AT_ONCE)) or queued_alerts
            )
        return queued_alerts, queued_alerts[-1].number if queued_alerts else last_number

    def find(self, numbers: Iterable[int]) -> dict[int, QueuedAlert]:
        """The events of those numbers that are still stored."""
        with self._lock:
            first = self.last_number + 1 - len(self._recent)
            found = {number: self._recent[number - first] if number >= first else None for number in numbers}
        older = [number for number, queued_alert in found.items() if not queued_alert]
        stored = _unless_damaged(lambda: self.store_writer.database.queued_alerts(older)) if older else []
        return {queued_alert.number: queued_alert for queued_alert in (*filter(None, found.values()), *stored)}
