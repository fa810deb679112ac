"""Bearings from one sensor's coherent channels."""

import json
import math
import time
from dataclasses import replace

import numpy as np
import pytest
from fields import (
    CENTER_HZ,
    DRONE_M,
    FRIEND,
    ORIGIN,
    VIDEO,
    broadcaster,
    hints,
    located,
    miss_m,
    recorded,
    sensors,
    the_drone,
)

import skysift
from skysift.core.earth import Bearing
from skysift.locate.bearings import bearing_of, bearings_fix, steering
from skysift.simulate.field import Field, FieldRadio, FieldSensor
from skysift.simulate.scene import Signal

FOUR = ((-0.027, -0.027), (-0.027, 0.027), (0.027, 0.027), (0.027, -0.027))
TWO = ((-0.027, 0.0), (0.027, 0.0))
TRUE_DEG = math.degrees(math.atan2(*DRONE_M[:2]))


def array(antennas=FOUR, **values):
    return [FieldSensor("mast", (0, 0, 8), antennas=antennas, **values)]


def site_with(antennas=FOUR):
    return f"[sensor]\nantennas = {json.dumps(antennas)}\n"


def test_an_arrays_channels_make_one_track_with_a_bearing_in_locate_and_in_scan(tmp_path):
    paths = recorded(tmp_path, receivers=array(), echo_count=0)
    for result in (located(paths, site_with()), skysift.scan(paths[0], site=tmp_path / "site.toml")):
        track, (alert,) = the_drone(result), result.alerts
        assert abs(track.bearing_deg - TRUE_DEG) < track.bearing_error_deg < 3
        assert (track.latitude, track.position_source, track.mirror_bearing_deg) == (None, None, None)
        assert alert.bearing_deg == pytest.approx(TRUE_DEG, abs=2)


def test_a_radios_channels_give_a_bearing(tmp_path):
    (tmp_path / "site.toml").write_text(site_with())
    sender = replace(VIDEO, signal=Signal("artosyn", snr_db=6), velocity_m_s=(0, 0, 0), repeats=True)
    radio = FieldRadio(Field([sender], array(), ORIGIN, time.time_ns(), echo_count=0), 0, 7.68e6, in_real_time=False)
    options = {"site": tmp_path / "site.toml", "state_folder": tmp_path, "page": False, "duration_s": 60}
    with skysift.watch(radio, center_hz=CENTER_HZ + 1e6, **options) as guard:
        bearing_deg = next(one.bearing_deg for one in guard if getattr(one, "bearing_deg", None))
    assert bearing_deg == pytest.approx(TRUE_DEG, abs=2)


def test_two_antennas_give_a_bearing_and_its_mirror(tmp_path):
    track = the_drone(located(recorded(tmp_path, receivers=array(TWO), echo_count=0), site_with(TWO)))
    assert sorted([track.bearing_deg, track.mirror_bearing_deg]) == pytest.approx([180 - TRUE_DEG, TRUE_DEG], abs=3)


def test_two_sensors_bearings_cross(tmp_path):
    track = the_drone(
        located(recorded(tmp_path, receivers=sensors(antennas=[FOUR] * 4)[:2], echo_count=0), site_with())
    )
    assert track.position_source == "bearings"
    assert miss_m(track) < track.position_error_m < 80


def test_bearings_that_do_not_cross_are_known_for_wild():
    sensors_m = np.array([[-600.0, 0, 8], [600, 0, 8]])
    assert bearings_fix(sensors_m, [Bearing(300, 0, 2), Bearing(60, 0, 2)]).hypotheses[1] > 0.9


def test_a_flight_calibrates_the_phases_for_later_runs(tmp_path):
    faulty = array(phases_deg=(0, 30, -20, 150))
    before = located(intruder := recorded(tmp_path / "intruder", receivers=faulty, echo_count=0), site_with())
    assert the_drone(before).bearing_deg is None
    assert "calibrate with a flight" in hints(before)
    flight = recorded(tmp_path / "flight", [broadcaster((-300, 400, 50))], faulty, echo_count=0)
    assert not located(flight, site_with() + FRIEND, state_folder=tmp_path).alerts
    track = the_drone(located(intruder, site_with(), state_folder=tmp_path))
    assert abs(track.bearing_deg - TRUE_DEG) < min(2, track.bearing_error_deg)


def test_the_site_must_list_an_antenna_for_each_channel(tmp_path):
    with pytest.raises(skysift.SkysiftError, match=r"4 channels, and \[sensor] antennas lists 2"):
        located(recorded(tmp_path, [], array(), [(CENTER_HZ, 0.001)]), site_with(TWO))


def test_a_bearings_error_holds_the_truth():
    rng, held = np.random.default_rng(0), []
    for azimuth in rng.uniform(0, 2 * math.pi, 200):
        wave = steering(FOUR, CENTER_HZ, azimuth, rng.uniform(0, 0.3)) * np.exp(1j * np.radians(rng.normal(0, 3, 4)))
        found = bearing_of(wave, 0.01, FOUR, CENTER_HZ)
        held.append(abs((found.bearing_deg - math.degrees(azimuth) + 180) % 360 - 180) <= found.error_deg)
    assert 0.9 <= np.mean(held) <= 0.99
