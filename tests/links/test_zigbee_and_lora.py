"""The real ZigBee and LoRa recordings, as they are and made worse."""

import numpy as np
import pytest
from support import load_capture, noise, shifted

import skysift


def named_tracks(name, shift, mirrored, noise_db):
    samples, rate_hz = load_capture(f"ambient/{name}")
    samples = shifted(samples.conj() if mirrored else samples, shift * rate_hz, rate_hz) / samples.std()
    samples += noise(len(samples)) * np.float32(10 ** (noise_db / 20))
    result = skysift.scan(samples, sample_rate_hz=rate_hz)
    assert not result.alerts
    return [track for track in result.tracks if track.link != "unknown"]


CHANGES = pytest.mark.parametrize(
    ("shift", "mirrored", "noise_db"), [(0, False, -80), (0.23, True, -10), (-0.3, False, 3)]
)


@CHANGES
def test_zigbee(shift, mirrored, noise_db):
    assert [track.link for track in named_tracks("zigbee.cf32", shift, mirrored, noise_db)] == ["zigbee"]


@CHANGES
def test_lora_with_its_width_and_spreading_factor(shift, mirrored, noise_db):
    (track,) = named_tracks("lora.cs8", shift, mirrored, noise_db)
    assert (track.link, track.evidence[0]) == ("lora", "LoRa chirps 125 kHz wide, at spreading factor 11")
