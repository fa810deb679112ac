"""An HTTP POST for each message, signed as Standard Webhooks says."""

import base64
import binascii
import hmac
import time

from skysift.core.errors import SkysiftError
from skysift.core.events import AlertEvent, Event
from skysift.outputs.records import Heartbeat
from skysift.outputs.senders.connection import Connectionless, message_of
from skysift.outputs.senders.http_client import HttpClient
from skysift.site.destinations import Destination, Secret


def signing_key(secret: Secret) -> bytes:
    """The key in a secret: what follows `whsec_`, decoded from Base64, or else its own bytes."""
    if not (text := secret.read()).startswith("whsec_"):
        return text.encode()
    try:
        return base64.b64decode(text.removeprefix("whsec_").encode() + b"==")
    except binascii.Error:
        raise SkysiftError("what follows whsec_ in its secret is not Base64; copy the secret again") from None


class Webhook(Connectionless):
    """Posts each alert event and heartbeat as JSON."""

    def __init__(self, destination: Destination) -> None:
        self._destination, self._client = destination, HttpClient(destination)

    def _post(self, event: Event) -> None:
        (message_id, body), now = message_of(event), str(int(time.time()))
        headers = {"webhook-id": message_id, "webhook-timestamp": now}
        if secret := self._destination.secret:
            signature = hmac.digest(signing_key(secret), f"{message_id}.{now}.".encode() + body, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
        self._client.send("POST", self._destination.address.path, body, headers)

    def send_alert(self, alert: AlertEvent) -> None:
        self._post(alert)

    def send_heartbeat(self, heartbeat: Heartbeat) -> None:
        self._post(heartbeat)

    def close(self, *, goodbye: bool) -> None:
        self._client.reload_certificates()
