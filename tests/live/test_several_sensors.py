"""Sensors merged over MQTT, which anyone on the broker can write to."""

import json
import threading
from contextlib import contextmanager
from dataclasses import asdict, replace

import pytest
from airfield import RUNWAY, at, site_of
from hypothesis import given
from hypothesis import strategies as st
from receivers import Broker, alert, free_port, health, heard, identity, output, station, track, until

from skysift import SkysiftError, watch
from skysift.core.events import AlertEvent
from skysift.live.network.merging import Merger
from skysift.live.network.network import SensorNetwork
from skysift.live.network.reports import RemoteState, RemoteStates
from skysift.live.network.subscription import events_from_mqtt
from skysift.outputs.records import Heartbeat, LiveTrack, recast
from skysift.outputs.senders.mqtt import MergeKeys
from skysift.outputs.web import views
from skysift.site.site import Site


@contextmanager
def centre(folder, url, *outputs, **options):
    stop = threading.Event()
    with station(folder / "centre", *outputs, sensor_id="centre", **options) as sensor:
        sensor.events = []

        def follow():
            earlier = {"open_alerts": sensor.open_alerts, "site": lambda: sensor.live_state.site}
            for event in events_from_mqtt(url, stop=stop, **earlier):
                sensor.events.append(event)
                sensor.publish(event)

        (thread := threading.Thread(target=follow)).start()
        try:
            yield sensor
        finally:
            stop.set()
            thread.join()


def states(sensor):
    return {radio.sensor_id: radio.state for radio in sensor.live_state.radios() if radio.source != "locating"}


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
                south.publish(identity(**at(120, 200)))
                until(lambda: [one.seen_by for one in middle.live_state.tracks()] == [("north", "south")])
                until(lambda: middle.live_state.tracks()[0].longitude == pytest.approx(at(120, 200)["longitude"]))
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
            until(lambda: story(middle.events) and any(radio.warnings for radio in middle.live_state.radios()))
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


def banner(sensor):
    return views.live(sensor)["banner"]


def test_two_sensors_with_one_id_are_two_and_the_death_of_one_shows(tmp_path, monkeypatch):
    monkeypatch.setattr("skysift.live.network.reports.SILENT_AFTER_S", 1.5)
    with Broker(tmp_path) as broker, centre(tmp_path, broker.url) as middle:
        entry = output(broker.url, heartbeat_s=0.1)
        with station(tmp_path / "a", entry) as one:
            with station(tmp_path / "b", entry) as other:
                one.publish(health())
                other.publish(health())
                until(lambda: states(middle) == {"broker": "ok", "local": "ok", "local (2)": "ok"})
                assert (banner(middle)["mood"], "--sensor-id" in str(banner(middle))) == ("doubt", True)
            until(lambda: one.publish(health()) or sorted(states(middle).values()) == ["lost", "ok", "ok"])
            assert banner(middle)["mood"] == "deaf"


def test_a_registration_merges_undisclosed_and_the_merging_sites_zones_judge(tmp_path):
    def reported(sensor, name, number, registration):
        said = {"sensor_id": name, "serial": None, "registration": registration}
        sensor.publish(track(f"T{number}", **said))
        sensor.publish(alert(f"A{number}", track=f"T{number}", severity="low", proximity="outside", zone=None, **said))

    with Broker(tmp_path) as broker, centre(tmp_path, broker.url, site=RUNWAY) as middle:
        client, entry = broker.client(), output(broker.url, heartbeat_s=0.1)
        with (
            station(tmp_path / "n", entry, sensor_id="n") as north,
            station(tmp_path / "s", entry, sensor_id="s") as south,
        ):
            reported(north, "n", 1, "G-WXYZ")
            reported(south, "s", 1, "g-wxyz")
            reported(south, "s", 2, "G-OTHER")
            until(lambda: sorted(one.seen_by for one in middle.live_state.tracks()) == [("n", "s"), ("s",)])
            alerts = [one.latest for one in middle.live_state.open_incidents()]
            assert [(one.severity, one.zone, one.registration) for one in alerts] == [("critical", "runway", None)] * 2
            assert [state for _, state, *_ in story(middle.events)].count("raised") == 2
            assert heard(client, "alert")
            assert not any(b"WXYZ" in payload.upper() for _, payload in client.heard)


def test_a_sensors_broken_site_file_is_not_green_and_a_restart_revives_nothing(tmp_path):
    with Broker(tmp_path) as broker:
        entry = output(broker.url, heartbeat_s=0.1)
        with station(tmp_path / "n", entry, sensor_id="n") as north:
            north.publish(alert(sensor_id="n"))
            until(lambda: north.workers[0].delivered)
        with centre(tmp_path, broker.url) as middle, station(tmp_path / "n", entry, sensor_id="n") as north:
            until(lambda: north.publish(health(sensor_id="n")) or banner(middle)["mood"] == "calm")
            north.site_is_broken("line 3")
            until(lambda: north.publish(health(sensor_id="n")) or banner(middle)["mood"] == "doubt")
            assert "n: The site file is broken" in banner(middle)["note"]
            assert north.open_alerts and not story(middle.events)
            north.publish(alert(sensor_id="n", state="updated"))  # heard again
            until(lambda: banner(middle)["sounds"])


def ids(sensor, now_s):
    return [one.subject.id for one in sensor.alerts(now_s)]


