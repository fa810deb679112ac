"""Lists and exports what a station has kept. It may run while the station does."""

import csv
import io
import json
import math
import os
import sqlite3
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import chain, groupby
from pathlib import Path
from typing import Any, Literal, TextIO, TypeAlias

from skysift.core.errors import SkysiftError
from skysift.core.times import parse_time
from skysift.outputs.acts import OUTCOMES, Act
from skysift.outputs.files import check_replaceable, replacing
from skysift.outputs.paths import Step
from skysift.outputs.records import Incident, time_of, utc_at, utc_text
from skysift.outputs.report.kml import kml
from skysift.outputs.site_plan import SitePlan, plan_of
from skysift.outputs.store.actions import new_act
from skysift.outputs.store.archive import Archive, Query
from skysift.outputs.store.clips import Clips
from skysift.outputs.store.database import LOCK_NAME, Changes, Database, Sighted, state_folder_at
from skysift.outputs.story import IncidentStory
from skysift.site.site import Site

Form: TypeAlias = Literal["json", "csv", "geojson", "kml", "html"]
_Row: TypeAlias = dict[str, Any]
_AT_ONCE = 200  # rows; each read holds up a running station's writes for a few milliseconds
_EXPORT_START = (
    rb'\{"id": [^\n]*"(raised|first)_utc"|id(,raised_utc,|,first_utc,|\n\Z)|'
    rb'\{"type": "FeatureCollection", "features": \[(\]\}|\{"type": "Feature", [^\n]*"feature": "(alert|track)")|'
    rb"<\?xml [^\n]*\n<kml [^\n]*<name>skysift incidents</name>|"
    rb'<!doctype html>.*<meta name="generator" content="skysift (incident|period)">'
)
_OF_ONE_EVENT = ("event", "schema_version", "state", "time_utc", "time_s")


def _lasting(event: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in event.items() if name not in _OF_ONE_EVENT}


def _alert_row(incident: Incident, is_erased: bool, acts: list[Act], clips: Clips) -> _Row:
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
        "acknowledged_by": next((act.by for act in acts if act.by and act.kind in ("acknowledge", "note")), None),
        "outcome": incident.outcome,
        "kept": incident.is_kept,
        "erased": is_erased,
        "log": [f"{utc_text(act.time_utc)} {act.words}" for act in acts],
    }


def _track_row(sighted: Sighted) -> _Row:
    track = sighted.latest
    times = {"first_utc": utc_text(sighted.first_utc), "last_utc": utc_text(time_of(track))}
    return {"id": track.id, **times, **_lasting(track.to_dict())}


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, and a terminal would obey control characters."""
    if isinstance(value, list):
        value = ". ".join(value)
    elif isinstance(value, dict):
        value = json.dumps(value)
    if not isinstance(value, str):
        return value
    text = value if value.isprintable() else "".join(char if char.isprintable() else " " for char in value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _path_feature(alert_id: str, steps: list[Step]) -> dict[str, Any]:
    """GeoJSON's third coordinate is over the ellipsoid, so heights over the ground go beside the times."""
    is_3d = all(one.altitude_m is not None and one.altitude_datum == "wgs84" for one in steps)
    lists = {
        "times": [utc_text(utc_at(one.at)) for one in steps],
        "heights_m": [one.height_m for one in steps],
        "altitudes_m": [one.altitude_m for one in steps],
        "position_sources": [one.position_source or "broadcast" for one in steps],
        "position_errors_m": [one.position_error_m for one in steps],
    }
    coordinates = [[one.longitude, one.latitude, one.altitude_m][: 2 + is_3d] for one in steps]
    return _feature("path", {"id": alert_id, **lists}, "LineString", coordinates)


