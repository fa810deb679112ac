"""Who may fly, and how much it matters. All traffic here is made up."""

import math
from datetime import timedelta

import pytest
from airfield import (
    FRIEND,
    NOON,
    RUNWAY,
    SENSOR,
    Watch,
    at,
    burst,
    droneid,
    every,
    intent,
    remote_id,
    site_of,
    video,
    watch,
)
from hypothesis import given
from hypothesis import strategies as st

from skysift.core.events import AlertEvent

WINDOW = FRIEND + "start = 2026-05-01T14:00:00+02:00\nend = 2026-05-01T12:00:05Z\n"
FIELD = SENSOR + '[[zone]]\nname = "field"\nradius_m = 200\nceiling_m = 60\nrestricted = false\n'
FIELD += FRIEND + 'zone = "field"\n'


def test_with_no_site_each_aircraft_is_one_track_and_one_alert():
    seen = watch([droneid(t + delay, serial) for t in every(0.64, 0, 5) for serial, delay in (("A", 0), ("B", 0.2))])
    assert [(track.link, track.serial, track.burst_count) for track in seen.tracks] == [
        ("dji-droneid", "A", 8),
        ("dji-droneid", "B", 8),
    ]
    assert seen.story() == [("A1", "raised", "not authorised", "high"), ("A2", "raised", "not authorised", "high")]


@pytest.mark.parametrize(
    ("entry", "said", "verdict"),
    [
        ('serial = " friend "', {"serial": "FRIEND"}, "cooperative"),
        ('serial = "\uff26RIEND\u200b"', {"serial": "FRIEND"}, "cooperative"),
        ('serial = "FRIEND"', {"serial": "FRIEND2"}, "non-cooperative"),
        ('serial = "FRIEND"', {"serial": "X", "operator_id": "FRIEND"}, "non-cooperative"),
        ('operator_id = "GBR-OP-1"', {"serial": "X", "operator_id": "GBR-OP-1"}, "cooperative"),
        ('serial = "X"\noperator_id = "GBR-OP-1"', {"serial": "X", "operator_id": "GBR-OP-2"}, "non-cooperative"),
        ('tag = "0xA1B2C3D4"', {"tag": "a1b2c3d4", "encrypted": True}, "cooperative"),
        ('address = "60-60-1f-00-00-01"', {"address": "60:60:1F:00:00:01"}, "cooperative"),
    ],
)
def test_what_an_entry_allows(tmp_path, entry, said, verdict):
    seen = watch([remote_id(0, **said)], site_of(tmp_path, f"[[allow]]\n{entry}"))
    assert [track.verdict for track in seen.tracks] == [verdict]
    assert [alert.reason for alert in seen.alerts] == ([] if verdict == "cooperative" else ["not authorised"])


def test_a_friend_that_outstays_its_window_alerts_then(tmp_path):
    seen = watch([droneid(t) for t in every(0.64, 0, 8)], site_of(tmp_path, WINDOW))
    assert seen.story() == [("A1", "raised", "out of time", "high")]
    assert 5 < seen.alerts[0].time_s < 5.7


def test_a_friend_that_falls_silent_before_its_window_ends_never_alerts(tmp_path):
    assert not watch([droneid(4)], site_of(tmp_path, WINDOW), until_s=30).story()


def test_an_unknown_time_satisfies_no_window_but_needs_none(tmp_path):
    (alert,) = watch([droneid(1)], site_of(tmp_path, WINDOW), start_utc=None).alerts
    assert (alert.reason, "--start-time" in alert.detail) == ("out of time", True)
    assert not watch([droneid(1)], site_of(tmp_path, FRIEND), start_utc=None).alerts


def test_a_flight_along_the_edge_of_its_volume_is_one_alert_that_stays_on_record(tmp_path):
    easts = [190, 195, 205, 195, 205, 195, 205, *[190] * 6]
    seen = watch([droneid(t, **at(east), height_m=30) for t, east in enumerate(easts)], site_of(tmp_path, FIELD))
    assert seen.story() == [("A1", "raised", "out of its volume", "high"), ("A1", "cleared", "now cooperative", "high")]
    assert (len(seen.alerts), seen.tracks[0].verdict) == (1, "cooperative")


