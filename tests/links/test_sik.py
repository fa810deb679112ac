"""SiK is proven by its modulation and its turns, and sensors with the same chip do not pass for it."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import case, load_capture

import skysift
from skysift import Scene, Signal
from skysift.core.bursts import Box
from skysift.dsp.fsk import Fsk
from skysift.dsp.tuner import resample
from skysift.links import LINKS
from skysift.links.sik import turns
from skysift.links.sik.generate import transmit
from skysift.links.sik.standard import AIR_RATES, Settings
from skysift.measure.envelope import identify_fsk
from skysift.measure.iq_buffer import IqBuffer
from skysift.simulate.hop_plans import on_its_channels
from skysift.simulate.receiver import LOW_COST
from skysift.simulate.scene import replayed

SIK_FSK = [Settings(air_rate).fsk for air_rate in AIR_RATES]
TURN_S = Settings().turn_s


def scan(signals, duration_s, center_hz=915e6, rate_hz=2.4e6, seed=0):
    return skysift.scan(Scene(signals, rate_hz, duration_s, center_hz, "cu8", seed, receiver=LOW_COST).recording())


def test_the_default_settings_give_the_published_turn():
    assert (Settings().window_s, TURN_S) == pytest.approx((114.2e-3, 118.4e-3), abs=0.05e-3)
    assert (Settings().fsk.deviation_hz, Settings(250).fsk.deviation_hz) == (63.75e3, 158.75e3)


def identified(fsk, candidates, snr_db, seed):
    rng = np.random.default_rng(seed)
    samples, rate_hz = fsk.modulate(np.append(np.arange(32) % 2, rng.integers(2, size=300)))
    samples = resample(samples, rate_hz, 2.4e6) * np.sqrt(10 ** (snr_db / 10) * fsk.bandwidth_hz / 2.4e6)
    samples = samples * np.exp(2j * np.pi * 20e3 / 2.4e6 * np.arange(len(samples)))
    samples += rng.standard_normal(2 * len(samples)).view(complex) / np.sqrt(2)
    box = Box(0, len(samples) / 2.4e6, 0, fsk.bandwidth_hz, None, snr_db)
    return identify_fsk(IqBuffer.of(samples, 2.4e6), box, candidates)


@pytest.mark.parametrize("snr_db", [8, 30])
def test_fsk_is_told_from_its_neighbours(snr_db):
    for seed, fsk in enumerate(SIK_FSK):
        assert identified(fsk, SIK_FSK, snr_db, seed) == (fsk, pytest.approx(20e3, abs=0.1 * fsk.bit_rate_hz))
    meters = Fsk(100e3, 50e3, is_gaussian=False), Fsk(32.768e3, 50e3), Fsk(50e3, 25e3), Fsk(85e3, 42.3e3)
    for seed, fsk in enumerate([*meters, Fsk(64e3, 16e3), Fsk(300e3, 100e3), Fsk(1e6, 250e3)]):
        assert not identified(fsk, [Settings().fsk, Settings(250).fsk], snr_db, seed)


@pytest.mark.parametrize(("center_hz", "plan_hz"), [(433.9e6, (433.2e6, 434.5e6)), (869e6, (868.15e6, 869.65e6))])
def test_a_link_at_8_db_is_one_track_and_one_lesser_alert(center_hz, plan_hz):
    waveform = on_its_channels(LINKS["sik"].waveforms["868mhz"], plan_hz, center_hz, 2.4e6)
    result = scan([Signal("sik", waveform, snr_db=8, start_s=-0.03)], 2.5, center_hz)
    (alert,) = result.alerts
    assert (alert.link, alert.kind, alert.severity) == ("sik", "controller", "low")
    (track,) = (one for one in result.tracks if one.link == "sik")
    assert track.evidence[1].startswith("FSK at 64 kbit/s")
    assert plan_hz[0] < track.frequency_hz < plan_hz[1]


def test_a_sixth_of_its_channels_is_enough():
    waveform = on_its_channels(LINKS["sik"].waveforms["915mhz"], (915.2e6, 927.45e6), 920e6, 2.4e6)
    assert [alert.link for alert in scan([Signal("sik", waveform)], 9, 920e6).alerts] == ["sik"]


@pytest.mark.parametrize("other", [("rc-hopper", "crossfire"), ("lora", "125khz-sf7"), ("sub-ghz-sensors", "mesh")])
def test_it_is_found_among_other_traffic(other):
    links = {alert.link for alert in scan([Signal("sik", "915mhz"), Signal(*other)], 2.5, rate_hz=6e6).alerts}
    assert links == {"sik", other[0]} & {"sik", "rc-hopper"}


def test_on_one_channel_or_above_1_ghz_it_is_not_named():
    def unmoving(rng):
        return (replace(sent, hop=0.3) for sent in transmit(rng, Settings(), 10))

    assert not scan([Signal("sik", unmoving)], 2).alerts
    assert not scan([Signal("sik", partial(transmit, settings=Settings(), channels=10))], 2, 2440e6).alerts


def proofs(starts_s, rng):
    heard = [turns.Turn(start_s, 250e3 * rng.integers(50)) for start_s in sorted(starts_s)]
    return sum(bool(turns.prove(heard[max(0, last - 32) : last][::-1], 64)) for last in range(1, len(heard) + 1))


@settings(max_examples=15)
@given(shortfall_s=st.floats(0, 4e-3), scatter_s=st.floats(0, 1e-3), seed=st.integers(0, 1000))
def test_turns_that_wander_are_proven(shortfall_s, scatter_s, seed):
    rng = np.random.default_rng(seed)
    assert proofs(np.cumsum(TURN_S - shortfall_s - rng.uniform(0, scatter_s, 12)), rng)


@settings(max_examples=15)
@given(period=st.integers(3, 25), place=st.integers(1, 24), seed=st.integers(0, 1000))
def test_sensors_whose_period_is_a_whole_number_of_turns_are_not(period, place, seed):
    ticks = np.arange(0, 15 * period, period)
    pair = np.append(ticks, ticks + place % period) if period > 4 and place % period else ticks
    assert not proofs(pair * TURN_S, np.random.default_rng(seed))


def test_random_turns_keep_to_the_false_proof_rate(monkeypatch):
    """The rate is raised, so that a short run can show it."""
    monkeypatch.setattr(turns, "FALSE_PROOFS_PER_HOUR", 100)
    rng = np.random.default_rng(0)
    starts_s = np.cumsum(rng.exponential(0.5, 600))
    assert proofs(starts_s, rng) < 100 * starts_s[-1] / 3600


@pytest.mark.parametrize("center_hz", [868.625e6, None])
def test_real_meters_raise_no_alert_even_if_they_hop(center_hz):
    values = np.fromfile(case("samples/meters.cu8"), np.uint8).astype(np.float32) - 127.5
    assert not skysift.scan(case("samples/meters.cu8"), sample_rate_hz=2.4e6, center_hz=center_hz).alerts
    meter = values.view(np.complex64)[73_000:90_500] * np.exp(-2j * np.pi * 0.11 * np.arange(17_500))
    z_wave, rate_hz = load_capture("ambient/z-wave.cf32")
    for real in (replayed(meter, 2.4e6, 200e3, TURN_S), replayed(z_wave, rate_hz, 100e3, TURN_S)):

        def hopping(rng, real=real):
            return (replace(sent, hop=rng.uniform(0.2, 0.8)) for sent in real(rng))

        result = scan([Signal("sub-ghz-sensors", hopping, snr_db=20)], 1.6, center_hz)
        assert result.summary.burst_count > 10
        assert not result.alerts
