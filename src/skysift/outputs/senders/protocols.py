"""Which channel serves a destination. Each protocol's libraries load only if it is used."""

from skysift.core.errors import blamed_on
from skysift.outputs.live_state import LiveState
from skysift.outputs.senders.connection import Connection, tls_context
from skysift.outputs.senders.webhook import Webhook, signing_key
from skysift.site.destinations import Destination


def check_credentials(destination: Destination) -> None:
    with blamed_on(f"output {destination.name}"):
        tls_context(destination)
        if destination.secret:
            signing_key(destination.secret)


def connect(destination: Destination, live_state: LiveState, *, announces: bool = True) -> Connection:
    """A connection that does not announce the sensor leaves its availability to the station that is running."""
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


def why_not(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