@pytest.mark.parametrize(
    ("said", "words"),
    [({}, "no position"), (at(0), "height cannot be shown"), ({**at(0), "height_m": 61}, "outside")],
)
def test_what_is_unknown_does_not_show_that_it_is_inside_its_volume(tmp_path, said, words):
    (alert,) = watch([droneid(0, **said)], site_of(tmp_path, FIELD)).alerts
    assert (alert.reason, words in alert.detail) == ("out of its volume", True)


def test_a_position_that_is_not_renewed_becomes_unknown(tmp_path):
    bursts = [droneid(0, **at(0), height_m=-2), *(droneid(t) for t in range(1, 14))]
    (alert,) = watch(bursts, site_of(tmp_path, FIELD)).alerts
    assert (alert.reason, alert.latitude, round(alert.time_s)) == ("out of its volume", None, 11)


@pytest.mark.parametrize(
    ("said", "proximity", "severity"),
    [
        ({**at(995), "height_m": 50}, "inside", "critical"),
        (at(995), "inside", "critical"),
        ({**at(995), "height_m": 350}, "approaching", "high"),
        ({**at(1005), "height_m": 50}, "approaching", "high"),
        ({**at(1800), "speed_m_s": 15, "course_deg": 270}, "approaching", "high"),
        ({**at(1800), "speed_m_s": 15, "course_deg": 90}, "outside", "low"),
        ({}, "unknown", "medium"),
        ({"latitude": 12.0, "longitude": 13.0}, "unknown", "medium"),
        ({"latitude": 400.0, "longitude": 13.0}, "unknown", "medium"),
    ],
)
def test_severity_follows_position(tmp_path, said, proximity, severity):
    (alert,) = watch([droneid(0, "X", **said)], site_of(tmp_path, RUNWAY)).alerts
    assert (alert.proximity, alert.severity) == (proximity, severity)


def test_a_flight_through_a_zone_keeps_its_id_and_is_told_at_its_worst(tmp_path):
    seen = watch([droneid(t, "X", **at(3000 - 30 * t)) for t in range(0, 160, 2)], site_of(tmp_path, RUNWAY), 180)
    assert [(id, severity) for id, _, _, severity in seen.story()] == [
        ("A1", severity) for severity in ("low", "high", "critical", "high", "low", "low")
    ]
    assert seen.story()[-1][1:3] == ("cleared", "no longer heard")
    assert [(alert.zone, round(alert.range_m, -2), round(alert.bearing_deg)) for alert in seen.alerts] == [
        ("runway", 1000, 90)
    ]


@pytest.mark.parametrize(
    ("state", "time_s", "serial", "said", "reason"),
    [
        ("Activated", 10, "FRIEND", {**at(0), "altitude_m": 150, "altitude_datum": "wgs84"}, None),
        ("Activated", 10, "OTHER", {**at(0), "altitude_m": 150, "altitude_datum": "wgs84"}, "not authorised"),
        ("Activated", 10, "FRIEND", {**at(0), "altitude_m": 201, "altitude_datum": "wgs84"}, "out of its volume"),
        ("Activated", 10, "FRIEND", {**at(0), "altitude_m": 150, "altitude_datum": "unknown"}, "out of its volume"),
        ("Activated", 10, "FRIEND", {**at(0), "altitude_m": 9, "altitude_datum": "unknown", "height_m": 30}, None),
        ("Activated", 10, "FRIEND", {**at(500), "height_m": 30}, "out of its volume"),
        ("Accepted", 70, "FRIEND", {**at(500), "height_m": 30}, None),
        ("Activated", 70, "FRIEND", {**at(0), "height_m": 30}, "out of its volume"),
        ("Activated", 121, "FRIEND", {**at(500), "height_m": 30}, "out of time"),
        ("Contingent", 10, "FRIEND", {**at(0), "height_m": 30}, "not authorised"),
    ],
)
def test_an_intent_authorises_its_own_aircraft_leg_by_leg(tmp_path, state, time_s, serial, said, reason):
    site = site_of(tmp_path, f'{SENSOR}ground_altitude_m = 120\n{FRIEND}intent = "a.json"', a=intent(state))
    seen = watch([droneid(0, serial, **said)], site, start_utc=NOON + timedelta(seconds=time_s))
    assert [track.reason for track in seen.tracks] == [reason]


