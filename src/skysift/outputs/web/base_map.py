"""Serves the base map that the site file names."""

import sqlite3
from contextlib import closing, suppress
from urllib.parse import urlsplit

from starlette.responses import FileResponse, Response

from skysift.site.station_settings import BaseMap

_DEEPEST_ZOOM = 30  # its tiles' numbers still fit SQLite's integers


def tile_origin(base_map: BaseMap | None) -> str:
    """Give the one outside origin from which the page may load pictures. By default there is none."""
    if not (base_map and base_map.url):
        return ""
    parts = urlsplit(base_map.url.replace("{s}", "*"))
    return f"{parts.scheme}://{parts.netloc}"


def _picture(content: bytes) -> Response:
    kind = "png" if content.startswith(b"\x89PNG") else "webp" if content.startswith(b"RIFF") else "jpeg"
    return Response(content, media_type=f"image/{kind}")


def whole_file(base_map: BaseMap | None) -> Response:
    """Answer with the site's picture or GeoJSON."""
    if base_map and base_map.path and base_map.kind != "mbtiles" and base_map.path.is_file():
        return (
            _picture(base_map.path.read_bytes())
            if base_map.kind == "image"
            else FileResponse(base_map.path, media_type="application/geo+json")
        )
    return Response(status_code=404)


def tile(base_map: BaseMap | None, zoom: int, column: int, row: int) -> Response:
    """Answer with one tile of the site's MBTiles, which counts its rows from the south."""
    if (
        base_map
        and base_map.path
        and base_map.kind == "mbtiles"
        and zoom <= _DEEPEST_ZOOM
        and max(column, row) < 1 << zoom
    ):
        query = "SELECT tile_data FROM tiles WHERE zoom_level = ? AND tile_column = ? AND tile_row = ?"
        with suppress(sqlite3.Error), closing(sqlite3.connect(f"{base_map.path.as_uri()}?mode=ro", uri=True)) as file:
            for (content,) in file.execute(query, (zoom, column, (1 << zoom) - 1 - row)):
                return _picture(content)
    return Response(status_code=404)
