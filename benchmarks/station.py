"""How soon an alert is delivered, what the page costs, and what a hang, a crash, an outage or a full disk loses.

All alerts are made up, and every receiver is on loopback. `page` needs Chromium, and `crashes` Mosquitto.

    python benchmarks/station.py latency | hang | page | crashes
    python benchmarks/station.py full-disk FOLDER    # on a tmpfs of a few MB, which it fills
"""

import itertools
import json
import random
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

import skysift
from skysift.core.bursts import Burst, Match
from skysift.core.events import AlertEvent, HealthEvent, TrackEvent
from skysift.core.pictures import Boxes, Waterfall
from skysift.links import LINKS
from skysift.live.station import Station
from skysift.site.loading import load_site

ALERTS = 200
KILLS = 25
HANG_S = 30
PAGE_S = 10
CHUNK_S = 0.034
SITE = '[sensor]\nlatitude = 51.0\nlongitude = 7.0\n[[zone]]\nname = "runway"\nradius_m = 1000\n'
DRONE = {
    "link": "dji-droneid",
    "kind": "drone",
    "mode": "flying",
    "frequency_hz": 2.44e9,
    "aircraft": "DJI Mini 2",
    "latitude": 51.002,
    "longitude": 7.001,
    "verdict": "non-cooperative",
    "reason": "not authorised",
}


def stamp():
    return {"sensor_id": "local", "source": None, "time_utc": datetime.now(UTC)}


def alert(id, state="raised", track="T1", serial="SERIAL1"):
    told = {"severity": "critical", "detail": None, "proximity": "inside", "zone": "runway", "time_s": 1.0}
    return AlertEvent(**stamp(), **DRONE, **told, id=id, state=state, track=track, serial=serial)


def track(id):
    heard = {"part_of": None, "confidence": 0.99, "evidence": (), "burst_count": 3, "start_s": 0.0, "end_s": 1.0}
    return TrackEvent(**stamp(), **DRONE, **heard, id=id, state="new")


def station(folder, *urls, **options):
    outputs = (f'[[output]]\nurl = "{url}"\n' + 'secret = "benchmark"\n' * url.startswith("http") for url in urls)
    (path := Path(folder, "site.toml")).write_text(SITE + "".join(outputs))
    return Station(load_site(path), **{"state_folder": Path(folder, "state"), "page": None} | options)


def stored_ids(folder):
    return {row["id"] for row in skysift.history(folder / "state")}


def until(condition, timeout_s=30):
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline_s:
            raise TimeoutError
        time.sleep(0.01)


def is_delivered(sensor):
    return not any(worker.undelivered for worker in sensor.workers)


