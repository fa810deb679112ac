"""One aircraft, or one controller, as its broadcasts describe it."""

import math
from collections import deque
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from skysift.airspace.senders import STALE_S, UNHEARD_S, Claim, Senders
from skysift.airspace.steady import LONGEST_S, SHORTEST_S, Steady
from skysift.core.bursts import Burst
from skysift.core.earth import Fix, place_of
from skysift.core.events import Mode
from skysift.core.identity import Broadcast, Identity
from skysift.emitters.emitter import Emitter
from skysift.site.site import NAME_FIELDS, Permit, Site, ids_of

_MOVING_M_S = 1.0  # a hover drifts at a few tenths
_LEAP_S = 18  # some send GPS time, which is this far ahead of UTC
_FLAGS = ("role", "encrypted", "malformed", "position_invalid")  # each message has its own
# A message with a position gives all of these afresh, so that an old height never stands beside a new place.
_OF_THE_MOMENT = (
    *("altitude_m", "altitude_datum", "height_m", "speed_m_s", "climb_m_s", "course_deg"),
    *("position_error_m", "altitude_error_m", "position_time_s"),
)


class Sighting(NamedTuple):
    """An identity, and how it was heard: in a burst, or in a packet capture."""

    identity: Identity
    link: str
    time_s: float
    time_utc: datetime | None = None
    frequency_hz: float | None = None
    level_dbm: float | None = None
    burst: Burst | None = None
    clock: int | None = 0
    """Changes when a capture's clock steps, and is None with no timestamp. Speed is checked only within one value."""

    @classmethod
    def of_packet(cls, broadcast: Broadcast, time_s: float, time_utc: datetime | None, clock: int = 0) -> "Sighting":
        """Make one from a packet capture's broadcast."""
        identity, timed_by = broadcast.identity, clock if broadcast.clock_s else None
        return cls(
            identity, broadcast.link, time_s, time_utc, broadcast.frequency_hz, broadcast.level_dbm, None, timed_by
        )

    @property
    def level_db(self) -> float | None:
        """Its SNR in samples, or its dBm in a packet."""
        return self.burst.snr_db if self.burst else self.level_dbm

    def fix(self) -> Fix | None:
        """The position that it gives, unless it says itself that it has no fix. One with an old timestamp is stale."""
        said, time_utc = self.identity, self.time_utc
        if said.position_invalid or not (place := place_of(said.latitude, said.longitude)):
            return None
        age_s = (time_utc and said.position_age_s(time_utc)) or 0
        is_stale = abs(age_s) > STALE_S + _LEAP_S
        if time_utc and is_stale and 0 < age_s < time_utc.timestamp():
            time_utc -= timedelta(seconds=age_s)
        motion = said.height_m, said.altitude_m, said.altitude_datum, said.speed_m_s, said.course_deg
        quality = said.position_error_m, "broadcast", time_utc, said.altitude_error_m, is_stale
        return Fix(place, self.time_s, *motion, *quality)  # type: ignore[arg-type]


