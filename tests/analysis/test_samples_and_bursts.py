"""Samples, bursts, tables and exports, as a notebook uses them."""

import gzip
import json
import pickle
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
import sigmf
from hypothesis import given
from hypothesis import strategies as st
from support import capture, manifest, noise, run_cli

import skysift
from skysift import Scene, Signal, SkysiftError
from skysift.analysis.samples import read_spans
from skysift.outputs.sigmf import is_by_scan

SCENE = Scene([Signal("ocusync", None, 6e6, 20), Signal("zigbee", None, -7e6, 20)], 30e6, 0.04, 2.44e9, "cs16")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return skysift.write_scene(SCENE, tmp_path_factory.mktemp("analysis") / "scene")


@pytest.fixture(scope="module")
def result(path):
    return skysift.scan(path, bursts=True)


def test_samples_are_those_that_the_sigmf_library_reads(path):
    expected = sigmf.fromfile(str(path)).read_samples()
    assert np.array_equal(skysift.read_samples(path), expected)
    part = skysift.read_samples(path, "10ms", "1ms", start_time="2026-05-01T09:30:00Z")
    assert np.array_equal(part, expected[300_000:330_000])
    assert (part.center_hz, part.segments[0].start_time) == (2.44e9, datetime(2026, 5, 1, 9, 30, 0, 10_000, UTC))
    assert np.array_equal(pickle.loads(pickle.dumps(part)).iq, part.iq)


@pytest.mark.parametrize("name", ["a.cu8", "a.cu8.gz"])
def test_any_spans_of_one_channel_are_read_whether_or_not_the_file_can_be_mapped(name, tmp_path):
    stored = np.rint(128 + 20 * noise(600_000).view(np.float32)).astype(np.uint8)
    (tmp_path / name).write_bytes(gzip.compress(stored.tobytes(), 1) if name.endswith("gz") else stored.tobytes())
    expected = ((stored.astype(np.float32) - 128) / 128).view(np.complex64)[1::2]
    recording = skysift.open_recording(tmp_path / name, sample_rate_hz=1e6, channels=2, channel=1)

    @given(st.lists(st.tuples(st.integers(0, 310_000), st.integers(0, 200_000)), max_size=4))
    def check(pairs):
        spans = sorted((first, first + count) for first, count in pairs)
        for (first, end), samples in zip(spans, read_spans(recording, spans), strict=True):
            assert np.array_equal(samples, expected[first:end])

    check()


@pytest.mark.parametrize(("options", "message"), [({"start_s": 1}, "ends before"), ({"duration_s": 0}, "above 0")])
def test_a_part_that_is_not_there_is_refused(path, options, message):
    with pytest.raises(SkysiftError, match=message):
        skysift.read_samples(path, **options)


def test_what_would_not_fit_in_memory_is_refused_at_once():
    with pytest.raises(SkysiftError, match="read a part"):
        skysift.read_samples(replace(SCENE, duration_s=1e6).recording())


@given(st.floats(-4e6, 4e6), st.sampled_from([None, 2e6, 3.3e6, 25e6]))
def test_a_cut_keeps_its_time_and_level_and_drops_its_neighbour(result, offset_hz, rate_hz):
    times_s = np.arange(30_000) / 10e6
    own = 0.25 * np.exp(2j * np.pi * (offset_hz + 1e5) * times_s) * (times_s > 1.5e-3)
    samples = (own + np.exp(2j * np.pi * (offset_hz + 3e6) * times_s)).astype(np.complex64)
    burst = replace(result.bursts[0], start_s=1e-3, duration_s=1e-3, offset_hz=offset_hz, bandwidth_hz=5e5)
    cut = skysift.burst_iq(samples, burst, output_rate_hz=rate_hz, sample_rate_hz=10e6)
    half = len(cut) // 2
    assert cut.duration_s == pytest.approx(1e-3, abs=1e-6)
    assert np.abs(cut[: half - 50]).max() < 0.01
    np.testing.assert_allclose(np.abs(cut[half + 50 :]), 0.25, atol=0.01)
    assert np.angle(np.vdot(cut[half:-1], cut[half + 1 :])) / 2 / np.pi * cut.sample_rate_hz == pytest.approx(1e5, 0.02)


def test_a_cut_measures_as_the_scan_measured_it(path, result):
    burst = next(one for one in result.bursts if one.link == "ocusync")
    features = skysift.burst_features(cut := skysift.burst_iq(path, burst))
    assert cut.center_hz == pytest.approx(2.446e9, abs=3e5)
    assert features.timing.useful_symbol_s == pytest.approx(burst.useful_symbol_s, rel=1e-3)
    assert features.bandwidth_hz == pytest.approx(burst.bandwidth_hz, rel=0.05)
    assert features.cumulant == pytest.approx(burst.cumulant, abs=0.1)