@contextmanager
def webhook():
    """It answers with its `status`, but never to a message that holds HANG. `alerts` has each that it took."""
    receiver = SimpleNamespace(status=200, alerts=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, status = self.rfile.read(int(self.headers.get("Content-Length", 0))), receiver.status
            if b"HANG" in body:
                time.sleep(HANG_S)
                return
            with suppress(OSError, ValueError):  # its sender may have been killed
                if (message := json.loads(body))["event"] == "alert" and status == 200:
                    wait_s = time.time() - datetime.fromisoformat(message["time_utc"]).timestamp()
                    receiver.alerts.append(message | {"wait_s": wait_s})
                self.send_response(status)
                self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        receiver.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield receiver
        server.shutdown()


class Broker:
    """A Mosquitto that keeps its sessions over a restart, and a subscriber whose `alerts` has each that it got."""

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url, self.alerts, self.process, self.settings = f"mqtt://127.0.0.1:{self.port}", [], None, folder / "mqtt"
        keeping = f"user {folder.owner()}\npersistence true\npersistence_location {folder}/\nmax_queued_messages 0\n"
        self.settings.write_text(f"{keeping}listener {self.port} 127.0.0.1\nallow_anonymous true\n")
        self.set_running(True)
        client, subscribed = Client(CallbackAPIVersion.VERSION2, "benchmark", clean_session=False), threading.Event()
        client.on_connect = lambda *_: client.subscribe("skysift/+/alert", 1)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _, __, message: self.alerts.append(json.loads(message.payload))
        client.reconnect_delay_set(1, 1)
        client.connect_async("127.0.0.1", self.port)
        client.loop_start()
        until(subscribed.is_set)

    def set_running(self, runs):
        if runs and not self.process:
            self.process = subprocess.Popen(["mosquitto", "-c", self.settings], stderr=subprocess.DEVNULL)
        elif self.process and not runs:
            self.process.terminate()
            self.process.wait()
            self.process = None

    def close(self):
        self.set_running(False)


def send_alerts(folder, url, load):
    """Runs in a process of its own, so that the receiver does not share its interpreter."""

    def scan():
        while not done.is_set():
            skysift.scan(samples, sample_rate_hz=skysift.AIRPORT.sample_rate_hz, center_hz=skysift.AIRPORT.center_hz)

    done = threading.Event()
    if load == "scanning":
        values = np.concatenate(list(skysift.AIRPORT.blocks())).astype(np.float32)
        samples = np.tile(values.view(np.complex64).ravel(), 8)
        skysift.scan(skysift.AIRPORT.recording())
        (scanner := threading.Thread(target=scan)).start()
    with station(folder, url) as sensor:
        for number in range(ALERTS):
            time.sleep(0.03)
            sensor.publish(alert(f"{load}{number}"))
            sensor.publish(alert(f"{load}{number}", "cleared"))
    done.set()
    if load == "scanning":
        scanner.join()


def latency(folder):
    for load in ("idle", "scanning"):
        with webhook() as receiver:
            subprocess.run([sys.executable, __file__, "send_alerts", folder, receiver.url, load], check=True)
        waits_ms = [1e3 * one["wait_s"] for one in receiver.alerts if one["state"] == "raised"]
        median, most = np.percentile(waits_ms, [50, 95])
        print(f"{load}: {len(waits_ms)} alerts reach the webhook in a median of {median:.1f} ms, 95% in {most:.1f} ms")


def hang(folder):
    """The receiver never answers one alert, nor the heartbeats that hold it. Others come four times a second."""
    with webhook() as receiver, station(folder, receiver.url) as sensor:
        sensor.publish(alert("stuck", serial="HANG"))
        for number in range(count := 4 * HANG_S):
            sensor.publish(alert(f"A{number}"))
            time.sleep(0.25)
        until(lambda: len(receiver.alerts) == count, 120)
    waits_s = [one["wait_s"] for one in receiver.alerts]
    print(f"{count} other alerts wait a median of {np.median(waits_s):.3f} s, and at most {max(waits_s):.1f} s")


def page(folder):
    """Pictures as they come at 61.44 MS/s, with 3,000 bursts a second and 12 tracks."""
    from playwright.sync_api import sync_playwright

    power = np.random.default_rng(0).exponential(size=(2040, 256)).astype(np.float32)
    names = ("wifi", "bluetooth", "ocusync", "ocusync-control")
    matches = [Match(LINKS[name].type, 0.97, (), None) for name in names]
    bursts = [Burst(0.001, 6e-4, at % 12 * 4e6 - 24e6, 9e6, 2.44e9, 20.0, match=matches[at % 4]) for at in range(100)]
    report = HealthEvent(**stamp() | {"source": "radio"}, state="ok", detail="Listening", time_s=1.0)

    def share_of_a_core():
        began_s, began_cpu_s = time.monotonic(), time.process_time()
        while (elapsed_s := time.monotonic() - began_s) < PAGE_S:
            for item in (Waterfall(0.0, 1.67e-5, power, 2.44e9, 61.44e6, "radio"), Boxes(bursts, "radio"), report):
                sensor.publish(item)
            time.sleep(CHUNK_S)
        return (time.process_time() - began_cpu_s) / elapsed_s

    with station(folder, page="0") as sensor, sync_playwright() as playwright:
        for number in range(12):
            sensor.publish(track(f"T{number}"))
            sensor.publish(alert(f"A{number}", track=f"T{number}"))
        closed = share_of_a_core()
        offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        browser.new_page().goto(sensor.page_url)
        until(lambda: sensor.spectrum.is_viewed)
        opened = share_of_a_core()
    print(f"The station takes {closed:.1%} of a core with the page closed, and {opened:.1%} with it open")


def send_until_killed(folder, run, *urls):
    with station(folder, *urls) as sensor:
        print(flush=True)
        for number in itertools.count():
            sensor.publish(alert(f"{run}-{number}"))
            time.sleep(0.002)


def crashes(folder):
    moments = random.Random(0)
    with webhook() as receiver, closing(Broker(folder)) as broker:
        for run in range(KILLS):
            receiver.status = moments.choice([200, 200, 503])
            command = [sys.executable, __file__, "send_until_killed", folder, str(run), receiver.url, broker.url]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
                child.stdout.readline()
                time.sleep(moments.uniform(0, 0.5))
                if moments.random() < 0.4:
                    broker.set_running(not broker.process)
                    time.sleep(moments.uniform(0, 0.5))
                child.kill()
        receiver.status = 200
        broker.set_running(True)
        with station(folder, receiver.url, broker.url) as sensor:
            until(lambda: is_delivered(sensor), 300)
        stored = stored_ids(folder)
        with suppress(TimeoutError):
            until(lambda: stored <= {one["id"] for one in list(broker.alerts)})
        with closing(sqlite3.connect(folder / "state/skysift.db")) as database:
            print(f"After {KILLS} kills the database is {database.execute('PRAGMA integrity_check').fetchone()[0]}")
        for name, messages in (("webhook", receiver.alerts), ("MQTT", broker.alerts)):
            got, different = {one["id"] for one in messages}, {one["message_id"] for one in messages}
            print(
                f"{name}: {len(stored - got)} of {len(stored):,} stored alerts missing; {len(got - stored)} delivered "
                f"but not stored; {len(messages) - len(different):,} repeats, {len(different) - len(got)} with a new id"
            )


def fetch(page_url, path):
    with closing(HTTPConnection(urlsplit(page_url).netloc)) as connection:
        connection.request("GET", path)
        return connection.getresponse().read()


def full_disk(folder, small):
    small = Path(small)
    if shutil.disk_usage(small).total > 64e6:
        sys.exit(f"{small} is not on a small disk; mount one with: mount -t tmpfs -o size=2m tmpfs {small}")
    with webhook() as receiver:
        options = {"state_folder": small / "state", "page": "0", "on_notice": print}
        receiver.status = 503
        with station(folder, receiver.url, **options) as sensor:
            sensor.publish(alert("undelivered"))
        receiver.status = 200
        with suppress(OSError):
            (small / "filler").write_bytes(bytes(shutil.disk_usage(small).total))
        with station(folder, receiver.url, **options) as sensor:
            for number in range(ALERTS):
                sensor.publish(alert(f"A{number}"))
            until(lambda: is_delivered(sensor) and b"Storing" in fetch(sensor.page_url, "/health"))
            standing = len(sensor.live_state.open_incidents())
            print(f"Started full: {len(receiver.alerts)} delivered, {standing} shown, {len(stored_ids(small))} stored")
            (small / "filler").unlink()
        print(f"With room again: {len(stored_ids(small))} stored")


if __name__ == "__main__":
    name, *arguments = sys.argv[1:] or [None]
    measures = {"latency": latency, "hang": hang, "page": page, "crashes": crashes, "full-disk": full_disk}
    if child := {"send_alerts": send_alerts, "send_until_killed": send_until_killed}.get(name):
        child(*arguments)
    elif name in measures:
        with tempfile.TemporaryDirectory() as scratch:
            measures[name](Path(scratch), *arguments)
    else:
        sys.exit(__doc__)
