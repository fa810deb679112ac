"""How good a set of answers is."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass

import numpy as np
from scipy.special import ndtri
from sklearn import metrics
from sklearn.calibration import calibration_curve

from skysift.core.arrays import Array, Floats
from skysift.core.units import count_of, format_seconds
from skysift.models.labels import BACKGROUND, UNKNOWN, aircraft_of
from skysift.outputs import notebook

_SIGMAS = float(ndtri(0.975))  # of a 95% interval
_CALIBRATION_BINS = 10  # as is usual for the expected calibration error

TASKS: dict[str, Callable[[str], str]] = {
    "presence": lambda label: "drone" if aircraft_of(label) else BACKGROUND,
    "type": lambda label: aircraft_of(label) or BACKGROUND,
    "mode": lambda label: label,
}
"""What each task makes of a label."""


@dataclass(frozen=True)
class Score:
    """One task's shares of windows, from 0 to 1. Intervals are Wilson's at 95%, with each recording as one trial."""

    accuracy: float
    accuracy_interval: tuple[float, float]
    macro_f1: float
    macro_f1_interval: tuple[float, float]
    labels: list[str]
    """The true labels, and then any other answers that were given."""
    confusion: list[list[int]]
    """By true label and answer."""
    precision: list[float]
    """With recall and F1, by true label."""
    recall: list[float]
    f1: list[float]


@dataclass(frozen=True, repr=False)
class Evaluation:
    """A model's scores. In a notebook it shows itself as a table."""

    accuracy: float
    """With `macro_f1`, for the finest labels. `unknown` counts as wrong."""
    macro_f1: float
    presence: Score | None
    """With `type` and `mode`, None where the labels do not pose that task."""
    type: Score | None
    mode: Score | None
    finest: Score
    unknown_share: float
    calibration_error: float | None
    """The mean gap between an answer's probability and how often such answers are right."""
    shuffled_accuracy: float
    """The control: the same protocol with the recordings' labels shuffled. It should be near `chance` or below."""
    chance: float
    protocol: str
    grouped: bool
    folds: int | None
    windows: int
    window_s: float
    recordings: int
    layout: str
    notes: list[str]
    skipped: list[str]

    def to_json(self) -> str:
        """Write it as one JSON object."""
        return json.dumps(asdict(self))

    def extent(self) -> str:
        """Say what was scored, and how."""
        recordings = f" from {count_of(self.recordings, 'recording')}" if self.grouped else ""
        return f"{count_of(self.windows, 'window')} of {format_seconds(self.window_s)}{recordings}; {self.protocol}"

    def rows(self) -> list[dict[str, str]]:
        """Give a table's row for each of the finest labels."""
        finest, rows = self.finest, []
        for index, counts in enumerate(finest.confusion):
            mistakes = [(count, finest.labels[place]) for place, count in enumerate(counts) if place != index]
            wrong, other = max(mistakes, default=(0, ""))
            rows.append(
                {
                    "Label": finest.labels[index],
                    "Windows": f"{sum(counts):,}",
                    "Precision": f"{finest.precision[index]:.0%}",
                    "Recall": f"{finest.recall[index]:.0%}",
                    "Most often taken for": f"{other} ({wrong:,})" if wrong else "",
                }
            )
        return rows

    @property
    def _headline(self) -> str:
        return f"accuracy {self.accuracy:.1%}, macro F1 {self.macro_f1:.1%}"

    def __repr__(self) -> str:
        return f"<Evaluation: {self._headline}; {self.extent()}>"

    def _repr_html_(self) -> str:
        lines = f"The model has {self._headline}", self.extent()
        return notebook.html_report(lines, self.rows(), [*self.notes, *self.skipped])


def wilson_interval(share: float, trials: int) -> tuple[float, float]:
    """Give a share's 95% interval. Unlike a bootstrap's, it still has a width when every answer is right.

    SciPy's needs a whole number of successes, and a recording's windows may be only partly right.
    """
    extra = _SIGMAS**2 / trials
    reach = (extra * share * (1 - share) + extra**2 / 4) ** 0.5
    return max(0.0, (share + extra / 2 - reach) / (1 + extra)), min(1.0, (share + extra / 2 + reach) / (1 + extra))


def score(truth: Array, answers: Array, groups: Array) -> Score:
    """Score answers against the true labels. `groups` gives each one's recording."""
    true_labels = sorted(set(truth.tolist()), key=lambda label: (label != BACKGROUND, label))
    labels = true_labels + sorted(set(answers.tolist()) - set(true_labels))
    # One more label, since scikit-learn warns of a matrix that has only one.
    confusion = metrics.confusion_matrix(truth, answers, labels=[*labels, "/"])[: len(true_labels), :-1]
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, answers, labels=true_labels, zero_division=0
    )
    accuracy, macro_f1, trials = float(metrics.accuracy_score(truth, answers)), float(f1.mean()), len(np.unique(groups))
    return Score(
        accuracy,
        wilson_interval(accuracy, trials),
        macro_f1,
        wilson_interval(macro_f1, trials),
        labels,
        confusion.tolist(),
        precision.tolist(),
        recall.tolist(),
        f1.tolist(),
    )


def for_task(task: str, labels: Array) -> Array:
    """Coarsen labels to those of one of the `TASKS`."""
    return np.array([label if label == UNKNOWN else TASKS[task](label) for label in labels.tolist()])


def calibration_error(probabilities: Floats, right: Array) -> float | None:
    """Give the mean gap between the answers' probability and how often such answers are right."""
    if not len(probabilities):
        return None
    observed, stated = calibration_curve(right, probabilities, pos_label=True, n_bins=_CALIBRATION_BINS)
    bins = np.searchsorted(np.linspace(0, 1, _CALIBRATION_BINS + 1)[1:-1], probabilities)  # as it does
    return float(np.average(np.abs(observed - stated), weights=np.unique(bins, return_counts=True)[1]))
