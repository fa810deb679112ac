"""What a trained model has lately said of one track."""

from collections import Counter, deque
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from skysift.models.classifier import Answer

_NAMING_PROBABILITY = 0.5
_ALERTING_PROBABILITY = 0.8
_RECENT_ANSWERS = 9
_REMEMBERED_S = 10.0


class ModelVotes:
    """A model answers twenty times a second, so one odd answer must neither rename a track nor raise an alert."""

    def __init__(self) -> None:
        self._answers: deque[Answer] = deque(maxlen=_RECENT_ANSWERS)
        self._convinced_s: float | None = None
        self.aircraft: str | None = None

    def add(self, answer: "Answer", *, is_only: bool) -> None:
        """`is_only` says that the recording is too short for a second answer."""
        if (answer.aircraft_probability or 0) < _NAMING_PROBABILITY:
            return
        self._answers.append(answer)
        ((self.aircraft, _),) = Counter(one.aircraft for one in self._answers).most_common(1)
        agreeing = [
            one
            for one in self._answers
            if one.aircraft == answer.aircraft and (one.aircraft_probability or 0) >= _ALERTING_PROBABILITY
            if answer.start_s - one.start_s < 2.5 * one.duration_s
        ]
        if len(agreeing) >= (1 if is_only else 2):
            self._convinced_s = answer.start_s

    def is_convinced(self, now_s: float) -> bool:
        """Whether it is sure enough to make a drone of a track that physics does not."""
        return self._convinced_s is not None and now_s - self._convinced_s < _REMEMBERED_S

    @property
    def mode(self) -> str | None:
        modes = Counter(one.mode for one in self._answers if one.aircraft == self.aircraft)
        return next((mode for mode, _ in modes.most_common(1)), None)

    @property
    def probability(self) -> float:
        """The mean of the answers that name its aircraft."""
        probabilities = [one.aircraft_probability or 0 for one in self._answers if one.aircraft == self.aircraft]
        return round(sum(probabilities) / len(probabilities), 2)

    @property
    def evidence(self) -> str:
        return f"A trained model guesses that it is {self.aircraft}, at {self.probability:.0%}"
