"""Other sensors as a source, through their MQTT outputs."""

import os
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from typing import Any, Protocol
from urllib.parse import quote

from paho.mqtt.client import Client
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from skysift.airspace.marks import Marks
from skysift.core.errors import SkysiftError
from skysift.core.events import AlertEvent, Event
from skysift.live.locating.station import StationLocator
from skysift.live.network.network import SensorNetwork, sender_and_leaf
from skysift.live.network.reports import LARGEST_MESSAGE_BYTES
from skysift.locate.calibration import Calibration
from skysift.outputs.senders.mqtt import KEEPALIVE_S, new_client, without_delay
from skysift.site.destinations import Destination, Secret, parse_address
from skysift.site.site import Site

_PASSWORD_VARIABLE = "SKYSIFT_MQTT_PASSWORD"
_MOST_WAITING = 100
_SESSION_S = 3600
_LEAVES = {"alert": 1, "availability": 1, "heartbeat": 0}  # and their QoS: an old heartbeat is not worth holding
_LOCATING_LEAVES = ("holding", "snippet")


class Broker(Protocol):
    """A connection to the sensors."""

    @property
    def problem(self) -> str | None:
        """Why it does not work."""

    def open(self, deliver: Callable[[str, bytes], None]) -> None:
        """Begin to pass on each message's topic and payload, from any thread."""

    def send(self, leaf: str, payload: bytes) -> None:
        """Publish to the sensors, at most once."""

    def close(self) -> None: ...


class MqttBroker:
    """Its session outlasts a broken connection, so the broker holds the alerts that come meanwhile."""

    def __init__(self, url: str, sensor_id: str) -> None:
        address = self._address = parse_address(url)
        if address.protocol != "mqtt":
            raise SkysiftError("other sensors are heard through a broker; write its URL like mqtt://broker.example")
        secret = Secret(variable=_PASSWORD_VARIABLE) if os.environ.get(_PASSWORD_VARIABLE) else None
        self.problem: str | None = "It has not answered"
        self._own_topic = f"{address.topic}/{quote(sensor_id, safe='')}"
        client = self._client = new_client(Destination("broker", address, secret=secret), reconnects=True)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_disconnect = lambda *_: setattr(self, "problem", self.problem or "The connection is broken")
        client.on_connect_fail = lambda *_: setattr(self, "problem", "It cannot be reached, or its TLS is not trusted")
        client.reconnect_delay_set(1, 2)

    def open(self, deliver: Callable[[str, bytes], None]) -> None:
        self._client.on_message = lambda _client, _data, message: deliver(message.topic, bytes(message.payload))
        limits = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        limits.SessionExpiryInterval, limits.MaximumPacketSize = _SESSION_S, LARGEST_MESSAGE_BYTES
        self._client.connect_async(self._address.host, self._address.port, KEEPALIVE_S, properties=limits)
        self._client.loop_start()

    def send(self, leaf: str, payload: bytes) -> None:
        self._client.publish(f"{self._own_topic}/{leaf}", payload)

    def close(self) -> None:
        ending = Properties(PacketTypes.DISCONNECT)  # type: ignore[no-untyped-call]
        ending.SessionExpiryInterval = 0
        self._client.disconnect(properties=ending)
        self._client.loop_stop()

    def _on_connect(self, client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            self.problem = f"It said: {reason}"
        else:
            without_delay(client)
            leaves = _LEAVES | dict.fromkeys(_LOCATING_LEAVES, 0)
            client.subscribe([(f"{self._address.topic}/+/{leaf}", qos) for leaf, qos in leaves.items()])

    def _on_subscribe(self, _client: Client, _data: Any, _id: int, reasons: list[Any], _properties: Any) -> None:
        # Access rules that allow merging need not allow locating, which then says so itself.
        self.problem = next((f"It said: {reason}" for reason in reasons[: len(_LEAVES)] if reason.is_failure), None)


def events_from_mqtt(
    url: str,
    *,
    stop: threading.Event | None = None,
    open_alerts: Iterable[AlertEvent] = (),
    site: Callable[[], Site] = Site,
) -> Iterator[Event]:
    """Give the merged tracks, alerts and health of the sensors that publish to a broker, until `stop` is set.

    `open_alerts` are those that an earlier run left standing. Each is continued or cleared. `site` gives the
    site as it is now, whose zones may make an alert worse.
    """
    return merged_events(MqttBroker(url, "local"), stop or threading.Event(), open_alerts, site, Marks(), Calibration())


def merged_events(
    broker: Broker,
    stop: threading.Event,
    open_alerts: Iterable[AlertEvent],
    site: Callable[[], Site],
    marks: Marks,
    calibration: Calibration,
) -> Iterator[Event]:
    """Merge and locate what the sensors report, until `stop` is set."""
    messages: queue.Queue[tuple[str, bytes]] = queue.Queue(_MOST_WAITING)
    locator, ended, report_at_s = StationLocator(site, calibration), threading.Event(), 0.0

    def deliver(topic: str, payload: bytes) -> None:
        sender, leaf = sender_and_leaf(topic)
        if leaf in _LOCATING_LEAVES:
            return locator.receive(sender, leaf, payload)
        while not ended.is_set():
            with suppress(queue.Full):
                return messages.put((topic, payload), timeout=0.1)
        return None

    with closing(broker):
        try:
            broker.open(deliver)
            network = SensorNetwork(open_alerts, site, time.monotonic(), marks, locator)
            threading.Thread(target=locator.run, args=(broker.send, ended), name="skysift-locate", daemon=True).start()
            while not stop.is_set():
                if (now_s := time.monotonic()) >= report_at_s:
                    report_at_s = now_s + 1
                    yield from network.report(broker.problem, now_s)
                yield from network.add_fixes(now_s)
                with suppress(queue.Empty):
                    yield from network.add_message(*messages.get(timeout=0.05), time.monotonic())
        finally:
            ended.set()
