"""An incident afterwards: who did what, what is kept, and the reports of one incident and of a period."""

import hashlib
import html
import io
import json
import re
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import pytest
from airfield import NOON, RUNWAY, SENSOR, site_of
from flights import ISM, SITE, after, fly
from hypothesis import given
from hypothesis import strategies as st
from receivers import MARKUP, PILOT, alert, health, set_clock, station, track, until
from support import ROOT, run_cli

import skysift
from skysift import SkysiftError
from skysift.outputs.report.coverage import coverage
from skysift.outputs.store import retention
from skysift.outputs.store.archive import Query
from skysift.outputs.store.health import HealthLog, HealthSpan

KML = {"": "http://www.opengis.net/kml/2.2", "gx": "http://www.google.com/kml/ext/2.2"}


def written(folder, form, **options):
    skysift.history(folder / "state", **options).write(text := io.StringIO(), form)
    return text.getvalue()


def words(page):
    """The text of a page, with a bar between its cells."""
    page = re.sub(r"</t[dh]>|</d[td]>", " | ", page.partition("<body>")[2])
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


@pytest.fixture(scope="module")
def handled(tmp_path_factory):
    with station(folder := tmp_path_factory.mktemp("handled"), site=SITE) as sensor:
        fly(sensor)
        sensor.acknowledge("A1", by="Ana")
        sensor.acknowledge("A1", by="Ben", note=f"Patrol sent.\n{MARKUP}\u202e", outcome="reported to police")
        fly(sensor, 2, NOON + timedelta(days=1, hours=11))
        fly(sensor, 3, NOON + timedelta(days=1), serial="OTHER")
        sensor.publish(alert("drill", "cleared", exercise=True, zone="apron", **after(100)))
    return folder


def test_the_report_tells_the_whole_incident_in_utc_and_local_time(handled, tmp_path):
    done = run_cli("history", "--state", handled / "state", "--alert", "A1", "-o", tmp_path / "incident.html")
    page = (tmp_path / "incident.html").read_text()
    assert (done.returncode, done.stderr) == (0, f"Wrote {tmp_path / 'incident.html'}\n")
    for expected in (
        "First heard | 2026-05-01 12:00:00 UTC (2026-05-01 14:00:00 +02:00 local)",
        "Last heard | 2026-05-01 12:01:00 UTC",
        "12:00:00 | 2026-05-01 14:00:00 +02:00 | Found inside town",
        "14:00:10 +02:00 | Entered runway",
        "14:00:50 +02:00 | Left runway",
        "Last heard, still inside town",
        "Greatest height | 120 m, at 2026-05-01 12:00:20 UTC",
        "Pilot | 51.01235, 7.05432",
        "Acknowledged by Ana",
        "Note by Ben. Outcome: reported to police. “Patrol sent. <img src=x",
        "local radio was not working for 8 s of it (stalled)",
        f"SHA-256 | {hashlib.sha256((handled / 'state/clips/A1.sigmf').read_bytes()).hexdigest()}",
        "12:00:20 | 14:00:20 | 51.00000, 6.99288 | 120 m",
    ):
        assert expected in words(page)
    assert "Left town" not in page
    assert not re.search("<img src=x|<script|\x1b|\u202e", page)
    assert all(one.startswith("data:image/") for one in re.findall(r'<\w+ [^<>]*(?:src|href)="([^"]*)', page))


