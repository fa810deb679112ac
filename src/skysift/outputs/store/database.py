"""The SQLite file: its formats, all that writes to it, and what a station reads back."""

import json
import math
import os
import sqlite3
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import platformdirs

from skysift.core.earth import Place, place_of
from skysift.core.errors import SkysiftError
from skysift.core.events import WITHDRAWALS, AlertEvent, TrackEvent
from skysift.outputs.acts import LASTING, OUTCOMES, Act
from skysift.outputs.paths import Step
from skysift.outputs.records import Incident, from_json, from_values, time_of, to_json, utc_at
from skysift.outputs.site_plan import SitePlan
from skysift.outputs.store.health import LONGEST_SPAN_S, HealthSpan
from skysift.outputs.store.retention import DAY_S, Retention

FILE_NAME, LOCK_NAME = "skysift.db", "lock"
MOST_UNSAVED = 10_000
"""Of each kind of record, while the disk cannot be written. That is some tens of megabytes."""
AMONG = "IN (SELECT value FROM json_each(?))"
_APPLICATION_ID = int.from_bytes(b"SKYS")
# The file's version is the number of these that it has had. Add one for each change, and never edit an old one.
# Only a write upgrades a file, since `history` and a full disk must do without. So a query of a later table gives
# `since_version`, and a later column is read with `.get`.
# Times are Unix seconds; `saved_at` is by this machine's clock, so that a replay of an old file is kept too.
_UPGRADES = (
    """
    CREATE TABLE alerts (id TEXT PRIMARY KEY, raised_at REAL, changed_at REAL, acknowledged_at REAL, is_open INTEGER,
                         in_exercise INTEGER, worst TEXT, latest TEXT, saved_at REAL);
    CREATE INDEX alerts_by_age ON alerts (saved_at);
    CREATE TABLE tracks (id TEXT PRIMARY KEY, first_at REAL, last_at REAL, latest TEXT, saved_at REAL);
    CREATE INDEX tracks_by_age ON tracks (saved_at);
    CREATE TABLE steps (track TEXT, at REAL, latitude REAL, longitude REAL, height_m REAL, saved_at REAL);
    CREATE INDEX steps_by_track ON steps (track, at);
    CREATE INDEX steps_by_age ON steps (saved_at);
    CREATE TABLE outbox (number INTEGER PRIMARY KEY, alert TEXT, saved_at REAL);
    CREATE TABLE outputs (name TEXT PRIMARY KEY, reached INTEGER, held TEXT);
    """,
    """
    CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT);
    INSERT INTO settings SELECT 'last_number', max(reached) FROM outputs WHERE typeof(reached) = 'integer'
        GROUP BY 'all';
    ALTER TABLE alerts ADD COLUMN zones TEXT;
    ALTER TABLE alerts ADD COLUMN return_count INTEGER;
    """,
    """
    CREATE INDEX open_alerts ON alerts (in_exercise) WHERE is_open;
    CREATE TABLE summaries (id TEXT PRIMARY KEY, raised_at REAL, changed_at REAL, acknowledged_at REAL, is_open INTEGER,
                            is_exercise INTEGER, is_withdrawn INTEGER, return_count INTEGER, zones TEXT, sensor_id TEXT,
                            link TEXT, kind TEXT, severity TEXT, verdict TEXT, reason TEXT, proximity TEXT, zone TEXT,
                            aircraft TEXT, aircraft_source TEXT, aircraft_probability REAL, track TEXT, ending TEXT,
                            serial TEXT, ids TEXT, saved_at REAL, outcome TEXT, kept_until REAL);
    CREATE INDEX summaries_by_time ON summaries (raised_at);
    CREATE INDEX summaries_by_age ON summaries (saved_at);
    CREATE INDEX kept_summaries ON summaries (kept_until) WHERE kept_until IS NOT NULL;
    CREATE TABLE alert_events (alert TEXT, track TEXT, event TEXT, saved_at REAL);
    INSERT INTO alert_events SELECT json_extract(alert, '$.id'), json_extract(alert, '$.track'), alert, saved_at
        FROM outbox WHERE json_valid(alert) ORDER BY number;
    CREATE INDEX alert_events_by_alert ON alert_events (alert);
    CREATE INDEX alert_events_by_age ON alert_events (saved_at);
    CREATE TABLE acts (id TEXT PRIMARY KEY, alert TEXT, in_force INTEGER, in_exercise INTEGER, act TEXT, saved_at REAL);
    CREATE INDEX acts_by_alert ON acts (alert);
    CREATE INDEX acts_by_age ON acts (saved_at);
    CREATE TABLE health (from_at REAL, radio TEXT, in_exercise INTEGER, until_at REAL, span TEXT, saved_at REAL,
                         PRIMARY KEY (from_at, radio, in_exercise));
    CREATE INDEX health_by_age ON health (saved_at);
    CREATE TABLE sites (plan TEXT, saved_at REAL);
    ALTER TABLE tracks ADD COLUMN leader TEXT;
    UPDATE tracks SET leader = coalesce(json_extract(latest, '$.merged_into'), json_extract(latest, '$.part_of'))
        WHERE json_valid(latest);
    CREATE INDEX tracks_by_leader ON tracks (leader);
    ALTER TABLE steps ADD COLUMN altitude_m REAL;
    ALTER TABLE steps ADD COLUMN altitude_datum TEXT;
    ALTER TABLE steps ADD COLUMN speed_m_s REAL;
    ALTER TABLE steps ADD COLUMN course_deg REAL;
    ALTER TABLE steps ADD COLUMN position_source TEXT;
    ALTER TABLE steps ADD COLUMN position_error_m REAL;
    ALTER TABLE steps ADD COLUMN operator_latitude REAL;
    ALTER TABLE steps ADD COLUMN operator_longitude REAL;
    ALTER TABLE steps ADD COLUMN bearing_deg REAL;
    ALTER TABLE steps ADD COLUMN mirror_bearing_deg REAL;
    ALTER TABLE steps ADD COLUMN bearing_error_deg REAL;
    ALTER TABLE steps ADD COLUMN sensor_id TEXT;
    """,
)
FORMAT = len(_UPGRADES)
_OF_THE_WORST = (
    "sensor_id link kind severity verdict reason proximity zone aircraft aircraft_source aircraft_probability track"
)
_IDS = [
    f"json_extract({event}, '$.{name}')" for name in ("serial", "registration", "tag", "operator_id") for event in "lw"
]
# Each column of a summary, from its alert's row, in which `w` is the worst event and `l` the latest. Only `serial` and
# `ids` point to a person, and they are cleared when that row expires. So a new field of events never outlasts it.
_SUMMARY = {
    **{name: name for name in ("id", "raised_at", "changed_at", "acknowledged_at", "is_open", "saved_at")},
    **{name: f"json_extract(w, '$.{name}')" for name in _OF_THE_WORST.split()},
    "is_exercise": "in_exercise OR json_extract(w, '$.exercise') IS 1",
    "is_withdrawn": f"coalesce(json_extract(l, '$.reason') IN {WITHDRAWALS} AND NOT coalesce(return_count, 0), 0)",
    "return_count": "coalesce(return_count, 0)",
    "zones": "coalesce(zones, iif(json_extract(w, '$.proximity') = 'inside', "
    "json_array(json_extract(w, '$.zone')), '[]'))",
    "ending": "json_extract(l, '$.reason')",
    "serial": f"coalesce({', '.join(_IDS[:4])})",
    "ids": " || char(10) || ".join(f"upper(replace(coalesce({one}, ''), ' ', ''))" for one in _IDS),
}
_SUMMARISE = f"""
    INSERT INTO summaries ({", ".join(_SUMMARY)}) SELECT {", ".join(_SUMMARY.values())}
    FROM (SELECT *, iif(json_valid(worst), worst, 0) AS w, iif(json_valid(latest), latest, 0) AS l FROM alerts
          WHERE {{}} ORDER BY rowid LIMIT -1)
    WHERE true ON CONFLICT (id) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _SUMMARY)}
"""
TRACKS_OF_ALERTS = f"""
    WITH RECURSIVE found (id) AS (
        SELECT track FROM alert_events WHERE alert {AMONG.replace("?", "?1")}
        UNION SELECT track FROM summaries WHERE id {AMONG.replace("?", "?1")} AND ids IS NOT NULL
        UNION SELECT tracks.id FROM tracks JOIN found ON leader = found.id)
    SELECT id FROM found WHERE typeof(id) = 'text'
"""
"""Selects the tracks of some alerts, with those that were part of them or were merged into them."""
_KEPT = "SELECT id FROM summaries WHERE kept_until > ?"
_FORMAT_1_TABLES = ("alerts", "tracks", "steps", "outbox")
_RELEASED_FOR_S = DAY_S  # so that a release made in error can be undone
_UNREADABLE = (ValueError, TypeError, OverflowError, OSError, RecursionError)
_Row = dict[str, Any]
_Built = TypeVar("_Built")
_Event = TypeVar("_Event", AlertEvent, TrackEvent)


