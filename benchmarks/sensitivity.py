"""How weak a link is still found: the targets, and curves beside the cepstrum detector of Guan et al."""

import argparse
import math
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure
from real_traffic import FOLDER, real_waveform

import skysift
from skysift import Scene, Signal
from skysift.core.parallel import Workers
from skysift.links import LINKS
from skysift.measure.cepstrum import cepstrum_and_autocorrelation
from skysift.measure.iq_buffer import IqBuffer
from skysift.simulate.receiver import LOW_COST

RATE_HZ, CENTER_HZ, DURATION_S = 25e6, 2440e6, 0.25
YEAR_S = 365 * 86400
VIDEO = [("ocusync", "10mhz"), ("ocusync", "20mhz"), ("lightbridge", "10mhz")]
CONTROLLERS = ("ocusync-control", "lightbridge-control", "rc-hopper")
BRIEF, LONGER, ANY_BAND, ONE_SECOND = "60 ms, centre unknown", "500 ms", "300 ms, any band", "1 s"
DURATIONS_S = {LONGER: 0.5, ANY_BAND: 0.3, ONE_SECOND: 1.0}
NEW_VIDEO = ("ocusync", "autel-skylink", "artosyn", "unknown-video")
USEFUL_SYMBOL_S = {"ocusync": 1 / 15e3, "lightbridge": 1024 / 11.2e6}
CURVE_SNRS_DB = (-17, -16, -15, -14, -13, -12, -10, -8, -6, -4, -2, 0, 2)
DETECTORS = ("skysift", "cepstrum of all 250 ms", "cepstrum of each burst")


def wifi_half_the_time(rng):
    start_s = 0.0
    for sent in LINKS["wifi"].waveforms[rng.choice(["g", "g-busy", "n"])](rng):
        yield replace(sent, start_s=start_s)
        start_s += sent.duration_s * rng.uniform(1.3, 2.7)


def scene_of(link, variant, snr_db, setting, seed):
    """The link somewhere in the passband of a low-cost 8-bit radio, moving through multipath."""
    rng = np.random.default_rng(seed)
    width_hz = next(LINKS[link].waveforms[variant](rng)).bandwidth_hz
    offset_hz = rng.uniform(-0.5, 0.5) * abs(LOW_COST.passband * RATE_HZ - width_hz)
    signals = [Signal(link, variant, offset_hz, snr_db, start_s=-rng.uniform(0, 0.014))]
    if setting == "under Wi-Fi":
        signals.append(Signal("wifi", wifi_half_the_time, snr_db=snr_db + rng.uniform(10, 20)))
    if setting == "among real traffic":
        for name, reach_hz in (("wifi-n-26mbps.cs16", 1e6), ("ble.cf32", 9e6), ("zigbee.cf32", 9e6)):
            waveform = real_waveform(name, period_s=rng.uniform(0.02, 0.05))
            signals.append(Signal("wifi", waveform, rng.uniform(-1, 1) * reach_hz, rng.uniform(5, 25)))
    speed_m_s = rng.uniform(0, 1.5 if link in CONTROLLERS else 15)  # a pilot walks
    center_hz = (
        rng.choice([CENTER_HZ, rng.uniform(5175e6, 5225e6), rng.uniform(5670e6, 5830e6)])
        if setting == ANY_BAND
        else CENTER_HZ
    )
    scene = Scene(
        signals,
        RATE_HZ,
        DURATIONS_S.get(setting, DURATION_S),
        center_hz,
        "cs8",
        seed,
        speed_m_s=speed_m_s,
        receiver=LOW_COST,
    )
    # Held still, so that the SNR is exact and no mean through fades.
    return replace(scene, duration_s=0.06, center_hz=None, speed_m_s=0) if setting == BRIEF else scene


def is_found(scene, samples):
    result = skysift.scan(samples, sample_rate_hz=scene.sample_rate_hz, center_hz=scene.center_hz)
    return {alert.link for alert in result.alerts} == {scene.signals[0].link}


