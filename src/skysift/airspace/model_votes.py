"""What a trained model has lately said of one track."""

from collections import Counter, deque
from collections.abc import Iterable
from math import inf
from typing import TYPE_CHECKING

from skysift.airspace.description import Subject, radio_of

if TYPE_CHECKING:
    from skysift.models.classifier import Answer

_NAMING_PROBABILITY = 0.5  # likelier than not
_ALERTING_PROBABILITY = 0.8  # twice running, so that about one pair in 25 is wrong at worst
_RECENT_ANSWERS = 9  # half a second, and odd so that two names cannot tie
_REMEMBERED_S = 10.0  # several rounds of a sweep


def nearest(answer: "Answer", subjects: Iterable[Subject]) -> Subject | None:
    """The subject that was on the air in an answer's window, nearest its frequency. An aircraft before its channel."""
    apart_hz: dict[Subject, tuple[float, bool]] = {}
    for subject in subjects:
        if (radio := radio_of(subject)) and subject.link == answer.link and answer.position_hz is not None:
            heard = (one for one in radio.recent if one.end_s >= answer.start_s)
            least_hz = min((abs(one.position_hz - answer.position_hz) for one in heard), default=inf)
            if least_hz < max(radio.bandwidth_hz, answer.bandwidth_hz or 0):
                apart_hz[subject] = least_hz, subject is radio
    return min(apart_hz, key=apart_hz.__getitem__, default=None)


class ModelVotes:
    """A model answers twenty times a second, so one odd answer must neither rename a track nor raise an alert."""

    def __init__(self) -> None:
        self._answers: deque[Answer] = deque(maxlen=_RECENT_ANSWERS)
        self._convinced_s: float | None = None
        self.aircraft: str | None = None

    def add(self, answer: "Answer", *, is_only: bool) -> None:
        """Take an answer. `is_only` says that the recording is too short for a second answer."""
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
        """The mode that it most often gives for its aircraft."""
        modes = Counter(one.mode for one in self._answers if one.aircraft == self.aircraft)
        return next((mode for mode, _ in modes.most_common(1)), None)

    @property
    def probability(self) -> float:
        """The mean of the answers that name its aircraft."""
        probabilities = [one.aircraft_probability or 0 for one in self._answers if one.aircraft == self.aircraft]
        return round(sum(probabilities) / len(probabilities), 2)

    @property
    def evidence(self) -> str:
        """Its guess, in words."""
        return f"A trained model guesses that it is {self.aircraft}, at {self.probability:.0%}"
