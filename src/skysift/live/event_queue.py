"""The events and notices that wait for whoever reads a watch."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from skysift.core.events import AlertEvent, Event, SummaryEvent, TrackEvent

_POLL_S = 0.25
_MOST_UNREAD = 20_000
_MOST_NOTICES = 1000
_LAST_NOTICES_S = 2.0


class EventQueue:
    """A reader that has gone holds up nothing, and a slow one only what may wait."""

    def __init__(self) -> None:
        self.left_out = 0
        self.is_abandoned = False
        self._events: deque[Event | None] = deque()
        self._changed = threading.Condition()
        self._read_s = time.monotonic()

    def put(self, event: Event | None, patience_s: float = 0.0) -> None:
        """None is the end. When it is full, wait for a reader that has taken an event in the last `patience_s`."""
        with self._changed:
            while len(self._events) >= _MOST_UNREAD and time.monotonic() - self._read_s < patience_s:
                if self.is_abandoned:
                    return
                self._changed.wait(_POLL_S)
            # Alerts and tracks are few and matter most, so they have as much room again.
            room = _MOST_UNREAD * (1 + isinstance(event, AlertEvent | TrackEvent))
            if len(self._events) < room or isinstance(event, SummaryEvent | None):
                self._events.append(event)
                self._changed.notify_all()
            else:
                self.left_out += 1

    def __iter__(self) -> Iterator[Event]:
        while not self.is_abandoned:
            with self._changed:
                # A signal that reaches another thread does not end a wait.
                if not self._changed.wait_for(lambda: self._events, _POLL_S):
                    continue
                event, self._read_s = self._events.popleft(), time.monotonic()
                self._changed.notify_all()
            if event is None:
                return
            yield event


@contextmanager
def relayed(on_notice: Callable[[str], None] | None) -> Iterator[Callable[[str], None]]:
    """Call `on_notice` on a thread of its own, so that an unread stderr holds up neither outputs nor health."""
    notices: queue.Queue[str | None] = queue.Queue(_MOST_NOTICES)

    def put(notice: str | None) -> None:
        with suppress(queue.Full):
            notices.put_nowait(notice)

    def relay() -> None:
        for notice in iter(notices.get, None):
            if on_notice:
                on_notice(notice)

    thread = threading.Thread(target=relay, name="skysift-notices", daemon=True)
    thread.start()
    try:
        yield put
    finally:
        put(None)
        thread.join(_LAST_NOTICES_S)
