"""The command line: arguments and display only."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from skysift.cli import history, info, learn, locate, reproduce, scan, schema, simulate, watch
from skysift.cli.display import escape_what_stdout_cannot_show, print_error
from skysift.core.errors import SkysiftError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.command()(scan.scan)
app.command()(locate.locate)
app.command()(info.info)
app.command()(simulate.demo)
app.command()(simulate.simulate)
app.command()(watch.watch)
app.command()(watch.record)
app.command()(watch.check)
app.command()(history.history)
app.command()(schema.schema)
app.command()(learn.train)
app.command()(learn.evaluate)
app.command()(learn.export_bursts)
app.command()(learn.add_link)
app.add_typer(reproduce.app, name="reproduce")


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Find drones in radio samples. skysift only receives."""
    if version:
        from importlib import metadata

        print("skysift", metadata.version("skysift"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def main() -> None:
    """Run the command line, and turn its errors into one line and exit status 2."""
    # Loading Numba makes a great many objects that live to the end. Combing them would add a third to a short scan.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    escape_what_stdout_cannot_show()
    try:
        status = app(prog_name="skysift", standalone_mode=False)
    except (SkysiftError, OSError) as error:
        print_error(str(error))
        status = 2
    except typer.TyperException as error:
        print_error(f"{error.format_message()} See --help.")
        status = 2
    sys.exit(status)
