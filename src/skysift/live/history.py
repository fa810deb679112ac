"""Lists and exports what a station has kept. It may run while the station does."""

import csv
import io
import json
import math
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Literal, TextIO, TypeAlias

from skysift.core.errors import SkysiftError
from skysift.core.times import parse_time
from skysift.outputs.files import check_replaceable, replacing
from skysift.outputs.records import Incident, time_of, utc_text
from skysift.outputs.store.clips import Clips
from skysift.outputs.store.database import LOCK_NAME, Database, Sighted, state_folder_at

Form: TypeAlias = Literal["json", "csv", "geojson"]
_Row: TypeAlias = dict[str, Any]
_AT_ONCE = 200
_EXPORT_START = (
    rb'\{"id": [^\n]*"(raised|first)_utc"|id(,raised_utc,|,first_utc,|\n\Z)|'
    rb'\{"type": "FeatureCollection", "features": \[(\]\}|\{"type": "Feature", [^\n]*"feature": "(alert|track)")'
)
_OF_ONE_EVENT = ("event", "schema_version", "state", "time_utc", "time_s")


def _lasting(event: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in event.items() if name not in _OF_ONE_EVENT}


def _alert_row(incident: Incident, clips: Clips) -> _Row:
    latest, clip = incident.latest, clips.find(incident.latest.id)
    return {
        "id": latest.id,
        "raised_utc": utc_text(incident.raised_utc),
        "cleared_utc": None if incident.is_open else utc_text(time_of(latest)),
        "cleared_because": None if incident.is_open else latest.reason,
        "withdrawn": incident.is_withdrawn,
        "acknowledged_utc": incident.acknowledged_utc and utc_text(incident.acknowledged_utc),
        **_lasting(incident.worst.to_dict()),
        "clip": clip and str(clip),
        "zones": list(incident.zones),
        "return_count": incident.return_count,
    }


def _track_row(sighted: Sighted) -> _Row:
    track = sighted.latest
    times = {"first_utc": utc_text(sighted.first_utc), "last_utc": utc_text(time_of(track))}
    return {"id": track.id, **times, **_lasting(track.to_dict())}


def _track_of(row: _Row) -> str:
    return str(row.get("track", row["id"]))


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, and a terminal would obey control characters."""
    if isinstance(value, list):
        value = ". ".join(value)
    if not isinstance(value, str):
        return value
    text = value if value.isprintable() else "".join(char if char.isprintable() else " " for char in value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


@contextmanager
def _reading(database: Database) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise SkysiftError(f"{database.path}: {error}; check its permissions, or restore it from a backup") from None


@dataclass(frozen=True)
class History:
    """A row for each alert or track, the oldest first. Iterating and `write` hold only a few at a time."""

    _database: Database
    _ids: list[str]
    _of_tracks: bool
    damaged: set[str]
    """The records that could not be read, and were left out. It grows as the rows are read."""

    @property
    def count(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[_Row]:
        return chain.from_iterable(self._batches())

    @cached_property
    def rows(self) -> list[_Row]:
        return list(self)

    def write(self, file: TextIO, form: Form) -> None:
        if form == "json":
            file.writelines(json.dumps(row) + "\n" for row in self)
        elif form == "geojson":
            file.write('{"type": "FeatureCollection", "features": [')
            file.writelines(", " * bool(number) + json.dumps(one) for number, one in enumerate(self._features()))
            file.write("]}\n")
        else:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(next(iter(self), ["id"]))
            writer.writerows(map(_cell, row.values()) for row in self)

    def export(self, path: str | os.PathLike[str], form: Form) -> None:
        """Write a file. It replaces only an earlier export."""
        store, target = self._database.path.resolve(), Path(os.path.realpath(path))
        if target.parent == store.parent and (target.name == LOCK_NAME or target.name.startswith(store.name)):
            raise SkysiftError(f"{path}: that name belongs to the store; choose another")
        check_replaceable(Path(path), _EXPORT_START, "an export of the history")
        with replacing(Path(path)) as file:
            self.write(text := io.TextIOWrapper(file, "utf-8", newline=""), form)
            text.detach()

    def _batches(self) -> Iterator[list[_Row]]:
        """No lock is held between them, so a slow reader cannot hold up a station."""
        database, clips = self._database, Clips(self._database.path.parent)
        for start in range(0, len(self._ids), _AT_ONCE):
            ids = self._ids[start : start + _AT_ONCE]
            with _reading(database):
                if self._of_tracks:
                    rows = [_track_row(one) for one in database.tracks(ids)]
                else:
                    rows = [_alert_row(one, clips) for one in database.incidents(ids)]
            yield rows

    def _features(self) -> Iterator[dict[str, Any]]:
        def feature(role: str, row: _Row, shape: str, coordinates: list[Any]) -> dict[str, Any]:
            geometry = None if None in coordinates else {"type": shape, "coordinates": coordinates}
            return {"type": "Feature", "geometry": geometry, "properties": {"feature": role, **row}}

        drawn: set[str] = set()
        for rows in self._batches():
            paths = defaultdict(list)
            with _reading(self._database):
                for step in self._database.steps({_track_of(row) for row in rows} - drawn):
                    paths[step.track].append([step.longitude, step.latitude])
            drawn.update(paths)
            for row in rows:
                yield feature("alert" if "track" in row else "track", row, "Point", [row["longitude"], row["latitude"]])
                if len(path := paths.pop(_track_of(row), [])) > 1:
                    yield feature("path", {"id": row["id"]}, "LineString", path)
                if None not in (pilot := [row["operator_longitude"], row["operator_latitude"]]):
                    yield feature("pilot", {"id": row["id"]}, "Point", pilot)


def history(
    state_folder: str | os.PathLike[str] | None = None,
    *,
    tracks: bool = False,
    since: datetime | str | None = None,
    until: datetime | str | None = None,
) -> History:
    """The alerts, or the tracks, that stood at any time in a period."""
    folder = state_folder_at(state_folder)
    damaged: set[str] = set()
    database = Database(folder, damaged.add)
    period = parse_time(since).timestamp() if since else -math.inf, parse_time(until).timestamp() if until else math.inf
    if period[0] >= period[1]:
        raise SkysiftError("the period ends before it starts; swap --since and --until")
    if not database.path.is_file():
        raise SkysiftError(f"{folder}: nothing is kept there; give --state the folder that watch used")
    with _reading(database):
        return History(database, (database.track_ids if tracks else database.incident_ids)(*period), tracks, damaged)
