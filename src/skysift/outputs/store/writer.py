"""Writes to the disk on its own thread, so that a slow or full one holds up nothing else."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from skysift.core.clips import Clip
from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.events import AlertEvent, HealthEvent, TrackEvent
from skysift.core.units import count_of
from skysift.outputs.acts import Act
from skysift.outputs.live_state import MOST_PAST_INCIDENTS, LiveState, put_newest
from skysift.outputs.paths import Step
from skysift.outputs.records import Incident, time_of
from skysift.outputs.site_plan import plan_of
from skysift.outputs.store.clips import Clips
from skysift.outputs.store.database import (
    LOCK_NAME,
    MOST_UNSAVED,
    Changes,
    Database,
    DeliveryCursor,
    QueuedAlert,
    Sighted,
    is_damage,
)
from skysift.outputs.store.health import HealthLog, HealthSpan
from skysift.outputs.store.retention import DAY_S, Retention
from skysift.site.site import Site

_SAVED_EVERY_S = 1.0  # alerts and acts are saved at once; this is for tracks and steps
_CHECKPOINT_EVERY_S = 30.0  # what a crash can lose of the health, without a write every second to an idle sensor's card
_TIDIED_EVERY_S = 600.0
_FLUSH_WITHIN_S = 2.0  # a page must answer even if the disk does not
_MOST_WAITING_CLIPS = 256
_LOSS_SHOWN_FOR_S = 3600.0
_SENSORS_REMEMBERED_S = DAY_S  # one that was taken away leaves the map at a restart a day later


@contextmanager
def sole_use_of(folder: Path) -> Iterator[None]:
    """Lock the state folder. SQLite's lock works on every system, takes no space, and dies with the process."""
    with blamed_on(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / LOCK_NAME).touch()
        os.truncate(folder / LOCK_NAME, 0)  # SQLite would refuse any text in it
    try:
        lock = sqlite3.connect(folder / LOCK_NAME, timeout=0.5, check_same_thread=False)
    except sqlite3.Error as error:
        raise SkysiftError(f"{folder / LOCK_NAME}: {error}; check its owner and permissions") from None
    with closing(lock):
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            raise SkysiftError(f"{folder}: another watch is using it; stop that, or give --state a new one") from None
        yield


