"""Delivery, webhooks and MQTT, against real receivers on loopback."""

import json
import re
import subprocess
import threading
import time
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import get_args

import pytest
from airfield import SENSOR, site_of
from hypothesis import given
from hypothesis import strategies as st
from peers import SapientPeer, cot_events, mutual_tls
from receivers import (
    MARKUP,
    SECRET,
    Broker,
    Engine,
    Webhook,
    alert,
    free_port,
    health,
    heard,
    identity,
    output,
    station,
    track,
    until,
)
from standardwebhooks import Webhook as Verifier
from support import ROOT, program

from skysift import SkysiftError
from skysift.live.test_alert import send_test_alert
from skysift.outputs.senders.http_client import HttpClient
from skysift.site.destinations import Protocol, parse_address
from skysift.site.outputs import _Output

AN_HOUR_AGO = datetime.now(UTC) - timedelta(hours=1)


@pytest.fixture
def tls(tmp_path):
    return mutual_tls(tmp_path)


def test_a_webhook_starts_no_thread_for_each_message_and_leaves_none(tmp_path, monkeypatch):
    senders = set()
    monkeypatch.setattr("skysift.outputs.senders.in_flight.PASSED_AFTER_S", 60)
    monkeypatch.setattr(HttpClient, "send", lambda *_: senders.add(threading.current_thread()))
    with Webhook() as webhook, station(tmp_path, output(webhook.url)) as sensor:
        for number in range(20):
            sensor.publish(alert(f"A{number}"))
        until(lambda: sensor.workers[0].delivered == 20)
    (sender,) = senders
    until(lambda: not sender.is_alive())


def test_a_webhook_is_signed_as_the_standard_library_expects(tmp_path, tls):
    with Webhook(tls[0]) as webhook, station(tmp_path, output(webhook.url, **tls[1])) as sensor:
        sensor.publish(alert(serial=MARKUP, time_utc=AN_HOUR_AGO))
        until(lambda: webhook.taken() and webhook.taken("heartbeat"))
    for _, headers, body, _ in webhook.posts:
        assert Verifier(SECRET).verify(body, headers)["message_id"] == headers["webhook-id"]
    (message,) = webhook.taken()
    assert (message["serial"], datetime.fromisoformat(message["time_utc"])) == (MARKUP, AN_HOUR_AGO)


def test_a_webhook_sends_a_bearer_token_as_its_file_now_has_it(tmp_path):
    (tmp_path / "token").write_text("Bearer " + "a" * 5000 + "\n")
    with Webhook() as webhook:
        with station(tmp_path, f'[[output]]\nurl = "{webhook.url}"\ntoken_file = "token"\n') as sensor:
            until(lambda: webhook.posts)
            (tmp_path / "token").write_text("renewed")
            sensor.publish(alert())
            until(webhook.taken)
        assert send_test_alert(site_of(tmp_path, output(webhook.url, token="both"))) == {"webhook": None}
    sent = [(headers["Authorization"], "webhook-signature" in headers) for _, headers, _, _ in webhook.posts]
    assert list(dict.fromkeys(sent)) == [
        ("Bearer " + "a" * 5000, False),
        ("Bearer renewed", False),
        ("Bearer both", True),
    ]


def test_a_token_that_no_header_can_hold_is_refused_unquoted(tmp_path):
    with pytest.raises(SkysiftError, match="its token holds a space") as refusal:
        station(tmp_path, output("http://127.0.0.1:1", token="hunter2 \N{EURO SIGN}")).__enter__()
    assert "hunter2" not in str(refusal.value)


def test_only_an_output_that_asks_gets_what_is_personal(tmp_path):
    with Webhook() as plain, Webhook() as police:
        outputs = output(plain.url, heartbeat_s=0.1), output(police.url, name="police", personal=True, heartbeat_s=0.1)
        with station(tmp_path, *outputs) as sensor:
            sensor.publish(track(evidence=("Network name PRIVATE, address 60:60:1f:00:00:01", "3 broadcasts")))
            sensor.publish(identity(operator_latitude=51.012345, operator_longitude=7.054321))
            sensor.publish(alert(registration="PRIVATE", home_latitude=52.98765, home_longitude=7.054321))
            sensor.publish(alert("A3", kind="controller", track="T3", latitude=None, mirror_bearing_deg=123.456))
            sensor.site_is_broken("[[allow]] 1 (GBR-OP-PRIVATE): no such key")
            sensor.publish(alert("A2", kind="controller", track="T2", latitude=51.012345, longitude=7.054321))
            until(lambda: all(any(len(one["alerts"]) == 3 for one in to.taken("heartbeat")) for to in (plain, police)))
    for secret in (b"PRIVATE", b"51.0123", b"7.0543", b"60:60", b"52.9876", b"123.456"):
        assert not any(secret in body for _, _, body, _ in plain.posts)
        assert any(secret in body for _, _, body, _ in police.posts)
    assert plain.taken("heartbeat")[-1]["tracks"][0]["evidence"] == ["3 broadcasts"]


