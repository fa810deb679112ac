"""One picture of the airspace, from all that is heard."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from skysift.airspace.aircraft import Sighting
from skysift.airspace.marks import Marks
from skysift.airspace.tracker import Tracker
from skysift.core.bursts import UNKNOWN, Burst
from skysift.core.events import AlertEvent, Clock, Event, SummaryEvent
from skysift.core.units import count_of
from skysift.emitters.ageing import Listening
from skysift.emitters.emitter import Emitter
from skysift.emitters.grouping import Grouper
from skysift.site.site import Site

_NO_BAND = (0.0, 0.0)


class TrackStage:
    """Groups bursts, and hands them and packets to one tracker.

    Several sources may share one. Hold `lock` from a call until its last event has been passed on.
    """

    def __init__(
        self, site: Site | None, id_suffix: str = "", standing: Iterable[AlertEvent] = (), marks: Marks | None = None
    ) -> None:
        self.lock = threading.Lock()
        self.tracker = Tracker(site, id_suffix, standing, marks)
        self.now_s = 0.0
        self._grouper = Grouper(0.0)
        self._bursts_by_link: Counter[str] = Counter()
        self._emitters_by_burst: dict[Burst, Emitter] | None = None

    def add_bursts(self, bursts: list[Burst], listening: Listening, rate_hz: float, clock: Clock) -> Iterator[Event]:
        """Take the named bursts of one chunk, and give its events."""
        self.now_s = max(self.now_s, listening.end_s)
        self._bursts_by_link.update([one.match.type.name if one.match else UNKNOWN.name for one in bursts])
        self._grouper.listen(listening, rate_hz)
        heard, self._emitters_by_burst = self._grouper.add(bursts), None
        lost = self._grouper.drop_silent(self.now_s)
        return self.tracker.update(bursts, heard, lost, clock, self.now_s, listening)

    def track_of(self, burst: Burst) -> str | None:
        """The id of the track that a burst of the last chunk went to, once that chunk's events have been taken."""
        if self._emitters_by_burst is None:
            self._emitters_by_burst = self._grouper.emitters_by_burst()
        return self.tracker.track_of(burst, self._emitters_by_burst.get(burst))

    def add_packets(self, sightings: list[Sighting], start_s: float, end_s: float, clock: Clock) -> Iterator[Event]:
        """Take a batch of broadcasts, and give its events."""
        self.now_s = max(self.now_s, end_s)
        self._bursts_by_link.update([sighting.link for sighting in sightings])
        return self.tracker.update_from_packets(sightings, clock, self.now_s, Listening(start_s, end_s, _NO_BAND))

    def finish(self, clock: Clock, **extent: Any) -> Iterator[Event]:
        """End every track, and sum up. `extent` is the summary's fields that describe the source."""
        tracker = self.tracker
        yield from tracker.finish(clock, self.now_s)
        if tracker.malformed_count:
            extent["skipped"] += (f"{count_of(tracker.malformed_count, 'Remote ID broadcast')} not parsed in full",)
        yield SummaryEvent(
            **clock.stamp(self.now_s),
            **extent,
            duration_s=self.now_s,
            burst_count=self._bursts_by_link.total(),
            bursts_by_link=dict(self._bursts_by_link.most_common()),
            identity_count=tracker.identity_count,
            track_count=tracker.track_count,
            drone_count=tracker.drone_count,
            alert_count=tracker.alert_count,
        )
