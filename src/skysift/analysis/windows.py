"""What a model sees in each window of a recording, and what it answers."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, TypeVar, Unpack

import numpy as np

from skysift.analysis.samples import open_samples
from skysift.core.errors import blamed_on
from skysift.core.events import BurstEvent
from skysift.core.pictures import Waterfall
from skysift.core.units import count_of, parse_seconds
from skysift.models.classifier import Classifier
from skysift.models.file import load_model
from skysift.models.model import USUAL_WINDOW_S, Model, new_preprocessing
from skysift.models.windows import Windower
from skysift.outputs.notebook import html_report
from skysift.pipeline.scanner import Scanner
from skysift.pipeline.settings import Options, Progress
from skysift.sources.opening import Source
from skysift.sources.options import FileOptions, check_option_names
from skysift.sources.recording import Recording

if TYPE_CHECKING:
    import pandas as pd

Made = TypeVar("Made")

_ANSWER_COLUMNS = {
    **dict.fromkeys(("label", "aircraft", "mode"), "string"),
    **dict.fromkeys(("probability", "aircraft_probability", "duration_s"), "float64"),
    "link": "string",
    **dict.fromkeys(("position_hz", "bandwidth_hz"), "float64"),
}


class Consumer(Protocol[Made]):
    """A `Windower` or a `Classifier`."""

    def add_rows(self, waterfall: Waterfall) -> None:
        """Take the next rows of the spectrogram."""

    def add_bursts(self, bursts: list[BurstEvent], now_s: float) -> list[Made]:
        """Take the bursts up to `now_s`, and give what is now complete."""

    def finish(self) -> list[Made]:
        """Give the rest."""


def scan_into(recording: Recording, consumer: Consumer[Made]) -> Iterator[Made]:
    """Feed a consumer from the very scan that feeds a model."""
    bursts: list[BurstEvent] = []
    for item in Scanner(recording, Options("analysis", bursts=True, pictures=True)).run():
        if isinstance(item, Waterfall):
            consumer.add_rows(item)
        elif isinstance(item, BurstEvent):
            bursts.append(item)
        elif isinstance(item, Progress):
            yield from consumer.add_bursts(bursts, item.samples_done / recording.sample_rate_hz)
            bursts = []
    yield from consumer.finish()


@dataclass(frozen=True, repr=False, eq=False)
class Prediction:
    """Three tables with a row for each window, indexed by its `start_s`."""

    answers: "pd.DataFrame"
    """The label, which may be `background` or `unknown`, its probability, and the bursts that it rests on."""
    probabilities: "pd.DataFrame"
    """A column for each of the model's labels, supposing that it is one of them. NaN for silence."""
    features: "pd.DataFrame"
    """What the trees read."""
    hints: tuple[str, ...] = ()
    """What the model cannot do at this sample rate."""

    def __repr__(self) -> str:
        counts = ", ".join(f"{label} {count:,}" for label, count in self.answers["label"].value_counts().items())
        return f"<Prediction of {count_of(len(self.answers), 'window')}: {counts}>"

    def _repr_html_(self) -> str:
        lines = ["A model's guesses. See also .probabilities and .features.", *self.hints]
        return html_report(lines, [], []) + self.answers.to_html(max_rows=20, na_rep="")


def predict(source: Source, model: str | os.PathLike[str] | Model, **options: Unpack[FileOptions]) -> Prediction:
    """Give a model's answer, probabilities and features for each window of a recording.

    >>> import skysift
    >>> from skysift import Scene, Signal, training
    >>> links = ["ocusync", "lightbridge"]
    >>> recordings = [Scene([Signal(link)], 20e6, 0.02).recording() for link in links]
    >>> model = training.train(recordings, labels=links, workers=1).model
    >>> found = skysift.predict(Scene([Signal("ocusync")], 20e6, 0.04, seed=1).recording(), model)
    >>> found.probabilities.idxmax(axis="columns").tolist()
    ['ocusync', 'ocusync']
    """
    import pandas as pd

    check_option_names(options, FileOptions.__annotations__)
    model, recording = model if isinstance(model, Model) else load_model(model), open_samples(source, options)
    with blamed_on(recording.path):
        answers = list(scan_into(recording, classifier := Classifier(model, recording.sample_rate_hz)))
    index, labels = pd.Index([one.start_s for one in answers], name="start_s"), list(model.card.labels)
    columns = {name: [getattr(one, name) for one in answers] for name in _ANSWER_COLUMNS}
    shares = [np.full(len(labels), np.nan) if one.probabilities is None else one.probabilities for one in answers]
    return Prediction(
        pd.DataFrame(columns, index).astype(_ANSWER_COLUMNS),
        pd.DataFrame(np.array(shares), index, labels),
        pd.DataFrame(np.array([one.features for one in answers]), index, model.card.preprocessing.feature_names),
        tuple(classifier.hints),
    )


def window_features(
    source: Source, window_s: float | str = USUAL_WINDOW_S, **options: Unpack[FileOptions]
) -> "pd.DataFrame":
    """Give the features that a new model would read in each window, for a classifier of your own.

    >>> import skysift
    >>> features = skysift.window_features(skysift.Scene([skysift.Signal("ocusync")], 20e6, 0.04).recording(), "20ms")
    >>> (features["airtime_ocusync"] > 0).tolist()
    [True, True]
    """
    import pandas as pd

    check_option_names(options, FileOptions.__annotations__)
    recording = open_samples(source, options)
    steps = new_preprocessing(recording.sample_rate_hz, parse_seconds(window_s))
    with blamed_on(recording.path):
        windows = list(scan_into(recording, Windower(recording.sample_rate_hz, steps.window_s)))
    index = pd.Index([one.start_s for one in windows], name="start_s")
    return pd.DataFrame(np.array([steps.measure(one)[0] for one in windows]), index, steps.feature_names)
