"""`watch`: sources in, events out, until it is stopped."""

import os
import queue
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self, Unpack, cast

from skysift.airspace.incidents import cleared
from skysift.api import ScanOptions, deliver, packet_capture_path, recording_of, scan_samples, settings_of, start_of
from skysift.core.bands import Band
from skysift.core.errors import SkysiftError
from skysift.core.events import AlertEvent, BurstEvent, Clock, Event, HealthEvent, SummaryEvent
from skysift.core.units import count_of
from skysift.pipeline.collator import Collator
from skysift.pipeline.feeds import Feed, RadioFeed, ReplayFeed
from skysift.pipeline.intake import Epoch, Intake
from skysift.pipeline.listener import Item, Options, Pace
from skysift.pipeline.packet_feeds import PacketFeed, PacketReplayFeed
from skysift.pipeline.schedule import without
from skysift.sources.opening import Source
from skysift.sources.recording import Recording
from skysift.sources.sample_types import working_type
from skysift.station import DEFAULT_PAGE, Station
from skysift.watching.addresses import Address, LiveSource, RadioOptions, address_of, parse_duration
from skysift.watching.opening import Opened, holds_packets, open_pipe, open_radio, schedules, wanted_bands
from skysift.watching.sensors import SensorsFeed

_POLL_S = 0.25
_HEALTH_EVERY_S = 1.0
_MOST_UNREAD = 20_000
_LONGEST_INCIDENT = timedelta(hours=1)  # no battery lasts longer
_ID_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"
_MODEL_WINDOWS_A_DWELL = 2.7  # two must agree, and a dwell is rounded to whole chunks


class WatchOptions(ScanOptions, RadioOptions, total=False):
    duration_s: float | str | None
    """Stop after this long."""
    real_time: bool
    """Replay a file at the speed of life."""
    state_folder: str | os.PathLike[str] | None
    page: str | bool | None
    """Where to serve the page, or False for nowhere. By default a live source serves it on loopback."""
    token: str | None
    exercise: bool
    """Mark a live source's events as an exercise, as the demo's and a replay's always are."""
    send: bool
    """Send an exercise's alerts to the site's outputs."""
    every_health: bool
    """Give a file's or a pipe's health every second, as a radio's is, and not only when something is wrong."""
    on_notice: Callable[[str], None] | None
    """Called, from any thread, with a line on the site file, an output or the disk."""


def watch(*sources: LiveSource, **options: Unpack[WatchOptions]) -> "Watch":
    """Stand guard on radios, streams or other sensors, or replay a file. Iterate over the result for its events."""
    if unknown := options.keys() - WatchOptions.__optional_keys__:
        raise TypeError(f"unexpected option {min(unknown)!r}; use {', '.join(WatchOptions.__annotations__)}")
    return Watch([address_of(source) for source in sources], options)


