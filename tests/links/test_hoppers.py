"""Controllers are proven by their hop timing, and nothing else that hops or repeats passes for one."""

import json
from dataclasses import replace
from functools import partial
from itertools import chain, groupby

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import dispatched

import skysift
from skysift import Scene, Signal
from skysift.classify.hop_search import HopSearch
from skysift.classify.hop_timing import chance_of, explained_by, fit_period, off_slots
from skysift.core.bursts import Burst
from skysift.core.modulation import CONSTANT_ENVELOPE, Chirps
from skysift.dsp.fsk import Fsk
from skysift.links import LINKS
from skysift.links.hopper import ConfuserClock, HopMode, HopTiming
from skysift.links.rc_hopper.families import GEMINI, MODES, RC_HOPPER, VARIANTS
from skysift.links.rc_hopper.generate import transmit
from skysift.simulate.hop_plans import on_its_channels
from skysift.simulate.receiver import LOW_COST


def scan(signals, duration_s=0.25, rate_hz=10e6, center_hz=2440e6, seed=0):
    return skysift.scan(Scene(signals, rate_hz, duration_s, center_hz, seed=seed).recording())


def controllers(result):
    return [track for track in result.tracks if track.kind == "controller"]


def hopper(mode, heard=1.0, snr_db=15):
    return Signal("rc-hopper", partial(transmit, mode=mode, heard=heard), snr_db=snr_db)


@pytest.mark.parametrize("name", MODES)
def test_each_mode_is_named_at_8_db_and_raises_one_lesser_alert(name):
    result = scan([Signal("rc-hopper", name, snr_db=8, start_s=2e-3)], rate_hz=20e6)
    (track,) = controllers(result)
    assert track.evidence[0].endswith(f"{MODES[name].family} {MODES[name].detail}")
    assert [(alert.track, alert.severity) for alert in result.alerts] == [(track.id, "low")]


@pytest.mark.parametrize("name", ["frsky-d16", "flysky-afhds2a", "spektrum-dsmx", "elrs-250hz", "crossfire"])
def test_a_quarter_of_the_hops_is_enough(name):
    (track,) = controllers(scan([hopper(MODES[name], heard=0.25)], duration_s=1, rate_hz=6e6))
    assert MODES[name].family in track.evidence[0]


@pytest.mark.parametrize("name", ["frsky-d16-eu", "spektrum-dsmx", "elrs-flrc-500hz", "elrs-500hz"])
def test_a_controller_is_found_among_bluetooth_and_zigbee(name):
    crowd = [Signal("bluetooth", snr_db=20), Signal("zigbee", offset_hz=5e6)]
    (track,) = controllers(scan([hopper(MODES[name]), *crowd], rate_hz=20e6))
    assert MODES[name].family in track.evidence[0]


@pytest.mark.parametrize(
    ("modulation", "packet_s", "period_s"), [(Fsk(250e3, 160e3), 0.9e-3, 7.1e-3), (Chirps(500e3, 7), 9e-3, 13e-3)]
)
def test_a_hopper_of_no_known_family(modulation, packet_s, period_s):
    signal = hopper(HopMode(RC_HOPPER, "", "", modulation, packet_s, HopTiming(period_s), 30))
    (track,) = controllers(scan([signal], duration_s=0.3))
    assert track.link == "rc-hopper"
    assert "no known family" in track.evidence[0]
    assert not controllers(scan([signal], duration_s=0.3, center_hz=1900e6))


@pytest.mark.parametrize("name", ["frsky-d16", "elrs-900-100hz"])
def test_a_beacon_on_one_channel_is_no_controller(name):
    def unmoving(rng):
        return (replace(sent, hop=None) for sent in transmit(rng, MODES[name]))

    assert not scan([Signal("rc-hopper", unmoving, offset_hz=1e6)], duration_s=0.4, rate_hz=4e6).alerts


def test_lightbridge_s_controller_is_part_of_its_video():
    result = scan([Signal("lightbridge", offset_hz=-9e6), Signal("lightbridge-control")], 0.3, 30e6)
    assert [track.link for track in result.drones] == ["lightbridge"]
    assert [track.link for track in controllers(result)] == ["lightbridge-control"]


