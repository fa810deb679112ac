"""Averaged power spectra of many frames, for any power-of-two size from 32 and either type of sample.

Each lane of a vector works on a row of its own. So the transform is the textbook one, by decimation in frequency, and
one compiled kernel serves every size. The samples are transposed on the way in, and the power on the way out.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from skysift.core.arrays import Array, Floats, Interleaved, Ints, aligned_empty
from skysift.dsp.jit import kernel
from skysift.dsp.vectors import LANES, VectorBuilder, vector_step

_LAST_RADIX = 8


def _gather(v: VectorBuilder, is_float: bool, data: Any, at: Any, starts: Any, window: Any, work: Any, n: Any) -> None:
    """Put a vector's worth of each lane's samples, from its `starts` plus `at` bytes, into `work` from value `n` on."""
    rows = [v.offset(v.offset(data, at), v.builder.load(v.offset(starts, lane))) for lane in range(v.lanes)]
    if is_float:
        halves = ([v.load(v.offset(row, 4 * v.lanes * half)) for row in rows] for half in (0, 1))
        parts = [part for half in halves for part in v.transpose(half)]
        values = list(zip(parts[::2], parts[1::2], strict=True))
    else:
        values = [v.split_shorts(pairs) for pairs in v.transpose([v.load(row, v.ints) for row in rows])]
    window, work = v.offset(window, n), v.offset(work, n, 2 * v.lanes)
    for k, (re, im) in enumerate(values):
        weight = v.broadcast(v.offset(window, k))
        v.store_complex((v.multiply(re, weight), v.multiply(im, weight)), v.offset(work, 2 * v.lanes * k))


def _butterfly(v: VectorBuilder, radix: int, work: Any, first: Any, stride: Any, twiddles: Any, at: Any) -> None:
    places = [v.offset(v.offset(work, first, 2 * v.lanes), stride, 2 * v.lanes * k) for k in range(radix)]
    values, twiddles = v.dft([v.load_complex(place) for place in places]), v.offset(twiddles, at, 2)
    for k, (value, place) in enumerate(zip(values, places, strict=True)):
        twiddle = v.broadcast(v.offset(twiddles, 2 * k)), v.broadcast(v.offset(twiddles, 2 * k + 1))
        v.store_complex(v.rotate(value, twiddle) if k else value, place)


def _add_power(v: VectorBuilder, work: Any, first: Any, sums: Any) -> None:
    work, sums = v.offset(work, first, 2 * v.lanes), v.offset(sums, first, v.lanes)
    for k, (re, im) in enumerate(v.dft([v.load_complex(v.offset(work, 2 * v.lanes * n)) for n in range(_LAST_RADIX)])):
        place = v.offset(sums, v.lanes * k)
        v.store(v.add(v.add(v.load(place), v.multiply(re, re)), v.multiply(im, im)), place)


def _scatter(v: VectorBuilder, sums: Any, order: Any, first: Any, power: Any, starts: Any) -> None:
    """Move a vector's worth of bins from `sums`, which it clears, to each lane's row."""
    order, power = v.offset(order, first), v.offset(power, first)
    places = [v.offset(sums, v.builder.load(v.offset(order, k)), v.lanes) for k in range(v.lanes)]
    for lane, row in enumerate(v.transpose([v.load(place) for place in places])):
        v.store(row, v.offset(power, v.builder.load(v.offset(starts, lane))))
    for place in places:
        v.store(v.floats(None), place)


_GATHER_SHORTS, _GATHER_FLOATS = (vector_step(_gather, 6, is_float) for is_float in (False, True))
_RADIX_4, _RADIX_8 = (vector_step(_butterfly, 5, radix) for radix in (4, 8))
_ADD_POWER, _SCATTER = vector_step(_add_power, 3), vector_step(_scatter, 5)


class _Plan(NamedTuple):
    radices: Ints
    """Of every pass but the last."""
    twiddles: Floats
    order: Ints
    """Where the passes leave each bin, from the lowest frequency up."""
    window: Floats


@cache
def _plan(size: int, frames_per_row: int) -> _Plan:
    bits = int(math.log2(size // _LAST_RADIX))
    fours = -bits % 3
    radices, twiddles, span = [4] * fours + [8] * ((bits - 2 * fours) // 3), [], size
    for radix in radices:
        twiddles.append(np.exp(-2j * np.pi * np.outer(np.arange(span // radix), np.arange(radix)) / span).ravel())
        span //= radix
    order = np.fft.fftshift(np.arange(size).reshape(*radices, _LAST_RADIX).T.ravel())
    hann = np.sin(np.pi * np.arange(size) / size) ** 2 / (size / 2 * math.sqrt(frames_per_row))
    return _Plan(np.array(radices), np.concatenate(twiddles).astype("c8").view("f4"), order, hann.astype(np.float32))


@kernel
def _fill(
    lanes: tuple[int, ...], data: Array, sample_bytes: int, frames: int, plan: _Plan, room: Floats, power: Floats
) -> complex:
    (row_count, size), width, dc_sum = power.shape, len(lanes), 0j
    radices, twiddles, order, window = plan
    work, sums = room[: 2 * size * width], room[2 * size * width :]
    sample_starts, row_starts = np.empty(width, np.int64), np.empty(width, np.int64)
    for first_row in range(0, row_count, width):
        for lane in range(width):
            row_starts[lane] = min(first_row + lane, row_count - 1) * size  # spare lanes repeat the last row
            sample_starts[lane] = row_starts[lane] * frames * sample_bytes
        for frame in range(frames):
            for n in range(0, size, width):
                if sample_bytes == 4:
                    _GATHER_SHORTS(lanes, data, (frame * size + n) * 4, sample_starts, window, work, n)
                else:
                    _GATHER_FLOATS(lanes, data, (frame * size + n) * 8, sample_starts, window, work, n)
            span, at = size, 0
            for radix in radices:
                stride = span // radix
                for first in range(0, size, span):
                    for n in range(stride):
                        if radix == 4:
                            _RADIX_4(lanes, work, first + n, stride, twiddles, at + 4 * n, 0)
                        else:
                            _RADIX_8(lanes, work, first + n, stride, twiddles, at + 8 * n, 0)
                span, at = stride, at + span
            for first in range(0, size, _LAST_RADIX):
                _ADD_POWER(lanes, work, first, sums, 0, 0, 0)
            dc_i = dc_q = np.float32(0)
            for n in range(np.uint64(0), np.uint64(2 * _LAST_RADIX * width), np.uint64(2 * width)):
                for lane in range(np.uint64(min(width, row_count - first_row))):
                    dc_i, dc_q = dc_i + work[n + lane], dc_q + work[n + lane + np.uint64(width)]
            dc_sum += complex(dc_i, dc_q)
        for first in range(0, size, width):
            _SCATTER(lanes, sums, order, first, power, row_starts, 0)
    return dc_sum


def fill_power_spectra(samples: Interleaved, frames_per_row: int, power: Floats, lanes: int = LANES) -> complex:
    """Write each row's mean over so many Hann-windowed frames into `power`, and return the samples' DC offset.

    Bins run from the lowest frequency up, and a tone of unit amplitude in the middle of one gives 1.
    """
    row_count, size = power.shape
    assert samples.size >= 2 * power.size * frames_per_row
    room = aligned_empty((3 * size * lanes,), np.float32)
    room[2 * size * lanes :] = 0
    data, plan = samples.view(np.uint8), _plan(size, frames_per_row)
    dc_sum = _fill((0,) * lanes, data, 2 * samples.itemsize, frames_per_row, plan, room, power)
    return dc_sum / (math.sqrt(frames_per_row) * max(1, row_count))
