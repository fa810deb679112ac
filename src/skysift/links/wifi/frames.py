"""Going from frame to frame through a chunk's boxes, in one kernel call, since a busy band has thousands a second.

Once a frame has shown where its channel is, the next is sought there first: one short read then finds its training,
its header and its first bytes. Only a frame that can hold an identity is read in full.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Array, Complex, Ints, Mask
from skysift.core.box_array import BoxArray
from skysift.dsp.bits import Bits, bytes_of, number_at
from skysift.dsp.jit import kernel, lean_kernel
from skysift.links.wifi import dsss
from skysift.links.wifi.coding import SEED_BITS, SERVICE_BITS, TAIL_BITS
from skysift.links.wifi.dsss import SEARCH_SAMPLES
from skysift.links.wifi.ofdm import HEAD_BITS, SYMBOL_BITS, read_ofdm
from skysift.links.wifi.preamble import USUAL_TRAINING_NATS, find_preamble
from skysift.links.wifi.quick_tests import find_training, has_plain_prefixes, may_be_spread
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

NOTHING, PREAMBLE, BARKER_CODE, PREFIX = range(4)
"""The signs of 802.11."""
IDENTIFYING_KINDS = np.isin(np.arange(256), (wifi.BEACON, wifi.PROBE_RESPONSE, wifi.ACTION))
"""By a frame's first byte."""
SHORTEST_NAMING_BYTES = 37
"""Acknowledgements and other control frames are shorter. A beacon's header, fixed fields and checksum take 40."""
FAINT_DB = 8.0  # tuned: test_video_at_0_db_makes_one_track_and_one_alert
FRAME_FIELDS = np.dtype(
    [
        *((name, np.float64) for name in ("start_s", "end_s", "offset_hz", "usual_hz", "snr_db")),
        *((name, np.int32) for name in ("box", "rate", "length", "control")),
        *((name, np.bool_) for name in ("mirrored", "is_ht", "is_sound")),
    ],
    align=True,
)
"""An OFDM frame whose header was read. `usual_hz` is the mean offset of its channel's senders, and `snr_db` its box's.
`control` is its first two bytes, or -1 if they were not read. `is_sound` says that the service bits were zeros."""
_NO_FRAMES = np.empty(0, FRAME_FIELDS)
_LOOK_FIELDS = np.dtype(
    [
        *(
            (name, np.float64)
            for name in ("at_s", "offset_hz", "usual_hz", "channel_hz", "code_from_s", "code_until_s", "filled_s")
        ),
        *((name, np.int32) for name in ("sign", "misses", "quarter")),
        *((name, np.bool_) for name in ("mirrored", "has_begun", "is_quick", "may_be_spread", "is_done")),
    ],
    align=True,
)
"""How far the walk through a box has come. `channel_hz` is the offset of its first frame, and `usual_hz`
NaN until its channel is known. 802.11b is sought between the two `code` times. Its frames so far last `filled_s`."""

_FILTER_SPAN = 10
_QUARTERS = (0.25, 0.5, 0.75, OCCUPIED)  # a box is first filtered to the part of the channel that it holds
_TRAINING = SHORT_TRAINING + LONG_TRAINING
EARLY = 6
"""Samples by which windows open early, since the start that is found is the echoes' mean."""
_UNREAD = _TRAINING - 2 * FFT_SIZE - EARLY
_HEAD = 2 * FFT_SIZE + 2 * SYMBOL  # the training, the header and the first symbol of data
_DSSS_HEAD, _DSSS_PAST_HEAD = 230 * dsss.SYMBOL, 130 * dsss.SYMBOL
_SHORTEST_DSSS_S = 100e-6  # its short preamble and header take 96 µs
_PREAMBLE_LOOK = _TRAINING + 16
_EDGE_SLACK_S = 24e-6  # how far a ragged box's start may be from its frame's
# In samples, and whole vectors of them. Most frames begin within a row of the spectrogram of their box's start, and
# an acknowledgement 320 after its frame's end.
_USUAL_EARLY, _USUAL_STARTS, _USUAL_PAUSE = 108, 192, 384
_WINDOW = 1536  # samples searched at once between frames; 802.11b's search needs 1,140
_THOROUGH_LOOK = 24_000  # 1.2 ms, in which busy traffic begins a frame
_PATIENCE = 3  # unreadable headers in a row, after which a box is too weak to be worth the search
_SKIRTS_HZ = 1.5e6  # how far a box may reach beyond its channel; the next begins 5 MHz on
_BOX_SLACK = 4 / FFT_SIZE  # of the clock: how far a box's edge may lie from its channel's
_SAME_CHANNEL_HZ = 0.5e6  # two crystals 40 ppm out at 5.9 GHz
_RECENT_FRAMES = 64  # 5 ms of two saturated channels
_SENDER_WEIGHT = 0.25  # so that the usual offset settles between an access point's and a station's
_COVERED = 0.8  # of a box's time; a train of frames has pauses of 16 µs
_SAME_LEVEL_DB = 3.0  # a box with twice the power holds another signal as strong
# Ordinary preambles half pass for slow ones, thousands of times a second. So an alert needs a training sequence
# that fits by chance once in 100 million tries, or three faint ones.
_NARROW_NATS, _FAINT_NARROW_NATS = 22.0, 13.0


