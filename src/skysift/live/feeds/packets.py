"""A packet capture that is still being made, whose broadcasts cannot wait for the next packet."""

import io
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

from skysift.airspace.aircraft import Sighting
from skysift.airspace.aircraft_table import LOST_AFTER_S
from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.events import Condition, Event, HealthEvent
from skysift.core.identity import Broadcast
from skysift.live.feeds.samples import Feed, Publish
from skysift.live.radios.background import Presence
from skysift.live.radios.reader import Epoch
from skysift.live.radios.throughput import STALLED_AFTER_S
from skysift.pipeline.packets import PacketScanner, is_set
from skysift.pipeline.settings import Options
from skysift.pipeline.track_stage import TrackStage
from skysift.sources.captures.packets import PacketCapture
from skysift.sources.captures.pcap import MAGICS
from skysift.sources.radios.streams import Pipe
from skysift.sources.sample_types import FORMATS

_TICK_S = 0.05
_PAUSED_S = 0.25
_LIVE_WITHIN_S = 10.0
_LONGEST_SILENCE_S = 60.0  # wherever people are, something sends more often


def starts_a_capture(pipe: Pipe) -> bool:
    """Give False while a pipe's first bytes have yet to come. Raise `SkysiftError` if they are no packet capture's."""
    if (head := pipe.peek(4, _TICK_S)) == b"":
        raise SkysiftError("it is empty; check the program that feeds it")
    if head and head not in MAGICS:
        raise SkysiftError(f"it is no packet capture; for samples, give --rate and --format {'|'.join(FORMATS)}")
    return head is not None


class _Stream(io.RawIOBase):
    """A pipe as a file, which calls `tick` with how long it has waited, whether or not packets come."""

    def __init__(self, pipe: Pipe, stop: threading.Event, on_read: Callable[[], None]) -> None:
        self.tick: Callable[[float], None] = lambda _: None
        self._pipe, self._stop, self._on_read = pipe, stop, on_read
        self._unread, self._has_begun = io.BytesIO(), pipe.is_file
        self._ticked_s = time.monotonic()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._on_read()
        asked_s = time.monotonic()
        while not self._stop.is_set():
            if size := self._unread.readinto(buffer):
                return size
            if time.monotonic() - self._ticked_s >= _TICK_S:
                self._ticked_s = time.monotonic()
                self.tick(self._ticked_s - asked_s)
            self._has_begun = self._has_begun or starts_a_capture(self._pipe)
            if (piece := self._pipe.read_some(_TICK_S) if self._has_begun else None) == b"":
                return 0
            self._unread = io.BytesIO(piece or b"")
        raise EOFError


class PacketCounts(NamedTuple):
    """How many packets have come so far."""

    all: int = 0
    readable: int = 0
    """Those in which a broadcast would have been found."""
    neighbours: int = 0
    """The readable ones that held none."""


class PacketWatchdog:
    """Judges a card or a sniffer by the counts of its packets, which it is given once a second."""

    def __init__(self, now_s: float) -> None:
        self._counts, self._came_s, self._neighbours = PacketCounts(), now_s, Presence()

    def condition(self, counts: PacketCounts, now_s: float) -> tuple[Condition, str]:
        """Give the receiver's state, and a sentence on it."""
        before, self._counts = self._counts, counts
        if counts.readable > before.readable:
            self._came_s = now_s
        self._neighbours.add_second(counts.neighbours > before.neighbours)
        silent_s = now_s - self._came_s
        if counts.all and not counts.readable and silent_s > STALLED_AFTER_S:
            return "silent", "None of its packets is a sound 802.11 or Bluetooth LE frame; check for monitor mode"
        if silent_s > _LONGEST_SILENCE_S:
            return "stalled", f"It has sent no readable packets for {silent_s:.0f} s"
        if missing_s := self._neighbours.missing_s:
            return "silent", f"For {missing_s:,} s it has not heard the neighbours that it always heard; check the card"
        if not counts.readable:
            return "starting", "Waiting for packets"
        return "ok", f"Listening; {counts.all:,} packets so far"


