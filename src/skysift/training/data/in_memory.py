"""Labelled recordings that are arrays, rather than files."""

import hashlib
import os
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from skysift.analysis.samples import Samples, read_samples
from skysift.core.arrays import Array
from skysift.core.errors import SkysiftError, blamed_on
from skysift.models.labels import tidy_label
from skysift.sources.recording import Recording
from skysift.training.data.examples import Example, Given
from skysift.training.data.finding import DataSet

Recordings: TypeAlias = Iterable[Array | Recording]
Labelled: TypeAlias = Mapping[str, Recordings] | Recordings

_HOW = 'give a list of IQ arrays with labels=[...], or a dictionary like {"mavic": [iq, iq], "background": [iq, iq]}'


class _Opener:
    """Gives samples that are in memory. Its `repr` keys the cache, so it holds their hash."""

    def __init__(self, samples: Samples) -> None:
        self._samples, self._digest = samples, hashlib.sha256(samples.iq.tobytes()).hexdigest()

    def __call__(self, _: Example) -> list[Recording]:
        return [self._samples]

    def __repr__(self) -> str:
        return repr((self._digest, self._samples.sample_rate_hz, self._samples.segments))


def _listed(recordings: Any) -> list[Any]:
    """One recording counts as a list of one, and a matrix of complex numbers as a recording in each row."""
    if isinstance(recordings, np.ndarray) and recordings.dtype != object:
        return [recordings] if recordings.ndim <= (1 if recordings.dtype.kind == "c" else 2) else list(recordings)
    return [recordings] if isinstance(recordings, Recording | str | os.PathLike) else list(recordings)


def from_arrays(
    data: Labelled,
    labels: Collection[object] | None,
    groups: Collection[object] | None,
    given: Given,
) -> DataSet:
    """Make examples of arrays or `Recording`s. Those of one group are parts of one capture."""
    if isinstance(data, Mapping) == (labels is not None):
        raise SkysiftError(f"each recording needs one label; {_HOW}")
    if isinstance(data, Mapping):
        pairs = [(one, label) for label, recordings in data.items() for one in _listed(recordings)]
        recordings, labels = [one for one, _ in pairs], [label for _, label in pairs]
    else:
        recordings = _listed(data)
    groups = range(len(recordings)) if groups is None else groups
    assert labels is not None
    if not recordings or not len(recordings) == len(labels) == len(groups):
        counts = f"{len(recordings):,} recordings, {len(labels):,} labels and {len(groups):,} groups"
        raise SkysiftError(f"there are {counts}; {_HOW}")
    examples = []
    for index, (recording, label, group) in enumerate(zip(recordings, labels, groups, strict=True)):
        with blamed_on(name := f"recording {index} ({label})"):
            if not tidy_label(str(label)) or isinstance(recording, str | os.PathLike):
                raise SkysiftError(f"it needs a label and samples; {_HOW}")
            rate_hz = None if isinstance(recording, Recording) else given.sample_rate_hz  # so that rates can be mixed
            samples = read_samples(recording, sample_rate_hz=rate_hz, center_hz=given.center_hz)
        examples.append(Example(tidy_label(str(label)), f"group {group}", (), _Opener(samples), given, name))
    return DataSet("arrays", examples)
