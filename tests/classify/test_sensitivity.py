"""Weak links, crowded bands, and ordinary traffic that must never alert."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.signal
from support import load_capture, manifest, noise, shifted
from test_real_captures import CELLULAR, OTHERS, WIFI

import skysift
from skysift import Scene, Signal
from skysift.dsp.weak_cyclic_prefix import evidence_nats, fold_pulses, whitened
from skysift.links import LINKS
from skysift.simulate.receiver import LOW_COST
from skysift.simulate.scene import replayed

VIDEO = [("ocusync", "10mhz"), ("ocusync", "20mhz"), ("lightbridge", None)]


def drones(scene):
    return [track.link for track in skysift.scan(scene.recording()).drones]


@pytest.mark.parametrize(("link", "variant"), VIDEO)
def test_video_at_minus_12_db_through_a_low_cost_receiver(link, variant):
    signals = [Signal(link, variant, offset_hz=1e6, snr_db=-12)]
    assert drones(Scene(signals, 25e6, 0.25, 2440e6, "cs8", seed=11, receiver=LOW_COST)) == [link]


@pytest.mark.parametrize("center_hz", [None, 2360e6])
def test_a_faint_prefix_names_nothing_outside_a_drone_band(center_hz):
    assert drones(Scene([Signal("ocusync", snr_db=-9)], 20e6, 0.2, center_hz)) == []


def test_a_faint_link_in_coloured_noise_and_through_gain_steps():
    samples = Scene([Signal("ocusync", offset_hz=-3e6, snr_db=-9)], 20e6, 0.25).samples()
    samples = scipy.signal.lfilter([1, 0.6j, 0.2], 1, samples).astype(np.complex64)
    samples *= np.float32([1, 4, 0.5, 2]).repeat(len(samples) // 4)
    result = skysift.scan(samples, sample_rate_hz=20e6, center_hz=2440e6)
    assert [alert.link for alert in result.alerts] == ["ocusync"]


NOISES = {
    "white": lambda x: x,
    "swelling": lambda x: x * (1.1 + np.sin(np.arange(len(x)) * 2 * np.pi / 937.5)),
    "narrow": lambda x: scipy.signal.lfilter(np.ones(40), 1, x),
    "drifting tone": lambda x: x + 3 * np.exp(1e-8j * np.arange(len(x)) ** 2),
    "spurs that beat at the symbol rate": lambda x: x + 1 + shifted(np.ones(len(x)), 28e3, 13.125e6),
}


@pytest.mark.parametrize("kind", NOISES)
def test_evidence_of_a_prefix_does_not_build_up_in_noise(kind):
    looks = [NOISES[kind](noise(40_000, seed)).astype(np.complex64) for seed in range(120)]
    evidence = np.array([evidence_nats(fold_pulses(look, 875, 937.5)[0], 4.0) for look in looks])
    assert evidence.sum(axis=0).max() < 0
    assert np.exp(evidence).mean() < 1.5


def half_the_time(rng):
    start_s = 0.0
    for sent in LINKS["wifi"].waveforms["g-busy"](rng):
        yield replace(sent, start_s=start_s)
        start_s += sent.duration_s * rng.uniform(1.3, 2.7)


@pytest.mark.parametrize(("link", "variant"), VIDEO)
def test_under_much_stronger_wifi(link, variant):
    signals = [Signal(link, variant, offset_hz=1e6, snr_db=3), Signal("wifi", half_the_time, snr_db=20)]
    assert set(drones(Scene(signals, 25e6, 0.1, 2437e6))) == {link}


@pytest.mark.parametrize("late_s", [0, 1.7e-3])
@pytest.mark.parametrize(("link", "variant"), [VIDEO[0], VIDEO[2]])
def test_two_drones_side_by_side(link, variant, late_s):
    signals = [Signal(link, variant, offset_hz=-5e6), Signal(link, variant, offset_hz=5e6, start_s=late_s)]
    assert drones(Scene(signals, 25e6, 0.06, delay_spread_s=0)) == [link, link]


@pytest.mark.parametrize(("first_stops_s", "track_count"), [(0.045, 1), (0.2, 2)])
def test_a_new_channel_is_the_same_drone_only_if_the_old_one_fell_silent(first_stops_s, track_count):
    signals = [Signal("ocusync", offset_hz=-7e6, stop_s=first_stops_s), Signal("ocusync", offset_hz=7e6, start_s=0.066)]
    result = skysift.scan(Scene(signals, 25e6, 0.15).recording())
    assert (len(result.drones), len(result.alerts)) == (track_count, track_count)
    assert result.drones[-1].offset_hz == pytest.approx(7e6, abs=5e5)


@pytest.mark.parametrize(("link", "variant"), VIDEO)
def test_a_link_half_inside_the_band(link, variant):
    assert drones(Scene([Signal(link, variant, offset_hz=10e6)], 20e6, 0.04)) == [link]


@pytest.mark.parametrize("name", WIFI + CELLULAR + OTHERS)
def test_real_traffic_never_alerts_at_any_gain_noise_or_offset(name):
    samples, rate_hz = load_capture(f"ambient/{name}")
    samples = samples[:600_000] / samples.std()
    entry, rng = manifest(f"ambient/{name}"), np.random.default_rng(len(name))
    # What has no recorded centre is put in a drone band, unless it is cellular and so cannot be there.
    center_hz = entry.get("center_hz", 5.9e9 if entry.get("link") == "cellular" else 2437e6)
    for noise_db in (-30, -8, 0, 6):
        offset_hz = rng.uniform(-0.4, 0.4) * rate_hz
        heard = shifted(samples, offset_hz, rate_hz) + noise(len(samples)) * np.float32(10 ** (noise_db / 20))
        heard *= np.float32(10 ** rng.uniform(-5, 5))
        assert not skysift.scan(heard, sample_rate_hz=rate_hz, center_hz=center_hz - offset_hz).alerts


@pytest.mark.parametrize("snr_db", [-8, 2, 15, 35])
@pytest.mark.parametrize("variant", ["real", "tdd-20mhz-full"])
def test_td_lte_at_the_edge_of_a_2_4_ghz_capture(variant, snr_db):
    if variant == "real":
        samples, rate_hz = load_capture("ambient/lte-tdd-2360mhz.cs8")
        variant = replayed(samples - samples.mean(), rate_hz, 18e6)
    signals = [Signal("cellular", variant, offset_hz=-15e6, snr_db=snr_db)]
    result = skysift.scan(Scene(signals, 50e6, 0.16, 2405e6, "cs8", receiver=LOW_COST).recording())
    assert not result.alerts


def test_a_faint_drone_among_real_traffic():
    def real(link, name, width_hz, offset_hz):
        return Signal(link, replayed(*load_capture(f"ambient/{name}"), width_hz, period_s=0.017), offset_hz, snr_db=20)

    signals = [real("wifi", "wifi-n-26mbps.cs16", 17e6, 0), real("bluetooth", "ble.cf32", 1e6, 4e6)]
    assert drones(Scene([*signals, Signal("ocusync", offset_hz=2e6, snr_db=-8)], 25e6, 0.25, 2437e6)) == ["ocusync"]
    assert drones(Scene(signals, 25e6, 0.25, 2437e6)) == []


def test_spurs_that_beat_at_twice_the_symbol_rate_are_cut_out_before_a_look():
    spurs = 0.2 * (1 + shifted(np.ones(60_000), 28e3, 13.125e6))
    looks = [whitened(noise(60_000, seed) + spurs, 0.7) for seed in range(150)]
    assert np.sum([evidence_nats(fold_pulses(look, 875, 937.5)[0], 1.0) for look in looks], axis=0).max() < 0


@pytest.mark.parametrize("name", ["ble.cf32", "wifi-n-short-guard.cs16", "wifi-n-26mbps.cs16"])
def test_noise_that_is_played_over_and_over_counts_once(name):
    samples, rate_hz = load_capture(f"ambient/{name}")
    looped = np.resize(samples / samples.std(), 12_000_000) + noise(12_000_000) / 100
    assert not skysift.scan(looped, sample_rate_hz=rate_hz, center_hz=2437e6).alerts


def test_a_faint_drone_that_is_played_over_and_over_keeps_its_track():
    samples = Scene([Signal("ocusync", snr_db=-8)], 12e6, 0.1).samples()
    (track,) = skysift.scan(np.tile(samples, 6), sample_rate_hz=12e6, center_hz=2440e6).drones
    assert track.end_s > 0.55


def test_half_millisecond_bursts_below_the_noise():
    signals = [Signal("ocusync", "10mhz-grounded", offset_hz=1e6, snr_db=-7)]
    assert drones(Scene(signals, 25e6, 0.25, 2440e6, "cs8", receiver=LOW_COST)) == ["ocusync"]


def test_one_burst_proves_a_link_that_has_lost_an_edge_to_fading():
    samples = Scene([Signal("ocusync", snr_db=20)], 20e6, 0.004, delay_spread_s=0).samples()
    spectrum = np.fft.fft(samples)
    spectrum[np.fft.fftfreq(len(samples), 1 / 20e6) > 2.5e6] = 0
    heard = np.fft.ifft(spectrum).astype(np.complex64) + noise(len(samples)) * samples.std() / 5
    (track,) = skysift.scan(heard, sample_rate_hz=20e6, center_hz=2440e6).drones
    assert track.confidence > 0.9


@pytest.mark.parametrize("snr_db", [-8, -2])
def test_a_faint_burst_is_counted_once(snr_db):
    scene = Scene([Signal("ocusync", offset_hz=5e6, snr_db=snr_db)], 25e6, 0.25, 2440e6)
    (track,) = skysift.scan(scene.recording()).drones
    assert 0.5 < track.duty < 0.85  # it is on for 0.64 of the time
