"""A live sensor's side of locating: it tells stations what it holds, and answers their requests within limits."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from paho.mqtt.client import Client
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from skysift.core.errors import SkysiftError
from skysift.live.locating.messages import Answer, Ask, Holdings, Plan, Send, decoded, encoded, packed, radio_name
from skysift.live.locating.radio_tap import RadioTap
from skysift.locate.snippets import Cut
from skysift.outputs.senders.mqtt import KEEPALIVE_S, new_client, without_delay
from skysift.site.destinations import Destination
from skysift.site.site import Site

MOST_BYTES_A_SECOND = 230_000
"""Of all that locating sends. With the heartbeats, that is under 2 Mbit/s."""
_BUSY_EVERY_S, _IDLE_EVERY_S = 0.25, 1.0
_STATION_GONE_S = _TRACKED_FOR_S = 5.0
_MOST_WAITING, _MOST_BANDS, _MOST_VISITS = 64, 1024, 8
_LONGEST_VISIT_S = 0.15
_WITHIN = 0.9  # of a cut's band, that must be a tracked transmitter's or a reference's
_LARGEST_MESSAGE_BYTES = 256_000


class SnippetServer:
    """Gives snippets only of its site's references, and of what a sensor tracks as a drone or a controller."""

    def __init__(self, sensor_id: str, taps: Sequence[RadioTap], site: Callable[[], Site]) -> None:
        self._sensor_id, self._taps, self._site = sensor_id, taps, site
        self._messages: queue.Queue[tuple[str, bytes]] = queue.Queue(_MOST_WAITING)
        self._sent: deque[tuple[float, int]] = deque()
        self._tracked: dict[tuple[float, float, str], float] = {}
        """When each band and role was last in a sensor's moments."""
        self._visits: deque[Cut] = deque(maxlen=_MOST_VISITS)
        self._station_s = self._busy_s = -float("inf")

    def receive(self, leaf: str, payload: bytes) -> None:
        """Take a message, from any thread. Those that it cannot keep up with are dropped."""
        with suppress(queue.Full):
            self._messages.put_nowait((leaf, payload))

    def serve(self, send: Send, stop: threading.Event) -> None:
        """Answer until `stop` is set."""
        told_s = -float("inf")
        while not stop.is_set():
            with suppress(queue.Empty, ValueError):
                self._take(*self._messages.get(timeout=0.05), send)
            now_s = time.monotonic()
            is_busy = now_s - self._busy_s < _STATION_GONE_S or any(tap.has_moments for tap in self._taps)
            if now_s - told_s >= (_BUSY_EVERY_S if is_busy else _IDLE_EVERY_S):
                site = self._site()
                is_wanted = site.sensor is not None and now_s - self._station_s < _STATION_GONE_S
                for tap in self._taps:
                    tap.hold(is_wanted=is_wanted, is_busy=is_busy)
                if is_wanted and site.sensor:
                    holdings = Holdings(
                        tuple(tap.holding(self._sensor_id, site, site.sensor) for tap in self._taps), time.time_ns()
                    )
                    self._note(holdings)
                    self._send(send, "holding", encoded(holdings))
                    told_s = now_s

    def _take(self, leaf: str, payload: bytes, send: Send) -> None:
        if leaf == "plan":
            plan, self._station_s = decoded(Plan, payload), time.monotonic()
            self._busy_s = self._station_s if plan.is_busy else self._busy_s
            self._visits.extend(one for one in plan.visits[:_MOST_VISITS] if one.duration_s <= _LONGEST_VISIT_S)
            for tap in self._taps:
                tap.visit([one for one in self._visits if self._is_allowed(one)])
        elif leaf == "holding":
            self._note(decoded(Holdings, payload))
        elif leaf == "ask":
            ask = decoded(Ask, payload)
            for index, tap in enumerate(self._taps):
                if cut := ask.cuts.get(name := radio_name(self._sensor_id, index)):
                    self._answer(Answer(ask.token[:32], name), cut, tap, send)

    def _note(self, holdings: Holdings) -> None:
        now_s = time.monotonic()
        self._tracked |= {
            one.cut[2:]: now_s for radio in holdings.radios for its in radio.moments.values() for one in its
        }
        recent = [(band, at_s) for band, at_s in self._tracked.items() if now_s - at_s < _TRACKED_FOR_S]
        self._tracked = dict(recent[-_MOST_BANDS:])

    def _is_allowed(self, cut: Cut) -> bool:
        references = ((one.frequency_hz, one.bandwidth_hz, "") for one in self._site().references)
        bands = (band for *band, role in (*self._tracked, *references) if role == cut.role)
        return any(cut.shared_hz(*band) >= _WITHIN * cut.bandwidth_hz for band in bands)

    def _answer(self, answer: Answer, cut: Cut, tap: RadioTap, send: Send) -> None:
        refusal = (
            None if self._is_allowed(cut) else "the band is no tracked drone's, and no [[reference]] of its site's"
        )
        refusal = refusal or (None if self._can_send(cut.sample_count) else "it has reached its limit of 2 Mbit/s")
        snippet = None if refusal else tap.history.snippet(cut, tap.channel)
        head = encoded(Answer(answer.token, answer.radio, snippet.run if snippet else 0, refusal))
        self._send(send, "snippet", head + b"\n" + (packed(snippet) if snippet else b""))

    def _can_send(self, size: int, spare: int = 10_000) -> bool:
        """Samples leave some of the limit spare, for the messages that say why there are no more."""
        while self._sent and time.monotonic() - self._sent[0][0] > 1:
            self._sent.popleft()
        return sum(size for _, size in self._sent) + size + spare <= MOST_BYTES_A_SECOND

    def _send(self, send: Send, leaf: str, payload: bytes) -> None:
        if self._can_send(len(payload), spare=0):
            self._sent.append((time.monotonic(), len(payload)))
            send(leaf, payload)


def serve_over_mqtt(server: SnippetServer, destination: Destination, sensor_id: str, stop: threading.Event) -> None:
    """Serve on a connection of its own, so that no alert waits behind a snippet. The output reports any trouble."""
    address, own = destination.address, f"{destination.address.topic}/{quote(sensor_id, safe='')}"

    def on_connect(client: Client, *_: Any) -> None:
        without_delay(client)
        client.subscribe([(f"{address.topic}/+/{leaf}", 0) for leaf in ("plan", "ask", "holding")])

    def send(leaf: str, payload: bytes) -> None:
        if not client.want_write() or leaf == "snippet":  # on a link that is behind, old news is not worth queueing
            client.publish(f"{own}/{leaf}", payload)

    try:
        client = new_client(destination, reconnects=True)
    except (SkysiftError, OSError):
        return
    client.on_connect = on_connect
    client.on_message = lambda _client, _data, message: server.receive(
        message.topic.rpartition("/")[2], bytes(message.payload)
    )
    client.reconnect_delay_set(1, 5)
    limits = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    limits.MaximumPacketSize = _LARGEST_MESSAGE_BYTES
    client.connect_async(address.host, address.port, KEEPALIVE_S, properties=limits)
    client.loop_start()
    try:
        server.serve(send, stop)
    finally:
        client.disconnect()
        client.loop_stop()
