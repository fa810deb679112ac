"""Bluetooth from IQ: what is named, what is not, and Remote ID in adverts."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from decoding import AIRCRAFT, as_identity, heard_from
from support import capture, load_capture

import skysift
from skysift.dsp import convolutional
from skysift.dsp.bits import bytes_of
from skysift.links import bluetooth
from skysift.links.bluetooth import adverts, classic, low_energy
from skysift.links.bluetooth.generate import send
from skysift.measure.iq_buffer import IqBuffer
from skysift.messages import ble

LONG_RANGE = ble.encode(replace(AIRCRAFT, transport="ble-long-range"))[0]


def named_count(source, **options):
    return skysift.scan(source, **options).summary.bursts_by_link.get("bluetooth", 0)


def test_known_sequences():
    assert classic.sync_word(0x9E8B33) == 0x4E7A2CCE331A3AE2  # the general inquiry code
    assert bytes_of(low_energy.whitening(64)[37]).hex() == "8dd257a13da766b0"
    coded_address = convolutional.encode(low_energy.ADDRESS_BITS, low_energy.GENERATORS)
    assert "".join(map(str, coded_address[:32])) == "00110101110100100111101001011011"


@pytest.mark.parametrize(("name", "expected"), [("ble.cf32", 1), ("ble-two-at-once.cf32", 2), ("zigbee.cf32", 0)])
def test_real_packets(name, expected):
    assert named_count(capture(f"ambient/{name}"), sample_rate_hz=10e6) == expected


def test_a_real_classic_packet_beside_the_mavic():
    assert named_count(capture("drone/mavic-air-2.cf32"), sample_rate_hz=50e6) >= 1


def test_a_real_advert_passes_its_crc_but_is_no_drone(monkeypatch):
    """It leaked into an LTE recording, mirrored, from channel 37."""
    samples, rate_hz = load_capture("ambient/lte-fdd-20mhz.cs8")
    ddc = IqBuffer.of(samples, rate_hz).ddc(4e6, 0.55e6, 8)
    start = adverts.find_start(ddc, 10.0e-3, 10.2e-3, 6.9e6, coded=False)
    assert start.mirrored
    assert adverts.read_legacy(ddc, start) is None
    monkeypatch.setattr(ble, "REMOTE_ID_MARK", bytes([0x42, 37]))  # this advert's header
    assert len(adverts.read_legacy(ddc, start)) == 39


@pytest.mark.parametrize(("variant", "least_share"), [("classic", 1), ("le", 0.85), ("le-2m", 0.5)])
def test_hopping_traffic_is_one_ambient_track(variant, least_share):
    scene = skysift.Scene([skysift.Signal("bluetooth", variant, snr_db=20, start_s=1e-3)], 12e6, 0.1, seed=1)
    (track,) = (one for one in skysift.scan(scene.recording()).tracks if one.link != "unknown")
    assert (track.link, track.kind) == ("bluetooth", "ambient")
    assert track.burst_count >= least_share * (len(scene.truth()) - 1)


@pytest.mark.parametrize(("repeats", "index"), [(1, 0.32), (2, 0.4), (4, 0.125), (4, 0.5)])
def test_a_controllers_fsk_is_not_bluetooth(repeats, index):
    """A toy's radio at 1 Mbit/s, and slower links with the same preamble."""

    def waveform(rng):
        for packet in count():
            bits = np.concatenate([np.arange(16) % 2, rng.integers(0, 2, 200)])
            yield send(packet * 2e-3, bits.repeat(repeats), index, hop=rng.random())

    assert not named_count(skysift.Scene([skysift.Signal("bluetooth", waveform, snr_db=20)], 12e6, 0.1).recording())


@pytest.mark.parametrize("mirrored", [False, True])
def test_legacy_adverts_with_the_centre_unknown(mirrored):
    waveform = bluetooth.waveform(lambda time_s: AIRCRAFT)
    heard = heard_from("bluetooth", waveform, rate_hz=8e6, duration_s=0.02, snr_db=16, offset_hz=2e6, mirrored=mirrored)
    assert list(map(as_identity, heard)) == [ble.parse(advert) for advert in ble.encode(AIRCRAFT)]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize(("spread", "snr_db", "channel"), [(4, 3, 0), (4, 30, 36), (1, 14, 12)])
def test_long_range(spread, snr_db, channel, mirrored):
    def waveform(rng):
        yield send(0.0, low_energy.coded_symbols(LONG_RANGE, channel, spread))

    heard = heard_from(
        "bluetooth", waveform, rate_hz=8e6, duration_s=0.034, snr_db=snr_db, offset_hz=1e6, mirrored=mirrored
    )
    assert list(map(as_identity, heard)) == [ble.parse(LONG_RANGE)]


@pytest.mark.parametrize("start_ms", range(48, 68, 2))
def test_the_longest_advert_is_read_once_wherever_a_chunk_ends(start_ms):
    padded = bytes([LONG_RANGE[0], 255]) + LONG_RANGE[2:].ljust(255, b"\0")

    def waveform(rng):
        yield send(start_ms * 1e-3, low_energy.coded_symbols(padded, 5))

    heard = heard_from("bluetooth", waveform, rate_hz=8e6, duration_s=0.11, offset_hz=1e6, seed=start_ms)
    assert [one.serial for one in heard] == [AIRCRAFT.serial]
