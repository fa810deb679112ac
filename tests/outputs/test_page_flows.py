"""What a guard does on the page, in Chromium, at a desk and on a phone."""

import hashlib
import io
import json
import re
import sqlite3
import threading
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from airfield import NOON, RUNWAY, at, site_of
from browsing import DESKTOP, PHONE, SMALL_PHONE, broken_words, opened, overprinted
from browsing import browser as browser
from flights import SITE, after, fly
from PIL import Image
from playwright.sync_api import expect
from receivers import MARKUP, PILOT, alert, health, identity, station, track, until

import skysift
from skysift import SkysiftError
from skysift.airspace.marks import Proposal
from skysift.outputs.records import RemoteHealth, recast
from skysift.outputs.store.archive import Query
from skysift.outputs.web import views
from skysift.site.site import FixedEmitter

NAMELESS = dict.fromkeys(("serial", "aircraft", "height_m", "mode", *PILOT)) | {
    "link": "ocusync",
    "reason": "no identity",
}
UNPLACED = {"latitude": None, "longitude": None}
CAMERA = NAMELESS | UNPLACED | {"link": "analog-video", "frequency_hz": 5.8e9}


@pytest.fixture(autouse=True)
def one_report_lasts(monkeypatch):
    monkeypatch.setattr("skysift.outputs.live_state.LiveState.silent_after_s", 600)


@contextmanager
def guarding(folder, site=RUNWAY, **options):
    with station(folder, site=site, **{"page": "0"} | options) as sensor:
        sensor.publish(health())
        yield sensor


def ago(seconds):
    return {"time_utc": datetime.now(UTC) - timedelta(seconds=seconds)}


def press(page, name, within="body"):
    page.locator(within).get_by_role("button", name=name, exact=True).click()


def seen(sensor):
    return {one.latest.id for one in sensor.live_state.open_incidents() if one.acknowledged_utc}


def test_the_banner_leads_with_what_is_new_and_a_press_acknowledges_only_that(tmp_path, browser):
    with guarding(tmp_path) as sensor, opened(browser, sensor.page_url, PHONE) as page:
        sensor.publish(alert())
        page.get_by_label("Your name").fill("Ana")
        press(page, "Acknowledge", "#banner")
        until(lambda: seen(sensor))
        sensor.publish(alert("A2", track="T2", serial="SECOND", severity="high", proximity="approaching"))
        sensor.publish(alert("A3", track="T3", serial="THIRD", severity="medium", proximity="unknown", zone=None))
        expect(page.locator("#banner")).to_contain_text(
            re.compile(r"approaching runway.*SECOND.*2 more alerts, 1 new", re.S)
        )
        press(page, "Acknowledge", "#banner")
        expect(page.locator("#note")).to_contain_text("THIRD")
        assert seen(sensor) == {"A1", "A2"}

        press(page, "Add a note or outcome")
        page.get_by_label("Note").fill(MARKUP)
        page.locator("#sheet").get_by_label("Outcome").select_option("false alarm")
        page.get_by_label("Keep it from erasure").check()
        press(page, "Acknowledge", "#banner")  # an open form is in nobody's way
        press(page, "Close")
        press(page, "Save")
        expect(page.locator("#alerts [data-key=A2]")).to_contain_text("acknowledged by Anafalse alarmkept")
        expect(page.locator("#headline")).to_have_text("Drone inside runway")
        page.get_by_role("link", name="Marks").click()
        expect(page.locator("#log")).to_contain_text('Note by Ana. Outcome: false alarm. “<img src=x onerror="window')


def test_an_alert_that_got_worse_while_the_press_was_on_its_way_is_not_acknowledged(tmp_path):
    with guarding(tmp_path, page=None) as sensor:
        sensor.publish(alert(severity="medium"))
        offer = views.live(sensor)["banner"]["alert"]
        sensor.publish(alert(state="updated"))
        with pytest.raises(SkysiftError, match="just changed"):
            sensor.actions.acknowledge("A1", by="Ana", edition=offer["edition"])
        assert views.live(sensor)["banner"]["sounds"]


