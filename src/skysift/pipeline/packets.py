"""From a packet capture to its events."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from math import inf
from pathlib import Path

from skysift.airspace.aircraft import Sighting
from skysift.airspace.roster import LOST_AFTER_S
from skysift.core.events import Clock, Event
from skysift.core.identity import Broadcast
from skysift.pipeline.collator import Collator
from skysift.pipeline.terms import Options
from skysift.sources.packets import PacketCapture

_BATCH_S = 0.1  # long enough for a flood to show before its first members raise alerts
_MOST_IN_A_BATCH = 1024
_TICK_S = 1.0
_DISORDER_S = 2.0
_CLOCK_SET_S = 1e9  # a sniffer with no clock counts from 1970, and this is 2001


def is_set(clock_s: float) -> bool:
    return clock_s > _CLOCK_SET_S


class PacketScanner:
    """Hands broadcasts to the tracker in batches, on a clock that only runs forward."""

    def __init__(
        self,
        name: Path | str,
        options: Options,
        start_utc: datetime | None,
        capture: PacketCapture | None = None,
        collator: Collator | None = None,
    ) -> None:
        """With no `capture`, it reads the file of that name."""
        self._capture, self._start_utc = capture or PacketCapture(Path(name), options.makers), start_utc
        self._collator = collator or Collator(options.site)
        self._clock = Clock(options.sensor_id, str(name), start_utc, options.exercise)
        self.now_s = 0.0
        self.wait_until: Callable[[float], object] = lambda _: None
        """Called with the time of what comes next, so that a replay can keep pace."""
        self._zero_s: float | None = None
        """Time 0, by the capture's own clock."""
        self._first_s, self._is_dated = 0.0, False
        self._batch: list[Sighting] = []

    def run(self, broadcasts: Iterable[Broadcast] | None = None) -> Iterator[Event]:
        """`broadcasts` are the capture's, if not all are wanted."""
        began_s, capture = time.perf_counter(), self._capture
        for broadcast in broadcasts or capture.broadcasts():
            clock_s, batch = broadcast.clock_s, self._batch
            time_s = self.now_s if clock_s is None else self.seconds(clock_s)
            if clock_s is not None and (time_s < self.now_s - _DISORDER_S or is_set(clock_s) != self._is_dated):
                # Captures joined end to end, or a clock that was set: what follows is another scene.
                yield from self.advance(self.now_s + (LOST_AFTER_S + _TICK_S) * bool(batch or self.now_s))
                self._set_zero(clock_s, time_s := self.now_s)
            if not (batch and clock_s and time_s - batch[0].time_s < _BATCH_S and len(batch) < _MOST_IN_A_BATCH):
                yield from self.advance(time_s)
            self.now_s = max(self.now_s, time_s)
            self._batch.append(Sighting.of_packet(broadcast, time_s, self._clock.time_utc(time_s)))
        yield from self.advance(self.latest_s())
        yield from self._collator.finish(
            self._clock,
            packet_count=capture.packet_count,
            elapsed_s=time.perf_counter() - began_s,
            skipped=capture.skipped,
        )

    def latest_s(self) -> float:
        """The time of the latest packet, a drone's or not."""
        if (clock_s := self._capture.latest_s) is None:
            return self.now_s
        time_s = self.seconds(clock_s)
        return time_s if is_set(clock_s) == self._is_dated else self.now_s

    def seconds(self, clock_s: float) -> float:
        if self._zero_s is None and self._capture.first_s is not None:
            self._first_s = self._capture.first_s
            self._set_zero(self._first_s, 0.0)
        assert self._zero_s is not None
        return round(clock_s - self._zero_s, 6)

    def _set_zero(self, clock_s: float, time_s: float) -> None:
        self._zero_s, self._is_dated = clock_s - time_s, is_set(clock_s)
        first_s, zero_utc = self._first_s, None
        if self._start_utc:
            # A later scene keeps its distance from the first, unless the clock was set between them.
            apart_s = self._zero_s - first_s if is_set(first_s) == self._is_dated else 0
            zero_utc = replace(self._clock, zero_utc=self._start_utc).time_utc(apart_s)
        elif self._is_dated:
            zero_utc = datetime.fromtimestamp(clock_s, UTC) - timedelta(seconds=time_s)
        self._clock = replace(self._clock, zero_utc=zero_utc)

    def advance(self, to_s: float) -> Iterator[Event]:
        """Hand over the batch, then let the silence after it pass, so that tracks end when they would have."""
        batch, self._batch = self._batch, []
        if batch:
            yield from self.hand_over(batch)
        for _ in range(int(min(to_s - self.now_s, LOST_AFTER_S + _TICK_S) / _TICK_S)):
            self.now_s += _TICK_S
            yield from self.hand_over([])
        self.now_s = self._collator.now_s = max(self.now_s, to_s)
        self.wait_until(self.now_s)

    def hand_over(self, sightings: list[Sighting]) -> Iterator[Event]:
        self.wait_until(self.now_s)
        return self._collator.add_packets(sightings, -inf, self.now_s, self._clock)