class Aircraft:
    """All that one identity has said. Its memory does not grow with its age."""

    def __init__(self, first: Sighting) -> None:
        self.link = first.link
        self.latest = first
        self.said = first.identity
        """The latest value of each field."""
        self.ids: dict[str, str] = {}
        self.start_s = self.end_s = first.time_s
        self.broadcast_count = self.malformed_count = 0
        self.emergency_s = -math.inf
        """When it last declared one."""
        self.ways: dict[tuple[str, str], Identity] = {}
        """The latest broadcast of each protocol and transport that it uses."""
        self.radios: dict[str, Emitter] = {}
        """Its own bursts, by link."""
        self.senders = Senders()
        self.merged_into: Aircraft | None = None
        self.in_flood = False
        self.has_news = True
        """Whether it has said anything since it was last judged that could change its verdict."""
        self._steady: Steady | None = None
        self._repeats: dict[bool, Sighting] = {}
        """The latest that have only been counted so far: one with a position, and one without."""
        self._fix: Fix | None = None
        self._clock = first.clock
        self._trail: deque[Fix] = deque(maxlen=4)

    def add(self, sighting: Sighting) -> None:
        """Take one of its broadcasts."""
        self.catch_up()
        self.has_news, self._steady = True, None
        self.end_s = max(self.end_s, sighting.time_s)
        self.broadcast_count += 1
        self.malformed_count += sighting.identity.malformed
        self._read(sighting)

    def add_repeat(self, sighting: Sighting) -> bool:
        """Only count a packet's broadcast, if it cannot change the verdict. Say whether that was so."""
        steady, identity, time_s = self._steady, sighting.identity, sighting.time_s
        if not steady or time_s < self.end_s or sighting.clock != self.latest.clock or not steady.covers(identity):
            return False
        self._repeats[identity.latitude is None] = sighting
        self.end_s = time_s
        self.broadcast_count += 1
        self.has_news |= time_s > steady.until_s
        return True

    def catch_up(self) -> None:
        """Read the latest repeats. Call it before asking the aircraft anything but its ids and times."""
        if self._repeats:
            for sighting in sorted(self._repeats.values(), key=lambda one: one.time_s):
                self._read(sighting)
            self._repeats.clear()

    def settle(self, site: Site, permits: list[Permit]) -> None:
        """Note that it has been judged, so that repeats can be told from news."""
        self.has_news, self._steady, fix = False, None, self.fix
        if self.senders.is_single and not (self.latest.burst or self.is_in_emergency or (self._fix and not fix)):
            may_lapse = self.senders.has_older_claims or any(permit.is_timed for permit in permits)
            until_s = (fix.time_s if fix else self.end_s) + (SHORTEST_S if may_lapse else LONGEST_S)
            self._steady = Steady(site, permits, self.said, fix, until_s)

    def _read(self, sighting: Sighting) -> None:
        identity, burst, fix = sighting.identity, sighting.burst, sighting.fix()
        self._take(identity, afresh=_OF_THE_MOMENT if fix else ())
        self.latest = sighting
        if identity.emergency:
            self.emergency_s = self.end_s
        self.ways[identity.protocol, identity.transport] = identity
        if burst:
            radio = self.radios.setdefault(sighting.link, Emitter(burst, scattered=True))
            if burst not in radio.recent and not (identity.is_a_link and radio.recent):  # the grouper fills a link's
                radio.add(burst, burst.position_hz)
        ids = ids_of(identity)
        sender = self.senders.add(identity.transport, ids, sighting.time_s, gives_name=self.name_field in ids)
        if fix:
            if sender.is_frozen(identity.position_time_s, sighting.time_s):
                fix = fix._replace(is_stale=True, time_utc=None)
            self._move(Claim(fix, sender, sighting.clock))

    def absorb(self, other: "Aircraft") -> None:
        """Take in what turned out to be the same aircraft."""
        self.catch_up()
        other.catch_up()
        mine, self.said = self.said, other.said
        self._take(mine)
        self.start_s = min(self.start_s, other.start_s)
        self.broadcast_count += other.broadcast_count
        self.malformed_count += other.malformed_count
        self.emergency_s = max(self.emergency_s, other.emergency_s)
        self.ways |= other.ways
        self.radios = other.radios | self.radios
        self.senders.absorb(other.senders)
        if other._fix and not (self._fix and self._fix.time_s > other._fix.time_s):
            self._take(other.said, afresh=_OF_THE_MOMENT)
            self._fix, self._trail = other._fix, other._trail
        other.merged_into = self

    def _take(self, identity: Identity, afresh: tuple[str, ...] = ()) -> None:
        values = dict(vars(self.said))
        for name in (*_FLAGS, *afresh):
            values.pop(name, None)
        values.update([item for item in vars(identity).items() if item[1] is not None])
        self.said = Identity.of(values)
        self.ids = ids_of(self.said)

    def _move(self, claim: Claim) -> None:
        fix, has_jumped = claim.fix, self.senders.has_jumped(claim)
        if has_jumped or claim.clock != self._clock or (self._fix and self._fix.is_stale):
            self._trail.clear()
        if not self._trail or fix.seconds_from(self._trail[-1]) >= 1:
            self._trail.append(fix)
        earlier = self._trail[0]
        if (fix.speed_m_s is None or fix.course_deg is None) and (elapsed_s := fix.seconds_from(earlier)) >= 1:
            speed_m_s = earlier.place.distance_m(fix.place) / elapsed_s
            fix = fix._replace(speed_m_s=speed_m_s, course_deg=earlier.place.bearing_deg(fix.place))
        self._fix, self._clock = fix, claim.clock
        self.senders.claim(replace(claim, fix=fix) if fix is not claim.fix else claim, has_jumped=has_jumped)

    @property
    def radio(self) -> Emitter | None:
        """Its bursts on the link that it was first heard on."""
        return self.radios.get(self.link)

    @property
    def fix(self) -> Fix | None:
        """Its latest position, while that is fresh."""
        fix = self._fix
        return fix if fix and not fix.is_stale and self.end_s - fix.time_s <= STALE_S else None

    @property
    def is_in_emergency(self) -> bool:
        """Whether it has lately declared one. Another sender's word does not end it."""
        return bool(self.said.emergency) or self.end_s - self.emergency_s <= UNHEARD_S

    @property
    def is_encrypted(self) -> bool:
        """Whether it hides its identity, and so needs another broadcast to speak for it."""
        return self.said.encrypted and self.said.serial is None

    @property
    def name_field(self) -> str | None:
        """The strongest of its ids that tell one aircraft from another."""
        return next((name for name in NAME_FIELDS if name in self.ids), None)

    @property
    def vouched_ids(self) -> list[dict[str, str]]:
        """What a permit may go by, once for each address: its name, and the ids that its senders still give."""
        given = self.senders.ids
        shared = {name: text for ids in given for name, text in ids.items()}
        name = {field: self.ids[field]} if (field := self.name_field) else {}
        return [shared | ids | name for ids in given]

    @property
    def is_named(self) -> bool:
        """Whether it gave anything but an address to know it by."""
        return bool(self.ids.keys() - {"address"} or self.said.network_name)

    @property
    def title(self) -> str | None:
        """Its maker and model."""
        maker, model = self.said.maker, self.said.model
        return f"{maker} {model}" if maker and model and not model.startswith(maker) else model or maker

    @property
    def mode(self) -> Mode | None:
        """Whether it is on the ground, hovering or flying, if it says."""
        said = self.said
        if said.airborne is False:
            return "on"
        if math.hypot(said.speed_m_s or 0, said.climb_m_s or 0) >= _MOVING_M_S:
            return "flying"
        if said.airborne:
            return "flying" if said.speed_m_s is None else "hovering"
        return None
