"""What measured positions and bearings add to a track, whether one sensor or a merged picture holds it."""

import math
from collections import deque
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from skysift.airspace.judgement import Judgement, judgement_of, rejudged
from skysift.airspace.positions import fix_of, position_fields
from skysift.airspace.senders import BACK_FOR_S, DOUBT_S, LAG_S, STALE_S, could_fly
from skysift.airspace.zones import at_least, is_too_vague, locate
from skysift.core.bursts import Kind
from skysift.core.earth import Bearing, Fix
from skysift.core.events import AlertEvent, TrackEvent
from skysift.site.site import Site

_ERRORS_APART, _IN_A_ROW = 3, 5  # an honest fix is seldom one error off, so five that are three off are no chance
_UNSTATED_ERROR_M = 30.0  # 14 CFR 89.310 allows 100 feet
_MOST_FIXES = 32  # to bound memory


def contradicts(measured: Fix, claimed: Fix) -> bool:
    """Whether a measured fix is over three times its error from a broadcast one, which is itself late and inexact."""
    error_m, apart_s = measured.error_m or 0, LAG_S + abs(measured.time_s - claimed.time_s)
    own_m = max(_UNSTATED_ERROR_M, claimed.error_m or 0) + apart_s * (claimed.speed_m_s or 0)
    return measured.place.distance_m(claimed.place) > max(_ERRORS_APART * error_m, error_m + own_m)


