"""The SQLite file, and all the SQL."""

import json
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

from skysift.core.errors import SkysiftError
from skysift.core.events import AlertEvent, TrackEvent
from skysift.outputs.records import Incident, from_json, from_values, time_of
from skysift.outputs.store.retention import Retention

FILE_NAME, LOCK_NAME = "skysift.db", "lock"
MOST_UNSAVED = 10_000
_AMONG = "IN (SELECT value FROM json_each(?))"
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
)
_EXPIRING = ("alerts", "tracks", "steps", "outbox")
_UNREADABLE = (ValueError, TypeError, OverflowError, OSError, RecursionError)
_Row = dict[str, Any]
_Built = TypeVar("_Built")
_Event = TypeVar("_Event", AlertEvent, TrackEvent)


class QueuedAlert(NamedTuple):
    """An alert event in the outbox."""

    number: int
    alert: AlertEvent


class DeliveryCursor(NamedTuple):
    """An output has had every letter up to `reached`, but for those that it has yet to accept."""

    reached: int
    held: tuple[int, ...] = ()


class Step(NamedTuple):
    track: str
    at: float
    latitude: float | None
    longitude: float | None
    height_m: float | None


class Sighted(NamedTuple):
    first_utc: datetime
    latest: TrackEvent


@dataclass
class Changes:
    """What one transaction writes."""

    incidents: dict[str, Incident] = field(default_factory=dict)
    tracks: dict[str, Sighted] = field(default_factory=dict)
    delivery_cursors: dict[str, DeliveryCursor] = field(default_factory=dict)
    queued_alerts: deque[QueuedAlert] = field(default_factory=lambda: deque(maxlen=MOST_UNSAVED))
    steps: deque[Step] = field(default_factory=lambda: deque(maxlen=MOST_UNSAVED))

    def __bool__(self) -> bool:
        return any(vars(self).values())


def state_folder_at(folder: str | os.PathLike[str] | None) -> Path:
    return platformdirs.user_state_path("skysift") if folder is None else Path(folder)


def _utc(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)


def is_damage(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _event(kind: type[_Event], text: str) -> _Event:
    if (event := from_json(kind, text)).time_utc and not event.time_utc.tzinfo:
        raise ValueError("its time has no zone")
    return event


def _incident(row: _Row) -> Incident:
    seen_at, zones = row["acknowledged_at"], from_json(tuple[str, ...], row.get("zones") or "[]")
    events = _event(AlertEvent, row["worst"]), _event(AlertEvent, row["latest"])
    seen_utc = None if seen_at is None else _utc(seen_at)
    return Incident(_utc(row["raised_at"]), *events, seen_utc, zones, int(row.get("return_count") or 0))


def _letter(row: _Row) -> QueuedAlert:
    return QueuedAlert(row["number"], _event(AlertEvent, row["alert"]))


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=5)
    connection.row_factory, connection.text_factory = sqlite3.Row, lambda text: text.decode(errors="replace")
    return connection


def _upgrade(connection: sqlite3.Connection, version: int, to_version: int) -> None:
    for number, upgrade in enumerate(_UPGRADES[version:to_version], version + 1):
        marks = f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {number};"
        connection.executescript(f"BEGIN; {upgrade} {marks} COMMIT;")


