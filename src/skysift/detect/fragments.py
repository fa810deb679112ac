"""The one stage that joins fragments: the several boxes that fading, or a crossing signal, made of one burst.

Plain cases are joined as soon as they are boxed. Unnamed boxes then give guesses at a whole for the links to test.
Last, a named burst takes in the boxes that fit its link's channel.
"""

import math
from dataclasses import replace

import numpy as np

from skysift.core.arrays import Array, Doubles, Ints, Mask
from skysift.core.box_array import BoxArray, Origin
from skysift.core.bursts import Box
from skysift.detect.artefacts import PARENT_RATIO
from skysift.detect.boxes import BIN, ROW, ROW_END, WIDTH
from skysift.detect.outlines import DENSITY, END, EXCESS, HIGH, LOW, START
from skysift.detect.spectrogram import Grid
from skysift.dsp.jit import kernel

LABEL_FIELDS = np.dtype(
    [("link", np.int64), ("channel_hz", float), ("symbol_s", float), ("is_drone", bool), ("has_identity", bool)],
    align=True,
)
"""What merging needs to know of a box's name. The link is a number above `UNNAMED`."""
DROPPED, UNNAMED = -1, 0
PAUSE_S = 0.42e-3
"""The longest fade within a narrow packet. The shortest pause between two packets of a listed hopper is 0.49 ms."""

_FADING_WIDTHS_HZ = (4e6, 21e6)  # wide enough for a notch, yet one channel
_LOBE_SLACK = 0.05  # of their length, between two lobes' edges; tuned: test_lobes_are_joined_and_neighbours_are_not
_LOBES_FILL = 0.65  # of their joint width; tuned: test_lobes_are_joined_and_neighbours_are_not
_DROPOUT_S = 30e-6  # two rows of the spectrogram
_SHORTEST_RESUMED_S = 4 * _DROPOUT_S  # longer than a symbol
_RESUMED_SHARE = 0.6  # of the width and of the level; tuned: test_a_burst_resumes_after_a_dropout
_CHANNEL_SLACK = 1.15  # for a box's skirts; tuned: test_a_named_burst_takes_in_only_its_own_fragments
_SLACK_S = 40e-6  # two edges, each good to a row
_SYMBOL_S = 75e-6  # the longest reference symbol
_SAME_SENDER_DB = 6.0  # between two pieces of one burst; tuned: test_a_named_burst_takes_in_only_its_own_fragments
_LEAD_IN_S = 0.25e-3  # some video bursts open with a tone of up to 0.16 ms
_LOUDEST_FRAGMENT_DB = 4.0  # a peak of multipath; tuned: test_a_named_burst_takes_in_only_its_own_fragments
_WITHIN = 0.7  # of a fragment's duration; tuned: test_a_named_burst_takes_in_only_its_own_fragments
_WRAPPED = 0.65  # of the sample rate: two boxes so far apart are neighbours across the band's edge

_WIDEST_PART_HZ, _WIDEST_CHAIN_HZ = 1.5e6, 0.9e6  # the widest chirps are 812.5 kHz, and their boxes wider
_CHAIN_GROWTH = 1.2  # over the widest box in it; tuned: test_which_narrow_boxes_make_a_chain
_SHORTEST_CHAIN_S = 1.2e-3  # under the shortest packet of chirps
_PAUSE_BETWEEN_LONG_S = PAUSE_S / 4  # either box could be a whole packet, so keep well under a hopper's pause
_SLIVER_PAUSE_S, _WIDEST_SLIVER_HZ = 1.2e-3, 0.46e6  # tuned: test_which_narrow_boxes_make_a_chain
_SKIRT_DB = 10.0  # a box so far under a chain is its skirt; tuned: test_which_narrow_boxes_make_a_chain
_MOST_OPEN_CHAINS = 16  # bounds the work in a band full of narrow boxes

_TWO_CHANNELS_HZ = (14e6, 42e6)  # from two faded 9 MHz channels to two of 20 MHz
_SIDE_HZ = 9.2e6  # the narrowest video channel, with a box's margin
_SHORTEST_SPLIT_S, _TAIL_S = 1e-3, 2.5e-3  # enough symbols for a proof


