"""The real cepstrum, and the lags at which it says that a signal repeats."""

import math

import numpy as np
import scipy.fft

from skysift.core.arrays import Complex, Floats
from skysift.dsp.fft import fft_in_place
from skysift.dsp.jit import kernel

_BACKGROUND_BLOCK = 64


def cepstrum_and_autocorrelation(samples: Complex, occupied: float) -> tuple[Floats, Floats]:
    """The sizes of both, by lag, from the middle `occupied` share of the spectrum.

    The real cepstrum is the inverse transform of the log magnitude. Its phase only shows the carrier
    offset, so the size is kept rather than the real part.
    """
    size = scipy.fft.next_fast_len(len(samples) + len(samples) // 3)
    half = min(max(2, int(occupied * size / 2)), size // 2)
    power = _middle_power(samples, size, half)
    # The power is clipped because a tone would correlate at every lag.
    by_lag = _sizes_by_lag(np.log(power + np.float32(1e-6)), np.minimum(power, 12), size, len(samples) // 3)
    return by_lag[0], by_lag[1]


@kernel
def _middle_power(samples: Complex, size: int, half: int) -> Floats:
    """Of `half` bins on either side of zero, at a mean of 1."""
    spectrum, power, total = np.zeros(size, np.complex64), np.empty(2 * half, np.float32), np.float32(1e-30)
    for n in range(len(samples)):
        spectrum[n] = samples[n]
    fft_in_place(spectrum)
    for k in range(len(power)):
        power[k] = spectrum[k - half].real ** 2 + spectrum[k - half].imag ** 2
        total += power[k]
    power *= np.float32(len(power) / total)
    return power


@kernel
def _sizes_by_lag(log_power: Floats, power: Floats, size: int, lag_count: int) -> Floats:
    """Both are real, so one transform serves them."""
    both, log_mean, mean = np.zeros(size, np.complex64), log_power.mean(), power.mean()
    for k in range(len(power)):
        both[k] = complex((log_power[k] - log_mean) / 2, power[k] - mean)
    fft_in_place(both)
    sizes, scale = np.empty((2, lag_count), np.float32), np.float32(0.5 / len(power))
    for lag in range(lag_count):
        even, odd = both[lag] + both[-lag].conjugate(), both[lag] - both[-lag].conjugate()
        sizes[0, lag] = math.sqrt(even.real**2 + even.imag**2) * scale
        sizes[1, lag] = math.sqrt(odd.real**2 + odd.imag**2) * scale
    return sizes


def standing_out(by_lag: Floats) -> Floats:
    """Each value over the typical one around it, since multipath lifts the short lags."""
    blocks = np.concatenate([by_lag, by_lag[::-1].take(range(-len(by_lag) % _BACKGROUND_BLOCK), mode="wrap")])
    blocks = blocks.reshape(-1, _BACKGROUND_BLOCK)
    blocks.sort()
    local = blocks[:, _BACKGROUND_BLOCK // 2]
    background = np.maximum(local, np.sort(local)[len(local) // 2] + np.float32(1e-20))
    ratio: Floats = by_lag / background.repeat(_BACKGROUND_BLOCK)[: len(by_lag)]
    return ratio


@kernel
def _highest_peaks(ratio: Floats, shortest: int, count: int) -> list[int]:
    lags, ceiling = [], np.inf
    for _ in range(count):
        best, best_lag = math.sqrt(math.log2(len(ratio))), 0  # noise passes this once, on average
        for lag in range(shortest, len(ratio) - 1):
            if best < ratio[lag] < ceiling and ratio[lag - 1] <= ratio[lag] > ratio[lag + 1]:
                best, best_lag = ratio[lag], lag
        if not best_lag:
            break
        lags.append(best_lag)
        ceiling = best
    return lags


def peak_lags(by_lag: Floats, shortest: int, count: int) -> list[int]:
    """The lags of the highest peaks, highest first."""
    return _highest_peaks(standing_out(by_lag), shortest, count)
