"""Writes to the disk on its own thread, so that a slow or full one holds up nothing else."""

import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from skysift.core.clips import Clip
from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.events import TrackEvent
from skysift.outputs.records import Incident, time_of
from skysift.outputs.situation import MOST_PAST_INCIDENTS, Situation, put_newest
from skysift.outputs.store.clips import Clips
from skysift.outputs.store.database import MOST_UNSAVED, Bookmark, Changes, Database, Letter, Sighted, Step

_SAVED_EVERY_S = 1.0
_TIDIED_EVERY_S = 600.0
_MOST_WAITING_CLIPS = 256
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


@contextmanager
def sole_use_of(folder: Path) -> Iterator[None]:
    """SQLite's lock works on every system, takes no space, and dies with the process."""
    with blamed_on(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / "lock").touch()
    with closing(sqlite3.connect(folder / "lock", timeout=0.5, check_same_thread=False)) as lock:
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            raise SkysiftError(f"{folder}: another watch is using it; stop that, or give --state a new one") from None
        yield


class Keeper:
    """What cannot be written waits in memory, and is tried again every second."""

    def __init__(self, folder: Path, situation: Situation) -> None:
        self.database, self.clips, self._situation = Database(folder), Clips(folder), situation
        self._lock, self._wake = threading.Lock(), threading.Event()
        self._changes = Changes()
        self._waiting_clips: dict[tuple[str, str], Clip] = {}
        self._tidy_at_s, self._is_closing = 0.0, False
        self._thread = threading.Thread(target=self._run, name="skysift store", daemon=True)
        try:
            self._recall()
        except sqlite3.Error as error:
            if error.sqlite_errorcode not in _DAMAGE:
                raise SkysiftError(f"{self.database.path}: {error}; check its owner and permissions") from None
            # A sensor that will not start is worse than one with no past.
            aside = self.database.path.rename(f"{self.database.path}.damaged-{datetime.now(UTC):%Y%m%dT%H%M%S}")
            situation.set_problem("History", f"the database was damaged, and has been set aside as {aside.name}")
            self._recall()

    def _recall(self) -> None:
        self.bookmarks, self.last_number = self.database.bookmarks(), self.database.last_number()
        self._situation.recall(self.database.last_run(self._situation.exercise, MOST_PAST_INCIDENTS))

    def __enter__(self) -> "Keeper":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closing = True
        self._wake.set()
        self._thread.join()

    def add_incident(self, incident: Incident, letter: Letter | None = None) -> None:
        """Both go in one transaction: an alert that is stored is owed to the outputs."""
        with self._lock:
            put_newest(self._changes.incidents, incident.latest.id, incident, MOST_UNSAVED)
            self._changes.letters.extend(filter(None, [letter]))
        self._wake.set()

    def add_track(self, track: TrackEvent) -> None:
        with self._lock:
            self._add_sighted(self._changes, Sighted(time_of(track), track))

    @staticmethod
    def _add_sighted(changes: Changes, sighted: Sighted) -> None:
        first_utc = changes.tracks.get(sighted.latest.id, sighted).first_utc
        put_newest(changes.tracks, sighted.latest.id, Sighted(first_utc, sighted.latest), MOST_UNSAVED)

    def add_step(self, step: Step) -> None:
        with self._lock:
            self._changes.steps.append(step)

    def add_bookmark(self, output: str, bookmark: Bookmark) -> None:
        with self._lock:
            self.bookmarks[output] = self._changes.bookmarks[output] = bookmark

    def add_clip(self, clip: Clip) -> None:
        with self._lock:
            put_newest(self._waiting_clips, (clip.alert_id, clip.moment), clip, _MOST_WAITING_CLIPS)
        self._wake.set()

    def stored_letters(self, after: int = 0, most: int = 0, also: Iterable[int] = ()) -> list[Letter]:
        """None if the file is damaged: those that are lost must not hold up the new ones."""
        try:
            return self.database.letters(after, most, also)
        except sqlite3.Error as error:
            if error.sqlite_errorcode not in _DAMAGE:
                raise
            self._situation.set_problem("History", "the database is damaged, and alerts that were owed are lost")
            return []

    def tidy_soon(self) -> None:
        self._tidy_at_s = 0.0

    def _run(self) -> None:
        while True:
            self._wake.clear()
            is_last = self._is_closing
            if time.monotonic() >= self._tidy_at_s:
                self._tidy()
            saved = self._save()
            if self._waiting_clips:
                with self._lock:
                    clip = self._waiting_clips.pop(next(iter(self._waiting_clips)))
                with self._reporting("Clips"):
                    self.clips.add(clip, self._situation.site.keeping.clips_mb * 1e6)
                self._situation.revision += 1
            elif is_last:
                return
            elif saved:
                self._wake.wait(_SAVED_EVERY_S)
            else:
                time.sleep(_SAVED_EVERY_S)

    @contextmanager
    def _reporting(self, subject: str) -> Iterator[None]:
        try:
            yield
            self._situation.set_problem(subject, None)
        except Exception as error:  # this thread must outlive whatever goes wrong, and say so
            self._situation.set_problem(subject, str(error))

    def _save(self) -> bool:
        with self._lock:
            changes, self._changes = self._changes, Changes()
        if not changes:
            return True
        with self._reporting("Storing alerts"):
            self.database.save(changes, self._situation.exercise)
            return True
        with self._lock:
            later, self._changes = self._changes, changes
            for alert_id, incident in later.incidents.items():
                put_newest(changes.incidents, alert_id, incident, MOST_UNSAVED)
            for sighted in later.tracks.values():
                self._add_sighted(changes, sighted)
            changes.bookmarks |= later.bookmarks
            changes.letters += later.letters
            changes.steps += later.steps
        return False

    def _tidy(self) -> None:
        self._tidy_at_s, keeping = time.monotonic() + _TIDIED_EVERY_S, self._situation.site.keeping
        before_utc = datetime.now(UTC) - timedelta(days=keeping.days)
        if not self._situation.exercise:  # whose events bear the time of their recording
            self._situation.forget_before(before_utc)
        with self._reporting("Deleting old records"):
            self.clips.trim(keeping.clips_mb * 1e6, before_utc)
            self.database.forget_before(before_utc, (one.latest.id for one in self._situation.open_incidents()))
