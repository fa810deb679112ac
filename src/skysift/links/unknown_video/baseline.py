"""What was on the air at start-up, and whether it has changed since. A link between two buildings does not."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

from skysift.core.bursts import Box, Burst
from skysift.links.unknown_video.observations import VIDEO, Observation, share_a_place

_LONGEST_PAUSE_S = 0.02  # two frames of a video link
_START_UP_CHUNKS = 8  # in which a stranger that was there from the first is sure to be sighted
_LEVELS_COMPARED = 5
_MOVED_DB = 3.0  # twice the power: well over a median's scatter, and a drone's change of range by 40%
_MOST_TUNINGS = 1024


@dataclass
class _Resident:
    """A wide, unnamed signal in a tuning's first moment."""

    box: Box
    first_db: list[float] = field(default_factory=list)
    latest_db: deque[float] = field(default_factory=lambda: deque(maxlen=_LEVELS_COMPARED))

    def holds(self, level_db: float) -> bool:
        """Add a level, and say whether it is still what it was at first."""
        (self.first_db if len(self.first_db) < _LEVELS_COMPARED else self.latest_db).append(level_db)
        is_early = len(self.latest_db) < _LEVELS_COMPARED
        return is_early or abs(median(self.latest_db) - median(self.first_db)) < _MOVED_DB


class Baseline:
    """It is kept for each tuning, since each has its own gain and noise floor."""

    def __init__(self) -> None:
        self._residents: dict[float | None, list[_Resident]] = {}
        self._chunk_counts: dict[float | None, int] = {}

    def unchanged(self, chunk: Box, bursts: Sequence[Burst], observations: Sequence[Observation]) -> list[Observation]:
        """Take each chunk in turn, and give its observations that have been there all along, at one level."""
        tuning = chunk.center_hz
        if tuning not in self._residents:
            if len(self._residents) >= _MOST_TUNINGS:
                return []
            early = (one for one in bursts if one.start_s < chunk.start_s + _LONGEST_PAUSE_S)
            self._residents[tuning] = [_Resident(one) for one in early if not one.match and VIDEO.admits(one)]
        residents, found = self._residents[tuning], []
        self._chunk_counts[tuning] = self._chunk_counts.get(tuning, 0) + 1
        if self._chunk_counts[tuning] > _START_UP_CHUNKS:
            residents[:] = (one for one in residents if one.first_db)
        for observation in observations:
            here, level_db = (
                [one for one in residents if share_a_place(one.box, observation.extent)],
                observation.level_db,
            )
            if here and level_db is not None and here[0].holds(level_db):
                found.append(observation)
            else:
                residents[:] = (one for one in residents if not any(one is other for other in here))
        return found
