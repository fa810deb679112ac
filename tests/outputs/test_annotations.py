"""Checked against the SigMF project's own library."""

import gzip
import json

import numpy as np
import pytest
import sigmf
import soundfile
from recorders import auxi, chunk, meta, put, saved, tar, wav

import skysift
from skysift import Scene, Signal, SkysiftError
from skysift.core.documents import read_document

SCENE = Scene([Signal("ocusync", offset_hz=3e6, start_s=1e-3)], 20e6, 0.02, 2.44e9, "cs16")


def by_scan(path):
    recording = sigmf.fromfile(str(path))
    recording.validate()
    return [one for one in recording.get_annotations() if one.get("core:generator") == "skysift scan"]


def test_annotations_match_the_truth_keep_the_others_and_do_not_pile_up(tmp_path):
    path = skysift.write_scene(SCENE, tmp_path / "scene")
    before = json.loads(path.read_text())
    before["annotations"].append({"core:sample_start": 399_000, "core:label": "mine é", "core:comment": "kept"})
    path.write_text(json.dumps(before))
    for _ in range(2):
        skysift.scan(path, annotate=True)
    after = json.loads(path.read_text())
    assert [one for one in after["annotations"] if one not in by_scan(path)] == before["annotations"]
    assert after["global"] == before["global"]
    for found, truth in zip(by_scan(path), before["annotations"][:-1], strict=True):
        assert found["core:label"] == truth["core:label"]
        assert found["core:sample_start"] == pytest.approx(truth["core:sample_start"], abs=400)
        assert found["core:freq_upper_edge"] == pytest.approx(truth["core:freq_upper_edge"], abs=3e5)
    assert sorted(one.name for one in tmp_path.iterdir()) == ["scene.sigmf-data", "scene.sigmf-meta"]


@pytest.mark.filterwarnings("ignore:.*dataset")
@pytest.mark.parametrize("name", ["a.cs16", "a.wav"])
def test_a_bare_file_gets_metadata_that_reads_back(name, tmp_path):
    samples = SCENE.samples()
    samples.tofile(tmp_path / "a.cs16")
    soundfile.write(tmp_path / "a.wav", samples, 20_000_000)
    first = skysift.scan(tmp_path / name, sample_rate_hz=20e6, annotate=True)
    assert len(by_scan(tmp_path / "a.sigmf-meta")) == 4
    assert (tmp_path / "a.sigmf-data").samefile(tmp_path / name)
    assert skysift.scan(tmp_path / "a.sigmf-meta").tracks[0].snr_db == first.tracks[0].snr_db


def test_nothing_of_anothers_is_overwritten(tmp_path):
    SCENE.samples().tofile(tmp_path / "a.cs16")
    (tmp_path / "a.sigmf-meta").write_text(text := '{"global": {"core:datatype": "cf32_le"}}')
    with pytest.raises(SkysiftError, match="describes other samples"):
        skysift.scan(tmp_path / "a.cs16", sample_rate_hz=20e6, annotate=True)
    with pytest.raises(SkysiftError, match="already"):
        skysift.write_scene(SCENE, tmp_path / "a")
    with pytest.raises(SkysiftError, match="overwrite"):
        skysift.scan(SCENE.recording(), report=tmp_path / "a.cs16")
    assert (tmp_path / "a.sigmf-meta").read_text() == text
    assert np.array_equal(np.fromfile(tmp_path / "a.cs16", np.int16), SCENE.samples().ravel())


def test_a_failed_write_leaves_the_metadata_as_it_was(tmp_path, monkeypatch):
    path = skysift.write_scene(SCENE, tmp_path / "scene")
    before = path.read_bytes()

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(SkysiftError, match="No space"):
        skysift.scan(path, annotate=True)
    assert path.read_bytes() == before
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.filterwarnings("ignore:.*dataset")
def test_a_wavs_centre_time_and_other_chunks_are_described(tmp_path):
    content = wav(SCENE.samples().tobytes(), rate_hz=20_000_000, before=auxi(2_440_000_000), after=chunk(b"LIST", b"x"))
    for _ in range(2):
        first = skysift.scan(put(tmp_path, "a.wav", content), annotate=True)
    assert ((tmp_path / "a.wav").read_bytes(), len(by_scan(tmp_path / "a.sigmf-meta"))) == (content, 4)
    (path,) = skysift.find_recordings(tmp_path)
    assert skysift.scan(path).tracks == first.tracks