@lean_kernel
def _begin(look: Array, box: Array, frames: Array, is_full: bool) -> None:
    """Start a box's walk from the full-clock frames that are known: on their channel, and past any that fill it."""
    start_s, end_s, clock_hz = box["start_s"], box["start_s"] + box["duration_s"], FULL_CLOCK_HZ
    look["has_begun"], look["at_s"], look["offset_hz"], look["usual_hz"] = True, start_s, box["offset_hz"], math.nan
    look["code_from_s"], look["code_until_s"] = -math.inf, start_s + _SHORTEST_DSSS_S
    reach_hz, covered_s, until_s = abs(box["bandwidth_hz"] - clock_hz) / 2 + _SKIRTS_HZ, 0.0, start_s
    for index in range(len(frames) - 1, -1, -1):
        frame = frames[index]
        if abs(frame["offset_hz"] - box["offset_hz"]) < reach_hz:
            if is_full and not look["is_quick"]:
                look["is_quick"], look["usual_hz"], look["mirrored"] = True, frame["usual_hz"], frame["mirrored"]
            if frame["end_s"] < start_s:
                break
            is_louder = box["snr_db"] > frame["snr_db"] + _SAME_LEVEL_DB
            if frame["start_s"] < end_s and box["bandwidth_hz"] < clock_hz and not is_louder:
                covered_s += min(end_s, frame["end_s"]) - max(start_s, frame["start_s"])
                until_s = max(until_s, frame["end_s"])
    if covered_s > _COVERED * box["duration_s"]:
        look["sign"], look["is_done"] = PREAMBLE if is_full else NOTHING, not is_full
        look["at_s"], look["offset_hz"] = until_s, look["usual_hz"]


@lean_kernel
def _move_past(look: Array, frame: Array) -> None:
    is_sound, end_s = frame["rate"] >= 0, frame["end_s"]
    if look["sign"] == NOTHING or look["sign"] == PREFIX:
        look["sign"], look["channel_hz"] = PREAMBLE, frame["offset_hz"]
    look["offset_hz"], look["usual_hz"], look["mirrored"] = frame["offset_hz"], frame["usual_hz"], frame["mirrored"]
    look["is_quick"], look["misses"] = is_sound, 0 if is_sound else look["misses"] + 1
    look["at_s"], look["code_until_s"] = end_s, end_s + _SHORTEST_DSSS_S
    look["filled_s"] += end_s - frame["start_s"]


@lean_kernel
def _passes_known(look: Array, frames: Array, from_s: float, until_s: float, offset_hz: float) -> bool:
    """Move the walk past a frame that starts in this time, if the walk of an overlapping box has read it."""
    for index in range(len(frames) - 1, -1, -1):
        frame = frames[index]
        if from_s < frame["start_s"] < until_s and abs(frame["offset_hz"] - offset_hz) < _SAME_CHANNEL_HZ:
            _move_past(look, frame)
            return True
    return False


