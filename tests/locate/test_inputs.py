"""What `locate` and `check` are given, from the command line too."""

import json
import re
from contextlib import suppress

import pytest
from fields import CENTER_HZ, hints, located, recorded, the_drone
from hypothesis import given
from hypothesis import strategies as st
from manual import run_shell

import skysift
from skysift import SkysiftError
from skysift.core.earth import Place
from skysift.locate.calibration import Calibration, Result

BRIEFLY = [(CENTER_HZ, 0.001)]


def edit(path, **values):
    """Change its capture's `core:` fields, and drop those that are None."""
    metadata = json.loads(path.read_text())
    capture = metadata["captures"][0] | {f"core:{name}": value for name, value in values.items()}
    metadata["captures"] = [{name: value for name, value in capture.items() if value is not None}]
    path.write_text(json.dumps(metadata))


def test_a_simulated_field_is_located_where_simulate_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = "--locate -s ocusync:10mhz,snr=3 --rate 15.36M --center 2440M --duration 20ms"
    truth = Place(*map(float, re.findall(r"-?\d+\.\d{5}", run_shell(f"skysift simulate field {options}", tmp_path))))
    events = [json.loads(line) for line in run_shell("skysift locate field --json --state .", tmp_path).splitlines()]
    alert = next(one for one in reversed(events) if one["event"] == "alert" and one["latitude"])
    assert truth.distance_m(Place(alert["latitude"], alert["longitude"])) < alert["position_error_m"] < 20
    assert events[-1]["event"] == "summary"


def test_a_simulated_field_does_not_overwrite_a_recording(tmp_path):
    path = recorded(tmp_path, [], dwells=BRIEFLY)[2]
    path.write_text(path.read_text().replace("core:recorder", "core:author"))
    with pytest.raises(SkysiftError, match="there already"):
        recorded(tmp_path, [], dwells=BRIEFLY)


@pytest.mark.parametrize("field", ["geolocation", "frequency"])
def test_a_recording_needs_its_place_and_frequency(tmp_path, field):
    edit((paths := recorded(tmp_path, [], dwells=BRIEFLY))[2], **{field: None})
    with pytest.raises(SkysiftError, match=f"south-east.*core:{field}"):
        located(paths)


@pytest.mark.parametrize(("time", "why"), [(None, "no core:datetime"), ("2026-05-01T09:30:01Z", "the same time")])
def test_a_recording_of_no_time_or_another_is_named_and_misleads_nothing(tmp_path, time, why):
    edit((paths := recorded(tmp_path, dwells=[(CENTER_HZ, 0.02)])[:3])[2], datetime=time)
    assert the_drone(result := located(paths)).position_source == "levels"
    assert why in hints(result)


def test_wrong_arguments_are_refused(tmp_path):
    paths = recorded(tmp_path, [], dwells=BRIEFLY)
    for sources, options, why in [
        ([], {}, "1 to 32 sensors"),
        ([paths[0], paths[0].with_suffix(".sigmf-data")], {}, "given twice"),
        (paths, {"band": "1G-1.001G"}, "give a --band within that"),
        (paths, {"band": "2440M-2440.001M"}, "too little time in common"),
    ]:
        with pytest.raises(SkysiftError, match=why):
            skysift.locate(*sources, state_folder=tmp_path, **options)


def test_a_broken_calibration_is_refused_and_left_alone(tmp_path):
    (tmp_path / "calibration.json").write_text('{"format": 2}')
    with pytest.raises(SkysiftError, match="a later skysift"):
        located(recorded(tmp_path, [], dwells=BRIEFLY))
    assert (tmp_path / "calibration.json").read_text() == '{"format": 2}'


ANYTHING = st.recursive(st.none() | st.floats() | st.text(max_size=3), lambda one: st.dictionaries(st.just("a"), one))


@given(st.sampled_from(["quantity", "aircraft", "unix_s", "frequency_hz", "values", "error", "other"]), ANYTHING)
def test_a_calibration_is_read_whole_or_refused(name, value):
    document = json.loads(Calibration([Result("cable_m", "x", 0.0, 2.4e9, {"a": 1.0}, 1.0)]).to_json())
    document["results"][0][name] = value
    with suppress(SkysiftError):
        assert json.loads(Calibration.from_json(json.dumps(document).encode()).to_json()) == document


def test_no_flight_is_judged_by_its_own_calibration():
    calibration = Calibration()
    calibration.learn(Result("cable_m", "own", 1000.0, 2.4e9, {"a": 1.0, "b": -1.0}, 1.0), Place(0, 0))
    found = [
        calibration.find("cable_m", "ab", 2.4e9, unix_s, aircraft) is not None
        for unix_s, aircraft in ((1100, "own"), (1100, "other"), (90_000, "own"))
    ]
    assert found == [False, True, True]


def test_check_draws_the_expected_error_and_finds_where_another_sensor_goes(tmp_path):
    (site := tmp_path / "site.toml").write_text('[[zone]]\nname = "r"\nlatitude = 51\nlongitude = 7\nradius_m = 400\n')

    def verdict(*places):
        results = skysift.check(site=site, sensors=places, report=tmp_path / "map.html")
        return next(one.detail for one in results if one.subject == "locating")

    square = [(51 + north, 7 + east) for north in (-0.005, 0.005) for east in (-0.008, 0.008)]
    assert re.search(r"typically \d m, and 100% is within", verdict(*square))
    assert "best place for another" in (tmp_path / "map.html").read_text()
    in_a_line = verdict(*((51, 7 + east) for east in (-0.008, 0, 0.008)))
    assert int(re.search(r"typically (\d+) m", in_a_line)[1]) > 200
    assert abs(float(re.search(r"most at ([\d.]+)", in_a_line)[1]) - 51) > 0.002
    with pytest.raises(SkysiftError, match="not a sensor's place"):
        verdict("51")
