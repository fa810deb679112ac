"""802.11 frames from IQ. The counts for real captures come from their manifest."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from decoding import AIRCRAFT, as_identity, heard_from, heard_in
from hypothesis import given
from hypothesis import strategies as st
from support import capture, dispatched, load_capture, manifest, noise, shifted

import skysift
from skysift import Scene, Signal
from skysift.core.box_array import BoxArray
from skysift.core.bursts import Box, Burst
from skysift.dsp.bits import bytes_of
from skysift.dsp.tuner import fill_phasors, resample
from skysift.links import wifi as link
from skysift.links.link import Transmission
from skysift.links.wifi import dsss, frames
from skysift.links.wifi.generate import data_frame, send
from skysift.links.wifi.vector_kernels import block_correlation, symbol_fft
from skysift.measure.ddc import downconvert
from skysift.measure.iq_buffer import IqBuffer
from skysift.messages import wifi
from skysift.messages.makers import load_makers
from skysift.simulate.receiver import LOW_COST

BEACON = wifi.encode(AIRCRAFT)
EXPECTED = wifi.parse(BEACON, load_makers())
ACK, BLOCK_ACK, QOS_DATA = 0xD4, 0x94, 0x88


@pytest.fixture
def parsed(monkeypatch):
    """The frames that a scan reads in full and finds sound."""
    sound = []
    monkeypatch.setattr(wifi, "parse", lambda frame, makers: sound.append(frame))
    return sound


def at_20_ms_s(sent):
    return resample(sent.samples, sent.sample_rate_hz, 20e6)


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("ambient/wifi-a-6mbps.cs16", {QOS_DATA: 10, ACK: 10}),
        ("ambient/wifi-n-short-guard.cs16", {BLOCK_ACK: 8}),
        ("drone/mavic-air.wav", {ACK: 1}),
        ("drone/fimi-x8.wav", {QOS_DATA: 7}),
    ],
)
def test_every_legacy_frame_in_a_real_capture_passes_its_checksum_once(name, counts, parsed, monkeypatch):
    monkeypatch.setattr(frames, "IDENTIFYING_KINDS", np.ones(256, bool))
    monkeypatch.setattr(frames, "SHORTEST_NAMING_BYTES", 0)
    # A rate that is typed for narrow Wi-Fi would have its frames read again at others.
    skysift.scan(capture(name), sample_rate_hz=None if name.endswith(".wav") else manifest(name)["sample_rate_hz"])
    assert Counter(frame[0] for frame in parsed) == counts


def test_data_is_never_read_past_its_first_bytes(parsed):
    skysift.scan(capture("ambient/wifi-a-6mbps.cs16"), sample_rate_hz=20e6)
    assert not parsed


def test_matlabs_beacon_is_a_drone_only_if_the_users_table_says_so(tmp_path):
    path = capture("ambient/wifi-beacon-generated.cf32")
    assert "NONHT" not in repr(skysift.scan(path, sample_rate_hz=20e6, bursts=True).events)
    (tmp_path / "makers.toml").write_text('[[device]]\nmaker = "Acme"\nnames = ["80211_*"]')
    (heard,) = heard_in(path, sample_rate_hz=20e6, makers=tmp_path / "makers.toml")
    assert (heard.network_name, heard.address) == ("80211_NONHT_BEACON_EXAMPLE", "00:16:EA:12:34:56")


def test_a_real_802_11b_header():
    """The Mavic's recording ends in the first 215 µs of a probe response at 1 Mbit/s."""
    samples, rate_hz = load_capture("drone/mavic-air-2.cf32")
    ddc = IqBuffer.of(samples, rate_hz).ddc(20e6, 16e6, 16)
    found, start, apart_hz = dsss.find_code(downconvert(ddc, 4.296e-3, 11.2e6, dsss.SEARCH_SAMPLES))
    assert found
    end, bits, _ = dsss.read_dsss(downconvert(ddc, 4.296e-3 + start / 20e6, 11.2e6 + apart_hz, 4200))
    assert bytes_of(bits)[:2] == bytes([wifi.PROBE_RESPONSE, 0])
    assert end / dsss.SYMBOL == pytest.approx(187 + 8 * 195, abs=2)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize(
    ("rate_mbps", "clock_hz", "snr_db"),
    [(1, 20e6, 4), (2, 20e6, 8), (6, 20e6, 8), (6, 10e6, 10), (6, 5e6, 10)]
    + [(rate, 20e6, 30) for rate in (9, 12, 18, 24, 36, 48, 54)],
)
def test_beacons_at_every_rate_and_clock(rate_mbps, clock_hz, snr_db, mirrored):
    waveform = link.waveform(lambda time_s: AIRCRAFT, rate_mbps=rate_mbps, clock_hz=clock_hz)
    heard = heard_from("wifi", waveform, rate_hz=30e6, duration_s=7e-3, snr_db=snr_db, offset_hz=3e6, mirrored=mirrored)
    assert list(map(as_identity, heard)) == [EXPECTED]


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_short_preamble(mirrored):
    def waveform(rng):
        yield send(rng, BEACON, 2, short_preamble=True)

    heard = heard_from("wifi", waveform, rate_hz=25e6, duration_s=5e-3, mirrored=mirrored)
    assert list(map(as_identity, heard)) == [EXPECTED]


