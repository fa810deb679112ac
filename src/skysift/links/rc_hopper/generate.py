"""A hobby link's packets, with random bits and a random order of channels."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from skysift.core.arrays import Complex
from skysift.core.modulation import Chirps
from skysift.dsp.fsk import Fsk
from skysift.links import lora
from skysift.links.hopper import HopMode
from skysift.links.link import Transmission

_CLOCK_ERROR = 100e-6
_JITTER_S = 3e-6
_PREAMBLE_BITS = 32
_PREAMBLE_CHIRPS = 10
_TELEMETRY_RATIOS = (4, 8, 16, 32, 64, 128)  # the pilot chooses


def _packet(rng: np.random.Generator, mode: HopMode) -> tuple[Complex, float, float]:
    modulation = mode.modulation
    if isinstance(modulation, Chirps):
        samples = lora.packet(rng, modulation, _PREAMBLE_CHIRPS, mode.packet_s)
        return samples, lora.OVERSAMPLING * modulation.bandwidth_hz, modulation.bandwidth_hz
    assert isinstance(modulation, Fsk)
    bits = rng.integers(2, size=round(mode.packet_s * modulation.bit_rate_hz))
    bits[:_PREAMBLE_BITS] = np.resize(modulation.preamble, _PREAMBLE_BITS)
    return *modulation.modulate(bits), modulation.bandwidth_hz


def transmit(rng: np.random.Generator, mode: HopMode, heard: float = 1.0) -> Iterator[Transmission]:
    """Send a mode's packets. `heard` is the share of its channels that lie in the receiver's band."""
    if mode.shortest_packet_s:
        mode = replace(mode, packet_s=rng.uniform(mode.shortest_packet_s, mode.packet_s))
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


def transmit_gemini(rng: np.random.Generator, mode: HopMode) -> Iterator[Transmission]:
    """Send each packet on two channels at once, half the channels apart."""
    for sent in transmit(rng, replace(mode, listens_every=int(rng.choice(_TELEMETRY_RATIOS)))):
        assert sent.hop is not None
        channel = round(sent.hop * (mode.channels - 1)) + mode.channels // 2
        yield from (sent, replace(sent, hop=channel % mode.channels / (mode.channels - 1)))
