"""A trained model, and its answers."""

from dataclasses import dataclass, replace
from typing import Annotated, Final, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, JsonValue

from skysift.core.arrays import Floats, Ints, Mask
from skysift.core.errors import SkysiftError
from skysift.core.units import format_seconds
from skysift.links import LINKS
from skysift.links.former_names import FORMER_NAMES
from skysift.models.features import describe, feature_names, symbol_times
from skysift.models.forest import Forest
from skysift.models.labels import UNKNOWN, aircraft_of
from skysift.models.novelty import footprint, least_width_hz, strangeness
from skysift.models.windows import BURST_TYPE, WIDTH_COUNT, Window

FORMAT_VERSION: Final = 2
SHORTEST_WINDOW_S, LONGEST_WINDOW_S = 50e-6, 10.0
USUAL_WINDOW_S = 0.05  # holds a frame of video and several beats of a control link
SPECTRA_FEATURE_COUNT = 256
_SAME_SPACING = 0.01  # twice the error of a blind measurement
_LEAST_VOTE = 0.01  # about one tree's, so that no label is impossible
_STRAY_AIRTIME = 0.01  # tuned: test_a_model_silences_nothing_and_leaves_background_alone


class Preprocessing(BaseModel):
    """How recordings become a model's features."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    version: Literal[1, 2] = 1
    """Of the features, and of the file's format."""
    reads: Literal["samples", "spectra"] = "samples"
    """`spectra` are those of DroneRF's RF_Data.csv, which holds no samples."""
    sample_rate_hz: Annotated[float, Field(gt=0)]
    """The commonest in training. A model answers at any rate."""
    window_s: Annotated[float, Field(ge=SHORTEST_WINDOW_S, le=LONGEST_WINDOW_S)]
    links: Annotated[tuple[str, ...], Field(max_length=256)]
    """The links that had names in training."""

    def as_taught(self, window: Window) -> Window:
        """Give each burst the name that it would have had in training."""
        bursts = window.bursts.copy()
        for name in (one for one in FORMER_NAMES if self.version <= one.last_format):
            chosen = (bursts["link"] == name.link.encode()) & (bursts["bandwidth_hz"] >= name.least_width_hz)
            if name.spacing_hz:
                chosen &= np.abs(bursts["useful_symbol_s"] * name.spacing_hz - 1) < _SAME_SPACING
            bursts["link"][chosen] = name.former
        return replace(window, bursts=bursts)

    def measure(self, window: Window) -> tuple[Floats, Floats]:
        """Give a window's features, which the trees read, and its footprint, which shows whether it is strange."""
        window = self.as_taught(window)
        features = describe(window, self.links, window.sample_rate_hz)
        added = [symbol_times(window)] if self.version > 1 else []
        return np.concatenate([features, *added]), footprint(window, self.links)

    @property
    def feature_names(self) -> list[str]:
        """Name each of the features."""
        if self.reads == "spectra":
            return [f"spectrum_{index}" for index in range(SPECTRA_FEATURE_COUNT)]
        features, _ = self.measure(Window(0, self.window_s, np.empty(0, BURST_TYPE), np.zeros(WIDTH_COUNT), 1))
        return feature_names(self.links)[: len(features)]


def new_preprocessing(sample_rate_hz: float, window_s: float) -> Preprocessing:
    """Give the preprocessing of a model that is trained today."""
    if not SHORTEST_WINDOW_S <= window_s <= LONGEST_WINDOW_S:
        raise SkysiftError(f"a window of {window_s:g} s is outside 50us to 10s; give it like --window 50ms")
    return Preprocessing(version=FORMAT_VERSION, sample_rate_hz=sample_rate_hz, window_s=window_s, links=tuple(LINKS))


class Card(BaseModel):
    """All of a model but its arrays."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    labels: Annotated[tuple[str, ...], Field(min_length=1)]
    preprocessing: Preprocessing
    sharpness: Annotated[float, Field(gt=0, le=16)]
    """The power to which votes are raised to become probabilities."""
    most_strangeness: float
    provenance: dict[str, JsonValue] = {}


class Predictions(NamedTuple):
    """A model's answers for some windows."""

    labels: list[str]
    """One of the model's, or `unknown`."""
    probabilities: Floats
    """By window and label, supposing that it is one of them."""
    best: Ints


def calibrated(votes: Floats, sharpness: float) -> Floats:
    """Turn the trees' votes into probabilities."""
    weights = (votes.astype(np.float64) + _LEAST_VOTE) ** sharpness
    probabilities: Floats = weights / weights.sum(axis=1, keepdims=True)
    return probabilities


@dataclass(frozen=True, repr=False)
class Model:
    """A trained model, from `load_model` or `training.train`."""

    card: Card
    forest: Forest
    ever: Floats
    """By label, the envelope of all that its aircraft sent in any mode, or of that background."""
    usual: Floats
    """The same, of what it often sent."""

    def __repr__(self) -> str:
        window = format_seconds(self.card.preprocessing.window_s)
        return f"<Model of {', '.join(self.card.labels)}; windows of {window}>"

    def too_wide_for(self, sample_rate_hz: float) -> list[str]:
        """List the aircraft whose links do not fit in a radio's band, and did in training."""
        if sample_rate_hz >= self.card.preprocessing.sample_rate_hz:
            return []
        background = self.usual[self.is_background].max(axis=0, initial=0)
        widths_hz = (least_width_hz(np.maximum(usual - background, 0)) for usual in self.usual)
        wide = (label for label, hz in zip(self.card.labels, widths_hz, strict=True) if hz > sample_rate_hz)
        return list(dict.fromkeys(filter(None, map(aircraft_of, wide))))

    def hints_for(self, sample_rate_hz: float) -> list[str]:
        """Say what it cannot do at a sample rate."""
        radio, names = f"{sample_rate_hz / 1e6:g} MS/s", ", ".join(self.too_wide_for(sample_rate_hz))
        return [f"At {radio} the band is too narrow for the model to know {names}; use a higher rate"] if names else []

    @property
    def is_background(self) -> Mask:
        """Tell, by label, whether it is no aircraft."""
        return np.array([aircraft_of(label) is None for label in self.card.labels])

    @property
    def background_envelope(self) -> Floats:
        """Give the envelope of all the backgrounds together."""
        most: Floats = self.ever[self.is_background].max(axis=0, initial=0)
        return most

    def strangeness(self, footprints: Floats, label_indices: Ints) -> Floats:
        """Measure how unlike its label each window is, from -1 to 1."""
        # A stray burst leaves background what it is, but is no reason to name an aircraft.
        trace = np.where(self.is_background[label_indices], _STRAY_AIRTIME, 1e-9)
        ever, usual = self.ever[label_indices], self.usual[label_indices]
        return strangeness(footprints, ever, usual, self.background_envelope, trace)

    def predict(self, features: Floats, footprints: Floats, silent: Mask) -> Predictions:
        """Answer for each row."""
        probabilities = calibrated(self.forest.votes(features), self.card.sharpness)
        # A drone that paused in training must not make silence a drone.
        allowed = ~silent[:, None] | self.is_background | (not self.is_background.any())
        best = (probabilities * allowed).argmax(axis=1)
        strange = self.strangeness(footprints, best)
        labels = np.where(strange > self.card.most_strangeness, UNKNOWN, np.array(self.card.labels)[best])
        return Predictions(labels.tolist(), probabilities, best)
