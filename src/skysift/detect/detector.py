"""Turns a spectrogram, a chunk at a time, into bursts."""

from dataclasses import dataclass

import numpy as np

from skysift.core.arrays import Doubles, Floats, Ints, aligned_empty
from skysift.core.box_array import BOX_FIELDS, BoxArray, Origin
from skysift.detect.artefacts import find_artefacts
from skysift.detect.boxes import LOWEST_LEVEL, ROW, ROW_END, Noise, claim, find_boxes, normalise
from skysift.detect.continuous import PLAIN_EXCESS, ContinuousSignal, find_continuous_signals
from skysift.detect.floor import NoiseFloor, QuietLevels, Spur
from skysift.detect.fragments import join_outlines, with_their_fragments
from skysift.detect.outlines import DENSITY, EXCESS, START, outline
from skysift.detect.residual import ResidualPower
from skysift.detect.spectrogram import Grid

LONGEST_BURST_S = 12e-3
"""The longest video bursts last 10 ms. Anything longer may be reported in pieces."""
_LONG_S = 0.6e-3  # a shorter box leaves too few symbols between the bursts that cross it
_CROSSED_POWER_RATIO = 2.0  # of all the power in a box to its own
_RIPPLE_LEVEL = 5.0  # a fading signal rises so far above its own floor
_ROWS_SAMPLED = 64  # give the share of a bin that boxes cover to about 6%
# Under other bursts, a doubtful signal's waveform would be theirs, and any signal's level is a poor estimate.
_MOST_COVERED = {True: 0.15, False: 0.6}
_UNFINISHED_FRAMES = 64  # a box that ends this near the last row may go on


