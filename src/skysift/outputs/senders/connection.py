"""What a protocol must provide, and what the protocols share."""

import hashlib
import json
import ssl
from collections.abc import Collection
from typing import Protocol, runtime_checkable

from skysift.core.errors import blamed_on
from skysift.core.events import AlertEvent, Event
from skysift.outputs.records import Heartbeat
from skysift.site.destinations import Destination

TIMEOUT_S = 5.0
OBJECTS_WITHIN_S = 1.0
UNPLACED_ERROR_M = 5000.0
"""A signal with no position is put at its sensor, with about the distance from which one can be heard."""


class RefusedError(Exception):
    """The receiver is there, and will not take this message."""


class ConflictError(RefusedError):
    """Which is how some receivers say that they have it already."""


class UnreachableError(ConnectionError):
    """The message never reached the receiver, so it cannot be the cause."""


class Connection(Protocol):
    """One connection, made by its constructor. After an OSError it is closed, and another is made."""

    def send_alert(self, alert: AlertEvent) -> None:
        """Returns once the receiver has it, as far as the protocol can tell."""

    def send_heartbeat(self, heartbeat: Heartbeat) -> None: ...

    def close(self, *, goodbye: bool) -> None: ...


@runtime_checkable
class Objecting(Protocol):
    """A channel whose receiver answers only what it refuses. Silence for `OBJECTS_WITHIN_S` is acceptance."""

    def objections(self, alert_ids: Collection[str]) -> dict[str, str]:
        """Why it has refused any of those alerts since the last call."""


def message_of(event: Event) -> tuple[str, bytes]:
    """Its id and JSON. The id follows from the content, so it is the same at every try and after a restart."""
    values = event.to_dict()
    # A whole number comes back from the store as a float.
    as_stored = {
        key: float(one) if type(one) is int and key != "schema_version" else one for key, one in values.items()
    }
    message_id = "msg_" + hashlib.sha256(json.dumps(as_stored).encode()).hexdigest()[:24]
    return message_id, json.dumps(values | {"message_id": message_id}, separators=(",", ":")).encode()


def tls_context(destination: Destination) -> ssl.SSLContext | None:
    if destination.address.carrier != "tls":
        return None
    with blamed_on(destination.ca_file):
        context = ssl.create_default_context(cafile=destination.ca_file)
    if destination.cert_file:
        unlocks = destination.secret if destination.address.protocol in ("cot", "sapient") else None
        with blamed_on(" or ".join(map(str, filter(None, (destination.cert_file, destination.key_file))))):
            # With no password at all, OpenSSL would wait for one to be typed.
            context.load_cert_chain(destination.cert_file, destination.key_file, unlocks.read() if unlocks else "")
    return context
