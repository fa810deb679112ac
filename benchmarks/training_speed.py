"""Training's speed, as ratios of processor time: an epoch against PyTorch, and CSV reading against NumPy."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from skysift.models.model import new_preprocessing
from skysift.training.data.examples import Given
from skysift.training.data.finding import find_data
from skysift.training.data.spectra import CHUNK_VALUES, example_spectra
from skysift.training.extraction import extract, unpack_windows
from skysift.training.papers import networks

HERE = Path(__file__).parent
ROWS = 20_416  # nine tenths of DroneRF, in whole batches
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


def epoch_speed(torch_python):
    rng = np.random.default_rng(0)
    x, classes = rng.random((ROWS, 2, 1024), np.float32), rng.integers(10, size=ROWS)
    starts_s = []

    class Timed(networks.Network):
        def rate_at(self, epoch):
            starts_s.append(time.process_time())
            return super().rate_at(epoch)

    networks.fit_network(Timed(**vars(replace(networks.MC_DNN, epochs=EPOCHS + 1))), x, classes, np.arange(ROWS), 0)
    ours_s = min(np.diff(starts_s))
    print(f"MC-DNN, best of {EPOCHS} epochs: {ours_s:.2f} s")
    if torch_python:
        torch_s = float(subprocess.check_output([torch_python, HERE / "torch_epoch.py", str(ROWS), str(EPOCHS)]))
        print(f"The same in PyTorch: {torch_s:.2f} s, {torch_s / ours_s:.1f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch-python", metavar="PATH", help="a Python that has PyTorch")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        csv_speed(scratch)
    with threadpool_limits(1):
        epoch_speed(arguments.torch_python)