def test_a_fault_stays_in_view_under_an_alert_on_a_small_scrolled_phone(tmp_path, browser):
    with guarding(tmp_path) as sensor, opened(browser, sensor.page_url, SMALL_PHONE) as page:
        for number in range(5):
            said = {"serial": f"1581F5FHD23AB00D{number:04}", **at(100 + 20 * number, 200), **ago(19)}
            sensor.publish(track(f"T{number}", **said))
            sensor.publish(alert(f"A{number}", track=f"T{number}", zone="Runway 09L/27R and its approaches", **said))
        sensor.publish(health("stalled"))
        expect(page.locator("#fault")).to_contain_text("radio: It is stalled")
        expect(page.locator("#note")).to_contain_text(re.compile(r"position \d\d s old"))
        expect(page.locator("#map .aircraft.stale")).to_have_count(5)
        assert (page.locator("#map .label").count() > 2, overprinted(page, "#map .label")) == (True, [])
        page.mouse.wheel(0, 900)
        until(lambda: page.evaluate("scrollY") > 500)
        for part in ("h1", "#acknowledge", "#fault"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
        assert page.locator("header").bounding_box()["height"] < 0.28 * SMALL_PHONE[1]


def test_after_a_restart_a_position_is_the_last_one_stored_and_shows_its_age(tmp_path):
    with guarding(tmp_path, page=None) as sensor:
        for event in (track(**ago(100)), alert(**ago(100)), identity(**at(0, 400), **ago(40))):
            sensor.publish(event)
    with guarding(tmp_path, page=None) as sensor:
        live = views.live(sensor)
    assert re.search(r"position 4\d s old · 400 m on 000°", live["banner"]["note"])
    assert live["tracks"][0]["drawn"][0]["place"] == pytest.approx(tuple(at(0, 400).values()))


def test_a_new_verdict_does_not_make_an_old_position_look_fresh(tmp_path):
    with guarding(tmp_path, page=None) as sensor:
        sensor.publish(track(**ago(30)))
        sensor.publish(track(state="updated", reason="out of time"))
        assert views.live(sensor)["tracks"][0]["drawn"][0]["age_s"] > 29


def test_a_failed_press_says_so_and_a_changed_token_is_not_a_lost_sensor(tmp_path, browser):
    tokens = "0123456789abcdef", "fedcba9876543210"
    first = guarding(tmp_path, token=tokens[0])
    sensor = first.__enter__()
    sensor.publish(alert())
    with opened(browser, sensor.page_url, http_credentials={"username": "tower", "password": tokens[0]}) as page:
        page.route("**/api/acknowledge*", lambda route: route.abort())
        press(page, "Acknowledge", "#banner")
        expect(page.locator("#toast")).to_contain_text("Not acknowledged. The sensor did not answer.")
        first.__exit__(None, None, None)
        with guarding(tmp_path, page=sensor.page_url, token=tokens[1]):
            expect(page.locator("#banner")).to_contain_text(re.compile("token has changed.*Drone inside runway", re.S))
            expect(page.get_by_role("button", name="Sign in again")).to_be_visible()


def test_the_map_zooms_on_the_drone_pans_and_shows_sensors_errors_and_bearings(tmp_path, browser):
    def remote(name, state, **place):
        return recast(health(state, sensor_id=name, source=name), RemoteHealth, **place)

    with station(tmp_path, site=RUNWAY) as earlier:  # this run never hears where the dead sensor is
        for seconds in (2, 1):
            earlier.publish(recast(remote("west", "ok", **at(-900)), RemoteHealth, **ago(seconds)))
    with station(tmp_path, site=RUNWAY, page="0") as sensor, opened(browser, sensor.page_url) as page:
        aside = NAMELESS | UNPLACED | {"bearing_deg": 40.0, "mirror_bearing_deg": 140.0, "sensor_id": "north"}
        measured = NAMELESS | at(800, -600) | {"position_source": "tdoa", "position_error_m": 50.0}
        part = track("T3", part_of="T1", **NAMELESS | UNPLACED)
        for event in (remote("north", "ok", **at(0, 700)), remote("west", "lost"), track(**measured), part):
            sensor.publish(event)
        for event in (alert(**measured), track("T2", **aside)):
            sensor.publish(event)
        labels, drone = page.locator("#map .label"), page.locator("#map .aircraft")
        expect(labels.filter(has_text="west: lost")).to_be_visible()
        expect(labels.filter(has_text="040° or 140°")).to_be_visible()
        shapes = (".mark.sensor.calm", ".mark.sensor.deaf", ".error", ".bearing")
        assert [page.locator(f"#map {shape}").count() for shape in shapes] == [1, 1, 1, 2]
        expect(page.locator("#tracks > *")).to_have_count(2)
        expect(page.locator("#tracks")).to_contain_text("± 50 m, measured by time differences")
        expect(page.locator("#waterfall-panel")).to_be_hidden()
        assert page.locator("#map").bounding_box()["width"] > 0.65 * DESKTOP[0]

        for _ in range(4):
            press(page, "Zoom in", "#map")
        expect(drone).to_be_in_viewport()
        page.mouse.move(900, 300)
        page.mouse.down()
        page.mouse.move(20, 300, steps=4)
        page.mouse.up()
        expect(drone).not_to_be_in_viewport()
        expect(labels.filter(has_text="← DJI OcuSync video")).to_be_visible()
        press(page, "Fit")
        expect(drone).to_be_in_viewport()


def test_a_take_off_point_does_not_hide_a_sensors_fault(tmp_path, browser):
    with guarding(tmp_path) as sensor, opened(browser, sensor.page_url) as page:
        sensor.publish(track(home_latitude=50.99999, home_longitude=7.0))
        sensor.publish(health("stalled"))
        marks = [page.locator(f"#map .mark.{name}") for name in ("home", "sensor.deaf")]
        home, deaf = (one.evaluate("(mark) => Number(mark.style.zIndex)") for one in marks)
        assert deaf > home


def test_rough_positions_are_never_joined_into_a_flight(tmp_path, browser):
    """Signal levels put it on the runway, give or take 2 km, before and after time differences put it 900 m north."""
    fixes = [(-800, 0, 2000.0), (0, 900, 20.0), (100, 900, 20.0), (800, 0, 2000.0)]
    with guarding(tmp_path, SITE) as sensor, opened(browser, sensor.page_url) as page:
        for second, (east_m, north_m, error_m) in enumerate(fixes):
            how = {"position_source": "levels" if error_m > 200 else "tdoa", "position_error_m": error_m}
            said = NAMELESS | at(east_m, north_m) | how | ago(20 - 2 * second) | {"range_m": 800.0, "bearing_deg": 90.0}
            sensor.publish(track(state="updated" if second else "new", end_s=2.0 * second, **said))
            sensor.publish(alert(state="updated" if second else "raised", proximity="unknown", zone=None, **said))
        expect(page.locator("#note")).to_contain_text("placed only to ± 2,000 m")
        expect(page.locator("#note")).not_to_contain_text("800 m on")
        corners = "(line) => line.getAttribute('d').split('L').length"
        assert page.locator("#map .trail").evaluate(corners) == 2
        page.locator("#alerts .name").click()
        expect(page.locator("#incident-story")).to_contain_text(re.compile(r"Last good position51\.00809, 7\.00142"))
        assert [page.locator(f"#replay-map {line}").evaluate(corners) for line in (".trail", ".whole")] == [2, 2]
        kml, report = (sensor.export(form, Query(), "A1") for form in ("kml", "html"))
        assert (kml.count("<when>"), "Not shown: 2 rough positions" in report) == (2, True)
        assert len(sensor.archive().paths(["A1"])["A1"]) == 2


def picture():
    Image.new("RGB", (256, 256), "green").save(png := io.BytesIO(), "PNG")
    return png.getvalue()


@contextmanager
def tile_server():
    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(picture())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=partial(server.serve_forever, 0.02), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def write_maps(folder):
    (folder / "plan.png").write_bytes(picture())
    line = {"type": "LineString", "coordinates": [[6.99, 51.0], [7.01, 51.001]]}
    features = [{"type": "Feature", "geometry": line, "properties": {"name": MARKUP}}]
    (folder / "roads.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    with closing(sqlite3.connect(folder / "town.mbtiles")) as file, file:
        file.executescript(
            "CREATE TABLE metadata (name, value); CREATE TABLE tiles (zoom_level, tile_column, tile_row, tile_data)"
        )
        file.execute("INSERT INTO tiles VALUES (12, 2127, ?, ?)", [4095 - 1371, picture()])  # it holds 51° N, 7° E


@pytest.mark.parametrize(
    "entry",
    [
        'tiles = "{}"',
        'file = "town.mbtiles"',
        'file = "plan.png"\ncorners = [[50.99, 6.98], [51.01, 7.02]]',
        'file = "roads.geojson"',
    ],
)
def test_a_base_map_is_drawn_from_a_tile_address_or_a_local_file(tmp_path, browser, entry):
    write_maps(tmp_path)
    with tile_server() as tiles:
        site = f"{RUNWAY}[map]\n{entry.format(tiles + '{z}/{x}/{y}.png')}\nattribution = {json.dumps(MARKUP)}\n"
        with (
            guarding(tmp_path, site) as sensor,
            opened(browser, sensor.page_url, others=[tiles] * ("tiles =" in entry)) as page,
        ):
            is_drawn = "(all) => all.some((one) => one.naturalWidth || one.getTotalLength?.() > 100)"
            until(lambda: page.locator("#map img, #map .base-shape").evaluate_all(is_drawn))
            expect(page.locator("#map .caption")).to_contain_text("<img src=x")


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("", "either tiles or file"),
        ('tiles = "http://127.0.0.1:1/tile.png"', "an address like"),
        ('tiles = "http://127.0.0.1:1; script-src */{z}/{x}/{y}"', "an address like"),
        ('file = "absent.png"', "no such file"),
        ('file = "plan.png"', "needs corners"),
        ('file = "plan.png"\ncorners = [[51.01, 6.98], [50.99, 7.02]]', "swap or correct"),
        ('file = "site.toml"', "not a map"),
    ],
)
def test_a_wrong_base_map_is_refused_with_its_cause(tmp_path, entry, cause):
    write_maps(tmp_path)
    with pytest.raises(SkysiftError, match=rf"\[map\].*{cause}"):
        site_of(tmp_path, f"[map]\n{entry}\n")


