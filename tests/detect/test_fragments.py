"""The boxes that one burst fell into are joined, and those of its neighbours are not."""

import numpy as np
import pytest

from skysift.core.box_array import BoxArray
from skysift.core.bursts import Box
from skysift.detect.fragments import DROPPED, LABEL_FIELDS, UNNAMED, guess_wholes, join_outlines, merge_fragments
from skysift.detect.outlines import DENSITY, END, EXCESS, HIGH, LOW, START

ROW_S, BIN_HZ, RATE_HZ = 10e-6, 100e3, 40e6
COLUMNS = [START, END, LOW, HIGH, DENSITY, EXCESS]


def are_joined(*outlines):
    """Each is its first and last row, its lowest and highest bin, and its level."""
    rows = np.zeros((len(outlines), max(COLUMNS) + 1))
    rows[:, COLUMNS] = [(*outline, outline[-1]) for outline in outlines]
    return len(join_outlines(rows, ROW_S, BIN_HZ)) == 1


def box(start_ms, duration_ms, offset_mhz, width_mhz, snr_db=10.0):
    return Box(start_ms * 1e-3, duration_ms * 1e-3, offset_mhz * 1e6, width_mhz * 1e6, None, snr_db)


@pytest.mark.parametrize(
    ("other", "expected"),
    [((4, 96, 65, 90, 8), True), ((8, 100, 65, 90, 8), False), ((0, 100, 85, 110, 8), False)],
    ids=["beyond a notch", "starts later", "too far off"],
)
def test_lobes_are_joined_and_neighbours_are_not(other, expected):
    assert are_joined((0, 100, 0, 40, 10), other) == expected


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ((102, 200, 25, 90, 7), True),
        ((104, 200, 0, 90, 10), False),
        ((102, 110, 0, 90, 10), False),
        ((102, 200, 45, 90, 10), False),
        ((102, 200, 0, 90, 5), False),
    ],
    ids=["a little faded", "after a pause", "an acknowledgement", "half as wide", "half as strong"],
)
def test_a_burst_resumes_after_a_dropout(other, expected):
    assert are_joined((0, 100, 0, 90, 10), other) == expected


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        (box(0, 0.5, 0, 0.4), box(1.5, 0.5, 0, 0.4), True),
        (box(0, 0.5, 0, 0.4), box(1.9, 0.5, 0, 0.4), False),
        (box(0, 0.5, 0, 0.6), box(1.5, 0.5, 0, 0.6), False),
        (box(0, 1.5, 0, 0.8), box(1.7, 1.5, 0, 0.8), False),
        (box(0, 1, 0, 1.0), box(1.3, 1, 0.1, 1.0, 2), True),
        (box(0, 1, 0, 1.0), box(1.3, 1, 0.3, 1.0), False),
        (box(0, 1, 0, 1.0), box(1.3, 1, 0, 1.0, -2), False),
    ],
    ids=["slivers", "slivers far apart", "too wide for slivers", "two packets", "a fade", "another channel", "a skirt"],
)
def test_which_narrow_boxes_make_a_chain(one, other, expected):
    assert guess_wholes(BoxArray.of([one, other]), RATE_HZ)[1] == [[0, 1]] * expected


@pytest.mark.parametrize(
    ("piece", "link", "expected"),
    [
        (box(2.2, 1, 4.2, 3, 13), UNNAMED, True),
        (box(2.4, 1, 4, 3), UNNAMED, False),
        (box(1.5, 1, 4, 3, 15), UNNAMED, False),
        (box(1.5, 1, 5, 3), UNNAMED, False),
        (box(3, 1, 0, 8, 5), 1, True),
        (box(3, 1, 0, 8, 3), 1, False),
    ],
    ids=["a peak", "outlasts it", "louder", "outside its channel", "its second half", "another sender"],
)
def test_a_named_burst_takes_in_only_its_own_fragments(piece, link, expected):
    labels = np.array([(1, 9e6, 72e-6, True, False), (link, 9e6, 72e-6, link != UNNAMED, False)], LABEL_FIELDS)
    merge_fragments(BoxArray.of([box(1, 2, 0, 9), piece]).rows, labels, RATE_HZ)
    assert (labels["link"][1] == DROPPED) == expected
