"""A cell beside the band is no drone, wherever a receiver copies it to; and it hides none."""

import numpy as np
import pytest
from support import noise, shifted

import skysift
from skysift import Scene, Signal
from skysift.core.bursts import Burst
from skysift.core.modulation import SPACING_15_KHZ
from skysift.measure.cell_timing import cell_prefix_s
from skysift.measure.iq_buffer import IqBuffer
from skysift.simulate.receiver import LOW_COST, Receiver


def drones(scene):
    return [track.link for track in skysift.scan(scene.recording()).drones]


@pytest.mark.parametrize("start_s", [0, 20e-6, 55e-6])
def test_the_timing_of_a_cell_outside_the_band_is_found(start_s):
    samples = Scene([Signal("cellular", "fdd-10mhz-full", -8e6, snr_db=0, start_s=start_s)], 30e6, 4e-3).samples()
    iq = IqBuffer.of(samples, 30e6)
    found_s = cell_prefix_s(iq, Burst(1e-3, 2e-3, 6e6, 9e6, 2400e6, 0.0), SPACING_15_KHZ)
    assert (found_s - start_s + 3e-6) % SPACING_15_KHZ.symbol_s < 6e-6
    assert cell_prefix_s(iq, Burst(1e-3, 2e-3, 6e6, 9e6, 2440e6, 0.0), SPACING_15_KHZ) is None


@pytest.mark.parametrize("copy_db", [-20, -33])
@pytest.mark.parametrize("variant", ["fdd-10mhz-full", "uplink-10mhz"])
def test_a_scrambled_copy_anywhere_in_the_band_is_no_drone(variant, copy_db):
    """As a mixing product is: it has the cell's prefix, but neither its pilots nor its references."""
    scene = Scene([Signal("cellular", variant, -10e6, snr_db=68)], 37.5e6, 0.15)
    cell = scene.samples() * np.float32(scene.full_scale / 100)  # 28 dB over noise of unit power
    scrambler = np.resize(np.exp(2j * np.pi * np.random.default_rng(0).random(50)).repeat(50), len(cell))
    copy = shifted(cell * scrambler, 19.3e6, 37.5e6) * 10 ** (copy_db / 20) + noise(len(cell))
    alerts = [
        skysift.scan(heard.astype(np.complex64), sample_rate_hz=37.5e6, center_hz=2400e6).alerts
        for heard in (copy, copy + cell)
    ]
    assert [len(found) for found in alerts] == [1, 0]


def test_a_drone_whose_fringe_wraps_round_to_outside_the_band():
    assert drones(Scene([Signal("ocusync", offset_hz=6.5e6, snr_db=0)], 20e6, 0.05, 2400e6)) == ["ocusync"]


@pytest.mark.parametrize("other", [Signal("wifi", "b", 3e6, 13), Signal("microwave-oven", None, 4e6, 22)])
@pytest.mark.parametrize("variant", ["tdd-20mhz-full", "uplink-10mhz"])
def test_a_cell_s_image_lends_its_prefix_to_no_other_signal(variant, other):
    signals = [Signal("cellular", variant, offset_hz=-10e6, snr_db=33), other]
    scene = Scene(signals, 20e6, 0.3, 2400e6, "cs8", receiver=Receiver(image_db=-25))
    assert "ocusync" not in skysift.scan(scene.recording()).summary.bursts_by_link


@pytest.mark.parametrize("seed", range(4))
def test_802_11b_on_an_lte_uplink_adds_no_reference_of_dji_s(seed):
    signals = [Signal("cellular", "uplink-10mhz", offset_hz=-9e6, snr_db=15), Signal("wifi", "b", -3e6, 10)]
    scene = Scene(signals, 20e6, 0.2, 2400e6, seed=seed)
    assert "ocusync" not in skysift.scan(scene.recording()).summary.bursts_by_link


def test_a_drone_is_not_taken_for_the_image_of_its_own_image():
    scene = Scene([Signal("ocusync", offset_hz=6e6, snr_db=40)], 25e6, 0.03, 2400e6, receiver=LOW_COST)
    assert drones(scene) == ["ocusync"]


def test_a_drone_that_starts_in_step_with_a_known_cell_is_found_at_once():
    signals = [Signal("cellular", offset_hz=-10e6), Signal("ocusync", offset_hz=8e6, start_s=0.145, stop_s=0.165)]
    assert drones(Scene(signals, 40e6, 0.2, 2400e6)) == ["ocusync"]


@pytest.mark.parametrize(
    ("offset_hz", "snr_db", "seed"), [(-9.1e6, 7, 3), (6.7e6, 24, 5), (-5.5e6, 28, 12), (7.3e6, 11, 14)]
)
def test_a_cell_that_keeps_a_frame_raises_no_alert(offset_hz, snr_db, seed):
    """The receiver's filter cuts it to a drone's width, and fades move its other edge."""
    cell = Signal("cellular", "tdd-20mhz-full", offset_hz, snr_db)
    assert drones(Scene([cell], 20e6, 0.4, 5785e6 - offset_hz, "cs8", seed, receiver=LOW_COST, speed_m_s=1)) == []


def test_a_short_frame_on_shared_spectrum_is_named_from_its_first_burst():
    result = skysift.scan(Scene([Signal("ocusync", "o4-10mhz")], 20e6, 0.04, 5736e6).recording())
    assert [track.link for track in result.tracks] == ["ocusync"]


@pytest.mark.parametrize(("stop_s", "found"), [(0.005, []), (0.1, ["ocusync-control"])])
def test_among_vehicles_a_controller_needs_many_bursts(stop_s, found):
    """A piece of C-V2X can have the same two references."""
    result = skysift.scan(Scene([Signal("ocusync-control", stop_s=stop_s)], 20e6, 0.1, 5890e6).recording())
    assert [alert.link for alert in result.alerts] == found
