"""One thread for each output, so that a dead receiver holds up nothing but itself."""

import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from skysift.core.errors import SkysiftError
from skysift.core.units import count_of
from skysift.outputs.live_state import LiveState
from skysift.outputs.senders.connection import (
    OBJECTS_WITHIN_S,
    ConflictError,
    Connection,
    Connectionless,
    Objecting,
    RefusedError,
    UnreachableError,
)
from skysift.outputs.senders.first_events import FirstEvents
from skysift.outputs.senders.in_flight import InFlight, PendingError
from skysift.outputs.senders.outbox import AT_ONCE, Outbox
from skysift.outputs.senders.privacy import impersonal, impersonal_heartbeat
from skysift.outputs.senders.protocols import connect, why_not
from skysift.outputs.store.database import DeliveryCursor, QueuedAlert
from skysift.site.destinations import Destination

_LOOKS_EVERY_S = 0.5  # so that a radio's fault is told within a second
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.1, 5.0  # an outage costs no more than one timeout beyond its own length
_LONGEST_SERVICE_PAUSE_S = 30.0  # mail and SMS services shut out a client that keeps on failing
_PATIENCE_S = 2.0
"""With a failure that may be the receiver's or the message's.
tuned: test_whatever_the_refusal_and_however_many_its_events_later_alerts_pass"""
_HEARTBEAT = 0  # its number while in flight; the outbox's start at 1


class _Sent(NamedTuple):
    number: int
    alert_id: str
    at_s: float


