"""Links and broadcasts become one aircraft on evidence, and no friend or flood hides an intruder."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from airfield import FRIEND, RUNWAY, Watch, at, burst, droneid, every, remote_id, site_of, video, watch
from hypothesis import given
from hypothesis import strategies as st

from skysift.airspace.roster import MOST_AIRCRAFT
from skysift.core.events import AlertEvent, IdentityEvent, TrackEvent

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


def test_a_tie_breaks_when_the_levels_part(site):
    seen = watch(video(0, 25, level=lambda t: fading(1)(t) + 15 * (t > 20)) + beacons(0, 25, fading(1)), site)
    assert seen.story()[-1][:3] == ("A2", "raised", "no identity")


def test_coming_on_together_counts_only_after_a_quiet_spell(site):
    bursts = video(20, 25) + beacons(20.4, 25)
    assert not watch(bursts, site).alerts
    retuned = Watch(site)
    retuned.tracker.retuned(19.9)
    assert severities(retuned.hear(bursts).finish()) == [("ocusync", "low")]


def test_a_narrow_wifi_link_is_vouched_for_by_the_beacons_in_it(site):
    links = [one for offset_hz in (0, 20e6) for one in video(0, 2, offset_hz, link="wifi-narrow")]
    seen = watch([*links, remote_id(1, "wifi-narrow", serial="FRIEND")], site)
    assert [(alert.frequency_hz, alert.severity) for alert in seen.alerts] == [(2.46e9, "high")]


@pytest.mark.parametrize(("period_s", "expected"), [(0.005, []), (0.0043, [("ocusync-control", "info")])])
def test_a_controller_joins_the_link_that_it_takes_turns_with(site, period_s, expected):
    link = [burst("ocusync", t, offset_hz=20e6, duration_s=0.0035) for t in every(0.005, 12, 16)]
    control = [burst("ocusync-control", t, bandwidth_hz=1.1e6) for t in every(period_s, 12.004, 16)]
    assert severities(watch(link + control + beacons(12, 16), site)) == expected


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


def test_a_flood_is_as_severe_as_its_worst_member(tmp_path):
    flood = [remote_id(n / 1000, serial=f"F{n}", **at(0 if n == 90 else 5000)) for n in range(100)]
    assert [alert.severity for alert in watch(flood, site_of(tmp_path, RUNWAY)).alerts] == ["critical"]


@pytest.mark.parametrize("forged", ["serial", "address"])
def test_memory_stays_flat_under_a_flood_that_claims_a_friends_operator(tmp_path, forged):
    seen, sizes = Watch(site_of(tmp_path, '[[allow]]\noperator_id = "OP"')), []
    for start in (10_000, 15_000, 20_000):
        said = ({"serial": "X", "operator_id": "OP", forged: f"F{n}"} for n in range(start, start + 5000))
        seen.hear([remote_id(seen.now_s + n / 2000, **one) for n, one in enumerate(said)])
        sizes.append(
            len(pickle.dumps([seen.tracker._tracks, seen.tracker._roster._by_key, seen.tracker._roster.flood]))
        )
    assert sizes[2] < 1.1 * sizes[0]
    assert seen.tracker.track_count <= MOST_AIRCRAFT + 2  # the permit's own, and the flood


def test_a_flood_of_new_serials_fills_a_table_of_fixed_size():
    seen, sizes = Watch(), []
    for start in (10_000, 15_000):
        seen.hear([remote_id(seen.now_s + n / 2000, serial=f"F{start + n}") for n in range(5000)])
        sizes.append(len(pickle.dumps(seen.tracker._roster.flood)))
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
    events, last = watch(bursts, site).events, {}
    for event in events:
        if isinstance(event, TrackEvent | AlertEvent):
            earlier = last[event.id].state if event.id in last else None
            assert (earlier is None) == (event.state in ("new", "raised"))
            assert earlier not in ("ended", "cleared")
            last[event.id] = event
    tracks = [event for event in last.values() if isinstance(event, TrackEvent)]
    assert all(track.state == "ended" and track.reason != "identity pending" for track in tracks)
    assert {event.track for event in events if isinstance(event, IdentityEvent)} <= last.keys()
    alerted = {event.track for event in last.values() if isinstance(event, AlertEvent)}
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
