"""Small files in the forms that recorders write."""

import io
import json
import struct
import tarfile
import zlib

import h5py
import numpy as np
from support import noise

import skysift
from skysift.sources.archives import _zstd
from skysift.sources.sample_types import stored_type
from skysift.training.data.examples import sample_blocks

COUNT = 6000
SAMPLES = np.rint(20 * noise(COUNT))
"""Whole numbers that every type holds exactly."""


def values(format, samples=SAMPLES):
    stored = stored_type(format)
    middle = 1 << 8 * stored.itemsize - 1 if stored.kind == "u" else 0
    return (samples.view(np.float32).astype(float) + middle).astype(stored)


def raw(format, samples=SAMPLES):
    return values(format, samples).tobytes()


def chunk(name, content, length=None):
    return name + struct.pack("<I", len(content) if length is None else length) + content + b"\0" * (len(content) % 2)


def wav(content=None, *, rate_hz=2_000_000, bits=16, tracks=2, before=b"", after=b"", length=None):
    layout = struct.pack("<HHIIHH", 1, tracks, rate_hz, rate_hz * tracks * bits // 8, tracks * bits // 8, bits)
    data = chunk(b"data", raw("cs16") if content is None else content, length)
    return chunk(b"RIFF", b"WAVE" + chunk(b"fmt ", layout) + before + data + after, length)


def auxi(center_hz, start=(2024, 11, 4, 14, 11, 35, 12, 758), *, has_stop=True):
    times = struct.pack("<16H", *start, *(start if has_stop else [0] * 8))
    return chunk(b"auxi", times + struct.pack("<I", center_hz % 2**32) + bytes(128))


def sdriq(bits, start):
    header = struct.pack("<IQQII", 7_680_000, 5_800_000_000, start, bits, 0)
    return header + struct.pack("<I", zlib.crc32(header)) + raw("cs16" if bits == 16 else "cs32")


def meta(captures=(), datatype="ci16_le", **header):
    fields = {"datatype": datatype, "sample_rate": 2e6, "version": "1.0.0", **header}
    return json.dumps({"global": {f"core:{key}": one for key, one in fields.items()}, "captures": captures}).encode()


def tar(members, mode="w"):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode=mode) as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return content.getvalue()


def saved(save, *arguments, **options):
    save(content := io.BytesIO(), *arguments, **options)
    return content.getvalue()


def put(folder, name, content):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def read(path, **options):
    recording = skysift.open_recording(path, **options)
    return recording, np.concatenate([np.empty(0, np.complex64), *sample_blocks(recording)])


def write_v73(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in variables.items():
            array = np.atleast_2d(array).T.copy()
            if array.dtype.kind == "c":
                array = array.view([("real", array.real.dtype), ("imag", array.real.dtype)])
            file.create_dataset(name, data=array, compression="gzip")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def zstd(content):
    return _zstd().compress(content)
