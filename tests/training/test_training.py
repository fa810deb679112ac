"""The default model, on simulated recordings."""

import itertools
import json
import pickle
import runpy
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from learning import RATE_HZ, dask_cluster, made_up_window, scene_of, write_folders
from scipy.stats import binomtest
from sklearn.ensemble import ExtraTreesClassifier
from support import ROOT, capture, noise, run_cli

import skysift
from skysift import SkysiftError, training
from skysift.analysis.windows import scan_into
from skysift.models.classifier import Classifier
from skysift.models.features import describe, feature_names
from skysift.models.file import load_model, model_bytes
from skysift.models.novelty import footprint
from skysift.models.windows import Windower
from skysift.simulate.receiver import LOW_COST
from skysift.training import fitting
from skysift.training.folds import deal_folds
from skysift.training.scores import calibration_error, score, wilson_interval
from skysift.training.table import Table

LINKS = {"mavic": ["ocusync"], "phantom": ["lightbridge"], "spark/flying": ["wifi-narrow"]}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("learning")
    write_folders(root / "taught", LINKS, 6, seed=0)
    write_folders(root / "new", LINKS, 5, seed=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(root))
        yield root


@pytest.fixture(scope="module")
def trained(root):
    return training.train(root / "taught", root / "model")


def answers_for(model, source, **options):
    recording = skysift.open_recording(source, **options)
    return list(scan_into(recording, Classifier(model, recording.sample_rate_hz)))


def test_three_links_are_told_apart_in_new_recordings(root, trained):
    done = run_cli("evaluate", root / "new", "--model", root / "model", "--json")
    result = json.loads(done.stdout)
    assert min(result["macro_f1"], result["accuracy"]) >= 0.95
    assert (result["windows"], result["notes"]) == (15, [])
    assert "background" in trained.notes[0]


def test_a_score_on_the_training_recordings_says_so(root, trained):
    assert "trained on 18 recordings" in training.evaluate(root / "taught", trained.model).notes[0]


@pytest.mark.parametrize("left_out", LINKS)
def test_a_link_that_was_left_out_is_unknown(root, trained, tmp_path, left_out):
    for name in {label.split("/")[0] for label in LINKS if label != left_out}:
        (tmp_path / name).symlink_to(root / "taught" / name)
    result = training.evaluate(root / "new", training.train(tmp_path).model).finest
    assert result.confusion[result.labels.index(left_out)][result.labels.index("unknown")] == 5
    assert result.accuracy == pytest.approx(2 / 3)


def test_cross_validation_holds_out_recordings_and_its_control_fails(root):
    result = training.evaluate(root / "taught")
    assert (result.folds, result.recordings, result.presence) == (6, 18, None)
    assert result.accuracy >= 0.95 > 0.62 > result.shuffled_accuracy
    assert 0.7 < result.mode.accuracy_interval[0] < 0.9


def test_noise_with_arbitrary_labels_scores_chance(root, tmp_path):
    # Each recording has a level of its own, and several windows, so a split within recordings would leak.
    for number in range(24):
        (tmp_path / "abc"[number % 3]).mkdir(exist_ok=True)
        (noise(40_000, number) * np.float32(1 + number)).tofile(tmp_path / "abc"[number % 3] / f"{number}.cf32")
    result = training.evaluate(tmp_path, sample_rate_hz="4M", window_s="2.5ms", workers=1)
    assert (result.folds, result.windows) == (8, 96)
    assert result.accuracy == pytest.approx(1 / 3, abs=0.17)


def test_the_classifier_answers_window_by_window_and_points_at_the_bursts(trained):
    signals = [
        skysift.Signal("lightbridge", offset_hz=3e6, start_s=0.032, stop_s=0.07),
        skysift.Signal("wifi", start_s=0.09),
    ]
    samples = skysift.Scene(signals, RATE_HZ, 0.12).samples()
    for gain in (1e-4, 1e4):
        answers = answers_for(trained.model, samples * np.float32(gain), sample_rate_hz=RATE_HZ)
        assert [answer.label for answer in answers] == ["background", "phantom", "phantom", "unknown"]
        assert [answer.start_s for answer in answers] == pytest.approx([0, 0.03, 0.06, 0.09], abs=1e-4)
        assert (answers[1].link, answers[1].position_hz) == ("lightbridge", pytest.approx(3e6, abs=1e6))
        assert 0.5 < answers[1].probability <= answers[1].aircraft_probability < 1


def test_a_mode_is_named_apart_from_its_aircraft(trained):
    (answer,) = answers_for(trained.model, scene_of(["wifi-narrow"], 7).recording())
    assert (answer.aircraft, answer.mode) == ("spark", "flying")


