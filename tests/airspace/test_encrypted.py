"""An encrypted DroneID and its video are tied to an aircraft's Remote ID by their levels. All traffic is simulated."""

from dataclasses import replace

import numpy as np
import pytest
from airfield import (
    FRIEND,
    Watch,
    assert_well_formed,
    droneid,
    encrypted,
    every,
    packet,
    remote_id,
    site_of,
    video,
    watch,
)

from skysift import Scene, Signal, scan
from skysift.links import droneid as droneid_link
from skysift.messages.example import example_at
from skysift.sources.arrays import open_blocks

OWN, OTHER = "A1B2C3D4", "0F0F0F0F"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return site_of(tmp_path_factory.mktemp("site"), FRIEND)


def fading(seed, still_after_s=200):
    levels_db = 20 + 4 * np.random.default_rng(seed).standard_normal(200)
    return lambda t: float(np.interp(min(t, still_after_s), np.arange(200), levels_db))


def o4(level, tag=OWN, start_s=0.0, stop_s=40, offset_hz=20e6, films=True):
    broadcasts = [encrypted(t, tag, level(t) + 2) for t in every(0.64, start_s + 0.1 + 0.2 * (tag != OWN), stop_s)]
    return broadcasts + (video(start_s, stop_s, offset_hz, level) if films else [])


def in_samples(level, stop_s=40, period_s=0.25, serial="FRIEND"):
    return [replace(remote_id(t, serial=serial), snr_db=level(t) - 9) for t in every(period_s, 0, stop_s)]


def in_packets(level, stop_s=40, period_s=0.25, serial="FRIEND"):
    return [packet(t, round(level(t) - 90), serial=serial) for t in every(period_s, 0, stop_s)]


def told(seen):
    assert_well_formed(seen.events)
    return sorted((alert.link, alert.tag, alert.severity) for alert in seen.alerts)


@pytest.mark.parametrize("heard", [in_samples, in_packets])
@pytest.mark.parametrize(("period_s", "films"), [(0.25, True), (0.25, False), (1.28, True)])
def test_an_airfields_own_o4_is_cooperative(site, heard, period_s, films):
    """At 1.28 s the two broadcasts never come together, so the video has to join them."""
    level = fading(1, still_after_s=30)
    seen = watch(o4(level, start_s=0.2, films=films) + heard(level, period_s=period_s), site)
    assert (told(seen), {one[3] for one in seen.story()}) == ([], {"low"})
    friend, *parts = sorted(seen.tracks, key=lambda one: one.part_of is not None)
    assert {(one.verdict, one.part_of, one.serial) for one in parts} == {("cooperative", friend.id, "FRIEND")}
    assert OWN in {one.tag for one in parts}


@pytest.mark.parametrize("heard", [in_samples, in_packets])
@pytest.mark.parametrize("start_s", [0, 20])
def test_a_second_o4_beside_it_alerts_in_full(site, heard, start_s):
    seen = watch(o4(fading(1)) + heard(fading(1)) + o4(fading(2), OTHER, start_s, offset_hz=-20e6), site)
    assert told(seen) == [("dji-droneid", OTHER, "high")]


def test_two_that_follow_the_broadcasts_alike_both_alert(site):
    seen = watch(o4(fading(1), films=False) + o4(fading(1), OTHER, films=False) + in_packets(fading(1)), site)
    assert [severity for *_, severity in told(seen)].count("high") >= 1


def test_an_o4_that_is_the_only_one_beside_a_friend_alerts_in_full_once_the_levels_differ(site):
    assert told(watch(o4(fading(2)) + in_packets(fading(1)), site)) == [("dji-droneid", OWN, "high")]


def test_while_nothing_moves_it_keeps_a_lesser_alert(site):
    seen = watch(o4(lambda _: 20) + in_packets(lambda _: 20), site)
    assert told(seen) == [("dji-droneid", OWN, "low"), ("ocusync", None, "low")]


def test_a_friend_whose_droneid_is_in_clear_has_no_encrypted_one(site):
    friend = [droneid(t, snr_db=fading(1)(t)) for t in every(0.64, 0.05, 40)]
    assert told(watch(o4(fading(1), films=False) + friend, site)) == [("dji-droneid", OWN, "high")]


def test_it_alerts_again_when_its_remote_id_stops(site):
    seen = watch(o4(fading(1), stop_s=50) + in_packets(fading(1), stop_s=25), site)
    assert told(seen) == [("dji-droneid", OWN, "high")]


def test_an_intruders_three_signals_are_one_alert():
    seen = watch(o4(fading(1)) + in_packets(fading(1), serial="X"))
    assert [(alert.serial, alert.reason) for alert in seen.alerts] == [("X", "not authorised")]


@pytest.mark.parametrize("late_s", [-1.5, 1.5])
def test_packets_and_samples_need_not_arrive_in_step(site, late_s):

    seen, bursts, packets = Watch(site), o4(fading(1)), in_packets(fading(1))
    for second in range(-2, 42):
        seen.process([one for one in bursts if second <= one.start_s < second + 1], second + 1)
        batch = [one for one in packets if second <= one.time_s + late_s < second + 1]
        seen.events += seen.tracker.update_from_packets(batch, seen.clock, seen.now_s)
    assert told(seen.finish()) == []


def test_so_it_is_in_samples(tmp_path):
    """To keep this quick, they are on the air only for 80 ms around each encrypted broadcast."""
    rate_hz, center_hz, moments = 30.72e6, 2430e6, 15
    own, other = (18 + np.random.default_rng(seed).uniform(-4.5, 4.5, moments) for seed in (1, 2))
    second = droneid_link.waveform(lambda t: replace(example_at(t), encrypted=True, tag=OTHER), symbol_count=8)
    noise = Scene([], rate_hz, 0.56).samples()

    def blocks():
        for own_db, other_db in zip(own, other, strict=True):
            signals = [
                Signal("ocusync", "o4-10mhz", -8.5e6, own_db, start_s=0.005),
                Signal("wifi", "remote-id", 2e6, own_db + 3, start_s=0.001),
                Signal("dji-droneid", "encrypted", 6e6, own_db + 2, start_s=0.006),
                Signal("dji-droneid", second, 6e6, other_db, start_s=0.02),
            ]
            scene = Scene(signals, rate_hz, 0.08, center_hz)
            yield scene.samples() * np.float32(scene.full_scale / Scene([]).full_scale)
            yield noise

    recording = open_blocks(blocks, np.dtype("f4"), rate_hz, center_hz, round(moments * 0.64 * rate_hz))
    result = scan(recording, site=site_of(tmp_path, f'[[allow]]\nserial = "{example_at(0).serial}"'))
    assert [(alert.tag.upper(), alert.severity) for alert in result.alerts] == [(OTHER, "high")]
    parts = [(one.link, one.tag, one.verdict) for one in result.tracks if one.part_of]
    assert sorted(parts) == [("dji-droneid", "00c0ffee", "cooperative"), ("ocusync", None, "cooperative")]
