"""`evaluate --untrained`, on real captures and on files laid out as RFUAV's are."""

import json

import pytest
from learning import rar_bytes
from support import capture, manifest, run_cli

import skysift
from skysift import Scene, Signal, training


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_hits_misses_and_false_alerts_are_counted_and_listed(tmp_path):
    scenes = {"mavic/1": ["ocusync"], "mavic/2": [], "background/1": ["wifi"], "background/2": ["lightbridge"]}
    for name, links in scenes.items():
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        skysift.write_scene(Scene([*map(Signal, links)], 20e6, 0.03, 2.44e9, "cs8"), tmp_path / "data" / name)
    (tmp_path / "data" / "mavic" / "broken.sigmf-meta").write_text("{")
    result = training.evaluate_scan(tmp_path / "data")
    assert (result.detected_share, result.false_alert_share, len(result.skipped)) == (0.5, 0.5, 1)
    assert [(one.label, one.alerted, one.drone, one.links) for one in result.labels] == [
        ("mavic", 1, 1, {"ocusync": 1}),
        ("background", 1, 1, {"lightbridge": 1}),
    ]
    assert json.loads(result.to_json())["labels"][0]["median_first_alert_s"] < 0.03
    done = run_cli("evaluate", "data", "--untrained", cwd=tmp_path)
    assert f"Missed: {tmp_path}/data/mavic/2.sigmf-meta" in done.stdout
    assert f"False alert (lightbridge): {tmp_path}/data/background/2.sigmf-meta" in done.stdout


def test_rfuav_is_read_inside_its_archives_with_the_centre_from_its_xml(tmp_path):
    xml = b'<?xml version="1.0" encoding="UTF-8"?>\n<SignalHoundIQFile Version="1.0"><Drone>DJI AVATA2</Drone>'
    xml += b"<DataType>Complex Float</DataType><CenterFrequency>5765000000.000</CenterFrequency>"
    xml += b"<SampleRate>100000000</SampleRate><SampleCount>100000000</SampleCount></SignalHoundIQFile>"
    o4 = Scene([Signal("ocusync", "o4-10mhz", offset_hz=-29e6)], 100e6, 0.08).samples().tobytes()
    members = {"DJI AVATA2/VTSBW=10/pack1.xml": xml, "DJI AVATA2/VTSBW=10/pack1_0-1s.iq": o4}
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "DJI AVATA2.rar").write_bytes(rar_bytes(members))
    flat = {"FRSKY X14/pack1_0-1s.iq": Scene([], 100e6, 0.002).samples().tobytes(), "FRSKY X14/other.iq": bytes(8)}
    (tmp_path / "data" / "FRSKY X14.rar").write_bytes(rar_bytes(flat))
    result = training.evaluate_scan(tmp_path / "data")
    assert [(one.label, one.links) for one in result.labels] == [("DJI AVATA2", {"ocusync": 1}), ("FRSKY X14", {})]
    assert (result.layout, result.false_alert_share) == ("RFUAV", None)
    assert "centre frequency of 1 recording is unknown" in result.notes[0]
    assert "other.iq: RFUAV's files are named like" in result.skipped[0]


def test_a_simulated_recording_is_labelled_by_its_truth(tmp_path):
    (tmp_path / "data").mkdir()
    for links in (["bluetooth", "artosyn"], ["microwave-oven"]):
        skysift.write_scene(Scene([*map(Signal, links)], 20e6, 0.03), tmp_path / "data" / links[0])
    result = training.evaluate_scan(tmp_path / "data")
    assert [(one.label, one.alerted) for one in result.labels] == [("artosyn", 1), ("background", 0)]


def test_a_real_packet_capture_counts_and_a_bad_file_is_named_once(tmp_path):
    (folder := tmp_path / "data" / "drone").mkdir(parents=True)
    (folder / "a.pcap").symlink_to(capture("packets/remote-id-nan.pcap"))
    (folder / "b.cf32").touch()
    result = training.evaluate_scan(tmp_path / "data")
    assert (result.detected_share, result.notes) == (1, [])
    assert result.skipped == [f"{folder / 'b.cf32'}: it holds no samples"]


def test_real_captures():
    def opened(*names):
        return [skysift.open_recording(capture(one), sample_rate_hz=manifest(one)["sample_rate_hz"]) for one in names]

    data = {
        "drone": opened("drone/mavic-air-2.cf32", "drone/analog-fpv.cf32"),
        "background": opened("ambient/wifi-a-6mbps.cs16", "ambient/lte-fdd-10mhz.cs8"),
    }
    result = training.evaluate_scan(data)
    assert (result.detected_share, result.false_alert_share) == (1, 0)
