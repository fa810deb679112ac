"""Finds the `[[allow]]` entries that are valid, and yet can never authorise a flight."""

from datetime import datetime

from skysift.site.schedule import TimeWindow
from skysift.site.site import Permit, Site

_LONGEST_IDS = {"serial": 20, "operator_id": 20, "registration": 36}  # ASTM F3411's 20 bytes, or a UUID
_ADDRESS_DIGITS = 12


def hopeless_permits(site: Site, now_utc: datetime) -> list[str]:
    """Give a sentence for each entry that can never hold again, with the cause and the cure."""
    found = (
        (permit, _wrong_id(permit) or _wrong_time(permit, now_utc) or _wrong_place(permit)) for permit in site.permits
    )
    return [f"The [[allow]] entry {permit.name!r} can never hold: {why}" for permit, why in found if why]


def _wrong_id(permit: Permit) -> str | None:
    ids = permit.ids
    if "tag" in ids:
        return "a tag changes whenever the aircraft restarts; allow the serial that its Remote ID gives"
    if len(ids.get("address", "0" * _ADDRESS_DIGITS)) != _ADDRESS_DIGITS:
        return "an address has six pairs of digits; copy it from a scan"
    for field, longest in _LONGEST_IDS.items():
        if len(text := ids.get(field, "")) > longest or not text.isascii():
            return f"no broadcast can carry that {field}, which has at most {longest} ASCII characters; correct it"
    return None


def _wrong_time(permit: Permit, now_utc: datetime) -> str | None:
    if not (left := permit.window.overlap(TimeWindow(now_utc))):
        return f"it ended at {permit.window.end:%Y-%m-%d %H:%M} UTC; remove it, or correct end"
    if permit.legs == ():
        return "its intent is contingent, or has no volumes; save the intent again"
    spans = [left] if permit.legs is None else list(filter(None, (left.overlap(leg.window) for leg in permit.legs)))
    if not spans:
        return "its intent has ended, or lies outside start and end; save the current intent"
    if permit.schedule and not any(map(permit.schedule.holds_within, spans)):
        return "its days and hours do not come round before it ends; correct one of them"
    return None


def _wrong_place(permit: Permit) -> str | None:
    outlines = [volume.outline for zone in permit.zones for volume in zone.volumes]
    if outlines and permit.legs and not any(one.meets(leg.volume.outline) for one in outlines for leg in permit.legs):
        return "its intent lies wholly outside its zone; remove one of the two"
    return None