@pytest.mark.filterwarnings("ignore:.*dataset")
def test_metadata_that_a_scan_made_follows_a_corrected_flag(tmp_path):
    path = put(tmp_path, "a.bin", SCENE.samples().tobytes())
    skysift.scan(path, sample_rate_hz=10e6, format="cs16", center_hz=2.42e9, annotate=True)
    skysift.scan(path, sample_rate_hz=20e6, annotate=True)
    found = skysift.info(tmp_path / "a.sigmf-meta")
    assert (found.sample_rate_hz, found.center_hz, len(by_scan(tmp_path / "a.sigmf-meta"))) == (20e6, 2.42e9, 4)


def test_each_channel_keeps_its_own_annotations_even_if_the_samples_are_compressed(tmp_path):
    put(tmp_path, "a.sigmf-data.gz", gzip.compress(SCENE.samples().repeat(2, axis=0).tobytes(), 1))
    path = put(tmp_path, "a.sigmf-meta", meta(sample_rate=20e6, num_channels=2))
    for channel in (0, 1, 1):
        skysift.scan(path, channel=channel, annotate=True)
    generators = sorted(one["core:generator"] for one in json.loads(path.read_text())["annotations"])
    assert generators == ["skysift scan, channel 0"] * 4 + ["skysift scan, channel 1"] * 4
    assert len(list(tmp_path.iterdir())) == 2


def test_what_sigmf_would_describe_wrongly_is_left_alone(tmp_path):
    content = SCENE.samples()[:9999].tobytes()
    put(tmp_path, "f.sigmf-data", b"another recording")
    put(tmp_path, "g.sigmf-data", content)
    files = {
        "a.cs16.gz": gzip.compress(content),
        "b.sigmf": tar({"b.sigmf-meta": meta(), "b.sigmf-data": content}),
        "c.npy": saved(np.save, SCENE.samples()[:9999]),
        "d.wav": wav(content, after=chunk(b"data", content)),
        "f.cs16": content,
        "g.sigmf-meta": meta(datatype="cf32_le"),
    }
    for name, data in files.items():
        with pytest.raises(SkysiftError, match=r"leave out --annotate|rename"):
            skysift.scan(put(tmp_path, name, data), sample_rate_hz=20e6, format="cs16", annotate=True)
        assert (tmp_path / name).read_bytes() == data
    assert len(list(tmp_path.iterdir())) == len(files) + 2


@pytest.mark.parametrize("filler", ["{}", "[]", "0,0,0"])
def test_metadata_that_would_fill_the_memory_is_refused_unparsed(tmp_path, monkeypatch, filler):
    path = skysift.write_scene(SCENE, tmp_path / "scene")
    path.write_text(path.read_text().replace('"global"', f'"x": [{",".join([filler] * 1_000_001)}], "global"'))
    monkeypatch.setattr(json, "loads", None)
    for read in (skysift.open_recording, read_document):
        with pytest.raises(skysift.SkysiftError, match="over 1,000,000 entries"):
            read(path)


def test_annotations_never_make_metadata_too_large_to_open(tmp_path, monkeypatch):
    before = (path := skysift.write_scene(SCENE, tmp_path / "scene")).read_bytes()
    monkeypatch.setattr("skysift.outputs.sigmf_writer.LARGEST_METADATA_BYTES", len(before))
    with pytest.raises(skysift.SkysiftError, match="too large to open"):
        skysift.scan(path, annotate=True)
    assert path.read_bytes() == before
