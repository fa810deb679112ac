"""The station, which stores, sends and shows the events that it is given."""

import io
import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from skysift.airspace.marks import Marks
from skysift.core.clips import Clip
from skysift.core.events import AlertEvent, HealthEvent, IdentityEvent, TrackEvent
from skysift.core.pictures import Boxes, Waterfall
from skysift.live import systemd
from skysift.live.history import Form, History
from skysift.outputs.acts import Outcome
from skysift.outputs.live_state import LiveState
from skysift.outputs.senders.outbox import Outbox
from skysift.outputs.senders.protocols import check_credentials
from skysift.outputs.senders.worker import OutputWorker
from skysift.outputs.store.actions import Actions
from skysift.outputs.store.archive import Archive, Query
from skysift.outputs.store.database import state_folder_at
from skysift.outputs.store.writer import StoreWriter, sole_use_of
from skysift.outputs.web.spectrum import Spectrum
from skysift.site.site import Site

DEFAULT_PAGE = "auto"
_DRAINS_FOR_S = 2.0  # what is left is stored, and sent after the next start
_EXERCISE_DRAINS_FOR_S = 10.0  # a replay ends at once, and has no next start


class Station:
    """Stores, sends and shows events. It is a context manager; see docs/alerts.md, page.md and incidents.md.

    `page` is `PORT`, `HOST:PORT`, or None for no page. An exercise sends nothing unless `send` is true, and keeps
    nothing unless it has a `state_folder`. `on_notice` is called, from any thread, when a problem starts or ends.
    """

    def __init__(
        self,
        site: Site | None = None,
        *,
        sensor_id: str = "local",
        state_folder: str | os.PathLike[str] | None = None,
        page: str | None = DEFAULT_PAGE,
        token: str | None = None,
        exercise: bool = False,
        send: bool = False,
        on_notice: Callable[[str], None] | None = None,
    ) -> None:
        self.state_folder = state_folder_at(state_folder)
        self.page_url: str | None = None
        self.open_alerts: list[AlertEvent] = []
        """Those that the last run left standing. Each stands until an event clears it."""
        self._on_notice = on_notice or (lambda _: None)
        self.live_state = LiveState(site or Site(), sensor_id, exercise, self._on_notice)
        self.spectrum = Spectrum()
        self.marks = Marks()
        """What people have marked as fixed, as ours or as snoozed. Give it to whatever judges the tracks."""
        self.workers: list[OutputWorker] = []
        self._page, self._token, self._sends = page, token, send or not exercise
        self._is_temporary = exercise and state_folder is None
        self._retired: dict[str, OutputWorker] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        site = self.live_state.site
        for destination in site.outputs if self._sends else ():
            check_credentials(destination)
        with ExitStack() as stack:
            if self._is_temporary:
                self.state_folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="skysift-")))
            stack.enter_context(sole_use_of(self.state_folder))
            self._store_writer = StoreWriter(self.state_folder, self.live_state, self._on_notice)
            self.live_state.on_step = self._store_writer.add_step
            self.actions = Actions(self.live_state, self._store_writer, self.marks, self._lock)
            stack.enter_context(self._store_writer)
            self._outbox, self.clips = Outbox(self._store_writer), self._store_writer.clips
            self.open_alerts = [incident.latest for incident in self.live_state.open_incidents()]
            if self._page is not None:
                from skysift.outputs.web.server import serving

                address = None if self._page == DEFAULT_PAGE else self._page
                self.page_url = stack.enter_context(serving(self, address, self._token))
            stack.callback(self._stop_workers)
            self._start_workers(site)
            self._stack = stack.pop_all()
        systemd.notify("READY=1")
        return self

    def __exit__(self, *_: object) -> None:
        systemd.notify("STOPPING=1")
        self._stack.close()

    def publish(self, item: object) -> None:
        """Take an event, picture or clip, from any thread, without waiting for a disk or a network."""
        if isinstance(item, AlertEvent | TrackEvent | IdentityEvent) and item.time_utc is None:
            item = replace(item, time_utc=datetime.now(UTC))
        match item:
            case Waterfall():
                self.spectrum.add_rows(item)
            case Boxes():
                self.spectrum.add_boxes(item)
            case AlertEvent():
                self._add_alert(item)
            case TrackEvent():
                heard_utc = self.live_state.add_track(item)
                if item.kind != "ambient":  # the neighbours' Wi-Fi is not ours to keep
                    self._store_writer.add_track(item, heard_utc)
            case IdentityEvent():
                self.live_state.add_identity(item)
            case HealthEvent():
                self.live_state.add_health(item)
                self._store_writer.add_health(item)
                systemd.notify("WATCHDOG=1")
            case Clip():
                self._store_writer.add_clip(item)

    def _add_alert(self, alert: AlertEvent) -> None:
        with self._lock:
            incident = self.live_state.add_alert(alert)
            self._store_writer.add_alert_event(alert)
            # It is queued also for an output that is out of the site file for a while.
            if self._sends and self._store_writer.delivery_cursors:
                self._outbox.add(incident)
            else:
                self._store_writer.add_incident(incident)
            for worker in self.workers:
                worker.wake()

    def acknowledge(self, alert_id: str, *, by: str = "", note: str = "", outcome: Outcome | None = None) -> bool:
        """Record that a person has seen an alert, with their name, note and outcome. Returns whether it exists."""
        if found := self.actions.knows(alert_id):
            self.actions.acknowledge(alert_id, by=by, note=note, outcome=outcome)
        return found

    def archive(self) -> Archive:
        """Give a reader of the store, which by then holds all that has been published."""
        self._store_writer.flush()
        return Archive(self.state_folder, self._store_writer.tell_of_damaged_row)

    def export(self, form: Form, query: Query, alert_id: str | None = None) -> str:
        """Write the incidents that fit, or one of them, as `skysift history` does."""
        History(self.archive(), query, alert_id).write(text := io.StringIO(), form)
        return text.getvalue()

    def set_site(self, site: Site) -> None:
        """Use a new site from now on."""
        self.live_state.site, self.live_state.site_error = site, None
        self._start_workers(site)
        self._store_writer.tidy_soon()

    def site_is_broken(self, message: str) -> None:
        """Show that the site file cannot be read, until `set_site` is next called."""
        self.live_state.site_error = message

    def _start_workers(self, site: Site) -> None:
        """An output whose entry has not changed keeps its connection."""
        wanted = site.outputs if self._sends else ()
        with self._lock:
            kept = {worker.destination: worker for worker in self.workers if worker.destination in wanted}
            for worker in self.workers:
                if worker.destination not in kept:
                    worker.stop(within_s=0)
                    self._retired[worker.destination.name] = worker
            self.workers = [
                kept.get(one)
                or OutputWorker(one, self._outbox, self.live_state, after=self._retired.pop(one.name, None))
                for one in wanted
            ]

    def _stop_workers(self) -> None:
        for worker in self.workers:
            worker.stop(_EXERCISE_DRAINS_FOR_S if self._is_temporary else _DRAINS_FOR_S)
        for worker in self.workers:
            worker.join()
            if worker.undelivered:
                fate = "were not delivered" if self._is_temporary else "will be delivered after the next start"
                self._on_notice(f"Output {worker.destination.name}: {worker.undelivered:,} of the alert events {fate}")
