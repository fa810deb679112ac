"""Cells just outside a drone band, which reach into it with OcuSync's symbol times.

An IQ image, an alias, or the mixing in an overloaded receiver can put a copy anywhere. Every copy keeps the
timing of its source, so the whole of the spectrum outside the band is searched for a prefix in step with it.
"""

from functools import lru_cache

import numpy as np
import scipy.fft

from skysift.core.arrays import Complex, Floats, Mask
from skysift.core.bands import DRONE_BANDS_HZ, touches
from skysift.core.bursts import Burst
from skysift.dsp.fft import centring_window
from skysift.links.symbols import LTE_LIKE, Symbols
from skysift.measure.air import Air
from skysift.measure.receiver import receive

_STEPS, _USEFUL_STEPS = 30, 28  # a symbol in steps of half a prefix
_STEP_S = LTE_LIKE.symbol_s / _STEPS
_BIN_HZ = 1 / (2 * _STEP_S)
_SLICE_BINS = (5, 12, 36)  # from the narrowest cell, or what other traffic leaves clear of one, to most of 10 MHz
_GUARD_HZ = 0.5e6
_MOST_SYMBOLS = 140
_LEAST_NATS = 9.0  # with some 30 slices, chance reaches it at one timing in 300
_LEAST_SOURCE_RATIO = 0.25


@lru_cache(maxsize=64)
def _outside(center_hz: float, sample_rate_hz: float, bins: int) -> Mask:
    offsets_hz = (np.arange(bins) - bins // 2) * _BIN_HZ
    in_band = np.array([touches(DRONE_BANDS_HZ, center_hz + one, 2 * _GUARD_HZ) for one in offsets_hz])
    outside: Mask = ~in_band & (np.abs(offsets_hz) < sample_rate_hz / 2)
    return outside


@lru_cache(maxsize=8)
def _stretches(bins: int) -> Mask:
    apart = np.abs(np.arange(bins)[:, None] - np.arange(bins))
    return np.concatenate([apart[:: width // 2] <= width / 2 for width in _SLICE_BINS])


def _slices(air: Air, burst: Burst, bins: int) -> Floats | None:
    """Weights that average stretches of the bins outside the drone bands, a column each; and last, the burst's."""
    assert burst.frequency_hz
    outside = _outside(round(burst.frequency_hz - burst.offset_hz), air.sample_rate_hz, bins)
    if not outside.any():
        return None
    half_hz = air.sample_rate_hz / 2
    apart_hz = np.abs(((np.arange(bins) - bins // 2) * _BIN_HZ - burst.offset_hz + half_hz) % (2 * half_hz) - half_hz)
    own = apart_hz < burst.bandwidth_hz / 2
    if 3 * (own & outside).sum() < own.sum():  # its own fringe, across the band's edge or wrapped round
        outside = outside & (apart_hz > burst.bandwidth_hz / 2 + _GUARD_HZ)
    stretches = _stretches(bins)
    parts = (stretches & outside)[2 * (stretches & outside).sum(axis=1) > stretches.sum(axis=1)]
    if not len(parts):
        return None
    weights: Floats = np.vstack([parts, own]).T.astype(np.float32)
    weights /= weights.sum(axis=0)
    return weights


def _products(air: Air, burst: Burst, start_s: float, duration_s: float) -> tuple[Complex, Floats] | None:
    """Each step's spectrum times that of one useful symbol later, and their power: by symbol, step and slice."""
    step = scipy.fft.next_fast_len(int(air.sample_rate_hz * _STEP_S) + 1)
    if not touches(DRONE_BANDS_HZ, burst.frequency_hz, burst.bandwidth_hz):
        return None
    if (slices := _slices(air, burst, 2 * step)) is None:
        return None
    count = _STEPS * min(round(duration_s / LTE_LIKE.symbol_s), _MOST_SYMBOLS)
    # Not `baseband`, which may clean away a strong cell that never pauses as it would a spur.
    samples = receive(
        air.receiver(step / _STEP_S, air.sample_rate_hz), start_s, 0.0, (count + _USEFUL_STEPS + 1) * step
    )
    frames = np.lib.stride_tricks.sliding_window_view(samples, 2 * step)[::step] * centring_window(2 * step)
    spectra = scipy.fft.fft(frames, overwrite_x=True)
    power = (spectra.real**2 + spectra.imag**2) @ slices + np.float32(1e-20)
    products = (spectra[_USEFUL_STEPS:] * spectra[:count].conj()) @ slices
    shape = -1, _STEPS, slices.shape[1]
    return products.reshape(shape), (power[_USEFUL_STEPS:] + power[:count]).reshape(shape)


def _pulses(products: Complex, scale: Floats) -> Complex:
    """Scaled, so that a louder frame cannot outvote the rest, and less what a tone puts in every step."""
    scaled = products / scale
    pulses: Complex = scaled - scaled.mean(axis=1, keepdims=True)
    return pulses


def _nats(products: Complex, power: Floats) -> Floats:
    """The evidence of a prefix at each step, in each slice outside the band."""
    pulses = _pulses(products, power)[:, :, :-1]
    nats: Floats = np.abs(pulses.sum(axis=0)) ** 2 / ((np.abs(pulses) ** 2).mean(axis=1).sum(axis=0) + 1e-20)
    return nats


def cell_prefix_s(air: Air, burst: Burst) -> float | None:
    """When a prefix starts outside the drone bands while the burst is on, if one does."""
    if not (found := _products(air, burst, burst.start_s, burst.duration_s)):
        return None
    nats = _nats(*found).max(axis=1)
    return burst.start_s + int(nats.argmax()) * _STEP_S if nats.max() > _LEAST_NATS else None


def is_copy_of_cell(air: Air, burst: Burst, symbols: Symbols) -> bool:
    """Whether its prefix is in step with one outside the band. A drone's own image is too, but is far weaker."""
    if not (found := _products(air, burst, symbols.prefix_start_s, len(symbols.carriers) * LTE_LIKE.symbol_s)):
        return False
    products, power = found
    both = power + power[:, :, -1:]
    outside, own = (np.abs(_pulses(one, both)[:, 0, :-1].sum(axis=0)) for one in (products, products[:, :, -1:]))
    return bool(((_nats(products, power)[0] > _LEAST_NATS) & (outside > _LEAST_SOURCE_RATIO * own)).any())
