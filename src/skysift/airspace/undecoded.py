"""Which sender a burst of an identity link came from, going by its time and level."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import combinations, islice, pairwise

from skysift.airspace.aircraft import Aircraft
from skysift.airspace.aircraft_table import LOST_AFTER_S
from skysift.airspace.senders import TWO_SENDERS
from skysift.core.bursts import Burst
from skysift.emitters.emitter import Emitter

_TELLING_BURSTS = 4
"""Enough to show whether an aircraft keeps to a time slot."""
_SHORTEST_PERIOD_S = 0.6  # proto17/dji_droneid
_SLOT_ERROR_S = 0.01  # tuned: test_a_friend_does_not_explain_a_second_aircrafts_bursts
_SPLICED_S = 0.05  # a recording that was cut down to its bursts has them this close
_PIECES_APART_HZ = 2e6  # the widest narrow burst that can cross it
_ALIKE_DB = 6.0  # half or twice the range
_MOST_CREDIT = 5.0  # tuned: test_in_a_recording_cut_down_to_its_bursts_the_level_decides


def _is_piece_of(radio: Emitter, burst: Burst) -> bool:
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
    latest = _decoded(radio)[-_TELLING_BURSTS:]
    if any(_share_a_slot(*pair) for pair in combinations(latest, 2)):
        return False
    return len(latest) == _TELLING_BURSTS or any(b.start_s - a.start_s < _SPLICED_S for a, b in pairwise(latest))


def _is_due(radio: Emitter, burst: Burst) -> bool:
    """Whether it fell a whole number of periods from the last that gave an identity, or else from the last."""
    return _share_a_slot((_decoded(radio) or radio.recent)[-1], burst)


def _resembles(radio: Emitter, burst: Burst) -> bool:
    """Whether it fell in an aircraft's time slot. Any two may be as loud as each other, so level is a last resort."""
    if _is_due(radio, burst):
        return True
    levels_db = [one.snr_db for one in list(radio.recent)[-4:] if one.snr_db is not None]
    is_as_loud = burst.snr_db is not None and any(abs(burst.snr_db - level_db) < _ALIKE_DB for level_db in levels_db)
    return is_as_loud and _keeps_no_time(radio)


def _is_same_sender(nameless: Emitter, radio: Emitter, since_s: float) -> bool:
    """Whether all the bursts since then that gave no identity came from an aircraft that has now given one."""
    bursts = [one for one in nameless.recent if one.start_s >= since_s] or [nameless.recent[-1]]
    has_a_slot = len(bursts) > 1 and all(_share_a_slot(*pair) for pair in pairwise(bursts))
    return all((_is_due if has_a_slot else _resembles)(radio, one) for one in bursts)


def _fills_two_slots(radio: Emitter, burst: Burst) -> bool:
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


class UndecodedBursts:
    """Sorts the bursts of an identity link that gave no identity, between the known aircraft and a stranger."""

    def __init__(self) -> None:
        self.nameless: Emitter | None = None
        """Those that no aircraft explains."""
        self._buckets: dict[object, TokenBucket] = defaultdict(TokenBucket)

    def add_decoded(self, sender: Aircraft, burst: Burst) -> Emitter | None:
        """Note a burst that gave an identity. If the nameless bursts prove to be that aircraft's, hand them over.

        That is tried at its first few broadcasts. A wrong guess shows at once, since the other's next bursts start a
        new track.
        """
        radio, nameless = sender.radios[burst.link], self.nameless
        self._buckets[sender].spend(burst.start_s, decoded=True)
        if _fills_two_slots(radio, burst):
            sender.senders.distrust(TWO_SENDERS)
        is_early = burst in islice((one for one in radio.recent if one.identities), _TELLING_BURSTS)
        if not (nameless and is_early) or sender.senders.doubt:
            return None
        if not _is_same_sender(nameless, radio, burst.start_s - LOST_AFTER_S):
            return None
        self.nameless = None
        return nameless

    def add(
        self, burst: Burst, aircraft: Iterable[Aircraft], is_overdue: Callable[[Aircraft], bool]
    ) -> Aircraft | Emitter:
        """File a burst that gave no identity, and return the aircraft that sent it, or else the nameless emitter."""
        radios = {one: one.radios[burst.link] for one in aircraft if burst.link in one.radios}
        if sender := next((one for one, radio in radios.items() if _is_piece_of(radio, burst)), None):
            return sender
        is_strangers = self.nameless is not None and _is_due(self.nameless, burst)
        for one, radio in radios.items():
            is_alike = _is_due(radio, burst) if is_strangers or one.senders.doubt else _resembles(radio, burst)
            if is_alike and not is_overdue(one) and self._buckets[one].spend(burst.start_s, decoded=False):
                radio.add(burst, burst.position_hz)
                return one
        self.nameless = self.nameless or Emitter(burst, scattered=True)
        self.nameless.add(burst, burst.position_hz)
        return self.nameless

    def forget(self, subject: object) -> None:
        """Drop what is kept of a subject whose track has ended."""
        self._buckets.pop(subject, None)
        if subject is self.nameless:
            self.nameless = None
