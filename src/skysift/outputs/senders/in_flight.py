"""Lets a message wait for its answer in a thread of its own, so that others can pass it."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from queue import SimpleQueue

from skysift.outputs.senders.connection import UnreachableError

PASSED_AFTER_S = 1.0
"""A new alert can be behind a heartbeat, two retries and the alert before it, and must still go within 5 s."""

_Message = tuple[Future[None], Callable[[], None]]


class PendingError(Exception):
    """The receiver has not answered yet."""


class InFlight:
    """The messages whose answers have not been collected, by number. Only one thread may use it."""

    def __init__(self, on_late_answer: Callable[[], None]) -> None:
        self._on_late_answer, self._is_reachable = on_late_answer, True
        self.answers: dict[int, Future[None]] = {}
        self._idle: SimpleQueue[_Message | None] | None = None
        """The queue of a thread that is free. On a busy processor, starting one takes longer than a message does."""

    def close(self) -> None:
        """Let the thread end once it has its answer. A later message starts another."""
        if self._idle:
            self._idle.put(None)
        self._idle = None

    def answered(self) -> list[int]:
        """The numbers of those whose answer has come, in order."""
        return sorted(number for number, answer in self.answers.items() if answer.done())

    def send(self, number: int, send: Callable[[], None]) -> None:
        """Call `send`, unless that message is in flight already. Raises what it raised, or `PendingError`."""
        if number not in self.answers:
            if self._idle is None:
                self._idle = SimpleQueue()
                threading.Thread(target=_send_each, args=[self._idle], name="skysift messages", daemon=True).start()
            answer = self.answers[number] = Future()
            self._idle.put((answer, send))
            # Nothing could pass while the receiver is out of reach, and waiting keeps the order for its return.
            if not wait([answer], PASSED_AFTER_S if self._is_reachable else None).done:
                self.close()
                answer.add_done_callback(lambda _: self._on_late_answer())
        if not self.answers[number].done():
            raise PendingError
        answer = self.answers.pop(number)
        self._is_reachable = not isinstance(answer.exception(), UnreachableError)
        answer.result()


def _send_each(messages: SimpleQueue[_Message | None]) -> None:
    while message := messages.get():
        answer, send = message
        try:
            send()
        except Exception as error:
            answer.set_exception(error)
        else:
            answer.set_result(None)
