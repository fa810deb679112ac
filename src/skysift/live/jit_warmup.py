"""Kernels load on first use, and a radio does not wait for that."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from skysift.links import LINKS
from skysift.pipeline.scanner import Scanner
from skysift.pipeline.settings import Options
from skysift.simulate.scene import Scene, Signal

_SLOT_S = 0.008
_HOPPING_S = 0.15  # long enough to prove a controller


@cache
def warm_up(working_type: np.dtype[Any]) -> None:
    """Scan a moment of every link, of one below the noise, and of a controller."""
    weak = next(name for name, link in LINKS.items() if link.weak_modes)
    signals = [Signal(weak, snr_db=-5, stop_s=3 * _SLOT_S), *(Signal(name, snr_db=20) for name in LINKS)]
    signals[1:] = (
        replace(signal, start_s=slot * _SLOT_S, stop_s=(slot + 1) * _SLOT_S)
        for slot, signal in enumerate(signals[1:], 4)
    )
    scene = Scene(signals, 20e6, (len(signals) + 4) * _SLOT_S, 2.44e9, "cf32" if working_type.kind == "f" else "cs16")
    hopper = next(name for name, link in LINKS.items() if link.takes_unlisted_hoppers)
    for one in (scene, replace(scene, signals=[Signal(hopper)], sample_rate_hz=4e6, duration_s=_HOPPING_S)):
        for _ in Scanner(one.recording(), Options("warm-up", watching=True)).run():
            pass
