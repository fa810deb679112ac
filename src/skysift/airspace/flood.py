"""More new identities than an airfield sees."""

from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from skysift.airspace.zones import Whereabouts, worst
from skysift.emitters.ageing import MISSES

FLOOD_COUNT = 16  # tuned: test_several_steady_aircraft_stand_out_at_once
FLOOD_WINDOW_S = 30.0  # tuned: test_every_real_drone_in_a_slow_flood_is_named
REPEATED_AFTER_S = 0.5  # half the period of Remote ID
"""Broadcasts that come closer than this count as one."""
_STEADY_S = 2.0  # three broadcasts of Remote ID
_SHORTEST_PAUSE_S = 5.0  # tuned: test_a_flood_ends_with_its_forgeries_though_a_real_aircraft_stays
_MOST_MEMBERS = 4096  # to bound memory


@dataclass(slots=True)
class _Member:
    first_s: float
    last_s: float
    longest_gap_s: float = 0.0


class Crowd:
    """The identities of a flood on one link. Its memory is bounded."""

    def __init__(self) -> None:
        self._members: OrderedDict[Hashable, _Member] = OrderedDict()
        """The latest heard comes last."""
        self._steady_until_s: OrderedDict[Hashable, float] = OrderedDict()
        """Of those that repeat, or were lately let out for it."""
        self._longest_gap_s = 0.0

    @property
    def end_s(self) -> float | None:
        """When a member was last heard."""
        return next((member.last_s for member in reversed(self._members.values())), None)

    def add(self, key: Hashable, time_s: float) -> None:
        """Note a broadcast of one identity."""
        if (end_s := self.end_s) is not None:
            time_s = max(time_s, end_s)
            self._longest_gap_s = max(self._longest_gap_s, time_s - end_s)
        member = self._members.setdefault(key, _Member(time_s, time_s))
        self._members.move_to_end(key)
        member.longest_gap_s, member.last_s = max(member.longest_gap_s, time_s - member.last_s), time_s
        if time_s - member.first_s >= REPEATED_AFTER_S:
            self._steady_until_s[key] = time_s + min(MISSES * member.longest_gap_s, 2 * FLOOD_WINDOW_S)
            self._steady_until_s.move_to_end(key)
        if len(self._members) > _MOST_MEMBERS:
            self._steady_until_s.pop(self._members.popitem(last=False)[0], None)

    def claims(self, key: Hashable, time_s: float) -> bool:
        """Whether an identity belongs to it: as a member, or because the forgeries are still coming."""
        end_s, pause_s = self.end_s, max(_SHORTEST_PAUSE_S, MISSES * self._longest_gap_s)
        return key in self._members or (end_s is not None and time_s - end_s <= pause_s)

    def lets_out(self, key: Hashable, time_s: float) -> bool:
        """Release an identity that keeps coming, as a real aircraft's does, unless a flood of others does too."""
        member = self._members.get(key)
        if not member or member.last_s - member.first_s < REPEATED_AFTER_S or time_s - member.first_s < _STEADY_S:
            return False
        lapsed, others = [], 0
        for other, until_s in reversed(self._steady_until_s.items()):
            if until_s < time_s:
                lapsed.append(other)
            elif (others := others + (other != key)) == FLOOD_COUNT:
                break
        for other in lapsed:
            del self._steady_until_s[other]
        if others < FLOOD_COUNT:
            del self._members[key]
            self._steady_until_s[key] = time_s + FLOOD_WINDOW_S
        return others < FLOOD_COUNT


class Flood:
    """One track for all the identities of a flood. A member that is let out no longer keeps it going."""

    def __init__(self, link: str, start_s: float) -> None:
        self.link, self.start_s = link, start_s
        self.broadcast_count = 0
        self.crowds: dict[str, Crowd] = defaultdict(Crowd)
        """By link."""
        self._claimed_s: dict[Whereabouts, float] = {}

    @property
    def end_s(self) -> float:
        """When a member on any link was last heard."""
        return max([self.start_s, *(crowd.end_s or self.start_s for crowd in self.crowds.values())])

    @property
    def whereabouts(self) -> Whereabouts:
        """The worst that a member has lately claimed."""
        since_s = max(self._claimed_s.values()) - FLOOD_WINDOW_S
        return worst(place for place, time_s in self._claimed_s.items() if time_s >= since_s)

    def add(self, link: str, key: Hashable, time_s: float, places: Iterable[Whereabouts]) -> None:
        """Note a member's broadcast, and the places that it claims."""
        self.broadcast_count += 1
        self.crowds[link].add(key, time_s)
        for place in places:
            self._claimed_s[place] = max(time_s, self._claimed_s.get(place, time_s))
