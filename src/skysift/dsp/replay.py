"""Whether samples were heard before, as from a looped recording, a stalled driver or a signal generator."""

import cmath
import math
from collections.abc import Sequence

import numpy as np
import scipy.fft

from skysift.core.arrays import Complex
from skysift.dsp.jit import kernel

_EXCERPT = 600
_LEAST_SHARE = 0.1  # of the power. By chance it is 1 / _EXCERPT, and with no noise at least a third


@kernel
def decimated_copy(samples: Complex, cycles_per_sample: float, step: int) -> Complex:
    """A rough copy of one narrow part of the band, at every `step`-th sample."""
    phasors = np.empty(step, np.complex64)
    for n in range(step):
        phasors[n] = cmath.exp(-2j * math.pi * cycles_per_sample * n)
    out, phasor = np.empty(len(samples) // step, np.complex64), 1 + 0j
    advance = cmath.exp(-2j * math.pi * cycles_per_sample * step)
    for index in range(len(out)):
        total, stretch = np.complex64(0), samples[index * step :]
        for n in range(step):
            total += stretch[n] * phasors[n]
        out[index], phasor = total * phasor, phasor * advance
    return out


def excerpt(whole: Complex) -> Complex:
    """From the middle, at unit energy."""
    part = whole[max(0, len(whole) - _EXCERPT) // 2 :][:_EXCERPT]
    return np.pad(part / np.float32(np.linalg.norm(part) + 1e-20), (0, _EXCERPT - len(part)))


def holds_any(whole: Complex, excerpts: Sequence[Complex]) -> bool:
    """Whether any of the excerpts occurs in these samples, at any place."""
    size = scipy.fft.next_fast_len(len(whole) + _EXCERPT)
    fits = scipy.fft.ifft(scipy.fft.fft(whole, size) * scipy.fft.fft(excerpts, size).conj())
    mean_power = np.vdot(whole, whole).real / len(whole)
    return bool(np.abs(fits).max() ** 2 > _LEAST_SHARE * min(_EXCERPT, len(whole)) * mean_power)
