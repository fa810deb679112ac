"""Other sensors as a source, through their MQTT outputs."""

import os
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from skysift.core.errors import SkysiftError
from skysift.core.events import AlertEvent, Event
from skysift.live.network.network import SensorNetwork
from skysift.live.network.reports import LARGEST_MESSAGE_BYTES
from skysift.outputs.senders.mqtt import KEEPALIVE_S, new_client
from skysift.site.destinations import Destination, Secret, parse_address
from skysift.site.site import Site

_PASSWORD_VARIABLE = "SKYSIFT_MQTT_PASSWORD"
_MOST_WAITING = 100
_SESSION_S = 3600


class _Subscription:
    """Its session outlasts a broken connection, so the broker holds the alerts that come meanwhile."""

    def __init__(self, destination: Destination) -> None:
        self.messages: queue.Queue[MQTTMessage] = queue.Queue(_MOST_WAITING)
        self.problem: str | None = "It has not answered"
        self._address, self._is_closing = destination.address, False
        client = self._client = new_client(destination, reconnects=True)
        client.on_connect, client.on_subscribe, client.on_message = self._on_connect, self._on_subscribe, self._take
        client.on_disconnect = lambda *_: setattr(self, "problem", self.problem or "The connection is broken")
        client.on_connect_fail = lambda *_: setattr(self, "problem", "It cannot be reached, or its TLS is not trusted")
        client.reconnect_delay_set(1, 2)

    def __enter__(self) -> "_Subscription":
        limits = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        limits.SessionExpiryInterval, limits.MaximumPacketSize = _SESSION_S, LARGEST_MESSAGE_BYTES
        self._client.connect_async(self._address.host, self._address.port, KEEPALIVE_S, properties=limits)
        self._client.loop_start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closing = True
        ending = Properties(PacketTypes.DISCONNECT)  # type: ignore[no-untyped-call]
        ending.SessionExpiryInterval = 0
        self._client.disconnect(properties=ending)
        self._client.loop_stop()

    def _on_connect(self, client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            self.problem = f"It said: {reason}"
        else:
            leaves = {"alert": 1, "availability": 1, "heartbeat": 0}  # an old heartbeat is not worth holding
            client.subscribe([(f"{self._address.topic}/+/{leaf}", qos) for leaf, qos in leaves.items()])

    def _on_subscribe(self, _client: Client, _data: Any, _id: int, reasons: list[Any], _properties: Any) -> None:
        self.problem = next((f"It said: {reason}" for reason in reasons if reason.is_failure), None)

    def _take(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        while not self._is_closing:
            with suppress(queue.Full):
                return self.messages.put(message, timeout=0.1)
        return None


def events_from_mqtt(
    url: str,
    *,
    stop: threading.Event | None = None,
    open_alerts: Iterable[AlertEvent] = (),
    site: Callable[[], Site] = Site,
) -> Iterator[Event]:
    """The merged tracks, alerts and health of the sensors that publish to a broker, until `stop` is set.

    `open_alerts` are those that an earlier run left standing. Each is continued or cleared. `site` gives the
    site as it is now, whose zones may make an alert worse.
    """
    address = parse_address(url)
    if address.protocol != "mqtt":
        raise SkysiftError("other sensors are heard through a broker; write its URL like mqtt://broker.example")
    secret = Secret(variable=_PASSWORD_VARIABLE) if os.environ.get(_PASSWORD_VARIABLE) else None
    subscription = _Subscription(Destination("broker", address, secret=secret))
    return _follow(subscription, SensorNetwork(open_alerts, site, time.monotonic()), stop or threading.Event())


def _follow(subscription: _Subscription, network: SensorNetwork, stop: threading.Event) -> Iterator[Event]:
    report_at_s = 0.0
    with subscription:
        while not stop.is_set():
            if (now_s := time.monotonic()) >= report_at_s:
                report_at_s = now_s + 1
                yield from network.report(subscription.problem, now_s)
            try:
                message = subscription.messages.get(timeout=0.1)
            except queue.Empty:
                continue
            yield from network.add_message(message.topic, message.payload, time.monotonic())
