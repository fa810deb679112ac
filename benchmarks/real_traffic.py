"""Real ambient recordings as waveforms, to mix into simulated scenes. They are read in place."""

import json
import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from skysift.simulate.scene import replayed
from skysift.sources.sample_types import stored_type

FOLDER = Path(os.environ.get("SKYSIFT_CAPTURES", Path(__file__).parents[2] / "shared" / "captures"))
WIDTHS_HZ = {
    "wifi-n-26mbps.cs16": 17.8e6,
    "wifi-n-6.5mbps.cs16": 17.8e6,
    "wifi-a-6mbps.cs16": 16.6e6,
    "ble.cf32": 1e6,
    "ble-two-at-once.cf32": 3e6,
    "zigbee.cf32": 2e6,
    "lte-tdd-2360mhz.cs8": 18e6,
    "lte-fdd-20mhz.cs8": 18e6,
}


@cache
def _load(name):
    manifest = json.loads((FOLDER / "manifest.json").read_text())
    entry = next(entry for entry in manifest if entry["file"] == f"ambient/{name}")
    samples = np.fromfile(FOLDER / entry["file"], stored_type(entry["format"])).astype(np.float32).view(np.complex64)
    return samples - samples.mean(), entry["sample_rate_hz"]


def real_waveform(name, period_s=0.0):
    return replayed(*_load(name), WIDTHS_HZ[name], period_s)


def at_duty(name, duty):
    """A capture repeated so that its frames fill this share of the time, and its SNR is theirs."""
    samples, rate_hz = _load(name)
    levels = (np.abs(samples[: len(samples) // 80 * 80]) ** 2).reshape(-1, 80).mean(axis=1)
    is_on = levels > np.quantile(levels, 0.9) / 30
    played = replayed(samples, rate_hz, WIDTHS_HZ[name], is_on.mean() * len(samples) / rate_hz / duty)
    return lambda rng: (replace(one, samples=one.samples * np.float32(is_on.mean() ** 0.5)) for one in played(rng))
