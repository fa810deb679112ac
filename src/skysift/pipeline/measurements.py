"""Measurements that are made only to be shown. They are kept apart, so that no track depends on what is displayed."""

from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from skysift.core.bursts import Burst, Features
from skysift.core.pictures import Portrait
from skysift.measure.cepstrum import cepstrum_and_autocorrelation
from skysift.measure.features import burst_baseband, measure, power_spectrum
from skysift.measure.iq_buffer import IqBuffer


class Measurements(NamedTuple):
    """What was measured of a chunk's bursts only so that it can be shown."""

    features: dict[Burst, Features]
    portraits: list[Portrait]


def _portrait(iq: IqBuffer, burst: Burst) -> Portrait:
    samples, rate_hz = burst_baseband(iq, burst)
    offsets_hz, spectrum = power_spectrum(samples, rate_hz)
    cepstrum, _ = cepstrum_and_autocorrelation(samples, burst.bandwidth_hz / rate_hz)
    return Portrait(replace(burst, features=measure(iq, burst)), offsets_hz, spectrum, 1 / rate_hz, cepstrum)


def measure_for_display(
    iq: IqBuffer, bursts: list[Burst], *, measure_all: bool, portrayed: set[str] | None
) -> Measurements:
    """Measure a chunk's bursts. `portrayed` lists the links that have a portrait, or is None if none are wanted."""
    features = {burst: measure(iq, burst) for burst in bursts if not burst.features} if measure_all else {}
    if portrayed is None:
        return Measurements(features, [])
    largest = {one.link: one for one in sorted(bursts, key=attrgetter("area")) if one.link not in portrayed}
    return Measurements(features, [_portrait(iq, burst) for burst in largest.values()])
