"""Reading a burst as OFDM symbols of a known numerology."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammainccinv

from skysift.core.arrays import Complex
from skysift.core.bursts import Burst
from skysift.core.units import format_hz, format_seconds
from skysift.dsp.faint_prefix import duck
from skysift.dsp.ofdm import demodulate
from skysift.dsp.prefix import PREFIX_NATS, find_prefix
from skysift.dsp.zadoff_chu import Reference, find_references, limited
from skysift.measure.air import Air

_LEAST_EVENNESS = 0.45
_COMB_CARRIERS = 48  # a comb is tested piecewise, because it may skip the centre carrier
_COMB_FALSE_ALARM_RATE = 1e-5


@dataclass(frozen=True)
class Numerology:
    spacing_hz: float
    symbol_s: float
    """With its prefix, on average."""
    reference_lengths: tuple[int, ...] = ()

    @property
    def evidence(self) -> str:
        return (
            f"OFDM with {format_hz(self.spacing_hz)} carrier spacing: a prefix repeats "
            f"{format_seconds(1 / self.spacing_hz)} later, once every {format_seconds(self.symbol_s)}"
        )


LTE_LIKE = Numerology(15e3, 1e-3 / 14, reference_lengths=(73, 601, 1201))
"""Shared by LTE, C-V2X, low-band NR, and DJI's OcuSync and DroneID, whose references have these lengths."""


class Symbols:
    """Symbols `first` to `first + count` of a burst, where 0 is the one that it starts with."""

    def __init__(self, air: Air, burst: Burst, numerology: Numerology, first: int, count: int) -> None:
        self._numerology, self._first, self._is_crossed = numerology, first, burst.crossed
        self._fft_size = 2 ** max(7, math.ceil(math.log2(1.08 * burst.bandwidth_hz / numerology.spacing_hz)))
        self.carrier_count = int(burst.bandwidth_hz / numerology.spacing_hz) | 1
        # A continuous burst's box may be the whole band, and much wider than its signal.
        self._shortest_reference = self.carrier_count * (0.4 if burst.continuous else 0.6)
        rate_hz = self._fft_size * numerology.spacing_hz
        self._period = numerology.symbol_s * rate_hz
        # Half a symbol early, so that the first prefix is in view wherever the box's edge fell.
        start_s = burst.start_s + (first - 0.5) * numerology.symbol_s
        self._samples = air.baseband(burst, rate_hz, start_s, (count + 1) * numerology.symbol_s)
        if burst.crossed:
            duck(self._samples)
        self.prefix = find_prefix(self._samples, self._fft_size, self._period)
        self.prefix_start_s: float = start_s + self.prefix.start / rate_hz

    @property
    def has_prefix(self) -> bool:
        return self.prefix.nats > PREFIX_NATS

    @property
    def has_sure_prefix(self) -> bool:
        """Sure enough to stand alone, among the hundreds of unnamed boxes that a busy band has each second.

        Wi-Fi preambles that happen to lie one symbol apart can pass a short test, but not in symbol after symbol.
        """
        return self.prefix.nats > 2 * PREFIX_NATS and (self.prefix.evenness > _LEAST_EVENNESS or self._is_crossed)

    @cached_property
    def carriers(self) -> Complex:
        mid_prefix = self.prefix.start + 0.5 * (self._period - self._fft_size)
        starts = np.arange(mid_prefix, len(self._samples) - self._fft_size, self._period).astype(np.int64)
        offset_carriers = self.prefix.phase / (2 * np.pi)
        return limited(demodulate(self._samples, starts, self._fft_size, self.carrier_count, offset_carriers))

    @cached_property
    def references(self) -> dict[int, Reference]:
        """The Zadoff-Chu symbols, by their place in the burst."""
        lengths = [
            n for n in self._numerology.reference_lengths if self._shortest_reference < n < 12 * self.carrier_count
        ]
        return {self._first + found.symbol: found for found in find_references(self.carriers, lengths)}

    @cached_property
    def lit_count(self) -> float:
        """How many of the carriers share the power. A box may be far wider than its signal."""
        power = (self.carriers.real**2 + self.carriers.imag**2).sum(axis=0)
        return float(power.sum() ** 2 / (power @ power + 1e-20))

    def combs(self, spacing: int) -> list[int]:
        """The symbols whose power sits on every `spacing`-th carrier, as pilots with no data between do."""
        pieces = self.carrier_count // _COMB_CARRIERS
        if not pieces:
            return []
        power = np.abs(self.carriers[:, : pieces * _COMB_CARRIERS].reshape(-1, pieces, _COMB_CARRIERS)) ** 2
        power -= power.mean(axis=2, keepdims=True)
        comb = np.exp(2j * np.pi * np.arange(_COMB_CARRIERS) / spacing).astype(np.complex64)
        nats = (np.abs((power * comb).sum(axis=2)) ** 2 / ((power**2).sum(axis=2) + 1e-20)).sum(axis=1)
        found = np.flatnonzero(nats > gammainccinv(pieces, _COMB_FALSE_ALARM_RATE))
        return [self._first + symbol for symbol in found.tolist()]


def read_symbols(air: Air, burst: Burst, numerology: Numerology, count: int, first: int = 0) -> Symbols:
    """`Symbols`, read once however many links ask."""
    key = (burst, numerology, first, count)
    if key not in air.memo:
        air.memo[key] = Symbols(air, burst, numerology, first, count)
    symbols: Symbols = air.memo[key]
    return symbols


def symbols_in(burst: Burst, numerology: Numerology) -> int:
    return round(burst.duration_s / numerology.symbol_s)


def symbols_to_read(burst: Burst, numerology: Numerology, enough: int) -> int:
    """As many as hold `enough` in the clear, if the burst has them."""
    return min(symbols_in(burst, numerology) + 1, enough * (4 if burst.crossed else 1))
