"""`locate` on three or more sensors' recordings."""

import json
from dataclasses import replace

import numpy as np
import pytest
from fields import (
    CENTER_HZ,
    DRONE_M,
    FRIEND,
    MAST,
    REFERENCE,
    ROUND_THE_MAST,
    VIDEO,
    broadcaster,
    free_clocks,
    hints,
    located,
    miss_m,
    place_keys,
    recorded,
    sensors,
    the_drone,
)
from support import case

import skysift
from skysift.airspace.zones import LARGEST_ERROR_M
from skysift.core.earth import Place
from skysift.simulate.field import Sender
from skysift.simulate.scene import Signal

A_FLIGHT = [(CENTER_HZ, 0.06)]
ELSEWHERE_M = (-350.0, 300.0, 80.0)
RUNWAY = f'[[zone]]\nname = "runway"\n{place_keys(DRONE_M)}radius_m = 100\n'


def method(result):
    return next(one.detail for one in result.events if one.event == "health")


def lose_samples(path, first, count):
    """As a driver does that says nothing of an overflow."""
    samples = np.fromfile(data := path.with_suffix(".sigmf-data"), np.int32)
    np.delete(samples, slice(first, first + count)).tofile(data)
    metadata = json.loads(path.read_text())
    metadata["global"].pop("core:sha512", None)
    path.write_text(json.dumps(metadata))


def test_four_sensors_give_one_track_and_one_alert_that_the_zones_judge(tmp_path):
    result = located(recorded(tmp_path), RUNWAY, report=tmp_path / "report.html")
    track, (alert,) = the_drone(result), result.alerts
    assert miss_m(track) < track.position_error_m < 15
    assert (track.position_source, alert.position_source, alert.track) == ("tdoa", "tdoa", track.id)
    assert (alert.severity, alert.proximity, alert.zone) == ("critical", "inside", "runway")
    assert list(track.levels_db.values()) == sorted(track.levels_db.values(), reverse=True)
    assert len(track.levels_db) == 4
    assert (method(result), hints(result)) == ("Locating by time differences, with disciplined clocks", "")
    assert "measured by time differences" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("ppm", [2, 20])
def test_a_reference_in_another_band_times_free_clocks(tmp_path, ppm):
    result = located(recorded(tmp_path, [VIDEO, MAST], free_clocks(ppm), ROUND_THE_MAST), REFERENCE)
    assert miss_m(track := the_drone(result)) < track.position_error_m < 15
    assert method(result).endswith("free clocks, timed by mast")
    assert len(result.alerts) == 1


def test_an_authorised_aircraft_times_free_clocks(tmp_path):
    senders = [broadcaster(ELSEWHERE_M), Sender(Signal("artosyn", snr_db=6), CENTER_HZ + 10e6, DRONE_M)]
    paths = recorded(tmp_path, senders, free_clocks(), [(CENTER_HZ + 4e6, 0.04)], 23.04e6)
    (alert,) = (result := located(paths, FRIEND)).alerts
    assert miss_m(alert) < alert.position_error_m < 20
    assert method(result).endswith("timed by an authorised aircraft")
    assert {one.position_source for one in located(paths).tracks} == {"broadcast", "levels"}  # a stranger's word is not


@pytest.mark.parametrize(
    ("signal", "where_hz", "duration_s", "most_m"),
    [
        (Signal("analog-video", snr_db=10), CENTER_HZ, 0.03, 40),
        (Signal("unknown-video", "single-carrier", snr_db=10), CENTER_HZ, 0.15, 30),
        (Signal("ocusync-control", snr_db=15), (CENTER_HZ - 5e6, CENTER_HZ + 5e6), 0.06, 50),
    ],
    ids=lambda one: getattr(one, "link", ""),
)
def test_any_link_is_located(tmp_path, signal, where_hz, duration_s, most_m):
    sender = Sender(signal, where_hz, (*DRONE_M[:2], 1.5 if "control" in signal.link else 60))
    track = the_drone(located(recorded(tmp_path, [sender], dwells=[(CENTER_HZ, duration_s)])))
    assert (track.link, track.position_source) == (signal.link, "tdoa")
    assert max(miss_m(track), track.position_error_m) < most_m


def test_two_drones_on_one_channel_stay_two(tmp_path):
    result = located(recorded(tmp_path, [VIDEO, replace(VIDEO, position_m=ELSEWHERE_M)]))
    assert len(result.alerts) == len(result.tracks) == 2
    assert all(min(miss_m(one, at_m) for one in result.alerts) < 15 for at_m in (DRONE_M, ELSEWHERE_M))


def test_the_first_path_is_timed_and_not_the_loudest(tmp_path):
    for seed in range(3):
        paths = recorded(tmp_path, seed=seed, echo_count=1, echo_gains=(1.5, 2), echo_delays_s=(0.3e-6, 1e-6))
        assert miss_m(the_drone(located(paths))) < 10


def test_the_error_holds_the_truth(tmp_path):
    rng, misses_m, errors_m = np.random.default_rng(0), [], []
    for seed in range(12):
        at_m = (*rng.uniform(-600, 600, 2), rng.uniform(20, 120))
        paths = recorded(tmp_path, [replace(VIDEO, position_m=at_m)], dwells=[(CENTER_HZ, 0.02)], seed=seed)
        misses_m.append(miss_m(track := the_drone(located(paths)), at_m))
        errors_m.append(track.position_error_m)
    assert np.median(misses_m) < 5
    assert np.median(errors_m) < 12
    assert np.count_nonzero(np.greater(misses_m, errors_m)) <= 1