@dataclass(frozen=True)
class DetectedBoxes:
    """What one chunk holds."""

    boxes: BoxArray
    doubtful: BoxArray
    """Stretches of spectrum that are either noise or a signal that never pauses."""
    spurs: list[Spur]
    floor: Floats
    residual: ResidualPower | None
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
        self._level = aligned_empty((self.most_held_rows + chunk_rows, grid.bins), np.float32)
        self._first_row = 0
        self._shaped_by: Floats | None = None
        """The floor that the spurs and continuous signals were found in."""
        self._spurs: list[Spur] = []
        self._continuous_signals: list[ContinuousSignal] = []
        self._wavered: dict[int, Floats] = {}
        self._held = np.empty((0, grid.bins), np.float32)
        self._reported: Ints = np.empty((0, 4), np.int64)
        self._reported_outlines: Doubles = np.empty((0, 7))

    def detect(self, power: Floats, quiet: QuietLevels, *, last: bool) -> DetectedBoxes:
        """Take the next rows, and return the bursts that are now complete, in order of their start."""
        floor, held_rows = self._floor, len(self._held)
        # A short last chunk says less about the floor than what is already known.
        if len(power) and (2 * len(power) >= self._chunk_rows or not floor.frames.any()):
            floor.learn(power, quiet)
        if floor.power is not self._shaped_by:
            self._shaped_by, self._spurs = floor.power, floor.list_spurs()
            self._continuous_signals = find_continuous_signals(floor, self._grid.bin_hz)
        level = self._level[: held_rows + len(power)]
        normalise(self._held, floor.power, floor.without_spurs, level[:held_rows])
        normalise(power, floor.power, floor.without_spurs, level[held_rows:])
        for box in self._reported.tolist():
            claim(level, *box)

        new, signals = find_boxes(level, self._grid, Noise(self._grid.frames_per_row, floor.frames, floor.spurs))
        boxes = np.concatenate([self._reported, new])
        outlines = np.concatenate([self._reported_outlines, outline(level, floor.without_spurs, new, signals)])
        first_new = len(self._reported)
        artefacts = find_artefacts(level, boxes, outlines[:, EXCESS].copy(), outlines[:, DENSITY].copy(), first_new)

        tail = len(level) - self._tail_rows
        unfinished = with_their_fragments(new, new[:, ROW_END] > tail, self._grid)
        unfinished &= new[:, ROW] > len(level) - self.most_held_rows + self._tail_rows
        # A long artefact is settled now, while its parent is in view.
        unfinished &= (~artefacts | (new[:, ROW] > tail - 8 * self._tail_rows)) & (not last)
        done = outlines[first_new:][~artefacts & ~unfinished]
        done = done[np.argsort(done[:, START], kind="stable")]
        done = join_outlines(done, self._grid.row_s, self._grid.bin_hz)
        keep_from = max(0, int(new[unfinished, ROW].min(initial=tail)) - self._tail_rows)
        continuous = self._continuous(level, held_rows)
        is_doubtful = continuous.rows["origin"] == Origin.DOUBTFUL
        findings = DetectedBoxes(
            self._boxes(done) + continuous.select(~is_doubtful),
            continuous.select(is_doubtful),
            self._spurs,
            floor.without_spurs,
            self._residual(level if last else level[:keep_from]),
        )

        self._held = np.concatenate([self._held[keep_from:], power[max(0, keep_from - held_rows) :]])
        still_in_view = boxes[:, ROW_END] >= keep_from
        still_in_view[first_new:] &= ~unfinished
        self._reported = boxes[still_in_view] - (keep_from, keep_from, 0, 0)
        self._reported_outlines = outlines[still_in_view]
        self._first_row += keep_from
        return findings

    def _residual(self, level: Floats) -> ResidualPower | None:
        if self._center_hz is None:
            return None
        row_s = self._grid.row_s
        start_s = self._start_s + self._first_row * row_s
        residual = ResidualPower.of(level, self._floor.without_spurs, self._grid, start_s, self._center_hz)
        # These were named with the last chunk, so their artefacts cannot be told from faint signals now.
        for row, row_end in self._reported[:, :2].tolist():
            if (row_end - max(row, 0)) * row_s > residual.tile_s:
                residual.hide(start_s + row * row_s, start_s + row_end * row_s)
        residual.earlier = self._wavered
        self._wavered = residual.remembered()
        return residual

    def _continuous(self, level: Floats, row: int) -> BoxArray:
        sampled = level[:: 1 + len(level) // _ROWS_SAMPLED]
        is_silent = row == len(level) or not (np.abs(sampled) > LOWEST_LEVEL).any()
        claimed, found = (sampled < -_RIPPLE_LEVEL).sum(axis=0) / max(1, len(sampled)), []
        for signal in [] if is_silent else self._continuous_signals:
            may_be_noise = signal.doubtful and (signal.excess or 0) <= PLAIN_EXCESS
            if claimed.take(range(signal.low, signal.high), mode="wrap").mean() < _MOST_COVERED[may_be_noise]:
                found.append(signal)
        outlines = [(row, len(level), one.low, one.high, one.excess or np.nan, 0, 0) for one in found]
        boxes = self._boxes(np.array(outlines).reshape(-1, 7))
        boxes.rows["continuous"] = True
        boxes.rows["origin"] = [Origin.DOUBTFUL if one.doubtful else Origin.FITTED for one in found]
        return boxes

    def _boxes(self, outlines: Doubles) -> BoxArray:
        grid, (start, end, low, high, excess, _, others) = self._grid, outlines.T
        rows = np.zeros(len(outlines), BOX_FIELDS)
        rows["start_s"] = self._start_s + (self._first_row + start) * grid.row_s
        rows["duration_s"] = (end - start) * grid.row_s
        rows["offset_hz"] = np.where(high - low < grid.bins, grid.offset_hz((low + high) / 2), 0.0)
        rows["bandwidth_hz"] = (high - low) * grid.bin_hz
        rows["snr_db"] = 10 * np.log10(excess)
        rows["crossed"] = (others > _CROSSED_POWER_RATIO) & (rows["duration_s"] > _LONG_S)
        return BoxArray(rows, self._center_hz)
