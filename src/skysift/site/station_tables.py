"""Reads the site file's tables for the store and the page."""

from typing import Annotated, Any

from pydantic import Field

from skysift.site.entries import Table, checked
from skysift.site.station_settings import Keeping


class _Keep(Table):
    days: Annotated[float, Field(gt=0, le=36_500)] | None = None
    clips_mb: Annotated[float, Field(ge=0)] | None = None


def read_keeping(table: Any) -> Keeping:
    """Read `[keep]`, which may be absent."""
    return Keeping(**checked(_Keep, {} if table is None else table).model_dump())
