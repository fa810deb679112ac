"""The page in Chromium, and what its server lets in."""

import base64
import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from airfield import RUNWAY, at, burst, site_of
from browsing import browser as browser
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families
from receivers import MARKUP, alert, fetch, free_port, health, identity, output, station, track, until
from support import ROOT, noise, program

from skysift import SkysiftError
from skysift.core.clips import Clip, Excerpt
from skysift.core.pictures import Boxes, Waterfall
from skysift.outputs.web import views

TOKEN = "0123456789abcdef"
NOTE_TONES = """
window.tones = [];
const start = OscillatorNode.prototype.start;
OscillatorNode.prototype.start = function (...when) { tones.push(this.frequency.value); start.apply(this, when); };
"""
REDDISH_COLUMNS = """() => {
  const canvas = document.getElementById("waterfall");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const found = [];
  for (let at = 0; at < data.length; at += 4)
    if (data[at] > 200 && data[at + 1] < 130 && data[at + 3]) found.push((at / 4) % canvas.width / canvas.width);
  return found.length && [Math.min(...found), Math.max(...found)];
}"""


@contextmanager
def radio(sensor):
    """It reports `state`, and hears a drone's video in the top quarter of its band."""
    stop, power = threading.Event(), np.ones((64, 256), np.float32)
    power[:, 194:232] = 100
    stop.state = "ok"

    def run():
        while not stop.wait(0.05):
            sensor.publish(health(stop.state))
            sensor.publish(Waterfall(0.0, 1e-4, power, 2.44e9, 60e6, "radio"))
            sensor.publish(Boxes([burst("ocusync", 0.001, offset_hz=20e6)], "radio"))

    (thread := threading.Thread(target=run)).start()
    try:
        yield stop
    finally:
        stop.set()
        thread.join()


def test_an_operator_sees_hears_and_acknowledges_a_drone_and_then_a_fault(tmp_path, browser):
    context = browser.new_context(http_credentials={"username": "tower", "password": TOKEN})
    page, errors, urls = context.new_page(), [], []
    page.add_init_script(NOTE_TONES)
    page.on("pageerror", lambda error: errors.append(error))
    context.on("request", lambda request: urls.append(request.url))
    headline = page.locator("#headline")

    def tones_from_now():
        page.evaluate("tones.length = 0")
        return until(lambda: page.evaluate("tones"))

    with station(tmp_path, site=RUNWAY, page="0", token=TOKEN) as sensor, radio(sensor) as receiver:
        page.goto(sensor.page_url)
        expect(headline).to_have_text("No alerts")
        headline.click()
        expect(page.locator("#sound")).to_have_text("Test the sound")
        assert page.evaluate("tones") == []
        assert until(lambda: page.evaluate(REDDISH_COLUMNS)) == pytest.approx([45.5 / 60, 54.5 / 60], abs=0.01)

        said = {"serial": MARKUP, "aircraft": None}
        sensor.publish(track(**said, evidence=(MARKUP,)))
        sensor.publish(alert(MARKUP, **said))
        sensor.publish(identity(**at(0, 400), height_m=55.0))
        sensor.publish(Clip(MARKUP, 1e6, (Excerpt(noise(100), "ocusync", None, 1e5, 0.0, None),)))
        expect(headline).to_have_text("Drone inside runway")
        expect(page.locator("#note")).to_contain_text("400 m on 000°")
        for panel in ("#note", "#tracks", "#alerts", "#map"):
            expect(page.locator(panel)).to_contain_text("<img src=x")
        assert [page.locator(f"#map :is(.mark, path).{shape}").count() for shape in ("zone", "aircraft", "pilot")] == [
            1,
            1,
            1,
        ]
        assert (page.locator("img").count(), page.evaluate("window.hacked")) == (0, None)
        assert min(tones_from_now()) > 700
        with page.expect_download() as download:
            page.get_by_role("link", name="Clip").click()
        assert noise(100).tobytes() in download.value.path().read_bytes()

        page.locator("#alerts").get_by_role("button", name="Acknowledge").click()
        expect(page.locator("#banner")).to_have_class("alert")  # no longer ringing
        sensor.publish(alert(MARKUP, "cleared"))
        expect(page.locator("#banner")).to_have_class("calm")
        sensor.publish(alert(MARKUP))  # it has come back
        expect(page.locator("#banner")).to_have_class("alert ringing")
        assert min(tones_from_now()) > 700
        page.locator("#alerts").get_by_role("button", name="Acknowledge").click()
        expect(page.locator("#banner")).to_have_class("alert")
        sensor.publish(alert(MARKUP, "cleared"))
        receiver.state = "saturated"
        expect(headline).to_contain_text("Sensor fault")
        assert max(tones_from_now()) < 400
        page.locator("#banner").get_by_role("button", name="Silence").click()
        expect(page.locator("#banner")).to_have_class("deaf")
        assert sensor.live_state.past_incidents()[0].acknowledged_utc
    expect(headline).to_contain_text("Sensor lost")
    assert max(tones_from_now()) < 400

    with station(tmp_path, page=sensor.page_url, token=TOKEN) as again, radio(again):
        expect(headline).to_have_text("No alerts")
        expect(page.locator("#alerts")).to_contain_text("no longer heard")
        expect(page.locator("#map .zone")).to_have_count(0)
    context.close()
    assert errors == []
    assert all(url.startswith(sensor.page_url) for url in urls)


