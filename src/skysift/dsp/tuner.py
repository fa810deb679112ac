"""Shift a band to zero, filter it and resample it to any rate, in one pass over the samples."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import scipy.special
from numba.core import cgutils

from skysift.core.arrays import Array, Complex, Floats, Interleaved, aligned_empty
from skysift.dsp.jit import kernel, lean_kernel
from skysift.dsp.vectors import LANES, Vector, VectorBuilder, vector_step

Ring: TypeAlias = tuple[Interleaved, Interleaved]
"""Samples as int16 and as float32, of which one is empty. So each kernel is compiled once, for both."""

_NO_SHORTS, _NO_FLOATS = np.empty(0, np.int16), np.empty(0, np.float32)
_ROW = 16  # filters are a whole number of the widest vectors long
_BLOCK = 256  # samples mixed from one table of phasors
_BATCH = 4096  # input samples that are filtered while they are in the cache


@lru_cache(maxsize=512)
def _design(step: float, cutoff: float, span: int) -> Floats:
    tap_count = _ROW * math.ceil(span * max(step, 1) / _ROW)
    phase_count = math.ceil(16 * span / max(step, 1))
    lag = np.arange(tap_count) - (tap_count // 2 - 1) - (np.arange(phase_count)[:, None] + 0.5) / phase_count
    kaiser = scipy.special.i0(5.0 * np.sqrt(np.maximum(0, 1 - (2 * lag / tap_count) ** 2)))
    taps = aligned_empty(lag.shape, np.float32)
    taps[:] = np.sinc(2 * cutoff * lag) * kaiser
    taps /= taps.sum(axis=1, keepdims=True)
    return taps


def lowpass(input_rate_hz: float, output_rate_hz: float, bandwidth_hz: float, *, span: int = 16) -> Floats:
    """Polyphase taps that pass `bandwidth_hz` and reach -50 dB about 3/`span` of the lower rate beyond it."""
    rate_hz = min(input_rate_hz, output_rate_hz)
    # Rounded so that bursts of nearly one width share a design.
    cutoff_hz = rate_hz * min(math.ceil(64 * (bandwidth_hz / 2 / rate_hz + 1 / span)) / 64, 0.5)
    return _design(input_rate_hz / output_rate_hz, cutoff_hz / input_rate_hz, span)


def ring_of(values: Interleaved) -> Ring:
    """Put samples in the form that `tune` takes."""
    return (_NO_SHORTS, values) if values.dtype.kind == "f" else (values, _NO_FLOATS)


@lean_kernel
def _split(source: Interleaved, dc_i: np.float32, dc_q: np.float32, i: Floats, q: Floats) -> None:
    for n in range(len(i)):
        i[n] = np.float32(source[2 * n]) - dc_i
        q[n] = np.float32(source[2 * n + 1]) - dc_q


@lean_kernel
def _load(ring: Ring, first: int, valid: tuple[int, int], dc: complex, i: Floats, q: Floats) -> None:
    """Split samples from index `first` on into I and Q, less `dc`. Outside `valid` there is silence."""
    shorts, floats = ring
    size = (len(shorts) + len(floats)) // 2
    done = min(max(valid[0] - first, 0), len(i))
    stop = max(min(valid[1] - first, len(i)), done)
    dc_i, dc_q = np.float32(dc.real), np.float32(dc.imag)
    for plane in (i, q):
        plane[:done] = 0
        plane[stop:] = 0
    while done < stop:
        at = (first + done) % size
        count = min(stop - done, size - at)
        if len(floats):
            _split(floats[2 * at :], dc_i, dc_q, i[done : done + count], q[done:])
        else:
            _split(shorts[2 * at :], dc_i, dc_q, i[done : done + count], q[done:])
        done += count


@lean_kernel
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


def _dot_products(v: VectorBuilder, i: Any, q: Any, taps: Any, places: Any, tap_count: Any, out: Any) -> None:
    """Make half a vector's worth of output samples. `places` gives each one's first input and first tap."""
    builder, lanes = v.builder, tap_count.type(v.lanes)
    starts = [builder.load(v.offset(places, n)) for n in range(v.lanes)]

    def products(k: Any) -> Iterator[Vector]:
        for first, first_tap in zip(starts[::2], starts[1::2], strict=True):
            weights = v.load(v.offset(v.offset(taps, k), first_tap))
            yield from (v.multiply(weights, v.load(v.offset(v.offset(plane, k), first))) for plane in (i, q))

    sums = [cgutils.alloca_once_value(builder, one) for one in products(0)]
    with cgutils.for_range_slice(builder, lanes, tap_count, lanes) as (k, _):
        for total, product in zip(sums, products(k), strict=True):
            builder.store(v.add(builder.load(total), product), total)
    v.store(v.totals([builder.load(total) for total in sums]), out)


_DOT_PRODUCTS, _WIDTH = vector_step(_dot_products, 6), (0,) * LANES


@lean_kernel
def _filter(i: Floats, q: Floats, taps: Floats, start: float, step: float, places: Array, out: Complex) -> None:
    """Fill `out`, which holds at least half a vector's worth."""
    (phase_count, tap_count), count = taps.shape, LANES // 2
    position, advance = int(start * 2**32), int(step * 2**32)  # fixed point is twice as quick here
    for n in range(len(out)):
        at = position + advance * n
        places[2 * n], places[2 * n + 1] = at >> 32, (((at & 0xFFFFFFFF) * phase_count) >> 32) * tap_count
    for first in range(0, len(out), count):
        n = min(first, len(out) - count)
        _DOT_PRODUCTS(_WIDTH, i, q, taps, places[2 * n :], tap_count, out[n:])


