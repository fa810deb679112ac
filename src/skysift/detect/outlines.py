"""A box's edges to a fraction of a cell."""

import numpy as np

from skysift.core.arrays import Doubles, Floats, Ints
from skysift.detect.cell_sums import cell_sums
from skysift.dsp.jit import kernel, lean_kernel

START, END, LOW, HIGH, EXCESS, DENSITY, OTHERS = range(7)
"""The columns of an array of outlines: edges in rows and bins; the signal over the floor; its power per bin; and
all the power in the box over its own."""

_ROWS_SAMPLED = 32


@lean_kernel
def _inset(excess: Doubles, outside: int, inwards: int) -> float:
    """How far inside the box a sharp edge would hold the same energy. `excess` has a cell outside each end."""
    inner = 1e-9
    if len(excess) >= 10:
        for depth in range(3, 6):
            inner += excess[outside + inwards * depth] / 3
    else:
        for index in range(1, len(excess) - 1):
            inner = max(inner, excess[index])
    count, lit = min(3, len(excess) // 2), 0.0
    for depth in range(count):
        lit += min(max(excess[outside + inwards * depth] / inner, 0.0), 1.0)
    return count - 1 - lit


@kernel
def outline(level: Floats, floor: Floats, boxes: Ints, signals: Doubles) -> Doubles:
    """Measure each box's edges and levels. Gives a row of the columns above for each."""
    bins = level.shape[1]
    outlines = np.empty((len(boxes), 7))
    for index in range(len(boxes)):
        row, row_end, first_bin, width = boxes[index]
        by_row = np.zeros(row_end - row + 2)
        for at in range(max(row - 1, 0), min(row_end + 1, len(level))):
            by_row[at - row + 1] = cell_sums(level, at, at + 1, first_bin, width)[2] / width - 1
        by_bin, noise = np.zeros(width + 2), 0.0
        sampled = range(row, row_end, 1 + (row_end - row) // _ROWS_SAMPLED)
        for k in range(width + 2):
            wrapped, total = np.uint64((first_bin - 1 + k) & (bins - 1)), np.float32(0)
            for at in sampled:
                total += abs(level[np.uint64(at), wrapped])
            by_bin[k] = total - len(sampled)
            noise += floor[wrapped] / (width + 2)
        start, end = row + _inset(by_row, 0, 1), row_end - _inset(by_row, -1, -1)
        low, high = first_bin + _inset(by_bin, 0, 1), first_bin + width - _inset(by_bin, -1, -1)
        end, high = max(end, start + 0.5), min(max(high, low + 1), low + bins)
        # Stronger bursts may have crossed the box, or its own cells may be only the peaks among claimed ones.
        excess = max(min(signals[index] - 1, by_row[1:-1].mean()), 0.05)
        excess *= max(1.0, (row_end - row) * width / ((end - start) * (high - low)))
        start, end, others = max(start, 0.0), min(end, float(len(level))), (by_row[1:-1].mean() + 1) / signals[index]
        outlines[index] = (start, end, low, high, excess, excess * noise, others)
    return outlines
