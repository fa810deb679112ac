"""Each layout, as small files with the names and forms that the downloads have."""

import json
import zipfile

import h5py
import numpy as np
import pytest
from learning import RATE_HZ, csv_text, rar_bytes
from support import capture, noise

import skysift
from skysift import Scene, Signal, SkysiftError, training
from skysift.models.classifier import Classifier
from skysift.training.data.examples import Given, sample_blocks
from skysift.training.data.finding import find_data


def find(path):
    reported = []
    return find_data(path, Given(), reported.append), reported


def samples_of(recording):
    return np.concatenate(list(sample_blocks(recording)))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def test_every_file_of_the_real_dronerf_download_is_paired_and_labelled(tmp_path):
    for line in capture("dronerf/inventory.csv").read_text().splitlines()[1:]:
        write(tmp_path / line.split(",")[4], b"")
    data, reported = find(tmp_path)
    labels = [example.label for example in data.examples]
    assert (data.layout, len(labels), len(set(labels)), reported) == ("DroneRF", 227, 10, [])
    assert (labels.count("background"), labels.count("ar/flying-video"), labels.count("phantom/on")) == (41, 18, 21)


@pytest.mark.parametrize("form", ["rar", "zip"])
def test_dronerf_is_read_inside_its_archives(tmp_path, form):
    values = np.random.default_rng(0).integers(-99, 99, (2, 2, 200_000))
    archives = {
        f"DroneRF/Bepop drone/RF Data_10011_{band}.rar": rar_bytes(
            {f"RF Data_10011_{band}/10011{band}_{n}.csv": csv_text(values[n, index]) for n in range(2)}
        )
        for index, band in enumerate("LH")
    }
    archives["DroneRF/AR drone/RF Data_10100_L.rar"] = b"not an archive" * 99
    archives["DroneRF/Phantom drone/RF Data_11000_H.rar"] = rar_bytes({"11000H_3.csv": b"1,2"})
    with zipfile.ZipFile(tmp_path / "f4c2b4n755-1.zip", "w", zipfile.ZIP_DEFLATED) as download:
        for name, content in archives.items():
            download.writestr(name, content) if form == "zip" else write(tmp_path / name, content)
    data, reported = find(tmp_path / ("f4c2b4n755-1.zip" if form == "zip" else "DroneRF"))
    assert [example.label for example in data.examples] == ["bebop/flying-video"] * 2
    read = [[samples_of(band).view(np.float32) for band in example.open()] for example in data.examples]
    np.testing.assert_array_equal(read, values)
    assert "10100_L.rar: the archive cannot be read" in reported[0]
    assert "11000L_3.csv is missing" in reported[1]


def test_dronedetect_takes_its_label_from_the_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "DroneDetect_V2.zip", "w") as download:
        download.writestr("DroneDetect_V2/BLUE/MP1_FY/MA1_0110_00.dat", noise(300_000).tobytes())
    write(tmp_path / "background" / "field.cf32", noise(100).tobytes())
    example, background = find(tmp_path)[0].examples
    (band,) = example.open()
    assert (example.label, band.sample_rate_hz, band.segments[0].center_hz) == ("mavic-pro/flying", 60e6, 2437.5e6)
    np.testing.assert_array_equal(samples_of(band), noise(300_000))
    assert background.label == "background"


def test_rfuav_keeps_the_seconds_of_a_pack_together(tmp_path):
    sidecar = b"<SignalHoundIQFile><CenterFrequency>5765000000.000</CenterFrequency></SignalHoundIQFile>"
    names = ["pack1_0-1s.iq", "pack1_1-2s.iq", "pack2_0-1s.iq"]
    members = {name: noise(1000).tobytes() for name in names} | {"pack1.xml": sidecar}
    write(tmp_path / "DJI MINI3.rar", rar_bytes({f"DJI MINI3/VTSBW=10/{name}": data for name, data in members.items()}))
    examples = find(tmp_path)[0].examples
    assert {example.label for example in examples} == {"DJI MINI3"}
    assert examples[0].group == examples[1].group != examples[2].group
    bands = [example.open()[0] for example in examples]
    assert [(band.sample_rate_hz, band.segments[0].center_hz) for band in bands[1:]] == [(100e6, 5765e6), (100e6, None)]


def test_dronerfa_has_two_bands_and_binary_class_numbers(tmp_path):
    for name, shape in (("T0000_S0000.mat", (1, -1)), ("T10010_S0001.mat", (-1, 1)), ("T1010_D01_S0010.mat", (1, -1))):
        with h5py.File(tmp_path / name, "w", userblock_size=512) as file:
            for band in range(2):
                file[f"RF{band}_I"] = noise(5000, band).real.astype(float).reshape(shape)
                file[f"RF{band}_Q"] = noise(5000, band).imag.astype(float).reshape(shape)
    examples = find(tmp_path)[0].examples
    assert [example.label for example in examples] == ["background", "frsky-x20", "mavic-3"]
    for example, centers_hz in zip(examples[1:], ([915e6, 2440e6], [2440e6, 5800e6]), strict=True):
        assert [band.segments[0].center_hz for band in example.open()] == centers_hz
        np.testing.assert_array_equal(samples_of(example.open()[1]), noise(5000, 1))
    (tmp_path / "T0000_S0000.mat").write_bytes(b"cut short")
    with pytest.raises(SkysiftError, match="download it again"):
        examples[0].open()


