"""A position against the restricted zones, and the severity that follows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, get_args

from skysift.core.earth import Fix, Place
from skysift.core.events import SEVERITIES, Proximity, Severity
from skysift.site.site import Site, Zone

if TYPE_CHECKING:
    from skysift.site.volumes import Volume

NEAR_M = 100.0  # five seconds at a camera drone's top speed
LOOK_AHEAD_S = 60.0  # time for the tower to warn an aircraft
LARGEST_ERROR_M = 200.0  # twice NEAR_M, beyond which it says little about any zone
"""A measured fix that is less sure than this is drawn, and judged as position unknown."""
FARTHEST_HEARD_M = 100_000.0  # the radio horizon of an aircraft 500 m up
_SURELY_NEAR_DEG = FARTHEST_HEARD_M / 112_000  # no degree is longer
_SQUARE_DIGITS, _SQUARE_M = 2, 1000.0  # rounding a place to hundredths of a degree moves it by under 800 m
_SUREST_FIRST: tuple[Proximity, ...] = get_args(Proximity)


@dataclass(frozen=True, slots=True)
class Whereabouts:
    """Where an aircraft is, by the zone that makes it most severe. With no zones, all that is heard is guarded."""

    severity: Severity = "high"
    proximity: Proximity | None = None
    zone: str | None = None
    zones: tuple[str, ...] = ()
    """Each restricted zone that it is inside, the smallest first."""
    zone_size: tuple[float, ...] = field(default=(), compare=False)

    @property
    def rank(self) -> tuple[int, int, tuple[float, ...]]:
        """The worst is the lowest. Of equally severe zones, one that it is inside comes first, then the smallest."""
        return -SEVERITIES.index(self.severity), _SUREST_FIRST.index(self.proximity or "outside"), self.zone_size


def worst(places: Iterable[Whereabouts]) -> Whereabouts:
    """The most severe of them."""
    return min(places, key=lambda one: one.rank)


def at_least(severity: Severity, least: Severity) -> Severity:
    """The higher of two severities."""
    return max(severity, least, key=SEVERITIES.index)


def is_too_far(site: Site, fix: Fix) -> bool:
    """Whether the sensor could not have heard it from there."""
    if (
        site.sensor is None
        or abs(fix.place[0] - site.sensor[0]) + abs(fix.place[1] - site.sensor[1]) < _SURELY_NEAR_DEG
    ):
        return False
    return site.sensor.distance_m(fix.place) > FARTHEST_HEARD_M


def is_too_vague(fix: Fix) -> bool:
    """Whether a measured fix is too unsure to judge by. An error that an aircraft states always counts against it."""
    return fix.source != "broadcast" and (fix.error_m or 0) > LARGEST_ERROR_M


def run_ahead_m(fix: Fix) -> float:
    """How far along its course it is looked ahead of."""
    return 0 if fix.course_deg is None else LOOK_AHEAD_S * (fix.speed_m_s or 0)


@lru_cache(256)
def locate(site: Site, fix: Fix | None) -> Whereabouts:
    """Find the worst place that a fix allows. What is uncertain counts against it: its error, and an unknown height."""
    if not site.restricted_zones:
        return Whereabouts()
    if fix is None:
        # It is no worse than the worst place that it could be in.
        could_be_medium = any(at_least(zone.severity, "low") != "low" for zone in site.restricted_zones)
        return Whereabouts("medium" if could_be_medium else "low", "unknown")
    if is_too_vague(fix) or is_too_far(site, fix):
        return locate(site, None)
    found = _against_zones(site, fix)
    return worst([found, locate(site, None)]) if fix.is_stale else found


def _against_zones(site: Site, fix: Fix) -> Whereabouts:
    near = volumes_near(site, fix)
    inside = [(zone, volume) for zone, volume in near if volume.contains(fix, site.ground_altitude_m) is not False]
    names = tuple(dict.fromkeys(zone.name for zone, _ in inside))
    places = [Whereabouts(zone.severity, "inside", zone.name, names, volume.size) for zone, volume in inside]
    found = worst(places) if places else None
    margin_m, ahead_m = NEAR_M + (fix.error_m or 0), run_ahead_m(fix)
    for zone, volume in near:
        if zone.name not in names and zone.severity != "info":
            severity = at_least(SEVERITIES[SEVERITIES.index(zone.severity) - 1], "low")
            is_worse = found is None or SEVERITIES.index(severity) > SEVERITIES.index(found.severity)
            if is_worse and volume.outline.is_within(margin_m, fix.place, ahead_m, fix.course_deg or 0):
                found = Whereabouts(severity, "approaching", zone.name, names, volume.size)
    return found or Whereabouts("low", "outside")


def volumes_near(site: Site, fix: Fix) -> "list[tuple[Zone, Volume]]":
    """The restricted volumes that a fix could be in or approaching, and any a kilometre farther. The smallest first."""
    square = Place(round(fix.place.latitude, _SQUARE_DIGITS), round(fix.place.longitude, _SQUARE_DIGITS))
    return _volumes_near(site, square, math.ceil((NEAR_M + (fix.error_m or 0) + run_ahead_m(fix)) / _SQUARE_M) + 2)


@lru_cache(256)
def _volumes_near(site: Site, square: Place, squares_away: int) -> "list[tuple[Zone, Volume]]":
    """This is cached, since a site may hold a whole country's zones."""
    volumes = ((zone, volume) for zone in site.restricted_zones for volume in zone.volumes)
    near = [(zone, one) for zone, one in volumes if one.outline.is_within(squares_away * _SQUARE_M, square)]
    return sorted(near, key=lambda pair: pair[1].size)
