"""Cells just outside a drone band, which reach into it with the symbol times of a drone's link.

An IQ image, an alias, or the mixing in an overloaded receiver can put a copy anywhere. Every copy keeps the
timing of its source, so the whole of the spectrum outside the band is searched for a prefix in step with it.
"""

import math
from functools import lru_cache

import numpy as np
import scipy.fft

from skysift.core.arrays import Complex, Doubles, Floats, Ints, Mask
from skysift.core.bands import DRONE_BANDS_HZ, touches
from skysift.core.bursts import Box
from skysift.core.modulation import Numerology
from skysift.detect.floor import runs
from skysift.dsp.fft import centring_window
from skysift.dsp.jit import kernel
from skysift.measure.ddc import downconvert
from skysift.measure.iq_buffer import IqBuffer
from skysift.measure.symbols import Symbols, symbols_in

_STEPS, _USEFUL_STEPS = 30, 28  # a symbol in steps of half a prefix
_SLICE_BINS = (5, 12, 36)  # from the narrowest cell, or what other traffic leaves clear of one, to most of 10 MHz
_GUARD_HZ = 0.5e6
_MOST_SYMBOLS = 140
_LEAST_NATS = 5.5  # so that chance finds a cell at one timing in 250
_LEAST_SOURCE_RATIO = 0.25


def _offsets_hz(bins: int, step_s: float) -> Doubles:
    return (np.arange(bins, dtype=np.float64) - bins // 2) / (2 * step_s)


@lru_cache(maxsize=64)
def _outside(center_hz: float, sample_rate_hz: float, bins: int, step_s: float) -> Mask:
    offsets_hz = _offsets_hz(bins, step_s)
    in_band = np.array([touches(DRONE_BANDS_HZ, center_hz + one, 2 * _GUARD_HZ) for one in offsets_hz])
    outside: Mask = ~in_band & (np.abs(offsets_hz) < sample_rate_hz / 2)
    return outside


def _slices(iq: IqBuffer, box: Box, bins: int, step_s: float) -> Ints | None:
    """The first and end bins of overlapping stretches outside the drone bands; and last, of the box."""
    assert box.center_hz
    outside = _outside(box.center_hz, iq.sample_rate_hz, bins, step_s)
    if not outside.any():
        return None
    half_hz, from_burst_hz = iq.sample_rate_hz / 2, _offsets_hz(bins, step_s) - box.offset_hz
    apart_hz = np.abs((from_burst_hz + half_hz) % (2 * half_hz) - half_hz) - box.bandwidth_hz / 2
    if 3 * outside[apart_hz < 0].sum() < (apart_hz < 0).sum():  # its own fringe, over the band's edge or wrapped round
        outside = outside & (apart_hz > _GUARD_HZ)
    stretches = {
        (max(low, min(first, high - width)), min(first + width, high))
        for low, high in runs(outside, _SLICE_BINS[0] - 2)
        for width in _SLICE_BINS
        for first in range(low, high, width // 2)
    }
    own = from_burst_hz.searchsorted(np.array([-0.5, 0.5]) * box.bandwidth_hz)
    return np.array([*sorted(stretches), own]) if stretches else None


@kernel
def _slice_means(spectra: Complex, slices: Ints) -> tuple[Complex, Floats]:
    count, bins = len(spectra) - _USEFUL_STEPS, spectra.shape[1]
    products, power = np.empty((count, len(slices)), np.complex64), np.empty((count, len(slices)), np.float32)
    running_products, running_power = np.zeros(bins + 1, np.complex128), np.zeros(bins + 1)
    for step in range(count):
        for k in range(bins):
            early, late = spectra[step, k], spectra[step + _USEFUL_STEPS, k]
            running_products[k + 1] = running_products[k] + late * early.conjugate()
            running_power[k + 1] = running_power[k] + (early.real**2 + early.imag**2 + late.real**2 + late.imag**2)
        for index in range(len(slices)):
            low, high = slices[index, 0], slices[index, 1]
            products[step, index] = (running_products[high] - running_products[low]) * (1 / (high - low))
            power[step, index] = (running_power[high] - running_power[low]) / (high - low) + 1e-20
    return products, power


def _products(
    iq: IqBuffer, box: Box, numerology: Numerology, start_s: float, symbol_count: int
) -> tuple[Complex, Floats] | None:
    """Each step's spectrum times that of one useful symbol later, and their power: by symbol, step and slice."""
    if not numerology.is_cellular or not touches(DRONE_BANDS_HZ, box.frequency_hz, box.bandwidth_hz):
        return None
    step_s = numerology.symbol_s / _STEPS
    step = scipy.fft.next_fast_len(int(iq.sample_rate_hz * step_s) + 1)
    if (slices := _slices(iq, box, 2 * step, step_s)) is None:
        return None
    symbol_count = min(symbol_count, _MOST_SYMBOLS)
    # Not `baseband`, which may clean away a strong cell that never pauses as it would a spur.
    ddc = iq.ddc(step / step_s, iq.sample_rate_hz)
    samples = downconvert(ddc, start_s, 0.0, (_STEPS * symbol_count + _USEFUL_STEPS + 1) * step)
    frames = np.lib.stride_tricks.sliding_window_view(samples, 2 * step)[::step] * centring_window(2 * step)
    products, power = _slice_means(scipy.fft.fft(frames, overwrite_x=True), slices)
    return products.reshape(symbol_count, _STEPS, -1), power.reshape(symbol_count, _STEPS, -1)


def _pulses(products: Complex, scale: Floats) -> Complex:
    """Scaled, so that a louder frame cannot outvote the rest, and less what a tone puts in every step."""
    scaled = products / scale
    pulses: Complex = scaled - scaled.mean(axis=1, keepdims=True)
    return pulses


def _nats(products: Complex, power: Floats) -> Floats:
    """The evidence of a prefix at each step, in each slice outside the band, less the price of trying them all."""
    pulses = _pulses(products, power)[:, :, :-1]
    nats: Floats = np.abs(pulses.sum(axis=0)) ** 2 / ((np.abs(pulses) ** 2).mean(axis=1).sum(axis=0) + 1e-20)
    return nats - math.log(pulses.shape[2])


def cell_prefix_s(iq: IqBuffer, box: Box, numerology: Numerology) -> float | None:
    """Find when a cyclic prefix starts outside the drone bands while the box is on, if one does."""
    if not (found := _products(iq, box, numerology, box.start_s, symbols_in(box, numerology))):
        return None
    nats = _nats(*found).max(axis=1)
    return box.start_s + int(nats.argmax()) * numerology.symbol_s / _STEPS if nats.max() > _LEAST_NATS else None


def is_copy_of_cell(iq: IqBuffer, symbols: Symbols) -> bool:
    """Whether its prefix is in step with one outside the band. A drone's own image is too, but is far weaker."""
    found = _products(iq, symbols.box, symbols.numerology, symbols.cyclic_prefix_start_s, symbols.count)
    if not found:
        return False
    products, power = found
    if not (in_step := _nats(products, power)[0] > _LEAST_NATS).any():
        return False
    both = power + power[:, :, -1:]
    outside, own = (np.abs(_pulses(one, both)[:, 0, :-1].sum(axis=0)) for one in (products, products[:, :, -1:]))
    return bool((in_step & (outside > _LEAST_SOURCE_RATIO * own)).any())
