"""Events to publish, and receivers on loopback to take them."""

import json
import queue
import socket
import subprocess
import threading
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

from airfield import SENSOR, at, site_of
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from support import program

from skysift.core.events import AlertEvent, HealthEvent, IdentityEvent, TrackEvent
from skysift.live.station import Station

SECRET = "whsec_c2t5c2lmdCB0ZXN0IHNlY3JldCBrZXkh"
MARKUP = '<img src=x onerror="window.hacked=1">&\x1b[2J'
EMERGENCY = {"reason": "emergency", "emergency": True}
PILOT = {"operator_id": "GBR-OP-PRIVATE", "operator_latitude": 51.012345, "operator_longitude": 7.054321}


def _stamp():
    return {"sensor_id": "local", "source": None, "time_utc": datetime.now(UTC)}


def _subject():
    who = {"aircraft": "DJI Mini 2", "serial": "SERIAL1", "link": "dji-droneid", "kind": "drone", "mode": "flying"}
    judged = {"verdict": "non-cooperative", "reason": "not authorised"}
    return _stamp() | who | judged | at(100, 200) | PILOT | {"frequency_hz": 2.44e9, "height_m": 40.0}


def alert(id="A1", state="raised", **values):
    told = {"severity": "critical", "track": "T1", "detail": None, "proximity": "inside", "zone": "runway"}
    ending = {"reason": "no longer heard"} if state == "cleared" else {}
    return AlertEvent(**_subject() | told | ending | {"id": id, "state": state, "time_s": 1.0} | values)


def track(id="T1", state="new", **values):
    heard = {"part_of": None, "confidence": 0.99, "evidence": ("3 broadcasts decoded",), "burst_count": 3}
    return TrackEvent(**_subject() | heard | {"id": id, "state": state, "start_s": 0.0, "end_s": 1.0} | values)


def identity(track="T1", **values):
    heard = {"link": "dji-droneid", "time_s": 2.0, "frequency_hz": None, "snr_db": None, "level_dbm": None}
    return IdentityEvent(**_stamp() | heard | values, protocol="dji-droneid", transport="ocusync", track=track)


def health(state="ok", **values):
    return HealthEvent(
        **_stamp() | {"source": "radio", "state": state, "detail": f"It is {state}", "time_s": 1} | values
    )


def output(url, **keys):
    keys = {"url": url, **({"secret": SECRET} if url.startswith("http") else {}), **keys}
    return "[[output]]\n" + "".join(f"{key} = {json.dumps(value, default=str)}\n" for key, value in keys.items())


def station(folder, *outputs, site=SENSOR, **options):
    folder.mkdir(exist_ok=True)
    return Station(
        site_of(folder, site + "".join(outputs)), **{"state_folder": folder / "state", "page": None} | options
    )


def set_clock(monkeypatch, days):
    """Put the store's clock that far ahead."""
    clock = SimpleNamespace(time=lambda: time.time() + days * 86_400)
    monkeypatch.setattr("skysift.outputs.store.retention.time", clock)


def until(condition, timeout_s=15):
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.01)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def fetch(url, method="GET", **headers):
    parts = urlsplit(url)
    with closing(HTTPConnection(parts.netloc, timeout=10)) as connection:
        connection.request(method, f"{parts.path}?{parts.query}", headers=headers)
        response = connection.getresponse()
        return response.status, response.read()


class HttpServer:
    """`respond` gives the status and JSON for a request's method, path, headers and body. No status hangs up."""

    def __init__(self, respond, tls=None):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(length := int(self.headers.get("Content-Length", -1)))
                if len(body) == length:  # or else its sender was killed
                    status, answer = respond(self.command, self.path, self.headers, body)
                    if status is None:
                        return
                    with suppress(OSError):
                        self.send_response(status)
                        self.send_header("Location", "/elsewhere")
                        self.end_headers()
                        self.wfile.write(b"" if answer is None else json.dumps(answer).encode())

            do_PUT = do_POST

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.origin = f"http{'s' * bool(tls)}://{self.address}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Webhook(HttpServer):
    """`answer` gives the status for each message, or None to hang up."""

    def __init__(self, tls=None):
        self.posts, self.answer = [], lambda _: 204
        super().__init__(self._respond, tls)
        self.url = f"{self.origin}/alerts"

    def _respond(self, _method, _path, headers, body):
        status = self.answer(json.loads(body))
        self.posts.append((status, dict(headers), body, time.time()))
        return status, None

    def taken(self, event="alert"):
        messages = (json.loads(body) for status, _, body, _ in list(self.posts) if status and status < 300)
        return [message for message in messages if message["event"] == event]

    def story(self):
        return [(message["id"], message["state"]) for message in self.taken()]


class Engine:
    """A TCP server whose connections the test reads itself."""

    def __init__(self, tls=None):
        self._server, self._tls, self._connections = socket.create_server(("127.0.0.1", 0)), tls, []
        self._server.settimeout(10)
        self.address = f"127.0.0.1:{self._server.getsockname()[1]}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for one in (*self._connections, self._server):
            one.close()

    def accept(self):
        connection, _ = self._server.accept()
        connection.settimeout(10)
        self._connections.append(self._tls.wrap_socket(connection, server_side=True) if self._tls else connection)
        return self._connections[-1]


class Broker:
    """A real Mosquitto, which keeps its clients' sessions when it is restarted."""

    def __init__(self, folder, settings="allow_anonymous true\n"):
        self.port, self._path, self._clients = free_port(), folder / "mosquitto.conf", []
        self.url = f"mqtt://127.0.0.1:{self.port}"
        keeping = f"user root\npersistence true\npersistence_location {folder}/\nmax_queued_messages 0\n"
        self._path.write_text(f"{keeping}listener {self.port} 127.0.0.1\n{settings}")

    def __enter__(self):
        self._process = subprocess.Popen([program("mosquitto"), "-c", self._path], stderr=subprocess.DEVNULL)

        def is_up():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        until(is_up)
        return self

    def stop(self):
        self._process.terminate()
        self._process.wait()

    start = __enter__

    def __exit__(self, *_):
        for client in self._clients:
            client.disconnect()
        self.stop()

    def client(self):
        """A client whose `heard` gains the topic and payload of every message."""
        client = Client(CallbackAPIVersion.VERSION2, f"test{len(self._clients)}", clean_session=False)
        client.heard, ready = [], queue.SimpleQueue()
        client.on_message = lambda _, __, message: client.heard.append((message.topic, message.payload))
        client.on_subscribe = lambda *_: ready.put(None)
        client.reconnect_delay_set(1, 1)
        client.connect("127.0.0.1", self.port)
        client.subscribe("#", 1)
        client.loop_start()
        ready.get(timeout=10)
        self._clients.append(client)
        return client


def heard(client, leaf):
    payloads = [payload for topic, payload in list(client.heard) if topic.endswith(f"/{leaf}")]
    return payloads if leaf == "availability" else list(map(json.loads, payloads))