def test_marks_are_logged_kept_across_a_restart_and_undone(tmp_path, browser, monkeypatch):
    nuisance = FixedEmitter("", 5.74e9, 8e6, "analog-video", 20.0)
    proposals = [
        Proposal(key, "analog-video", hz, "Steady for a day", nuisance, "local")
        for key, hz in (("a", 5.74e9), ("b", 5.9e9))
    ]
    monkeypatch.setattr("skysift.airspace.marks.Marks.proposals", lambda _: proposals)
    with guarding(tmp_path) as sensor, opened(browser, sensor.page_url, PHONE) as page:
        sensor.publish(track(snr_db=20.0, offset_hz=0.0, bandwidth_hz=8e6, span_hz=8e6, **CAMERA))
        sensor.publish(alert(**CAMERA))
        press(page, "Fixed", "#tracks")
        page.locator("#sheet").get_by_label("Your name").fill("Ana")
        page.get_by_label("What it is").fill("CCTV <b>gate</b> 4")
        press(page, "Mark as fixed", "#sheet")
        until(lambda: sensor.marks.current)
        page.get_by_role("link", name="Marks2").click()
        press(page, "Not fixed", "[data-key=b]")
        expect(page.locator("#proposals > *")).to_have_count(1)
        marked = sensor.marks.current
    with guarding(tmp_path) as sensor, opened(browser, f"{sensor.page_url}#marks") as page:
        assert (sensor.marks.current, marked[0].nuisance.snr_db, seen(sensor)) == (marked, 20, {"A1"})
        expect(page.locator("#in-force")).to_contain_text("CCTV <b>gate</b> 4: Analog FPV video at 5800.0 MHz")
        press(page, "Undo", f"#in-force [data-key='{marked[0].id}']")
        expect(page.locator("#log > *").first).to_contain_text("Undone. Marked as fixed: Analog FPV video")
        press(page, "Mark as fixed", "#proposals")
        press(page, "Mark as fixed", "#sheet")
        until(lambda: sensor.marks.current)
    with guarding(tmp_path, page=None) as sensor:
        assert [mark.nuisance for mark in sensor.marks.current] == [nuisance]
    with guarding(tmp_path, page=None, exercise=True) as drill:
        assert drill.marks.current == ()


