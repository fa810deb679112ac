"""The commands for research: `train`, `evaluate`, `export-bursts` and `add-link`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import skysift
from skysift.cli import display, flags, jobs
from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.units import count_of, format_seconds

if TYPE_CHECKING:
    from skysift.training import Evaluation, ScanEvaluation

_MOST_LISTED = 10

Window = Annotated[
    str | None, typer.Option(metavar="TIME", help="The time behind each answer; up to 50ms if not given.")
]


def train(
    data: flags.Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    rate: flags.Rate = None,
    center: flags.Center = None,
    format: flags.Format = None,
    as_is: flags.AsIs = False,
    window: Window = None,
    seed: flags.Seed = 0,
    scheduler: flags.Scheduler = None,
    workers: flags.WorkerCount = None,
    cache: flags.Cache = None,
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
    length = format_seconds(trained.model.card.preprocessing.window_s)
    jobs.print_line(f"{data}: {trained.layout}, in windows of {length}")
    jobs.print_table(
        ("Label", "Recordings", "Windows"),
        ((label, f"{count:,}", f"{trained.windows[label]:,}") for label, count in trained.recordings.items()),
    )
    jobs.print_line(f"Wrote {output}")
    jobs.print_remarks(trained.notes, trained.skipped)


def evaluate(
    data: flags.Data,
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="Score this model, and train none.")] = None,
    untrained: Annotated[
        bool, typer.Option("--untrained", help="Score the scan itself, with no model: what alerts, and by which link.")
    ] = False,
    links: flags.Links = None,
    as_json: flags.Json = False,
    rate: flags.Rate = None,
    center: flags.Center = None,
    format: flags.Format = None,
    as_is: flags.AsIs = False,
    window: Window = None,
    ungrouped: Annotated[
        bool, typer.Option("--ungrouped", help="Split recordings between folds, which flatters the score.")
    ] = False,
    seed: flags.Seed = 0,
    scheduler: flags.Scheduler = None,
    workers: flags.WorkerCount = None,
    cache: flags.Cache = None,
) -> None:
    """Score a model or the untrained scan; or cross-validate the default model, with whole recordings held out."""
    if untrained and (model or window or ungrouped):
        raise SkysiftError("--untrained uses no model; leave out --model, --window and --ungrouped")
    if links and not untrained:
        raise SkysiftError("a model learns your links from the recordings; use --links only with --untrained")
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
        result = (
            training.evaluate_scan(data, links=links, **options)
            if untrained
            else training.evaluate(data, model, window_s=window, grouped=not ungrouped, **options)
        )
    if as_json:
        print(result.to_json())
    elif isinstance(result, training.ScanEvaluation):
        _print_scan_evaluation(data, result)
    else:
        _print_evaluation(data, result)
    jobs.print_remarks(result.notes, result.skipped)


def _print_rows(rows: list[dict[str, str]]) -> None:
    jobs.print_table(list(rows[0]), (list(row.values()) for row in rows))


def _print_scan_evaluation(data: Path, result: "ScanEvaluation") -> None:
    length = format_seconds(sum(one.duration_s for one in result.labels))
    jobs.print_line(f"{data}: {result.layout}, {count_of(len(result.recordings), 'recording')}, {length}; no model")
    _print_rows(result.rows())
    for line in result.lines():
        print(line)
    wrong = [one for one in result.recordings if one.has_aircraft == (one.first_alert_s is None)]
    for one in wrong[:_MOST_LISTED]:
        jobs.print_line(f"{'Missed' if one.has_aircraft else f'False alert ({one.links[0]})'}: {one.source}")
    if len(wrong) > _MOST_LISTED:
        print(f"And {len(wrong) - _MOST_LISTED:,} more, which --json lists")


def _with_interval(share: float, interval: tuple[float, float]) -> tuple[str, str]:
    return f"{share:.1%}", f"{interval[0]:.0%} to {interval[1]:.0%}"


def _print_evaluation(data: Path, result: "Evaluation") -> None:
    jobs.print_line(f"{data}: {result.extent()}")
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
    _print_rows(result.rows())
    print(f"Answered unknown: {result.unknown_share:.1%}, counted as wrong")
    if result.calibration_error is not None:
        print(f"Calibration error: {result.calibration_error:.1%}")
    print(f"With shuffled labels: {result.shuffled_accuracy:.1%}; chance is {result.chance:.1%}")


def export_bursts(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Recordings, or folders of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to write a pair for each.")],
    only: Annotated[
        list[str] | None, typer.Option(metavar="LINK", help="Keep only this link, or `unknown`. Repeat for more.")
    ] = None,
    output_rate: Annotated[
        str | None, typer.Option(metavar="HZ", help="One rate for all; each recording's own if not given.")
    ] = None,
    margin: Annotated[str, typer.Option(metavar="TIME", help="Added before and after each burst.")] = "0",
    links: flags.Links = None,
    rate: flags.Rate = None,
    center: flags.Center = None,
    format: flags.Format = None,
    channel: flags.Channel = None,
    channels: flags.Channels = None,
    variable: flags.Variable = None,
    as_is: flags.AsIs = False,
) -> None:
    """Save each named burst as SigMF, with the scan's machine-made label."""
    found, own, failures = skysift.find_recordings(*paths), skysift.load_links(links) if links else None, 0
    # The folders are kept, since two may hold files of one name, and are often labels themselves.
    root = Path(os.path.commonpath([path.absolute().parent for path in found]))
    suffix = "-bursts" if channel is None else f"-ch{channel}-bursts"
    for path in found:
        stem = output / path.absolute().relative_to(root).with_name(path.stem + suffix)
        try:
            with blamed_on(stem.parent):
                stem.parent.mkdir(parents=True, exist_ok=True)
            with display.saying_if_it_compiles():
                exported = skysift.export_bursts(
                    path,
                    stem,
                    only=only or (),
                    output_rate_hz=output_rate,
                    margin_s=margin,
                    links=own,
                    sample_rate_hz=rate,
                    center_hz=center,
                    format=format,
                    channel=channel,
                    channels=channels,
                    variable=variable,
                    as_is=as_is,
                )
        except SkysiftError as error:
            display.print_error(str(error))
            failures += 1
            continue
        counts = ", ".join(f"{count:,} {link}" for link, count in exported.counts.items())
        jobs.print_line(f"Wrote {exported.path}: {counts}" if exported.path else f"{path}: no bursts to export")
        if exported.narrowed:
            jobs.print_remarks([f"{count_of(exported.narrowed, 'burst')} did not fit in --output-rate whole"], [])
    if failures < len(found):
        print("The labels are machine-made, and some may be wrong.")
    raise typer.Exit(2 if failures else 0)


