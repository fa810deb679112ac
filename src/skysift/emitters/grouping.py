"""Sorting bursts into emitters."""

import math
from collections import defaultdict
from itertools import pairwise
from weakref import WeakKeyDictionary

from skysift.core.bursts import Burst, Match
from skysift.detect.artefacts import is_copy_of
from skysift.emitters.ageing import MISSES, Age, Listening
from skysift.emitters.emitter import Emitter, channel_position_hz
from skysift.emitters.levels import Levels

_CHANNEL_REACH = 0.7  # of its width: takes in a faded half, but not the channel beside it
_WIDEST_UNHEARD_HZ = 45e6  # between two views of the widest link, which fills 54 MHz
_MOVED_AFTER_S = 16e-3  # longer than a busy video link pauses, or than an unfinished burst is held back
_LONGEST_PAUSE_S = 0.25  # a longer one is a fade, or a sweep's absence
_LONGEST_MOVE_S = 1.0
_MOVE_LEVEL_DB = 12.0
_LEAST_STRAY_DB = 0.0
_ALIKE_HZ = 1e6
_NARROW_HZ = 2.5e6
_LONG_BURST_S = 5e-3
_MOST_UNKNOWN_CHANNELS = 32


class Grouper:
    """One emitter for each channel of a link, one for each hopping link, and two pools for stray bursts.

    A drone link that starts on a taken channel, much louder than what is there, is another emitter.
    """

    def __init__(self, sample_rate_hz: float) -> None:
        self._sample_rate_hz = sample_rate_hz
        self._channels: dict[tuple[str, str], list[Emitter]] = defaultdict(list)
        self._scattered: dict[str, Emitter] = {}
        self._arrivals: list[Emitter] = []
        self._filed: list[tuple[list[Burst], Emitter]] = []
        self._listening: Listening | None = None
        self._ages: WeakKeyDictionary[Emitter, Age] = WeakKeyDictionary()
        self._levels: WeakKeyDictionary[Emitter, Levels] = WeakKeyDictionary()

    def listen(self, listening: Listening, sample_rate_hz: float) -> None:
        """Say where the next bursts were heard. Until this is called, all is heard all the time."""
        self._listening, self._sample_rate_hz = listening, sample_rate_hz

    def add(self, bursts: list[Burst]) -> list[Emitter]:
        """File the bursts, and return the emitters that gained any."""
        heard: dict[Emitter, None] = {}
        self._filed.clear()
        for run in _runs(bursts):
            burst = run[-1]
            at_hz = channel_position_hz(burst)
            if at_hz - (burst.center_hz or 0) < 0.1 * burst.bandwidth_hz - self._sample_rate_hz / 2:
                at_hz += self._sample_rate_hz  # centred on the band edge, it would show at either end by turns
            if emitter := self._named(burst, burst.match, at_hz) if burst.match else self._unnamed(burst, at_hz):
                if emitter.kind == "drone" and not emitter.scattered:
                    emitter = self._add_by_level(emitter, burst, at_hz)
                else:
                    emitter.add_alike(run, at_hz)
                heard[emitter] = None
                self._filed.append((run, emitter))
        self._settle_arrivals(heard)
        return list(heard)

    def emitters_by_burst(self) -> dict[Burst, Emitter]:
        """Say where each burst of the last `add` was filed. Fragments and crests were filed nowhere."""
        return {burst: emitter for run, emitter in self._filed for burst in run}

    def drop_silent(self, now_s: float) -> list[Emitter]:
        """Forget the emitters that have been silent too long while their band was heard, and return them."""
        listening = self._listening or Listening(-math.inf, now_s)

        def lost(emitter: Emitter) -> bool:
            if not listening.would_hear([emitter]):
                return False
            age = self._ages.get(emitter) or self._ages.setdefault(emitter, Age())
            return age.silence_s(emitter.end_s, listening) > emitter.type.lost_after_s

        dropped = [self._scattered.pop(key) for key, emitter in list(self._scattered.items()) if lost(emitter)]
        for emitters in self._channels.values():
            if gone := list(filter(lost, emitters)):
                dropped += gone
                emitters[:] = (emitter for emitter in emitters if emitter not in gone)
        for emitter in dropped:
            self._leave_channel(emitter)
        return dropped

    def _leave_channel(self, emitter: Emitter) -> None:
        for other in self._channels.get((emitter.link, emitter.kind), ()):
            if other.drowns is emitter:
                other.drowns = emitter.drowns
        emitter.drowns = None

    def _add_by_level(self, emitter: Emitter, burst: Burst, at_hz: float) -> Emitter:
        """Give the burst to the sender on this emitter's channel whose level it has, and return that one."""
        channels = self._channels[emitter.link, emitter.kind]
        drowned_by = {one.drowns: one for one in channels}
        while emitter.drowns:
            emitter = emitter.drowns
        while emitter in drowned_by and self._levels[emitter].is_louder(burst):
            emitter.end_s = max(emitter.end_s, burst.end_s)  # it may be drowned out, so its silence shows nothing
            emitter = drowned_by[emitter]
        levels = self._levels.get(emitter) or self._levels.setdefault(emitter, Levels())
        if emitter in drowned_by or not (loud := levels.add(burst)):
            emitter.add(burst, at_hz)
            return emitter
        emitter.give_up(loud[:-1])
        channels.append(louder := Emitter(loud[0], scattered=False))
        louder.drowns = emitter
        for one in loud:
            louder.add(one, at_hz)
        return louder

    def _named(self, burst: Burst, match: Match, at_hz: float) -> Emitter | None:
        if match.channel_hz is None or match.hops:
            return self._pool(f"{match.link} {match.variant}", burst)
        channels = self._channels[match.link, match.kind]
        emitter = self._nearest(channels, at_hz, _CHANNEL_REACH * match.channel_hz)
        if emitter is None and match.kind == "drone":
            emitter = next((one for one in channels if _share_a_channel(one, burst, match, at_hz)), None)
            if emitter is None and (wide := next((one for one in channels if self._runs_towards(burst, one)), None)):
                wide.end_s = max(wide.end_s, burst.end_s)  # but its place and level stay, in case this is a neighbour
                return None
        if emitter is None:
            channels.append(emitter := Emitter(burst, scattered=False))
            if match.kind == "drone":
                self._arrivals.append(emitter)
        return emitter

    def _runs_towards(self, burst: Burst, emitter: Emitter) -> bool:
        """Whether a sweep's filter cut a burst off on the way to what other tunings heard of this emitter.

        A drone beside it is also heard from its far side, and gets its own emitter then.
        """
        rate_hz = self._sample_rate_hz
        for other in (one for one in emitter.recent if one.center_hz != burst.center_hz):
            side, gap_hz = 1 if other.position_hz > burst.position_hz else -1, -other.shared_hz(burst)
            may_meet = gap_hz < 0 or (gap_hz < _WIDEST_UNHEARD_HZ and other.is_on_the_slope(-side, rate_hz))
            if may_meet and burst.is_on_the_slope(side, rate_hz):
                return True
        return False

    def _settle_arrivals(self, heard: dict[Emitter, None]) -> None:
        """A drone link on a new channel may be one that has just left its old one. Wait until that is clear."""
        arrivals, self._arrivals = self._arrivals, []
        for arrival in arrivals:
            channels = self._channels[arrival.link, arrival.kind]
            if arrival not in channels:
                continue
            heard[arrival] = None
            left = [one for one in channels if one not in self._arrivals and _may_have_moved(one, arrival)]
            left = [one for one in left if self._listening is None or self._listening.would_hear([one])]
            copy = next((one for one in channels if self._is_copy(one, arrival)), None)
            if earlier := copy or max(left, key=lambda one: one.end_s, default=None):
                del heard[arrival]
                if not copy and arrival.end_s - earlier.end_s < _moved_after_s(earlier):
                    self._arrivals.append(arrival)
                else:
                    earlier.move_to(arrival)
                    self._leave_channel(earlier)
                    self._leave_channel(arrival)
                    self._levels[earlier] = self._levels.pop(arrival)
                    channels.remove(arrival)
                    self._filed = [(run, earlier if one is arrival else one) for run, one in self._filed]
                    heard[earlier] = None

    def _is_copy(self, earlier: Emitter, arrival: Emitter) -> bool:
        """Whether all that a sweep heard of the earlier one was an alias or image of the one that it has now found."""
        source = arrival.recent[-1]
        return all(
            one.center_hz != source.center_hz and is_copy_of(one, source, self._sample_rate_hz)
            for one in earlier.recent
        )

    def _unnamed(self, burst: Burst, at_hz: float) -> Emitter | None:
        narrow = burst.bandwidth_hz < _NARROW_HZ
        if self._is_fragment(burst, at_hz, narrow):
            return None
        channels = self._channels["unknown", "unknown"]
        alike = [one for one in channels if 0.5 < one.recent[0].bandwidth_hz / burst.bandwidth_hz < 2]
        if emitter := self._nearest(alike, at_hz, _CHANNEL_REACH * burst.bandwidth_hz):
            return emitter
        if (burst.snr_db or 0) < _LEAST_STRAY_DB and not _has_timing(burst):
            return None  # as likely the crest of a fainter, wider signal
        distinct = burst.continuous or (burst.duration_s > _LONG_BURST_S and not narrow) or _has_timing(burst)
        if distinct and len(channels) < _MOST_UNKNOWN_CHANNELS:
            channels.append(emitter := Emitter(burst, scattered=False))
            return emitter
        return self._pool("narrow" if narrow else "wide", burst)

    def _is_fragment(self, burst: Burst, at_hz: float, narrow: bool) -> bool:
        """Whether it lies in a named channel: most likely a piece of that traffic, too short or faded to name."""
        for emitters in self._channels.values():
            for emitter in emitters:
                latest, width_hz = emitter.recent[-1], emitter.match and emitter.match.channel_hz
                if (
                    width_hz
                    and self._apart_hz(emitter, burst, at_hz) + burst.bandwidth_hz / 2 < 0.65 * width_hz
                    and burst.continuous <= latest.continuous
                    and not (
                        narrow and (burst.snr_db or 0) > (latest.snr_db or 0) + (6 if emitter.kind == "drone" else 3)
                    )
                ):
                    return True
        return False

    def _apart_hz(self, emitter: Emitter, burst: Burst, at_hz: float) -> float:
        """In one tuning, the two ends of the band are neighbours."""
        is_one_tuning = emitter.recent[-1].center_hz == burst.center_hz
        return abs(math.remainder(emitter.position_hz - at_hz, self._sample_rate_hz if is_one_tuning else math.inf))

    def _pool(self, key: str, burst: Burst) -> Emitter:
        if key not in self._scattered:
            self._scattered[key] = Emitter(burst, scattered=True, sample_rate_hz=self._sample_rate_hz)
        return self._scattered[key]

    def _nearest(self, emitters: list[Emitter], at_hz: float, reach_hz: float) -> Emitter | None:
        nearest = None
        for emitter in emitters:
            apart_hz = abs(emitter.position_hz - at_hz)
            if apart_hz < reach_hz:
                nearest, reach_hz = emitter, apart_hz
        return nearest


