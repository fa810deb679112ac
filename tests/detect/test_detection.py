"""Receivers have faults, and recordings have edges. Neither may change what is found."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.signal
from hypothesis import given, settings
from hypothesis import strategies as st
from support import noise, shifted

import skysift
from skysift import Scene, Signal
from skysift.detect.artefacts import find_artefacts
from skysift.detect.cell_sums import cell_sums
from skysift.dsp.ofdm import modulate, random_qam
from skysift.links import LINKS
from skysift.links.link import Transmission

RATE_HZ = 40e6


def ocusync(snr_db=15, offset_hz=8e6, duration_s=0.04):
    samples = Scene(
        [Signal("ocusync", offset_hz=offset_hz, snr_db=snr_db, start_s=1e-3)], RATE_HZ, duration_s
    ).samples()
    return samples / samples[:20_000].std()  # noise at unit power


def scan(samples, **options):
    return skysift.scan(samples.astype(np.complex64), sample_rate_hz=RATE_HZ, **options)


def tone(count, offset_hz):
    return shifted(np.ones(count), offset_hz, RATE_HZ)


def rolled_off(samples):
    return scipy.signal.lfilter(*scipy.signal.butter(5, 0.62), samples) + 0.03 * noise(len(samples), seed=9)


def clipped(samples):
    limit = 0.8 * samples.real.std()
    return samples.real.clip(-limit, limit) + 1j * samples.imag.clip(-limit, limit)


FAULTS = {
    "dc spike": lambda: ocusync(3, offset_hz=1e6) + 30,
    "spurs": lambda: (x := ocusync(5)) + 3 * tone(len(x), 7.1e6) + 10 * tone(len(x), -12e6),
    "roll-off": lambda: rolled_off(ocusync(5)),
    "iq image": lambda: (x := ocusync(45)) + 0.05 * x.conj(),
    "clipping": lambda: clipped(ocusync(35)),
    "wrapped": lambda: shifted(ocusync(), 10e6, RATE_HZ),
    "centred on the edge": lambda: shifted(ocusync(), 12e6, RATE_HZ),
    "zero padding": lambda: np.pad(ocusync(), 300_000),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_one_drone_is_one_track_despite(fault):
    result = scan(FAULTS[fault]())
    # A clipped chirp has harmonics, which are signals like any other.
    (track,) = result.drones if fault == "clipping" else result.tracks
    assert (track.link, len(result.alerts)) == ("ocusync", 1)
    # At a few decibels a burst may break at a reference symbol, so the airtime counts, and not the pieces.
    assert track.duty * (track.end_s - track.start_s) == pytest.approx(8 * 3.07e-3, rel=0.2)


@pytest.mark.parametrize(
    "spoil",
    [
        rolled_off,
        lambda x: x + 30,
        lambda x: x + 10 * tone(len(x), 3e6),
        lambda x: x * (1 + 3 * (np.arange(len(x)) > 3e6)),
    ],
    ids=["roll-off", "dc spike", "spur", "gain step"],
)
def test_a_faulty_receiver_hears_no_link_in_noise(spoil):
    result = scan(spoil(noise(5_000_000)), center_hz=2440e6)
    assert {track.link for track in result.tracks} <= {"unknown"}
    assert result.summary.burst_count <= 2


@pytest.mark.parametrize(
    ("link", "variant", "rate_hz"),
    [
        ("ocusync", "10mhz", 10e6),
        ("ocusync", "20mhz", 20e6),
        ("lightbridge", None, 10e6),
        ("lightbridge", None, 30e6),
        ("dji-droneid", None, 15.36e6),
        ("ocusync-control", None, 2e6),
    ],
)
def test_a_clip_that_the_signal_fills(link, variant, rate_hz):
    scene = Scene([Signal(link, variant, snr_db=20)], rate_hz, 3e-3)
    clip = scene.samples()[: round(scene.truth()[0].burst.duration_s * rate_hz)]
    assert [track.link for track in skysift.scan(clip, sample_rate_hz=rate_hz).tracks] == [link]


def test_a_recording_with_no_noise():
    assert [(track.link, track.burst_count) for track in scan(ocusync(100)).drones] == [("ocusync", 8)]


def unbroken(rng):
    start_s = 0.0
    for sent in LINKS["ocusync"].waveforms["10mhz"](rng):
        yield replace(sent, start_s=start_s)
        start_s += sent.duration_s


@pytest.mark.parametrize(
    ("rate_hz", "offset_hz", "snr_db"), [(40e6, 9e6, 0), (20e6, 0, 0), (10e6, 0, 3), (61.44e6, -20e6, 30)]
)
def test_a_link_that_never_pauses(rate_hz, offset_hz, snr_db):
    scene = Scene([Signal("ocusync", unbroken, offset_hz, snr_db)], rate_hz, 0.15)
    (track,) = skysift.scan(scene.recording()).drones
    assert track.link == "ocusync"
    assert track.end_s - track.start_s == pytest.approx(0.15, abs=0.01)


def test_neither_gain_nor_block_size_changes_the_events():
    def events(source):
        found = skysift.scan(source, sample_rate_hz=61.44e6, bursts=True).events[:-1]
        return [event.to_dict() for event in found]

    samples = replace(skysift.AIRPORT, format="cf32").samples()
    expected = events(samples)
    assert events(np.array_split(samples, 1013)) == expected
    for event, unscaled in zip(events(samples * np.float32(2**20)), expected, strict=True):
        assert event == {key: pytest.approx(one, 1e-3) if type(one) is float else one for key, one in unscaled.items()}


def test_showing_bursts_changes_no_track():
    recording = skysift.AIRPORT.recording()
    assert skysift.scan(recording, bursts=True).tracks == skysift.scan(recording).tracks


def test_bursts_across_chunk_edges_are_whole_and_counted_once():
    scene = Scene([Signal("lightbridge", snr_db=10, start_s=2e-3)], 20e6, 0.25)
    bursts = [burst for burst in skysift.scan(scene.recording(), bursts=True).bursts if burst.link == "lightbridge"]
    truth = [burst for _, burst in scene.truth()]
    assert [burst.start_s + burst.duration_s for burst in bursts] == pytest.approx(
        [one.end_s for one in truth], abs=3e-5
    )
    assert min(burst.duration_s for burst in bursts) > 9.7e-3


def test_a_track_lasts_through_a_fade_and_ends_after_a_silence():
    signals = [Signal("wifi-narrow", start_s=start_s, stop_s=start_s + 0.02) for start_s in (0.01, 1.0, 4.5)]
    result = skysift.scan(Scene(signals, 5e6, 4.6, format="cs8").recording())
    alerts = [(event.id, event.state) for event in result.events if event.event == "alert"]
    assert [state for _, state in alerts] == ["raised", "cleared", "raised"]
    assert alerts[0][0] == alerts[1][0] != alerts[2][0]


@settings(max_examples=15)
@given(fft_size=st.sampled_from([128, 256, 512, 2048]), share=st.floats(1 / 20, 1 / 4), rate_hz=st.floats(4e6, 25e6))
def test_any_ofdm_signal_gets_its_numbers(fft_size, share, rate_hz):
    prefix = round(share * fft_size)

    def strange(rng):
        subcarriers = random_qam(rng, (max(24, 30_000 // fft_size), fft_size * 3 // 4 + 1))
        yield Transmission(0, modulate(subcarriers, fft_size, [prefix] * len(subcarriers)), rate_hz, 0.75 * rate_hz)

    scene = Scene([Signal("wifi", strange, offset_hz=2e6, snr_db=12, start_s=1e-3)], RATE_HZ, 0.02, delay_spread_s=3e-8)
    burst = max(skysift.scan(scene.recording(), bursts=True).bursts, key=lambda burst: burst.duration_s)
    assert burst.useful_symbol_s == pytest.approx(fft_size / rate_hz, rel=0.005)
    assert burst.total_symbol_s == pytest.approx((fft_size + prefix) / rate_hz, rel=0.005)


@pytest.mark.parametrize("before", [1, 100])
def test_a_parent_from_the_last_chunk_does_not_lead_outside_this_one(before):
    memory = np.ones((140, 64), np.float32)
    memory[:100] = before
    level, boxes = memory[100:], np.array([(-50, 40, 0, 8), (2, 14, 30, 4)])
    level[:, :8], level[2:14, 30:34] = 1000, 10
    assert not find_artefacts(level, boxes, np.array([999.0, 9]), np.array([999.0, 9]), 1).any()


@given(st.sampled_from([32, 256]), st.integers(0, 9), st.integers(0, 9), st.floats(0, 0.999), st.floats(0, 1))
def test_a_rectangles_sums_are_numpys_wherever_it_wraps(bins, row, row_count, place, share):
    level = np.random.default_rng(0).normal(size=(20, bins)).astype(np.float32)
    first_bin, width = int(place * bins), max(1, int(share * bins))
    cells = level[row : row + row_count].take(range(first_bin, first_bin + width), axis=1, mode="wrap")
    expected = cells[cells > 0].sum(), (cells > 0).sum(), np.abs(cells).sum()
    assert cell_sums(level, row, row + row_count, first_bin, width) == pytest.approx(expected, rel=1e-4)


def test_noise_that_an_overload_suppresses_is_not_taken_for_the_floor():
    """Or the noise between the loud packets would be a wide link's bursts."""
    scene = Scene([Signal("bluetooth", "le", snr_db=35)], 20e6, 0.3)
    values = scene.samples().view(np.float32) * np.float32(scene.full_scale)
    clipped = values.clip(-2, 2).view(np.complex64)
    result = skysift.scan(clipped, sample_rate_hz=20e6, center_hz=2440e6, bursts=True)
    assert result.alerts == []
    assert max(burst.duration_s for burst in result.bursts) < 3e-3
