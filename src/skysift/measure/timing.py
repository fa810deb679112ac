"""An unknown OFDM signal's symbol times.

The cepstrum proposes lags, and its highest peak is often not the symbol time: pilots, preambles and sweeps
repeat too. Only a lag whose products pulse once a symbol is kept.
"""

import cmath
import math
from collections.abc import Iterator

import numpy as np
import scipy.fft

from skysift.core.arrays import Complex, Floats
from skysift.core.bursts import OfdmTiming
from skysift.core.units import decibels
from skysift.dsp.cyclic_prefix import CYCLIC_PREFIX_NATS, CpEstimate, fold, lag_products, levelled_products
from skysift.dsp.fft import fft_in_place
from skysift.dsp.jit import kernel
from skysift.measure.cepstrum import cepstrum_and_autocorrelation, peak_lags

_BLIND_NATS = 23.0  # some 20,000 lags, periods and positions are tried
_FEWEST_BLIND_SYMBOLS = 6  # or a frame that was sent again would pass for a prefix
_CERTAIN_NATS = 60.0
_EVEN = 0.8
_MOST_SYMBOLS = 120
_SHORTEST_LAG = 24
_PREFIX_SHARES = (1 / 36, 0.3)  # of the useful symbol; standards use 1/32 to 1/4
_CELLS_PER_SYMBOL = 96
_STANDARD_SYMBOLS_S = (
    (3.2e-6, 4e-6),
    (3.2e-6, 3.6e-6),
    (6.4e-6, 8e-6),
    (12.8e-6, 16e-6),
    (1 / 30e3, 1e-3 / 28),
    (1 / 15e3, 1e-3 / 14),
    (1024 / 11.2e6, 1152 / 11.2e6),
)
"""Tried first: they are common, and a few narrow or weak symbols raise no peak in the cepstrum but still fold."""


@kernel
def _lines(products: Complex, size: int) -> Floats:
    """The power spectrum of how they vary, at a mean of 1."""
    spectrum, mean, energy = np.zeros(size, np.complex64), products.sum() / np.float32(len(products)), 1e-30
    for n in range(len(products)):
        spectrum[n] = products[n] - mean
        energy += spectrum[n].real ** 2 + spectrum[n].imag ** 2
    fft_in_place(spectrum)
    lines = np.empty(size, np.float32)
    for k in range(size):
        lines[k] = (spectrum[k].real ** 2 + spectrum[k].imag ** 2) / energy
    return lines


@kernel
def _likely_period(lines: Floats, useful: float) -> float:
    """The period whose harmonics stand highest in the products' power spectrum."""
    size, best, best_period = len(lines), -np.inf, useful * (1 + _PREFIX_SHARES[1])
    line = size / best_period
    while size / line > useful * (1 + _PREFIX_SHARES[0]):
        period = size / line
        harmonics = min(max(2, int(0.7 * period / (period - useful))), 12)
        total = 0.0
        for harmonic in range(1, harmonics + 1):
            at = int(harmonic * line + 0.5) % size
            total += lines[at] + lines[-at] - 2
        if total / math.sqrt(harmonics) > best:
            best, best_period = total / math.sqrt(harmonics), period
        line += 0.5 / harmonics
    return best_period


@kernel
def _best_fold(products: Complex, energy: Floats, useful: float, rough_period: float) -> tuple[CpEstimate, float]:
    # One step moves the last symbol by a sixth of the prefix.
    step = (rough_period - useful) / 6 * rough_period / len(products)
    width = int(rough_period - useful + 0.5)
    best, best_period = fold(products, energy, rough_period, width), rough_period
    for steps in (-4, -3, -2, -1, 1, 2, 3, 4):
        found = fold(products, energy, rough_period + steps * step, width)
        if found.nats > best.nats:
            best, best_period = found, rough_period + steps * step
    return best, best_period


@kernel
def _likeliest_timing(samples: Complex, lag: int, found: CpEstimate, rough_period: float) -> tuple[float, float]:
    """The start and period of greatest likelihood, which turns on the prefixes' edges and so is sharp."""
    products, energy = lag_products(samples, lag, 1)
    rho, phase_step = min(max(found.correlation, 0.05), 0.95), cmath.exp(-1j * found.phase)
    scale, bonus = 2 * rho / (1 - rho**2) / energy.mean(), -math.log(1 - rho**2)
    cos, sin, cost = np.float32(scale * phase_step.real), np.float32(scale * phase_step.imag), np.float32(scale * rho)
    running, total = np.empty(len(products) + 1), 0.0
    running[0] = total
    for n in range(len(products)):
        total += np.float32(bonus) + products[n].real * cos - products[n].imag * sin - cost * energy[n]
        running[n + 1] = total
    symbols = max(2, int((len(products) - found.start) / rough_period + 1))
    first, last = found.start, found.start + (symbols - 1) * rough_period
    for reach in (0.5, 0.15, 0.04):
        for tilt in (1.0, -1.0):  # both ends moved together, and then apart: the two hardly depend on each other
            best, best_shift = -np.inf, 0.0
            for step in range(-4, 5):
                shift, score = step / 4 * reach * (rough_period - lag), 0.0
                period = (last - first + (1 - tilt) * shift) / (symbols - 1)
                for symbol in range(symbols):
                    at = first + tilt * shift + symbol * period + 0.5
                    if at >= 0 and at + period - lag < len(running) and period > lag:
                        score += running[np.uint64(at + period - lag)] - running[np.uint64(at)]
                if score > best:
                    best, best_shift = score, shift
            first, last = first + tilt * best_shift, last + best_shift
    return max(first, 0.0), (last - first) / (symbols - 1)


