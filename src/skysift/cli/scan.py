"""`skysift scan`."""

import sys
from pathlib import Path
from typing import Unpack

import typer

import skysift
from skysift.cli import display, flags


def scan_and_show(source: "Path | skysift.Recording", as_json: bool, **options: "Unpack[skysift.ScanOptions]") -> None:
    """Scan one source, and print its events or a table for people."""

    prints_as_it_goes = sys.stdout.isatty() and (as_json or options.get("bursts", False))
    with (
        display.saying_if_it_compiles(),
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
    paths: flags.Paths,
    rate: flags.Rate = None,
    center: flags.Center = None,
    format: flags.Format = None,
    channel: flags.Channel = None,
    channels: flags.Channels = None,
    variable: flags.Variable = None,
    as_is: flags.AsIs = False,
    site: flags.Site = None,
    start_time: flags.StartTime = None,
    makers: flags.Makers = None,
    links: flags.Links = None,
    model: flags.Model = None,
    as_json: flags.Json = False,
    bursts: flags.Bursts = False,
    annotate: flags.Annotate = False,
    report: flags.Report = None,
    sensor_id: flags.SensorId = "local",
    scheduler: flags.Scheduler = None,
    workers: flags.WorkerCount = None,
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