@pytest.mark.parametrize("send", [False, True])
def test_an_exercise_sends_only_if_told_to_now_or_later(tmp_path, send):
    with Webhook() as webhook:
        with station(tmp_path, output(webhook.url)):
            pass
        with station(tmp_path, output(webhook.url), exercise=True, send=send) as drill:
            drill.publish(alert(exercise=True))
        with station(tmp_path, output(webhook.url)) as real:
            assert real.open_alerts == []
            real.publish(alert("A2"))
    assert [(one["id"], one["exercise"]) for one in webhook.taken()] == [("A1", True)] * send + [("A2", False)]


def test_a_receiver_that_hangs_holds_up_no_other(tmp_path):
    notices = []
    with Engine() as silent, Webhook() as webhook:
        dead = output(f"cot+tcp://127.0.0.1:{free_port()}"), output(f"http://{silent.address}", name="silent")
        with station(tmp_path, *dead, output(webhook.url), on_notice=notices.append) as sensor:
            silent.accept()
            for number in range(50):
                sensor.publish(alert(f"A{number}"))
            until(lambda: len(webhook.taken()) == 50 and notices)
            assert [worker.undelivered for worker in sensor.workers[:2]] == [50, 50]
            silent.__exit__()
    assert notices[0] == "Output cot: Connection refused"
    assert "Output cot: 50 of the alert events will be delivered after the next start" in notices
    assert webhook.story() == [(f"A{number}", "raised") for number in range(50)]


def test_other_alerts_pass_one_whose_answer_is_awaited_and_it_is_sent_only_once(tmp_path, monkeypatch):
    monkeypatch.setattr("skysift.outputs.senders.in_flight.PASSED_AFTER_S", 0.3)
    monkeypatch.setattr("skysift.outputs.senders.http_client.TIMEOUT_S", 60)
    release = threading.Event()
    with Webhook() as webhook, station(tmp_path, output(webhook.url, heartbeat_s=0.1)) as sensor:
        webhook.answer = lambda message: 200 if "POISON" not in json.dumps(message) or release.wait(60) else 500
        sensor.publish(track(serial="POISON"))  # so heartbeats hang too
        for event in (alert(serial="POISON"), alert(state="cleared"), alert("A2"), alert("A2", "cleared")):
            sensor.publish(event)
        until(lambda: webhook.story() == [("A2", "raised"), ("A2", "cleared")] and sensor.workers[0].undelivered == 2)
        release.set()
        until(lambda: sensor.workers[0].undelivered == 0 and sensor.workers[0].is_up)
    assert webhook.story()[2:] == [("A1", "raised"), ("A1", "cleared")]
    assert (sensor.workers[0].delivered, sensor.workers[0].failures) == (4, 0)


def test_a_slow_receiver_gets_each_event_once_and_in_order_before_a_station_stops(tmp_path, monkeypatch):
    monkeypatch.setattr("skysift.outputs.senders.in_flight.PASSED_AFTER_S", 0.01)
    with (
        Webhook() as webhook,
        station(tmp_path, output(webhook.url), exercise=True, send=True, state_folder=None) as drill,
    ):
        webhook.answer = lambda _: time.sleep(0.05) or 200
        for number in range(15):
            drill.publish(alert(f"A{number % 3}", time_s=number))
    arrived = sorted(((one["id"], one["time_s"]) for one in webhook.taken()), key=lambda one: one[0])
    assert arrived == sorted((f"A{number % 3}", number) for number in range(15))


def test_an_alert_that_a_receiver_chokes_on_is_held_and_blocks_no_other(tmp_path):
    with Webhook() as webhook:
        webhook.answer = lambda message: 500 if "POISON" in json.dumps(message) else 200
        with station(tmp_path, output(webhook.url)) as sensor:
            for event in (alert(serial="POISON"), alert(state="cleared"), alert("A2")):
                sensor.publish(event)
            until(lambda: webhook.story() == [("A2", "raised")] and sensor.workers[0].undelivered == 2)
        webhook.answer = lambda _: 200
        with station(tmp_path, output(webhook.url)) as sensor:
            until(lambda: sensor.workers[0].undelivered == 0)
    assert webhook.story() == [("A2", "raised"), ("A1", "raised"), ("A1", "cleared")]
    tries = [json.loads(body) for _, _, body, _ in webhook.posts]
    first_try, *later = (one["message_id"] for one in tries if one.get("serial") == "POISON")
    assert set(later) == {first_try}


