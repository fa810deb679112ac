"""SAPIENT (BSI Flex 335 v2.0), as a passive RF node.

Dstl's Apex middleware can be set to refuse a node id that is no version 4 UUID, a timestamp that is 0.9 s old, and
detections whose times go backwards or differ by less than 0.08 s. So a message bears the time at which it is sent.
"""

import math
import socket
import time
import uuid
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet
from ulid import ULID

from skysift.core.events import AlertEvent
from skysift.outputs.live_state import LiveState
from skysift.outputs.records import Heartbeat, LiveTrack, plain_text, time_of
from skysift.outputs.senders import sapient_reports as reports
from skysift.outputs.senders.connection import TIMEOUT_S, RefusedError
from skysift.outputs.senders.sapient_schema import SapientMessage
from skysift.outputs.senders.stream import Stream
from skysift.site.destinations import Destination

_LARGEST_MESSAGE_BYTES = 1 << 20  # far over any answer, and far under what four letters of another protocol read as
_READ_WITHIN_S = 0.2
"""Apex drops what it has not dealt with when a connection ends.
tuned: test_sapient_registers_reports_answers_and_says_goodbye"""
_ONE_SCAN = timedelta(seconds=0.1)  # over Apex's least gap between the times of detections
_LATE = timedelta(seconds=TIMEOUT_S)  # only an outage holds an alert for longer
_VERSION_1_ERROR_FIELD = 2  # where version 1.0 of the standard has an error's text


def _listed(reasons: Iterable[str]) -> str:
    return "; ".join(map(plain_text, reasons))[:200]


def _reasons(error: Any) -> str:
    unknown: Any = UnknownFieldSet(error)
    older = (one.data for one in unknown if one.field_number == _VERSION_1_ERROR_FIELD)
    return _listed([*(one.decode(errors="replace") for one in older if isinstance(one, bytes)), *error.error_message])