def _feature(role: str, row: _Row, shape: str, coordinates: list[Any]) -> dict[str, Any]:
    geometry = None if None in coordinates else {"type": shape, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": {"feature": role, **row}}


@dataclass(frozen=True)
class History:
    """A row for each alert or track, the oldest first. Iterating and `write` hold only a few at a time."""

    _archive: Archive
    _query: Query
    _alert_id: str | None = None
    _of_tracks: bool = False
    _plan: SitePlan | None = None
    damaged: set[str] = field(default_factory=set)
    """The records that could not be read, and were left out. It grows as the rows are read."""

    @cached_property
    def _ids(self) -> list[str]:
        if self._alert_id is not None:
            return self._archive.track_ids_of(self._alert_id) if self._of_tracks else [self._alert_id]
        if self._of_tracks:
            return self._archive.track_ids(self._query.since_at, self._query.until_at)
        return self._archive.ids(self._query)

    @property
    def count(self) -> int:
        """The number of rows."""
        return len(self._ids)

    def __iter__(self) -> Iterator[_Row]:
        return chain.from_iterable(self._batches())

    @cached_property
    def rows(self) -> list[_Row]:
        """All the rows."""
        return list(self)

    def story(self, alert_id: str) -> IncidentStory:
        """Read one incident in full, with its timeline."""
        record = self._archive.record(alert_id)
        return IncidentStory(replace(record, plan=self._plan) if self._plan else record)

    def write(self, file: TextIO, form: Form) -> None:
        """Write the rows in a format. `html` is the report of the one alert that was asked for, or of the period."""
        if self._of_tracks and form in ("kml", "html"):
            raise SkysiftError(f"{form} is for alerts; leave out --tracks, or use json, csv or geojson")
        if form == "json":
            file.writelines(json.dumps(row) + "\n" for row in self)
        elif form == "geojson":
            file.write('{"type": "FeatureCollection", "features": [')
            file.writelines(", " * bool(number) + json.dumps(one) for number, one in enumerate(self._features()))
            file.write("]}\n")
        elif form == "kml":
            file.writelines(kml(self.story(row["id"]) for row in self))
        elif form == "html":
            file.write(self._report().encode(errors="replace").decode())
        else:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(next(iter(self), ["id"]))
            writer.writerows(map(_cell, row.values()) for row in self)

    def export(self, path: str | os.PathLike[str], form: Form) -> None:
        """Write a file. It replaces only an earlier export."""
        store, target = self._archive.path.resolve(), Path(os.path.realpath(path))
        if target.parent == store.parent and (target.name == LOCK_NAME or target.name.startswith(store.name)):
            raise SkysiftError(f"{path}: that name belongs to the store; choose another")
        check_replaceable(Path(path), _EXPORT_START, "an export of the history")
        with replacing(Path(path)) as file:
            self.write(text := io.TextIOWrapper(file, "utf-8", newline=""), form)
            text.detach()

    def keep(self, *, is_kept: bool = True, by: str = "") -> None:
        """Keep the one alert that was asked for from erasure, or release it. A station may be running."""
        if self._alert_id is None:
            raise SkysiftError("name the incident with --alert ID")
        act = new_act("keep" if is_kept else "release", by, alert=self._alert_id)
        in_exercise = self.story(self._alert_id).record.incident.worst.exercise
        database = Database(self._archive.path.parent, self.damaged.add)
        try:
            database.save(Changes(acts=deque([act])), in_exercise, time.time())
        except sqlite3.Error as error:
            raise SkysiftError(f"{database.path}: {error}; check its permissions, and the space on its disk") from None
        self._archive.forget_copy()

    def _report(self) -> str:
        from skysift.outputs.report.incident import incident_report  # loads Jinja
        from skysift.outputs.report.period import period_report

        if self._alert_id is None:
            return period_report(self._archive, self._query, self._plan or self._archive.plan())
        return incident_report(self.story(self._alert_id), Clips(self._archive.path.parent).find(self._alert_id))

    def _batches(self) -> Iterator[list[_Row]]:
        """No lock is held between them, so a slow reader cannot hold up a station."""
        archive, clips = self._archive, Clips(self._archive.path.parent)
        for start in range(0, len(self._ids), _AT_ONCE):
            ids = self._ids[start : start + _AT_ONCE]
            if self._of_tracks:
                yield [_track_row(one) for one in archive.tracks(ids)]
                continue
            acts = defaultdict(list)
            for act in archive.acts_of(ids):
                acts[act.alert].append(act)
            yield [_alert_row(one, is_erased, acts[one.latest.id], clips) for one, is_erased in archive.find(ids)]

    def _features(self) -> Iterator[dict[str, Any]]:
        drawn: set[str] = set()
        for row in self:
            role, only_id = "alert" if "track" in row else "track", {"id": row["id"]}
            yield _feature(role, row, "Point", [row["longitude"], row["latitude"]])
            track_ids = {row["id"]} if self._of_tracks else set(self._archive.track_ids_of(row["id"])) - drawn
            drawn.update(() if self._of_tracks else track_ids)
            steps = (one for one in self._archive.steps(sorted(track_ids)) if one.place)
            for _, group in groupby(steps, lambda one: one.track):
                if len(path := list(group)) > 1:
                    yield _path_feature(row["id"], path)
            for role, prefix in (("pilot", "operator"), ("take-off point", "home")):
                if None not in (point := [row[f"{prefix}_longitude"], row[f"{prefix}_latitude"]]):
                    yield _feature(role, only_id, "Point", point)


def history(
    state_folder: str | os.PathLike[str] | None = None,
    *,
    tracks: bool = False,
    since: datetime | str | None = None,
    until: datetime | str | None = None,
    alert: str | None = None,
    zone: str | None = None,
    serial: str | None = None,
    outcome: str | None = None,
    kept: bool = False,
    site: str | os.PathLike[str] | Site | None = None,
) -> History:
    """Find the alerts, or the tracks, that stood at any time in a period; or the one alert of an id.

    `serial` is any part of a serial, registration, tag or operator's id. A `site` gives reports their zones and their
    time zone, in place of those that were stored.
    """
    folder, damaged = state_folder_at(state_folder), set[str]()
    archive = Archive(folder, damaged.add)
    period = parse_time(since).timestamp() if since else -math.inf, parse_time(until).timestamp() if until else math.inf
    query = Query(*period, zone, serial, outcome, kept)
    if outcome not in (None, *OUTCOMES):
        raise SkysiftError(f"{outcome!r:.40} is not an outcome; use one of: {', '.join(OUTCOMES)}")
    if alert is not None and query != Query():
        raise SkysiftError("--alert names one incident; leave out the times and the other filters")
    if tracks and query != Query(*period):
        raise SkysiftError("only times select tracks; leave out --tracks, or the other filters")
    if not archive.path.is_file():
        raise SkysiftError(f"{folder}: nothing is kept there; give --state the folder that watch used")
    if isinstance(site, str | os.PathLike):
        from skysift.site.loading import load_site

        site = load_site(site)
    found = History(archive, query, alert, tracks, plan_of(site, with_intents=False) if site else None, damaged)
    _ = found.count if alert is None else found.story(alert)  # what cannot be read is reported now
    return found
