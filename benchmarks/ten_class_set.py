"""Write a simulated set of ten classes in DroneRF's layout: `python benchmarks/ten_class_set.py FOLDER`.

As in DroneRF, all three aircraft use Wi-Fi. They and their modes differ only in traffic, which is invented.
Level, channel, multipath, gain and other people's Wi-Fi and Bluetooth are drawn anew for each recording.
"""

import argparse
from pathlib import Path

import numpy as np

from skysift import Scene, Signal
from skysift.training.papers.simulated_set import RATE_HZ, TRAFFIC, office_traffic, station

NOISE_COUNTS = 2.4  # of I or Q, as in the real files
FOLDERS = {"000": "Background RF activites", "100": "Bepop drone", "101": "AR drone", "110": "Phantom drone"}


def signals_by_band(code, rng):
    bands = [[], []]
    if TRAFFIC[code]:
        bands[rng.integers(2)].append(station(TRAFFIC[code], (12, 35), rng))
    if rng.random() < 0.7:
        office = office_traffic(rng)
        bands[rng.integers(2)].append(station(office, (8, 25), rng))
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
