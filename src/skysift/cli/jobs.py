"""The progress bar and tables that the commands for learning share."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Unpack

from rich import box
from rich.console import Console
from rich.table import Table

from skysift.cli import display

if TYPE_CHECKING:
    from skysift.training import JobOptions


_LOG_STEPS = 10


@contextmanager
def showing_progress(**options: "Unpack[JobOptions]") -> "Iterator[JobOptions]":
    """The options, with a bar on a terminal. In a log, a stage that proves long gets a line for each tenth."""
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("Finding recordings", total=None)

    def update(title: str, done: int, total: int) -> None:
        if not done:
            bar.reset(task, description=title, total=total)
        bar.update(task, completed=done)
        is_step = done and _LOG_STEPS * done // total > _LOG_STEPS * (done - 1) // total
        if bar.disable and is_step and (bar.tasks[0].elapsed or 0) > _LOG_STEPS:
            print(f"{title}: {done} of {total}", file=sys.stderr)

    with display.saying_if_it_compiles(), bar:
        yield {**options, "on_progress": update}


def print_line(text: str) -> None:
    """Print a line with its control characters made harmless."""
    print(display.printable(text))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column names the row, and the others are figures."""
    table = Table(*map(display.printable, headings), box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for column in table.columns[1:]:
        column.justify = "right"
    table.columns[0].overflow = "fold"
    for row in rows:
        table.add_row(*map(display.printable, row))
    Console(markup=False, highlight=False, emoji=False).print(table)


def print_remarks(notes: Iterable[str], skipped: Iterable[str]) -> None:
    """Tell on stderr what was left out, and any notes."""
    for message in skipped:
        display.print_error(f"left out {message}")
    for note in notes:
        print(f"Note: {display.printable(note)}.", file=sys.stderr)