@pytest.mark.parametrize("status", [301, 403, 404, 409, 502, None])
def test_whatever_the_refusal_and_however_many_its_events_later_alerts_pass(tmp_path, status):
    with Webhook() as webhook, station(tmp_path, output(webhook.url)) as sensor:
        webhook.answer = lambda message: status if "POISON" in json.dumps(message) else 200
        for number in range(1100):
            sensor.publish(alert(state="updated", serial="POISON", time_s=number))
        sensor.publish(alert("A2"))
        until(lambda: webhook.story() == [("A2", "raised")] and sensor.workers[0].undelivered == 1100)
        assert sensor.workers[0].failures


@pytest.mark.parametrize("status", [401, 503])
def test_a_receiver_that_refused_everything_gets_it_all_in_order(tmp_path, status):
    events = [alert(f"A{number % 7}", time_s=number) for number in range(150)]
    with Webhook() as webhook, station(tmp_path, output(webhook.url)) as sensor:
        webhook.answer = lambda _: status
        for event in events[:-1]:
            sensor.publish(event)
        until(lambda: sensor.workers[0].failures > 7 or (status == 503 and webhook.posts))
        sensor.set_site(site_of(tmp_path, ""))
        with Webhook() as mended:
            sensor.set_site(site_of(tmp_path, output(mended.url)))
            sensor.publish(events[-1])
            until(lambda: len(mended.taken()) == 150)
    assert [one["time_s"] for one in mended.taken()] == list(range(150))


def test_a_conflict_in_answer_to_a_repeat_means_that_it_has_arrived(tmp_path):
    stored = {}

    def store_once(message):
        is_repeat, is_first = message["message_id"] in stored, message["state"] == "raised"
        stored[message["message_id"]] = message
        return 409 if is_repeat else None if is_first else 200

    with Webhook() as webhook, station(tmp_path, output(webhook.url)) as sensor:
        webhook.answer = store_once
        sensor.publish(alert())
        sensor.publish(alert(state="cleared"))
        until(lambda: sensor.workers[0].undelivered == 0 and sensor.workers[0].is_up)
    assert [one["state"] for one in stored.values() if one["event"] == "alert"] == ["raised", "cleared"]


@pytest.mark.parametrize("dribble", [b"HTTP/1.1 100 Continue\r\n\r\n", b"H"])
def test_an_answer_that_never_ends_is_a_failure(tmp_path, monkeypatch, dribble):
    monkeypatch.setattr("skysift.outputs.senders.http_client.TIMEOUT_S", 0.3)
    with Engine() as server, station(tmp_path, output(f"http://{server.address}")) as sensor:
        connection = server.accept()
        with pytest.raises(ConnectionError):
            until(lambda: connection.sendall(dribble))
        until(lambda: "Output webhook: it gave no HTTP answer" in sensor.live_state.standing()[1])
        server.__exit__()


@pytest.mark.parametrize("restarts", [False, True])
def test_an_output_that_is_put_back_gets_what_came_between(tmp_path, restarts):
    with Webhook() as webhook:
        with station(tmp_path, output(webhook.url)) as sensor:
            sensor.set_site(site_of(tmp_path, ""))
            sensor.publish(alert())
            if not restarts:
                sensor.set_site(site_of(tmp_path, output(webhook.url)))
        if restarts:
            with station(tmp_path) as sensor:
                sensor.publish(alert("A2"))
            with station(tmp_path, output(webhook.url)):
                pass
    assert webhook.story() == [("A1", "raised"), ("A2", "raised")][: 1 + restarts]


def test_an_alert_that_is_raised_again_stands_again_at_every_output(tmp_path):
    with Webhook() as webhook, Engine() as tak, SapientPeer() as peer:
        outputs = output(webhook.url), output(f"cot+tcp://{tak.address}", heartbeat_s=3600), output(peer.url)
        with station(tmp_path, *outputs) as sensor:
            markers = (one for one in cot_events(tak.accept()) if one.get("uid") == "skysift-T1")
            for state in ("raised", "cleared", "raised"):
                sensor.publish(alert(state=state))
            assert [one.get("stale") > one.get("time") for one in islice(markers, 3)] == [True, False, True]
    assert len({one["message_id"] for one in webhook.taken()}) == 3
    assert ([one.status for one in peer.alerts], len({one.alert_id for one in peer.alerts})) == ([1, 5, 1], 1)


