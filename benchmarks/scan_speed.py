"""The whole scan's speed, as a ratio to a bare spectrogram of the same samples in the same run."""

import argparse
import math
import shutil
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import scipy.signal
from real_traffic import FOLDER, at_duty

import skysift
from skysift import Scene, Signal

RATE_HZ, CENTER_HZ = 61.44e6, 2432e6
_OTHERS = [Signal("bluetooth", snr_db=20), Signal("ocusync", "10mhz", offset_hz=22.5e6, snr_db=15)]
BANDS = {
    "quiet": [Signal("dji-droneid", offset_hz=-2.5e6, snr_db=15, start_s=0.1)],
    "busy": [
        Signal("wifi", "g-busy", offset_hz=-20e6, snr_db=25),
        Signal("wifi", "g-busy", offset_hz=5e6, snr_db=18),
        *_OTHERS,
    ],
}
_REAL_WIFI = (("wifi-n-26mbps.cs16", -20e6, 25), ("wifi-a-6mbps.cs16", 5e6, 10))
_REAL_DUTY = 0.35


def bands():
    yield from ((name, "simulated", signals) for name, signals in BANDS.items())
    if FOLDER.exists():
        wifi = [Signal("wifi", at_duty(name, _REAL_DUTY), offset_hz, snr_db) for name, offset_hz, snr_db in _REAL_WIFI]
        yield "real", "real Wi-Fi in a simulated band", [*wifi, *_OTHERS]


def times_for(work):
    """The time that it takes, and the processor time of all its threads."""
    began_s, used_s = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - began_s, time.process_time() - used_s


def seconds_for(work):
    return times_for(work)[0]


def gnuradio_python():
    program = shutil.which("gnuradio-config-info")
    return program and shutil.which("python3", path=str(Path(program).parent))


def gnuradio_seconds(path):
    flowgraph = Path(__file__).with_name("gnuradio_spectrogram.py")
    return float(subprocess.run([gnuradio_python(), flowgraph, path], capture_output=True, check=True).stdout), math.nan


def compare(data_path, repeats):
    scan = partial(skysift.scan, data_path, sample_rate_hz=RATE_HZ, center_hz=CENTER_HZ)
    # SciPy is given the samples in memory and already converted; the scan reads them from the file.
    samples = np.fromfile(data_path, np.int16).astype(np.float32).view(np.complex64)
    contestants = {
        "skysift scan": lambda: times_for(scan),
        "SciPy spectrogram": lambda: times_for(
            lambda: scipy.signal.spectrogram(samples, RATE_HZ, nperseg=256, noverlap=0, return_onesided=False)
        ),
    }
    if gnuradio_python():
        contestants["GNU Radio spectrogram"] = lambda: gnuradio_seconds(data_path)
    print("  found:", scan().summary.bursts_by_link)  # also loads the compiled code
    rounds = [{name: run() for name, run in contestants.items()} for _ in range(repeats)]
    # The best of each, since SciPy takes up to three times as long while the system finds it fresh memory.
    seconds = {name: min(one[name] for one in rounds) for name in contestants}
    for name, (taken_s, used_s) in seconds.items():
        speed = f"{len(samples) / taken_s / 1e6:6.0f} MS/s {seconds['SciPy spectrogram'][0] / taken_s:5.1f}x"
        print(f"  {name:<22} {speed} {1e9 * used_s / len(samples):5.1f} ns of processor time a sample")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1.0, help="of signal")
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for band, origin, signals in bands():
            print(f"{band} band, {origin}, {options.seconds:g} s of cs16 at 61.44 MS/s")
            scene = Scene(signals, RATE_HZ, options.seconds, center_hz=CENTER_HZ, format="cs16", seed=options.seed)
            scene.samples().tofile(path := Path(folder, f"{band}.cs16"))
            compare(path, options.repeats)
