"""The experiments of Yang et al., each run as the paper appears to and again without the label's help."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import NamedTuple, Unpack

import numpy as np

from skysift.core.arrays import Array, Ints, Mask
from skysift.core.errors import SkysiftError
from skysift.core.extras import require_extra
from skysift.training.data.finding import DataSet
from skysift.training.data.spectra import CHUNK_VALUES, FFT_SIZE, Spectra, example_spectra, read_published
from skysift.training.folds import MOST_FOLDS, deal_folds, lone_labels
from skysift.training.job import Arrays, DataPath, Job, JobOptions, must_succeed, start_job
from skysift.training.papers import networks
from skysift.training.papers.feg import Generator, standardised_log
from skysift.training.papers.networks import DNN, MC_DNN, MC_DNN_WITH_DECAY, ORIGINAL_DNN, Network
from skysift.training.papers.simulated_set import RECORDINGS_PER_CLASS, simulated_examples
from skysift.training.scores import Score, for_task, score

ORIGINAL, FEG = Generator((1, 1), joined=True), Generator()
_USUAL_PARTS = ("ablation", "sweep", "tasks")
_SIMULATED_PARTS, _SIMULATED_EPOCHS = ("ablation",), 100  # so that a first look takes about a minute
_SIMULATED_NOTE = (
    "The data is simulated, so these figures show how the method works and say nothing of real aircraft. "
    "DroneRF (4 GB) is at https://doi.org/10.17632/f4c2b4n755.1; give its zip file as DATA"
)
_SWEEP_BINS = (5, 10, 20, 30, 40, 50)  # the paper's table is lost, but for its best rows
_LONGEST_CHUNK_VALUES = 10_000_000  # a whole file of DroneRF
_LIGHT_ROW_EPOCHS = 200_000  # fewer are trained before other processes could start


class Recipe(NamedTuple):
    """The features, the network and the task of an experiment."""

    generator: Generator
    network: Network
    task: str = "mode"


class Experiment(NamedTuple):
    """One row of the paper's tables."""

    name: str
    recipe: Recipe
    published_accuracy: float | None = None
    published_f1: float | None = None


_ABLATION = (
    Experiment("Baseline", Recipe(ORIGINAL, DNN), 0.459, 0.420),
    Experiment("L alone", Recipe(Generator((1, None)), DNN), 0.525, 0.471),
    Experiment("H alone", Recipe(Generator((None, 1)), DNN), 0.854, 0.841),
    Experiment("L averaged", Recipe(Generator((20, None)), DNN), 0.655, 0.622),
    Experiment("H averaged", Recipe(Generator((None, 40)), DNN), 0.906, 0.897),
    Experiment("Concatenated", Recipe(FEG, DNN), 0.973, 0.971),
    Experiment("Two channels", Recipe(FEG, MC_DNN), 0.981, 0.979),
    Experiment("Cosine decay", Recipe(FEG, MC_DNN_WITH_DECAY), 0.984, 0.983),
)


def _sweep_step(name: str, averages: tuple[int | None, int | None]) -> Experiment:
    recipe = Recipe(Generator(averages), DNN)
    return next((one for one in _ABLATION if one.recipe == recipe), Experiment(name, recipe))._replace(name=name)


PARTS = {
    "ablation": _ABLATION,
    "sweep": (
        *(_sweep_step(f"L, {bins} bins", (bins, None)) for bins in _SWEEP_BINS),
        *(_sweep_step(f"H, {bins} bins", (None, bins)) for bins in _SWEEP_BINS),
    ),
    "tasks": (
        Experiment("Presence, original", Recipe(ORIGINAL, ORIGINAL_DNN, "presence"), 0.997),
        Experiment("Type, original", Recipe(ORIGINAL, ORIGINAL_DNN, "type"), 0.845),
        Experiment("Mode, original", Recipe(ORIGINAL, ORIGINAL_DNN), 0.468, 0.430),
        Experiment("Presence, FEG", Recipe(FEG, MC_DNN_WITH_DECAY, "presence")),
        Experiment("Type, FEG", Recipe(FEG, MC_DNN_WITH_DECAY, "type")),
        _ABLATION[-1]._replace(name="Mode, FEG"),
    ),
    "cnn": (
        Experiment("1D CNN", Recipe(ORIGINAL, networks.CNN), 0.592, 0.551),
        Experiment("8-channel 1D CNN", Recipe(ORIGINAL, networks.EIGHT_CHANNEL_CNN), 0.874, 0.77),
    ),
    "final": (_ABLATION[-1]._replace(name="FEG and MC-DNN"),),
}


