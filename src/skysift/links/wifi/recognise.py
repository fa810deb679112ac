"""Naming 802.11 frames, and reading the identities in them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from skysift.core.arrays import Doubles
from skysift.core.bands import inside
from skysift.core.bursts import Burst, Match
from skysift.core.units import format_hz, format_seconds
from skysift.links.wifi.frames import FILTER_SPAN, IDENTIFYING_KINDS, read_frames
from skysift.links.wifi.openings import BARKER_CODE, PREAMBLE, PREFIX, find_openings
from skysift.links.wifi.preamble import USUAL_TRAINING_NATS
from skysift.links.wifi.standard import FFT_SIZE, FULL_CLOCK_HZ, OCCUPIED, SHORT_PERIOD
from skysift.measure.air import Air
from skysift.messages import wifi
from skysift.messages.makers import load_makers

WIFI, NARROW = "wifi", "wifi-narrow"
_PUBLIC_SAFETY_BAND_HZ = (4940e6, 4990e6)
_VEHICLE_BAND_HZ = (5850e6, 5925e6)
LICENSED_BANDS_HZ = {5e6: (_PUBLIC_SAFETY_BAND_HZ,), 10e6: (_PUBLIC_SAFETY_BAND_HZ, _VEHICLE_BAND_HZ)}
"""By clock, where narrow 802.11 is ordinary traffic."""

_SHORTEST_FRAME = 300  # samples, less what the box may miss of the 480 in the shortest
_NARROW_CLOCKS_HZ = (5e6, 10e6)
_WIDEST_BOX = 1.25  # clocks
_SHORTEST_BEACON_S = 40e-6  # 60 bytes at 24 Mbit/s take longer
_QUARTERS = (0.25, 0.5, 0.75, OCCUPIED)
_FAINT_DB = 8.0
# Ordinary preambles half pass for slow ones, thousands of times a second. So an alert needs a training sequence
# that fits by chance once in 100 million tries, or three faint ones.
_NARROW_NATS = {False: 22.0, True: 13.0}
_FAINT_FRAMES_NEEDED = 3
_EVIDENCE = {
    PREAMBLE: "Frames open with 802.11's training: ten repeats of 0.8 µs, then two of 3.2 µs",
    BARKER_CODE: "Frames are spread by 802.11b's Barker code, once a microsecond",
    PREFIX: "OFDM with the symbol times of 802.11",
}
_MATCHES = {
    sign: Match(WIFI, "ambient", 0.8 if sign == PREFIX else 0.97, (evidence,), OCCUPIED * FULL_CLOCK_HZ)
    for sign, evidence in _EVIDENCE.items()
}


def _is_faint(burst: Burst) -> bool:
    return burst.snr_db is not None and burst.snr_db < _FAINT_DB


def _openings(air: Air, bursts: list[Burst], clock_hz: float, thorough: bool) -> Iterator[tuple[list[Burst], Doubles]]:
    """Groups of bursts, with a row for each one's `Opening`. Each is filtered to the part of the channel it holds."""
    by_width: dict[tuple[float, float], list[Burst]] = defaultdict(list)
    for burst in bursts:
        if burst.duration_s * clock_hz > _SHORTEST_FRAME:
            occupied = _QUARTERS[int(4 * burst.bandwidth_hz / clock_hz)] if burst.bandwidth_hz < clock_hz else OCCUPIED
            nats = USUAL_TRAINING_NATS if clock_hz == FULL_CLOCK_HZ else _NARROW_NATS[_is_faint(burst)]
            by_width[occupied, nats].append(burst)
    for (occupied, nats), group in by_width.items():
        boxes = np.array([(burst.start_s, burst.start_s + burst.duration_s, burst.offset_hz) for burst in group])
        receiver = air.receiver(clock_hz, occupied * clock_hz, FILTER_SPAN)
        yield group, find_openings(receiver, boxes, occupied, nats, thorough)


def _find_frames(air: Air, bursts: list[Burst], clock_hz: float, thorough: bool) -> list[tuple[Burst, list[float]]]:
    """The bursts that are 802.11 at this clock, each with its `Opening`. They are given their identities."""
    found = [
        (burst, opening)
        for group, openings in _openings(air, bursts, clock_hz, thorough)
        for burst, opening in zip(group, openings.tolist(), strict=True)
        if opening[0]
    ]
    # A frame goes to the first box that holds it, and a stretch of the noise floor may yet be dropped.
    framed = [one for one in found if one[1][0] != PREFIX and one[0].duration_s > _SHORTEST_BEACON_S]
    framed.sort(key=lambda one: one[0].continuous)
    if framed:
        makers = air.memo.get("makers") or load_makers()
        boxes, openings = zip(*framed, strict=True)
        for burst, content in read_frames(air, clock_hz, list(boxes), np.array(openings), IDENTIFYING_KINDS):
            if content and (identity := wifi.parse(content, makers)):
                burst.identities += (identity,)
    return found


def recognise_wifi(air: Air, bursts: list[Burst], *, thorough: bool) -> None:
    # A preamble in a box that louder frames cross is most likely theirs.
    wide = [one for one in bursts if one.bandwidth_hz > 3.5e6 and not one.crossed and (thorough or not one.continuous)]
    for burst, opening in _find_frames(air, wide, FULL_CLOCK_HZ, thorough):
        burst.match = _MATCHES[int(opening[0])]


def _narrow_match(burst: Burst, clock_hz: float, offset_hz: float) -> Match:
    evidence: tuple[str, ...] = (
        f"Frames open with 802.11's training sequences, slowed to a {format_hz(clock_hz)} channel: "
        f"ten repeats of {format_seconds(SHORT_PERIOD / clock_hz)}, then two of {format_seconds(FFT_SIZE / clock_hz)}",
    )
    channel = OCCUPIED * clock_hz, offset_hz
    if inside(LICENSED_BANDS_HZ[clock_hz], burst.frequency_hz):
        return Match(NARROW, "ambient", 0.9, (*evidence, "This band is kept for vehicles or public safety"), *channel)
    hint = "Drones such as DJI's Mavic Air and Mini use narrow channels; ordinary Wi-Fi equipment does not"
    match = Match(NARROW, "drone", 0.9 if clock_hz == 5e6 else 0.8, (*evidence, hint), *channel)
    if _is_faint(burst) and not burst.identities:
        return replace(match, confidence=match.confidence - 0.1, bursts_needed=_FAINT_FRAMES_NEEDED)
    return match


def _could_be(burst: Burst, clock_hz: float, thorough: bool) -> bool:
    """Of a faint frame, a fade may leave only a quarter of the channel in view."""
    narrowest = 0.22 if thorough and _is_faint(burst) else 0.35
    return narrowest < burst.bandwidth_hz / clock_hz < (2.1 if burst.continuous else _WIDEST_BOX)


def recognise_narrow(air: Air, bursts: list[Burst], *, thorough: bool) -> None:
    bursts = [one for one in bursts if one.bandwidth_hz < _WIDEST_BOX * max(_NARROW_CLOCKS_HZ) or one.continuous]
    for clock_hz in _NARROW_CLOCKS_HZ:
        fitting = [burst for burst in bursts if not burst.match and _could_be(burst, clock_hz, thorough)]
        for burst, (_, _, offset_hz, _) in _find_frames(air, fitting, clock_hz, thorough):
            burst.match = _narrow_match(burst, clock_hz, offset_hz)
