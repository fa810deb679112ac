"""ASTM F3548 operational intents, as a service supplier's API gives them (astm-utm/Protocol, utm.yaml 1.0.0)."""

import math
from pathlib import Path
from typing import Literal

from skysift.core.documents import read_document
from skysift.core.earth import Place
from skysift.core.errors import SkysiftError, blamed_on
from skysift.site.entries import Entry, Latitude, Longitude, Radius, Time, checked
from skysift.site.schedule import TimeWindow
from skysift.site.site import Leg
from skysift.site.volumes import Outline, Volume


class _Point(Entry):
    lat: Latitude
    lng: Longitude


class _Polygon(Entry):
    vertices: list[_Point]


class _Radius(Entry):
    value: Radius
    units: Literal["M"]


class _Circle(Entry):
    center: _Point
    radius: _Radius


class _Altitude(Entry):
    value: float
    reference: Literal["W84"]
    units: Literal["M"]


class _Volume(Entry):
    outline_polygon: _Polygon | None = None
    outline_circle: _Circle | None = None
    altitude_lower: _Altitude | None = None
    altitude_upper: _Altitude | None = None

    def build(self) -> Volume:
        circle, polygon = self.outline_circle, self.outline_polygon
        if circle and not polygon:
            outline = Outline.circle(Place(circle.center.lat, circle.center.lng), circle.radius.value)
        elif polygon and not circle:
            outline = Outline.polygon([Place(vertex.lat, vertex.lng) for vertex in polygon.vertices])
        else:
            raise SkysiftError("give it either outline_polygon or outline_circle")
        floor_m = self.altitude_lower.value if self.altitude_lower else -math.inf
        return Volume(outline, floor_m, self.altitude_upper.value if self.altitude_upper else math.inf, "wgs84")


class _Time(Entry):
    value: Time


class _Volume4D(Entry):
    volume: _Volume
    time_start: _Time | None = None
    time_end: _Time | None = None


class _Reference(Entry):
    id: str
    state: Literal["Accepted", "Activated", "Nonconforming", "Contingent"]
    time_start: _Time
    time_end: _Time


class _Details(Entry):
    volumes: list[_Volume4D] | None = None


class _Intent(Entry):
    reference: _Reference
    details: _Details

    def legs(self) -> tuple[Leg, ...]:
        """Off-nominal volumes say where a flight in trouble may be, and authorise nothing."""
        reference, legs = self.reference, []
        for number, one in enumerate(self.details.volumes or [], 1):
            with blamed_on(f"details, volumes {number}"):
                start, end = one.time_start or reference.time_start, one.time_end or reference.time_end
                legs.append(Leg(one.volume.build(), TimeWindow(start.value, end.value)))
        return () if reference.state == "Contingent" else tuple(legs)


def read_intents(path: Path) -> dict[str, tuple[Leg, ...]]:
    """Each intent's legs by its id, from a file of one intent or a list, with or without the response round each."""
    document, intents = read_document(path), {}
    if isinstance(document, dict):
        document = document.get("operational_intents", document)
    items = document if isinstance(document, list) else [document]
    for number, item in enumerate(items, 1):
        with blamed_on(f"intent {number}" if len(items) > 1 else None):
            intent = checked(_Intent, item.get("operational_intent", item) if isinstance(item, dict) else item)
            if intent.reference.id.lower() in intents:
                raise SkysiftError("an earlier intent has the same id; keep only the newest")
            intents[intent.reference.id.lower()] = intent.legs()
    return intents