def test_bluetooth_messages_join_by_address_and_clear_under_the_same_id(tmp_path):
    parts = [at(0), {"serial": "FRIEND"}, {"operator_id": "OP"}]
    seen = watch(
        [remote_id(t, "bluetooth", address="AA", **part) for t, part in enumerate(parts)], site_of(tmp_path, FRIEND)
    )
    assert seen.story() == [("A1", "raised", "identity pending", "low"), ("A1", "cleared", "identified", "low")]
    (track,) = seen.tracks
    assert (track.link, track.serial, track.operator_id, track.latitude) == ("bluetooth", "FRIEND", "OP", 51)
    assert (seen.alerts, seen.tracker.alert_count) == ([], 0)


def test_one_serial_on_two_radios_is_one_aircraft():
    bursts = [remote_id(0, address="AA", serial="X"), remote_id(1, "bluetooth", address="BB", **at(5))]
    seen = watch([*bursts, remote_id(2, "bluetooth", address="BB", serial="X")])
    (alert,) = seen.alerts
    assert (alert.serial, alert.latitude is None) == ("X", False)
    assert [(track.merged_into, track.reason) for track in seen.tracks] == [
        (alert.track, "not authorised"),
        (None, "not authorised"),
    ]


def test_a_stranger_on_a_friends_address_is_not_the_friend(tmp_path):
    bursts = [remote_id(t, address="AA", serial=serial) for t, serial in enumerate(["FRIEND", "X"] * 2)]
    assert [alert.serial for alert in watch(bursts, site_of(tmp_path, FRIEND)).alerts] == ["X"]


@pytest.mark.parametrize(("easts", "words"), [((3000, 3010, 500), "jumped"), ((3000, 500, 3010), "two places")])
def test_a_cloned_friend_alerts_at_the_worse_of_its_places(tmp_path, easts, words):
    seen = watch([droneid(t, **at(east)) for t, east in enumerate(easts)], site_of(tmp_path, RUNWAY + FRIEND))
    assert seen.story() == [("A1", "raised", "suspect identity", "critical")]
    assert words in seen.tracks[0].evidence[0]


def test_a_fast_flight_heard_now_and_then_is_no_jump(tmp_path):
    assert not watch([droneid(t, **at(60 * t)) for t in (0, 0.1, 4.5, 13)], site_of(tmp_path, FRIEND)).story()


@pytest.mark.parametrize(
    ("said", "mode"),
    [
        ({}, None),
        ({"speed_m_s": 0.0}, None),
        ({"airborne": False, "speed_m_s": 3.0}, "on"),
        ({"airborne": True, "speed_m_s": 0.2, "climb_m_s": 0.3}, "hovering"),
        ({"airborne": True, "speed_m_s": 0.0, "climb_m_s": -2.0}, "flying"),
        ({"speed_m_s": 8.0}, "flying"),
    ],
)
def test_mode(said, mode):
    assert watch([droneid(0, **said)]).tracks[0].mode == mode


def test_a_fixed_emitter_names_what_is_unknown_and_silences_no_drone(tmp_path):
    site = site_of(tmp_path, '[[fixed]]\nname = "radar"\nfrequency_hz = "2.45G"\nbandwidth_hz = "40 MHz"')
    seen = watch([*(burst("unknown", 0, offset_hz=hz, duration_s=0.01) for hz in (0, -25e6)), *video(0, 1)], site)
    assert {(track.link, track.offset_hz) for track in seen.tracks} == {("unknown", -25e6), ("ocusync", 20e6)}
    assert seen.story() == [("A1", "raised", "no identity", "high")]


def test_a_new_site_judges_the_same_tracks_afresh(tmp_path):
    seen = Watch().process([droneid(0)])
    seen.tracker.site = site_of(tmp_path, FRIEND)
    seen.process([], until_s=1).finish()
    assert [story[:3] for story in seen.story()] == [
        ("A1", "raised", "not authorised"),
        ("A1", "cleared", "now cooperative"),
    ]
    assert [(track.id, track.verdict) for track in seen.tracks] == [("T1", "cooperative")]


