import json

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from recorders import values
from support import capture

import skysift
from skysift import Scene, Signal, SkysiftError
from skysift.core.units import parse_hz, parse_seconds

RATE_HZ = 10e6


def scene(format):
    return Scene([Signal("wifi-narrow", offset_hz=1e6)], RATE_HZ, 0.01, format=format)


def assert_found(result):
    (track,) = result.tracks
    assert (track.link, track.offset_hz) == ("wifi-narrow", pytest.approx(1e6, abs=1e5))


def write_sigmf(folder, samples, datatype, captures=None, **header):
    samples.tofile(folder / "a.sigmf-data")
    header = {"core:datatype": datatype, "core:sample_rate": RATE_HZ, **header}
    (folder / "a.sigmf-meta").write_text(json.dumps({"global": header, "captures": captures or []}))
    return folder / "a.sigmf-meta"


@pytest.mark.parametrize("format", ["cf32", "cf64", "cs16", "cs8", "cu8"])
def test_each_sample_type_as_array_raw_file_and_sigmf(format, tmp_path):
    samples = scene(format).samples()
    for name in (f"a.{format.upper()}", "a.bin"):
        samples.tofile(tmp_path / name)
    assert_found(skysift.scan(samples, sample_rate_hz=RATE_HZ))
    assert_found(skysift.scan(tmp_path / f"a.{format.upper()}", sample_rate_hz="10M"))
    assert_found(skysift.scan(tmp_path / "a.bin", sample_rate_hz="10M", format=format))
    assert_found(skysift.scan(skysift.write_scene(scene(format), tmp_path / "b")))


@pytest.mark.parametrize(
    ("datatype", "dtype", "middle"),
    [("ci16_be", ">i2", 0), ("ci32_le", "<i4", 0), ("cu16_le", "<u2", 2**15), ("cu32_le", "<u4", 2**31)],
)
def test_other_sigmf_types(datatype, dtype, middle, tmp_path):
    assert_found(
        skysift.scan(write_sigmf(tmp_path, (scene("cs16").samples().astype(int) + middle).astype(dtype), datatype))
    )


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT"])
def test_wav(subtype, tmp_path):
    soundfile.write(tmp_path / "a.wav", scene("cs16").samples() / 2**15, int(RATE_HZ), subtype)
    assert_found(skysift.scan(tmp_path / "a.wav"))


def test_each_sigmf_capture_has_its_own_centre_and_time(tmp_path):
    samples = scene("cs16").samples()
    captures = [
        {"core:sample_start": 0, "core:frequency": 2.41e9, "core:datetime": "2026-05-01T12:00:00Z"},
        {"core:sample_start": len(samples), "core:frequency": 5.8e9, "core:datetime": "2026-05-01T14:00:07+02:00"},
    ]
    result = skysift.scan(write_sigmf(tmp_path, np.concatenate([samples, samples]), "ci16_le", captures))
    assert [alert.frequency_hz for alert in result.alerts] == pytest.approx([2.411e9, 5.801e9], abs=2e5)
    assert [alert.to_dict()["time_utc"][:19] for alert in result.alerts] == [
        "2026-05-01T12:00:00",
        "2026-05-01T12:00:07",
    ]


def test_a_cut_tail_and_a_few_nans_cost_only_those_samples(tmp_path):
    samples = Scene([Signal("wifi-narrow", offset_hz=1e6)], RATE_HZ, 0.1).samples()
    samples[[5, 400_000, -1]] = np.nan, np.inf, complex(0, np.nan)
    (tmp_path / "a.cf32").write_bytes(samples.tobytes() + b"abc")
    result = skysift.scan(tmp_path / "a.cf32", sample_rate_hz=RATE_HZ)
    assert_found(result)
    assert [words[:9] for words in result.summary.skipped] == ["3 bytes a", "3 samples"]


@pytest.mark.parametrize(
    ("samples", "rate_hz", "cause"),
    [
        (np.zeros(9999), 1e6, "not IQ"),
        (np.zeros(9999, complex), None, "rate is unknown"),
        (np.zeros(9999, complex), 20, "outside 0.5 to 250"),
        (np.zeros(0, complex), 1e6, "no samples"),
        (np.zeros(3, complex), 1e6, "3 samples"),
        (np.full(9999, np.nan, complex), 1e6, "not finite"),
    ],
)
def test_unusable_arrays_are_refused(samples, rate_hz, cause):
    with pytest.raises(SkysiftError, match=cause):
        skysift.scan(samples, sample_rate_hz=rate_hz)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("HDSDR_20230515_072359Z_15047kHz_AF.wav", "audio"),
        ("sigmf_logo.sigmf-meta", "real-valued"),
        ("iqengine_vita49_0x0.sigmf-meta", "rate is unknown"),
        ("sdrangel_pluto_763450KHz.sigmf-meta", "samples are missing"),
    ],
)
def test_real_files_are_refused_for_their_true_reason(name, cause):
    with pytest.raises(SkysiftError, match=cause):
        skysift.scan(capture(f"formats/{name}"))


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.datetimes().map(str),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)
HEADER_KEYS = ["datatype", "sample_rate", "num_channels", "offset", "dataset", "trailing_bytes", "frequency"]
CAPTURE_KEYS = ["sample_start", "length", "sample_rate", "frequency", "datetime", "header_bytes"]


def fields(keys):
    return st.dictionaries(st.sampled_from([f"core:{key}" for key in keys]), JSON | st.integers(0, 5000), max_size=2)


@given(header=fields(HEADER_KEYS), captures=st.lists(fields(CAPTURE_KEYS), max_size=3) | JSON)
def test_any_sigmf_metadata_is_scanned_or_refused_in_one_line(tmp_path_factory, header, captures):
    path = write_sigmf(tmp_path_factory.getbasetemp(), values("cs16")[:8000], "ci16_le", captures, **header)
    assert skysift.info(path).to_json()
    try:
        assert 0 < skysift.scan(path).summary.sample_count <= 4000
    except SkysiftError as error:
        assert str(error).startswith(str(path.parent))


@given(st.binary(min_size=1, max_size=300), st.sampled_from(["cf32", "cs16", "cu8"]))
def test_any_bytes_are_scanned_or_refused(tmp_path_factory, content, format):
    path = tmp_path_factory.getbasetemp() / "bytes"
    path.write_bytes(content * (200_000 // len(content)))
    try:
        assert not skysift.scan(path, sample_rate_hz=20e6, format=format, bursts=True).alerts
    except SkysiftError as error:
        assert str(error).startswith(f"{path}: ") and "\n" not in str(error)


@pytest.mark.parametrize("text", ["61440000", "61.44e6", "61.44M", "61.44 MHz", " 61440k ", "0.06144G", "61.44 MS/s"])
def test_quantities(text):
    assert parse_hz(text) == 61_440_000


@given(st.text(alphabet="0123456789.,e+- kMGHzmsµn", max_size=12), st.sampled_from([parse_hz, parse_seconds]))
def test_any_quantity_is_finite_or_refused(text, parse):
    try:
        assert np.isfinite(parse(text))
    except SkysiftError as error:
        assert repr(text) in str(error)
