"""The schedule, ageing, shedding and levels, on a simulated radio's own time."""

import threading
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from airfield import burst, droneid, video
from hypothesis import given
from hypothesis import strategies as st
from support import noise

from skysift import AlertEvent, IdentityEvent, Scene, Signal, TrackEvent
from skysift.core.bands import DRONE_BANDS_HZ
from skysift.core.clips import Clip
from skysift.core.events import Clock
from skysift.emitters.ageing import Listening
from skysift.emitters.band_edges import believable
from skysift.emitters.emitter import Emitter
from skysift.links import LINKS
from skysift.live.feeds.samples import RadioFeed
from skysift.live.radios.reader import Block, RadioReader
from skysift.live.radios.sample_queue import SampleQueue
from skysift.live.radios.schedule import SETTLE_S, USABLE, Suspect, Sweep, overlap, share_out, without
from skysift.pipeline.scanner import Scanner
from skysift.pipeline.settings import FlowControl, Options, Shed
from skysift.pipeline.track_stage import TrackStage
from skysift.simulate.radio import SimulatedRadio, Transmitter
from skysift.sources.arrays import open_arrays
from skysift.sources.levels import Meter
from skysift.sources.radios.radio import Gains

RATE_HZ = 20e6
CLOCK = Clock("test", None)


def dwells(sweep, seconds, rate_hz=RATE_HZ):
    now_s = 0.0
    while now_s < seconds:
        center_hz, count = sweep.next(now_s)
        yield now_s, center_hz, count / rate_hz
        now_s += count / rate_hz + SETTLE_S


@pytest.mark.parametrize("rate_hz", [10e6, 20e6, 61.44e6])
def test_every_round_covers_both_bands(rate_hz):
    sweep, reach_hz = Sweep(DRONE_BANDS_HZ, rate_hz), USABLE * rate_hz / 2 + 1e3
    looks = list(dwells(sweep, 3 * sweep.revisit_s, rate_hz))
    for first_s in (0, 1.01 * sweep.revisit_s):
        centers_hz = [center_hz for at_s, center_hz, _ in looks if 0 <= at_s - first_s < 1.15 * sweep.revisit_s]
        assert not without(DRONE_BANDS_HZ, [(one - reach_hz, one + reach_hz) for one in centers_hz])


def test_lingering_takes_at_most_half_the_time_and_tries_every_droneid_channel():
    sweep = Sweep(DRONE_BANDS_HZ, RATE_HZ)
    unhurried_s = sweep.revisit_s
    sweep.suspects = [Suspect(LINKS["ocusync"].type, hz, 0) for hz in (5800e6, 2450e6)]
    lingered_s, waits_hz = 0, set()
    for at_s, center_hz, duration_s in dwells(sweep, 60):
        lingered_s += duration_s * (duration_s > 0.1)
        assert lingered_s <= (at_s + duration_s) / 2 + 0.1
        waits_hz |= {center_hz} if duration_s > 0.645 else set()
    assert 1.7 * unhurried_s < sweep.revisit_s < 2.3 * unhurried_s
    for channel_mhz in (2414.5, 2429.5, 2444.5, 2459.5, 5756.5, 5776.5, 5796.5, 5816.5):
        assert min(abs(one - channel_mhz * 1e6) for one in waits_hz) < 4e6


@given(
    st.lists(st.tuples(st.sampled_from([10e6, 20e6, 61.44e6]), st.sampled_from([3.8e9, 6e9])), min_size=1, max_size=4)
)
def test_radios_share_out_all_that_they_reach(radios):
    shares = share_out(DRONE_BANDS_HZ, [(rate_hz, [(1e6, highest_hz)]) for rate_hz, highest_hz in radios])
    assert all(high <= highest_hz for share, (_, highest_hz) in zip(shares, radios, strict=True) for _, high in share)
    assert not any(overlap(one, other) for one in shares for other in shares if one is not other)
    reached = overlap(DRONE_BANDS_HZ, [(0, max(highest_hz for _, highest_hz in radios))])
    assert not without(reached, [band for share in shares for band in share])


def swept(transmitters, bands, seconds):
    radio, stop = SimulatedRadio(transmitters, RATE_HZ, in_real_time=False), threading.Event()
    reader = RadioReader(radio, Sweep(bands, RATE_HZ), None, stop)
    for item in RadioFeed("radio", reader, Options("test")).listen(reader.blocks(), TrackStage(None), FlowControl()):
        if radio.now_s() > seconds:
            stop.set()
        yield item