class Trial(NamedTuple):
    """The folds of one experiment that are trained together."""

    recipe: Recipe
    by_class: bool
    log: bool
    folds: tuple[int, ...]


@dataclass(frozen=True)
class FegRow:
    """One experiment's scores, beside the published ones."""

    part: str
    name: str
    published_accuracy: float | None
    published_f1: float | None
    scaled_by_class: Score
    label_free: Score


@dataclass(frozen=True)
class FegResult:
    """The scores of the experiments that were run, and the spectra that they were run on."""

    rows: list[FegRow]
    spectra: Spectra
    shuffled_folds: int
    grouped_folds: int | None
    """None if the data cannot be grouped, so that the label-free column has shuffled folds too."""
    notes: list[str]
    skipped: list[str]
    simulated: bool = False

    def to_json(self) -> str:
        """Write all but the spectra as one JSON object."""
        rest = {name: value for name, value in vars(self).items() if name not in ("rows", "spectra")}
        return json.dumps({"rows": list(map(asdict, self.rows)), "chunks": len(self.spectra.labels), **rest})


def load_spectra(job: Job, data: DataPath | None, chunk_values: int = CHUNK_VALUES) -> Spectra:
    """Read the spectra of a data set, or of the simulated one."""
    found = DataSet("simulated", simulated_examples(chunk_values, job.seed)) if data is None else job.find(data)
    if found.spectra:
        job.notes.append(
            "RF_Data.csv is joined and scaled by class already, so the label-free column scales each chunk by itself"
        )
        return read_published(found.spectra)
    if not all(isinstance(example.label, str) for example in found.examples):
        raise SkysiftError("the paper's method needs one label for each recording; put them in a folder per label")
    read = job.read(partial(example_spectra, chunk_values=chunk_values), found.examples)
    powers = [arrays["power"] for _, arrays in read]
    if any(power.shape[1] == 1 for power in powers):
        job.notes.append("The recordings have one band, so the halves of its spectrum stand for L and H")
        powers = [power[:, 0].reshape(len(power), 2, -1) for power in powers]
    counts = [len(power) for power in powers]
    groups = np.unique([example.group for example, _ in read], return_inverse=True)[1]
    labels = np.array([example.label for example, _ in read])
    return Spectra(np.concatenate(powers), labels.repeat(counts), groups.repeat(counts))


def run_trial(spectra: Spectra, folds: dict[bool, Ints], seed: int, trial: Trial) -> Arrays:
    """Give the outputs for each fold's held-out rows, by the task's classes in alphabetical order."""
    from skysift.training.papers import trainer

    generator, network, task = trial.recipe

    def inputs(taught: Mask) -> trainer.Fold:
        x = generator.scaled_by_class(spectra) if trial.by_class else generator.label_free(spectra, taught)
        return trainer.Fold(standardised_log(x, taught) if trial.log else x, taught)

    together = [inputs(folds[trial.by_class] != fold) for fold in trial.folds]
    classes = np.unique(for_task(task, spectra.labels), return_inverse=True)[1]
    trained = zip(trial.folds, together, trainer.fit_folds(network, together, classes, seed), strict=True)
    return {str(fold): trainer.network_outputs(network, weights, x[~taught]) for fold, (x, taught), weights in trained}


def cross_validate(
    job: Job, spectra: Spectra, folds: dict[bool, Ints], columns: Iterable[tuple[Recipe, bool]], *, log: bool
) -> dict[tuple[Recipe, bool], Array]:
    """Give every row's outputs while it was held out, for each recipe, scaled by class or not.

    A GPU trains an experiment's folds in one program. Processors train one fold on each core, since the weights of
    several would not fit in a core's cache.
    """
    from skysift.training.papers import trainer

    is_on_gpu = not job.options.get("scheduler") and trainer.has_accelerator()
    at_once, row_epochs, trials = MOST_FOLDS if is_on_gpu else 1, 0, []
    for recipe, by_class in dict.fromkeys(columns):
        numbers = tuple(range(folds[by_class].max() + 1))
        trials += [Trial(recipe, by_class, log, numbers[first : first + at_once]) for first in numbers[::at_once]]
        row_epochs += len(spectra.labels) * len(numbers) * recipe.network.epochs
    digest = hashlib.sha256()
    for array in (spectra.power, spectra.labels, *folds.values()):
        digest.update(np.ascontiguousarray(array).view(np.uint8).data)
    key, light = (digest.hexdigest(), spectra.as_published, job.seed), is_on_gpu or row_epochs < _LIGHT_ROW_EPOCHS
    results = job.resumable("Training networks", partial(run_trial, spectra, folds, job.seed), trials, key, light=light)
    outputs: dict[tuple[Recipe, bool], Array] = {}
    for trial, result in zip(trials, results, strict=True):
        for fold, part in must_succeed(result).items():
            whole = outputs.setdefault((trial.recipe, trial.by_class), np.empty((len(spectra.labels), part.shape[1])))
            whole[folds[trial.by_class] == int(fold)] = part
    return outputs


