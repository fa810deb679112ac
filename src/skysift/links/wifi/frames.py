"""Going from frame to frame through a box. Headers are read first, and only the frames that matter in full."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Doubles, Mask
from skysift.core.box_array import BoxArray
from skysift.dsp.bits import Bits, bytes_of, number_at
from skysift.dsp.jit import kernel
from skysift.links.wifi import dsss
from skysift.links.wifi.dsss import read_dsss
from skysift.links.wifi.frame_starts import (
    BARKER_CODE,
    PREAMBLE,
    PREAMBLE_LOOK,
    SHORTEST_DSSS_S,
    FrameStart,
    code_in,
    preamble_in,
)
from skysift.links.wifi.ofdm import read_ofdm
from skysift.links.wifi.preamble import USUAL_TRAINING_NATS
from skysift.links.wifi.standard import (
    FFT_SIZE,
    FULL_CLOCK_HZ,
    LONG_TRAINING,
    LONGEST_FRAME_BYTES,
    OCCUPIED,
    SHORT_TRAINING,
    SYMBOL,
)
from skysift.measure.ddc import Ddc, downconvert, mirror
from skysift.measure.iq_buffer import IqBuffer
from skysift.messages import wifi

IDENTIFYING_KINDS = np.isin(np.arange(256), (wifi.BEACON, wifi.PROBE_RESPONSE, wifi.ACTION))
"""By a frame's first byte."""
FILTER_SPAN = 10
_TRAINING = SHORT_TRAINING + LONG_TRAINING
_UNREAD = _TRAINING - 2 * FFT_SIZE - 6  # windows open early, since the start that is found is the echoes' mean
_OFDM_HEAD = _TRAINING + 3 * SYMBOL  # the header, and the first byte with some to spare at the lowest rate
_OFDM_HEAD_BITS = 32
_DSSS_HEAD, _DSSS_PAST_HEAD = 230 * dsss.SYMBOL, 130 * dsss.SYMBOL
_WINDOW = 1536
_PATIENCE = 3  # unreadable headers in a row, after which a box is too weak to be worth the search


class Frame(NamedTuple):
    box: int
    """The index of the box that it lies in."""
    content: bytes | None
    """Without its checksum, or None if that failed."""


@kernel
def _read(ddc: Ddc, frame_start: FrameStart, count: int, most_bits: int) -> tuple[int, Bits, Bits]:
    """The frame's length in samples, or 0 if its header is unsound; and two readings of its first `count` samples."""
    unread = _UNREAD if frame_start.sign == PREAMBLE else 0
    start_s = frame_start.start_s + unread / ddc.rate_hz
    samples = downconvert(ddc, start_s, frame_start.offset_hz, count - unread)
    if frame_start.mirrored:
        mirror(samples)
    if frame_start.sign == BARKER_CODE:
        return read_dsss(samples)
    symbol_count, bits = read_ofdm(samples, most_bits)
    return _TRAINING + (1 + symbol_count) * SYMBOL if symbol_count else 0, bits, bits[:0]


@kernel
def _next_frame_start(ddc: Ddc, last: FrameStart, from_s: float, end_s: float) -> FrameStart:
    """802.11b is sought just after a frame, or all the way after one of its own."""
    clock_hz, offset_hz, start_s = ddc.rate_hz, last.offset_hz, from_s
    found = FrameStart(0, from_s, offset_hz, last.mirrored)
    while not found.sign and (end_s - start_s) * clock_hz > PREAMBLE_LOOK:
        early_s = start_s - SYMBOL / clock_hz
        samples = downconvert(ddc, early_s, offset_hz, _WINDOW)
        found = preamble_in(samples, early_s, offset_hz, clock_hz, OCCUPIED, USUAL_TRAINING_NATS)
        likely = last.sign == BARKER_CODE or start_s < from_s + SHORTEST_DSSS_S
        if not found.sign and likely and clock_hz == FULL_CLOCK_HZ and end_s - start_s > SHORTEST_DSSS_S:
            found = code_in(samples, early_s, offset_hz)
        start_s += (_WINDOW - PREAMBLE_LOOK - SYMBOL) / clock_hz
    return found


@kernel
def _follow(ddc: Ddc, boxes: Doubles, kinds: Mask) -> list[tuple[int, FrameStart, int]]:
    """The box, opening and length of the frames of these kinds. A box is its first `FrameStart`, end and patience."""
    frames = []
    for index in range(len(boxes)):
        box, misses = boxes[index], 0
        frame_start = FrameStart(int(box[0]), box[1], box[2], box[3] > 0)
        while frame_start.sign:
            is_dsss = frame_start.sign == BARKER_CODE
            head = _read(ddc, frame_start, _DSSS_HEAD if is_dsss else _OFDM_HEAD, _OFDM_HEAD_BITS)
            for bits in head[1:]:
                if len(bits) >= 8 and kinds[number_at(bits, 0, 8)]:
                    frames.append((index, frame_start, head[0]))
                    break
            misses = 0 if head[0] else misses + 1
            if misses >= box[5]:
                break
            length = head[0] or (_DSSS_PAST_HEAD if is_dsss else _TRAINING + SYMBOL)
            frame_start = _next_frame_start(ddc, frame_start, frame_start.start_s + length / ddc.rate_hz, box[4])
    return frames


def read_frames(iq: IqBuffer, clock_hz: float, boxes: BoxArray, starts: Doubles, kinds: Mask) -> Iterator[Frame]:
    """Read the frames of these kinds, from each box's first `FrameStart` to its end."""
    ddc, rows = iq.ddc(clock_hz, OCCUPIED * clock_hz, FILTER_SPAN), boxes.rows
    limits = rows["start_s"] + rows["duration_s"], np.where(rows["continuous"], np.inf, _PATIENCE)
    for index, frame_start, length in _follow(ddc, np.column_stack([starts, *limits]), kinds):
        _, *readings = _read(ddc, frame_start, length + SYMBOL, 8 * LONGEST_FRAME_BYTES + 8)
        yield Frame(index, next(filter(None, (wifi.checked(bytes_of(bits)) for bits in readings)), None))