class OutputWorker:
    """Delivers the outbox to one output, in order and at least once.

    An alert that the receiver will not take is held, with its later events, and tried again while others pass. Anyone
    can broadcast a serial number that a receiver chokes on, and that must not silence the sensor. The oldest that is
    held is always tried first, so a receiver that refused everything still gets it all in order. An alert whose
    answer is slow is held likewise, until the answer comes.
    """

    def __init__(
        self, destination: Destination, outbox: Outbox, live_state: LiveState, after: "OutputWorker | None"
    ) -> None:
        self.destination, self._outbox, self._live_state, self._predecessor = destination, outbox, live_state, after
        self.delivered = self.failures = 0
        self.is_up = False
        self._subject = f"Output {destination.name}"
        if is_new := destination.name not in outbox.store_writer.delivery_cursors:
            outbox.store_writer.add_delivery_cursor(destination.name, DeliveryCursor(outbox.last_number))
        self._first_events = destination.min_severity and FirstEvents(
            destination.min_severity, () if is_new else live_state.open_incidents(), outbox.last_number
        )
        is_service = destination.address.protocol == "apprise"
        self._longest_pause_s = _LONGEST_SERVICE_PAUSE_S if is_service else _LONGEST_PAUSE_S
        self._in_flight = InFlight(self.wake)
        self._reached = self._lost_count = 0
        self._held: dict[int, str] = {}
        """The alert's id, by the event's number."""
        self._held_counts: Counter[str] = Counter()
        self._unsettled: deque[_Sent] = deque()
        """Those that the receiver may yet object to."""
        self._inherited_number = outbox.last_number if after else outbox.inherited_number
        self._tried: set[int] = set()
        """Like the inherited ones, they may have arrived although no answer said so."""
        self._failing_since_s: float | None = None
        """Since a new event failed, if none has been accepted since."""
        self._retried_number, self._told_state = 0, ""
        self._connection: Connection | None = None
        self._heartbeat_at_s = self._retry_at_s = 0.0
        self._held_pause_s = _FIRST_PAUSE_S
        self._stop_at_s, self._wake = math.inf, threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"skysift {self._subject}", daemon=True)
        self._thread.start()

    @property
    def undelivered(self) -> int:
        """How many alert events the output has yet to get."""
        delivery_cursor = self._outbox.store_writer.delivery_cursors[self.destination.name]
        return self._outbox.last_number - delivery_cursor.reached + len(delivery_cursor.held)

    def wake(self) -> None:
        """Have it look at the outbox now."""
        self._wake.set()

    def stop(self, within_s: float) -> None:
        """Have it end once all is delivered, or after that long."""
        self._stop_at_s = min(self._stop_at_s, time.monotonic() + within_s)
        self.wake()

    def join(self) -> None:
        """Wait for it to end. One that is stuck on a dead receiver is left behind. Its cursor is stored."""
        self._thread.join(max(0, self._stop_at_s - time.monotonic()) + _LOOKS_EVERY_S)

    def _run(self) -> None:
        if self._predecessor:
            self._predecessor._thread.join()
            self._predecessor = None
        pause_s, has_resumed = _FIRST_PAUSE_S, False
        while time.monotonic() < self._stop_at_s:
            self._wake.clear()
            is_stopping, reached = self._stop_at_s < math.inf, self._reached
            try:
                has_resumed = has_resumed or self._resume()
                has_more = self._do_round()
            except Exception as error:  # this thread must outlive whatever goes wrong, and say so
                self._report(why_not(error))
                self._close(goodbye=False)
                if is_stopping:
                    break
                is_patient = time.monotonic() - (self._failing_since_s or -math.inf) < _PATIENCE_S
                pause_s = _FIRST_PAUSE_S if is_patient or self._reached != reached else pause_s
                time.sleep(_FIRST_PAUSE_S)
                self._wake.wait(pause_s)
                pause_s = min(2 * pause_s, self._longest_pause_s)
            else:
                pause_s = _FIRST_PAUSE_S
                if is_stopping and not (has_more or self._unsettled or self._in_flight.answers.keys() - {_HEARTBEAT}):
                    break
                if not has_more:
                    due_s = min(self._heartbeat_at_s, self._retry_at_s if self._held else math.inf)
                    self._wake.wait(
                        min(_FIRST_PAUSE_S if self._unsettled else _LOOKS_EVERY_S, due_s - time.monotonic())
                    )
        self._close(goodbye=True)
        self._in_flight.close()
        self._live_state.set_problem(self._subject, None, quietly=True)

    def _resume(self) -> bool:
        self._reached, held = self._outbox.store_writer.delivery_cursors[self.destination.name]
        for start in range(0, len(held), AT_ONCE):
            for number, queued_alert in self._outbox.find(held[start : start + AT_ONCE]).items():
                self._hold(number, queued_alert.alert.id)
        self._lose(len(set(held)) - len(self._held))
        self._mark()
        return True

    def _do_round(self) -> bool:
        """Returns whether more events may be waiting."""
        self._connected()
        self._settle()
        queued_alerts, reached = self._outbox.after(self._reached)
        # If the receiver has taken nothing since it last refused, it may only have been down.
        may_overtake = any(queued_alert.alert.id not in self._held_counts for queued_alert in queued_alerts)
        is_due = time.monotonic() >= self._retry_at_s or (may_overtake and self._failing_since_s is not None)
        has_more = bool(self._held) and is_due and self._retry_held()
        if not has_more:
            self._deliver_new(queued_alerts, reached)
        is_deaf = self._live_state.standing()[0] == "fault"
        is_due = time.monotonic() >= self._heartbeat_at_s or is_deaf != (self._told_state == "fault")
        is_due = is_due and _HEARTBEAT not in self._in_flight.answers
        if is_due and (self.is_up or len(queued_alerts) < AT_ONCE):  # one that fails would hold up a backlog
            self._send_heartbeat()
        return has_more or bool(queued_alerts)

    def _deliver_new(self, queued_alerts: list[QueuedAlert], reached: int) -> None:
        for queued_alert in queued_alerts:
            self._pass_over(queued_alert.number - 1)
            if time.monotonic() >= self._stop_at_s:
                return
            is_behind_another = queued_alert.alert.id in self._held_counts and self._wants(queued_alert)
            began_s = time.monotonic()
            error = None if is_behind_another else self._try(queued_alert)
            if error and not isinstance(error, PendingError):
                self._failing_since_s = self._failing_since_s or began_s
                if isinstance(error, OSError) and time.monotonic() - self._failing_since_s < _PATIENCE_S:
                    raise error
            if error or is_behind_another:
                self._hold(queued_alert.number, queued_alert.alert.id)
            self._reached = queued_alert.number
            if not is_behind_another or queued_alert is queued_alerts[-1]:
                self._mark()
            if isinstance(error, OSError):
                raise error
        self._pass_over(reached)

    def _pass_over(self, number: int) -> None:
        """Events are numbered without a gap, so any that are missing up to this one were lost."""
        if number > self._reached:
            self._lose(number - self._reached)
            self._reached = number
            self._mark()

    def _lose(self, count: int) -> None:
        if count:
            self._lost_count += count
            events = count_of(self._lost_count, "alert event")
            self._outbox.store_writer.tell_of_loss(
                f"Outbox of {self.destination.name}", f"it lost {events} to age or damage"
            )

    def _retry_held(self) -> bool:
        """The oldest first. If that is refused, the others take turns. Returns whether to go on at once."""
        passed_over: set[str] = set()
        sent_count, has_failed = 0, False
        for number, alert_id in sorted(self._held.items()):
            is_waiting = number in self._in_flight.answers
            if alert_id in passed_over or is_waiting or (has_failed and number <= self._retried_number):
                passed_over.add(alert_id)
            elif sent_count == AT_ONCE or time.monotonic() >= self._stop_at_s:
                return True
            elif not self._try_again(number):
                if has_failed:
                    self._retried_number = number
                    break
                has_failed = True
                passed_over.add(alert_id)
            else:
                sent_count += 1
        else:
            self._retried_number = 0
        self._retry_at_s = time.monotonic() + self._held_pause_s
        self._held_pause_s = min(2 * self._held_pause_s, self._longest_pause_s)
        return False

    def _try_again(self, number: int) -> bool:
        """Returns whether it is no longer held."""
        queued_alert = self._outbox.find([number]).get(number)
        if queued_alert and self._try(queued_alert):
            return False
        self._lose(queued_alert is None)
        self._in_flight.answers.pop(number, None)
        alert_id = self._held.pop(number)
        if (left := self._held_counts.pop(alert_id) - 1) > 0:
            self._held_counts[alert_id] = left
        self._mark()
        return True

    def _try(self, queued_alert: QueuedAlert) -> Exception | None:
        """Returns why the receiver did not take it, or raises if the receiver cannot be reached."""
        if not self._wants(queued_alert):
            return None
        connection, number = self._connected(), queued_alert.number
        alert = queued_alert.alert if self.destination.personal else impersonal(queued_alert.alert)
        try:
            self._send(number, lambda: connection.send_alert(alert))
        except UnreachableError:
            raise
        except PendingError as error:
            return error
        except Exception as error:  # or there is something in this alert that the protocol cannot carry
            if not isinstance(error, ConflictError):
                self._tried.add(number)
            if not isinstance(error, ConflictError) or (number > self._inherited_number and number not in self._tried):
                self._report(why_not(error))
                if isinstance(error, OSError):
                    self._close(goodbye=False)
                return error
        self._tried.discard(number)
        if isinstance(connection, Objecting):
            self._unsettled.append(_Sent(number, queued_alert.alert.id, time.monotonic()))
        else:
            self._count_as_delivered(number)
        return None

    def _wants(self, queued_alert: QueuedAlert) -> bool:
        return not self._first_events or self._first_events.wants(queued_alert)

    def _send(self, number: int, send: Callable[[], None]) -> None:
        if isinstance(self._connection, Connectionless):
            self._in_flight.send(number, send)
        else:
            send()

    def _count_as_delivered(self, number: int) -> None:
        self.delivered, self._failing_since_s = self.delivered + 1, None
        if len(self._held) == (number in self._held):
            self._held_pause_s = _FIRST_PAUSE_S
            self._report(None)

    def _settle(self) -> None:
        """Take in late answers and objections, and count what has stood unopposed long enough as delivered."""
        for number in self._in_flight.answered():
            if number == _HEARTBEAT:
                self._try_heartbeat(lambda: None)
            elif self._try_again(number):
                self._retry_at_s = 0.0  # its later events are held too
        if isinstance(self._connection, Objecting):
            objections = self._connection.objections({one.alert_id for one in self._unsettled})
            self._take_back([one for one in self._unsettled if one.alert_id in objections])
            for why in objections.values():
                self._report(why)
                self._retry_at_s = time.monotonic() + self._held_pause_s
        while self._unsettled and time.monotonic() - self._unsettled[0].at_s > OBJECTS_WITHIN_S:
            self._count_as_delivered(self._unsettled.popleft().number)
            self._mark()

    def _take_back(self, sent: list[_Sent]) -> None:
        for one in sent:
            self._unsettled.remove(one)
            self._hold(one.number, one.alert_id)

    def _hold(self, number: int, alert_id: str) -> None:
        self._held_counts[alert_id] += number not in self._held
        self._held[number] = alert_id

    def _mark(self) -> None:
        held = *self._held, *(one.number for one in self._unsettled)
        self._outbox.store_writer.add_delivery_cursor(self.destination.name, DeliveryCursor(self._reached, held))

    def _send_heartbeat(self) -> None:
        connection, heartbeat = self._connected(), self._live_state.heartbeat(self.destination.heartbeat_s)
        self._heartbeat_at_s, self._told_state = time.monotonic() + self.destination.heartbeat_s, heartbeat.state
        heartbeat = heartbeat if self.destination.personal else impersonal_heartbeat(heartbeat)
        self._try_heartbeat(lambda: connection.send_heartbeat(heartbeat))

    def _try_heartbeat(self, send: Callable[[], None]) -> None:
        try:
            self._send(_HEARTBEAT, send)
        except PendingError:
            pass
        except RefusedError as error:
            self._report(f"{error} to a heartbeat")
        else:
            if not (self._held or self._unsettled):
                self._report(None)

    def _report(self, problem: str | None) -> None:
        self.is_up = problem is None
        self.failures += not self.is_up
        self._live_state.set_problem(self._subject, problem)

    def _connected(self) -> Connection:
        self._connection = self._connection or connect(self.destination, self._live_state)
        return self._connection

    def _close(self, *, goodbye: bool) -> None:
        connection, self._heartbeat_at_s = self._connection, 0.0
        if not isinstance(connection, Connectionless):
            self._connection = None
        self._take_back(list(self._unsettled))
        with suppress(OSError, RefusedError, SkysiftError):
            if connection:
                connection.close(goodbye=goodbye)
