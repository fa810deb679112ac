"""The default model's accuracy beside the papers' methods, and DroneRF's label leak."""

import argparse
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import skysift
from skysift import Scene, Signal, training
from skysift.training.data.spectra import Spectra, chunk_power
from skysift.training.folds import deal_folds
from skysift.training.job import start_job
from skysift.training.papers import ablation, cepstrum, frames, networks
from skysift.training.papers.feg import Generator

FOLDS = 5


def ten_classes(folder):
    """Every method label-free, in folds grouped by recording. A recording of the usual 50 ms is one window."""
    default = training.evaluate(folder)
    print(f"Default model: {1 - default.accuracy:.1%} of windows wrong; {default.protocol}")
    print(f"  unknown {default.unknown_share:.1%}, calibration error {default.calibration_error:.1%}")
    print(f"  with shuffled labels, {default.shuffled_accuracy:.1%} right")
    with start_job({}) as job:
        spectra = ablation.load_spectra(job, folder)
        folds = {False: deal_folds(spectra.labels, spectra.groups, 0, FOLDS)}
        for name, network, log in (
            ("FEG and MC-DNN", networks.MC_DNN_WITH_DECAY, False),
            ("The same on log spectra, for 50 epochs", replace(networks.MC_DNN, epochs=50), True),
        ):
            column = ablation.Recipe(ablation.FEG, network), False
            outputs = ablation.cross_validate(job, spectra, folds, [column], log=log)[column]
            report(name, outputs, spectra.labels, spectra.groups, "chunks")
        read = job.read(partial(frames.measure_frames, most=0, snrs_db=(), seed=0), job.find(folder).examples)
    groups = np.arange(len(read)).repeat([len(arrays["clean"]) for _, arrays in read])
    vectors, labels = np.concatenate([arrays["clean"] for _, arrays in read]), np.array([one.label for one, _ in read])
    labels = labels[groups]
    folds = deal_folds(labels, groups, 0, FOLDS)
    for method in cepstrum.METHODS:
        answers = labels.copy()
        for tested in folds == np.arange(folds.max() + 1)[:, None]:
            answers[tested] = cepstrum.fit_classifier(method, vectors[~tested], labels[~tested], 0).predict(
                vectors[tested]
            )
        report(f"Cepstrum and {method}", answers[:, None] == np.unique(labels), labels, groups, "frames")


def report(method, outputs, labels, groups, unit):
    """Also with each recording's outputs summed, so that the method sees as much time as the default model does."""
    names = np.unique(labels)
    wrong = np.mean(names[outputs.argmax(axis=1)] != labels)
    summed = [names[outputs[groups == one].sum(axis=0).argmax()] != labels[groups == one][0] for one in set(groups)]
    print(
        f"{method}: {wrong:.1%} of {len(labels):,} {unit} wrong, and {np.mean(summed):.1%} of {len(summed)} recordings"
    )


def three_links():
    """Six recordings of 30 ms to teach each link, and thirty others to test it, at 5 to 25 dB."""
    links = ("lightbridge", "ocusync", "wifi-narrow")
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for part, count in (("taught", 6), ("new", 30)):
            for index, number in np.ndindex(len(links), count):
                rng = np.random.default_rng([count, index, number])
                signal = Signal(links[index], None, rng.uniform(-9e6, 9e6), rng.uniform(5, 25), -rng.uniform(0, 0.014))
                (root / part / links[index]).mkdir(parents=True, exist_ok=True)
                scene = Scene([signal], 30.72e6, 0.03, format="cs16", seed=int(rng.integers(2**31)))
                skysift.write_scene(scene, root / part / links[index] / str(number))
        training.train(root / "taught", cache=root / "spare")  # compiles the kernels, as any first scan does
        began_s = time.perf_counter()
        model = training.train(root / "taught", cache=root / "cache").model
        print(f"Trained in {time.perf_counter() - began_s:.1f} s")
        print(
            f"Macro F1 on new recordings: {training.evaluate(root / 'new', model, cache=root / 'cache').macro_f1:.3f}"
        )
        for link in links:
            (root / "taught" / link).rename(root / link)
            model = training.train(root / "taught", cache=root / "cache").model
            (root / link).rename(root / "taught" / link)
            result = training.evaluate(root / "new", model, cache=root / "cache").finest
            unknown = dict(zip(result.labels, result.confusion[result.labels.index(link)], strict=True)).get(
                "unknown", 0
            )
            print(f"Left out, {link} is unknown in {unknown} of 30")


def leak(excerpts, seed_count):
    """One real recording of each class, 100 windows of each, log spectra, 100 epochs, and shuffled folds.

    The seed deals the folds, draws the first weights, and shuffles the labels.
    """
    stored = np.load(excerpts)
    chosen = np.unique(stored["bui"], return_index=True)[1]
    power, true = chunk_power(stored["x"][chosen].reshape(1000, 2, -1)), stored["bui"][chosen].repeat(100)
    mse = ablation.Recipe(ablation.FEG, replace(networks.MC_DNN, epochs=100))
    entropy = mse._replace(network=replace(mse.network, loss="cross-entropy"))
    for kind, by_class in (("true", True), ("true", False), ("shuffled", True), ("shuffled", False)):
        recipes = {"the paper's MSE": mse, "cross-entropy": entropy}
        if kind == "true" and by_class:
            recipes["cross-entropy, no averaging"] = entropy._replace(generator=Generator((1, 1)))
        print(f"{kind.capitalize()} labels, {'the maximum of each class' if by_class else 'one maximum for all'}:")
        for name, recipe in recipes.items():
            right = []
            for seed in range(seed_count):
                labels = true if kind == "true" else np.random.default_rng(seed).permutation(true)
                spectra = Spectra(power, labels, np.arange(1000))
                folds, column = {by_class: deal_folds(labels, spectra.groups, seed, FOLDS)}, (recipe, by_class)
                with start_job({"seed": seed}) as job:
                    outputs = ablation.cross_validate(job, spectra, folds, [column], log=True)[column]
                right.append(np.mean(np.unique(labels)[outputs.argmax(axis=1)] == labels))
            print(f"  {name}: mean {np.mean(right):.1%}, from {min(right):.1%} to {max(right):.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ten-classes", metavar="FOLDER", help="as ten_class_set.py writes it")
    parser.add_argument("--three-links", action="store_true")
    parser.add_argument("--leak", metavar="WINDOWS.NPZ", help="real excerpts of DroneRF")
    parser.add_argument("--seeds", type=int, default=5, help="of the leak")
    arguments = parser.parse_args()
    if arguments.three_links:
        three_links()
    if arguments.ten_classes:
        ten_classes(arguments.ten_classes)
    if arguments.leak:
        leak(arguments.leak, arguments.seeds)
