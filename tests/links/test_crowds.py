"""The contract of every link, in company: beside strangers, beside each other, in two tunings and at any start."""

import json
from functools import partial
from itertools import combinations

import numpy as np
import pytest

import skysift
from skysift import Scene, Signal
from skysift.core.modulation import Numerology
from skysift.links import LINKS
from skysift.links.ofdm import transmit_plain

THREATS = [name for name, link in LINKS.items() if link.type.kind in ("drone", "controller")]
VIDEO = [name for name in THREATS if LINKS[name].type.role == "video" and name != "wifi-broadcast"]  # it is 40 MHz wide
HOPS = ("autel-skylink", *(name for name in THREATS if LINKS[name].type.role == "control"))
UNBROKEN = partial(transmit_plain, numerology=Numerology(20e6 / 512, 576 / 20e6), width_hz=15.7e6, burst_s=1.152e-3)


def alerted(scene):
    return sorted(alert.link for alert in skysift.scan(scene.recording()).alerts)


def steady(link, offset_hz, **signal):
    """A variant that keeps to one channel and is at most 20 MHz wide."""
    return Signal(link, {"autel-skylink": "20mhz"}.get(link), offset_hz, **signal)


@pytest.mark.parametrize("link", [name for name in THREATS if name != "sik"])  # test_sik.py has it, below 1 GHz
def test_beside_two_larger_strangers(link):
    strangers = [Signal("unknown-video", UNBROKEN, offset_hz, 15) for offset_hz in (-21e6, 21e6)]
    scene = Scene([steady(link, 0, snr_db=20), *strangers], 61.44e6, 0.3 if link in HOPS else 0.15, 2442e6, "cs16")
    found = alerted(scene)
    assert link in found
    assert set(found) == {link, "unknown-video"}


@pytest.mark.parametrize("seed", [0, 1, 506])  # the last has a notch on its sync pulse
def test_analog_video_between_two_unbroken_signals_with_no_centre(seed):
    strangers = [Signal("unknown-video", UNBROKEN, offset_hz, 15) for offset_hz in (-20e6, 20e6)]
    assert alerted(Scene([Signal("analog-video", snr_db=20), *strangers], 61.44e6, 0.15, seed=seed)) == ["analog-video"]


@pytest.mark.parametrize(("one", "other"), list(combinations(VIDEO, 2)))
def test_two_video_links_at_once(one, other):
    scene = Scene([steady(one, -11.5e6), steady(other, 11.5e6, start_s=2e-3)], 50e6, 0.15, 2442e6, "cs16", seed=4)
    assert alerted(scene) == sorted([one, other])


@pytest.mark.parametrize("seed", range(3))
def test_one_hopper_hides_no_other(seed):
    signals = [Signal("rc-hopper", "frsky-d16"), Signal("rc-hopper", "elrs-500hz")]
    tracks = skysift.scan(Scene(signals, 20e6, 0.3, 2440e6, seed=seed).recording()).tracks
    named = sorted(track.evidence[0].split(" those of ")[-1] for track in tracks if track.link != "unknown")
    assert named == ["ExpressLRS 2.4 GHz at 500 Hz", "FrSky D16"]


def retuned(scenes, tmp_path):
    np.concatenate([scene.samples() for scene in scenes]).tofile(tmp_path / "two.sigmf-data")
    captures = [
        {"core:sample_start": index * len(scenes[0].samples()), "core:frequency": scene.center_hz}
        for index, scene in enumerate(scenes)
    ]
    header = {"core:datatype": "ci16_le", "core:sample_rate": 25e6, "core:version": "1.2.0"}
    (tmp_path / "two.sigmf-meta").write_text(json.dumps({"global": header, "captures": captures, "annotations": []}))
    return tmp_path / "two.sigmf-meta"


def test_a_cell_in_one_tuning_excuses_nothing_in_another(tmp_path):
    signals = {2300e6: Signal("cellular", "fdd-10mhz-full"), 2450e6: Signal("ocusync")}
    scenes = [Scene([signal], 25e6, 0.04, center_hz, "cs16") for center_hz, signal in signals.items()]
    assert [one.link for one in skysift.scan(retuned(scenes, tmp_path)).alerts] == ["ocusync"]


@pytest.mark.parametrize("link", VIDEO)
def test_the_same_offset_in_two_tunings_is_two_drones(link, tmp_path):
    scenes = [Scene([steady(link, 1e6)], 25e6, 0.15, center_hz, "cs16") for center_hz in (2420e6, 5790e6)]
    drones = skysift.scan(retuned(scenes, tmp_path)).drones
    assert {one.link for one in drones} == {link}
    assert max(one.frequency_hz for one in drones) == pytest.approx(5791e6, abs=5e6)


@pytest.mark.parametrize("start_s", [-2.5e-4, 0, 1e-4, 3e-4, 7e-4, 33.9e-3, 39.3e-3])
@pytest.mark.parametrize("variant", ["8-symbol", "9-symbol"])
def test_a_droneid_anywhere_in_a_file_adds_no_video_link(variant, start_s):
    scene = Scene([Signal("dji-droneid", variant, snr_db=10, start_s=start_s)], 20e6, 0.04, 2429.5e6, "cs8")
    assert alerted(scene) == ["dji-droneid"] or (start_s < 0 and not alerted(scene))


@pytest.mark.parametrize("start_s", [0, 0.7e-3, 31e-3, 34e-3])
@pytest.mark.parametrize("link", VIDEO)
def test_video_that_starts_anywhere_is_one_alert(link, start_s):
    assert alerted(Scene([steady(link, 1e6, start_s=start_s)], 25e6, 0.2, 2442e6, "cs16", seed=5)) == [link]


@pytest.mark.parametrize("seed", range(3))
def test_video_far_below_the_noise_is_placed_where_it_is(seed):
    result = skysift.scan(
        Scene([Signal("ocusync", "10mhz", 2e6, -10)], 20e6, 0.5, 2440e6, seed=seed).recording(), bursts=True
    )
    (track,) = result.drones
    assert track.frequency_hz == pytest.approx(2442e6, abs=1.5e6)
    assert np.mean([abs(one.offset_hz - 2e6) < 3e6 for one in result.bursts if one.link == "ocusync"]) > 0.9
