"""Which aircraft each broadcast comes from, and which broadcasts are a flood."""

from collections import OrderedDict, defaultdict, deque
from dataclasses import dataclass, field

from skysift.airspace.aircraft import Aircraft, Sighting
from skysift.airspace.site import NAME_FIELDS, Site, ids_of
from skysift.airspace.verdicts import Whereabouts, locate, worst

LOST_AFTER_S = 15.0
"""Three misses of a DroneID that comes round every 4.5 s."""
MOST_AIRCRAFT = 64
"""On each link, besides one for each permit."""
FLOOD_COUNT = 16
_FLOOD_WINDOW_S = 30.0
_MOST_KEYS = 8
_MOST_SUSPECTS = 4096
_STEADY_S = 2.0
_MOST_STEADY = 4

_Key = tuple[str, str, str]


def _keys(sighting: Sighting, ids: dict[str, str]) -> list[_Key]:
    """Strongest first. An operator id is none, since one operator flies many aircraft."""
    role = sighting.identity.role
    return [(role, name, ids[name]) for name in (*NAME_FIELDS, "address") if name in ids] or [
        (role, "link", sighting.link)
    ]


def _differ(ids: dict[str, str], other: dict[str, str]) -> bool:
    """By the strongest name that both give. Session ids change, so a serial overrules them."""
    return next((ids[name] != other[name] for name in NAME_FIELDS if name in ids and name in other), False)


@dataclass(eq=False)
class Flood:
    """More new identities than an airfield sees. Its members get no track each, unless one stands out."""

    link: str
    start_s: float
    end_s: float
    whereabouts: Whereabouts
    broadcast_count: int = 0
    links: set[str] = field(default_factory=set)
    _first_heard_s: OrderedDict[_Key, float] = field(default_factory=OrderedDict)
    _repeating: set[_Key] = field(default_factory=set)

    def add(self, sighting: Sighting, site: Site) -> None:
        self.broadcast_count += 1
        self.end_s = max(self.end_s, sighting.time_s)
        if self.whereabouts.proximity != "inside":
            self.whereabouts = worst([self.whereabouts, locate(site, sighting.fix())])

    def stands_out(self, key: _Key, time_s: float) -> bool:
        """Whether this identity keeps coming, as a real aircraft's does, while the others come and go."""
        age_s = time_s - self._first_heard_s.setdefault(key, time_s)
        self._first_heard_s.move_to_end(key)
        if len(self._first_heard_s) > _MOST_SUSPECTS:
            self._repeating.discard(self._first_heard_s.popitem(last=False)[0])
        repeated = key in self._repeating
        if age_s >= _STEADY_S / 4:
            self._repeating.add(key)
        return repeated and age_s >= _STEADY_S and len(self._repeating) <= _MOST_STEADY


class Roster:
    """Its memory is bounded whatever is broadcast, and a newcomer never displaces an established aircraft."""

    def __init__(self) -> None:
        self.flood: Flood | None = None
        self._keys_of: dict[Aircraft, list[_Key]] = {}
        self._by_key: dict[_Key, Aircraft] = {}
        self._newcomers: dict[str, deque[Aircraft]] = defaultdict(lambda: deque(maxlen=FLOOD_COUNT))

    def __contains__(self, subject: object) -> bool:
        return subject in self._keys_of or subject is self.flood

    @property
    def aircraft(self) -> list[Aircraft]:
        return list(self._keys_of)

    def add(self, sighting: Sighting, site: Site) -> Aircraft | None:
        """File a broadcast, and return its aircraft, or None if it is part of the flood."""
        ids = ids_of(sighting.identity)
        keys = _keys(sighting, ids)
        known = (self._by_key[key] for key in keys if key in self._by_key)
        alike = list(dict.fromkeys(one for one in known if not _differ(ids, one.ids)))
        if not alike and not self._admits(sighting, ids, keys[0], site):
            self._flooded(sighting, site).add(sighting, site)
            return None
        if alike and _differ(alike[0].ids, alike[-1].ids):
            alike = alike[-1:]  # a club's aircraft share a registration, and the address tells them apart
        aircraft = alike[0] if alike else Aircraft(sighting)
        if not alike and not site.permits_for(ids):
            self._newcomers[sighting.link].append(aircraft)
        for other in alike[1:]:
            if not _differ(aircraft.ids, other.ids):
                aircraft.absorb(other)
                keys += self._remove(other)
        aircraft.add(sighting)
        self._file(aircraft, keys)
        return aircraft

    def forget(self, subject: object) -> None:
        if subject is self.flood:
            self.flood = None
        elif isinstance(subject, Aircraft):
            self._remove(subject)

    def _file(self, aircraft: Aircraft, keys: list[_Key]) -> None:
        # Addresses rotate, so only the latest keys are kept, and those that it is known by.
        held = self._keys_of.get(aircraft, [])
        wanted = list(dict.fromkeys([*keys, *_keys(aircraft.latest, aircraft.ids), *held]))
        self._unfile(aircraft, wanted[_MOST_KEYS:])
        self._keys_of[aircraft] = wanted[:_MOST_KEYS]
        self._by_key.update(dict.fromkeys(keys[:_MOST_KEYS], aircraft))

    def _unfile(self, aircraft: Aircraft, keys: list[_Key]) -> None:
        for key in keys:
            if self._by_key.get(key) is aircraft:
                del self._by_key[key]

    def _remove(self, aircraft: Aircraft) -> list[_Key]:
        keys = self._keys_of.pop(aircraft)
        self._unfile(aircraft, keys)
        return keys

    def _admits(self, sighting: Sighting, ids: dict[str, str], key: _Key, site: Site) -> bool:
        held = sum(one.link == sighting.link for one in self._keys_of)
        # A permit lets one aircraft past a flood; many may claim one operator id.
        for permit in site.permits_for(ids):
            if not any(permit.ids.items() <= one.ids.items() for one in self._keys_of):
                return held < MOST_AIRCRAFT + len(site.permits)
        if held >= MOST_AIRCRAFT:
            return False
        if self.flood and sighting.link in self.flood.links:
            return self.flood.stands_out(key, sighting.time_s)
        recent = self._newcomers[sighting.link]
        return len(recent) < FLOOD_COUNT or sighting.time_s - recent[0].start_s > _FLOOD_WINDOW_S

    def _flooded(self, sighting: Sighting, site: Site) -> Flood:
        flood = self.flood = self.flood or Flood(sighting.link, sighting.time_s, sighting.time_s, locate(site, None))
        if sighting.link not in flood.links:
            flood.links.add(sighting.link)
            # Its first members were let in before it showed. Any that has been heard for a while stays.
            for aircraft in self._newcomers.pop(sighting.link, ()):
                fleeting = aircraft.end_s - aircraft.start_s < _STEADY_S / 4
                if fleeting and aircraft in self and not site.permits_for(aircraft.ids):
                    self._remove(aircraft)
                    flood.add(aircraft.latest, site)
                    aircraft.in_flood = True
        return flood
