"""What several test files need."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import skysift
from skysift.classify.channel_cache import ChannelCache
from skysift.classify.dispatcher import Dispatcher
from skysift.core.box_array import BoxArray
from skysift.links import LINKS
from skysift.measure.iq_buffer import IqBuffer
from skysift.sources.sample_types import working_type

ROOT = Path(__file__).parents[1]
CAPTURES = Path(os.environ.get("SKYSIFT_CAPTURES", ROOT.parent / "shared" / "captures"))


def capture(name):
    """The path of a real recording, read in place."""
    if not (CAPTURES / name).exists():
        pytest.skip(f"the real captures are not in {CAPTURES}; set SKYSIFT_CAPTURES")
    return CAPTURES / name


def case(name):
    """The path of an input with a known right answer, which lies beside the captures."""
    return capture(f"../cases/{name}").resolve()


def manifest(name):
    return next(entry for entry in json.loads(capture("manifest.json").read_text()) if entry["file"] == name)


def load_capture(name):
    """A real recording as complex samples, and its rate."""
    recording = skysift.open_recording(capture(name), sample_rate_hz=manifest(name)["sample_rate_hz"])
    values = np.empty(2 * recording.sample_count, working_type(recording.stored_type))
    with recording.open() as read_into:
        read_into(values)
    return values.astype(np.float32).view(np.complex64), recording.sample_rate_hz


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def run_cli(*arguments, cwd=None):
    command = [sys.executable, "-m", "skysift", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)


def noise(count, seed=0):
    """Complex white noise at unit power."""
    values = np.random.default_rng(seed).standard_normal(2 * count, np.float32)
    return values.view(np.complex64) / np.float32(np.sqrt(2))


def dispatched(samples, rate_hz, boxes, *links):
    """The bursts that some links, or all, make of these boxes."""
    dispatcher = Dispatcher([LINKS[name] for name in links or LINKS])
    return dispatcher.dispatch(IqBuffer.of(samples, rate_hz), BoxArray.of(boxes), ChannelCache()).bursts


def shifted(samples, offset_hz, rate_hz):
    return (samples * np.exp(2j * np.pi * offset_hz / rate_hz * np.arange(len(samples)))).astype(np.complex64)