def test_kml_and_geojson_paths_have_times_and_heights(handled):
    document = ElementTree.fromstring(written(handled, "kml", alert="A1"))
    moments = [one.text for one in document.iterfind(".//gx:Track/when", KML)]
    heights_m = [float(one.text.split()[2]) for one in document.iterfind(".//gx:coord", KML)]
    assert (moments[0], moments[-1]) == ("2026-05-01T12:00:00.000000Z", "2026-05-01T12:01:00.300000Z")
    assert moments[heights_m.index(120)] == "2026-05-01T12:00:20.300000Z"
    assert {"Pilot", "runway", "Sensor"} <= {one.text for one in document.iterfind(".//Placemark/name", KML)}
    path = json.loads(written(handled, "geojson", alert="A1"))["features"][1]
    assert (path["properties"]["times"], path["properties"]["heights_m"]) == (moments, heights_m)
    assert len(path["geometry"]["coordinates"]) == len(moments)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"zone": "RUNWAY"}, ["A1", "A3", "A2"]),
        ({"zone": "town", "serial": " rial1"}, ["A1", "A2"]),
        ({"serial": "%"}, []),
        ({"outcome": "reported to police"}, ["A1"]),
        ({"since": "2026-05-02T14:01:00+02:00", "until": "2026-05-02T20:00:00Z"}, ["A3"]),
    ],
)
def test_incidents_are_found_by_time_zone_serial_and_outcome(handled, options, expected):
    assert [row["id"] for row in skysift.history(handled / "state", **options)] == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"alert": "A9"}, "there is no alert 'A9'"),
        ({"alert": "\udce9"}, "there is no alert"),
        ({"alert": "A1", "zone": "town"}, "names one incident"),
        ({"tracks": True, "serial": "X"}, "only times select tracks"),
        ({"outcome": "gone"}, "false alarm"),
        ({"since": "1900-01-01T00:00:00Z"}, "up to ten years"),
        ({"since": "2999-01-01T00:00:00Z"}, "has not begun"),
    ],
)
def test_a_request_that_cannot_be_met_names_its_cause(handled, options, cause):
    with pytest.raises(SkysiftError, match=cause):
        written(handled, "html", **options)


def test_a_report_replaces_only_an_earlier_one(handled, tmp_path):
    for form in ("html", "kml", "html"):
        skysift.history(handled / "state", alert="A1").export(tmp_path / "report", form)
    (tmp_path / "report").write_text("<!doctype html><p>The officer's own notes")
    with pytest.raises(SkysiftError, match="choose another name"):
        skysift.history(handled / "state", alert="A1").export(tmp_path / "report", "html")


def test_a_periods_report_counts_by_local_day_and_hour(handled):
    text = words(written(handled, "html", since="2026-05-01T00:00:00+02:00", until="2026-05-04T00:00:00+02:00"))
    for expected in (
        "3 incidents, 3 inside a zone",
        "Not counted | 1 exercise",
        "Fri 2026-05-01 | 1 | 0.0% | Sat 2026-05-02 | 1 | 0.0% | Sun 2026-05-03 | 1 |",
        "01:00 | 1 |",
        "14:00 | 2 |",
        "runway | 3 |",
        "none given | 2 | reported to police | 1 |",
        "SERIAL1 | DJI Mini 2 | 2 | 2026-05-01 14:00 | 2026-05-03 01:00 |",
        "Other incident Returning aircraft",
    ):
        assert expected in text
    assert "OTHER" not in text


def test_the_share_watched_leaves_out_faults_lost_samples_and_time_switched_off(tmp_path):
    """Of 1,000 s, it is off for 200, stalled for 100, and loses 50 of samples. It sweeps half of the band."""
    half = (2400e6, 2441.75e6)
    for seconds in (range(401), range(600, 1001)):
        with station(tmp_path) as sensor:
            for second in seconds:
                state, gap_s = "stalled" if 100 < second <= 200 else "ok", 100 * (second > 200) + 50 * (second > 900)
                sensor.publish(health(state, watched_hz=(half,), duty=0.2, gap_s=gap_s, **after(second)))
    text = words(written(tmp_path, "html", since=NOON, until=NOON + timedelta(seconds=1000)))
    assert "2400\N{EN DASH}2483.5 MHz | 32.5% | 6.5% |" in text
    assert re.search(r"of which 2400.2441.8 MHz \| 65.0% \| 13.0% \| of which 2441.8.2483.5 MHz \| 0.0%", text)
    assert "5725\N{EN DASH}5850 MHz | 0.0%" in text
    assert "local radio | 65.0% | samples lost 50 s, stalled 1 min 40 s, not running 3 min 20 s" in text
    assert re.search("1 min 40 s: stalled .* 3 min 20 s: not running", text)


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 20), st.integers(0, 7), st.integers(1, 8)), max_size=6))
def test_overlapping_radios_count_once(radios):
    spans = [
        HealthSpan(
            "s", "r", start, start + length, "ok", watched_hz=((2400e6 + 5e6 * low, 2400e6 + 5e6 * (low + width)),)
        )
        for start, length, low, width in radios
    ]
    cells = {
        (second, channel)
        for start, length, low, width in radios
        for second in range(max(5, start), min(35, start + length))
        for channel in range(low, low + width)
    }
    covered = coverage(spans, [5, 12, 13, 35])
    assert covered.share(ISM, covered.watched_s) == pytest.approx(len(cells) * 5 / 83.5 / 30)


