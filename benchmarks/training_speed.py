"""Training's speed, as ratios of processor time: an epoch against PyTorch, and CSV reading against NumPy."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from dataclasses import replace
from pathlib import Path

import numpy as np

from skysift.models.model import new_preprocessing
from skysift.training.data.examples import Given
from skysift.training.data.finding import find_data
from skysift.training.data.spectra import CHUNK_VALUES, example_spectra
from skysift.training.extraction import extract, unpack_windows
from skysift.training.papers import networks

HERE = Path(__file__).parent
# Nine tenths of DroneRF in whole batches, or fewer where an epoch is slow.
ROWS = {"MC_DNN": 20_416, "DNN": 20_416, "ORIGINAL_DNN": 5000, "EIGHT_CHANNEL_CNN": 1280, "CNN": 200}
EPOCHS = 5


def best_s(work, times=3):
    work()
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=times))


def csv_speed(folder):
    """A full-size pair of files of the busiest class."""
    writing = f"import pathlib, ten_class_set as t; t.write_recording(pathlib.Path({folder!r}), '10011', 0, 0.125, 0)"
    subprocess.run([sys.executable, "-c", writing], cwd=HERE, check=True)
    (example,) = find_data(Path(folder), Given(), print).examples
    steps = new_preprocessing(40e6, 0.125 / 3)

    def features(seed):
        windows = unpack_windows(extract(example, window_s=steps.window_s, augment_seed=seed))
        return [steps.measure(window) for window in windows]

    ours_s = {
        "the paper's spectra": best_s(lambda: example_spectra(example, chunk_values=CHUNK_VALUES)),
        "the default model's features": best_s(lambda: features(None)),
        "the same, with two altered copies": best_s(lambda: features(0)),
    }
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB")
    numpy_s = best_s(lambda: [np.loadtxt(file.path, delimiter=",") for file in example.files], times=2)
    print(f"numpy.loadtxt alone: {numpy_s / 2:.2f} s a file")
    for name, time_s in ours_s.items():
        print(f"CSV to {name}: {time_s / 2:.2f} s a file, {numpy_s / time_s:.1f}x")


def epoch_speed(name, torch_python):
    """Ours is the mean of a whole training, set-up included but not compiling. PyTorch's is its median epoch."""
    from skysift.training.papers import trainer  # not before, or JAX would count in the CSV reader's memory

    network, rows = replace(getattr(networks, name), epochs=EPOCHS), ROWS[name]
    rng = np.random.default_rng(0)
    fold, classes = (
        trainer.Fold(rng.random((rows, 2, 1024), np.float32), np.ones(rows, bool)),
        rng.integers(10, size=rows),
    )
    times_s = []
    for _ in range(2):
        began_s = np.array([time.process_time(), time.perf_counter()])
        trainer.fit_folds(network, [fold], classes, 0)
        times_s.append([time.process_time(), time.perf_counter()] - began_s)
    ours_s = times_s[1] / EPOCHS
    print(f"{name}, an epoch of {rows:,} rows: {ours_s[0]:.2f} s of processor time, {ours_s[1]:.2f} s of wall time")
    print(f"  compiling, once in each process: {times_s[0][0] - times_s[1][0]:.1f} s")
    if torch_python:
        command = [torch_python, HERE / "torch_epoch.py", json.dumps(vars(network)), str(rows)]
        torch_s = np.array(subprocess.check_output(command).split(), float)
        print("  PyTorch: {:.2f} s and {:.2f} s, so {:.1f}x and {:.1f}x".format(*torch_s, *torch_s / ours_s))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch-python", metavar="PATH", help="a Python that has PyTorch")
    parser.add_argument("--only", nargs="+", choices=["csv", *ROWS], default=["csv", *ROWS])
    arguments = parser.parse_args()
    if "csv" in arguments.only:
        with tempfile.TemporaryDirectory() as scratch:
            csv_speed(scratch)
    for name in ROWS:
        if name in arguments.only:
            epoch_speed(name, arguments.torch_python)
