"""Training and evaluation, for Python programs. The command line calls nothing else."""

import os
from dataclasses import dataclass, replace
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np

from skysift.core.arrays import Array, Floats, Ints
from skysift.core.errors import SkysiftError
from skysift.core.units import count_of, parse_seconds
from skysift.models.file import load_model, model_bytes
from skysift.models.labels import UNKNOWN, aircraft_of, mode_of
from skysift.models.model import Model, Preprocessing
from skysift.outputs.files import check_writable, replacing
from skysift.training.data.finding import DataSet
from skysift.training.fitting import fit, split
from skysift.training.folds import deal_folds, lone_labels, recordings_by_label, shuffled_labels
from skysift.training.job import Data, DataPath, Job, JobOptions, Labels, must_succeed, start_job
from skysift.training.scores import Evaluation, calibration_error, for_task, score
from skysift.training.table import Loaded, Table, load_table

_LIGHT_ROWS = 300  # fewer are fitted before other processes could start
_ASK_FOR_BACKGROUND = "record the site with no drone near, and put that in a folder named background"


@dataclass(frozen=True, repr=False)
class Trained:
    """A new model, and what it was trained on."""

    model: Model
    layout: str
    recordings: dict[str, int]
    """With `windows`, by label."""
    windows: dict[str, int]
    notes: list[str]
    skipped: list[str]

    def __repr__(self) -> str:
        counts = ", ".join(f"{label} {count:,}" for label, count in self.recordings.items())
        return f"<Trained on {count_of(sum(self.recordings.values()), 'recording')}: {counts}>"


class _Answers(NamedTuple):
    truth: Array
    groups: Ints
    labels: Array
    probabilities: Floats


def _load_for_training(job: Job, data: DataSet, window_s: float | str | None) -> Loaded:
    if any(example.label == UNKNOWN for example in data.examples):
        raise SkysiftError("`unknown` is the answer for what was not taught, so it is no label; rename that folder")
    loaded = load_table(job, data, None if window_s is None else parse_seconds(window_s))
    names = np.unique(loaded.table.labels).tolist()
    # Training on the rest would give a model that silently lacks a class.
    if lost := sorted({one.label for one in data.examples if isinstance(one.label, str)} - set(names)):
        job.notes.append(f"No recording of {', '.join(lost)} could be used, so the model does not know it")
    if len(names) < 2:
        cure = _ASK_FOR_BACKGROUND if aircraft_of(names[0]) else "add a folder for each aircraft"
        raise job.refusal(f"the only label is {names[0]!r}; {cure}")
    if all(map(aircraft_of, names)):
        job.notes.append(f"There are no background recordings, so false alarms are untested: {_ASK_FOR_BACKGROUND}")
    return loaded


def _check_output(path: Path) -> None:
    check_writable(path)
    if path.exists() and path.stat().st_size:
        try:
            load_model(path)
        except SkysiftError:
            cause = "it is there already, and only a model is overwritten"
            raise SkysiftError(f"{path}: {cause}; choose another name") from None


def train(
    data: Data,
    output: DataPath | None = None,
    *,
    labels: Labels = None,
    groups: Labels = None,
    window_s: float | str | None = None,
    **options: Unpack[JobOptions],
) -> Trained:
    """Train the default model, and write it to `output`. The same data and seed give the same file.

    `data` is a path; a dictionary of labels and their recordings; or recordings, with `labels` and perhaps `groups`.
    A recording is an IQ array or a `Recording`. Those of one group were cut from one capture.

    >>> import skysift
    >>> from skysift import Scene, Signal, training
    >>> def iq(link, seed):
    ...     return Scene([Signal(link)], 20e6, 0.02, seed=seed).samples()
    >>> data = {"mavic": [iq("ocusync", 1), iq("ocusync", 2)], "phantom": [iq("lightbridge", 1), iq("lightbridge", 2)]}
    >>> trained = training.train(data, "a.model", sample_rate_hz=20e6)
    >>> trained
    <Trained on 4 recordings: mavic 2, phantom 2>
    >>> skysift.load_model("a.model")
    <Model of mavic, phantom; windows of 20 ms>
    >>> skysift.predict(iq("ocusync", 3), "a.model", sample_rate_hz=20e6)
    <Prediction of 1 window: mavic 1>
    """
    if output is not None:
        _check_output(Path(output))
    with start_job(options) as job:
        found = job.find(data, labels, groups)
        table, steps, digests = _load_for_training(job, found, window_s)
        if lone := lone_labels(table.labels, table.groups):
            job.notes.append(f"{', '.join(lone)}: one recording is too few to calibrate on; add another, made apart")
        (result,) = job.map("Growing trees", partial(fit, table, steps), [job.seed], light=True)
    model, recordings = must_succeed(result), dict(recordings_by_label(table.labels, table.groups))
    windows = {label: int((table.recorded & (table.labels == label)).sum()) for label in recordings}
    provenance = {
        "skysift": metadata.version("skysift"),
        "scikit-learn": metadata.version("scikit-learn"),
        "data": Path(data).resolve().name if isinstance(data, str | os.PathLike) else None,
        "layout": found.layout,
        "seed": job.seed,
        "recordings": recordings,
        "windows": windows,
        "digests": digests,
    }
    model = replace(model, card=model.card.model_copy(update={"provenance": provenance}))
    if output is not None:
        with replacing(Path(output)) as file:
            file.write(model_bytes(model))
    return Trained(model, found.layout, recordings, windows, job.notes, job.skipped)


