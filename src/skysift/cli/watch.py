"""`skysift watch`, `record` and `check`."""

import json
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC
from pathlib import Path
from typing import Annotated

import typer

import skysift
from skysift.cli import display, flags
from skysift.core.events import AlertEvent, BurstEvent, Event, HealthEvent, SummaryEvent, TrackEvent
from skysift.core.units import count_of, format_seconds

_SOURCES = "hackrf, usrp, bladerf, pluto, lime, driver=NAME, tcp://HOST:PORT for ZeroMQ, - for stdin, a file, or demo"
_MOST_KEPT = 10_000

Gain = Annotated[str | None, typer.Option(metavar="DB", help="A radio's gain. By default it is found for you.")]
Antenna = Annotated[str | None, typer.Option(metavar="NAME", help="A radio's antenna port.")]
Bands = Annotated[
    list[str] | None,
    typer.Option(
        "--band",
        metavar="LOW-HIGH",
        help="What to sweep: a range such as 2400M-2483.5M, or a preset such as 5.8G or 915M. Repeat for more.",
    ),
]


def _say(line: str) -> None:
    print(display.printable(line), file=sys.stderr, flush=True)


@contextmanager
def _stopping(stop: Callable[[], None]) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM asks for a clean end, and a second insists."""

    def on_signal(*_: object) -> None:
        for number in before:
            signal.signal(number, signal.SIG_DFL)
        stop()

    before = {number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _print_as_they_come(events: Iterable[Event], own_id: str, *, with_findings: bool) -> None:
    """A line for each alert, friend and change of health. A short run that ends is then told as a scan is."""
    from skysift.live.wording import health_words
    from skysift.outputs import wording
    from skysift.outputs.live_state import problems_of
    from skysift.outputs.records import time_of

    def print_line(event: Event, words: str) -> None:
        words += "" if event.sensor_id in (own_id, event.source) else f" (from {event.sensor_id})"
        print(f"{time_of(event).astimezone(UTC):%Y-%m-%d %H:%M:%SZ} {display.printable(words)}", flush=True)

    states: dict[tuple[str, str | None], str] = {}
    friends: set[str] = set()
    kept: list[Event] = []
    for event in events:
        if with_findings and isinstance(event, AlertEvent | TrackEvent | BurstEvent | SummaryEvent):
            kept.append(event)
            with_findings = len(kept) < _MOST_KEPT
        match event:
            case AlertEvent(state="cleared"):
                print_line(event, f"cleared  Alert {event.id}: {event.reason}")
            case AlertEvent():
                facts = ", ".join(
                    f"{name} {value}" for name, value in (wording.names(event) | wording.whereabouts(event)).items()
                )
                where = f" at {event.frequency_hz / 1e6:.1f} MHz" if event.frequency_hz else ""
                print_line(
                    event,
                    f"{event.severity.upper():<8} {wording.alert_line(event)}. {event.link}{where}. {facts}".rstrip(
                        ". "
                    ),
                )
            case TrackEvent() if event.state == "ended" or event.verdict != "cooperative":
                friends.discard(event.id)
            case TrackEvent(part_of=None) if event.id not in friends:
                friends.add(event.id)
                print_line(event, f"friend   {event.id} is cooperative: {', '.join(wording.names(event).values())}")
            case HealthEvent():
                problems = problems_of(event) if event.state == "ok" else ()
                state = "degraded" if problems else event.state
                if states.get((event.sensor_id, event.source)) != state:
                    states[event.sensor_id, event.source] = state
                    words = ". ".join(problems) or health_words(event)
                    print_line(event, f"{'FAULT' if event.is_fault else state:<8} {event.source}: {words}")
            case SummaryEvent() if with_findings:
                display.print_for_people(kept)
            case SummaryEvent():
                print_line(
                    event, f"stopped  {count_of(event.alert_count, 'alert')} in {format_seconds(event.elapsed_s)}"
                )
                for skipped in event.skipped:
                    print_line(event, f"skipped  {skipped}")
                for hint in event.hints:
                    print_line(event, f"hint     {hint}")


def _with_faults_told(events: Iterable[Event]) -> Iterator[Event]:
    for event in events:
        if isinstance(event, HealthEvent):
            _say(f"{event.source}: {event.detail}")
        yield event


def watch(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE", help=f"{_SOURCES}; or mqtt://HOST for other sensors.")
    ],
    rate: flags.Rate = None,
    center: flags.Center = None,
    format: flags.Format = None,
    channel: flags.Channel = None,
    channels: flags.Channels = None,
    variable: flags.Variable = None,
    as_is: flags.AsIs = False,
    gain: Gain = None,
    antenna: Antenna = None,
    bands: Bands = None,
    site: flags.Site = None,
    makers: flags.Makers = None,
    links: flags.Links = None,
    model: flags.Model = None,
    as_json: flags.Json = False,
    bursts: flags.Bursts = False,
    sensor_id: flags.SensorId = "local",
    state: flags.State = None,
    page: Annotated[str | None, typer.Option(metavar="[HOST:]PORT", help="Where to serve the page.")] = None,
    no_page: Annotated[bool, typer.Option("--no-page", help="Serve no page.")] = False,
    token: Annotated[
        str | None, typer.Option(envvar="SKYSIFT_TOKEN", metavar="TEXT", help="The page's password, off loopback.")
    ] = None,
    exercise: Annotated[bool, typer.Option("--exercise", help="Mark the events as a drill, and send none.")] = False,
    send: Annotated[bool, typer.Option("--send", help="Send the alerts of a demo, replay or exercise.")] = False,
    locate: Annotated[bool, typer.Option("--locate", help="Show four sensors locating, in the demo.")] = False,
    duration: Annotated[str | None, typer.Option(metavar="TIME", help="Stop after this long, such as 60s.")] = None,
    real_time: Annotated[bool, typer.Option("--real-time", help="Replay a file at the speed of life.")] = False,
    start_time: flags.StartTime = None,
    annotate: flags.Annotate = False,
    report: flags.Report = None,
) -> None:
    """Stand guard: keep, show and send alerts until stopped, or until the input ends."""
    guard = skysift.watch(
        *sources,
        sample_rate_hz=rate,
        center_hz=center,
        format=format,
        channel=channel,
        channels=channels,
        variable=variable,
        as_is=as_is,
        gain_db=gain,
        antenna=antenna,
        bands=bands,
        site=site,
        makers=makers,
        links=links,
        model=model,
        bursts=bursts,
        sensor_id=sensor_id,
        state_folder=state,
        page=False if no_page else page,
        token=token,
        exercise=exercise,
        send=send,
        locate=locate,
        duration_s=duration,
        real_time=real_time,
        start_time=start_time,
        annotate=annotate,
        report=report,
        on_notice=_say,
    )
    piped = display.outliving_its_reader(bool(report or annotate))
    with display.saying_if_it_compiles(), guard, _stopping(guard.stop), piped:
        if guard.page_url:
            _say(f"The page is at {guard.page_url}")
        if guard.is_exercise and not guard.is_replay:
            _say(f"This is an exercise, and its alerts {'are sent, marked so' if send else 'are not sent'}")
        if as_json:
            display.print_json(guard)
        elif guard.is_replay and not real_time:
            display.print_for_people(_with_faults_told(guard))
        else:
            _print_as_they_come(guard, sensor_id, with_findings=guard.has_an_end)


def record(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help=f"{_SOURCES}.")],
    label: Annotated[str, typer.Option(metavar="AIRCRAFT/MODE", help="Such as mavic-3/hovering, or background.")],
    folder: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="The data set to add to.")] = Path(
        "recordings"
    ),
    duration: Annotated[
        str | None, typer.Option(metavar="TIME", help="By default 5s of a radio, or all of a file or pipe.")
    ] = None,
    rate: flags.Rate = None,
    center: flags.Center = None,
    format: flags.Format = None,
    channel: flags.Channel = None,
    channels: flags.Channels = None,
    variable: flags.Variable = None,
    as_is: flags.AsIs = False,
    gain: Gain = None,
    antenna: Antenna = None,
    site: flags.Site = None,
) -> None:
    """Save labelled samples as SigMF, in a folder that `train` takes as it is."""
    stop = threading.Event()
    with _stopping(stop.set):
        made = skysift.record(
            source,
            label,
            folder=folder,
            duration_s=duration,
            sample_rate_hz=rate,
            center_hz=center,
            format=format,
            channel=channel,
            channels=channels,
            variable=variable,
            as_is=as_is,
            gain_db=gain,
            antenna=antenna,
            site=site,
            stop=stop,
        )
    print(display.printable(f"Wrote {made.path}: {format_seconds(made.duration_s)} of {made.label}"))
    for warning in made.warnings:
        _say(warning)


def check(
    sources: Annotated[list[str] | None, typer.Argument(metavar="SOURCE", help=f"{_SOURCES}.")] = None,
    site: flags.Site = None,
    rate: flags.Rate = None,
    center: flags.Center = None,
    format: flags.Format = None,
    gain: Gain = None,
    antenna: Antenna = None,
    bands: Bands = None,
    sensor_id: flags.SensorId = "local",
    sensors: Annotated[
        list[str] | None, typer.Option("--sensor", metavar="LAT,LON", help="Another sensor's place. Repeat for more.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the expected error of positions, as HTML.")
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """Try the radio and the site file, and send each output an alert marked as a test."""
    with display.saying_if_it_compiles():
        results = skysift.check(
            *sources or (),
            site=site,
            sensor_id=sensor_id,
            sensors=sensors or (),
            report=report,
            sample_rate_hz=rate,
            center_hz=center,
            format=format,
            gain_db=gain,
            antenna=antenna,
            bands=bands,
        )
    for one in results:
        words = f"{'ok' if one.ok else 'FAILED':<7} {one.subject}: {one.detail}"
        print(json.dumps(asdict(one)) if as_json else display.printable(words))
    if report:
        _say(f"Report: {report}")
    if not (sources or sensors):
        _say("No radio was tried; name one, like: skysift check hackrf")
    if not site:
        _say("No site file was given, so every drone would alert and no alert would be sent; add --site FILE")
    if failed := [one for one in results if not one.ok]:
        raise skysift.SkysiftError(f"{failed[0].subject} failed its check: {failed[0].detail}")