@kernel
def _are_lobes(one: Doubles, other: Doubles, bin_hz: float) -> bool:
    """Whether they start and end together on either side of a multipath notch."""
    slack = 1.0 + _LOBE_SLACK * (one[END] - one[START])
    united = max(one[HIGH], other[HIGH]) - min(one[LOW], other[LOW])
    return bool(
        abs(other[START] - one[START]) < slack
        and abs(other[END] - one[END]) < slack
        and _FADING_WIDTHS_HZ[0] < united * bin_hz < _FADING_WIDTHS_HZ[1]
        and _LOBES_FILL * united < one[HIGH] - one[LOW] + other[HIGH] - other[LOW]
        and 1 / PARENT_RATIO < other[DENSITY] / one[DENSITY] < PARENT_RATIO
    )


@kernel
def _resumes(one: Doubles, other: Doubles, row_s: float) -> bool:
    """Whether `other` carries on after a dropout. A chirp-like symbol vanishes while it crosses a notch."""
    united = max(one[HIGH], other[HIGH]) - min(one[LOW], other[LOW])
    return bool(
        abs(other[START] - one[END]) * row_s < _DROPOUT_S
        and min(one[END] - one[START], other[END] - other[START]) * row_s > _SHORTEST_RESUMED_S
        and min(one[HIGH], other[HIGH]) - max(one[LOW], other[LOW]) > _RESUMED_SHARE * united
        and _RESUMED_SHARE < other[DENSITY] / one[DENSITY] < 1 / _RESUMED_SHARE
    )


@kernel
def join_outlines(outlines: Doubles, row_s: float, bin_hz: float) -> Doubles:
    """Merge the boxes that multipath has split. Takes and gives outlines in order of START."""
    count = 0
    for index in range(len(outlines)):
        one, later = outlines[index], index + 1
        while one[EXCESS] > 0 and later < len(outlines) and outlines[later, START] < one[END] + _DROPOUT_S / row_s:
            other = outlines[later]
            if other[EXCESS] > 0 and (_are_lobes(one, other, bin_hz) or _resumes(one, other, row_s)):
                areas = (
                    (one[END] - one[START]) * (one[HIGH] - one[LOW]),
                    (other[END] - other[START]) * (other[HIGH] - other[LOW]),
                )
                one[END], one[LOW], one[HIGH] = (
                    max(one[END], other[END]),
                    min(one[LOW], other[LOW]),
                    max(one[HIGH], other[HIGH]),
                )
                area = max((one[END] - one[START]) * (one[HIGH] - one[LOW]), areas[0] + areas[1])
                for column in (EXCESS, DENSITY):
                    one[column] = (one[column] * areas[0] + other[column] * areas[1]) / area
                other[EXCESS] = 0
            later += 1
        if one[EXCESS] > 0:
            for column in range(len(one)):
                outlines[count, column] = one[column]
            count += 1
    return outlines[:count]


def with_their_fragments(boxes: Ints, chosen: Mask, grid: Grid) -> Mask:
    """Add to a choice of boxes those that could be other parts of the same wide bursts."""
    if not chosen.any():
        return chosen
    wide = boxes[chosen & (boxes[:, WIDTH] * grid.bin_hz > _FADING_WIDTHS_HZ[0])].T[:, :, None]
    middles = boxes[:, BIN] + boxes[:, WIDTH] / 2 - wide[BIN] - wide[WIDTH] / 2
    is_beside = np.abs((middles + grid.bins / 2) % grid.bins - grid.bins / 2) < wide[WIDTH]
    grown: Mask = chosen | (is_beside & (boxes[:, ROW_END] > wide[ROW] - _SYMBOL_S / grid.row_s)).any(axis=0)
    return grown


def _longest_pause_s(one: Box, later: Box) -> float:
    """Where a spur or the filter's slope hides part of a slow chirp, each symbol leaves one narrow box."""
    if min(one.duration_s, later.duration_s) > _SHORTEST_CHAIN_S:
        return _PAUSE_BETWEEN_LONG_S
    return _SLIVER_PAUSE_S if max(one.bandwidth_hz, later.bandwidth_hz) < _WIDEST_SLIVER_HZ else PAUSE_S