def test_the_cepstrum_of_a_real_droneid_burst_peaks_at_its_useful_symbol():
    name = "drone/mavic-air-2.cf32"
    samples = skysift.read_samples(capture(name), sample_rate_hz=manifest(name)["sample_rate_hz"])
    burst = next(one for one in skysift.scan(samples, bursts=True).bursts if one.link == "dji-droneid")
    cepstrum = skysift.cepstrum(cut := skysift.burst_iq(samples, burst))
    assert cepstrum.loc[10e-6:70e-6].idxmax() == pytest.approx(1 / 15e3, rel=0.01)  # the next peak is a whole symbol
    assert skysift.burst_features(cut).timing.useful_symbol_s == pytest.approx(1 / 15e3, rel=0.01)


def test_bursts_join_their_tracks_and_empty_tables_keep_their_columns(result):
    tracks, bursts = result.to_pandas().set_index("id"), result.to_pandas("bursts")
    counts = bursts.groupby("track").size()
    assert counts.to_dict() == tracks["burst_count"].to_dict()
    own = bursts.dropna(subset="track")
    assert own["track"].map(tracks["link"]).tolist() == own["link"].tolist()
    empty = result.to_pandas("identities")
    assert (len(empty), empty["latitude"].dtype, tracks["latitude"].dtype) == (0, np.float64, np.float64)


def test_a_scan_without_bursts_says_how_to_get_them(path):
    with pytest.raises(SkysiftError, match="bursts=True"):
        skysift.scan(path).to_pandas("bursts")


def test_a_result_is_short_to_print_and_text_from_the_air_stays_text(result):
    assert len(repr(result)) < 160
    events = [
        replace(one, serial="<img src=x>") if isinstance(one, skysift.TrackEvent) else one for one in result.events
    ]
    html = skysift.ScanResult(tuple(events))._repr_html_()
    assert ("<img" in html, "&lt;img src=x&gt;" in html) == (False, True)


def test_a_plot_shows_the_part_asked_for_even_after_pickling(result):
    axes = (figure := pickle.loads(pickle.dumps(result)).plot("10ms", "20ms")).axes[0]
    assert axes.get_xlim() == pytest.approx((10, 30), abs=0.05)
    assert axes.get_ylim() == pytest.approx((2425, 2455), abs=0.2)
    assert {text.get_text() for text in axes.get_legend().texts} >= {"ocusync", "zigbee"}
    assert figure._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(SkysiftError, match="read again"):
        skysift.scan(SCENE.blocks(), sample_rate_hz=30e6).plot()


def test_an_export_is_valid_sigmf_marked_as_machine_made(path, result, tmp_path):
    for _ in range(2):
        done = run_cli("export-bursts", path, "-o", tmp_path / "set", "--output-rate", "15.36M")
        assert (done.returncode, "machine-made" in done.stdout) == (0, True)
    recording = sigmf.fromfile(str(tmp_path / "set" / "scene-bursts.sigmf-meta"))
    recording.validate()
    named = sorted((one for one in result.bursts if one.link != "unknown"), key=lambda one: one.start_s)
    for annotation, burst in zip(recording.get_annotations(), named, strict=True):
        assert (annotation["core:label"], annotation.get("skysift:track")) == (burst.link, burst.track)
        assert (annotation["skysift:label_source"], is_by_scan(annotation)) == ("machine", True)
        assert annotation["core:sample_count"] == pytest.approx(burst.duration_s * 15.36e6, abs=2)
    last = [one for one in recording.get_annotations() if one["core:label"] == "ocusync"][-2]
    samples = recording.read_samples(last["core:sample_start"], last["core:sample_count"])
    features = skysift.burst_features(skysift.read_samples(samples, sample_rate_hz=15.36e6))
    assert features.timing.subcarrier_spacing_hz == pytest.approx(15e3, rel=0.01)


def test_an_export_overwrites_no_recording_and_reads_an_iterator_whole(path, result, tmp_path):
    before = path.read_bytes()
    with pytest.raises(SkysiftError, match="there already"):
        skysift.export_bursts(path, path)
    with pytest.raises(SkysiftError, match="not a link"):
        skysift.export_bursts(path, tmp_path / "a", only=["ocusink"])
    assert skysift.export_bursts(path, tmp_path / "a", only="lora").path is None
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [])
    exported = skysift.export_bursts(SCENE.blocks(), tmp_path / "a", only=["ocusync"], sample_rate_hz=30e6)
    assert exported.counts == {"ocusync": result.summary.bursts_by_link["ocusync"]}
    assert len(json.loads(exported.path.read_text())["captures"]) == exported.counts["ocusync"]


