"""A site as it is drawn. It is stored, so that a report shows the zones as they were at the time."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from skysift.core.earth import Place
from skysift.core.events import Severity
from skysift.site.site import Site

AreaKind: TypeAlias = Literal["restricted", "other", "intent"]
_MOST_CORNERS = 2000  # more than a screen has pixels across
_DIGITS = 6  # of a degree, which is 0.1 m
_FARTHEST_M = 100_000  # beyond any sensor's range; a site file may hold a whole country's zones


@dataclass(frozen=True)
class Area:
    """One outline of a zone or an operational intent."""

    name: str
    kind: AreaKind
    severity: Severity | None
    rings: tuple[tuple[Place, ...], ...]
    """Its edge, and then its holes."""


@dataclass(frozen=True)
class SitePlan:
    """The parts of a site that a map needs. It holds no aircraft's id, and no secret."""

    sensor: Place | None = None
    time_zone: str | None = None
    areas: tuple[Area, ...] = ()


def _ring(corners: list[Place]) -> tuple[Place, ...]:
    some = corners[:: 1 + len(corners) // _MOST_CORNERS]
    return tuple(Place(round(latitude, _DIGITS), round(longitude, _DIGITS)) for latitude, longitude in some)


def plan_of(site: Site, *, with_intents: bool = True) -> SitePlan:
    """Make the plan of a site, with the largest areas first, so that the smaller are drawn over them."""
    found = []
    for zone in site.zones:
        kind: AreaKind = "restricted" if zone.restricted else "other"
        found += [(zone.name, kind, zone.severity if zone.restricted else None, one.outline) for one in zone.volumes]
    for permit in site.permits if with_intents else ():
        found += [(permit.name, "intent", None, leg.volume.outline) for leg in permit.legs or ()]
    areas = tuple(
        Area(name, kind, severity, tuple(map(_ring, outline.corners())))
        for name, kind, severity, outline in sorted(found, key=lambda one: -one[3].area_m2)
        if site.sensor is None or outline.is_within(_FARTHEST_M, site.sensor)
    )
    return SitePlan(site.sensor, site.time_zone.key if site.time_zone else None, areas)
