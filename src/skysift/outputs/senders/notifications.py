"""Short messages for people, by e-mail, SMS or chat, through Apprise."""

import logging
import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime, timedelta, tzinfo

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType, OverflowMode

from skysift.core.errors import SkysiftError
from skysift.core.events import AlertEvent
from skysift.outputs import wording
from skysift.outputs.live_state import LiveState
from skysift.outputs.records import Heartbeat, time_of
from skysift.outputs.senders.connection import TIMEOUT_S, Connectionless, RefusedError
from skysift.site.destinations import Destination, Secret

_LONGEST_MESSAGE = 3 * 153  # the characters in an SMS of three parts
_DELAYED_AFTER = timedelta(minutes=1)  # the least that the message's clock time would show a reader at a glance
_ANSWER_WITHIN_S = 2 * TIMEOUT_S  # a message that is given up on is sent again, and a person cannot drop repeats
_DEAF_FOR_S, _FAULTS_APART_S = 60.0, 3600.0
"""A radio that is replugged is back sooner, and one that comes and goes must not wake anyone all night.
tuned: test_a_lasting_fault_is_told_once"""
# Letters, digits and plain punctuation. A dot, colon or slash is plain only where it cannot be part of a link.
_PLAIN = r"(?<![\w.])\d+(?:\.\d+|:\d\d:\d\d)(?!\.?\w)|\bm/s\b|[.:](?= |$)|[^\W_]|[,;%'()+-]"
_IN_SMS_ALPHABET = str.maketrans({"°": " deg", "±": "+-", "\N{EN DASH}": "-"})

_LIBRARIES = ("apprise", "urllib3", "requests", "oauthlib")
_diverted: ContextVar[list[str] | None] = ContextVar("diverted", default=None)


def _divert(record: logging.LogRecord) -> bool:
    if (lines := _diverted.get()) is not None and record.levelno >= logging.WARNING:
        lines.append(record.getMessage())
    return lines is None


@contextmanager
def _diverted_logs() -> Iterator[list[str]]:
    """Keep what this call logs from every handler, and collect its warnings. They quote URLs, which hold keys."""
    for name in list(logging.root.manager.loggerDict):
        if name.startswith(_LIBRARIES):
            logging.getLogger(name).addFilter(_divert)
    token = _diverted.set(lines := list[str]())
    try:
        yield lines
    finally:
        _diverted.reset(token)


def inert(text: str) -> str:
    """Text that can be no markup, link, mention or command in any service. Escaping cannot stop the last three."""
    plain = re.sub(f"({_PLAIN})|.", lambda match: match[1] or " ", text.translate(_IN_SMS_ALPHABET), flags=re.DOTALL)
    return " ".join(plain.split())


def service_of(secret: Secret) -> NotifyBase:
    """The service that an Apprise URL names. No error repeats the URL."""
    if re.search(r"[\s,]\w+://", url := secret.read()):
        raise SkysiftError("it has several Apprise URLs; give each an [[output]], so that one cannot hold up another")
    asset = AppriseAsset(app_id="skysift", app_desc="skysift", http_redirects=False)
    asset.app_url = asset.image_url_mask = asset.image_url_logo = ""  # a message fetches no picture from elsewhere
    with _diverted_logs():
        service = Apprise.instantiate(url, asset)
    if service is None:
        raise SkysiftError("Apprise cannot use its URL; `apprise -v --dry-run -b test URL` says why")
    service.overflow_mode = OverflowMode.TRUNCATE
    service.socket_connect_timeout = max(service.socket_connect_timeout, _ANSWER_WITHIN_S)
    service.socket_read_timeout = max(service.socket_read_timeout, _ANSWER_WITHIN_S)
    return service


def _clock_time(at: datetime, zone: tzinfo | None) -> str:
    return f"{at.astimezone(zone or UTC):%d %b %H:%M:%S %Z}"


