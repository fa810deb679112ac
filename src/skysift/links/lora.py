"""LoRa, known by the slope of its chirps. It is ambient until its rhythm shows a controller's."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Complex, Floats
from skysift.core.bursts import Burst, Match
from skysift.core.units import format_hz
from skysift.dsp.chirps import dechirp, shifted_chirps
from skysift.links.link import Link, Transmission
from skysift.measure.air import Air

NAME = "lora"
OVERSAMPLING = 2
_SHORTEST_S = 1.2e-3
_WIDEST_BOX_HZ = 1.5e6
_RATE_HZ = 1.25e6
_PASSED_HZ = 1e6
_WIDEST_CHAIN_HZ = 0.9e6
PAUSE_S = 0.42e-3  # the shortest between two of ExpressLRS's packets is 0.49 ms
_SCRAP_PAUSE_S, _WIDEST_SCRAP_HZ = 1.2e-3, 0.46e6
_SKIRT_DB = 10.0
_MOST_GROWING = 16
_LONGEST_READ_S = 11e-3
_LONGEST_SWEEP_S = 10e-3  # of an oven
_FEWEST_SYMBOLS = 4
_MOST_WINDOWS = 8
_LEAST_SHARE = 0.15
_LEAST_CONTRAST = 2.5  # all else fits a rising chirp as ill as a falling one
_MOST_TESTS, _MOST_MISSES = 6, 1


class Chirps(NamedTuple):
    bandwidth_hz: float
    spreading_factor: int

    @property
    def symbol_s(self) -> float:
        return float(2**self.spreading_factor / self.bandwidth_hz)

    @property
    def slope_hz_s(self) -> float:
        return self.bandwidth_hz / self.symbol_s

    def __str__(self) -> str:
        return f"LoRa chirps {format_hz(self.bandwidth_hz)} wide, at spreading factor {self.spreading_factor}"


_MODES = [Chirps(width_hz, factor) for width_hz in (125e3, 250e3) for factor in range(7, 13)]
_MODES += [Chirps(500e3, factor) for factor in range(5, 13)] + [Chirps(812.5e3, factor) for factor in range(5, 13)]


def _read(air: Air, burst: Burst) -> Chirps | None:
    # A slow chirp's box may be far narrower than its channel, but never much wider.
    modes = [mode for mode in _MODES if mode.bandwidth_hz < 4 * burst.bandwidth_hz + 100e3]
    modes = [mode for mode in modes if burst.bandwidth_hz < mode.bandwidth_hz + 700e3]
    read_s = min(burst.duration_s, _LONGEST_READ_S)
    slopes = {mode.slope_hz_s for mode in modes if read_s > min(_FEWEST_SYMBOLS * mode.symbol_s, _LONGEST_SWEEP_S)}
    if not slopes:
        return None
    channel = replace(burst, bandwidth_hz=min(burst.bandwidth_hz + 400e3, _PASSED_HZ))
    # A packet that outlasts a chunk becomes a spur of the floor, and must not be cleaned away.
    samples = replace(air, spurs=()).baseband(channel, _RATE_HZ, burst.start_s, read_s)
    # Each window's better way and its worse, since a preamble turns from rising to falling.
    shares = {
        slope: np.sort(dechirp(samples, _RATE_HZ, slope, _MOST_WINDOWS)[0], axis=0).mean(axis=1)
        for slope in sorted(slopes)
    }
    slope = max(shares, key=lambda slope: float(np.ptp(shares[slope])))
    if not _stands_out(shares[slope]):
        return None
    # One sweep through the band, such as an oven's, fits only a few windows.
    all_shares, middles_hz = dechirp(samples, _RATE_HZ, slope, 8 * _MOST_WINDOWS)
    if not _stands_out(np.quantile(all_shares, 0.4, axis=1)):
        return None
    # Twice the width and two more steps of the factor give the same slope.
    way = all_shares.sum(axis=1).argmax()
    swept_hz = math.sqrt(12) * float(middles_hz[way, all_shares[way] > _LEAST_SHARE].std()) + 1
    alike = (mode for mode in modes if mode.slope_hz_s == slope)
    return min(alike, key=lambda mode: abs(math.log(mode.bandwidth_hz / swept_hz)))


def _stands_out(both_ways: Floats) -> bool:
    return bool(both_ways.max() > max(_LEAST_SHARE, _LEAST_CONTRAST * both_ways.min()))


def _longest_pause_s(one: Burst, later: Burst) -> float:
    """Where a spur or the filter's slope hides part of a slow sweep, each symbol leaves one narrow scrap."""
    if min(one.duration_s, later.duration_s) > _SHORTEST_S:
        return PAUSE_S / 4
    return _SCRAP_PAUSE_S if max(one.bandwidth_hz, later.bandwidth_hz) < _WIDEST_SCRAP_HZ else PAUSE_S


