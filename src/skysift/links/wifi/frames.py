"""Going from frame to frame through a box. Headers are read first, and only the frames that matter in full."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Doubles, Mask
from skysift.core.bursts import Burst
from skysift.dsp.bits import Bits, bytes_of, number_at
from skysift.dsp.jit import kernel
from skysift.links.wifi import dsss
from skysift.links.wifi.dsss import read_dsss
from skysift.links.wifi.ofdm import read_ofdm
from skysift.links.wifi.openings import (
    BARKER_CODE,
    PREAMBLE,
    PREAMBLE_LOOK,
    SHORTEST_DSSS_S,
    Opening,
    code_in,
    opening_in,
)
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
from skysift.measure.air import Air
from skysift.measure.receiver import Receiver, mirror, receive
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
_SAME_FRAME_S = 5e-6


class Frame(NamedTuple):
    burst: Burst
    content: bytes | None
    """Without its checksum, or None if that failed."""


@kernel
def _read(receiver: Receiver, opening: Opening, count: int, most_bits: int) -> tuple[int, Bits, Bits]:
    """The frame's length in samples, or 0 if its header is unsound; and two readings of its first `count` samples."""
    unread = _UNREAD if opening.sign == PREAMBLE else 0
    start_s = opening.start_s + unread / receiver.rate_hz
    samples = receive(receiver, start_s, opening.offset_hz, count - unread)
    if opening.mirrored:
        mirror(samples)
    if opening.sign == BARKER_CODE:
        return read_dsss(samples)
    symbol_count, bits = read_ofdm(samples, most_bits)
    return _TRAINING + (1 + symbol_count) * SYMBOL if symbol_count else 0, bits, bits[:0]


@kernel
def _next_opening(receiver: Receiver, last: Opening, from_s: float, end_s: float) -> Opening:
    """802.11b is sought just after a frame, or all the way after one of its own."""
    clock_hz, offset_hz, start_s = receiver.rate_hz, last.offset_hz, from_s
    found = Opening(0, from_s, offset_hz, last.mirrored)
    while not found.sign and (end_s - start_s) * clock_hz > PREAMBLE_LOOK:
        early_s = start_s - SYMBOL / clock_hz
        samples = receive(receiver, early_s, offset_hz, _WINDOW)
        found = opening_in(samples, early_s, offset_hz, clock_hz, OCCUPIED, USUAL_TRAINING_NATS)
        likely = last.sign == BARKER_CODE or start_s < from_s + SHORTEST_DSSS_S
        if not found.sign and likely and clock_hz == FULL_CLOCK_HZ and end_s - start_s > SHORTEST_DSSS_S:
            found = code_in(samples, early_s, offset_hz)
        start_s += (_WINDOW - PREAMBLE_LOOK - SYMBOL) / clock_hz
    return found


@kernel
def _follow(receiver: Receiver, boxes: Doubles, kinds: Mask) -> list[tuple[int, Opening, int]]:
    """The box, opening and length of the frames of these kinds. A box is its first `Opening`, end and patience."""
    frames = []
    for index in range(len(boxes)):
        box, misses = boxes[index], 0
        opening = Opening(int(box[0]), box[1], box[2], box[3] > 0)
        while opening.sign:
            is_dsss = opening.sign == BARKER_CODE
            head = _read(receiver, opening, _DSSS_HEAD if is_dsss else _OFDM_HEAD, _OFDM_HEAD_BITS)
            for bits in head[1:]:
                if len(bits) >= 8 and kinds[number_at(bits, 0, 8)]:
                    frames.append((index, opening, head[0]))
                    break
            misses = 0 if head[0] else misses + 1
            if misses >= box[5]:
                break
            length = head[0] or (_DSSS_PAST_HEAD if is_dsss else _TRAINING + SYMBOL)
            opening = _next_opening(receiver, opening, opening.start_s + length / receiver.rate_hz, box[4])
    return frames


def read_frames(air: Air, clock_hz: float, bursts: list[Burst], openings: Doubles, kinds: Mask) -> Iterator[Frame]:
    """The frames of these kinds, from each burst's opening to its end. One that two boxes share comes once."""
    receiver = air.receiver(clock_hz, OCCUPIED * clock_hz, FILTER_SPAN)
    limits = [(burst.end_s, math.inf if burst.continuous else _PATIENCE) for burst in bursts]
    already_read: dict[int, list[Opening]] = air.memo.setdefault((read_frames, clock_hz), {})
    for index, opening, length in _follow(receiver, np.hstack([openings, limits]), kinds):
        # An 802.11b frame may have been joined anywhere in its preamble, so it is the end that tells frames apart.
        end = round((opening.start_s + length / clock_hz) / _SAME_FRAME_S)
        alike = (other for near in (end - 1, end, end + 1) for other in already_read.get(near, ()))
        if any(abs(math.remainder(other.offset_hz - opening.offset_hz, air.sample_rate_hz)) < 4e6 for other in alike):
            continue
        already_read.setdefault(end, []).append(opening)
        _, *readings = _read(receiver, opening, length + SYMBOL, 8 * LONGEST_FRAME_BYTES + 8)
        yield Frame(bursts[index], next(filter(None, (wifi.checked(bytes_of(bits)) for bits in readings)), None))