def test_links_that_a_later_release_adds_are_read_as_unnamed(root, trained):
    (window,) = scan_into(scene_of(["ocusync"], 7).recording(), Windower(RATE_HZ, 0.03))
    described = []
    for link in ("unknown", "a-new-link"):
        window.bursts["link"] = link
        described.append(describe(window, trained.model.card.preprocessing.links, RATE_HZ))
    np.testing.assert_array_equal(*described)


@pytest.mark.parametrize("name", ["wifi-a-6mbps.cs16", "wifi-n-6.5mbps.cs16", "wifi-n-26mbps.cs16"])
def test_real_wifi_is_unknown_to_a_model_that_never_heard_any(trained, name):
    (answer,) = answers_for(trained.model, capture(f"ambient/{name}"), sample_rate_hz=RATE_HZ)
    assert answer.label == "unknown"


@pytest.mark.parametrize("rate_hz", [15.36e6, 56e6])
def test_a_model_works_on_a_faulty_8_bit_radio_at_another_rate(trained, rate_hz):
    def recording(links, seed):
        scene = scene_of(links, [8, seed])
        return replace(scene, sample_rate_hz=rate_hz, format="cs8", receiver=LOW_COST).recording()

    data = {label: [recording(links, seed) for seed in range(6)] for label, links in LINKS.items()}
    assert training.evaluate(data, trained.model).macro_f1 >= 0.95


def test_mixed_rates_are_all_taught_and_a_rate_that_gives_a_label_away_is_noted(root):
    def recordings(link, *rates_hz):
        return [replace(scene_of([link], n, 0.02), sample_rate_hz=hz).recording() for n, hz in enumerate(rates_hz)]

    data = {"mavic": recordings("ocusync", 16e6, 30e6), "phantom": recordings("lightbridge", 16e6, 25e6)}
    mixed = training.train(data | {"background": recordings("zigbee", 8e6, 8e6)})
    assert (mixed.recordings, mixed.skipped) == ({"background": 2, "mavic": 2, "phantom": 2}, [])
    (note,) = mixed.notes
    assert "sample rate of background" in note
    assert set(skysift.predict(scene_of(["ocusync"], 9, 0.04).recording(), mixed.model).answers["label"]) == {"mavic"}


def test_a_radio_too_narrow_for_a_link_says_so_and_names_nothing(trained):
    recording = replace(scene_of([], 3), signals=[skysift.Signal("ocusync")], sample_rate_hz=5e6).recording()
    result = skysift.scan(recording, model=trained.model)
    assert any("too narrow for the model to know mavic, phantom;" in hint for hint in result.summary.hints)
    assert not any(track.aircraft for track in result.tracks)
    assert trained.model.hints_for(12e6) == []


def test_each_window_has_its_answer_probabilities_and_named_features(root, trained):
    scene = skysift.Scene([skysift.Signal("lightbridge", start_s=0.032)], RATE_HZ, 0.09)
    found = skysift.predict(scene.recording(), root / "model")
    assert found.answers["label"].tolist() == ["background", "phantom", "phantom"]
    assert found.probabilities.iloc[0].isna().all()
    assert found.probabilities.iloc[1:].sum(axis=1).tolist() == pytest.approx([1, 1])
    assert found.probabilities["phantom"].iloc[1] == pytest.approx(found.answers["probability"].iloc[1])
    assert found.features.equals(skysift.window_features(scene.recording(), 0.03))
    assert found.features.columns.is_unique
    assert len(found.features.columns) == len(feature_names(trained.model.card.preprocessing.links))
    # Lightbridge is 9.4 MHz wide, and its useful symbol lasts 91 us.
    busy = found.features.iloc[2]
    assert busy.filter(like="airtime_width").idxmax() in ("airtime_width_8000khz", "airtime_width_11314khz")
    assert busy.filter(like="airtime_symbol").idxmax() in ("airtime_symbol_80.6us", "airtime_symbol_101.6us")


def test_arrays_give_the_answers_that_their_files_do(root, trained):
    paths = sorted((root / "new").rglob("*.sigmf-meta"))
    labels = [path.parent.relative_to(root / "new").as_posix() for path in paths]
    matrix = np.array([skysift.read_samples(path) for path in paths])
    from_arrays = training.evaluate(matrix, trained.model, labels=np.array(labels), sample_rate_hz="20M")
    assert from_arrays.finest == training.evaluate(root / "new", trained.model).finest


