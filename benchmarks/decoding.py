"""How weak a broadcast can be and still decode, that bad ones give nothing, and what decoding costs."""

import argparse
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.signal

import skysift
from skysift import Scene, Signal
from skysift.classify.channel_cache import ChannelCache
from skysift.classify.dispatcher import Dispatcher
from skysift.core.box_array import BoxArray
from skysift.core.bursts import Burst
from skysift.dsp.ofdm import random_qam
from skysift.links import LINKS, bluetooth, droneid, wifi
from skysift.links.dji_frames import build_frame
from skysift.links.droneid import frame
from skysift.links.droneid.demodulate import demodulate_frame
from skysift.links.droneid.generate import modulate
from skysift.links.droneid.locate import Location
from skysift.measure.iq_buffer import IqBuffer
from skysift.messages import dji
from skysift.messages.example import example_at

MAVIC_RATE_HZ, MAVIC_LENGTH = 50e6, 32_180
MAVIC_BURSTS = {None: (93_010, 2.007e6), 589: (128_639, 2.007e6), 591: (165_465, -12.470e6)}
"""The first sample and offset of each complete burst, by its sequence number."""
SIMULATED = {
    "DroneID": ("dji-droneid", droneid.waveform(example_at)),
    "Wi-Fi beacon, 1 Mbit/s": ("wifi", wifi.waveform(example_at, rate_mbps=1)),
    "Wi-Fi beacon, 2 Mbit/s": ("wifi", wifi.waveform(example_at, rate_mbps=2)),
    "Wi-Fi beacon, 6 Mbit/s": ("wifi", wifi.waveform(example_at)),
    "Wi-Fi beacon, 5 MHz": ("wifi-narrow", wifi.waveform(example_at, clock_hz=5e6)),
    "Bluetooth legacy": ("bluetooth", "remote-id"),
    "Bluetooth long range": ("bluetooth", "remote-id-long-range"),
}


def noise(rng, count, power=1.0):
    return rng.standard_normal(2 * count, np.float32).view(np.complex64) * np.float32((power / 2) ** 0.5)


def identities(samples, rate_hz):
    return [event for event in skysift.scan(samples, sample_rate_hz=rate_hz).events if event.event == "identity"]


def noise_power_at(snr_db, samples, first, offset_hz):
    """Over the whole band, for that SNR inside one burst's own."""
    spectrum = np.abs(np.fft.fft(samples[first : first + MAVIC_LENGTH], norm="forward")) ** 2
    inside = np.abs(np.fft.fftfreq(MAVIC_LENGTH, 1 / MAVIC_RATE_HZ) - offset_hz) < frame.BANDWIDTH_HZ / 2
    return spectrum[inside].sum() * MAVIC_RATE_HZ / frame.BANDWIDTH_HZ / 10 ** (snr_db / 10)


def real_curve(mavic, rng, trials):
    print(f"DroneID, real bursts in added noise, whole scan, {3 * trials} trials a level")
    for snr_db in (10, 3, 0, -1, -2, -2.5, -3, -3.5, -4):
        decoded = wrong = 0
        for sequence, place in MAVIC_BURSTS.items():
            for _ in range(trials):
                heard = identities(mavic + noise(rng, len(mavic), noise_power_at(snr_db, mavic, *place)), MAVIC_RATE_HZ)
                decoded += any(one.sequence == sequence for one in heard)
                wrong += sum(one.serial != "1WNBH3900201N1" for one in heard)
        print(f"  {snr_db:5} dB {decoded / (3 * trials):6.1%} decoded, {wrong} wrong")


def simulated_curves(rng, trials):
    levels_db = (-3, 0, 3, 6, 9, 12, 15)
    print(
        f"Simulated, 100 ns of multipath, whole scan, {trials} trials a level\n{'':26}",
        *map("{:3} dB".format, levels_db),
    )
    for name, (link, waveform) in SIMULATED.items():
        shares = []
        for snr_db in levels_db:
            signal = Signal(link, waveform, offset_hz=2e6, snr_db=snr_db, start_s=1e-3)
            duration_s = 0.025 if link == "bluetooth" else 0.007
            scenes = (Scene([signal], 25e6, duration_s, seed=int(seed)) for seed in rng.integers(1 << 30, size=trials))
            shares.append(np.mean([any(one.serial for one in identities(scene.samples(), 25e6)) for scene in scenes]))
        print(f"  {name:24}", *map("{:6.0%}".format, shares))