class StoreWriter:
    """Saves what a station is given. What cannot be written waits in memory, and is tried again every second."""

    def __init__(self, folder: Path, live_state: LiveState, on_notice: Callable[[str], None]) -> None:
        self.database, self.clips = Database(folder, self.tell_of_damaged_row), Clips(folder)
        self._live_state, self._on_notice = live_state, on_notice
        self._lock, self._wake = threading.Lock(), threading.Event()
        self._changes, self._health_log = Changes(), HealthLog()
        self.on_tick: Callable[[], None] = lambda: None
        """Called on the writer's thread about once a second."""
        self.settings: Callable[[], dict[str, str]] = dict
        """Asked at each checkpoint for values to store by name."""
        self._flushes: list[threading.Event] = []
        self._planned: Site | None = None
        self._waiting_clips: dict[tuple[str, str], Clip] = {}
        self._losses_told_s: dict[str, float] = {}
        self._damaged_rows: set[str] = set()
        self._tidy_at_s = self._clips_at_s = self._checkpoint_at_s = 0.0
        self._clock_read_s, self._is_closing = time.monotonic(), False
        self._thread = threading.Thread(target=self._run, name="skysift store", daemon=True)
        try:
            try:
                self._recall()
            except sqlite3.Error as error:
                if not is_damage(error):
                    raise
                self._rebuild()  # a sensor that will not start is worse than one with no past
                self._recall()
        except sqlite3.Error as error:
            raise SkysiftError(f"{self.database.path}: {error}; check its owner and permissions") from None

    def _recall(self) -> None:
        database, clips = self.database, self.clips.statuses().values()
        self.last_number = database.last_number()
        self.delivery_cursors = database.delivery_cursors(self.last_number)
        self._retention = database.retention() or Retention.inferred(
            [*database.saved_ats(), *(one.st_mtime for one in clips)], sum(one.st_size for one in clips)
        )
        exercise = self._live_state.exercise
        incidents = database.last_run(exercise, MOST_PAST_INCIDENTS)
        steps = database.steps(one.latest.track for one in incidents if one.is_open)
        self._live_state.recall(incidents, steps, database.sensor_places(exercise, _SENSORS_REMEMBERED_S))
        self.acts_in_force = database.acts_in_force(exercise)
        self.latest_acts = database.latest_acts(exercise, MOST_PAST_INCIDENTS)

    @property
    def retention(self) -> Retention:
        """The limits in force."""
        return self._retention

    def _rebuild(self) -> None:
        aside = self.database.rebuild()
        self.tell_of_loss("History", f"the database was damaged, and is set aside as {aside.name}; the rest is kept")

    def tell_of_loss(self, subject: str, loss: str) -> None:
        """Report data that is lost. Nothing can put that right, so it degrades the health only for a while."""
        self._losses_told_s[subject] = time.monotonic()
        self._live_state.set_problem(subject, None, quietly=True)
        self._live_state.set_problem(subject, loss)

    def tell_of_damaged_row(self, what: str) -> None:
        """Report a row that cannot be read, once."""
        if what not in self._damaged_rows:
            self._damaged_rows.add(what)
            self.tell_of_loss("History", f"{what} is damaged in the database, and is passed over")

    def __enter__(self) -> "StoreWriter":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closing = True
        self._wake.set()
        self._thread.join()

    def add_incident(self, incident: Incident, queued_alert: QueuedAlert | None = None) -> None:
        """Save an incident and its queued event in one transaction, so that what is stored is also delivered."""
        with self._lock:
            self._add_incident(self._changes, incident)
            if queued_alert:
                self._changes.queued_alerts.append(queued_alert)
                self.last_number = queued_alert.number
        self._wake.set()

    @staticmethod
    def _add_incident(changes: Changes, incident: Incident) -> None:
        if (unsaved := changes.incidents.get(incident.latest.id)) and unsaved.raised_utc != incident.raised_utc:
            incident = unsaved.joined_to(incident)
        put_newest(changes.incidents, incident.latest.id, incident, MOST_UNSAVED)

    def add_alert_event(self, alert: AlertEvent) -> None:
        """Save one event of an incident's timeline."""
        with self._lock:
            self._changes.alert_events.append(alert)

    def add_act(self, act: Act) -> None:
        """Save a line of the log."""
        with self._lock:
            self._changes.acts.append(act)
        self._wake.set()

    def add_track(self, track: TrackEvent, heard_utc: datetime | None) -> None:
        """Save a track as it now stands."""
        with self._lock:
            self._add_sighted(self._changes, Sighted(time_of(track), track, heard_utc))

    @staticmethod
    def _add_sighted(changes: Changes, sighted: Sighted) -> None:
        first_utc = changes.tracks.get(sighted.latest.id, sighted).first_utc
        put_newest(changes.tracks, sighted.latest.id, sighted._replace(first_utc=first_utc), MOST_UNSAVED)

    def add_step(self, step: Step) -> None:
        """Save a step of a path."""
        with self._lock:
            self._changes.steps.append(step)

    def add_health(self, health: HealthEvent) -> None:
        """Add a radio's report to its span, which is saved when it ends and at each checkpoint."""
        if ended := self._health_log.add(health):
            with self._lock:
                self._add_span(self._changes, ended)

    @staticmethod
    def _add_span(changes: Changes, span: HealthSpan) -> None:
        if span.until_at > span.from_at:
            put_newest(changes.health, (span.from_at, ascii(span.name)), span, MOST_UNSAVED)

    def add_delivery_cursor(self, output: str, delivery_cursor: DeliveryCursor) -> None:
        """Save how far an output has got."""
        with self._lock:
            self.delivery_cursors[output] = self._changes.delivery_cursors[output] = delivery_cursor

    def add_clip(self, clip: Clip) -> None:
        """Save a moment of an alert's clip."""
        with self._lock:
            put_newest(self._waiting_clips, (clip.alert_id, clip.moment), clip, _MOST_WAITING_CLIPS)
        self._wake.set()

    def tidy_soon(self) -> None:
        """Apply the site's limits now, and not at the next round."""
        self._tidy_at_s = 0.0

    def flush(self) -> None:
        """Wait a moment until the store holds all that is known, so that it can be read back."""
        with self._lock:
            self._flushes.append(done := threading.Event())
        self._wake.set()
        done.wait(_FLUSH_WITHIN_S)

    def _run(self) -> None:
        while True:
            self._wake.clear()
            with self._lock:
                is_last, flushes, self._flushes = self._is_closing, self._flushes, []
            with self._reporting("Preparing to store"):
                self.on_tick()
                self._note_site()
                if is_last or flushes or time.monotonic() >= self._checkpoint_at_s:
                    self._checkpoint()
            saved = self._save()
            for done in flushes:
                done.set()
            if is_last or time.monotonic() >= self._tidy_at_s:
                self._tidy()
            if self._waiting_clips and (is_last or time.monotonic() >= self._clips_at_s):
                self._save_a_clip()
            elif is_last:
                if unsaved := len(self._changes.incidents):
                    self._on_notice(f"Storing alerts: {count_of(unsaved, 'alert')} could not be stored")
                return
            elif saved:
                self._wake.wait(_SAVED_EVERY_S)
            else:
                time.sleep(_SAVED_EVERY_S)

    def _note_site(self) -> None:
        """An intent's name may be a person's, and is no part of an incident."""
        if (site := self._live_state.site) is not self._planned:
            self._planned, self._changes.plan = site, plan_of(site, with_intents=False)

    def _checkpoint(self) -> None:
        """Save what changes without an event: the open spans of health, and the alerting tracks' evidence."""
        live_state, settings = self._live_state, self.settings()
        self._checkpoint_at_s = time.monotonic() + _CHECKPOINT_EVERY_S
        alerting = {one.latest.track for one in live_state.open_incidents()}
        tracks = [
            (one, live_state.heard_utc(one.id)) for one in live_state.tracks() if {one.id, one.part_of} & alerting
        ]
        with self._lock:
            self._changes.settings |= settings
            for span in self._health_log.open_spans():
                self._add_span(self._changes, span)
            for track, heard_utc in tracks:
                unsaved = self._changes.tracks.get(track.id)  # an event may have come since it was read
                if not unsaved or (unsaved.latest.state != "ended" and unsaved.latest.end_s < track.end_s):
                    self._add_sighted(self._changes, Sighted(time_of(track), track, heard_utc))

    def _save_a_clip(self) -> None:
        with self._lock:
            clip = self._waiting_clips.pop(next(iter(self._waiting_clips)))
            if not self._waiting_clips:  # a moment grows with each chunk, and each write is of the whole file
                self._clips_at_s = time.monotonic() + _SAVED_EVERY_S
        with self._reporting("Clips"):
            self.clips.kept = self.database.kept_ids(self._retention.believed_at)
            self.clips.add(clip, self._retention.clips_mb * 1e6, self._retention.stamp_at)
        self._live_state.revision += 1

    @contextmanager
    def _reporting(self, subject: str) -> Iterator[None]:
        try:
            yield
            self._live_state.set_problem(subject, None)
        except Exception as error:  # this thread must outlive whatever goes wrong, and say so
            self._live_state.set_problem(subject, str(error))
            if is_damage(error):
                with suppress(OSError):
                    self._rebuild()
                    self._save_all_again()

    def _save_all_again(self) -> None:
        standing = {one.latest.id: one for one in self._live_state.open_incidents()}
        with self._lock:
            self._changes.delivery_cursors |= self.delivery_cursors
            self._changes.incidents = standing | self._changes.incidents

    def _save(self) -> bool:
        with self._lock:
            changes, self._changes = self._changes, Changes()
        if not changes:
            return True
        with self._reporting("Storing alerts"):
            self.database.save(changes, self._live_state.exercise, self._retention.stamp_at)
            return True
        with self._lock:
            later, self._changes = self._changes, changes
            for incident in later.incidents.values():
                self._add_incident(changes, incident)
            for sighted in later.tracks.values():
                self._add_sighted(changes, sighted)
            changes.delivery_cursors |= later.delivery_cursors
            changes.queued_alerts += later.queued_alerts
            changes.steps += later.steps
            changes.alert_events += later.alert_events
            changes.acts += later.acts
            changes.settings |= later.settings
            for span in later.health.values():
                self._add_span(changes, span)
        return False

    def _tidy(self) -> None:
        retention, live_state, now_s = self._retention, self._live_state, time.monotonic()
        self._tidy_at_s, leapt_at = now_s + _TIDIED_EVERY_S, retention.leapt_at
        retention.follow(live_state.site.keeping)
        retention.read_clock(ran_s=now_s - self._clock_read_s)
        self._clock_read_s = now_s
        if retention.leapt_at != leapt_at and (days := retention.leap_s / DAY_S) > min(7, retention.days):
            self._on_notice(f"History: the clock is {days:,.0f} days on; in case it is wrong, those do not count yet")
        for subject, told_s in list(self._losses_told_s.items()):
            if now_s - told_s > _LOSS_SHOWN_FOR_S:
                live_state.set_problem(subject, None, quietly=True)
        with self._reporting("Deleting old records"):
            if not live_state.exercise:  # whose events bear the time of their recording
                live_state.forget_before(datetime.fromtimestamp(min(retention.oldest_at, time.time()), UTC))
            self._expire([one.latest.id for one in live_state.open_incidents()])

    def _expire(self, standing: list[str]) -> None:
        """An output that has been out of the site file for the whole retention is forgotten."""
        retention, present = self._retention, {one.name for one in self._live_state.site.outputs}
        self.clips.kept = self.database.kept_ids(retention.believed_at)
        self.clips.expire(retention, standing)
        with self._lock:
            delivery_cursors = dict(self.delivery_cursors)
        seen_at = retention.outputs_seen_at | dict.fromkeys(present, retention.stamp_at)
        retention.outputs_seen_at = {name: seen_at.get(name, retention.stamp_at) for name in delivery_cursors}
        forgotten = [name for name, at in retention.outputs_seen_at.items() if at < retention.oldest_at]
        gone = self.database.expire(retention, standing, forgotten)
        for name, (reached, held) in delivery_cursors.items():
            if count := len({number for number in gone if number > reached}.union(set(held).intersection(gone))):
                events, days = count_of(count, "alert event"), f"{retention.days:g} days"
                self._on_notice(f"Output {name}: {events} that it never got outlived the {days} that alerts are kept")
        for name in set(forgotten) - {one.name for one in self._live_state.site.outputs}:
            with self._lock:
                del self.delivery_cursors[name]
            self._on_notice(f"Output {name}: it has been out of the site file too long, and will be sent nothing more")