def test_arrays_of_one_group_are_one_recording(root):
    arrays = [noise(20_000, seed) for seed in range(4)]
    with pytest.raises(SkysiftError, match="only one of a"):
        training.evaluate(arrays, labels="aabb", groups=[0, 0, 1, 2], sample_rate_hz=4e6)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([noise(9000)], {}, "needs one label"),
        ([noise(9000)], {"labels": ["a", "b"]}, "1 recordings, 2 labels"),
        ({"a": [np.zeros(9000)]}, {}, r"recording 0 \(a\): .* is not IQ"),
        ({"a": "a.cf32"}, {}, "needs a label and samples"),
        ({"a": noise(9000)}, {"sample_rate_hz": None}, "sample rate is unknown"),
        (".", {"labels": ["a"]}, "from their folders"),
    ],
)
def test_wrong_arrays_are_refused(root, data, options, message):
    with pytest.raises(SkysiftError, match=message):
        training.train(data, **{"sample_rate_hz": 4e6, **options})


def test_a_run_resumes_from_its_cache_to_the_same_file(root, trained, tmp_path):
    steps = []
    next((root / "skysift").iterdir()).write_bytes(b"cut short")
    training.train(root / "taught", tmp_path / "again", on_progress=lambda *step: steps.append(step))
    assert (tmp_path / "again").read_bytes() == (root / "model").read_bytes()
    assert sum(total for title, done, total in steps if "recordings" in title and not done) <= 1


def test_a_cluster_that_loses_a_worker_gives_the_same_model_and_reports_a_corrupt_file(root, trained, tmp_path):
    data = shutil.copytree(root / "taught", tmp_path / "taught")
    (data / "mavic" / "broken.sigmf-meta").write_text("{")
    with dask_cluster(tmp_path) as (address, workers):

        def kill_midway(title, done, total):
            if (title, done) == ("Reading recordings", 4):
                workers[0].kill()

        result = training.train(data, scheduler=address, cache=tmp_path / "cache", on_progress=kill_midway)
        assert workers[0].poll() is not None
    assert model_bytes(result.model) == (root / "model").read_bytes()
    (skipped,) = result.skipped
    assert skipped.startswith(f"{data / 'mavic' / 'broken.sigmf-meta'}: broken.sigmf-meta is not valid JSON")


def test_one_recording_a_class_cannot_support_a_grouped_score(root, tmp_path):
    write_folders(tmp_path, {"mavic": ["ocusync"], "Background/office": []}, 1, seed=2)
    with pytest.raises(SkysiftError, match=r"cannot support a score grouped by recording.* background, mavic"):
        training.evaluate(tmp_path)
    # Nor can a copy under another name.
    for path in list(tmp_path.rglob("take0.*")):
        shutil.copy(path, path.with_stem("copy"))
    with pytest.raises(SkysiftError, match="cannot support"):
        training.evaluate(tmp_path)
    result = training.evaluate(tmp_path, window_s="15ms", grouped=False)
    assert (result.grouped, "too high" in result.notes[-1]) == (False, True)


def test_flight_modes_that_differ_only_in_traffic_are_learned(root, tmp_path):
    write_recording = runpy.run_path(ROOT / "benchmarks" / "ten_class_set.py")["write_recording"]
    for code, number in itertools.product(("10000", "10010"), range(5)):
        write_recording(tmp_path / ("taught" if number < 3 else "new"), code, number, 0.016, seed=0)
    model = training.train(tmp_path / "taught").model
    assert training.evaluate(tmp_path / "new", model).mode.accuracy >= 0.75


def test_one_aircraft_alone_asks_for_background(root):
    with pytest.raises(SkysiftError, match="folder named background"):
        training.train(root / "taught" / "spark")


def test_training_overwrites_only_a_model(root):
    recording = root / "taught" / "mavic" / "take0.sigmf-data"
    with pytest.raises(SkysiftError, match="only a model is overwritten"):
        training.train(root / "taught", recording)


