"""wfb-ng, OpenHD and RubyFPV from samples, and the 802.11n receiver under them."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import capture, noise

import skysift
from skysift import Scene, Signal
from skysift.core.box_array import BoxArray
from skysift.core.bursts import Box
from skysift.core.identity import Identity
from skysift.links.wifi.broadcast_search import BroadcastSearch
from skysift.links.wifi.frames import ordinary_frames, walk
from skysift.links.wifi.generate import lookalike_traffic, send, send_ht
from skysift.links.wifi.generate_broadcast import transmit
from skysift.links.wifi.ht import HtSignal
from skysift.links.wifi.openings import HEADER_BITS, descrambled, sender_of
from skysift.links.wifi.soft_bits import read_content, read_soft_bits
from skysift.measure.iq_buffer import IqBuffer
from skysift.messages import wifi_broadcast
from skysift.simulate.receiver import LOW_COST

CENTER_HZ = 5805e6
WFB = Identity(protocol="wfb-ng", transport="wifi", address="57:42:0A:0B:0C:00", model="wfb-ng or OpenIPC")


def scan(*signals, duration_s=0.1, rate_hz=25e6, seed=0, **scene):
    return skysift.scan(Scene(signals, rate_hz, duration_s, CENTER_HZ, "cs8", seed, **scene).recording())


def found(result):
    return sorted((track.link, track.kind) for track in result.tracks if track.kind in ("drone", "controller"))


def received(sent, snr_db=40, seed=0):
    """The buffer, and the frame that a walk finds in it."""
    samples = np.pad(sent.samples, 1000)
    iq = IqBuffer.of(samples + np.float32(10 ** (-snr_db / 20)) * noise(len(samples), seed), 20e6)
    walk(iq, BoxArray.of([Box(50e-6, sent.duration_s, 0.0, 17e6, None, snr_db)]), 20e6)
    (frame,) = ordinary_frames(iq)
    return iq, frame


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("wifi-n-short-guard.cs16", {(0, True): 9}),
        ("wifi-n-6.5mbps.cs16", {(0, False): 5}),
        ("wifi-n-26mbps.cs16", {(3, False): 5}),
    ],
)
def test_real_802_11n_frames_of_one_stream_pass_their_checksum(name, counts, monkeypatch):
    """The first capture's count is its manifest's. Every HT-SIG must pass its own check too."""
    read, observe = Counter(), BroadcastSearch.observe

    def reading_all(self, iq, bursts):
        for frame in (one for one in ordinary_frames(iq) if one["is_ht"]):
            signal = read_soft_bits(iq, frame, HEADER_BITS).signal
            if signal.scheme:
                assert len(read_content(iq, frame)) == signal.length - 4
                read[signal.mcs, signal.has_short_prefix] += 1
        return observe(self, iq, bursts)

    monkeypatch.setattr(BroadcastSearch, "observe", reading_all)
    result = skysift.scan(capture(f"ambient/{name}"), sample_rate_hz=20e6, center_hz=CENTER_HZ)
    assert (read, result.alerts) == (counts, [])


@given(
    mcs=st.integers(0, 7), has_stbc=st.booleans(), is_short=st.booleans(), content=st.binary(min_size=24, max_size=200)
)
def test_any_802_11n_frame_comes_back(mcs, has_stbc, is_short, content):
    signal = HtSignal(mcs, len(content) + 4, has_stbc=has_stbc, has_short_prefix=is_short)
    iq, frame = received(sent := send_ht(np.random.default_rng(0), content, signal))
    assert (read_soft_bits(iq, frame).signal, read_content(iq, frame)) == (signal, content)
    assert frame["end_s"] - frame["start_s"] == pytest.approx(sent.duration_s + 1.9e-6, abs=2e-6)


@given(place=st.integers(0, 41))
def test_a_wrong_bit_spoils_the_802_11n_header(place):
    bits = HtSignal(1, 1500, has_ldpc=True).bits()
    bits[place] ^= 1
    assert HtSignal.read(bits) is None


@pytest.mark.parametrize("has_ldpc", [False, True])
def test_frames_too_weak_alone_add_up_to_the_right_sender(has_ldpc):
    rng, headers = np.random.default_rng(0), []
    for number in range(24):
        frame = wifi_broadcast.encode(replace(WFB, sequence=number), bytes(60))
        iq, heard = received(send_ht(rng, frame, HtSignal(4, 0, has_ldpc=has_ldpc)), snr_db=5, seed=number)
        headers.append(descrambled(read_soft_bits(iq, heard, HEADER_BITS).ratios))
    headers = [one for one in headers if one is not None]
    assert {sender_of(one, is_video=False) for one in headers} <= {None, replace(WFB, address=None)}
    assert sender_of(sum(headers), is_video=False) == WFB


def test_an_access_points_broadcast_opens_alike_and_is_no_link():
    frame = bytes.fromhex("08020000ffffffffffff020000000001020000000101") + bytes(40)
    iq, heard = received(send(np.random.default_rng(0), frame, 12))
    assert sender_of(100 * descrambled(read_soft_bits(iq, heard, HEADER_BITS).ratios), is_video=True) is None


@pytest.mark.parametrize(
    ("link", "variant"), [("wfb-ng", "default"), ("wfb-ng", "openipc"), ("openhd", "default"), ("rubyfpv", "g")]
)
def test_video_at_5_db_through_the_faulty_receiver_is_one_track_and_one_alert(link, variant):
    result = scan(Signal(link, variant, 1e6, 5), duration_s=0.3, speed_m_s=10, receiver=LOW_COST)
    assert (found(result), len(result.alerts)) == ([(link, "drone")], 1)
    assert {one.channel_hz for one in result.identities} == {CENTER_HZ + 1e6}
    assert len(result.identities) <= 2


@pytest.mark.parametrize("link", ["wfb-ng", "openhd", "rubyfpv"])
def test_the_aircraft_is_told_from_its_ground_station(link):
    def light_video(rng):
        return (one for one in transmit(rng, link, mcs=[2]) if one.start_s % 0.02 < 0.005)

    result = scan(
        Signal(link, light_video, snr_db=14), Signal(link, "ground", snr_db=24, start_s=0.008), duration_s=0.2
    )
    assert found(result) == [(link, "controller"), (link, "drone")]


def test_two_aircraft_on_two_channels_are_two_tracks():
    result = scan(
        *(Signal("openhd", offset_hz=offset_hz) for offset_hz in (-10e6, 10e6)), rate_hz=46.08e6, duration_s=0.06
    )
    assert found(result) == [("openhd", "drone")] * 2


def test_a_few_frames_a_second_are_enough():
    def seldom(rng):
        return (
            replace(one, start_s=0.25 * n) for n, one in enumerate(transmit(rng, "wfb-ng", mcs=[1], stbc_and_ldpc=True))
        )

    assert found(scan(Signal("wfb-ng", seldom, start_s=0.01), duration_s=0.6, rate_hz=20e6)) == [("wfb-ng", "drone")]


def test_a_link_that_never_pauses():
    def flat_out(rng):
        start_s = 0.0
        for one in transmit(rng, "wfb-ng", mcs=[1], stbc_and_ldpc=True):
            yield replace(one, start_s=start_s)
            start_s += one.duration_s + 34e-6

    assert found(scan(Signal("wfb-ng", flat_out, snr_db=10), duration_s=0.15)) == [("wfb-ng", "drone")]


def test_a_link_is_found_in_a_busy_networks_channel_and_leaves_it_its_frames():
    result = scan(Signal("wifi", "g-busy", snr_db=20), Signal("wfb-ng", snr_db=14, start_s=0.05), duration_s=0.35)
    assert found(result) == [("wfb-ng", "drone")]
    assert result.summary.bursts_by_link["wifi"] > result.summary.bursts_by_link["wfb-ng"] / 2


def test_rubys_telemetry_places_it():
    (track,) = scan(Signal("rubyfpv", "g", snr_db=25, start_s=1e-3)).drones
    assert (track.latitude, track.longitude, track.height_m) == pytest.approx((30.001, -40, 50), abs=1e-4)


def test_a_mirrored_spectrum_with_no_centre():
    samples = Scene([Signal("wfb-ng", offset_hz=2e6)], 25e6, 0.05).samples()
    assert found(skysift.scan(samples.conj(), sample_rate_hz=25e6)) == [("wfb-ng", "drone")]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("is_40_mhz", [False, True])
def test_ordinary_traffic_that_looks_alike_raises_no_alert(is_40_mhz, seed):
    signal = Signal("wifi", partial(lookalike_traffic, is_40_mhz=is_40_mhz), 9e6 * is_40_mhz, snr_db=3 + 4 * seed)
    assert not scan(signal, seed=seed).alerts
