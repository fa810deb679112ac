"""Pieces of airspace. This loads Shapely, so import it late."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import shapely

from skysift.core.arrays import Doubles
from skysift.core.earth import Fix, LocalFrame, Place
from skysift.core.errors import SkysiftError

LARGEST_REACH_M = 500_000
"""Across more than this, a straight edge on our flat map is no longer the shortest path."""
# How far an altitude may be from the ellipsoid's. Sea level is within 110 m of it, and weather moves a pressure level.
_DATUM_ERRORS_M: dict[str | None, float] = {"wgs84": 0, "unknown": 110, "pressure": 500}
_TAKE_OFF_ERROR_M = 100.0  # a height is mostly over the take-off point, which may lie above or below the sensor


def east_north_m(origin: Place, places: Sequence[Place]) -> Doubles:
    """A row for each place, on the azimuthal equidistant map round the origin."""
    return np.array(list(map(LocalFrame(origin).to_map, places)))


def _step(length_m: float, azimuth_deg: float) -> tuple[float, float]:
    return length_m * math.sin(math.radians(azimuth_deg)), length_m * math.cos(math.radians(azimuth_deg))


@dataclass(frozen=True, eq=False)
class Outline:
    """Everything within `radius_m` of a shape, which is in metres east and north of `origin`."""

    origin: Place
    shape: Any
    radius_m: float
    reach_m: float

    @classmethod
    def circle(cls, centre: Place, radius_m: float) -> "Outline":
        """Make a circle."""
        return cls(centre, shapely.Point(0, 0), radius_m, radius_m)

    @classmethod
    def polygon(cls, corners: Sequence[Place], holes: Sequence[Sequence[Place]] = ()) -> "Outline":
        """Make a polygon, or raise `SkysiftError` if its corners make none."""
        if any(len(set(ring)) < 3 for ring in (corners, *holes)):
            raise SkysiftError("a polygon needs three different corners or more")
        shell = east_north_m(corners[0], corners)
        if (reach_m := float(np.hypot(*shell.T).max())) > LARGEST_REACH_M:
            raise SkysiftError(f"the polygon spans {reach_m / 1e3:,.0f} km, and the limit is 500; check its corners")
        shape = shapely.Polygon(shell, [east_north_m(corners[0], hole) for hole in holes])
        if not shape.is_valid:
            raise SkysiftError("the polygon's edges cross; list its corners in order round it")
        return cls(corners[0], shape, 0.0, reach_m)

    @cached_property
    def _frame(self) -> LocalFrame:
        return LocalFrame(self.origin)

    @cached_property
    def _edge(self) -> Any:
        return self.shape.boundary

    @cached_property
    def area_m2(self) -> float:
        """The ground that it covers."""
        return float(self.shape.area) + math.pi * self.radius_m**2

    def distance_m(self, place: Place) -> float:
        """How far a place is outside it, or minus how far inside."""
        point = self._frame.to_map(place)
        if self.radius_m:
            return math.hypot(*point) - self.radius_m
        distance_m = float(shapely.distance(self._edge, shapely.points(point)))
        return -distance_m if shapely.intersects_xy(self.shape, *point) else distance_m

    def contains(self, place: Place, error_m: float | None) -> bool | None:
        """Whether a place is inside it. None if its error leaves that open."""
        if not error_m:
            return self.is_within(0, place)
        distance_m = self.distance_m(place)
        return None if abs(distance_m) < error_m else distance_m < 0

    def meets(self, other: "Outline") -> bool:
        """Whether the two have any ground in common."""
        return bool(self.shape.distance(shapely.Polygon(other.rings(self.origin)[0])) <= self.radius_m)

    def is_within(self, margin_m: float, place: Place, ahead_m: float = 0.0, course_deg: float = 0.0) -> bool:
        """Whether it comes within the margin of a place, or of the straight run ahead of that place."""
        start = self._frame.to_map(place)
        if (range_m := math.hypot(*start)) > self.reach_m + margin_m + ahead_m:
            return False
        if range_m <= self.radius_m + margin_m if self.radius_m else shapely.intersects_xy(self.shape, *start):
            return True
        return bool(margin_m or ahead_m) and self.passing_m(place, ahead_m, course_deg) <= margin_m

    def passing_m(self, place: Place, ahead_m: float, course_deg: float) -> float:
        """How near the straight run ahead of a place comes to it. That is 0 or less if the run enters it."""
        start, (east_m, north_m) = self._frame.to_map(place), _step(ahead_m, course_deg)
        path = shapely.linestrings([start, (start[0] + east_m, start[1] + north_m)])
        return float(shapely.distance(self.shape, path)) - self.radius_m

    def corners(self) -> list[list[Place]]:
        """Its edge, anticlockwise, and then its holes, clockwise. Each ends where it began."""
        area = shapely.geometry.polygon.orient(self.shape.buffer(self.radius_m, 32) if self.radius_m else self.shape)
        return [[self._frame.from_map(*point) for point in ring.coords] for ring in (area.exterior, *area.interiors)]

    def rings(self, origin: Place) -> list[Doubles]:
        """Its corners in metres east and north of another origin."""
        return [east_north_m(origin, ring) for ring in self.corners()]


def _datum_error_m(fix: Fix) -> float:
    return _DATUM_ERRORS_M.get(fix.altitude_datum, _DATUM_ERRORS_M["unknown"])


def contradicted_heights_m(fix: Fix, ground_altitude_m: float | None) -> tuple[float, float] | None:
    """If its height and altitude disagree, the range over the ground that holds both.

    An altitude under the ground is only a broken altimeter's, and hides nothing.
    """
    if fix.height_m is None or fix.altitude_m is None or ground_altitude_m is None:
        return None
    implied_m, error_m = fix.altitude_m - ground_altitude_m, _datum_error_m(fix)
    if abs(implied_m - fix.height_m) <= error_m + _TAKE_OFF_ERROR_M or implied_m < -error_m - _TAKE_OFF_ERROR_M:
        return None
    return min(fix.height_m, implied_m - error_m), max(fix.height_m, implied_m + error_m)


@dataclass(frozen=True, eq=False)
class Volume:
    """The air over an outline, between a floor and a ceiling."""

    outline: Outline
    floor_m: float = -math.inf
    ceiling_m: float = math.inf
    datum: Literal["ground", "wgs84"] = "ground"

    @property
    def size(self) -> tuple[float, float, float]:
        """Orders volumes so that one inside another comes first."""
        return round(self.outline.area_m2), self.ceiling_m, -self.floor_m

    def contains(self, fix: Fix, ground_altitude_m: float | None) -> bool | None:
        """Whether a fix is inside it. None if its error, or an uncertain height, leaves that open."""
        if (is_over := self.outline.contains(fix.place, fix.error_m)) is False:
            return False
        lowest_m, highest_m = self._level_m(fix, ground_altitude_m)
        if self.floor_m <= lowest_m and highest_m <= self.ceiling_m:
            return is_over
        return False if highest_m < self.floor_m or lowest_m > self.ceiling_m else None

    def level_leeway_m(self, fix: Fix, ground_altitude_m: float | None) -> float:
        """How much its height and its altitude may change, in sum, before `contains` could answer otherwise."""
        levels_m = filter(math.isfinite, self._level_m(fix, ground_altitude_m))
        gaps_m = [level_m - limit_m for level_m in levels_m for limit_m in (self.floor_m, self.ceiling_m)]
        if fix.height_m is not None and fix.altitude_m is not None and ground_altitude_m is not None:
            implied_m, allowed_m = fix.altitude_m - ground_altitude_m, _datum_error_m(fix) + _TAKE_OFF_ERROR_M
            gaps_m += [abs(implied_m - fix.height_m) - allowed_m, implied_m + allowed_m]
        return min(map(abs, gaps_m), default=math.inf)

    def _level_m(self, fix: Fix, ground_altitude_m: float | None) -> tuple[float, float]:
        """The narrowest range that the fix gives for its level over this volume's datum."""
        stated_m = fix.vertical_error_m or 0
        if ground_altitude_m is not None and (heights_m := contradicted_heights_m(fix, ground_altitude_m)):
            base_m = 0 if self.datum == "ground" else ground_altitude_m
            return base_m + heights_m[0] - stated_m, base_m + heights_m[1] + stated_m
        height_m, altitude_m, error_m = fix.height_m, fix.altitude_m, _datum_error_m(fix)
        level_m = None
        if self.datum == "ground":
            if height_m is not None:
                level_m, error_m = height_m, 0
            elif altitude_m is not None and ground_altitude_m is not None:
                level_m = altitude_m - ground_altitude_m
        elif (altitude_m is None or error_m) and height_m is not None and ground_altitude_m is not None:
            level_m, error_m = ground_altitude_m + height_m, 0
        else:
            level_m = altitude_m
        return (
            (-math.inf, math.inf) if level_m is None else (level_m - error_m - stated_m, level_m + error_m + stated_m)
        )
