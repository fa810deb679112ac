"""The noise floor: what each bin holds when nothing that comes and goes is on."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Floats, Ints, Mask
from skysift.detect.spectrogram import HANN_CORRELATION, Grid
from skysift.dsp.jit import kernel

_GROUP_BINS = 8
_TILE_FRAMES = 16
_FEW_TILES = 128
_ENOUGH_TILES = 140  # they give a bin's level to 2%, and the floor remembers twenty chunks of them
_REFRESHED_EVERY = 8  # chunks, while nothing moves
_MEMORY_FRAMES = 40_000
_STILL_SIGMAS = 4.5  # which one of 256 bins passes by chance in one chunk of 500
_OVERLOADED = 3.0  # times the mean power, which at most a third of the tiles can pass
_SPUR_RATIO = 2.0
_NEW_SPUR_AFTER_S = 1.0
_DYNAMIC_RANGE = 1e9  # keeps ratios finite where a noiseless recording has empty bins


class Spur(NamedTuple):
    """A narrow, steady line in the noise floor."""

    offset_hz: float
    noise_equivalent_hz: float
    """Its power, as the width of noise that holds as much."""


class QuietLevels(NamedTuple):
    """Each bin's mean over its quiet times in one chunk, and how many frames that took in."""

    mean: Floats
    frames: Floats


@kernel
def _drop_overloaded(tiles: Floats) -> None:
    """Zero the loudest tiles. A burst that overloads the receiver suppresses the noise, which is then no floor."""
    limit = _OVERLOADED * tiles.sum() / max(1, len(tiles))
    for tile in tiles:
        if tile.sum() > limit:
            tile[:] = 0