def test_annotations_label_stretches_of_a_recording(tmp_path):
    for seed in range(2):
        scene = Scene([Signal("ocusync", start_s=0.01, stop_s=0.019)], RATE_HZ, 0.03, format="cs16", seed=seed)
        path = skysift.write_scene(scene, tmp_path / f"flight{seed}")
        spans = [{"core:sample_start": 200_000, "core:sample_count": 200_000, "core:label": "mavic/hovering"}]
        path.write_text(json.dumps(json.loads(path.read_text()) | {"annotations": spans}))
    trained = training.train(tmp_path, window_s="10ms", cache=tmp_path / ".cache")
    assert (trained.layout, trained.windows) == ("annotated SigMF", {"background": 4, "mavic/hovering": 2})


def test_a_scan_with_annotate_leaves_every_kind_of_set_as_it_was(tmp_path):
    scene = Scene([Signal("ocusync", offset_hz=1e6)], RATE_HZ, 0.01)
    (tmp_path / "annotated").mkdir()
    labelled = skysift.write_scene(scene, tmp_path / "annotated" / "flight")
    labelled.write_text(json.dumps(json.loads(labelled.read_text()) | {"annotations": [{"core:label": "mavic"}]}))
    paths = ["folders/mavic/a.cf32", "DroneDetect_V2/BLUE/MP1_FY/MA1_0110_00.dat", "rfuav/DJI MINI3/pack1_0-1s.iq"]
    for name in paths:
        write(tmp_path / name, scene.samples().tobytes())

    def examples(path):
        found, reported = find(tmp_path / path.relative_to(tmp_path).parts[0])
        return found.layout, [one.label for one in found.examples], reported

    for path in (labelled, *(tmp_path / name for name in paths)):
        before = examples(path)
        skysift.scan(path, annotate=True, **({"sample_rate_hz": RATE_HZ} if path.suffix == ".cf32" else {}))
        assert (len(before[1]), examples(path)) == (1, before)


def test_a_scans_annotations_are_labels_where_there_are_no_others_or_once_they_are_edited(tmp_path):
    def labels():
        return {span.label for example in find(tmp_path)[0].examples for span in example.label}

    path = skysift.write_scene(Scene([Signal("ocusync")], RATE_HZ, 0.01), tmp_path / "flight")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"annotations": []}))
    skysift.scan(path, annotate=True)
    assert labels() == {"ocusync"}
    path.write_text(path.read_text().replace('"ocusync"', '"mavic"', 1))
    skysift.scan(path, annotate=True)
    assert labels() == {"mavic"}


def test_training_takes_the_rate_of_most_recordings_wherever_they_lie(tmp_path):
    for number in range(10):
        rate = "2" if number in (0, 2, 4, 6) else "1"
        name = f"{'ab'[number // 5]}/{number}.sigmf-meta"
        write(
            tmp_path / name,
            json.dumps({"global": {"core:datatype": "cf32_le", "core:sample_rate": f"{rate}M"}}).encode(),
        )
        write((tmp_path / name).with_suffix(".sigmf-data"), noise(20_000, number).tobytes())
    trained = training.train(tmp_path, cache=tmp_path / ".cache")
    assert (trained.model.card.preprocessing.sample_rate_hz, len(trained.skipped)) == (1e6, 0)


def test_the_scaling_by_class_in_rf_data_csv_does_not_reach_a_model(tmp_path):
    classes = np.arange(3).repeat(200)
    power = np.random.default_rng(0).exponential(size=(2048, 600)) * 100.0**-classes
    np.savetxt(tmp_path / "RF_Data.csv", np.vstack([power, classes > 0, classes > 0, classes]), "%.5g", ",")
    result = training.evaluate(tmp_path, workers=1)
    assert (result.folds, result.recordings) == (2, 6)
    assert result.accuracy == pytest.approx(1 / 3, abs=0.08)
    with pytest.raises(SkysiftError, match="cannot scan"):
        Classifier(training.train(tmp_path).model, 40e6)


def test_clutter_is_passed_over_and_a_loop_of_links_ends(tmp_path):
    for name in ("a/x.cf32", "a/._x.cf32", "a/notes.txt", "b/on/day 1/y.cs8", "No Drone/z.cs8", "stray.cs8"):
        write(tmp_path / name, b"")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    data, reported = find(tmp_path)
    assert [example.label for example in data.examples] == ["background", "a", "b/on"]
    assert reported == [f"{tmp_path}: 1 file in no label's folder"]


def test_data_that_cannot_be_used_names_the_cause(tmp_path):
    with pytest.raises(SkysiftError, match="No such file"):
        training.train(tmp_path / "missing")
    with pytest.raises(SkysiftError, match="no labelled recordings"):
        training.train(tmp_path)
    write(tmp_path / "a" / "x.cf32", noise(100).tobytes())
    with pytest.raises(SkysiftError, match=r"^[^:]*x.cf32: the sample rate is unknown"):
        training.train(tmp_path, cache=tmp_path / ".cache")