def sender(link, address, times_s, where=lambda _: at(0), serial="FRIEND", **said):
    return [remote_id(t, link, address=address, serial=serial, **where(t), **said) for t in times_s]


@pytest.mark.parametrize(
    ("second", "is_suspect"),
    [
        (sender("wifi", "B", every(1, 0.5, 9)), True),
        (sender("wifi", "B", [4.5]), True),
        (sender("wifi", "B", every(1, 9.5, 19)), False),  # its address changed
        (sender("bluetooth", "B", every(1, 0.5, 9), lambda _: at(40)), False),
        (sender("bluetooth", "B", every(1, 0.5, 9), lambda _: {}), False),
        (sender("bluetooth", "B", every(1, 0.5, 9), lambda _: at(89)), True),
        (sender("bluetooth", "B", every(1, 0.5, 9), height_m=120), True),
        (sender("wifi", "A", every(1, 0.5, 9), height_m=300), True),
    ],
)
def test_two_senders_of_one_serial_are_suspect_if_alike_or_apart(tmp_path, second, is_suspect):
    seen = watch(sender("wifi", "A", range(10), height_m=20) + second, site_of(tmp_path, FRIEND))
    assert [story[1:3] for story in seen.story()] == [("raised", "suspect identity")] * is_suspect


@given(st.floats(0, 60), st.floats(0, 1), st.sampled_from([0.1, 1, 4]), st.floats(0, 0.99))
def test_one_aircraft_on_two_radios_is_never_suspect(speed_m_s, lag_s, period_s, phase):
    def circling(late_s):
        return lambda t: at(*(300 * turn(speed_m_s * (t - late_s) / 300) for turn in (math.sin, math.cos)))

    bursts = sender("wifi", "A", every(period_s, 0, 9), circling(0), speed_m_s=speed_m_s)
    bursts += sender("bluetooth", "B", every(1, phase, 9), circling(lag_s), speed_m_s=speed_m_s)
    assert [alert.detail for alert in watch(bursts).alerts] == [None]


@pytest.mark.parametrize("delay_s", [-0.01, 0.01, 0.3, 3.9])
def test_every_position_is_judged_even_if_the_senders_cannot_be_told_apart(tmp_path, delay_s):
    friend = [droneid(t, **at(170), height_m=30) for t in every(4.48, 1, 25)]
    clone = [droneid(t + delay_s, **at(230), height_m=30) for t in every(4.48, 1, 25)]
    seen = watch(friend + clone, site_of(tmp_path, FIELD))
    assert {story[:2] for story in seen.story()} <= {("A1", "raised"), ("A1", "updated")}
    assert round(seen.alerts[0].range_m, -1) == 230


def test_a_friend_does_not_give_its_position_to_a_clone_that_has_none(tmp_path):
    bursts = sender("wifi", "B", every(4, 0, 30), lambda _: {}) + sender("wifi", "A", range(13, 30), height_m=30)
    assert "cleared" not in {state for _, state, _, _ in watch(bursts, site_of(tmp_path, FIELD)).story()}


def test_another_sender_cannot_add_the_operator_id_that_a_permit_needs(tmp_path):
    bursts = sender("wifi", "A", range(60), serial="X") + sender("wifi", "B", [15.5], serial="X", operator_id="OP")
    seen = watch(bursts, site_of(tmp_path, '[[allow]]\noperator_id = "OP"'))
    assert set(seen.story()[1:]) == {("A1", "updated", "not authorised", "high")}


