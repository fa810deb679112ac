import json

import pytest
from learning import dask_cluster, scene_of, write_folders
from support import run_cli

import skysift
from skysift import training
from skysift.simulate.receiver import LOW_COST

TAUGHT = {"background": ["bluetooth"], "hawk/flying": ["lightbridge"], "toy": ["wifi"]}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    training.train(write_folders(folder / "data", TAUGHT, 6, seed=1), folder / "a.model", workers=1)
    return folder / "a.model"


def test_a_model_names_a_recognised_drone(model):
    result = skysift.scan(scene_of(["lightbridge"], 50, 0.1).recording(), model=model)
    assert [(track.link, track.aircraft, track.mode) for track in result.drones] == [("lightbridge", "hawk", "flying")]
    assert len(result.alerts) == 1


@pytest.mark.parametrize("duration_s", [0.03, 0.15])
def test_a_model_adds_an_alert(model, duration_s):
    recording = scene_of(["wifi"], 51, duration_s).recording()
    assert not skysift.scan(recording).alerts
    assert [(alert.link, alert.aircraft) for alert in skysift.scan(recording, model=model).alerts] == [("wifi", "toy")]


def test_a_model_silences_nothing_and_leaves_background_alone(model):
    untaught = skysift.scan(scene_of(["ocusync"], 52, 0.1).recording(), model=model)
    assert [(alert.link, alert.aircraft) for alert in untaught.alerts] == [("ocusync", None)]
    assert not skysift.scan(scene_of(["bluetooth"], 53, 0.1).recording(), model=model).alerts


@pytest.mark.parametrize(("rate_hz", "offset_hz"), [(15.36e6, 1e6), (56e6, -15e6)])
def test_a_guess_holds_on_another_radio_and_is_marked_as_a_guess(model, rate_hz, offset_hz):
    scene = skysift.Scene([skysift.Signal("lightbridge", None, offset_hz)], rate_hz, format="cs8", receiver=LOW_COST)
    (alert,) = skysift.scan(scene.recording(), model=model).alerts
    assert (alert.aircraft, alert.aircraft_source, alert.mode_source) == ("hawk", "model", "model")
    assert 0.5 < alert.aircraft_probability < 1


def test_many_files_give_the_same_events_here_and_on_a_cluster(model, tmp_path):
    paths = [skysift.write_scene(scene_of([link], 55), tmp_path / link) for link in ("lightbridge", "wifi")]
    paths.insert(1, tmp_path / "absent.cf32")

    def events(*flags):
        done = run_cli("scan", *paths, "--json", "--model", model, *flags)
        assert (done.returncode, done.stderr.count("absent.cf32")) == (2, 1)
        return [json.loads(line) | {"elapsed_s": 0, "samples_per_s": 0} for line in done.stdout.splitlines()]

    with dask_cluster(tmp_path) as (address, _):
        assert events("--scheduler", address) == events() != []
