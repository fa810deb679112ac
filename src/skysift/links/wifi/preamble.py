"""Kernels that find how an 802.11 OFDM frame begins. They take samples at the link's own clock."""

import cmath
import math

import numpy as np

from skysift.core.arrays import Complex, Floats
from skysift.dsp.jit import kernel, lean_kernel
from skysift.dsp.tuner import fill_phasors
from skysift.links.wifi.standard import FFT_SIZE, LONG_SUBCARRIERS, SHORT_PERIOD, SHORT_TRAINING
from skysift.links.wifi.vector_kernels import block_correlation, symbol_fft

_PREAMBLE_NATS = 23.0  # two sums, so noise passes at about one position in 400 million
USUAL_TRAINING_NATS = 8.0
"""Anything but the long training fits one of its 32 shifts this well about once in a hundred."""
_PLAIN_NATS = 22.0  # beyond the usual, which no tone or slow preamble reaches; tuned: tests/links/test_links.py
_SHORT_BLOCKS, _LONG_BLOCKS = 8, 5  # of the 9 and 6 that repeat, so that a block's misalignment is harmless
_LONG_AFTER_BLOCKS = SHORT_TRAINING // SHORT_PERIOD
_LONG_STEPS = np.stack([way[1:] * way[:-1] for way in (LONG_SUBCARRIERS, LONG_SUBCARRIERS[::-1])])
_IDLE_LAGS = np.array([16, 32, 11, 21, 27, 38, 43, 48, 54])


@kernel
def _correlation(samples: Complex, block: int, block_count: int, lag: int) -> float:
    part = samples[block * SHORT_PERIOD : (block + block_count) * SHORT_PERIOD + lag]
    return float(abs(block_correlation(part, lag).sum()) / block_count)


