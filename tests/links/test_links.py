"""One contract for every link: its own waveforms are named, and nothing else takes its name."""

from dataclasses import replace

import numpy as np
import pytest
from support import shifted

import skysift
from skysift import Scene, Signal
from skysift.dsp.ofdm import modulate, random_qam
from skysift.links import LINKS

WAVEFORMS = [(link.name, variant) for link in LINKS.values() for variant in link.waveforms]
VIDEO = [(link, variant) for link, variant in WAVEFORMS if link in ("ocusync", "lightbridge", "wifi-narrow")]
SLOW_TO_SHOW = ("rc-hopper", "lightbridge-control", "lora")
HOMES_HZ = {"laa-20mhz": 5745e6, "c-v2x": 5900e6, "cellular": 2350e6, "nr-unlicensed": 5745e6, "weather-radar": 5620e6}
"""Where the traffic that may not use 2.4 GHz is found, by variant or by link."""
SUB_GHZ = ("sik", "sub-ghz-sensors")


def named(result):
    return {track.link for track in result.tracks} - {"unknown"}


def its_name(link, variant):
    if variant == "lorawan":
        return {"lora"}
    its = LINKS[link]
    return {link} if its.tests or its.hop_modes or its.sequence_detector or its.type.kind == "drone" else set()


def needs_its_band(link, variant):
    return link in ("autel-skylink", "unknown-video") or variant.startswith(("o4", "3mhz"))


def alone(link, variant, *, has_centre=True, **signal):
    if link in SUB_GHZ:  # they send a few packets a second
        return Scene([Signal(link, variant, snr_db=18)], 2e6, 2.0, 915e6 if has_centre else None, seed=1)
    rate_hz, duration_s = (10e6, 0.25) if link in SLOW_TO_SHOW else (46.08e6, 0.15 if link == "unknown-video" else 0.06)
    home_hz = HOMES_HZ.get(variant) or HOMES_HZ.get(link) or 2443e6
    home_hz += 10e6 * ((link, variant) == ("nr-unlicensed", "40mhz"))
    signal = Signal(link, variant, **{"offset_hz": 3e6, "snr_db": 18, "start_s": 1e-3} | signal)
    return Scene([signal], rate_hz, duration_s, home_hz - 3e6 if has_centre else None, seed=1)


@pytest.mark.parametrize(("link", "variant"), WAVEFORMS)
def test_a_waveform_is_named_as_its_own_link_and_no_other(link, variant):
    assert named(skysift.scan(alone(link, variant).recording())) == its_name(link, variant)


@pytest.mark.parametrize(("link", "variant"), WAVEFORMS)
def test_with_no_centre_only_the_waveform_names_it(link, variant):
    found = named(skysift.scan(alone(link, variant, has_centre=False).recording()))
    if needs_its_band(link, variant):
        assert found <= {"cellular"}
    else:
        assert found == its_name(link, variant)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("link", "variant"), VIDEO)
def test_video_at_0_db_makes_one_track_and_one_alert(link, variant, seed):
    center_hz = 2440e6 if needs_its_band(link, variant) else None
    scene = Scene([Signal(link, variant, offset_hz=-2e6, snr_db=0)], 25e6, 0.06, center_hz, "cs8", seed=seed)
    result = skysift.scan(scene.recording())
    assert [track.link for track in result.drones] == [link]
    assert [alert.track for alert in result.alerts] == [result.drones[0].id]


@pytest.mark.parametrize(
    ("link", "variant", "useful_s", "total_s"),
    [
        ("ocusync", "10mhz", 1 / 15e3, 1097.6 / 15.36e6),
        ("ocusync", "20mhz", 1 / 15e3, 1097.6 / 15.36e6),
        ("lightbridge", None, 1024 / 11.2e6, 1152 / 11.2e6),
        ("wifi-narrow", "5mhz", 12.8e-6, 16e-6),
        ("wifi", "g", 3.2e-6, 4e-6),
        ("wifi", "n", 3.2e-6, 3.6e-6),
        ("wifi", "ax", 12.8e-6, 16e-6),
    ],
)
def test_bursts_are_measured_as_they_were_sent(link, variant, useful_s, total_s):
    scene = Scene([Signal(link, variant, offset_hz=4e6, snr_db=12, start_s=1e-3)], 40e6, 0.015, seed=2)
    truth = max((burst for _, burst in scene.truth()), key=lambda burst: burst.duration_s)
    bursts = skysift.scan(scene.recording(), bursts=True).bursts
    burst = min((one for one in bursts if one.link == link), key=lambda one: abs(one.start_s - truth.start_s))
    assert burst.duration_s == pytest.approx(truth.duration_s, rel=0.02, abs=20e-6)
    assert burst.bandwidth_hz == pytest.approx(truth.bandwidth_hz, rel=0.08)
    assert burst.snr_db == pytest.approx(12, abs=1)
    assert (burst.useful_symbol_s, burst.total_symbol_s) == pytest.approx((useful_s, total_s), rel=0.005)
    assert abs(burst.cumulant) < 0.25


@pytest.mark.parametrize("rate_hz", [0.5e6, 2e6, 20e6, 250e6])
def test_noise_holds_nothing(rate_hz):
    result = skysift.scan(Scene([], rate_hz, 4e6 / rate_hz, 2440e6, seed=3).recording())
    assert (result.summary.burst_count, result.tracks) == (0, [])


def test_ocusync_without_its_references_needs_the_band():
    def plain(rng):
        for sent in LINKS["ocusync"].waveforms["10mhz"](rng):
            yield replace(sent, samples=modulate(random_qam(rng, (42, 601)), 1024, np.full(42, 72)))

    def links_at(center_hz):
        scene = Scene([Signal("ocusync", plain)], 20e6, 0.04, center_hz)
        return [track.link for track in skysift.scan(scene.recording()).tracks]

    assert links_at(2440e6) == ["ocusync"]
    assert links_at(2360e6) == links_at(None) == ["unknown"]
    # Half of this lies below 2400 MHz, although its box's centre is above.
    wrapped = shifted(Scene([Signal("ocusync", plain)], 20e6, 0.04).samples(), 9.5e6, 20e6)
    assert not skysift.scan(wrapped, sample_rate_hz=20e6, center_hz=2400e6).alerts
