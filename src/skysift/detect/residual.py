"""Where to look for a wide signal that no single cell shows.

A signal 12 dB under the noise adds 6% to its band's power, which a millisecond across 9 MHz measures to 1.5%.
A band is compared only with itself at other times, so the noise may have any colour.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Doubles, Floats, Mask
from skysift.core.bursts import Box
from skysift.detect.boxes import bin_means
from skysift.detect.spectrogram import HANN_CORRELATION, Grid
from skysift.dsp.jit import kernel

WIDTHS_HZ = (9e6, 18e6)
COLUMN_BINS = 4
_TILE_S = 0.25e-3
_TILES_POOLED = 4
_FLICKER_SIGMAS, _LATELY_SIGMAS = 3.5, 4.0
"""The gate, for one chunk and with the last few. It only spends time, so noise may open it in one chunk of ten."""
_MEMORY = 0.8
_LEAST_STEADY_SNR = 0.03
_FLANK_COLUMNS = 3
_EDGE_NATS = 2.5  # the price of an edge: bursts and pauses last about a dozen tiles
_SPAN_MARGIN = 0.25  # of a tile: a burst may fill up to half of the one beyond each end
_LEAST_SNR = 0.01
_LEAST_CLEAR_SHARE = 0.2


class WeakCandidate(NamedTuple):
    """A stretch of spectrum worth a look, and the times when it is a little louder."""

    offset_hz: float
    bandwidth_hz: float
    snr: float
    spans_s: list[list[float]]
    profile: Floats
    """For every column of the band, how much louder it is in those spans. NaN where that cannot be seen."""
    clear_share: float
    """How much of it no box has claimed."""
    is_steady: bool


@kernel
def _pool(level: Floats, tile_rows: int, excess: Floats, cells: Floats) -> None:
    sums, counts = np.empty(level.shape[1], np.float32), np.empty(level.shape[1], np.float32)
    for tile in range(len(excess)):
        bin_means(level, tile * tile_rows, (tile + 1) * tile_rows, 6.0, sums, counts)
        for column in range(excess.shape[1]):
            total = count = np.float32(0)
            for k in range(np.uint64(column * COLUMN_BINS), np.uint64((column + 1) * COLUMN_BINS)):
                total += (sums[k] - np.float32(1)) * counts[k]
                count += counts[k]
            excess[tile, column], cells[tile, column] = total, count


@kernel
def _running_sums(excess: Floats, cells: Floats, per_cell: float) -> Floats:
    """Both, summed from the lowest column up. What is loud in one column only, such as a skirt, is cut down."""
    tiles, columns = excess.shape
    running = np.zeros((2, tiles, columns + 1), np.float32)
    for tile in range(tiles):
        for column in range(columns):
            around = max(excess[tile, column - 2], excess[tile, (column + 2) & (columns - 1)], 0)
            limit = around + 2.5 * math.sqrt(cells[tile, column] / per_cell)
            running[0, tile, column + 1] = running[0, tile, column] + min(excess[tile, column], limit)
            running[1, tile, column + 1] = running[1, tile, column] + cells[tile, column]
    return running


@kernel
def _sigmas_over_noise(running: Floats, width: int, per_cell: float) -> Floats:
    """The chi-square of each channel's levels about their mean, in standard deviations above its expectation."""
    sigmas = np.empty(running.shape[2] - width, np.float32)
    for first in range(len(sigmas)):
        sums = running[0, :, first + width] - running[0, :, first]
        cells = running[1, :, first + width] - running[1, :, first]
        mean, spread, freedom = sums.sum() / (cells.sum() + 1), 0.0, 1
        for tile in range(len(sums)):
            spread += (sums[tile] - cells[tile] * mean) ** 2 / (cells[tile] + 1)
            freedom += cells[tile] > 0
        sigmas[first] = (per_cell * spread - freedom) / math.sqrt(2 * freedom)
    return sigmas