class TestModelFile:
    def test_it_holds_its_preprocessing_labels_and_provenance(self, root, trained):
        card = load_model(root / "model").card
        assert card == trained.model.card
        assert card.labels == tuple(LINKS)
        assert (card.preprocessing.window_s, card.provenance["recordings"]["mavic"]) == (0.03, 6)

    def test_one_of_the_first_format_answers_as_it_did(self):
        model, window = load_model(ROOT / "tests" / "data" / "format-1.model"), made_up_window(4e-3, 9)
        features = describe(window, model.card.preprocessing.links, 40e6)
        cells = footprint(window, model.card.preprocessing.links)
        checksums = [values @ np.cos(np.arange(len(values))) for values in (features, cells)]
        assert checksums == pytest.approx([-34.75697, -0.0694837], rel=1e-4)
        labels, probabilities, _ = model.predict(features[None], cells[None], np.zeros(1, bool))
        assert (labels, probabilities[0, 0]) == (["toy/flying"], pytest.approx(0.569035, abs=1e-4))

    def test_a_pickle_is_not_opened(self, tmp_path):
        (tmp_path / "model").write_bytes(pickle.dumps({"labels": []}))
        with pytest.raises(SkysiftError, match="not a skysift model"):
            load_model(tmp_path / "model")

    def test_a_later_format_asks_for_an_upgrade(self, tmp_path):
        safetensors.numpy.save_file({}, tmp_path / "model", {"skysift-model": '{"format_version": 99}'})
        with pytest.raises(SkysiftError, match="upgrade"):
            load_model(tmp_path / "model")

    def test_a_tree_that_loops_is_refused(self, trained, tmp_path):
        forest = replace(trained.model.forest, children=np.zeros_like(trained.model.forest.children))
        (tmp_path / "model").write_bytes(model_bytes(replace(trained.model, forest=forest)))
        with pytest.raises(SkysiftError, match="damaged"):
            load_model(tmp_path / "model")

    @given(st.floats(0, 1, exclude_max=True), st.booleans(), st.integers(0, 255))
    def test_a_damaged_one_is_refused_or_still_answers(self, root, trained, place, in_header, byte):
        content = bytearray(model_bytes(trained.model))
        content[int(place * (1500 if in_header else len(content)))] = byte
        (root / "damaged").write_bytes(content)
        try:
            model = load_model(root / "damaged")
        except SkysiftError:
            return
        assert np.isfinite(model.forest.votes(np.ones((1, model.forest.feature.max() + 1), np.float32))).all()


def test_the_saved_trees_vote_as_scikit_learn_does(monkeypatch):
    rng, grown = np.random.default_rng(0), []
    features, labels = rng.random((300, 12), np.float32), rng.choice(["a", "c"], 300)
    monkeypatch.setattr(
        fitting, "ExtraTreesClassifier", lambda *a, **k: grown.append(ExtraTreesClassifier(*a, **k)) or grown[0]
    )
    forest = fitting._grow(Table(features, None, None, labels, None, None, None), ["a", "b", "c"], 10, 0)
    new = rng.random((50, 12), np.float32)
    np.testing.assert_allclose(forest.votes(new)[:, [0, 2]], grown[0].predict_proba(new), atol=1e-6)


def test_unknown_counts_as_wrong_and_is_no_class_of_its_own():
    result = score(np.array(["a", "a", "b", "background"]), np.array(["a", "unknown", "b", "b"]), np.arange(4))
    assert (result.labels, result.accuracy) == (["background", "a", "b", "unknown"], 0.5)
    assert result.confusion == [[0, 0, 1, 0], [0, 1, 0, 1], [0, 0, 1, 0]]
    assert result.macro_f1 == pytest.approx((0 + 2 / 3 + 2 / 3) / 3)


@given(st.integers(0, 50), st.integers(1, 50))
def test_intervals_agree_with_scipy(right, wrong):
    expected = binomtest(right, right + wrong).proportion_ci(method="wilson")
    assert wilson_interval(right / (right + wrong), right + wrong) == pytest.approx(tuple(expected), abs=1e-9)


def test_calibration_error_weighs_each_bin_by_its_answers():
    probabilities, right = np.array([0.95, 0.95, 0.95, 0.55]), np.array([True, True, True, False])
    assert calibration_error(probabilities, right) == pytest.approx((3 * 0.05 + 0.55) / 4)


@given(st.lists(st.integers(2, 14), min_size=2, max_size=5), st.integers(0, 99))
def test_folds_split_no_recording_and_each_holds_every_label(counts, seed):
    labels = np.repeat([str(index) for index in range(len(counts))], counts).repeat(3)
    groups = np.arange(sum(counts)).repeat(3)
    folds = deal_folds(labels, groups, seed)
    assert folds.max() + 1 == min(10, *counts)
    assert len(set(zip(groups, folds, strict=True))) == sum(counts)
    assert len(set(zip(labels, folds, strict=True))) == len(counts) * (folds.max() + 1)


def test_neither_a_scan_nor_a_model_imports_the_training_stack(root, trained):
    program = (
        "import sys, skysift, skysift.cli, skysift.core.parallel, skysift.models.classifier, skysift.models.file;"
        "skysift.scan(sys.argv[1]); skysift.models.file.load_model(sys.argv[2]);"
        "print({'skysift.training', 'sklearn', 'dask', 'distributed', 'h5py', 'loky'} & sys.modules.keys())"
    )
    command = [sys.executable, "-c", program, root / "new" / "mavic" / "take0", root / "model"]
    assert subprocess.check_output(command, text=True) == "set()\n"


def test_a_missing_extra_is_one_line_that_says_what_to_install():
    program = "import sys, skysift.cli; sys.modules['sklearn'] = None; skysift.cli.main()"
    done = subprocess.run([sys.executable, "-c", program, "evaluate", "."], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert 'pip install "skysift[train]"' in done.stderr
