"""The digital down-converter. Kernels can call it, for links with too many packets to return to Python for each."""

from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Complex, Floats
from skysift.dsp.jit import kernel, lean_kernel
from skysift.dsp.tuner import Ring, tune


class Ddc(NamedTuple):
    """The ring of samples, behind one filter and at one output rate."""

    ring: Ring
    valid: tuple[int, int]
    dc: complex
    origin_s: float
    input_rate_hz: float
    rate_hz: float
    taps: Floats


@kernel
def downconvert(ddc: Ddc, start_s: float, offset_hz: float, count: int) -> Complex:
    """`count` samples of the band at `offset_hz`, at unit power."""
    samples, input_rate_hz = np.empty(count, np.complex64), ddc.input_rate_hz
    start, step = (start_s - ddc.origin_s) * input_rate_hz, input_rate_hz / ddc.rate_hz
    tune(ddc.ring, ddc.valid, ddc.dc, start, step, offset_hz / input_rate_hz, ddc.taps, samples)
    energy = np.float32(1e-30)
    for n in range(count):
        energy += samples[n].real ** 2 + samples[n].imag ** 2
    scale = np.float32((count / float(energy)) ** 0.5)
    for n in range(count):
        samples[n] = complex(samples[n].real * scale, samples[n].imag * scale)
    return samples


@lean_kernel
def mirror(samples: Complex) -> None:
    """Mirror the spectrum of samples, in place."""
    for n in range(len(samples)):
        samples[n] = samples[n].conjugate()