class Watch:
    """Entering it, or iterating over it, opens the sources and raises `SkysiftError` if one cannot be used.

    The work is done on threads, so the store, the outputs and the page never wait for whoever reads the events.
    """

    def __init__(self, addresses: Sequence[Address], options: WatchOptions) -> None:
        _refuse_mixtures(addresses, options)
        self._addresses, self._options = addresses, options
        self._kinds = {address.kind for address in addresses}
        self.is_replay = self._kinds == {"file"} or (addresses[0].target == "-" and Path("/dev/stdin").is_file())
        self.has_an_end = self._kinds <= {"file", "pipe"}
        self.is_exercise = self.is_replay or "demo" in self._kinds or options.get("exercise", False)
        self.page_url: str | None = None
        self._duration_s = parse_duration(options.get("duration_s"))
        self._stop, self._stack = threading.Event(), ExitStack()
        self._events: queue.Queue[Event | None] = queue.Queue(_MOST_UNREAD)
        self._unread_count = 0
        self._supervisor: threading.Thread | None = None
        self._failures: list[BaseException] = []
        self._ended: set[Feed] = set()
        self._unwatched: tuple[Band, ...] = ()
        self._told: dict[str | None, str] = {}
        self._is_abandoned = False

    def stop(self) -> None:
        """From any thread or a signal handler. The events go on to the summary."""
        self._stop.set()

    def __enter__(self) -> Self:
        if self._supervisor is None:
            with ExitStack() as stack:
                self._open(stack)
                self._stack = stack.pop_all()
            self._supervisor = threading.Thread(target=self._supervise, name="skysift-watch", daemon=True)
            self._supervisor.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_abandoned = True
        self._stop.set()
        with self._stack:
            if self._supervisor:
                self._supervisor.join()

    def __iter__(self) -> Iterator[Event]:
        with self:
            while not self._is_abandoned:
                with suppress(queue.Empty):  # a signal that reaches another thread does not end a wait
                    if (event := self._events.get(timeout=_POLL_S)) is None:
                        break
                    yield event
        if self._failures:
            raise self._failures[0]

    def _open(self, stack: ExitStack) -> None:
        options = self._options
        if "demo" in self._kinds and options.get("site") is None:
            from skysift.simulate.scenes import AIRPORT_SITE

            options = options | {"site": AIRPORT_SITE}
        self._follower = None
        if isinstance(site_path := options.get("site"), str | os.PathLike):
            from skysift.watching.site_follower import SiteFollower

            self._follower = SiteFollower(site_path)
        settings = self._settings = replace(settings_of(options), watching=True, exercise=self.is_exercise)
        self._feeds = self._open_feeds(settings, stack)
        page = options.get("page")
        if page is None:
            page = not self.is_replay
        self._station = stack.enter_context(
            Station(
                settings.site,
                sensor_id=settings.sensor_id,
                state_folder=options.get("state_folder"),
                page=DEFAULT_PAGE if page is True else page or None,
                token=options.get("token"),
                exercise=self.is_exercise,
                send=options.get("send", False),
                on_notice=options.get("on_notice"),
            )
        )
        self.page_url = self._station.page_url
        id_suffix = "-" + "".join(secrets.choice(_ID_LETTERS) for _ in range(8))
        self._collator = Collator(settings.site, id_suffix, self._standing_alerts())

    def _standing_alerts(self) -> list[AlertEvent]:
        """Those of the last run that may still be going on. The rest are cleared."""
        if isinstance(feed := self._feeds[0], SensorsFeed):
            feed.standing = self._station.open_alerts
            return []
        now_utc, recent = datetime.now(UTC), []
        for alert in self._station.open_alerts:
            if not self.is_replay and alert.time_utc and now_utc - alert.time_utc < _LONGEST_INCIDENT:
                recent.append(alert)
            else:
                clock = Clock(alert.sensor_id, alert.source, now_utc, alert.exercise)
                self._station.publish(cleared(alert, "no longer heard", clock, 0.0))
        return recent

    def _open_feeds(self, settings: Options, stack: ExitStack) -> list[Feed]:
        options, first, start_utc = self._options, self._addresses[0], start_of(self._options)
        if first.kind == "sensors":
            return [SensorsFeed(str(first.target), settings, self._stop)]
        if first.kind == "file":
            return [self._open_replay(first, settings, stack)]
        bands, epoch, is_alone = wanted_bands(options), Epoch(), len(self._addresses) == 1
        feeds: list[Feed] = []
        radios: list[Opened] = []
        with ExitStack() as unless_started:
            for address in self._addresses:
                pipe = open_pipe(address, stack) if address.kind == "pipe" else None
                if pipe and holds_packets(pipe, address, options):
                    feeds.append(
                        PacketFeed(address.name, pipe, settings, self._stop, start_utc, None if is_alone else epoch)
                    )
                else:
                    radios.append(opened := open_radio(address, options, pipe))
                    unless_started.callback(opened.radio.close)
            least_dwell_s = _MODEL_WINDOWS_A_DWELL * settings.model.card.preprocessing.window_s if settings.model else 0
            plans = schedules(radios, bands, least_dwell_s)
            for opened, schedule in zip(radios, plans, strict=True):
                if settings.model:
                    settings.model.card.preprocessing.check_rate(opened.radio.sample_rate_hz)
                intake = Intake(opened.radio, schedule, opened.gain_db, self._stop, epoch)
                feeds.append(RadioFeed(opened.name, intake, settings, start_utc))
            closers = unless_started.pop_all()
        # Once a radio's thread runs, only that may close it.
        stack.callback(lambda: None if self._supervisor else closers.close())
        if any(schedule.bands for schedule in plans):
            self._unwatched = tuple(without(bands, (band for schedule in plans for band in schedule.bands)))
        if not self.is_replay:
            from skysift.watching.warming import warm_up

            for opened in radios:
                warm_up(working_type(opened.radio.stored_type))
        return feeds

    def _open_replay(self, address: Address, settings: Options, stack: ExitStack) -> Feed:
        options, source = self._options, cast(Source, address.target)
        in_real_time = options.get("real_time", False)
        if packet_capture_path(source, options):
            feed = PacketReplayFeed(address.name, open_pipe(address, stack), settings, self._stop, start_of(options))
            feed.in_real_time, feed.deliver = in_real_time, lambda events: deliver(events, None, settings, options)
            return feed

        def scan(recording: Recording, collator: Collator, pace: Pace) -> Iterable[Item]:
            return deliver(self._shown(scan_samples(recording, settings, collator, pace)), recording, settings, options)

        return ReplayFeed(recording_of(source, options), scan, settings, self._stop, in_real_time=in_real_time)

    def _shown(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            if not isinstance(item, Event):
                self._station.publish(item)
            yield item

    def _publish(self, item: Item) -> None:
        if isinstance(item, SummaryEvent):
            self._report_health(is_last=True)
        if not isinstance(item, BurstEvent):
            self._station.publish(item)
        if isinstance(item, Event):
            self._pass_on(item, may_wait=self.has_an_end or isinstance(item, SummaryEvent))

    def _pass_on(self, event: Event | None, *, may_wait: bool) -> None:
        while not self._is_abandoned:
            try:
                return self._events.put(event, may_wait, _POLL_S)
            except queue.Full:
                if not may_wait:
                    self._unread_count += 1
                    break
        return None

    def _run(self, feed: Feed, changed: threading.Event) -> None:
        try:
            feed.run(self._collator, self._publish)
        except BaseException as error:
            self._failures.append(error)
            self._stop.set()
        finally:
            self._ended.add(feed)
            changed.set()

    def _supervise(self) -> None:
        began_s, changed = time.monotonic(), threading.Event()
        health_due_s = began_s + _POLL_S
        for feed in self._feeds:
            threading.Thread(target=self._run, args=(feed, changed), name="skysift-feed", daemon=True).start()
        try:
            while len(self._ended) < len(self._feeds):
                changed.wait(_POLL_S)
                changed.clear()
                if time.monotonic() - began_s >= self._duration_s or self._stop.is_set():
                    self._stop.set()
                    for feed in self._feeds:
                        feed.wake()
                elif time.monotonic() >= health_due_s and len(self._ended) < len(self._feeds):
                    health_due_s = max(health_due_s + _HEALTH_EVERY_S, time.monotonic())
                    self._report_health(is_last=False)
                self._follow_site()
            if not (self._failures or self._feeds[0].sums_up):
                self._sum_up(time.monotonic() - began_s)
        except BaseException as error:
            self._failures.append(error)
            self._stop.set()
        finally:
            self._pass_on(None, may_wait=True)

    def _report_health(self, *, is_last: bool) -> None:
        for feed in self._feeds:
            if (health := feed.health()) is None:
                continue
            if feed in self._ended and not is_last:
                health = replace(health, state="lost", detail="Its input has ended")
            unread = [f"{count_of(self._unread_count, 'event')} left out of an output that was not being read"]
            warnings = (*health.warnings, *(unread if self._unread_count else ()))
            health = replace(health, unwatched_hz=self._unwatched, warnings=warnings)
            self._station.publish(health)
            if self._is_worth_telling(health, is_last):
                self._told[health.source] = health.state
                self._pass_on(health, may_wait=False)

    def _is_worth_telling(self, health: HealthEvent, is_last: bool) -> bool:
        """A pipe or a file gives the events of a scan, and health only when something is wrong, or is right again."""
        if not self.has_an_end or self._options.get("every_health"):
            return True
        return health.state != self._told.get(health.source, "ok") and (is_last or not self.is_replay)

    def _follow_site(self) -> None:
        try:
            if not (self._follower and (site := self._follower.poll())):
                return
        except SkysiftError as error:
            self._station.site_is_broken(str(error))
            notice = f"{error}. The last good site stays in force"
        else:
            self._collator.tracker.site = site
            self._station.set_site(site)
            notice = "The site file was read again"
        if on_notice := self._options.get("on_notice"):
            on_notice(notice)

    def _sum_up(self, elapsed_s: float) -> None:
        extents = [feed.extent() for feed in self._feeds]
        of_samples = [extent for extent in extents if "sample_count" in extent]
        whole: dict[str, Any] = dict(of_samples[0]) if len(of_samples) == 1 else {}
        whole["skipped"] = tuple(line for extent in extents for line in extent.get("skipped", ()))
        if of_samples:
            whole["sample_count"] = sum(extent["sample_count"] for extent in of_samples)
            whole["samples_per_s"] = whole["sample_count"] / elapsed_s
        clock = replace(self._feeds[0].clock, source=" and ".join(address.name for address in self._addresses))
        for event in self._collator.finish(clock, elapsed_s=elapsed_s, **whole):
            self._publish(event)


def _refuse_mixtures(addresses: Sequence[Address], options: WatchOptions) -> None:
    kinds, names = {address.kind for address in addresses}, [address.name for address in addresses]
    if not addresses:
        raise SkysiftError("there is nothing to watch; name a source such as hackrf or demo")
    if len(addresses) > 1 and kinds & {"file", "sensors"}:
        raise SkysiftError("a file or a broker is watched alone; `skysift scan` takes several files")
    if "demo" in kinds and len(kinds) > 1:
        raise SkysiftError("the demo is an exercise, so it cannot share a watch with a real source")
    if len(set(names)) < len(names):
        raise SkysiftError("a source is named twice; tell two radios apart like hackrf,serial=1234")
    if kinds != {"file"} and (options.get("annotate") or options.get("report") or options.get("real_time")):
        raise SkysiftError("--annotate, --report and --real-time need a file; `skysift record` makes one")
    if options.get("start_time") and not (kinds <= {"file", "pipe", "zeromq"}):
        raise SkysiftError("a radio keeps the system's time; leave out --start-time")