def test_a_fault_is_told_without_waiting_for_the_next_heartbeat(tmp_path):
    with Webhook() as webhook, station(tmp_path, output(webhook.url, heartbeat_s=3600)) as sensor:
        until(lambda: webhook.taken("heartbeat"))
        sensor.publish(health("saturated"))
        until(lambda: webhook.taken("heartbeat")[-1]["problems"] == ["radio: It is saturated"])
    assert webhook.taken("heartbeat")[-1]["state"] == "fault"


def test_a_corrected_url_gets_what_its_output_has_yet_to_get(tmp_path):
    with Webhook() as webhook, station(tmp_path, output(f"http://127.0.0.1:{free_port()}")) as sensor:
        sensor.publish(alert())
        sensor.set_site(site_of(tmp_path, output(webhook.url)))
        sensor.publish(alert("A2"))
        until(lambda: len(webhook.taken()) == 2)
        sensor.set_site(site_of(tmp_path, ""))
        sensor.publish(alert("A3"))
    assert webhook.story() == [("A1", "raised"), ("A2", "raised")]


def test_mqtt_delivers_through_an_outage_with_the_original_times(tmp_path):
    with Broker(tmp_path) as broker:
        client = broker.client()
        with station(tmp_path, output(f"{broker.url}/field/one"), sensor_id="north/+#") as sensor:
            until(lambda: heard(client, "heartbeat"))
            broker.stop()
            for number in range(20):
                sensor.publish(alert(f"A{number}", time_utc=AN_HOUR_AGO))
            until(lambda: not sensor.workers[0].is_up)
            broker.start()
            until(lambda: len(heard(client, "alert")) >= 20)
        until(lambda: heard(client, "availability")[-1] == b"offline")
    assert [one["id"] for one in heard(client, "alert")] == [f"A{number}" for number in range(20)]
    assert {datetime.fromisoformat(one["time_utc"]) for one in heard(client, "alert")} == {AN_HOUR_AGO}
    assert client.heard[0] == ("field/one/north%2F%2B%23/availability", b"online")


def test_mqtt_over_tls_says_when_the_broker_refuses(tmp_path, tls, monkeypatch):
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", tmp_path / "users", "north", "p@ss"], check=True)
    (tmp_path / "rights").write_text("user north\ntopic skysift/#\n")
    (tmp_path / "password").write_text("\ufeffp@ss\r\n")
    monkeypatch.setenv("WRONG", "guess")
    files = {"cafile": "ca.pem", "certfile": "server.pem", "keyfile": "server.pem"}
    files |= {"password_file": "users", "acl_file": "rights"}
    with Broker(tmp_path, "".join(f"{key} {tmp_path / name}\n" for key, name in files.items())) as broker:
        url = f"mqtts://north@127.0.0.1:{broker.port}"
        outputs = (
            output(url, name="good", secret_file="password", **tls[1]),
            output(url, name="password", secret_env="WRONG", **tls[1]),
            output(f"{url}/other", name="topic", secret="p@ss", **tls[1]),
            output(url, name="untrusted", secret="p@ss"),
        )
        results = send_test_alert(site_of(tmp_path, "".join(outputs)))
    assert results["good"] is None
    assert results["password"] == results["topic"] == "the broker said: Not authorized"
    assert "certificate verify failed" in results["untrusted"]


def test_the_test_alert_is_marked_and_cleared_and_follows_no_redirect(tmp_path):
    with Webhook() as webhook, Webhook() as moved, Engine() as silent:
        moved.answer = lambda _: 307
        outputs = output(webhook.url), output(moved.url, name="moved"), output(f"sapient+tcp://{silent.address}")
        results = send_test_alert(site_of(tmp_path, "".join(outputs)), timeout_s=1.5)
    assert results == {"webhook": None, "moved": "it answered HTTP 307", "sapient": "no answer in 1.5 s"}
    marks = [(one["state"], one["exercise"], one["aircraft"]) for one in webhook.taken()]
    assert marks == [("raised", True, "TEST"), ("cleared", True, "TEST")]
    assert len(moved.posts) == 1


