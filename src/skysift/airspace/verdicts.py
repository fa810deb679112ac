"""Whether an aircraft may be where it is, and how much it matters."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, get_args

from skysift.airspace.aircraft import Aircraft
from skysift.airspace.places import Fix, Place
from skysift.airspace.site import Permit, Site
from skysift.core.events import Proximity, Reason, Severity, Verdict

if TYPE_CHECKING:
    from skysift.airspace.volumes import Volume

_NEAR_M = 100.0
_SQUARE_DIGITS, _SQUARE_M = 2, 1000.0  # rounding a place to hundredths of a degree moves it by under 800 m
_LOOK_AHEAD_S = 60.0
_FARTHEST_HEARD_M = 100_000.0
_WORST_FIRST: tuple[Proximity, ...] = get_args(Proximity)
_SEVERITIES: dict[Proximity | None, Severity] = {
    "inside": "critical",
    "approaching": "high",
    "unknown": "medium",
    "outside": "low",
    None: "high",  # with no zones, all that the sensor hears is guarded
}


@dataclass(frozen=True, slots=True)
class Whereabouts:
    """A position against the restricted zones. Both are None if the site has no such zones."""

    proximity: Proximity | None = None
    zone: str | None = None

    @property
    def severity(self) -> Severity:
        return _SEVERITIES[self.proximity]


@dataclass(frozen=True, slots=True)
class Judgement:
    verdict: Verdict | None = None
    reason: Reason | None = None
    detail: str | None = None
    severity: Severity | None = None
    """None if it needs no alert of its own."""
    whereabouts: Whereabouts = Whereabouts()


def worst(places: Iterable[Whereabouts]) -> Whereabouts:
    return min(places, key=lambda one: _WORST_FIRST.index(one.proximity or "outside"))


def is_too_far(site: Site, fix: Fix) -> bool:
    return site.sensor is not None and site.sensor.distance_m(fix.place) > _FARTHEST_HEARD_M


def locate(site: Site, fix: Fix | None) -> Whereabouts:
    """What is uncertain counts against the aircraft: an unknown height is inside a zone."""
    if not site.restricted_zones:
        return Whereabouts()
    if fix is None or is_too_far(site, fix):
        return Whereabouts("unknown")
    ahead_m = 0 if fix.course_deg is None else _LOOK_AHEAD_S * (fix.speed_m_s or 0)
    square = Place(round(fix.place.latitude, _SQUARE_DIGITS), round(fix.place.longitude, _SQUARE_DIGITS))
    near = _volumes_near(site, square, math.ceil((_NEAR_M + ahead_m) / _SQUARE_M))
    for name, volume in near:
        if volume.contains(fix, site.ground_altitude_m) is not False:
            return Whereabouts("inside", name)
    for name, volume in near:
        if volume.outline.is_within(_NEAR_M, fix.place, ahead_m, fix.course_deg or 0):
            return Whereabouts("approaching", name)
    return Whereabouts("outside")


@lru_cache(256)
def _volumes_near(site: Site, square: Place, squares_away: int) -> "list[tuple[str, Volume]]":
    """The restricted ones, with their zones' names. A site may hold a whole country's."""
    volumes = ((zone.name, volume) for zone in site.restricted_zones for volume in zone.volumes)
    return [(name, one) for name, one in volumes if one.outline.is_within((squares_away + 1) * _SQUARE_M, square)]


def unidentified(site: Site, detail: str | None = None, severity: Severity | None = None) -> Judgement:
    """A link that gives no identity, and so no position."""
    whereabouts = locate(site, None)
    return Judgement("non-cooperative", "no identity", detail, severity or whereabouts.severity, whereabouts)


def pending(whereabouts: Whereabouts) -> Judgement:
    detail = "A flight is authorised, and this may be it"
    return Judgement("non-cooperative", "identity pending", detail, "low", whereabouts)


@dataclass(frozen=True)
class _Refusal:
    reason: Reason
    detail: str | None = None
    may_change: bool = False
    """A broadcast that has not come yet could lift it."""


def _refusal(site: Site, permit: Permit, fix: Fix | None, time_utc: datetime | None) -> _Refusal | None:
    if permit.legs == ():
        return _Refusal("not authorised", f"The intent of {permit.name} is contingent, or has no volumes")
    if not permit.is_active(time_utc):
        if time_utc is None:
            return _Refusal("out of time", f"{permit.name} has a window, and the time is unknown; give --start-time")
        return _Refusal("out of time", f"{permit.name} does not hold at this time")
    zones = [volume for zone in permit.zones for volume in zone.volumes]
    legs = [leg.volume for leg in permit.legs or () if leg.window.holds(time_utc)]
    for volumes in filter(None, (zones, legs)):
        if fix is None:
            return _Refusal("out of its volume", f"{permit.name} has a volume, and it gives no position", True)
        answers = {volume.contains(fix, site.ground_altitude_m) for volume in volumes}
        if True not in answers:
            if None in answers:
                return _Refusal("out of its volume", f"Its height cannot be shown to be within {permit.name}")
            return _Refusal("out of its volume", f"It is outside the volume of {permit.name}")
    return None


def _stranger(site: Site, aircraft: Aircraft, can_wait: bool) -> _Refusal:
    """Remote ID comes a message at a time, so the id that a permit names may be yet to come."""
    ids, time_utc = aircraft.ids, aircraft.latest.time_utc
    may_change = (
        can_wait
        and aircraft.said.protocol != "dji-droneid"
        and any(
            all(ids.get(field, wanted if field != "tag" else None) == wanted for field, wanted in permit.ids.items())
            and permit.is_active(time_utc)
            for permit in site.permits
        )
    )
    return _Refusal("not authorised" if aircraft.is_named else "no identity", None, may_change)


def judge(site: Site, aircraft: Aircraft, *, can_wait: bool) -> Judgement:
    """Judge it at the time when it was last heard."""
    refusals = []
    for permit in site.permits_for(aircraft.ids):
        if refusal := _refusal(site, permit, aircraft.fix, aircraft.latest.time_utc):
            refusals.append(refusal)
        elif not aircraft.doubt:
            return Judgement("cooperative", detail=f"Authorised by {permit.name}")
        else:
            refusals.append(_Refusal("suspect identity"))
    # The permit that it comes nearest to meeting says the most.
    nearest = max(refusals, key=lambda one: get_args(Reason).index(one.reason), default=None)
    refusal = nearest or _stranger(site, aircraft, can_wait)
    places = [locate(site, fix) for fix in aircraft.fixes]
    if aircraft.doubt or not places:
        places.append(locate(site, None))
    whereabouts = worst(places)
    if aircraft.doubt:
        refusal = _Refusal("suspect identity" if nearest else refusal.reason, aircraft.doubt)
    if can_wait and refusal.may_change:
        return pending(whereabouts)
    severity = "low" if aircraft.said.role == "controller" else whereabouts.severity
    return Judgement("non-cooperative", refusal.reason, refusal.detail, severity, whereabouts)
