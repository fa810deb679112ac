"""Boxes that a stronger signal made: its skirts, its IQ image, and the splatter of clipping.

Wherever it lies, a ghost gives itself away by switching on and off with its parent.
"""

import numpy as np

from skysift.core.arrays import Doubles, Floats, Ints, Mask
from skysift.detect.boxes import BIN, ROW, ROW_END, WIDTH, row_sums
from skysift.dsp.jit import kernel

PARENT_RATIO = 10.0
_SKIRT_RATIO = 500.0  # OFDM sidelobes are about this far down
_SKIRT_BINS = 48
_LOOK_ROWS = 8


@kernel
def _excess(level: Floats, box: Ints, row: int, row_end: int) -> float:
    """The mean level above the noise in the box's bins, over other rows."""
    total = 0.0
    for index in range(row, row_end):
        total += row_sums(level, index, box[BIN], box[WIDTH])[2]
    return float(total / ((row_end - row) * box[WIDTH]) - 1)


@kernel
def _gap(box: Ints, parent: Ints, bins: int) -> float:
    apart = (box[BIN] + box[WIDTH] / 2 - parent[BIN] - parent[WIDTH] / 2) % bins
    return float(min(apart, bins - apart) - (box[WIDTH] + parent[WIDTH]) / 2)


@kernel
def _stops_while_parent_goes_on(level: Floats, box: Ints, parent: Ints, excess: float) -> bool:
    # Skirts flicker, as symbol edges drift through the frames, so beside the parent it takes a longer look.
    look = _LOOK_ROWS * (10 if 2 * _gap(box, parent, level.shape[1]) < parent[WIDTH] else 1)
    before = max(0, parent[ROW] + 1, box[ROW] - 1 - look), box[ROW] - 1
    after = box[ROW_END] + 1, min(parent[ROW_END] - 1, box[ROW_END] + 1 + look)
    sides = quiet_sides = 0
    for row, row_end in (before, after):
        if row_end - row >= 3:
            sides += 1
            quiet_sides += _excess(level, box, row, row_end) < 0.15 * excess + 0.7 / np.sqrt(
                (row_end - row) * box[WIDTH]
            )
    return sides > 0 and quiet_sides == sides


@kernel
def _is_crumb(box: Ints, parent: Ints, bins: int) -> bool:
    """Whether it is a speck on the parent's rim."""
    within = box[ROW] >= parent[ROW] - 1 and box[ROW_END] <= parent[ROW_END] + 1
    return bool(
        within
        and box[ROW_END] - box[ROW] < _LOOK_ROWS
        and 3 * box[WIDTH] < parent[WIDTH]
        and _gap(box, parent, bins) < 4
    )


@kernel
def _is_splatter(box: Ints, parent: Ints, bins: int, ratio: float) -> bool:
    """The jump from one symbol to the next spreads a moment's power wide, and most beside the parent."""
    gap, rows = _gap(box, parent, bins), box[ROW_END] - box[ROW]
    reach = _SKIRT_BINS if ratio > _SKIRT_RATIO else 3
    in_skirt = 3 * box[WIDTH] < parent[WIDTH] and gap < reach
    return bool(rows == 1 or (gap < parent[WIDTH] and rows < _LOOK_ROWS) or in_skirt)


@kernel
def find_ghosts(level: Floats, boxes: Ints, excess: Doubles, density: Doubles, first_new: int) -> Mask:
    """Which of the boxes from `first_new` on are ghosts.

    `excess` is each box's signal over the floor, and `density` its power per bin.
    """
    loudest = np.full(len(level), -1)
    for index in range(len(boxes)):
        for row in range(max(boxes[index, ROW] - 1, 0), min(boxes[index, ROW_END] + 1, len(level))):
            if loudest[row] < 0 or density[index] > density[loudest[row]]:
                loudest[row] = index

    ghosts = np.zeros(len(boxes), np.bool_)
    for index in range(first_new, len(boxes)):
        box = boxes[index]
        rows = range(box[ROW], box[ROW_END])
        parent = index
        for row in rows:
            if density[loudest[row]] > density[parent]:
                parent = loudest[row]
        if density[parent] < PARENT_RATIO * density[index]:
            ghosts[index] = density[parent] > 2 * density[index] and _is_crumb(box, boxes[parent], level.shape[1])
            continue
        alone_rows, alone_excess = 0, 0.0
        for row in rows:
            if density[loudest[row]] < PARENT_RATIO * density[index] and alone_rows < 4 * _LOOK_ROWS:
                alone_rows += 1
                alone_excess += _excess(level, box, row, row + 1)
        on_alone = alone_rows >= min(3, len(rows)) and alone_excess > 0.5 * alone_rows * excess[index]
        ghosts[index] = not on_alone and (
            _is_splatter(box, boxes[parent], level.shape[1], density[parent] / density[index])
            or not _stops_while_parent_goes_on(level, box, boxes[parent], excess[index])
        )
    return ghosts[first_new:]