class QueuedAlert(NamedTuple):
    """An alert event in the outbox."""

    number: int
    alert: AlertEvent


class DeliveryCursor(NamedTuple):
    """How far an output has got: it has had every event up to `reached`, but for those that are `held` back."""

    reached: int
    held: tuple[int, ...] = ()


class Sighted(NamedTuple):
    """A stored track."""

    first_utc: datetime
    latest: TrackEvent
    last_heard_utc: datetime | None = None


@dataclass
class Changes:
    """What one transaction writes."""

    incidents: dict[str, Incident] = field(default_factory=dict)
    tracks: dict[str, Sighted] = field(default_factory=dict)
    delivery_cursors: dict[str, DeliveryCursor] = field(default_factory=dict)
    queued_alerts: deque[QueuedAlert] = field(default_factory=lambda: deque(maxlen=MOST_UNSAVED))
    steps: deque[Step] = field(default_factory=lambda: deque(maxlen=MOST_UNSAVED))
    alert_events: deque[AlertEvent] = field(default_factory=lambda: deque(maxlen=MOST_UNSAVED))
    acts: deque[Act] = field(default_factory=lambda: deque(maxlen=MOST_UNSAVED))
    health: dict[tuple[float, str], HealthSpan] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    plan: SitePlan | None = None

    def __bool__(self) -> bool:
        return any(vars(self).values())