def test_a_sweep_finds_two_like_drones_and_then_a_droneid():
    sky = [
        Transmitter(Signal("ocusync", "10mhz"), 2412e6),
        Transmitter(Signal("ocusync", "10mhz", start_s=0.3), 2466e6),
        Transmitter(Signal("wifi", "g", snr_db=20), 2442e6),
        Transmitter(Signal("dji-droneid", start_s=0.45), 2429.5e6, is_sparse=True),
    ]
    items = list(swept(sky, DRONE_BANDS_HZ[:1], 2.5))
    raised = [one for one in items if isinstance(one, AlertEvent) and one.state == "raised"]
    assert sorted(one.link for one in raised) == ["dji-droneid", "ocusync", "ocusync"]
    # A sample from before a retune would have put a link at a neighbouring frequency.
    assert sorted(one.frequency_hz for one in raised) == pytest.approx([2412e6, 2429.5e6, 2466e6], abs=3e6)
    assert {one.serial for one in items if isinstance(one, IdentityEvent)} == {"SIMULATED0000001"}


WIFI_5765 = Transmitter(Signal("wifi", "g", snr_db=15), 5765e6)


@pytest.mark.parametrize(
    ("signal", "frequency_hz", "others"),
    [
        (Signal("ocusync", "o4-10mhz", snr_db=8), 5773e6, []),
        (Signal("ocusync", "o4-10mhz", snr_db=15), 5773e6, [WIFI_5765]),
        (Signal("ocusync", "o4-40mhz", snr_db=15), 5768e6, []),
        (Signal("ocusync", "20mhz", snr_db=25), 5768e6, [WIFI_5765]),
        (Signal("unknown-video", "single-carrier", snr_db=20), 5762e6, []),
        (Signal("unknown-video", "ofdm-continuous", snr_db=20), 5769e6, []),
    ],
)
def test_a_sweep_gives_one_alert_for_a_link_that_its_tunings_cut(signal, frequency_hz, others):
    items = swept([Transmitter(signal, frequency_hz), *others], [(5735e6, 5795e6)], 2.0)
    assert [one.link for one in items if isinstance(one, AlertEvent) and one.state == "raised"] == [signal.link]


def test_a_signal_that_needs_more_time_gets_one_long_look_in_half_a_minute():
    sweep, long_looks = Sweep(DRONE_BANDS_HZ, RATE_HZ), []
    for at_s, center_hz, duration_s in dwells(sweep, 45):
        sweep.look_again(5785e6)
        long_looks += [(at_s, center_hz)] * (duration_s > 0.25)
    assert [at_s for at_s, _ in long_looks] == pytest.approx([0, 30], abs=0.3)
    assert all(abs(center_hz - 5785e6) < RATE_HZ / 5 for _, center_hz in long_looks)


def test_a_loud_drones_alias_is_no_second_drone_but_a_real_one_there_is():
    def heard(center_hz, frequency_hz, snr_db):
        one = burst("ocusync", 0, snr_db=snr_db, offset_hz=frequency_hz - center_hz)
        one.center_hz = center_hz
        return one

    parent = Emitter(loud := heard(5790e6, 5790e6, 20), scattered=False)
    parent.add(loud, 5790e6)

    def is_believed(center_hz, frequency_hz, snr_db):
        listening = Listening(0, 1, (center_hz - 7.5e6, center_hz + 7.5e6))
        return bool(believable([heard(center_hz, frequency_hz, snr_db)], listening, [parent], RATE_HZ))

    assert not is_believed(5778e6, 5771e6, -3)  # an alias
    assert not is_believed(5795e6, 5800e6, -10)  # an image
    assert not is_believed(5778e6, 5771e6, 15)  # near the edge an alias is as far above the noise as its source
    assert is_believed(5773e6, 5771e6, 15)
    assert is_believed(5768e6, 5771e6, -3)
    assert is_believed(5790e6, 5790e6, -3)


def process(track_stage, bursts, start_s, end_s, band=(2.3e9, 2.5e9)):
    events = []
    for first_s in np.arange(start_s, end_s, 0.5).tolist():
        step = [one for one in bursts if first_s <= one.start_s < first_s + 0.5]
        events += track_stage.add_bursts(step, Listening(first_s, first_s + 0.5, band), 61.44e6, CLOCK)
    return [event for event in events if isinstance(event, AlertEvent | TrackEvent)]


def alerts(events):
    return [(one.link, one.state) for one in events if isinstance(one, AlertEvent)]


def test_a_track_ages_only_while_its_band_is_heard():
    track_stage = TrackStage(None)
    assert len(alerts(process(track_stage, [*video(0, 1), droneid(0.1), droneid(0.74)], 0, 1))) == 2
    assert not process(track_stage, [], 1, 100, band=(5.7e9, 5.9e9))
    assert not process(track_stage, [], 100, 102.5)
    assert alerts(process(track_stage, [], 102.5, 104)) == [("ocusync", "cleared")]
    assert not process(track_stage, [], 300, 310)
    assert alerts(process(track_stage, [], 310, 312)) == [("dji-droneid", "cleared")]


def test_a_droneid_in_both_bands_is_one_aircraft_and_lies_in_one_of_them():
    track_stage, upper = TrackStage(None), droneid(1.1)
    upper.center_hz = 5776.5e6
    events = process(track_stage, [droneid(0.1)], 0, 1) + process(track_stage, [upper], 1, 17, band=(5.7e9, 5.9e9))
    assert [(one.state, one.frequency_hz) for one in events if isinstance(one, AlertEvent)] == [
        ("raised", 2.44e9),
        ("cleared", 5776.5e6),
    ]