@kernel
def _repeats_only_as_training(samples: Complex, block: int, short_match: float, long_match: float) -> bool:
    """Tones, narrow signals and the preamble of a slower clock repeat at other lags as well."""
    later, chance = block + _LONG_AFTER_BLOCKS, 0.0
    for lag in _IDLE_LAGS:
        correlation = _correlation(samples, later, _LONG_BLOCKS, lag)
        if lag % SHORT_PERIOD == 0 and correlation > 0.2 + 0.5 * min(short_match, long_match):
            return False
        chance += correlation**2 / len(_IDLE_LAGS)
    if _correlation(samples, block, _SHORT_BLOCKS, SHORT_PERIOD // 2) > 0.75 * short_match:
        return False
    return bool(short_match**2 * _SHORT_BLOCKS / _LONG_BLOCKS + long_match**2 > 0.7 * _PREAMBLE_NATS * chance)


@lean_kernel
def training_spectrum(samples: Complex, phase_step: float, phasors: Floats, spectrum: Complex) -> None:
    """Transform the mean of the two long training symbols, and leave the `phasors` that undo the carrier's error."""
    fill_phasors(-phase_step, phasors[:FFT_SIZE], phasors[FFT_SIZE:])
    late, phasor = samples[FFT_SIZE:], np.complex64(complex(phasors[FFT_SIZE // 2], phasors[3 * FFT_SIZE // 2]))
    phasor, half = phasor * phasor, np.complex64(0.5)
    for n in range(FFT_SIZE):
        spectrum[n] = (samples[n] + late[n] * phasor) * half
    symbol_fft(spectrum, phasors, spectrum)


@kernel
def _match_long_training(samples: Complex, start: int, offset: float) -> tuple[float, int, bool, float]:
    """Give the known sequence's fit in nats, its shift in subcarriers, if it is mirrored, and its delay in samples."""
    spectrum, phasors = np.empty(FFT_SIZE, np.complex64), np.empty(2 * FFT_SIZE, np.float32)
    training = samples[start + SHORT_TRAINING + SHORT_PERIOD :]
    training_spectrum(training, 2 * math.pi * offset / FFT_SIZE, phasors, spectrum)
    limit = power = 1e-30
    for k in range(FFT_SIZE):
        limit += math.sqrt(spectrum[k].real ** 2 + spectrum[k].imag ** 2) / FFT_SIZE
    for k in range(FFT_SIZE):  # so that a few strong tones cannot pass
        spectrum[k] *= 1 / max(math.sqrt(spectrum[k].real ** 2 + spectrum[k].imag ** 2), limit)
    # Neighbouring subcarriers share their channel and timing, which their product cancels.
    steps = np.empty(2 * FFT_SIZE, np.complex64)
    for k in range(len(steps)):
        steps[k] = spectrum[(k + 1) % FFT_SIZE] * spectrum[k % FFT_SIZE].conjugate()
        power += (steps[k].real ** 2 + steps[k].imag ** 2) / 2
    best, best_shift, mirrored = np.complex64(0), 0, False
    for shift in range(-FFT_SIZE // 2, FFT_SIZE // 2, 4):
        for way in range(2):
            total, first = np.complex64(0), np.uint64((shift - len(LONG_SUBCARRIERS) // 2) % FFT_SIZE)
            for k in range(np.uint64(_LONG_STEPS.shape[1])):
                total += steps[first + k] * _LONG_STEPS[way, k]
            if total.real**2 + total.imag**2 > best.real**2 + best.imag**2:
                best, best_shift, mirrored = total, shift, way == 1
    # The window opens a short period before the sequence, which turns each subcarrier a quarter from the last.
    return float(abs(best)) ** 2 / power, best_shift, mirrored, -cmath.phase(best * 1j) * FFT_SIZE / (2 * math.pi)


@kernel
def find_preamble(samples: Complex, occupied: float, training_nats: float) -> tuple[bool, float, float, bool]:
    """Say if there is a preamble; and give the first one's start, its offset in subcarriers, and if it is mirrored.

    Ten short periods and then two long ones show in any part of the channel, at any frequency offset. The
    long ones must then fit the right sequence by `training_nats`.
    `occupied` is the share of the band that is heard.
    """
    short, long = block_correlation(samples, SHORT_PERIOD), block_correlation(samples, FFT_SIZE)
    sums = np.zeros((len(long) + 1, 2), np.complex64)
    nats = np.zeros(len(sums))
    for block in range(len(long) - _LONG_AFTER_BLOCKS - _LONG_BLOCKS + 1):
        for n in range(_SHORT_BLOCKS):
            sums[block, 0] += short[block + n] * np.float32(1 / _SHORT_BLOCKS)
        for n in range(_LONG_BLOCKS):
            sums[block, 1] += long[block + _LONG_AFTER_BLOCKS + n] * np.float32(1 / _LONG_BLOCKS)
        short_squared = sums[block, 0].real ** 2 + sums[block, 0].imag ** 2
        long_squared = sums[block, 1].real ** 2 + sums[block, 1].imag ** 2
        if 0.2 < short_squared / (long_squared + 1e-30) < 5:
            nats[block] = occupied * SHORT_PERIOD * (_SHORT_BLOCKS * short_squared + _LONG_BLOCKS * long_squared)
    for block in range(len(nats) - 1):
        if nats[block] < _PREAMBLE_NATS or nats[block] < nats[max(0, block - 3) : block + 4].max():
            continue
        coarse = cmath.phase(sums[block, 0]) * FFT_SIZE / SHORT_PERIOD
        fine = cmath.phase(sums[block, 1] * cmath.exp(-1j * coarse))
        if abs(fine) >= 2:
            continue
        offset = (coarse + fine) / (2 * math.pi)
        fit_nats, shift, mirrored, delay = _match_long_training(samples, block * SHORT_PERIOD, offset)
        is_plain = fit_nats > training_nats + _PLAIN_NATS  # which spares most frames the slower test
        if fit_nats > training_nats and (
            is_plain or _repeats_only_as_training(samples, block, abs(sums[block, 0]), abs(sums[block, 1]))
        ):
            return True, block * SHORT_PERIOD + delay, offset + shift, mirrored
    return False, 0.0, 0.0, False
