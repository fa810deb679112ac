"""A band can be named by any frequency in it."""

import math

import pytest

from skysift.core.bands import PRESET_BANDS_HZ, preset_band
from skysift.core.units import parse_hz


@pytest.mark.parametrize(
    ("text", "name"),
    [*zip(PRESET_BANDS_HZ, PRESET_BANDS_HZ, strict=True), ("900M", "915M"), ("1.3G", "1.2G"), ("2437M", "2.4G")],
)
def test_a_frequency_gives_its_band(text, name):
    assert preset_band(parse_hz(text)) == PRESET_BANDS_HZ[name]


@pytest.mark.parametrize("frequency_hz", [0, -433e6, 100e6, 885e6, 2e9, 7e9, math.inf, math.nan])
def test_other_frequencies_give_none(frequency_hz):
    assert preset_band(frequency_hz) is None
