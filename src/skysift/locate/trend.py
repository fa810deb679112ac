"""Whether a signal is growing, which is all that one antenna can say of where it is going."""

from collections import deque
from statistics import median
from typing import Literal

_WINDOW_S = 20
_FEWEST_S = 6
_CHANGE_DB = 3.0
"""In free space, a range that changes by 1.4 times. Tuned: test_fading_alone_is_seldom_a_trend."""
_SCATTERS = 3.0  # a change must also be this many times the scatter about a straight line


class LevelTrend:
    """Compares the first and last thirds of the last 20 seconds, by their median levels."""

    def __init__(self) -> None:
        self.word: Literal["growing", "steady", "fading"] | None = None
        """None until it has been heard in six different seconds."""
        self._seconds: deque[tuple[int, float]] = deque()
        self._second, self._sum_db, self._count = 0, 0.0, 0

    def add(self, time_s: float, snr_db: float | None) -> None:
        """Take a level, in order of time."""
        if snr_db is None:
            return
        if int(time_s) != self._second and self._count:
            self._seconds.append((self._second, self._sum_db / self._count))
            self._sum_db, self._count = 0.0, 0
            while self._seconds and abs(time_s - self._seconds[0][0]) > _WINDOW_S + 1:
                self._seconds.popleft()
            self._judge([level_db for _, level_db in self._seconds])
        self._second, self._sum_db, self._count = int(time_s), self._sum_db + snr_db, self._count + 1

    def _judge(self, levels_db: list[float]) -> None:
        if len(levels_db) < _FEWEST_S:
            self.word = None
            return
        third = len(levels_db) // 3
        change_db = median(levels_db[-third:]) - median(levels_db[:third])
        bends_db = (abs(a - 2 * b + c) / 2 for a, b, c in zip(levels_db, levels_db[1:], levels_db[2:], strict=False))
        needed_db = max(_CHANGE_DB, _SCATTERS * median(bends_db) * (_WINDOW_S / len(levels_db)) ** 0.5)
        word: Literal["growing", "fading"] = "growing" if change_db > 0 else "fading"
        # Half the change keeps the word, so that it does not flicker.
        self.word = word if abs(change_db) > needed_db / (2 if word == self.word else 1) else "steady"