def _deal(job: Job, spectra: Spectra, most_folds: int) -> tuple[dict[bool, Ints], bool]:
    """Deal the folds for each column, and say whether the label-free one is grouped."""
    each_alone = np.arange(len(spectra.labels))
    if len(set(spectra.labels.tolist())) < 2 or lone_labels(spectra.labels, each_alone):
        raise job.refusal("it takes two labels or more, each with two chunks; add recordings, or shorten --chunk")
    shuffled = deal_folds(spectra.labels, each_alone, job.seed, most_folds)
    if lone := lone_labels(spectra.labels, spectra.groups):
        job.notes.append(
            f"The data cannot support folds grouped by recording, as there is only one of {', '.join(lone)}; "
            "the label-free column has shuffled folds, so it is too high"
        )
        return {True: shuffled, False: shuffled}, False
    return {True: shuffled, False: deal_folds(spectra.labels, spectra.groups, job.seed, most_folds)}, True


def reproduce_feg(
    data: DataPath | None = None,
    *,
    parts: Iterable[str] | None = None,
    epochs: int | None = None,
    folds: int | None = None,
    chunk_values: int = CHUNK_VALUES,
    log: bool = False,
    **options: Unpack[JobOptions],
) -> FegResult:
    """Run the paper's experiments. The defaults are its settings; `log` standardises the spectra's logarithms.

    Without data it runs on a small simulated set, and the defaults are the ablation alone, 100 epochs and 5 folds.
    """
    require_extra("train", "training a network", "jax", "optax")
    if simulated := data is None:
        epochs = _SIMULATED_EPOCHS if epochs is None else epochs
    usual_parts, usual_folds = (_SIMULATED_PARTS, RECORDINGS_PER_CLASS) if simulated else (_USUAL_PARTS, MOST_FOLDS)
    parts, folds = list(dict.fromkeys(usual_parts if parts is None else parts)), usual_folds if folds is None else folds
    if not parts or set(parts) - PARTS.keys():
        raise SkysiftError(f"{', '.join(parts)!r} does not name parts of the paper; use {', '.join(PARTS)}")
    if folds < 2 or (epochs is not None and epochs < 1):
        raise SkysiftError("it takes 2 folds or more, and 1 epoch or more")
    if chunk_values % 2 or not FFT_SIZE // 2 <= chunk_values <= _LONGEST_CHUNK_VALUES:
        raise SkysiftError(f"a chunk must be an even number of values from 1,024 to {_LONGEST_CHUNK_VALUES:,}")
    chosen = [
        (
            part,
            one,
            one.recipe._replace(network=replace(one.recipe.network, epochs=epochs or one.recipe.network.epochs)),
        )
        for part in parts
        for one in PARTS[part]
    ]
    with start_job(options) as job:
        spectra = load_spectra(job, data, chunk_values)
        dealt, grouped = _deal(job, spectra, folds)
        columns = [(recipe, by_class) for *_, recipe in chosen for by_class in (True, False)]
        outputs = cross_validate(job, spectra, dealt, columns, log=log)
    fold_counts = {by_class: int(one.max()) + 1 for by_class, one in dealt.items()}
    changes = {
        f"{epochs} epochs": epochs is not None,
        f"{fold_counts[True]} folds": fold_counts[True] != MOST_FOLDS,
        f"chunks of {chunk_values:,} values": chunk_values != CHUNK_VALUES,
        "log spectra": log,
    }
    if any(changes.values()):
        job.notes.append(f"Not the paper's settings: {', '.join(filter(changes.get, changes))}")
    if simulated:
        job.notes.append(_SIMULATED_NOTE)

    def scored(recipe: Recipe, by_class: bool) -> Score:
        truth = for_task(recipe.task, spectra.labels)
        return score(truth, np.unique(truth)[outputs[recipe, by_class].argmax(axis=1)], spectra.groups)

    rows = [
        FegRow(part, one.name, one.published_accuracy, one.published_f1, scored(recipe, True), scored(recipe, False))
        for part, one, recipe in chosen
    ]
    grouped_folds = fold_counts[False] if grouped else None
    return FegResult(rows, spectra, fold_counts[True], grouped_folds, job.notes, job.skipped, simulated)
