"""Finds and reads past incidents. It never writes to the store, and may run while a station does."""

import json
import math
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from skysift.airspace.zones import LARGEST_ERROR_M
from skysift.core.bursts import Kind
from skysift.core.earth import Place
from skysift.core.errors import SkysiftError
from skysift.core.events import AlertEvent, Clearing, NameSource, Proximity, Reason, Severity, Verdict
from skysift.outputs.acts import Act, Outcome
from skysift.outputs.paths import Step
from skysift.outputs.records import Incident, from_json, from_values, time_of, utc_at
from skysift.outputs.site_plan import SitePlan
from skysift.outputs.store.database import (
    AMONG,
    FORMAT,
    TRACKS_OF_ALERTS,
    Database,
    Sighted,
    connect,
    read_event,
    upgrade,
)
from skysift.outputs.store.health import LONGEST_SPAN_S, HealthSpan
from skysift.site.site import plain_id

HEALTH_MARGIN_S = 60.0
"""How far before and after an incident its record shows the radios' health."""


class Summary(NamedTuple):
    """What is searched and counted of an incident. All but `serial` outlasts its personal data."""

    id: str
    raised_at: float
    changed_at: float
    acknowledged_at: float | None
    is_open: bool
    is_exercise: bool
    is_withdrawn: bool
    is_erased: bool
    is_kept: bool
    return_count: int
    zones: tuple[str, ...]
    sensor_id: str
    link: str
    kind: Kind
    severity: Severity
    verdict: Verdict
    reason: Reason | Clearing
    proximity: Proximity | None
    zone: str | None
    ending: Reason | Clearing
    aircraft: str | None
    aircraft_source: NameSource | None
    aircraft_probability: float | None
    serial: str | None
    """Or its registration."""
    outcome: Outcome | None

    def alert(self, at: float, **changes: Any) -> AlertEvent:
        """Make an alert event that says only what the summary does."""
        names = "id sensor_id link kind severity verdict reason proximity zone zones serial"
        names += " aircraft aircraft_source aircraft_probability"
        values = dict.fromkeys(("source", "mode", "frequency_hz", "detail")) | {"track": "", "time_s": 0.0}
        known = {name: getattr(self, name) for name in names.split()}
        stamp = {"time_utc": utc_at(at), "exercise": self.is_exercise, "state": "raised"}
        fields: dict[str, Any] = {**values, **known, **stamp, **changes}
        return AlertEvent(**fields)

    def incident(self) -> Incident:
        """Make the incident, as far as the summary tells it."""
        latest = self.alert(self.changed_at, state="updated" if self.is_open else "cleared", reason=self.ending)
        seen_utc = None if self.acknowledged_at is None else utc_at(self.acknowledged_at)
        life = seen_utc, self.zones, self.return_count, self.outcome, self.is_kept
        return Incident(utc_at(self.raised_at), self.alert(self.raised_at), latest, *life)


@dataclass(frozen=True)
class Query:
    """Which incidents to find. All that it states must hold."""

    since_at: float = -math.inf
    until_at: float = math.inf
    zone: str | None = None
    serial: str | None = None
    """Any part of a serial, a registration, a tag or an operator's id."""
    outcome: str | None = None
    is_kept: bool = False
    with_withdrawn: bool = True

    def __post_init__(self) -> None:
        if not self.since_at < self.until_at:
            raise SkysiftError("the period ends before it starts; swap its two times")

    def condition(self) -> tuple[str, list[object]]:
        """Give the SQL that selects its summaries, and the values for it."""
        # A row whose times are damaged is selected, so that it is reported.
        stood = "(changed_at >= ? OR is_open) AND raised_at < ? OR typeof(raised_at) != 'real' OR changed_at IS NULL"
        parts: list[str] = [f"({stood})"]
        values: list[object] = [self.since_at, self.until_at]
        if self.zone:
            inside = "SELECT 1 FROM json_each(iif(json_valid(zones), zones, '[]')) WHERE value = ? COLLATE NOCASE"
            parts.append(f"(zone = ? COLLATE NOCASE OR zones != '[]' AND EXISTS ({inside}))")
            values += [self.zone.strip()] * 2
        if self.serial:
            parts.append("instr(ids, ?)")
            values.append(plain_id("serial", self.serial))
        if self.outcome:
            parts.append("outcome = ?")
            values.append(self.outcome)
        parts += ["kept_until = 9e999"] * self.is_kept + ["NOT is_withdrawn"] * (not self.with_withdrawn)
        return " AND ".join(parts), values


