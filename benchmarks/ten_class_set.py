"""Write a simulated set of ten classes in DroneRF's layout: `python benchmarks/ten_class_set.py FOLDER`.

As in DroneRF, all three aircraft use Wi-Fi. They and their modes differ only in traffic, which is invented.
Level, channel, multipath, gain and other people's Wi-Fi and Bluetooth are drawn anew for each recording.
"""

import argparse
import heapq
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from skysift import Scene, Signal
from skysift.links.wifi.generate import later_frame

RATE_HZ = 40e6
GAP_S = 34e-6
NOISE_COUNTS = 2.4  # of I or Q, as in the real files


@dataclass(frozen=True)
class Stream:
    """Trains of frames, on a beat with some jitter, or at random times if `jitter` is None."""

    period_s: float
    frame_s: float
    frames: int = 1
    jitter: float | None = 0.03
    spread: float = 0.05

    def frames_due(self, rng):
        due_s = rng.uniform(0, self.period_s)
        while True:
            for _ in range(max(1, round(self.frames * rng.uniform(0.7, 1.3)))):
                yield due_s, self.frame_s * (1 + rng.uniform(-self.spread, self.spread))
            due_s += self.period_s * (rng.exponential() if self.jitter is None else rng.normal(1, self.jitter))


def modes(telemetry_s, command_s, video_s, pace):
    on = (Stream(10e-3 * pace, telemetry_s),)
    hovering = (*on, Stream(6e-3 * pace, command_s))
    flying = (*on, Stream(3e-3 * pace, command_s))
    return on, hovering, flying, (*flying, Stream(1 / 30, video_s, frames=12, spread=0.3))


TRAFFIC = {
    "00000": (),
    **dict(zip(("10000", "10001", "10010", "10011"), modes(180e-6, 90e-6, 500e-6, 1.0), strict=True)),
    **dict(zip(("10100", "10101", "10110", "10111"), modes(300e-6, 130e-6, 800e-6, 0.8), strict=True)),
    "11000": (Stream(7e-3, 420e-6, frames=2),),
}
FOLDERS = {"000": "Background RF activites", "100": "Bepop drone", "101": "AR drone", "110": "Phantom drone"}


@dataclass(frozen=True)
class Station(Signal):
    streams: tuple[Stream, ...] = ()

    def waveform(self):
        def transmit(rng):
            free_s = 0.0
            for due_s, frame_s in heapq.merge(*(one.frames_due(rng) for one in self.streams), key=lambda due: due[0]):
                frame = later_frame(rng, frame_s, clock_hz=20e6, subcarriers=53, fft_size=64, prefix=16)
                yield replace(frame, start_s=max(due_s, free_s))
                free_s = max(due_s, free_s) + frame.duration_s + GAP_S

        return transmit


def signals_by_band(code, rng):
    def station(streams, lowest_db, highest_db):
        offset_hz, snr_db = rng.choice([-10e6, -5e6, 0, 5e6, 10e6]), rng.uniform(lowest_db, highest_db)
        return Station("wifi", offset_hz=offset_hz, snr_db=snr_db, start_s=-0.04, streams=streams)

    bands = [[], []]
    if TRAFFIC[code]:
        bands[rng.integers(2)].append(station(TRAFFIC[code], 12, 35))
    if rng.random() < 0.7:
        office = Stream(rng.uniform(3e-3, 20e-3), rng.uniform(150e-6, 700e-6), jitter=None, spread=0.8)
        bands[rng.integers(2)].append(station((office,), 8, 25))
    if rng.random() < 0.3:
        snr_db = rng.uniform(10, 25)
        for signals in bands:
            signals.append(Signal("bluetooth", snr_db=snr_db))
    return bands


def csv_bytes(counts):
    """Whole numbers as DroneRF writes them."""
    lowest = counts.min()
    words = np.array([b"%d.000000," % count for count in range(lowest, counts.max() + 1)])
    return words[counts - lowest].tobytes().replace(b"\0", b"")[:-1] + b"\n"


def write_recording(folder, code, number, duration_s, seed):
    rng = np.random.default_rng([seed, int(code, 2), number])
    gain = 10 ** (rng.uniform(-3, 3) / 20)
    for band, signals in zip("LH", signals_by_band(code, rng), strict=True):
        values = Scene(signals, RATE_HZ, duration_s, seed=int(rng.integers(2**31))).samples().view(np.float32)
        noise = np.quantile(values[: len(values) // 1000 * 1000].reshape(-1, 1000).std(axis=1), 0.2)
        counts = np.rint(values * (gain * NOISE_COUNTS / noise)).astype(np.int32)
        path = folder / FOLDERS[code[:3]] / f"RF Data_{code}_{band}" / f"{code}{band}_{number}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(csv_bytes(counts))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--recordings", type=int, default=10, help="of each class; ten take 7.5 GB")
    parser.add_argument("--seconds", type=float, default=0.05)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for code in TRAFFIC:
        for number in range(arguments.recordings):
            write_recording(arguments.folder, code, number, arguments.seconds, arguments.seed)
