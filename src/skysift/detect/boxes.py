"""Rectangles of raised power in a spectrogram, strongest first.

The kernels work on `level`: power over the noise floor. A box claims its cells by negating them. Claimed
cells count neither for nor against a later box, so a weak burst stays whole where strong ones cross it.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammainccinv

from skysift.core.arrays import Doubles, Floats, Ints, Mask
from skysift.detect.cell_sums import cell_sums
from skysift.detect.spectrogram import HANN_CORRELATION, Grid
from skysift.dsp.jit import kernel, lean_kernel

ROW, ROW_END, BIN, WIDTH = range(4)
"""The columns of an array of boxes. Bins, a power of two in number, wrap: BIN + WIDTH may pass the band's edge."""

SEED_TILES = ((32, 4), (64, 16), (384, 2))
"""Frames and bins of the tiles that are tested: for most bursts, for wide and weak ones, and for slow FSK."""
SEED_FALSE_ALARM_RATE = 1e-6
LEAST_EVIDENCE_NATS = 30.0
"""The log-likelihood ratio that a finished box needs. Noise reaches it about once in 10^13 tries."""
LEAST_LEVEL = 1.3
LOWEST_LEVEL = np.float32(1e-6)
"""Stands for silence, since a cell of zero could not be marked as claimed."""
_EDGE_NATS = 12.0
_PEAK_OVER_EDGE = 25  # or a box would creep down the skirts of a clipped signal
_SKIRT_LEVEL = 1.25
_NOTCH_BINS = 3.5
_LONGEST_BRIDGE_ROWS = 200


class Noise(NamedTuple):
    """What the kernels need to know of the cells' statistics."""

    frames_per_row: int
    floor_frames: Floats
    spurs: Mask


@kernel
def normalise(power: Floats, floor: Floats, without_spurs: Floats, level: Floats) -> None:
    """Power over the floor. What far outshines a spur is measured against the noise beside it, to keep its shape."""
    inverse, smooth_inverse = np.float32(1) / floor, np.float32(1) / without_spurs
    for row in range(len(power)):
        source, target = power[row], level[row]
        for k in range(len(inverse)):
            outshining = (source[k] - np.float32(10) * floor[k]) * smooth_inverse[k]
            target[k] = max(source[k] * inverse[k], outshining, LOWEST_LEVEL)


@lean_kernel
def claim(level: Floats, row: int, row_end: int, first_bin: int, width: int) -> None:
    """Claim a box, and the rim of cells that it partly fills."""
    bins = level.shape[1]
    first_bin, width = (first_bin - 1) % bins, min(width + 2, bins)
    for start, stop in ((first_bin, min(first_bin + width, bins)), (0, max(0, first_bin + width - bins))):
        for index in range(np.uint64(max(row - 1, 0)), np.uint64(min(row_end + 1, len(level)))):
            for k in range(np.uint64(start), np.uint64(stop)):
                level[index, k] = -abs(level[index, k])


