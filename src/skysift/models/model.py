"""A trained model, and its answers."""

from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, JsonValue

from skysift.core.arrays import Floats, Ints, Mask
from skysift.core.errors import SkysiftError
from skysift.models.forest import Forest
from skysift.models.labels import UNKNOWN, aircraft_of
from skysift.models.novelty import strangeness

SHORTEST_WINDOW_S, LONGEST_WINDOW_S = 50e-6, 10.0
_RATE_TOLERANCE = 1e-3
_LEAST_VOTE = 0.01
_STRAY_AIRTIME = 0.01


class Preprocessing(BaseModel):
    """How recordings become a model's features."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    reads: Literal["samples", "spectra"] = "samples"
    """`spectra` are those of DroneRF's RF_Data.csv, which holds no samples."""
    sample_rate_hz: Annotated[float, Field(gt=0)]
    window_s: Annotated[float, Field(ge=SHORTEST_WINDOW_S, le=LONGEST_WINDOW_S)]
    links: Annotated[tuple[str, ...], Field(max_length=256)]
    """The links that had names in training."""

    def check_rate(self, sample_rate_hz: float, *, is_training: bool = False) -> None:
        if abs(sample_rate_hz / self.sample_rate_hz - 1) > _RATE_TOLERANCE:
            theirs, ours = f"its rate is {sample_rate_hz / 1e6:g} MS/s", f"{self.sample_rate_hz / 1e6:g}"
            raise SkysiftError(
                f"{theirs}, but most recordings' is {ours}; record them all at one rate"
                if is_training
                else f"{theirs}, but the model's is {ours}; record at the model's rate, or train one at this rate"
            )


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
    labels: list[str]
    """One of the model's, or `unknown`."""
    probabilities: Floats
    """By window and label, supposing that it is one of them."""
    best: Ints


def calibrated(votes: Floats, sharpness: float) -> Floats:
    weights = (votes.astype(np.float64) + _LEAST_VOTE) ** sharpness
    probabilities: Floats = weights / weights.sum(axis=1, keepdims=True)
    return probabilities


@dataclass(frozen=True)
class Model:
    card: Card
    forest: Forest
    ever: Floats
    """By label, the envelope of all that its aircraft sent in any mode, or of that background."""
    usual: Floats
    """The same, of what it often sent."""

    @property
    def is_background(self) -> Mask:
        return np.array([aircraft_of(label) is None for label in self.card.labels])

    @property
    def background_envelope(self) -> Floats:
        most: Floats = self.ever[self.is_background].max(axis=0, initial=0)
        return most

    def strangeness(self, footprints: Floats, label_indices: Ints) -> Floats:
        # A stray burst leaves background what it is, but is no reason to name an aircraft.
        trace = np.where(self.is_background[label_indices], _STRAY_AIRTIME, 1e-9)
        ever, usual = self.ever[label_indices], self.usual[label_indices]
        return strangeness(footprints, ever, usual, self.background_envelope, trace)

    def predict(self, features: Floats, footprints: Floats, silent: Mask) -> Predictions:
        probabilities = calibrated(self.forest.votes(features), self.card.sharpness)
        # A drone that paused in training must not make silence a drone.
        allowed = ~silent[:, None] | self.is_background | (not self.is_background.any())
        best = (probabilities * allowed).argmax(axis=1)
        strange = self.strangeness(footprints, best)
        labels = np.where(strange > self.card.most_strangeness, UNKNOWN, np.array(self.card.labels)[best])
        return Predictions(labels.tolist(), probabilities, best)
