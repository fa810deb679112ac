"""Reads the site file's tables for the store and the page."""

import re
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from skysift.core.documents import read_document
from skysift.core.errors import SkysiftError, blamed_on
from skysift.site.entries import Latitude, Longitude, Table, Text, beside, checked
from skysift.site.station_settings import BaseMap, Keeping

_Days = Annotated[float, Field(gt=0, le=36_500)]
# The host goes into the page's Content-Security-Policy, which takes names and IPv4 addresses only.
_TILE_ADDRESS = re.compile(r"https?://(\{s}\.)?[A-Za-z0-9.-]+(:\d{1,5})?/[!-~]*")
_RASTER_START = re.compile(rb"\x89PNG|\xff\xd8\xff|RIFF....WEBP", re.DOTALL)


class _Keep(Table):
    days: _Days | None = None
    clips_mb: Annotated[float, Field(ge=0)] | None = None
    summary_days: _Days | None = None


class _Map(Table):
    tiles: Text | None = None
    file: Text | None = None
    corners: tuple[tuple[Latitude, Longitude], tuple[Latitude, Longitude]] | None = None
    attribution: str = ""
    max_zoom: Annotated[int, Field(ge=0, le=22)] = BaseMap.max_zoom


def read_keeping(table: Any) -> Keeping:
    """Read `[keep]`, which may be absent."""
    return Keeping(**checked(_Keep, {} if table is None else table).model_dump())


def read_base_map(table: Any, folder: Path) -> BaseMap | None:
    """Read `[map]`, which may be absent. A file that it names is looked for in `folder`."""
    if table is None:
        return None
    entry = checked(_Map, table)
    if entry.tiles and not entry.file:
        base_map = BaseMap("tiles", _tile_address(entry.tiles), max_zoom=entry.max_zoom)
    elif entry.file and not entry.tiles:
        with blamed_on(entry.file):
            base_map = _local_map(beside(folder, entry.file).resolve())
    else:
        raise SkysiftError("give it either tiles or file")
    if (base_map.kind == "image") != bool(entry.corners):
        raise SkysiftError("a picture, and nothing else, needs corners = [[south, west], [north, east]]")
    if entry.corners and not all(low < high for low, high in zip(*entry.corners, strict=True)):
        raise SkysiftError("corners should be [[south, west], [north, east]]; swap or correct them")
    return replace(base_map, corners=entry.corners, attribution=entry.attribution or base_map.attribution)


def _tile_address(url: str) -> str:
    slots = set(re.findall(r"\{(.*?)}", url)) - {"s", "r"}
    if not _TILE_ADDRESS.fullmatch(url) or slots not in ({"z", "x", "y"}, {"z", "x", "-y"}):
        raise SkysiftError("tiles should be an address like https://tiles.example/{z}/{x}/{y}.png")
    return url


def _local_map(path: Path) -> BaseMap:
    if not path.is_file():
        raise SkysiftError("there is no such file; a path starts from the site file's folder")
    with path.open("rb") as file:
        start = file.read(16)
    if _RASTER_START.match(start):
        return BaseMap("image", path=path)
    if start.startswith(b"SQLite format 3"):
        return _mbtiles(path)
    if path.suffix.lower() not in (".json", ".geojson"):
        raise SkysiftError("it is not a map; use MBTiles, GeoJSON, or a PNG, JPEG or WebP picture")
    document = read_document(path, "JSON")
    if not isinstance(document, dict) or not isinstance(document.get("features"), list):
        raise SkysiftError("it is not a GeoJSON FeatureCollection; export it as one")
    return BaseMap("geojson", path=path)


def _mbtiles(path: Path) -> BaseMap:
    """The tables are those of the MBTiles specification, version 1.3."""
    ends = "SELECT (SELECT min(zoom_level) FROM tiles), (SELECT max(zoom_level) FROM tiles), tile_data FROM tiles"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
            min_zoom, max_zoom, tile = connection.execute(ends).fetchone() or (0, 0, None)
            credit = connection.execute("SELECT value FROM metadata WHERE name = 'attribution'").fetchone()
    except sqlite3.Error as error:
        raise SkysiftError(f"it is not an MBTiles file ({error}); export it again") from None
    if not (isinstance(tile, bytes) and _RASTER_START.match(tile)):
        raise SkysiftError("it holds no picture tiles; export it as raster MBTiles, with PNG, JPEG or WebP tiles")
    attribution = re.sub("<[^>]*>", "", str(credit[0])) if credit else ""
    return BaseMap("mbtiles", path=path, attribution=attribution, min_zoom=min_zoom, max_zoom=max_zoom)
