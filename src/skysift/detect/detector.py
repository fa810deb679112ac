"""Turns a spectrogram, a chunk at a time, into bursts."""

from dataclasses import dataclass

import numpy as np

from skysift.core.arrays import Doubles, Floats, Ints
from skysift.core.bursts import Burst
from skysift.detect.boxes import ROW, ROW_END, Noise, claim, find_boxes, normalise
from skysift.detect.faint import Haze
from skysift.detect.floor import NoiseFloor
from skysift.detect.ghosts import find_ghosts
from skysift.detect.outlines import DENSITY, EXCESS, START, join_pieces, outline
from skysift.detect.plateaus import find_plateaus
from skysift.detect.spectrogram import Grid

LONGEST_BURST_S = 12e-3
"""A Lightbridge burst is 10 ms. Anything longer may be reported in pieces."""
_LONG_S = 0.6e-3
_UNFINISHED_FRAMES = 64  # a box that ends this near the last row may go on


@dataclass(frozen=True)
class Spur:
    offset_hz: float
    noise_equivalent_hz: float
    """Its power, as the width of noise that holds as much."""


@dataclass(frozen=True)
class Findings:
    bursts: list[Burst]
    doubtful: list[Burst]
    """Stretches of spectrum that are either noise or a signal that never pauses."""
    spurs: list[Spur]
    haze: Haze | None
    """Only where the centre is known: a faint signal can be judged only by its band."""


class Detector:
    """Holds back the rows of unfinished bursts, so that where a chunk ends does not show in the result."""

    def __init__(
        self, grid: Grid, chunk_rows: int, *, start_s: float, center_hz: float | None, floor: NoiseFloor | None = None
    ) -> None:
        self._grid, self._chunk_rows, self._start_s, self._center_hz = grid, chunk_rows, start_s, center_hz
        self._floor = floor or NoiseFloor(grid)
        self._tail_rows = grid.rows_for(_UNFINISHED_FRAMES)
        self.most_held_rows = round(LONGEST_BURST_S / grid.row_s) + 2 * self._tail_rows
        self._level = np.empty((self.most_held_rows + chunk_rows, grid.bins), np.float32)
        self._first_row = 0
        self._wavered: dict[int, Floats] = {}
        self._held = np.empty((0, grid.bins), np.float32)
        self._reported: Ints = np.empty((0, 4), np.int64)
        self._reported_outlines: Doubles = np.empty((0, 7))

    def detect(self, power: Floats, *, last: bool) -> Findings:
        """Take the next rows, and return the bursts that are now complete, in order of their start."""
        floor, held_rows = self._floor, len(self._held)
        # A short last chunk says less about the floor than what is already known.
        if len(power) and (2 * len(power) >= self._chunk_rows or not floor.frames.any()):
            floor.learn(power)
        level = self._level[: held_rows + len(power)]
        normalise(self._held, floor.power, floor.without_spurs, level[:held_rows])
        normalise(power, floor.power, floor.without_spurs, level[held_rows:])
        for box in self._reported.tolist():
            claim(level, *box)

        new, signals = find_boxes(level, self._grid, Noise(self._grid.frames_per_row, floor.frames, floor.spurs))
        boxes = np.concatenate([self._reported, new])
        outlines = np.concatenate([self._reported_outlines, outline(level, floor.without_spurs, new, signals)])
        first_new = len(self._reported)
        ghosts = find_ghosts(level, boxes, outlines[:, EXCESS].copy(), outlines[:, DENSITY].copy(), first_new)

        tail = len(level) - self._tail_rows
        unfinished = (new[:, ROW_END] > tail) & (new[:, ROW] > len(level) - self.most_held_rows + self._tail_rows)
        # A long ghost is settled now, while its parent is in view.
        unfinished &= (~ghosts | (new[:, ROW] > tail - 8 * self._tail_rows)) & (not last)
        done = outlines[first_new:][~ghosts & ~unfinished]
        done = done[np.argsort(done[:, START], kind="stable")]
        done = join_pieces(done, self._grid.row_s, self._grid.bin_hz)
        keep_from = max(0, int(new[unfinished, ROW].min(initial=tail)) - self._tail_rows)
        findings = Findings(self._bursts(done), [], self._spurs(), self._haze(level if last else level[:keep_from]))
        if power[:: 1 + len(power) // 64].any():
            self._add_plateaus(findings, level, held_rows)

        self._held = np.concatenate([self._held[keep_from:], power[max(0, keep_from - held_rows) :]])
        still_in_view = boxes[:, ROW_END] >= keep_from
        still_in_view[first_new:] &= ~unfinished
        self._reported = boxes[still_in_view] - (keep_from, keep_from, 0, 0)
        self._reported_outlines = outlines[still_in_view]
        self._first_row += keep_from
        return findings

    def _haze(self, level: Floats) -> Haze | None:
        if self._center_hz is None:
            return None
        row_s = self._grid.row_s
        start_s = self._start_s + self._first_row * row_s
        haze = Haze.of(level, self._floor.without_spurs, self._grid, start_s, self._center_hz)
        # These were named with the last chunk, so their ghosts cannot be told from faint signals now.
        for row, row_end in self._reported[:, :2].tolist():
            if (row_end - max(row, 0)) * row_s > haze.tile_s:
                haze.hide(start_s + row * row_s, start_s + row_end * row_s)
        haze.earlier = self._wavered
        self._wavered = haze.remembered()
        return haze

    def _add_plateaus(self, findings: Findings, level: Floats, row: int) -> None:
        row_end, claimed = len(level), (level[:: 1 + len(level) // 64] < 0).mean(axis=0)
        for plateau in find_plateaus(self._floor):
            covered = claimed.take(range(plateau.low, plateau.high), mode="wrap").mean()
            # Under other bursts, a doubtful one's waveform would be theirs, and any one's level is a poor estimate.
            if covered < (0.15 if plateau.doubtful else 0.6):
                (burst,) = self._bursts(
                    np.array([(row, row_end, plateau.low, plateau.high, plateau.excess or 1, 0, 0)])
                )
                burst.continuous, burst.snr_db = True, plateau.excess and burst.snr_db
                (findings.doubtful if plateau.doubtful else findings.bursts).append(burst)

    def _bursts(self, outlines: Doubles) -> list[Burst]:
        grid, (start, end, low, high, excess, _, others) = self._grid, outlines.T
        offsets_hz = np.where(high - low < grid.bins, grid.offset_hz((low + high) / 2), 0.0)
        columns = (
            self._start_s + (self._first_row + start) * grid.row_s,
            (end - start) * grid.row_s,
            offsets_hz,
            (high - low) * grid.bin_hz,
            np.full(len(outlines), self._center_hz),
            10 * np.log10(excess),
            (others > 2) & ((end - start) * grid.row_s > _LONG_S),
        )
        return list(map(Burst, *(column.tolist() for column in columns)))

    def _spurs(self) -> list[Spur]:
        floor, grid = self._floor, self._grid
        bins = np.flatnonzero(floor.spurs)
        bins = bins[np.abs(bins - grid.bins // 2) > 1]  # the DC offset is subtracted instead
        equivalent_hz = floor.power[bins] / floor.without_spurs[bins] * grid.bin_hz
        return list(map(Spur, grid.offset_hz(bins + 0.5).tolist(), equivalent_hz.tolist()))
