"""Cheap signs of 802.11, which spare most boxes the general searches. They take samples at the link's own clock."""

import math

import numpy as np

from skysift.core.arrays import Complex
from skysift.dsp.cyclic_prefix import CYCLIC_PREFIX_NATS, lag_products
from skysift.dsp.jit import kernel
from skysift.links.wifi.dsss import SYMBOL as DSSS_SYMBOL
from skysift.links.wifi.ofdm import LONG_BINS
from skysift.links.wifi.standard import FFT_SIZE, PREFIX, SYMBOL

_LONG = np.fft.ifft(LONG_BINS) / np.linalg.norm(np.fft.ifft(LONG_BINS))
_LONG_REAL, _LONG_IMAG = _LONG.real.astype(np.float32), _LONG.imag.astype(np.float32)
_TAPS_AT_ONCE = 8  # few enough for the compiler to unroll them and vectorise across the lags
_LEAST_FIT = 0.2  # of both training symbols' energy, in one path. Noise reaches it at one lag in 50 million
_ECHO_REACH = PREFIX // 2
_CELL = 4
_LEAST_PREFIX_EXCESS = 0.5  # so that the frame is at least half of all that is heard
_CODE_NATS = 5.0  # anything else passes once in 75 tries; 802.11b that is just strong enough to read gives 15


@kernel
def find_training(samples: Complex, lag_count: int) -> tuple[int, float]:
    """Find where the two long training symbols begin, or give -1; and the carrier's error, in radians a sample.

    The channel must be known to about 150 kHz, and the spectrum not mirrored.
    """
    count = lag_count + FFT_SIZE
    heard, sums = samples.view(np.float32), np.zeros((2, 2 * count), np.float32)
    by_real, by_imag = sums[0], sums[1]
    for first in range(0, FFT_SIZE, _TAPS_AT_ONCE):
        shifted, reals, imags = heard[2 * first :], _LONG_REAL[first:], _LONG_IMAG[first:]
        for n in range(np.uint64(2 * count)):
            real, imag = by_real[n], by_imag[n]
            for tap in range(_TAPS_AT_ONCE):
                real += shifted[n + np.uint64(2 * tap)] * reals[tap]
                imag += shifted[n + np.uint64(2 * tap)] * imags[tap]
            by_real[n], by_imag[n] = real, imag
    fits = np.empty(count, np.float32)
    for n in range(count):
        fits[n] = (by_real[2 * n] + by_imag[2 * n + 1]) ** 2 + (by_real[2 * n + 1] - by_imag[2 * n]) ** 2
    peak, best = 0, np.float32(0)
    for n in range(lag_count):
        fits[n] = min(fits[n], fits[n + FFT_SIZE])
        if fits[n] > best:
            peak, best = n, fits[n]
    weight, moment = np.float32(1e-30), np.float32(0)
    for n in range(max(peak - _ECHO_REACH, 0), min(peak + _ECHO_REACH + 1, lag_count)):
        weight, moment = weight + fits[n], moment + fits[n] * np.float32(n - peak)
    product, energy, training = np.complex64(0), np.float32(0), samples[peak:]
    for n in range(FFT_SIZE):
        early, late = training[n], training[n + FFT_SIZE]
        product += late * early.conjugate()
        energy += early.real**2 + early.imag**2 + late.real**2 + late.imag**2
    start = peak + math.floor(moment / weight + 0.5)  # the echoes' mean
    return start if 2 * best > _LEAST_FIT * energy else -1, math.atan2(product.imag, product.real) / FFT_SIZE


@kernel
def has_plain_prefixes(samples: Complex, occupied: float) -> bool:
    """Whether a few symbols plainly have 802.11's cyclic prefix, long or short. `occupied` is the share heard."""
    products, energy = lag_products(samples, FFT_SIZE, _CELL)
    total, total_energy = np.complex64(0), np.float32(1e-30)
    for n in range(len(products)):
        total, total_energy = total + products[n], total_energy + energy[n]
    for period in (SYMBOL // _CELL, (SYMBOL - PREFIX // 2) // _CELL):
        width, symbol_count = period - FFT_SIZE // _CELL, len(products) // period - 1
        for start in range(period):
            inside, inside_energy = np.complex64(0), np.float32(1e-30)
            for symbol in range(symbol_count):
                for n in range(start + symbol * period, start + symbol * period + width):
                    inside, inside_energy = inside + products[n], inside_energy + energy[n]
            pulse = inside * (1 / inside_energy) - (total - inside) * (1 / (total_energy - inside_energy + 1e-30))
            squared = pulse.real**2 + pulse.imag**2
            if (
                squared > _LEAST_PREFIX_EXCESS**2
                and squared * occupied * symbol_count * width * _CELL > CYCLIC_PREFIX_NATS
            ):
                return True
    return False


@kernel
def may_be_spread(samples: Complex) -> bool:
    """Whether each microsecond is like the last but for its sign, as in 802.11b's preamble at any frequency."""
    products = lag_products(samples, DSSS_SYMBOL, DSSS_SYMBOL // 2)[0]
    for first in range(2):
        total, power = 0j, 1e-30
        for n in range(first, len(products) - 1, 2):
            squared = (products[n] + products[n + 1]) * (products[n] + products[n + 1])
            total, power = total + squared, power + squared.real**2 + squared.imag**2
        if total.real**2 + total.imag**2 > _CODE_NATS * power:
            return True
    return False
