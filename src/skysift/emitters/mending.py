"""Putting back together a burst that fading or a crossing signal broke into several boxes."""

from operator import attrgetter

import numpy as np

from skysift.core.arrays import Doubles
from skysift.core.bursts import Burst
from skysift.dsp.jit import kernel

_WIDEST_CHANNEL_HZ = 18.1e6
_CHANNEL_SLACK = 1.15
_SLACK_S = 40e-6
_LEAD_IN_S = 0.25e-3  # Lightbridge opens with a tone
_LOUDEST_PIECE_DB = 4.0


def _is_piece(piece: Burst, whole: Burst, apart_hz: float) -> bool:
    assert whole.match
    united_hz = abs(apart_hz) + (piece.bandwidth_hz + whole.bandwidth_hz) / 2
    if (
        united_hz > _CHANNEL_SLACK * max(whole.match.channel_hz or 0, whole.bandwidth_hz)
        or piece.identities
        or (piece.match and piece.link != whole.link)
        or piece.continuous > whole.continuous
    ):
        return False
    within = min(piece.end_s, whole.end_s) - max(piece.start_s, whole.start_s) > 0.7 * piece.duration_s
    if whole.continuous:
        return piece.continuous
    if piece.match:
        return within
    leads_in = piece.start_s - _SLACK_S < whole.start_s < piece.end_s + _SLACK_S and piece.duration_s < _LEAD_IN_S
    together = max(abs(piece.start_s - whole.start_s), abs(piece.end_s - whole.end_s)) < _SLACK_S
    quiet = together or (piece.snr_db or 0) < (whole.snr_db or 0) + _LOUDEST_PIECE_DB
    return (within and quiet) or (leads_in and whole.match.kind == "drone")


def _wrapped(offset_hz: float, sample_rate_hz: float) -> float:
    return (offset_hz + sample_rate_hz / 2) % sample_rate_hz - sample_rate_hz / 2


def _widen(whole: Burst, piece: Burst, apart_hz: float, sample_rate_hz: float) -> None:
    low_hz = min(-whole.bandwidth_hz / 2, apart_hz - piece.bandwidth_hz / 2)
    high_hz = max(whole.bandwidth_hz / 2, apart_hz + piece.bandwidth_hz / 2)
    offset_hz = _wrapped(whole.offset_hz + (low_hz + high_hz) / 2, sample_rate_hz)
    whole.offset_hz, whole.bandwidth_hz = offset_hz, min(high_hz - low_hz, sample_rate_hz)


def _boxes(bursts: list[Burst]) -> Doubles:
    return np.array([(one.start_s, one.duration_s, one.offset_hz, one.bandwidth_hz) for one in bursts]).reshape(-1, 4)


@kernel
def _neighbours(pieces: Doubles, wholes: Doubles, sample_rate_hz: float) -> list[tuple[int, int, float]]:
    """The pairs that touch in time and could fit one channel, and how far apart their centres are."""
    pairs = []
    for piece in range(len(pieces)):
        start_s, duration_s, offset_hz, bandwidth_hz = pieces[piece]
        for whole in range(len(wholes)):
            if wholes[whole, 0] < start_s + duration_s + _SLACK_S and wholes[whole, 0] + wholes[whole, 1] > start_s:
                apart_hz = offset_hz - wholes[whole, 2]
                if abs(apart_hz) > 0.65 * sample_rate_hz:
                    apart_hz -= np.sign(apart_hz) * sample_rate_hz
                united_hz = abs(apart_hz) + (bandwidth_hz + wholes[whole, 3]) / 2
                larger = wholes[whole, 1] * wholes[whole, 3] > duration_s * bandwidth_hz
                if larger and united_hz < _CHANNEL_SLACK * max(_WIDEST_CHANNEL_HZ, wholes[whole, 3]):
                    pairs.append((piece, whole, apart_hz))
    return pairs


def mend(bursts: list[Burst], sample_rate_hz: float) -> list[Burst]:
    """Take out the boxes that are pieces of a larger, named burst, and widen that one."""
    wholes = [burst for burst in bursts if burst.match]
    pieces = sorted((one for one in bursts if not one.match or one.match.kind == "drone"), key=attrgetter("area"))
    if not (wholes and pieces):
        return bursts
    absorbed: set[Burst] = set()
    whole_boxes = _boxes(wholes)
    for piece_index, whole_index, apart_hz in _neighbours(_boxes(pieces), whole_boxes, sample_rate_hz):
        piece, whole = pieces[piece_index], wholes[whole_index]
        apart_hz -= _wrapped(whole.offset_hz - float(whole_boxes[whole_index, 2]), sample_rate_hz)  # if it was widened
        if piece not in absorbed and whole not in absorbed and _is_piece(piece, whole, apart_hz):
            _widen(whole, piece, apart_hz, sample_rate_hz)
            absorbed.add(piece)
    return [burst for burst in bursts if burst not in absorbed]
