"""Wi-Fi's video links: how often they are found, and how often ordinary Wi-Fi is taken for one. Also Wi-Fi's cost.

python benchmarks/wifi_links.py found | ordinary | cost
"""

import argparse
import time
from dataclasses import replace

import numpy as np
from real_traffic import FOLDER, WIDTHS_HZ, real_waveform
from scan_speed import CENTER_HZ, RATE_HZ, bands
from sensitivity import ANY_BAND, scene_of

import skysift
from skysift import Scene
from skysift.links import LINKS
from skysift.links.wifi.broadcast_search import AIRCRAFT, UNREAD, BroadcastSearch


def scan(scene, samples=None):
    samples = scene.samples() if samples is None else samples
    return skysift.scan(samples, sample_rate_hz=scene.sample_rate_hz, center_hz=scene.center_hz)


def found(first_seed, trials):
    """Through the faulty receiver, in 300 ms. A 40 MHz link needs one whole half in view."""
    seeds = iter(range(first_seed, 2**31))
    for link, variant in ((name, one) for name in (*AIRCRAFT, UNREAD.name) for one in LINKS[name].waveforms):
        snr_db, kind = (8, "controller") if variant == "ground" else (5, "drone")
        alerts = []
        for _ in range(trials):
            scene = scene_of(link, variant, snr_db, ANY_BAND, next(seeds))
            if link == UNREAD.name:
                scene = replace(scene, signals=[replace(scene.signals[0], offset_hz=10e6)])
            alerts.append([(one.link, one.kind) for one in scan(scene).alerts])
        count, single = sum((link, kind) in one for one in alerts), alerts.count([(link, kind)])
        print(f"{link} {variant}, +{snr_db} dB: {count} of {trials}, {single} with no other alert", flush=True)


def ordinary(first_seed, trials):
    """Half the scenes are of traffic that is made to look alike, at -2 to 25 dB."""
    variants = [one for one in LINKS["wifi"].waveforms if not one.startswith(("remote-id", "tello"))]
    variants += [name for name in WIDTHS_HZ if name.startswith("wifi") and FOLDER.exists()]
    alert_count = 0
    for seed in range(first_seed, first_seed + trials):
        rng = np.random.default_rng(seed)
        variant = rng.choice(variants if seed % 2 else ["n-camera", "n-camera-40mhz"])
        scene = scene_of("wifi", "g", rng.uniform(-2, 25), ANY_BAND, seed)
        waveform = real_waveform(variant, 0.005) if variant in WIDTHS_HZ else variant
        offset_hz = 10e6 if "40mhz" in variant else scene.signals[0].offset_hz
        for alert in scan(
            replace(scene, signals=[replace(scene.signals[0], variant=waveform, offset_hz=offset_hz)])
        ).alerts:
            alert_count += 1
            print(f"  seed {seed}, {variant} at {scene.signals[0].snr_db:.0f} dB: {alert.link}", flush=True)
    print(f"{alert_count} alerts in {trials} scenes of 300 ms")


def cost(first_seed, trials):
    """The processor time of Wi-Fi's tests within a scan of each of scan_speed.py's bands; the best of the trials."""
    used_s = []

    def timed(work):
        def run(*arguments):
            began_s, result = time.thread_time(), work(*arguments)
            used_s.append(time.thread_time() - began_s)
            return result

        return run

    for test in (*LINKS["wifi"].tests, *LINKS["wifi-narrow"].tests):
        object.__setattr__(test, "prove", timed(test.prove))
    BroadcastSearch.observe = timed(BroadcastSearch.observe)
    for band, origin, signals in bands():
        scene = Scene(signals, RATE_HZ, 0.5, center_hz=CENTER_HZ, format="cs16", seed=first_seed)
        samples, totals_s = scene.samples(), []
        for _ in range(trials):
            used_s.clear()
            scan(scene, samples)
            totals_s.append(sum(used_s))
        print(f"{band} band, {origin}: {1e9 * min(totals_s) / len(samples):.2f} ns a sample")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (found, ordinary, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--seed", type=int, default=500_000, help="the first; none from here on was used in tuning")
    options = parser.parse_args()
    parts[options.part](options.seed, options.trials)