@kernel
def _on_tiles(sums: Floats, cells: Floats, per_cell: float) -> tuple[Mask, float]:
    """Find the likeliest tiles for a signal to be on in, by Viterbi's algorithm, and how much it adds to them."""
    count, mean = len(sums), sums.sum() / (cells.sum() + 1)
    # Neighbouring tiles share their signal but not their noise, which gives a first guess at its strength.
    swing = math.sqrt(
        max(0.0, ((sums[1:] - mean * cells[1:]) * (sums[:-1] - mean * cells[:-1])).sum())
        / ((cells[1:] * cells[:-1]).sum() + 1)
    )
    on, off = mean + max(swing, _LEAST_SNR), mean - max(swing, _LEAST_SNR)
    is_on, stays = np.zeros(count, np.bool_), np.zeros((count, 2), np.bool_)
    for _ in range(3):
        lead = 0.0  # of the best path that ends on, over the best that ends off
        for tile in range(count):
            stays[tile, 0], stays[tile, 1] = lead < _EDGE_NATS, lead > -_EDGE_NATS
            gain = per_cell * (on - off) * (sums[tile] - cells[tile] * (on + off) / 2)
            lead = min(max(lead, -_EDGE_NATS), _EDGE_NATS) + gain
        state = lead > 0
        for tile in range(count - 1, -1, -1):
            is_on[tile], state = state, state == stays[tile, int(state)]
        if is_on.all() or not is_on.any():
            break
        on, off = sums[is_on].sum() / (cells[is_on].sum() + 1), sums[~is_on].sum() / (cells[~is_on].sum() + 1)
    return is_on & (cells > 0), on - off


