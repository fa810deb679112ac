"""One time line for a packet capture, whose sniffers' clocks may disagree, step, or never have been set."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

_CLOCK_SET_S = 1e9  # a sniffer with no clock counts from 1970, and this is 2001
_SAME_MOMENT_S = 0.1  # two sniffers' queues differ by less
_DISORDER_S = 2.0  # a merged file's packets may be so far out of order, and a clock set by hand so far off
_LONGEST_LAG_S = 10.0  # a sniffer may hand over its packets in batches
_LOOK_AHEAD_S = 30.0  # three of the longest lags
_ANOTHER_CAPTURE_S = 300.0  # a running clock is seldom corrected by more
_BETWEEN_CAPTURES_S = 16.0  # ends the first one's tracks
_MOST_CLOCKS = 64  # on one interface; bounds the work for each packet

Ahead: TypeAlias = Callable[[], Iterable[tuple[int, float | None]]]
"""Gives the interface and timestamp of each packet that follows."""


def is_set(clock_s: float) -> bool:
    """Whether a timestamp comes from a clock that knows the date."""
    return clock_s > _CLOCK_SET_S


class Dating(NamedTuple):
    """What the clock that dates the capture says of time 0."""

    zero_s: float
    is_set: bool
    stepped_s: float
    """How far that has moved since the first packet, leaving out the setting of a clock."""


@dataclass(slots=True, eq=False)
class _Clock:
    interface: int
    zero_s: float
    """Its reading at time 0."""
    latest_s: float


class Timeline:
    """Packets come in the order of their arrival, so a timestamp that breaks it starts a new clock at `now_s`."""

    def __init__(self) -> None:
        self.now_s = self.latest_s = 0.0
        self.dating: Dating | None = None
        self.step_count = 0
        """How often the only running clock has stepped. The time across such a step is not known."""
        self._dated_by: _Clock | None = None
        self._clocks: dict[int, list[_Clock]] = {}
        """By interface. One has several if its clock stepped, or if it merges several sniffers."""

    def place(self, interface: int, clock_s: float, ahead: Ahead | None) -> float:
        """Give the time of the next packet."""
        clock = self._fitting(interface, clock_s)
        if clock is None and interface not in self._clocks and self.dating:
            zero_s = self.dating.zero_s
            if clock_s - zero_s >= self.now_s - _DISORDER_S:
                clock = self._add(interface, zero_s)
        if clock and (time_s := clock_s - clock.zero_s) > self.now_s + _DISORDER_S:
            # It is a silence, unless the clock has just been set or another runs on without it.
            was_set = is_set(clock.zero_s + self.now_s)
            if is_set(clock_s) != was_set or (ahead and self._another_runs_on(interface, clock_s, time_s, ahead)):
                clock = None
        clock = clock or self._line_up(interface, clock_s, ahead)
        time_s = self.latest_s = clock.latest_s = round((clock_s - clock.zero_s) * 1e6) / 1e6
        if time_s > self.now_s:
            self.now_s = time_s
        if (dated_by := self._dated_by) and dated_by is not clock:
            is_given_up = dated_by.interface == interface and dated_by.latest_s < time_s - _LONGEST_LAG_S
            if is_given_up or (is_set(clock_s) and not is_set(dated_by.zero_s)):
                self._date_by(clock)
        return time_s

    def _fitting(self, interface: int, clock_s: float) -> _Clock | None:
        """Of the interface's clocks that this reading does not turn back, the one that puts it soonest from now."""
        best = None
        for clock in self._clocks.get(interface, ()):
            time_s = clock_s - clock.zero_s
            fits = time_s >= clock.latest_s - _DISORDER_S and time_s >= self.now_s - _LONGEST_LAG_S
            if fits and (best is None or self._misfit(clock, clock_s) < self._misfit(best, clock_s)):
                best = clock
        return best

    def _misfit(self, clock: _Clock, clock_s: float) -> tuple[bool, bool, float]:
        ahead_s = clock_s - clock.zero_s - self.now_s
        return clock.latest_s < self.now_s - _LOOK_AHEAD_S, ahead_s < -_SAME_MOMENT_S, abs(ahead_s)

    def _another_runs_on(self, interface: int, clock_s: float, before_s: float, ahead: Ahead) -> bool:
        """Whether a packet that soon follows this one fits another clock, at a time well before `before_s`."""
        previous_s, has_fitted = clock_s, False
        for other, other_s in ahead():
            if other_s is None:
                continue
            clock = self._fitting(other, other_s)
            fits = clock is not None and other_s - clock.zero_s < before_s - _DISORDER_S
            if other != interface:
                if fits:
                    return True
                continue
            # On one interface, two clocks show as readings that go back and forth.
            has_fitted |= fits
            if has_fitted and not -_DISORDER_S <= other_s - previous_s <= _LOOK_AHEAD_S:
                return True
            if other_s > clock_s + _LOOK_AHEAD_S and not fits:
                break
            previous_s = other_s
        return False

    def _line_up(self, interface: int, clock_s: float, ahead: Ahead | None) -> _Clock:
        is_one_of_several = False
        if self.dating:
            if ahead:
                is_one_of_several = self._another_runs_on(interface, clock_s, self.now_s + _LOOK_AHEAD_S, ahead)
            else:
                is_one_of_several = self._clocks.keys() != {interface}
            self.step_count += not is_one_of_several
            if not is_one_of_several and clock_s - self.dating.zero_s < self.now_s - _ANOTHER_CAPTURE_S:
                self.now_s += _BETWEEN_CAPTURES_S
                self._clocks.clear()
        clock = self._add(interface, clock_s - self.now_s)
        if not is_one_of_several:
            self._date_by(clock)
        return clock

    def _date_by(self, clock: _Clock) -> None:
        old, is_dated = self.dating, is_set(clock.zero_s)
        stepped_s = old.stepped_s + (clock.zero_s - old.zero_s) * (old.is_set == is_dated) if old else 0.0
        self._dated_by, self.dating = clock, Dating(clock.zero_s, is_dated, stepped_s)

    def _add(self, interface: int, zero_s: float) -> _Clock:
        clocks = self._clocks.setdefault(interface, [])
        clocks[:] = [one for one in clocks if one.latest_s >= self.now_s - _LOOK_AHEAD_S][1 - _MOST_CLOCKS :]
        clocks.append(clock := _Clock(interface, zero_s, self.now_s))
        return clock
