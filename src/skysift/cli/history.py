"""`skysift history`."""

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from skysift.cli.display import printable
from skysift.core.errors import SkysiftError
from skysift.core.units import count_of

_UNITS_S = {"m": 60, "h": 3600, "d": 86_400}
_FORMS: dict[str, Literal["json", "csv", "geojson"]] = {
    ".json": "json",
    ".jsonl": "json",
    ".csv": "csv",
    ".geojson": "geojson",
}


def _moment(text: str | None) -> datetime | str | None:
    if text and text[:-1].isdecimal() and len(text) < 7 and text[-1] in _UNITS_S:
        return datetime.now(UTC) - timedelta(seconds=int(text[:-1]) * _UNITS_S[text[-1]])
    return text


def _line(row: dict[str, Any]) -> str:
    who = " ".join(filter(None, (row["aircraft"] or row["link"], row["serial"] or row["registration"] or row["tag"])))
    if "severity" in row:
        began, grade = row["raised_utc"], row["severity"]
        where = row["zone"] and f"{row['proximity']} {row['zone']}"
        where = f"inside {' and '.join(row['zones'])}" if row["zones"] else where
        returns = row["return_count"] and f"came back {count_of(row['return_count'], 'time')}"
        ending = f"cleared as {row['cleared_because']}" if row["cleared_utc"] else "not cleared"
        notes = [row["reason"], where, returns, ending]
    else:
        began, grade, notes = row["first_utc"], row["kind"], [row["verdict"], row["reason"], row["mode"]]
    words = ": ".join(filter(None, ("EXERCISE " * row["exercise"] + who, ", ".join(filter(None, notes)))))
    return printable(f"{began[:10]} {began[11:19]}Z {grade:<10} {row['id']}  {words}")


def history(
    state: Annotated[Path | None, typer.Option(metavar="FOLDER", help="The folder that watch kept them in.")] = None,
    tracks: Annotated[bool, typer.Option("--tracks", help="List tracks instead of alerts.")] = False,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Such as 2026-05-01T09:30:00Z, or 30m, 12h or 7d ago.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Written like --since.")] = None,
    form: Annotated[
        Literal["json", "csv", "geojson"] | None, typer.Option("--format", help="Export instead of listing.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Short for --format json: JSON Lines.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Export to a file, in the format of its name.")
    ] = None,
) -> None:
    """List or export the alerts and tracks that watch has kept."""
    from skysift.live.history import history as read_history

    form = form or ("json" if as_json else None) or (_FORMS.get(output.suffix.lower()) if output else None)
    if output and not form:
        raise SkysiftError(f"{output}: its name gives no format; end it in {', '.join(_FORMS)}, or give --format")
    kept = read_history(state, tracks=tracks, since=_moment(since), until=_moment(until))
    if not form:
        for row in kept:
            print(_line(row))
        print(count_of(kept.count, "track" if tracks else "alert"))
    elif not output:
        kept.write(sys.stdout, form)
    else:
        kept.export(output, form)
    if kept.damaged:
        raise SkysiftError(f"left out as damaged: {', '.join(sorted(kept.damaged)):.500}")