@lean_kernel
def _complete(frame: Array, usual_hz: float, clock_hz: float, bits: Bits) -> None:
    """Fill in the rest of a frame whose header has been tried."""
    offset_hz, rate, apart_hz = frame["offset_hz"], frame["rate"], frame["offset_hz"] - usual_hz
    is_usual = abs(apart_hz) < clock_hz / FFT_SIZE
    frame["usual_hz"] = offset_hz - (1 - _SENDER_WEIGHT) * apart_hz if is_usual else offset_hz
    symbol_count = -(-(SERVICE_BITS + 8 * frame["length"] + TAIL_BITS) // SYMBOL_BITS[rate]) if rate >= 0 else 0
    frame["end_s"] = frame["start_s"] + (_TRAINING + (1 + symbol_count) * SYMBOL) / clock_hz
    is_read = len(bits) >= SERVICE_BITS + 16
    frame["control"] = number_at(bits, SERVICE_BITS, 16) if is_read else -1
    frame["is_sound"] = is_read and not number_at(bits, SEED_BITS, SERVICE_BITS - SEED_BITS)


@kernel
def _walk(
    ddcs: tuple[Ddc, ...],
    boxes: Array,
    order: Ints,
    looks: Array,
    frames: Array,
    count: int,
    ordinary: Array,
    least_bytes: int,
    thorough: bool,
) -> tuple[int, Complex]:
    """Walk each box to its end, or to what may be 802.11b. Add to the `count` frames, and give their new count.

    `ordinary` holds earlier walks' frames, and at the full clock `frames` begins with them. The last samples read are
    given too.
    Only this kernel down-converts, since each that did would compile the tuner again.
    """
    whole, samples = ddcs[-1], np.empty(0, np.complex64)
    clock_hz, is_full = whole.rate_hz, whole.rate_hz == FULL_CLOCK_HZ
    for index in order:
        box, look = boxes[index], looks[index]
        end_s = box["start_s"] + box["duration_s"]
        if not look["has_begun"]:
            look["quarter"] = min(box["bandwidth_hz"] * len(_QUARTERS) / clock_hz, len(_QUARTERS) - 1)
            _begin(look, box, frames[len(ordinary) : count] if is_full else ordinary, is_full)
        while not look["is_done"] and count < len(frames):
            is_first, at_s, mirrored = look["sign"] == NOTHING, look["at_s"], look["mirrored"]
            is_weak = look["misses"] >= _PATIENCE and not box["continuous"]
            if not is_first and (is_weak or (end_s - at_s) * clock_hz < _PREAMBLE_LOOK):
                break
            # Boxes come in order, so in a chunk's first walk only the latest frames can lie in this one.
            known = frames[0 if len(ordinary) else max(count - _RECENT_FRAMES, 0) : count]
            if look["is_quick"]:
                early, sought = (_USUAL_EARLY, _USUAL_STARTS) if is_first else (2 * EARLY, _USUAL_PAUSE)
                from_s = at_s - early / clock_hz
                if _passes_known(look, known, from_s, from_s + sought / clock_hz, look["usual_hz"]):
                    continue
                head = downconvert(whole, at_s + (_UNREAD - early) / clock_hz, look["usual_hz"], sought + _HEAD)
                if mirrored:
                    mirror(head)
                first, phase_step = find_training(head[: sought + 2 * FFT_SIZE])
                if (first := first - EARLY) < 0:
                    look["is_quick"] = False
                    continue
                head, start_s = head[first:], at_s + (first - early) / clock_hz
                offset_hz = look["usual_hz"] + phase_step * clock_hz / (-2 * math.pi if mirrored else 2 * math.pi)
            else:
                quarter, nats, early, inside, sought = len(_QUARTERS) - 1, USUAL_TRAINING_NATS, SYMBOL, 0, _WINDOW
                if is_first:
                    quarter, early = look["quarter"], int(_EDGE_SLACK_S * clock_hz)
                    nats = nats if is_full else _FAINT_NARROW_NATS if box["snr_db"] < FAINT_DB else _NARROW_NATS
                    beyond = min(int(box["duration_s"] * clock_hz), _THOROUGH_LOOK) * thorough
                    inside, sought = early + _USUAL_EARLY, max(_PREAMBLE_LOOK, beyond) + 2 * early
                length = max(sought, (inside + SEARCH_SAMPLES) * is_full)
                samples = downconvert(ddcs[quarter], at_s - early / clock_hz, look["offset_hz"], length)
                found, start, subcarriers, mirrored = find_preamble(samples[:sought], _QUARTERS[quarter], nats)
                head, start_s, phase_step = samples[:0], at_s + (start - early) / clock_hz, 0.0
                offset_hz, rest = look["offset_hz"] + subcarriers * clock_hz / FFT_SIZE, samples[inside:]
                # A frame that follows an 802.11b one must not hide it.
                is_late = not found or start_s > at_s + _SHORTEST_DSSS_S
                has_room = is_full and quarter > 0 and end_s - at_s > _SHORTEST_DSSS_S
                is_due = look["code_from_s"] < at_s < look["code_until_s"]
                if is_late and has_room and is_due and may_be_spread(rest[:SEARCH_SAMPLES]):
                    look["may_be_spread"] = True
                    break
                if not found:
                    rest = rest[: int(box["duration_s"] * clock_hz)]
                    if not is_first:
                        look["at_s"] += (_WINDOW - _PREAMBLE_LOOK - SYMBOL) / clock_hz
                    elif not math.isnan(look["usual_hz"]) and has_plain_prefixes(rest, _QUARTERS[quarter]):
                        look["sign"], look["offset_hz"], look["code_until_s"] = PREFIX, look["usual_hz"], at_s
                    else:
                        break
                    continue
                if _passes_known(look, known, start_s - SYMBOL / clock_hz, start_s + SYMBOL / clock_hz, offset_hz):
                    continue
                if quarter == len(_QUARTERS) - 1 and abs(subcarriers) < 1:  # what was searched holds the whole channel
                    head = samples[max(round(start) + _UNREAD, 0) :][: _HEAD + SYMBOL]
                    phase_step = subcarriers * (-2 * math.pi if mirrored else 2 * math.pi) / FFT_SIZE
                    if mirrored:
                        mirror(head)
            for _ in range(2):  # a slow rate's first bytes may lie beyond what was read
                if len(head) < _HEAD:
                    head, phase_step = downconvert(whole, start_s + _UNREAD / clock_hz, offset_hz, _HEAD + SYMBOL), 0.0
                    if mirrored:
                        mirror(head)
                rate, length, is_ht, bits = read_ofdm(head, phase_step, least_bytes, HEAD_BITS)
                if len(bits) or rate < 0 or is_ht or length < least_bytes:
                    break
                head = head[:0]
            if rate < 0 and look["is_quick"]:
                look["is_quick"] = False
                continue
            # The preamble of a sender beside the box shows too, but a whole clock from its true place.
            reach_hz = abs(box["bandwidth_hz"] - OCCUPIED * clock_hz) / 2 + _BOX_SLACK * clock_hz
            if rate < 0 and is_first and not is_full and abs(offset_hz - box["offset_hz"]) > reach_hz:
                break
            frame = frames[count]
            frame["start_s"], frame["offset_hz"], frame["mirrored"] = start_s, offset_hz, mirrored
            frame["box"], frame["snr_db"] = index, box["snr_db"]
            frame["rate"], frame["length"], frame["is_ht"] = rate, length, is_ht
            _complete(frame, look["usual_hz"], clock_hz, bits)
            _move_past(look, frame)
            count += rate >= 0
    return count, samples


def _ddcs(iq: IqBuffer, clock_hz: float) -> tuple[Ddc, ...]:
    if (key := (_ddcs, clock_hz)) not in iq.cache:
        iq.cache[key] = tuple(iq.ddc(clock_hz, share * clock_hz, _FILTER_SPAN) for share in _QUARTERS)
    ddcs: tuple[Ddc, ...] = iq.cache[key]
    return ddcs


def ordinary_frames(iq: IqBuffer) -> Array:
    """Give the frames at the full clock that this chunk's walks have found so far, as `FRAME_FIELDS`."""
    frames: Array = iq.cache.get(ordinary_frames, _NO_FRAMES)
    return frames


def frame_samples(iq: IqBuffer, frame: Array, count: int, clock_hz: float = FULL_CLOCK_HZ, skip: int = 0) -> Complex:
    """Down-convert `count` samples of a frame, from `skip` samples into its long training symbols."""
    start_s = float(frame["start_s"]) + (_UNREAD + skip) / clock_hz
    samples = downconvert(_ddcs(iq, clock_hz)[-1], start_s, float(frame["offset_hz"]), count)
    return samples.conj() if frame["mirrored"] else samples


class Walk(NamedTuple):
    """What was found in some boxes."""

    signs: Ints
    channels_hz: Array
    """The offset of each box's first frame, at a slow clock."""
    filled_s: Array
    """How long each box's OFDM frames last in all."""
    contents: list[tuple[int, bytes]]
    """Each frame that can hold an identity and whose checksum holds, without that, after the index of its box."""
    samples: Complex
    """The last that were searched."""


def walk(iq: IqBuffer, boxes: BoxArray, clock_hz: float, *, thorough: bool = False) -> Walk:
    """Find each box's sign of 802.11, and read its frames. A thorough look goes on past the box's start."""
    ddcs, rows, ordinary = _ddcs(iq, clock_hz), boxes.rows, ordinary_frames(iq)
    looks, order = np.zeros(len(rows), _LOOK_FIELDS), rows["start_s"].argsort(kind="stable")
    room = int(rows["duration_s"].sum() * clock_hz) // (_TRAINING + 2 * SYMBOL) + 2 * len(rows)
    count = first = len(ordinary) if clock_hz == FULL_CLOCK_HZ else 0
    frames, contents = np.empty(first + room, FRAME_FIELDS), list[tuple[float, int, bytes]]()
    frames[:first] = ordinary[:first]
    while len(order):
        count, samples = _walk(ddcs, rows, order, looks, frames, count, ordinary, SHORTEST_NAMING_BYTES, thorough)
        order = np.flatnonzero(looks["may_be_spread"])
        for index in order.tolist():
            contents += ((start_s, index, content) for start_s, content in _read_dsss(ddcs, looks[index]))
    if len(fresh := frames[first:count]):
        for frame in fresh[_is_identifying(fresh["control"])]:
            length = round((frame["end_s"] - frame["start_s"]) * clock_hz) - _UNREAD + SYMBOL
            bits = read_ofdm(frame_samples(iq, frame, length, clock_hz), 0.0, 0, 8 * (LONGEST_FRAME_BYTES + 3))[3]
            if content := wifi.checked(bytes_of(bits[SERVICE_BITS:])):
                contents.append((float(frame["start_s"]), int(frame["box"]), content))
        if clock_hz == FULL_CLOCK_HZ:
            iq.cache[ordinary_frames] = frames[:count]
    return Walk(looks["sign"], looks["channel_hz"], looks["filled_s"], [one[1:] for one in sorted(contents)], samples)


def _is_identifying(controls: Ints) -> Mask:
    chosen: Mask = IDENTIFYING_KINDS[controls & 0xFF] & (controls >= 0)
    return chosen


def _read_dsss(ddcs: tuple[Ddc, ...], look: Array) -> Iterator[tuple[float, bytes]]:
    """Search properly where a walk has stopped, move it past any frame, and give that, timed, if it matters."""
    is_first, offset_hz = look["sign"] == NOTHING, float(look["offset_hz"])
    from_s = float(look["at_s"]) + (_USUAL_EARLY if is_first else -SYMBOL) / FULL_CLOCK_HZ
    ddc = ddcs[look["quarter"] if is_first else -1]
    found, start, apart_hz = dsss.find_code(downconvert(ddc, from_s, offset_hz, SEARCH_SAMPLES))
    look["may_be_spread"], look["code_from_s"] = False, look["at_s"]
    if not found:
        return
    start_s, offset_hz = from_s + start / FULL_CLOCK_HZ, offset_hz + apart_hz
    length, *heads = dsss.read_dsss(downconvert(ddcs[-1], start_s, offset_hz, _DSSS_HEAD))
    look["sign"], look["offset_hz"], look["code_until_s"] = look["sign"] or BARKER_CODE, offset_hz, math.inf
    look["at_s"] = start_s + (length or _DSSS_PAST_HEAD) / FULL_CLOCK_HZ
    look["misses"] = 0 if length else look["misses"] + 1
    if any(len(bits) >= 8 and IDENTIFYING_KINDS[bytes_of(bits[:8])[0]] for bits in heads):
        _, *readings = dsss.read_dsss(downconvert(ddcs[-1], start_s, offset_hz, length + SYMBOL))
        if content := next(filter(None, (wifi.checked(bytes_of(bits)) for bits in readings)), None):
            yield start_s, content
