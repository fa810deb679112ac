"""A data set as one table of features, with a row for each window."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Array, Floats, Ints, Mask
from skysift.core.errors import SkysiftError
from skysift.core.units import count_of
from skysift.models.labels import aircraft_of
from skysift.models.model import (
    SHORTEST_WINDOW_S,
    SPECTRA_FEATURE_COUNT,
    USUAL_WINDOW_S,
    Model,
    Preprocessing,
    new_preprocessing,
)
from skysift.models.novelty import footprint_size
from skysift.models.windows import Window, merge
from skysift.sources.formats import dronerf
from skysift.training.data.examples import Example
from skysift.training.data.finding import DataSet
from skysift.training.data.spectra import CHUNK_VALUES, Spectra, read_published
from skysift.training.extraction import duration, extract, sample_rate, unpack_windows
from skysift.training.job import Arrays, Job

_PROBED_EXAMPLES = 5  # enough for a median; measuring one may read all of it
_RATE_FIGURES = 3  # a radio may report a rate a little off the one that it was asked for
_MEASURING = "Measuring recordings"


@dataclass(frozen=True)
class Table:
    """A row for each window."""

    features: Floats
    footprints: Floats
    silent: Mask
    labels: Array
    groups: Ints
    donors: Ints
    """The group whose background was mixed into the row, or else its own."""
    recorded: Mask
    """Not altered or mixed. Only these are ever scored."""

    def rows(self, wanted: Mask) -> "Table":
        """Select some rows."""
        return Table(*(column[wanted] for column in vars(self).values()))


class Loaded(NamedTuple):
    """A table, how it was made, and what identifies each of its recordings."""

    table: Table
    steps: Preprocessing
    digests: list[str]


class _Row(NamedTuple):
    window: Window
    label: str
    group: int
    donor: int
    recorded: bool


def _choose_steps(job: Job, examples: list[Example], window_s: float | None) -> Preprocessing:
    """The commonest rate, and a window that divides the typical recording evenly."""
    probe = replace(job, skipped=[])
    rates_hz = {
        one: float(read["rate_hz"]) for one, read in probe.read(partial(sample_rate), examples, "Reading rates")
    }
    ((rate_hz, _),), usable = Counter(rates_hz.values()).most_common(1), list(rates_hz)
    if window_s is not None:
        return new_preprocessing(rate_hz, window_s)
    try:
        extents = probe.read(partial(duration), usable[:: math.ceil(len(usable) / _PROBED_EXAMPLES)], _MEASURING)
    except SkysiftError:
        extents = probe.read(partial(duration), usable, _MEASURING)
    typical_s = float(np.quantile([one["duration_s"] for _, one in extents], 0.5, method="lower"))
    window_s = max(typical_s / math.ceil(typical_s / USUAL_WINDOW_S - 1e-3), SHORTEST_WINDOW_S)
    return new_preprocessing(rate_hz, window_s)


def _labelled_rows(job: Job, read: list[tuple[Example, Arrays]]) -> list[_Row]:
    rows, groups, copies, unclear = [], dict[str, int](), 0, 0
    for example, arrays in read:
        # A copy under another name must not be tested on a model that was taught the original.
        digest = str(arrays["digest"])
        copies += digest in groups
        group = groups.setdefault(digest, groups.setdefault(example.group, len(groups)))
        for index, window in enumerate(unpack_windows(arrays)):
            recorded = bool(index < arrays["recorded_count"])
            # An annotation that ends where the window starts is not in it, however the times were rounded.
            edges_s = window.start_s + window.duration_s * np.array([0.005, 0.995])
            if label := example.label_of(*(edges_s * window.sample_rate_hz)):
                rows.append(_Row(window, label, group, group, recorded))
            unclear += recorded and not label
    if copies:
        job.notes.append(f"{count_of(copies, 'file')} began as another did, and each counts as part of that recording")
    if unclear:
        job.notes.append(f"{count_of(unclear, 'window')} annotated with two labels, and left out")
    if not rows:
        raise SkysiftError("every window is annotated with two labels; give a shorter --window, or one label at a time")
    return rows


def _with_background(rows: list[_Row], seed: int) -> list[_Row]:
    """Repeat each window among the traffic of a background recording, as a busier place or a wider radio would.

    Background is mixed too, or much traffic would itself mean an aircraft.
    """
    rng = np.random.default_rng([seed, 1])
    donors = [row for row in rows if not aircraft_of(row.label) and len(row.window.bursts)]
    takers = [row for row in rows if donors and row.recorded]
    return [
        _Row(merge([row.window, donor.window]), row.label, row.group, donor.group, recorded=False)
        for row, donor in ((row, donors[rng.integers(len(donors))]) for row in takers)
    ]


def _note_rates(job: Job, rows: list[_Row], model: Model | None) -> None:
    rates_hz: dict[str, set[float]] = defaultdict(set)
    for row in rows:
        rates_hz[row.label].add(float(f"{row.window.sample_rate_hz:.{_RATE_FIGURES}g}"))
    if model:
        job.notes += model.hints_for(min(map(min, rates_hz.values())))
    elif len(rates_hz) > 1:
        apart = [one for one, own in rates_hz.items() if sum(bool(own & its) for its in rates_hz.values()) == 1]
        cause = "so the model may learn the radio; record another label at that rate too"
        job.notes += [f"No other label has the sample rate of {label}, {cause}" for label in apart]


def _table(rows: list[_Row], steps: Preprocessing) -> Table:
    windows, *columns = zip(*rows, strict=True)
    features, footprints = zip(*map(steps.measure, windows), strict=True)
    return Table(
        np.array(features),
        np.array(footprints),
        np.array([window.silent for window in windows]),
        *map(np.array, columns),
    )


def _from_spectra(spectra: Spectra) -> Loaded:
    """Each band is divided by its own mean, which undoes the scaling by class that gives the label away."""
    power = spectra.power.reshape(len(spectra.power), 2, SPECTRA_FEATURE_COUNT // 2, -1).mean(axis=3)
    shapes = np.log(power / (power.mean(axis=2, keepdims=True) + 1e-37) + 1e-9).reshape(len(power), -1)
    window_s = CHUNK_VALUES / 2 / dronerf.RATE_HZ
    steps = Preprocessing(reads="spectra", sample_rate_hz=dronerf.RATE_HZ, window_s=window_s, links=())
    no_bursts, always = np.zeros((len(power), footprint_size(())), np.float32), np.ones(len(power), np.bool_)
    return Loaded(Table(shapes, no_bursts, ~always, spectra.labels, spectra.groups, spectra.groups, always), steps, [])


def load_table(job: Job, data: DataSet, window_s: float | None, model: Model | None = None) -> Loaded:
    """Read a data set for a model to answer; or, with none, for training, with altered and mixed rows too."""
    steps = model.card.preprocessing if model else None
    if steps and (steps.reads == "spectra") != bool(data.spectra):
        raise SkysiftError(f"the model reads {steps.reads}, which this data does not hold; train one on data like it")
    if data.spectra:
        job.notes.append("RF_Data.csv holds no samples, so a model of it sees only spectral shape, and cannot scan")
        return _from_spectra(read_published(data.spectra))
    augment_seed = None if steps else job.seed
    steps = steps or _choose_steps(job, data.examples, window_s)
    read = job.read(partial(extract, window_s=steps.window_s, augment_seed=augment_seed), data.examples)
    rows = _labelled_rows(job, read)
    _note_rates(job, rows, model)
    if augment_seed is not None:
        rows += _with_background(rows, augment_seed)
    return Loaded(_table(rows, steps), steps, [str(arrays["digest"]) for _, arrays in read])
