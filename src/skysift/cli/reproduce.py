"""`skysift reproduce`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skysift.cli import display, flags, jobs
from skysift.core.units import count_of

if TYPE_CHECKING:
    from skysift.training import CepstrumResult

app = typer.Typer(help="Run the experiments of the two papers that skysift implements.")

Figures = Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to write the pictures.")]
_FIGURES = Path("skysift-figures")


def _pair(accuracy: float | None, f1: float | None) -> str:
    return " / ".join("   -" if share is None else f"{100 * share:4.1f}" for share in (accuracy, f1))


@app.command()
@display.outliving_its_reader()
def feg(
    data: Annotated[
        Path | None,
        typer.Argument(metavar="[DATA]", help="DroneRF, or a folder per label. Without it, a small simulated set."),
    ] = None,
    parts: Annotated[
        list[str] | None,
        typer.Option(
            "--part",
            metavar="NAME",
            help="ablation, sweep, tasks, cnn, or final for the whole method alone. Repeat for more. "
            "Without it, the first three, or only the first on the simulated set.",
        ),
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(metavar="N", help="The paper's 300 if not given, or 100 on the simulated set.")
    ] = None,
    folds: Annotated[
        int | None, typer.Option(metavar="K", help="At most this many; 10 if not given, or 5 on the simulated set.")
    ] = None,
    chunk: Annotated[int, typer.Option(metavar="VALUES", help="The length of the paper's segments.")] = 100_000,
    log: Annotated[bool, typer.Option("--log", help="Use log spectra, which the paper does not.")] = False,
    output: Figures = _FIGURES,
    as_json: flags.Json = False,
    rate: flags.Rate = None,
    format: flags.Format = None,
    seed: flags.Seed = 0,
    scheduler: flags.Scheduler = None,
    workers: flags.WorkerCount = None,
    cache: flags.Cache = None,
) -> None:
    """Yang et al.: the Feature Engineering Generator and multi-channel DNN, with and without the label leak."""
    from skysift import training

    with jobs.showing_progress(
        sample_rate_hz=rate, format=format, seed=seed, scheduler=scheduler, workers=workers, cache=cache
    ) as options:
        result = training.reproduce_feg(
            data, parts=parts or None, epochs=epochs, folds=folds, chunk_values=chunk, log=log, **options
        )
    if as_json:
        print(result.to_json())
    else:
        chunks = count_of(len(result.spectra.labels), "chunk")
        jobs.print_line(f"{data or 'Simulated, not DroneRF'}: {chunks}. Figures are accuracy / F1, in %.")
        shuffled = f"{result.shuffled_folds} shuffled folds"
        grouped = f"{result.grouped_folds} grouped folds" if result.grouped_folds else shuffled
        for part in dict.fromkeys(row.part for row in result.rows):
            jobs.print_table(
                (part.capitalize(), "Published for DroneRF", f"Scaled by class, {shuffled}", f"Label-free, {grouped}"),
                (
                    (
                        row.name,
                        _pair(row.published_accuracy, row.published_f1),
                        *(_pair(one.accuracy, one.macro_f1) for one in (row.scaled_by_class, row.label_free)),
                    )
                    for row in result.rows
                    if row.part == part
                ),
            )
        print("Scaling by class needs the label, so only the last column says what a receiver could do.")
    jobs.print_remarks(result.notes, result.skipped)
    _print_paths(training.draw_feg(result, output), as_json)


@app.command()
@display.outliving_its_reader()
def cepstrum(
    data: Annotated[
        Path | None,
        typer.Argument(metavar="[DATA]", help="A folder per aircraft, and one named wifi. Without it, the simulator."),
    ] = None,
    frames: Annotated[int, typer.Option(metavar="N", help="Frames of each label to test at each SNR.")] = 40,
    output: Figures = _FIGURES,
    as_json: flags.Json = False,
    rate: flags.Rate = None,
    center: flags.Center = None,
    format: flags.Format = None,
    seed: flags.Seed = 0,
    scheduler: flags.Scheduler = None,
    workers: flags.WorkerCount = None,
    cache: flags.Cache = None,
) -> None:
    """Guan et al.: BPNN, SVM and KNN on cepstral features, beside skysift's own recognisers."""
    from skysift import training

    with jobs.showing_progress(
        sample_rate_hz=rate,
        center_hz=center,
        format=format,
        seed=seed,
        scheduler=scheduler,
        workers=workers,
        cache=cache,
    ) as options:
        result = training.reproduce_cepstrum(data, frames=frames, **options)
    if as_json:
        print(result.to_json())
    else:
        jobs.print_line(
            f"{data or 'Simulated'}: taught on {count_of(result.taught_frames, 'clean frame')}, "
            f"and tested on {result.tested_frames:,} others at each SNR. Published: about 90% detected, -5 to +5 dB."
        )
        for title, lines in (("Detected, % at dB", result.detection), ("False alarms, % at dB", result.false_alarms)):
            jobs.print_table(
                (title, *(f"{snr_db:+g}" for snr_db in result.snrs_db)),
                ((method, *(f"{100 * share:.0f}" for share in shares)) for method, shares in lines.items()),
            )
        _print_classification(result)
    jobs.print_remarks(result.notes, result.skipped)
    _print_paths(training.draw_cepstrum(result, output), as_json)


def _print_classification(result: "CepstrumResult") -> None:
    """Leave out the untrained scan, which names links and not aircraft."""
    from skysift.training.papers.cepstrum import METHODS

    scores = [result.classification[method] for method in METHODS]
    rows = {
        **dict(zip(scores[0].labels, zip(*(one.recall for one in scores), strict=True), strict=False)),
        "Accuracy, all frames": [one.accuracy for one in scores],
        "Macro F1": [one.macro_f1 for one in scores],
    }
    jobs.print_table(
        ("Classified rightly, % from -5 dB up", *METHODS),
        ((name, *(f"{100 * share:.1f}" for share in shares)) for name, shares in rows.items()),
    )


def _print_paths(paths: list[Path], as_json: bool) -> None:
    if not as_json:
        jobs.print_line(f"Pictures: {', '.join(map(str, paths))}")
