"""Which sender a burst of an identity link came from, going by its time and level."""

import math
from itertools import combinations, pairwise

from skysift.core.bursts import Burst
from skysift.emitters.emitter import Emitter

TELLING_BURSTS = 4
"""Enough to show whether an aircraft keeps to a time slot."""
_SHORTEST_PERIOD_S = 0.6  # proto17/dji_droneid
_SLOT_ERROR_S = 0.01
_SPLICED_S = 0.05  # a recording that was cut down to its bursts has them this close
_PIECES_APART_HZ = 2e6
_ALIKE_DB = 6.0
_MOST_CREDIT = 5.0


def is_piece_of(radio: Emitter, burst: Burst) -> bool:
    """A fade or a crossing burst can split one transmission into two boxes."""
    return any(
        one.identities
        and one.start_s < burst.end_s
        and burst.start_s < one.end_s
        and one.shared_hz(burst) > -_PIECES_APART_HZ
        for one in radio.recent
    )


def _slots_apart_s(one: Burst, other: Burst) -> float:
    return abs(math.remainder(one.start_s - other.start_s, one.type.period_s or math.inf))


def _share_a_slot(one: Burst, other: Burst) -> bool:
    return abs(one.start_s - other.start_s) > _SPLICED_S and _slots_apart_s(one, other) < _SLOT_ERROR_S


def _decoded(radio: Emitter) -> list[Burst]:
    return [one for one in radio.recent if one.identities]


def _keeps_no_time(radio: Emitter) -> bool:
    """Whether an aircraft's bursts show that their times say nothing."""
    latest = _decoded(radio)[-TELLING_BURSTS:]
    if any(_share_a_slot(*pair) for pair in combinations(latest, 2)):
        return False
    return len(latest) == TELLING_BURSTS or any(b.start_s - a.start_s < _SPLICED_S for a, b in pairwise(latest))


def is_due(radio: Emitter, burst: Burst) -> bool:
    """Whether it fell a whole number of periods from the last that gave an identity, or else from the last."""
    return _share_a_slot((_decoded(radio) or radio.recent)[-1], burst)


def resembles(radio: Emitter, burst: Burst) -> bool:
    """Whether it fell in an aircraft's time slot. Any two may be as loud as each other, so level is a last resort."""
    if is_due(radio, burst):
        return True
    levels_db = [one.snr_db for one in list(radio.recent)[-4:] if one.snr_db is not None]
    is_as_loud = burst.snr_db is not None and any(abs(burst.snr_db - level_db) < _ALIKE_DB for level_db in levels_db)
    return is_as_loud and _keeps_no_time(radio)


def is_same_sender(nameless: Emitter, radio: Emitter, since_s: float) -> bool:
    """Whether all the bursts since then that gave no identity came from an aircraft that has now given one."""
    bursts = [one for one in nameless.recent if one.start_s >= since_s] or [nameless.recent[-1]]
    has_a_slot = len(bursts) > 1 and all(_share_a_slot(*pair) for pair in pairwise(bursts))
    return all((is_due if has_a_slot else resembles)(radio, one) for one in bursts)


def fills_two_slots(radio: Emitter, burst: Burst) -> bool:
    """Whether an identity keeps coming in two time slots by turns. It has no address, so this is how a copy shows."""
    heard = [one for one in _decoded(radio) if one.center_hz == burst.center_hz][-24:]
    own = [one for one in heard if _slots_apart_s(one, burst) < _SLOT_ERROR_S]
    others = [one for one in heard if one not in own]
    return (
        min(len(own), len(others)) >= 3
        and others[0].start_s < own[-2].start_s
        and _slots_apart_s(others[-1], burst) > _SPLICED_S
        and all(_slots_apart_s(one, others[-1]) < _SLOT_ERROR_S for one in others)
        and own[-2].start_s < others[-1].start_s
    )


class TokenBucket:
    """An aircraft sends one burst a period, so it cannot explain a second aircraft's as well as its own."""

    def __init__(self) -> None:
        self._credit, self._time_s = _MOST_CREDIT, 0.0

    def spend(self, time_s: float, *, decoded: bool) -> bool:
        """Count a burst against it, if the burst is surely its own or there is room for one more."""
        self._credit = min(_MOST_CREDIT, self._credit + max(0, time_s - self._time_s) / _SHORTEST_PERIOD_S)
        self._time_s = max(self._time_s, time_s)
        if not decoded and self._credit < 1:
            return False
        self._credit = max(-1, self._credit - 1)
        return True
