"""What a broadcast says of its own state: emergency, accuracy, freshness and type. All packets are made up."""

import math
from datetime import timedelta
from itertools import groupby
from unittest.mock import patch

import pytest
from airfield import FRIEND, NOON, RUNWAY, SENSOR, at, burst, every, intent, packet, remote_id, site_of, watch
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support import case

import skysift
from skysift.airspace.aircraft import Aircraft
from skysift.core.events import AlertEvent, Clock
from skysift.core.identity import Identity
from skysift.pipeline.track_stage import TrackStage

YARD = '[[zone]]\nname = "yard"\nradius_m = 200\nceiling_m = 60\nrestricted = false\n' + FRIEND + 'zone = "yard"\n'


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("emergency.pcap", {"serial": "FRIEND1", "reason": "emergency", "severity": "high", "emergency": True}),
        ("coarse.pcap", {"severity": "critical", "zone": "runway", "position_error_m": 1852}),
        ("french.pcap", {"serial": "1234F000000EXAMPLE1", "latitude": 48.2001, "longitude": 2.3002, "height_m": 80}),
        ("gb46750.pcap", {"serial": "1581F0000000EXAMPLE2", "latitude": 30.5001, "height_m": 108}),
        ("ppi.pcap", {"serial": "EXAMPLE3", "aircraft_type": "rotorcraft", "position_source": "broadcast"}),
        ("btsnoop_hci.log", {"serial": "EXAMPLE6", "position_source": None}),
    ],
)
def test_the_cases(name, expected):
    (alert,) = skysift.scan(case(f"identities/{name}"), site=case("verdicts/site.toml")).alerts
    assert {name: getattr(alert, name) for name in expected} == pytest.approx(expected)


def test_an_emergency_alerts_until_well_after_it_is_over(tmp_path):
    seen = watch([packet(t, serial="FRIEND", emergency=5 <= t < 8) for t in range(30)], site_of(tmp_path, FRIEND))
    assert seen.story() == [("A1", "raised", "emergency", "high"), ("A1", "cleared", "now cooperative", "high")]
    assert [round(one.time_s) for one in seen.events if isinstance(one, AlertEvent)] == [5, 23]


def test_an_intruders_emergency_raises_its_alert_and_keeps_its_reason(tmp_path):
    seen = watch([packet(t, serial="X", **at(5000), emergency=t > 0) for t in range(2)], site_of(tmp_path, RUNWAY))
    assert [one[2:] for one in seen.story()] == [("not authorised", "low"), ("not authorised", "high")]


@pytest.mark.parametrize(
    ("said", "severity"),
    [
        ({**at(1500)}, "low"),
        ({**at(1500), "position_error_m": 185}, "low"),
        ({**at(1500), "position_error_m": 450}, "high"),
        ({**at(1500), "position_error_m": 555}, "critical"),
        ({**at(0), "height_m": 320}, "high"),
        ({**at(0), "height_m": 320, "altitude_error_m": 45}, "critical"),
    ],
)
def test_stated_accuracy_counts_against_an_intruder(tmp_path, said, severity):
    (alert,) = watch([packet(0, serial="X", **said)], site_of(tmp_path, RUNWAY)).alerts
    assert (alert.severity, alert.position_error_m) == (severity, said.get("position_error_m"))


@pytest.mark.parametrize(
    ("said", "words"),
    [
        ({"position_error_m": 30, "altitude_error_m": 10}, None),
        ({"position_error_m": 93}, "good only to 93 m"),
        ({"altitude_error_m": 45}, "height cannot be shown"),
        ({"position_time_s": 3599}, None),
        ({"position_time_s": 3000}, "not fresh"),
        ({"position_time_s": NOON.timestamp() - 86_400}, "not fresh"),
        ({"position_invalid": True}, "no position"),
    ],
)
def test_a_friend_must_be_surely_and_freshly_inside_its_volume(tmp_path, said, words):
    seen = watch([packet(0, serial="FRIEND", **at(150), height_m=30, **said)], site_of(tmp_path, SENSOR + YARD))
    assert [words in alert.detail for alert in seen.alerts] == [True] * bool(words)


@pytest.mark.parametrize(("east_m", "severity", "is_shown"), [(5000, "medium", False), (0, "critical", True)])
def test_an_old_position_counts_only_against_the_aircraft(tmp_path, east_m, severity, is_shown):
    seen = watch([packet(0, serial="X", **at(east_m), position_time_s=3000)], site_of(tmp_path, RUNWAY))
    (alert,), (track,) = seen.alerts, seen.tracks
    assert (alert.severity, track.latitude, "not fresh" in track.evidence[-1]) == (severity, None, True)
    assert alert.position_time_utc == (NOON - timedelta(minutes=10) if is_shown else None)


def test_a_timestamp_that_stands_still_goes_stale_without_any_clock_and_recovers_without_a_jump(tmp_path):
    def said(t):
        return {**at(5000 if t < 20 else 5400), "position_time_s": 100 if t < 20 else 100 + t}

    seen = watch([remote_id(t, serial="X", **said(t)) for t in range(26)], site_of(tmp_path, RUNWAY), start_utc=None)
    alerts = [(one.proximity, one.detail) for one in seen.events if isinstance(one, AlertEvent)]
    assert [one for one, _ in groupby(alerts)] == [("outside", None), ("unknown", None), ("outside", None)]


def test_a_take_off_point_is_no_pilot():
    (alert,) = watch([packet(0, serial="X", home_latitude=51.0, home_longitude=7.0)]).alerts
    assert (alert.home_latitude, alert.operator_latitude) == (51, None)