class Database:
    """Each call has its own connection, so any thread may make it.

    It keeps SQLite's rollback journal: a file with a write-ahead log cannot even be read once the disk is full.
    A row that cannot be read is left out, and `on_damaged_row` is told what it was.
    """

    def __init__(self, folder: Path, on_damaged_row: Callable[[str], None]) -> None:
        self.path, self._on_damaged_row = folder / FILE_NAME, on_damaged_row

    @contextmanager
    def _connected(self) -> Iterator[tuple[sqlite3.Connection, int]]:
        with closing(_connect(self.path)) as connection:
            marks = "SELECT * FROM pragma_application_id, pragma_user_version, (SELECT count(*) FROM sqlite_master)"
            application_id, version, table_count = connection.execute(marks).fetchone()
            if table_count and application_id != _APPLICATION_ID:
                raise SkysiftError(f"{self.path}: it is another program's database; use another --state folder")
            if version > len(_UPGRADES):
                raise SkysiftError(f"{self.path}: a later skysift wrote it; upgrade, or use another --state folder")
            yield connection, version

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._connected() as (connection, version):
            connection.execute("PRAGMA secure_delete = ON")  # what has expired must not linger in free pages
            _upgrade(connection, version, len(_UPGRADES))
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
                return list(islice(readable(rows), most))

    def rebuild(self) -> Path:
        """Set a damaged file aside, and begin a new one with each table's rows up to the damage and after it."""
        aside = self.path.rename(f"{self.path}.damaged-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}")
        with suppress(sqlite3.Error), closing(_connect(aside)) as old, closing(_connect(self.path)) as new:
            _upgrade(new, 0, min(old.execute("PRAGMA user_version").fetchone()[0], len(_UPGRADES)))
            for (table,) in new.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                for order in ("ASC", "DESC"):
                    with new, suppress(sqlite3.Error):
                        for row in old.execute(f"SELECT rowid, * FROM {table} ORDER BY rowid {order}"):
                            names, marks = ", ".join(row.keys()[1:]), ", ?" * (len(row) - 1)
                            new.execute(f"INSERT OR IGNORE INTO {table} (rowid, {names}) VALUES (?{marks})", row)
        return aside

    def save(self, changes: Changes, in_exercise: bool, now: float) -> None:
        with self._writing() as connection:
            for alert_id, one in changes.incidents.items():
                one = self._with_its_past(connection, one)
                times = one.raised_utc, time_of(one.latest), one.acknowledged_utc
                values = *(at and at.timestamp() for at in times), one.is_open, in_exercise
                events = one.worst.to_json(), one.latest.to_json()
                row = alert_id, *values, *events, now, json.dumps(one.zones), one.return_count
                connection.execute("REPLACE INTO alerts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
            connection.executemany(
                "INSERT INTO tracks VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE "
                "SET last_at = excluded.last_at, latest = excluded.latest, saved_at = excluded.saved_at",
                (
                    (track.id, first_utc.timestamp(), time_of(track).timestamp(), track.to_json(), now)
                    for first_utc, track in changes.tracks.values()
                ),
            )
            connection.executemany("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?)", ((*s, now) for s in changes.steps))
            queued_alerts = ((number, alert.to_json(), now) for number, alert in changes.queued_alerts)
            connection.executemany("REPLACE INTO outbox VALUES (?, ?, ?)", queued_alerts)
            if changes.queued_alerts:
                connection.execute(
                    "REPLACE INTO settings VALUES ('last_number', ?)", [changes.queued_alerts[-1].number]
                )
            marks = ((name, reached, json.dumps(held)) for name, (reached, held) in changes.delivery_cursors.items())
            connection.executemany("REPLACE INTO outputs VALUES (?, ?, ?)", marks)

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
        """Store the retention, and erase what has outlived it. Returns the numbers of the letters that went."""
        with self._writing() as connection:
            connection.execute("REPLACE INTO settings VALUES ('retention', ?)", [json.dumps(asdict(retention))])
            connection.execute(f"DELETE FROM outputs WHERE name {_AMONG}", [json.dumps(list(forgotten_outputs))])
            renewal = retention.stamp_at, retention.oldest_at, json.dumps(list(standing))
            connection.execute(f"UPDATE alerts SET saved_at = ? WHERE saved_at < ? AND id {_AMONG}", renewal)
            gone = connection.execute("SELECT number FROM outbox WHERE saved_at < ?", [retention.oldest_at]).fetchall()
            for table in _EXPIRING:
                restamp = f"UPDATE {table} SET saved_at = ?1 WHERE saved_at > ?1 OR (saved_at IS NULL AND ?1)"
                connection.execute(restamp, [retention.newest_at])
                connection.execute(f"DELETE FROM {table} WHERE saved_at < ?", [retention.oldest_at])
        return [number for (number,) in gone]

    def _setting(self, name: str, kind: type[_Built]) -> _Built | None:
        query = "SELECT name, value FROM settings WHERE name = ?"
        found = self._read("the setting", lambda row: from_json(kind, row["value"]), query, name, since_version=2)
        return found[0] if found else None

    def retention(self) -> Retention | None:
        return self._setting("retention", Retention)

    def saved_ats(self) -> list[float]:
        """Of the oldest and the newest row of each table."""
        ends = (f"SELECT {end}(saved_at) AS at FROM {table}" for table in _EXPIRING for end in ("min", "max"))
        query = f"SELECT at FROM ({' UNION '.join(ends)}) WHERE typeof(at) = 'real'"
        return self._read("the time", lambda row: float(row["at"]), query)

    def _incidents(self, which: str, *values: object) -> list[Incident]:
        return self._read("alert", _incident, f"SELECT * FROM alerts WHERE {which}", *values)

    def _ids(self, what: str, which: str, *values: object) -> list[str]:
        return self._read(
            what, lambda row: from_values(str, row["id"]), f"SELECT id FROM {what}s WHERE {which}", *values
        )

    def incident_ids(self, since_at: float, until_at: float) -> list[str]:
        """With those whose times are damaged, so that they are told of."""
        stood = "(changed_at >= ? OR is_open) AND raised_at < ? OR typeof(raised_at) != 'real' OR changed_at IS NULL"
        return self._ids("alert", f"{stood} ORDER BY raised_at, rowid", since_at, until_at)

    def incidents(self, ids: list[str]) -> list[Incident]:
        return self._incidents(f"id {_AMONG} ORDER BY raised_at, rowid", json.dumps(ids))

    def last_run(self, in_exercise: bool, most_past: int) -> list[Incident]:
        """Those that it left open, and the latest others."""
        past = self._incidents("NOT is_open AND in_exercise = ? ORDER BY saved_at DESC LIMIT ?", in_exercise, most_past)
        return [*reversed(past), *self._incidents("is_open AND in_exercise = ?", in_exercise)]

    def track_ids(self, since_at: float, until_at: float) -> list[str]:
        stood = "last_at >= ? AND first_at < ? OR typeof(first_at) != 'real' OR last_at IS NULL"
        return self._ids("track", f"{stood} ORDER BY first_at, rowid", since_at, until_at)

    def tracks(self, ids: list[str]) -> list[Sighted]:
        def sighted(row: _Row) -> Sighted:
            return Sighted(_utc(row["first_at"]), _event(TrackEvent, row["latest"]))

        query = f"SELECT * FROM tracks WHERE id {_AMONG} ORDER BY first_at, rowid"
        return self._read("track", sighted, query, json.dumps(ids))

    def steps(self, track_ids: Iterable[str]) -> list[Step]:
        query = f"SELECT track, at, latitude, longitude, height_m FROM steps WHERE track {_AMONG} ORDER BY track, at"
        return self._read("a position of", lambda row: from_values(Step, row), query, json.dumps(list(track_ids)))

    def last_number(self) -> int:
        """Of the letters. Format 1 shows it only by the letters that are left, and by how far the outputs have got."""
        query = "SELECT coalesce(max(number), 0) AS number FROM outbox"
        if (stored := self._setting("last_number", int)) is None:
            query += " UNION SELECT reached FROM outputs WHERE typeof(reached) = 'integer'"
        return max([stored or 0, *self._read("alert event", lambda row: int(row["number"]), query)])

    def delivery_cursors(self, last_number: int) -> dict[str, DeliveryCursor]:
        """An output whose row is damaged gets again all that is stored."""

        def named(row: _Row) -> tuple[str, DeliveryCursor]:
            delivery_cursors[name := from_values(str, row["name"])] = from_the_start
            reached, held = from_values(int, row["reached"]), from_json(tuple[int, ...], row["held"])
            if not all(0 <= number <= last_number for number in (reached, *held)):
                raise ValueError("there is no such letter")
            return name, DeliveryCursor(reached, held)

        delivery_cursors: dict[str, DeliveryCursor] = {}
        first = self._read(
            "alert event", lambda row: int(row["number"]), "SELECT number FROM outbox ORDER BY 1", most=1
        )
        from_the_start = DeliveryCursor(max(0, first[0] - 1) if first else last_number)
        sound = dict(self._read("the place of output", named, "SELECT * FROM outputs"))
        return delivery_cursors | sound

    def alerts_after(self, number: int, most: int) -> list[QueuedAlert]:
        query = "SELECT * FROM outbox WHERE number > ? ORDER BY number"
        return self._read("alert event", _letter, query, number, most=most)

    def queued_alerts(self, numbers: Iterable[int]) -> list[QueuedAlert]:
        query = f"SELECT * FROM outbox WHERE number {_AMONG} ORDER BY number"
        return self._read("alert event", _letter, query, json.dumps(list(numbers)))