def alert_message(alert: AlertEvent, zone: tzinfo | None) -> tuple[str, list[str]]:
    """An alert's title and sentences, with those that matter most first."""
    title = "EXERCISE " * alert.exercise + f"{alert.severity.upper()} {alert.kind} alert"
    title += ", EMERGENCY" * alert.emergency + " (delayed)" * (datetime.now(UTC) - time_of(alert) > _DELAYED_AFTER)
    name, where = wording.title(alert), wording.whereabouts(alert)
    first = {key: where[key] for key in ("Position", "Measured bearing", "Pilot") if key in where}
    facts = [f"{key} {value}" for key, value in (first | wording.names(alert) | where).items() if value != name]
    what = f"{name}: " + ", ".join(filter(None, [alert.reason, wording.proximity(alert)]))
    when = f"Alert {alert.id} at {_clock_time(time_of(alert), zone)}, sensor {alert.sensor_id}"
    return title, [what, when, *facts[: len(first)], *filter(None, [alert.detail]), *facts[len(first) :]]


class Notifier(Connectionless):
    """Sends a message for each alert that it is given, and one when the sensor has been unable to hear for a while."""

    def __init__(self, destination: Destination, live_state: LiveState) -> None:
        assert destination.secret
        self._url, self._live_state = destination.secret, live_state
        self._reached: dict[str, set[str]] = {}
        """The recipients that have a message which others still lack, by its subject."""
        self._fault_told_s = -math.inf
        self._fault_due_s: float | None = None
        self._refusal: str | None = None

    def _send(self, subject: str, title: str, sentences: list[str], type: NotifyType = NotifyType.FAILURE) -> None:
        service, reached = service_of(self._url), self._reached.setdefault(subject, set())
        # Apprise remembers who has a message only within one call. One wrong number must not repeat it to the rest.
        vars(service)["is_delivered"] = lambda key, **_: repr(key) in reached
        vars(service)["mark_delivered"] = lambda key, **_: reached.add(repr(key))
        room = min(service.body_maxlen, _LONGEST_MESSAGE) - len(title) - len("\r\n")
        body, *rest = (f"{inert(sentence).removesuffix('.')}." for sentence in sentences)
        for sentence in rest:  # whole ones only: half of a coordinate is a wrong one
            body += f" {sentence}" * (len(body) + len(sentence) < room)
        with _diverted_logs() as warnings:
            result = Apprise(service).notify(body[:room], inert(title), type, NotifyFormat.TEXT.value)
        if result or not reached:
            del self._reached[subject]
        if not result:
            why = "took the message for only some of its recipients" if reached else _gist(warnings)
            raise RefusedError(f"{service.service_name} {why}")

    def send_alert(self, alert: AlertEvent) -> None:
        if alert.state != "cleared":
            type = NotifyType.FAILURE if alert.severity in ("high", "critical") else NotifyType.WARNING
            self._send(f"alert {alert.id}", *alert_message(alert, self._live_state.site.time_zone), type)

    def send_heartbeat(self, heartbeat: Heartbeat) -> None:
        now_s = time.monotonic()
        if heartbeat.state != "fault":
            self._fault_due_s, self._refusal = None, None
        elif self._fault_due_s is None:
            self._fault_due_s = max(now_s + _DEAF_FOR_S, self._fault_told_s + _FAULTS_APART_S)
        elif now_s >= self._fault_due_s:
            at = _clock_time(time_of(heartbeat), self._live_state.site.time_zone)
            sentences = [f"Sensor {heartbeat.sensor_id} may miss a drone", at, *heartbeat.problems]
            try:
                self._send(f"fault {self._fault_told_s}", "EXERCISE " * heartbeat.exercise + "Sensor fault", sentences)
                self._fault_told_s, self._fault_due_s, self._refusal = now_s, math.inf, None
            except RefusedError as error:
                self._fault_due_s, self._refusal = now_s + _DEAF_FOR_S, str(error)
        if self._refusal:  # until the next try, the output is not working
            raise RefusedError(self._refusal)

    def close(self, *, goodbye: bool) -> None:
        """No connection outlasts its message."""


def _gist(warnings: list[str]) -> str:
    """Why a message failed. Apprise's own words may quote the URL, so none of them is passed on."""
    text = " ".join(warnings).lower()
    if status := re.search(r"error=([345]\d\d)\b", text):
        return f"answered HTTP {status[1]}"
    if "connection error" in text:
        return "could not be reached, or refused the login"
    return "did not take the message; `apprise -v -b test URL` says why"
