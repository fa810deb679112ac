"""Sorts the fixes on one channel among the transmitters that made them."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import combinations

from skysift.core.earth import PositionSource
from skysift.locate.clocks import Timed
from skysift.locate.paths import FASTEST_M_S, Path, Point

FRESH_S = 4.0
"""How long a fix stands for a transmitter's position."""
_PROOF = 2  # sound fixes, before a second transmitter is believed
_FORGOTTEN_S = 10.0
_SAME_RANGE_M = 25.0  # with the errors, and what it can have flown: a time difference that has not changed
_MOST = 6


@dataclass(eq=False)
class Transmitter:
    """One of those on a channel, or a fix that may yet prove to be one."""

    number: int | None = None
    """0 for the first. None until it is believed."""
    paths: dict[PositionSource, Path] = field(default_factory=dict)
    shares: dict[str, float] = field(default_factory=dict)
    """Of each sensor's power."""
    news: list[tuple[PositionSource, Point]] = field(default_factory=list)
    ranges_m: Mapping[str, Timed] = field(default_factory=dict)
    proofs: int = 0
    first_s: float = 0.0

    @property
    def last_s(self) -> float:
        return self.paths["tdoa"].latest.time_s if "tdoa" in self.paths else -float("inf")

    def add(self, source: PositionSource, fix: Point, *, is_sound: bool = False, hops: bool = False) -> None:
        """Take a fix. It is news unless a better method has a fresh one."""
        path = self.paths.get(source)
        if path and fix.time_s - path.latest.time_s < _FORGOTTEN_S:
            fix = path.add(fix, is_sound=is_sound, hops=hops)
        else:
            self.paths[source] = Path(fix)
        if fix.error_m <= self.error_m(fix.time_s):
            self.news.append((source, fix))

    def error_m(self, now_s: float) -> float:
        """Give the least error of the fresh positions."""
        fresh = (one.latest.error_m for one in self.paths.values() if now_s - one.latest.time_s < FRESH_S)
        return min(fresh, default=float("inf"))

    def has_ranges(self, ranges_m: Mapping[str, Timed], time_s: float) -> bool:
        """Tell whether at most one sensor's range is not its own, as when that sensor times an echo."""
        shared = [name for name in ranges_m if name in self.ranges_m]
        changes_m = {name: ranges_m[name].value - self.ranges_m[name].value for name in shared}
        flown_m = 2 * FASTEST_M_S * abs(time_s - self.last_s)
        same = sum(
            abs(changes_m[one] - changes_m[other])
            < _SAME_RANGE_M + flown_m + 3 * (ranges_m[one].error + ranges_m[other].error)
            for one, other in combinations(shared, 2)
        )
        return same >= (len(shared) - 1) * (len(shared) - 2) // 2


class Transmitters:
    """Those on one channel. A second is believed once it has sound fixes of its own while the first goes on."""

    def __init__(self) -> None:
        self._all, self._last_number = [Transmitter(0)], 0
        self._together: dict[frozenset[str], float] = {}
        """When each two sensors last heard the same transmitter."""
        self._apart: Counter[frozenset[str]] = Counter()
        """How many looks in a row have found nothing in common between them, though both hear the link well."""

    @property
    def believed(self) -> list[Transmitter]:
        return [one for one in self._all if one.number is not None]

    def add(
        self, fix: Point, ranges_m: Mapping[str, Timed], shares: Mapping[str, float], *, is_sound: bool, hops: bool
    ) -> None:
        """Take a fix by time differences. It `is_sound` if it could prove a second transmitter."""
        first, time_s = self._all[0], fix.time_s
        placed = [one for one in self._all if time_s - one.last_s < FRESH_S]
        near = [one for one in placed if one.paths["tdoa"].could_hold(fix)]
        near = near or [one for one in placed if one.number is not None and one.has_ranges(ranges_m, time_s)]
        if near:
            own = min(near, key=lambda one: (one.number is None, abs(one.paths["tdoa"].latest.place_m - fix.place_m)))
            if own.last_s == time_s:  # two in one look are not the same
                return
        elif not placed:
            own = first
        elif len(self._all) < _MOST:
            self._all.append(own := Transmitter(first_s=time_s))
        else:
            return
        own.add("tdoa", fix, is_sound=is_sound, hops=hops)
        own.ranges_m, own.shares, own.proofs = ranges_m, dict(shares), own.proofs + is_sound
        self._review(time_s)

    def _review(self, now_s: float) -> None:
        for one in [one for one in self._all if one.number is None]:
            first = self._all[0]
            if one.proofs >= _PROOF and first.proofs >= _PROOF and first.last_s >= one.first_s:
                self._last_number = one.number = self._last_number + 1
            elif (one.paths["tdoa"].count, one.proofs) > (
                first.paths["tdoa"].count,
                first.proofs,
            ) and first.proofs < _PROOF:
                # The first fix was the wrong one.
                self._all.remove(one)
                one.number, first.number, self._all[0] = first.number, None, one
                self._all.append(first)
            elif one.paths["tdoa"].count > _PROOF and now_s - first.last_s > FRESH_S / 2:
                self._all.remove(one)
                one.number, self._all[0] = first.number, one
        self._all[1:] = [
            one for one in self._all[1:] if now_s - one.last_s < (FRESH_S if one.number is None else _FORGOTTEN_S)
        ]

    def forget(self, now_s: float) -> None:
        """Drop a second transmitter that is no longer heard, or a first whose place a second can take."""
        self._all[1:] = [one for one in self._all[1:] if now_s - one.last_s < _FORGOTTEN_S]
        if len(believed := self.believed) > 1 and now_s - believed[0].last_s > _FORGOTTEN_S:
            self._all = believed[1:]

    def note(self, together: Collection[Collection[str]], sensor: str, hearing: Collection[str], time_s: float) -> None:
        """Take the sets of sensors that had one transmitter at a sensor's look, and all those that hear it well."""
        pairs = {frozenset(pair) for sensors in together for pair in combinations(sensors, 2)}
        self._together |= dict.fromkeys(pairs, time_s)
        for pair in (frozenset((sensor, other)) for other in hearing if other != sensor and sensor in hearing):
            self._apart[pair] = 0 if pair in pairs else self._apart[pair] + 1

    def parties(self, sensors: Collection[str], now_s: float) -> list[set[str]]:
        """Divide sensors into sets that have shown that they hear different transmitters."""
        parties = [{name} for name in sensors]
        for pair in (pair for pair, time_s in self._together.items() if now_s - time_s < _FORGOTTEN_S):
            if joined := [one for one in parties if one & pair]:
                parties = [*(one for one in parties if one not in joined), set[str]().union(*joined)]
        for one, other in combinations(parties, 2):
            if sum(self._apart[frozenset((mine, theirs))] for mine in one for theirs in other) <= _PROOF:
                return [set(sensors)]
        return sorted(parties, key=lambda party: (-len(party), min(party)))
