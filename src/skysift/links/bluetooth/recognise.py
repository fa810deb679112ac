"""Naming Bluetooth packets, and reading the Remote ID in adverts."""

import numpy as np

from skysift.core.bursts import Burst, Match
from skysift.links.bluetooth import adverts
from skysift.links.bluetooth.modulation import OVERSAMPLING, SYMBOL_RATE_HZ
from skysift.links.bluetooth.survey import ADVERT, CLASSIC, LOW_ENERGY, PERHAPS_CODED, REMOTE_ID, survey
from skysift.measure.air import Air
from skysift.measure.receiver import Receiver
from skysift.messages import ble

NAME = "bluetooth"
_WIDTHS = (0.3, 2.2)  # of the symbol rate
_PASSED, _FILTER_SPAN = 0.55, 8  # of the symbol rate; the filter's slopes nearly treble it
_SHORTEST_SYMBOLS = 50
_SHORTEST_CODED_S = 2.5e-3  # of Remote ID at full spread
_SYMBOL_SLACK_S, _EDGE_SLACK_S = 2e-6, 250e-6
_SAME_PACKET_S = 20e-6


def _match(confidence: float, evidence: str) -> Match:
    return Match(NAME, "ambient", confidence, (evidence,), channel_hz=None)


_ADVERT = _match(0.99, "GFSK packets at 1 Mbit/s open with the access address of Bluetooth LE adverts")
_CODED = _match(0.99, "GFSK packets open with the coded access address of long-range Bluetooth LE adverts")
_MATCHES = {
    CLASSIC: _match(0.98, "GFSK packets at 1 Mbit/s open with a valid Bluetooth access code"),
    LOW_ENERGY: _match(0.8, "GFSK packets have the symbol rate, deviation and preamble of Bluetooth LE"),
    ADVERT: _ADVERT,
    REMOTE_ID: _ADVERT,
}


def _receiver(air: Air, symbol_rate_hz: float) -> Receiver:
    return air.receiver(OVERSAMPLING * symbol_rate_hz, _PASSED * symbol_rate_hz, _FILTER_SPAN)


def _fitting(bursts: list[Burst], symbol_rate_hz: float) -> list[Burst]:
    narrowest_hz, widest_hz = (width * symbol_rate_hz for width in _WIDTHS)
    return [
        burst
        for burst in bursts
        if narrowest_hz < burst.bandwidth_hz < widest_hz
        and burst.duration_s * symbol_rate_hz > _SHORTEST_SYMBOLS
        and not burst.match
    ]


def _is_new(air: Air, start: adverts.Start) -> bool:
    already_read: list[adverts.Start] = air.memo.setdefault(adverts.Start, [])
    for other in already_read:
        if (
            abs(other.time_s - start.time_s) < _SAME_PACKET_S
            and abs(other.offset_hz - start.offset_hz) < SYMBOL_RATE_HZ
        ):
            return False
    already_read.append(start)
    return True


def _give(burst: Burst, advert: bytes | None) -> None:
    if advert and (identity := ble.parse(advert)):
        burst.identities += (identity,)


def _try_coded(air: Air, receiver: Receiver, burst: Burst, reach_back_s: float) -> None:
    from_s, to_s = burst.start_s - reach_back_s, burst.start_s + _EDGE_SLACK_S
    start = adverts.find_start(receiver, from_s, to_s, burst.offset_hz, coded=True)
    if spread := adverts.coded_spread(receiver, start):
        burst.match = _CODED
        if _is_new(air, start):
            _give(burst, adverts.read_coded(receiver, start, spread))


def first_look(air: Air, bursts: list[Burst]) -> None:
    for symbol_rate_hz in (SYMBOL_RATE_HZ, 2 * SYMBOL_RATE_HZ):
        if not (fitting := _fitting(bursts, symbol_rate_hz)):
            continue
        receiver = _receiver(air, symbol_rate_hz)
        boxes = np.array([(burst.start_s, burst.end_s, burst.offset_hz) for burst in fitting])
        for burst, (sign, start_s) in zip(fitting, survey(receiver, boxes).tolist(), strict=True):
            burst.match = _MATCHES.get(sign)
            if sign == REMOTE_ID:
                around_s = start_s - _SYMBOL_SLACK_S, start_s + _SYMBOL_SLACK_S
                start = adverts.find_start(receiver, around_s[0], around_s[1], burst.offset_hz, coded=False)
                if _is_new(air, start):
                    _give(burst, adverts.read_legacy(receiver, start))
            elif sign == PERHAPS_CODED:
                _try_coded(air, receiver, burst, _EDGE_SLACK_S)
                if not burst.match:  # a packet this long may come in several boxes
                    _try_coded(air, receiver, burst, adverts.LONGEST_S)


def second_look(air: Air, bursts: list[Burst]) -> None:
    """Long range decodes through noise and fades in which single symbols cannot be told."""
    for burst in _fitting(bursts, SYMBOL_RATE_HZ):
        if burst.duration_s > _SHORTEST_CODED_S:
            _try_coded(air, _receiver(air, SYMBOL_RATE_HZ), burst, _EDGE_SLACK_S)