def test_the_test_alert_is_cleared_if_its_answer_is_lost_and_named_if_it_cannot_be(tmp_path):
    with Webhook() as lossy, Webhook() as stubborn:
        lossy.answer = lambda message: None if message["state"] == "raised" else 200
        stubborn.answer = lambda message: 200 if message["state"] == "raised" else 400
        results = send_test_alert(site_of(tmp_path, output(lossy.url) + output(stubborn.url, name="stubborn")))
    assert ([state for _, state in lossy.story()], bool(results["webhook"])) == (["cleared"], True)
    assert results["stubborn"] == f"it answered HTTP 400; alert {stubborn.story()[0][0]} may still stand there"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (output("ftp://user:hunter2@127.0.0.1"), "should start with one of https://"),
        (output("mqtt://user:hunter2@127.0.0.1:port"), "host or port is not valid"),
        (output("mqtt://127.0.0.1/skysift/+"), "wildcard"),
        (output("cot+udp://127.0.0.1"), "needs a host and port"),
        (output("mqtt://127.0.0.1") * 2, "name of its own"),
        (output("mqtt://127.0.0.1", secret="hunter2"), "needs a user"),
        (output("mqtt://127.0.0.1", ca_file="ca.pem"), "not for TLS"),
        (output("mqtt://127.0.0.1", personnal=True), "did you mean personal"),
        (output("http://127.0.0.1", secret_env="X"), "one of secret, secret_env and secret_file"),
        ('[[output]]\nurl = "http://127.0.0.1"', "one of secret, secret_env and secret_file"),
        (output("http://127.0.0.1", token="hunter2", token_env="X"), "one of token, token_env and token_file"),
        (output("http://user:hunter2@127.0.0.1", token="hunter2"), "both a token and a user"),
        (output("mqtt://127.0.0.1", token="hunter2"), "token is for webhook and blender outputs, not for mqtt"),
        (output("http://127.0.0.1", min_severity="high"), "min_severity is for apprise"),
        (output("blender+http://127.0.0.1"), "Flight Blender needs a token"),
        (output("blender+http://127.0.0.1", client_id="a", client_secret="hunter2"), "needs token_url"),
        (output("blender+http://127.0.0.1", token_url="mqtt://a:hunter2@127.0.0.1"), "token_url: it should start"),
        (output("cot+tls://127.0.0.1", cert_file="a.p12", key_file="a.key"), "holds its own key"),
        (output("cot+tls://127.0.0.1", server_name="a..b"), "server_name: it should be the name"),
        (output("mailto://user:hunter2@127.0.0.1"), "or use `apprise`"),
        ('[[output]]\napprise = ["json://a:hunter2@127.0.0.1"]', "should be text"),
        ('[[output]]\napprise = "json://a:hunter2@127.0.0.1"\nmin_severity = "loud"', "min_severity: it should be"),
        ("[[output]]\npersonal = true", "url is missing"),
        ("[keep]\ndays = 0", r"\[keep\]: days"),
    ],
)
def test_a_wrong_entry_is_named_and_its_password_is_not(tmp_path, text, message):
    with pytest.raises(SkysiftError, match=message) as refusal:
        site_of(tmp_path, text)
    assert "hunter2" not in str(refusal.value)


def test_a_missing_secret_stops_a_station_but_not_a_scan(tmp_path):
    entry = '[[output]]\nurl = "http://127.0.0.1:1"\nsecret_env = "SKYSIFT_UNSET"\n'
    assert site_of(tmp_path, SENSOR + entry).outputs
    with pytest.raises(SkysiftError, match="variable SKYSIFT_UNSET is not set"), station(tmp_path, entry):
        pass


@given(st.sampled_from(["", "mqtt://", "https://", "cot+udp://a:"]), st.text() | st.text("a1:@/[].%?#"))
def test_any_url_is_read_or_refused(scheme, rest):
    try:
        address = parse_address(scheme + rest)
    except SkysiftError:
        return
    assert address.host.isascii()
    assert 0 < address.port < 65536


def test_each_example_in_the_manual_loads_and_each_key_is_described(tmp_path):
    page = (ROOT / "docs" / "alerts.md").read_text()
    outputs = site_of(tmp_path, "".join(re.findall("```toml\n(.*?)```", page, re.DOTALL))).outputs
    assert {one.address.protocol for one in outputs} == set(get_args(Protocol))
    keys = {key.removesuffix("_env").removesuffix("_file") for key in _Output.model_fields}
    assert all(re.search(f"`{key}(_file| = .*)?`", page) for key in keys)
