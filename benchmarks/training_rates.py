"""A model that was trained at 20 MS/s, scored on other radios. All signals are simulated."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import skysift
from skysift import Scene, Signal, training
from skysift.core.modulation import Numerology
from skysift.links.ofdm import transmit_plain
from skysift.simulate.receiver import LOW_COST, Receiver

STRANGER = partial(transmit_plain, numerology=Numerology(41e3, 27.4e-6), width_hz=7e6, burst_s=3e-3, period_s=7e-3)
SETS = {
    "three": {"a": ("ocusync", None), "b": ("lightbridge", None), "c": ("wifi-narrow", None)},
    "twelve": {
        "background": None,
        "o2": ("ocusync", "10mhz"),
        "o2/idle": ("ocusync", "10mhz-idle"),
        "o4": ("ocusync", "o4-10mhz"),
        "lightbridge": ("lightbridge", None),
        "narrow-5": ("wifi-narrow", "5mhz"),
        "narrow-10": ("wifi-narrow", "10mhz"),
        "analog": ("analog-video", None),
        "artosyn": ("artosyn", None),
        "stranger": ("unknown-video", STRANGER),
        "elrs": ("rc-hopper", "elrs-500hz"),
        "flysky": ("rc-hopper", "flysky-afhds2a"),
    },
}
BYSTANDERS = (("bluetooth", "classic"), ("bluetooth", "le"), ("wifi", "g"), ("zigbee", None))
CENTER_HZ = 2.44e9


def scene_of(link, rate_hz, is_faulty, has_bystanders, duration_s, rng):
    """The link lies anywhere that the radio's filter passes. A wider radio hears more bystanders."""
    signals = []
    if link:
        width_hz = next(Signal(*link).waveform()(rng)).bandwidth_hz
        reach_hz = max(0, 0.8 * rate_hz - width_hz) / 2
        signals.append(Signal(*link, rng.uniform(-reach_hz, reach_hz), rng.uniform(8, 25), -rng.uniform(0, 0.014)))
    for _ in range(rng.poisson(rate_hz / 20e6 * (0.5 if link else 1.5)) if has_bystanders else 0):
        other, offset_hz = BYSTANDERS[rng.integers(len(BYSTANDERS))], rng.uniform(-0.4, 0.4) * rate_hz
        signals.append(Signal(*other, offset_hz, rng.uniform(5, 20), -rng.uniform(0, 0.05)))
    format, receiver = ("cs8", LOW_COST) if is_faulty else ("cs16", Receiver())
    return Scene(signals, rate_hz, duration_s, CENTER_HZ, format, int(rng.integers(2**31)), receiver=receiver)


def write_set(folder, links, rate_hz, is_faulty, count, duration_s, seed):
    for index, (label, link) in enumerate(links.items()):
        (folder / label).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            rng = np.random.default_rng([seed, round(rate_hz), is_faulty, index, number])
            if not (folder / label / f"{number}.sigmf-meta").exists():
                scene = scene_of(link, rate_hz, is_faulty, "background" in links, duration_s, rng)
                skysift.write_scene(scene, folder / label / str(number))
    return folder


def main(root, arguments):
    links, options = SETS[arguments.set], {"cache": root / "cache", "workers": 1}
    sizes = arguments.seconds, arguments.seed
    model = training.train(write_set(root / "taught", links, 20e6, False, arguments.taught, *sizes), **options).model
    for rate_hz in (20e6, 15.36e6, 56e6):
        folder = write_set(root / f"{rate_hz / 1e6:g}", links, rate_hz, True, arguments.tested, *sizes)
        result = training.evaluate(folder, model, **options)
        print(
            f"{rate_hz / 1e6:g} MS/s, 8 bits, faulty receiver: macro F1 {result.macro_f1:.3f}, "
            f"unknown {result.unknown_share:.1%}, {result.windows} windows"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=SETS, default="three")
    parser.add_argument("--taught", type=int, default=6, help="recordings of each label")
    parser.add_argument("--tested", type=int, default=20, help="recordings of each label, at each rate")
    parser.add_argument("--seconds", type=float, default=0.05)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the recordings, or use those kept")
    with tempfile.TemporaryDirectory() as scratch:
        main((arguments := parser.parse_args()).keep or Path(scratch), arguments)