@lean_kernel
def _claim_skirts(level: Floats, box: Ints, means: Floats) -> None:
    """Claim the glow beside a box, given its rows' `means`. A cell far above the glow is another signal's."""
    bins = level.shape[1]
    for edge, direction in ((box[BIN] - 1, -1), (box[BIN] + box[WIDTH], 1)):
        glow = np.inf
        for distance in range(1, 3 + box[WIDTH] // 4):
            k = (edge + direction * distance) & (bins - 1)
            if means[k] < _SKIRT_LEVEL or means[k] > 2 * glow:
                break
            glow = min(glow, means[k])
            for row in range(box[ROW], box[ROW_END]):
                if 0 < level[row, k] < 4 * glow:
                    level[row, k] = -level[row, k]


@lean_kernel
def _free_mean(level: Floats, row: int, row_end: int, first_bin: int, width: int) -> tuple[float, int]:
    total, count, _ = cell_sums(level, row, row_end, first_bin, width)
    return total / max(count, 1), count


@lean_kernel
def bin_means(level: Floats, row: int, row_end: int, ceiling: float, means: Floats, counts: Floats) -> None:
    """Each bin's mean over its unclaimed cells, none counting for more than `ceiling`."""
    means[:] = 0
    counts[:] = 0
    top = np.float32(ceiling)
    for index in range(row, row_end):
        cells = level[index]
        for k in range(len(means)):
            means[k] += min(max(cells[k], np.float32(0)), top)
            counts[k] += np.float32(cells[k] > 0)
    for k in range(len(means)):
        means[k] /= max(counts[k], np.float32(1))


@kernel
def _boundary(signal: float) -> tuple[float, float]:
    """The level between on and off, and the nats that one value gives for each unit beyond it.

    Off is the noise, or 15 dB under a strong signal, whose skirts are no part of its box.
    """
    signal = max(signal, 1.05)
    off = max(1.0, signal / 30)
    slope = 1 / off - 1 / signal
    return math.log(signal / off) / slope, slope


@lean_kernel
def _reach_in_frequency(
    means: Floats, counts: Floats, spurs: Mask, anchor: int, direction: int, threshold: float, most: int
) -> int:
    score, best, reach = 0.0, 0.0, 0
    for distance in range(1, most + 1):
        k = (anchor + direction * distance) & (len(means) - 1)
        if means[k] > threshold:
            score += 1
        else:
            score -= 0.25 if counts[k] == 0 or spurs[k] else 1
        if score > best:
            best, reach = score, distance
        elif score < best - _NOTCH_BINS:
            break
    return reach


@lean_kernel
def _reach_in_time(
    level: Floats, anchor: int, direction: int, first_bin: int, width: int, signal: float, frames_per_row: int
) -> int:
    threshold, slope = _boundary(signal)
    score, best, reach, hidden = 0.0, 0.0, 0, 0
    for distance in range(1, (len(level) - anchor if direction > 0 else anchor + 1)):
        row = anchor + direction * distance
        free, count, _ = cell_sums(level, row, row + 1, first_bin, width)
        hidden = hidden + 1 if 4 * count < width else 0
        if not hidden:
            score += slope * (free - threshold * count) * frames_per_row / HANN_CORRELATION
        if score > best:
            best, reach = score, distance
        elif score < best - _EDGE_NATS or hidden > _LONGEST_BRIDGE_ROWS:
            break
    return reach


@lean_kernel
def _grow(level: Floats, noise: Noise, box: Ints, signal: float, means: Floats, counts: Floats) -> float:
    """Fit `box` to the signal under it, in frequency and time by turns. Returns the signal's level."""
    bins = level.shape[1]
    row, row_end, first_bin, width = box[ROW], box[ROW_END], box[BIN], box[WIDTH]
    anchor_row, peak = row, 0.0
    for iteration in range(4):
        threshold = _boundary(signal)[0]
        # Once the rows are known, a bin must be on for about half of them: a louder neighbour's frames are not.
        bin_means(level, row, row_end, 2.2 * threshold + 1 if iteration else np.inf, means, counts)
        anchor_bin = first_bin
        for k in range(first_bin, first_bin + width):
            if means[k & (bins - 1)] > means[anchor_bin]:
                anchor_bin = k & (bins - 1)
        if iteration == 0:
            peak = means[anchor_bin]
        else:
            # Over many rows, even the faded part of a weak signal stands clear of the noise.
            frames = (row_end - row) * noise.frames_per_row
            error = math.sqrt(1 / frames + 1 / (noise.floor_frames[anchor_bin] + 1))
            threshold = min(threshold, 1 + max((signal - 1) / 6, 2.5 * error))
        threshold = max(threshold, peak / _PEAK_OVER_EDGE)
        above = _reach_in_frequency(means, counts, noise.spurs, anchor_bin, 1, threshold, bins - 1)
        below = _reach_in_frequency(means, counts, noise.spurs, anchor_bin, -1, threshold, bins - 1 - above)
        same_bins = (anchor_bin - below) % bins == first_bin and below + above + 1 == width
        if iteration and same_bins:
            break
        first_bin, width = (anchor_bin - below) % bins, below + above + 1
        signal = _free_mean(level, row, row_end, first_bin, width)[0]
        if iteration == 0:
            loudest = 0.0
            for index in range(row, row_end):
                mean = _free_mean(level, index, index + 1, first_bin, width)[0]
                if mean > loudest:
                    anchor_row, loudest = index, mean
            signal = max(signal, loudest / 2)
        frames = noise.frames_per_row
        row = anchor_row - _reach_in_time(level, anchor_row, -1, first_bin, width, signal, frames)
        row_end = anchor_row + 1 + _reach_in_time(level, anchor_row, 1, first_bin, width, signal, frames)
        signal = _free_mean(level, row, row_end, first_bin, width)[0]
    if first_bin + width > bins and 10 * width > 7 * bins:
        # It nearly fills the band and has closed round the edge. Its true ends are at the darkest place.
        bin_means(level, row, row_end, np.inf, means, counts)
        darkest = np.argmin(means)
        if (darkest - first_bin) % bins < width:
            first_bin, width = (darkest + 1) % bins, bins - 1
    box[ROW], box[ROW_END], box[BIN], box[WIDTH] = row, row_end, first_bin, width
    return signal


@lean_kernel
def _evidence_nats(noise: Noise, box: Ints, signal: float) -> float:
    frames = (box[ROW_END] - box[ROW]) * noise.frames_per_row
    floor_frames = noise.floor_frames[(box[BIN] + box[WIDTH] // 2) % len(noise.floor_frames)]
    # The two-sample test, since the floor is only an estimate too.
    pooled = (frames * signal + floor_frames) / (frames + floor_frames)
    nats_per_bin = (frames + floor_frames) * math.log(pooled) - frames * math.log(signal)
    return float(nats_per_bin * max(1.0, box[WIDTH] / HANN_CORRELATION))


@kernel
def _seeds(level: Floats, tile_rows: int, tile_bins: int, threshold: float) -> Ints:
    """The first cells of the tiles whose unclaimed mean passes `threshold`, loudest first to within 3 dB."""
    bins = level.shape[1]
    most = (len(level) // tile_rows + 1) * (bins // tile_bins)
    cells, ranks, count = np.empty(most, np.int64), np.empty(most, np.int64), 0
    places = np.zeros(65, np.int64)
    sums, free = np.empty(bins, np.float32), np.empty(bins, np.float32)
    for row in range(0, len(level), tile_rows):
        bin_means(level, row, min(row + tile_rows, len(level)), np.inf, sums, free)
        for first_bin in range(0, bins, tile_bins):
            total = weight = np.float32(0)
            for k in range(np.uint64(first_bin), np.uint64(first_bin + tile_bins)):
                total += sums[k] * free[k]
                weight += free[k]
            if total > threshold * weight:
                cells[count] = row * bins + first_bin
                ranks[count] = 63 - min(math.frexp(total / weight)[1], 63)
                places[ranks[count] + 1] += 1
                count += 1
    places, ordered = np.cumsum(places), np.empty(count, np.int64)
    for index in range(count):
        ordered[places[ranks[index]]] = cells[index]
        places[ranks[index]] += 1
    return ordered


@kernel
def _grow_seeds(level: Floats, noise: Noise, tile_rows: int, tile_bins: int, threshold: float) -> tuple[Ints, Doubles]:
    bins = level.shape[1]
    seeds = _seeds(level, tile_rows, tile_bins, threshold)
    boxes, count = np.empty((len(seeds) + 4, 4), np.int64), 0
    signals = np.empty(len(boxes))
    means, counts = np.empty(bins, np.float32), np.empty(bins, np.float32)
    for cell in seeds:
        row, first_bin = cell // bins, cell % bins
        row_end = min(row + tile_rows, len(level))
        first, last = level[row], level[row_end - 1]
        if (
            max(first[first_bin], first[first_bin + tile_bins - 1], last[first_bin], last[first_bin + tile_bins - 1])
            < 0
        ):
            continue
        while count < len(boxes):  # a tile can hold several short frames
            signal, free = _free_mean(level, row, row_end, first_bin, tile_bins)
            if (signal - 1) * math.sqrt(free / (tile_rows * tile_bins)) < threshold - 1:
                break
            box = boxes[count]
            box[ROW], box[ROW_END], box[BIN], box[WIDTH] = row, row_end, first_bin, tile_bins
            signal = _grow(level, noise, box, signal, means, counts)
            if signal < LEAST_LEVEL or _evidence_nats(noise, box, signal) < LEAST_EVIDENCE_NATS:
                break
            claim(level, box[ROW], box[ROW_END], box[BIN], box[WIDTH])
            if signal > 10 * _SKIRT_LEVEL:
                _claim_skirts(level, box, means)
            signals[count] = signal
            count += 1
    return boxes[:count], signals[:count]


@cache
def _seed_test(grid: Grid, frames: int, tile_bins: int) -> tuple[int, int, float]:
    """A tile's rows and bins, and the mean level that makes it a seed."""
    tile_rows = grid.rows_for(frames)
    independent = tile_rows * grid.frames_per_row * tile_bins / HANN_CORRELATION
    return tile_rows, tile_bins, max(LEAST_LEVEL, float(gammainccinv(independent, SEED_FALSE_ALARM_RATE)) / independent)


def find_boxes(level: Floats, grid: Grid, noise: Noise) -> tuple[Ints, Doubles]:
    """Find and claim every box. Returns them, and the mean level of the cells that each claimed."""
    found = [_grow_seeds(level, noise, *_seed_test(grid, *tile)) for tile in SEED_TILES]
    return np.concatenate([boxes for boxes, _ in found]), np.concatenate([signals for _, signals in found])
