"""`watch`: sources in, events out, until it is stopped."""

import os
import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self, Unpack

from skysift.airspace.incidents import cleared
from skysift.api import settings_of
from skysift.core.bands import Band
from skysift.core.errors import SkysiftError
from skysift.core.events import AlertEvent, Clock, Event
from skysift.live.addresses import LiveSource, SourceAddress, address_of, parse_duration
from skysift.live.event_queue import EventQueue, relayed
from skysift.live.feeds.opening import Feeding
from skysift.live.feeds.samples import Feed
from skysift.live.feeds.sensors import SensorsFeed
from skysift.live.locating.service import LocatingService
from skysift.live.options import WatchOptions, refuse_mixtures
from skysift.live.site_follower import SiteFollower
from skysift.live.station import DEFAULT_PAGE, Station
from skysift.live.supervisor import Supervisor
from skysift.locate.calibration import Calibration
from skysift.pipeline.settings import Options
from skysift.pipeline.track_stage import TrackStage

__all__ = ["Watch", "WatchOptions", "watch"]

_LONGEST_INCIDENT = timedelta(hours=1)  # no battery lasts longer
_ID_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"


def watch(*sources: LiveSource, **options: Unpack[WatchOptions]) -> "Watch":
    """Stand guard on radios, streams or other sensors, or replay a file. Iterate over the result for its events.

    >>> import skysift
    >>> with skysift.watch("demo", page=False) as guard:
    ...     next(event.reason for event in guard if event.event == "alert" and event.serial)
    'not authorised'
    """
    if unknown := options.keys() - WatchOptions.__optional_keys__:
        raise TypeError(f"unexpected option {min(unknown)!r}; use {', '.join(WatchOptions.__annotations__)}")
    return Watch([address_of(source) for source in sources], options)


class Watch:
    """Entering it, or iterating over it, opens the sources and raises `SkysiftError` if one cannot be used.

    The work is done on threads, so the store, the outputs and the page never wait for whoever reads the events.
    """

    def __init__(self, addresses: Sequence[SourceAddress], options: WatchOptions) -> None:
        refuse_mixtures(addresses, options)
        self._addresses, self._options = addresses, options
        self._kinds = {address.kind for address in addresses}
        self.is_replay = self._kinds == {"file"} or (addresses[0].target == "-" and Path("/dev/stdin").is_file())
        self.has_an_end = self._kinds <= {"file", "pipe"}
        self.is_exercise = self.is_replay or "demo" in self._kinds or options.get("exercise", False)
        self.page_url: str | None = None
        self._duration_s = parse_duration(options.get("duration_s"))
        self._stop, self._stack, self._event_queue = threading.Event(), ExitStack(), EventQueue()
        self._thread: threading.Thread | None = None

    def stop(self) -> None:
        """From any thread or a signal handler. The events go on to the summary."""
        self._stop.set()

    def __enter__(self) -> Self:
        if self._thread is None:
            with ExitStack() as stack, ExitStack() as radio_closers:
                self._supervisor = self._open(stack, radio_closers)
                self._stack = stack.pop_all()
                radio_closers.pop_all()  # once a radio's thread runs, only that may close it
            self._thread = threading.Thread(target=self._supervisor.supervise, name="skysift-watch", daemon=True)
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._event_queue.is_abandoned = True
        self._stop.set()
        with self._stack:
            if self._thread:
                self._thread.join()

    def __iter__(self) -> Iterator[Event]:
        with self:
            yield from self._event_queue
        if self._supervisor.failures:
            raise self._supervisor.failures[0]

    def _open(self, stack: ExitStack, radio_closers: ExitStack) -> Supervisor:
        options, first = self._options, self._addresses[0]
        self._notify = stack.enter_context(relayed(options.get("on_notice")))
        if "demo" in self._kinds and options.get("site") is None:
            from skysift.simulate.scenes import AIRPORT_SITE

            options = options | {"site": AIRPORT_SITE}
        self._follower = SiteFollower(path) if isinstance(path := options.get("site"), str | os.PathLike) else None
        settings = replace(settings_of(options), watching=True, exercise=self.is_exercise)
        locating = LocatingService(options.get("state_folder"), is_exercise=self.is_exercise, on_notice=self._notify)
        self._locating = stack.enter_context(closing(locating))
        feeding, unwatched = Feeding(options, settings, self._stop, stack, locating), tuple[Band, ...]()
        if first.kind == "sensors" or options.get("locate"):
            url = str(first.target) if first.kind == "sensors" else None
            feeds: list[Feed] = [SensorsFeed(url, settings, self._stop, locating.calibration if url else Calibration())]
        elif first.kind == "file":
            feeds = [feeding.replay(first, lambda item: self._station.publish(item))]
        else:
            feeds, unwatched = feeding.live(self._addresses, radio_closers, warms_up=not self.is_replay)
        station = self._station = stack.enter_context(self._new_station(settings))
        self.page_url = station.page_url
        id_suffix = "-" + "".join(secrets.choice(_ID_LETTERS) for _ in range(8))
        track_stage = TrackStage(settings.site, id_suffix, self._standing_alerts(feeds[0]), station.marks)
        track_stage.tracker.on_refresh = station.live_state.refresh
        return Supervisor(
            source=" and ".join(address.name for address in self._addresses),
            feeds=feeds,
            unwatched=unwatched,
            track_stage=track_stage,
            station=station,
            event_queue=self._event_queue,
            stop=self._stop,
            duration_s=self._duration_s,
            is_replay=self.is_replay,
            tells_all_health=not self.has_an_end or options.get("every_health", False),
            on_poll=self._poll,
        )

    def _new_station(self, settings: Options) -> Station:
        options = self._options
        if (page := options.get("page")) is None:
            page = not self.is_replay
        return Station(
            settings.site,
            sensor_id=settings.sensor_id,
            state_folder=options.get("state_folder"),
            page=DEFAULT_PAGE if page is True else page or None,
            token=options.get("token"),
            exercise=self.is_exercise,
            send=options.get("send", False),
            on_notice=self._notify,
        )

    def _standing_alerts(self, feed: Feed) -> list[AlertEvent]:
        """Those of the last run that may still be going on. The rest are cleared."""
        if isinstance(feed, SensorsFeed):
            feed.standing, feed.marks = self._station.open_alerts, self._station.marks
            return []
        now_utc, recent = datetime.now(UTC), []
        for alert in self._station.open_alerts:
            if not self.is_replay and alert.time_utc and now_utc - alert.time_utc < _LONGEST_INCIDENT:
                recent.append(alert)
            else:
                clock = Clock(alert.sensor_id, alert.source, now_utc, alert.exercise)
                self._station.publish(cleared(alert, "no longer heard", clock, 0.0))
        return recent

    def _poll(self) -> None:
        self._follow_site()
        self._locating.poll(self._station.live_state, sends=self._options.get("send", False) or not self.is_exercise)

    def _follow_site(self) -> None:
        try:
            if not (self._follower and (site := self._follower.poll(self._station.live_state.site))):
                return
        except SkysiftError as error:
            self._station.site_is_broken(str(error))
            notice = f"{error}. The last good site stays in force"
        else:
            self._supervisor.track_stage.tracker.site = site
            self._station.set_site(site)
            notice = f"The site file was read again: {site.contents}"
        self._notify(notice)
