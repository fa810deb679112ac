"""Runs each feed on a thread, reports its health, and sums up when all have ended."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from typing import Any

from skysift.core.bands import Band
from skysift.core.events import BurstEvent, Event, HealthEvent, SummaryEvent
from skysift.core.units import count_of
from skysift.live.event_queue import EventQueue
from skysift.live.feeds.samples import Feed
from skysift.live.radios.throughput import STALLED_AFTER_S
from skysift.live.station import Station
from skysift.pipeline.settings import Item
from skysift.pipeline.track_stage import TrackStage

_POLL_S = 0.25
_HEALTH_EVERY_S = 1.0


@dataclass(kw_only=True)
class Supervisor:
    """Runs a watch's feeds, and gathers their events and health."""

    source: str
    feeds: list[Feed]
    unwatched: tuple[Band, ...]
    track_stage: TrackStage
    station: Station
    event_queue: EventQueue
    stop: threading.Event
    duration_s: float
    is_replay: bool
    tells_all_health: bool
    on_poll: Callable[[], None]
    failures: list[BaseException] = field(default_factory=list)
    _ended: set[Feed] = field(default_factory=set)
    _told: dict[str | None, str] = field(default_factory=dict)

    def _publish(self, feed: Feed, item: Item) -> None:
        if isinstance(item, SummaryEvent):
            self._report_health(is_last=True)
            item = replace(item, skipped=(*item.skipped, *self._unread()))
        if not isinstance(item, BurstEvent):
            self.station.publish(item)
        if isinstance(item, Event):
            # What may be live never waits for a reader. A piped recording waits for one that is still reading.
            self.event_queue.put(item, inf if self.is_replay else STALLED_AFTER_S * feed.is_ahead)

    def _unread(self) -> tuple[str, ...]:
        count = self.event_queue.left_out
        return (f"{count_of(count, 'event')} left out of an output that was not being read",) if count else ()

    def _run(self, feed: Feed, changed: threading.Event) -> None:
        try:
            feed.run(self.track_stage, partial(self._publish, feed))
        except BaseException as error:
            self.failures.append(error)
            self.stop.set()
        finally:
            self._ended.add(feed)
            changed.set()

    def supervise(self) -> None:
        began_s, changed = time.monotonic(), threading.Event()
        health_due_s = began_s + _POLL_S
        for feed in self.feeds:
            threading.Thread(target=self._run, args=(feed, changed), name="skysift-feed", daemon=True).start()
        try:
            while len(self._ended) < len(self.feeds):
                changed.wait(_POLL_S)
                changed.clear()
                if time.monotonic() - began_s >= self.duration_s or self.stop.is_set():
                    self.stop.set()
                    for feed in self.feeds:
                        feed.wake()
                elif time.monotonic() >= health_due_s and len(self._ended) < len(self.feeds):
                    health_due_s = max(health_due_s + _HEALTH_EVERY_S, time.monotonic())
                    self._report_health(is_last=False)
                self.on_poll()
            if not (self.failures or self.feeds[0].sums_up):
                self._sum_up(time.monotonic() - began_s)
        except BaseException as error:
            self.failures.append(error)
            self.stop.set()
        finally:
            self.event_queue.put(None)

    def _report_health(self, *, is_last: bool) -> None:
        for feed in self.feeds:
            if (health := feed.health()) is None:
                continue
            if feed in self._ended and not is_last:
                health = replace(health, state="lost", detail="Its input has ended")
            unwatched_hz = tuple(sorted({*self.unwatched, *health.unwatched_hz}))
            health = replace(health, unwatched_hz=unwatched_hz, warnings=(*health.warnings, *self._unread()))
            self.station.publish(health)
            if self._is_worth_telling(health, is_last):
                self._told[health.source] = health.state
                self.event_queue.put(health)

    def _is_worth_telling(self, health: HealthEvent, is_last: bool) -> bool:
        """A pipe or a file gives the events of a scan, and health only when something is wrong, or is right again."""
        if health.state == "starting" and health.time_s < STALLED_AFTER_S and not (is_last and self.tells_all_health):
            return False
        if self.tells_all_health:
            return True
        return health.state != self._told.get(health.source, "ok") and (is_last or not self.is_replay)

    def _sum_up(self, elapsed_s: float) -> None:
        extents = [feed.extent() for feed in self.feeds]
        of_samples = [extent for extent in extents if "sample_count" in extent]
        whole: dict[str, Any] = dict(of_samples[0]) if len(of_samples) == 1 else {}
        for name in ("skipped", "hints"):
            whole[name] = tuple(line for extent in extents for line in extent.get(name, ()))
        if of_samples:
            whole["sample_count"] = sum(extent["sample_count"] for extent in of_samples)
            whole["samples_per_s"] = whole["sample_count"] / elapsed_s
        clock = replace(self.feeds[0].clock, source=self.source)
        for event in self.track_stage.finish(clock, elapsed_s=elapsed_s, **whole):
            self._publish(self.feeds[0], event)