class _Chain:
    """Boxes that follow one another in a channel. A slow chirp leaves one in each bin that it passes."""

    def __init__(self, box: Burst) -> None:
        self.boxes = [box]
        self.whole = Burst(
            box.start_s, box.duration_s, box.offset_hz, box.bandwidth_hz, None, box.snr_db, box.continuous
        )

    def takes(self, box: Burst) -> bool:
        whole = self.whole
        if box.start_s - whole.end_s > _longest_pause_s(self.boxes[-1], box) or box.continuous != whole.continuous:
            return False
        low_hz = min(one.offset_hz - one.bandwidth_hz / 2 for one in (whole, box))
        high_hz = max(one.offset_hz + one.bandwidth_hz / 2 for one in (whole, box))
        if high_hz - low_hz > max(_WIDEST_CHAIN_HZ, 1.2 * whole.bandwidth_hz, 1.2 * box.bandwidth_hz):
            return False
        if (box.snr_db or 0) < (whole.snr_db or 0) - _SKIRT_DB:
            return False
        self.boxes.append(box)
        whole.duration_s = max(whole.end_s, box.end_s) - whole.start_s
        whole.offset_hz, whole.bandwidth_hz = (low_hz + high_hz) / 2, high_hz - low_hz
        whole.snr_db = max(whole.snr_db or 0, box.snr_db or 0)
        return True

    def name(self, chirps: Chirps) -> None:
        """Its largest box becomes the whole packet, which then takes in the others as its pieces."""
        box, whole = max(self.boxes, key=lambda box: box.area), self.whole
        box.start_s, box.duration_s, box.snr_db = whole.start_s, whole.duration_s, whole.snr_db
        box.offset_hz, box.bandwidth_hz = whole.offset_hz, max(whole.bandwidth_hz, chirps.bandwidth_hz)
        box.match, box.clue = Match(NAME, "ambient", 0.95, (str(chirps),), channel_hz=None), chirps

    def is_twin_of(self, other: "_Chain") -> bool:
        same_width = math.isclose(self.whole.bandwidth_hz, other.whole.bandwidth_hz, rel_tol=0.3)
        return same_width and math.isclose(self.whole.duration_s, other.whole.duration_s, rel_tol=0.02)


def _chains(bursts: list[Burst]) -> list[_Chain]:
    chains: list[_Chain] = []
    growing: list[_Chain] = []
    for box in sorted(bursts, key=lambda box: box.start_s):
        if box.bandwidth_hz < _WIDEST_BOX_HZ:
            growing = [chain for chain in growing[-_MOST_GROWING:] if box.start_s - chain.whole.end_s < _SCRAP_PAUSE_S]
            if not any(chain.takes(box) for chain in growing):
                chains.append(_Chain(box))
                growing.append(chains[-1])
    return [chain for chain in chains if chain.whole.duration_s > _SHORTEST_S]


def recognise(air: Air, bursts: list[Burst]) -> None:
    """A few packets are tested, longest first, and each answers for its twins."""
    untested, misses = sorted(_chains(bursts), key=lambda chain: -chain.whole.duration_s), 0
    for _ in range(_MOST_TESTS):
        if not untested or misses == _MOST_MISSES:
            return
        tested = untested[0]
        if chirps := _read(air, tested.whole):
            for chain in filter(tested.is_twin_of, untested):
                chain.name(chirps)
        misses += chirps is None
        untested = [chain for chain in untested if not tested.is_twin_of(chain)]


def packet(rng: np.random.Generator, chirps: Chirps, preamble: int, duration_s: float) -> Complex:
    """Plain chirps, two that give the network, two and a quarter falling ones, then random data."""
    chips = 2**chirps.spreading_factor
    modulate = partial(shifted_chirps, chips=chips, oversampling=OVERSAMPLING)
    falling = modulate(np.zeros(3)).conj()[: 9 * chips * OVERSAMPLING // 4]
    data = rng.integers(chips, size=math.ceil(duration_s / chirps.symbol_s))
    samples = np.concatenate([modulate(np.array([0] * preamble + [8, 16])), falling, modulate(data)])
    return samples[: round(duration_s * chirps.bandwidth_hz * OVERSAMPLING)]


def transmit(rng: np.random.Generator, chirps: Chirps) -> Iterator[Transmission]:
    """A busy LoRaWAN cell: packets of any length, at any time, on eight channels."""
    start_s = 0.0
    while True:
        duration_s = (12.25 + int(rng.integers(18, 48))) * chirps.symbol_s
        samples, hop = packet(rng, chirps, 8, duration_s), int(rng.integers(8)) / 7
        yield Transmission(start_s, samples, OVERSAMPLING * chirps.bandwidth_hz, chirps.bandwidth_hz, hop)
        start_s += duration_s + rng.exponential(duration_s)


LINK = Link(
    NAME,
    "LoRa",
    {
        "125khz-sf7": partial(transmit, chirps=Chirps(125e3, 7)),
        "500khz-sf7": partial(transmit, chirps=Chirps(500e3, 7)),
        "812khz-sf8": partial(transmit, chirps=Chirps(812.5e3, 8)),
    },
    recognise,
)
