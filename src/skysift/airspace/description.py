"""What events say of a track's subject: its ids, its measurements, and the evidence in words."""

import math
from collections.abc import Iterator
from typing import Any, TypeAlias

from skysift.airspace.aircraft import Aircraft
from skysift.airspace.flood import FLOOD_COUNT, Flood
from skysift.airspace.zones import is_too_far
from skysift.core.units import count_of
from skysift.emitters.emitter import Emitter
from skysift.emitters.evidence import describe
from skysift.site.site import Site

Subject: TypeAlias = Emitter | Aircraft | Flood

_ONE_BAND_HZ = 500e6  # wider than any band that drones use, and narrower than the gap from 2.4 to 5 GHz
_CHECKSUM_CONFIDENCE, _NAME_CONFIDENCE = 0.99, 0.8  # only for people to read; a maker's address may be on a camera
_CLAIMS = (
    *("serial", "registration", "tag", "model", "aircraft_type", "operator_id"),
    *("operator_latitude", "operator_longitude", "home_latitude", "home_longitude"),
)


def radio_of(subject: Subject) -> Emitter | None:
    """Its own bursts on its main link. A flood has none, nor has what was heard only in packets."""
    return None if isinstance(subject, Flood) else subject.radio if isinstance(subject, Aircraft) else subject


def identity_fields(subject: Subject, speaker: Subject) -> dict[str, Any]:
    """Its link and frequency, and what it and the subject that speaks for it have said of themselves."""
    radio = radio_of(subject)
    frequency_hz = radio and radio.recent[-1].frequency_hz and sum(_extent_hz(radio)) / 2
    if radio is None and isinstance(subject, Aircraft):
        frequency_hz = subject.latest.frequency_hz
    said = [one.said for one in (subject, speaker) if isinstance(one, Aircraft)]
    claims = {name: value for one in said for name in _CLAIMS if (value := getattr(one, name)) is not None}
    return {"link": subject.link, "frequency_hz": frequency_hz} | dict.fromkeys(_CLAIMS) | claims


def measured_fields(subject: Subject) -> dict[str, Any]:
    """The fields of a track event that say when and how it was heard."""
    radio = radio_of(subject)
    if isinstance(subject, Emitter):
        confidence = subject.match.confidence if subject.match else None
    else:
        only_named = isinstance(subject, Aircraft) and all(one.is_only_a_name for one in subject.ways.values())
        confidence = _NAME_CONFIDENCE if only_named else _CHECKSUM_CONFIDENCE
    values = {
        "confidence": confidence,
        "start_s": subject.start_s,
        "end_s": max(subject.end_s, radio.end_s if radio else -math.inf),
        "burst_count": radio.burst_count if radio else getattr(subject, "broadcast_count", 0),
    }
    if radio is None:
        return values
    latest, (low_hz, high_hz) = radio.recent[-1], _extent_hz(radio)
    return values | {
        "role": radio.type.role,
        "offset_hz": latest.offset_hz + (low_hz + high_hz) / 2 - latest.position_hz,
        "bandwidth_hz": radio.bandwidth_hz,
        "span_hz": high_hz - low_hz,
        "snr_db": radio.snr_db,
        "duty": radio.duty,
        "period_s": radio.period_s,
        "useful_symbol_s": radio.timing.useful_symbol_s if radio.timing else None,
        "cyclic_prefix_s": radio.timing.cyclic_prefix_s if radio.timing else None,
    }


def _extent_hz(radio: Emitter) -> tuple[float, float]:
    """A link that hops between 2.4 and 5.8 GHz is nowhere near the middle. Then its latest burst stands for it."""
    (low_hz, high_hz), latest = radio.extent_hz, radio.recent[-1]
    if high_hz - low_hz < _ONE_BAND_HZ:
        return low_hz, high_hz
    return latest.position_hz - latest.bandwidth_hz / 2, latest.position_hz + latest.bandwidth_hz / 2


def evidence_of(subject: Subject, site: Site) -> Iterator[str]:
    """Why it is taken for what it is, in short sentences."""
    if isinstance(subject, Flood):
        yield f"Over {FLOOD_COUNT} new identities in half a minute: likely forged, but a real drone may be among them"
        yield f"{count_of(subject.broadcast_count, 'broadcast')} over {', '.join(sorted(subject.crowds))}"
        return
    radio = radio_of(subject)
    if isinstance(subject, Aircraft):
        yield from _of_broadcasts(subject, site)
    if radio and (radio is subject or radio.kind == "drone"):
        yield from describe(radio)
    if radio and (undecoded := next((one.undecoded for one in reversed(radio.recent) if one.undecoded), None)):
        yield undecoded


def _of_broadcasts(aircraft: Aircraft, site: Site) -> Iterator[str]:
    said, fix = aircraft.said, aircraft.fix
    ways = ", ".join(one.way for one in aircraft.ways.values())
    yield f"{count_of(aircraft.broadcast_count, 'broadcast')} decoded: {ways}"
    if aircraft.malformed_count:
        yield f"{aircraft.malformed_count:,} of them could not be parsed in full"
    if said.encrypted:
        yield "Its identity is encrypted" + (", so it is known by its tag, which lasts one flight" if said.tag else "")
    if said.network_name:
        yield f"Network name {said.network_name}, address {said.address}"
    elif said.address and not aircraft.is_named:
        yield f"Known only by its address, {said.address}"
    if fix and is_too_far(site, fix):
        yield "It claims to be farther away than it could be heard from, so its position counts as unknown"
    if not fix and said.latitude is not None:
        why = "it says that it has no fix" if said.position_invalid else "it is not fresh, or a clock is wrong"
        yield f"Its position counts as unknown: {why}"
