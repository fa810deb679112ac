"""An HTTP POST for each message, signed as Standard Webhooks says."""

import base64
import binascii
import hmac
import socket
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection

from skysift.core.errors import SkysiftError
from skysift.core.events import AlertEvent, Event
from skysift.outputs.records import Heartbeat
from skysift.outputs.senders.connection import (
    TIMEOUT_S,
    ConflictError,
    RefusedError,
    UnreachableError,
    message_of,
    tls_context,
)
from skysift.site.destinations import Destination, Secret

_UNAVAILABLE = (408, 429, 502, 503, 504)


def signing_key(secret: Secret) -> bytes:
    if not (text := secret.read()).startswith("whsec_"):
        return text.encode()
    try:
        return base64.b64decode(text.removeprefix("whsec_").encode() + b"==")
    except binascii.Error:
        raise SkysiftError("what follows whsec_ in its secret is not Base64; copy the secret again") from None


def _status(connection: HTTPConnection, path: str, body: bytes, headers: dict[str, str]) -> int:
    """A socket's timeout is for each read, so an answer that trickles or never ends needs a deadline too."""
    try:
        connection.connect()
    except OSError as error:
        raise UnreachableError(error.strerror or str(error)) from None

    def cut_off(open_socket: socket.socket) -> None:
        with suppress(OSError):
            socket.socket.shutdown(open_socket, socket.SHUT_RDWR)  # under any TLS, which another thread is using

    (deadline := threading.Timer(TIMEOUT_S, cut_off, [connection.sock])).daemon = True
    deadline.start()
    try:
        connection.request("POST", path, body, headers)
        with connection.getresponse() as response:
            return response.status
    except HTTPException:
        raise ConnectionError("it gave no HTTP answer") from None
    finally:
        deadline.cancel()


class Webhook:
    """It follows no redirect and uses no proxy, so an alert goes only where the site file says."""

    def __init__(self, destination: Destination) -> None:
        assert destination.secret
        address = self._address = destination.address
        self._key, self._tls = signing_key(destination.secret), tls_context(destination)
        self._headers = {"Content-Type": "application/json", "User-Agent": "skysift", "Connection": "close"}
        if address.user:
            login = f"{address.user}:{address.password or ''}".encode()
            self._headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"

    def _post(self, event: Event) -> None:
        (message_id, body), now, address = message_of(event), str(int(time.time())), self._address
        signature = base64.b64encode(hmac.digest(self._key, f"{message_id}.{now}.".encode() + body, "sha256"))
        signed = {"webhook-id": message_id, "webhook-timestamp": now, "webhook-signature": f"v1,{signature.decode()}"}
        with closing(
            HTTPSConnection(address.host, address.port, timeout=TIMEOUT_S, context=self._tls)
            if self._tls
            else HTTPConnection(address.host, address.port, timeout=TIMEOUT_S)
        ) as connection:
            status = _status(connection, "/" + address.path.removeprefix("/"), body, self._headers | signed)
        if not 200 <= status < 300:
            failure = ConnectionError if status in _UNAVAILABLE else ConflictError if status == 409 else RefusedError
            raise failure(f"it answered HTTP {status}")

    def send_alert(self, alert: AlertEvent) -> None:
        self._post(alert)

    def send_heartbeat(self, heartbeat: Heartbeat) -> None:
        self._post(heartbeat)

    def close(self, *, goodbye: bool) -> None:
        """No connection outlasts its message."""
