"""Other sensors as a source."""

import threading
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from skysift.airspace.marks import Marks
from skysift.core.events import WITHDRAWALS, AlertEvent, SummaryEvent, TrackEvent
from skysift.live.feeds.samples import Feed, Publish
from skysift.locate.calibration import Calibration
from skysift.outputs.live_state import put_newest
from skysift.pipeline.settings import Options
from skysift.pipeline.track_stage import TrackStage

_MOST_REMEMBERED = 10_000


class SensorsFeed(Feed):
    """The merged picture of other sensors. Their events are tracked already, and bring their own health."""

    sums_up = True

    def __init__(self, url: str | None, options: Options, stop: threading.Event, calibration: Calibration) -> None:
        """With no URL, the sensors are the demo's."""
        super().__init__("mqtt" if url else "demo", options)  # the URL may hold a password
        self.standing: list[AlertEvent] = []
        self.marks = Marks()
        self._url, self._stop, self._calibration = url, stop, calibration

    def run(self, track_stage: TrackStage, publish: Publish) -> None:
        from skysift.live.network.subscription import Broker, MqttBroker, merged_events

        alert_count = track_count = drone_count = 0
        counted: dict[str, None] = {}
        if self._url:
            broker: Broker = MqttBroker(self._url, self._options.sensor_id)
        else:
            from skysift.live.locating.demo import DemoSensors

            broker = DemoSensors(track_stage.tracker.site)
        events = merged_events(
            broker, self._stop, self.standing, lambda: track_stage.tracker.site, self.marks, self._calibration
        )
        for event in events:
            match event:
                case TrackEvent(state="new"):
                    track_count, drone_count = track_count + 1, drone_count + (event.kind == "drone")
                case AlertEvent(state="cleared") if event.id in counted and event.reason in WITHDRAWALS:
                    del counted[event.id]
                    alert_count -= 1
                # One that an earlier run raised comes as an update, and counts too. One that returns counts once.
                case AlertEvent(state="raised" | "updated"):
                    alert_count += event.id not in counted
                    put_newest(counted, event.id, None, _MOST_REMEMBERED)
            publish(event)
        elapsed_s = time.monotonic() - self._began_s
        stamp = replace(self.clock, zero_utc=datetime.now(UTC) - timedelta(seconds=elapsed_s)).stamp(elapsed_s)
        publish(
            SummaryEvent(
                **stamp,
                identity_count=0,
                track_count=track_count,
                drone_count=drone_count,
                alert_count=alert_count,
                duration_s=elapsed_s,
                burst_count=0,
                bursts_by_link={},
                elapsed_s=elapsed_s,
                skipped=(),
            )
        )

    def health(self) -> None:
        return None
