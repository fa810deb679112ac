"""Evidence of a cyclic prefix that is too weak to prove anything, in a form that adds up across bursts."""

import math

import numpy as np
import scipy.fft

from skysift.core.arrays import Complex, Doubles, Floats
from skysift.dsp.cyclic_prefix import lag_products
from skysift.dsp.jit import kernel

PHASES = 16
"""Hypotheses for the carrier's turn over one symbol, which stays the same from burst to burst."""
_BLANKING_BLOCK = 96
_SPECTRUM_BINS, _SPECTRUM_FRAMES = 64, 128
_WINDOW = np.hanning(_SPECTRUM_BINS).astype(np.float32)
_TONE_BANDS = 2 * _SPECTRUM_BINS
_TONE_RATIO = 8.0  # noise passes it in one bin of 3,000
_CELLS_A_PREFIX = 6
_FEWEST_SYMBOLS = 3
_USUAL_SCATTER = 1.3  # the mean power of some fifteen independent folds of noise passes it one time in eight


@kernel
def blank_impulses(samples: Complex) -> None:
    """Turn down, in place, the moments when something louder is on, so that they weigh what they are worth."""
    power = np.zeros(len(samples) // _BLANKING_BLOCK, np.float32)
    for block in range(len(power)):
        for n in range(np.uint64(block * _BLANKING_BLOCK), np.uint64((block + 1) * _BLANKING_BLOCK)):
            power[block] += samples[n].real ** 2 + samples[n].imag ** 2
    quiet = float(power.sum()) / max(len(power), 1)
    for _ in range(6):
        total, count = 0.0, 0
        for value in power:
            if 0 < value < 1.4 * quiet:
                total, count = total + float(value), count + 1
        quiet = total / max(count, 1)
    for block in range(len(power)):
        if power[block] > 1.6 * quiet:
            samples[block * _BLANKING_BLOCK : (block + 1) * _BLANKING_BLOCK] *= np.float32(quiet / power[block])


@kernel
def _even_out(bands: Complex, gains: Floats) -> None:
    """Give each pair of bands its gain, and cut out tones.

    Two spurs that beat at a multiple of the symbol rate would pulse as a prefix does, however well whitened.
    """
    for index in range(len(bands)):
        band, gain, limit = bands[index], gains[(index + 1) // 2 % len(gains)], np.float32(np.inf)
        for _ in range(3):
            total = np.float32(0)
            for k in range(len(band)):
                total += min(band[k].real ** 2 + band[k].imag ** 2, limit)
            limit = total * np.float32(_TONE_RATIO / len(band))
        for k in range(len(band)):
            kept = gain if band[k].real ** 2 + band[k].imag ** 2 <= limit else np.float32(0)
            band[k] = complex(band[k].real * kept, band[k].imag * kept)


def whitened(samples: Complex, occupied: float, *, faint_tones_too: bool = False) -> Complex:
    """With the loud parts of the spectrum turned down: a coloured floor, a spur, or a narrow signal."""
    frames = samples[: len(samples) // _SPECTRUM_BINS * _SPECTRUM_BINS].reshape(-1, _SPECTRUM_BINS)
    frames = frames[:: 1 + len(frames) // _SPECTRUM_FRAMES] * _WINDOW
    power = (np.abs(scipy.fft.fft(frames)) ** 2).mean(axis=0) + np.float32(1e-20)
    quiet = np.sort(power)[round((1 - 0.7 * occupied) * _SPECTRUM_BINS)]
    if power.max() < 1.6 * quiet and not faint_tones_too:
        return samples
    spectrum = scipy.fft.fft(samples, _TONE_BANDS * scipy.fft.next_fast_len(len(samples) // _TONE_BANDS + 1))
    # Far above the quiet level it is another signal, whose products are worth less than noise.
    gains = np.minimum(1, np.minimum(np.sqrt(quiet / power), 4 * quiet / power))
    _even_out(spectrum.reshape(_TONE_BANDS, -1), gains)
    evened: Complex = scipy.fft.ifft(spectrum, overwrite_x=True)[: len(samples)]
    return evened


@kernel
def fold_pulses(samples: Complex, useful: int, period: float) -> tuple[Complex, float]:
    """Fold the cyclic prefix products at every timing. Returns the folds, and the samples from one timing to the next.

    Each fold is scaled by the scatter of its own terms, or of the usual fold's if that is more. So in any noise, of
    whatever colour and however it swells, its power averages about 1 or less.
    """
    cell = max(1, int((period - useful) / _CELLS_A_PREFIX))
    products, _ = lag_products(samples, useful, cell)
    cycle, width = period / cell, int((period - useful) / cell + 0.5)
    folds, powers = np.zeros(int(cycle), np.complex64), np.full(int(cycle), 1e-30, np.float32)
    symbols = int((len(products) - width - 1) / cycle)
    if symbols < _FEWEST_SYMBOLS:
        return folds, cell
    running = np.zeros(len(products) + 1, np.complex128)
    for index in range(len(products)):
        running[index + 1] = running[index] + products[index]
    for symbol in range(symbols):
        first = int(symbol * cycle + 0.5)
        for start in range(len(folds)):
            at = first + start
            # A tone's product, even one that drifts, is the same over the whole symbol around the prefix.
            low, high = max(0, at + (width - len(folds)) // 2), min(len(products), at + (width + len(folds)) // 2)
            pulse = running[at + width] - running[at] - (running[high] - running[low]) * (width / (high - low))
            folds[start] += pulse
            powers[start] += pulse.real**2 + pulse.imag**2
    for start in range(len(folds)):
        powers[start] = (powers[start] - abs(folds[start]) ** 2 / symbols) * symbols / (symbols - 1)
    total, peak, usual = 0.0, 0.0, powers.mean() + 1e-30
    for start in range(len(folds)):
        folds[start] /= math.sqrt(max(powers[start], usual))
        strength = folds[start].real ** 2 + folds[start].imag ** 2
        total, peak = total + strength, max(peak, strength)
    # Two spurs that beat at the symbol rate raise every timing alike; a prefix raises one.
    elsewhere = (total - width * peak) / (len(folds) - width)
    folds *= np.float32(max(1.0, elsewhere, elsewhere**2 / _USUAL_SCATTER) ** -0.5)
    return folds, cell


@kernel
def evidence_nats(folds: Complex, expected: float) -> Doubles:
    """Give the log-likelihood ratio for a cyclic prefix at any timing, for each of the `PHASES`.

    `expected` is the signal-to-noise ratio of the fold at the true timing.
    """
    evidence, scale = np.empty(PHASES), 2 * math.sqrt(expected)
    for phase in range(PHASES):
        cosine, sine = math.cos(2 * math.pi * phase / PHASES), math.sin(2 * math.pi * phase / PHASES)
        ratio = 1e-300
        for fold in folds:
            ratio += math.exp(scale * (fold.real * cosine + fold.imag * sine) - expected)
        evidence[phase] = math.log(ratio / len(folds))
    return evidence


@kernel
def add_on_clocks(sums: Complex, folds: Complex, first_phases: Doubles, folds_a_symbol: float, weight: float) -> None:
    """Add folds to a sum for each rate of the symbol clock, given each clock's phase at the first fold, in symbols."""
    timings = sums.shape[1]
    for clock in range(len(sums)):
        for timing in range(timings):
            at = (timing / timings - first_phases[clock]) % 1 * folds_a_symbol
            sums[clock, timing] += folds[int(at + 0.5) % len(folds)] * np.float32(weight)
