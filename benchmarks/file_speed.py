"""How fast each kind of file is read, beside a scan of the same samples, and the memory that reading takes.

Processor time, on simulated noise. Run: python benchmarks/file_speed.py
"""

import gzip
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import scipy.io
import soundfile

import skysift
from skysift.sources.sample_types import FORMATS, working_type

COUNT, RATE_HZ = 8_000_000, 20_000_000
SHORT_FILES, SHORT_COUNT = 1000, 50_000


def write_files(folder, pairs):
    samples = pairs.astype(np.float32).view(np.complex64).ravel()
    for name, stored in FORMATS.items():
        (pairs + 128 * (stored.kind == "u")).astype(stored).tofile(folder / f"a.{name}")
    for subtype in ("PCM_U8", "PCM_16", "PCM_24", "FLOAT"):
        soundfile.write(folder / f"{subtype}.wav", pairs << 8, RATE_HZ, subtype)
    np.save(folder / "a.npy", samples)
    scipy.io.savemat(folder / "v6.mat", {"x": samples})
    scipy.io.savemat(folder / "v7.mat", {"x": samples}, do_compression=True)
    with h5py.File(folder / "v73.mat", "w", userblock_size=512) as file:
        parts = samples.view([("real", "<f4"), ("imag", "<f4")])[None]
        file.create_dataset("x", data=parts, chunks=(1, 8192), compression="gzip", compression_opts=3)
    (folder / "a.cs16.gz").write_bytes(gzip.compress(pairs.tobytes(), 1))
    subprocess.run(["zstd", "-q", folder / "a.cs16"], check=True)
    (folder / "a.csv").write_text("".join(f"{i}, {q}\n" for i, q in pairs[: len(pairs) // 8].tolist()) * 8)


def read(path, out):
    with skysift.open_recording(path, sample_rate_hz=RATE_HZ).open() as read_into:
        while read_into(out):
            pass


def seconds(function, *arguments, **options):
    began_s = time.process_time()
    function(*arguments, **options)
    return time.process_time() - began_s


def peak_mb(path, out):
    tracemalloc.start()
    read(path, out)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes / 1e6


def main():
    pairs = np.rint(np.random.default_rng(0).normal(0, 12, (COUNT, 2))).astype(np.int16)
    scan_s = min(seconds(skysift.scan, pairs, sample_rate_hz=RATE_HZ) for _ in range(3))
    print(f"A scan from memory: {COUNT / scan_s / 1e6:.0f} MS/s")
    with tempfile.TemporaryDirectory() as name:
        long, short, many = folders = [Path(name, one) for one in ("long", "short", "many")]
        for folder in folders:
            folder.mkdir()
        write_files(long, pairs)
        write_files(short, pairs[: COUNT // 10])
        print(f"{'File':<12}{'MS/s':>6}{'/ scan':>8}{'MB':>6}{'MB for a tenth':>16}")
        for path in sorted(long.iterdir()):
            out = np.empty(1 << 20, working_type(skysift.open_recording(path, sample_rate_hz=RATE_HZ).stored_type))
            read_s = min(seconds(read, path, out) for _ in range(3))
            memory = f"{peak_mb(path, out):6.1f}{peak_mb(short / path.name, out):16.1f}"
            print(f"{path.name:<12}{COUNT / read_s / 1e6:6.0f}{read_s / scan_s:8.2f}{memory}")
        for number in range(SHORT_FILES):
            pairs[number * 1000 :][:SHORT_COUNT].tofile(many / f"20Msps_{number}.cs16")
        for command, *options in (("scan", "--workers=1"), ("info",)):
            before = sum(os.times()[2:4])
            subprocess.run(
                [sys.executable, "-m", "skysift", command, many, *options], stdout=subprocess.DEVNULL, check=True
            )
            print(
                f"{command} of {SHORT_FILES:,} files of {SHORT_COUNT:,} samples: {sum(os.times()[2:4]) - before:.1f} s"
            )


if __name__ == "__main__":
    main()
