"""A packet capture that is still being made, whose broadcasts cannot wait for the next packet."""

import io
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import takewhile
from typing import Any

from skysift.airspace.aircraft import Sighting
from skysift.airspace.roster import LOST_AFTER_S
from skysift.core.errors import blamed_on
from skysift.core.events import Event, HealthEvent
from skysift.core.identity import Broadcast
from skysift.pipeline.collator import Collator
from skysift.pipeline.feeds import Feed, Publish
from skysift.pipeline.intake import Epoch
from skysift.pipeline.packets import PacketScanner, is_set
from skysift.pipeline.terms import Options
from skysift.sources.packets import PacketCapture
from skysift.sources.streams import Pipe

_TICK_S = 0.05
_PAUSED_S = 0.25
_LIVE_WITHIN_S = 10.0
_STALLED_AFTER_S = 60.0  # wherever people are, something sends more often


class _Stream(io.RawIOBase):
    """A pipe as a file, which calls `tick` with how long it has waited, whether or not packets come."""

    def __init__(self, pipe: Pipe, stop: threading.Event) -> None:
        self.tick: Callable[[float], None] = lambda _: None
        self._pipe, self._stop = pipe, stop
        self._pieces: queue.Queue[bytes] = queue.Queue(4)
        self._unread, self._has_ended = io.BytesIO(), False
        self._ticked_s = self._came_s = time.monotonic()
        threading.Thread(target=self._fill, name="skysift-packets", daemon=True).start()

    @property
    def waited_s(self) -> float:
        return time.monotonic() - self._came_s

    def _fill(self) -> None:
        try:
            for piece in iter(self._pipe.read_some, b""):
                self._pieces.put(piece)
        finally:
            self._pieces.put(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._came_s = time.monotonic()
        while not self._stop.is_set():
            if (size := self._unread.readinto(buffer)) or self._has_ended:
                return size
            if time.monotonic() - self._ticked_s >= _TICK_S:
                self._ticked_s = time.monotonic()
                self.tick(self.waited_s)
            with suppress(queue.Empty):
                piece = self._pieces.get(timeout=_TICK_S)
                self._unread, self._has_ended, self._came_s = io.BytesIO(piece), not piece, time.monotonic()
        raise EOFError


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
        self._stream = _Stream(pipe, stop)
        self._capture = PacketCapture(io.BufferedReader(self._stream), options.makers)

    def run(self, collator: Collator, publish: Publish) -> None:
        if self.sums_up:
            scanner = PacketScanner(self._name, self._options, self._start_utc, self._capture, collator)
            self._stream.tick = partial(self._catch_up, scanner, publish)
            for event in scanner.run(self._broadcasts()):
                publish(event)
        else:
            self._join(collator, publish)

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

    def _join(self, collator: Collator, publish: Publish) -> None:
        waiting: list[Broadcast] = []
        end_s = self._epoch.seconds(time.monotonic())

        def hand_over(_: float) -> None:
            nonlocal end_s
            start_s, end_s, now_utc = end_s, self._epoch.seconds(time.monotonic()), datetime.now(UTC)
            self.clock = replace(self.clock, zero_utc=now_utc - timedelta(seconds=end_s))
            sightings = [Sighting.of_packet(one, end_s, now_utc) for one in waiting]
            waiting.clear()
            with collator.lock:
                for event in collator.add_packets(sightings, start_s, end_s, self.clock):
                    publish(event)

        self._stream.tick = hand_over
        for broadcast in self._broadcasts():
            waiting.append(broadcast)
        hand_over(0)

    def extent(self) -> dict[str, Any]:
        return {"skipped": self._capture.skipped}

    def health(self) -> HealthEvent:
        if (waited_s := self._stream.waited_s) > _STALLED_AFTER_S:
            return self._health("stalled", f"It has sent no packets for {waited_s:.0f} s")
        return self._health("ok", f"Listening; {self._capture.packet_count:,} packets so far")


class PacketReplayFeed(PacketFeed):
    """A finished capture. Pauses in reading it mean nothing."""

    in_real_time = False
    deliver: Callable[[Iterable[Event]], Iterable[Event]] = iter
    """What its events pass through."""

    def run(self, collator: Collator, publish: Publish) -> None:
        scanner = PacketScanner(self._name, self._options, self._start_utc, self._capture, collator)
        began_s = time.monotonic()
        if self.in_real_time:
            scanner.wait_until = lambda time_s: self._stop.wait(began_s + time_s - time.monotonic())
        for event in self.deliver(scanner.run(self._broadcasts())):
            publish(event)

    def health(self) -> HealthEvent:
        return self._health("ok", "Replaying")
