"""One aircraft, or one controller, as its broadcasts describe it."""

import math
from collections import deque
from dataclasses import dataclass, replace
from datetime import datetime
from operator import attrgetter

from skysift.airspace.places import Fix, place_of
from skysift.airspace.site import ids_of
from skysift.core.bursts import Burst
from skysift.core.events import Mode
from skysift.core.identity import IDENTITY_FIELDS, Broadcast, Identity
from skysift.emitters.emitter import Emitter

STALE_S = 10.0
"""A position is unknown again once the aircraft has gone on broadcasting this long without one."""
_DOUBT_S = 30.0
_FASTEST_M_S = 100.0  # racing drones reach about 70
_POSITION_ERROR_M = 100.0  # a poor fix, and the lag between two transmitters on one aircraft
_MOVING_M_S = 1.0  # a hover drifts at a few tenths
_values_of = attrgetter(*IDENTITY_FIELDS)
# A message with a position gives all of these afresh, so that an old height never stands beside a new place.
_OF_THE_MOMENT = ("altitude_m", "altitude_datum", "height_m", "speed_m_s", "climb_m_s", "course_deg")


@dataclass(frozen=True, slots=True)
class Sighting:
    """An identity, and how it was heard: in a burst, or in a packet capture."""

    identity: Identity
    link: str
    time_s: float
    time_utc: datetime | None = None
    frequency_hz: float | None = None
    level_dbm: float | None = None
    burst: Burst | None = None
    is_timed: bool = True
    """False for a packet with no timestamp, whose speed cannot be checked."""

    @classmethod
    def of_packet(cls, broadcast: Broadcast, time_s: float, time_utc: datetime | None) -> "Sighting":
        link = "bluetooth" if broadcast.identity.transport.startswith("ble") else "wifi"
        heard = broadcast.frequency_hz, broadcast.level_dbm
        return cls(broadcast.identity, link, time_s, time_utc, *heard, is_timed=bool(broadcast.clock_s))

    def fix(self) -> Fix | None:
        said = self.identity
        place = place_of(said.latitude, said.longitude)
        return place and Fix(
            place, self.time_s, said.height_m, said.altitude_m, said.altitude_datum, said.speed_m_s, said.course_deg
        )


def _could_fly(earlier: Fix, later: Fix) -> bool:
    speed_m_s = max(_FASTEST_M_S, earlier.speed_m_s or 0, later.speed_m_s or 0)
    return earlier.place.distance_m(later.place) <= _POSITION_ERROR_M + speed_m_s * abs(later.time_s - earlier.time_s)


class Aircraft:
    """Its memory does not grow with its age."""

    def __init__(self, first: Sighting) -> None:
        self.link = first.link
        self.latest = first
        self.said = first.identity
        """The latest value of each field."""
        self.ids: dict[str, str] = {}
        self.start_s = self.end_s = first.time_s
        self.broadcast_count = 0
        self.ways: dict[tuple[str, str], None] = {}
        """The protocols and transports that it uses."""
        self.radios: dict[str, Emitter] = {}
        """Its own bursts, by link."""
        self.merged_into: Aircraft | None = None
        self.in_flood = False
        self._fix: Fix | None = None
        self._trail: deque[Fix] = deque(maxlen=4)
        self._left: Fix | None = None
        self._doubt, self._doubted_s = "", -math.inf

    def add(self, sighting: Sighting) -> None:
        identity, burst, fix = sighting.identity, sighting.burst, sighting.fix()
        self._take(identity, afresh=_OF_THE_MOMENT if fix else ())
        self.latest = sighting
        self.end_s = max(self.end_s, sighting.time_s)
        self.broadcast_count += 1
        self.ways[identity.protocol, identity.transport] = None
        if burst:
            radio = self.radios.setdefault(sighting.link, Emitter(burst, scattered=True))
            if burst not in radio.recent:
                radio.add(burst, burst.position_hz)
        if fix:
            self._move(fix, sighting.is_timed)

    def absorb(self, other: "Aircraft") -> None:
        """Take in what turned out to be the same aircraft."""
        mine, self.said = self.said, other.said
        self._take(mine)
        self.start_s = min(self.start_s, other.start_s)
        self.broadcast_count += other.broadcast_count
        self.ways |= other.ways
        self.radios = other.radios | self.radios
        if other._fix and not (self._fix and self._fix.time_s > other._fix.time_s):
            self._take(other.said, afresh=_OF_THE_MOMENT)
            self._move(other._fix, other.latest.is_timed)
        other.merged_into = self

    def _take(self, identity: Identity, afresh: tuple[str, ...] = ()) -> None:
        changes = zip(IDENTITY_FIELDS, _values_of(self.said), _values_of(identity), strict=True)
        kept = {name: old for name, old, new in changes if new is None and old is not None and name not in afresh}
        self.said = replace(identity, **kept) if kept else identity
        self.ids = ids_of(self.said)

    def _move(self, fix: Fix, is_timed: bool) -> None:
        last = self._fix
        if last and is_timed and not _could_fly(last, fix):
            apart_m = last.place.distance_m(fix.place)
            if self._left and fix.time_s - self._left.time_s < STALE_S and _could_fly(self._left, fix):
                self._doubt = f"The same identity is in two places, {apart_m:,.0f} m apart"
            else:
                self._doubt = f"Its position jumped {apart_m:,.0f} m in {abs(fix.time_s - last.time_s):.1f} s"
            self._left, self._doubted_s = last, fix.time_s
            self._trail.clear()
        if not self._trail or fix.time_s - self._trail[-1].time_s >= 1:
            self._trail.append(fix)
        earlier = self._trail[0]
        if (fix.speed_m_s is None or fix.course_deg is None) and fix.time_s - earlier.time_s >= 1:
            speed_m_s = earlier.place.distance_m(fix.place) / (fix.time_s - earlier.time_s)
            fix = replace(fix, speed_m_s=speed_m_s, course_deg=earlier.place.bearing_deg(fix.place))
        self._fix = fix

    @property
    def radio(self) -> Emitter | None:
        return self.radios.get(self.link)

    @property
    def fix(self) -> Fix | None:
        return self._fix if self._fix and self.end_s - self._fix.time_s <= STALE_S else None

    @property
    def doubt(self) -> str | None:
        """Why its broadcasts cannot all come from one honest aircraft."""
        return self._doubt if self.end_s - self._doubted_s <= _DOUBT_S else None

    @property
    def fixes(self) -> list[Fix]:
        """Everywhere that it may be."""
        return [fix for fix in (self.fix, self._left if self.doubt else None) if fix]

    @property
    def is_named(self) -> bool:
        """Whether it gave anything but an address to know it by."""
        return bool(self.ids.keys() - {"address"} or self.said.network_name)

    @property
    def title(self) -> str | None:
        maker, model = self.said.maker, self.said.model
        return f"{maker} {model}" if maker and model and not model.startswith(maker) else model or maker

    @property
    def mode(self) -> Mode | None:
        said = self.said
        if said.airborne is False:
            return "on"
        if math.hypot(said.speed_m_s or 0, said.climb_m_s or 0) >= _MOVING_M_S:
            return "flying"
        if said.airborne:
            return "flying" if said.speed_m_s is None else "hovering"
        return None