class _Chain:
    """Boxes that follow one another in a channel. A slow chirp leaves one in each bin that it passes."""

    def __init__(self, index: int, box: Box) -> None:
        self.parts, self.whole, self._last = [index], replace(box), box

    def takes(self, index: int, box: Box) -> bool:
        """Add a box if it carries the chain on, and say whether it does."""
        whole = self.whole
        if box.start_s - whole.end_s > _longest_pause_s(self._last, box) or box.continuous != whole.continuous:
            return False
        low_hz = min(one.offset_hz - one.bandwidth_hz / 2 for one in (whole, box))
        high_hz = max(one.offset_hz + one.bandwidth_hz / 2 for one in (whole, box))
        widest_hz = max(_WIDEST_CHAIN_HZ, _CHAIN_GROWTH * max(whole.bandwidth_hz, box.bandwidth_hz))
        if high_hz - low_hz > widest_hz or (box.snr_db or 0) < (whole.snr_db or 0) - _SKIRT_DB:
            return False
        self.parts.append(index)
        self._last, whole.duration_s = box, max(whole.end_s, box.end_s) - whole.start_s
        whole.offset_hz, whole.bandwidth_hz = (low_hz + high_hz) / 2, high_hz - low_hz
        whole.snr_db = max(whole.snr_db or 0, box.snr_db or 0)
        return True


def _chains(boxes: list[Box]) -> list[_Chain]:
    chains: list[_Chain] = []
    growing: list[_Chain] = []
    for index, box in sorted(enumerate(boxes), key=lambda pair: pair[1].start_s):
        if box.bandwidth_hz < _WIDEST_PART_HZ:
            growing = [one for one in growing[-_MOST_OPEN_CHAINS:] if box.start_s - one.whole.end_s < _SLIVER_PAUSE_S]
            if not any(chain.takes(index, box) for chain in growing):
                chains.append(_Chain(index, box))
                growing.append(chains[-1])
    return [chain for chain in chains if len(chain.parts) > 1 and chain.whole.duration_s > _SHORTEST_CHAIN_S]


def _sides(box: Box, sample_rate_hz: float) -> list[Box]:
    """Give each end of a box that may hold two links. Either link may have started it, or ended it."""
    is_over_wide = _TWO_CHANNELS_HZ[0] < box.bandwidth_hz < _TWO_CHANNELS_HZ[1] and box.duration_s > _SHORTEST_SPLIT_S
    if not is_over_wide or box.snr_db is None or box.crossed:  # or its edges are not its own
        return []
    apart_hz, tail_s = (box.bandwidth_hz - _SIDE_HZ) / 2, min(_TAIL_S, box.duration_s / 2)
    offsets_hz = (math.remainder(box.offset_hz + side * apart_hz, sample_rate_hz) for side in (-1, 1))
    sides = [replace(box, offset_hz=offset_hz, bandwidth_hz=_SIDE_HZ) for offset_hz in offsets_hz]
    return sides + [replace(side, start_s=box.end_s - tail_s, duration_s=tail_s) for side in sides]


def guess_wholes(boxes: BoxArray, sample_rate_hz: float) -> tuple[BoxArray, list[list[int]]]:
    """Guess at the bursts that unnamed boxes were made from. Returns the guesses, and the boxes behind each."""
    listed = list(boxes)
    chains = _chains(listed)
    sides = [(side, [index]) for index, box in enumerate(listed) for side in _sides(box, sample_rate_hz)]
    guesses = BoxArray.of((chain.whole for chain in chains), Origin.CHAIN)
    guesses += BoxArray.of((side for side, _ in sides), Origin.SIDE)
    return guesses, [chain.parts for chain in chains] + [parts for _, parts in sides]


@kernel
def _abut(one: Array, other: Array, symbol_s: float) -> bool:
    """Whether one begins where the other ends, but for a symbol that is a chirp and vanishes in a notch."""
    end_s = min(one["start_s"] + one["duration_s"], other["start_s"] + other["duration_s"])
    return bool(abs(max(one["start_s"], other["start_s"]) - end_s) < symbol_s)


