"""Naming Bluetooth packets, and reading the Remote ID in adverts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import inf
from statistics import median

import numpy as np

from skysift.core.box_array import BoxArray
from skysift.core.bursts import Box, LinkType, Match
from skysift.core.modulation import CONSTANT_ENVELOPE
from skysift.links.bluetooth import adverts
from skysift.links.bluetooth.modulation import OVERSAMPLING, SLOT_S, SYMBOL_RATE_HZ
from skysift.links.bluetooth.survey import ADVERT, CLASSIC, LOW_ENERGY, NOTHING, PERHAPS_CODED, REMOTE_ID, survey
from skysift.links.hopper import ConfuserClock
from skysift.links.link import Detection, Gate, Rejection, Result, Stage, Survey, Test
from skysift.measure.ddc import Ddc
from skysift.measure.iq_buffer import IqBuffer
from skysift.messages import ble

BLUETOOTH = LinkType("bluetooth", "Bluetooth", "ambient", lost_after_s=10.0)
_WIDTHS = (0.3, 2.2)  # of the symbol rate
_PASSED, _FILTER_SPAN = 0.55, 8  # of the symbol rate; the filter's slopes nearly treble it
_SHORTEST_SYMBOLS = 50
_SHORTEST_CODED_S = 2.5e-3  # of Remote ID at full spread
_SYMBOL_SLACK_S, _EDGE_SLACK_S = 2e-6, 250e-6
_LOWEST_HZ = 2e9
_LONGEST_PACKET_S = 5 * SLOT_S
_NARROWEST_BOX_HZ, _CLEAR_DB, _FEWEST_CLEAR = 0.45e6, 2.0, 3  # of boxes that stand clear of the noise
_SLEEP_CLOCK_ACCURACY = 7e-4  # Low Energy times its connections to 500 ppm, and the receiver adds its own error


def _detection(confidence: float, evidence: str, *, is_conclusive: bool = True) -> Detection:
    match = Match(BLUETOOTH, confidence, (evidence,), channel_hz=None, is_conclusive=is_conclusive)
    return Detection(match, modulation=CONSTANT_ENVELOPE)


_ADVERT = _detection(0.99, "GFSK packets at 1 Mbit/s open with the access address of Bluetooth LE adverts")
_CODED = _detection(0.99, "GFSK packets open with the coded access address of long-range Bluetooth LE adverts")
_NO_ADDRESS = Rejection("no access code or address")
_RESULTS: dict[float, Result] = {
    NOTHING: _NO_ADDRESS,
    CLASSIC: _detection(0.98, "GFSK packets at 1 Mbit/s open with a valid Bluetooth access code"),
    LOW_ENERGY: _detection(
        0.8, "GFSK packets have the symbol rate, deviation and preamble of Bluetooth LE", is_conclusive=False
    ),
    ADVERT: _ADVERT,
}


def _ddc(iq: IqBuffer, symbol_rate_hz: float) -> Ddc:
    return iq.ddc(OVERSAMPLING * symbol_rate_hz, _PASSED * symbol_rate_hz, _FILTER_SPAN)


def _with_identity(detection: Detection, advert: bytes | None) -> Detection:
    identity = advert and ble.parse(advert)
    return detection._replace(identities=(identity,)) if identity else detection


def _read_coded(iq: IqBuffer, box: Box, reach_back_s: float = _EDGE_SLACK_S) -> Result:
    """Long range decodes through noise and fades in which single symbols cannot be told."""
    ddc = _ddc(iq, SYMBOL_RATE_HZ)
    start = adverts.find_start(ddc, box.start_s - reach_back_s, box.start_s + _EDGE_SLACK_S, box.offset_hz, coded=True)
    if not (spread := adverts.coded_spread(ddc, start)):
        return _NO_ADDRESS
    # A packet this long may come in several boxes. Each grows back to its start, so that it is counted once.
    is_first = start.time_s > box.start_s - _EDGE_SLACK_S
    whole = None if is_first else replace(box, start_s=start.time_s, duration_s=box.end_s - start.time_s)
    return _with_identity(_CODED._replace(box=whole), adverts.read_coded(ddc, start, spread))


def _read(iq: IqBuffer, box: Box, sign: float, start_s: float) -> Result:
    if sign == PERHAPS_CODED:
        found = _read_coded(iq, box)
        return found if isinstance(found, Detection) else _read_coded(iq, box, adverts.LONGEST_S)
    ddc = _ddc(iq, SYMBOL_RATE_HZ)
    start = adverts.find_start(ddc, start_s - _SYMBOL_SLACK_S, start_s + _SYMBOL_SLACK_S, box.offset_hz, coded=False)
    return _with_identity(_ADVERT, adverts.read_legacy(ddc, start))


def _survey(symbol_rate_hz: float, iq: IqBuffer, boxes: BoxArray) -> list[Result]:
    rows = boxes.rows
    extents = np.column_stack([rows["start_s"], rows["start_s"] + rows["duration_s"], rows["offset_hz"]])
    return [
        _read(iq, boxes[index], sign, start_s) if sign in (REMOTE_ID, PERHAPS_CODED) else _RESULTS[sign]
        for index, (sign, start_s) in enumerate(survey(_ddc(iq, symbol_rate_hz), extents).tolist())
    ]


def _gate(symbol_rate_hz: float, shortest_s: float = 0.0) -> Gate:
    widths_hz = _WIDTHS[0] * symbol_rate_hz, _WIDTHS[1] * symbol_rate_hz
    return Gate(widths_hz, (shortest_s or _SHORTEST_SYMBOLS / symbol_rate_hz, inf))


def _could_send(anchor: Box, packets: Sequence[Box], is_listed: bool) -> bool:
    widths_hz = [packet.bandwidth_hz for packet in packets if (packet.snr_db or 0) > _CLEAR_DB]
    is_too_narrow = len(widths_hz) >= _FEWEST_CLEAR and median(widths_hz) < _NARROWEST_BOX_HZ
    # A period drawn from the packets may be any connection's own, however weak or slowly coded.
    has_its_shape = not is_listed or (anchor.duration_s < _LONGEST_PACKET_S and not is_too_narrow)
    return has_its_shape and (anchor.frequency_hz or inf) > _LOWEST_HZ


TESTS: list[Survey | Test] = [
    *(Survey([_gate(rate_hz)], partial(_survey, rate_hz)) for rate_hz in (SYMBOL_RATE_HZ, 2 * SYMBOL_RATE_HZ)),
    Test([_gate(SYMBOL_RATE_HZ, _SHORTEST_CODED_S)], _read_coded, stage=Stage.SEARCH),
]
CLOCK = ConfuserClock(SLOT_S, _SLEEP_CLOCK_ACCURACY, _could_send, has_slots=True)
