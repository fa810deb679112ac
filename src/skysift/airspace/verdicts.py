"""Whether an aircraft may be where it is, going by the site's permits."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import get_args

from skysift.airspace.aircraft import Aircraft, Sighting
from skysift.airspace.judgement import Judgement, pending
from skysift.airspace.zones import at_least, locate
from skysift.core.earth import Fix
from skysift.core.events import Reason
from skysift.site.site import Permit, Site

__all__ = ["judge", "locate", "permits_of"]

_REASONS: tuple[Reason, ...] = get_args(Reason)
_EMERGENCY = "It declares an emergency"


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
        time_utc = fix.time_utc or time_utc - timedelta(seconds=max(0, latest.time_s - fix.time_s))
    zones = [volume for zone in permit.zones for volume in zone.volumes]
    legs = [leg.volume for leg in permit.legs or () if leg.window.holds(time_utc)]
    for volumes in filter(None, (zones, legs)):
        if fix is None or fix.is_stale:
            lack = "its position is not fresh" if fix else "it gives no position"
            return _Refusal("out of its volume", f"{permit.name} has a volume, and {lack}", fix is None)
        answers = {volume.contains(fix, site.ground_altitude_m) for volume in volumes}
        if True not in answers:
            if None not in answers:
                return _Refusal("out of its volume", f"It is outside the volume of {permit.name}")
            if not any(volume.outline.contains(fix.place, fix.error_m) for volume in volumes):
                detail = f"Its position is good only to {fix.error_m:,.0f} m, so it may be outside {permit.name}"
                return _Refusal("out of its volume", detail)
            return _Refusal("out of its volume", _doubtful_height(site, permit, fix))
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


def permits_of(site: Site, aircraft: Aircraft) -> list[Permit]:
    """The permits that name an aircraft, whether or not it keeps to them."""
    return list(dict.fromkeys(permit for ids in aircraft.vouched_ids for permit in site.permits_for(ids)))


def judge(site: Site, aircraft: Aircraft, permits: list[Permit], *, can_wait: bool) -> Judgement:
    """Judge it at the time when it was last heard, by the worst of the positions that are claimed for it."""
    doubt, emergency = aircraft.senders.doubt, aircraft.is_in_emergency
    stranger = None if permits else _stranger(site, aircraft, can_wait)
    refusals: dict[Fix | None, list[_Refusal | None]] = {}

    def rank(fix: Fix | None) -> tuple[object, ...]:
        refusals[fix] = [_refusal(site, permit, fix, aircraft.latest) for permit in permits] or [stranger]
        is_allowed = None in refusals[fix]
        return (True,) if is_allowed and not (doubt or emergency) else (False, locate(site, fix).rank, is_allowed)

    fix = aircraft.senders.worst_fix(rank)
    # An identity that is in doubt may be at none of its places.
    judged = min([fix, None], key=rank) if fix is None or doubt or aircraft.senders.is_unplaced else fix
    refusal = _nearest_refusal(refusals[judged])
    if doubt:
        refusal = _Refusal(stranger.reason if stranger else "suspect identity", doubt)
    if refusal is None and not emergency:
        return Judgement("cooperative", detail=f"Authorised by {permits[refusals[judged].index(None)].name}")
    whereabouts = locate(site, judged)
    if fix and fix.is_stale and not whereabouts.zone:
        fix = None  # it is given only to explain a zone
    if refusal and can_wait and refusal.may_change and not emergency:
        return replace(pending(whereabouts), fix=fix)
    reason, detail = (refusal.reason, refusal.detail) if refusal else ("emergency", None)
    severity = "low" if aircraft.said.role == "controller" else whereabouts.severity
    if emergency:
        severity, detail = at_least(severity, "high"), ". ".join(filter(None, (_EMERGENCY, detail)))
    return Judgement("non-cooperative", reason, detail, severity, whereabouts, fix, doubt, emergency)
