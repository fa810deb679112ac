"""Places on the WGS 84 ellipsoid, and local coordinates round one. It is the only model of the Earth in skysift."""

import math
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, TypeAlias

Vector: TypeAlias = tuple[float, float, float]
PositionSource: TypeAlias = Literal["broadcast", "tdoa", "bearings", "levels"]

_EQUATOR_RADIUS_M, _FLATTENING = 6_378_137.0, 1 / 298.257223563  # the two that define WGS 84
_ECCENTRICITY_2 = _FLATTENING * (2 - _FLATTENING)
_LATITUDE_ROUNDS = 4  # each divides the error by 1 / _ECCENTRICITY_2, which is 150


def _normal_radius_m(sin_latitude: float) -> float:
    """The radius of curvature across the meridian."""
    return _EQUATOR_RADIUS_M / math.sqrt(1 - _ECCENTRICITY_2 * sin_latitude * sin_latitude)


class Place(NamedTuple):
    """A latitude and longitude in degrees. Distances agree with the geodesic to 0.1 m at 500 km, and 1% at most."""

    latitude: float
    longitude: float

    def distance_m(self, other: "Place") -> float:
        """The distance over the ground."""
        return math.hypot(*LocalFrame(self).to_map(other))

    def bearing_deg(self, other: "Place") -> float:
        """The direction of the other place, clockwise from true north."""
        east_m, north_m, _ = LocalFrame(self).to_local(other)
        return math.degrees(math.atan2(east_m, north_m)) % 360


class LocalFrame:
    """Metres east, north and up from an origin. Altitudes are over the ellipsoid.

    Local coordinates are Cartesian, so a straight line in them is a radio path, and far ground lies below up = 0.
    Map coordinates are azimuthal equidistant: they keep each place's bearing and ground distance from the origin.
    """

    __slots__ = ("_cos", "_normal_m", "_sin", "altitude_m", "origin")

    def __init__(self, origin: Place, altitude_m: float = 0.0) -> None:
        self.origin, self.altitude_m = origin, altitude_m
        latitude = math.radians(origin.latitude)
        self._sin, self._cos = math.sin(latitude), math.cos(latitude)
        self._normal_m = _normal_radius_m(self._sin)

    def to_local(self, place: Place, altitude_m: float = 0.0) -> Vector:
        """The east, north and up of a point."""
        latitude, turn = math.radians(place.latitude), math.radians(place.longitude - self.origin.longitude)
        sin = math.sin(latitude)
        normal_m = _normal_radius_m(sin)
        from_axis_m = (normal_m + altitude_m) * math.cos(latitude)
        out_m = from_axis_m * math.cos(turn) - (self._normal_m + self.altitude_m) * self._cos
        polar_m = (normal_m * (1 - _ECCENTRICITY_2) + altitude_m) * sin - self._over_equator_m
        north_m, up_m = self._cos * polar_m - self._sin * out_m, self._cos * out_m + self._sin * polar_m
        return from_axis_m * math.sin(turn), north_m, up_m

    def from_local(self, east_m: float, north_m: float, up_m: float = 0.0) -> tuple[Place, float]:
        """The place and altitude of a point."""
        out_m = (self._normal_m + self.altitude_m + up_m) * self._cos - north_m * self._sin
        polar_m = self._over_equator_m + up_m * self._sin + north_m * self._cos
        from_axis_m = math.hypot(out_m, east_m)
        latitude = math.atan2(polar_m, from_axis_m * (1 - _ECCENTRICITY_2))
        for _ in range(_LATITUDE_ROUNDS):
            sin = math.sin(latitude)
            latitude = math.atan2(polar_m + _ECCENTRICITY_2 * _normal_radius_m(sin) * sin, from_axis_m)
        sin, cos = math.sin(latitude), math.cos(latitude)
        altitude_m = from_axis_m * cos + polar_m * sin - _EQUATOR_RADIUS_M**2 / _normal_radius_m(sin)
        longitude = math.remainder(self.origin.longitude + math.degrees(math.atan2(east_m, out_m)), 360)
        return Place(math.degrees(latitude), longitude), altitude_m

    def to_map(self, place: Place) -> tuple[float, float]:
        """The east and north of a place on the map."""
        east_m, north_m, up_m = self.to_local(place)
        if not (level_m := math.hypot(east_m, north_m)):
            return 0.0, abs(up_m + self.altitude_m) * math.pi / 2  # the origin, or the far side of the Earth
        radius_m = self._radius_m(north_m / level_m)
        scale = radius_m * math.atan2(level_m, radius_m + up_m + self.altitude_m) / level_m
        return east_m * scale, north_m * scale

    def from_map(self, east_m: float, north_m: float) -> Place:
        """The place at a point of the map."""
        if not (distance_m := math.hypot(east_m, north_m)):
            return self.origin
        radius_m = self._radius_m(north_m / distance_m)
        arc = distance_m / radius_m
        scale = math.sin(arc) / arc
        return self.from_local(east_m * scale, north_m * scale, radius_m * (math.cos(arc) - 1) - self.altitude_m)[0]

    @property
    def _over_equator_m(self) -> float:
        return (self._normal_m * (1 - _ECCENTRICITY_2) + self.altitude_m) * self._sin

    def _radius_m(self, cos_bearing: float) -> float:
        """The ground's radius of curvature along a bearing, by Euler's formula."""
        return self._normal_m / (1 + _ECCENTRICITY_2 / (1 - _ECCENTRICITY_2) * (self._cos * cos_bearing) ** 2)


def place_of(latitude: float | None, longitude: float | None) -> Place | None:
    """The place, if both are known and it is on the Earth."""
    if latitude is None or longitude is None or not (abs(latitude) <= 90 and abs(longitude) <= 180):
        return None
    return Place(latitude, longitude)


class Fix(NamedTuple):
    """Where an aircraft said that it was, or was measured to be, and how it was moving."""

    place: Place
    time_s: float = 0.0
    height_m: float | None = None
    altitude_m: float | None = None
    altitude_datum: str | None = None
    speed_m_s: float | None = None
    course_deg: float | None = None
    error_m: float | None = None
    """The radius that holds the truth 95% of the time. None if a broadcast does not state it."""
    source: PositionSource = "broadcast"
    time_utc: datetime | None = None
    vertical_error_m: float | None = None
    is_stale: bool = False
    """Its own timestamp is old, so the aircraft may be there or anywhere."""

    def seconds_from(self, other: "Fix") -> float:
        """The time between two fixes. A clip omits the time between its moments, which only their dates show."""
        by_date_s = (self.time_utc - other.time_utc).total_seconds() if self.time_utc and other.time_utc else 0
        return max(abs(self.time_s - other.time_s), abs(by_date_s))

    def distance_m(self, other: "Fix") -> float:
        """The distance in three dimensions, if both give their level in the same way, or else over the ground."""
        up_m = 0.0
        if self.height_m is not None and other.height_m is not None:
            up_m = other.height_m - self.height_m
        elif (
            self.altitude_m is not None and other.altitude_m is not None and self.altitude_datum == other.altitude_datum
        ):
            up_m = other.altitude_m - self.altitude_m
        return math.hypot(self.place.distance_m(other.place), up_m)


@dataclass(frozen=True, slots=True)
class Bearing:
    """The direction of a transmitter from an antenna array, clockwise from true north."""

    bearing_deg: float
    time_s: float = 0.0
    error_deg: float | None = None
    """The truth is within this of it, or of its mirror, 95% of the time."""
    mirror_deg: float | None = None
    """Antennas in a line cannot tell this direction from the other."""
