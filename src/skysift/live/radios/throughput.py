"""Compares the samples that a live source delivers with what its rate promises."""

import threading
from collections import deque

STALLED_AFTER_S = 2.0
"""The longest pause of a source that works. Samples may come in batches up to this far apart."""
_WINDOW_S = 3 * STALLED_AFTER_S  # it holds a low point of the lag at each end, 4 s apart
_MOST_LOST_S = 1.0  # a quarter of the 4 s that are compared, and more than one dropped backlog
_STARTED_S = 0.5  # tuned: test_listening.py::TestOneSource
_STEP_S = 0.1  # a tenth of the loss that counts


class Throughput:
    """The samples of one source, counted in seconds. The radio's thread adds to it, and any may read it."""

    def __init__(self) -> None:
        self.is_ahead = False
        """More samples have come than the clock allows, so they are a recording's."""
        self._lock = threading.Lock()
        self._first_s: float | None = None
        self._total_s = 0.0
        self._totals: deque[tuple[float, float]] = deque()
        """The time and the total at the last arrival of each step. The first may be from before the window."""

    def add(self, duration_s: float, now_s: float) -> None:
        """Count samples that have come."""
        with self._lock:
            if self._first_s is None:
                self._first_s = now_s
            self._total_s += duration_s
            self.is_ahead |= self._total_s - (now_s - self._first_s) > STALLED_AFTER_S
            if self._totals and self._totals[-1][0] // _STEP_S == now_s // _STEP_S:
                self._totals.pop()
            self._totals.append((now_s, self._total_s))
            while len(self._totals) > 1 and self._totals[1][0] < now_s - _WINDOW_S:
                self._totals.popleft()

    def drop(self, duration_s: float) -> None:
        """Take off samples that came but will not be searched."""
        with self._lock:
            self._total_s -= duration_s

    def is_starting(self, now_s: float) -> bool:
        """Tell whether nothing has come, or so little that it may prove to be a trickle."""
        return self._first_s is None or self._total_s < min(_STARTED_S, (now_s - self._first_s) / 2)

    def shortfall(self, now_s: float) -> float | None:
        """Give the share of its samples that came lately, if that is too small.

        Batches make the lag behind the clock rise and fall. Only lost samples raise its low points.
        """
        with self._lock:
            totals = [(max(time_s, now_s - _WINDOW_S), total_s) for time_s, total_s in self._totals]
            totals.append((now_s, self._total_s))
        lags = [(time_s, time_s - total_s) for time_s, total_s in totals]
        recent_lag_s = min(lag_s for time_s, lag_s in lags if now_s - time_s <= STALLED_AFTER_S)
        if recent_lag_s - min(lag_s for _, lag_s in lags) <= _MOST_LOST_S:
            return None
        since_s, before_s = max(one for one in totals if one[0] == totals[0][0])
        return max(0.0, totals[-1][1] - before_s) / (now_s - since_s)
