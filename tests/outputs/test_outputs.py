"""Each protocol, against a real receiver on loopback."""

import json
import socket
import ssl
import subprocess
import threading
import uuid
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from xml.etree import ElementTree

import pytest
import trustme
from airfield import SENSOR, at, site_of
from google.protobuf.unknown_fields import UnknownFieldSet
from hypothesis import given
from hypothesis import strategies as st
from receivers import (
    MARKUP,
    PILOT,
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
from sapient_msg import proto_options_pb2
from sapient_msg.bsi_flex_335_v2_0.sapient_message_pb2 import SapientMessage
from standardwebhooks import Webhook as Verifier
from support import program
from ulid import ULID

from skysift import SkysiftError
from skysift.live.test_alert import send_test_alert
from skysift.site.destinations import parse_address

AN_HOUR_AGO = datetime.now(UTC) - timedelta(hours=1)


@pytest.fixture
def tls(tmp_path):
    """A server's context that demands a client's certificate, and the keys of an output that has one."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server = authority.issue_cert("127.0.0.1")
    server.configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server.private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    authority.issue_cert("sensor.example").private_key_and_cert_chain_pem.write_to_path(tmp_path / "client.pem")
    return context, {"ca_file": "ca.pem", "cert_file": "client.pem"}


def test_a_webhook_is_signed_as_the_standard_library_expects(tmp_path, tls):
    with Webhook(tls[0]) as webhook, station(tmp_path, output(webhook.url, **tls[1])) as sensor:
        sensor.publish(alert(serial=MARKUP, time_utc=AN_HOUR_AGO))
        until(lambda: webhook.taken() and webhook.taken("heartbeat"))
    for _, headers, body, _ in webhook.posts:
        assert Verifier(SECRET).verify(body, headers)["message_id"] == headers["webhook-id"]
    (message,) = webhook.taken()
    assert (message["serial"], datetime.fromisoformat(message["time_utc"])) == (MARKUP, AN_HOUR_AGO)


def test_only_an_output_that_asks_gets_what_is_personal(tmp_path):
    with Webhook() as plain, Webhook() as police:
        outputs = output(plain.url, heartbeat_s=0.1), output(police.url, name="police", personal=True, heartbeat_s=0.1)
        with station(tmp_path, *outputs) as sensor:
            sensor.publish(track(evidence=("Network name PRIVATE, address 60:60:1f:00:00:01", "3 broadcasts")))
            sensor.publish(identity(operator_latitude=51.012345, operator_longitude=7.054321))
            sensor.publish(alert(registration="PRIVATE"))
            sensor.site_is_broken("[[allow]] 1 (GBR-OP-PRIVATE): no such key")
            sensor.publish(alert("A2", kind="controller", track="T2", latitude=51.012345, longitude=7.054321))
            until(lambda: all(any(len(one["alerts"]) == 2 for one in to.taken("heartbeat")) for to in (plain, police)))
    for secret in (b"PRIVATE", b"51.0123", b"7.0543", b"60:60"):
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
    monkeypatch.setattr("skysift.outputs.senders.webhook.TIMEOUT_S", 0.3)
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


def test_a_corrected_url_gets_what_its_output_is_owed(tmp_path):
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


def cot_events(connection):
    received = b""
    while piece := connection.recv(1 << 16):
        *documents, received = (received + piece).split(b"</event>")
        yield from (ElementTree.fromstring(document + b"</event>") for document in documents)


def first(events, condition):
    return next(filter(condition, events))


def test_cot_follows_an_aircraft_and_survives_a_dropped_connection(tmp_path, tls):
    def is_drone(event):
        return event.get("uid") == "skysift-T1"

    with Engine(tls[0]) as server:
        entry = output(f"cot+tls://{server.address}", heartbeat_s=0.1, personal=True, **tls[1])
        with station(tmp_path, entry) as sensor:
            events = cot_events(connection := server.accept())
            assert next(events).get("type") == "a-f-G-E-S"
            sensor.publish(alert(aircraft=MARKUP, time_utc=AN_HOUR_AGO, altitude_m=220.0, altitude_datum="wgs84"))
            drone = first(events, lambda one: datetime.fromisoformat(one.get("time")) == AN_HOUR_AGO)
            pilot = next(events)
            assert (drone.get("type"), drone.find("point").get("hae")) == ("a-s-A-M-H-Q", "220.0")
            assert drone.find("detail/contact").get("callsign") == MARKUP.replace("\x1b", "")
            assert float(pilot.find("point").get("lat")) == PILOT["operator_latitude"]
            assert pilot.find("detail/link").get("uid") == drone.get("uid")

            sensor.publish(track())
            sensor.publish(identity(**at(500), speed_m_s=12.0, course_deg=90.0))
            moved = first(events, lambda one: one.find("detail/track") is not None)
            assert float(moved.find("point").get("lon")) == pytest.approx(at(500)["longitude"])
            assert moved.find("point").get("hae") == "9999999.0000000"

            connection.close()
            sensor.publish(alert(state="cleared"))
            cleared = first(cot_events(server.accept()), is_drone)
            assert cleared.get("stale") == cleared.get("time")


def test_an_alert_stays_owed_to_a_server_that_refuses_our_certificate(tmp_path, tls):
    with (
        Engine(tls[0]) as server,
        station(tmp_path, output(f"cot+tls://{server.address}", ca_file="ca.pem")) as sensor,
    ):
        sensor.publish(alert())
        with pytest.raises(ssl.SSLError):
            server.accept()
        until(lambda: sensor.workers[0].failures)
        assert sensor.workers[0].undelivered == 1
        server.__exit__()


def test_cot_over_udp_puts_a_signal_with_no_position_at_the_sensor(tmp_path):
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(10)
        entry = output(f"cot+udp://127.0.0.1:{receiver.getsockname()[1]}")
        with station(tmp_path, entry, exercise=True, send=True) as sensor:
            sensor.publish(alert(latitude=None, longitude=None, exercise=True))
            datagrams = iter(lambda: ElementTree.fromstring(receiver.recv(1 << 16)), None)
            drone = first(datagrams, lambda one: one.get("uid") == "skysift-T1")
    assert [float(drone.find("point").get(name)) for name in ("lat", "lon", "ce")] == [51, 7, 5000]
    assert drone.get("opex").startswith("e-")
    assert drone.find("detail/contact").get("callsign") == "EXERCISE DJI Mini 2 (position unknown)"
    assert "PRIVATE" not in drone.findtext("detail/remarks")


def check_against_the_standard(message):
    """By the marks that the standard's own definitions put on their fields."""
    assert not UnknownFieldSet(message)
    for field in message.DESCRIPTOR.fields:
        marks, value = field.GetOptions().Extensions[proto_options_pb2.field_options], getattr(message, field.name)
        is_set = message.HasField(field.name) if field.has_presence else bool(value)
        assert is_set or not marks.is_mandatory, field.full_name
        for one in value if field.is_repeated else [value] * is_set:
            assert not marks.is_ulid or ULID.from_str(one)
            assert not marks.is_uuid or uuid.UUID(one).version == 4
            assert not field.enum_type or (one and one in field.enum_type.values_by_number)
            if field.message_type:
                check_against_the_standard(one)
    for group in message.DESCRIPTOR.oneofs:
        is_mandatory = group.GetOptions().Extensions[proto_options_pb2.oneof_options].is_mandatory
        assert message.WhichOneof(group.name) or not is_mandatory, group.full_name


def sapient_messages(connection):
    scanned_ms = 0
    with connection.makefile("rb") as file:
        while length := file.read(4):
            message = SapientMessage.FromString(file.read(int.from_bytes(length, "little")))
            check_against_the_standard(message)
            if message.HasField("detection_report"):
                earlier_ms, scanned_ms = scanned_ms, message.timestamp.ToMilliseconds()
                assert scanned_ms == earlier_ms or scanned_ms > earlier_ms + 80
            yield message


def tell(connection, **content):
    data = SapientMessage(node_id=str(uuid.uuid4()), **content).SerializeToString()
    connection.sendall(len(data).to_bytes(4, "little") + data)


class SapientPeer(Engine):
    """Like Apex, it answers only the registration and what it `refuses`, with an error that holds the packet."""

    def __enter__(self):
        self.url, self.alerts, self.refuses = f"sapient+tcp://{self.address}", [], lambda _: False
        threading.Thread(target=self._serve, daemon=True).start()
        return self

    def _serve(self):
        with suppress(OSError):
            while connection := self.accept():
                for message in sapient_messages(connection):
                    if message.HasField("registration"):
                        tell(connection, registration_ack={"acceptance": True})
                    elif self.refuses(message):
                        tell(connection, error={"packet": message.SerializeToString(), "error_message": ["Too old"]})
                    elif message.HasField("alert"):
                        self.alerts.append(message.alert)


def test_an_alert_that_a_sapient_peer_refuses_stays_owed_and_blocks_no_other(tmp_path):
    with SapientPeer() as peer:
        peer.refuses = lambda message: "A1" in message.alert.description or message.HasField("detection_report")
        with station(tmp_path, output(peer.url)) as sensor:
            sensor.publish(alert())
            sensor.publish(alert("A2"))
            until(lambda: sensor.workers[0].delivered)
            assert (sensor.workers[0].undelivered, sensor.workers[0].is_up) == (1, False)
            assert "Too old" in sensor.live_state.standing()[1][-1]
        peer.refuses = lambda _: False
        with station(tmp_path, output(peer.url)) as sensor:
            until(lambda: sensor.workers[0].undelivered == 0)
    assert [one.description[:8] for one in peer.alerts] == ["Alert A2", "Alert A1"]


def test_the_test_alert_fails_if_a_sapient_peer_refuses_it(tmp_path):
    with SapientPeer() as refusing, SapientPeer() as taking:
        refusing.refuses = lambda _: True
        results = send_test_alert(site_of(tmp_path, output(refusing.url) + output(taking.url, name="taking")))
    assert results == {"sapient": 'it answered "Too old"', "taking": None}
    assert [one.status for one in taking.alerts] == [1, 5]


def test_sapient_registers_reports_answers_and_says_goodbye(tmp_path, tls):
    task_id = str(ULID())
    with Engine(tls[0]) as server:
        entry = output(f"sapient+tls://{server.address}", heartbeat_s=0.1, **tls[1])
        with station(tmp_path, entry) as sensor:
            sensor.publish(health())
            sensor.publish(alert(serial=MARKUP, time_utc=AN_HOUR_AGO))
            messages = sapient_messages(connection := server.accept())
            hello = next(messages)
            assert hello.registration.icd_version == "BSI Flex 335 v2.0"
            assert hello.registration.node_definition[0].node_type == hello.registration.NODE_TYPE_PASSIVE_RF
            tell(connection, registration_ack={"acceptance": True})
            status, raised = next(messages).status_report, next(messages).alert
            assert (status.system, status.node_location.y) == (status.SYSTEM_OK, 51)
            assert datetime.fromisoformat(raised.additional_information) == AN_HOUR_AGO
            report = first(messages, lambda one: one.HasField("detection_report")).detection_report
            assert raised.associated_detection[0].object_id == report.object_id
            assert (report.location.y, report.location.x) == tuple(at(100, 200).values())
            assert "PRIVATE" not in str(report)
            assert (raised.status, raised.alert_type) == (raised.ALERT_STATUS_ACTIVE, raised.ALERT_TYPE_CRITICAL)

            sensor.publish(track())
            sensor.publish(identity(**at(0), speed_m_s=10.0, course_deg=90.0))
            moving = first(messages, lambda one: one.detection_report.HasField("enu_velocity")).detection_report
            assert (moving.object_id, moving.enu_velocity.east_rate) == (report.object_id, 10)
            tell(connection, task={"task_id": task_id})
            assert first(messages, lambda one: one.HasField("task_ack")).task_ack.task_id == task_id
            sensor.publish(health("lost"))
            first(messages, lambda one: one.status_report.system == status.SYSTEM_ERROR)
            sensor.publish(alert(state="cleared"))
        rest = list(messages)
    cleared = first(rest, lambda one: one.HasField("alert")).alert
    assert (cleared.alert_id, cleared.status) == (raised.alert_id, raised.ALERT_STATUS_CLEAR)
    assert rest[-1].status_report.system == status.SYSTEM_GOODBYE


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        (lambda to: tell(to, registration_ack={"acceptance": False, "ack_response_reason": ["Who?"]}), "Who?"),
        (lambda to: to.sendall(b"HTTP/1.1 400 Bad Request\r\n"), "not SAPIENT"),
        (lambda to: to.sendall(b"\x02\0\0\0\xff\xff"), "not SAPIENT"),
    ],
)
def test_sapient_says_why_it_could_not_register(tmp_path, answer, why):
    with Engine() as server:
        threading.Thread(target=lambda: answer(server.accept())).start()
        assert why in send_test_alert(site_of(tmp_path, output(f"sapient+tcp://{server.address}")))["sapient"]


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
