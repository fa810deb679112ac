"""How soon one simulated 8-bit, 20 MS/s radio that sweeps all three bands alerts on two drones.

The first is on before the radio starts, and the second comes on while the radio is busy with the first. Each has a
random link, channel and SNR, among Wi-Fi and Bluetooth. Time is the radio's own, so the machine's speed does not count.
"""

import argparse
import threading
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np

from skysift import AlertEvent, Signal
from skysift.core.bands import DRONE_BANDS_HZ
from skysift.live.feeds.samples import RadioFeed
from skysift.live.radios.reader import RadioReader
from skysift.live.radios.schedule import Sweep
from skysift.pipeline.settings import FlowControl, Options, Progress
from skysift.pipeline.track_stage import TrackStage
from skysift.simulate.radio import SimulatedRadio, Transmitter

RATE_HZ = 20e6
TARGET_S = 10.0
WIDEST_CHANNEL_HZ = 38e6
DJI_BANDS = [(2410e6, 2474e6), (5735e6, 5840e6)]
ALL_BANDS = [*DJI_BANDS, (5170e6, 5230e6)]
LINKS = [
    *(("ocusync", f"o4-{width}", ALL_BANDS) for width in ("10mhz", "20mhz", "40mhz", "10mhz-flying")),
    *(("unknown-video", variant, ALL_BANDS) for variant in ("ofdm", "ofdm-continuous", "single-carrier")),
    ("artosyn", None, ALL_BANDS),
    ("ocusync", "10mhz", DJI_BANDS),
    ("ocusync", "20mhz", DJI_BANDS),
    ("lightbridge", None, DJI_BANDS),
    ("wifi-narrow", "5mhz", DJI_BANDS),
    ("wifi-narrow", "10mhz", DJI_BANDS),
    ("analog-video", None, [(5650e6, 5940e6)]),
]
WIFI_CHANNELS_HZ = ([2412e6, 2437e6, 2462e6], [5180e6, 5220e6, 5745e6, 5765e6, 5785e6, 5805e6, 5825e6])


class Trial(NamedTuple):
    drones: list[Transmitter]
    delays_s: list[float]
    other_alerts: list[str]
    errors_hz: list[float]


def draw_drone(rng, start_s, snrs_db):
    link, variant, bands = LINKS[rng.integers(len(LINKS))]
    frequency_hz = rng.uniform(*bands[rng.integers(len(bands))])
    return Transmitter(Signal(link, variant, snr_db=rng.uniform(*snrs_db), start_s=start_s), frequency_hz)


def draw_ambient(rng):
    channels_hz = [*rng.choice(WIFI_CHANNELS_HZ[0], 2, replace=False), rng.choice(WIFI_CHANNELS_HZ[1])]
    networks = [Signal("wifi", str(rng.choice(["g", "n"])), snr_db=rng.uniform(5, 25)) for _ in channels_hz]
    return [*map(Transmitter, networks, channels_hz), Transmitter(Signal("bluetooth", snr_db=15))]


def run_trial(seed, snrs_db):
    rng = np.random.default_rng(seed)
    drones = [draw_drone(rng, 0.0, snrs_db)]
    while len(drones) < 2:
        second = draw_drone(rng, rng.uniform(1, 3), snrs_db)
        drones += [second] * (abs(second.frequency_hz - drones[0].frequency_hz) > 45e6)
    radio = SimulatedRadio([*drones, *draw_ambient(rng)], RATE_HZ, seed=seed, in_real_time=False)
    stop, delays_s, others, errors_hz = threading.Event(), [np.inf, np.inf], [], []
    reader = RadioReader(radio, Sweep(DRONE_BANDS_HZ, RATE_HZ), None, stop)
    for item in RadioFeed("simulated", reader, Options("benchmark")).listen(
        reader.blocks(), TrackStage(None), FlowControl()
    ):
        if isinstance(item, AlertEvent) and item.state == "raised":
            apart_hz = [
                abs(one.frequency_hz - item.frequency_hz) if one.signal.link == item.link else np.inf for one in drones
            ]
            nearest, error_hz = int(np.argmin(apart_hz)), min(apart_hz)
            drone = drones[nearest]
            if error_hz < WIDEST_CHANNEL_HZ and delays_s[nearest] == np.inf:
                errors_hz.append(error_hz)
                delays_s[nearest] = radio.now_s() - drone.signal.start_s
            else:
                others.append(f"{item.link} at {item.frequency_hz / 1e6:.1f} MHz")
        # It listens to the end, so that a second alert for a drone that has one is counted.
        if isinstance(item, Progress) and radio.now_s() > drones[1].signal.start_s + TARGET_S:
            stop.set()
    return Trial(drones, delays_s, others, errors_hz)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--snr", type=float, nargs=2, default=(3, 25), metavar="DB")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.trials)
    with ProcessPoolExecutor(options.workers) as pool:
        trials = list(pool.map(run_trial, seeds, [options.snr] * len(seeds)))
    for seed, trial in zip(seeds, trials, strict=True):
        if trial.other_alerts or max(trial.delays_s) > TARGET_S:
            drones = (
                f"{one.signal.link} {one.signal.variant or ''} at {one.frequency_hz / 1e6:.1f} MHz, "
                f"{one.signal.snr_db:.0f} dB: {delay_s:.1f} s"
                for one, delay_s in zip(trial.drones, trial.delays_s, strict=True)
            )
            print(f"  seed {seed}: {'; '.join(drones)}. Other alerts: {', '.join(trial.other_alerts) or 'none'}")
    print(f"Simulated, {options.snr[0]:g} to {options.snr[1]:g} dB")
    for name, delays_s in zip(("On at start-up", "Second"), np.array([one.delays_s for one in trials]).T, strict=True):
        in_time = (delays_s <= TARGET_S).sum()
        print(f"  {name:<15} {in_time} of {len(delays_s)} within {TARGET_S:g} s, median {np.median(delays_s):.1f} s")
    print(f"  Alerts beyond one a drone: {sum(len(one.other_alerts) for one in trials)}")
    errors_mhz = np.concatenate([one.errors_hz for one in trials]) / 1e6
    print(f"  First frequency off by a median of {np.median(errors_mhz):.1f} MHz, at most {errors_mhz.max():.1f}")