@given(st.lists(st.tuples(st.sampled_from([1, 2, 400]), st.sampled_from(["ok", "shedding", "lost"])), max_size=30))
def test_spans_hold_exactly_the_time_between_reports(reports):
    log, second, spans = HealthLog(), 0, []
    for step_s, state in [(0, "ok"), *reports]:
        spans.append(log.add(health(state, **after(second := second + step_s))))
    working = (one for one in (*filter(None, spans), *log.open_spans()) if one.state == "ok")
    expected_s = sum(step_s for step_s, state in reports if step_s < 400 and state != "lost")
    assert sum(one.until_at - one.from_at for one in working) == expected_s


def live_on(monkeypatch, folder, *days):
    """A leap of the clock counts a week after it."""
    for day in days:
        for later in (0, 8):
            set_clock(monkeypatch, day + later)
            with station(folder, site=SITE):
                pass
    return {row["id"]: row for row in skysift.history(folder / "state")}


def test_personal_data_goes_after_a_month_and_the_counts_after_a_year_unless_it_is_kept(tmp_path, monkeypatch):
    with station(tmp_path, site=SITE) as sensor:
        fly(sensor, 1, serial="KEPT1")
        fly(sensor, 2, NOON + timedelta(hours=5), serial="GONE2")
        sensor.acknowledge("A1", by="Ana", note="kept note")
        sensor.acknowledge("A2", by="Secret Name", note="secret note", outcome="false alarm")
        sensor.actions.keep("A1", by="Ana")
    whole = words(written(tmp_path, "html", alert="A1")).partition("Made by")[0]

    rows = live_on(monkeypatch, tmp_path, 31)
    assert [rows["A2"][name] for name in ("erased", "outcome", "zones")] == [True, "false alarm", ["town", "runway"]]
    assert not any(rows["A2"][name] for name in ("serial", "latitude", "clip", "log", "acknowledged_by", *PILOT))
    assert not re.search(b"(?i)GONE2|secret", (tmp_path / "state/skysift.db").read_bytes())
    with closing(sqlite3.connect(tmp_path / "state/skysift.db")) as connection:
        assert connection.execute("SELECT DISTINCT track FROM steps").fetchall() == [("T1",)]
    assert "only this summary is left" in written(tmp_path, "html", alert="A2")
    assert "false alarm | 1 |" in words(written(tmp_path, "html"))

    assert list(live_on(monkeypatch, tmp_path, 350)) == ["A1", "A2"]
    assert list(live_on(monkeypatch, tmp_path, 370)) == ["A1"]
    assert words(written(tmp_path, "html", alert="A1")).partition("Made by")[0] == whole

    monkeypatch.setattr("skysift.live.history.time", retention.time)
    skysift.history(tmp_path / "state", alert="A1").keep(is_kept=False)
    with station(tmp_path, site=SITE):  # there is a day in which to think again
        assert skysift.history(tmp_path / "state").rows[0]["serial"] == "KEPT1"
    assert (live_on(monkeypatch, tmp_path, 380, 400), list(tmp_path.glob("state/clips/*"))) == ({}, [])


