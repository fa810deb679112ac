"""The store, the clips and the history, and what survives a crash or a full disk."""

import csv
import io
import json
import os
import random
import resource
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
import shapely
import sigmf
from airfield import NOON, at, site_of
from receivers import (
    MARKUP,
    Broker,
    Webhook,
    alert,
    fetch,
    free_port,
    heard,
    identity,
    output,
    station,
    track,
    until,
)
from support import noise, run_cli

from skysift import SkysiftError
from skysift.core.clips import Clip, Excerpt
from skysift.station import history

ENDLESS_ALERTS = """
import itertools, sys, time
from pathlib import Path
from receivers import alert, station
with station(Path(sys.argv[1]), sys.argv[2]) as sensor:
    print(flush=True)
    for number in itertools.count():
        sensor.publish(alert(f"{sys.argv[3]}-{number}"))
        time.sleep(0.002)
"""


def ids(folder, **options):
    return [row["id"] for row in history(folder / "state", **options).rows]


def clip(alert_id, count=1000):
    excerpts = (Excerpt(noise(count, seed), "ocusync", 2.44e9 + seed, 9e6, seed, NOON) for seed in (1, 2))
    return Clip(alert_id, 15.36e6, tuple(excerpts))


def sql(folder, statement):
    with closing(sqlite3.connect(folder / "state" / "skysift.db")) as connection, connection:
        return connection.execute(statement).fetchall()


