"""Time and memory of a scan, by command and by call, on an input and on ten times as much. All is simulated."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from scan_speed import BANDS, CENTER_HZ, RATE_HZ, seconds_for

import skysift
from skysift import Scene, Signal

SAMPLES = 12_000_000
BUSY = Scene(BANDS["busy"], RATE_HZ, center_hz=CENTER_HZ, format="cs16")
ONE_CHANNEL = [Signal("wifi", "g-busy", snr_db=20), Signal("bluetooth", snr_db=20)]
CELLS = [
    Signal("cellular", "fdd-10mhz-full", offset_hz, 25) for offset_hz in range(-25_000_000, 30_000_000, 10_000_000)
]
SATURATED = [Signal("wifi", "g-busy", offset_hz, 20 + n) for offset_hz in (-20e6, 0, 20e6) for n in range(4)]


def cases(folder):
    for name in ("cs8", "cu8", "cs16", "cf32", "cf64"):
        yield f"Busy band, {name}", replace(BUSY, format=name), {}
    yield "2 MS/s, Bluetooth", replace(BUSY, signals=ONE_CHANNEL[1:], sample_rate_hz=2e6), {}
    yield "20 MS/s, Wi-Fi and Bluetooth", replace(BUSY, signals=ONE_CHANNEL, sample_rate_hz=20e6), {}
    yield "200 MS/s, busy band", replace(BUSY, sample_rate_hz=200e6), {}
    yield "Full of LTE", replace(BUSY, signals=CELLS, center_hz=1842e6), {}
    yield "Full of Wi-Fi", replace(BUSY, signals=SATURATED), {}
    yield "--bursts", BUSY, {"bursts": True}
    yield "--report", BUSY, {"report": folder / "report.html"}
    yield "--model", BUSY, {"model": folder / "a.model"}


def train_model(folder):
    for label, signals in (("background", BUSY.signals[:3]), ("ocusync", BUSY.signals)):
        (folder / "data" / label).mkdir(parents=True)
        for seed in range(3):
            skysift.write_scene(replace(BUSY, signals=signals, seed=seed), folder / "data" / label / f"{seed}")
    command = [sys.executable, "-m", "skysift", "train", "data", "-o", "a.model", "--cache", "cache"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def by_command(path, scene, options):
    """Seconds, and the peak of resident memory in MB."""
    flags = [f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items()]
    flags += [f"--rate={scene.sample_rate_hz}", f"--center={scene.center_hz}", "--json"]
    # A child inherits its parent's peak, so the command reports its own.
    report = "import atexit, sys; atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read()))"
    command = [sys.executable, "-c", f"{report}; from skysift.cli import main; main()", "scan", path, *flags]
    began_s = time.perf_counter()
    status = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True).stderr
    return time.perf_counter() - began_s, int(status.split("VmHWM:")[1].split()[0]) / 1024


def by_call(path, scene, options):
    def scan():
        skysift.scan(path, sample_rate_hz=scene.sample_rate_hz, center_hz=scene.center_hz, **options)

    return min(seconds_for(scan) for _ in range(2))


def measure(path, scene, options):
    samples = replace(scene, duration_s=SAMPLES / scene.sample_rate_hz).samples()
    for repeats in (1, 10):
        with path.open("wb") as file:
            for _ in range(repeats):
                samples.tofile(file)
        os.sync()
        yield by_call(path, scene, options), *by_command(path, scene, options)
    path.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the cases whose name holds this text")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(f"{SAMPLES / 1e6:g} and {SAMPLES / 1e5:g} million samples\n| Input | Call, s | MS/s | Command, s | Peak MB |")
    with tempfile.TemporaryDirectory() as name:
        for title, scene, options in cases(folder := Path(name)):
            if arguments.only in title:
                if "model" in options:
                    train_model(folder)
                path = folder / f"a.{scene.format}"
                calls_s, commands_s, peaks_mb = zip(
                    *measure(path, replace(scene, seed=arguments.seed), options), strict=True
                )
                cells = ("{:.2f}, {:.2f}".format(*calls_s), f"{SAMPLES / 1e5 / calls_s[1]:.0f}")
                cells += ("{:.1f}, {:.1f}".format(*commands_s), "{:.0f}, {:.0f}".format(*peaks_mb))
                print(f"| {' | '.join((title, *cells))} |", flush=True)
