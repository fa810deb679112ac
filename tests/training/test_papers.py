"""The two papers' methods and experiments, at a small size."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
from learning import csv_text
from sklearn.neural_network import MLPClassifier
from support import run_cli

from skysift import training
from skysift.cli import app
from skysift.training.data.examples import Example, Given
from skysift.training.data.spectra import Spectra
from skysift.training.job import start_job
from skysift.training.papers import ablation, frames, networks, trainer
from skysift.training.papers.feg import Generator


def test_the_generator_averages_and_scales_each_band_alone():
    power = np.random.default_rng(0).random((6, 2, 64), np.float32) * np.float32([1, 1e6])[:, None]
    spectra, taught = Spectra(power, np.array(list("aaabbb")), np.arange(6)), np.arange(6) < 4
    generator = Generator((3, 5))
    np.testing.assert_allclose(
        generator.smoothed(spectra)[0, 1, 2:-2], np.convolve(power[0, 1], [0.2] * 5, "valid"), 1e-5
    )
    np.testing.assert_allclose(generator.scaled_by_class(spectra).reshape(2, 3, 2, 64).max(axis=(1, 3)), 1)
    # Nothing of the held-out rows, or of any label, reaches the others.
    changed = Spectra(np.where(taught[:, None, None], power, 9 * power), np.array(list("ababab")), np.arange(6))
    np.testing.assert_array_equal(generator.label_free(spectra, taught)[:4], generator.label_free(changed, taught)[:4])


def test_cosine_decay():
    rates = [float(trainer.learning_rate(networks.MC_DNN_WITH_DECAY, epoch)) for epoch in (0, 150, 300)]
    assert rates == pytest.approx([0.01, 0.005, 0])
    assert float(trainer.learning_rate(networks.MC_DNN, 299)) == pytest.approx(0.001)


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_the_training_loop_takes_the_steps_of_scikit_learns_adam():
    rng = np.random.default_rng(0)
    x, classes = rng.standard_normal((20, 1, 8), np.float32), np.arange(20) % 3
    network = networks.Network(hidden=(5,), loss="cross-entropy", epochs=30, learning_rate=0.01)
    start = trainer.initial_weights(network, 1, 8, 3, np.random.default_rng([0, 4]))
    peer = MLPClassifier((5,), alpha=0, learning_rate_init=0.01, epsilon=1e-7, warm_start=True, max_iter=1)
    peer.fit(x[:, 0], classes)
    peer.coefs_, peer.intercepts_ = map(list, zip(*start, strict=True))
    peer.set_params(max_iter=30).fit(x[:, 0], classes)
    (weights,) = trainer.fit_folds(network, [trainer.Fold(x, np.ones(20, bool))], classes, 0)
    np.testing.assert_allclose(trainer.network_outputs(network, weights, x), peer.predict_proba(x[:, 0]), atol=1e-3)


def test_the_convolution_is_scipys():
    rng = np.random.default_rng(0)
    x, taps, bias = (rng.standard_normal(shape, np.float32) for shape in ((2, 9, 4), (3, 4), 1))
    expected = [scipy.signal.correlate(np.pad(row, ((1, 1), (0, 0))), taps, "valid") + bias for row in x]
    np.testing.assert_allclose(trainer.convolve((taps.reshape(-1, 1), bias), x), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("network", "bands"), [(networks.MC_DNN, 3), (networks.CNN, 2), (networks.EIGHT_CHANNEL_CNN, 2)]
)
def test_each_network_learns_where_a_signal_is(network, bands):
    classes = np.arange(120) % bands
    x = np.random.default_rng(0).random((120, bands, 32), np.float32)
    x[np.arange(120), classes, 8:24] += 1
    network = replace(network, epochs=15)
    (weights,) = trainer.fit_folds(network, [trainer.Fold(x, np.arange(120) < 90)], classes, 0)
    assert np.mean(trainer.network_outputs(network, weights, x[90:]).argmax(axis=1) == classes[90:]) > 0.9


def test_folds_trained_together_as_on_a_gpu_learn_what_each_would_alone(tmp_path, monkeypatch):
    power = np.random.default_rng(0).random((90, 2, 16), np.float32)
    spectra = Spectra(power, np.array(list("abc") * 30), np.arange(90))
    folds = {False: np.repeat([0, 1, 2], [50, 30, 10])}  # so that their numbers of steps differ
    column = ablation.Recipe(ablation.FEG, replace(networks.MC_DNN_WITH_DECAY, epochs=3, dropout=0.2)), False
    outputs = []
    for is_on_gpu, trial_count in ((False, 3), (True, 1)):
        monkeypatch.setattr(trainer, "has_accelerator", lambda answer=is_on_gpu: answer)
        with start_job({"cache": tmp_path / str(is_on_gpu)}) as job:
            outputs.append(ablation.cross_validate(job, spectra, folds, [column], log=True)[column])
        assert len(list((tmp_path / str(is_on_gpu)).iterdir())) == trial_count
    assert np.ptp(outputs[0]) > 0.3
    np.testing.assert_allclose(*outputs, atol=1e-3)


def test_only_the_papers_networks_import_jax():
    sources = Path(training.__file__).parents[1].rglob("*.py")
    pattern = r"^\s*(import|from) (jax|optax)\b|^from skysift.training.papers.*\btrainer\b"
    assert [path.name for path in sources if re.search(pattern, path.read_text(), re.MULTILINE)] == ["trainer.py"]


def test_the_ablation_has_the_papers_eight_steps_and_the_sweep_shares_its_best_rows():
    assert [one.published_accuracy for one in ablation.PARTS["ablation"]][::7] == [0.459, 0.984]
    assert {one.name: one.published_accuracy for one in ablation.PARTS["sweep"] if one.published_f1} == {
        "L, 20 bins": 0.655,
        "H, 40 bins": 0.906,
    }


def test_reproduce_feg_prints_both_columns_and_draws(tmp_path):
    rng = np.random.default_rng(0)
    for code, turn in (("00000", 0.3), ("10001", 1.0)):
        for name in ("L_0", "L_1", "H_0", "H_1"):
            tone = 9 * np.cos(turn * np.arange(8 * 2048))
            (tmp_path / f"{code}{name}.csv").write_bytes(csv_text(tone + rng.normal(0, 3, len(tone))))
    options = ["--part", "final", "--epochs", 20, "--folds", 2, "--chunk", 2048, "--cache", tmp_path / ".cache"]
    done = run_cli("reproduce", "feg", tmp_path, *options, cwd=tmp_path)
    assert "FEGandMC-DNN98.4/98.3100.0/100.0100.0/100.0" in done.stdout.replace(" ", "")
    assert "Not the paper's settings: 20 epochs, 2 folds, chunks of 2,048 values" in done.stderr
    assert sorted(path.name for path in (tmp_path / "skysift-figures").iterdir()) == [
        "feg-confusion.png",
        "feg-spectra.png",
    ]


def test_reproduce_feg_without_data_says_so_and_where_dronerf_is(tmp_path, capsys):
    options = ["--part", "final", "--epochs", "1", "--folds", "2", "--chunk", "2048", "--workers", "1"]
    app(["reproduce", "feg", *options, "--json", f"--cache={tmp_path}", f"--output={tmp_path}"], standalone_mode=False)
    printed, notes = capsys.readouterr()
    result = json.loads(printed)
    assert (result["simulated"], result["chunks"], result["grouped_folds"]) == (True, 1000, 2)
    assert re.search(r"The data is simulated.*doi.org/10.17632/f4c2b4n755.1", notes)


def test_the_simulated_sets_noise_spells_out_the_class_only_when_scaled_by_class(tmp_path):
    with start_job({"cache": tmp_path}) as job:
        spectra = ablation.load_spectra(job, None, 2048)
    free, by_class = ablation.FEG.label_free(spectra, np.ones(1000, bool)), ablation.FEG.scaled_by_class(spectra)
    free_db, by_class_db = (10 * np.log10(np.median(x[:, 0].reshape(10, -1), axis=1)) for x in (free, by_class))
    assert np.ptp(free_db) < 2
    assert np.ptp(by_class_db) > 20


def test_a_frame_in_noise_has_the_snr_asked_for():
    (recording,) = frames.Simulated("ocusync", "10mhz", 6e-3, (0,))(Example("", "", (), None, Given()))
    noisy = frames.in_noise(next(frames._clean_frames(recording)), 3.0, np.random.default_rng(0))
    noise, both = (np.mean(np.abs(part) ** 2) for part in (noisy[:40_000], noisy[50_000:-50_000]))
    assert 10 * np.log10((both / noise - 1) * 30.72 / 9.015) == pytest.approx(3, abs=0.7)


def test_reproduce_cepstrum_invents_no_difference_between_a_phantom_3_and_wifi(tmp_path, monkeypatch, capsys):
    result = training.reproduce_cepstrum(frames=4, snrs_db=(-15, 10), cache=tmp_path, workers=1)
    assert (result.simulated, list(result.detection)) == (True, ["BPNN", "SVM", "KNN", "skysift"])
    own = {aircraft: lines["skysift"][1] for aircraft, lines in result.detection_by_aircraft.items()}
    assert own.pop("Phantom 3") == result.false_alarms["skysift"][1] == 0
    assert min(own.values()) > 0.7
    assert result.detection["SVM"][0] < 0.5 < result.detection["SVM"][1]
    lags_s, sizes, symbol_s = result.cepstra["Mavic Pro"]
    peak_s = lags_s[np.argmax(sizes * (lags_s > 10e-6))]
    assert (peak_s, symbol_s) == pytest.approx((1 / 15e3, 1 / 15e3), rel=0.01)  # the paper's third figure
    assert "cepstra" not in json.loads(result.to_json())

    monkeypatch.setattr(training, "reproduce_cepstrum", lambda *_, **__: result)
    app(["reproduce", "cepstrum", f"--output={tmp_path}"], standalone_mode=False)
    accuracies = [f"{100 * result.classification[method].accuracy:.1f}" for method in ("BPNN", "SVM", "KNN")]
    assert " ".join(["Accuracy, all frames", *accuracies]) in " ".join(capsys.readouterr().out.split())
    assert [path.stat().st_size > 10_000 for path in tmp_path.glob("*.png")] == [True] * 3