def add_link(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The link's name in events, such as acme-video.")],
    path: Annotated[Path, typer.Argument(metavar="RECORDING", help="A recording in which the link has no name.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The links file to add to.")] = Path(
        "links.toml"
    ),
    track: Annotated[
        str | None, typer.Option(metavar="ID", help="Such as T2; the largest with no name if not given.")
    ] = None,
    kind: Annotated[
        Literal["drone", "controller", "ambient"] | None,
        typer.Option(help="If not given, OFDM is a drone and a hopper a controller."),
    ] = None,
    rate: flags.Rate = None,
    center: flags.Center = None,
    format: flags.Format = None,
    channel: flags.Channel = None,
    channels: flags.Channels = None,
    variable: flags.Variable = None,
    as_is: flags.AsIs = False,
) -> None:
    """Measure a track that has no name, and add its row to a file of your own links."""
    with display.saying_if_it_compiles():
        added = skysift.add_link(
            path,
            name,
            output,
            track=track,
            kind=kind,
            sample_rate_hz=rate,
            center_hz=center,
            format=format,
            channel=channel,
            channels=channels,
            variable=variable,
            as_is=as_is,
        )
    jobs.print_line(f"Measured {added.track.id} in {path}, and added this row to {output}:")
    print(f"\n{added.row.to_toml()}")
    jobs.print_line(f"With --links {output}, a scan of it gives that name to {count_of(added.named_bursts, 'burst')}.")
    if added.other_tracks:
        print(f"Other tracks with no name: {', '.join(added.other_tracks)}. Choose one with --track.")
