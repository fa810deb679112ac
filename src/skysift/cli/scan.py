"""`skysift scan`."""

import sys
from pathlib import Path
from typing import Annotated, Unpack

import typer

import skysift
from skysift.cli import display
from skysift.cli.jobs import Scheduler, WorkerCount

Rate = Annotated[str | None, typer.Option(metavar="HZ", help="Sample rate, such as 61.44M.")]
Center = Annotated[
    str | None, typer.Option("--center", "--centre", metavar="HZ", help="Centre frequency, such as 2.44G.")
]
Format = Annotated[str | None, typer.Option(metavar="TYPE", help="cf32, cf64, cs16, cs8 or cu8.")]
Channel = Annotated[int | None, typer.Option(metavar="N", help="Which of a file's channels to read, from 0.")]
Channels = Annotated[int | None, typer.Option(metavar="N", help="How many channels a bare file interleaves.")]
Variable = Annotated[str | None, typer.Option(metavar="NAME", help="The array to read in a MAT or .npz file.")]
AsIs = Annotated[bool, typer.Option("--as-is", help="Read samples that look like another type, or like audio.")]
StartTime = Annotated[
    str | None, typer.Option(metavar="TIME", help="When the capture began, such as 2026-05-01T09:30:00Z.")
]
Paths = Annotated[
    list[Path], typer.Argument(metavar="PATH...", help="Recordings of IQ samples, packet captures, or folders of them.")
]
Links = Annotated[Path | None, typer.Option(metavar="FILE", help="Your own links, in TOML.", is_eager=True)]
Json = Annotated[bool, typer.Option("--json", help="Print events as JSON Lines.")]


def scan_and_show(source: "Path | skysift.Recording", as_json: bool, **options: "Unpack[skysift.ScanOptions]") -> None:
    from skysift.dsp.jit import on_first_compilation

    prints_as_it_goes = sys.stdout.isatty() and (as_json or options.get("bursts", False))
    with (
        on_first_compilation(display.print_compiling),
        display.progress_bar(not prints_as_it_goes) as on_progress,
    ):
        options["on_progress"] = on_progress
        (display.print_json if as_json else display.print_for_people)(skysift.iter_events(source, **options))


def _scan_here(path: Path, as_json: bool, options: "skysift.ScanOptions") -> bool:
    try:
        scan_and_show(path, as_json, **options)
    except skysift.SkysiftError as error:
        return _show_result(error, as_json)
    return True


def _show_result(result: "skysift.ScanResult | skysift.SkysiftError", as_json: bool) -> bool:
    if isinstance(result, skysift.SkysiftError):
        display.print_error(str(result))
        return False
    (display.print_json if as_json else display.print_for_people)(result.events)
    return True


def scan(
    paths: Paths,
    rate: Rate = None,
    center: Center = None,
    format: Format = None,
    channel: Channel = None,
    channels: Channels = None,
    variable: Variable = None,
    as_is: AsIs = False,
    site: Annotated[Path | None, typer.Option(metavar="FILE", help="Zones, and who may fly, in TOML.")] = None,
    start_time: StartTime = None,
    makers: Annotated[
        Path | None, typer.Option(metavar="FILE", help="More drone makers' Wi-Fi addresses and names, in TOML.")
    ] = None,
    links: Links = None,
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="A model made by `skysift train`.")] = None,
    as_json: Json = False,
    bursts: Annotated[bool, typer.Option("--bursts", help="Measure and list every burst.")] = False,
    annotate: Annotated[bool, typer.Option("--annotate", help="Write the bursts as SigMF annotations.")] = False,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Write an HTML report.")] = None,
    sensor_id: Annotated[str, typer.Option(metavar="NAME", help="This sensor's name in events.")] = "local",
    scheduler: Scheduler = None,
    workers: WorkerCount = None,
) -> None:
    """Find drones in recordings and packet captures. A flag wins over what a file says."""
    from skysift.batch import worth_sharing_out

    page = skysift.Report(report) if report else None
    options: skysift.ScanOptions = {
        "sample_rate_hz": rate,
        "center_hz": center,
        "format": format,
        "channel": channel,
        "channels": channels,
        "variable": variable,
        "as_is": as_is,
        "start_time": start_time,
        "site": site and skysift.load_site(site),
        "makers": makers and skysift.load_makers(makers),
        "links": links and skysift.load_links(links),
        "model": model and skysift.load_model(model),
        "bursts": bursts,
        "annotate": annotate,
        "report": page,
        "sensor_id": sensor_id,
    }
    paths = skysift.find_recordings(*paths)
    with display.outliving_its_reader(bool(page or annotate)):
        # A worker returns a whole file's events at once, which with --bursts would be many.
        if scheduler or workers is not None or (worth_sharing_out(paths) and not (page or bursts)):
            results = skysift.scan_many(paths, scheduler=scheduler, workers=workers, **options)
            failures = sum(not _show_result(result, as_json) for result in results)
        else:
            failures = sum(not _scan_here(path, as_json, options) for path in paths)
        if page and not page.is_empty:
            page.write()
            if not as_json:
                print(f"Report: {display.printable(str(report))}")
    raise typer.Exit(2 if failures else 0)
