"""The SQLite file, and all the SQL."""

import json
import os
import sqlite3
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from skysift.core.errors import SkysiftError
from skysift.core.events import AlertEvent, TrackEvent
from skysift.outputs.records import Incident, from_json, time_of

FILE_NAME = "skysift.db"
MOST_UNSAVED = 10_000
_AMONG = "IN (SELECT value FROM json_each(?))"
_APPLICATION_ID = int.from_bytes(b"SKYS")
# The file's version is the number of these that it has had. Add one for each change, and never edit an old one.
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
)


class Letter(NamedTuple):
    """An alert event in the outbox."""

    number: int
    alert: AlertEvent


class Bookmark(NamedTuple):
    """An output has had every letter up to `reached`, but for those that it refused."""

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
    bookmarks: dict[str, Bookmark] = field(default_factory=dict)
    letters: deque[Letter] = field(default_factory=lambda: deque(maxlen=MOST_UNSAVED))
    steps: deque[Step] = field(default_factory=lambda: deque(maxlen=MOST_UNSAVED))

    def __bool__(self) -> bool:
        return any(vars(self).values())


def state_folder_at(folder: str | os.PathLike[str] | None) -> Path:
    return platformdirs.user_state_path("skysift") if folder is None else Path(folder)


def _utc(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)


class Database:
    """Each call has its own connection, so any thread may make it.

    It keeps SQLite's rollback journal: a file with a write-ahead log cannot even be read once the disk is full.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME

    @contextmanager
    def _connected(self) -> Iterator[tuple[sqlite3.Connection, int]]:
        with closing(sqlite3.connect(self.path, timeout=5)) as connection:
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
            for number, upgrade in enumerate(_UPGRADES[version:], version + 1):
                marks = f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {number};"
                connection.executescript(f"BEGIN; {upgrade} {marks} COMMIT;")
            with connection:
                yield connection

    def _rows(self, query: str, *values: object) -> list[Any]:
        if not self.path.exists():
            return []
        with self._connected() as (connection, version):
            return connection.execute(query, values).fetchall() if version else []

    def save(self, changes: Changes, in_exercise: bool) -> None:
        now = time.time()
        with self._writing() as connection:
            for alert_id, one in changes.incidents.items():
                times = one.raised_utc, time_of(one.latest), one.acknowledged_utc
                values = *(at and at.timestamp() for at in times), one.is_open, in_exercise
                row = alert_id, *values, one.worst.to_json(), one.latest.to_json(), now
                connection.execute("REPLACE INTO alerts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
            connection.executemany(
                "INSERT INTO tracks VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE "
                "SET last_at = excluded.last_at, latest = excluded.latest, saved_at = excluded.saved_at",
                (
                    (track.id, first_utc.timestamp(), time_of(track).timestamp(), track.to_json(), now)
                    for first_utc, track in changes.tracks.values()
                ),
            )
            connection.executemany("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?)", ((*s, now) for s in changes.steps))
            letters = ((number, alert.to_json(), now) for number, alert in changes.letters)
            connection.executemany("REPLACE INTO outbox VALUES (?, ?, ?)", letters)
            marks = ((name, reached, json.dumps(held)) for name, (reached, held) in changes.bookmarks.items())
            connection.executemany("REPLACE INTO outputs VALUES (?, ?, ?)", marks)

    def forget_before(self, time_utc: datetime, sparing: Iterable[str]) -> None:
        with self._writing() as connection:
            at, spared = time_utc.timestamp(), json.dumps(list(sparing))
            expired = f"DELETE FROM alerts WHERE saved_at < ? AND id NOT {_AMONG}"
            connection.execute(expired, (at, spared))
            for table in ("tracks", "steps", "outbox"):
                connection.execute(f"DELETE FROM {table} WHERE saved_at < ?", (at,))

    def _incidents(self, which: str, *values: object) -> Iterator[Incident]:
        rows = self._rows(f"SELECT raised_at, worst, latest, acknowledged_at FROM alerts WHERE {which}", *values)
        for raised_at, worst, latest, seen_at in rows:
            events = from_json(AlertEvent, worst), from_json(AlertEvent, latest)
            yield Incident(_utc(raised_at), *events, None if seen_at is None else _utc(seen_at))

    def incident_ids(self, since_at: float, until_at: float) -> list[str]:
        query = "SELECT id FROM alerts WHERE (changed_at >= ? OR is_open) AND raised_at < ? ORDER BY raised_at, rowid"
        return [alert_id for (alert_id,) in self._rows(query, since_at, until_at)]

    def incidents(self, ids: list[str]) -> Iterator[Incident]:
        return self._incidents(f"id {_AMONG} ORDER BY raised_at, rowid", json.dumps(ids))

    def last_run(self, in_exercise: bool, most_past: int) -> list[Incident]:
        """Those that it left open, and the latest others."""
        past = self._incidents("NOT is_open AND in_exercise = ? ORDER BY saved_at DESC LIMIT ?", in_exercise, most_past)
        return [*reversed(list(past)), *self._incidents("is_open AND in_exercise = ?", in_exercise)]

    def track_ids(self, since_at: float, until_at: float) -> list[str]:
        query = "SELECT id FROM tracks WHERE last_at >= ? AND first_at < ? ORDER BY first_at, rowid"
        return [track_id for (track_id,) in self._rows(query, since_at, until_at)]

    def tracks(self, ids: list[str]) -> Iterator[Sighted]:
        rows = self._rows(
            f"SELECT first_at, latest FROM tracks WHERE id {_AMONG} ORDER BY first_at, rowid", json.dumps(ids)
        )
        return (Sighted(_utc(at), from_json(TrackEvent, text)) for at, text in rows)

    def steps(self, track_ids: Iterable[str]) -> list[Step]:
        query = f"SELECT track, at, latitude, longitude, height_m FROM steps WHERE track {_AMONG} ORDER BY track, at"
        return [Step(*row) for row in self._rows(query, json.dumps(list(track_ids)))]

    def bookmarks(self) -> dict[str, Bookmark]:
        rows = self._rows("SELECT name, reached, held FROM outputs")
        return {name: Bookmark(reached, tuple(json.loads(held))) for name, reached, held in rows}

    def last_number(self) -> int:
        rows = self._rows("SELECT max(number) FROM outbox UNION SELECT reached FROM outputs")
        return max((number or 0 for (number,) in rows), default=0)

    def letters(self, after: int, most: int, also: Iterable[int] = ()) -> list[Letter]:
        query = (
            "SELECT * FROM (SELECT number, alert FROM outbox WHERE number > ? ORDER BY number LIMIT ?) UNION "
            f"SELECT number, alert FROM outbox WHERE number {_AMONG} ORDER BY number"
        )
        rows = self._rows(query, after, most, json.dumps(list(also)))
        return [Letter(number, from_json(AlertEvent, text)) for number, text in rows]