def has_cepstral_peak(iq, burst, useful_s, tests_a_second):
    """Told the channel, the lag and when the link is on. Its threshold gives one false alarm a year, as ours does."""
    lag = math.ceil(1.1 * burst.bandwidth_hz * useful_s)
    samples = iq.baseband(burst, lag / useful_s, burst.start_s, burst.duration_s)
    power = cepstrum_and_autocorrelation(samples, burst.bandwidth_hz * useful_s / lag)[0] ** 2
    background = np.median(power[lag // 2 : 4 * lag]) / math.log(2)
    return len(power) > lag and power[lag] > math.log(tests_a_second * YEAR_S) * background


def target_trial(case):
    scene = scene_of(*case)
    return is_found(scene, scene.samples())


def curve_trial(case):
    scene = scene_of(*case)
    samples, useful_s = scene.samples(), USEFUL_SYMBOL_S[case[0]]
    values = samples.astype(np.float32).view(np.complex64)[:, 0]
    iq, bursts = IqBuffer.of(values - values.mean(), RATE_HZ), [burst for _, burst in scene.truth()]
    pooled = has_cepstral_peak(iq, replace(bursts[0], start_s=0, duration_s=DURATION_S), useful_s, 1 / DURATION_S)
    whole_bursts = (burst for burst in bursts if burst.duration_s > 1e-3)
    singly = any(has_cepstral_peak(iq, burst, useful_s, len(bursts) / DURATION_S) for burst in whole_bursts)
    return is_found(scene, samples), pooled, singly


def targets():
    for link, variant in [*VIDEO, ("wifi-narrow", "5mhz"), ("wifi-narrow", "10mhz")]:
        yield link, variant, 0, BRIEF
    for link, variant in VIDEO:
        yield from ((link, variant, snr_db, "alone") for snr_db in (-5, -12))
        yield link, variant, 3, "under Wi-Fi"
        if FOLDER.exists():
            yield link, variant, -5, "among real traffic"
    yield from (("ocusync", variant, -8, "alone") for variant in ("10mhz-idle", "10mhz-grounded"))
    for link in ("analog-video", *CONTROLLERS):
        yield from ((link, variant, 8, "alone") for variant in LINKS[link].waveforms)
    yield "rc-hopper", "elrs-900-25hz", 8, LONGER
    for link in NEW_VIDEO:
        yield from (
            (link, variant, 5, ANY_BAND)
            for variant in LINKS[link].waveforms
            if link != "ocusync" or variant.startswith(("o4", "40"))
        )
    yield from (("ocusync-control", variant, 8, ANY_BAND) for variant in ("3mhz", "o4"))
    yield "ocusync", "o4-10mhz", -8, "alone"
    yield "ocusync", "o3-10mhz", -12, "alone"
    yield "ocusync", "o3-10mhz", -15, ONE_SECOND


def snr_at_90_percent(shares):
    """Interpolated, from the lowest SNR above which the share stays at 90% or more."""
    below = max((index for index, share in enumerate(shares) if share < 0.9), default=None)
    if below is None or below == len(shares) - 1:
        return math.nan
    return float(np.interp(0.9, shares[below : below + 2], CURVE_SNRS_DB[below : below + 2]))


def draw_curves(workers, seeds, path):
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    for axes, (link, variant) in zip(figure.subplots(1, 2, sharey=True), VIDEO[::2], strict=True):
        cases = [(link, variant, snr_db, "alone", seed) for snr_db in CURVE_SNRS_DB for seed in seeds]
        shares = np.reshape(list(workers.map(curve_trial, cases)), (-1, len(seeds), len(DETECTORS))).mean(axis=1)
        for name, curve in zip(DETECTORS, shares.T, strict=True):
            axes.plot(CURVE_SNRS_DB, 100 * curve, "o-", markersize=4, label=name)
            print(f"{link:<12} {name:<24} 90% at {snr_at_90_percent(curve):+.1f} dB", flush=True)
        axes.set(title=f"{LINKS[link].title}, simulated, {len(seeds)} scenes a point", xlabel="SNR (dB)")
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("Found within 250 ms (%)")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100, help="for each target; 0 leaves the targets out")
    parser.add_argument("--curve-trials", type=int, default=20, help="for each point; 0 leaves the curves out")
    parser.add_argument("--only", default="", help="the targets whose line holds this text")
    parser.add_argument("--seed", type=int, default=70_000, help="the first; none from here on was used in tuning")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--picture", default="sensitivity.png")
    options = parser.parse_args()
    with Workers(count=options.workers) as pool:
        for index, target in enumerate(targets() if options.trials else ()):
            line = "{} {}, {:+} dB, {}".format(*target)
            if options.only in line:
                first = options.seed + 1000 * index  # or every line would meet the same fades
                trials = math.ceil(options.trials / (4 if target[0] == "rc-hopper" else 1))  # it has 22 modes
                found = sum(pool.map(target_trial, [(*target, first + n) for n in range(trials)]))
                print(f"{line:<62} {found} of {trials}", flush=True)
        if options.curve_trials:
            draw_curves(pool, range(options.seed, options.seed + options.curve_trials), options.picture)