def test_a_kept_clip_outlasts_the_quota_and_the_command_keeps_while_a_station_runs(tmp_path):
    with station(tmp_path) as sensor:
        for number in (1, 2):
            fly(sensor, number)
        until(lambda: sensor.clips.find("A2"))
        shown = run_cli("history", "--state", tmp_path / "state", "--alert", "A1", "--keep", "--by", "Ana").stdout
        sensor.set_site(site_of(tmp_path, "[keep]\nclips_mb = 0\n"))
        until(lambda: not sensor.clips.find("A2"))
        assert sensor.clips.find("A1")
    assert re.search(r"Kept from erasure +Yes.*Entered runway.*Kept from erasure by Ana", shown, re.DOTALL)


def test_an_incident_that_the_station_has_forgotten_can_be_acknowledged(tmp_path, monkeypatch):
    monkeypatch.setattr("skysift.outputs.live_state.MOST_PAST_INCIDENTS", 1)
    with station(tmp_path) as sensor:
        for event in (alert(), alert(state="cleared"), alert("A2", "cleared")):
            sensor.publish(event)
        assert sensor.acknowledge("A1", by="Ana", outcome="nothing found")
        with pytest.raises(SkysiftError, match="shorten it"):
            sensor.acknowledge("A1", note="x" * 5000)
    row = skysift.history(tmp_path / "state").rows[0]
    assert (bool(row["acknowledged_utc"]), row["acknowledged_by"], row["outcome"]) == (True, "Ana", "nothing found")


def test_a_report_shows_the_zones_as_they_were(tmp_path):
    with station(tmp_path, site=SITE) as sensor:
        fly(sensor)
        sensor.archive()
        sensor.set_site(site_of(tmp_path, SITE.replace("runway", "apron")))
        fly(sensor, 2)
    assert [("<name>apron" in written(tmp_path, "kml", alert=one)) for one in ("A1", "A2")] == [False, True]


def test_a_store_of_format_1_gives_reports_before_and_after_its_upgrade(tmp_path):
    (tmp_path / "state/clips").mkdir(parents=True)
    shutil.copy(ROOT / "tests/data/format-1-clip.sigmf", tmp_path / "state/clips/A3.sigmf")
    with closing(sqlite3.connect(path := tmp_path / "state/skysift.db")) as connection, connection:
        connection.executescript((ROOT / "tests/data/format-1.sql").read_text())
        for table in ("alerts", "tracks", "steps", "outbox"):
            connection.execute(f"UPDATE {table} SET saved_at = ?", [time.time()])
    original, site = path.read_bytes(), site_of(tmp_path, f'time_zone = "UTC"\n{RUNWAY}')

    def reports():
        pages = (written(tmp_path, "html", alert=one, site=site) for one in ("A1", "A2", "A3"))
        return [words(page).partition("Made by")[0] for page in pages]

    before = reports()
    assert "12:00:00 +00:00 | Found inside runway" in before[0]
    assert ("12:00:02 | 51.00000, 7.00427" in before[0], "No health was stored" in before[0]) == (True, True)
    assert ("Acknowledged |" in before[2], "SHA-256" in before[2]) == (True, True)
    assert [row["id"] for row in skysift.history(tmp_path / "state", zone="runway", serial="SERIAL1")] == ["A1"]
    assert path.read_bytes() == original
    with station(tmp_path, site=SENSOR):
        pass
    assert (reports(), path.read_bytes() != original) == (before, True)


def test_last_heard_is_not_when_a_silent_track_was_ended(tmp_path):
    """A link with no identity has no event between its first and its last."""
    start, unplaced = datetime.now(UTC), dict.fromkeys(("latitude", "longitude", "height_m", "serial"))
    with station(tmp_path) as sensor:
        sensor.publish(track(start_s=100.0, end_s=100.5, **after(0, start), **unplaced))
        sensor.publish(alert(**after(0, start), **unplaced))
        sensor.live_state.refresh([track(state="updated", start_s=100.0, end_s=120.0, **after(21, start), **unplaced)])
        assert "Heard for | 20 s" in words(sensor.export("html", Query(), "A1"))
        sensor.publish(track(state="ended", start_s=100.0, end_s=130.0, **after(45, start), **unplaced))
    assert skysift.history(tmp_path / "state").story("A1").facts["Heard for"] == "30 s"