def test_a_snooze_is_silent_and_in_view_and_its_end_is_logged_and_sounds(tmp_path):
    with guarding(tmp_path, page=None) as sensor:
        sensor.publish(track())
        sensor.publish(alert())
        sensor.actions.mark("snooze", "T1", by="Ana", for_s=0.01)
        sensor.publish(alert(state="updated", mark="snooze"))
        banner = views.live(sensor)["banner"]
        assert (banner["headline"], banner["mood"], banner["sounds"]) == (
            "Snoozed: drone inside runway",
            "doubt",
            False,
        )
        until(lambda: not sensor.actions.in_force())
        assert sensor.actions.log()[0].words == "Ended. Snoozed: DJI Mini 2 SERIAL1. Its time ran out"
        sensor.publish(alert(state="updated"))
        assert views.live(sensor)["banner"]["sounds"]


@pytest.mark.parametrize("size", [DESKTOP, SMALL_PHONE])
def test_an_incident_is_found_replayed_and_handed_over(tmp_path, browser, size):
    with guarding(tmp_path, SITE) as sensor:
        for number, serial in enumerate(("SERIAL1", MARKUP, "SERIAL3"), 1):
            fly(sensor, number, NOON + timedelta(days=number), serial)
        for second in range(3):  # each band that was watched is a column of the period's report
            sensor.publish(health(source="wideband", watched_hz=((2.4e9, 6e9),), **after(second, NOON + timedelta(4))))
        until(lambda: sensor.clips.find("A3"))
        with opened(browser, f"{sensor.page_url}#history", size) as page:
            expect(page.locator("#found")).to_have_text("3 incidents")
            page.get_by_label("From").fill("2026-05-02T14:02")  # local time, so it is just after the first
            page.get_by_label("Zone", exact=True).fill("runway")
            expect(page.locator("#found")).to_have_text("2 incidents")
            page.get_by_label("Serial or other id").fill("onerror")
            expect(page.locator("#found")).to_have_text("1 incident")
            page.locator("#results a").click()
            page.get_by_text("Entered runway").click()
            expect(page.locator("#replay-words")).to_contain_text("14:00:10 local, 12:00:10 UTC · 51.00000, 6.98575")
            assert page.locator("#replay-map").bounding_box()["width"] > 0.5 * size[0]
            before = page.locator("#replay-map .aircraft").bounding_box()["x"]
            page.get_by_label("Speed").select_option("20")
            press(page, "Play")
            expect(page.locator("#replay-words")).to_contain_text("14:01:00 local")
            assert page.locator("#replay-map .aircraft").bounding_box()["x"] > before + 30
            press(page, "Keep from erasure")
            expect(page.get_by_role("button", name="Release")).to_be_visible()
            with page.expect_download() as download:
                page.get_by_role("link", name="Save the report").click()
            download.value.save_as(saved := tmp_path / download.value.suggested_filename)
        checksum = hashlib.sha256(sensor.clips.find("A2").read_bytes()).hexdigest()
        for url, text in ((saved.as_uri(), checksum), (f"{sensor.page_url}api/report?view=1", "3 incidents")):
            with opened(browser, url, size) as page:
                expect(page.locator("body")).to_contain_text(text)
                assert overprinted(page, ".chart .plot span") == []
                assert broken_words(page, "td") == []
                assert page.locator("img").evaluate_all("(all) => all.length && all.every((one) => one.naturalWidth)")
    assert (saved.name, skysift.history(tmp_path / "state", kept=True).rows[0]["id"]) == ("incident-A2.html", "A2")


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("acknowledge", b'{"id": "A1", "outcome": "vanished"}', 400),
        ("acknowledge", b"[" * 5000, 400),
        ("acknowledge", b" " * 70_000, 413),
        ("acknowledge", b'{"id": "\\ud800"}', 404),
        ("mark", b'{"id": "T1", "kind": "fixed"}', 400),
        ("mark", b'{"id": "T1", "minutes": NaN}', 400),
        ("undo", b'{"id": "x"}', 400),
        ("search?since=noon", None, 400),
        ("search?since=0001-01-01T00:00", None, 400),
        ("search?skipped=-1", None, 400),
        ("report?id=A9", None, 404),
        ("report?form=exe", None, 400),
        ("map/99999999999/1/1", None, 404),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_request_is_refused_and_changes_nothing(shared_sensor, path, body, status):
    with pytest.raises(HTTPError) as refusal:
        urlopen(Request(f"{shared_sensor.page_url}api/{path}", body))
    assert (refusal.value.code, shared_sensor.actions.log()) == (status, [])


@pytest.fixture(scope="module")
def shared_sensor(tmp_path_factory):
    with guarding(tmp_path_factory.mktemp("page")) as sensor:
        sensor.publish(track())
        sensor.publish(alert())
        yield sensor
