"""The first look at each box, all of a chunk's in one kernel call, since a busy band has thousands a second."""

from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Complex, Doubles
from skysift.dsp.cyclic_prefix import CYCLIC_PREFIX_NATS, find_cyclic_prefix
from skysift.dsp.jit import kernel
from skysift.links.wifi.dsss import SEARCH_SAMPLES, find_code
from skysift.links.wifi.preamble import find_preamble
from skysift.links.wifi.standard import FFT_SIZE, FULL_CLOCK_HZ
from skysift.measure.ddc import Ddc, downconvert

NOTHING, PREAMBLE, BARKER_CODE, PREFIX = range(4)
"""The signs of 802.11."""
PREAMBLE_LOOK = 336
"""Samples: the preamble and a little more."""
SHORTEST_DSSS_S = 100e-6

_USUAL_SLACK_S, _EDGE_SLACK_S = 5e-6, 24e-6  # how far a box's start may be from the frame's
_SECOND_LOOK = 24_000
_DATA_SYMBOLS = ((64, 80), (64, 72), (256, 272), (256, 288), (256, 320))  # useful and total; the last are 802.11ax


class FrameStart(NamedTuple):
    sign: int
    start_s: float
    offset_hz: float
    mirrored: bool


@kernel
def preamble_in(
    samples: Complex, start_s: float, offset_hz: float, clock_hz: float, occupied: float, training_nats: float
) -> FrameStart:
    """The first OFDM preamble in samples that were taken from `start_s` on, round `offset_hz`."""
    found, start, subcarriers, mirrored = find_preamble(samples, occupied, training_nats)
    sign = PREAMBLE if found else NOTHING
    return FrameStart(sign, start_s + start / clock_hz, offset_hz + subcarriers * clock_hz / FFT_SIZE, mirrored)


@kernel
def code_in(samples: Complex, start_s: float, offset_hz: float) -> FrameStart:
    """The same for 802.11b, which must fill the first of the samples. It cannot show a mirrored spectrum."""
    found, start, apart_hz = find_code(samples[:SEARCH_SAMPLES])
    return FrameStart(BARKER_CODE if found else NOTHING, start_s + start / FULL_CLOCK_HZ, offset_hz + apart_hz, False)


@kernel
def _has_data_symbols(samples: Complex) -> bool:
    for useful, total in _DATA_SYMBOLS:
        if find_cyclic_prefix(samples, useful, float(total)).nats > CYCLIC_PREFIX_NATS:
            return True
    return False


@kernel
def find_frame_starts(ddc: Ddc, boxes: Doubles, occupied: float, training_nats: float, thorough: bool) -> Doubles:
    """An `FrameStart` for each row of start, end and offset. A thorough look goes on past the box's start."""
    frame_starts, clock_hz = np.empty((len(boxes), 4)), ddc.rate_hz
    full_clock = clock_hz == FULL_CLOCK_HZ
    for index in range(len(boxes)):
        start_s, end_s, offset_hz = boxes[index, 0], boxes[index, 1], boxes[index, 2]
        length = max(PREAMBLE_LOOK, min((end_s - start_s) * clock_hz, _SECOND_LOOK) if thorough else 0)
        for attempt in range(1 if thorough or not full_clock else 0, 2):
            slack_s = _EDGE_SLACK_S if attempt else _USUAL_SLACK_S
            samples = downconvert(ddc, start_s - slack_s, offset_hz, int(length + 2 * slack_s * clock_hz))
            found = preamble_in(samples, start_s - slack_s, offset_hz, clock_hz, occupied, training_nats)
            if found.sign:
                break
        # A frame that follows an 802.11b one must not hide it.
        late = not found.sign or found.start_s > start_s + SHORTEST_DSSS_S
        if late and full_clock and occupied > 0.3 and end_s - start_s > SHORTEST_DSSS_S:
            inside_s = start_s + _USUAL_SLACK_S
            code = code_in(downconvert(ddc, inside_s, offset_hz, SEARCH_SAMPLES), inside_s, offset_hz)
            found = code if code.sign else found
        by_prefix = not found.sign and full_clock and thorough and occupied > 0.6 and _has_data_symbols(samples)
        frame_starts[index, 0], frame_starts[index, 1] = PREFIX if by_prefix else found.sign, found.start_s
        frame_starts[index, 2], frame_starts[index, 3] = found.offset_hz, found.mirrored
    return frame_starts
