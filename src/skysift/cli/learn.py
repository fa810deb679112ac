"""`skysift train` and `skysift evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skysift.cli import jobs
from skysift.cli.jobs import Cache, Data, JsonObject, Scheduler, Seed, WorkerCount
from skysift.cli.scan import AsIs, Center, Format, Rate
from skysift.core.units import count_of, format_seconds

if TYPE_CHECKING:
    from skysift.training import Evaluation

Window = Annotated[
    str | None, typer.Option(metavar="TIME", help="The time behind each answer; up to 50ms if not given.")
]


def train(
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    rate: Rate = None,
    center: Center = None,
    format: Format = None,
    as_is: AsIs = False,
    window: Window = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    workers: WorkerCount = None,
    cache: Cache = None,
) -> None:
    """Teach a model aircraft and flight modes."""
    from skysift import training

    with jobs.showing_progress(
        sample_rate_hz=rate,
        center_hz=center,
        format=format,
        as_is=as_is,
        seed=seed,
        scheduler=scheduler,
        workers=workers,
        cache=cache,
    ) as options:
        trained = training.train(data, output, window_s=window, **options)
    steps = trained.model.card.preprocessing
    length = format_seconds(steps.window_s)
    jobs.print_line(f"{data}: {trained.layout}, at {steps.sample_rate_hz / 1e6:g} MS/s, in windows of {length}")
    jobs.print_table(
        ("Label", "Recordings", "Windows"),
        ((label, f"{count:,}", f"{trained.windows[label]:,}") for label, count in trained.recordings.items()),
    )
    jobs.print_line(f"Wrote {output}")
    jobs.print_remarks(trained.notes, trained.skipped)


def evaluate(
    data: Data,
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="Score this model, and train none.")] = None,
    as_json: JsonObject = False,
    rate: Rate = None,
    center: Center = None,
    format: Format = None,
    as_is: AsIs = False,
    window: Window = None,
    ungrouped: Annotated[
        bool, typer.Option("--ungrouped", help="Split recordings between folds, which flatters the score.")
    ] = False,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    workers: WorkerCount = None,
    cache: Cache = None,
) -> None:
    """Score a model, or cross-validate the default one with whole recordings held out."""
    from skysift import training

    with jobs.showing_progress(
        sample_rate_hz=rate,
        center_hz=center,
        format=format,
        as_is=as_is,
        seed=seed,
        scheduler=scheduler,
        workers=workers,
        cache=cache,
    ) as options:
        result = training.evaluate(data, model, window_s=window, grouped=not ungrouped, **options)
    if as_json:
        print(result.to_json())
    else:
        _print_evaluation(data, result)
    jobs.print_remarks(result.notes, result.skipped)


def _with_interval(share: float, interval: tuple[float, float]) -> tuple[str, str]:
    return f"{share:.1%}", f"{interval[0]:.0%} to {interval[1]:.0%}"


def _print_evaluation(data: Path, result: "Evaluation") -> None:
    recordings = f" from {count_of(result.recordings, 'recording')}" if result.grouped else ""
    windows = f"{count_of(result.windows, 'window')} of {format_seconds(result.window_s)}"
    jobs.print_line(f"{data}: {windows}{recordings}; {result.protocol}")
    tasks = {"Presence": result.presence, "Type": result.type, "Mode": result.mode}
    jobs.print_table(
        ("Task", "Accuracy", "95% interval", "Macro F1", "95% interval"),
        (
            (
                task,
                *_with_interval(one.accuracy, one.accuracy_interval),
                *_with_interval(one.macro_f1, one.macro_f1_interval),
            )
            for task, one in tasks.items()
            if one
        ),
    )
    finest, rows = result.finest, []
    for index, counts in enumerate(finest.confusion):
        mistakes = [(count, finest.labels[place]) for place, count in enumerate(counts) if place != index]
        wrong, other = max(mistakes, default=(0, ""))
        rates = (f"{rate[index]:.0%}" for rate in (finest.precision, finest.recall))
        rows.append((finest.labels[index], f"{sum(counts):,}", *rates, f"{other} ({wrong:,})" if wrong else ""))
    jobs.print_table(("Label", "Windows", "Precision", "Recall", "Most often taken for"), rows)
    print(f"Answered unknown: {result.unknown_share:.1%}, counted as wrong")
    if result.calibration_error is not None:
        print(f"Calibration error: {result.calibration_error:.1%}")
    print(f"With shuffled labels: {result.shuffled_accuracy:.1%}; chance is {result.chance:.1%}")
