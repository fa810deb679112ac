"""Events for notebooks: as pandas tables, as HTML, and as a figure that shows itself."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import fields
from datetime import datetime
from html import escape
from types import UnionType
from typing import TYPE_CHECKING, Any, Literal, Union, get_args, get_origin, get_type_hints

from skysift.core.events import BurstEvent, Event, SummaryEvent
from skysift.outputs import wording
from skysift.outputs.findings import Findings

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_MOST_ROWS = 20
_COLUMN_TYPES: dict[Any, str] = {
    float: "float64",
    int: "Int64",
    bool: "boolean",
    str: "str",
    datetime: "datetime64[us, UTC]",
}
# pandas shows only the first ten columns of a wide table, and the last ten.
_LEADING_COLUMNS = (
    *("id", "track", "link", "kind", "severity", "verdict", "reason", "aircraft", "aircraft_source", "serial"),
    *("time_s", "start_s", "duration_s", "frequency_hz", "bandwidth_hz", "snr_db"),
)


def table_of(events: Sequence[Event], kind: type[Event]) -> "pd.DataFrame":
    """Make a table with a column for each field, whose types are the same however many values are unknown."""
    import pandas as pd

    hints, stamp = get_type_hints(kind), [field.name for field in fields(Event)]
    own = [field.name for field in fields(kind) if field.name not in stamp]
    columns = {}
    for name in dict.fromkeys([*(one for one in _LEADING_COLUMNS if one in own), *own, *stamp]):
        columns[name] = pd.Series([getattr(one, name) for one in events], dtype=_column_type(hints[name]))
    return pd.DataFrame(columns)


def _column_type(hint: Any) -> str:
    if get_origin(hint) in (Union, UnionType):
        return _column_type(get_args(hint)[0])
    return _COLUMN_TYPES.get(str if get_origin(hint) is Literal else hint, "object")


def burst_of(row: object) -> BurstEvent:
    """Turn a row of the table of bursts back into its event."""
    import pandas as pd

    if isinstance(row, BurstEvent):
        return row
    if not all(hasattr(row, field.name) for field in fields(BurstEvent)):
        raise TypeError('give one of a result\'s bursts, or a whole row of its to_pandas("bursts")')
    values: dict[str, Any] = {field.name: getattr(row, field.name) for field in fields(BurstEvent)}
    values.update({name: None for name in values if pd.isna(values[name])})
    return BurstEvent(**values)


def _html_table(rows: Iterable[dict[str, str]]) -> str:
    """Write rows of text as a table, without the columns that are empty."""
    rows = list(rows)
    headings = [name for name in dict.fromkeys(name for row in rows for name in row) if any(r.get(name) for r in rows)]

    def line(tag: str, cells: Iterable[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    body = "".join(line("td", (row.get(name, "") for name in headings)) for row in rows)
    return (
        f'<table style="white-space:nowrap"><thead>{line("th", headings)}</thead><tbody>{body}</tbody></table>'
        if rows
        else ""
    )


def html_report(lines: Iterable[str], rows: Iterable[dict[str, str]], remarks: Iterable[str]) -> str:
    """Write some lines, the first of them bold, then a table, and then remarks. All of it is taken as plain text."""
    head, *others = map(escape, lines)
    parts = f"<p>{'<br>'.join([f'<b>{head}</b>', *others])}</p>", _html_table(rows)
    notes = (f"<p>{escape(remark)}.</p>" for remark in remarks)
    # The classes keep a notebook from reading dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join([*parts, *notes])}</div>'


def html_of(findings: Findings, summary: SummaryEvent) -> str:
    """Say what a scan found: the headline, the alerts and the tracks."""
    alerts, tracks = findings.alerts, findings.tracks
    lines = [f"{one.severity.upper()} {wording.alert_line(one)}" for one in alerts[:_MOST_ROWS]]
    remarks = [*summary.hints, *(f"Skipped: {what}" for what in summary.skipped)]
    if len(alerts) > _MOST_ROWS or len(tracks) > _MOST_ROWS:
        remarks.append(f"Only the first {_MOST_ROWS} are shown; to_pandas() gives them all")
    rows = (wording.track_cells(one) | wording.names(one) for one in tracks[:_MOST_ROWS])
    return html_report([wording.headline(findings), wording.extent(summary), *lines], rows, remarks)


def showing_itself(figure: "Figure") -> "Figure":
    """Let a notebook show a figure, although it was not made by pyplot."""

    def as_png() -> bytes:
        figure.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue()

    vars(figure)["_repr_png_"] = as_png
    return figure
