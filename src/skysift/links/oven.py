"""A microwave oven, to crowd simulated scenes. A scan reports it as unknown."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count

import numpy as np

from skysift.core.bands import ISM_BANDS_HZ
from skysift.core.bursts import Box, LinkType
from skysift.links.hopper import ConfuserClock
from skysift.links.link import Link, Transmission

_RATE_HZ = 16e6
_WIDTH_HZ = 8e6
_ON_SHARE = 0.45
_MAINS_ERROR = 2e-3
_MAINS_HZ = (50, 60)
_MAINS_ACCURACY = 6e-3  # a grid keeps within 0.2 Hz, and a pulse's edge wanders
_EDGE_WANDER = 4e-3  # of a cycle: 80 µs
_LOWEST_HZ = 2e9  # well under any magnetron's


def transmit(rng: np.random.Generator, mains_hz: float) -> Iterator[Transmission]:
    """A tone for part of each mains cycle. It rises and falls with the current, and wanders as the plate turns."""
    cycle_s = 1 / (mains_hz * (1 + rng.uniform(-_MAINS_ERROR, _MAINS_ERROR)))
    position = np.linspace(0, 1, round(_ON_SHARE * cycle_s * _RATE_HZ))
    arch_hz = rng.uniform(2e6, 6e6) * (np.sin(np.pi * position).clip(0) ** rng.uniform(0.2, 1) - 0.7)
    wander_hz = 0.0
    for cycle in count():
        wander_hz = float(np.clip(0.95 * wander_hz + rng.normal(0, 0.4e6), -3e6, 3e6))
        ripple_hz = np.interp(position, np.linspace(0, 1, 16), rng.normal(0, 60e3, 16))
        phase = 2 * np.pi * np.cumsum(arch_hz + wander_hz + ripple_hz) / _RATE_HZ
        yield Transmission(cycle * cycle_s, np.exp(1j * phase).astype(np.complex64), _RATE_HZ, _WIDTH_HZ)


def keeps_to_the_mains(bursts: Sequence[Box]) -> bool:
    """Whether any of some bursts at 2.4 GHz comes one cycle of the mains after another."""
    if not all((burst.frequency_hz or 0) < ISM_BANDS_HZ[0][1] for burst in bursts):
        return False
    gaps_s = np.abs(np.subtract.outer(*2 * [[burst.start_s for burst in bursts]]))
    return any((np.abs(gaps_s * mains_hz - 1) < _EDGE_WANDER).any() for mains_hz in _MAINS_HZ)


def _could_send(anchor: Box, packets: Sequence[Box], is_listed: bool) -> bool:
    return anchor.frequency_hz is None or anchor.frequency_hz > _LOWEST_HZ


LINK = Link(
    LinkType("microwave-oven", "Microwave oven", "unknown"),
    {f"{mains_hz}hz": partial(transmit, mains_hz=mains_hz) for mains_hz in _MAINS_HZ},
    # The rise and the fall of each pulse leave a narrow box each.
    clocks=[ConfuserClock(0.5 / mains_hz, _MAINS_ACCURACY, _could_send, sources=2) for mains_hz in _MAINS_HZ],
)
