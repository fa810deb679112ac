"""A finished scan's tracks and alerts, as a person wants them told."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, get_args

from skysift.core.bursts import Kind
from skysift.core.events import WITHDRAWALS, AlertEvent, Event, SummaryEvent, TrackEvent


def zones_of(alert: AlertEvent) -> tuple[str, ...]:
    """List the zones that an alert is inside. One that an earlier release stored names only the innermost."""
    return alert.zones or ((alert.zone,) if alert.zone and alert.proximity == "inside" else ())


@dataclass
class Story:
    """What one alert went through."""

    raised: AlertEvent
    worst: AlertEvent
    """Its latest event, unless an earlier one was worse, and in a zone or before it was cleared."""
    visits: dict[tuple[str, str | None], AlertEvent] = field(default_factory=dict)
    """The first event at each zone, by zone and proximity."""
    tracks: dict[str, None] = field(default_factory=dict)
    cleared: AlertEvent | None = None
    """None while it stands."""
    last_return: AlertEvent | None = None
    return_count: int = 0

    def add(self, alert: AlertEvent) -> None:
        """Take its next event, other than a clearing."""
        if self.cleared:
            self.cleared, self.last_return, self.return_count = None, alert, self.return_count + 1
        if not ((self.worst.zone or self.return_count) and self.worst.rank > alert.rank):
            self.worst = alert
        if alert.zone:
            self.visits.setdefault((alert.zone, alert.proximity), alert)
        self.tracks[alert.track] = None


class Findings:
    """Collects a scan's ended tracks and its alerts, and ranks them."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self._tracks: list[TrackEvent] = []
        self.stories: dict[str, Story] = {}
        self.is_of_packets = False
        self._burst_count: int | None = None
        for event in events:
            self.add(event)

    def add(self, event: Event) -> None:
        """Take the scan's next event."""
        match event:
            case TrackEvent(state="ended", merged_into=None):
                self._tracks.append(event)
            case AlertEvent(state="cleared"):
                # A withdrawal takes back only what followed the last raising.
                if (story := self.stories.get(event.id)) and (story.return_count or event.reason not in WITHDRAWALS):
                    story.cleared = event
                else:
                    self.stories.pop(event.id, None)
            case AlertEvent():
                self.stories.setdefault(event.id, Story(event, event)).add(event)
            case SummaryEvent():
                self.is_of_packets = event.packet_count is not None
                self._burst_count = event.burst_count

    @property
    def alerts(self) -> list[AlertEvent]:
        """Each alert at its worst, the most severe first, and of equals those that have a position."""
        worst = (story.worst for story in self.stories.values())
        return sorted(worst, key=lambda alert: (-alert.rank, alert.latitude is None))

    @property
    def alerts_by_track(self) -> dict[str, AlertEvent]:
        """Each alerting track's alert, in the alerts' order. One that was raised again has a track for each time."""
        found: dict[str, AlertEvent] = {}
        for alert in self.alerts:
            for track_id in self.stories[alert.id].tracks:
                found.setdefault(track_id, alert)
        return found

    @property
    def tracks(self) -> list[TrackEvent]:
        """The tracks, in the order of their alerts, and then by kind."""
        alerting = {track: place for place, track in enumerate(self.alerts_by_track)}
        return sorted(
            self._tracks,
            key=lambda track: (alerting.get(track.id, len(alerting)), get_args(Kind).index(track.kind), track.start_s),
        )

    @property
    def was_searched(self) -> bool:
        """Whether drones were looked for. Locating a band makes tracks of whatever is there, and finds no bursts."""
        return not (self._burst_count == 0 and {track.kind for track in self._tracks} == {"unknown"})

    @property
    def mood(self) -> Literal["alerting", "doubtful", "calm", "neutral"]:
        """How alarming the scan is as a whole."""
        if not self.was_searched:
            return "neutral"
        if any(alert.is_urgent for alert in self.alerts):
            return "alerting"
        return "doubtful" if any(alert.rank for alert in self.alerts) else "calm"
