"""Sensors merged over MQTT, which anyone on the broker can write to."""

import json
import threading
from contextlib import contextmanager
from dataclasses import replace

import pytest
from airfield import at
from hypothesis import given
from hypothesis import strategies as st
from receivers import Broker, alert, free_port, health, identity, output, station, track, until

from skysift import SkysiftError, watch
from skysift.core.events import AlertEvent
from skysift.outputs.records import Heartbeat, LiveTrack, recast
from skysift.station import events_from_mqtt
from skysift.station.merging import Merger
from skysift.station.reports import Reports, parse
from skysift.web import views


@contextmanager
def centre(folder, url, *outputs):
    stop = threading.Event()
    with station(folder / "centre", *outputs, sensor_id="centre") as sensor:
        sensor.events = []

        def follow():
            for event in events_from_mqtt(url, stop=stop, open_alerts=sensor.open_alerts):
                sensor.events.append(event)
                sensor.publish(event)

        (thread := threading.Thread(target=follow)).start()
        try:
            yield sensor
        finally:
            stop.set()
            thread.join()


def states(sensor):
    return {radio.sensor_id: radio.state for radio in sensor.situation.radios()}


def story(events):
    return [(one.id, one.state, one.reason, one.severity) for one in events if isinstance(one, AlertEvent)]


def test_two_sensors_make_one_aircraft_and_each_has_its_health(tmp_path):
    with Broker(tmp_path) as broker, centre(tmp_path, broker.url, output(broker.url)) as middle:
        entry = output(broker.url, heartbeat_s=0.2)
        with station(tmp_path / "n", entry, sensor_id="north") as north:
            with station(tmp_path / "s", entry, sensor_id="south") as south:
                north.publish(health(sensor_id="north"))
                south.publish(health("saturated", sensor_id="south"))
                until(lambda: states(middle) == {"broker": "ok", "north": "ok", "south": "saturated"})
                north.publish(track(sensor_id="north"))
                north.publish(alert(sensor_id="north", severity="high"))
                until(lambda: story(middle.events))
                south.publish(track(sensor_id="south", serial="serial1"))
                south.publish(alert(sensor_id="south", serial="serial1"))
                south.publish(identity(**at(700)))
                until(lambda: [one.seen_by for one in middle.situation.tracks()] == [("north", "south")])
                until(lambda: middle.situation.tracks()[0].longitude == pytest.approx(at(700)["longitude"]))
                assert views.live(middle)["tracks"][0]["mood"] == "alert"
                south.publish(alert(sensor_id="south", state="cleared"))
            until(lambda: states(middle)["south"] == "lost")
            north.publish(alert(sensor_id="north", state="cleared", reason="now cooperative", severity="high"))
            until(lambda: story(middle.events)[-1][1] == "cleared")
            assert "centre" not in states(middle)  # its own output does not come back to it
            broker.stop()
            until(lambda: states(middle)["broker"] == "lost")
    told = [(id, state, severity) for id, state, _, severity in story(middle.events)]
    assert [step for number, step in enumerate(told) if step not in told[number - 1 : number]] == [
        ("north/A1", "raised", "high"),
        ("north/A1", "updated", "critical"),
        ("north/A1", "updated", "high"),
        ("north/A1", "cleared", "high"),
    ]
    assert story(middle.events)[-1][2] == "now cooperative"


def test_rubbish_on_the_broker_is_reported_and_stops_nothing(tmp_path):
    with Broker(tmp_path) as broker, centre(tmp_path, broker.url) as middle:
        client = broker.client()
        with station(tmp_path / "n", output(broker.url), sensor_id="north") as north:
            north.publish(health(sensor_id="north"))
            until(lambda: states(middle).get("north") == "ok")
            forged = alert("A9", sensor_id="south").to_json()
            for payload in (b"\xff", b"[" * 100_000, b"x" * (3 << 20), b"null", forged):
                client.publish("skysift/north/alert", payload, 1).wait_for_publish()
            north.publish(alert(sensor_id="north"))
            until(lambda: story(middle.events) and any(radio.warnings for radio in middle.situation.radios()))
    assert [id for id, *_ in story(middle.events)] == ["north/A1"]