@dataclass(frozen=True)
class IncidentRecord:
    """All that is stored of one incident."""

    incident: Incident
    is_erased: bool
    """Its personal data, path and clip have expired, and only its summary is left."""
    events: list[AlertEvent]
    tracks: list[Sighted]
    steps: list[Step]
    acts: list[Act]
    health: list[HealthSpan]
    plan: SitePlan


_SUMMARY = "id, *, ids IS NULL AS is_erased, kept_until IS 9e999 AS is_kept"
_IS_ON_A_PATH = (
    "typeof(latitude) = 'real' AND typeof(longitude) = 'real' AND "
    f"(coalesce(position_source, 'broadcast') = 'broadcast' OR coalesce(position_error_m, 0) <= {LARGEST_ERROR_M})"
)


def _summary(row: dict[str, Any]) -> Summary:
    row["zones"] = json.loads(row["zones"])
    summary = from_values(Summary, [row[name] for name in Summary._fields])
    for at in (summary.raised_at, summary.changed_at, summary.acknowledged_at or 0):
        utc_at(at)  # it raises if the time is out of range
    return summary


class Archive(Database):
    """Reads a store of any format. One of an earlier format is read through a private copy, which is upgraded."""

    def __init__(self, folder: Path, on_damaged_row: Callable[[str], None]) -> None:
        super().__init__(folder, on_damaged_row)
        self._copy: sqlite3.Connection | None = None

    @contextmanager
    def _connected(self) -> Iterator[tuple[sqlite3.Connection, int]]:
        try:
            if self._copy is None:
                with super()._connected() as (connection, version):
                    if version == FORMAT:
                        yield connection, version
                        return
                    connection.backup(copy := connect(""))
                # A sensor may have upgraded the file since its format was read.
                upgrade(copy, copy.execute("PRAGMA user_version").fetchone()[0], FORMAT)
                self._copy = copy
            yield self._copy, FORMAT
        except sqlite3.Error as error:
            raise SkysiftError(f"{self.path}: {error}; check its permissions, or restore it from a backup") from None

    def forget_copy(self) -> None:
        """Read the store afresh, after a write to it."""
        self._copy = None

    def ids(self, query: Query) -> list[str]:
        """List the ids of the incidents that fit, the oldest first."""
        condition, values = query.condition()
        select = f"SELECT id FROM summaries WHERE {condition} ORDER BY raised_at, rowid"
        return self._read("alert", lambda row: from_values(str, row["id"]), select, *values)

    def count(self, query: Query) -> int:
        """Count the incidents that fit."""
        condition, values = query.condition()
        select = f"SELECT count(*) AS count FROM summaries WHERE {condition}"
        return sum(self._read("a count", lambda row: int(row["count"]), select, *values))

    def summaries(self, query: Query, most: int = -1, skipped: int = 0) -> list[Summary]:
        """List the incidents that fit, the newest first."""
        condition, values = query.condition()
        select = f"SELECT {_SUMMARY} FROM summaries WHERE {condition} ORDER BY raised_at DESC LIMIT ? OFFSET ?"
        return self._read("alert", _summary, select, *values, most, skipped)

    def find(self, ids: list[str]) -> list[tuple[Incident, bool]]:
        """Read incidents in the order of their ids, each with whether it has been erased down to its summary."""
        found = {one.latest.id: (one, False) for one in self.incidents(ids)}
        select = f"SELECT {_SUMMARY} FROM summaries WHERE id {AMONG} AND id NOT IN (SELECT id FROM alerts)"
        for summary in self._read("alert", _summary, select, json.dumps([one for one in ids if one not in found])):
            found[summary.id] = summary.incident(), True
        return [found[one] for one in ids if one in found]

    def acts_of(self, alert_ids: list[str]) -> list[Act]:
        """Read what was done about some incidents, in order."""
        return self._acts(f"alert {AMONG} ORDER BY rowid", json.dumps(alert_ids))

    def track_ids_of(self, alert_id: str) -> list[str]:
        """List an incident's tracks, with those that were part of them or were merged into them."""
        return self._read("track", lambda row: str(row["id"]), TRACKS_OF_ALERTS, json.dumps([alert_id]))

    def health(self, since_at: float, until_at: float, in_exercise: bool) -> list[HealthSpan]:
        """Read the spans of health that overlap a period, the earliest first."""
        select = "SELECT from_at, span FROM health WHERE from_at BETWEEN ? AND ? AND until_at > ? AND in_exercise = ?"
        values = since_at - LONGEST_SPAN_S, until_at, since_at, in_exercise
        return self._read(
            "health at", lambda row: from_json(HealthSpan, row["span"]), f"{select} ORDER BY from_at", *values
        )

    def health_began_at(self, in_exercise: bool) -> float | None:
        """Give the time of the earliest health that is stored."""
        select = "SELECT from_at FROM health WHERE in_exercise = ? ORDER BY from_at"
        return next(iter(self._read("health at", lambda row: float(row["from_at"]), select, in_exercise, most=1)), None)

    def plan(self, alert_id: str | None = None) -> SitePlan:
        """Read the site as it was when an incident was raised or, failing that, as it last was."""
        raised = "SELECT min(saved_at) FROM alert_events WHERE alert = ?"
        select = f"SELECT saved_at, plan FROM sites ORDER BY saved_at <= ({raised}) DESC, rowid DESC"
        plans = self._read("the site at", lambda row: from_json(SitePlan, row["plan"]), select, alert_id, most=1)
        return plans[0] if plans else SitePlan()

    def record(self, alert_id: str) -> IncidentRecord:
        """Read one incident in full. Raises `SkysiftError` if there is none of that id."""
        if not (alert_id.isprintable() or alert_id.isascii()) or not (found := self.find([alert_id])):
            raise SkysiftError(f"there is no alert {alert_id[:80]!r}; `skysift history` lists the ids")
        (incident, is_erased), track_ids = found[0], self.track_ids_of(alert_id)
        select = "SELECT alert, event FROM alert_events WHERE alert = ? ORDER BY rowid"
        events = self._read("an event of", lambda row: read_event(AlertEvent, row["event"]), select, alert_id)
        # Earlier formats stored only these two.
        for event in (incident.worst, incident.latest):
            events += [event] * (event not in events)
        events.sort(key=time_of)
        tracks = self.tracks(track_ids)
        since_at = min([incident.raised_utc, *(one.first_utc for one in tracks)]).timestamp() - HEALTH_MARGIN_S
        until_at = math.inf if incident.is_open else time_of(incident.latest).timestamp() + HEALTH_MARGIN_S
        health = self.health(since_at, until_at, incident.worst.exercise) or self.health(since_at, until_at, False)
        steps, acts = sorted(self.steps(track_ids), key=lambda one: one.at), self.acts_of([alert_id])
        return IncidentRecord(incident, is_erased, events, tracks, steps, acts, health, self.plan(alert_id))

    def paths(self, alert_ids: Iterable[str]) -> dict[str, list[Place]]:
        """Read only the places that each incident's own track went through, by the id of the alert."""
        select = (
            "SELECT summaries.id, latitude, longitude FROM summaries JOIN steps USING (track) "
            f"WHERE summaries.id {AMONG} AND {_IS_ON_A_PATH} ORDER BY 1, at"
        )
        paths = defaultdict(list)
        with self._connected() as (connection, _), closing(connection.cursor()) as cursor:
            for alert_id, latitude, longitude in cursor.execute(select, [json.dumps(list(alert_ids))]):
                paths[alert_id].append(Place(latitude, longitude))
        return paths

    def ids_with_paths(self, query: Query) -> list[str]:
        """List the incidents that fit and have a stored position that is not rough."""
        condition, values = query.condition()
        placed = f"EXISTS (SELECT 1 FROM steps WHERE steps.track = summaries.track AND {_IS_ON_A_PATH})"
        select = f"SELECT id FROM summaries WHERE {condition} AND ids IS NOT NULL AND {placed}"
        return self._read("alert", lambda row: from_values(str, row["id"]), select, *values)
