"""Outlines from GeoJSON (RFC 7946)."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from skysift.core.documents import read_document
from skysift.core.earth import Place
from skysift.core.errors import SkysiftError, blamed_on
from skysift.site.entries import Entry, Latitude, Longitude, checked
from skysift.site.volumes import Outline

_Position = Annotated[
    tuple[Longitude, Latitude], BeforeValidator(lambda values: values[:2] if isinstance(values, list) else values)
]


class _Polygon(Entry):
    coordinates: list[list[_Position]]


class _Object(Entry):
    type: str
    features: list[Any] = []  # noqa: RUF012 - pydantic copies it
    geometries: list[Any] = []  # noqa: RUF012
    coordinates: list[Any] = []  # noqa: RUF012
    geometry: Any = None


def _outlines(document: Any) -> Iterator[Outline]:
    item = checked(_Object, document)
    match item.type:
        case "FeatureCollection" | "GeometryCollection":
            for number, part in enumerate(item.features or item.geometries, 1):
                with blamed_on(f"{'feature' if item.features else 'geometry'} {number}"):
                    yield from _outlines(part)
        case "Feature":
            yield from _outlines(item.geometry) if item.geometry else ()
        case "Polygon" | "MultiPolygon":
            for rings in [item.coordinates] if item.type == "Polygon" else item.coordinates:
                polygon = checked(_Polygon, {"coordinates": rings or [[]]})
                corners, *holes = ([Place(north, east) for east, north in ring] for ring in polygon.coordinates)
                yield Outline.polygon(corners, holes)
        case _:
            # It may stand for a circle or a corridor, which must not go unguarded in silence.
            raise SkysiftError(f"type {item.type[:30]!r} is no Feature or Polygon; remove it, or draw it as a polygon")


def read_outlines(path: Path) -> list[Outline]:
    """Read every polygon in a file."""
    if not (outlines := list(_outlines(read_document(path)))):
        raise SkysiftError("it holds no polygon; draw one")
    return outlines