def bad_bursts(mavic, rng, count):
    """Noise is handed straight to the demodulator, since the search for a frame would stop all of it first."""
    box = Burst(0.0, 643e-6, 0.0, frame.BANDWIDTH_HZ, None, 10.0)
    first, offset_hz = MAVIC_BURSTS[589]
    dispatcher = Dispatcher([droneid.LINK])
    sound = dji.framed(dji.encode(example_at(0)))

    def recognised(samples, rate_hz=frame.RATE_HZ, offset_hz=0.0):
        iq = IqBuffer.of(samples + noise(rng, len(samples), 1e-5), rate_hz)
        (burst,) = dispatcher.dispatch(iq, BoxArray.of([replace(box, offset_hz=offset_hz)]), ChannelCache()).bursts
        return "identity" if burst.identities else "undecoded" if burst.undecoded else "not named"

    def only_noise():
        heard = demodulate_frame(IqBuffer.of(noise(rng, 10_000), frame.RATE_HZ), box, Location(362e-6, 0.0, 600, False))
        return "identity" if frame.decode(heard.data) else "undecoded"

    def random_data():
        roots = dict(zip(frame.ROOT_SYMBOLS, frame.ROOTS, strict=True))
        return recognised(
            build_frame(random_qam(rng, (frame.SYMBOLS, frame.SUBCARRIERS)), frame.FFT_SIZE, roots, (0, 8))
        )

    def altered_record():
        block = bytearray(sound)
        block[rng.integers(len(block))] ^= rng.integers(1, 256)
        return recognised(modulate(bytes(block)))

    def overwritten():
        samples = mavic[first : first + MAVIC_LENGTH].copy()
        symbols = samples[: 9 * (MAVIC_LENGTH // 9)].reshape(9, -1)
        for symbol in rng.choice(frame.DATA_SYMBOLS, 5, replace=False):
            symbols[symbol] = noise(rng, symbols.shape[1], np.mean(np.abs(symbols[symbol]) ** 2))
        return recognised(samples, MAVIC_RATE_HZ, offset_hz)

    print(f"DroneID, {count:,} bursts that must give no identity")
    kinds = {
        "noise": only_noise,
        "true references, random data": random_data,
        "a byte altered under a valid CRC-24": altered_record,
        "real, five of six data symbols overwritten": overwritten,
    }
    for name, outcome in kinds.items():
        print(f"  {name}: {dict(Counter(outcome() for _ in range(count // len(kinds))))}")


def least_seconds(work):
    taken_s = []
    for _ in range(15):
        began_s = time.perf_counter()
        work()
        taken_s.append(time.perf_counter() - began_s)
    return min(taken_s)


def report_cost(name, links, samples, rate_hz, boxes):
    dispatcher, iq = Dispatcher(links), IqBuffer.of(samples, rate_hz)
    taken_s = least_seconds(lambda: dispatcher.dispatch(replace(iq), BoxArray.of(boxes), ChannelCache()))
    spectrogram_s = least_seconds(
        lambda: scipy.signal.spectrogram(samples, nperseg=256, noverlap=0, return_onesided=False)
    )
    print(
        f"  {name:34} {taken_s / len(boxes) * 1e6:7.0f} µs each, {taken_s / spectrogram_s:5.2f} of SciPy's spectrogram"
    )


def costs(mavic, rng):
    print("Naming and decoding on one thread, from the true boxes")
    first, offset_hz = MAVIC_BURSTS[589]
    box = Burst(first / MAVIC_RATE_HZ, 643e-6, offset_hz, frame.BANDWIDTH_HZ, None, 0.0)
    for snr_db in (30, 0, -3):
        samples = mavic + noise(rng, len(mavic), noise_power_at(snr_db, mavic, first, offset_hz))
        report_cost(f"real DroneID burst at {snr_db} dB", [droneid.LINK], samples, MAVIC_RATE_HZ, [box])
    for link, variant in (("wifi", "g-busy"), ("wifi", "b"), ("bluetooth", "classic")):
        scene = Scene([Signal(link, variant, offset_hz=5e6, snr_db=20)], 61.44e6, 0.05)
        links = [LINKS["wifi"], LINKS["wifi-narrow"]] if link == "wifi" else [bluetooth.LINK]
        report_cost(
            f"simulated {link}:{variant}", links, scene.samples(), 61.44e6, [one.burst for one in scene.truth()]
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mavic", type=Path, help="samples/mavic_air_2 of RUB-SysSec/DroneSecurity")
    parser.add_argument("--only", choices=["real", "simulated", "bad", "cost"])
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    recorded, generator = np.fromfile(options.mavic, np.complex64), np.random.default_rng(options.seed)
    parts = {
        "real": lambda: real_curve(recorded, generator, options.trials),
        "simulated": lambda: simulated_curves(generator, options.trials),
        "bad": lambda: bad_bursts(recorded, generator, 10_000),
        "cost": lambda: costs(recorded, generator),
    }
    for part in [options.only] if options.only else parts:
        parts[part]()
