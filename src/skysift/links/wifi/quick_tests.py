"""Cheap signs of 802.11, which spare most boxes the general searches. They take samples at the link's own clock."""

import math

import numpy as np

from skysift.core.arrays import Complex
from skysift.dsp.cyclic_prefix import CYCLIC_PREFIX_NATS, lag_products
from skysift.dsp.jit import kernel, lean_kernel
from skysift.links.wifi.dsss import SYMBOL as DSSS_SYMBOL
from skysift.links.wifi.ofdm import LONG_BINS
from skysift.links.wifi.preamble import training_spectrum
from skysift.links.wifi.standard import FFT_SIZE, PREFIX, SHORT_PERIOD, SYMBOL
from skysift.links.wifi.vector_kernels import block_correlation

_LONG_STEPS = (LONG_BINS[1:] * LONG_BINS[:-1]).astype(np.float32)
_LONG_BLOCKS, _SHORT_BLOCKS = 4, 7  # the short periods of both training symbols that have a partner at each lag
_LEAST_REPETITION = 0.4  # training at 0 dB gives 0.5, and data symbols at most 0.25
_LEAST_FIT = 0.45  # of the training's energy. Anything else reaches it about once in 100,000 tries
_CELL = 4
_LEAST_PREFIX_EXCESS = 0.5  # so that the frame is at least half of all that is heard
_CODE_NATS = 5.0  # anything else passes once in 75 tries; 802.11b that is just strong enough to read gives 15


@lean_kernel
def _size(value: np.complex64) -> float:
    return math.sqrt(value.real**2 + value.imag**2)


@lean_kernel
def _find_training(samples: Complex, short: Complex, long: Complex, work: Complex) -> tuple[int, float]:
    spectrum, phasors = work[:FFT_SIZE], work[FFT_SIZE:].view(np.float32)
    best, best_block, best_sum = _LEAST_REPETITION, -1, np.complex64(0)
    for block in range(len(long) - _LONG_BLOCKS + 1):
        # Only the long training repeats after 64 samples and not after 16.
        long_sum, short_sum, longs, shorts = np.complex64(0), np.complex64(0), long[block:], short[block:]
        for n in range(_LONG_BLOCKS):
            long_sum += longs[n]
        for n in range(_SHORT_BLOCKS):
            short_sum += shorts[n]
        repetition = _size(long_sum) / _LONG_BLOCKS - _size(short_sum) / _SHORT_BLOCKS
        if repetition > best:
            best, best_block, best_sum = repetition, block, long_sum
        if best_block < 0 or block < min(best_block + 2, len(long) - _LONG_BLOCKS):
            continue
        phase_step = math.atan2(best_sum.imag, best_sum.real) / FFT_SIZE
        training_spectrum(samples[best_block * SHORT_PERIOD :], phase_step, phasors, spectrum)
        real, imag, energy = np.float32(0), np.float32(0), np.float32(0)
        for k in range(len(_LONG_STEPS)):
            step = spectrum[k + 1] * spectrum[k].conjugate()
            real, imag = real + step.real * _LONG_STEPS[k], imag + step.imag * _LONG_STEPS[k]
            energy += spectrum[k].real ** 2 + spectrum[k].imag ** 2
        if real**2 + imag**2 > (_LEAST_FIT * energy) ** 2:
            # The window opens about a short period early, which turns each subcarrier a quarter from the last.
            delay = SHORT_PERIOD - math.atan2(real, -imag) * FFT_SIZE / (2 * math.pi)
            return best_block * SHORT_PERIOD + round(delay), phase_step
        best, best_block = _LEAST_REPETITION, -1
    return -1, 0.0


@kernel
def find_training(samples: Complex) -> tuple[int, float]:
    """Find where two long training symbols first begin, or give -1; and the carrier's error, in radians a sample.

    The channel must be known to about 150 kHz, and the spectrum not mirrored.
    """
    short, long = block_correlation(samples, SHORT_PERIOD), block_correlation(samples, FFT_SIZE)
    return _find_training(samples, short, long, np.empty(2 * FFT_SIZE, np.complex64))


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