@lean_kernel
def fill_phasors(phase_step: float, cosines: Floats, sines: Floats) -> None:
    """Tabulate a phasor that starts at 1, for a power of two of samples."""
    cosines[0], sines[0], size, phasor = 1, 0, np.uint64(1), complex(math.cos(phase_step), math.sin(phase_step))
    while size < len(cosines):  # by doubling, since short reads spend much of their time here
        cosine, sine, more_cosines, more_sines = (
            np.float32(phasor.real),
            np.float32(phasor.imag),
            cosines[size:],
            sines[size:],
        )
        for n in range(size):
            x, y = cosines[n], sines[n]
            more_cosines[n], more_sines[n] = x * cosine - y * sine, x * sine + y * cosine
        size, phasor = size + size, phasor * phasor


@lean_kernel
def _tune(
    ring: Ring,
    valid: tuple[int, int],
    dc: complex,
    start: float,
    step: float,
    cycles_per_sample: float,
    taps: Floats,
    out: Complex,
    batch: int,
    room: Floats,
) -> None:
    tap_count, phase_step = taps.shape[1], -2 * math.pi * cycles_per_sample
    cosines, sines, rest = room[:_BLOCK], room[_BLOCK:], room[2 * _BLOCK : 2 * (_BLOCK + _ROW)].view(np.complex64)
    places, planes = room[2 * (_BLOCK + _ROW) :].view(np.int32), room[2 * (_BLOCK + _ROW + batch) :]
    fill_phasors(phase_step, cosines, sines)
    for done in range(0, len(out), batch):
        count = min(batch, len(out) - done)
        whole = math.floor(start + done * step)
        fraction = start + done * step - whole
        first = whole - (tap_count // 2 - 1)
        needed = int(max(count, _ROW) * step) + tap_count + 2
        i, q = planes[:needed], planes[len(planes) // 2 :][:needed]
        _load(ring, first, valid, dc, i, q)
        _mix(i, q, -2 * math.pi * ((first * cycles_per_sample) % 1), cosines, sines, phase_step)
        _filter(i, q, taps, fraction, step, places, rest if count < _ROW else out[done : done + count])
        for n in range(count if count < _ROW else 0):
            out[done + n] = rest[n]


@kernel
def tune(
    ring: Ring,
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
    batch = max(_ROW, min(len(out), int(max(_BATCH, 4 * taps.shape[1]) / step)))
    room = np.empty(2 * (_BLOCK + _ROW + batch + int(batch * step) + taps.shape[1] + 2), np.float32)
    _tune(ring, valid, dc, start, step, cycles_per_sample, taps, out, batch, room)


def resample(samples: Complex, input_rate_hz: float, output_rate_hz: float, *, start: float = 0.0) -> Complex:
    """The whole of `samples` at another rate, from the fractional input index `start` on."""
    step = input_rate_hz / output_rate_hz
    out = np.empty(max(0, math.ceil((len(samples) - start) / step)), np.complex64)
    taps = lowpass(input_rate_hz, output_rate_hz, input_rate_hz, span=32)
    ring = ring_of(np.ascontiguousarray(samples, np.complex64).view(np.float32))
    tune(ring, (0, len(samples)), 0j, start, step, 0.0, taps, out)
    return out
