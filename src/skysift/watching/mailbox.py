"""The events that wait for whoever reads a watch."""

import queue
from collections.abc import Iterator
from contextlib import suppress

from skysift.core.events import Event

_POLL_S = 0.25
_MOST_UNREAD = 20_000


class Mailbox:
    """A reader that has gone holds up nothing, and a slow one only what may wait."""

    def __init__(self) -> None:
        self.left_out = 0
        self.is_abandoned = False
        self._events: queue.Queue[Event | None] = queue.Queue(_MOST_UNREAD)

    def put(self, event: Event | None, *, may_wait: bool) -> None:
        """None is the end."""
        while not self.is_abandoned:
            with suppress(queue.Full):
                self._events.put(event, may_wait, _POLL_S)
                return
            if not may_wait:
                self.left_out += 1
                return

    def __iter__(self) -> Iterator[Event]:
        while not self.is_abandoned:
            with suppress(queue.Empty):  # a signal that reaches another thread does not end a wait
                if (event := self._events.get(timeout=_POLL_S)) is None:
                    return
                yield event
