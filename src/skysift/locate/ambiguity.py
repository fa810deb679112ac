"""Finds one sensor's snippet in another's, by the cross-ambiguity function: a search over delay and carrier offset."""

import math
from typing import NamedTuple

import numpy as np
import scipy.fft

from skysift.core.arrays import Complex
from skysift.locate.snippets import OVERSAMPLING, Snippet, rotated, whitened

_FALSE_PEAK_NATS = 10.0  # noise gives a peak in one search of 20,000
_RIVAL_SHARE = 0.5
"""Of the power of a peak that is believed. Prefixes and reference symbols repeat, but are under half of any link."""
_POINTS_AT_ONCE = 1 << 18  # they stay in the cache
_LEAST_OVERLAP = 0.3  # of the usual energy under the template: less is a gap's edge, where any correlation is chance


class Peak(NamedTuple):
    """Where a snippet was found."""

    lag_s: float
    """Its time in the second sensor, less that in the first, each by its own clock."""
    carrier_hz: float
    """How much higher the second sensor hears it."""
    coherence: float
    """The squared correlation coefficient, from 0 to 1."""
    is_unique: bool
    """False for a signal that repeats, which fits as well somewhere else."""


def find_peak(
    template: Snippet, stream: Snippet, lags_s: tuple[float, float], carriers_hz: tuple[float, float], spread_s: float
) -> Peak | None:
    """Search the ranges of lag and carrier offset. Peaks within `spread_s` of the best may be its echoes."""
    rate_hz, count = template.cut.rate_hz, len(template.samples)
    apart_s = (stream.cut.start_ns - template.cut.start_ns) * 1e-9
    first, last = (round((lag_s - apart_s) * rate_hz) for lag_s in lags_s)
    lags = np.arange(max(first, -count // 2), min(last, len(stream.samples) - count // 2) + 1)
    if not (len(lags) and template.samples.any() and stream.samples.any()):
        return None
    size = scipy.fft.next_fast_len(max(len(stream.samples) + count // 2, 3 * count // 2))
    middle_hz = sum(carriers_hz) / 2
    (wanted,), (heard,) = (
        whitened([rotated(template.samples, middle_hz / rate_hz)], size),
        whitened([stream.samples], size),
    )
    own, other = scipy.fft.ifft(wanted)[:count], scipy.fft.ifft(heard)
    running = np.concatenate([[0], np.cumsum(np.abs(other) ** 2, dtype=np.float64)])
    energies = running[np.clip(lags + count, 0, size)] - running[np.maximum(lags, 0)]
    energies = np.maximum(energies, _LEAST_OVERLAP * np.quantile(energies[:: 1 + len(lags) // 256], 0.75)) + 1e-30
    weights = (1 / (energies * np.vdot(own, own).real)).astype(np.float32)

    step = max(1, round(size / count / 2))  # bins: half of the template's resolution, which costs 0.9 dB at most
    reach = math.ceil((carriers_hz[1] - middle_hz) / (rate_hz / size) / step)
    shifts = step * np.arange(-min(reach, size // step // 4), min(reach, size // step // 4) + 1)
    best, best_shift, at = np.zeros(len(lags), np.float32), 0, 0
    doubled, columns = np.tile(wanted.conj(), 2), lags % size if lags[0] < 0 else slice(lags[0], lags[-1] + 1)
    for batch in np.array_split(shifts, math.ceil(len(shifts) / max(1, _POINTS_AT_ONCE // size))):
        products = np.empty((len(batch), size), np.complex64)
        for row, shift in zip(products, batch, strict=True):
            np.multiply(heard, doubled[-shift % size :][:size], out=row)
        power = np.abs(scipy.fft.ifft(products, overwrite_x=True)[:, columns])
        tallest = power.max(axis=0) ** 2 * weights
        if tallest.max() > best.max():
            at = int(tallest.argmax())
            best_shift = int(batch[power[:, at].argmax()])
        np.maximum(best, tallest, out=best)

    # Noise's coherence is one over the number of independent samples, which are fewer where the power is uneven.
    own_power, other_power = np.abs(own) ** 2, np.abs(np.roll(other, -lags[at])[:count]) ** 2
    chance = OVERSAMPLING * float(own_power @ other_power) * weights[at]
    if best[at] < chance * (math.log(len(lags) * len(shifts)) + _FALSE_PEAK_NATS):
        return None
    rivals = best[np.abs(lags - lags[at]) > spread_s * rate_hz + 3]
    products = np.roll(other, -lags[at])[:count] * rotated(own, best_shift / size).conj()
    carrier_hz = middle_hz + (best_shift / size + _tone(products)) * rate_hz
    is_unique = bool(rivals.max(initial=0) < _RIVAL_SHARE * best[at])
    return Peak(apart_s + lags[at] / rate_hz, carrier_hz, min(1.0, float(best[at])), is_unique)


def _tone(products: Complex, parts: int = 16, padding: int = 64) -> float:
    """The frequency, in cycles a sample, of a tone that turns less than once in all."""
    if not (length := len(products) // parts):
        return 0.0
    spectrum = np.abs(scipy.fft.fft(products[: parts * length].reshape(parts, length).sum(axis=1), parts * padding))
    near = np.arange(-padding, padding + 1)
    return float(near[spectrum[near].argmax()]) / (parts * padding * length)
