"""Shift a band to zero, filter it and resample it to any rate, in one pass over the samples."""

import math
from functools import lru_cache

import numpy as np

from skysift.core.arrays import Complex, Floats, Interleaved
from skysift.dsp.jit import kernel

_LANES = 16  # filters are a whole number of vector registers long
_BLOCK = 256  # samples mixed from one table of phasors
_STRETCH = 4096  # input samples that are filtered while they are in the cache


@lru_cache(maxsize=128)
def _design(step: float, cutoff: float, span: int) -> Floats:
    tap_count = _LANES * math.ceil(span * max(step, 1) / _LANES)
    phase_count = math.ceil(16 * span / max(step, 1))
    lag = np.arange(tap_count) - (tap_count // 2 - 1) - (np.arange(phase_count)[:, None] + 0.5) / phase_count
    kaiser = np.i0(5.0 * np.sqrt(np.maximum(0, 1 - (2 * lag / tap_count) ** 2)))
    taps: Floats = (np.sinc(2 * cutoff * lag) * kaiser).astype(np.float32)
    taps /= taps.sum(axis=1, keepdims=True)
    return taps


def lowpass(input_rate_hz: float, output_rate_hz: float, bandwidth_hz: float, *, span: int = 16) -> Floats:
    """Polyphase taps that pass `bandwidth_hz` and reach -50 dB about 3/`span` of the lower rate beyond it."""
    rate_hz = min(input_rate_hz, output_rate_hz)
    # Rounded so that bursts of nearly one width share a design.
    cutoff_hz = rate_hz * min(math.ceil(64 * (bandwidth_hz / 2 / rate_hz + 1 / span)) / 64, 0.5)
    return _design(input_rate_hz / output_rate_hz, cutoff_hz / input_rate_hz, span)


@kernel
def _load(ring: Interleaved, first: int, valid: tuple[int, int], dc: complex, i: Floats, q: Floats) -> None:
    """Split samples from index `first` on into I and Q, less `dc`. Outside `valid` there is silence."""
    size = len(ring) // 2
    done = min(max(valid[0] - first, 0), len(i))
    stop = max(min(valid[1] - first, len(i)), done)
    dc_i, dc_q = np.float32(dc.real), np.float32(dc.imag)
    for plane in (i, q):
        plane[:done] = 0
        plane[stop:] = 0
    while done < stop:
        at = (first + done) % size
        count = min(stop - done, size - at)
        source, to_i, to_q = ring[2 * at :], i[done:], q[done:]
        for n in range(count):
            to_i[n] = np.float32(source[2 * n]) - dc_i
            to_q[n] = np.float32(source[2 * n + 1]) - dc_q
        done += count


@kernel
def _mix(i: Floats, q: Floats, phase: float, cosines: Floats, sines: Floats, phase_step: float) -> None:
    """Multiply in place by a phasor that starts at `phase` and advances by `phase_step` radians a sample."""
    start = complex(math.cos(phase), math.sin(phase))
    advance = complex(math.cos(phase_step * _BLOCK), math.sin(phase_step * _BLOCK))
    for first in range(0, len(i), _BLOCK):
        block_i, block_q = i[first : first + _BLOCK], q[first : first + _BLOCK]
        start_i, start_q = np.float32(start.real), np.float32(start.imag)
        for n in range(len(block_i)):
            cosine = start_i * cosines[n] - start_q * sines[n]
            sine = start_i * sines[n] + start_q * cosines[n]
            x, y = block_i[n], block_q[n]
            block_i[n] = x * cosine - y * sine
            block_q[n] = x * sine + y * cosine
        start *= advance


@kernel
def _filter(i: Floats, q: Floats, taps: Floats, start: float, step: float, out: Complex) -> None:
    phase_count, tap_count = taps.shape
    flat_taps = taps.ravel()
    position, advance = int(start * 2**32), int(step * 2**32)  # fixed point is twice as quick here
    for n in range(len(out)):
        # Unsigned indices spare the test for negative ones, which would stop the loop from vectorising.
        at = np.uint64(position >> 32)
        row = np.uint64((((position & 0xFFFFFFFF) * phase_count) >> 32) * tap_count)
        sum_i = sum_q = np.float32(0)
        for k in range(np.uint64(tap_count)):
            sum_i += flat_taps[row + k] * i[at + k]
            sum_q += flat_taps[row + k] * q[at + k]
        out[n] = complex(sum_i, sum_q)
        position += advance


@kernel
def tune(
    ring: Interleaved,
    valid: tuple[int, int],
    dc: complex,
    start: float,
    step: float,
    cycles_per_sample: float,
    taps: Floats,
    out: Complex,
) -> None:
    """Fill `out[n]` with the band at `cycles_per_sample`, as it was at input sample `start + n * step`.

    Sample k is at `k % len` of the ring, and only those in `valid` are read. The phase depends on k alone,
    so the results of two calls join up. A band that crosses the edge of the spectrum comes out whole.
    """
    tap_count = taps.shape[1]
    phase_step = -2 * math.pi * cycles_per_sample
    cosines, sines = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)
    phasor, advance = 1 + 0j, complex(math.cos(phase_step), math.sin(phase_step))
    for n in range(_LANES):
        cosines[n], sines[n] = phasor.real, phasor.imag
        phasor *= advance
    advance = phasor
    for first in range(_LANES, _BLOCK, _LANES):  # a row at a time, since short reads spend much of their time here
        cosine, sine = np.float32(phasor.real), np.float32(phasor.imag)
        for k in range(np.uint64(_LANES)):
            cosines[np.uint64(first) + k] = cosines[k] * cosine - sines[k] * sine
            sines[np.uint64(first) + k] = cosines[k] * sine + sines[k] * cosine
        phasor *= advance

    batch = max(1, int(max(_STRETCH, 4 * tap_count) / step))
    i = np.empty(int(batch * step) + tap_count + 2, np.float32)
    q = np.empty_like(i)
    for done in range(0, len(out), batch):
        count = min(batch, len(out) - done)
        whole = math.floor(start + done * step)
        fraction = start + done * step - whole
        first = whole - (tap_count // 2 - 1)
        needed = int(count * step) + tap_count + 2
        _load(ring, first, valid, dc, i[:needed], q[:needed])
        phase = -2 * math.pi * ((first * cycles_per_sample) % 1)
        _mix(i[:needed], q[:needed], phase, cosines, sines, phase_step)
        _filter(i, q, taps, fraction, step, out[done : done + count])


def resample(samples: Complex, input_rate_hz: float, output_rate_hz: float, *, start: float = 0.0) -> Complex:
    """The whole of `samples` at another rate, from the fractional input index `start` on."""
    step = input_rate_hz / output_rate_hz
    out = np.empty(max(0, math.ceil((len(samples) - start) / step)), np.complex64)
    taps = lowpass(input_rate_hz, output_rate_hz, input_rate_hz, span=32)
    ring = np.ascontiguousarray(samples, np.complex64).view(np.float32)
    tune(ring, (0, len(samples)), 0j, start, step, 0.0, taps, out)
    return out
