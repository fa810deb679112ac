"""The page in Chromium over a running `watch`: radios that stall and recover, and sensors merged through a broker."""

import io
import re
import subprocess
import threading
from contextlib import contextmanager

import numpy as np
import zmq
from airfield import RUNWAY, site_of
from browsing import PHONE, opened
from browsing import browser as browser
from peers import mutual_tls
from playwright.sync_api import expect
from receivers import Broker, alert, health, output, station, track
from soapy_support import build_driver
from support import noise, program

import skysift

RATE_HZ = 2e6
TUNING = {"sample_rate_hz": RATE_HZ, "center_hz": 2.44e9}
NOISE = (8 * noise(1 << 20).view(np.float32)).round().astype(np.int8)


@contextmanager
def watching(folder, source, **options):
    with skysift.watch(source, page="0", state_folder=folder / "state", duration_s=120, **options) as guard:
        yield guard


def see_a_stall_and_its_end(folder, browser, guard, stall, recover):
    with opened(browser, guard.page_url, PHONE) as page:
        headline, sensor = page.locator("#headline"), page.locator("#map .sensor")
        expect(headline).to_have_text("No alerts", timeout=120_000)
        stall()
        expect(headline).to_have_text("Sensor fault: drones may go unheard")
        expect(sensor).to_have_class(re.compile("deaf"))
        page.locator("#acknowledge").click()
        expect(page.locator("#banner")).to_have_class("deaf")
        recover()
        expect(headline).to_have_text("No alerts", timeout=30_000)
        expect(sensor).not_to_have_class(re.compile("deaf"))
        page.get_by_role("link", name="History").click()
        report = page.request.get(page.get_by_role("link", name="Period report").get_attribute("href")).text()
    assert re.search(r'"Otherwise">[^<]*(stalled|lost) \d+ s', report)
    assert 0 < float(re.search(r'"Working">([\d.]+)%', report)[1]) < 100
    skysift.history(folder / "state").write(text := io.StringIO(), "html")
    assert "No health has been stored" not in text.getvalue()


def test_a_soapy_radio_stalls_and_recovers(tmp_path, browser, monkeypatch):
    program("g++")
    for name, value in build_driver(tmp_path).items():
        monkeypatch.setenv(name, value)
    NOISE.tofile(tmp_path / "noise")
    source, fault = f"driver=skytest,noise={tmp_path / 'noise'},fault={tmp_path / 'fault'}", tmp_path / "fault"
    with watching(tmp_path, source, site=site_of(tmp_path, RUNWAY), **TUNING) as guard:
        see_a_stall_and_its_end(tmp_path, browser, guard, lambda: fault.write_text("stalled"), fault.unlink)


def test_a_zeromq_stream_stalls_and_recovers(tmp_path, browser):
    stop, stalled = threading.Event(), threading.Event()

    def send():
        while not stop.wait(0.05):
            if not stalled.is_set():
                sink.send(NOISE[: round(2 * 0.05 * RATE_HZ)].tobytes())

    with zmq.Context() as context, context.socket(zmq.PUB) as sink:
        source = f"tcp://127.0.0.1:{sink.bind_to_random_port('tcp://127.0.0.1')}"
        (sender := threading.Thread(target=send)).start()
        try:
            with watching(tmp_path, source, site=site_of(tmp_path, RUNWAY), format="cs8", **TUNING) as guard:
                see_a_stall_and_its_end(tmp_path, browser, guard, stalled.set, stalled.clear)
        finally:
            stop.set()
            sender.join()


def test_sensors_merge_through_a_broker_with_tls_and_a_password(tmp_path, browser, monkeypatch):
    mutual_tls(tmp_path)
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", tmp_path / "users", "field", "p@ss"], check=True)
    files = {"cafile": "ca.pem", "certfile": "server.pem", "keyfile": "server.pem", "password_file": "users"}
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("SKYSIFT_MQTT_PASSWORD", "p@ss")
    monkeypatch.setattr("skysift.outputs.live_state.LiveState.silent_after_s", 600)  # each radio here reports only once

    @contextmanager
    def hearing_the_drone(name, longitude):
        site = f"[sensor]\nlatitude = 51.0\nlongitude = {longitude}\n"
        with station(tmp_path / name, output(url, secret="p@ss", heartbeat_s=1), site=site, sensor_id=name) as sensor:
            for event in (health(sensor_id=name), track(sensor_id=name), alert(sensor_id=name)):
                sensor.publish(event)
            yield

    with Broker(tmp_path, "".join(f"{key} {tmp_path / name}\n" for key, name in files.items())) as broker:
        url = f"mqtts://field@127.0.0.1:{broker.port}"
        with (
            watching(tmp_path, url, site=site_of(tmp_path, RUNWAY)) as guard,
            opened(browser, guard.page_url) as page,
            hearing_the_drone("west", 6.99),
        ):
            with hearing_the_drone("east", 7.01):
                expect(page.locator("#tracks")).to_contain_text("Heard by east, west")
                expect(page.locator("#tracks > *")).to_have_count(1)
                expect(page.locator("#map .mark.sensor.calm")).to_have_count(2)
                expect(page.locator("#waterfall-panel")).to_be_hidden()
            expect(page.locator("#map .label", has_text="east: lost")).to_be_visible()
            expect(page.locator("#headline")).to_have_text("Drone inside runway")
            expect(page.locator("#fault")).to_contain_text("east")
