"""The two operations that every frame needs, in explicit vectors: a symbol's FFT, and correlation in short periods."""

import math
from typing import Any

import numpy as np

from skysift.core.arrays import Complex, Floats
from skysift.dsp.jit import kernel, lean_kernel
from skysift.dsp.vectors import LANES, VectorBuilder, vector_step
from skysift.links.wifi.standard import FFT_SIZE, SHORT_PERIOD

_SIDE = math.isqrt(FFT_SIZE)


def _square_fft(v: VectorBuilder, samples: Any, phasors: Any, spectrum: Any) -> None:
    """Lay the samples out as a square, transform its columns, transpose it, and transform them again."""
    rows = []
    for first in range(0, FFT_SIZE, _SIDE):
        values = v.unzip(v.load(v.offset(samples, first)), v.load(v.offset(samples, first + _SIDE // 2)))
        rows.append(v.rotate(values, (v.load(v.offset(phasors, first)), v.load(v.offset(phasors, FFT_SIZE + first)))))
    twiddles = np.exp(-2j * np.pi * np.outer(range(_SIDE), range(_SIDE)) / FFT_SIZE)
    rows = [
        v.rotate(row, (v.floats(by.real.tolist()), v.floats(by.imag.tolist())))
        for row, by in zip(v.dft(rows), twiddles, strict=True)
    ]
    real, imag = (v.transpose(plane) for plane in zip(*rows, strict=True))
    for n, row in enumerate(v.dft(list(zip(real, imag, strict=True)))):
        v.store_interleaved(row, v.offset(spectrum, n * _SIDE))


def _correlations(v: VectorBuilder, samples: Any, lag: Any, last: Any, out: Any) -> None:
    """Correlate a period for each lane. Lanes past the `last` period repeat it."""
    builder, swap = v.builder, [lane ^ 1 for lane in range(v.lanes)]
    signs, real, imag, energy = v.floats([-1, 1] * (v.lanes // 2)), [], [], []
    for lane in map(last.type, range(v.lanes)):
        period = v.offset(samples, builder.select(builder.icmp_signed("<", lane, last), lane, last), SHORT_PERIOD)
        places = [v.offset(period, n) for n in range(0, SHORT_PERIOD, v.lanes // 2)]
        early, late = [v.load(one) for one in places], [v.load(v.offset(one, lag)) for one in places]
        real.append(v.dot(late, early))
        imag.append(v.multiply(v.dot(late, [v.shuffle(one, one, swap) for one in early]), signs))
        energy.append(v.dot(early + late, early + late))
    scale = builder.fdiv(v.floats([2] * v.lanes), v.add(v.totals(energy), v.floats([1e-30] * v.lanes)))
    v.store_interleaved((v.multiply(v.totals(real), scale), v.multiply(v.totals(imag), scale)), out)


_SQUARE_FFT, _SQUARE = vector_step(_square_fft, 3), (0,) * _SIDE
_CORRELATIONS, _WIDTH = vector_step(_correlations, 4), (0,) * LANES


@lean_kernel
def symbol_fft(samples: Complex, phasors: Floats, spectrum: Complex) -> None:
    """Transform the first 64 samples, each multiplied by its phasor: 64 cosines, then 64 sines. It may be in place."""
    _SQUARE_FFT(_SQUARE, samples, phasors, spectrum, 0, 0, 0)


@lean_kernel
def _fill_correlations(samples: Complex, lag: int, count: int, out: Complex) -> None:
    for first in range(0, count, LANES):
        _CORRELATIONS(_WIDTH, samples[first * SHORT_PERIOD :], lag, count - 1 - first, out[first:], 0, 0)


@kernel
def block_correlation(samples: Complex, lag: int) -> Complex:
    """Give the correlation at `lag` in each short period. All weigh alike, so no loud moment can decide."""
    count = max(0, (len(samples) - lag) // SHORT_PERIOD)
    out = np.empty(count + LANES, np.complex64)
    _fill_correlations(samples, lag, count, out)
    return out[:count]
