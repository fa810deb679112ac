"""The one stage that rejects artefacts: a stronger signal's skirts, IQ image and alias, and the splatter of clipping.

Wherever it lies, a burst's artefact switches on and off with it. Where that cannot be seen, as with a continuous
signal or one that another tuning heard, the artefact is known by its place.
"""

from math import inf

import numpy as np

from skysift.core.arrays import Doubles, Floats, Ints, Mask
from skysift.core.bursts import Box
from skysift.detect.boxes import BIN, ROW, ROW_END, WIDTH
from skysift.detect.cell_sums import cell_sums
from skysift.dsp.jit import kernel

PARENT_RATIO = 10.0
_SKIRT_RATIO = 500.0  # OFDM sidelobes are about this far down
_SKIRT_BINS = 48
_LOOK_ROWS = 8
_BLUR_BINS = 3  # the window blurs an edge over two
_COPY_DB = 12.0  # an alias inside the usable band is some 20 dB down, and an IQ image 30
_OUTER = 0.25  # of the rate, from the centre: a sweep hears every frequency nearer than this in some tuning
_FILTER_REACH = 0.7  # of the rate, from the centre: beyond it nothing gets through
_RIPPLE_DB, _RIPPLE_REACH = 7.0, 0.2  # of a continuous signal's width
_OVERLOAD_DB = 27.0  # an 8-bit receiver's mixing products then reach the noise
_SKIRT_DB_A_WIDTH, _SKIRT_HZ, _IMAGE_SLACK_HZ = 20.0, 4e6, 2e6


@kernel
def _excess(level: Floats, box: Ints, row: int, row_end: int) -> float:
    """The mean level above the noise in the box's bins, over other rows."""
    total = cell_sums(level, row, row_end, box[BIN], box[WIDTH])[2]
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
def find_artefacts(level: Floats, boxes: Ints, excess: Doubles, density: Doubles, first_new: int) -> Mask:
    """Which of the boxes from `first_new` on are artefacts.

    `excess` is each box's signal over the floor, and `density` its power per bin.
    """
    loudest = np.full(len(level), -1)
    for index in range(len(boxes)):
        for row in range(max(boxes[index, ROW] - 1, 0), min(boxes[index, ROW_END] + 1, len(level))):
            if loudest[row] < 0 or density[index] > density[loudest[row]]:
                loudest[row] = index

    artefacts = np.zeros(len(boxes), np.bool_)
    for index in range(first_new, len(boxes)):
        box = boxes[index]
        rows = range(box[ROW], box[ROW_END])
        parent = index
        for row in rows:
            if density[loudest[row]] > density[parent]:
                parent = loudest[row]
        if density[parent] < PARENT_RATIO * density[index]:
            artefacts[index] = density[parent] > 2 * density[index] and _is_crumb(box, boxes[parent], level.shape[1])
            continue
        alone_rows, alone_excess = 0, 0.0
        for row in rows:
            if density[loudest[row]] < PARENT_RATIO * density[index] and alone_rows < 4 * _LOOK_ROWS:
                alone_rows += 1
                alone_excess += _excess(level, box, row, row + 1)
        on_alone = alone_rows >= min(3, len(rows)) and alone_excess > 0.5 * alone_rows * excess[index]
        artefacts[index] = not on_alone and (
            _is_splatter(box, boxes[parent], level.shape[1], density[parent] / density[index])
            or not _stops_while_parent_goes_on(level, box, boxes[parent], excess[index])
        )
    return artefacts[first_new:]


def is_copy_of(box: Box, source: Box, sample_rate_hz: float) -> bool:
    """Whether a box lies on the IQ image or the alias of another signal, which any tuning may have heard."""
    source_hz, width_hz = source.position_hz - (box.center_hz or 0), source.bandwidth_hz
    if abs(source_hz) - width_hz / 2 > _FILTER_REACH * sample_rate_hz or abs(source_hz - box.offset_hz) < width_hz / 2:
        return False
    if abs(box.offset_hz) + box.bandwidth_hz / 2 > sample_rate_hz / 2:
        return True  # it goes round the band's edge, so its place says little
    copies_hz = source_hz - sample_rate_hz, source_hz + sample_rate_hz, -source_hz
    is_there = any(abs(copy_hz - box.offset_hz) < (width_hz + box.bandwidth_hz) / 2 for copy_hz in copies_hz)
    # Towards the edge the filter lowers the noise as much as an alias, so that its SNR is the source's own.
    is_outer = abs(box.offset_hz) > _OUTER * sample_rate_hz and box.shared_hz(source) < 0
    return is_there and (is_outer or (box.snr_db or 0) < (source.snr_db or 0) - _COPY_DB)


def is_image_of(signal: tuple[int, int, float], source: tuple[int, int, float], bins: int) -> bool:
    """Whether one continuous signal is the IQ image of another. Each is its first and end bins, and its density."""
    (low, high, density), (source_low, source_high, source_density) = signal, source
    is_inside = bins + 1 - source_high - _BLUR_BINS <= low and high <= bins + 1 - source_low + _BLUR_BINS
    return is_inside and source_density > PARENT_RATIO * density


def is_ripple_of(box: Box, continuous: Box) -> bool:
    """Whether a box is one of the ups and downs of a continuous signal, under which the floor is that signal's own."""
    return (box.snr_db or 0) < _RIPPLE_DB and continuous.shared_hz(box) > -_RIPPLE_REACH * continuous.bandwidth_hz


def spoiled_bands(box: Box) -> list[tuple[float, float]]:
    """List the offsets and widths where a signal's artefacts may lie below the noise: its skirts, and its image."""
    if box.snr_db is None or box.snr_db > _OVERLOAD_DB:
        return [(0.0, inf)]
    skirts = box.offset_hz, box.bandwidth_hz * (1 + box.snr_db / _SKIRT_DB_A_WIDTH) + _SKIRT_HZ
    return [skirts, (-box.offset_hz, box.bandwidth_hz + _IMAGE_SLACK_HZ)] if box.snr_db > 0 else [skirts]
