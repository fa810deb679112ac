"""How often control links are found on their true channels, and whether meters and sensors pass for them.

All traffic is simulated, and heard through the faults of a low-cost 8-bit receiver.
"""

import argparse
from collections import Counter
from typing import NamedTuple

import numpy as np

import skysift
from skysift import Scene, Signal
from skysift.core.parallel import Workers
from skysift.links import LINKS
from skysift.simulate.hop_plans import on_its_channels
from skysift.simulate.receiver import LOW_COST

WIDE_HZ, SLICE_HZ = 20e6, 2.4e6
ELRS_915, ELRS_868, ELRS_2400 = (903.5e6, 926.9e6), (863.275e6, 869.575e6), (2400.4e6, 2479.4e6)
SIK_915, SIK_868, SIK_433 = (915.2e6, 927.45e6), (868.15e6, 869.65e6), (433.2e6, 434.5e6)
DJI_2400 = (2404e6, 2480e6)
CROWD_S = 6.0


class Target(NamedTuple):
    link: str
    variant: str
    plan_hz: tuple[float, float]
    rate_hz: float
    duration_s: float

    def __str__(self):
        place = f"{self.plan_hz[0] / 1e6:.0f} MHz at {self.rate_hz / 1e6:g} MS/s"
        return f"{self.link} {self.variant}, {place}, {self.duration_s:g} s"


def targets():
    """A receiver has to wait for the hops that it can hear, so each is given a few rounds of the link's channels."""
    for variant in ("900-fsk-1000hz", "900-250hz", "900-200hz-full", "900-d50", "dual-150hz", "dual-100hz"):
        yield Target("rc-hopper", f"elrs-{variant}", ELRS_915, WIDE_HZ, 0.3)
        yield Target("rc-hopper", f"elrs-{variant}", ELRS_915, SLICE_HZ, 2)
    yield Target("rc-hopper", "elrs-900-250hz", ELRS_868, SLICE_HZ, 1)
    for variant in ("fsk-1000hz", "gemini-fsk-1000hz", "gemini-250hz"):
        yield Target("rc-hopper", f"elrs-{variant}", ELRS_2400, WIDE_HZ, 0.5)
        yield Target("rc-hopper", f"elrs-{variant}", ELRS_2400, SLICE_HZ, 3)
    for variant, duration_s in (("200hz", 2), ("50hz", 4), ("25hz", 7)):
        yield Target("rc-hopper", f"elrs-900-{variant}", ELRS_915, SLICE_HZ, duration_s)
    yield Target("sik", "915mhz", SIK_915, WIDE_HZ, 3)
    yield Target("sik", "915mhz", SIK_915, SLICE_HZ, 20)
    yield Target("sik", "868mhz", SIK_868, SLICE_HZ, 5)
    for variant in list(LINKS["sik"].waveforms)[2:]:
        yield Target("sik", variant, SIK_433, SLICE_HZ, 5)
    for variant in ("3mhz", "o4"):
        yield Target("ocusync-control", variant, DJI_2400, WIDE_HZ, 0.5)


def scene_of(target, snr_db, seed):
    """Tuned anywhere that keeps the passband full of channels, with a pilot who walks."""
    rng, (low_hz, high_hz) = np.random.default_rng(seed), target.plan_hz
    spare_hz = max(0, high_hz - low_hz - LOW_COST.passband * target.rate_hz)
    center_hz = (low_hz + high_hz + rng.uniform(-1, 1) * spare_hz) / 2
    waveform = on_its_channels(LINKS[target.link].waveforms[target.variant], target.plan_hz, center_hz, target.rate_hz)
    signal = Signal(target.link, waveform, snr_db=snr_db, start_s=-rng.uniform(0, 0.1))
    speed_m_s = rng.uniform(0, 1.5)
    return Scene(
        [signal], target.rate_hz, target.duration_s, center_hz, "cs8", seed, speed_m_s=speed_m_s, receiver=LOW_COST
    )


def time_to_alert_s(case):
    """The scan stops at the first alert. It gives infinity for none, or for one that names another link."""
    scene = scene_of(*case)
    alerts = (event for event in skysift.iter_events(scene.recording()) if isinstance(event, skysift.AlertEvent))
    alert = next(alerts, None)
    return alert.time_s if alert and alert.link == case[0].link else np.inf


def crowd_alerts(seed):
    """Three crowds at once, on a narrow receiver whose centre is 868 MHz, 915 MHz or unknown."""
    rng = np.random.default_rng(seed)
    crowds = [("sub-ghz-sensors", variant) for variant in LINKS["sub-ghz-sensors"].waveforms]
    crowds += [("lora", "125khz-sf7"), ("lora", "500khz-sf7")]
    signals = [Signal(*crowds[n], snr_db=rng.uniform(8, 35)) for n in rng.choice(len(crowds), 3, replace=False)]
    center_hz = (868.6e6, 915e6, None)[seed % 3]
    scene = Scene(signals, SLICE_HZ, CROWD_S, center_hz, "cu8", seed, speed_m_s=0.3, receiver=LOW_COST)
    result = skysift.scan(scene.recording())
    on_air = ", ".join(signal.variant for signal in signals)
    return [f"seed {seed}: {alert.link} in {on_air}" for alert in result.alerts], result.summary.bursts_by_link


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40, help="for each target; 0 leaves the targets out")
    parser.add_argument("--crowds", type=int, default=100, help=f"scenes of {CROWD_S:g} s")
    parser.add_argument("--snr", type=float, default=8, help="in dB")
    parser.add_argument("--only", default="", help="the targets whose line holds this text")
    parser.add_argument("--seed", type=int, default=300_000, help="the first; none from here on was used in tuning")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    with Workers(count=options.workers) as pool:
        for index, target in enumerate(targets() if options.trials else ()):
            if options.only in str(target):
                seeds = options.seed + 1000 * index + np.arange(options.trials)
                times_s = np.array(list(pool.map(time_to_alert_s, [(target, options.snr, int(n)) for n in seeds])))
                found = f"{np.isfinite(times_s).sum()} of {options.trials}, half within {np.median(times_s):.2f} s"
                print(f"{target!s:<66} {found}", flush=True)
        alerts, bursts = [], Counter()
        for raised, by_link in pool.map(crowd_alerts, range(options.seed, options.seed + options.crowds)):
            alerts += raised
            bursts.update(by_link)
        print(f"{len(alerts)} alerts in {options.crowds * CROWD_S:g} s of crowds: {dict(bursts)}", *alerts, sep="\n")
