"""Live sources, through the real SoapySDR library and a real GNU Radio flowgraph."""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from soapy_support import build_driver
from support import ROOT, capture, program

import skysift
from skysift import AlertEvent, HealthEvent, IdentityEvent, Scene, Signal, SkysiftError
from skysift.core.bands import DRONE_BANDS_HZ
from skysift.live.radios import reader as reader
from skysift.live.radios.schedule import Sweep, without

LIVE = {"page": False, "exercise": True, "duration_s": 40}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    program("g++")
    for name, signals in (("noise", []), ("signal", [Signal("ocusync", snr_db=12)])):
        (Scene(signals, 20e6, 0.05, format="cs8").samples() // 2).tofile(folder / name)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in build_driver(folder).items():
            patch.setenv(name, value)
        yield folder


def settings(log):
    return [(name, float(value)) for name, value in map(str.split, log.read_text().splitlines())]


def health_when(events, condition):
    return next(one for one in events if isinstance(one, HealthEvent) and condition(one))


def test_a_hackrf_needs_no_flags(files, tmp_path):
    log, (center_hz, _) = tmp_path / "log", Sweep(DRONE_BANDS_HZ[1:], 20e6).next(0)
    source = f"hackrf,noise={files / 'noise'},signal={files / 'signal'},at={center_hz},log={log},piece=357"
    events = []
    with skysift.watch(source, **LIVE) as guard:
        for event in guard:
            events.append(event)
            if {type(one) for one in events} >= {AlertEvent, HealthEvent} and len(settings(log)) > 45:
                guard.stop()
    # The driver gives the old frequency's samples after a retune, which would make a second drone.
    assert [one.frequency_hz for one in events if isinstance(one, AlertEvent)] == pytest.approx([center_hz], abs=1e6)
    health = health_when(events, bool)
    assert (health.watched_hz, health.unwatched_hz) == (DRONE_BANDS_HZ, ())
    assert 2 < health.revisit_s < 3
    told = settings(log)
    assert told[:3] == [("open", 0), ("rate", 20e6), ("bandwidth", 15e6)]
    assert told[4:7] == [("AMP", 0), ("LNA", 32), ("VGA", 22)]
    assert not without(DRONE_BANDS_HZ, [(hz - 7.501e6, hz + 7.501e6) for name, hz in told if name == "frequency"])
    assert told[-1] == ("close", 0)


def test_faults_are_told_and_the_radio_comes_back(files, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "_REOPEN_AFTER_S", 3.3)
    fault, log = tmp_path / "fault", tmp_path / "log"
    source = f"driver=skytest,noise={files / 'noise'},fault={fault},log={log},buffer=2"
    with skysift.watch(source, sample_rate_hz="1M", center_hz="2.44G", gain_db=30, **LIVE) as guard:
        events = iter(guard)
        calm = health_when(events, bool)
        assert (calm.state, calm.watched_hz) == ("ok", ((2439.5e6, 2440.5e6),))
        fault.write_text("overflow")
        assert health_when(events, lambda one: one.gap_s > calm.gap_s + 0.04).warnings
        for word, state in (
            ("zeros", "silent"),
            ("clipping", "saturated"),
            ("stalled", "stalled"),
            ("unplugged", "lost"),
        ):
            fault.write_text(word)
            assert health_when(events, lambda one, state=state: one.state == state).is_fault
        fault.unlink()
        assert health_when(events, lambda one: one.state == "ok").reopen_count >= 1
    assert settings(log)[-3:] == [("frequency", 2.44e9), ("gain", 30), ("close", 0)]


def test_two_radios_share_the_bands_and_say_what_is_left(files):
    sources = [f"driver=skytest,noise={files / 'noise'},highest={highest}" for highest in (5.8e9, 3.8e9)]
    with skysift.watch(*sources, sample_rate_hz="2M", **LIVE) as guard:
        healths = (one for one in guard if isinstance(one, HealthEvent))
        wide, low = next(healths), next(healths)
    assert (wide.watched_hz, low.watched_hz) == (((5150e6, 5250e6), (5645e6, 5800e6)), DRONE_BANDS_HZ[:1])
    assert wide.unwatched_hz == ((5800e6, 5945e6),)


@pytest.mark.parametrize(
    ("more", "options", "words"),
    [
        (",noise=none", {}, "cannot be opened .no such device"),
        ("", {"sample_rate_hz": "100M"}, "gives 61.44 MS/s"),
        ("", {"center_hz": "7G"}, "cannot tune to 7000 MHz"),
        ("", {"gain_db": 90}, "from 0 to 60 dB"),
        (",highest=1.7e9", {}, "can tune to none"),
    ],
)
def test_a_radio_that_cannot_do_it_is_refused(files, more, options, words):
    with pytest.raises(SkysiftError, match=words):
        list(skysift.watch(f"driver=skytest,noise={files / 'noise'}{more}", **options, **LIVE))


def test_a_recording_needs_a_centre_and_keeps_one_gain(files, tmp_path):
    source = f"driver=skytest,noise={files / 'signal'},log={tmp_path / 'log'},buffer=2"
    with pytest.raises(SkysiftError, match="--center"):
        skysift.record(source, "hawk", folder=tmp_path)
    made = skysift.record(source, "hawk", folder=tmp_path, center_hz="2.44G", duration_s=0.1)
    assert (made.duration_s, made.warnings) == (0.1, ())
    assert [alert.link for alert in skysift.scan(made.path).alerts] == ["ocusync"]
    assert [value for name, value in settings(tmp_path / "log") if name == "gain"] == [40]


@contextmanager
def flowgraph(kind, tags="none"):
    python = shutil.which("python3", path=str(Path(program("gnuradio-config-info")).parent))
    command = [
        python,
        ROOT / "tests" / "gnuradio_sender.py",
        capture("drone/mavic-air-2.cf32"),
        "20e6",
        kind,
        tags,
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as sender:
        yield next(line.strip() for line in sender.stdout if line.startswith("tcp://"))


@pytest.mark.parametrize("kind", ["pub", "push"])
def test_a_real_drone_from_gnu_radio(kind):
    with flowgraph(kind) as address, skysift.watch(address, sample_rate_hz="50M", **LIVE) as guard:
        assert next(one for one in guard if isinstance(one, IdentityEvent)).serial == "1WNBH3900201N1"


def test_tags_from_gnu_radio_are_refused():
    with flowgraph("pub", "tags") as address, pytest.raises(SkysiftError, match="Pass Tags"):
        list(skysift.watch(address, sample_rate_hz="50M", **LIVE))
