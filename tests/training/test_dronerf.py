"""DroneRF's CSV files and spectra, on its real excerpts."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from learning import csv_text
from support import capture, run_cli

import skysift
from skysift.sources.formats.text import parse_samples
from skysift.training.data.spectra import Spectra, chunk_power
from skysift.training.job import start_job
from skysift.training.papers import ablation

CODES = {"background": "00000", "bebop": "10000", "ar": "10100", "phantom": "11000"}


@pytest.fixture(scope="module")
def chunks():
    return dict(np.load(capture("dronerf/chunks.npz")))


@pytest.fixture(scope="module")
def folder(chunks, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dronerf")
    for name, values in chunks.items():
        (folder / f"{CODES[name.split('_')[0]]}{name[-1].upper()}_0.csv").write_bytes(csv_text(values))
    return folder


def parsed(text, size=1 << 20):
    blocks = (text[first : first + size] for first in range(0, len(text), size))
    return np.concatenate(list(parse_samples(blocks))).view(np.float32)


@given(
    st.lists(st.tuples(*[st.floats(-1e6, 1e6, width=32, allow_subnormal=False)] * 2), max_size=20),
    st.sampled_from(["%.6f", "%.0f", "%g", "%.18e", "%+.3E"]),
    st.sampled_from([(",", ","), (", ", ", "), (",", "\r\n"), ("\n", "\n"), ("\t", "\n")]),
    st.sampled_from(["", "\ufeff"]),
    st.integers(1, 90),
)
def test_numbers_are_read_as_python_reads_them_wherever_blocks_end(pairs, layout, separators, mark, size):
    text = mark + "".join(layout % i + separators[0] + layout % q + separators[1] for i, q in pairs)
    expected = [float(layout % value) for pair in pairs for value in pair]
    np.testing.assert_allclose(parsed(text.encode(), size), np.float32(expected), rtol=1e-6)


@given(st.binary(max_size=200) | st.text("0123456789+-.eE, \n", max_size=200).map(str.encode), st.integers(1, 90))
def test_any_bytes_give_samples_or_a_message(text, size):
    try:
        assert len(parsed(text, size)) <= len(text)
    except skysift.SkysiftError as error:
        assert "\n" not in str(error)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"1,2,,4", "value 3 is not"),
        (b"1,2\n3\n4,5\n", "line 2 has not 2 values"),
        (b"1.234,5;2,5", "thousands separators"),
        (b"1.234;5\n7;8\n", "thousands separators"),
        (b'"1,234.0",5,6,7', "thousands separators"),
        (b"n/a,2\n3,4\n", "value 1 is not"),
        (b"I\n1\n2\n", "only one of I and Q"),
        (b"1,2,3-4", "value 3 is not"),
        (b"1,2,\0\0\0", "value 3 is not"),
        (b"0,1,2\n1,1,2\n", "a table"),
        (b"1" * 500, "value 1 is not"),
    ],
)
def test_what_could_be_misread_is_refused(text, message):
    with pytest.raises(skysift.SkysiftError, match=message):
        parsed(text)


@pytest.mark.parametrize("name", [f"{code}{band}_0.csv" for code in CODES.values() for band in "LH"])
def test_scan_finds_the_wifi_frames(folder, name):
    """10100H, which the manifest calls noise, also holds one frame, at 3 dB."""
    result = skysift.scan(folder / name, bursts=True)
    assert (result.summary.sample_rate_hz, result.summary.sample_count) == (40e6, 50_000)
    frames = [burst for burst in result.bursts if burst.link == "wifi" and (burst.snr_db or 0) > 6]
    assert bool(frames) == (name in ("10000L_0.csv", "11000H_0.csv"))
    assert not result.alerts


def test_another_csv_needs_its_rate(tmp_path):
    (tmp_path / "other.csv").write_bytes(csv_text(np.arange(10_000) % 7))
    done = run_cli("scan", tmp_path / "other.csv")
    assert (done.returncode, "--rate" in done.stderr) == (2, True)


def test_the_original_aggregation_agrees_with_the_authors_formula(chunks, folder, tmp_path):
    with start_job({"cache": tmp_path}) as job:
        spectra = ablation.load_spectra(job, folder)
    ours = ablation.ORIGINAL.scaled_by_class(spectra).reshape(4, 2048)
    for row, label in zip(ours, spectra.labels, strict=True):
        low, high = (chunks[f"{label.split('/')[0]}_raw_{band}"].astype(float) for band in "lh")
        low, high = (abs(np.fft.fft(c - c.mean(), 2048))[:1024] for c in (low, high))
        expected = np.concatenate([low, high * low[-10:].mean() / high[:10].mean()]) ** 2
        np.testing.assert_allclose(row, expected / expected.max(), rtol=1e-4, atol=1e-9)


def test_scaling_by_class_gives_away_even_shuffled_labels():
    excerpts = np.load(capture("dronerf/windows.npz"))
    labels = np.random.default_rng(0).permutation(excerpts["bui"][2:].repeat(100))
    spectra = Spectra(chunk_power(excerpts["x"][2:].reshape(1000, 2, 1024)), labels, np.arange(1000))
    recipe = ablation.Recipe(ablation.FEG, replace(ablation.MC_DNN, epochs=25))
    tested, accuracy = np.arange(1000) % 5 == 0, {}
    for by_class in (True, False):
        outputs = ablation.run_trial(spectra, {by_class: tested}, 0, ablation.Trial(recipe, by_class, True, (1,)))
        accuracy[by_class] = np.mean(np.unique(labels)[outputs["1"].argmax(axis=1)] == labels[tested])
    assert accuracy[True] > 0.4
    assert accuracy[False] < 0.17
