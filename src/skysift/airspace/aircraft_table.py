"""Which aircraft each broadcast comes from, and which broadcasts are a flood."""

from collections import defaultdict, deque
from collections.abc import Callable

from skysift.airspace.aircraft import Aircraft, Sighting
from skysift.airspace.flood import FLOOD_COUNT, FLOOD_WINDOW_S, REPEATED_AFTER_S, Flood
from skysift.airspace.zones import locate
from skysift.site.site import NAME_FIELDS, Site, ids_of, plain_id

LOST_AFTER_S = 15.0
"""Three misses of a DroneID that comes round every 4.5 s."""
LONGEST_HOLD_S = 120.0  # tuned: test_one_that_is_heard_seldom_is_held_longer_until_it_is_heard_often
"""The most silence that the track of an aircraft outlasts, however seldom it is heard."""
MOST_AIRCRAFT = 64  # four floods' worth, to bound memory
"""On each link, besides one for each permit."""
_MOST_KEYS = 8  # three names, and the latest addresses on each transport

Key = tuple[str, str, str]


def keys_of(role: str, ids: dict[str, str]) -> list[Key]:
    """The keys to an aircraft, strongest first. An operator id is none, since one operator flies many."""
    return [(role, name, ids[name]) for name in (*NAME_FIELDS, "address") if name in ids]


def _keys(sighting: Sighting, ids: dict[str, str]) -> list[Key]:
    role = sighting.identity.role
    if sighting.identity.is_a_link:  # many share its default address, so each channel is another aircraft
        channel = role, "channel", f"{sighting.link} {ids.get('address')} {sighting.identity.channel_hz}"
        return [*(key for key in keys_of(role, ids) if key[1] != "address"), channel]
    return keys_of(role, ids) or [(role, "link", sighting.link)]


def differ(ids: dict[str, str], other: dict[str, str]) -> bool:
    """Whether they are two aircraft, by the strongest name that both give. Session ids may change."""
    return next((ids[name] != other[name] for name in NAME_FIELDS if name in ids and name in other), False)


class AircraftTable:
    """The aircraft that are heard. Its memory is bounded, and a newcomer never displaces an established one."""

    def __init__(self, is_known: Callable[[str, dict[str, str], float], bool]) -> None:
        """`is_known` takes a role, ids and the time, and says whether that aircraft has lately had a track."""
        self._is_known = is_known
        self.flood: Flood | None = None
        self._keys_of: dict[Aircraft, list[Key]] = {}
        self._by_key: dict[Key, Aircraft] = {}
        self._newcomers: dict[str, deque[Aircraft]] = defaultdict(lambda: deque(maxlen=FLOOD_COUNT))

    def __contains__(self, subject: object) -> bool:
        return subject in self._keys_of or subject is self.flood

    @property
    def aircraft(self) -> list[Aircraft]:
        """Those that it holds."""
        return list(self._keys_of)

    def add(self, sighting: Sighting, site: Site) -> Aircraft | None:
        """File a broadcast, and return its aircraft, or None if it is part of the flood."""
        identity = sighting.identity
        if identity.address and not sighting.burst:
            sender = self._by_key.get((identity.role, "address", plain_id("address", identity.address)))
            if sender and sender.add_repeat(sighting):
                return sender
        ids = ids_of(identity)
        keys = _keys(sighting, ids)
        known = (self._by_key[key] for key in keys if key in self._by_key)
        alike = list(dict.fromkeys(one for one in known if not differ(ids, one.ids)))
        if not alike and not self._admits(sighting, ids, keys[0], site):
            self._flooded(sighting).add(sighting.link, keys[0], sighting.time_s, [locate(site, sighting.fix())])
            return None
        if alike and differ(alike[0].ids, alike[-1].ids):
            alike = alike[-1:]  # a club's aircraft share a registration, and the address tells them apart
        aircraft = alike[0] if alike else Aircraft(sighting)
        if not alike and not self._is_flooded(sighting, keys[0]) and not self._is_expected(sighting, ids, site):
            self._newcomers[sighting.link].append(aircraft)
        for other in alike[1:]:
            if not differ(aircraft.ids, other.ids):
                aircraft.absorb(other)
                keys += self._remove(other)
        aircraft.add(sighting)
        self._file(aircraft, keys)
        return aircraft

    def forget(self, subject: object) -> None:
        """Drop an aircraft or a flood whose track has ended."""
        if subject is self.flood:
            self.flood = None
        elif isinstance(subject, Aircraft):
            self._remove(subject)

    def _file(self, aircraft: Aircraft, keys: list[Key]) -> None:
        # Addresses rotate, so only the latest keys are kept, and those that it is known by.
        held = self._keys_of.get(aircraft, [])
        wanted = list(dict.fromkeys([*keys, *_keys(aircraft.latest, aircraft.ids), *held]))
        self._unfile(aircraft, wanted[_MOST_KEYS:])
        self._keys_of[aircraft] = wanted[:_MOST_KEYS]
        self._by_key.update(dict.fromkeys(keys[:_MOST_KEYS], aircraft))

    def _unfile(self, aircraft: Aircraft, keys: list[Key]) -> None:
        for key in keys:
            if self._by_key.get(key) is aircraft:
                del self._by_key[key]

    def _remove(self, aircraft: Aircraft) -> list[Key]:
        keys = self._keys_of.pop(aircraft)
        self._unfile(aircraft, keys)
        return keys

    def _admits(self, sighting: Sighting, ids: dict[str, str], key: Key, site: Site) -> bool:
        held = sum(one.link == sighting.link for one in self._keys_of)
        # A permit lets one aircraft past a flood; many may claim one operator id.
        for permit in site.permits_for(ids):
            if not any(permit.ids.items() <= one.ids.items() for one in self._keys_of):
                return held < MOST_AIRCRAFT + len(site.permits)
        if held >= MOST_AIRCRAFT:
            return False
        if self._is_known(sighting.identity.role, ids, sighting.time_s):
            return True
        if self.flood and self._is_flooded(sighting, key):
            return self.flood.crowds[sighting.link].lets_out(key, sighting.time_s)
        recent = self._newcomers[sighting.link]
        if len(recent) < FLOOD_COUNT or sighting.time_s - recent[0].start_s > FLOOD_WINDOW_S:
            return True
        self._take_back_newcomers(sighting, site)
        return False

    def _is_expected(self, sighting: Sighting, ids: dict[str, str], site: Site) -> bool:
        return bool(site.permits_for(ids)) or self._is_known(sighting.identity.role, ids, sighting.time_s)

    def _is_flooded(self, sighting: Sighting, key: Key) -> bool:
        crowd = self.flood.crowds.get(sighting.link) if self.flood else None
        return crowd is not None and crowd.claims(key, sighting.time_s)

    def _flooded(self, sighting: Sighting) -> Flood:
        self.flood = self.flood or Flood(sighting.link, sighting.time_s)
        return self.flood

    def _take_back_newcomers(self, sighting: Sighting, site: Site) -> None:
        """A flood's first members were let in before it showed. Any that has been heard for a while stays."""
        flood = self._flooded(sighting)
        for aircraft in self._newcomers.pop(sighting.link):
            is_fleeting = aircraft.end_s - aircraft.start_s < REPEATED_AFTER_S
            if is_fleeting and aircraft in self and not self._is_expected(aircraft.latest, aircraft.ids, site):
                places = [locate(site, fix) for fix in aircraft.senders.fixes]
                flood.add(sighting.link, self._remove(aircraft)[0], aircraft.end_s, places)
                aircraft.in_flood = True