def state_folder_at(folder: str | os.PathLike[str] | None) -> Path:
    """Give the folder that was named, or else the user's own."""
    return platformdirs.user_state_path("skysift") if folder is None else Path(folder)


def is_damage(error: Exception) -> bool:
    """Say whether an error means that the file is corrupt."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def read_event(kind: type[_Event], text: str) -> _Event:
    """Read a stored event, or raise ValueError."""
    if (event := from_json(kind, text)).time_utc and not event.time_utc.tzinfo:
        raise ValueError("its time has no zone")
    return event


def _incident(row: _Row) -> Incident:
    seen_at, zones = row["acknowledged_at"], from_json(tuple[str, ...], row.get("zones") or "[]")
    events = read_event(AlertEvent, row["worst"]), read_event(AlertEvent, row["latest"])
    seen_utc = None if seen_at is None else utc_at(seen_at)
    return Incident(utc_at(row["raised_at"]), *events, seen_utc, zones, int(row.get("return_count") or 0))


def _track_row(sighted: Sighted, now: float) -> tuple[object, ...]:
    track, heard_utc = sighted.latest, sighted.last_heard_utc
    text = json.dumps(track.to_dict() | {"last_heard_at": heard_utc and heard_utc.timestamp()})
    return (
        track.id,
        sighted.first_utc.timestamp(),
        time_of(track).timestamp(),
        text,
        now,
        track.merged_into or track.part_of,
    )


def _sighted(row: _Row) -> Sighted:
    track, heard_at = read_event(TrackEvent, row["latest"]), json.loads(row["latest"]).get("last_heard_at")
    # Earlier formats give it only by the length of the track.
    heard_at = heard_at or min(row["first_at"] + track.end_s - track.start_s, time_of(track).timestamp())
    return Sighted(utc_at(row["first_at"]), track, utc_at(heard_at))


def _step(row: _Row) -> Step:
    step = from_values(Step, [row.get(name) for name in Step._fields])
    utc_at(step.at)  # it raises if the time is out of range
    return step


def _queued_alert(row: _Row) -> QueuedAlert:
    return QueuedAlert(row["number"], read_event(AlertEvent, row["alert"]))


def connect(path: Path | str) -> sqlite3.Connection:
    """Open a database, so that damaged text is still read. An empty path gives a private, temporary one."""
    connection = sqlite3.connect(path, timeout=5, check_same_thread=False)
    connection.row_factory, connection.text_factory = sqlite3.Row, lambda text: text.decode(errors="replace")
    return connection


def upgrade(connection: sqlite3.Connection, version: int, to_version: int) -> None:
    """Bring a database from one format to another, with one transaction for each step."""
    for number, script in enumerate(_UPGRADES[version:to_version], version + 1):
        marks = f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {number};"
        derived = f"{_SUMMARISE.format('true')};" if number == FORMAT else ""
        connection.executescript(f"BEGIN; {script} {derived} {marks} COMMIT;")


class Database:
    """The store's file. Each call has its own connection, so any thread may make it.

    It keeps SQLite's rollback journal: a file with a write-ahead log cannot even be read once the disk is full.
    A row that cannot be read is left out, and `on_damaged_row` is told what it was.
    """

    def __init__(self, folder: Path, on_damaged_row: Callable[[str], None]) -> None:
        self.path, self._on_damaged_row = folder / FILE_NAME, on_damaged_row

    @contextmanager
    def _connected(self) -> Iterator[tuple[sqlite3.Connection, int]]:
        with closing(connect(self.path)) as connection:
            marks = "SELECT * FROM pragma_application_id, pragma_user_version, (SELECT count(*) FROM sqlite_master)"
            application_id, version, table_count = connection.execute(marks).fetchone()
            if table_count and application_id != _APPLICATION_ID:
                raise SkysiftError(f"{self.path}: it is another program's database; use another --state folder")
            if version > FORMAT:
                raise SkysiftError(f"{self.path}: a later skysift wrote it; upgrade, or use another --state folder")
            yield connection, version

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._connected() as (connection, version):
            connection.execute("PRAGMA secure_delete = ON")  # what has expired must not linger in free pages
            upgrade(connection, version, FORMAT)
            with connection:
                yield connection

    def _read(
        self,
        what: str,
        build: Callable[[_Row], _Built],
        query: str,
        *values: object,
        most: int | None = None,
        since_version: int = 1,
    ) -> list[_Built]:
        def readable(rows: Iterable[sqlite3.Row]) -> Iterator[_Built]:
            for row in rows:
                try:
                    yield build(dict(row))
                except _UNREADABLE:
                    self._on_damaged_row(f"{what} {row[0]!s:.60}")

        if not self.path.exists():
            return []
        with self._connected() as (connection, version):
            if version < since_version:
                return []
            with closing(connection.execute(query, values)) as rows:
                if most is not None:
                    return list(islice(readable(rows), most))
                fetched = rows.fetchall()  # a reader holds up the writer, so the rows are built afterwards
        return list(readable(fetched))

    def rebuild(self) -> Path:
        """Set a damaged file aside, and begin a new one with each table's rows up to the damage and after it."""
        aside = self.path.rename(f"{self.path}.damaged-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}")
        with suppress(sqlite3.Error), closing(connect(aside)) as old, closing(connect(self.path)) as new:
            upgrade(new, 0, min(old.execute("PRAGMA user_version").fetchone()[0], FORMAT))
            for (table,) in new.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                for order in ("ASC", "DESC"):
                    with new, suppress(sqlite3.Error):
                        for row in old.execute(f"SELECT rowid, * FROM {table} ORDER BY rowid {order}"):
                            names, marks = ", ".join(row.keys()[1:]), ", ?" * (len(row) - 1)
                            new.execute(f"INSERT OR IGNORE INTO {table} (rowid, {names}) VALUES (?{marks})", row)
            with new:
                new.execute(_SUMMARISE.format("id NOT IN (SELECT id FROM summaries)"))
        return aside

    def save(self, changes: Changes, in_exercise: bool, now: float) -> None:
        """Write all the changes, or none."""
        with self._writing() as connection:
            for alert_id, one in changes.incidents.items():
                one = self._with_its_past(connection, one)
                times = one.raised_utc, time_of(one.latest), one.acknowledged_utc
                values = *(at and at.timestamp() for at in times), one.is_open, in_exercise
                events = one.worst.to_json(), one.latest.to_json()
                row = alert_id, *values, *events, now, json.dumps(one.zones), one.return_count
                connection.execute("REPLACE INTO alerts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
            connection.execute(_SUMMARISE.format(f"id {AMONG}"), [json.dumps(list(changes.incidents))])
            alert_events = ((one.id, one.track, one.to_json(), now) for one in changes.alert_events)
            connection.executemany("INSERT INTO alert_events VALUES (?, ?, ?, ?)", alert_events)
            for act in changes.acts:
                self._save_act(connection, act, in_exercise, now)
            connection.executemany(
                "INSERT INTO tracks VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE "
                "SET last_at = excluded.last_at, latest = excluded.latest, saved_at = excluded.saved_at, "
                "leader = coalesce(excluded.leader, leader)",
                (_track_row(one, now) for one in changes.tracks.values()),
            )
            into_steps = (
                f"INSERT INTO steps (saved_at, {', '.join(Step._fields)}) VALUES (?{', ?' * len(Step._fields)})"
            )
            connection.executemany(into_steps, ((now, *step) for step in changes.steps))
            spans = ((*key, in_exercise, one.until_at, to_json(one), now) for key, one in changes.health.items())
            connection.executemany("REPLACE INTO health VALUES (?, ?, ?, ?, ?, ?)", spans)
            connection.executemany("REPLACE INTO settings VALUES (?, ?)", changes.settings.items())
            if changes.plan:
                is_new = "?1 IS NOT (SELECT plan FROM sites ORDER BY rowid DESC LIMIT 1)"
                connection.execute(f"INSERT INTO sites SELECT ?1, ?2 WHERE {is_new}", [to_json(changes.plan), now])
            queued_alerts = ((number, alert.to_json(), now) for number, alert in changes.queued_alerts)
            connection.executemany("REPLACE INTO outbox VALUES (?, ?, ?)", queued_alerts)
            if changes.queued_alerts:
                connection.execute(
                    "REPLACE INTO settings VALUES ('last_number', ?)", [changes.queued_alerts[-1].number]
                )
            marks = ((name, reached, json.dumps(held)) for name, (reached, held) in changes.delivery_cursors.items())
            connection.executemany("REPLACE INTO outputs VALUES (?, ?, ?)", marks)

    @staticmethod
    def _save_act(connection: sqlite3.Connection, act: Act, in_exercise: bool, now: float) -> None:
        row = act.id, act.alert, act.kind in LASTING, in_exercise, to_json(act), now
        connection.execute("REPLACE INTO acts VALUES (?, ?, ?, ?, ?, ?)", row)
        connection.execute("UPDATE acts SET in_force = 0, saved_at = ? WHERE id = ?", [now, act.ends])
        if act.outcome:
            connection.execute("UPDATE summaries SET outcome = ? WHERE id = ?", [act.outcome, act.alert])
        if act.kind in ("keep", "release"):
            until = math.inf if act.kind == "keep" else now + _RELEASED_FOR_S
            connection.execute("UPDATE summaries SET kept_until = ? WHERE id = ?", [until, act.alert])
        # An incident that the station still remembers is saved whole, with its acknowledgement.
        for table in ("alerts", "summaries") if act.kind == "acknowledge" else ():
            unseen = "acknowledged_at IS NULL AND NOT is_open AND changed_at <= ?1"
            values = act.time_utc.timestamp(), act.alert
            connection.execute(f"UPDATE {table} SET acknowledged_at = ?1 WHERE id = ?2 AND {unseen}", values)

    @staticmethod
    def _with_its_past(connection: sqlite3.Connection, incident: Incident) -> Incident:
        """A station remembers only its latest incidents, so it may take one that is raised again for a new one."""
        with suppress(*_UNREADABLE):
            for row in connection.execute("SELECT * FROM alerts WHERE id = ?", [incident.latest.id]).fetchall():
                if (stored := _incident(dict(row))).raised_utc != incident.raised_utc:
                    has_returned = not stored.is_open and stored.latest != incident.latest and not stored.is_withdrawn
                    return replace(stored.joined_to(incident), return_count=stored.return_count + has_returned)
        return incident

    def expire(self, retention: Retention, standing: Iterable[str], forgotten_outputs: Iterable[str]) -> list[int]:
        """Store the retention, and erase what has outlived it. Returns the numbers of the queued alerts that went."""
        with self._writing() as connection:
            connection.execute("REPLACE INTO settings VALUES ('retention', ?)", [json.dumps(asdict(retention))])
            connection.execute(f"DELETE FROM outputs WHERE name {AMONG}", [json.dumps(list(forgotten_outputs))])
            renewal = retention.stamp_at, retention.oldest_at, json.dumps(list(standing))
            for table in ("alerts", "summaries"):
                connection.execute(f"UPDATE {table} SET saved_at = ? WHERE saved_at < ? AND id {AMONG}", renewal)
            gone = connection.execute("SELECT number FROM outbox WHERE saved_at < ?", [retention.oldest_at]).fetchall()
            for table in (*_FORMAT_1_TABLES, "summaries", "alert_events", "acts", "health") * bool(retention.newest_at):
                for is_wrong in ("saved_at > ?1", "saved_at IS NULL"):  # apart, so that each uses the index
                    connection.execute(f"UPDATE {table} SET saved_at = ?1 WHERE {is_wrong}", [retention.newest_at])
            damaged = "SELECT id FROM summaries WHERE raised_at > 1e11 OR raised_at IS NULL"  # text sorts above numbers
            connection.execute(_SUMMARISE.format(f"id IN ({damaged})"))
            self._erase(connection, retention)
        return [number for (number,) in gone]

    @staticmethod
    def _erase(connection: sqlite3.Connection, retention: Retention) -> None:
        """Personal data goes first, and summaries and health later. A kept incident loses nothing."""
        kept = [str(row[0]) for row in connection.execute(_KEPT, [retention.believed_at])]
        kept_tracks = [row[0] for row in connection.execute(TRACKS_OF_ALERTS, [json.dumps(kept)])]
        values = {"old": retention.oldest_at, "older": retention.oldest_summary_at, "margin": LONGEST_SPAN_S}
        is_kept, is_kept_track = AMONG.replace("?", ":kept"), AMONG.replace("?", ":kept_tracks")
        expiring = f"SELECT id FROM alerts WHERE saved_at < :old AND id NOT {is_kept}"
        during = f"id {is_kept} AND until_at > raised_at - :margin AND from_at < changed_at + :margin"
        for statement in (
            f"UPDATE summaries SET serial = NULL, ids = NULL WHERE id IN ({expiring})",
            f"DELETE FROM acts WHERE alert IN ({expiring}) AND in_force IS NOT 1",
            f"DELETE FROM acts WHERE saved_at < :old AND in_force IS NOT 1 AND coalesce(alert, '') NOT {is_kept}",
            f"DELETE FROM alerts WHERE id IN ({expiring})",
            f"DELETE FROM alert_events WHERE saved_at < :old AND coalesce(alert, '') NOT {is_kept}",
            f"DELETE FROM tracks WHERE saved_at < :old AND id NOT {is_kept_track}",
            f"DELETE FROM steps WHERE saved_at < :old AND coalesce(track, '') NOT {is_kept_track}",
            "DELETE FROM outbox WHERE saved_at < :old",
            f"DELETE FROM summaries WHERE saved_at < :older AND id NOT {is_kept}",
            f"DELETE FROM health WHERE saved_at < :older AND NOT EXISTS (SELECT 1 FROM summaries WHERE {during})",
        ):
            connection.execute(statement, {**values, "kept": json.dumps(kept), "kept_tracks": json.dumps(kept_tracks)})

    def kept_ids(self, at: float) -> frozenset[str]:
        """List the incidents that nothing may erase at that time."""
        return frozenset(self._read("alert", lambda row: from_values(str, row["id"]), _KEPT, at, since_version=3))

    def setting(self, name: str, kind: type[_Built]) -> _Built | None:
        """Read one of the values that are stored by name."""
        query = "SELECT name, value FROM settings WHERE name = ?"
        found = self._read("the setting", lambda row: from_json(kind, row["value"]), query, name, since_version=2)
        return found[0] if found else None

    def retention(self) -> Retention | None:
        """Read the limits that the store was last given."""
        return self.setting("retention", Retention)

    def saved_ats(self) -> list[float]:
        """Give the stamps of the oldest and the newest row of each table that format 1 had."""
        ends = (f"SELECT {end}(saved_at) AS at FROM {table}" for table in _FORMAT_1_TABLES for end in ("min", "max"))
        query = f"SELECT at FROM ({' UNION '.join(ends)}) WHERE typeof(at) = 'real'"
        return self._read("the time", lambda row: float(row["at"]), query)

    def _incidents(self, which: str, *values: object) -> list[Incident]:
        def handling(row: _Row) -> tuple[str, dict[str, Any]]:
            outcome = row["outcome"] if row["outcome"] in OUTCOMES else None
            return row["id"], {"outcome": outcome, "is_kept": row["kept_until"] == math.inf}

        found = self._read("alert", _incident, f"SELECT * FROM alerts WHERE {which}", *values)
        query = f"SELECT id, outcome, kept_until FROM summaries WHERE id {AMONG}"
        ids = json.dumps([one.latest.id for one in found])
        handled = dict(self._read("alert", handling, query, ids, since_version=3))
        return [replace(one, **handled.get(one.latest.id, {})) for one in found]

    def incidents(self, ids: list[str]) -> list[Incident]:
        """Read the incidents of some alerts, if they have not been erased."""
        return self._incidents(f"id {AMONG}", json.dumps(ids))

    def last_run(self, in_exercise: bool, most_past: int) -> list[Incident]:
        """Read the incidents that the last run left open, and the latest others."""
        past = self._incidents("NOT is_open AND in_exercise = ? ORDER BY saved_at DESC LIMIT ?", in_exercise, most_past)
        return [*reversed(past), *self._incidents("is_open AND in_exercise = ?", in_exercise)]

    def _acts(self, which: str, *values: object) -> list[Act]:
        query = f"SELECT id, act FROM acts WHERE {which}"
        return self._read("act", lambda row: from_json(Act, row["act"]), query, *values, since_version=3)

    def acts_in_force(self, in_exercise: bool) -> list[Act]:
        """Read the marks and dismissals that have not been undone and have not lapsed."""
        return self._acts("in_force AND in_exercise = ? ORDER BY rowid", in_exercise)

    def latest_acts(self, in_exercise: bool, most: int) -> list[Act]:
        """Read the end of the log, the oldest first."""
        return self._acts("in_exercise = ? ORDER BY rowid DESC LIMIT ?", in_exercise, most)[::-1]

    def sensor_places(self, in_exercise: bool, within_s: float) -> dict[str, Place]:
        """Read where the other sensors were that reported within some time of the last run's end."""
        latest = "SELECT max(from_at) FROM health WHERE in_exercise = ?1"
        query = f"SELECT from_at, span FROM health WHERE in_exercise = ?1 AND from_at >= ({latest}) - ?2 ORDER BY 1"
        spans = self._read(
            "health at", lambda row: from_json(HealthSpan, row["span"]), query, in_exercise, within_s, since_version=3
        )
        return {one.sensor_id: place for one in spans if (place := place_of(one.latitude, one.longitude))}

    def track_ids(self, since_at: float, until_at: float) -> list[str]:
        """List the tracks that stood at any time in a period, and those whose times are damaged."""
        stood = "last_at >= ? AND first_at < ? OR typeof(first_at) != 'real' OR last_at IS NULL"
        query = f"SELECT id FROM tracks WHERE {stood} ORDER BY first_at, rowid"
        return self._read("track", lambda row: from_values(str, row["id"]), query, since_at, until_at)

    def tracks(self, ids: list[str]) -> list[Sighted]:
        """Read some tracks, the earliest first."""
        query = f"SELECT * FROM tracks WHERE id {AMONG} ORDER BY first_at, rowid"
        return self._read("track", _sighted, query, json.dumps(ids))

    def steps(self, track_ids: Iterable[str]) -> list[Step]:
        """Read the paths of some tracks, one track after another."""
        query = f"SELECT * FROM steps WHERE track {AMONG} ORDER BY track, at"
        return self._read("a position of", _step, query, json.dumps(list(track_ids)))

    def last_number(self) -> int:
        """Give the number of the last queued alert. Format 1 shows it only by those left, and by the outputs."""
        query = "SELECT coalesce(max(number), 0) AS number FROM outbox"
        if (stored := self.setting("last_number", int)) is None:
            query += " UNION SELECT reached FROM outputs WHERE typeof(reached) = 'integer'"
        return max([stored or 0, *self._read("alert event", lambda row: int(row["number"]), query)])

    def delivery_cursors(self, last_number: int) -> dict[str, DeliveryCursor]:
        """Read how far each output has got. One whose row is damaged gets again all that is stored."""

        def named(row: _Row) -> tuple[str, DeliveryCursor]:
            delivery_cursors[name := from_values(str, row["name"])] = from_the_start
            reached, held = from_values(int, row["reached"]), from_json(tuple[int, ...], row["held"])
            if not all(0 <= number <= last_number for number in (reached, *held)):
                raise ValueError("there is no such alert event")
            return name, DeliveryCursor(reached, held)

        delivery_cursors: dict[str, DeliveryCursor] = {}
        first = self._read(
            "alert event", lambda row: int(row["number"]), "SELECT number FROM outbox ORDER BY 1", most=1
        )
        from_the_start = DeliveryCursor(max(0, first[0] - 1) if first else last_number)
        sound = dict(self._read("the place of output", named, "SELECT * FROM outputs"))
        return delivery_cursors | sound

    def alerts_after(self, number: int, most: int) -> list[QueuedAlert]:
        """Read the queued alerts that follow a number."""
        query = "SELECT * FROM outbox WHERE number > ? ORDER BY number"
        return self._read("alert event", _queued_alert, query, number, most=most)

    def queued_alerts(self, numbers: Iterable[int]) -> list[QueuedAlert]:
        """Read the queued alerts of some numbers."""
        query = f"SELECT * FROM outbox WHERE number {AMONG} ORDER BY number"
        return self._read("alert event", _queued_alert, query, json.dumps(list(numbers)))