def test_an_incident_carries_on_after_a_restart_or_is_cleared():
    sky = [*video(0, 1), droneid(0.1), droneid(0.74)]
    before = [one for one in process(TrackStage(None, "-first"), sky, 0, 1) if isinstance(one, AlertEvent)]
    gone = replace(next(one for one in before if one.serial), id="A9-first", track="T9-first", serial="GONE")
    track_stage = TrackStage(None, "-second", [gone, *before])
    after = [one for one in process(track_stage, sky + video(0, 1, -20e6), 0, 1) if isinstance(one, AlertEvent)]
    assert {(one.id, one.track) for one in after if one.state == "updated"} == {(one.id, one.track) for one in before}
    assert [one.id for one in after if one.state == "raised"] == ["A1-second"]
    cleared = [one.id for one in process(track_stage, [], 1, 17) if isinstance(one, AlertEvent)]
    assert sorted(cleared) == ["A1-first", "A1-second", "A2-first", "A9-first"]


def test_a_backlog_sheds_in_order_and_then_drops():
    sample_queue, block = SampleQueue(1000), Block(np.zeros((50, 2)), 0, None, datetime.now(UTC))
    levels = []
    while not sample_queue.dropped_count:
        sample_queue.put(block, may_drop=True)
        levels.append(sample_queue.shed)
    assert list(dict.fromkeys(levels)) == list(Shed)
    assert sample_queue.dropped_s == pytest.approx(0.65)
    blocks = sample_queue.blocks()
    assert next(blocks) is None
    assert next(blocks) is block


@pytest.mark.parametrize("shed", list(Shed))
def test_a_drone_is_found_whatever_is_shed(shed):
    flow_control = FlowControl()
    flow_control.shed = shed
    scene = Scene([Signal("ocusync", offset_hz=3e6), Signal("dji-droneid", start_s=0.0035)], RATE_HZ, 0.04, 2.44e9)
    items = Scanner(scene.recording(), Options("test"), flow_control=flow_control).run()
    assert {one.link for one in items if isinstance(one, AlertEvent)} == {"ocusync", "dji-droneid"}


def test_a_clip_holds_the_drone_and_no_bystander():
    def clip_of(*signals):
        samples = Scene([Signal("ocusync", offset_hz=10e6, snr_db=25), *signals], 61.44e6, 0.03, 2.44e9).recording()
        return [one for one in Scanner(samples, Options("test", watching=True)).run() if isinstance(one, Clip)][-1]

    clip = clip_of(Signal("wifi", "g-busy", offset_hz=-15e6, snr_db=35))
    assert (clip.alert_id, clip.sample_rate_hz) == ("A1", 15.36e6)
    assert [one.frequency_hz for one in clip.excerpts] == pytest.approx([2.45e9] * len(clip.excerpts), abs=1e6)
    items = Scanner(
        open_arrays(np.concatenate([one.samples for one in clip.excerpts]), 15.36e6, None), Options("test")
    ).run()
    assert {one.link for one in items if isinstance(one, TrackEvent)} - {"unknown"} == {"ocusync"}
    crossed = clip_of(Signal("wifi", "g", offset_hz=10e6, snr_db=40))
    assert any((one.samples == 0).any() for one in crossed.excerpts)


def level_of(samples, stored):
    meter, pairs = Meter(np.dtype(stored)), samples.astype(np.complex64).view(np.float32).reshape(-1, 2)
    if np.dtype(stored).kind != "f":
        limits = np.iinfo(stored)
        pairs = np.rint(pairs * limits.max).clip(limits.min, limits.max)
    for block in np.split(pairs.astype(stored), 20):
        meter.add(block)
    return meter.read()


@pytest.mark.parametrize("stored", ["i1", "i2", "f4"])
def test_quiet_differs_from_deaf(stored):
    hiss = noise(20_000)
    carrier = 0.9 * np.exp(1j * np.cumsum(hiss.real))
    clipped = (2 * hiss).view(np.float32).clip(-1, 1).view(np.complex64)
    verdicts = [level_of(one, stored) for one in (0.01 * hiss, carrier, 0 * hiss + 0.1, clipped)]
    assert [(one.is_silent, one.is_saturated) for one in verdicts] == [(False, False)] * 2 + [
        (True, False),
        (False, True),
    ]


@pytest.mark.parametrize("loudness_db", [-70, -45, -25, 10])
def test_the_gain_settles_where_the_noise_is_heard_and_nothing_clips(loudness_db):
    gains, steps_db = Gains(0, 54, 90), [54]
    for _ in range(10):
        level = level_of(noise(20_000) * 10 ** ((loudness_db + steps_db[-1] - 54) / 20), "i1")
        steps_db.append(level.better_gain_db(steps_db[-1], gains))
    assert steps_db[-1] == steps_db[-2]
    assert 2 / 128 <= level.rms < 0.7
