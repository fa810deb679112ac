"""Naming DroneID bursts, and reading who sent them."""

import math
from dataclasses import replace

from skysift.core.box_array import BoxArray
from skysift.core.bursts import Box, LinkType, Match
from skysift.core.identity import Identity
from skysift.core.modulation import SPACING_15_KHZ
from skysift.links.droneid import frame
from skysift.links.droneid.demodulate import Demodulated, demodulate_frame
from skysift.links.droneid.generate import PERIOD_S
from skysift.links.droneid.locate import Location, locate, second_roots
from skysift.links.link import Detection, Gate, Rejection, Result, Survey
from skysift.links.ofdm import NO_CYCLIC_PREFIX
from skysift.measure.iq_buffer import IqBuffer
from skysift.measure.symbols import read_symbols, symbols_in
from skysift.messages import dji

DRONEID = LinkType(
    "dji-droneid",
    "DJI DroneID",
    "drone",
    "identity",
    maker="DJI",
    lost_after_s=15.0,  # a receiver on one of its seven channels hears it every 4.5 s
    period_s=PERIOD_S,
    channels_hz=(2429.5e6, 2444.5e6, 2414.5e6, 2459.5e6, 5756.5e6, 5776.5e6, 5796.5e6, 5816.5e6),
)
_PROOF = "Two Zadoff-Chu symbols of length 601, two symbols apart, the second with DroneID's root 147"
_MATCH = Match(DRONEID, 0.99, (str(SPACING_15_KHZ), _PROOF), channel_hz=None, numerology=SPACING_15_KHZ)
_NO_ROOTS = Rejection("no pair of its reference symbols")
_WIDTHS_HZ = (2.5e6, 21e6)
_SHORTEST_S, _LONGEST_ALONE_S, _LONGEST_JOINED_S = 0.25e-3, 0.8e-3, 2.2e-3
_PREAMBLE_SYMBOLS = 6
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


def _frames_in(iq: IqBuffer, box: Box) -> list[tuple[Location, Demodulated]]:
    frames, start_s = [], box.start_s
    while box.end_s - start_s > _SHORTEST_S:
        location = locate(iq, replace(box, start_s=start_s, duration_s=min(box.end_s - start_s, _LONGEST_ALONE_S)))
        if location is None:
            break
        frames.append((location, heard := demodulate_frame(iq, box, location)))
        start_s = heard.end_s + SPACING_15_KHZ.symbol_s / 2
    return frames


def _prove(iq: IqBuffer, box: Box) -> Result:
    """A box that is too long for one frame may be a frame joined to what follows it, so it is read from its start."""
    joined = box.duration_s > _LONGEST_ALONE_S
    count = _PREAMBLE_SYMBOLS if joined else symbols_in(box, SPACING_15_KHZ) + 1
    if not (symbols := read_symbols(iq, box, SPACING_15_KHZ, count)).has_cyclic_prefix:
        return NO_CYCLIC_PREFIX
    if (joined and not any(second_roots(symbols.subcarriers))) or not (frames := _frames_in(iq, box)):
        return _NO_ROOTS
    first_s, last_s = iq.span_s
    results = [_read(heard, whole=first_s <= heard.start_s and heard.end_s <= last_s) for _, heard in frames]
    identities = tuple(result for result in results if isinstance(result, Identity))
    start_s, end_s = max(frames[0][1].start_s, first_s), min(frames[-1][1].end_s, last_s)
    offset_hz = math.remainder(frames[0][0].offset_hz, iq.sample_rate_hz)
    fitted = replace(
        box, start_s=start_s, duration_s=end_s - start_s, offset_hz=offset_hz, bandwidth_hz=frame.BANDWIDTH_HZ
    )
    return Detection(_MATCH, fitted, identities, None if identities else str(results[0]))


def _prove_each(iq: IqBuffer, boxes: BoxArray) -> list[Result]:
    return [_prove(iq, box) for box in boxes]


SURVEY = Survey([Gate(_WIDTHS_HZ, (_SHORTEST_S, _LONGEST_JOINED_S))], _prove_each)
