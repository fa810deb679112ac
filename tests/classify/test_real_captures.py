"""Recordings of real radios. The expected values come from the captures' manifest."""

import numpy as np
import pytest
from support import capture, load_capture, manifest, shifted

import skysift

WIFI = ["wifi-a-6mbps.cs16", "wifi-n-short-guard.cs16", "wifi-n-6.5mbps.cs16", "wifi-n-26mbps.cs16"]
WIFI += ["wifi-beacon-generated.cf32"]
CELLULAR = ["lte-fdd-20mhz.cs8", "lte-fdd-10mhz.cs8", "lte-and-gsm.cs8", "lte-tdd-2360mhz.cs8"]
CELLULAR += ["c-v2x-modem.cf32", "c-v2x-instrument.cf32"]
OTHERS = [
    "ble.cf32",
    "ble-two-at-once.cf32",
    "zigbee.cf32",
    "lora.cs8",
    "z-wave.cf32",
    "noise-with-spurs.cf32",
]
OTHERS += ["nr-uplink-1mhz.cf32", "nr-sync-block.cf32", "nr-uplink-30khz.cf32"]
MAVIC_BURSTS = [
    ("ocusync-control", 3359, 2.517e6),
    ("ocusync-control", 34434, -7.483e6),
    ("dji-droneid", 93010, 2.007e6),
    ("dji-droneid", 128639, 2.007e6),
    ("dji-droneid", 165465, -12.470e6),
    ("dji-droneid", 201090, -12.470e6),
]


def dji_bursts(result):
    return [burst for burst in result.bursts if burst.kind in ("drone", "controller")]


def test_every_mavic_air_2_burst_is_named_placed_and_measured():
    result = skysift.scan(capture("drone/mavic-air-2.cf32"), sample_rate_hz="50M", bursts=True)
    for burst, (link, first_sample, offset_hz) in zip(dji_bursts(result), MAVIC_BURSTS, strict=True):
        assert burst.link == link
        assert burst.start_s == pytest.approx(first_sample / 50e6, abs=10e-6)
        assert burst.offset_hz == pytest.approx(offset_hz, abs=100e3)
        assert burst.bandwidth_hz == pytest.approx(9.015e6 if link == "dji-droneid" else 1.095e6, rel=0.05)
        assert burst.useful_symbol_s == pytest.approx(1 / 15e3, rel=0.005)
        assert burst.total_symbol_s == pytest.approx(1096 / 15.36e6, rel=0.005)
    assert [track.link for track in result.drones] == ["dji-droneid"]
    assert [alert.link for alert in result.alerts if alert.kind == "drone"] == ["dji-droneid"]


def test_an_fm_sweep_is_not_ofdm():
    result = skysift.scan(capture("drone/mavic-air-2.cf32"), sample_rate_hz="50M", bursts=True)
    sweeps = [burst for burst in result.bursts if burst.start_s < 1.8e-3 and burst.bandwidth_hz > 5e6]
    assert sweeps
    assert {(burst.link, burst.useful_symbol_s) for burst in sweeps} == {("unknown", None)}


@pytest.mark.parametrize("gain", [1e-6, 1e5])
@pytest.mark.parametrize(("offset_hz", "mirrored"), [(0, True), (22e6, False), (-11.3e6, False)])
def test_mavic_air_2_at_any_gain_and_offset(gain, offset_hz, mirrored):
    samples, rate_hz = load_capture("drone/mavic-air-2.cf32")
    samples = shifted(np.conj(samples) if mirrored else samples, offset_hz, rate_hz) * np.float32(gain)
    result = skysift.scan(samples, sample_rate_hz=rate_hz, bursts=True)
    assert [burst.link for burst in dji_bursts(result)] == [link for link, _, _ in MAVIC_BURSTS]


@pytest.mark.parametrize(("name", "width_hz"), [("mavic-air.wav", 4.1e6), ("fimi-x8.wav", 8.3e6)])
def test_narrow_wifi_drones(name, width_hz):
    result = skysift.scan(capture(f"drone/{name}"))
    assert [(track.link, track.kind) for track in result.tracks] == [("wifi-narrow", "drone")]
    assert result.tracks[0].bandwidth_hz == pytest.approx(width_hz, rel=0.1)
    assert len(result.alerts) == 1


def test_10_mhz_wifi_in_the_vehicle_band_is_ambient():
    result = skysift.scan(capture("drone/fimi-x8.wav"), center_hz="5.89G")
    assert [(track.link, track.kind) for track in result.tracks] == [("wifi-narrow", "ambient")]
    assert not result.alerts


@pytest.mark.parametrize("with_center", [True, False])
@pytest.mark.parametrize("name", WIFI + CELLULAR + OTHERS)
def test_ambient_is_named_and_raises_no_alert(name, with_center):
    entry = manifest(f"ambient/{name}")
    center_hz = entry.get("center_hz") if with_center else None
    result = skysift.scan(capture(entry["file"]), sample_rate_hz=entry["sample_rate_hz"], center_hz=center_hz)
    assert not result.alerts
    named = {track.link for track in result.tracks} - {"unknown"}
    if name == "lte-fdd-20mhz.cs8":  # one Bluetooth advert, with its access address, leaked into the receiver
        named -= {"bluetooth"}
    assert named <= {entry.get("link", "cellular")}
    assert named or name in OTHERS


def test_unknown_ofdm_gets_its_numbers():
    tracks = skysift.scan(capture("ambient/nr-uplink-30khz.cf32"), sample_rate_hz=46.08e6).tracks
    track = max(tracks, key=lambda track: track.snr_db)
    assert track.link == "unknown"
    assert track.useful_symbol_s == pytest.approx(1 / 30e3, rel=0.005)
    assert track.cyclic_prefix_s == pytest.approx(2.34e-6, rel=0.1)
