"""Links and broadcasts become one aircraft on evidence, and no friend or flood hides an intruder."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from airfield import (
    FRIEND,
    RUNWAY,
    Watch,
    assert_well_formed,
    at,
    burst,
    droneid,
    every,
    remote_id,
    site_of,
    video,
    watch,
)
from hypothesis import given
from hypothesis import strategies as st

from skysift import Scene, Signal, scan
from skysift.airspace.aircraft_table import MOST_AIRCRAFT
from skysift.core.events import AlertEvent, IdentityEvent, TrackEvent
from skysift.emitters.grouping import Grouper
from skysift.models.classifier import Answer

PENDING = ("A1", "raised", "identity pending", "low")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return site_of(tmp_path_factory.mktemp("site"), FRIEND)


def fading(seed, drift_db_s=0.0):
    levels_db = 20 + 4 * np.random.default_rng(seed).standard_normal(200)
    return lambda t: float(np.interp(t, np.arange(200), levels_db)) + drift_db_s * t


def beacons(start_s, stop_s, level=lambda _: 20.0, serial="FRIEND"):
    return [droneid(t, serial, snr_db=level(t) + 3) for t in every(0.64, start_s, stop_s)]


def undecoded(time_s, snr_db):
    return replace(burst("dji-droneid", time_s, snr_db=snr_db), undecoded="Its checksum failed")


def severities(seen):
    return sorted((alert.link, alert.severity) for alert in seen.alerts)


def test_video_is_pending_until_the_wait_is_over(site):
    seen = watch(video(0, 12), site)
    assert seen.story() == [PENDING, ("A1", "updated", "no identity", "high")]
    assert seen.alerts[0].time_s == pytest.approx(10, abs=0.1)


def test_what_is_pending_is_settled_when_the_recording_or_the_link_ends(site):
    settled = [PENDING, ("A1", "updated", "no identity", "high")]
    assert watch(video(0, 1), site).story() == settled
    assert watch(video(0, 1), site, until_s=6).story() == [*settled, ("A1", "cleared", "no longer heard", "high")]


def test_nothing_is_pending_outside_the_authorised_time(tmp_path):
    site = site_of(tmp_path, FRIEND + "end = 2026-05-01T11:00:00Z")
    assert watch(video(0, 1), site).story() == [("A1", "raised", "no identity", "high")]


def test_correlated_levels_clear_the_video_under_the_same_id_and_outlast_a_hover(site):
    def level(t):
        return fading(1)(min(t, 15))

    seen = watch(video(0, 50, level=level) + beacons(2, 50, level), site)
    assert seen.story() == [PENDING, ("A1", "cleared", "identified", "low")]
    link, aircraft = seen.tracks
    assert (link.part_of, link.verdict, link.serial) == (aircraft.id, "cooperative", "FRIEND")


def test_an_intruders_video_and_broadcasts_become_one_alert():
    seen = watch(video(0, 15, level=fading(1)) + beacons(2, 15, fading(1), "X"))
    assert [(alert.link, alert.reason) for alert in seen.alerts] == [("dji-droneid", "not authorised")]


@pytest.mark.parametrize("levels", [(fading(1), fading(2)), (fading(3, 1), fading(4, 1)), (lambda _: 20.0,) * 2])
def test_a_link_that_is_only_compatible_keeps_a_lesser_alert(site, levels):
    seen = watch(video(0, 40, level=levels[0]) + beacons(0, 40, levels[1]), site)
    assert seen.story() == [PENDING, ("A1", "updated", "no identity", "low")]


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        (video(0, 20, -20e6), [("ocusync", "high")] * 2),
        (video(0, 20, -20e6, fading(1)), [("ocusync", "high")]),
        (video(0, 20, -20e6, fading(1)) + video(0, 20, -5e6, fading(1)), [("ocusync", "high")] * 3),
        (video(0, 20, -20e6, fading(1), "analog-video"), [("analog-video", "high"), ("ocusync", "low")]),
    ],
)
def test_one_identity_vouches_for_at_most_one_link(site, others, expected):
    assert severities(watch(video(0, 20) + others + beacons(0, 20, fading(1)), site)) == expected


def test_a_link_that_changes_channel_is_not_two(site):
    seen = watch(video(0, 12) + video(12.1, 14, -20e6) + beacons(0, 14), site)
    assert severities(seen) == [("ocusync", "low")]


def test_a_late_friend_does_not_lessen_an_intruders_alert(site):
    assert severities(watch(video(0, 30) + beacons(20, 30), site)) == [("ocusync", "high")]


@pytest.mark.parametrize("step_db", [15, -15])
def test_a_tie_breaks_when_the_levels_part(site, step_db):
    seen = watch(video(0, 25, level=lambda t: fading(1)(t) + step_db * (t > 20)) + beacons(0, 25, fading(1)), site)
    assert (seen.story()[2][:3], len(seen.alerts)) == (("A2", "raised", "no identity"), 1)


@pytest.mark.parametrize(("snr_db", "severity"), [(23, "low"), (13, "low"), (3, "high"), (43, "high")])
def test_coming_on_together_proves_nothing_and_an_unlike_level_disproves_it(site, snr_db, severity):
    seen = watch(beacons(20, 35) + video(20.5, 35, level=lambda _: snr_db), site)
    assert seen.story() == [PENDING, ("A1", "updated", "no identity", severity)]


def test_a_change_of_gain_moves_both_levels_and_proves_nothing(site):
    rng = np.random.default_rng(0)

    def level(t):
        return 20 + 9 * (8 < t < 12) + 0.3 * rng.standard_normal()

    assert severities(watch(video(0, 20, level=level) + beacons(0, 20, level), site)) == [("ocusync", "low")]


def test_nor_do_two_tunings_that_hear_both_differently(site):
    def swept(one):
        turn = int(one.start_s / 0.64 + 0.5) % 2
        return replace(from_another_tuning([one], 5e6 * turn)[0], snr_db=one.snr_db - 5 * turn)

    assert severities(watch(map(swept, video(0, 30) + beacons(0, 30)), site)) == [("ocusync", "low")]


def test_a_link_at_the_same_offset_in_another_band_is_not_the_friends(site):
    own = [*video(0, 12, -1e6, link="wifi-narrow"), *(remote_id(t, "wifi-narrow", serial="FRIEND") for t in range(12))]
    other = [replace(one, center_hz=5788e6) for one in video(0, 12, -1e6, link="wifi-narrow")]
    for bursts in (own + other, own[-12:] + other):
        assert [(alert.frequency_hz, alert.severity) for alert in watch(bursts, site).alerts] == [(5787e6, "high")]


def test_a_friend_that_strays_and_returns_moves_no_other_alert(tmp_path):
    site = site_of(tmp_path, RUNWAY.replace("ceiling_m = 300", "restricted = false") + FRIEND + 'zone = "runway"')
    friend = [droneid(t, **at(1010 if 15 < t < 20 else 990)) for t in every(0.64, 0, 30)]
    assert watch(friend + video(0, 30), site).story("ocusync") == [PENDING, ("A1", "updated", "no identity", "low")]


def test_an_intruder_that_stops_broadcasting_does_not_pass_for_the_friend(site):
    seen = watch(video(0, 45, level=fading(1)) + beacons(0, 20, fading(1), "X") + beacons(0.3, 45), site)
    assert seen.story("ocusync")[-1][1:] == ("raised", "no identity", "high")


def test_a_friend_that_is_heard_seldom_vouches_for_nothing_in_between(site):
    seen = watch([droneid(t) for t in (0, 12.8, 25.6)] + video(42, 55), site)
    assert (severities(seen), len(seen.tracks)) == ([("ocusync", "high")], 2)


def test_a_newcomer_does_not_take_a_friends_track_in_a_pause(site):
    seen = watch(video(0, 30, level=fading(1)) + beacons(0, 30, fading(1)) + video(20.03, 30, -20e6, fading(1)), site)
    assert [alert.frequency_hz for alert in seen.alerts] == [2.42e9]


def test_a_narrow_wifi_link_is_vouched_for_by_the_beacons_in_it(site):
    links = [one for offset_hz in (0, 20e6) for one in video(0, 2, offset_hz, link="wifi-narrow")]
    seen = watch([*links, remote_id(1, "wifi-narrow", serial="FRIEND")], site)
    assert [(alert.frequency_hz, alert.severity) for alert in seen.alerts] == [(2.46e9, "high")]


@pytest.mark.parametrize(("period_s", "expected"), [(0.005, []), (0.0043, [("ocusync-control", "info")])])
def test_a_controller_joins_the_link_that_it_takes_turns_with(site, period_s, expected):
    level = fading(1)
    link = [burst("ocusync", t, offset_hz=20e6, duration_s=0.0035, snr_db=level(t)) for t in every(0.005, 0, 12)]
    control = [burst("ocusync-control", t, bandwidth_hz=1.1e6) for t in every(period_s, 0.004, 12)]
    assert severities(watch(link + control + beacons(0, 12, level), site)) == expected


def test_a_controller_does_not_take_turns_with_a_link_that_a_sweep_hears_at_other_times():
    link = [burst("ocusync", t, offset_hz=20e6, duration_s=0.0035) for t in every(0.005, 0, 3) if t % 0.2 < 0.1]
    control = [burst("ocusync-control", t, center_hz=5.8e9) for t in every(0.0043, 0, 3) if 0.11 < t % 0.2 < 0.19]
    assert severities(watch(link + control)) == [("ocusync", "high"), ("ocusync-control", "low")]


@pytest.mark.parametrize(("friend_s", "severity"), [(5, "info"), (12, "low")])
def test_a_late_friend_does_not_lessen_a_controllers_alert(site, friend_s, severity):
    control = [burst("ocusync-control", t) for t in every(0.5, 0, 20)]
    assert severities(watch(control + beacons(friend_s, 20), site)) == [("ocusync-control", severity)]


def test_a_controller_alone_is_a_lesser_alert_at_once(site):
    assert watch([burst("ocusync-control", 0)], site).story() == [("A1", "raised", "no identity", "low")]


def test_undecoded_droneid_alerts_and_says_why():
    seen = watch([undecoded(0, -3)])
    assert seen.story() == [("A1", "raised", "no identity", "high")]
    assert "Its checksum failed" in seen.tracks[0].evidence


@pytest.mark.parametrize(
    ("serial", "then"), [("FRIEND", ("cleared", "identified")), ("X", ("updated", "not authorised"))]
)
def test_droneid_that_decodes_at_last_keeps_its_track_and_alert(site, serial, then):
    seen = watch([undecoded(0, -2), undecoded(0.64, -1), droneid(1.28, serial, snr_db=0)], site)
    assert [story[:3] for story in seen.story()] == [PENDING[:3], ("A1", *then)]
    assert [(track.id, track.serial, track.burst_count, track.start_s) for track in seen.tracks] == [
        ("T1", serial, 3, 0)
    ]


def test_a_friend_explains_its_own_faded_bursts(site):
    bursts = [undecoded(t, -5) if index % 3 else droneid(t) for index, t in enumerate(every(0.64, 0, 30))]
    assert not watch(bursts, site).story()


@pytest.mark.parametrize(("snr_db", "delay_s"), [(-4, 0.3), (23, 0.3), (-4, 0.635)])
def test_a_friend_does_not_explain_a_second_aircrafts_bursts(site, snr_db, delay_s):
    seen = watch(beacons(0, 8) + [undecoded(t, snr_db) for t in every(0.64, delay_s, 8)], site)
    assert severities(seen) == [("dji-droneid", "high")]


def test_undecoded_droneid_goes_to_a_friend_first_heard_over_wifi(site):
    bursts = [remote_id(0, serial="FRIEND"), undecoded(0.1, 18), droneid(0.74), undecoded(1.38, -3)]
    seen = watch(bursts, site)
    assert seen.story() == [PENDING, ("A1", "cleared", "merged", "low")]


def test_a_piece_of_a_decoded_burst_is_no_second_aircraft(site):
    assert not watch([droneid(0), undecoded(2e-4, 3)], site).story()
    assert watch([droneid(0), replace(undecoded(2e-4, 3), center_hz=5.8e9)], site).alerts


@pytest.mark.parametrize("friend_s", [0, 12.8])
def test_a_friend_does_not_explain_bursts_that_are_only_as_loud(site, friend_s):
    """One channel hears each of them once in seven bursts, which one aircraft could send."""
    bursts = [droneid(t) for t in every(4.48, friend_s, 40)] + [undecoded(t, 20) for t in every(4.48, 0.2, 40)]
    assert watch(bursts, site).story() == [PENDING, ("A1", "updated", "no identity", "high")]


def test_in_a_recording_cut_down_to_its_bursts_the_level_decides(site):
    assert not watch([undecoded(0.04, 20), droneid(0.06), droneid(0.1), undecoded(0.16, 20)], site).alerts


@pytest.mark.parametrize(("delay_s", "reasons"), [(0.2, ["suspect identity"]), (0.0002, [])])
def test_one_serial_in_two_time_slots_is_two_senders(site, delay_s, reasons):
    assert [alert.reason for alert in watch(beacons(0, 5) + beacons(delay_s, 5), site).alerts] == reasons


def test_a_friend_that_stops_decoding_is_no_longer_identified(site):
    seen = watch([droneid(0), *(undecoded(t, 20) for t in every(0.64, 0.64, 20))], site)
    assert [alert.reason for alert in seen.alerts] == ["no identity"]


@pytest.mark.parametrize("distinct", [10**9, 100])
def test_a_flood_is_one_alert_and_displaces_nobody(site, distinct):
    flood = [remote_id(t, serial=f"F{n % distinct}") for n, t in enumerate(every(0.002, 3, 9))]
    real = [remote_id(t, serial="EARLY") for t in range(10)] + [remote_id(t, serial="FRIEND") for t in range(5, 10)]
    seen = watch(flood + real + beacons(5, 9, serial="LATE"), site, until_s=30)
    assert {(alert.serial, alert.reason) for alert in seen.alerts} == {
        ("EARLY", "not authorised"),
        ("LATE", "not authorised"),
        (None, "flood of identities"),
    }
    assert [state for _, state, _, _ in seen.story()] == ["raised"] * 3 + ["cleared"] * 3
    assert [track.verdict for track in seen.tracks if track.serial == "FRIEND"] == ["cooperative"]


def test_a_steady_aircraft_stands_out_of_a_slow_flood():
    flood = [remote_id(t, serial=f"F{t}") for t in every(0.5, 0, 30)]
    seen = watch(flood + [remote_id(t, serial="REAL") for t in range(20, 30)])
    assert [alert.serial for alert in seen.alerts] == [None, "REAL"]


def test_several_steady_aircraft_stand_out_at_once():
    flood = [remote_id(t, serial=f"F{t}") for t in every(0.5, 0, 30)]
    seen = watch(flood + [remote_id(t + n / 10, serial=f"REAL{n}") for t in range(20, 30) for n in range(10)])
    assert [alert.serial for alert in seen.alerts] == [None, *(f"REAL{n}" for n in range(10))]


@pytest.mark.parametrize(("start_s", "named_s"), [(1, 6), (3, 6), (9, 9)])
def test_a_flood_ends_with_its_forgeries_though_a_real_aircraft_stays(start_s, named_s):
    flood = [remote_id(t + n / 1000, serial=f"F{n}") for t in range(3) for n in range(40)]
    seen = watch(flood + [remote_id(t + 0.5, serial="REAL") for t in range(start_s, 30)])
    assert [story[:2] for story in seen.story()] == [("A1", "raised"), ("A2", "raised"), ("A1", "cleared")]
    assert seen.alerts[1].time_s < named_s + 1
    assert seen.tracks[0].end_s == pytest.approx(2, abs=0.1)


def test_an_intruder_that_returns_in_a_flood_keeps_its_alert():
    seen = watch(
        [remote_id(t, serial=f"F{t}") for t in every(0.01, 25, 28)] + [remote_id(t, serial="X") for t in (0, 26)]
    )
    assert [(alert.id, alert.serial) for alert in seen.alerts if alert.serial] == [("A1", "X")]


def test_a_flood_is_as_severe_as_its_worst_member(tmp_path):
    flood = [remote_id(n / 1000, serial=f"F{n}", **at(0 if n == 90 else 5000)) for n in range(100)]
    assert [alert.severity for alert in watch(flood, site_of(tmp_path, RUNWAY)).alerts] == ["critical"]


@pytest.mark.parametrize("forged", ["serial", "address"])
def test_memory_stays_flat_under_a_flood_that_claims_a_friends_operator(tmp_path, forged):
    seen, sizes = Watch(site_of(tmp_path, '[[allow]]\noperator_id = "OP"')), []
    for start in (10_000, 15_000, 20_000):
        said = ({"serial": "X", "operator_id": "OP", forged: f"F{n}"} for n in range(start, start + 5000))
        seen.process([remote_id(seen.now_s + n / 2000, **one) for n, one in enumerate(said)])
        sizes.append(
            len(
                pickle.dumps(
                    [seen.tracker._tracks, seen.tracker._aircraft_table._by_key, seen.tracker._aircraft_table.flood]
                )
            )
        )
    assert sizes[2] < 1.1 * sizes[0]
    assert seen.tracker.track_count <= MOST_AIRCRAFT + 2  # the permit's own, and the flood


def test_a_flood_of_new_serials_fills_a_table_of_fixed_size():
    seen, sizes = Watch(), []
    for start in (10_000, 15_000):
        seen.process([remote_id(seen.now_s + n / 2000, serial=f"F{start + n}") for n in range(5000)])
        sizes.append(len(pickle.dumps(seen.tracker._aircraft_table.flood)))
    assert sizes[1] < 1.01 * sizes[0]


_TEXTS = st.none() | st.sampled_from(["FRIEND", "A", "B"])
_SAID = st.fixed_dictionaries(
    {
        **dict.fromkeys(("serial", "address", "tag", "registration", "operator_id"), _TEXTS),
        **dict.fromkeys(("latitude", "longitude", "height_m"), st.none() | st.floats(-200, 200)),
        "link": st.sampled_from(["wifi", "bluetooth", "dji-droneid", "wifi-narrow"]),
    }
)


@given(st.lists(st.tuples(st.sampled_from([0, 0.3, 4, 16]), st.none() | _SAID), max_size=25))
def test_any_traffic_gives_a_well_formed_stream(site, steps):
    times_s = np.cumsum([gap_s for gap_s, _ in steps]).tolist()
    bursts = [remote_id(t, **said) if said else undecoded(t, 20) for t, (_, said) in zip(times_s, steps, strict=True)]
    events = watch(bursts, site).events
    last = assert_well_formed(events)
    tracks = [event for event in last.values() if isinstance(event, TrackEvent)]
    assert all(track.state == "ended" and track.reason != "identity pending" for track in tracks)
    assert {event.track for event in events if isinstance(event, IdentityEvent)} <= last.keys()
    alerted = {event.track for event in events if isinstance(event, AlertEvent)}
    assert all(track.id in alerted for track in tracks if track.reason and not (track.part_of or track.merged_into))
    assert all(track.verdict for track in tracks if track.kind == "drone")


def test_a_link_that_could_be_a_known_intruders_is_not_lessened(site):
    seen = watch(video(0, 2) + beacons(0, 2) + beacons(0.3, 2, serial="X"), site)
    assert severities(seen) == [("dji-droneid", "high"), ("ocusync", "high")]


def from_another_tuning(bursts, shift_hz=14e6):
    return [replace(one, offset_hz=one.offset_hz - shift_hz, center_hz=one.center_hz + shift_hz) for one in bursts]


@pytest.mark.parametrize(("apart_hz", "snr_db", "alert_count"), [(7e6, 22, 1), (7e6, 35, 2), (10e6, 20, 2)])
def test_a_link_that_two_tunings_place_apart_is_one_alert(apart_hz, snr_db, alert_count):
    side = from_another_tuning(video(1, 2, offset_hz=apart_hz, level=lambda _: snr_db))
    assert len(watch([*video(0, 2, offset_hz=0), *side]).alerts) == alert_count


def test_that_alert_outlasts_the_first_placing():
    heard = watch([*video(0, 2, offset_hz=0), *from_another_tuning(video(1, 12, offset_hz=7e6))])
    assert heard.story() == [("A1", "raised", "no identity", "high")]
    assert [track.frequency_hz for track in heard.tracks] == [pytest.approx(2.447e9)]


def camera(start_s, stop_s, level):
    return video(start_s, stop_s, level=level, link="analog-video")


def alert_times(seen):
    return [(one.id, one.state, round(one.time_s)) for one in seen.events if isinstance(one, AlertEvent)]


def test_a_much_louder_sender_on_a_cameras_channel_alerts_on_each_visit():
    """The louder drowns the camera, whose own alert stands throughout."""
    seen = watch(camera(0, 40, lambda t: 30 if 5 <= t < 15 or t >= 30 else 10))
    assert alert_times(seen) == [("A1", "raised", 0), ("A2", "raised", 5), ("A2", "cleared", 18), ("A3", "raised", 30)]
    assert sorted(round(track.snr_db) for track in seen.tracks) == [10, 30, 30]


def test_a_much_louder_sender_on_a_friends_channel_is_not_the_friend(site):
    friend = video(0, 40, level=fading(1)) + beacons(0, 40, fading(1))
    seen = watch(friend + video(20.02, 40, level=lambda _: 45), site)
    assert [(alert.severity, round(alert.time_s)) for alert in seen.alerts] == [("high", 20)]
    assert [track.verdict for track in seen.tracks].count("cooperative") == 2


@pytest.mark.parametrize("link", ["analog-video", "ocusync"])
def test_so_it_does_in_samples(link):
    signals = [Signal(link, offset_hz=3e6, snr_db=10), Signal(link, offset_hz=3e6, snr_db=30, start_s=0.3013)]
    alerts = scan(Scene(signals, 20e6, 0.6, 5800e6).recording()).alerts
    assert [alert.time_s for alert in alerts] == pytest.approx([0, 0.3], abs=0.05)


def closing(speed_m_s, nearest_m):
    """The level of a drone that is nearest at 30 s."""
    return lambda t: 70 - 20 * np.log10(np.hypot(speed_m_s * (30 - t), nearest_m))


def in_looks(bursts, revisit_s):
    """As a sweep hears them: for 0.2 s at a time, and every other time from the side."""
    looks = ((int(one.start_s / revisit_s) % 2, one) for one in bursts if one.start_s % revisit_s < 0.2)
    return [replace(from_another_tuning([one], 7e6 * side)[0], snr_db=one.snr_db - 11 * side) for side, one in looks]


@pytest.mark.parametrize("revisit_s", [None, 1.0, 2.9])
@pytest.mark.parametrize(
    "level",
    [
        *(closing(*flight) for flight in ((20, 10), (45, 10), (45, 50))),
        lambda t: 5 if 10 < t < 20 else 30,  # behind a building
        lambda t: 35 if 10 <= t < 10.04 else 10,  # a burst of interference
        *(fading(seed) for seed in range(3)),
    ],
)
def test_one_drone_whose_level_changes_is_one_alert(level, revisit_s):
    bursts = camera(0, 40, level)
    assert len(watch(in_looks(bursts, revisit_s) if revisit_s else bursts).alerts) == 1


def test_a_sweep_finds_the_louder_sender_too():
    assert len(watch(in_looks(camera(0, 30, lambda t: 40 if t > 10.5 else 20), 1.0)).alerts) == 2


@pytest.mark.parametrize(("steady_s", "emitter_count"), [(600, 1), (4000, 2)])
def test_a_slow_rise_is_a_second_sender_once_the_first_has_outlasted_any_battery(steady_s, emitter_count):
    grouper, emitters = Grouper(61.44e6), set()
    for t in every(0.25, 0, steady_s + 60):
        emitters.update(grouper.add([burst("analog-video", t, snr_db=10 + max(0, t - steady_s) / 3)]))
    assert len(emitters) == emitter_count


def answers(link, position_hz):
    return [Answer(t, 0.05, "toy", 0.9, 0.9, link, position_hz, 9e6) for t in (0.85, 0.9)]


def test_a_models_answer_goes_to_its_frequency_and_not_to_a_like_offset():
    seen = Watch().process([burst("wifi", t, center_hz=hz) for t in every(0.05, 0, 1) for hz in (2.44e9, 5.8e9)])
    assert [(one.frequency_hz, one.aircraft) for one in seen.consider(answers("wifi", 5.8e9)).alerts] == [
        (5.8e9, "toy")
    ]
    assert len(seen.consider(answers("wifi", 5.2e9)).alerts) == 1


def test_a_fixed_emitter_silences_no_drone_that_a_model_names(tmp_path):
    site = site_of(tmp_path, '[[fixed]]\nname = "mast"\nfrequency_hz = "2.44G"\nbandwidth_hz = "40 MHz"')
    seen = Watch(site).process([burst("wifi", t) for t in every(0.05, 0, 1)]).consider(answers("wifi", 2.44e9)).finish()
    assert [(alert.aircraft, alert.severity) for alert in seen.alerts] == [("toy", "high")]
    assert "mast" in seen.tracks[0].evidence[-1]
