"""Positions on a round Earth: good to 0.5%, which serves for ranges and speeds, and loads nothing."""

import math
from dataclasses import dataclass
from typing import NamedTuple

_EARTH_RADIUS_M = 6_371_000


class Place(NamedTuple):
    latitude: float
    longitude: float

    def distance_m(self, other: "Place") -> float:
        here, there, east = map(math.radians, (self.latitude, other.latitude, other.longitude - self.longitude))
        haversine = math.sin((there - here) / 2) ** 2 + math.cos(here) * math.cos(there) * math.sin(east / 2) ** 2
        return 2 * _EARTH_RADIUS_M * math.asin(min(1, math.sqrt(haversine)))

    def bearing_deg(self, other: "Place") -> float:
        here, there, east = map(math.radians, (self.latitude, other.latitude, other.longitude - self.longitude))
        north = math.cos(here) * math.sin(there) - math.sin(here) * math.cos(there) * math.cos(east)
        return math.degrees(math.atan2(math.sin(east) * math.cos(there), north)) % 360


def place_of(latitude: float | None, longitude: float | None) -> Place | None:
    """The place, if both are known and it is on the Earth."""
    if latitude is None or longitude is None or not (abs(latitude) <= 90 and abs(longitude) <= 180):
        return None
    return Place(latitude, longitude)


@dataclass(frozen=True, slots=True)
class Fix:
    """Where an aircraft said that it was, and how it was moving."""

    place: Place
    time_s: float = 0.0
    height_m: float | None = None
    altitude_m: float | None = None
    altitude_datum: str | None = None
    speed_m_s: float | None = None
    course_deg: float | None = None

    def distance_m(self, other: "Fix") -> float:
        """In three dimensions, if both give their level in the same way."""
        up_m = 0.0
        if self.height_m is not None and other.height_m is not None:
            up_m = other.height_m - self.height_m
        elif (
            self.altitude_m is not None and other.altitude_m is not None and self.altitude_datum == other.altitude_datum
        ):
            up_m = other.altitude_m - self.altitude_m
        return math.hypot(self.place.distance_m(other.place), up_m)
