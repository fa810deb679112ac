"""Live sources, through the real SoapySDR library with a driver that acts as each radio, and through GNU Radio."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from datetime import datetime
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pytest
from soapy_support import build_driver
from support import ROOT, capture, program, run_cli

import skysift
from skysift import AlertEvent, HealthEvent, IdentityEvent, Signal, SkysiftError
from skysift.core.bands import DRONE_BANDS_HZ
from skysift.live.addresses import address_of
from skysift.live.radios.opening import open_radio, schedules, wanted_bands
from skysift.live.radios.reader import RadioReader
from skysift.live.radios.schedule import Sweep, without
from skysift.simulate.radio import SimulatedRadio, Transmitter
from skysift.sources.radios import diagnosis, disciplined_time, driver_process
from skysift.sources.radios.profiles import PROFILES

LIVE = {"page": False, "exercise": True, "duration_s": 40}
RADIOS = {  # the rate, the usable width and the bands that each should have with no flags
    "hackrf": (20e6, 15e6, DRONE_BANDS_HZ),
    "usrp": (20e6, 16e6, DRONE_BANDS_HZ),
    "bladerf": (20e6, 16e6, DRONE_BANDS_HZ),
    "pluto": (5e6, 4e6, DRONE_BANDS_HZ[:1]),
    "lime": (20e6, 16e6, DRONE_BANDS_HZ[:1]),
}
REMOTE = "driver=remote,remote=127.0.0.1,remote:driver=hackrf"  # the test driver opens no socket
DRONE_HZ = 2408e6
ARRAY_SITE = "[sensor]\nlatitude = 51.5\nlongitude = -0.25\naltitude_m = 70\nantennas = [[0, 0], [0.06, 0]]\n"


def heard(transmitters, rate_hz, center_hz):
    radio = SimulatedRadio(transmitters, rate_hz, in_real_time=False)
    radio.tune(center_hz)
    return np.concatenate([radio.read() for _ in range(11)][1:])


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    """The setting that gives the driver something to hear. SoapySDR finds no other driver while it is in use."""
    folder = tmp_path_factory.mktemp("driver")
    program("g++")
    heard([], 20e6, 2.44e9).tofile(folder / "noise")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in build_driver(folder).items():
            patch.setenv(name, value)
        yield f"noise={folder / 'noise'}"


def logged(log, name=None):
    lines = [(what, float(value)) for what, value in map(str.split, log.read_text().splitlines())]
    return lines if name is None else [value for what, value in lines if what == name]


def health_when(events, condition):
    return next(one for one in events if isinstance(one, HealthEvent) and condition(one))


@contextmanager
def reading(source, channel_count=1, **options):
    """A reader and its blocks, with no engine behind it."""
    opened = open_radio(address_of(source), options, channel_count=channel_count)
    with closing(opened.radio):
        (schedule,), stop = schedules([opened], wanted_bands(options), 0), threading.Event()
        reader, deadline = RadioReader(opened.radio, schedule, opened.gain_db, stop), threading.Timer(30, stop.set)
        deadline.start()
        try:
            yield reader, filter(None, reader.blocks())
        finally:
            deadline.cancel()


def take(blocks, count):
    taken = list(islice(blocks, count))
    assert len(taken) == count
    return taken


def take_until(blocks, condition):
    for block in blocks:
        yield block
        if condition(block):
            return
    pytest.fail("the radio ended first")


def test_the_tests_can_load_no_real_driver(noise):
    listing = (
        "import ctypes, ctypes.util; library = ctypes.CDLL(ctypes.util.find_library('SoapySDR'));"
        "library.SoapySDR_listSearchPaths.restype = ctypes.POINTER(ctypes.c_char_p); count = ctypes.c_size_t();"
        "print(*map(bytes.decode, library.SoapySDR_listSearchPaths(ctypes.byref(count))[: count.value]), sep='\\n')"
    )
    paths = subprocess.check_output([sys.executable, "-c", listing], text=True).splitlines()
    assert {Path(path).is_relative_to(os.environ["SOAPY_SDR_ROOT"]) for path in paths} == {True}


@pytest.mark.parametrize("name", RADIOS)
def test_each_radio_needs_no_flags(name, noise, tmp_path):
    """One drone gives one alert, at the right frequency, with no unreported gap, and nothing is transmitted."""
    (rate_hz, usable_hz, bands), log = RADIOS[name], tmp_path / "log"
    sweep = Sweep(bands, rate_hz, passband=usable_hz / rate_hz)
    for center_hz in {sweep.next(0).center_hz for _ in range(100)}:
        if abs(center_hz - DRONE_HZ) < 20e6:
            samples = heard([Transmitter(Signal("ocusync", "10mhz", snr_db=12), DRONE_HZ)], rate_hz, center_hz)
            samples.tofile(tmp_path / str(round(center_hz / 1e3)))
    heard([], rate_hz, 2.44e9).tofile(tmp_path / "noise")
    events = []
    with skysift.watch(f"{name},noise={tmp_path / 'noise'},sky={tmp_path},log={log}", **LIVE) as guard:
        for event in guard:
            events.append(event)
            if isinstance(event, HealthEvent) and AlertEvent in map(type, events):
                lost_s, health = sum(logged(log, "lost")), event
                if max(logged(log, "frequency")[1:]) > DRONE_HZ + 40e6 and event.state == "ok":
                    guard.stop()
    alerts = [one for one in events if isinstance(one, AlertEvent) and one.state == "raised"]
    assert [one.link for one in alerts] == ["ocusync"]
    assert alerts[0].frequency_hz == pytest.approx(DRONE_HZ, abs=4.5e6)  # inside the link, of which a tuning has part
    assert (health.sample_rate_hz, health.watched_hz) == (rate_hz, bands)
    assert list(health.unwatched_hz) == without(DRONE_BANDS_HZ, bands)
    assert health.level_dbfs == pytest.approx(-30, abs=3)  # 4 steps of 128, whatever its full scale
    assert 0.3 * usable_hz < health.duty * sum(high - low for low, high in bands) < usable_hz or health.gap_s
    assert logged(log, "holds")[0] > 0.07
    assert health.gap_count or lost_s < 0.05  # what a USRP loses in its first, slow retune is discarded anyway
    assert (logged(log, "transmitted"), logged(log)[-1]) == ([], ("close", 0))


def test_a_hackrfs_first_amplifier_stays_off_and_a_fixed_one_claims_what_its_filter_passes(noise, tmp_path):
    with reading(f"hackrf,{noise},log={tmp_path / 'log'}", center_hz="2440M") as (reader, blocks):
        next(blocks)
    assert [logged(tmp_path / "log", stage) for stage in ("AMP", "LNA", "VGA")] == [[0], [32], [22]]
    assert reader.watched_hz == [(2432.5e6, 2447.5e6)]


def test_transmitters_that_a_radio_wakes_are_turned_off(noise, tmp_path):
    for name in ("lime", "pluto"):
        with reading(f"{name},{noise},log={tmp_path / name}") as (_, blocks):
            next(blocks)
        assert set(logged(tmp_path / name, "transmit-gain")) == {0}
    assert (logged(tmp_path / "lime", "transmit-port-NONE"), logged(tmp_path / "lime", "transmitters")) == ([0, 0], [0])


@pytest.mark.parametrize("source", [*RADIOS, "pluto,rate=20M", REMOTE, "rtlsdr"])
def test_no_sample_has_another_tunings_label_even_after_a_loss(source, noise, tmp_path):
    fault, log, centers_hz = tmp_path / "fault", tmp_path / "log", []
    bands = ["915M"] if source == "rtlsdr" else ["2400M-2440M", "2600M-2610M"]  # far enough for a USRP to be slow
    with reading(f"{source},marks=1,fault={fault},log={log},buffers=4", bands=bands) as (_, blocks):
        for block in take_until(blocks, lambda _: len(centers_hz) > 4 - 2 * ("rate" in source)):
            assert (block.samples[:, 0] == block.center_hz // 1e6 % 127).all()
            if centers_hz[-1:] != [block.center_hz]:
                centers_hz.append(block.center_hz)
                if len(centers_hz) == 2:
                    fault.write_text("overflow")
    assert logged(log, "lost")


@pytest.mark.parametrize("name", RADIOS)
def test_a_loss_is_reported_with_its_length_whether_or_not_the_driver_tells(name, noise, tmp_path):
    fault, log = tmp_path / "fault", tmp_path / "log"
    with reading(f"{name},marks=1,fault={fault},log={log}", center_hz="2440M") as (reader, blocks):
        taken = take(blocks, 30)
        fault.write_text("overflow")
        taken += take_until(blocks, lambda _: reader.gap_s > 0.05)
    has_timestamps, lost_s = name in ("usrp", "bladerf", "lime"), sum(logged(log, "lost"))
    assert (taken[-1].run == taken[0].run) == has_timestamps
    if has_timestamps:
        assert reader.gap_s == pytest.approx(lost_s, abs=1e-5)
        for block in taken:
            assert (block.samples[:, 1] == (block.sample_index + np.arange(len(block.samples))) % 127).all()
            assert block.time_ns - taken[0].time_ns == (block.sample_index - taken[0].sample_index) * 50
    else:  # the clock cannot tell lost samples from those that still wait in the driver
        assert lost_s - 0.02 < reader.gap_s < lost_s + logged(log, "holds")[0] + 0.1


def test_soapyremote_goes_by_tcp_unless_asked_and_a_lost_datagram_is_a_gap(noise, tmp_path):
    fault, log = tmp_path / "fault", tmp_path / "log"
    for more in ("", ",remote:prot=udp"):
        with reading(f"{REMOTE},marks=1,fault={fault},log={log}{more}", center_hz="2440M") as (reader, blocks):
            taken = take(blocks, 2)
            fault.write_text("datagram")
            taken += take_until(blocks, lambda _: reader.gap_count and not fault.exists())
        for before, block in pairwise(taken):
            assert (np.diff(block.samples[:, 1]) % 127 == 1).all()
            assert block.run != before.run or (block.samples[0, 1] - before.samples[-1, 1]) % 127 == 1
    assert [what for what, _ in logged(log) if what in ("tcp", "udp")] == ["tcp", "udp"]


def test_a_stream_argument_reaches_the_stream(noise, tmp_path):
    with reading(f"bladerf,{noise},log={tmp_path / 'log'},buffers=64,buflen=8192"):
        assert logged(tmp_path / "log", "holds") == [pytest.approx(64 * 8192 / 20e6, abs=1e-6)]


@pytest.mark.parametrize("name", ["hackrf", "usrp", "bladerf", "pluto"])
def test_a_refused_tuning_is_unwatched_however_the_driver_refuses(name, noise):
    bands = ["2400M-2410M", "3000M-3020M"]
    with reading(f"{name},marks=1,highest=2.9e9", bands=bands) as (reader, blocks):
        taken = list(take_until(blocks, lambda _: reader.watched_hz == [(2400e6, 2410e6)]))
    assert max(block.center_hz for block in taken) < 2410e6


def test_check_says_what_a_radio_does_and_does_not_watch(noise):
    sources = f"lime,{noise},rate=2M,center=2440M", f"hackrf,{noise},rate=2M,highest=2.9e9"
    lime, hackrf = skysift.check(*sources, bands=["2400M-2404M", "3000M-3004M"])
    assert "Listening to 2439.2-2440.8 MHz at 2 MS/s. Its antenna goes on LNAH" in lime.detail
    assert re.search(r"Sweeping over 2400-2404 MHz.*Not watched: 3000-3004 MHz", hackrf.detail)


def test_a_radio_that_takes_no_tuning_is_lost(noise):
    with skysift.watch(f"hackrf,{noise},highest=1e9", center_hz="2.44G", **LIVE) as guard:
        assert "hackrf_set_freq" in health_when(guard, lambda one: one.state == "lost").detail


def test_the_gain_settles_on_loud_air_at_a_12_bit_full_scale(noise, tmp_path, monkeypatch):
    monkeypatch.setattr("skysift.live.radios.reader._METER_S", 0.02)
    (fault := tmp_path / "fault").write_text("loud")
    with reading(f"bladerf,{noise},fault={fault},rate=2M", center_hz="2440M") as (_, blocks):
        gains_db = [block.gain_db for block in take(blocks, 60)]
    assert (gains_db[0], set(gains_db[30:])) == (40, {22})


def test_faults_are_told_and_the_radio_comes_back(noise, tmp_path, monkeypatch):
    monkeypatch.setattr("skysift.live.radios.reader._REOPEN_AFTER_S", 3.3)
    fault, log = tmp_path / "fault", tmp_path / "log"
    source = f"driver=skytest,{noise},fault={fault},log={log},buffer=0.5"
    with skysift.watch(source, sample_rate_hz="1M", center_hz="2.44G", gain_db=30, **LIVE) as guard:
        events = iter(guard)
        calm = health_when(events, bool)
        assert (calm.state, calm.duty) == ("ok", 1)
        fault.write_text("overflow")
        gapped = health_when(events, lambda one: one.gap_s > calm.gap_s + 0.04)
        assert (bool(gapped.warnings), gapped.duty < 1) == (True, True)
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
    assert [one for one in logged(log) if one[0] != "began"][-3:] == [("frequency", 2.44e9), ("gain", 30), ("close", 0)]


@pytest.mark.parametrize(("word", "why"), [("unplugged", "stopped sending"), ("crash", "crashed"), ("hung", "stopped")])
def test_a_radio_comes_back_though_its_driver_keeps_state_crashes_or_hangs(word, why, noise, tmp_path, monkeypatch):
    monkeypatch.setattr("skysift.live.radios.reader._REOPEN_AFTER_S", 1.0)
    monkeypatch.setattr(driver_process, "CLOSING_S", 0.2)
    fault = tmp_path / "fault"
    with reading(f"pluto,{noise},fault={fault}", center_hz="2440M") as (reader, blocks):
        before, steps = next(blocks), reader.blocks()
        fault.write_text(word)
        assert why in next(reader.lost for _ in steps if reader.lost)
        fault.unlink(missing_ok=True)
        after = next(filter(None, steps))
    assert (reader.lost, reader.reopen_count, after.run > before.run, reader.gap_s > 0.4) == (None, 1, True, True)


def test_a_driver_prints_nothing_among_the_events_and_does_not_outlive_the_watch(noise, tmp_path):
    fault, log = tmp_path / "fault", tmp_path / "log"
    fault.write_text("overflow")
    run = run_cli("record", f"hackrf,{noise},fault={fault},log={log}", "--center=2.44G", "--label=a", "--duration=0.2s",
                  cwd=tmp_path)  # fmt: skip
    assert (run.returncode, run.stdout[:5], logged(log)[-1], bool(logged(log, "lost"))) == (
        0,
        "Wrote",
        ("close", 0),
        True,
    )


def test_kept_blocks_are_not_overwritten_do_not_starve_the_radio_and_their_memory_comes_back(noise):
    def shared_bytes():
        return os.fstat(reader.radio._driver._shared).st_blocks * 512

    with reading("usrp,marks=1,rate=1M", center_hz="2440M") as (reader, blocks):
        kept = list(take_until(blocks, lambda block: block.sample_index > 1.5e6))  # more than the shared memory
        assert all((one.samples[:, 1] == (one.sample_index + np.arange(len(one.samples))) % 127).all() for one in kept)
        kept, held_bytes = None, shared_bytes()
        assert any(shared_bytes() < held_bytes / 2 for _ in blocks)
    assert reader.gap_count == 0


def test_two_radios_share_the_bands_and_say_what_is_left(noise):
    sources = [f"driver=skytest,{noise},highest={highest}" for highest in (5.8e9, 3.8e9)]
    with skysift.watch(*sources, sample_rate_hz="2M", **LIVE) as guard:
        healths = (one for one in guard if isinstance(one, HealthEvent))
        wide, low = next(healths), next(healths)
    assert (wide.watched_hz, low.watched_hz) == (((5150e6, 5250e6), (5645e6, 5800e6)), DRONE_BANDS_HZ[:1])
    assert wide.unwatched_hz == ((5800e6, 5945e6),)


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        ("driver=skytest", {"sample_rate_hz": "100M"}, "gives 61.44 MS/s"),
        ("driver=skytest", {"center_hz": "7G"}, "cannot tune to 7000 MHz"),
        ("driver=skytest", {"gain_db": 90}, "from 0 to 60 dB"),
        ("rtlsdr", {}, "can tune to none"),
        ("pluto", {"center_hz": "5.8G"}, "cannot tune to 5800 MHz; it reaches 325-3800"),
        ("lime", {"antenna": "RX2"}, "no antenna port RX2; choose one of LNAL, LNAH, LNAW"),
        ("usrp,time=gps", {}, "no GPS receiver"),
        ("hackrf,time=pps", {}, "no input for a pulse"),
        ("usrp,time=ntp", {}, "no source of time"),
        ("airspy", {}, "airspy module is not installed; run: sudo apt install soapysdr-module-airspy"),
        ("usrp,says=Could not find path for image: usrp_b200_fw.hex", {}, "image is missing.*uhd_images_downloader"),
        ("bladerf,says=FPGA bitstream file not found.", {}, "image is missing.*bladerf-fpga"),
        ("usrp,says=USB open failed: insufficient permissions.", {}, "no permission.*60-skysift.rules"),
    ],
)
def test_check_names_what_a_radio_lacks(noise, source, options, words):
    (result,) = skysift.check(f"{source},{noise}", **options)
    assert not result.ok
    assert re.search(words, result.detail)


def test_check_looks_at_the_usb_bus(noise, tmp_path, monkeypatch):
    monkeypatch.setattr(diagnosis, "_USB_DEVICES", tmp_path)
    monkeypatch.setattr(diagnosis, "_USB_NODES", tmp_path)

    def why():
        return skysift.check("bladerf,says=nothing useful")[0].detail

    assert "no bladeRF is plugged into USB" in why()
    (tmp_path / "1-2").mkdir()
    for name, text in {"idVendor": "2cf0", "idProduct": "5250", "busnum": 1, "devnum": 7, "speed": 480}.items():
        (tmp_path / "1-2" / name).write_text(f"{text}\n")
    assert f"no permission to open {tmp_path}/001/007" in why()
    (tmp_path / "001" / "007").mkdir(parents=True)
    assert "stop any other program" in why()
    with reading(f"bladerf,{noise}") as (reader, _):
        assert (reader.radio.sample_rate_hz, "USB 3 port" in reader.radio.warnings[0]) == (8e6, True)


def test_a_modified_pluto_reaches_every_band(noise):
    with reading(f"pluto,{noise},highest=6e9") as (reader, _):
        assert reader.watched_hz == list(DRONE_BANDS_HZ)


def test_the_udev_rules_give_the_service_every_radio():
    rules = (ROOT / "systemd/60-skysift.rules").read_text()
    granted = re.findall(r'idVendor}=="(\w+)", ATTR{idProduct}=="(\w+)", MODE="0660", GROUP="plugdev"', rules)
    assert {":".join(one) for one in granted} == {one for profile in PROFILES.values() for one in profile.usb_ids}
    assert "SupplementaryGroups=plugdev" in (ROOT / "systemd/skysift.service").read_text()


def test_a_recording_needs_a_centre_and_keeps_one_gain(noise, tmp_path):
    heard([Transmitter(Signal("ocusync", snr_db=12), 2.44e9)], 20e6, 2.44e9).tofile(tmp_path / "2440000")
    source = f"driver=skytest,{noise},sky={tmp_path},log={tmp_path / 'log'},buffer=2"
    with pytest.raises(SkysiftError, match="--center"):
        skysift.record(source, "hawk", folder=tmp_path)
    made = skysift.record(source, "hawk", folder=tmp_path, center_hz="2.44G", duration_s=0.1)
    assert (made.duration_s, made.warnings) == (0.1, ())
    assert [alert.link for alert in skysift.scan(made.path).alerts] == ["ocusync"]
    assert logged(tmp_path / "log", "gain") == [40]


@pytest.mark.parametrize("clock", ["gps", "pps", "free"])
def test_a_recording_has_its_place_its_channels_and_the_radios_time(clock, noise, tmp_path):
    (site := tmp_path / "site.toml").write_text(ARRAY_SITE)
    source = f"usrp,marks=1,rate=4M,log={tmp_path / 'log'},gps={site}" + f",time={clock}" * (clock != "gps")
    made = skysift.record(source, "hawk", folder=tmp_path, center_hz="2.44G", duration_s=0.02, site=site)
    metadata = json.loads(made.path.read_text())
    (start,), whole = metadata["captures"], metadata["global"]
    assert (whole["core:num_channels"], whole["skysift:clock"], made.duration_s) == (2, clock, 0.02)
    assert start["core:geolocation"] == {"type": "Point", "coordinates": [-0.25, 51.5, 70]}
    true_s = logged(tmp_path / "log", "began")[0] + start["core:global_index"] / 4e6
    error_s = datetime.fromisoformat(start["core:datetime"]).timestamp() - true_s
    assert abs(error_s) < (0.1 if clock == "free" else 3e-6)  # the log and `datetime` keep microseconds
    samples = np.fromfile(made.path.with_suffix(".sigmf-data"), np.int16).reshape(-1, 2, 2)
    assert (samples[:, :, 0] == [2440 % 127, 2441 % 127]).all()
    assert (samples[:, 1, 1] == (start["core:global_index"] + np.arange(len(samples))) % 127).all()


def test_gps_time_is_claimed_only_while_there_is_a_lock(noise, tmp_path, monkeypatch):
    monkeypatch.setattr(disciplined_time, "_LOOK_EVERY_S", 0.05)
    lock = tmp_path / "lock"
    with reading(f"usrp,marks=1,rate=1M,gps={lock}", center_hz="2440M") as (reader, blocks):
        free = next(blocks)
        assert (free.clock, "no lock" in reader.radio.warnings[0]) == ("free", True)
        lock.touch()
        *_, locked = take_until(blocks, lambda block: block.clock == "gps")
        assert (locked.run > free.run, reader.radio.warnings) == (True, ())
        assert abs(locked.time_ns / 1e9 - time.time()) < 3
        lock.unlink()
        *_, unlocked = take_until(blocks, lambda block: block.clock == "free")
    assert unlocked.time_ns - locked.time_ns == (unlocked.sample_index - locked.sample_index) * 1000


def test_a_radio_with_too_few_channels_opens_with_one_and_says_so(noise):
    with reading(f"hackrf,{noise}", channel_count=2) as (reader, blocks):
        assert (next(blocks).channels, "no bearings" in reader.radio.warnings[0]) == (None, True)


@pytest.mark.parametrize(("site", "options", "kept"), [(ARRAY_SITE, {}, [0, 1]), ("", {"channel": 1}, [1])])
def test_a_pipe_may_interleave_channels(site, options, kept, tmp_path):
    samples = np.random.default_rng(0).normal(0, 300, (50_000, 2, 2)).astype(np.int16)
    os.mkfifo(pipe := tmp_path / "pipe")
    (tmp_path / "site.toml").write_text(site)
    threading.Thread(target=pipe.write_bytes, args=[samples.tobytes()], daemon=True).start()
    options |= {"sample_rate_hz": "1M", "format": "cs16", "channels": 2, "site": tmp_path / "site.toml"}
    made = skysift.record(pipe, "hawk", folder=tmp_path, **options)
    assert made.path.with_suffix(".sigmf-data").read_bytes() == samples[:, kept].tobytes()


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


def test_check_fails_a_flight_that_can_never_be_allowed(tmp_path):
    (site := tmp_path / "site.toml").write_text(
        '[[allow]]\nname = "Survey"\nserial = "A1"\nend = 2020-01-01T00:00:00Z\n'
    )
    assert [(one.ok, "Survey" in one.detail) for one in skysift.check(site=site)] == [(True, False), (False, True)]