@kernel
def _are_alike(piece: Array, whole: Array) -> bool:
    is_as_loud = abs(piece["snr_db"] - whole["snr_db"]) < _SAME_SENDER_DB
    return bool(is_as_loud and 2 * piece["bandwidth_hz"] > whole["bandwidth_hz"])


@kernel
def _is_fragment(piece: Array, whole: Array, is_named: bool, label: Array) -> bool:
    """Whether a box that fits in a burst's channel is also timed like a part of it."""
    piece_end_s, whole_end_s = piece["start_s"] + piece["duration_s"], whole["start_s"] + whole["duration_s"]
    if whole["continuous"] or piece["continuous"]:
        return bool(whole["continuous"] and piece["continuous"])
    within = min(piece_end_s, whole_end_s) - max(piece["start_s"], whole["start_s"]) > _WITHIN * piece["duration_s"]
    abuts = _abut(piece, whole, float(label["symbol_s"]))
    if is_named:
        return bool(within or (abuts and _are_alike(piece, whole)))
    leads_in = piece["duration_s"] < _LEAD_IN_S and (abuts or piece["start_s"] < whole["start_s"])
    together = max(abs(piece["start_s"] - whole["start_s"]), abs(piece_end_s - whole_end_s)) < _SLACK_S
    quiet = together or not piece["snr_db"] >= whole["snr_db"] + _LOUDEST_FRAGMENT_DB
    return bool((within and quiet) or (leads_in and label["is_drone"]))


@kernel
def merge_fragments(boxes: Array, labels: Array, sample_rate_hz: float) -> None:
    """Drop the boxes that are fragments of a larger, named burst, and widen that burst to hold them."""
    areas = boxes["duration_s"] * boxes["bandwidth_hz"]
    for index in np.argsort(areas):
        piece, its = boxes[index], labels[index]
        is_named = its["link"] > UNNAMED
        may_merge = its["is_drone"] if is_named else its["link"] == UNNAMED and piece["origin"] == Origin.FITTED
        if not may_merge or its["has_identity"] or piece["origin"] == Origin.DOUBTFUL:
            continue
        for other in range(len(boxes)):
            whole, label = boxes[other], labels[other]
            after_s = piece["start_s"] - whole["start_s"]
            if not -piece["duration_s"] - _SYMBOL_S < after_s < whole["duration_s"] + _SYMBOL_S:
                continue
            if label["link"] <= UNNAMED or (is_named and label["link"] != its["link"]):
                continue
            is_smaller = areas[other] < areas[index] and not (is_named and label["has_identity"])
            if other == index or is_smaller or whole["origin"] == Origin.DOUBTFUL:
                continue
            apart_hz = piece["offset_hz"] - whole["offset_hz"]
            apart_hz -= np.sign(apart_hz) * sample_rate_hz * (abs(apart_hz) > _WRAPPED * sample_rate_hz)
            low_hz = min(-whole["bandwidth_hz"] / 2, apart_hz - piece["bandwidth_hz"] / 2)
            high_hz = max(whole["bandwidth_hz"] / 2, apart_hz + piece["bandwidth_hz"] / 2)
            fits = high_hz - low_hz < _CHANNEL_SLACK * max(label["channel_hz"], whole["bandwidth_hz"])
            if fits and _is_fragment(piece, whole, is_named, label):
                middle_hz = whole["offset_hz"] + (low_hz + high_hz) / 2
                whole["offset_hz"] = (middle_hz + sample_rate_hz / 2) % sample_rate_hz - sample_rate_hz / 2
                whole["bandwidth_hz"], its["link"] = min(high_hz - low_hz, sample_rate_hz), DROPPED
                if is_named and not label["has_identity"] and _are_alike(piece, whole):
                    whole["duration_s"] = max(whole["duration_s"], after_s + piece["duration_s"]) - min(after_s, 0)
                    whole["start_s"] += min(after_s, 0)
                break