def test_an_alert_that_came_back_sounds_when_it_gets_worse_than_it_has_been_since(tmp_path):
    with station(tmp_path) as sensor:
        for state, severity, sounds in [
            ("raised", "critical", True),
            ("cleared", "critical", False),
            ("raised", "medium", True),
            ("updated", "critical", True),
            ("updated", "high", False),
            ("updated", "critical", False),
        ]:
            sensor.publish(alert(state=state, severity=severity))
            assert views.live(sensor)["banner"]["sounds"] == sounds
            sensor.acknowledge("A1")
        sensor.publish(alert(state="cleared", reason="identified"))  # which takes back only its return
        assert views.history(sensor)[0]["why"].endswith("came back 1 time")


def test_other_hosts_and_origins_are_refused(tmp_path):
    with station(tmp_path, page="auto") as sensor, station(tmp_path / "second", page="auto") as second:
        assert sensor.page_url != second.page_url
        assert sensor.page_url.startswith("http://127.0.0.1:")
        sensor.publish(alert())
        url = sensor.page_url + "api/acknowledge?id=A1"
        for host in ("rebound.example", "localhost.example", "x@localhost", "[", ""):
            assert fetch(sensor.page_url + "api/live", Host=host)[0] == 403
        for origin in ("http://other.example", "null", "http://127.0.0.1:1"):
            assert fetch(url, "POST", Origin=origin)[0] == 403
        for path in ("api/acknowledge?id=A1", "api/clip?id=../skysift.db", "../server.py", "api/spectrum?after_s=x"):
            assert fetch(sensor.page_url + path)[0] in (400, 404, 405)
        assert sensor.live_state.open_incidents()[0].acknowledged_utc is None
        assert fetch(url, "POST", Host="localhost:9", Origin="http://localhost:9")[0] == 204


def test_a_token_guards_every_path(tmp_path):
    with station(tmp_path, page="0", token=TOKEN) as sensor:
        for path in ("", "page.js", "api/live", "health", "metrics"):
            for offer in ("", f"Bearer {TOKEN}x", "Basic é", f"Basic {base64.b64encode(TOKEN.encode()).decode()}"):
                assert fetch(sensor.page_url + path, Authorization=offer)[0] == 401
            assert fetch(sensor.page_url + path, Host="tower.example", Authorization=f"Bearer {TOKEN}")[0] == 200


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"page": "0.0.0.0:0"}, "set SKYSIFT_TOKEN"),
        ({"page": "[::]:0", "token": ""}, "set SKYSIFT_TOKEN"),
        ({"page": "0", "token": "short"}, "16 or more"),
        ({"page": "70000"}, "not an address"),
    ],
)
def test_an_unsafe_or_wrong_address_is_refused(tmp_path, options, message):
    with pytest.raises(SkysiftError, match=message), station(tmp_path, **options):
        pass


def test_health_and_metrics_tell_quiet_from_deaf(tmp_path, monkeypatch):
    def look():
        status, body = fetch(sensor.page_url + "health")
        families = text_string_to_metric_families(fetch(sensor.page_url + "metrics")[1].decode())
        numbers = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
        return status, json.loads(body), numbers

    with station(tmp_path, page="0") as sensor:
        sensor.publish(health(gap_count=3))
        sensor.publish(alert())
        status, answer, numbers = look()
        assert (status, answer) == (200, {"state": "ok", "problems": []})
        assert numbers["skysift_radio_gaps_total", "radio", "local"] == 3
        assert numbers["skysift_open_alerts", "critical"] == numbers["skysift_radio_up", "radio", "local"] == 1

        sensor.set_site(site_of(tmp_path, output(f"http://127.0.0.1:{free_port()}")))
        sensor.publish(alert("A2"))
        sensor.site_is_broken("line 3")
        until(lambda: sensor.workers[0].failures)
        status, answer, numbers = look()
        assert (status, answer["state"], len(answer["problems"])) == (200, "degraded", 2)
        assert (numbers["skysift_output_up", "webhook"], numbers["skysift_output_owed", "webhook"]) == (0, 1)

        monkeypatch.setattr("skysift.outputs.live_state.LiveState.silent_after_s", 0)
        status, answer, numbers = look()
        assert (status, numbers["skysift_state", "fault"], numbers["skysift_radio_up", "radio", "local"]) == (503, 1, 0)


def test_systemd_accepts_the_unit_and_hears_from_the_station(tmp_path, monkeypatch):
    unit = (ROOT / "systemd/skysift.service").read_text()
    (tmp_path / "skysift.service").write_text(unit.replace("/opt/skysift/.venv/bin/skysift", sys.executable))
    verdict = subprocess.run([program("systemd-analyze"), "verify", tmp_path / "skysift.service"], capture_output=True)
    assert (verdict.returncode, b"skysift" in verdict.stderr) == (0, False)

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0skysift-test-{os.getpid()}")
        monkeypatch.setenv("NOTIFY_SOCKET", f"@skysift-test-{os.getpid()}")
        with station(tmp_path) as sensor:
            sensor.publish(health())
        assert [manager.recv(64) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"STOPPING=1"]