class PacketFeed(Feed):
    """Alone, it keeps the capture's time, as a scan does. Beside radios it takes theirs, which is given by `epoch`."""

    def __init__(
        self,
        name: str,
        pipe: Pipe,
        options: Options,
        stop: threading.Event,
        start_utc: datetime | None = None,
        epoch: Epoch | None = None,
    ) -> None:
        super().__init__(name, options)
        self.sums_up = epoch is None
        self._name, self._stop, self._start_utc, self._epoch = name, stop, start_utc, epoch or Epoch()
        self._stream = _Stream(pipe, stop, self._take_counts)
        self._capture = PacketCapture(io.BufferedReader(self._stream), options.makers)
        self._counts, self._watchdog = PacketCounts(), PacketWatchdog(time.monotonic())

    def _take_counts(self) -> None:
        """Between two packets, when they agree with each other."""
        capture, readable_count = self._capture, self._capture.readable_count
        self._counts = PacketCounts(capture.packet_count, readable_count, readable_count - capture.drone_packet_count)
        if self.sums_up:
            self.is_ahead |= capture.timeline.now_s - (time.monotonic() - self._began_s) > _LIVE_WITHIN_S

    def run(self, track_stage: TrackStage, publish: Publish) -> None:
        if self.sums_up:
            scanner = PacketScanner(self._name, self._options, self._start_utc, self._capture, track_stage)
            self._stream.tick = partial(self._catch_up, scanner, publish)
            for event in scanner.run(self._broadcasts()):
                publish(event)
        else:
            self._join(track_stage, publish)

    def _broadcasts(self) -> Iterator[Broadcast]:
        with blamed_on(self._name):
            yield from takewhile(lambda _: not self._stop.is_set(), self._capture.broadcasts())

    def _catch_up(self, scanner: PacketScanner, publish: Publish, waited_s: float) -> None:
        """Hand over what waits, and let time pass. An old capture that is merely being piped is left to run."""
        clock_s = self._capture.latest_s
        is_live = clock_s is None or not is_set(clock_s) or abs(time.time() - clock_s - waited_s) < _LIVE_WITHIN_S
        if waited_s > _PAUSED_S or (clock_s and is_set(clock_s) and is_live):
            to_s = scanner.now_s + _TICK_S
            if clock_s:
                # A sniffer may hold packets back, so a silence is believed only once it would have ended every track.
                to_s = scanner.latest_s() + (waited_s if is_live and waited_s > LOST_AFTER_S else 0)
            for event in scanner.advance(to_s):
                publish(event)
            for event in scanner.hand_over([]):
                publish(event)

    def _join(self, track_stage: TrackStage, publish: Publish) -> None:
        waiting: list[Broadcast] = []
        end_s = self._epoch.seconds(time.monotonic())

        def hand_over(_: float) -> None:
            nonlocal end_s
            start_s, end_s, now_utc = end_s, self._epoch.seconds(time.monotonic()), datetime.now(UTC)
            self.clock = replace(self.clock, zero_utc=now_utc - timedelta(seconds=end_s))
            sightings = [Sighting.of_packet(one, end_s, now_utc) for one in waiting]
            waiting.clear()
            with track_stage.lock:
                for event in track_stage.add_packets(sightings, start_s, end_s, self.clock):
                    publish(event)

        self._stream.tick = hand_over
        for broadcast in self._broadcasts():
            waiting.append(broadcast)
        hand_over(0)

    def extent(self) -> dict[str, Any]:
        return {"skipped": self._capture.skipped}

    def health(self) -> HealthEvent:
        return self._health(*self._watchdog.condition(self._counts, time.monotonic()))


class PacketReplayFeed(PacketFeed):
    """A finished capture. Pauses in reading it mean nothing."""

    in_real_time = False
    deliver: Callable[[Iterable[Event]], Iterable[Event]] = iter
    """What its events pass through."""

    def run(self, track_stage: TrackStage, publish: Publish) -> None:
        self._capture.is_finished = True
        scanner = PacketScanner(self._name, self._options, self._start_utc, self._capture, track_stage)
        began_s = time.monotonic()
        if self.in_real_time:
            scanner.wait_until = lambda time_s: self._stop.wait(began_s + time_s - time.monotonic())
        for event in self.deliver(scanner.run(self._broadcasts())):
            publish(event)

    def health(self) -> HealthEvent:
        return self._health("ok", "Replaying")
