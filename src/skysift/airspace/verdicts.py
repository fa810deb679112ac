"""Whether an aircraft may be where it is, and how much it matters."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, get_args

from skysift.airspace.aircraft import Aircraft, Sighting
from skysift.core.earth import Fix, Place
from skysift.core.events import Proximity, Reason, Severity, Verdict
from skysift.site.site import Permit, Site

if TYPE_CHECKING:
    from skysift.site.volumes import Volume

_NEAR_M = 100.0
_SQUARE_DIGITS, _SQUARE_M = 2, 1000.0  # rounding a place to hundredths of a degree moves it by under 800 m
_LOOK_AHEAD_S = 60.0
_FARTHEST_HEARD_M = 100_000.0
_WORST_FIRST: tuple[Proximity, ...] = get_args(Proximity)
_REASONS: tuple[Reason, ...] = get_args(Reason)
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
    zone_size: tuple[float, ...] = field(default=(), compare=False)

    @property
    def rank(self) -> tuple[int, tuple[float, ...]]:
        """The worst is the lowest. Of nested zones, that is the innermost."""
        return _WORST_FIRST.index(self.proximity or "outside"), self.zone_size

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
    fix: Fix | None = None
    """The position that it rests on, which need not be the latest."""


def worst(places: Iterable[Whereabouts]) -> Whereabouts:
    return min(places, key=lambda one: one.rank)


def is_too_far(site: Site, fix: Fix) -> bool:
    return site.sensor is not None and site.sensor.distance_m(fix.place) > _FARTHEST_HEARD_M


@lru_cache(256)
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
            return Whereabouts("inside", name, volume.size)
    for name, volume in near:
        if volume.outline.is_within(_NEAR_M, fix.place, ahead_m, fix.course_deg or 0):
            return Whereabouts("approaching", name, volume.size)
    return Whereabouts("outside")


@lru_cache(256)
def _volumes_near(site: Site, square: Place, squares_away: int) -> "list[tuple[str, Volume]]":
    """The restricted ones, with their zones' names, the smallest first. A site may hold a whole country's."""
    volumes = ((zone.name, volume) for zone in site.restricted_zones for volume in zone.volumes)
    near = [(name, one) for name, one in volumes if one.outline.is_within((squares_away + 1) * _SQUARE_M, square)]
    return sorted(near, key=lambda pair: pair[1].size)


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


def _refusal(site: Site, permit: Permit, fix: Fix | None, latest: Sighting) -> _Refusal | None:
    time_utc = latest.time_utc
    if permit.legs == ():
        return _Refusal("not authorised", f"The intent of {permit.name} is contingent, or has no volumes")
    if not permit.is_active(time_utc):
        if time_utc is None:
            return _Refusal("out of time", f"{permit.name} has a window, and the time is unknown; give --start-time")
        return _Refusal("out of time", f"{permit.name} does not hold at this time")
    if fix and time_utc:  # an earlier position answers to the leg of its own time
        time_utc -= timedelta(seconds=max(0, latest.time_s - fix.time_s))
    zones = [volume for zone in permit.zones for volume in zone.volumes]
    legs = [leg.volume for leg in permit.legs or () if leg.window.holds(time_utc)]
    for volumes in filter(None, (zones, legs)):
        if fix is None:
            return _Refusal("out of its volume", f"{permit.name} has a volume, and it gives no position", True)
        answers = {volume.contains(fix, site.ground_altitude_m) for volume in volumes}
        if True not in answers:
            if None in answers:
                return _Refusal("out of its volume", _doubtful_height(site, permit, fix))
            return _Refusal("out of its volume", f"It is outside the volume of {permit.name}")
    return None


def _doubtful_height(site: Site, permit: Permit, fix: Fix) -> str:
    from skysift.site.volumes import contradicted_heights_m

    if contradicted_heights_m(fix, site.ground_altitude_m):
        return f"Its height of {fix.height_m:z.0f} m contradicts its altitude of {fix.altitude_m:z,.0f} m"
    return f"Its height cannot be shown to be within {permit.name}"


def _stranger(site: Site, aircraft: Aircraft, can_wait: bool) -> _Refusal:
    """Remote ID comes a message at a time, so the id that a permit names may be yet to come."""
    ids, time_utc = aircraft.ids, aircraft.latest.time_utc
    may_change = (
        can_wait
        and not aircraft.said.is_complete
        and any(
            all(ids.get(name, wanted if name != "tag" else None) == wanted for name, wanted in permit.ids.items())
            and permit.is_active(time_utc)
            for permit in site.permits
        )
    )
    return _Refusal("not authorised" if aircraft.is_named else "no identity", None, may_change)


def _nearest_refusal(refusals: list[_Refusal | None]) -> _Refusal | None:
    """The permit that it comes nearest to meeting says the most. None if it meets one."""
    return None if None in refusals else max(filter(None, refusals), key=lambda one: _REASONS.index(one.reason))


def judge(site: Site, aircraft: Aircraft, *, can_wait: bool) -> Judgement:
    """Judge it at the time when it was last heard, by the worst of the positions that are claimed for it."""
    permits = list(dict.fromkeys(permit for ids in aircraft.vouched_ids for permit in site.permits_for(ids)))
    doubt, stranger = aircraft.senders.doubt, None if permits else _stranger(site, aircraft, can_wait)
    refusals: dict[Fix | None, list[_Refusal | None]] = {}

    def rank(fix: Fix | None) -> tuple[object, ...]:
        refusals[fix] = [_refusal(site, permit, fix, aircraft.latest) for permit in permits] or [stranger]
        is_allowed = None in refusals[fix]
        return (True,) if is_allowed and not doubt else (False, locate(site, fix).rank, is_allowed)

    fix = aircraft.senders.worst_fix(rank)
    # An identity that is in doubt may be at none of its places.
    judged = min([fix, None], key=rank) if fix is None or doubt or aircraft.senders.is_unplaced else fix
    refusal = _nearest_refusal(refusals[judged])
    if doubt:
        refusal = _Refusal(stranger.reason if stranger else "suspect identity", doubt)
    if refusal is None:
        return Judgement("cooperative", detail=f"Authorised by {permits[refusals[judged].index(None)].name}")
    whereabouts = locate(site, judged)
    if can_wait and refusal.may_change:
        return replace(pending(whereabouts), fix=fix)
    severity = "low" if aircraft.said.role == "controller" else whereabouts.severity
    return Judgement("non-cooperative", refusal.reason, refusal.detail, severity, whereabouts, fix)