@pytest.mark.parametrize(
    ("variant", "expected"),
    [
        ("remote-id-nan", ("remote-id", "wifi-nan", None)),
        ("tello", ("wifi-name", "wifi", "Tello")),
        ("remote-id-fr", ("remote-id-fr", "wifi-beacon", None)),
        ("remote-id-cn", ("remote-id-cn", "wifi-beacon", None)),
    ],
)
def test_named_variants(variant, expected):
    (heard,) = heard_from("wifi", variant, rate_hz=25e6, duration_s=5e-3)
    assert (heard.protocol, heard.transport, heard.model) == expected


def test_a_malformed_element_makes_a_track_and_is_counted():
    def waveform(rng):
        yield send(rng, BEACON[:-3], 6)

    result = skysift.scan(skysift.Scene([skysift.Signal("wifi", waveform, start_s=1e-3)], 25e6, 5e-3).recording())
    assert [one.serial for one in result.drones] == [AIRCRAFT.serial]
    assert [text[:12] for text in result.summary.skipped] == ["1 Remote ID "]


@pytest.mark.parametrize("apart_hz", [100e3, -230e3, 5e6])
def test_a_beacon_is_read_beside_a_known_network_whatever_its_crystal_or_channel(apart_hz):
    rng = np.random.default_rng(0)
    sent = [data_frame(rng, 100e-6, rate_mbps=24) for _ in range(4)] + [send(rng, BEACON, 24)]
    parts = [np.pad(resample(one.samples, 20e6, 40e6), 8000) for one in sent]
    samples = np.pad(np.concatenate([*parts[:-1], shifted(parts[-1], apart_hz, 40e6)]), 100_000)
    heard = heard_in(samples + np.float32(0.1) * noise(len(samples)), sample_rate_hz=40e6)
    assert list(map(as_identity, heard)) == [EXPECTED]


@pytest.mark.parametrize("offset_hz", [-4e6, 2e6, 4e6])
def test_beacons_are_read_where_the_bands_edge_cuts_their_channel(offset_hz):
    """A sweep at 20 MS/s leaves a channel up to 3.75 MHz from its centre."""
    beacons = Signal("wifi", link.waveform(lambda time_s: AIRCRAFT, period_s=4e-3), offset_hz, 12, 1e-3)
    assert len(skysift.scan(Scene([beacons], 20e6, 0.04, receiver=LOW_COST).recording()).identities) == 10


def test_a_frame_that_lost_its_preamble_is_named_on_a_known_channel_and_noise_is_not():
    rng = np.random.default_rng(0)
    whole, headless = (data_frame(rng, 200e-6, rate_mbps=24).samples for _ in range(2))
    samples = np.concatenate([np.pad(one, 2000) for one in (whole, headless[400:], noise(4000, seed=1))])
    boxes = BoxArray.of(Box(start_s, 180e-6, 0.0, 16e6, None, 20.0) for start_s in (100e-6, 500e-6, 880e-6))
    iq = IqBuffer.of(samples + np.float32(0.1) * noise(len(samples)), 20e6)
    assert frames.walk(iq, boxes, 20e6).signs.tolist() == [frames.PREAMBLE, frames.PREFIX, frames.NOTHING]


@pytest.mark.parametrize("apart_hz", [-2.9e6, 2.7e6, 3.0e6])
def test_a_box_beside_a_narrow_sender_does_not_place_it_a_clock_away(apart_hz):
    sent = at_20_ms_s(data_frame(np.random.default_rng(0), 800e-6, rate_mbps=24, clock_hz=5e6))
    samples = shifted(np.pad(sent, 2000), apart_hz, 20e6)
    iq = IqBuffer.of(samples + np.float32(0.1) * noise(len(samples)), 20e6)
    assert frames.walk(iq, BoxArray.of([Box(100e-6, 800e-6, 0.0, 4e6, None, 20.0)]), 5e6).signs == [frames.NOTHING]


def test_djis_beacon_on_a_narrow_channel():
    waveform = link.waveform(lambda time_s: replace(AIRCRAFT, protocol="dji-droneid"), clock_hz=5e6)
    (heard,) = heard_from("wifi-narrow", waveform, rate_hz=10e6, duration_s=6e-3)
    assert (heard.protocol, heard.serial, heard.model) == ("dji-droneid", AIRCRAFT.serial, "Mavic Air 2")


