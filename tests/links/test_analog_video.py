"""FM video is known by its sync pulses."""

from dataclasses import replace

import numpy as np
import pytest
from support import dispatched, load_capture, noise, shifted

import skysift
from skysift import Scene, Signal
from skysift.core.bands import PRESET_BANDS_HZ, inside
from skysift.core.bursts import Box
from skysift.links.analog_video.standard import CHANNELS, channels_at


@pytest.mark.parametrize(
    ("variant", "rate_hz", "offset_hz", "snr_db"),
    [("pal", 40e6, 8e6, 8), ("ntsc", 40e6, -12e6, 35), ("ntsc", 20e6, 0, 8), ("pal", 8e6, 0, 20)],
)
def test_video_makes_one_drone_with_its_standard_and_channel(variant, rate_hz, offset_hz, snr_db):
    scene = Scene([Signal("analog-video", variant, offset_hz, snr_db)], rate_hz, 0.08, 5658e6 - offset_hz, "cs8")
    result = skysift.scan(scene.recording())
    (drone,) = result.drones
    assert variant.upper() in drone.evidence[0]
    assert drone.evidence[1] == "It is on FPV channel R1 (5658 MHz)"
    assert len(result.alerts) == 1


def test_two_pilots_on_neighbouring_channels():
    signals = [Signal("analog-video", "pal", -10e6, 25), Signal("analog-video", "ntsc", 10e6, 15)]
    drones = skysift.scan(Scene(signals, 40e6, 0.08, 5750e6).recording()).drones
    assert sorted(drone.evidence[1][21:23] for drone in drones) == ["F1", "F2"]


def line(*corners):
    """One line's levels, in depths of a sync pulse, through (microsecond, level) corners."""
    return np.interp(np.arange(1280) / 20, *zip(*corners, strict=True))


@pytest.mark.parametrize(
    ("levels", "is_video"),
    [
        (line((0, 0), (4.7, 0), (4.9, 1), (10, 1), (11, 2), (62, 2), (62.2, 1), (63.9, 1), (64, 0)), True),
        (line((0, 0), (64, 3)), False),  # a sweep
        (line((0, 0), (2.5, 0), (9, 1), (10, 1), (11, 2), (62, 2), (62.2, 1), (63.9, 1), (64, 0)), False),  # no edge
        (line((0, -0.8), (4.7, 0.8), (4.9, 1), (10, 1), (11, 2), (62, 2), (62.2, 1), (63.9, 1)), False),  # no flat tip
        (line((0, 0), (4.7, 0), (4.9, 1), (10, 1), (11, 2.5), (63.9, 2.5), (64, 0)), False),  # no front porch
        (line((0, 0), (4.7, 0), (4.9, 1), (29, 1), (30, 0.2), (33, 0.2), (34, 1), (63.9, 1)), False),  # a second dip
    ],
)
def test_only_a_line_with_every_part_of_a_sync_pulse_is_video(levels, is_video):
    samples = np.exp(2j * np.pi * np.cumsum(np.tile(levels - 1, 100)) * 1.3e6 / 20e6) + noise(128_000) / 10
    (burst,) = dispatched(samples, 20e6, [Box(0, 6.4e-3, 0, 6e6, None, 20.0)], "analog-video")
    assert (burst.link == "analog-video") == is_video


@pytest.mark.parametrize("seed", [2415, 3044, 3112])
def test_video_with_a_notch_on_its_sync(seed):
    samples = Scene([Signal("analog-video", snr_db=20)], 20e6, 6e-3, seed=seed).samples()
    assert dispatched(samples, 20e6, [Box(0, 6e-3, 0, 6e6, None, 20.0)], "analog-video")[0].link == "analog-video"


def test_a_loud_burst_a_pulse_shorter_than_a_line_makes_no_video_of_a_carrier():
    samples = 1 + noise(120_000) / 10
    samples[60_000:61_186] *= 100
    assert dispatched(samples, 20e6, [Box(0, 6e-3, 0, 1e6, None, 20.0)], "analog-video")[0].link == "unknown"