def test_what_cannot_be_parsed_makes_a_track_and_is_counted():
    stage, clock = TrackStage(None), Clock("test", None)
    events = [
        *stage.add_packets([packet(0, malformed=True)], 0, 1, clock),
        *stage.finish(clock, elapsed_s=1, skipped=()),
    ]
    assert [one.reason for one in events if isinstance(one, AlertEvent)] == ["no identity"]
    assert events[-1].skipped == ("1 Remote ID broadcast not parsed in full",)


def test_links_that_share_a_default_address_are_told_apart_by_channel_and_role():
    ends = [("drone", 5805e6), ("controller", 5805e6), ("drone", 5745e6)]
    frames = [
        packet(t, protocol="wfb-ng", transport="wifi", role=role, channel_hz=hz) for t in range(3) for role, hz in ends
    ]
    assert [(one.kind, one.severity) for one in watch(frames).alerts] == [("drone", "high")] * 2 + [
        ("controller", "low")
    ]


def test_a_link_that_names_itself_in_a_few_frames_is_one_track_of_all_of_them():
    identity = Identity(protocol="wfb-ng", transport="wifi", address="AA", channel_hz=2.44e9)
    frames = [burst("wifi-narrow", index / 100, *[identity] * (index % 30 == 10)) for index in range(200)]
    seen = watch(frames)
    assert ([one.burst_count for one in seen.tracks if not one.merged_into], len(seen.alerts)) == ([200], 1)


def test_speed_is_judged_by_the_date_where_a_clip_omits_time(tmp_path):
    def reasons(omitted_s):
        first, later = packet(0, serial="FRIEND", **at(0)), packet(0.1, serial="FRIEND", **at(600))
        later = later._replace(time_utc=later.time_utc + timedelta(seconds=omitted_s))
        seen = watch([first, later], site_of(tmp_path, FRIEND))
        return [alert.reason for alert in seen.alerts], seen.tracks[0].speed_m_s

    assert (reasons(0)[0], reasons(29.9)) == (["suspect identity"], ([], pytest.approx(20)))


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    corners = [list(at(east, north).values()) for east, north in ((-300, 250), (900, 250), (900, 400), (-300, 400))]
    strip = f'[[zone]]\nname = "strip"\npolygon = {corners}\nfloor_m = 20\nceiling_m = 120\n'
    wide = '[[zone]]\nname = "wide"\nradius_m = 700\nceiling_m = 150\nseverity = "medium"\n'
    planned = '[[allow]]\nserial = "PLANNED"\nintent = "a.json"\n'
    text = f"{SENSOR}ground_altitude_m = 100\n{strip}{wide}{YARD}{planned}"
    return site_of(tmp_path_factory.mktemp("site"), text, a=intent())


legs = st.tuples(
    *(st.integers(1, 80), st.floats(0, 25), st.floats(-20, 20), st.floats(-6, 6), st.floats(-9, 9)),
    st.sampled_from([{}] * 6 + [{"position_error_m": 93}, {"emergency": True}, {"latitude": None}, {"address": "B"}]),
    st.sampled_from([0] * 5 + [60, 130]),
)


@given(st.sampled_from(["FRIEND", "PLANNED", "X"]), st.floats(-800, 800), st.floats(0, 360), st.lists(legs, min_size=2))
@settings(max_examples=60, phases=[Phase.generate])
def test_repeats_that_are_only_counted_change_no_alert(crowded, serial, north_m, course_deg, legs):
    frames, east_m, height_m, altitude_m = [], 0.0, 30.0, 130.0
    for count, speed_m_s, turn_deg_s, climb_m_s, drift_m_s, more, jump_m in legs[:6]:
        east_m += jump_m
        for _ in range(count):
            course_deg, height_m = (course_deg + turn_deg_s / 10) % 360, height_m + climb_m_s / 10
            altitude_m += (climb_m_s + drift_m_s) / 10
            east_m += speed_m_s / 10 * math.sin(math.radians(course_deg))
            north_m += speed_m_s / 10 * math.cos(math.radians(course_deg))
            said = {**at(east_m, north_m), "speed_m_s": speed_m_s, "course_deg": course_deg, "height_m": height_m}
            said |= {"altitude_m": altitude_m, "altitude_datum": "wgs84", "position_error_m": 10, "emergency": False}
            frames.append(packet(len(frames) / 10, serial=serial, **said | more))

    def ranks():
        """The severity that stands after each frame."""
        stage, clock, rank = TrackStage(crowded), Clock("test", None, NOON), -1
        for frame in frames:
            for one in stage.add_packets([frame], -math.inf, frame.time_s, clock):
                if isinstance(one, AlertEvent):
                    rank = -1 if one.state == "cleared" else one.rank
            yield rank

    quick = list(ranks())
    with patch.object(Aircraft, "add_repeat", return_value=False):
        thorough = list(ranks())
    for index, rank in enumerate(quick):
        assert thorough[index] <= rank <= max(thorough[max(0, index - 7) : index + 1])


def test_a_silent_aircraft_ends_on_time_beside_one_that_only_repeats():
    steady = {"serial": "A", **at(0), "speed_m_s": 0.0, "course_deg": 0.0}
    stage, clock, events = TrackStage(None), Clock("test", None, NOON), []
    for t in every(0.1, 0, 20):
        events += stage.add_packets([packet(t, **steady), *[packet(t, address="B")] * (t == 0)], t - 0.11, t, clock)
    assert [one.time_s for one in events if getattr(one, "state", "") == "cleared"] == [pytest.approx(15.5, abs=0.6)]