@kernel
def _fractional_lag(samples: Complex, lag: int, start: float, period: float) -> float:
    """The lag to a fraction of a sample, from the prefixes alone."""
    sums = np.zeros(5, np.complex128)
    for symbol in range(int((len(samples) - 4 - start) / period)):
        first = int(start + symbol * period + 0.5)
        for shift in range(5):
            total, apart = np.complex64(0), np.uint64(lag + shift - 2)
            for n in range(np.uint64(first), np.uint64(first + int(period) - lag)):
                total += samples[n + apart] * samples[n].conjugate()
            sums[shift] += total
    sizes = np.abs(sums)
    peak = 1 + int(sizes[1:4].argmax())
    before, at, after = sizes[peak - 1 : peak + 2]
    return float(lag + peak - 2 + min(max(0.5 * (after - before) / (2 * at - before - after + 1e-30), -1), 1))


def _try_lag(samples: Complex, lag: int, period: float | None) -> tuple[CpEstimate, float]:
    cell = max(1, lag // _CELLS_PER_SYMBOL)
    products, energy = levelled_products(samples[: _MOST_SYMBOLS * lag], lag, cell)
    if period:
        found, period = fold(products, energy, period / cell, round((period - lag) / cell)), period / cell
    else:
        rough_period = _likely_period(_lines(products, scipy.fft.next_fast_len(3 * len(products))), lag / cell)
        found, period = _best_fold(products, energy, lag / cell, rough_period)
    return found._replace(start=found.start * cell), period * cell


def _candidates(samples: Complex, rate_hz: float, bandwidth_hz: float) -> Iterator[tuple[int, float | None]]:
    """Lags, each with its symbol period if that is known."""
    for useful_s, total_s in _STANDARD_SYMBOLS_S:
        if _SHORTEST_LAG <= useful_s * rate_hz < len(samples) / 3:
            yield round(useful_s * rate_hz), total_s * rate_hz
    cepstrum, autocorrelation = cepstrum_and_autocorrelation(samples, bandwidth_hz / rate_hz)
    lags = peak_lags(cepstrum, _SHORTEST_LAG, 5) + peak_lags(autocorrelation, _SHORTEST_LAG, 5)
    # Pilots on every second or third carrier put the highest peak at that fraction of the symbol.
    lags += [multiple * lag for lag in lags[:1] for multiple in (2, 3)]
    yield from ((lag, None) for lag in dict.fromkeys(lags) if _FEWEST_BLIND_SYMBOLS * lag < len(samples))


def measure_timing(samples: Complex, rate_hz: float, bandwidth_hz: float) -> OfdmTiming | None:
    """Find the useful and total symbol times, or give None if no cyclic prefix shows."""
    if len(samples) < 8 * _SHORTEST_LAG:
        return None
    best: tuple[CpEstimate, float, int] | None = None
    for lag, known_period in _candidates(samples, rate_hz, bandwidth_hz):
        if best and best[0].nats > _CERTAIN_NATS and lag != best[2] and best[0].evenness > _EVEN / 2:
            break
        found, period = _try_lag(samples, lag, known_period)
        if found.nats > max(best[0].nats if best else 0, CYCLIC_PREFIX_NATS if known_period else _BLIND_NATS):
            best = found, period, lag
            # A standard period that is only near the true one fits some of the symbols better than others.
            if found.evenness > _EVEN if known_period else found.nats > _CERTAIN_NATS:
                break
    if best is None:
        return None
    found, period, lag = best
    samples = samples[: _MOST_SYMBOLS * lag]
    start, period = _likeliest_timing(samples, lag, found, period)
    useful = _fractional_lag(samples, lag, start, period)
    correlation = min(found.correlation, 0.999)
    # Short symbols come in many frames, whose prefixes fall out of step.
    snr_db = decibels(correlation / (1 - correlation)) if found.evenness > _EVEN and lag / rate_hz > 20e-6 else None
    return OfdmTiming(useful / rate_hz, period / rate_hz, snr_db, correlation, found.evenness)