def test_rows_of_the_table_stand_for_their_bursts(path):
    iq = skysift.read_samples(path).iq  # with no centre, so that the rows hold NaN
    result = skysift.scan(iq, sample_rate_hz=30e6, bursts=True)
    table = result.to_pandas("bursts")
    cuts = skysift.iter_burst_iq(iq, table[table.link == "ocusync"], sample_rate_hz=30e6)
    assert [cut.burst for cut in cuts] == [one for one in result.bursts if one.link == "ocusync"] != []
    assert skysift.burst_iq(iq, table.iloc[1], sample_rate_hz=30e6).burst == result.bursts[1]
    with pytest.raises(TypeError, match="one of a result's bursts"):
        skysift.burst_iq(path, result.tracks[0])


@pytest.mark.parametrize("what", ["tracks", "alerts", "bursts"])
def test_a_columns_type_does_not_depend_on_what_was_heard(result, what):
    nothing = skysift.scan(noise(50_000), sample_rate_hz=20e6, bursts=True).to_pandas(what)
    assert nothing.empty and nothing.dtypes.to_dict() == result.to_pandas(what).dtypes.to_dict()


def test_a_given_rate_and_centre_win_over_those_of_samples_in_memory(path):
    samples = skysift.read_samples(path, duration_s="5ms")
    summary = skysift.scan(samples, sample_rate_hz="25M", center_hz="5.8G").summary
    assert (summary.sample_rate_hz, summary.center_hz, samples.center_hz) == (25e6, 5.8e9, 2.44e9)


def test_anything_like_an_array_is_a_source_and_other_things_are_told_so():
    assert skysift.scan(pd.Series(noise(9000)), sample_rate_hz=20e6).summary.sample_count == 9000
    with pytest.raises(SkysiftError, match="sample_rate_hz="):
        skysift.scan(noise(9000))
    with pytest.raises(TypeError, match=r"scene\.recording\(\)"):
        skysift.scan(SCENE)


def test_an_event_prints_only_what_is_known(result):
    assert "link='ocusync'" in repr(result.drones[0])
    assert "None" not in repr(result.events)


def test_a_file_of_several_channels_is_not_read_until_one_is_chosen(tmp_path):
    drone = Scene([Signal("ocusync")], 20e6, 0.01).samples()
    np.save(path := tmp_path / "two_20Msps.npy", np.stack([noise(len(drone)), drone], axis=1))
    result = skysift.scan(path, bursts=True)
    burst = next(one for one in result.bursts if one.link == "ocusync")
    for work in (
        result.plot,
        lambda: skysift.burst_iq(path, burst),
        lambda: skysift.export_bursts(path, tmp_path / "a"),
    ):
        with pytest.raises(SkysiftError, match="2 channels; choose one"):
            work()
    timing = skysift.burst_features(skysift.burst_iq(path, burst, channel=1)).timing
    assert timing.subcarrier_spacing_hz == pytest.approx(15e3, rel=0.01)
    assert result.plot(channel=1).axes[0].get_legend().texts[0].get_text() == "ocusync"


def test_a_link_keeps_its_colour_in_every_part_of_a_plot():
    signals = [Signal("lightbridge", None, -8e6, stop_s=0.02), Signal("ocusync", None, 8e6, start_s=0.025)]
    result = skysift.scan(Scene(signals, 30e6, 0.04, 2.44e9).recording())
    whole, part = (
        {one.get_label(): one.get_facecolor() for one in result.plot(start_s).axes[0].get_legend().legend_handles}
        for start_s in (0, 0.03)
    )
    assert "lightbridge" not in part
    assert part["ocusync"] == whole["ocusync"] != whole["lightbridge"]


def test_an_error_that_names_a_flag_gives_its_name_in_python(tmp_path):
    noise(9000).tofile(tmp_path / "a.cf32")
    with pytest.raises(SkysiftError, match="--rate 20M\nIn Python, --rate is sample_rate_hz=") as caught:
        skysift.read_samples(tmp_path / "a.cf32")
    assert "\n" not in str(caught.value)
    assert pickle.loads(pickle.dumps(caught.value)).__notes__ == caught.value.__notes__


def test_each_channel_of_a_named_array_gets_its_own_export(tmp_path):
    both = np.stack([Scene([Signal(link)], 20e6, 0.01).samples() for link in ("wifi", "ocusync")], axis=1)
    np.savez(tmp_path / "two.npz", wanted=both, other=both)
    for channel in "01":
        flags = "--rate", "20M", "--variable", "wanted", "--channel", channel
        assert run_cli("export-bursts", "two.npz", "-o", "set", *flags, cwd=tmp_path).returncode == 0
    metadata = (json.loads(path.read_text()) for path in sorted(tmp_path.glob("set/*.sigmf-meta")))
    assert [one["annotations"][0]["core:label"] for one in metadata] == ["wifi", "ocusync"]
