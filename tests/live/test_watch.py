"""`watch`, `record` and `check` on files, pipes and the demo."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.request import urlopen

import numpy as np
import pytest
import sigmf
from decoding import AIRCRAFT, write_pcap
from hypothesis import given
from hypothesis import strategies as st
from receivers import Webhook, fetch, output, until
from support import capture, run_cli

import skysift
from skysift import AlertEvent, HealthEvent, Scene, Signal, SkysiftError, TrackEvent
from skysift.links import droneid
from skysift.live.addresses import address_of, parse_band
from skysift.live.event_queue import EventQueue
from skysift.messages import wifi
from skysift.simulate.radio import SimulatedRadio, Transmitter
from skysift.training.data.examples import Given
from skysift.training.data.finding import find_data

SCENE = Scene(
    [
        Signal("wifi", "g", snr_db=15, stop_s=0.05),
        Signal("ocusync", offset_hz=3e6, start_s=0.06),
        Signal("dji-droneid", offset_hz=-4e6, start_s=0.0335, snr_db=25),
    ],
    20e6,
    0.33,
    2.44e9,
    "cs8",
)
RAW = {"sample_rate_hz": "20M", "center_hz": "2.44G", "format": "cs8"}


@pytest.fixture(autouse=True)
def _own_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return skysift.write_scene(SCENE, tmp_path_factory.mktemp("scene") / "scene")


def comparable(events, digits=12):
    """Without what says which run it was."""
    own = {"source", "time_utc", "position_time_utc", "exercise", "elapsed_s", "samples_per_s"}
    told = [event if isinstance(event, dict) else event.to_dict() for event in events]
    text = json.dumps([{key: value for key, value in one.items() if key not in own} for one in told])
    return json.loads(re.sub(r"\b([AT]\d+)-\w{8}", r"\1", text), parse_float=lambda one: f"{float(one):.{digits}g}")


def piped(path, data, *, piece=1 << 16, pause_s=0.0, held=None):
    """A named pipe that is fed in pieces, and closed once `held` is set."""
    os.mkfifo(path)

    def feed():
        with path.open("wb", buffering=0) as pipe:
            for first in range(0, len(data), piece):
                pipe.write(data[first : first + piece])
                time.sleep(pause_s)
            if held:
                held.wait(30)

    threading.Thread(target=feed, daemon=True).start()
    return path


def test_a_replay_gives_the_events_of_a_scan(recording):
    scanned = skysift.scan(recording, bursts=True)
    assert len(scanned.alerts) == 2
    for real_time in (False, True):
        watched = list(skysift.watch(recording, bursts=True, real_time=real_time))
        assert comparable(watched) == comparable(scanned.events)
        assert all(event.exercise for event in watched)


@pytest.mark.parametrize(("piece", "pause_s"), [(1 << 30, 0), (300_001, 0.02)])
def test_a_pipe_gives_them_too_at_any_pace(recording, tmp_path, piece, pause_s):
    pipe = piped(tmp_path / "pipe", recording.with_suffix(".sigmf-data").read_bytes(), piece=piece, pause_s=pause_s)
    watched = list(skysift.watch(pipe, **RAW, bursts=True, page=False))
    assert comparable(watched) == comparable(skysift.scan(recording, bursts=True).events)
    assert all(event.time_utc and not event.exercise for event in watched)


@pytest.mark.parametrize(
    ("name", "flags"),
    [("drone/mavic-air-2.cf32", ["--rate=50M", "--format=cf32"]), ("packets/remote-id-ble5.pcapng", [])],
)
def test_real_captures_on_stdin(name, flags):
    command = [sys.executable, "-m", "skysift", "watch", "-", "--json", "--no-page", *flags]
    result = subprocess.run(command, input=capture(name).read_bytes(), capture_output=True, check=True)
    scanned = skysift.scan(capture(name), sample_rate_hz="50M")
    assert scanned.alerts
    # While kernels compile on a busy machine, the pipe may seem to stall.
    watched = [one for one in map(json.loads, result.stdout.splitlines()) if one["event"] != "health"]
    # A kernel that was just compiled and one loaded from the cache differ in the ninth digit.
    assert comparable(watched, 5) == comparable(scanned.events, 5)


def test_a_stream_of_the_wrong_type_is_refused_unless_taken_as_it_is():
    command = [sys.executable, "-m", "skysift", "watch", "-", "--no-page", "--rate=19.2M", "--format=cu8"]
    content = capture("ambient/lte-tdd-2360mhz.cs8").read_bytes()[:400_000]
    refused = subprocess.run(command, input=content, capture_output=True, check=False)
    assert (refused.returncode, b"--format cs8" in refused.stderr, b"Traceback" in refused.stderr) == (2, True, False)
    assert subprocess.run([*command, "--as-is"], input=content, capture_output=True, check=False).returncode == 0


def test_a_packet_capture_replays_with_a_report(tmp_path):
    path = capture("packets/remote-id-nan.pcap")
    assert comparable(skysift.watch(path, report=tmp_path / "a.html")) == comparable(skysift.scan(path).events)
    assert "non-cooperative" in (tmp_path / "a.html").read_text()
    began_s = time.monotonic()
    heard_s = [
        (one.time_s, time.monotonic())
        for one in skysift.watch(path, real_time=True, duration_s=0.7)
        if one.event == "identity"
    ]
    assert all(time_s <= at_s - began_s for time_s, at_s in heard_s if time_s < 0.6)  # a stop hurries the rest
    assert 0 < len(heard_s) < len(skysift.scan(path).identities)


def first(events, kind, **wanted):
    return next(
        one
        for one in events
        if isinstance(one, kind) and all(getattr(one, key) == value for key, value in wanted.items())
    )


def test_a_stalled_pipe_is_a_fault_and_its_last_samples_are_searched(tmp_path):
    held, samples = threading.Event(), Scene([Signal("ocusync")], 20e6, 0.02, format="cs8").samples()
    pipe = piped(tmp_path / "pipe", samples.tobytes(), held=held)
    events = iter(skysift.watch(pipe, **RAW, page=False, duration_s=20))
    seen = []
    while not ({type(one) for one in seen} >= {AlertEvent, HealthEvent}):
        seen.append(next(events))
    held.set()
    assert first(seen, HealthEvent).state == "stalled"
    assert list(events)[-1].sample_count == len(samples)


def test_the_time_of_a_stall_is_counted_so_a_friend_has_not_jumped(tmp_path):
    def flown(north_m):
        aircraft = replace(AIRCRAFT, latitude=AIRCRAFT.latitude + north_m / 111e3)
        signal = Signal("dji-droneid", droneid.waveform(lambda _: aircraft), snr_db=25, start_s=0.005)
        return Scene([signal], 20e6, 0.02, format="cs8").samples().tobytes()

    (site := tmp_path / "site.toml").write_text(f'[[allow]]\nserial = "{AIRCRAFT.serial}"\n')
    before, after = flown(0), flown(200)
    os.mkfifo(pipe := tmp_path / "pipe")
    with skysift.watch(pipe, **RAW, site=site, page=False, duration_s=30) as guard:
        with pipe.open("wb") as writer:
            writer.write(before)
            writer.flush()
            time.sleep(2.5)
            writer.write(after)
        result = skysift.ScanResult(tuple(guard))
    assert ([one.time_s > 2 for one in result.identities], result.alerts) == ([False, True], [])
    assert result.summary.skipped[0].startswith("1 gap")


@pytest.mark.parametrize("options", [RAW, {}], ids=["samples", "packets"])
def test_a_named_pipe_with_no_writer_has_a_page_that_is_not_green(tmp_path, options):
    os.mkfifo(pipe := tmp_path / "pipe")
    with skysift.watch(pipe, **options, page="0") as guard:
        live = until(lambda: (told := json.loads(fetch(f"{guard.page_url}api/live")[1]))["health"] and told)
        assert live["banner"]["mood"] != "calm"
        guard.stop()
        assert list(guard)[-1].event == "summary"


@pytest.mark.parametrize(("data", "words"), [(b"", "it is empty"), (bytes(64), "give --rate and --format")])
def test_a_pipe_that_turns_out_to_hold_no_packets_is_refused(tmp_path, data, words):
    os.mkfifo(pipe := tmp_path / "pipe")
    with skysift.watch(pipe, page=False) as guard, pytest.raises(SkysiftError, match=words):
        pipe.write_bytes(data)
        list(guard)


def test_a_sensor_says_when_it_stops_hearing_its_neighbours(tmp_path, monkeypatch):
    monkeypatch.setattr("skysift.live.radios.background._PAUSES", 1)
    monkeypatch.setattr("skysift.live.radios.background._SHORTEST_S", 2)
    scenes = (Scene(signals, 4e6, 0.25, 2.44e9, "cs8") for signals in ([Signal("zigbee", snr_db=20)], []))
    pipe = piped(tmp_path / "pipe", b"".join(scene.samples().tobytes() * 13 for scene in scenes))
    events = skysift.watch(pipe, **RAW | {"sample_rate_hz": "4M"}, page=False)
    assert "antenna" in first(events, HealthEvent, state="silent").detail


def test_unread_events_and_notices_hold_up_no_alert(tmp_path, monkeypatch):
    monkeypatch.setattr("skysift.live.event_queue._MOST_UNREAD", 10)
    packets = [wifi.encode(AIRCRAFT)] * 60 + [wifi.encode(replace(AIRCRAFT, serial="INTRUDER"))]
    data, held = write_pcap(tmp_path / "a.pcap", 105, packets).read_bytes(), threading.Event()
    with Webhook() as webhook:
        webhook.answer = lambda _: 204 if webhook.posts else 503  # which makes a notice
        (site := tmp_path / "site.toml").write_text(f'{output(webhook.url)}[[allow]]\nserial = "{AIRCRAFT.serial}"')
        pipe = piped(tmp_path / "pipe", data, held=held)
        with skysift.watch(pipe, site=site, page=False, on_notice=lambda _: held.wait(30)) as guard:
            assert until(webhook.taken)[0]["serial"] == "INTRUDER"
            held.set()
            events = list(guard)
    assert first(events, AlertEvent).serial == "INTRUDER"
    assert "left out" in events[-1].skipped[-1]


def test_what_may_wait_loses_nothing_to_a_slow_reader(monkeypatch):
    monkeypatch.setattr("skysift.live.event_queue._MOST_UNREAD", 2)
    event_queue = EventQueue()
    threading.Thread(target=lambda: [event_queue.put(one, 30) for one in (*range(20), None)], daemon=True).start()
    assert [time.sleep(0.001) or one for one in event_queue] == list(range(20))


def test_a_pipe_gives_the_hint_of_a_scan(tmp_path):
    path, wrong = capture("drone/mavic-air-2.cf32"), {"sample_rate_hz": "30M", "format": "cf32"}
    hints = skysift.scan(path, **wrong).summary.hints
    assert "--rate 50M" in hints[0]
    assert list(skysift.watch(piped(tmp_path / "pipe", path.read_bytes()), **wrong, page=False))[-1].hints == hints


def test_a_dead_receiver_is_not_a_quiet_sky(tmp_path):
    pipe = piped(tmp_path / "pipe", bytes(1 << 20))
    assert first(skysift.watch(pipe, **RAW, page=False), HealthEvent).state == "silent"


def test_packets_alert_without_waiting_for_more_and_join_a_radio(tmp_path):
    data = capture("packets/remote-id-beacon.pcap").read_bytes()
    one_packet = data[: 40 + int.from_bytes(data[32:36], "little")]
    for index, radios in enumerate(([], [SimulatedRadio([Transmitter(Signal("ocusync"), 2.44e9)], 15e6)])):
        held = threading.Event()
        pipe = piped(tmp_path / f"pipe{index}", one_packet, held=held)
        with skysift.watch(pipe, *radios, center_hz=2.44e9, page=False, exercise=True, duration_s=20) as guard:
            alerts = (event for event in guard if isinstance(event, AlertEvent))
            raised = [next(alerts) for _ in range(1 + len(radios))]
            assert not guard._stop.is_set()
        held.set()
        assert {alert.link for alert in raised} == {"wifi", *["ocusync"] * len(radios)}
        assert len({alert.id for alert in raised}) == len(raised)


def test_the_page_has_an_aircrafts_latest_evidence(tmp_path):
    path = write_pcap(tmp_path / "a.pcap", 105, [wifi.encode(AIRCRAFT)] * 6)
    held = threading.Event()
    with skysift.watch(piped(tmp_path / "pipe", path.read_bytes(), held=held), page="0") as guard:
        until(lambda: re.search(b"[56] broadcasts decoded", fetch(f"{guard.page_url}api/live")[1]), 5)
        held.set()


def test_one_incident_survives_a_restart(recording, tmp_path):
    data = recording.with_suffix(".sigmf-data").read_bytes()
    runs = [
        [
            one
            for one in skysift.watch(piped(tmp_path / name, data), **RAW, page=False, **more)
            if isinstance(one, AlertEvent)
        ]
        for name, more in (("a", {}), ("b", {}), ("c", {"state_folder": tmp_path / "other"}))
    ]
    assert [(one.id, one.track) for one in runs[1]] == [(one.id, one.track) for one in runs[0]]
    assert [{one.state for one in run} for run in runs] == [{"raised"}, {"updated"}, {"raised"}]
    assert not {one.id for one in runs[0]} & {one.id for one in runs[2]}


def test_the_site_reloads_and_a_broken_edit_keeps_the_last_good_one(tmp_path):
    (site := tmp_path / "site.toml").write_text("")
    radio = SimulatedRadio([Transmitter(Signal("dji-droneid", snr_db=20), 2.44e9, is_sparse=True)], 12e6)
    notices = []
    events = iter(
        skysift.watch(radio, center_hz=2.44e9, site=site, page=False, on_notice=notices.append, duration_s=30)
    )
    first(events, AlertEvent, reason="not authorised")
    site.write_text('[[allow]]\nserial = "SIMULATED0000001"\n')
    first(events, AlertEvent, reason="now cooperative")
    site.write_text("[[allow]\n")
    while len(notices) < 2:
        assert not isinstance(next(events), AlertEvent)
    assert "site.toml" in notices[1]
    assert "last good" in notices[1]
    first(events, skysift.IdentityEvent)
    site.write_text("")
    assert first(events, TrackEvent, link="dji-droneid").reason == "not authorised"
    events.close()


def test_a_broker_that_is_down_is_a_fault_and_its_password_is_not_told():
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        guard = skysift.watch(f"mqtt://me:hunter2@127.0.0.1:{unanswered.getsockname()[1]}", page=False, duration_s=20)
        events = []
        for event in guard:
            events.append(event)
            if isinstance(event, HealthEvent) and event.is_fault:
                guard.stop()
    assert first(events, HealthEvent, state="lost")
    assert (events[-1].event, events[-1].alert_count) == ("summary", 0)
    assert "hunter2" not in "".join(event.to_json() for event in events)


@pytest.mark.parametrize(("number", "flags"), [(signal.SIGINT, []), (signal.SIGTERM, ["--json"])])
def test_the_demo_serves_its_page_and_a_signal_ends_it_cleanly(number, flags):
    command = [sys.executable, "-m", "skysift", "watch", "demo", "--page=0", "--duration=60", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        url = next(found[0] for line in run.stderr if (found := re.search(r"http://127.0.0.1\S+", line)))
        next(line for line in run.stdout if "SIMULATED0000001" in line and "alert" in line.lower())
        assert b"SIMULATED0000001" in urlopen(f"{url}api/live").read()
        run.send_signal(number)
        out, errors = run.stdout.read(), run.stderr.read()
    assert (run.returncode, "Traceback" in errors) == (0, False)
    assert re.search(r'"event": "summary".*"exercise": true|Z stopped ', out)


@pytest.mark.parametrize(
    ("sources", "options", "words"),
    [
        (["hackfr"], {}, "no file or known radio"),
        (["soapy"], {}, "name its driver"),
        (["serial=12"], {}, "name its driver"),
        (["driver=remote"], {}, "name its server"),
        (["http://127.0.0.1"], {}, "no source"),
        (["tcp://127.0.0.1:1"], {}, "--rate"),
        (["tcp://127.0.0.1"], {"sample_rate_hz": "1M"}, "tcp://127.0.0.1:5555"),
        (["demo,speed=3"], {}, "not a setting"),
        (["demo"], {"sample_rate_hz": 20}, "--rate 20M"),
        (["demo"], {"bands": ["2.4G-2.3G"]}, "not a band"),
        (["demo"], {"gain_db": "loud"}, "not a gain"),
        (["demo"], {"report": "a.html"}, "need a file"),
        (["demo", "-"], {}, "exercise"),
        (["a.cs8", "b.cs8"], {}, "alone"),
        (["missing.cs8"], {}, "No such file"),
    ],
)
def test_what_cannot_be_watched_is_refused(sources, options, words):
    with pytest.raises(SkysiftError, match=words):
        list(skysift.watch(*sources, **options))


@pytest.mark.parametrize(
    "text", ["2400M-2483.5M", "2400-2483.5 MHz", "2.4e9-2483.5e6", "2.4G .. 2.4835G", "2.4", "2.44G"]
)
def test_a_band_as_people_write_it(text):
    assert parse_band(text) == (2400e6, 2483.5e6)


@given(st.text("hackrf demo tcp:/,=-.0123456789eMG\0", max_size=30))
def test_any_text_is_a_source_or_a_band_or_is_refused(text):
    for parse in (address_of, parse_band):
        try:
            assert parse(text)
        except SkysiftError as error:
            assert "\n" not in str(error)


def test_recordings_are_sigmf_that_train_takes(recording, tmp_path):
    data = tmp_path / "data"
    made = [skysift.record(recording, "hawk/flying", folder=data) for _ in range(2)]
    made.append(skysift.record("demo", "Noise", folder=data, duration_s="50ms", sample_rate_hz="10M"))
    assert comparable(skysift.scan(made[0].path).events) == comparable(skysift.scan(recording).events)
    live = sigmf.sigmffile.fromfile(str(made[2].path))
    live.validate()
    assert (live.sample_count, live.get_captures()[0]["core:frequency"]) == (500_000, 2434.5e6)
    assert np.abs(live.read_samples()).mean() > 0.01
    examples = find_data(data, Given(None, None, None), pytest.fail).examples
    assert [one.label for one in examples] == ["background", "hawk/flying", "hawk/flying"]


def test_recordings_that_are_made_at_once_have_their_own_names(tmp_path):
    together = threading.Barrier(4)

    def blocks(number):
        yield np.full((10, 2), number, np.int8)
        together.wait(10)

    with ThreadPoolExecutor(4) as pool:
        made = pool.map(lambda n: skysift.record(blocks(n), "hawk", folder=tmp_path, sample_rate_hz="1M"), range(4))
        assert [one.path.with_suffix(".sigmf-data").read_bytes()[0] for one in made] == [0, 1, 2, 3]
    assert len(list((tmp_path / "hawk").iterdir())) == 8


def test_a_recording_says_what_a_flag_overruled(recording, tmp_path):
    made = skysift.record(recording, "hawk", folder=tmp_path, sample_rate_hz="10M", duration_s=0.01)
    assert len(made.warnings) == 1
    assert "20,000,000 Hz, but --rate wins" in made.warnings[0]
    assert made.warnings[0] in made.path.read_text()
    assert not skysift.record(recording, "hawk", folder=tmp_path, sample_rate_hz="20M", duration_s=0.01).warnings


@pytest.mark.parametrize("label", ["", "../up", "a/b/c", "a/.hidden", "unknown", "a\nb"])
def test_a_label_cannot_leave_the_folder(label, tmp_path):
    with pytest.raises(SkysiftError, match="not a label"):
        skysift.record("demo", label, folder=tmp_path)


def test_check_sends_a_marked_alert_and_fails_when_it_cannot(tmp_path):
    bodies = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response_only(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site = tmp_path / "site.toml"
        site.write_text(f'[[output]]\nurl = "http://127.0.0.1:{server.server_port}/"\nsecret = "0123456789abcdef"\n')
        results = skysift.check("demo,rate=2M", site=site)
        server.shutdown()
    assert [(one.subject, one.ok) for one in results] == [("site", True), ("demo,rate=2M", True), ("webhook", True)]
    assert [(one["state"], one["exercise"]) for one in bodies] == [("raised", True), ("cleared", True)]
    site.write_text("[[zone]]\n")
    result = run_cli("check", "--site", site)
    assert (result.returncode, result.stdout.split()[:2]) == (2, ["FAILED", "site:"])
