"""A video link that nothing explains raises an alert, and what merely looks like one does not."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import scipy.signal

import skysift
from skysift import Scene, Signal
from skysift.core.modulation import Numerology
from skysift.links.ofdm import transmit_plain

STRANGER = partial(transmit_plain, numerology=Numerology(47e3, 23.9e-6), width_hz=12e6, burst_s=3e-3, period_s=5e-3)
FIXED = '[[fixed]]\nname = "roof link"\nfrequency_hz = 5.8e9\nbandwidth_hz = 14e6\n'


def alerts(*signals, site=None, center_hz=5800e6):
    result = skysift.scan(Scene(signals, 20e6, 0.8, center_hz, "cs8", delay_spread_s=0).recording(), site=site)
    return [(alert.link, alert.severity) for alert in result.alerts]


def rising(rng):
    return (replace(one, samples=one.samples * 10 ** (max(0, one.start_s - 0.3))) for one in STRANGER(rng))


def test_one_that_arrives_has_a_drones_severity_within_300_ms():
    scene = Scene([Signal("unknown-video", STRANGER, snr_db=5, start_s=0.1)], 20e6, 0.4, 5800e6, "cs8")
    (alert,) = skysift.scan(scene.recording()).alerts
    assert (alert.link, alert.severity) == ("unknown-video", "high")


def test_one_that_was_always_there_is_low_until_its_level_moves():
    assert alerts(Signal("unknown-video", STRANGER)) == [("unknown-video", "low")]
    assert alerts(Signal("unknown-video", rising, snr_db=8)) == [("unknown-video", "high")]


def test_a_declared_link_is_ambient_but_excuses_no_named_drone(tmp_path):
    (site := tmp_path / "site.toml").write_text(FIXED)
    assert alerts(Signal("unknown-video", STRANGER), site=site) == []
    assert alerts(Signal("ocusync"), site=site) == [("ocusync", "high")]


@pytest.mark.parametrize("center_hz", [None, 3500e6])
def test_outside_the_drone_bands_it_is_only_unknown(center_hz):
    assert alerts(Signal("unknown-video", STRANGER), center_hz=center_hz) == []


@pytest.mark.parametrize(
    ("link", "variant", "center_hz"),
    [
        ("cellular", "laa-20mhz", 5785e6),
        ("cellular", "c-v2x", 5900e6),
        ("nr-unlicensed", "20mhz", 5180e6),
        ("nr-unlicensed", "40mhz", 5755e6),
        ("weather-radar", None, 5648e6),
        ("microwave-oven", None, 2455e6),
        ("wifi", "ac-80mhz", 5210e6),
        ("wifi", "ax-160mhz", 5815e6),
    ],
)
@pytest.mark.parametrize("snr_db", [3, 25])
def test_lookalikes_raise_none(link, variant, center_hz, snr_db):
    scene = Scene([Signal(link, variant, -1e6, snr_db)], 30.72e6, 0.3, center_hz + 1e6, "cs8", seed=snr_db)
    assert skysift.scan(scene.recording()).alerts == []


@pytest.mark.parametrize("variant", ["ofdm-continuous", "single-carrier-continuous"])
def test_one_that_never_pauses_is_found_between_louder_wifi_frames(variant):
    signals = [Signal("unknown-video", variant, -2e6, 12), Signal("wifi", "g", 1e6, 24)]
    result = skysift.scan(Scene(signals, 25e6, 0.3, 5784e6, "cs8").recording())
    assert [alert.link for alert in result.alerts] == ["unknown-video"]


def test_a_coloured_floor_under_other_traffic_is_no_link():
    """It stands as high as a weak link would, and clipping makes it pulse at its spur's frequency."""
    scene = Scene([Signal("lora", "812khz-sf8", 2e6, 20)], 20e6, 0.5)
    white = scene.samples() * np.float32(scene.full_scale)
    spur = 0.1 * np.exp(-2j * np.pi * 0.31 * np.arange(len(white)))
    tilted = scipy.signal.sosfilt(scipy.signal.butter(5, 0.8, output="sos"), white + 0.4j * np.roll(white, 1)) + spur
    clipped = (tilted + 1.5).astype(np.complex64).view(np.float32).clip(-2, 2).view(np.complex64)
    assert skysift.scan(clipped, sample_rate_hz=20e6, center_hz=2437e6).alerts == []


def test_the_alias_of_a_cars_802_11p_is_no_drone():
    scene = Scene([Signal("wifi-narrow", "10mhz", -8.5e6, 32)], 20e6, 0.3, 5928.5e6, "cs8")
    assert skysift.scan(scene.recording()).alerts == []