def test_three_sensors_give_a_fix_and_say_that_it_is_unchecked(tmp_path):
    result = located(recorded(tmp_path)[:3])
    assert miss_m(track := the_drone(result)) < track.position_error_m < 30
    assert method(result).endswith("only a fourth sensor could check it")


def test_the_real_dcf77_is_found_from_400_km(tmp_path):
    result = skysift.locate(*skysift.find_recordings(case("dcf77")), band="75.5k-79.5k", state_folder=tmp_path)
    (track,) = result.tracks
    assert Place(50.0152, 9.0112).distance_m(Place(track.latitude, track.longitude)) < min(5e3, track.position_error_m)
    assert (track.position_source, result.alerts) == ("tdoa", [])
    assert "drones are not looked for" in hints(result)


# No fix is better than a wrong one.


def test_free_clocks_that_nothing_times_give_only_an_area(tmp_path):
    result = located(recorded(tmp_path, receivers=free_clocks()), RUNWAY)
    track, (alert,) = the_drone(result), result.alerts
    assert (track.position_source, alert.proximity) == ("levels", "unknown")
    assert max(LARGEST_ERROR_M, miss_m(track)) < track.position_error_m
    assert "The clocks are free" in hints(result)


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"receivers": sensors(clock_offset_s=(0, 1e-6, -0.6e-6, 0.3e-6))}, "disagree"),
        ({"receivers": sensors(misplaced_m=[(0, 0, 0), (150, 120, 0), (0, 0, 0), (0, 0, 0)])}, "where it is said to"),
        ({"senders": [replace(VIDEO, blocked_db=(0, 0, 40, 0))], "echo_delays_s": (0.5e-6, 1e-6)}, "only an echo"),
        ({"receivers": sensors(position_m=[(east_m, 200, 8) for east_m in (-600, -200, 200, 600)])}, "in a line"),
    ],
    ids=["clocks a microsecond apart", "a sensor in the wrong place", "an echo", "a line"],
)
def test_a_fault_widens_the_error_and_is_named(tmp_path, options, why):
    result = located(recorded(tmp_path, **options))
    assert max(100, miss_m(track := the_drone(result))) < track.position_error_m
    assert why in hints(result)


@pytest.mark.parametrize(("count", "why"), [(8, "has lost samples"), (5000, "north-east is out")])
def test_lost_samples_do_not_mislead(tmp_path, count, why):
    lose_samples((paths := recorded(tmp_path))[1], 100, count)
    assert miss_m(track := the_drone(result := located(paths))) < track.position_error_m
    assert why in hints(result)


def test_a_clock_that_jumps_between_looks_at_the_reference_is_left_out(tmp_path):
    lose_samples((paths := recorded(tmp_path, [VIDEO, MAST], free_clocks(), ROUND_THE_MAST))[1], 240_000, 12)
    assert miss_m(track := the_drone(result := located(paths, REFERENCE))) < track.position_error_m < 30
    assert "north-east has jumped" in hints(result)


def test_a_reference_that_is_not_there_times_nothing(tmp_path):
    result = located(recorded(tmp_path, [VIDEO], free_clocks(), ROUND_THE_MAST), REFERENCE)
    assert the_drone(result).position_source == "levels"
    assert "The reference mast is not heard" in hints(result)


def test_a_band_of_noise_has_no_position(tmp_path):
    result = located(recorded(tmp_path, [], dwells=[(CENTER_HZ, 0.004)])[:3], band="2433M-2435M")
    assert [one.latitude for one in result.tracks] == [None]
    assert "no signal in common" in hints(result)


# Broadcast positions, and calibration.


def test_a_flight_calibrates_the_cables_for_later_runs(tmp_path):
    cabled = sensors(cable_s=(0, 60e-9, 0, -40e-9))
    before_m = miss_m(the_drone(located(intruder := recorded(tmp_path / "intruder", receivers=cabled))))
    flight = located(
        recorded(tmp_path / "flight", [broadcaster((-300, 200, 60))], cabled, A_FLIGHT, seed=1),
        FRIEND,
        state_folder=tmp_path,
    )
    assert (flight.alerts, the_drone(flight).position_source) == ([], "broadcast")
    kept = (tmp_path / "calibration.json").read_text()
    assert {one["quantity"] for one in json.loads(kept)["results"]} == {"cable_m", "gain_db"}
    assert "FRIEND" not in kept
    assert miss_m(track := the_drone(located(intruder, state_folder=tmp_path))) < track.position_error_m < before_m


def test_an_aircraft_that_is_not_where_it_says_is_suspect_and_calibrates_nothing(tmp_path):
    result = located(recorded(tmp_path, [broadcaster(DRONE_M, ELSEWHERE_M)], dwells=A_FLIGHT), FRIEND + RUNWAY)
    (alert,) = result.alerts
    assert (alert.reason, alert.severity, alert.position_source) == ("suspect identity", "critical", "tdoa")
    assert miss_m(alert) < 10
    assert not (tmp_path / "calibration.json").exists()
