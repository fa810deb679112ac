"""A C-band weather radar, to crowd simulated scenes. A scan reports it as unknown."""

from collections.abc import Iterator
from functools import partial
from itertools import count

import numpy as np

from skysift.core.bursts import LinkType
from skysift.links.link import Link, Transmission

_RATE_HZ = 24e6
_PULSE_RATES_HZ = (300, 1500)  # as in the radar tests of ETSI EN 301 893, with the widths below


def transmit(rng: np.random.Generator, pulse_s: tuple[float, float], sweep_hz: float) -> Iterator[Transmission]:
    """Send plain or chirped pulses, at two staggered rates."""
    duration_s, period_s = rng.uniform(*pulse_s), 1 / rng.uniform(*_PULSE_RATES_HZ)
    time_s = np.arange(round(duration_s * _RATE_HZ)) / _RATE_HZ - duration_s / 2
    pulse = np.exp(1j * np.pi * sweep_hz / duration_s * time_s**2).astype(np.complex64)
    for index in count():
        yield Transmission((index + index % 2 / 5) * period_s, pulse, _RATE_HZ, sweep_hz + 1 / duration_s)


LINK = Link(
    LinkType("weather-radar", "Weather radar", "unknown"),
    {
        "pulsed": partial(transmit, pulse_s=(0.5e-6, 5e-6), sweep_hz=0.0),
        "chirped": partial(transmit, pulse_s=(20e-6, 200e-6), sweep_hz=5e6),
    },
)
