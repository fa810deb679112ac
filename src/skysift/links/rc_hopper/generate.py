"""A hobby link's packets, with random bits and a random order of channels."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from skysift.core.arrays import Complex
from skysift.core.modulation import Chirps
from skysift.links import lora
from skysift.links.bluetooth import gfsk
from skysift.links.hopper import Fsk, HopMode
from skysift.links.link import Transmission

_CLOCK_ERROR = 100e-6
_JITTER_S = 3e-6
_PREAMBLE_BITS = 32
_PREAMBLE_CHIRPS = 10


def _packet(rng: np.random.Generator, mode: HopMode) -> tuple[Complex, float, float]:
    modulation = mode.modulation
    if isinstance(modulation, Chirps):
        samples = lora.packet(rng, modulation, _PREAMBLE_CHIRPS, mode.packet_s)
        return samples, lora.OVERSAMPLING * modulation.bandwidth_hz, modulation.bandwidth_hz
    assert isinstance(modulation, Fsk)
    bits = rng.integers(2, size=round(mode.packet_s * modulation.bit_rate_hz))
    bits[:_PREAMBLE_BITS] = np.resize(modulation.preamble, _PREAMBLE_BITS)
    samples = gfsk(bits, 2 * modulation.deviation_hz / modulation.bit_rate_hz)
    return samples, len(samples) / len(bits) * modulation.bit_rate_hz, modulation.bandwidth_hz


def transmit(rng: np.random.Generator, mode: HopMode, heard: float = 1.0) -> Iterator[Transmission]:
    """`heard` is the share of its channels that lie in the receiver's band."""
    period_s = mode.timing.period_s * (1 + rng.uniform(-_CLOCK_ERROR, _CLOCK_ERROR))
    hops = rng.permutation(mode.channels) / (heard * (mode.channels - 1))
    starts_s = (0.0, mode.timing.twin_s) if mode.timing.twin_s else (0.0,)
    for index, tick in enumerate(count(int(rng.integers(mode.timing.packets_per_hop)))):
        if mode.listens_every and (index + 1) % mode.listens_every == 0:
            continue
        for number, start_s in enumerate(starts_s, tick * len(starts_s)):
            if (hop := hops[number // mode.timing.packets_per_hop % mode.channels]) <= 1:
                start_s += index * period_s + abs(rng.normal(0, _JITTER_S))
                yield Transmission(start_s, *_packet(rng, mode), hop)
