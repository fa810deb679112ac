"""Samples that cannot be what was declared are refused, and real ones never are."""

import json

import numpy as np
import pytest
from recorders import COUNT, SAMPLES, put, raw, read, wav
from support import capture, load_capture, noise

import skysift
from skysift import SkysiftError
from skysift.sources.sample_types import FORMATS
from skysift.sources.signatures import is_text
from skysift.sources.validation import SampleValidator

GAINS = {"i": (0.01, 0.1, 1, 3, 30, 1000), "f": (1e-9, 1, 30, 32768)}


def real_captures():
    return [
        one["file"]
        for one in json.loads(capture("manifest.json").read_text())
        if "link" in one or "spurs" in one["file"]
    ]


def quantised(samples, stored, gain):
    values = samples.view(np.float32) / np.abs(samples.view(np.float32)).max() * np.float64(gain)
    if stored.kind == "f":
        return (values.clip(-1, 1) if gain < 1000 else values).astype(stored)
    half = 1 << 8 * stored.itemsize - 1
    return (np.rint(values * half).clip(-half, half - 1) + half * (stored.kind == "u")).astype(stored)


def test_no_real_capture_is_refused_in_any_type_at_any_gain():
    for name in real_captures():
        samples = load_capture(name)[0][:16_384]
        for stored in FORMATS.values():
            for gain in GAINS["f" if stored.kind == "f" else "i"] + (1e-4,) * (stored == np.int16):
                values = quantised(samples, stored, gain)
                assert not is_text(values.tobytes()[:4096])
                SampleValidator(is_typed=False).add(values, is_last=True)


def test_every_real_capture_is_refused_as_any_other_type():
    for name in real_captures():
        true_format = skysift.info(capture(name)).format
        for format in FORMATS.keys() - {true_format}:
            recording = skysift.open_recording(capture(name), sample_rate_hz=20e6, format=format)
            with pytest.raises(SkysiftError, match="--format"), recording.open() as read_into:
                read_into(np.empty(1 << 18, np.float32))


@pytest.mark.parametrize("steps", [1, 5, 25])
@pytest.mark.parametrize("true_format", FORMATS)
def test_plain_noise_of_another_type_is_refused(tmp_path, true_format, steps):
    path = put(tmp_path, "a.bin", raw(true_format, np.rint(steps * 2**0.5 * noise(40_000))))
    assert len(read(path, sample_rate_hz=2e6, format=true_format)[1]) == 40_000
    for format in FORMATS.keys() - {true_format}:
        with pytest.raises(SkysiftError, match="--format"):
            read(path, sample_rate_hz=2e6, format=format)


TONE = np.cos(0.7 * np.arange(4 * COUNT)) + 0.1 * noise(4 * COUNT).real


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.cf32", raw("cs16"), "cannot be cf32, and look like integers.*give --format cs16$"),
        ("a.cs8", raw("cu8"), "look like unsigned integers; give --format cu8$"),
        ("a.bin", raw("cs8"), "add --format cs8, which its values look like"),
        ("a.cf32", np.full(COUNT, np.nan, np.complex64).tobytes(), "all NaN"),
        ("a.cs16", bytes(1 << 20), "all zero"),
        ("a.cu8", b"\x7f" * COUNT, "all the same"),
        ("a.cf32", SAMPLES.real.astype(np.complex64).tobytes(), "Q is zero throughout, so it is real-valued"),
        ("a.cf32", TONE.astype(np.float32).tobytes(), "one stream of real values"),
        ("a.wav", wav(raw("cs16", SAMPLES.real * np.complex64(1 + 1j))), "the same, so it is real-valued or audio"),
        ("a.cf32", np.sin(0.03 * np.arange(4 * COUNT), dtype=np.float32).tobytes(), "one stream of real values"),
        ("a.sigmf-data", raw("cs16"), "metadata is missing"),
        ("a.wav", wav(tracks=1), "it is audio"),
        ("audio_433123259Hz_12-22-59_30-07-2025.wav", wav(), "demodulated audio"),
        ("a.cs8", "Café, 12\n".encode() * 999, "it is text"),
        ("a.cf32", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.mat", raw("cs16"), "not a MAT"),
        ("a.csv", b"".join(b"%d,%d\n" % (n, n % 7) for n in range(999)), "a table"),
        ("a.cs16", b"", "no samples"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_cause_is_named(tmp_path, name, content, cause):
    with pytest.raises(SkysiftError, match=cause) as refused:
        skysift.scan(put(tmp_path, name, content), sample_rate_hz=2e6)
    assert str(refused.value).endswith(skysift.info(tmp_path / name, sample_rate_hz=2e6).refusal)


def test_a_silent_start_or_a_run_of_nans_is_no_cause(tmp_path):
    samples = np.concatenate([np.zeros(300_000, np.complex64), noise(300_000)])
    samples[300_100:310_000] = np.nan
    summary = skysift.scan(put(tmp_path, "a.cf32", samples.tobytes()), sample_rate_hz=2e6).summary
    assert summary.skipped == ("9,900 samples not finite, read as zero",)


def test_as_is_reads_what_would_be_refused(tmp_path):
    path = put(tmp_path, "a.cf32", SAMPLES.real.astype(np.complex64).tobytes())
    assert skysift.scan(path, sample_rate_hz=2e6, as_is=True).summary.sample_count == COUNT
