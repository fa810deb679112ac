"""The store, the clips and the history, and what survives a crash or a full disk."""

import csv
import io
import itertools
import json
import os
import random
import resource
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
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
    health,
    heard,
    identity,
    output,
    set_clock,
    station,
    track,
    until,
)
from support import ROOT, noise, run_cli

from skysift import SkysiftError, open_recording
from skysift.core.clips import Clip, Excerpt
from skysift.live.history import history
from skysift.live.station import Station
from skysift.outputs.store import archive, database
from skysift.outputs.store.database import FORMAT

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


DATA = ROOT / "tests" / "data"
DAY_S = 86_400


def ids(folder, **options):
    """Of the records that are whole."""
    return [row["id"] for row in history(folder / "state", **options).rows if not row.get("erased")]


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
            with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT / "tests") as child:
                child.stdout.readline()
                until(lambda: heard(client, "availability")[-1:] == [b"online"])
                time.sleep(moments.uniform(0.2, 0.5))
                child.kill()
            until(lambda: heard(client, "availability")[-1] == b"offline")  # the last will
            assert sql(tmp_path, "PRAGMA integrity_check") == [("ok",)]
        with station(tmp_path, outputs) as sensor:
            until(lambda: not any(worker.undelivered for worker in sensor.workers))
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
    assert (
        [one["id"] for one in webhook.taken()]
        == [row["id"] for row in reversed(shown)]
        == ids(tmp_path)
        == [*owed, "A1"]
    )


def test_a_backlog_longer_than_memory_comes_from_the_disk_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr("skysift.outputs.senders.outbox.MOST_UNSAVED", 10)
    with Webhook() as webhook, station(tmp_path, output(webhook.url)) as sensor:
        webhook.answer = lambda _: 503
        for count in range(1, 151):  # events of one alert, since another alert may pass one that is refused
            sensor.publish(alert(state="updated" if count > 1 else "raised", time_s=count))
            if count % 5 == 0:  # the disk must keep up with so short a memory
                sensor.archive()
                until(lambda count=count: len(sql(tmp_path, "SELECT 1 FROM outbox")) == count)
        webhook.answer = lambda _: 200
        until(lambda: sensor.workers[0].undelivered == 0)
    assert [one["time_s"] for one in webhook.taken()] == list(range(1, 151))


def age(folder, days):
    for (table,) in sql(
        folder, "SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE c.name = 'saved_at'"
    ):
        sql(folder, f"UPDATE {table} SET saved_at = {time.time() - days * DAY_S}")
    for path in folder.glob("state/clips/*"):
        os.utime(path, (time.time() - days * DAY_S,) * 2)


def run(folder, *items, outputs=(), **options):
    """One start and stop. Returns its notices."""
    notices = []
    with station(folder, *outputs, on_notice=notices.append, **options) as sensor:
        for item in items:
            sensor.publish(item)
    return notices


def dead_output():
    return output(f"http://127.0.0.1:{free_port()}")


def clip_names(folder):
    return sorted(path.stem for path in folder.glob("state/clips/*"))


def test_what_is_older_than_the_retention_is_erased_unless_it_stands_and_what_was_owed_is_told(tmp_path):
    old = track(serial="OLD1"), alert(serial="OLD1"), clip("A1"), alert(state="cleared")
    run(tmp_path, *old, alert("A2"), clip("A2"), outputs=[dead_output()])
    age(tmp_path, 29)
    run(tmp_path)
    assert (ids(tmp_path), ids(tmp_path, tracks=True), clip_names(tmp_path)) == (["A1", "A2"], ["T1"], ["A1", "A2"])
    age(tmp_path, 31)
    assert run(tmp_path) == [
        "Output webhook: 3 alert events that it never got outlived the 30 days that alerts are kept"
    ]
    assert (ids(tmp_path), ids(tmp_path, tracks=True), clip_names(tmp_path)) == (["A2"], [], ["A2"])
    assert b"OLD1" not in (tmp_path / "state/skysift.db").read_bytes()
    with Webhook() as webhook, station(tmp_path, output(webhook.url)) as sensor:
        sensor.publish(alert("A3"))
        until(webhook.taken)
        assert "Outbox of webhook: it lost 3 alert events to age or damage" in sensor.live_state.standing()[1]


def test_the_store_keeps_its_retention_until_a_site_file_gives_another(tmp_path):
    run(tmp_path, alert(), clip("A1"), alert(state="cleared"), site="[keep]\ndays = 365\n")
    age(tmp_path, 100)
    with Station(state_folder=tmp_path / "state", page=None):
        pass
    run(tmp_path, site="[keep]\nclips_mb = 50\n")
    assert (ids(tmp_path), clip_names(tmp_path)) == (["A1"], ["A1"])
    run(tmp_path, site="[keep]\ndays = 90\n")
    assert (ids(tmp_path), clip_names(tmp_path)) == ([], [])