@pytest.mark.parametrize("snr_db", [3, 30])
@pytest.mark.parametrize("center_hz", [None, 2440e6])
def test_a_crowded_kitchen_raises_no_alert(snr_db, center_hz):
    signals = [Signal("bluetooth", snr_db=snr_db, start_s=start_s) for start_s in (0, 250e-6, 500e-6)]
    signals += [Signal("lora", variant, snr_db=snr_db) for variant in LINKS["lora"].waveforms]
    signals += [Signal("zigbee", offset_hz=-5e6, snr_db=snr_db)]
    signals += [Signal("microwave-oven", "60hz" if center_hz else "50hz", offset_hz=3e6, snr_db=snr_db)]
    assert not scan(signals, 0.6, 16e6, center_hz).alerts


def follow(packets, center_hz):
    """The links that the search names among (start, duration, offset), if all had a steady envelope."""
    search = HopSearch(list(LINKS.values()))
    bursts = [
        Burst(start_s, duration_s, offset_hz, 0.9e6, center_hz, 15.0, modulation=CONSTANT_ENVELOPE)
        for start_s, duration_s, offset_hz in sorted(packets)
    ]
    for _, chunk in groupby(bursts, lambda burst: burst.start_s // 0.034):
        chunk = list(chunk)
        search.name(off_slots(chunk, 625e-6), chunk)
    return {burst.link for burst in bursts} - {"unknown"}


def train(rng, period_s, packet_s, first_s=0.0, duration_s=1.5):
    starts_s = np.arange(first_s, duration_s, period_s)
    return [(start_s + rng.normal(0, 3e-6), packet_s, 2e6 * rng.integers(-18, 19)) for start_s in starts_s]


@settings(max_examples=40)
@given(
    units=st.lists(st.integers(6, 320), min_size=1, max_size=3),
    packet_s=st.sampled_from([0.38e-3, 0.5e-3, 1.35e-3, 2.12e-3, 3.3e-3]),
    seed=st.integers(0, 1000),
)
def test_bluetooth_le_connections_are_no_controller(units, packet_s, seed):
    rng = np.random.default_rng(seed)
    periods_s = [count * 1.25e-3 * (1 + rng.uniform(-5e-4, 5e-4)) for count in units]
    assert not follow(
        [one for period_s in periods_s for one in train(rng, period_s, packet_s, rng.random() / 10)], None
    )


def test_three_connections_that_line_up_on_a_controller_s_period_are_not_one():
    rng = np.random.default_rng(0)
    connections = [train(rng, 55e-3, 1.4e-3, 11e-3 * place) for place in range(5)]
    assert not follow(chain(*connections[:3]), 2440e6)
    assert follow(chain(*connections), 2440e6) == {"rc-hopper"}


def test_a_slow_connection_on_every_17th_tick_of_a_controller_is_not_one():
    assert not follow(train(np.random.default_rng(0), 187.5e-3, 1.4e-3, duration_s=3), 2440e6)


def test_handsets_are_no_controllers():
    rng = np.random.default_rng(0)
    assert not follow(train(rng, 60e-3 / 13, 0.55e-3), 905e6)  # GSM
    assert not follow(train(rng, 8e-3, 1e-3), None)  # LTE's retransmissions
    assert not follow([one for one in train(rng, 1e-3, 0.93e-3) if rng.random() < 0.2], None)


@given(period_s=st.floats(1e-3, 25e-3), error=st.floats(-2e-3, 2e-3), seed=st.integers(0, 1000))
def test_a_period_is_found_through_gaps_and_strays(period_s, error, seed):
    rng = np.random.default_rng(seed)
    ticks = np.sort(rng.choice(np.arange(-60, 0), 15, replace=False))
    times_s = np.concatenate([ticks * period_s * (1 + error), rng.uniform(-60 * period_s, 0, 10)])
    fit = fit_period(times_s, period_s, 3e-3, 20e-6)
    assert fit.members[:15].tolist() == list(range(15))
    assert fit.ticks[:15].tolist() == ticks.tolist()


def test_the_chance_of_a_period_is_the_binomial_tail():
    assert chance_of(4, 4, 0.1) == pytest.approx(1e-3)
    assert chance_of(3, 4, 0.1) == pytest.approx(3 * 0.01 * 0.9 + 1e-3)
    assert explained_by(np.arange(20), 7.5e-3, 0, ConfuserClock(625e-6, 6e-4, None)) == 20


@pytest.mark.parametrize("name", ["frsky-d8", "spektrum-dsmx-22ms", "elrs-900-25hz"])
def test_the_sparsest_modes_are_found_on_most_fading_channels(name):
    scenes = (Scene([Signal("rc-hopper", name, snr_db=8)], 8e6, 0.25, 2440e6, seed=n, speed_m_s=1) for n in range(6))
    assert sum(bool(controllers(skysift.scan(scene.recording()))) for scene in scenes) >= 4


def test_a_slow_beacon_on_every_tenth_tick_of_a_controller_is_not_one():
    assert not follow(train(np.random.default_rng(0), 68e-3, 1.4e-3), 915e6)
    assert not follow(train(np.random.default_rng(0), 154e-3, 1.3e-3, duration_s=3), 2440e6)


def test_faint_slow_fsk_is_timed_more_finely_than_its_boxes():
    scene = Scene([Signal("rc-hopper", "frsky-d8", snr_db=5, start_s=3e-3)], 8e6, 0.25, 2440e6, delay_spread_s=0)
    result, starts_s = skysift.scan(scene.recording(), bursts=True), [burst.start_s for _, burst in scene.truth()]
    errors_s = [np.abs(np.subtract(starts_s, burst.start_s)).min() for burst in result.bursts]
    assert len(errors_s) > 15
    assert np.median(errors_s) < 25e-6
    assert [track.link for track in controllers(result)] == ["rc-hopper"]


def test_a_chirp_packet_whose_start_has_faded_is_timed_by_its_end():
    def faded(rng):
        for index, sent in enumerate(transmit(rng, MODES["elrs-900-25hz"])):
            sent.samples[: index % 2 * (3000 + 700 * index)] = 0
            yield sent

    assert controllers(scan([Signal("rc-hopper", faded, start_s=2e-3)], rate_hz=4e6, center_hz=915e6))


@pytest.mark.parametrize("name", [*VARIANTS, *GEMINI])
def test_a_variant_is_reported_as_its_mode(name):
    (track,) = controllers(scan([Signal("rc-hopper", name, snr_db=8)], center_hz=915e6))
    assert track.evidence[0].endswith((VARIANTS | GEMINI)[name].detail)


@pytest.mark.parametrize(
    ("name", "duration_s"), [("elrs-900-fsk-1000hz", 0.6), ("elrs-900-250hz", 1), ("elrs-900-25hz", 5)]
)
def test_three_channels_of_forty_are_enough(name, duration_s):
    waveform = on_its_channels(LINKS["rc-hopper"].waveforms[name], (903.5e6, 926.9e6), 908.3e6, 2.4e6)
    scene = Scene([Signal("rc-hopper", waveform, snr_db=8)], 2.4e6, duration_s, 908.3e6, "cu8", receiver=LOW_COST)
    (track,) = controllers(skysift.scan(scene.recording()))
    assert "ExpressLRS" in track.evidence[0]


def test_fsk_that_fills_a_handset_s_slots_is_known_by_its_bit_rate():
    mode = replace(MODES["elrs-fsk-1000hz"], packet_s=470e-6, shortest_packet_s=None)
    (track,) = controllers(scan([hopper(mode)], 0.1, center_hz=905e6))
    assert track.evidence[1].startswith("FSK at 300 kbit/s")
    assert not controllers(scan([hopper(replace(mode, modulation=Fsk(360e3, 90e3)))], 0.1, center_hz=905e6))


@pytest.mark.parametrize(("low", "high"), [("elrs-dual-150hz", "elrs-150hz"), ("elrs-dual-100hz", "elrs-100hz")])
def test_a_dual_band_transmitter_is_one_track(low, high, tmp_path):
    halves = [Scene([Signal("rc-hopper", name)], 6e6, 0.2, hz, "cs16") for name, hz in ((low, 915e6), (high, 2440e6))]
    np.concatenate([half.samples() for half in halves]).tofile(tmp_path / "two.sigmf-data")
    captures = [{"core:sample_start": n * 1_200_000, "core:frequency": one.center_hz} for n, one in enumerate(halves)]
    header = {"core:datatype": "ci16_le", "core:sample_rate": 6e6, "core:version": "1.2.0"}
    (tmp_path / "two.sigmf-meta").write_text(json.dumps({"global": header, "captures": captures, "annotations": []}))
    result = skysift.scan(tmp_path / "two.sigmf-meta", bursts=True)
    (track,) = controllers(result)
    assert len(result.alerts) == 1
    assert "dual band" in track.evidence[0]
    assert track.frequency_hz == pytest.approx(2440e6, abs=3e6)
    assert {round(one.frequency_hz / 1e9) for one in result.bursts if one.link == "rc-hopper"} == {1, 2}


@pytest.mark.parametrize("modulation", [Chirps(500e3, 8), CONSTANT_ENVELOPE])
@pytest.mark.parametrize("count", [1, 2, 5])
def test_periodic_sensors_are_no_controller(modulation, count):
    """Each sends twice a second, and by ill luck they all lie on the ticks of a 50 Hz and a 150 Hz link."""
    search, rng = HopSearch(list(LINKS.values())), np.random.default_rng(count)
    for start_s in (turn / 2 + place * 20e-3 for turn in range(14) for place in range(count)):
        length_s = 2.8e-3 if modulation is CONSTANT_ENVELOPE else 18e-3
        chunk = [Burst(start_s, length_s, 0.6e6 * rng.integers(4), 0.4e6, 915e6, 15.0, modulation=modulation)]
        search.name(chunk, chunk)
        assert not chunk[0].match


@pytest.mark.parametrize("variant", LINKS["sub-ghz-sensors"].waveforms)
def test_a_crowd_of_meters_raises_no_alert(variant):
    result = scan([Signal("sub-ghz-sensors", variant, snr_db=25) for _ in range(3)], 2.5, 2.4e6, 868.6e6)
    assert result.summary.burst_count > 10
    assert not result.alerts


def test_fsk_whose_only_whole_channel_lies_beside_the_dc_spike():
    center_hz = 2440.24e6
    waveform = on_its_channels(LINKS["rc-hopper"].waveforms["elrs-fsk-1000hz"], (2400.4e6, 2479.4e6), center_hz, 2.4e6)
    scene = Scene([Signal("rc-hopper", waveform, snr_db=10)], 2.4e6, 1.5, center_hz, "cs8", receiver=LOW_COST)
    (track,) = controllers(skysift.scan(scene.recording()))
    assert track.evidence[1].startswith("FSK at 300 kbit/s")


@pytest.mark.parametrize("name", ["elrs-500hz", "elrs-900-250hz", "elrs-900-200hz", "frsky-d16", "flysky-afhds2a"])
def test_steep_chirps_are_read_at_0_db_and_fsk_is_never_read_as_chirps(name):
    scene = Scene([Signal("rc-hopper", name, snr_db=0)], 4e6, 0.1, delay_spread_s=0)
    boxes = [burst for _, burst in scene.truth()][:-1]
    read = [burst.modulation for burst in dispatched(scene.samples(), 4e6, boxes, "lora")]
    modulation = MODES[name].modulation
    assert read.count(modulation if isinstance(modulation, Chirps) else None) > 0.9 * len(boxes)


def test_fsk_that_listens_for_telemetry_in_most_of_the_stays_that_are_heard():
    search, mode = HopSearch(list(LINKS.values())), MODES["elrs-fsk-1000hz"]
    for cycle in range(4):
        heard = [
            (160 * cycle + tick, offset_hz) for tick, offset_hz in ((8, 0), (24, 1e6), (74, 1e6), (75, 1e6), (128, 0))
        ]
        chunk = [Burst(tick * 1e-3, 0.6e-3, hz, 0.35e6, 2440e6, 12.0, modulation=mode.modulation) for tick, hz in heard]
        search.name(chunk, chunk)
    assert {burst.link for burst in chunk} == {"rc-hopper"}
