"""How soon an alert is delivered, what the page costs, and what a crash, an outage or a full disk loses.

All alerts are made up, and every receiver is on loopback. It needs the `dev` extra, Mosquitto and Chromium.

    python benchmarks/station.py latency | page | crashes
    python benchmarks/station.py full-disk FOLDER    # on a tmpfs of a few MB, which it fills
"""

import json
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path

import numpy as np

TESTS = Path(__file__).parents[1] / "tests"
sys.path.insert(0, str(TESTS))

from airfield import RUNWAY, burst  # noqa: E402
from playwright.sync_api import sync_playwright  # noqa: E402
from receivers import Broker, Webhook, alert, fetch, health, heard, output, station, track, until  # noqa: E402
from test_keeping import ENDLESS_ALERTS, ids  # noqa: E402
from test_page import QUIET_BROWSER  # noqa: E402

import skysift  # noqa: E402
from skysift.core.pictures import Boxes, Waterfall  # noqa: E402

ALERTS = 200
KILLS = 25
PAGE_S = 10
CHUNK_S = 0.034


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
    with station(Path(folder), output(url)) as sensor:
        for number in range(ALERTS):
            time.sleep(0.03)
            sensor.publish(alert(f"{load}{number}"))
            sensor.publish(alert(f"{load}{number}", "cleared"))
    done.set()
    if load == "scanning":
        scanner.join()


def latency(folder):
    for load in ("idle", "scanning"):
        with Webhook() as webhook:
            subprocess.run([sys.executable, __file__, "send_alerts", folder, webhook.url, load], check=True)
        arrivals = ((json.loads(body), arrived_at) for _, _, body, arrived_at in webhook.posts)
        raised = [(one["time_utc"], at) for one, at in arrivals if one["state"] == "raised"]
        waits_ms = [1e3 * (at - datetime.fromisoformat(time_utc).timestamp()) for time_utc, at in raised]
        median, most = np.percentile(waits_ms, [50, 95])
        print(f"{load}: {len(raised)} alerts reach the webhook in a median of {median:.1f} ms, 95% in {most:.1f} ms")


def page(folder):
    """Pictures as they come at 61.44 MS/s, with 3,000 bursts a second and 12 tracks."""
    power = np.random.default_rng(0).exponential(size=(2040, 256)).astype(np.float32)
    links = ("wifi", "bluetooth", "ocusync", "ocusync-control")
    bursts = [burst(links[number % 4], 0.001, offset_hz=number % 12 * 4e6 - 24e6) for number in range(100)]

    def share_of_a_core():
        began_s, began_cpu_s = time.monotonic(), time.process_time()
        while (elapsed_s := time.monotonic() - began_s) < PAGE_S:
            for item in (Waterfall(0.0, 1.67e-5, power, 2.44e9, 61.44e6, "radio"), Boxes(bursts, "radio"), report):
                sensor.publish(item)
            time.sleep(CHUNK_S)
        return (time.process_time() - began_cpu_s) / elapsed_s

    with station(folder, site=RUNWAY, page="0") as sensor, sync_playwright() as playwright:
        report = health()
        for number in range(12):
            sensor.publish(track(f"T{number}"))
            sensor.publish(alert(f"A{number}", track=f"T{number}"))
        closed = share_of_a_core()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET_BROWSER)
        browser.new_page().goto(sensor.page_url)
        until(lambda: sensor.spectrum.is_viewed)
        print(
            f"The station takes {closed:.1%} of a core with the page closed, and {share_of_a_core():.1%} with it open"
        )


def crashes(folder):
    moments, broker_is_up = random.Random(0), True
    with Webhook() as webhook, Broker(folder) as broker:
        client, outputs = broker.client(), output(webhook.url) + output(broker.url)
        for run in range(KILLS):
            status = moments.choice([200, 200, 503])
            webhook.answer = lambda _, status=status: status
            command = [sys.executable, "-c", ENDLESS_ALERTS, folder, outputs, str(run)]
            with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=TESTS) as child:
                child.stdout.readline()
                time.sleep(moments.uniform(0, 0.5))
                if moments.random() < 0.4:
                    (broker.stop if broker_is_up else broker.start)()
                    broker_is_up = not broker_is_up
                    time.sleep(moments.uniform(0, 0.5))
                child.kill()
        webhook.answer = lambda _: 200
        if not broker_is_up:
            broker.start()
        with station(folder, outputs) as sensor:
            until(lambda: not any(worker.undelivered for worker in sensor.workers), 300)
        stored = set(ids(folder))
        with suppress(AssertionError):
            until(lambda: stored <= {one["id"] for one in heard(client, "alert")})
        with closing(sqlite3.connect(folder / "state/skysift.db")) as database:
            print(f"After {KILLS} kills the database is {database.execute('PRAGMA integrity_check').fetchone()[0]}")
        for name, messages in (("webhook", webhook.taken()), ("MQTT", heard(client, "alert"))):
            got, different = {one["id"] for one in messages}, {one["message_id"] for one in messages}
            print(
                f"{name}: {len(stored - got)} of {len(stored):,} stored alerts missing; {len(got - stored)} delivered "
                f"but not stored; {len(messages) - len(different):,} repeats, {len(different) - len(got)} with a new id"
            )


def full_disk(folder, small):
    small = Path(small)
    if shutil.disk_usage(small).total > 64e6:
        sys.exit(f"{small} is not on a small disk; mount one with: mount -t tmpfs -o size=2m tmpfs {small}")
    with Webhook() as webhook:
        options = {"state_folder": small / "state", "page": "0", "on_notice": print}
        webhook.answer = lambda _: 503
        with station(folder, output(webhook.url), **options) as sensor:
            sensor.publish(alert("owed"))
        webhook.answer = lambda _: 200
        with suppress(OSError):
            (small / "filler").write_bytes(bytes(shutil.disk_usage(small).total))
        with station(folder, output(webhook.url), **options) as sensor:
            for number in range(ALERTS):
                sensor.publish(alert(f"A{number}"))
            until(lambda: not sensor.workers[0].undelivered and b"Storing" in fetch(sensor.page_url + "health")[1])
            shown = len(json.loads(fetch(sensor.page_url + "api/history")[1]))
            print(f"Started full: {len(webhook.taken())} delivered, {shown} shown, {len(ids(small))} stored")
            (small / "filler").unlink()
        print(f"With room again: {len(ids(small))} stored")


if __name__ == "__main__":
    name, *arguments = sys.argv[1:] or [None]
    if name == "send_alerts":
        send_alerts(*arguments)
    elif measure := {"latency": latency, "page": page, "crashes": crashes, "full-disk": full_disk}.get(name):
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch), *arguments)
    else:
        sys.exit(__doc__)