def test_channels_that_are_too_close_to_tell_apart_are_all_given():
    assert channels_at(5880.3e6) == ["F8 (5880 MHz)", "R7 (5880 MHz)"]
    assert channels_at(5732.2e6) == ["R3 (5732 MHz)", "B1 (5733 MHz)"]
    assert channels_at(2440e6) == []


@pytest.mark.parametrize(
    ("frequency_hz", "names"),
    [
        (1258.8e6, ["1.2 GHz B5 (1258 MHz)"]),
        (1280e6, ["1.2 GHz A6 (1280 MHz)", "1.2 GHz B6 (1280 MHz)"]),
        (2370e6, ["2.4 GHz A5 (2370 MHz)"]),
        (2414.5e6, ["2.4 GHz B1 (2414 MHz)"]),
        (3469e6, ["3.3 GHz A8 (3470 MHz)"]),
        (4990e6, ["X1 (4990 MHz)"]),
        (5333e6, ["low band L1 (5333 MHz)"]),
        (5362e6, ["L1 (5362 MHz)"]),
        (5456e6, ["U8 (5456 MHz)"]),
        (6184e6, ["Z8 (6184 MHz)"]),
    ],
)
def test_channels_of_the_other_bands(frequency_hz, names):
    assert channels_at(frequency_hz) == names


def test_every_channel_can_be_swept_by_a_preset_band():
    assert all(inside(PRESET_BANDS_HZ.values(), frequency_hz) for _, frequency_hz, _ in CHANNELS)


@pytest.mark.parametrize(
    ("offset_hz", "mirrored", "noise_db"), [(0, False, -60), (-15e6, False, -20), (7e6, True, -10)]
)
def test_the_real_transmitter_s_three_lines(offset_hz, mirrored, noise_db):
    samples, rate_hz = load_capture("drone/analog-fpv.cf32")
    samples = shifted(samples.conj() if mirrored else samples, offset_hz, rate_hz) / samples.std()
    samples += noise(len(samples)) * np.float32(10 ** (noise_db / 20))
    (drone,) = skysift.scan(samples, sample_rate_hz=rate_hz).drones
    assert drone.link == "analog-video"
    assert "PAL" in drone.evidence[0]


@pytest.mark.parametrize(("rate_hz", "snr_db", "format"), [(20e6, 8, "cs8"), (20e6, 25, "cs16"), (50e6, 15, "cf32")])
def test_every_burst_has_the_true_level(rate_hz, snr_db, format):
    scene = Scene([Signal("analog-video", "pal", 3e6, snr_db)], rate_hz, 0.15, 5800e6, format, delay_spread_s=0)
    levels_db = [one.snr_db for one in skysift.scan(scene.recording(), bursts=True).bursts]
    assert len(levels_db) > 3
    assert levels_db == pytest.approx([snr_db] * len(levels_db), abs=1)


@pytest.mark.parametrize("seed", range(3))
def test_a_sender_15_db_louder_on_a_taken_channel_gets_its_own_alert(seed):
    camera = Signal("analog-video", "pal", 3e6, 8 + 5 * seed)
    signals = [camera, replace(camera, snr_db=camera.snr_db + 15, start_s=0.3)]
    assert len(skysift.scan(Scene(signals, 20e6, 0.5, 5800e6, seed=seed, delay_spread_s=0).recording()).alerts) == 2


def test_a_step_of_the_receiver_s_gain_is_no_second_sender():
    samples = Scene([Signal("analog-video", "pal", 3e6)], 20e6, 0.5, 5800e6).samples()
    samples[6_000_000:] *= 10
    assert len(skysift.scan(samples, sample_rate_hz=20e6, center_hz=5800e6).alerts) == 1
