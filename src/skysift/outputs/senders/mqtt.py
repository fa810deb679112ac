"""The MQTT output. It speaks version 5, since an older broker acknowledges even what it has no right to pass on."""

import json
import queue
import secrets
import socket
import time
from dataclasses import asdict, dataclass, field
from typing import Any
from urllib.parse import quote

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion

from skysift.core.events import AlertEvent
from skysift.outputs.live_state import LiveState
from skysift.outputs.records import Heartbeat
from skysift.outputs.senders.connection import TIMEOUT_S, message_of, tls_context
from skysift.outputs.senders.privacy import registration_digest
from skysift.site.destinations import Destination

KEEPALIVE_S = 10
_ANNOUNCED_EVERY_S = 2 * KEEPALIVE_S


@dataclass(frozen=True)
class MergeKeys:
    """What a message carries beside its event, for a station that merges sensors."""

    run_id: str | None = None
    """It tells apart two sensors that were given one id."""
    registration_digests: dict[str, str] = field(default_factory=dict)
    """By track id."""
    carried_over: tuple[str, ...] = ()
    """The alerts that stand only because they did when the sensor last stopped."""


def payload_of(event: AlertEvent | Heartbeat, live_state: LiveState, topic: str) -> bytes:
    """Write an event, with its merge keys, as JSON."""
    alerts, tracks = (event.alerts, event.tracks) if isinstance(event, Heartbeat) else ((event,), ())
    track_ids, known = [*(one.track for one in alerts), *(one.id for one in tracks)], live_state.registrations()
    digests = {one: registration_digest(known[one], topic) for one in track_ids if one in known}
    keys = MergeKeys(live_state.run_id, digests, tuple(sorted(live_state.carried_over() & {one.id for one in alerts})))
    return json.dumps(json.loads(message_of(event)[1]) | asdict(keys), separators=(",", ":")).encode()


def new_client(destination: Destination, *, reconnects: bool) -> Client:
    """Make a client with the destination's password and TLS."""
    client_id, address = f"skysift{secrets.token_hex(8)}", destination.address
    client = Client(CallbackAPIVersion.VERSION2, client_id, protocol=MQTTv5, reconnect_on_failure=reconnects)
    if address.user:
        client.username_pw_set(address.user, destination.secret.read() if destination.secret else address.password)
    if context := tls_context(destination):
        client.tls_set_context(context)
    return client


def without_delay(client: Client) -> None:
    """Have a connected client send each message at once."""
    if isinstance(connection := client.socket(), socket.socket):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


class Mqtt:
    """Publishes a sensor's alerts, heartbeats and availability."""

    def __init__(self, destination: Destination, live_state: LiveState, *, announces: bool = True) -> None:
        address, self._live_state, self._prefix = destination.address, live_state, destination.address.topic
        self._topic, self._announces = f"{address.topic}/{quote(live_state.sensor_id, safe='')}", announces
        self._answers: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        """None for each thing that the broker took, or else why it did not."""
        client = self._client = new_client(destination, reconnects=False)
        client.on_connect = client.on_publish = self._on_answer
        client.on_disconnect = lambda *_: self._answers.put("the broker closed the connection")
        if announces:
            client.will_set(f"{self._topic}/availability", "offline", qos=1, retain=True)
        client.connect(address.host, address.port, KEEPALIVE_S)
        without_delay(client)
        client.loop_start()
        try:
            self._await_answer()
            self._announce("online")
        except OSError:
            self.close(goodbye=False)
            raise

    def _on_answer(self, _client: Client, _data: Any, _which: Any, reason: Any, _properties: Any) -> None:
        self._answers.put(f"the broker said: {reason}" if reason.is_failure else None)

    def _await_answer(self) -> None:
        try:
            refusal = self._answers.get(timeout=TIMEOUT_S)
        except queue.Empty:
            refusal = "the broker did not answer"
        if refusal:
            raise ConnectionError(refusal)

    def _publish(self, leaf: str, payload: bytes | str, *, retain: bool = False) -> None:
        self._client.publish(f"{self._topic}/{leaf}", payload, qos=1, retain=retain)
        self._await_answer()

    def _announce(self, availability: str) -> None:
        if self._announces:
            self._publish("availability", availability, retain=True)
        self._announced_s = time.monotonic()

    def send_alert(self, alert: AlertEvent) -> None:
        self._publish("alert", payload_of(alert, self._live_state, self._prefix))

    def send_heartbeat(self, heartbeat: Heartbeat) -> None:
        self._publish("heartbeat", payload_of(heartbeat, self._live_state, self._prefix))
        # The will of an earlier connection may fire after this one was made.
        if time.monotonic() - self._announced_s > _ANNOUNCED_EVERY_S:
            self._announce("online")

    def close(self, *, goodbye: bool) -> None:
        try:
            if goodbye:
                self._announce("offline")
        finally:
            self._client.disconnect()
            self._client.loop_stop()