class Sapient:
    """One registered connection to a fusion node, or to its middleware."""

    def __init__(self, destination: Destination, live_state: LiveState, *, announces: bool = True) -> None:
        """Unless it `announces` the sensor, it is a node of its own, and cannot displace a station that is running."""
        name = f"skysift {live_state.sensor_id}" + ("" if announces else " test")
        made_id = uuid.UUID(bytes=reports.digest(f"{name} on {socket.gethostname()}"), version=4)
        self._node_id = destination.node_id if announces and destination.node_id else str(made_id)
        self._registration = reports.registration("EXERCISE " * live_state.exercise + name, destination.heartbeat_s)
        self._live_state, self._stream = live_state, Stream(destination)
        self._received, self._is_registered, self._last_status = b"", False, reports.Fields()
        self._unanswered: bytes | None = None
        """The registration that awaits its answer."""
        self._scanned_utc = datetime.fromtimestamp(0, UTC)
        self._errors: list[tuple[bytes, str]] = []
        """What the peer quoted of each message that it refused, and why."""
        self._other_error: str | None = None
        try:
            self.flush()
            if not self._is_registered:
                raise TimeoutError("it did not acknowledge the registration")
            # A node must report its status before any detection.
            self._stream.send(self._status(*live_state.standing() if announces else ("ok", [])))
        except OSError:
            self._stream.close()
            raise

    def flush(self) -> None:
        """Register, and wait for the answer. A peer answers nothing else that it accepts, and answers in order."""
        frame, deadline_s = self._framed(registration=self._registration), time.monotonic() + TIMEOUT_S
        self._unanswered = frame[4:]
        self._stream.send(frame)
        while self._unanswered and (left_s := deadline_s - time.monotonic()) > 0:
            self._listen(left_s)

    def _framed(self, time_utc: datetime | None = None, **content: Any) -> bytes:
        at = time_utc or datetime.now(UTC)
        timestamp = {"seconds": math.floor(at.timestamp()), "nanos": 1000 * at.microsecond}
        data: bytes = SapientMessage(timestamp=timestamp, node_id=self._node_id, **content).SerializeToString()
        return len(data).to_bytes(4, "little") + data

    def _listen(self, wait_s: float = 0.0) -> None:
        self._received += self._stream.receive(wait_s)
        while len(self._received) >= 4:
            if (end := 4 + int.from_bytes(self._received[:4], "little")) > _LARGEST_MESSAGE_BYTES:
                raise ConnectionError("its answer is not SAPIENT")
            if len(self._received) < end:
                return
            data, self._received = self._received[4:end], self._received[end:]
            try:
                self._answer(SapientMessage.FromString(data))
            except (DecodeError, ValueError):
                raise ConnectionError("its answer is not SAPIENT") from None

    def _answer(self, message: Any) -> None:
        match message.WhichOneof("content"):
            case "registration_ack":
                if not (message.registration_ack.acceptance or self._is_registered):
                    reasons = _listed(message.registration_ack.ack_response_reason)
                    raise ConnectionError(f"it refused the registration: {reasons}")
                self._is_registered, self._unanswered = True, None
            case "error" if not self._is_registered:
                raise ConnectionError(f"it found fault: {_reasons(message.error)}")
            case "error" if message.error.packet == self._unanswered:  # it takes only one registration
                self._unanswered = None
            case "error":
                self._errors.append((message.error.packet, f'it answered "{_reasons(message.error)}"'))
            case "alert_ack" if message.alert_ack.alert_ack_status == message.alert_ack.ALERT_ACK_STATUS_REJECTED:
                why = f'it answered "{_listed(message.alert_ack.reason) or "rejected"}"'
                self._errors.append((message.alert_ack.alert_id.encode(), why))
            case "task":
                ack = {"task_id": message.task.task_id, "task_status": "TASK_STATUS_REJECTED"}
                ack["reason"] = ["This node takes no tasks"]
                self._stream.send(self._framed(destination_id=message.node_id, task_ack=ack))

    def objections(self, alert_ids: Collection[str]) -> dict[str, str]:
        """Why it has refused any of those alerts. An error that quotes no packet may be about any of them."""
        self._listen()
        errors, self._errors, refused = self._errors, [], dict[str, str]()
        for packet, why in errors:
            blamed = [one for one in alert_ids if not packet or reports.alert_ulid(one).encode() in packet]
            refused |= dict.fromkeys(blamed, why)
            if not blamed:
                self._other_error, self._last_status = why, {}  # the next status must not be "unchanged"
        return refused

    def _status(self, state: str, problems: list[str]) -> bytes:
        status = reports.status_report(self._live_state.site, state, problems)
        info, self._last_status = "INFO_UNCHANGED" if status == self._last_status else "INFO_NEW", status
        return self._framed(status_report={"report_id": str(ULID()), "info": info, **status})

    def _detections(self, subject: LiveTrack | AlertEvent) -> Iterator[bytes]:
        if report := reports.detection_report(subject, self._live_state):
            if abs((now := datetime.now(UTC)) - self._scanned_utc) > _ONE_SCAN:
                self._scanned_utc = now
            yield self._framed(self._scanned_utc, detection_report=report)

    def send_alert(self, alert: AlertEvent) -> None:
        self._listen()
        # A late one's detection would say that the drone is there now.
        detections = self._detections(alert) if datetime.now(UTC) - time_of(alert) < _LATE else ()
        report = reports.alert_report(alert, self._live_state, self._node_id)
        self._stream.send(b"".join([*detections, self._framed(alert=report)]))

    def send_heartbeat(self, heartbeat: Heartbeat) -> None:
        self._listen()
        detections = (frame for subject, _ in heartbeat.subjects() for frame in self._detections(subject))
        self._stream.send(b"".join([self._status(heartbeat.state, list(heartbeat.problems)), *detections]))
        why, self._other_error = self._other_error, None
        if why:
            raise RefusedError(why)

    def close(self, *, goodbye: bool) -> None:
        try:
            if goodbye:
                self._stream.send(self._status("goodbye", []))
                time.sleep(_READ_WITHIN_S)
        finally:
            self._stream.close()