def _ask(model: Model, table: Table) -> _Answers:
    labels, probabilities, best = model.predict(table.features, table.footprints, table.silent)
    return _Answers(table.labels, table.groups, np.array(labels), probabilities[np.arange(len(best)), best])


def _try_fold(table: Table, steps: Preprocessing, seed: int, trial: tuple[Array, Ints, int]) -> _Answers:
    labels, folds, fold = trial
    taught, tested = split(replace(table, labels=labels), folds == fold)
    return _ask(fit(taught, steps, seed), tested)


def _cross_validate(job: Job, table: Table, steps: Preprocessing, labels: Array, title: str) -> tuple[_Answers, int]:
    folds = deal_folds(labels, table.groups, job.seed)
    trials = [(labels, folds, fold) for fold in range(folds.max() + 1)]
    results = job.map(title, partial(_try_fold, table, steps, job.seed), trials, light=len(labels) < _LIGHT_ROWS)
    return _Answers(*map(np.concatenate, zip(*map(must_succeed, results), strict=True))), len(trials)


def _ungrouped(table: Table) -> Table:
    """Altered rows go, since they would carry each tested window into training."""
    table = table.rows(table.recorded)
    return replace(table, groups=np.arange(len(table.groups)), donors=np.arange(len(table.groups)))


def evaluate(
    data: Data,
    model: DataPath | Model | None = None,
    *,
    labels: Labels = None,
    groups: Labels = None,
    window_s: float | str | None = None,
    grouped: bool = True,
    **options: Unpack[JobOptions],
) -> Evaluation:
    """Score a model on data or, with none, cross-validate the default model with whole recordings held out.

    It takes the data that `train` takes.

    >>> from skysift import Scene, Signal, training
    >>> links = ["ocusync", "lightbridge"] * 3
    >>> arrays = [Scene([Signal(link)], 20e6, 0.02, seed=seed).samples() for seed, link in enumerate(links)]
    >>> training.evaluate(arrays, labels=links, sample_rate_hz=20e6)
    <Evaluation: accuracy 100.0%, macro F1 100.0%; 6 windows of 20 ms from 6 recordings; 3 folds, grouped by recording>
    """
    if model is not None and (window_s is not None or not grouped):
        raise SkysiftError("a model has its own window, and needs no folds; leave out --window and --ungrouped")
    model = load_model(model) if isinstance(model, str | os.PathLike) else model
    with start_job(options) as job:
        found, fold_count = job.find(data, labels, groups), None
        if model:
            table, steps, digests = load_table(job, found, None, model)
            _note_overlaps(job, model, table, digests)
            answers, protocol = _ask(model, table), "a saved model"
            control = answers._replace(truth=shuffled_labels(table.labels, table.groups, job.seed))
        else:
            table, steps, _ = _load_for_training(job, found, window_s)
            table = _foldable(job, table, grouped)
            answers, fold_count = _cross_validate(job, table, steps, table.labels, "Folds")
            shuffled = shuffled_labels(table.labels, table.groups, job.seed)
            control, _ = _cross_validate(job, table, steps, shuffled, "Folds with shuffled labels")
            protocol = f"{fold_count} folds, {'grouped by recording' if grouped else 'of shuffled windows'}"

    truth, known = answers.truth, answers.labels != UNKNOWN
    tasks = {
        task: score(for_task(task, truth), for_task(task, answers.labels), answers.groups)
        for task in ("presence", "type", "mode")
    }
    finest, names = tasks["mode"], np.unique(truth).tolist()
    return Evaluation(
        accuracy=finest.accuracy,
        macro_f1=finest.macro_f1,
        presence=tasks["presence"] if len(set(for_task("presence", truth))) > 1 else None,
        type=tasks["type"],
        mode=finest if any(map(mode_of, names)) else None,
        finest=finest,
        unknown_share=float(1 - known.mean()),
        calibration_error=calibration_error(answers.probabilities[known], (answers.labels == truth)[known]),
        shuffled_accuracy=float((control.truth == control.labels).mean()),
        chance=max(float((truth == name).mean()) for name in names),
        protocol=protocol,
        grouped=grouped,
        folds=fold_count,
        windows=len(truth),
        window_s=steps.window_s,
        recordings=len(set(answers.groups.tolist())),
        layout=found.layout,
        notes=job.notes,
        skipped=job.skipped,
    )


def _foldable(job: Job, table: Table, grouped: bool) -> Table:
    if not grouped:
        job.notes.append("Windows of one recording lie on both sides of each split, so this score is too high")
        table = _ungrouped(table)
    if lone := ", ".join(lone_labels(table.labels, table.groups)):
        if not grouped:
            raise job.refusal(f"there is only one window of {lone}; record more, or give a shorter --window")
        raise job.refusal(
            f"the data cannot support a score grouped by recording, as there is only one of {lone}; "
            "add another, or use --ungrouped for a score that is too high"
        )
    return table


def _note_overlaps(job: Job, model: Model, table: Table, digests: list[str]) -> None:
    taught = model.card.provenance.get("digests")
    if seen := isinstance(taught, list) and sum(digest in taught for digest in digests):
        job.notes.append(f"The model was trained on {count_of(seen, 'recording')} of these, so this score is too high")
    if new := sorted(set(table.labels.tolist()) - set(model.card.labels)):
        job.notes.append(
            f"The model was not taught {', '.join(new)}; `unknown` is its best answer, and counts as wrong"
        )
