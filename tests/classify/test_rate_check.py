"""Real recordings that are given the wrong sample rate."""

import pytest
from support import capture, load_capture, noise

import skysift


def rate_hints(result):
    return tuple(hint for hint in result.summary.hints if "--rate" in hint)


@pytest.mark.parametrize("wrong_hz", [40e6, 61.44e6])
@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("drone/mavic-air-2.cf32", "DJI DroneID at 50 MS/s; if the rate is wrong, give --rate 50M"),
        ("drone/analog-fpv.cf32", "Analog FPV video at 50 MS/s"),
        ("ambient/wifi-a-6mbps.cs16", "Wi-Fi at 20 MS/s"),
        ("ambient/lte-tdd-2360mhz.cs8", "Cellular at 19.2 MS/s"),
    ],
)
def test_the_true_rate_is_named(name, hint, wrong_hz):
    samples, rate_hz = load_capture(name)
    (found,) = rate_hints(skysift.scan(samples, sample_rate_hz=wrong_hz))
    assert hint in found
    assert rate_hints(skysift.scan(samples, sample_rate_hz=rate_hz)) == ()


def test_narrow_wifi_is_doubted_only_if_its_rate_was_typed():
    typed = skysift.scan(capture("ambient/wifi-a-6mbps.cs16"), sample_rate_hz="10M")
    assert "Wi-Fi at 20 MS/s" in rate_hints(typed)[0]
    assert rate_hints(skysift.scan(capture("drone/fimi-x8.wav"))) == ()


def test_what_is_no_known_link_at_any_rate_gets_no_hint():
    assert rate_hints(skysift.scan(capture("ambient/z-wave.cf32"), sample_rate_hz="1M")) == ()
    assert rate_hints(skysift.scan(noise(500_000), sample_rate_hz="20M")) == ()
