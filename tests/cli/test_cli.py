import json
import os
import re
import subprocess
import sys

import pytest
from support import capture, noise, run_cli


def test_a_real_drone_is_reported_with_its_evidence_and_an_alert():
    done = run_cli("scan", capture("drone/mavic-air-2.cf32"), "--rate", "50M")
    assert done.returncode == 0
    assert all(words in done.stdout for words in ("Drone found", "DJI DroneID", "Zadoff-Chu", "Alert"))


def test_with_no_drone_it_says_what_there_is():
    done = run_cli("scan", capture("ambient/wifi-a-6mbps.cs16"), "--rate", "20M")
    assert (done.returncode, done.stdout.splitlines()[1]) == (0, "No drone. Heard: Wi-Fi.")


def test_simulate_then_scan_as_json(tmp_path):
    signal = "lightbridge,offset=-3M,snr=8,start=2ms"
    run_cli("simulate", "scene", "-s", signal, "--rate", "20M", "--center", "2.44G", "--duration", "30ms", cwd=tmp_path)
    done = run_cli("scan", "scene.sigmf-meta", "scene.sigmf-data", "--json", "--bursts", cwd=tmp_path)
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert [event["event"] for event in events] == ["burst", "burst", "track", "alert", "track", "summary"]
    assert all(event["schema_version"] == 1 and event["sensor_id"] and event["time_utc"] is None for event in events)
    assert events[0]["frequency_hz"] == pytest.approx(2437e6, abs=2e5)
    assert (events[3]["state"], events[3]["track"], events[3]["latitude"]) == ("raised", events[2]["id"], None)


def test_the_demo_needs_nothing_and_its_report_nothing_else(tmp_path):
    done = run_cli("demo", cwd=tmp_path)
    page = (tmp_path / "skysift-demo.html").read_text()
    assert "Drone found" in done.stdout
    assert "Drone found" in page
    sources = re.findall(r'(?:src|href)="([^"]{0,30})', page)
    assert len(sources) >= 6
    assert all(source.startswith("data:image/") for source in sources)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["scan", "absent.cf32"], "No such file"),
        (["scan", "a.cf32"], "--rate"),
        (["scan", "a.bin", "--rate", "20M"], "--format"),
        (["scan", "a.cf32", "--rate", "2,4M"], "not a frequency"),
        (["scan", "a.cf32", "--rate", "20M", "--center", "2440"], "--center 2.44G"),
        (["scan", "a.cf32", "--rate", "20M", "--report", "no/folder.html"], "no folder"),
        (["scan", "a.wav"], "not a WAV"),
        (["scan", "a.cf32", "--speed"], "--speed"),
        (["simulate", "b", "-s", "ocusync:99mhz"], "10mhz"),
    ],
)
def test_bad_input_exits_2_with_one_line(arguments, cause, tmp_path):
    for name in ("a.cf32", "a.bin", "a.wav"):
        noise(9999).tofile(tmp_path / name)
    done = run_cli(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert cause in done.stderr


@pytest.mark.parametrize("name", ["a.cf32", "a.csv", "a.html"])
def test_a_report_never_replaces_a_recording(tmp_path, name):
    (tmp_path / name).write_bytes(content := b"1,2\n" * 9999 if name == "a.csv" else noise(9999).tobytes())
    (tmp_path / "out.html").symlink_to(name)
    done = run_cli("scan", name, "--rate", "20M", "--report", "out.html", cwd=tmp_path)
    assert (done.returncode, "out.html" in done.stderr, (tmp_path / name).read_bytes()) == (2, True, content)


@pytest.mark.parametrize("flags", [["--json", "--bursts"], []])
def test_files_are_written_though_nobody_reads_the_output(tmp_path, flags):
    for name in ("a.cf32", "b.cf32"):
        noise(99_999).tofile(tmp_path / name)
    unread, closed = os.pipe()
    os.close(unread)
    scan = ["scan", "a.cf32", "b.cf32", "--rate", "20M", "--report", "out.html", "--annotate", *flags]
    done = subprocess.run([sys.executable, "-m", "skysift", *scan], stdout=closed, stderr=subprocess.PIPE, cwd=tmp_path)
    os.close(closed)
    assert (done.returncode, b"Error" in done.stderr, (tmp_path / "b.sigmf-meta").exists()) == (0, False, True)
    assert (tmp_path / "out.html").read_text().count("<section>") == 2


def test_one_bad_file_loses_no_other_and_names_stay_text(tmp_path):
    noise(99_999).tofile(tmp_path / (name := "<b>[red]\x1b[2J.cf32"))
    done = run_cli("scan", "absent.cf32", name, "--rate", "20M", "--report", "out.html", cwd=tmp_path)
    assert done.returncode == 2
    assert r"<b>[red]\x1b[2J.cf32" in done.stdout
    assert "&lt;b&gt;" in (tmp_path / "out.html").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of resident memory")
def test_memory_is_flat_with_length_and_nothing_heavy_loads():
    script = """if True:
        import itertools, re, sys, numpy, skysift
        block = numpy.random.default_rng(0).integers(-99, 99, (1_000_003, 2), numpy.int16)
        for blocks in (30, 300):
            skysift.scan(itertools.repeat(block, blocks), sample_rate_hz=61.44e6)
            print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        assert not {"matplotlib", "jax", "sklearn", "dask", "shapely"} & set(sys.modules)
    """
    short_kb, long_kb = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert long_kb < min(1.1 * short_kb, 500_000)
