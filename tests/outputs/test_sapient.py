"""SAPIENT, against a peer on loopback that behaves as Dstl's Apex middleware does."""

import threading
from datetime import UTC, datetime, timedelta

import pytest
from airfield import SENSOR, at, site_of
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from peers import SapientPeer, check_against_the_standard, first, mutual_tls, sapient_messages, tell
from pyproj import Geod
from receivers import (
    EMERGENCY,
    MARKUP,
    Engine,
    alert,
    health,
    identity,
    output,
    station,
    track,
    until,
)
from sapient_msg.bsi_flex_335_v2_0.error_pb2 import Error
from sapient_msg.bsi_flex_335_v2_0.sapient_message_pb2 import SapientMessage
from ulid import ULID

from skysift.live.test_alert import send_test_alert
from skysift.outputs.live_state import LiveState
from skysift.outputs.senders.sapient_reports import detection_report, registration
from skysift.outputs.senders.sapient_schema import POOL
from skysift.outputs.senders.sapient_schema import SapientMessage as Generated

AN_HOUR_AGO = datetime.now(UTC) - timedelta(hours=1)


def test_an_alert_that_a_sapient_peer_refuses_stays_undelivered_and_blocks_no_other(tmp_path):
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


def test_sapient_registers_reports_answers_and_says_goodbye(tmp_path):
    tls = mutual_tls(tmp_path)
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


def test_the_shipped_definitions_are_those_of_an_independent_build():
    def definitions(pool, name):
        file = FileDescriptorProto.FromString(pool.FindFileByName(name).serialized_pb)
        text = "".join(map(str, [*file.message_type, *file.enum_type]))
        return [line for line in text.splitlines() if "json_name" not in line], file.dependency

    waiting, seen = [SapientMessage.DESCRIPTOR.file.name], set()
    while waiting:
        seen.add(name := waiting.pop())
        theirs = definitions(SapientMessage.DESCRIPTOR.file.pool, name)
        assert definitions(POOL, name) == theirs
        waiting += {one for one in theirs[1] if one.startswith("sapient_msg")} - seen
    assert len(seen) == 17


def test_the_test_alert_is_cleared_at_a_peer_that_lags_and_drops_its_queue_on_closing(tmp_path):
    with SapientPeer() as peer:
        peer.lag_s = 0.35  # its five messages take longer than any fixed wait
        assert send_test_alert(site_of(tmp_path, SENSOR + output(peer.url))) == {"sapient": None}
        assert [one.status for one in peer.alerts] == [1, 5]
    assert peer.kinds[:3] == ["registration", "status_report", "detection_report"]


def test_the_test_alert_is_cleared_though_its_connection_breaks(tmp_path):
    with SapientPeer() as peer:
        peer.hangs_up = lambda message: message.alert.status == message.alert.ALERT_STATUS_ACTIVE
        assert send_test_alert(site_of(tmp_path, output(peer.url)))["sapient"]
    assert [one.status for one in peer.alerts] == [1, 5]


def test_the_test_alert_fails_if_a_fusion_node_rejects_it_or_an_older_peer_objects(tmp_path):
    def rejection(message):
        return {"alert_ack": {"alert_id": message.alert.alert_id, "alert_ack_status": 2, "reason": ["Not ours"]}}

    with SapientPeer() as node, SapientPeer() as older:
        node.refuses = older.refuses = lambda message: message.HasField("alert")
        node.refusal, older.refusal = rejection, lambda _: {"error": Error.FromString(b"\x12\x07Too new")}
        results = send_test_alert(site_of(tmp_path, output(node.url) + output(older.url, name="older")))
    assert results == {"sapient": 'it answered "Not ours"', "older": 'it answered "Too new"'}


def detection_of(tmp_path, event):
    """A track's detection report, which the registration must allow, with its object info as a dictionary."""
    live_state = LiveState(site_of(tmp_path, SENSOR), "local", False, print)
    live_state.add_track(event)
    contents = {"detection_report": detection_report(live_state.tracks()[0], live_state)}
    report, registered = (
        SapientMessage.FromString(Generated(**one).SerializeToString())
        for one in (contents, {"registration": registration("name", 1.0)})
    )
    check_against_the_standard(report := report.detection_report)
    declared = registered.registration.mode_definition[0].detection_definition[0]
    assert {one.type for one in report.object_info} <= {one.type for one in declared.detection_report}
    assert all(one.type in str(declared.detection_class_definition) for one in report.classification[0].sub_class)
    return report, {one.type: one.value for one in report.object_info}


@pytest.mark.parametrize(
    ("aircraft_type", "classes"),
    [("aeroplane", ["UAV Fixed Wing"]), ("rotorcraft", ["UAV Rotary Wing"]), ("rocket", [])],
)
def test_sapient_classes_an_aircraft_by_its_type(tmp_path, aircraft_type, classes):
    report, info = detection_of(tmp_path, track(aircraft_type=aircraft_type))
    assert (report.classification[0].type, info["aircraft_type"]) == ("Air Vehicle", aircraft_type)
    assert [one.type for one in report.classification[0].sub_class] == classes


def test_sapient_gives_errors_the_signal_a_guess_and_the_take_off_point(tmp_path):
    measured = {"position_source": "tdoa", "position_error_m": 85.0, "snr_db": 12.0, "bandwidth_hz": 10e6}
    guess = {"aircraft": "mavic-3", "aircraft_source": "model", "aircraft_probability": 0.87}
    report, info = detection_of(tmp_path, track(**measured, **guess, **EMERGENCY, home_latitude=51.5))
    x, y = report.location.x, report.location.y
    for end in ((x + report.location.x_error, y), (x, y + report.location.y_error)):
        assert Geod(ellps="WGS84").inv(x, y, *end)[2] == pytest.approx(85, abs=0.1)
    (signal,) = report.signal
    assert (signal.amplitude, signal.start_frequency, signal.stop_frequency) == pytest.approx((12, 2.435e9, 2.445e9))
    names = ("position_source", "aircraft_source", "aircraft_probability", "home_latitude", "reason")
    assert [info[name] for name in names] == ["tdoa", "model", "0.87", "51.5", "emergency"]


def test_sapient_gives_a_lone_bearing_as_an_azimuth_unless_it_has_a_mirror(tmp_path):
    nowhere = {"latitude": None, "longitude": None, "bearing_deg": 75.0, "bearing_error_deg": 4.0}
    bearing = detection_of(tmp_path, track(**nowhere))[0].range_bearing
    assert (bearing.azimuth, bearing.azimuth_error, bearing.HasField("range")) == (75, 4, False)
    report, info = detection_of(tmp_path, track(**nowhere, mirror_bearing_deg=285.0))
    assert (report.location.y, info["bearing_deg"], info["mirror_bearing_deg"]) == (51, "75.0", "285.0")