@dataclass
class ResidualPower:
    """The power that no box claimed, over the floor, summed in coarse tiles; and how many cells that took in."""

    grid: Grid
    start_s: float
    tile_s: float
    center_hz: float
    excess: Floats
    cells: Floats
    floor: Floats
    earlier: dict[int, Floats] = field(default_factory=dict)
    """How each channel wavered in the last few chunks. One chunk alone misplaces a faint link by megahertz."""

    @classmethod
    def of(cls, level: Floats, floor: Floats, grid: Grid, start_s: float, center_hz: float) -> "ResidualPower":
        tile_rows = round(_TILE_S / grid.row_s)
        excess, cells = np.empty((2, len(level) // tile_rows, grid.bins // COLUMN_BINS), np.float32)
        _pool(level, tile_rows, excess, cells)
        columns = floor.reshape(-1, COLUMN_BINS).mean(axis=1)
        return cls(grid, start_s, tile_rows * grid.row_s, center_hz, excess, cells, columns)

    @cached_property
    def _hidden(self) -> Mask:
        return np.zeros(self.cells.shape, np.bool_)

    @cached_property
    def offsets_hz(self) -> Doubles:
        return self.grid.offset_hz((np.arange(len(self.floor)) + 0.5) * COLUMN_BINS)

    @cached_property
    def _listed_offsets_hz(self) -> list[float]:
        return list(self.offsets_hz.tolist())

    @property
    def _full_cells(self) -> int:
        return round(self.tile_s / self.grid.row_s) * COLUMN_BINS

    @property
    def _per_cell(self) -> float:
        return self.grid.frames_per_row / HANN_CORRELATION

    def _tiles(self, start_s: float, end_s: float, margin: float) -> slice:
        first, last = (start_s - self.start_s) / self.tile_s, (end_s - self.start_s) / self.tile_s
        return slice(max(0, round(first - margin)), max(0, round(last + margin)))

    def _columns(self, offset_hz: float, bandwidth_hz: float) -> slice:
        columns_hz, reach_hz = self._listed_offsets_hz, bandwidth_hz / 2
        return slice(bisect_left(columns_hz, offset_hz - reach_hz), bisect_left(columns_hz, offset_hz + reach_hz))

    def hide(self, start_s: float, end_s: float, offset_hz: float = 0.0, bandwidth_hz: float = np.inf) -> None:
        where = self._tiles(start_s, end_s, 0.5), self._columns(offset_hz, bandwidth_hz)
        self.excess[where] = self.cells[where] = 0
        self._hidden[where] = True
        vars(self).pop("_wavering", None)

    def restore(self, burst: Box) -> None:
        """Put back the power of a box that turned out to have no name."""
        where = self._tiles(burst.start_s, burst.end_s, 0), self._columns(burst.offset_hz, burst.bandwidth_hz)
        self.excess[where] += (self._full_cells - self.cells[where]) * 10 ** ((burst.snr_db or 0) / 10)
        self.cells[where] = self._full_cells
        vars(self).pop("_wavering", None)

    def is_quiet(self, columns: Mask, burst: Box) -> bool:
        """Whether those columns held no box during the burst, and a floor less than twice as high as its own."""
        cells = self.cells[self._tiles(burst.start_s, burst.end_s, 0.5), columns]
        own_floor = self.floor[self._columns(burst.offset_hz, burst.bandwidth_hz)].mean()
        return bool((cells > 0.5 * self._full_cells).all() and (self.floor[columns] < 2 * own_floor).all())

    @cached_property
    def _wavering(self) -> tuple[Floats, dict[int, Floats]]:
        """The running sums; and how many standard deviations each channel wavers, by width and first column."""
        running = _running_sums(self.excess, self.cells, self._per_cell)
        pooled = len(self.excess) // _TILES_POOLED * _TILES_POOLED
        if pooled < 4 * _TILES_POOLED:
            return running, {}
        coarse, sigmas = running[:, :pooled].reshape(2, -1, _TILES_POOLED, running.shape[2]).sum(axis=2), {}
        for width_hz in WIDTHS_HZ:
            if (width := round(width_hz / self.grid.bin_hz / COLUMN_BINS)) <= len(self.floor):
                sigmas[width] = _sigmas_over_noise(coarse, width, self._per_cell)
        return running, sigmas

    def remembered(self) -> dict[int, Floats]:
        """The next chunk's `earlier`."""
        return {
            width: _MEMORY * (np.minimum(sigmas, _FLICKER_SIGMAS) + self.earlier.get(width, 0))
            for width, sigmas in self._wavering[1].items()
        }

    def candidates(self, allowed: Mask, most: int, steady_too: bool) -> list[WeakCandidate]:
        """The channels among the `allowed` columns whose power wavers most, or else stands above its flanks."""
        running, wavering = self._wavering
        ranked: list[tuple[float, int, int]] = []
        for width, sigmas in wavering.items():
            lately = sigmas + self.earlier.get(width, 0)
            wavers = (sigmas > _FLICKER_SIGMAS) | (lately > _LATELY_SIGMAS)
            if not (steady_too or wavers.any()):
                continue
            # A steady signal scores under 1, and so comes after all that wavers.
            scores = np.where(wavers, np.maximum(lately, 1), self._steady_snrs(width) if steady_too else 0)
            scores *= np.convolve(allowed, np.ones(width), "valid") == width
            scores *= np.convolve(self.cells.any(axis=0), np.ones(width), "valid") > 0
            ranked += [(score, first, width) for first, score in enumerate(scores.tolist()) if score]

        found: list[WeakCandidate] = []
        taken = np.zeros(len(allowed), np.bool_)
        for score, first, width in sorted(ranked, reverse=True):
            if len(found) == most:
                break
            if np.count_nonzero(taken[first : first + width]) <= width // 4:
                taken[first : first + width] = True
                found.append(self._candidate(running, first, width, None if score >= 1 else score))
        return found

    def _steady_snrs(self, width: int) -> Doubles:
        """How far the floor stands above both its flanks, for a link that never pauses; 0 where it does not."""
        padded = np.pad(self.floor.astype(np.float64), _FLANK_COLUMNS, constant_values=np.inf)
        flanks = np.convolve(padded, np.ones(_FLANK_COLUMNS) / _FLANK_COLUMNS, "valid")
        inside = np.convolve(self.floor, np.ones(width) / width, "valid")
        above: Doubles = inside / np.maximum(flanks[: len(inside)], flanks[-len(inside) :]) - 1
        return np.where((above > _LEAST_STEADY_SNR) & (above < 1), above, 0.0)

    def _candidate(self, running: Floats, first: int, width: int, steady_snr: float | None) -> WeakCandidate:
        sums, cells = running[:, :, first + width] - running[:, :, first]
        if steady_snr:
            is_on, snr = cells > _LEAST_CLEAR_SHARE * width * self._full_cells, steady_snr
            profile: Floats = np.zeros(len(self.floor), np.float32)
            profile[first : first + width] = snr
        else:
            is_on, snr = _on_tiles(sums, cells, self._per_cell)
            parts = np.array([is_on, ~is_on], np.float32)
            with np.errstate(invalid="ignore"):
                on, off = parts @ self.excess / (parts @ self.cells)
            profile = on - off
        is_on &= ~self._hidden[:, first : first + width].any(axis=1)  # a look would find what is hidden there
        edges = np.flatnonzero(np.diff(is_on, prepend=False, append=False)) * self.tile_s + self.start_s
        return WeakCandidate(
            float(self.offsets_hz[first : first + width].mean()),
            width * COLUMN_BINS * self.grid.bin_hz,
            max(float(snr), _LEAST_SNR),
            (edges.reshape(-1, 2) + np.array([-1, 1]) * _SPAN_MARGIN * self.tile_s).tolist(),
            profile,
            float(cells.mean()) / (width * self._full_cells),
            bool(steady_snr),
        )
