"""Finding a cyclic prefix: products at the useful symbol time that pulse once a symbol."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Array, Complex, Doubles, Floats
from skysift.dsp.fft import fft_in_place
from skysift.dsp.jit import kernel

CYCLIC_PREFIX_NATS = 17.0
"""Evidence for a prefix of known numerology. Some 30 positions are tried, so about one chance in a million."""
_EDGE_NATS = 5.0  # an edge lies outside its limits less than once in 150
_LEAKAGE = 0.15  # of the signal's level: so short a transform leaks 13 dB into the bin beside an edge
_EXPECTED_CORRELATION = 0.4  # on the low side, so that a faded part of a strong signal still counts as part of it


class CpEstimate(NamedTuple):
    """Where a cyclic prefix lies, and how sure it is."""

    nats: float
    """Evidence of a prefix. Without one, each position that is tried reaches x with probability exp(-x)."""
    start: float
    """Where the first prefix begins, in cells."""
    correlation: float
    evenness: float
    """1 if every symbol has its share of the evidence; less if frames break the rhythm or symbols are empty."""
    phase: float
    """The carrier's turn over one useful symbol, in radians."""


@kernel
def lag_products(samples: Complex, lag: int, cell: int) -> tuple[Complex, Floats]:
    """x[n + lag] conj(x[n]) and its energy, summed over cells of `cell` samples."""
    count = max(0, (len(samples) - lag) // cell)
    products, energy = np.empty(count, np.complex64), np.empty(count, np.float32)
    if cell == 1:  # a loop of its own, so that it runs in vectors
        for n in range(np.uint64(count)):
            early, late = samples[n], samples[n + np.uint64(lag)]
            products[n] = late * early.conjugate()
            energy[n] = np.float32(0.5) * (early.real**2 + early.imag**2 + late.real**2 + late.imag**2)
        return products, energy
    for index in range(count):
        total, power = np.complex64(0), np.float32(0)
        for n in range(np.uint64(index * cell), np.uint64((index + 1) * cell)):
            early, late = samples[n], samples[n + np.uint64(lag)]
            total += late * early.conjugate()
            power += early.real**2 + early.imag**2 + late.real**2 + late.imag**2
        products[index], energy[index] = total, power / 2
    return products, energy


@kernel
def levelled_products(samples: Complex, lag: int, cell: int) -> tuple[Complex, Floats]:
    """`lag_products` with loud cells turned down, so that another's burst cannot outvote the rest."""
    products, energy = lag_products(samples, lag, cell)
    if len(energy):
        limit = max(3 * np.median(energy[:: 1 + len(energy) // 128]), 0.05 * energy.mean())
        for index in range(len(energy)):
            if energy[index] > limit:
                products[index] *= np.float32(limit / energy[index])
                energy[index] = limit
    return products, energy


@kernel
def _strongest_start(running: Array, period: float, width: int) -> tuple[int, float]:
    """The best start, and the strength of the best that does not overlap it, as a share of its own."""
    count = len(running) - 1
    strengths = np.empty(int(period) + 1)
    for start in range(len(strengths)):
        total, symbols = 0j, int((count - width - start) / period) + 1
        for symbol in range(symbols):
            at = np.uint64(start + symbol * period + 0.5)
            total += running[at + np.uint64(width)] - running[at]
        pulses = total - running[count] * (symbols * width / count)
        strengths[start] = (pulses.real**2 + pulses.imag**2) / symbols
    best, rival = int(strengths.argmax()), 0.0
    for other in range(len(strengths)):
        if width <= abs(other - best) <= period - width:
            rival = max(rival, strengths[other])
    return best, rival / (strengths[best] + 1e-30)


@kernel
def fold(products: Complex, energy: Floats, period: float, width: int) -> CpEstimate:
    """The best position for a prefix `width` cells long that recurs every `period` cells."""
    count = len(products)
    if count < 2 * period or width < 1:
        return CpEstimate(0.0, 0.0, 0.0, 0.0, 0.0)
    running, total = np.empty(count + 1, np.complex128), 0j
    running[0] = total
    for index in range(count):
        total += products[index]
        running[index + 1] = total
    last, (start, rival) = count - width, _strongest_start(running, period, width)
    symbols = int((last - start) / period) + 1
    inside, inside_power, inside_energy = 0j, 1e-30, 1e-30
    for symbol in range(symbols):
        at = int(start + symbol * period + 0.5)
        pulse = running[at + width] - running[at]
        inside += pulse
        inside_power += pulse.real**2 + pulse.imag**2
        inside_energy += energy[at : at + width].sum()
    # What the same window holds between prefixes: a tone's or a sweep's steady product, and the scatter round it.
    steady = (running[count] - inside) * width / (count - symbols * width)
    scatter, windows = 1e-30, 0
    for symbol in range(symbols):
        prefix_at = int(start + symbol * period + 0.5)
        for between in range(prefix_at + width, min(prefix_at + int(period) - width, last) + 1, width):
            stray = running[between + width] - running[between] - steady
            scatter += stray.real**2 + stray.imag**2
            windows += 1
    pulses = inside - steady * symbols
    correlation = abs(inside) / inside_energy
    correlation_between = abs(running[count] - inside) / (energy.sum() - inside_energy + 1e-30)
    strength = abs(pulses) ** 2 / symbols / scatter
    # The number of symbols that share the evidence, against the number that would if all had a prefix.
    sharing = abs(inside) ** 2 / inside_power
    evenness = sharing * (1 / symbols + 1 / (strength * windows + 1e-30))
    recurs = sharing > 2.2 and evenness > 0.2
    is_prefix = recurs and rival < 0.55 and correlation_between < 0.55 * correlation
    # A correlation near 1 is far less likely by chance than its size alone says.
    squared = min(max(correlation**2, 1e-3), 0.95)
    nats = (windows - 1) * math.log1p(strength * -math.log1p(-squared) / squared) if is_prefix else 0.0
    return CpEstimate(nats, float(start), correlation, evenness, cmath.phase(pulses))


@kernel
def find_cyclic_prefix(samples: Complex, useful: int, period: float) -> CpEstimate:
    """`fold` for a known numerology, in samples throughout."""
    cell = max(1, int((period - useful) / 8))
    products, energy = levelled_products(samples, useful, cell)
    found = fold(products, energy, period / cell, int((period - useful) / cell + 0.5))
    return CpEstimate(found.nats, found.start * cell, found.correlation, found.evenness, found.phase)


@kernel
def correlated_band(samples: Complex, useful: int, period: float, found: CpEstimate) -> Doubles:
    """Find the band in which the cyclic prefixes match their originals, in cycles a sample.

    It gives the outermost and innermost places that the lower edge may have, and then the innermost and outermost
    of the upper edge. A limit that the samples do not show is infinite.
    """
    length = int(period - useful)
    count = int((len(samples) - useful - length - found.start) / period) + 1
    spectra = np.empty((2, count, length), np.complex64)
    for symbol in range(count):
        at = int(found.start + symbol * period)
        for n in range(length):
            spectra[0, symbol, n], spectra[1, symbol, n] = samples[at + n], samples[at + useful + n]
    fft_in_place(spectra)
    steady, agreement, energy = np.complex64(cmath.exp(-1j * found.phase)), np.zeros(length), np.zeros(length)
    for symbol in range(count):
        for k in range(length):
            early, late = spectra[0, symbol, k - length // 2], spectra[1, symbol, k - length // 2]
            agreement[k] += (late * early.conjugate() * steady).real
            energy[k] += (early.real**2 + early.imag**2 + late.real**2 + late.imag**2) / 2
    leakage, nats = _LEAKAGE * (agreement**2).sum() / (np.abs(agreement).sum() + 1e-30) + 1e-30, np.zeros(length + 1)
    expected = min(found.correlation, _EXPECTED_CORRELATION)
    best, low, high, lowest = -np.inf, 0, length, 0
    for end in range(1, length + 1):
        correlation = agreement[end - 1] / (energy[end - 1] + leakage)
        nats[end] = nats[end - 1] + count * expected * (2 * correlation - expected)
        if nats[end] - nats[lowest] > best:
            best, low, high = nats[end] - nats[lowest], lowest, end
        lowest = end if nats[end] < nats[lowest] else lowest
    lows = np.flatnonzero(nats[:high] < nats[low] + _EDGE_NATS)
    highs = np.flatnonzero(nats[low + 1 :] > nats[high] - _EDGE_NATS) + low + 1
    edges: Doubles = (np.array([lows[0], lows[-1], highs[0], highs[-1]]) - 0.5 - length // 2) / length
    edges[0], edges[3] = edges[0] if lows[0] else -np.inf, edges[3] if highs[-1] < length else np.inf
    return edges