@pytest.mark.parametrize("wrong_days", [45, -45, 30_000])
def test_a_wrong_clock_erases_nothing_and_all_expires_in_its_time(tmp_path, monkeypatch, wrong_days):
    def run_on(day, *items):
        set_clock(monkeypatch, day)
        run(tmp_path, *items, outputs=[dead_output()])
        return ids(tmp_path), clip_names(tmp_path), sql(tmp_path, "SELECT count(*) FROM outbox")[0][0]

    run_on(0, alert(), clip("A1"), alert(state="cleared"))
    everything = ["A1", "A2"], ["A1", "A2"], 4
    assert run_on(wrong_days, alert("A2"), clip("A2"), alert("A2", "cleared")) == everything
    assert [run_on(day) for day in (0, 10, 20, 29, 32)] == [everything] * 5
    run_on(40)
    assert run_on(47) == ([], [], 0)


def test_a_store_of_format_1_opens_whole_and_delivers_what_it_owed(tmp_path):
    (tmp_path / "state/clips").mkdir(parents=True)
    shutil.copy(DATA / "format-1-clip.sigmf", tmp_path / "state/clips/A3.sigmf")
    with closing(sqlite3.connect(tmp_path / "state/skysift.db")) as connection:
        connection.executescript((DATA / "format-1.sql").read_text())
    age(tmp_path, 1)
    sql(tmp_path, f"UPDATE alerts SET saved_at = {time.time() - 200 * DAY_S} WHERE id = 'A1'")  # it was told 365
    listed_then = [json.loads(line) for line in (DATA / "format-1-history.jsonl").read_text().splitlines()]

    def assert_whole():
        rows = [row | {"clip": None} for tracks in (False, True) for row in history(tmp_path / "state", tracks=tracks)]
        assert [{key: row[key] for key in old} for row, old in zip(rows, listed_then, strict=True)] == listed_then
        assert len(sql(tmp_path, "SELECT * FROM steps")) == 2

    assert_whole()
    assert sql(tmp_path, "PRAGMA user_version") == [(1,)]
    assert open_recording(tmp_path / "state/clips/A3.sigmf").sample_count == 128
    with Webhook() as refusing, Webhook() as unreached:
        outputs = output(refusing.url), output(unreached.url, name="cot")
        with station(tmp_path, *outputs) as sensor:
            assert [one.id for one in sensor.open_alerts] == ["A3", "A2"]
            sensor.publish(clip("A3"))
    assert refusing.story() == [("A2", "raised")]
    assert unreached.story() == [("A1", "raised"), ("A1", "cleared"), ("A2", "raised"), ("A3", "raised")]
    assert_whole()
    assert sql(tmp_path, "PRAGMA user_version") == [(FORMAT,)]
    frequencies_hz = [one["core:frequency"] for one in sigmf.fromfile(tmp_path / "state/clips/A3.sigmf").get_captures()]
    assert frequencies_hz == [2.402e9, 2.402e9, 2.44e9 + 1, 2.44e9 + 2]


@pytest.mark.parametrize("others", [0, 250])
def test_an_alert_that_is_raised_again_is_one_incident_that_stands_unacknowledged(tmp_path, others):
    """Even if so many came between that the station has forgotten it."""
    with station(tmp_path) as sensor:
        sensor.publish(alert(time_utc=NOON))
        sensor.acknowledge("A1")
        sensor.publish(alert(state="updated", zone="apron"))
        sensor.publish(alert(state="cleared", zone="apron"))
        for number in range(others):
            sensor.publish(alert(f"B{number}", "cleared"))
        until(lambda: (tmp_path / "state/skysift.db").exists() and len(ids(tmp_path)) == 1 + others)
        sensor.publish(alert(severity="medium", proximity="outside", zone=None))
    row = history(tmp_path / "state").rows[0]
    assert (row["id"], row["raised_utc"][:19], row["severity"]) == ("A1", "2026-05-01T12:00:00", "critical")
    assert (row["cleared_utc"], row["acknowledged_utc"], row["return_count"]) == (None, None, 1)
    assert row["zones"] == ["runway", "apron"]
    run(tmp_path, alert(state="cleared", reason="merged"))
    assert history(tmp_path / "state").rows[0]["withdrawn"] is False


JUNK = ["NULL", "'{\"event\": 1'", "CAST(x'fffe' AS TEXT)", "x'00ff'", "9e300", "-7", "'[1e99]'"]


@pytest.mark.parametrize("junk", JUNK)
def test_no_damaged_value_stops_a_start_a_delivery_or_the_history(tmp_path, junk):
    reports = [health(time_utc=datetime.now(UTC) - timedelta(seconds=ago_s)) for ago_s in (2, 1)]
    with station(tmp_path / "sound", dead_output()) as sensor:
        for item in (*reports, track("T2"), alert(), alert("A2", track="T2")):
            sensor.publish(item)
        sensor.actions.mark("snooze", "T2")
    cells = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table' AND NOT pk"
    # Delivery reads none of the two wide tables, so their columns take turns.
    turns = itertools.cycle(JUNK[2:5] if junk in JUNK[2:5] else [*JUNK[:2], *JUNK[5:]])
    chosen = [
        one for one in sql(tmp_path / "sound", cells) if one[0] not in ("summaries", "steps") or next(turns) == junk
    ]
    with Webhook() as webhook:
        for table, column in chosen:
            folder = shutil.copytree(tmp_path / "sound", tmp_path / f"{table}-{column}")
            sql(folder, f"UPDATE {table} SET {column} = {junk} WHERE rowid = (SELECT min(rowid) FROM {table})")
            for tracks in (False, True):
                history(folder / "state", tracks=tracks).write(io.StringIO(), "geojson")
            for alert_id in ("A1", None):
                with suppress(SkysiftError):
                    history(folder / "state", alert=alert_id).write(io.StringIO(), "html")
            webhook.posts.clear()
            notices = run(folder, alert("A3"), outputs=[output(webhook.url)])
            arrived = [one["id"] for one in webhook.taken()]
            assert (arrived[-2:], ids(folder)[-2:]) == (["A2", "A3"], ["A2", "A3"]), (table, column)
            assert "A1" in arrived or any("1 alert event" in notice for notice in notices), (table, column)


