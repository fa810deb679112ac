"""Reading a box as OFDM symbols of a known numerology."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import scipy.fft
from scipy.special import gammainccinv

from skysift.core.arrays import Complex, Floats
from skysift.core.bursts import Box
from skysift.core.modulation import Numerology
from skysift.dsp.cyclic_prefix import CYCLIC_PREFIX_NATS, correlated_band, find_cyclic_prefix
from skysift.dsp.ofdm import demodulate
from skysift.dsp.weak_cyclic_prefix import blank_impulses
from skysift.dsp.zadoff_chu import Reference, find_references, limited
from skysift.measure.iq_buffer import IqBuffer

SHARED_RATE_HZ = 1.05e6
"""The least common multiple of 15, 30 and 10.9375 kHz, so that its multiples suit all those numerologies at once."""
_OVERSAMPLING = 1.15  # leaves the filter's slopes outside the box
_FEWEST_FFT_POINTS = 64  # keeps several samples in a cyclic prefix
_LEAD_S = 0.16e-3  # a symbol and a half of the slowest numerology that shares the rate
_LEAST_EVENNESS = 0.45  # tuned: test_under_much_stronger_wifi
_CROSSED_READ_FACTOR = 4  # louder bursts may hide three quarters of a crossed box
_SHORTEST_REFERENCE = {False: 0.6, True: 0.4}  # of a box's width; a continuous box may be the whole band
_LONGEST_REFERENCE = 12  # box widths: a fade may leave only so much of a channel in view
_COMB_FALSE_ALARM_RATE = 1e-5  # for each symbol


def _rate_hz(box: Box, numerology: Numerology) -> float:
    """Choose the lowest rate that holds the box and gives a quick transform of a whole number of points."""
    least_hz = max(_OVERSAMPLING * box.bandwidth_hz, _FEWEST_FFT_POINTS * numerology.spacing_hz)
    step_hz = numerology.spacing_hz if SHARED_RATE_HZ % numerology.spacing_hz else SHARED_RATE_HZ
    return float(step_hz * scipy.fft.next_fast_len(math.ceil(least_hz / step_hz), real=True))


def _samples(iq: IqBuffer, box: Box, rate_hz: float, start_s: float, duration_s: float) -> tuple[Complex, float]:
    """Cut samples from the one down-conversion that all numerologies share. Returns them, and their true start."""
    key = box.start_s, box.offset_hz, box.bandwidth_hz, rate_hz
    held_from_s, held = iq.cache.get(key, (math.inf, ()))
    if not held_from_s <= start_s <= held_from_s + len(held) / rate_hz - duration_s:
        held_from_s = min(start_s, box.start_s - _LEAD_S)
        held = iq.baseband(box, rate_hz, held_from_s, start_s + duration_s - held_from_s)
        iq.cache[key] = held_from_s, held
    first = int((start_s - held_from_s) * rate_hz)
    return held[first : first + round(duration_s * rate_hz)], held_from_s + first / rate_hz


class Symbols:
    """Symbols `first` to `first + count` of a box, where 0 is the one that it starts with."""

    def __init__(self, iq: IqBuffer, box: Box, numerology: Numerology, first: int, count: int) -> None:
        self.box, self.numerology, self._first, self.count = box, numerology, first, count
        self._rate_hz = rate_hz = _rate_hz(box, numerology)
        self._fft_size, self._period = round(rate_hz / numerology.spacing_hz), numerology.symbol_s * rate_hz
        self.subcarrier_count = int(box.bandwidth_hz / numerology.spacing_hz) | 1
        # Half a symbol early, so that the first cyclic prefix is in view wherever the box's edge fell.
        start_s = box.start_s + (first - 0.5) * numerology.symbol_s
        self._samples, start_s = _samples(iq, box, rate_hz, start_s, (count + 1) * numerology.symbol_s)
        if box.crossed:
            blank_impulses(samples := self._samples.copy())
            self._samples = samples
        self.cyclic_prefix = find_cyclic_prefix(self._samples, self._fft_size, self._period)
        self.cyclic_prefix_start_s: float = start_s + self.cyclic_prefix.start / rate_hz

    @property
    def has_cyclic_prefix(self) -> bool:
        return self.cyclic_prefix.nats > CYCLIC_PREFIX_NATS

    @property
    def has_sure_cyclic_prefix(self) -> bool:
        """Whether it is sure enough to stand alone, among the hundreds of unnamed boxes of a busy second.

        Preambles that happen to lie one symbol apart can pass a short test, but not in symbol after symbol.
        """
        found = self.cyclic_prefix
        return found.nats > 2 * CYCLIC_PREFIX_NATS and (found.evenness > _LEAST_EVENNESS or self.box.crossed)

    def fitted(self, box: Box) -> tuple[Box, float]:
        """Move a box's edges as little as fits the band with this cyclic prefix, and say how far off they may be."""
        limits = correlated_band(self._samples, self._fft_size, self._period, self.cyclic_prefix)
        half_hz, middle_hz = self.box.bandwidth_hz / 2, self.box.offset_hz
        lowest_hz, low_hz, high_hz, highest_hz = (middle_hz + (limits * self._rate_hz).clip(-half_hz, half_hz)).tolist()
        low_hz = min(max(box.offset_hz - box.bandwidth_hz / 2, lowest_hz), low_hz)
        high_hz = max(min(box.offset_hz + box.bandwidth_hz / 2, highest_hz), high_hz)
        if high_hz <= low_hz:
            return box, math.inf
        error_hz = max(low_hz - lowest_hz, highest_hz - high_hz, self._rate_hz / (self._period - self._fft_size))
        return replace(box, offset_hz=(low_hz + high_hz) / 2, bandwidth_hz=high_hz - low_hz), error_hz

    @cached_property
    def subcarriers(self) -> Complex:
        """A row for each symbol, at unit power."""
        mid_prefix = self.cyclic_prefix.start + 0.5 * (self._period - self._fft_size)
        starts = np.arange(mid_prefix, len(self._samples) - self._fft_size, self._period).astype(np.int64)
        offset_subcarriers = self.cyclic_prefix.phase / (2 * np.pi)
        return limited(demodulate(self._samples, starts, self._fft_size, self.subcarrier_count, offset_subcarriers))

    @cached_property
    def references(self) -> dict[int, Reference]:
        """The Zadoff-Chu symbols, by their place in the box."""
        shortest, longest = (
            self.subcarrier_count * one for one in (_SHORTEST_REFERENCE[self.box.continuous], _LONGEST_REFERENCE)
        )
        lengths = [length for length in self.numerology.reference_lengths if shortest < length < longest]
        return {self._first + found.symbol: found for found in find_references(self.subcarriers, lengths)}

    @cached_property
    def occupied_subcarriers(self) -> float:
        """How many of the subcarriers share the power. A box may be far wider than its signal."""
        power = (self.subcarriers.real**2 + self.subcarriers.imag**2).sum(axis=0)
        return float(power.sum() ** 2 / (power @ power + 1e-20))

    def _comb_nats(self, spacing: int) -> tuple[Floats, int]:
        """Give each symbol's evidence of power on every `spacing`-th subcarrier, and how many terms it sums."""
        pieces = 2  # since a comb may skip the centre subcarrier
        length = max(1, self.subcarrier_count // pieces)
        power = np.abs(self.subcarriers[:, : pieces * length].reshape(-1, pieces, length)) ** 2
        power -= power.mean(axis=2, keepdims=True)
        comb = np.exp(2j * np.pi * np.arange(length) / spacing).astype(np.complex64)
        return (np.abs((power * comb).sum(axis=2)) ** 2 / ((power**2).sum(axis=2) + 1e-20)).sum(axis=1), pieces

    def has_comb(self, spacing: int, period: int = 0, places: Sequence[int] = (0,)) -> bool:
        """Whether power sits on every `spacing`-th subcarrier, as with pilots that outshine the data between them.

        It must do so at these places in every `period` symbols, beyond the clearest one; or with no period, in any one.
        """
        nats, pieces = self._comb_nats(spacing)
        if not period:
            return bool((nats > gammainccinv(pieces, _COMB_FALSE_ALARM_RATE)).any())
        for first in range(period):
            others = np.sort(nats[np.isin((np.arange(len(nats)) - first) % period, places)])[:-1]
            if len(others) and others.sum() > gammainccinv(pieces * len(others), _COMB_FALSE_ALARM_RATE):
                return True
        return False


def read_symbols(iq: IqBuffer, box: Box, numerology: Numerology, count: int, first: int = 0) -> Symbols:
    """Give a box's `Symbols`, which are read once however many links ask."""
    key = box.start_s, box.offset_hz, box.bandwidth_hz, box.crossed, numerology, first, count
    if key not in iq.cache:
        iq.cache[key] = Symbols(iq, box, numerology, first, count)
    symbols: Symbols = iq.cache[key]
    return symbols


def widened(iq: IqBuffer, box: Box, by_hz: float) -> Box:
    """Take in so much more on each side of a box, as far as the receiver's band goes."""
    half_hz = iq.sample_rate_hz / 2
    if abs(box.offset_hz) + box.bandwidth_hz / 2 > half_hz:  # it goes on at the other edge
        by_hz = math.inf
    low_hz, high_hz = (
        min(max(box.offset_hz + side * (box.bandwidth_hz / 2 + by_hz), -half_hz), half_hz) for side in (-1, 1)
    )
    return replace(box, offset_hz=(low_hz + high_hz) / 2, bandwidth_hz=high_hz - low_hz)


def symbols_in(box: Box, numerology: Numerology) -> int:
    """Count the symbols that fit in a box."""
    return round(box.duration_s / numerology.symbol_s)


def read_enough(iq: IqBuffer, box: Box, numerology: Numerology, enough: int) -> Symbols:
    """Read as many symbols as leave `enough` in the clear, or all that the box has."""
    count = min(symbols_in(box, numerology) + 1, enough * (_CROSSED_READ_FACTOR if box.crossed else 1))
    return read_symbols(iq, box, numerology, count)