@contextmanager
def no_room():
    """No file may grow, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_restart_resumes_open_alerts_and_their_acknowledgement(tmp_path):
    standing = alert("A2", source="caf\udce9.cf32")
    with station(tmp_path) as sensor:
        for event in (alert(), standing, alert(state="cleared"), alert("A3", severity="medium")):
            sensor.publish(event)
        assert [sensor.acknowledge(id) for id in ("A2", "A3", "A9")] == [True, True, False]
    with station(tmp_path) as sensor:
        assert [one.id for one in sensor.open_alerts] == ["A2", "A3"]
        assert sensor.open_alerts[0].to_dict() == standing.to_dict()
        sensor.publish(alert("A2", "updated", severity="high"))
        sensor.publish(alert("A3", "updated", severity="high"))
    rows = sorted(history(tmp_path / "state").rows, key=lambda row: row["id"])
    assert [(row["severity"], row["cleared_because"], bool(row["acknowledged_utc"])) for row in rows] == [
        ("critical", "no longer heard", False),
        ("critical", None, True),
        ("high", None, False),
    ]
    assert (tmp_path / "state").stat().st_mode & 0o077 == 0


def test_every_stored_alert_is_delivered_after_kills_at_random_moments(tmp_path):
    moments = random.Random(0)
    with Webhook() as webhook, Broker(tmp_path) as broker:
        client, outputs = broker.client(), output(webhook.url) + output(broker.url)
        for run in range(3):
            webhook.answer = lambda _, run=run: 503 if run == 1 else 200
            command = [sys.executable, "-c", ENDLESS_ALERTS, tmp_path, outputs, str(run)]
            with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parent) as child:
                child.stdout.readline()
                until(lambda: heard(client, "availability")[-1:] == [b"online"])
                time.sleep(moments.uniform(0.2, 0.5))
                child.kill()
            until(lambda: heard(client, "availability")[-1] == b"offline")  # the last will
            assert sql(tmp_path, "PRAGMA integrity_check") == [("ok",)]
        with station(tmp_path, outputs) as sensor:
            until(lambda: not any(courier.owed for courier in sensor.couriers))
        stored = set(ids(tmp_path))
        assert len(stored) > 10
        assert stored <= {one["id"] for one in webhook.taken()}
        until(lambda: stored <= {one["id"] for one in heard(client, "alert")})


@pytest.mark.parametrize("has_run_before", [False, True])
def test_with_no_room_alerts_are_delivered_and_shown_and_are_stored_later(tmp_path, has_run_before):
    owed = ["A0"] * has_run_before
    with station(tmp_path, output(f"http://127.0.0.1:{free_port()}"), exercise=not has_run_before, send=True) as sensor:
        sensor.publish(alert("A0"))
    if not has_run_before:
        (tmp_path / "state" / "skysift.db").unlink()
    with Webhook() as webhook:
        sensor = station(tmp_path, output(webhook.url), page="0")
        with no_room():
            sensor.__enter__()
            sensor.publish(alert())
            sensor.publish(clip("A1"))
            until(lambda: len(webhook.taken()) > len(owed) and b"Storing" in fetch(sensor.page_url + "health")[1])
            shown = json.loads(fetch(sensor.page_url + "api/history")[1])
        until(lambda: b"Storing" not in fetch(sensor.page_url + "health")[1])
        sensor.__exit__()
    assert [one["id"] for one in webhook.taken()] == [row["id"] for row in shown] == ids(tmp_path) == [*owed, "A1"]


def test_a_backlog_longer_than_memory_comes_from_the_disk_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr("skysift.outputs.deliveries.outbox.MOST_UNSAVED", 10)
    with Webhook() as webhook, station(tmp_path, output(webhook.url)) as sensor:
        webhook.answer = lambda _: 503
        for number in range(150):
            sensor.publish(alert(f"A{number}"))
        until(lambda: (tmp_path / "state" / "skysift.db").exists() and len(ids(tmp_path)) == 150)
        webhook.answer = lambda _: 200
        until(lambda: sensor.couriers[0].owed == 0)
    assert [one["id"] for one in webhook.taken()] == [f"A{number}" for number in range(150)]


def test_what_is_older_than_the_retention_is_erased_unless_it_stands(tmp_path):
    with station(tmp_path, output(f"http://127.0.0.1:{free_port()}")) as sensor:
        for item in (track(serial="OLD1"), alert(serial="OLD1"), clip("A1"), alert(state="cleared"), alert("A2")):
            sensor.publish(item)

    def age(days):
        for table in ("alerts", "tracks", "steps", "outbox"):
            sql(tmp_path, f"UPDATE {table} SET saved_at = {time.time() - days * 86400}")
        os.utime(tmp_path / "state/clips/A1.sigmf", (time.time() - days * 86400,) * 2)

    age(29)
    with station(tmp_path):
        pass
    age(31)
    with station(tmp_path, site="[keep]\ndays = 90\n"):
        pass
    assert (ids(tmp_path), ids(tmp_path, tracks=True)) == (["A1", "A2"], ["T1"])
    with station(tmp_path):
        pass
    assert (ids(tmp_path), ids(tmp_path, tracks=True), os.listdir(tmp_path / "state/clips")) == (["A2"], [], [])  # noqa: PTH208
    assert b"OLD1" not in (tmp_path / "state/skysift.db").read_bytes()


def test_clips_are_sigmf_and_the_oldest_give_way_to_the_quota(tmp_path):
    names = ["A1", "A2", "../A3", "A4"]
    with station(tmp_path, site="[keep]\nclips_mb = 0.2\n") as sensor:
        for name in names:
            sensor.publish(alert(name))
            sensor.publish(clip(name, 100_000 if name == "A4" else 10_000))
            until(lambda name=name: name == "A4" or sensor.clips.find(name))
            time.sleep(0.02)  # file times are coarse
    paths = [row["clip"] for row in history(tmp_path / "state").rows]
    assert [path and Path(path).parent.name for path in paths] == [None, "clips", "clips", None]
    recording = sigmf.fromfile(paths[1])
    recording.validate()
    assert np.allclose(16 * recording.read_samples(10_000, 10_000), noise(10_000, 2), atol=1e-3)
    assert [one["core:frequency"] for one in recording.get_captures()] == [2.44e9 + 1, 2.44e9 + 2]


def test_a_folder_serves_one_station_at_a_time(tmp_path):
    with station(tmp_path), pytest.raises(SkysiftError, match="another watch is using it"), station(tmp_path):
        pass


def test_a_later_database_is_left_alone_and_a_damaged_one_is_set_aside(tmp_path):
    with station(tmp_path) as sensor:
        sensor.publish(alert())
    sql(tmp_path, "PRAGMA user_version = 99")
    with pytest.raises(SkysiftError, match="a later skysift wrote it"), station(tmp_path):
        pass
    (tmp_path / "state/skysift.db").write_bytes(b"damaged" * 1000)
    with pytest.raises(SkysiftError, match="not a database"):
        history(tmp_path / "state")
    notices = []
    with station(tmp_path, on_notice=notices.append) as sensor:
        sensor.publish(alert("A2"))
    assert (ids(tmp_path), "set aside" in notices[0]) == (["A2"], True)
    assert next(tmp_path.glob("state/*.damaged-*")).read_bytes() == b"damaged" * 1000


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kept")
    with station(folder) as sensor:
        sensor.publish(track(time_utc=NOON))
        sensor.publish(track("T2", kind="ambient", latitude=None))
        sensor.publish(alert(time_utc=NOON, serial="=cmd|' /C calc'!A0", aircraft=MARKUP))
        for second in (1, 2, 3):
            sensor.publish(identity(time_utc=NOON + timedelta(seconds=second), **at(100 * second)))
        sensor.publish(alert(state="cleared", time_utc=NOON + timedelta(minutes=5)))
        sensor.publish(alert("A2", track="T3", latitude=None, longitude=None, operator_latitude=None))
    return folder


def test_a_period_selects_what_stood_in_it(kept):
    assert ids(kept, since="2026-05-01T12:04:00Z", until="2026-05-01T14:30:00+02:00") == ["A1"]
    assert ids(kept, since=datetime.now(UTC)) == ["A2"]
    assert ids(kept, tracks=True) == ["T1"]
    with pytest.raises(SkysiftError, match="no time zone"):
        ids(kept, since="2026-05-01")


def test_a_history_is_the_same_in_batches(kept, monkeypatch):
    def exported():
        history(kept / "state").write(text := io.StringIO(), "geojson")
        return text.getvalue()

    whole = exported()
    monkeypatch.setattr("skysift.station.kept._AT_ONCE", 1)
    assert exported() == whole


def test_exports_keep_broadcast_text_harmless(kept):
    def exported(form):
        history(kept / "state").write(text := io.StringIO(), form)
        return text.getvalue()

    assert json.loads(exported("json").splitlines()[0])["aircraft"] == MARKUP
    row = next(csv.DictReader(io.StringIO(exported("csv"))))
    assert (row["serial"], row["aircraft"]) == ("'=cmd|' /C calc'!A0", MARKUP.replace("\x1b", " "))
    assert float(row["longitude"]) == pytest.approx(at(100, 200)["longitude"])
    features = json.loads(exported("geojson"))["features"]
    assert [one["properties"]["feature"] for one in features] == ["alert", "path", "pilot", "alert"]
    path = shapely.from_geojson(json.dumps(features[1]))
    assert (len(path.coords), path.coords[-1][0], features[3]["geometry"]) == (4, at(300)["longitude"], None)


def test_the_command_lists_and_exports(kept, tmp_path):
    listing = run_cli("history", "--state", kept / "state")
    assert "2 alerts" in listing.stdout
    assert "\x1b" not in listing.stdout
    assert run_cli("history", "--state", kept / "state", "--since", "1h", "-o", tmp_path / "a.csv").returncode == 0
    assert [row["id"] for row in csv.DictReader((tmp_path / "a.csv").read_text().splitlines())] == ["A2"]
    refusal = run_cli("history", "--state", tmp_path)
    assert (refusal.returncode, "nothing is kept there" in refusal.stderr) == (2, True)


def test_a_new_site_changes_the_quota(tmp_path):
    with station(tmp_path) as sensor:
        sensor.publish(clip("A1"))
        until(lambda: sensor.clips.find("A1"))
        sensor.set_site(site_of(tmp_path, "[keep]\nclips_mb = 0\n"))
        until(lambda: not sensor.clips.find("A1"))
