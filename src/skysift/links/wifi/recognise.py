"""Naming 802.11 frames, and reading the identities in them."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from math import inf

import numpy as np

from skysift.core.arrays import Complex
from skysift.core.bands import inside
from skysift.core.box_array import BoxArray
from skysift.core.bursts import Box, LinkType, Match
from skysift.core.identity import Identity
from skysift.core.units import format_hz, format_seconds
from skysift.dsp.cyclic_prefix import CYCLIC_PREFIX_NATS, fold, levelled_products
from skysift.links.link import Detection, Gate, Rejection, Result, Stage, Survey, Test
from skysift.links.wifi.frames import BARKER_CODE, FAINT_DB, NOTHING, PREAMBLE, PREFIX, Walk, walk
from skysift.links.wifi.standard import FFT_SIZE, FULL_CLOCK_HZ, OCCUPIED, SHORT_PERIOD
from skysift.measure.iq_buffer import IqBuffer
from skysift.messages import wifi
from skysift.messages.makers import Makers, load_makers

WIFI = LinkType("wifi", "Wi-Fi", "ambient", lost_after_s=10.0)
NARROW = LinkType("wifi-narrow", "Narrow-channel Wi-Fi", "drone", "video")
_LICENSED_NARROW = replace(NARROW, kind="ambient", role="traffic")
_PUBLIC_SAFETY_BAND_HZ = (4940e6, 4990e6)
_VEHICLE_BAND_HZ = (5850e6, 5925e6)
LICENSED_BANDS_HZ = {5e6: (_PUBLIC_SAFETY_BAND_HZ,), 10e6: (_PUBLIC_SAFETY_BAND_HZ, _VEHICLE_BAND_HZ)}
"""By clock, where narrow 802.11 is ordinary traffic."""

_SHORTEST_FRAME = 300  # samples, less what the box may miss of the 480 in the shortest
_NARROW_CLOCKS_HZ = (5e6, 10e6)
_NARROWEST_BOX_HZ = 3.5e6  # at the full clock: eleven subcarriers still show a preamble
_NARROW_BOXES, _WIDEST_CONTINUOUS = (0.35, 1.25), 2.1  # in clocks
_NARROWEST_FAINT_BOX = 0.22  # a fade may leave only a quarter of a faint frame's channel in view
_NARROWEST_FOR_PREFIXES_HZ = FULL_CLOCK_HZ / 2
_DATA_SYMBOLS = ((64, 2, (80, 72)), (256, 4, (272, 288, 320)))
"""In samples: the useful time, a cell that divides every prefix, and the total times. The second is 802.11ax."""
_FAINT_FRAMES_NEEDED = 3  # since a faint frame's training need only fit as well as chance does once in 15,000 tries
_FILLED = 0.6  # of a box's time; frames of 70 µs or more, with the usual 45 between them
_EVIDENCE = {
    PREAMBLE: "Frames open with 802.11's training: ten repeats of 0.8 µs, then two of 3.2 µs",
    BARKER_CODE: "Frames are spread by 802.11b's Barker code, once a microsecond",
    PREFIX: "OFDM with the symbol times of 802.11",
}
_NO_PREAMBLE = Rejection("no preamble")
_MATCHES = {
    sign: Match(WIFI, 0.8 if sign == PREFIX else 0.97, (text,), OCCUPIED * FULL_CLOCK_HZ, is_conclusive=sign != PREFIX)
    for sign, text in _EVIDENCE.items()
}
SPREAD = _MATCHES[BARKER_CODE]
_RESULTS: dict[int, Result] = {NOTHING: _NO_PREAMBLE, **{sign: Detection(one) for sign, one in _MATCHES.items()}}


def _has_data_symbols(samples: Complex) -> bool:
    for useful, cell, totals in _DATA_SYMBOLS:
        products, energy = levelled_products(samples, useful, cell)
        if any(fold(products, energy, one / cell, (one - useful) // cell).nats > CYCLIC_PREFIX_NATS for one in totals):
            return True
    return False


def _is_faint(box: Box) -> bool:
    return box.snr_db is not None and box.snr_db < FAINT_DB


def _narrow_match(iq: IqBuffer, box: Box, clock_hz: float, offset_hz: float, has_identity: bool) -> Match:
    proof = (
        f"Frames open with 802.11's training sequences, slowed to a {format_hz(clock_hz)} channel: "
        f"ten repeats of {format_seconds(SHORT_PERIOD / clock_hz)}, then two of {format_seconds(FFT_SIZE / clock_hz)}"
    )
    channel = OCCUPIED * clock_hz, (box.center_hz or 0) + offset_hz
    # At the receiver's edge it may be an alias, whose source lies a sample rate away.
    sides = [0, *(side for side in (-1, 1) if box.is_on_the_slope(side, iq.sample_rate_hz))] if box.center_hz else []
    if any(inside(LICENSED_BANDS_HZ[clock_hz], box.position_hz - side * iq.sample_rate_hz) for side in sides):
        return Match(_LICENSED_NARROW, 0.9, (proof, "This band is kept for vehicles or public safety"), *channel)
    hint = "Drones such as DJI's Mavic Air and Mini use narrow channels; ordinary Wi-Fi equipment does not"
    confidence = 0.9 if clock_hz == min(_NARROW_CLOCKS_HZ) else 0.8
    if _is_faint(box) and not has_identity:
        return Match(NARROW, confidence - 0.1, (proof, hint), *channel, _FAINT_FRAMES_NEEDED, is_conclusive=False)
    return Match(NARROW, confidence, (proof, hint), *channel)


def _results(iq: IqBuffer, makers: Makers | None, clock_hz: float, boxes: BoxArray, found: Walk) -> list[Result]:
    identities = defaultdict[int, tuple[Identity, ...]](tuple)
    for index, content in found.contents:
        if identity := wifi.parse(content, makers or load_makers()):
            identities[index] += (identity,)
    results, is_narrow = [_RESULTS[sign] for sign in found.signs.tolist()], clock_hz != FULL_CLOCK_HZ
    for index in np.flatnonzero(found.signs).tolist() if is_narrow else identities:
        plain, heard, offset_hz = results[index], identities.get(index, ()), float(found.channels_hz[index])
        assert isinstance(plain, Detection)
        match = _narrow_match(iq, boxes[index], clock_hz, offset_hz, bool(heard)) if is_narrow else plain.match
        results[index] = Detection(match, identities=heard)
    return results


def _survey(makers: Makers | None, clock_hz: float, iq: IqBuffer, boxes: BoxArray) -> list[Result]:
    return _results(iq, makers, clock_hz, boxes, walk(iq, boxes, clock_hz))


def _survey_crossed(makers: Makers | None, iq: IqBuffer, boxes: BoxArray) -> list[Result]:
    """A preamble in a box that louder frames cross may be theirs. So frames must fill it, or one name a drone."""
    found = walk(iq, boxes, FULL_CLOCK_HZ)
    is_filled = (found.filled_s > _FILLED * boxes.rows["duration_s"]).tolist()
    return [
        one if is_own or (isinstance(one, Detection) and one.identities) else _NO_PREAMBLE
        for one, is_own in zip(_results(iq, makers, FULL_CLOCK_HZ, boxes, found), is_filled, strict=True)
    ]


def _search(makers: Makers | None, clock_hz: float, iq: IqBuffer, box: Box) -> Result:
    """Look on past the start of a box, which another signal or a fade may have made."""
    if clock_hz != FULL_CLOCK_HZ and box.bandwidth_hz < _NARROW_BOXES[0] * clock_hz and not _is_faint(box):
        return _NO_PREAMBLE
    found = walk(iq, boxes := BoxArray.of([box]), clock_hz, thorough=True)
    if found.signs[0] != NOTHING:
        return _results(iq, makers, clock_hz, boxes, found)[0]
    is_wide = clock_hz == FULL_CLOCK_HZ and box.bandwidth_hz >= _NARROWEST_FOR_PREFIXES_HZ
    return _RESULTS[PREFIX if is_wide and _has_data_symbols(found.samples) else NOTHING]


def full_clock_tests(makers: Makers | None) -> list[Survey | Test]:
    """Make the tests of ordinary Wi-Fi."""
    gate = Gate((_NARROWEST_BOX_HZ, inf), (_SHORTEST_FRAME / FULL_CLOCK_HZ, inf), crossed=False)
    return [
        Survey([gate._replace(continuous=False)], partial(_survey, makers, FULL_CLOCK_HZ)),
        Survey([gate._replace(continuous=False, crossed=True)], partial(_survey_crossed, makers)),
        Test([gate], partial(_search, makers, FULL_CLOCK_HZ), stage=Stage.SEARCH),
    ]


def narrow_tests(makers: Makers | None) -> list[Survey | Test]:
    """Make the tests of 5 and 10 MHz channels."""
    tests: list[Survey | Test] = []
    for clock_hz in _NARROW_CLOCKS_HZ:
        narrowest_hz, widest_hz = (share * clock_hz for share in _NARROW_BOXES)
        gate = Gate((narrowest_hz, widest_hz), (_SHORTEST_FRAME / clock_hz, inf))
        unbroken = gate._replace(bandwidth_hz=(narrowest_hz, _WIDEST_CONTINUOUS * clock_hz), continuous=True)
        faded = gate._replace(bandwidth_hz=(_NARROWEST_FAINT_BOX * clock_hz, widest_hz))
        tests.append(Survey([gate, unbroken], partial(_survey, makers, clock_hz)))
        tests.append(Test([faded, unbroken], partial(_search, makers, clock_hz), stage=Stage.SEARCH))
    return tests
