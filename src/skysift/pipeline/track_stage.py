"""One picture of the airspace, from all that is heard."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from skysift.airspace.aircraft import Sighting
from skysift.airspace.tracker import Tracker
from skysift.core.bursts import Burst
from skysift.core.events import AlertEvent, Clock, Event, SummaryEvent
from skysift.emitters.ageing import Listening
from skysift.emitters.grouping import Grouper
from skysift.site.site import Site

_NO_BAND = (0.0, 0.0)


class TrackStage:
    """Several sources may share one. Hold `lock` from a call until its last event has been passed on."""

    def __init__(self, site: Site | None, id_suffix: str = "", standing: Iterable[AlertEvent] = ()) -> None:
        self.lock = threading.Lock()
        self.tracker = Tracker(site, id_suffix, standing)
        self.now_s = 0.0
        self._grouper = Grouper(0.0)
        self._bursts_by_link: Counter[str] = Counter()

    def add_bursts(self, bursts: list[Burst], listening: Listening, rate_hz: float, clock: Clock) -> Iterator[Event]:
        self.now_s = max(self.now_s, listening.end_s)
        self._bursts_by_link.update(burst.link for burst in bursts)
        self._grouper.listen(listening, rate_hz)
        heard, lost = self._grouper.add(bursts), self._grouper.drop_silent(self.now_s)
        return self.tracker.update(bursts, heard, lost, clock, self.now_s, listening)

    def add_packets(self, sightings: list[Sighting], start_s: float, end_s: float, clock: Clock) -> Iterator[Event]:
        self.now_s = max(self.now_s, end_s)
        self._bursts_by_link.update(sighting.link for sighting in sightings)
        return self.tracker.update_from_packets(sightings, clock, self.now_s, Listening(start_s, end_s, _NO_BAND))

    def finish(self, clock: Clock, **extent: Any) -> Iterator[Event]:
        """End every track, and sum up. `extent` is the summary's fields that describe the source."""
        tracker = self.tracker
        yield from tracker.finish(clock, self.now_s)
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