@pytest.mark.parametrize("rate_mbps", [1, 6])
def test_a_long_frame_between_crystals_80_ppm_apart(rate_mbps):
    sent = send(np.random.default_rng(0), BEACON + 3 * (b"\xdd\xc8" + bytes(200)), rate_mbps)
    samples = np.pad(shifted(resample(sent.samples, sent.sample_rate_hz * (1 + 80e-6), 25e6), 195e3, 25e6), 200_000)
    heard = heard_in(samples + np.float32(0.1) * noise(len(samples)), sample_rate_hz=25e6)
    assert list(map(as_identity, heard)) == [EXPECTED]


def test_overlapping_boxes_of_many_frames_give_each_frame_once():
    rng = np.random.default_rng(0)
    beacons = [send(rng, wifi.encode(replace(AIRCRAFT, sequence=n)), rate) for n, rate in enumerate((6, 1, 24, 2))]
    sent = [one for beacon in beacons for one in (data_frame(rng, 200e-6, rate_mbps=54), beacon)]
    samples = np.concatenate([np.pad(at_20_ms_s(one), (200, 0)) for one in sent])
    samples = np.pad(samples, (0, 2000)) + np.float32(0.05) * noise(len(samples) + 2000)
    duration_s = (len(samples) - 2200) / 20e6
    bursts = [Burst(10e-6, duration_s, offset_hz, 10e6, None, 20.0) for offset_hz in (-3e6, 3e6)]
    bursts = dispatched(samples, 20e6, bursts, "wifi")
    assert [[one.sequence for one in burst.identities] for burst in bursts] == [[0, 1, 2, 3], []]
    assert {burst.match.kind for burst in bursts} == {"ambient"}


def test_a_frame_in_two_boxes_is_read_once():
    sent = data_frame(np.random.default_rng(0), 200e-6, rate_mbps=24)
    iq = IqBuffer.of(np.pad(sent.samples, 2000) + np.float32(0.1) * noise(len(sent.samples) + 4000), 20e6)
    boxes = BoxArray.of(
        Box(100e-6, 200e-6, offset_hz, 8e6, None, snr_db) for offset_hz, snr_db in ((-4e6, 9), (4e6, 20))
    )
    for _ in range(2):
        assert frames.walk(iq, boxes, 20e6).signs.tolist() == [frames.PREAMBLE] * 2
    assert len(frames.ordinary_frames(iq)) == 1


@pytest.mark.parametrize(
    ("content", "duration_s", "link"),
    [(bytes(150), 250e-6, "wifi"), (bytes(150), 1e-3, "unknown"), (BEACON, 1e-3, "wifi")],
)
def test_a_crossed_box_is_wifi_only_if_frames_fill_it_or_name_a_drone(content, duration_s, link):
    samples = np.pad(send(np.random.default_rng(0), content, 6).samples, (2000, 20_000))
    box = Burst(100e-6, duration_s, 0.0, 16e6, None, 20.0, crossed=True)
    (burst,) = dispatched(samples + np.float32(0.1) * noise(len(samples)), 20e6, [box], "wifi")
    assert (burst.link, burst.identities) == (link, (EXPECTED,) * (content == BEACON))


@pytest.mark.parametrize("rate_mbps", [1, 6])
def test_a_frame_that_fails_its_checksum_says_nothing(rate_mbps):
    def waveform(rng):
        sent = send(rng, BEACON, rate_mbps)
        sent.samples[-len(sent.samples) // 8 :] = sent.samples[-len(sent.samples) // 8 :][::-1].copy()
        yield Transmission(0.0, sent.samples, sent.sample_rate_hz, sent.bandwidth_hz)

    assert not heard_from("wifi", waveform, rate_hz=25e6, duration_s=5e-3)


@given(count=st.integers(0, 700), lag=st.integers(1, 64))
def test_block_correlation_is_that_of_each_short_period(count, lag):
    samples, size = noise(count), max(0, count - lag) // 16 * 16
    early, late = samples[:size].reshape(-1, 16), samples[lag : lag + size].reshape(-1, 16)
    expected = 2 * (late * early.conj()).sum(axis=1) / (np.abs(early) ** 2 + np.abs(late) ** 2).sum(axis=1)
    np.testing.assert_allclose(block_correlation(samples, lag), expected, atol=1e-5)


@given(phase_step=st.floats(-3, 3))
def test_a_symbols_transform_is_numpys(phase_step):
    samples, phasors, spectrum = noise(64), np.empty(128, np.float32), np.empty(64, np.complex64)
    fill_phasors(phase_step, phasors[:64], phasors[64:])
    symbol_fft(samples, phasors, spectrum)
    np.testing.assert_allclose(spectrum, np.fft.fft(samples * np.exp(1j * phase_step * np.arange(64))), atol=1e-4)
