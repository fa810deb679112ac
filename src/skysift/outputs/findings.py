"""A finished scan's tracks and alerts, as a person wants them told."""

from collections.abc import Iterable
from typing import Literal, get_args

from skysift.core.bursts import Kind
from skysift.core.events import WITHDRAWALS, AlertEvent, Event, SummaryEvent, TrackEvent


class Findings:
    def __init__(self, events: Iterable[Event] = ()) -> None:
        self._tracks: list[TrackEvent] = []
        self._alerts: dict[str, AlertEvent] = {}
        self.raisings: dict[str, AlertEvent] = {}
        self.clearings: dict[str, AlertEvent] = {}
        self.is_of_packets = False
        for event in events:
            self.add(event)

    def add(self, event: Event) -> None:
        match event:
            case TrackEvent(state="ended", merged_into=None):
                self._tracks.append(event)
            case AlertEvent(state="cleared") if event.reason in WITHDRAWALS:
                del self._alerts[event.id], self.raisings[event.id]
            case AlertEvent(state="cleared"):
                self.clearings[event.id] = event
            case AlertEvent():
                self.raisings.setdefault(event.id, event)
                # A flight through a zone is told as that, though it ended outside.
                earlier = self._alerts.get(event.id)
                if not (earlier and earlier.zone and earlier.rank > event.rank):
                    self._alerts[event.id] = event
            case SummaryEvent():
                self.is_of_packets = event.packet_count is not None

    @property
    def alerts(self) -> list[AlertEvent]:
        """The most severe first, and of equals, those that say where."""
        return sorted(self._alerts.values(), key=lambda alert: (-alert.rank, alert.latitude is None))

    @property
    def tracks(self) -> list[TrackEvent]:
        """In the order of their alerts, and then by kind."""
        alerting = {track: place for place, track in enumerate(dict.fromkeys(alert.track for alert in self.alerts))}
        return sorted(
            self._tracks,
            key=lambda track: (alerting.get(track.id, len(alerting)), get_args(Kind).index(track.kind), track.start_s),
        )

    @property
    def mood(self) -> Literal["alerting", "doubtful", "calm"]:
        if any(alert.is_urgent for alert in self._alerts.values()):
            return "alerting"
        return "doubtful" if any(alert.rank for alert in self._alerts.values()) else "calm"