@kernel
def _quiet_means(power: Floats, tile_rows: int, every: int, frames_per_row: int) -> tuple[Floats, Floats]:
    """Each bin's mean over the quietest cluster of tiles around it, and its frames. It reads one tile in `every`."""
    bins, tile_count = power.shape[1], len(power) // (tile_rows * every)
    tiles = np.zeros((tile_count, bins), np.float32)
    groups = np.zeros((bins // _GROUP_BINS, tile_count), np.float32)
    for index in range(tile_count):
        tile = tiles[index]
        for row in range(index * every * tile_rows, (index * every + 1) * tile_rows):
            cells = power[row]
            for k in range(bins):
                tile[k] += cells[k]
    _drop_overloaded(tiles)
    # Weighted, so that a spur does not decide for the bins beside it.
    weights = np.zeros(bins, np.float32)
    for index in range(tile_count):
        weights += tiles[index]
    weights[:] = np.float32(tile_count) / np.maximum(weights, np.float32(1e-37))
    for index in range(tile_count):
        tile = tiles[index]
        for group in range(len(groups)):
            total = np.float32(0)
            for k in range(np.uint64(group * _GROUP_BINS), np.uint64((group + 1) * _GROUP_BINS)):
                total += tile[k] * weights[k]
            groups[group, index] = total

    spread = math.sqrt(HANN_CORRELATION / (_GROUP_BINS * tile_rows * frames_per_row))
    means, frames = np.zeros(bins, np.float32), np.zeros(bins, np.float32)
    for group in range(len(groups)):
        levels = groups[group]
        level = _lowest_cluster(levels, spread)
        span = slice(group * _GROUP_BINS, (group + 1) * _GROUP_BINS)
        sums, count = means[span], 0
        for index in range(tile_count):
            if 0 < levels[index] <= level * (1 + 3 * spread):
                count += 1
                for k in range(_GROUP_BINS):
                    sums[k] += tiles[index, group * _GROUP_BINS + k]
        sums /= max(1, count * tile_rows)
        frames[span] = count * tile_rows * frames_per_row
    return means, frames


@kernel
def _lowest_cluster(levels: Floats, spread: float) -> float:
    """The mean of the lowest run of values that differ only as noise does. Zeros are missing samples."""
    level = np.inf
    for value in levels:
        if 0 < value < level:
            level = value
    for _ in range(16):
        total, count, next_up = np.float32(0), 0, np.float32(np.inf)
        limit = np.float32(level * (1 + 2.2 * spread))
        for value in levels:
            if 0 < value <= limit:
                total += value
                count += 1
        if count == 0:
            return 0.0
        if 50 * count >= len(levels):
            if total / count < level * (1 + 0.02 * spread) and count > 1:
                return max(level, float(total / count))
            level = float(total / count)
            continue
        # Too few to be the floor: a dropout, or the tail of the noise.
        for value in levels:
            if limit < value < next_up:
                next_up = value
        if next_up < np.inf:
            level = float(next_up)
    return level


@kernel
def _average_in(floor: Floats, floor_frames: Floats, mean: Floats, frames: Floats) -> bool:
    """Add a chunk's levels to a well-known floor and return True, unless any bin has moved."""
    for k in range(len(floor)):
        error = math.sqrt(1 / max(frames[k], 1) + 1 / max(floor_frames[k], 1))
        if floor_frames[k] < 4 * frames[k] or not abs(mean[k] - floor[k]) < _STILL_SIGMAS * error * floor[k]:
            return False
    for k in range(len(floor)):
        remembered = min(floor_frames[k], _MEMORY_FRAMES)
        floor_frames[k] = remembered + frames[k]
        floor[k] = (floor[k] * remembered + mean[k] * frames[k]) / floor_frames[k]
    return True


@cache
def _neighbourhoods(count: int, reach: int) -> Ints:
    return (np.arange(count)[:, None] + np.arange(-reach, reach + 1)) % count


def running_median(values: Floats, reach: int) -> Floats:
    """The median of each bin and `reach` more on either side, round the band edge."""
    medians: Floats = np.sort(values.take(_neighbourhoods(len(values), reach)), axis=1)[:, reach]
    return medians


def runs(lit: Mask, least_bins: int, widest_gap: int = 2) -> list[tuple[int, int]]:
    """The stretches of lit bins, taking in short gaps."""
    edges = np.flatnonzero(np.diff(lit, prepend=False, append=False)).tolist()
    found: list[tuple[int, int]] = []
    for low, high in zip(edges[::2], edges[1::2], strict=True):
        if found and low - found[-1][1] <= widest_gap:
            low = found.pop()[0]
        found.append((low, high))
    return [(low, high) for low, high in found if high - low >= least_bins]


def _share_pauses(floor: Floats, average: Floats) -> None:
    """Where a signal was seen to pause in some of its bins, give the rest of its bins the same floor."""
    smooth = running_median(floor, 3)
    for low, high in runs(average > 4 * np.percentile(floor, 10), _GROUP_BINS):
        paused = floor[low:high] < average[low:high] / 5
        if paused.mean() > 0.25:
            floor[low:high] *= np.minimum(1, 1.5 * np.median(floor[low:high][paused]) / (smooth[low:high] + 1e-37))


def quiet_levels(power: Floats, grid: Grid, *, is_first: bool) -> QuietLevels:
    """Estimate the floor from one chunk alone. After a tuning's first, a sample of its tiles is enough."""
    tile_rows = max(1, min(grid.rows_for(_TILE_FRAMES), len(power)))
    every = 1 if is_first else max(1, len(power) // (tile_rows * _ENOUGH_TILES))
    mean, frames = _quiet_means(power, tile_rows, every, grid.frames_per_row)
    if 0 < len(power) < _FEW_TILES * tile_rows:
        # A short clip may pause only for a moment. So few values fit a level, but not a shape.
        brief, brief_frames = _quiet_means(power, 1, 1, grid.frames_per_row)
        wide = brief.reshape(-1, _GROUP_BINS).mean(axis=1).repeat(_GROUP_BINS)
        paused = running_median(brief / np.maximum(mean, 1e-37), len(mean) // 8) < 0.1
        mean = np.where(paused, np.maximum(brief, running_median(wide, _GROUP_BINS)), mean)
        frames = np.where(paused, brief_frames, frames)
        _share_pauses(mean, power.mean(axis=0))
    return QuietLevels(mean, frames)


class NoiseFloor:
    """Averages while the floor holds still, and follows at once when it moves, as it does on a gain step."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._mean: Floats = np.zeros(grid.bins, np.float32)
        self._risen_rows = np.zeros(grid.bins, np.int64)
        self.frames: Floats = np.zeros(grid.bins, np.float32)
        """How many frames stand behind each bin's value."""
        self.power: Floats = np.ones(grid.bins, np.float32)
        self.spurs: Mask = np.zeros(grid.bins, np.bool_)
        self.without_spurs: Floats = self.power
        self._around = self.power
        self._chunk_count = 0

    def learn(self, power: Floats, quiet: QuietLevels) -> None:
        """Take the next chunk, and its `quiet_levels`."""
        mean, frames = quiet
        if not frames.any():
            return
        self._chunk_count += 1
        if not (is_still := _average_in(self._mean, self.frames, mean, frames)):
            self._follow(mean, frames, power)
        if not is_still or self._chunk_count % _REFRESHED_EVERY == 0:
            self._derive()

    def list_spurs(self) -> list[Spur]:
        """List the narrow lines in it."""
        grid = self._grid
        bins = np.flatnonzero(self.spurs)
        bins = bins[np.abs(bins - grid.bins // 2) > 1]  # the DC offset is subtracted instead
        equivalent_hz = self.power[bins] / self.without_spurs[bins] * grid.bin_hz
        return list(map(Spur, grid.offset_hz(bins + 0.5).tolist(), equivalent_hz.tolist()))

    def _follow(self, mean: Floats, frames: Floats, power: Floats) -> None:
        error = np.sqrt(1 / np.maximum(frames, 1) + 1 / np.maximum(self.frames, 1))
        around = running_median(mean, 10)
        self._keep_out_narrow_packets(mean, around, power)
        self._doubt_narrow_rises(mean, around, 1.05 + 4 * error, len(power))
        steady = np.abs(mean - self._mean) < (3.5 * error + 0.02) * np.minimum(mean, self._mean)
        remembered = np.where(steady, np.minimum(self.frames, _MEMORY_FRAMES), np.float32(0))
        self.frames = remembered + frames
        self._mean = (self._mean * remembered + mean * frames) / np.maximum(self.frames, 1)

    def _derive(self) -> None:
        # A bin that came out low by chance would raise false alarms, so dips are filled.
        least = max(float(self._mean.max()) / _DYNAMIC_RANGE, 1e-36)
        self.power = np.maximum(np.maximum(self._mean, running_median(self._mean, 2)), np.float32(least))
        self.without_spurs = np.maximum(running_median(self._mean, 4), np.float32(least))
        self._around = running_median(self.power, 10)
        self.spurs = self.power > _SPUR_RATIO * self._around

    def _keep_out_narrow_packets(self, mean: Floats, around: Floats, power: Floats) -> None:
        """A long packet in a bin or two hardly moves its group, and would pass for a spur. A spur never pauses."""
        narrow = mean > _SPUR_RATIO * around
        tile_rows = self._grid.rows_for(2 * _TILE_FRAMES)
        if not narrow.any() or len(power) < 8 * tile_rows:
            return
        tiles = power[: len(power) // tile_rows * tile_rows, narrow].reshape(-1, tile_rows, narrow.sum()).mean(axis=1)
        heard = tiles[tiles.any(axis=1)]
        lowest = np.maximum(heard.min(axis=0, initial=np.inf), around[narrow])
        mean[narrow] = np.where(lowest < 0.35 * mean[narrow], lowest, mean[narrow])

    def _doubt_narrow_rises(self, mean: Floats, around: Floats, least_rise: Floats, row_count: int) -> None:
        """A packet may outlast a chunk, so a few bins that rise alone keep their old floor for a while."""
        risen = (mean > least_rise * np.maximum(around, self._mean)) & (around < least_rise * self._around)
        risen &= self.frames > 0
        self._risen_rows = np.where(risen, self._risen_rows + row_count, 0)
        new = risen & (self._risen_rows * self._grid.row_s < _NEW_SPUR_AFTER_S)
        mean[new] = self._mean[new]
