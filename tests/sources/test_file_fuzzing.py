"""Whatever is done to a file, it is described, and then read or refused in one line."""

import gzip
import struct
import zipfile

import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st
from recorders import SAMPLES, auxi, chunk, meta, put, raw, read, saved, sdriq, tar, wav, write_v73, zstd

import skysift
from skysift import SkysiftError

FEW = SAMPLES[:300]
VARIABLES = {"fs": 2e6, "s": {"x": FEW, "c": np.array([1, "a"], object)}}


def zipped(file):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("a.cs16"), raw("cs16", FEW), zipfile.ZIP_DEFLATED)


SEEDS = {
    "a.wav": wav(raw("cs16", FEW), before=auxi(10**9), after=chunk(b"kiwi", bytes(10)) + chunk(b"data", bytes(8))),
    "rf64.wav": b"RF64" + wav(bytes(range(240)), bits=24, before=chunk(b"ds64", bytes(28)))[4:],
    "xml.wav": wav(raw("cs16", FEW), before=chunk(b"auxi", b'<a RadioCenterFreq="1000000" UTCSeconds="1672862587"/>')),
    "a.sdriq": sdriq(24, 1731584112)[:999],
    "a.bin": struct.pack("<d", 73492.215) + bytes(120) + raw("cu8", FEW),
    "a.npy": saved(np.save, FEW.reshape(2, -1)),
    "a.npz": saved(np.savez, x=FEW, fs=2e6),
    "a.mat": saved(scipy.io.savemat, VARIABLES),
    "packed.mat": saved(scipy.io.savemat, VARIABLES, do_compression=True),
    "a.cs16.gz": gzip.compress(raw("cs16", FEW), mtime=0),
    "a.cs16.zst": zstd(raw("cs16", FEW)),
    "a.sigmf": tar({"é/a.sigmf-meta": meta([{"core:header_bytes": 4}]), "é/a.sigmf-data": raw("cs16", FEW)}),
    "a.coco": tar({"a": raw("cf32", FEW)}, "w:bz2"),
    "a.zip": saved(zipped),
    "a.csv": b"n;I;Q\r\n" + b"".join(b"%d;1,5;-%d\r\n" % (n, n % 5) for n in range(40)),
    "b.csv": b"Title\nI,Q\n" + b"".join(b'"%d",-%d\n' % (n % 7, n % 5) for n in range(40)),
    "side.txt": b"sample_rate=500000\r\ncenter_frequency=433920000\r\n",
    "side.xml": b"<SignalHoundIQFile><SampleRate>1e6</SampleRate><DataType>x</DataType></SignalHoundIQFile>",
}
PATCHES = st.binary(min_size=1, max_size=4) | st.sampled_from([b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f"])
EDITS = st.lists(st.tuples(st.integers(0, 320) | st.integers(-200, 3000), PATCHES), max_size=3)


def assert_read_or_refused(path, **options):
    found = skysift.info(path, **options)
    assert found.to_json()
    try:
        count = len(read(path, **options)[1])
    except SkysiftError as error:
        assert found.refusal
        assert "\n" not in str(error).replace(path.name, "")
    else:
        assert found.sample_count == count
        assert not found.refusal or "a scan needs" in found.refusal


def edited(content, edits, kept_bytes):
    content = bytearray(content)
    for at, patch in edits:
        content[at % len(content) : at % len(content) + len(patch)] = patch
    return bytes(content[:kept_bytes])


@pytest.mark.parametrize("name", [*SEEDS, "v73.mat"])
@settings(max_examples=30)
@given(edits=EDITS, kept_bytes=st.none() | st.integers(0, 3000))
def test_any_damage(tmp_path_factory, name, edits, kept_bytes):
    (folder := tmp_path_factory.getbasetemp() / f"damaged {name}").mkdir(exist_ok=True)
    if name not in SEEDS:
        write_v73(folder / name, {"x": FEW, "fs": 2e6})
        edits = [(at + 512, patch) for at, patch in edits]
    path = put(folder, name, edited(SEEDS.get(name) or (folder / name).read_bytes(), edits, kept_bytes))
    if name.startswith("side"):
        assert_read_or_refused(put(folder, "side.c16", raw("cs16", FEW)))
    else:
        assert_read_or_refused(path, sample_rate_hz=2e6)


WORDS = ["gqrx", "20181123_033424", "99999999_999999", "Z", "_", "-", ".", " ", "fc", "Hz", "sps"]
WORDS += ["M", "k", "e9", "f", "_s", "é", "٣"]


@given(
    st.lists(st.sampled_from(WORDS) | st.integers(0, 10**30).map(str), max_size=7), st.sampled_from([".cs16", ".dat"])
)
def test_any_name(tmp_path_factory, words, suffix):
    path = put(tmp_path_factory.getbasetemp(), "a" + "".join(words) + suffix, raw("cs16", FEW))
    assert_read_or_refused(path)
