"""From a packet capture to its events."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from math import inf
from pathlib import Path

from skysift.airspace.aircraft import Sighting
from skysift.airspace.aircraft_table import LONGEST_HOLD_S
from skysift.core.events import Clock, Event
from skysift.core.identity import Broadcast
from skysift.pipeline.settings import Options
from skysift.pipeline.track_stage import TrackStage
from skysift.sources.captures.clocks import Dating, is_set
from skysift.sources.captures.packets import PacketCapture

__all__ = ["PacketScanner", "is_set"]

_BATCH_S = 0.1  # long enough for a flood to show before its first members raise alerts
_MOST_IN_A_BATCH = 1024
_TICK_S = 1.0


class PacketScanner:
    """Hands broadcasts to the tracker in batches, on a clock that only runs forward."""

    def __init__(
        self,
        name: Path | str,
        options: Options,
        start_utc: datetime | None,
        capture: PacketCapture | None = None,
        track_stage: TrackStage | None = None,
    ) -> None:
        """With no `capture`, it reads the file of that name."""
        self._capture, self._start_utc = capture or PacketCapture(Path(name), options.makers), start_utc
        self._track_stage = track_stage or TrackStage(options.site)
        self._clock = Clock(options.sensor_id, str(name), start_utc, options.exercise)
        self.now_s = 0.0
        self.wait_until: Callable[[float], object] = lambda _: None
        """Called with the time of what comes next, so that a replay can keep pace."""
        self._timeline, self._dating = self._capture.timeline, self._capture.timeline.dating
        self._batch: list[Sighting] = []

    def run(self, broadcasts: Iterable[Broadcast] | None = None) -> Iterator[Event]:
        """`broadcasts` are the capture's, if not all are wanted."""
        began_s, capture, timeline = time.perf_counter(), self._capture, self._timeline
        batch_began_s = self.now_s
        for broadcast in broadcasts or capture.broadcasts():
            time_s, batch = broadcast.time_s, self._batch
            fits = batch and timeline.now_s - batch_began_s < _BATCH_S and len(batch) < _MOST_IN_A_BATCH
            if not (fits and broadcast.clock_s and self._dating is timeline.dating):
                yield from self.advance(timeline.now_s)
                batch_began_s = self.now_s
                self._follow_date()
            if timeline.now_s > self.now_s:
                self.now_s = timeline.now_s
            self._batch.append(Sighting.of_packet(broadcast, time_s, self._clock.time_utc(time_s), timeline.step_count))
        yield from self.advance(self.latest_s())
        self._follow_date()
        yield from self._track_stage.finish(
            self._clock,
            packet_count=capture.packet_count,
            elapsed_s=time.perf_counter() - began_s,
            skipped=capture.skipped,
        )

    def latest_s(self) -> float:
        """Give the time of the latest packet, a drone's or not."""
        return self.now_s if self._capture.latest_s is None else self._timeline.latest_s

    def _follow_date(self) -> None:
        if (dating := self._timeline.dating) and dating is not self._dating:
            self._dating, self._clock = dating, replace(self._clock, zero_utc=self._zero_utc(dating))

    def _zero_utc(self, dating: Dating) -> datetime | None:
        if self._start_utc:
            return replace(self._clock, zero_utc=self._start_utc).time_utc(dating.stepped_s)
        return datetime.fromtimestamp(dating.zero_s, UTC) if dating.is_set else None

    def advance(self, to_s: float) -> Iterator[Event]:
        """Hand over the batch, then let the silence after it pass, so that tracks end when they would have."""
        batch, self._batch = self._batch, []
        if batch:
            yield from self.hand_over(batch)
        for _ in range(int(min(to_s - self.now_s, LONGEST_HOLD_S + _TICK_S) / _TICK_S)):
            if self._track_stage.tracker.is_idle:
                break
            self.now_s += _TICK_S
            yield from self.hand_over([])
        self.now_s = self._track_stage.now_s = max(self.now_s, to_s)
        self._timeline.now_s = max(self._timeline.now_s, self.now_s)
        self.wait_until(self.now_s)

    def hand_over(self, sightings: list[Sighting]) -> Iterator[Event]:
        """Give a batch to the tracker."""
        self.wait_until(self.now_s)
        return self._track_stage.add_packets(sightings, -inf, self.now_s, self._clock)
