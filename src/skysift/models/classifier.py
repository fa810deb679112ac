"""A model at work on a scan."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from skysift.core.arrays import Floats
from skysift.core.errors import SkysiftError
from skysift.core.events import BurstEvent
from skysift.core.pictures import Waterfall
from skysift.models.features import airtimes, channels
from skysift.models.labels import BACKGROUND, UNKNOWN, aircraft_of, mode_of
from skysift.models.model import Model
from skysift.models.novelty import cells
from skysift.models.windows import Window, Windower

_FILLS_THE_BAND = 0.75  # of the sample rate: a little less than a radio's filter passes


@dataclass(frozen=True)
class Answer:
    """What a model makes of one window."""

    start_s: float
    duration_s: float
    label: str
    """One of the model's, `background` for silence, or `unknown`."""
    probability: float | None = None
    """Of the label. None for silence and for `unknown`."""
    aircraft_probability: float | None = None
    """Of the aircraft, in any mode."""
    link: str | None = None
    """With the position and bandwidth, the bursts that are most likely the aircraft's. None if it made none."""
    position_hz: float | None = None
    """The frequency, or the offset if the centre is unknown."""
    bandwidth_hz: float | None = None
    features: Floats | None = field(default=None, compare=False, repr=False)
    probabilities: Floats | None = field(default=None, compare=False, repr=False)
    """By the model's labels, supposing that it is one of them. None for silence."""

    @property
    def aircraft(self) -> str | None:
        """Give the label's aircraft, if it names one."""
        return aircraft_of(self.label)

    @property
    def mode(self) -> str | None:
        """Give the label's flight mode, if it has one."""
        return mode_of(self.label)


class Classifier:
    """Answers for one tuning, at any sample rate. Give it the rows and then, when they are named, their bursts."""

    def __init__(self, model: Model, sample_rate_hz: float) -> None:
        self._model, self._steps = model, model.card.preprocessing
        if self._steps.reads != "samples":
            raise SkysiftError("the model was trained on spectra, so it cannot scan; train one on DroneRF's recordings")
        self.hints = model.hints_for(sample_rate_hz)
        self._windower = Windower(sample_rate_hz, self._steps.window_s)
        self._center_hz = 0.0

    def add_rows(self, waterfall: Waterfall) -> None:
        """Take the next rows of the spectrogram."""
        self._center_hz = waterfall.center_hz or 0.0
        self._windower.add_rows(waterfall)

    def add_bursts(self, bursts: Iterable[BurstEvent], now_s: float) -> list[Answer]:
        """Take the bursts found in the samples up to `now_s`, and answer for the windows that are now complete."""
        return [self._answer(window) for window in self._windower.add_bursts(bursts, now_s)]

    def finish(self) -> list[Answer]:
        """Answer for the windows that remain."""
        return [self._answer(window) for window in self._windower.finish()]

    def _answer(self, window: Window) -> Answer:
        model, (features, footprint) = self._model, self._steps.measure(window)
        if window.silent:
            return Answer(window.start_s, window.duration_s, BACKGROUND, features=features)
        (label,), (probabilities,), (best,) = model.predict(features[None], footprint[None], np.zeros(1, np.bool_))
        burst = self._typical_burst(window, best) if aircraft_of(label) and len(window.bursts) else None
        # What fills a narrow radio may be part of an aircraft that is too wide for it.
        if self.hints and burst is not None and burst["bandwidth_hz"] > _FILLS_THE_BAND * window.sample_rate_hz:
            label, burst = UNKNOWN, None
        answer = Answer(window.start_s, window.duration_s, label, features=features, probabilities=probabilities)
        if label != UNKNOWN:
            answer = replace(answer, probability=float(probabilities[best]))
        if answer.aircraft:
            same = [aircraft_of(other) == answer.aircraft for other in model.card.labels]
            answer = replace(answer, aircraft_probability=float(probabilities[same].sum()))
        if burst is not None:
            answer = replace(
                answer,
                link=burst["link"].decode(),
                position_hz=self._center_hz + float(burst["offset_hz"]),
                bandwidth_hz=float(burst["bandwidth_hz"]),
            )
        return answer

    def _typical_burst(self, window: Window, label_index: int) -> np.void:
        """From the channel whose traffic this aircraft explains best, and the background worst."""
        places = cells(self._steps.as_taught(window).bursts, self._steps.links)
        own, usual = self._model.ever[label_index, places], self._model.background_envelope[places]
        weights = airtimes(window) * (1e-6 + own / (own + 10 * usual + 1e-3))
        weights *= np.nan_to_num(window.bursts["snr_db"]).clip(min=1)
        channel = channels(window.bursts, window.sample_rate_hz)
        burst: np.void = window.bursts[np.argmax(weights * (channel == np.bincount(channel, weights).argmax()))]
        return burst
