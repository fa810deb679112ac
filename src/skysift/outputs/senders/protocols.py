"""Chooses the connection that serves an output. Each protocol's libraries load only if it is used."""

from skysift.core.errors import blamed_on
from skysift.outputs.live_state import LiveState
from skysift.outputs.senders.connection import Connection
from skysift.outputs.senders.http_client import read_token
from skysift.outputs.senders.tls import client_context
from skysift.outputs.senders.webhook import Webhook, signing_key
from skysift.site.destinations import Destination, OAuthClient


def check_credentials(destination: Destination) -> None:
    """Read an output's secrets and certificates, and raise `SkysiftError` if one is missing or unusable."""
    secret, bearer = destination.secret, destination.bearer
    with blamed_on(f"output {destination.name}"):
        if destination.ca_file or destination.cert_file:
            client_context(destination)
        if isinstance(bearer, OAuthClient):
            bearer.client_secret.read()
        elif bearer:
            read_token(bearer)
        if secret and destination.address.protocol == "apprise":
            from skysift.outputs.senders.notifications import service_of

            service_of(secret)
        elif secret:
            signing_key(secret)


def connect(destination: Destination, live_state: LiveState, *, announces: bool = True) -> Connection:
    """Open a connection. One that does not announce the sensor is a test, and leaves a running station alone."""
    match destination.address.protocol:
        case "webhook":
            return Webhook(destination)
        case "mqtt":
            from skysift.outputs.senders.mqtt import Mqtt

            return Mqtt(destination, live_state, announces=announces)
        case "cot":
            from skysift.outputs.senders.cot import Cot

            return Cot(destination, live_state)
        case "sapient":
            from skysift.outputs.senders.sapient import Sapient

            return Sapient(destination, live_state, announces=announces)
        case "blender":
            from skysift.outputs.senders.blender import Blender

            return Blender(destination, live_state, announces=announces)
        case "apprise":
            from skysift.outputs.senders.notifications import Notifier

            return Notifier(destination, live_state)


def why_not(error: Exception) -> str:
    """The cause of a failure, in a few words."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
