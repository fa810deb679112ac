"""Measured fixes and bearings, on one sensor's tracker and on a merged picture's events. All are made up."""

import pytest
from airfield import FRIEND, RUNWAY, Watch, at, burst, droneid, every, site_of, video

from skysift.airspace.measured import Measurements
from skysift.airspace.positions import fix_of
from skysift.core.earth import Bearing, Fix, Place
from skysift.core.events import AlertEvent, TrackEvent


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return site_of(tmp_path_factory.mktemp("site"), "identity_wait_s = 0\n" + RUNWAY + FRIEND)


def fix(time_s, east_m, error_m=10.0):
    return Fix(Place(**at(east_m)), time_s, error_m=error_m, source="tdoa")


def standing(seen, track_id):
    """A track and its alert, as they last were."""
    track = next(one for one in reversed(seen.events) if isinstance(one, TrackEvent) and one.id == track_id)
    alerts = [one for one in seen.events if isinstance(one, AlertEvent) and one.track == track_id]
    return track, alerts[-1] if alerts and alerts[-1].state != "cleared" else None


@pytest.fixture(params=["tracker", "merged"])
def located(request, site):
    """Hears bursts, and is given a fix of the first track each second."""

    def run(bursts, *measured, after_s=0):
        seen, measurements = Watch(site), Measurements()
        for second, one in enumerate([*measured, *[None] * after_s], 1):
            seen.process([each for each in bursts if second - 1 <= each.start_s < second], second)
            if one and request.param == "tracker":
                seen.tracker.add_fix("T1", fix(second, *one))
            elif one:
                measurements.add_fix(fix(second, *one), fix_of(standing(seen, "T1")[0], second))
        seen.process([], seen.now_s + 0.3)
        friends = [fix_of(one, seen.now_s) for one in seen.latest.values() if one.verdict == "cooperative"]
        return measurements.applied(*standing(seen, "T1"), site, seen.now_s, friends)

    return run


@pytest.mark.parametrize(
    ("east_m", "error_m", "severity", "proximity"),
    [
        (500, 10, "critical", "inside"),
        (1250, 10, "low", "outside"),
        (1250, 190, "high", "approaching"),
        (1150, 190, "critical", "inside"),
        (500, 210, "medium", "unknown"),
        (9000, 210, "medium", "unknown"),
    ],
)
def test_a_fix_sets_the_severity_with_its_error_against_the_aircraft(located, east_m, error_m, severity, proximity):
    track, alert = located(video(0, 2), (east_m, error_m))
    assert (alert.severity, alert.proximity) == (severity, proximity)
    for one in (track, alert):
        assert (one.position_source, one.position_error_m, one.range_m) == ("tdoa", error_m, east_m)


def test_the_worst_fix_stands_a_moment_and_an_old_one_not_at_all(located):
    assert located(video(0, 20), (990,), (1200,), (1200,))[1].severity == "critical"
    assert located(video(0, 20), (990,), *[(1200,)] * 4)[1].severity == "low"
    track, alert = located(video(0, 20), (1200,), after_s=11)
    assert (alert.severity, alert.latitude, track.position_source) == ("medium", None, None)


def test_a_controller_is_placed_and_stays_low(located):
    _, alert = located([burst("ocusync-control", t) for t in every(0.1, 0, 2)], (0,))
    assert (alert.severity, alert.zone, alert.position_source) == ("low", "runway", "tdoa")


@pytest.mark.parametrize(("east_m", "severity"), [(310, "low"), (800, "critical")])
def test_a_link_may_be_a_friends_only_where_the_friend_is(located, east_m, severity):
    bursts = video(0, 3) + [droneid(t, **at(300)) for t in every(0.64, 0.01, 3)]
    assert located(bursts, (east_m,), (east_m,))[1].severity == severity


@pytest.mark.parametrize(
    ("fixes", "is_suspect"),
    [
        ([(0, 10)] * 5, True),
        ([(0, 10)] * 4, False),
        ([(0, 10)] * 4 + [(3000, 10)] + [(0, 10)] * 4, False),
        ([(2720, 100)] * 6, False),
        ([(2680, 100)] * 6, True),
        ([(2980, 2)] * 6, False),  # a broadcast position has an error of its own
    ],
)
def test_five_fixes_far_from_the_broadcast_position_make_it_suspect(located, fixes, is_suspect):
    track, alert = located([droneid(t, **at(3000)) for t in every(0.64, 0, 10)], *fixes)
    assert (track.reason, alert and alert.reason) == ("suspect identity" if is_suspect else None,) * 2
    assert track.position_source == ("tdoa" if is_suspect else "broadcast")
    assert not is_suspect or alert.severity == ("critical" if fixes[0][0] == 0 else "medium")


@pytest.mark.parametrize(("claimed_m", "measured_m"), [(3000, 0), (0, 3000)])
def test_an_intruder_is_judged_by_the_worse_of_its_word_and_the_measurement(located, claimed_m, measured_m):
    for count in (1, 6):
        _, alert = located([droneid(t, "X", **at(claimed_m)) for t in every(0.64, 0, 10)], *[(measured_m,)] * count)
        assert (alert.severity, alert.range_m) == ("critical", 0)


@pytest.mark.parametrize(("east_m", "severity"), [(3050, None), (500, "critical")])
def test_two_sensors_that_hear_one_identity_far_apart_hear_a_clone(site, east_m, severity):
    track, _ = standing(Watch(site).process([droneid(0, **at(3000))]), "T1")
    measurements = Measurements()
    measurements.add_claim("west", Fix(Place(**at(east_m))))
    measurements.add_claim("east", fix_of(track))
    _, alert = measurements.applied(track, None, site, 1)
    assert (alert and (alert.severity, alert.reason, alert.range_m)) == (
        severity and (severity, "suspect identity", 500)
    )


def test_a_bearing_is_told_when_it_comes_moves_and_goes(site):
    seen = Watch(site).process(video(0, 1))
    for second, bearing_deg in enumerate((359, 0.5, 10), 1):
        seen.tracker.add_bearing("T1", Bearing(bearing_deg, second, 2, 180 - bearing_deg))
        seen.process(video(second + 0.05, second + 1))
    seen.process(video(4.05, 5.5)).process([], 6)
    tracks = [(one.bearing_deg, one.mirror_bearing_deg) for one in seen.events if isinstance(one, TrackEvent)]
    assert tracks == [(None, None), (359, 181), (10, 170)]
    alerts = [one for one in seen.process(video(6, 15)).events if isinstance(one, AlertEvent)]
    assert [(one.bearing_deg, one.latitude, one.severity) for one in alerts] == [
        (bearing_deg, None, "medium") for bearing_deg in (None, 359, None)
    ]


def test_a_growing_signal_is_news():
    tracks = Watch().process(video(0, 15, level=lambda t: 10 + t)).finish().tracks
    assert [one.level_trend for one in tracks] == ["growing"]