def test_the_history_says_what_it_could_not_read(tmp_path):
    run(tmp_path, alert(), alert("A2"))
    sql(tmp_path, "UPDATE alerts SET worst = 'x' WHERE id = 'A1'")
    listing = run_cli("history", "--state", tmp_path / "state", "--json")
    assert ([json.loads(line)["id"] for line in listing.stdout.splitlines()], listing.returncode) == (["A2"], 2)
    assert "alert A1" in listing.stderr
    assert run(tmp_path) == ["History: alert A1 is damaged in the database, and is passed over"]


def test_a_damaged_page_costs_only_its_own_rows(tmp_path):
    run(tmp_path, *(alert(f"A{number}") for number in range(100)))
    content = bytearray((path := tmp_path / "state/skysift.db").read_bytes())
    page = content.index(b'"id": "A50"') // 4096 * 4096
    content[page : page + 4096] = bytes(4096)
    path.write_bytes(content)
    assert "set aside" in run(tmp_path, alert("B"))[0]
    assert 96 < len(ids(tmp_path)) < 101


def test_text_in_the_lock_file_is_no_obstacle(tmp_path):
    run(tmp_path)
    (tmp_path / "state/lock").write_text("4242\n" * 100)
    assert (run(tmp_path, alert()), ids(tmp_path)) == ([], ["A1"])


def test_clips_are_sigmf_and_the_oldest_give_way_to_the_quota(tmp_path):
    names = ["A1", "A2", "../A3", "A4"]
    with station(tmp_path, site="[keep]\nclips_mb = 0.4\n") as sensor:
        for name in names:
            sensor.publish(alert(name))
            sensor.publish(clip(name, 100_000 if name == "A4" else 10_000))
            until(lambda name=name: name == "A4" or sensor.clips.find(name))
            time.sleep(0.02)  # file times are coarse
    paths = [row["clip"] for row in history(tmp_path / "state").rows]
    assert [path and Path(path).parent.name for path in paths] == [None, "clips", "clips", None]
    recording = sigmf.fromfile(paths[1])
    recording.validate()
    assert np.array_equal(recording.read_samples(10_000, 10_000), noise(10_000, 2))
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
    monkeypatch.setattr("skysift.live.history._AT_ONCE", 1)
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


@pytest.mark.parametrize("form", ["json", "csv", "geojson"])
def test_an_export_overwrites_only_an_export(kept, tmp_path, form):
    for earlier in ("json", "csv", "geojson"):
        for options in ({}, {"tracks": True}, {"until": "2001-01-01T00:00:00Z"}):
            history(kept / "state", **options).export(tmp_path / "export", earlier)
            history(kept / "state").export(tmp_path / "export", form)
    zone = {"type": "Feature", "geometry": {"type": "Point", "coordinates": [7, 51]}, "properties": {"id": "runway"}}
    (tmp_path / "zones.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": [zone]}))
    (tmp_path / "link.csv").symlink_to(kept / "state/skysift.db")
    os.mkfifo(tmp_path / "pipe.json")
    own = (kept / "state" / name for name in ("skysift.db", "skysift.db-journal", "lock"))
    for path in (*own, *(tmp_path / name for name in ("zones.geojson", "link.csv", "pipe.json"))):
        with pytest.raises(SkysiftError, match=r"choose another|name a file"):
            history(kept / "state").export(path, form)
    assert ids(kept) == ["A1", "A2"]


def test_a_new_site_changes_the_quota(tmp_path):
    with station(tmp_path) as sensor:
        sensor.publish(clip("A1"))
        until(lambda: sensor.clips.find("A1"))
        sensor.set_site(site_of(tmp_path, "[keep]\nclips_mb = 0\n"))
        until(lambda: not sensor.clips.find("A1"))


def test_history_reads_a_store_that_a_sensor_upgrades_meanwhile(tmp_path, monkeypatch):
    (tmp_path / "state").mkdir()
    with closing(database.connect(tmp_path / "state/skysift.db")) as sensors:
        database.upgrade(sensors, 0, 1)

        def connect_after_the_upgrade(path):
            database.upgrade(sensors, 1, database.FORMAT)
            return database.connect(path)

        monkeypatch.setattr(archive, "connect", connect_after_the_upgrade)
        assert ids(tmp_path) == []
