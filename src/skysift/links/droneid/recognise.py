"""Naming DroneID bursts, and reading who sent them."""

import math
from collections.abc import Iterator
from dataclasses import replace

from skysift.core.bursts import Burst, Match
from skysift.core.identity import Identity
from skysift.links.droneid import frame
from skysift.links.droneid.demodulate import Demodulated, demodulate_frame
from skysift.links.droneid.locate import Location, locate, second_roots
from skysift.links.symbols import LTE_LIKE, read_symbols, symbols_in
from skysift.measure.air import Air
from skysift.messages import dji

NAME = "dji-droneid"
_PROOF = "Two Zadoff-Chu symbols of length 601, two symbols apart, the second with DroneID's root 147"
_MATCH = Match(NAME, "drone", 0.99, (LTE_LIKE.evidence, _PROOF), channel_hz=None)
_WIDTHS_HZ = (2.5e6, 21e6)
_SHORTEST_S, _LONGEST_ALONE_S, LONGEST_JOINED_S = 0.25e-3, 0.8e-3, 2.2e-3
_OPENING_SYMBOLS = 6
_NEEDED_SNR_DB = -2


def _read(heard: Demodulated, *, whole: bool) -> Identity | str:
    """The identity, or a sentence on which stage stopped."""
    block = frame.decode(heard.data)
    if block is None:
        if not whole:
            cause = "the recording holds only part of the frame"
        elif heard.snr_db < _NEEDED_SNR_DB:
            cause = f"its SNR is {heard.snr_db:.0f} dB, and about {_NEEDED_SNR_DB} dB is needed"
        else:
            cause = "it is strong enough, so another signal crossed it or its coding is a new one"
        return f"A frame was synchronised, but error correction failed its CRC-24: {cause}"
    record = dji.unframed(block)
    if record is None:
        return "A frame passed error correction and its CRC-24, but the record inside failed its CRC-16"
    unknown = f"A frame passed both CRCs, but its {len(record)}-byte record is of an unknown type, 0x{record[:1].hex()}"
    return dji.parse(record, "ocusync") or unknown


def _frames_in(air: Air, burst: Burst) -> Iterator[tuple[Location, Demodulated]]:
    """A box that is too long for one frame may be a frame joined to what follows it, so it is read from its start."""
    joined = burst.duration_s > _LONGEST_ALONE_S
    symbols = read_symbols(air, burst, LTE_LIKE, _OPENING_SYMBOLS if joined else symbols_in(burst, LTE_LIKE) + 1)
    if not symbols.has_prefix or (joined and not any(second_roots(symbols.carriers))):
        return
    start_s = burst.start_s
    while burst.end_s - start_s > _SHORTEST_S:
        location = locate(air, replace(burst, start_s=start_s, duration_s=min(burst.end_s - start_s, _LONGEST_ALONE_S)))
        if location is None:
            return
        heard = demodulate_frame(air, burst, location)
        yield location, heard
        start_s = heard.end_s + LTE_LIKE.symbol_s / 2


def _take(air: Air, burst: Burst, frames: list[tuple[Location, Demodulated]]) -> None:
    """Decode the frames, and make the box fit them."""
    first_s, last_s = (air.origin_s + index / air.sample_rate_hz for index in air.valid)
    results = [_read(heard, whole=first_s <= heard.start_s and heard.end_s <= last_s) for _, heard in frames]
    burst.identities = tuple(result for result in results if isinstance(result, Identity))
    burst.undecoded = None if burst.identities else str(results[0])
    burst.start_s = max(frames[0][1].start_s, first_s)
    burst.duration_s = min(frames[-1][1].end_s, last_s) - burst.start_s
    offset_hz = math.remainder(frames[0][0].offset_hz, air.sample_rate_hz)
    burst.offset_hz, burst.bandwidth_hz = offset_hz, frame.BANDWIDTH_HZ


def _is_piece(piece: Burst, whole: Burst) -> bool:
    shared_s = min(piece.end_s, whole.end_s) - max(piece.start_s, whole.start_s)
    return shared_s > 0.7 * piece.duration_s and piece.shared_hz(whole) > 0.7 * piece.bandwidth_hz


def name_frames(air: Air, bursts: list[Burst]) -> None:
    """Of a frame's boxes, the largest that holds its second root is decoded. The others are only named."""
    wide = [burst for burst in bursts if _WIDTHS_HZ[0] < burst.bandwidth_hz < _WIDTHS_HZ[1]]
    fitting = [burst for burst in wide if _SHORTEST_S < burst.duration_s < LONGEST_JOINED_S]
    taken: list[Location] = []
    for burst in sorted(fitting, key=lambda burst: -burst.duration_s * burst.bandwidth_hz):
        if burst.match or not (frames := list(_frames_in(air, burst))):
            continue
        burst.match = _MATCH
        if new := [one for one in frames if not any(one[0].is_same(other, air.sample_rate_hz) for other in taken)]:
            taken += [location for location, _ in new]
            _take(air, burst, new)
            for other in wide:
                if not other.match and _is_piece(other, burst):
                    other.match = _MATCH