def _runs(bursts: list[Burst]) -> list[list[Burst]]:
    """Ambient bursts of one match and place together, since they come in thousands; the others singly.

    What is named or measured comes first, to found the channels that the rest may then fall in.
    """
    ambient: dict[tuple[int, float], list[Burst]] = defaultdict(list)
    others = []
    for burst in bursts:
        if (match := burst.match) and match.kind == "ambient":
            ambient[id(match), burst.position_hz // _ALIKE_HZ if match.channel_hz else 0].append(burst)
        else:
            others.append([burst])
    others.sort(key=lambda run: run[0].match is None and not _has_timing(run[0]))
    return [*sorted(ambient.values(), key=len, reverse=True), *others]


def _share_a_channel(emitter: Emitter, burst: Burst, match: Match, at_hz: float) -> bool:
    """Whether both fit in the wider one's channel, as the two ends of a faded signal do."""
    assert emitter.match
    united_hz = abs(emitter.position_hz - at_hz) + (emitter.recent[-1].bandwidth_hz + burst.bandwidth_hz) / 2
    return united_hz < 1.1 * max(emitter.match.channel_hz or 0, match.channel_hz or 0)


def _moved_after_s(emitter: Emitter) -> float:
    """The silence that shows it to have left its channel, so that a newcomer cannot take its track in a pause."""
    pauses_s = (later.start_s - earlier.end_s for earlier, later in pairwise(emitter.recent))
    return max([_MOVED_AFTER_S, *(MISSES * pause_s for pause_s in pauses_s if pause_s < _LONGEST_PAUSE_S)])


def _may_have_moved(earlier: Emitter, arrival: Emitter) -> bool:
    alike = abs((earlier.snr_db or 0) - (arrival.snr_db or 0)) < _MOVE_LEVEL_DB
    return alike and earlier.believed and -1e-4 < arrival.start_s - earlier.end_s < _LONGEST_MOVE_S


def _has_timing(burst: Burst) -> bool:
    return burst.features is not None and burst.features.timing is not None