class Measurements:
    """The fixes and bearings of one track. All their times are on one clock."""

    def __init__(self) -> None:
        self._fixes: deque[Fix] = deque(maxlen=_MOST_FIXES)
        self._bearing: Bearing | None = None
        self._claims: dict[str, Fix] = {}
        """The latest broadcast position at each sensor."""
        self._miss_count = 0
        self._doubt, self._doubted_s = "", -math.inf

    def add_fix(self, fix: Fix, claimed: Fix | None = None) -> None:
        """Take a measured fix, and check the position that the aircraft broadcast against it."""
        self._fixes.append(fix)
        if claimed is None or claimed.source != "broadcast":
            return
        if contradicts(fix, claimed):
            self._miss_count += 1
            if self._miss_count >= _IN_A_ROW:
                self._doubt, self._doubted_s = "It is measured to be far from the position that it gives", fix.time_s
        else:
            self._miss_count = 0

    def add_claim(self, sensor_id: str, fix: Fix) -> None:
        """Take the position that one sensor heard it broadcast, and check that against what the others heard."""
        self._claims = {name: one for name, one in self._claims.items() if abs(fix.time_s - one.time_s) <= STALE_S}
        for name, other in self._claims.items():
            if name != sensor_id and not could_fly(fix, other):
                self._doubt = f"The same identity is in two places, {fix.distance_m(other):,.0f} m apart"
                self._doubted_s = fix.time_s
        self._claims[sensor_id] = fix

    def add_bearing(self, bearing: Bearing) -> None:
        """Take a measured bearing, which is shown while there is no position."""
        self._bearing = bearing

    def fix(self, now_s: float) -> Fix | None:
        """The latest fix, while it is fresh."""
        return self._fixes[-1] if self._fixes and now_s - self._fixes[-1].time_s <= STALE_S else None

    def bearing(self, now_s: float) -> Bearing | None:
        """The latest bearing, while it is fresh."""
        return self._bearing if self._bearing and now_s - self._bearing.time_s <= STALE_S else None

    def doubt(self, now_s: float) -> str | None:
        """Why the broadcast position is not believed."""
        return self._doubt if now_s - self._doubted_s <= DOUBT_S else None

    @property
    def is_empty(self) -> bool:
        """Whether nothing has been measured."""
        return not (self._fixes or self._bearing)

    def has_say(self, now_s: float) -> bool:
        """Whether it has anything to judge by."""
        return bool(self.fix(now_s) or self.doubt(now_s))

    def shown(self, claimed: Fix | None, now_s: float) -> Fix | None:
        """The position to draw: the broadcast one, unless there is none or it is not believed."""
        return claimed if claimed and not self.doubt(now_s) else self.fix(now_s) or claimed

    def judged(
        self, judgement: Judgement, kind: Kind, site: Site, now_s: float, friends: Collection[Fix | None] = ()
    ) -> Judgement:
        """Judge it again by where it is measured to be. `friends` are the authorised aircraft's positions."""
        doubt, latest = self.doubt(now_s), self.fix(now_s)
        if doubt:
            judgement = self._suspected(judgement, doubt, kind, site, now_s)
        if latest is None or judgement.severity is None or judgement.reason == "flood of identities":
            return judgement
        # As with broadcasts, the worst stands a little while, so that a flight along a zone's edge is one event.
        recent = (one for one in reversed(self._fixes) if latest.time_s - one.time_s < BACK_FOR_S)
        fix = min(recent, key=lambda one: locate(site, one).rank)
        whereabouts, has_claim = locate(site, fix), judgement.fix is not None
        if has_claim and (is_too_vague(fix) or not self._miss_count):
            return judgement
        # A fix is of one transmitter, and an identity that is in doubt may have two.
        if (has_claim or judgement.doubt) and whereabouts.rank > judgement.whereabouts.rank:
            return judgement if has_claim else replace(judgement, fix=fix)
        is_far_from_friends = bool(friends) and all(one and contradicts(fix, one) for one in friends)
        is_far_from_friends &= judgement.reason != "identity pending" and not is_too_vague(fix)
        if kind != "drone" or (judgement.is_lessened and not is_far_from_friends):
            return replace(judgement, whereabouts=whereabouts, fix=fix)
        if judgement.is_lessened:
            detail = "It is measured to be far from every authorised aircraft"
            judgement = replace(judgement, reason="no identity", detail=detail)
        severity = at_least(whereabouts.severity, "high") if judgement.emergency else whereabouts.severity
        return replace(judgement, severity=severity, whereabouts=whereabouts, fix=fix)

    def _suspected(self, judgement: Judgement, doubt: str, kind: Kind, site: Site, now_s: float) -> Judgement:
        """An identity that is in doubt may be at any of its places, or at none."""
        places = [(judgement.whereabouts, judgement.fix)] if judgement.severity and judgement.fix else []
        claims = [one for one in self._claims.values() if now_s - one.time_s <= DOUBT_S]
        whereabouts, fix = min(
            [*places, *((locate(site, one), one) for one in (*claims, None))], key=lambda one: one[0].rank
        )
        severity = at_least(whereabouts.severity if kind == "drone" else "low", judgement.severity or "info")
        return Judgement(
            "non-cooperative", "suspect identity", doubt, severity, whereabouts, fix, doubt, judgement.emergency
        )

    def applied(
        self,
        track: TrackEvent,
        alert: AlertEvent | None,
        site: Site,
        now_s: float,
        friends: Collection[Fix | None] = (),
    ) -> tuple[TrackEvent, AlertEvent | None]:
        """Put the measurements into a merged track and its alert, as the sensors gave them, and judge them again.

        If a cooperative aircraft proves suspect, its new alert has an empty id.
        """

        def placed(fix: Fix | None) -> dict[str, Any]:
            bearing = self.bearing(now_s)
            return position_fields(fix, site.sensor, bearing) if fix or bearing else {}

        claimed, before = fix_of(track), judgement_of(track, alert)
        if (shown := self.shown(claimed, now_s)) is None or shown is not claimed:
            track = replace(track, **placed(shown))
        if (after := self.judged(before, track.kind, site, now_s, friends)) != before:
            track, alert = rejudged(track, alert, after)
        if alert and (after.fix is None or after.fix is not before.fix):
            alert = replace(alert, **placed(after.fix))
        return track, alert