def test_a_relayed_alert_counts_in_the_run_that_raises_it_and_in_the_next(tmp_path):
    with (
        Broker(tmp_path) as broker,
        station(tmp_path / "n", output(broker.url, heartbeat_s=0.1), sensor_id="n") as north,
    ):
        north.publish(alert(sensor_id="n"))
        for state in ("raised", "updated"):
            for event in (guard := watch(broker.url, state_folder=tmp_path / "centre", page=False, duration_s=15)):
                if isinstance(event, AlertEvent):
                    assert event.state == state
                    guard.stop()
            assert event.alert_count == 1


def test_another_sensors_drill_is_marked_and_never_hides_a_real_alert(tmp_path):
    with station(tmp_path) as middle:
        middle.publish(alert(exercise=True))
        assert views.live(middle)["banner"]["headline"] == "EXERCISE Drone inside runway"
        middle.publish(alert("A2", severity="high", proximity="approaching"))
        assert views.live(middle)["banner"]["headline"] == "Drone approaching runway"


def test_a_wrong_url_is_refused_at_once():
    with pytest.raises(SkysiftError, match="through a broker"):
        events_from_mqtt(f"http://127.0.0.1:{free_port()}")


def heartbeat(*alerts, tracks=()):
    values = {"sensor_id": "local", "source": None, "time_utc": None, "interval_s": 1.0, "state": "ok", "problems": ()}
    live = tuple(recast(one, LiveTrack) for one in tracks)
    return Heartbeat(**values, latitude=51.0, longitude=7.0, radios=(health(),), alerts=alerts, tracks=live)


def test_heartbeats_mend_missed_events_and_a_repeat_revives_nothing():
    sensor = Reports("local", 0)
    sensor.add_heartbeat(heartbeat(alert(), alert("A2")), 0)
    sensor.add_alert(alert(state="cleared"), 1)
    sensor.add_alert(alert(), 2)
    assert [one.id for one in sensor.alerts] == ["local/A2"]
    sensor.add_heartbeat(heartbeat(alert("A3")), 10)
    sensor.age(30)
    assert ([one.id for one in sensor.alerts], next(sensor.health(30)).state) == (["local/A3"], "lost")
    sensor.age(100)
    assert sensor.alerts == []


def test_an_alert_keeps_its_id_as_it_gains_an_identity_or_joins_another():
    merger, one, other = Merger([]), alert("n/A1", serial=None, track="n/T1"), alert("s/A1", serial=None, track="s/T1")
    assert [state for _, state, *_ in story(merger.update([], [one, other]))] == ["raised", "raised"]
    one = replace(one, serial="X")
    assert story(merger.update([], [one, other])) == [("n/A1", "updated", "not authorised", "critical")]
    assert story(merger.update([], [one, replace(other, serial="X")]))[-1] == ("s/A1", "cleared", "merged", "critical")
    drill = alert("s/A2", serial="X", exercise=True)
    assert story(merger.update([], [one, drill]))[-1][:2] == ("s/A2", "raised")


def test_the_last_runs_alerts_are_continued_or_cleared():
    merger = Merger([alert("n/A1"), alert("n/A2", serial="GONE")])
    assert story(merger.update([], [])) == []
    assert story(merger.update([], [alert("s/A7")])) == [("n/A1", "updated", "not authorised", "critical")]
    merger.stop_waiting()
    assert story(merger.update([], [alert("s/A7")])) == [("n/A2", "cleared", "no longer heard", "critical")]


VALUES = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.lists(st.floats(), max_size=2)
ODD_TIMES = st.sampled_from(["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59Z", "2026-05-01T12:00:00", "\ud800"])


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with station(tmp_path_factory.mktemp("desk")) as sensor:
        yield sensor


@pytest.mark.parametrize("part", [None, "alerts", "tracks", "radios"])
@given(data=st.data())
def test_any_heartbeat_is_refused_or_can_be_shown(desk, part, data):
    message = heartbeat(alert(), tracks=[track()]).to_dict()
    target = message[part][0] if part else message
    target |= data.draw(st.dictionaries(st.sampled_from(sorted(target)), VALUES | ODD_TIMES, min_size=1, max_size=2))
    sensor = Reports("local", 0)
    try:
        sensor.add_heartbeat(parse(Heartbeat, json.dumps(message).encode()), 0)
    except ValueError:
        return
    for event in (*Merger([]).update(sensor.tracks, sensor.alerts), *sensor.health(1)):
        desk.publish(event)
    assert json.dumps([views.live(desk), views.history(desk)], allow_nan=False, ensure_ascii=False).encode()
