"""`skysift history`."""

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from skysift.cli import flags
from skysift.cli.display import printable
from skysift.core.errors import SkysiftError
from skysift.core.units import count_of

if TYPE_CHECKING:
    from skysift.outputs.story import IncidentStory

_UNITS_S = {"m": 60, "h": 3600, "d": 86_400}
_Form = Literal["json", "csv", "geojson", "kml", "html"]
_FORMS: dict[str, _Form] = {
    ".json": "json",
    ".jsonl": "json",
    ".csv": "csv",
    ".geojson": "geojson",
    ".kml": "kml",
    ".html": "html",
    ".htm": "html",
}


def _moment(text: str | None) -> datetime | str | None:
    if text and text[:-1].isdecimal() and len(text) < 7 and text[-1] in _UNITS_S:
        return datetime.now(UTC) - timedelta(seconds=int(text[:-1]) * _UNITS_S[text[-1]])
    return text


def _line(row: dict[str, Any]) -> str:
    from skysift.outputs import wording

    aircraft = wording.aircraft_name(row["aircraft"], row["aircraft_source"], row["aircraft_probability"])
    who = " ".join(filter(None, (aircraft or row["link"], row["serial"] or row["registration"] or row["tag"])))
    if "severity" in row:
        began, grade = row["raised_utc"], row["severity"]
        where = row["zone"] and f"{row['proximity']} {row['zone']}"
        where = wording.inside(row["zones"], row["zone"]) if row["zones"] else where
        returns = row["return_count"] and f"came back {count_of(row['return_count'], 'time')}"
        ending = f"cleared as {row['cleared_because']}" if row["cleared_utc"] else "not cleared"
        notes = [row["reason"], where, returns, ending, row["outcome"], "kept" * row["kept"]]
    else:
        began, grade, notes = (
            row["first_utc"],
            row["kind"],
            [row["verdict"], row["reason"], wording.mode_name(row["mode"], row["mode_source"])],
        )
    words = ": ".join(filter(None, ("EXERCISE " * row["exercise"] + who, ", ".join(filter(None, notes)))))
    return printable(f"{began[:10]} {began[11:19]}Z {grade:<10} {row['id']}  {words}")


def _print_story(story: "IncidentStory") -> None:
    lines = [*story.warnings, f"Alert {story.id}. {story.headline}", ""]
    lines += [f"{name:<18} {value}" for name, value in story.facts.items()]
    entries = sorted([*story.entries, *story.act_entries], key=lambda entry: entry.at)
    lines += ["", *(f"{story.times.utc(at)}  {text}" for at, text, _ in entries), "", story.health_verdict]
    print("\n".join(map(printable, lines)))


def history(
    state: flags.State = None,
    alert: Annotated[str | None, typer.Option(metavar="ID", help="One incident, with its timeline.")] = None,
    tracks: Annotated[bool, typer.Option("--tracks", help="List tracks instead of alerts.")] = False,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Such as 2026-05-01T09:30:00Z, or 30m, 12h or 7d ago.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Written like --since.")] = None,
    zone: Annotated[str | None, typer.Option(metavar="NAME", help="Only those in or near this zone.")] = None,
    serial: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Only those whose serial or other id holds this.")
    ] = None,
    outcome: Annotated[str | None, typer.Option(metavar="TEXT", help='Only those such as "false alarm".')] = None,
    kept: Annotated[bool, typer.Option("--kept", help="Only those that are kept from erasure.")] = False,
    keep: Annotated[
        bool | None, typer.Option("--keep/--release", help="Keep the --alert from erasure, or let it expire.")
    ] = None,
    by: Annotated[str, typer.Option(metavar="NAME", help="Your name, for the log of --keep and --release.")] = "",
    site: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A report's zones and time zone, if not the stored ones.")
    ] = None,
    form: Annotated[_Form | None, typer.Option("--format", help="Export instead of listing. html is a report.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Short for --format json: JSON Lines.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Export to a file, in the format of its name.")
    ] = None,
) -> None:
    """List or export what watch has kept, or write the report of an incident or a period."""
    from skysift.live.history import history as read_history

    form = form or ("json" if as_json else None) or (_FORMS.get(output.suffix.lower()) if output else None)
    if output and not form:
        raise SkysiftError(f"{output}: its name gives no format; end it in {', '.join(_FORMS)}, or give --format")
    filters: dict[str, Any] = {"alert": alert, "zone": zone, "serial": serial, "outcome": outcome, "kept": kept}
    found = read_history(state, tracks=tracks, since=_moment(since), until=_moment(until), site=site, **filters)
    if keep is not None:
        found.keep(is_kept=keep, by=by)
    if form and output:
        found.export(output, form)
        print(printable(f"Wrote {output}"), file=sys.stderr)
    elif form:
        found.write(sys.stdout, form)
    elif alert and not tracks:
        _print_story(found.story(alert))
    else:
        for row in found:
            print(_line(row))
        print(count_of(found.count, "track" if tracks else "alert"))
    if found.damaged:
        raise SkysiftError(f"left out as damaged: {', '.join(sorted(found.damaged)):.500}")
