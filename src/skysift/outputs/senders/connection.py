"""What a protocol must provide, and what the protocols share."""

import hashlib
import json
import ssl
from collections.abc import Collection
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

from skysift.airspace.zones import FARTHEST_HEARD_M
from skysift.core.events import POSITION_FIELDS, AlertEvent, Event
from skysift.outputs.records import Heartbeat, LiveTrack
from skysift.outputs.senders.tls import client_context
from skysift.site.destinations import Destination

TIMEOUT_S = 5.0  # outlasts two retransmissions of a TCP handshake, which come after 1 and 3 s (RFC 6298)
OBJECTS_WITHIN_S = 1.0  # Apex allows a message 0.9 s to arrive, and answers at once
UNPLACED_ERROR_M = 5000.0
"""A signal with no position is put at its sensor, with about the distance from which one can be heard."""
FIXED_WINGS = ("aeroplane", "glider", "hybrid-lift")
"""The values of `aircraft_type` that fly on a wing."""
ROTARY_WINGS = ("rotorcraft", "gyroplane", "tethered", None)
"""Those that fly on rotors, as nearly every drone does that states no type."""


class RefusedError(Exception):
    """The receiver is there, and will not take this message."""


class ConflictError(RefusedError):
    """The receiver answered HTTP 409, which is how some say that they have the message already."""


class UnreachableError(ConnectionError):
    """The message never reached the receiver, so it cannot be the cause."""


class Connection(Protocol):
    """One connection, made by its constructor. After an OSError it is closed, and another is made."""

    def send_alert(self, alert: AlertEvent) -> None:
        """Send an alert, and return once the receiver has it, as far as the protocol can tell."""

    def send_heartbeat(self, heartbeat: Heartbeat) -> None:
        """Send the sensor's state, and all that it hears."""

    def close(self, *, goodbye: bool) -> None:
        """End the connection. With `goodbye`, tell the receiver that the sensor is stopping."""


class Connectionless:
    """A protocol whose messages each have their own socket. Several threads may use it, also after `close`."""


@runtime_checkable
class Objecting(Protocol):
    """A connection whose receiver answers only what it refuses. Silence for `OBJECTS_WITHIN_S` is acceptance."""

    def objections(self, alert_ids: Collection[str]) -> dict[str, str]:
        """Why it has refused any of those alerts since the last call."""

    def flush(self) -> None:
        """Wait until the receiver has dealt with all that was sent."""


def track_id_of(subject: LiveTrack | AlertEvent) -> str:
    """The id by which a receiver's map knows a track, or an alert's track."""
    return subject.track if isinstance(subject, AlertEvent) else subject.id


def as_heard(subject: LiveTrack | AlertEvent) -> LiveTrack | AlertEvent | None:
    """If it claims to be further off than can be heard, the same with no position. The local map must show it too."""
    blanks: dict[str, Any] = dict.fromkeys(POSITION_FIELDS)
    return replace(subject, **blanks) if (subject.range_m or 0) > FARTHEST_HEARD_M else None


def message_of(event: Event) -> tuple[str, bytes]:
    """An event's message id and JSON. The id follows from the content, so it is the same at every try."""
    values = event.to_dict()
    # A whole number comes back from the store as a float.
    as_stored = {
        key: float(one) if type(one) is int and key != "schema_version" else one for key, one in values.items()
    }
    message_id = "msg_" + hashlib.sha256(json.dumps(as_stored).encode()).hexdigest()[:24]
    return message_id, json.dumps(values | {"message_id": message_id}, separators=(",", ":")).encode()


def tls_context(destination: Destination) -> ssl.SSLContext | None:
    """The output's TLS context, or None if its URL is not for TLS."""
    return client_context(destination) if destination.address.carrier == "tls" else None
