"""DJI DroneID: published vectors, a real aircraft, and frames that must give nothing."""

import hashlib
from dataclasses import replace

import numpy as np
import pytest
from decoding import AIRCRAFT, as_identity, heard_from, heard_in
from support import dispatched, load_capture, noise, shifted

from skysift.core.bursts import Burst
from skysift.dsp.bits import bits_of, bytes_of
from skysift.dsp.tuner import resample
from skysift.links import droneid
from skysift.links.droneid import frame
from skysift.links.droneid.generate import modulate
from skysift.messages import dji

MAVIC = "drone/mavic-air-2.cf32"
SERIAL = "1WNBH3900201N1"
BLOCK = dji.framed(dji.encode(AIRCRAFT))
EXPECTED = dji.parse(dji.encode(AIRCRAFT), "ocusync")
START_S, DURATION_S = 6000 / frame.RATE_HZ, 9880 / frame.RATE_HZ


def received(samples, snr_db=20, seed=0):
    samples = np.pad(samples, 6000)
    return samples + noise(len(samples), seed) * np.float32(10 ** (-snr_db / 20) * (1024 / 601) ** 0.5)


def recognised(samples, *boxes):
    """A box is its start and duration as shares of the frame, and its offset and width."""
    bursts = [
        Burst(START_S + start * DURATION_S, share * DURATION_S, offset_hz, width_hz, 2.4e9, 10.0)
        for start, share, offset_hz, width_hz in boxes or [(0, 1, 0, 9e6)]
    ]
    return dispatched(samples, frame.RATE_HZ, bursts, "dji-droneid")


def test_published_vectors():
    assert bytes_of(frame.scrambler()[:64], "big").hex() == "d2e1de794fef0b70"
    assert (frame.BLOCK_CRC.of(b"123456789"), dji.CRC.of(b"123456789")) == (0xCDE703, 0x7109)
    block = frame.BLOCK_CRC.appended(bytes(range(173)))
    assert block[-3:].hex() == "b6a038"
    sent = frame.turbo_code().encode(bits_of(block, "big"))
    assert [hashlib.sha256(bytes_of(bits, "big")).hexdigest() for bits in (sent, sent ^ frame.scrambler())] == [
        "2a1cdb2ca6304982af40f019da93fd0170843171feb9aeb1def1025f8a6f9f06",
        "8a70e028f3fe6f2bda8cea2ae6b3ec239d41619a390a8fe633b3f2f119c4355a",
    ]


@pytest.mark.parametrize(("offset_hz", "mirrored"), [(0, False), (0, True), (22e6, False)])
def test_every_real_burst_decodes_even_the_cut_off_one(offset_hz, mirrored):
    samples, rate_hz = load_capture(MAVIC)
    heard = heard_in(shifted(samples.conj() if mirrored else samples, offset_hz, rate_hz), sample_rate_hz=rate_hz)
    assert [(one.serial, one.sequence) for one in heard] == [(SERIAL, number) for number in (None, 589, 591, 592)]
    assert (heard[1].model, heard[1].height_m, heard[1].airborne) == ("Mavic Air 2", 3.7, True)
    assert (heard[1].latitude, heard[1].longitude) == pytest.approx((51.44633, 7.26722), abs=5e-5)


def test_real_bursts_decode_at_0_db():
    samples, rate_hz = load_capture(MAVIC)
    strongest = np.mean(np.abs(samples[165465:197645]) ** 2)
    weakest = np.mean(np.abs(samples[128639:160819]) ** 2)
    for power, sequence in ((strongest, 591), (weakest, 589)):
        level = np.float32((power * rate_hz / frame.BANDWIDTH_HZ) ** 0.5)
        scans = [heard_in(samples + level * noise(len(samples), seed), sample_rate_hz=rate_hz) for seed in range(10)]
        assert sum(sequence in [one.sequence for one in heard] for heard in scans) >= 9
        assert {one.serial for heard in scans for one in heard} == {SERIAL}


