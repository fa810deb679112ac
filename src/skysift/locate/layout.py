"""Where the sensors and the anchors stand, on one map."""

import math
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations
from statistics import median
from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Doubles
from skysift.core.earth import Fix, LocalFrame, Place
from skysift.locate.clocks import Timed
from skysift.locate.posterior import FLYING, ON_THE_GROUND, RADIUS_SIGMAS, Heights, scale_m
from skysift.locate.snippets import LIGHT_M_S

_MAST_M = 5.0  # the lowest antenna's height, where the ground's altitude is not given
_UNKNOWN_HEIGHT_M = (50.0, 50.0)  # its mean and deviation
_BROADCAST_M, _BROADCAST_LAG_S = 2.5, 0.2  # the deviation of a drone's own GPS fix, and that fix's age
_FLAT_FROM_M = 30e3  # between sensors so far apart, a transmitter's height is lost in the error
_IN_A_LINE = 0.08  # the sensors' breadth, as a share of their length


class Sensor(NamedTuple):
    """A sensor that takes part in locating."""

    name: str
    place: Place
    altitude_m: float | None = None


class Anchor(NamedTuple):
    """A transmitter whose place is known."""

    name: str
    place: Place
    altitude_m: float | None = None
    height_m: float | None = None
    error_m: float = 1.0
    """One standard deviation."""


class Layout:
    """The map is azimuthal equidistant about the sensors' middle, so its distances are ground distances."""

    def __init__(self, sensors: Collection[Sensor], ground_altitude_m: float | None = None) -> None:
        self.sensors = {one.name: one for one in sensors}
        self.frame = LocalFrame(next((one.place for one in sensors), Place(0, 0)))
        if sensors:
            self.frame = LocalFrame(
                self.frame.from_map(*np.mean([self.frame.to_map(one.place) for one in sensors], axis=0))
            )
        altitudes_m = [one.altitude_m for one in sensors if one.altitude_m is not None]
        # The site's ground may be on another datum than the antennas' altitudes, so those are trusted first.
        self._ground_m = min(altitudes_m) - _MAST_M if altitudes_m else ground_altitude_m
        usual_m = median(altitudes_m) - min(altitudes_m) + _MAST_M if altitudes_m else _MAST_M
        self.places_m = {
            one.name: np.array([*self.frame.to_map(one.place), self._height_m(one.altitude_m, usual_m)])
            for one in sensors
        }
        widest_m = max((math.dist(*pair) for pair in combinations(self.places_m.values(), 2)), default=0.0)
        self.crossing_s = widest_m / LIGHT_M_S
        self.spacing_m = scale_m(self.stacked(self.sensors)) * 2 if sensors else 0.0
        """About the distance across the sensors, but not under 1.6 km."""

    def _height_m(self, altitude_m: float | None, or_else_m: float) -> float:
        return or_else_m if altitude_m is None or self._ground_m is None else altitude_m - self._ground_m

    def holds(self, sensors: Collection[Sensor]) -> bool:
        """Tell whether it has all these sensors, as they are."""
        return all(self.sensors.get(one.name) == one for one in sensors)

    def stacked(self, names: Iterable[str]) -> Doubles:
        """Give the sensors' east, north and up, a row for each."""
        return np.array([self.places_m[name] for name in names])

    def heights(self, *, is_grounded: bool) -> Heights:
        """Give the heights at which a transmitter is expected."""
        return ON_THE_GROUND if is_grounded or self.spacing_m > _FLAT_FROM_M else FLYING

    def are_in_a_line(self, names: Iterable[str]) -> bool:
        """Tell whether those sensors stand nearly in a line."""
        places_m = self.stacked(names)[:, :2]
        length, breadth = np.linalg.svd(places_m - places_m.mean(axis=0), compute_uv=False)
        return bool(breadth < _IN_A_LINE * length)

    def ranges_m(self, anchor: Anchor) -> dict[str, Timed]:
        """Give an anchor's distance from each sensor."""
        height_m = self._height_m(anchor.altitude_m, math.nan) if anchor.height_m is None else anchor.height_m
        height_m, error_m = _UNKNOWN_HEIGHT_M if math.isnan(height_m) else (height_m, 3 * anchor.error_m)
        rays_m = {name: (*self.frame.to_map(anchor.place), height_m) - at_m for name, at_m in self.places_m.items()}
        ranges_m = {name: float(np.linalg.norm(ray_m)) + 1e-9 for name, ray_m in rays_m.items()}
        return {
            name: Timed(range_m, math.hypot(anchor.error_m, error_m * rays_m[name][2] / range_m))
            for name, range_m in ranges_m.items()
        }


def anchor_of(aircraft: str, claims: Sequence[Fix], time_s: float) -> Anchor:
    """Give where an aircraft was at a time, by the nearest of its broadcasts."""
    claim = min(claims, key=lambda one: abs(one.time_s - time_s))
    speed_m_s, since_s = claim.speed_m_s or 0.0, time_s - claim.time_s
    flown_m, course = (0.0, 0.0) if claim.course_deg is None else (speed_m_s * since_s, math.radians(claim.course_deg))
    place = LocalFrame(claim.place).from_map(flown_m * math.sin(course), flown_m * math.cos(course))
    own_m = max(_BROADCAST_M, (claim.error_m or 0) / RADIUS_SIGMAS)
    error_m = math.hypot(own_m, speed_m_s * math.hypot(_BROADCAST_LAG_S, since_s / 2))
    return Anchor(aircraft, place, claim.altitude_m, claim.height_m, error_m)
