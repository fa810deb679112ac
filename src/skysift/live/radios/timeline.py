"""Counts a radio's samples, lost ones included, and tells when each was taken."""

import math
from typing import NamedTuple

from skysift.sources.radios.radio import BLOCK_S, Radio

_CRYSTAL_ERROR = 2e-4  # ten times a HackRF's 20 ppm, so that the estimate also recovers from a bad start
_PROMPT_S = BLOCK_S / 4  # samples that come within this of the promptest did not wait in a buffer
_STEADY_S = 100 * _PROMPT_S  # samples that keep time so long come within 1% of their rate: no backlog drains or grows
_LAG_WINDOW_S = 1.0  # thirty blocks or more, so that some are prompt even on a busy machine
_LARGEST_STEP_S = 1.0  # more than any driver buffers, so a timestamp that is further out has been set
_RATE_ERROR = 0.01  # how far a driver's rate may be from what it says
_MOST_STEPS, _STEPS_WITHIN_S = 3, 10.0  # a clock is set once; timestamps that keep stepping are wrong


class Epoch:
    """The time 0 of all sources: when the first sample was taken."""

    def __init__(self) -> None:
        self._zero_s: dict[None, float] = {}

    def seconds(self, clock_s: float) -> float:
        """Turn a monotonic time into the time since the first one that was given."""
        return clock_s - self._zero_s.setdefault(None, clock_s)  # which is atomic


class Stamp(NamedTuple):
    """Where one read's first sample lies among all that the radio took."""

    sample_index: int
    run: int
    """It goes up after each loss of unknown length. Within a run, `sample_index` is exact."""
    taken_s: float
    """By the radio's `now_s`."""
    lost_s: float | None
    """What went missing just before it, or None if nothing did."""
    is_found_late: bool = False
    """The loss showed only as a lasting lag, so it may have happened a second or two earlier."""


class _Timestamps:
    """Measures losses by a radio's own timestamps, unless they prove to be wrong."""

    def __init__(self) -> None:
        self._next_ns: int | None = None
        self._first_ns, self._first_s, self._step_count = 0, 0.0, 0

    @property
    def are_believed(self) -> bool:
        return self._next_ns is not None and self._step_count < _MOST_STEPS

    def forget(self) -> None:
        self._next_ns, self._step_count = None, 0

    def missing(self, time_ns: int | None, count: int, rate_hz: float, arrival_s: float) -> int | None:
        """Count the samples that are missing before these. None means that the timestamps have stepped."""
        expected_ns, missing = self._next_ns, 0
        if time_ns is None:
            self._next_ns = expected_ns and expected_ns + round(count * 1e9 / rate_hz)
            return 0
        if self._step_count >= _MOST_STEPS:
            return 0
        self._next_ns = time_ns + round(count * 1e9 / rate_hz)
        if expected_ns is not None:
            missing, elapsed_s = round((time_ns - expected_ns) * rate_hz / 1e9), arrival_s - self._first_s
            ahead_s = (time_ns - self._first_ns) / 1e9 - elapsed_s
            if missing == 0 or (missing > 0 and ahead_s < _LARGEST_STEP_S + _RATE_ERROR * elapsed_s):
                return missing
            self._step_count = self._step_count + 1 if elapsed_s < _STEPS_WITHIN_S else 1
        self._first_ns, self._first_s = time_ns, arrival_s
        return None if missing else 0


class Timeline:
    """Stamps each read of one radio. Samples cannot come early, so the promptest of them tell when all were taken.

    Without timestamps, a sender that falls over `longest_lag_s` behind the clock has lost samples.
    """

    def __init__(self, radio: Radio, longest_lag_s: float) -> None:
        self.is_anchored = False
        """Samples have come at their own pace since the last loss, so none is older than its stamp says."""
        self._radio, self._longest_lag_s, self._timestamps = radio, longest_lag_s, _Timestamps()
        self._index = self._run = 0
        self._offset_s = math.inf
        """When sample 0 was taken."""
        self._steady_offset_s, self._steady_s = math.inf, 0.0
        self._has_gap = False
        self._least_lag_s, self._window_s = math.inf, 0.0

    def note_gap(self, *, is_reopened: bool = False) -> None:
        """Note that samples were lost before the next read."""
        self._has_gap = True
        if is_reopened:
            self._timestamps.forget()

    def hold(self, duration_s: float) -> None:
        """Note that the sender was kept waiting for this long, which is no lag of its own."""
        self._offset_s += duration_s

    def stamp(self, count: int, arrival_s: float) -> Stamp:
        """Stamp the `count` samples that the radio has just given."""
        rate_hz = self._radio.sample_rate_hz
        missing = self._timestamps.missing(self._radio.time_ns, count, rate_hz, arrival_s)
        self._index += missing or 0
        lost_s, is_found_late = missing / rate_hz if missing else None, False
        self._offset_s += _CRYSTAL_ERROR * count / rate_hz
        lag_s = arrival_s - (self._index + count) / rate_hz - self._offset_s
        if missing is None or (self._has_gap and not missing):
            lost_s = self._start_run(lag_s)
        elif not self._timestamps.are_believed and (lasting_s := self._lasting_lag_s(lag_s, count / rate_hz)):
            lost_s, is_found_late = self._start_run(lasting_s), True
        first, self._index, self._has_gap = self._index, self._index + count, False
        latest_s = arrival_s - self._index / rate_hz
        self._offset_s = min(self._offset_s, latest_s)
        self._steady_s += count / rate_hz
        if self._offset_s < self._steady_offset_s - _PROMPT_S:
            self._steady_offset_s, self._steady_s = self._offset_s, 0.0
        self.is_anchored |= self._steady_s > _STEADY_S and latest_s - self._offset_s < _PROMPT_S
        return Stamp(first, self._run, self._offset_s + first / rate_hz, lost_s, is_found_late)

    def _start_run(self, lag_s: float) -> float:
        """Take a lag for the length of a loss, and return that."""
        lost_s = max(0.0, lag_s)
        self._index += round(lost_s * self._radio.sample_rate_hz)
        self._run, self.is_anchored, self._steady_offset_s = self._run + 1, False, math.inf
        self._least_lag_s, self._window_s = math.inf, 0.0
        return lost_s

    def _lasting_lag_s(self, lag_s: float, duration_s: float) -> float:
        """Give the lag if only a loss can explain it, or else 0. A buffer's lag passes, and a loss's stays."""
        if lag_s > self._longest_lag_s:
            return lag_s
        self._least_lag_s, self._window_s = min(self._least_lag_s, lag_s), self._window_s + duration_s
        if self._radio.arrival_s is None or self._window_s < _LAG_WINDOW_S:
            return 0.0
        least_s, self._least_lag_s, self._window_s = self._least_lag_s, math.inf, 0.0
        return least_s if least_s > BLOCK_S else 0.0
