"""What a person sees. Results go to stdout; progress and errors go to stderr."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, TextIO, cast

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from skysift.core.events import BurstEvent, Event, SubjectEvent, SummaryEvent, TrackEvent
from skysift.core.units import count_of
from skysift.outputs.findings import Findings

_KIND_STYLES = {"drone": "bold red", "controller": "yellow", "ambient": "", "unknown": "dim"}
_SEVERITY_STYLES = {"critical": "bold white on red", "high": "bold red", "medium": "red", "low": "yellow", "info": ""}
_MOOD_STYLES = {"alerting": "bold red", "doubtful": "bold yellow", "calm": "bold green", "neutral": "bold"}
_MOST_ROWS = 20  # about a screen
_LONG_SAMPLES = 30_000_000  # a shorter scan ends before a bar could be read


def printable(text: str) -> str:
    """Escape control characters, so that a file name or a broadcast cannot drive the terminal."""
    return text if text.isprintable() else "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def escape_what_stdout_cannot_show() -> None:
    """Print a character that the terminal's encoding lacks as an escape, and not as an error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


class _Unheeded:
    """A stream that drops its text once nobody reads it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _despite_no_reader(self, action: Callable[[], object]) -> None:
        try:
            action()
        except BrokenPipeError:
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())

    def write(self, text: str) -> int:
        self._despite_no_reader(lambda: self._stream.write(text))
        return len(text)

    def flush(self) -> None:
        self._despite_no_reader(self._stream.flush)


@contextmanager
def outliving_its_reader(has_files_to_write: bool = True) -> Iterator[None]:
    """Let a command that has files to write go on when its output is piped to `head`."""
    if not has_files_to_write:
        yield
        return
    stdout, stderr = (cast(TextIO, _Unheeded(stream)) for stream in (sys.stdout, sys.stderr))
    with redirect_stdout(stdout), redirect_stderr(stderr):
        yield
        stdout.flush()


def print_error(message: str) -> None:
    """Print an error in one line."""
    print(f"skysift: {printable(message)}", file=sys.stderr)


def saying_if_it_compiles() -> AbstractContextManager[None]:
    """Say why the first run is slow."""
    from skysift.dsp.jit import on_first_compilation

    notice = "Compiling for this processor and kind of input. It can take a minute, and is kept."
    return on_first_compilation(lambda: print(notice, file=sys.stderr))


@contextmanager
def progress_bar(wanted: bool) -> Iterator[Callable[[int, int | None], None] | None]:
    """Give a callback that shows a bar on a terminal, once the input proves long."""
    if not (wanted and sys.stderr.isatty()):
        yield None
        return
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty())
    task = bar.add_task("Scanning", total=None)

    def update(done: int, total: int | None) -> None:
        if (total or done) > _LONG_SAMPLES:
            bar.update(task, completed=done, total=total)
            if done == total:
                bar.stop()
            else:
                bar.start()

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()


def _burst_line(burst: BurstEvent) -> str:
    def cell(value: float | None, scale: float, layout: str) -> str:
        return "-" if value is None else format(value * scale, layout)

    where = cell(burst.frequency_hz, 1e-6, ".2f") if burst.frequency_hz else cell(burst.offset_hz, 1e-6, "+.2f")
    return _BURST_LAYOUT.format(
        cell(burst.start_s, 1e3, ".3f"),
        cell(burst.duration_s, 1e3, ".3f"),
        where,
        cell(burst.bandwidth_hz, 1e-6, ".2f"),
        cell(burst.snr_db, 1, "z.0f"),
        cell(burst.useful_symbol_s, 1e6, ".2f"),
        cell(burst.cyclic_prefix_s, 1e6, ".2f"),
        f"{burst.link} ({burst.why_unknown})" if burst.why_unknown else burst.link,
    )


_BURST_LAYOUT = "{:>9} {:>8} {:>8} {:>9} {:>6} {:>9} {:>9}  {}"
_BURST_HEADINGS = ("Start ms", "Lasts ms", "MHz", "Width MHz", "SNR dB", "Symbol µs", "Prefix µs", "Link")


def print_json(events: Iterable[Event]) -> None:
    """Print events as JSON Lines. Bursts come in thousands, so only other events flush the output."""
    for event in events:
        sys.stdout.write(event.to_json() + "\n")
        if not isinstance(event, BurstEvent):
            sys.stdout.flush()


def print_for_people(events: Iterable[Event]) -> None:
    """Print each burst as it comes, and the findings at the summary."""
    findings, has_headings = Findings(), False
    for event in events:
        findings.add(event)
        if isinstance(event, BurstEvent):
            if not has_headings:
                has_headings = True
                print(_BURST_LAYOUT.format(*_BURST_HEADINGS))
            print(_burst_line(event))
        elif isinstance(event, SummaryEvent):
            _print_findings(findings, event)


def _print_findings(findings: Findings, summary: SummaryEvent) -> None:
    from skysift.outputs import wording
    from skysift.outputs.paths import has_measured_bearing, is_measured

    console = Console(markup=False, highlight=False, emoji=False)

    def print_block(heading: str, style: str, subject: SubjectEvent, sentences: Iterable[str]) -> None:
        console.print(printable(heading), style=style)
        for values in (wording.names(subject), wording.whereabouts(subject)):
            items = [Text.assemble((f"{name} ", "dim"), printable(value)) for name, value in values.items()]
            for line in _packed(items, console.width - 2):
                console.print(Padding(line, (0, 0, 0, 2), expand=False))
        for sentence in dict.fromkeys(sentences):
            console.print(Padding(Text(printable(sentence)), (0, 0, 0, 2), expand=False))

    console.print(printable(f"{summary.source or 'Simulated'}: {wording.extent(summary)}"), style="dim", soft_wrap=True)
    for skipped in summary.skipped:
        console.print(f"Skipped: {skipped}", style="yellow")
    console.print(printable(wording.headline(findings)), style=_MOOD_STYLES[findings.mood])
    for hint in summary.hints:
        console.print(hint, style="yellow")
    tracks, alerts = findings.tracks, findings.alerts
    if tracks:
        console.print(_table(tracks[:_MOST_ROWS], console))
    by_id = {track.id: track for track in tracks}
    for alert in alerts[:_MOST_ROWS]:
        track, heading = by_id.get(alert.track), f"{alert.severity.upper()} {wording.alert_line(alert)}"
        sentences = (
            *wording.alert_notes(alert, findings),
            *((wording.heard(track, summary), *track.evidence) if track else ()),
        )
        # The position that the alert rests on, or else where it was last.
        placed = alert if alert.zone or alert.reason == "suspect identity" else track or alert
        print_block(heading, _SEVERITY_STYLES[alert.severity], placed, sentences)
    for track in [track for track in tracks if track.verdict == "cooperative" and not track.part_of][:_MOST_ROWS]:
        print_block(f"{track.id} is cooperative", "green", track, (wording.heard(track, summary), *track.evidence))
    told = {alert.track for alert in alerts} | {
        one.id for one in tracks if one.verdict == "cooperative" and not one.part_of
    }
    located = [one for one in tracks if one.id not in told and (is_measured(one) or has_measured_bearing(one))]
    for track in located[:_MOST_ROWS]:
        print_block(f"{track.id}, {wording.link_title(track.link)}", "bold", track, track.evidence)
    if max(len(tracks), len(alerts)) > _MOST_ROWS:
        totals = f"{count_of(len(tracks), 'track')} and {count_of(len(alerts), 'alert')}"
        console.print(f"These are the first of {totals}; --json lists them all")


def _packed(items: list[Text], width: int) -> list[Text]:
    """Lines that break only between items, so that a position can be copied whole."""
    lines: list[Text] = []
    for item in items:
        if lines and lines[-1].cell_len + 2 + item.cell_len <= width:
            lines[-1] = Text.assemble(lines[-1], "  ", item)
        else:
            lines.append(item)
    return lines


def _table(tracks: list[TrackEvent], console: Console) -> Table:
    """Without the columns that are empty, or that matter least if it would not fit."""
    from skysift.outputs import wording

    rows = [wording.track_cells(track) for track in tracks]
    widths = {
        name: max(len(name), *(len(row[name]) for row in rows)) for name in rows[0] if any(row[name] for row in rows)
    }
    for name in ("Sure", "Bursts", "Width"):
        if sum(widths.values()) + len(widths) + 1 > console.width:
            widths.pop(name, None)
    table = Table(*widths, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, padding=0)
    for track, row in zip(tracks, rows, strict=True):
        style = "green" if track.verdict == "cooperative" else _KIND_STYLES[track.kind]
        table.add_row(*(printable(row[name]) for name in widths), style=style)
    return table