@pytest.mark.parametrize(
    ("height_m", "altitude_m", "datum", "found"),
    [
        (20, 150, "wgs84", []),
        (20, 900, "wgs84", [("critical", True)]),
        (20, 300, "unknown", []),
        (20, -900, "wgs84", []),
        (900, 150, "wgs84", [("critical", True)]),
    ],
)
def test_a_height_that_its_altitude_contradicts_may_be_either(tmp_path, height_m, altitude_m, datum, found):
    text = FIELD.replace("[[zone]]", "ground_altitude_m = 100\n[[zone]]").replace("restricted = false", "")
    said = {"height_m": height_m, "altitude_m": altitude_m, "altitude_datum": datum}
    seen = watch([droneid(0, **at(0), **said)], site_of(tmp_path, text))
    assert [(alert.severity, "contradicts" in alert.detail) for alert in seen.alerts] == found


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("inner", ["radius_m = 200\nceiling_m = 300", "radius_m = 1000\nceiling_m = 100"])
def test_the_innermost_zone_is_the_one_that_is_named(tmp_path, order, inner):
    zones = ['[[zone]]\nname = "wide"\nradius_m = 1000\nceiling_m = 300\n', f'[[zone]]\nname = "inner"\n{inner}\n']
    flight = [droneid(t, "X", **at(900 - 40 * t), height_m=290 - 10 * t) for t in range(22)]
    seen = watch(flight, site_of(tmp_path, SENSOR + "".join(zones[::order])))
    assert [one.zone for one in seen.events if isinstance(one, AlertEvent)] == ["wide", "inner"]


def states(seen):
    return [f"{id} {state}" for id, state, _, _ in seen.story()]


@pytest.mark.parametrize(("back_s", "id", "count"), [(60, "A1", 1), (310, "A1", 1), (330, "A2", 2)])
def test_an_identity_that_returns_within_five_minutes_is_the_same_alert(back_s, id, count):
    seen = watch([droneid(t, "X") for t in (0, back_s)])
    assert states(seen) == ["A1 raised", "A1 cleared", f"{id} raised"]
    assert (seen.tracker.alert_count, seen.tracker.drone_count) == (count, count)


def test_one_that_is_heard_seldom_is_held_longer_until_it_is_heard_often():
    def cleared_s(times_s):
        events = watch([droneid(t, "X") for t in times_s], until_s=times_s[-1] + 70).events
        return [round(one.time_s) for one in events if isinstance(one, AlertEvent) and one.state == "cleared"]

    assert cleared_s([0, 20, 40, 80, 100, 120, 140, 160]) == [15, 220]
    assert cleared_s([0, 20, *range(40, 50)]) == [15, 64]


@pytest.mark.parametrize("address", ["B", "NEW"])
@pytest.mark.parametrize("links", [("bluetooth", "bluetooth"), ("wifi", "bluetooth")])
@pytest.mark.parametrize("restarts", [False, True])
def test_an_incident_is_taken_up_though_the_name_comes_late(address, links, restarts):
    seen = Watch().process([remote_id(0, "bluetooth", address="B", serial="X")], until_s=1 if restarts else 30)
    later = seen.restarted() if restarts else seen
    first = remote_id(later.now_s + 1, "bluetooth", address=address, **at(0))
    named = [
        remote_id(later.now_s + 2 + index, link, address=address if link == "bluetooth" else "W", serial="X")
        for index, link in enumerate(links)
    ]
    later.process([first, *named]).finish()
    assert [(alert.id, alert.serial) for alert in later.alerts] == [("A1", "X")]
    assert later.tracker.alert_count == 1


def test_a_friend_that_returns_in_order_does_not_erase_its_earlier_alert(tmp_path):
    bursts = sender("bluetooth", "B", range(12), lambda _: at(500))
    bursts += [remote_id(60, "bluetooth", address="B"), *sender("bluetooth", "B", [61], height_m=30)]
    seen = watch(bursts, site_of(tmp_path, FIELD))
    assert (seen.story()[-1][:3], seen.tracker.alert_count) == (("A1", "cleared", "now cooperative"), 1)


def test_after_a_restart_a_friend_does_not_clear_its_clones_alert(tmp_path):
    bursts = sender("wifi", "A", range(20), lambda _: at(3000)) + sender("wifi", "B", every(8, 7.5, 20))
    seen = Watch(site_of(tmp_path, RUNWAY + FRIEND)).process(bursts).restarted().process(bursts)
    assert seen.story() == [("A1", "updated", "suspect identity", "critical")]


def test_an_alert_that_a_restart_cleared_is_raised_again():
    seen = Watch().process([droneid(0, "X")]).restarted().process([droneid(40, "X")])
    assert (states(seen), seen.tracker.alert_count) == (["A1 cleared", "A1 raised"], 1)
