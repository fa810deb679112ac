"""Recognises the broadcasts that cannot change an aircraft's verdict, so that they need not be judged one by one.

Remote ID comes up to ten times a second. Most broadcasts repeat the last, a little farther on, and far from any limit.
"""

import cmath
import math
from collections.abc import Collection
from operator import attrgetter

from skysift.airspace.senders import JUMP_ERROR_M, STALE_S
from skysift.airspace.zones import FARTHEST_HEARD_M, LOOK_AHEAD_S, NEAR_M, run_ahead_m, volumes_near
from skysift.core.earth import Fix
from skysift.core.identity import IDENTITY_FIELDS, Identity
from skysift.site.site import Permit, Site

LONGEST_S = 0.4 * STALE_S
"""How long a verdict stands without a fresh look, so that a position never goes stale unnoticed."""
SHORTEST_S = 0.5  # half the period that Remote ID must keep
"""The same, where time alone can change the verdict."""
_MOST_LEEWAY_M = 300.0  # well within the kilometre that `volumes_near` has to spare
_DEGREE_M = 112_000.0  # a little over the longest degree, so that no move is underestimated
_MOST_FORMS = 16  # Remote ID has six kinds of message
_WELL_WITHIN_M = 10.0  # of being near a zone, which it then is whatever its course

_MOTION = ("latitude", "longitude", "height_m", "altitude_m", "speed_m_s", "course_deg")
_OF_A_POSITION = ("altitude_datum", "position_error_m", "altitude_error_m")
_FIXED = [name for name in IDENTITY_FIELDS if name not in (*_MOTION, "climb_m_s", "position_time_s", "sequence")]
_motion_of, _fixed_of, _quality_of = attrgetter(*_MOTION), attrgetter(*_FIXED), attrgetter(*_OF_A_POSITION)


def _run_m(speed_m_s: float, course_deg: float) -> complex:
    return cmath.rect(LOOK_AHEAD_S * speed_m_s, math.radians(90 - course_deg))


class Steady:
    """How far an aircraft may move from where it was judged, and still be judged the same."""

    def __init__(
        self, site: Site, permits: Collection[Permit], said: Identity, fix: Fix | None, until_s: float
    ) -> None:
        self.until_s = until_s
        self._site, self._permits, self._said, self._fix = site, permits, said, fix
        self._forms: set[object] = set()
        """The fixed fields of the messages that are known to add nothing."""
        self._leeway_m: tuple[float, float, float] | None = None
        self._last_m = 0j, 0.0

    def covers(self, identity: Identity) -> bool:
        """Whether a further broadcast leaves the verdict as it is."""
        latitude, longitude, height_m, altitude_m, speed_m_s, course_deg = _motion_of(identity)
        form = _fixed_of(identity), latitude is None, height_m is None, altitude_m is None
        if form not in self._forms:
            if len(self._forms) >= _MOST_FORMS or not self._adds_nothing(identity):
                return False
            self._forms.add(form)
        if latitude is None or (fix := self._fix) is None:
            return latitude is None
        if longitude is None or speed_m_s is None or course_deg is None:  # then its motion comes from its path
            return False
        across_m, up_m, ahead_m = self._leeway_m or self._measure(fix)
        moved_m = complex((longitude - fix.place[1]) * self._east_degree_m, (latitude - fix.place[0]) * _DEGREE_M)
        risen_m = abs((height_m or 0) - (fix.height_m or 0)) + abs((altitude_m or 0) - (fix.altitude_m or 0))
        (last_m, last_risen_m), self._last_m = self._last_m, (moved_m, risen_m)
        return bool(
            abs(moved_m) < across_m
            and risen_m < up_m
            and abs(moved_m) + abs(_run_m(speed_m_s, course_deg) - self._run_m) < ahead_m
            and abs(moved_m - last_m) + risen_m + last_risen_m < JUMP_ERROR_M
        )

    def _adds_nothing(self, identity: Identity) -> bool:
        said, fix = self._said, self._fix
        if identity.malformed or identity.position_invalid:
            return False
        if identity.latitude is not None and (
            fix is None
            or _quality_of(identity) != (fix.altitude_datum, fix.error_m, fix.vertical_error_m)
            or (identity.height_m is None, identity.altitude_m is None)
            != (fix.height_m is None, fix.altitude_m is None)
        ):
            return False
        return all(new is None or new == old for new, old in zip(_fixed_of(identity), _fixed_of(said), strict=True))

    def _measure(self, fix: Fix) -> tuple[float, float, float]:
        """The distance to the nearest limit: over the ground, in level, and of the run ahead."""
        site, error_m = self._site, fix.error_m or 0
        across_m = up_m = ahead_m = _MOST_LEEWAY_M
        restricted = [volume for _, volume in volumes_near(site, fix)]
        permitted = [volume for permit in self._permits for zone in permit.zones for volume in zone.volumes]
        permitted += [leg.volume for permit in self._permits for leg in permit.legs or ()]
        outsides_m = {volume: volume.outline.distance_m(fix.place) for volume in (*restricted, *permitted)}
        for volume, outside_m in outsides_m.items():
            across_m = min(across_m, abs(abs(outside_m) - error_m))
            if outside_m <= error_m:
                up_m = min(up_m, volume.level_leeway_m(fix, site.ground_altitude_m))
        for volume in restricted:
            if volume.contains(fix, site.ground_altitude_m) is False:
                if (within_m := NEAR_M + error_m - outsides_m[volume]) > _WELL_WITHIN_M:
                    across_m = min(across_m, within_m)
                else:
                    passing_m = volume.outline.passing_m(fix.place, run_ahead_m(fix), fix.course_deg or 0)
                    ahead_m = min(ahead_m, abs(passing_m - NEAR_M - error_m))
        if site.sensor:
            across_m = min(across_m, abs(site.sensor.distance_m(fix.place) - FARTHEST_HEARD_M))
        # A degree of longitude is longest at the latitude nearest the equator that it can reach.
        self._east_degree_m = _DEGREE_M * math.cos(math.radians(max(0, abs(fix.place[0]) - _MOST_LEEWAY_M / 1e5)))
        self._run_m = 0j if fix.course_deg is None else _run_m(fix.speed_m_s or 0, fix.course_deg)
        self._leeway_m = across_m, up_m, ahead_m
        return self._leeway_m