def test_heartbeats_mend_missed_events_and_neither_a_repeat_nor_a_memory_revives_anything():
    sensor, keys, raised, last = RemoteStates("local", 0), MergeKeys(), alert(), alert("A3")
    sensor.add_heartbeat(heartbeat(raised, alert("A2")), keys, 0)
    sensor.add_alert(alert(state="cleared"), keys, 1)
    sensor.add_alert(raised, keys, 2)
    assert ids(sensor, 2) == ["local/A2"]
    sensor.add_heartbeat(heartbeat(last), keys, 10)
    sensor.age(30)
    assert (ids(sensor, 30), sensor.health(30).state) == (["local/A3"], "lost")
    sensor.age(100)
    sensor.add_heartbeat(heartbeat(last), keys, 101)
    assert ids(sensor, 101) == []
    sensor.add_heartbeat(heartbeat(last, tracks=[track()]), keys, 102)
    assert ids(sensor, 102) == ["local/A3"]


def merged(merger, *subjects, site=None, now_s=0):
    reports = [one if isinstance(one, RemoteState) else RemoteState(one) for one in subjects]
    tracks, alerts = ([one for one in reports if one.subject.event == kind] for kind in ("track", "alert"))
    return story(merger.update(tracks, alerts, (), site=site or Site(), now_s=now_s))


def test_an_alert_keeps_its_id_as_it_gains_an_identity_or_joins_another():
    merger, one, other = Merger([]), alert("n/A1", serial=None, track="n/T1"), alert("s/A1", serial=None, track="s/T1")
    assert [state for _, state, *_ in merged(merger, one, other)] == ["raised", "raised"]
    one = replace(one, serial="X")
    assert merged(merger, one, other) == [("n/A1", "updated", "not authorised", "critical")]
    assert merged(merger, one, replace(other, serial="X"))[-1] == ("s/A1", "cleared", "merged", "critical")
    drill = alert("s/A2", serial="X", exercise=True)
    assert merged(merger, one, drill)[-1][:2] == ("s/A2", "raised")


def test_a_registration_joins_a_serial_unless_two_serials_share_it():
    only, first, second = (alert(f"{name}/A1", serial=name or None, registration="CLUB") for name in ("", "a", "b"))
    assert [len(merged(Merger([]), *alerts)) for alerts in ([only, first], [only, first, second])] == [1, 3]


def test_the_last_runs_alerts_are_continued_or_cleared():
    merger = Merger([alert("n/A1"), alert("n/A2", serial="GONE"), nameless := alert("n/A3", serial=None)])
    assert merged(merger) == []
    standing = alert("s/A7"), RemoteState(nameless, registration_digest="0a1b")
    assert [told[:2] for told in merged(merger, *standing)] == [("n/A1", "updated"), ("n/A3", "updated")]
    merger.stop_waiting()
    assert merged(merger, *standing) == [("n/A2", "cleared", "no longer heard", "critical")]


def test_a_dead_sensors_verdict_gives_way_to_a_working_ones_for_good():
    merger, friend = Merger([]), recast(track("s/T1", verdict="cooperative", reason=None), LiveTrack)
    assert merged(merger, dead := alert("n/A1"), friend) == [("n/A1", "raised", "not authorised", "critical")]
    assert merged(merger, RemoteState(dead, is_stale=True), friend) == [
        ("n/A1", "cleared", "now cooperative", "critical")
    ]
    assert merged(merger, RemoteState(dead, is_stale=True)) == []


def test_an_identity_that_returns_to_any_sensor_within_five_minutes_keeps_its_alerts_id():
    merger = Merger([])
    steps = [(0, [alert("n/A1")]), (10, []), (309, [alert("s/A5")]), (320, []), (621, [alert("s/A6")])]
    told = [merged(merger, *alerts, now_s=now_s)[0][:2] for now_s, alerts in steps]
    assert told[::2] == [("n/A1", "raised"), ("n/A1", "raised"), ("s/A6", "raised")]


@pytest.mark.parametrize(
    ("said", "severity"),
    [
        ({}, "critical"),
        (at(1050), "high"),
        (at(3000), "low"),
        (at(3000) | {"severity": "critical"}, "critical"),
        ({"height_m": 400.0}, "high"),
        ({"kind": "controller"}, "low"),
        ({"reason": "identity pending"}, "low"),
        ({"latitude": None, "longitude": None}, "low"),
    ],
)
def test_the_worse_of_the_sensors_verdict_and_the_merging_sites_stands(tmp_path, said, severity):
    reported = alert(**{"severity": "low", "proximity": "outside", "zone": None} | said)
    assert merged(Merger([]), reported, site=site_of(tmp_path, RUNWAY))[0][3] == severity


VALUES = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.lists(st.floats(), max_size=2)
ODD_TIMES = st.sampled_from(["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59Z", "2026-05-01T12:00:00", "\ud800"])


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    with station(tmp_path_factory.mktemp("desk"), site=RUNWAY) as sensor:
        yield sensor


@pytest.mark.parametrize("part", [None, "alerts", "tracks", "radios"])
@given(data=st.data())
def test_any_heartbeat_is_refused_or_can_be_shown(backend, part, data):
    message = heartbeat(alert(), tracks=[track()]).to_dict() | asdict(MergeKeys())
    target = message[part][0] if part else message
    target |= data.draw(st.dictionaries(st.sampled_from(sorted(target)), VALUES | ODD_TIMES, min_size=1, max_size=2))
    network = SensorNetwork([], lambda: backend.live_state.site, 0)
    network.add_message("skysift/local/heartbeat", json.dumps(message).encode(), 0)
    for event in network.report(None, 1):
        backend.publish(event)
    assert json.dumps([views.live(backend), views.history(backend)], allow_nan=False, ensure_ascii=False).encode()