@pytest.mark.parametrize("offset_hz", [0, 1.9e6])
def test_a_real_burst_at_a_rate_that_barely_holds_it(offset_hz):
    samples, rate_hz = load_capture(MAVIC)
    narrow = resample(shifted(samples[126000:163000], -2.007e6, rate_hz), rate_hz, 9.2e6)
    narrow = np.pad(shifted(narrow, offset_hz, 9.2e6), 12_000)
    heard = heard_in(narrow + np.float32(0.01) * noise(len(narrow)), sample_rate_hz=9.2e6)
    assert [one.sequence for one in heard] == [589]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("symbol_count", [8, 9])
def test_both_forms_through_multipath(symbol_count, seed):
    waveform = droneid.waveform(lambda time_s: AIRCRAFT, symbol_count=symbol_count)
    heard = heard_from("dji-droneid", waveform, rate_hz=25e6, duration_s=5e-3, snr_db=2, offset_hz=-6e6, seed=seed)
    assert list(map(as_identity, heard)) == [EXPECTED]


def test_an_encrypted_aircraft_is_known_by_its_tag():
    (heard,) = heard_from("dji-droneid", "encrypted", rate_hz=20e6, duration_s=5e-3)
    assert (heard.encrypted, heard.tag, heard.serial, heard.latitude) == (True, "00c0ffee", None, None)


def test_another_first_root():
    assert recognised(received(modulate(BLOCK, roots=(385, 147))))[0].identities == (EXPECTED,)


def test_another_second_root_is_no_droneid():
    assert recognised(received(modulate(BLOCK, roots=(600, 148))))[0].match is None


@pytest.mark.parametrize(
    "boxes",
    [
        [(0, 0.4, 0, 9e6), (0.42, 0.58, 0, 9e6)],
        [(0, 1, -2.8e6, 3.4e6), (0, 1, 2e6, 5e6)],
        [(0.1, 0.5, 0.3e6, 8e6), (-0.1, 1.2, 0, 9e6)],
    ],
)
def test_a_frame_in_two_boxes_gives_one_identity_and_its_true_edges(boxes):
    (whole,) = recognised(received(modulate(BLOCK), snr_db=5), *boxes)
    assert whole.identities == (EXPECTED,)
    assert (whole.start_s, whole.duration_s) == pytest.approx((START_S, DURATION_S), abs=0.3e-6)
    assert (whole.offset_hz, whole.frequency_hz - 2.4e9) == pytest.approx((0, 0), abs=1e3)


def test_two_frames_in_one_box():
    second = modulate(dji.framed(dji.encode(replace(AIRCRAFT, sequence=8))))
    (burst,) = recognised(received(np.concatenate([modulate(BLOCK), np.zeros(900, "F"), second])), (0, 2.09, 0, 9e6))
    assert [one.sequence for one in burst.identities] == [7, 8]


def test_a_loud_collision_with_two_symbols_is_survived():
    samples = modulate(BLOCK)
    samples[6700:8600] += 5 * noise(1900)
    assert recognised(received(samples))[0].identities == (EXPECTED,)


def test_the_evidence_says_which_stage_stopped():
    jammed = modulate(BLOCK)
    for first, end in ((1110, 3290), (4400, 5480), (6600, 9880)):
        jammed[first:end] = modulate(bytes(range(173)))[first:end].conj()
    cases = {
        "another signal crossed it": received(jammed),
        "only part of the frame": received(jammed)[:14_000],
        "failed its CRC-16": received(modulate(BLOCK[:20] + b"!" + BLOCK[21:])),
        "unknown type, 0x42": received(modulate(dji.framed(b"\x42" + bytes(60)))),
    }
    for cause, samples in cases.items():
        (burst,) = recognised(samples)
        assert (burst.link, burst.identities) == ("dji-droneid", ())
        assert cause in burst.undecoded


def test_below_its_threshold_a_frame_gives_the_truth_or_nothing():
    bursts = [recognised(received(modulate(BLOCK), snr_db=-3.1, seed=seed))[0] for seed in range(60)]
    assert {burst.identities for burst in bursts} == {(), (EXPECTED,)}
    assert any("dB is needed" in (burst.undecoded or "") for burst in bursts)
