"""Reading the manual's pages, and running their shell examples."""

import io
import os
import re
import shlex
import shutil
import subprocess
from contextlib import chdir, redirect_stdout
from functools import cache
from pathlib import Path

import typer
from markdown_it import MarkdownIt
from support import ROOT

from skysift.cli import app

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMAND_LINE = typer.main.get_command(app)
PROGRAMS = ("cat", "jq", "mkdir")
"""All that an example may run besides skysift, so that none can install or change anything."""

# Starting Python takes longer than most examples, so the shell hands each skysift command back to this process.
_PRELUDE = """
set -eo pipefail
skysift() { printf '%s\\0' "$PWD" "$@" >&$ASK; echo >&$ASK; read -r status; cat "$PRINTED"; return $status; }
"""


@cache
def tokens_of(page):
    """Every block and span of a page, in order."""
    blocks = MarkdownIt().enable("table").parse(page.read_text())
    return [token for block in blocks for token in (block, *(block.children or ()))]


def anchors_of(page):
    tokens = tokens_of(page)
    headings = (tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands_in(code, program):
    """The arguments of each call of a program. A synopsis's brackets are dropped."""
    call = rf"(?:^ *(?:\$ |\w+=\S+ )*|\| |/bin/){program} +([^|>;#\n]*)"
    for arguments in re.findall(call, code.replace("\\\n", " "), re.MULTILINE):
        yield shlex.split(re.sub(r"[][]", "", arguments))


def subcommands(command=COMMAND_LINE):
    yield command
    for one in getattr(command, "commands", {}).values():
        yield from subcommands(one)


def parse(arguments, command=COMMAND_LINE):
    """Have the real command line read the arguments, and do nothing."""
    if arguments and arguments[0] in getattr(command, "commands", {}):
        return parse(arguments[1:], command.commands[arguments[0]])
    assert not (arguments and hasattr(command, "commands") and arguments[0][0] != "-"), f"no command {arguments[0]}"
    try:
        with redirect_stdout(io.StringIO()):
            command.make_context("skysift", list(arguments))
    except typer.Exit:
        pass


def _run_skysift(folder, *arguments):
    with chdir(folder), redirect_stdout(printed := io.StringIO()):
        status = app(arguments, prog_name="skysift", standalone_mode=False)
    return status or 0, printed.getvalue()


def run_shell(script, scratch: Path):
    """Run a script in the current folder, and give what it printed."""
    for program in PROGRAMS:
        if not (scratch / program).exists() and (found := shutil.which(program)):
            (scratch / program).symlink_to(found)
    asked, ask = os.pipe()
    environment = {"PATH": scratch, "ASK": str(ask), "PRINTED": scratch / "printed"}
    command = [shutil.which("bash"), "-c", _PRELUDE + script]
    with (
        (scratch / "output").open("w") as output,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, env=environment, pass_fds=[ask]) as shell,
        os.fdopen(asked) as requests,
    ):
        os.close(ask)
        for request in requests:
            status, printed = _run_skysift(*request.split("\0")[:-1])
            (scratch / "printed").write_text(printed)
            os.write(shell.stdin.fileno(), f"{status}\n".encode())
    assert shell.returncode == 0, script
    return (scratch / "output").read_text()


def is_shown_by(shown, printed):
    """Compare output, but for spaces, cuts marked `...`, and a last digit that processors may round apart."""
    parts = re.split(r"(\.\.\.|(?<![\w.])\d+\.\d+)", " ".join(shown.split()))
    pattern = "".join(
        re.escape(part) if index % 2 == 0 else ".*" if part == "..." else r"(?<![\d.])(\d+\.\d+)"
        for index, part in enumerate(parts)
    )
    match = re.fullmatch(pattern.replace(r"\ .*\ ", r"\ .*"), " ".join(printed.split()))
    numbers = [part for part in parts[1::2] if part != "..."]
    return bool(match) and all(
        abs(float(ours) - float(theirs)) < 1.5 * 10 ** -len(ours.partition(".")[2])
        for ours, theirs in zip(numbers, match.groups(), strict=True)
    )
