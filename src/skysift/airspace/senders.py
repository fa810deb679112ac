"""The transmitters that give one aircraft's name, and the positions that they claim for it.

Anyone can send any name, so one transmitter's word never cancels another's.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from skysift.core.earth import Fix

TWO_SENDERS = "Two transmitters of one kind give this identity at once"
STALE_S = 10.0  # two chances at a broadcast that comes round every 4.5 s
"""A position is unknown again once its sender has gone on broadcasting this long without one."""
DOUBT_S = 30.0  # twice the silence that ends a track, so that a clone which is heard seldom stays in doubt
UNHEARD_S = 15.0  # as long as a track outlasts its last broadcast
BACK_FOR_S = 3.0  # so that a flight along the edge of a zone or volume is one event
_FASTEST_M_S = 100.0  # racing drones reach about 70
_HARDEST_TURN_M_S2 = 20.0
JUMP_ERROR_M = 100.0  # a poor fix, and the lag between two transmitters on one aircraft
_RECEIVERS_APART_M = 60.0  # 14 CFR 89.310 allows each position an error of 100 feet,
LAG_S = 1.0  # and an age of a second
_MOST_SENDERS = 8  # four transports, each changing its address
_MOST_CLAIMS = 32  # to bound memory
_CROWDED_S = 2.0  # Remote ID comes each second, so one that was heard within two is still there


@dataclass(eq=False)
class Sender:
    """One address on one transport."""

    transport: str
    heard_s: float
    ids: dict[str, str] = field(default_factory=dict)
    gave_name: bool = False
    latest: "Claim | None" = None
    _stamp_s: float | None = None
    _stamped_s: float = 0.0

    def is_frozen(self, stamp_s: float | None, time_s: float) -> bool:
        """Note the timestamp of a position, and say whether it has stood still for too long."""
        if stamp_s is None or stamp_s != self._stamp_s:
            self._stamp_s, self._stamped_s = stamp_s, time_s
        return time_s - self._stamped_s > STALE_S


@dataclass(eq=False, slots=True)
class Claim:
    """A position, and who gave it."""

    fix: Fix
    sender: Sender
    clock: int | None
    """As in `Sighting`."""
    replaced_s: float = math.inf
    """When its sender gave the next."""

    def is_comparable(self, other: "Claim") -> bool:
        """Whether the time between the two is known."""
        return self.clock is not None and self.clock == other.clock and not (self.fix.is_stale or other.fix.is_stale)


def could_fly(one: Fix, other: Fix) -> bool:
    """Whether one aircraft could have been at both."""
    speed_m_s = max(_FASTEST_M_S, one.speed_m_s or 0, other.speed_m_s or 0)
    return one.distance_m(other) <= JUMP_ERROR_M + speed_m_s * one.seconds_from(other)


def _is_off_the_path(fix: Fix, before: Fix, after: Fix) -> bool:
    """Whether an aircraft that flew from one place to the other cannot have been at `fix` in between."""
    detour_m = _HARDEST_TURN_M_S2 * after.seconds_from(before) ** 2 / 8
    lag_m = LAG_S * max(one.speed_m_s or 0 for one in (before, fix, after))
    reach_m = _RECEIVERS_APART_M + lag_m + detour_m + before.distance_m(after)
    return before.time_s <= fix.time_s <= after.time_s and min(map(fix.distance_m, (before, after))) > reach_m


class Senders:
    """The senders of one identity. Its memory is bounded, and time passes only with the aircraft's broadcasts."""

    def __init__(self) -> None:
        self._senders: dict[tuple[str, str | None], Sender] = {}
        self._last_to_name: dict[str, Sender] = {}
        """By transport."""
        self._claims: list[Claim] = []
        self._latest: Claim | None = None
        self._jumped_from: Fix | None = None
        self._now_s = -math.inf
        self._doubt, self._doubted_s = "", -math.inf

    @property
    def doubt(self) -> str | None:
        """Why the broadcasts cannot all come from one honest aircraft."""
        return self._doubt if self._now_s - self._doubted_s <= DOUBT_S else None

    @property
    def ids(self) -> list[dict[str, str]]:
        """What the first sender on each transport gives. A later one may be a copy that adds what a permit needs."""
        return [one.ids for one in self._firsts()]

    @property
    def is_single(self) -> bool:
        """Whether one transmitter alone gives the identity, and nothing has put it in doubt."""
        return len(self._senders) == 1 and not self.doubt

    @property
    def has_older_claims(self) -> bool:
        """Whether a position that it has left still counts, as of the last `worst_fix`."""
        return any(claim is not self._latest for claim in self._claims)

    @property
    def is_unplaced(self) -> bool:
        """Whether a sender gives no position, and a later one of its kind, which may be another aircraft, does."""
        if len(self._senders) == 1:
            return False
        placed = {one.transport for one in self._senders.values() if one.latest}
        unplaced = (one for one in self._firsts() if not one.latest and one.transport in placed)
        return any(self._now_s - one.heard_s <= UNHEARD_S for one in unplaced)

    def _firsts(self) -> Iterable[Sender]:
        return {one.transport: one for one in reversed(self._senders.values())}.values()

    def add(self, transport: str, ids: dict[str, str], time_s: float, *, gives_name: bool) -> Sender:
        """Note a broadcast, and return its sender."""
        self._now_s, address = max(self._now_s, time_s), ids.get("address")
        if (sender := self._senders.get((transport, address))) is None:
            sender = self._senders[transport, address] = Sender(transport, time_s)
        sender.heard_s = max(sender.heard_s, time_s)
        sender.ids |= ids
        if gives_name:
            # An address may change, but the old one does not come back.
            if sender.gave_name and self._last_to_name[transport] is not sender:
                self.distrust(TWO_SENDERS)
            sender.gave_name, self._last_to_name[transport] = True, sender
        if len(self._senders) > 1:
            self._retire()
        return sender

    def has_jumped(self, claim: Claim) -> bool:
        """Whether no aircraft could have flown there from the last position."""
        last = self._latest
        return last is not None and claim.is_comparable(last) and not could_fly(last.fix, claim.fix)

    def claim(self, claim: Claim, *, has_jumped: bool) -> None:
        """Note a position, and whether it contradicts the others."""
        fix, own = claim.fix, claim.sender.latest
        if self._latest and has_jumped:
            last, left = self._latest.fix, self._jumped_from
            if left and fix.time_s - left.time_s < STALE_S and could_fly(left, fix):
                self.distrust(f"The same identity is in two places, {last.distance_m(fix):,.0f} m apart")
            else:
                self.distrust(f"Its position jumped {last.distance_m(fix):,.0f} m in {fix.seconds_from(last):.1f} s")
            self._jumped_from = last
        if own:
            own.replaced_s = fix.time_s
            for other in (one.latest for one in self._senders.values() if one is not claim.sender):
                is_timed = other and claim.is_comparable(own) and claim.is_comparable(other)
                if other and is_timed and _is_off_the_path(other.fix, own.fix, fix):
                    self.distrust(f"The same identity is in two places, {other.fix.distance_m(fix):,.0f} m apart")
        self._latest = claim.sender.latest = claim
        self._claims.append(claim)

    def absorb(self, other: "Senders") -> None:
        """Take in the senders of what proved to be the same aircraft."""
        self._now_s = max(self._now_s, other._now_s)
        self._senders = self._senders | other._senders
        self._last_to_name = other._last_to_name | self._last_to_name
        self._claims += [one for one in other._claims if one is not other._latest]
        if other.doubt:
            self.distrust(other.doubt)
        if last := other._latest:
            last.sender.latest = None
            self.claim(last, has_jumped=self.has_jumped(last))

    def recall(self, fix: Fix | None, doubt: str | None) -> None:
        """Take up what was known before a restart, until whoever said it has had time to be heard again."""
        if fix:
            self._claims.insert(0, Claim(fix, Sender("", fix.time_s), None))
        if doubt:
            self.distrust(doubt)

    def worst_fix(self, rank: Callable[[Fix], Any]) -> Fix | None:
        """Of the positions that still count, the one of lowest `rank`, and of equals the latest.

        A position that is no worse than a later one from the same sender can never matter again, and is dropped.
        """
        kept: list[tuple[Any, Claim]] = []
        worst_later: dict[Sender, Any] = {}
        for claim in filter(self._holds, reversed(self._claims)):
            order = rank(claim.fix)
            if claim.sender not in worst_later or order < worst_later[claim.sender]:
                worst_later[claim.sender] = order
                kept.append((order, claim))
        worst_first = [claim for _, claim in sorted(kept, key=lambda pair: pair[0])[:_MOST_CLAIMS]]
        self._claims = [claim for _, claim in reversed(kept) if claim in worst_first]
        return worst_first[0].fix if worst_first else None

    @property
    def fixes(self) -> Iterable[Fix]:
        """The positions that still count."""
        return (claim.fix for claim in self._claims if self._holds(claim))

    def _holds(self, claim: Claim) -> bool:
        """Only its own sender can take a position back, and while there is doubt nobody can."""
        time_s, heard_s = claim.fix.time_s, claim.sender.heard_s
        if self.doubt:
            return self._now_s - time_s <= DOUBT_S
        is_taken_back = heard_s - claim.replaced_s >= BACK_FOR_S or heard_s - time_s > STALE_S
        return self._now_s - time_s <= UNHEARD_S and not is_taken_back

    def distrust(self, why: str) -> None:
        """Put the identity in doubt for a while."""
        self._doubt, self._doubted_s = why, self._now_s

    def _retire(self) -> None:
        self._senders = {key: one for key, one in self._senders.items() if self._now_s - one.heard_s <= DOUBT_S}
        if len(self._senders) > _MOST_SENDERS:
            oldest = self._senders.pop(min(self._senders, key=lambda key: self._senders[key].heard_s))
            if self._now_s - oldest.heard_s < _CROWDED_S:
                self.distrust("Many transmitters give this identity at once")
