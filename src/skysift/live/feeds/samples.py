"""Runs the engine on each source of samples that `watch` listens to, and reports the source's health."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from math import inf
from typing import Any, Protocol, TypeAlias

from skysift.core.arrays import Array, Interleaved
from skysift.core.bursts import Burst
from skysift.core.errors import blamed_on
from skysift.core.events import Clock, Condition, Event, HealthEvent
from skysift.core.pictures import Boxes
from skysift.core.units import count_of, format_seconds
from skysift.live.radios.background import Background
from skysift.live.radios.reader import Block, RadioReader
from skysift.live.radios.sample_queue import SampleQueue
from skysift.live.radios.schedule import Suspect, without
from skysift.live.radios.throughput import STALLED_AFTER_S
from skysift.outputs.sigmf_writer import unix_ns
from skysift.pipeline.engine import Engine
from skysift.pipeline.settings import FlowControl, Item, Options, Progress, Segment, Shed
from skysift.pipeline.track_stage import TrackStage
from skysift.sources.arrays import open_blocks
from skysift.sources.levels import Level, Meter
from skysift.sources.radios.radio import BLOCK_S
from skysift.sources.recording import ReadInto, Recording

Publish: TypeAlias = Callable[[Item], None]

_CLOCK_SET_S = 0.5  # more than a radio's time wanders, so the system's clock has been set
_GAP_REMEMBERED_S = 10.0  # long enough to be read on the page
_CLOCK_WORDS = {"gps": "Its time is from GPS", "pps": "Its time is from a pulse a second"}
_SHED_WORDS = {
    Shed.MEASUREMENTS: "measuring every burst",
    Shed.FAINT_SIGNALS: "the search below the noise",
    Shed.BRIEF_BURSTS: "naming the briefest bursts",
}


class Tap(Protocol):
    """Sees a radio's samples and the bursts found in them, on the feed's thread."""

    def add_block(self, block: Block) -> None:
        """Take a block, as the engine does."""

    def add_bursts(self, bursts: list[Burst], track_stage: TrackStage, clock: Clock) -> Iterable[Event]:
        """Take a chunk's named bursts, and give any events that follow."""


class Feed(ABC):
    """One source of a watch, which runs on a thread of its own."""

    sums_up = False
    """It ends the tracks and gives the summary itself."""
    is_ahead = False
    """Its input has come faster than life, so it is a recording that can wait."""

    def __init__(self, name: str | None, options: Options) -> None:
        self.clock = Clock(options.sensor_id, name, exercise=options.exercise)
        self._options, self._began_s = options, time.monotonic()

    @abstractmethod
    def run(self, track_stage: TrackStage, publish: Publish) -> None:
        """Publish what it finds until its input ends, or it is stopped."""

    @abstractmethod
    def health(self) -> HealthEvent | None:
        """Say how it is doing. This is called from another thread."""

    def wake(self) -> None:  # noqa: B027 - most need no waking
        """End any wait, after the stop."""

    def extent(self) -> dict[str, Any]:
        """Give its fields of the summary."""
        return {}

    def _health(self, state: Condition, detail: str, **figures: Any) -> HealthEvent:
        clock, time_s = replace(self.clock, zero_utc=datetime.now(UTC)), time.monotonic() - self._began_s
        return HealthEvent(**clock.stamp(0), state=state, detail=detail, time_s=time_s, **figures)


def _level_fault(levels: Mapping[float | None, Level]) -> tuple[Condition, str] | None:
    def where(centers_hz: list[float | None]) -> str:
        if len(centers_hz) == len(levels):
            return ""
        more = f" and {count_of(len(centers_hz) - 1, 'other tuning')}" if len(centers_hz) > 1 else ""
        return f" at {(centers_hz[0] or 0) / 1e6:.0f} MHz{more}"

    if clipping := [center_hz for center_hz, level in levels.items() if level.is_saturated]:
        return "saturated", f"Its samples clip{where(clipping)}; lower the gain, or move or filter the antenna"
    if flat := [center_hz for center_hz, level in levels.items() if level.is_silent]:
        return "silent", f"Its samples hold not even noise{where(flat)}; raise the gain, or check the radio"
    return None


def _typical_dbfs(levels: Iterable[Level]) -> float | None:
    ranked = sorted(levels, key=lambda level: level.rms)
    return ranked[len(ranked) // 2].dbfs if ranked else None


class RadioFeed(Feed):
    """A live source of samples. Its time counts on from `start_utc`, or else follows the system's clock."""

    tap: Tap | None = None

    def __init__(self, name: str, reader: RadioReader, options: Options, start_utc: datetime | None = None) -> None:
        super().__init__(name, options)
        self.reader, self._start_utc = reader, start_utc
        self.sample_queue, self._background = SampleQueue(reader.radio.sample_rate_hz), Background()
        self._sample_count, self._skipped, self._hints = 0, tuple[str, ...](), tuple[str, ...]()
        self._gaps_seen, self._gapped_s = 0, -inf
        self._reported_s, self._reported_gap_s = -inf, 0.0

    def run(self, track_stage: TrackStage, publish: Publish) -> None:
        self._began_s = time.monotonic()
        with blamed_on(self.clock.source), self.sample_queue.filled_from(self.reader):
            for item in self.listen(self.sample_queue.blocks(), track_stage, self.sample_queue):
                publish(item)

    def wake(self) -> None:
        self.sample_queue.close()

    def listen(
        self, blocks: Iterator[Block | None], track_stage: TrackStage, flow_control: FlowControl
    ) -> Iterator[Item]:
        """Run the engine over each run of blocks that join up."""
        radio, schedule = self.reader.radio, self.reader.schedule
        with Engine(radio.sample_rate_hz, radio.stored_type, self._options, track_stage, self.clock.source) as engine:
            for first in filter(None, blocks):
                joined = partial(self._samples, chain([first], blocks), engine)
                with open_blocks(joined, radio.stored_type, radio.sample_rate_hz, None, None).open() as read_into:
                    for item in engine.process(
                        read_into, Segment(first.time_s, first.center_hz, inf, schedule.usable), flow_control
                    ):
                        if isinstance(item, Boxes):
                            self._background.add_bursts(item.bursts)
                            if self.tap:
                                yield from self.tap.add_bursts(item.bursts, track_stage, engine.clock)
                        elif isinstance(item, Progress):
                            self._note_progress(engine, flow_control)
                            schedule.suspects = _suspects(track_stage) if schedule.revisit_s else ()
                            if item.unsettled_hz:
                                schedule.look_again(item.unsettled_hz)
                        yield item
            if not self.reader.was_stopped:
                engine.refuse_if_unusable()
            yield from engine.settle(are_last=True)
            self._skipped = engine.skipped

    def _note_progress(self, engine: Engine, flow_control: FlowControl) -> None:
        radio = self.reader.radio
        if flow_control.shed < Shed.BRIEF_BURSTS:  # or else most neighbours go unnamed
            self._background.add_time((engine.sample_count - self._sample_count) / radio.sample_rate_hz)
        self._sample_count, self.is_ahead = (
            engine.sample_count,
            self.reader.throughput.is_ahead and not radio.may_drop,
        )
        self._hints = () if radio.reach else engine.hints  # a radio knows its own rate and centre

    def _samples(self, blocks: Iterator[Block | None], engine: Engine) -> Iterator[Array]:
        for block in blocks:
            if block is None:
                return
            if start_utc := self._start_utc:
                elapsed_ns = round(block.sample_index * 1e9 / self.reader.radio.sample_rate_hz)
                block = replace(block, zero_utc=start_utc, time_ns=unix_ns(start_utc) + elapsed_ns)
            zero_utc, known_utc = block.zero_utc, self.clock.zero_utc
            if known_utc is None or abs((zero_utc - known_utc).total_seconds()) > _CLOCK_SET_S:
                self.clock = engine.clock = replace(self.clock, zero_utc=zero_utc)
            if self.tap:
                self.tap.add_block(block)
            yield block.samples

    def _gaps(self) -> tuple[int, float]:
        return (
            self.reader.gap_count + self.sample_queue.dropped_count,
            self.reader.gap_s + self.sample_queue.dropped_s,
        )

    def extent(self) -> dict[str, Any]:
        gap_count, gap_s = self._gaps()
        gaps = (f"{count_of(gap_count, 'gap')} in {self.clock.source}, {format_seconds(gap_s)} in all",)
        return {
            "sample_rate_hz": self.reader.radio.sample_rate_hz,
            "center_hz": self.reader.schedule.center_hz,
            "sample_count": self._sample_count,
            "skipped": self._skipped + (gaps if gap_count else ()),
            "hints": self._hints,
        }

    def health(self) -> HealthEvent:
        reader, (gap_count, gap_s), now_s = self.reader, self._gaps(), time.monotonic()
        if gap_count > self._gaps_seen:
            self._gaps_seen, self._gapped_s = gap_count, now_s
        first = Shed.MEASUREMENTS if self._options.measure_all else Shed.FAINT_SIGNALS
        shed = tuple(words for level, words in _SHED_WORDS.items() if first <= level <= self.sample_queue.shed)
        revisit_s, watched_hz = reader.schedule.revisit_s, reader.watched_hz
        gaps = ("It has just lost samples",) if now_s - self._gapped_s < _GAP_REMEMBERED_S else ()
        state, detail = self._condition(shed)
        return self._health(
            state,
            detail,
            sample_rate_hz=reader.radio.sample_rate_hz,
            sample_count=self._sample_count,
            gap_count=gap_count,
            gap_s=round(gap_s, 3),
            reopen_count=reader.reopen_count,
            shed=shed,
            backlog_s=round(self.sample_queue.waiting_s, 3),
            level_dbfs=_typical_dbfs(reader.levels.values()),
            watched_hz=tuple(watched_hz),
            unwatched_hz=tuple(without(reader.schedule.bands, watched_hz)),
            revisit_s=revisit_s and round(revisit_s, 2),
            duty=self._duty(gap_s, now_s),
            locating_share=reader.schedule.locating_share,
            warnings=gaps + reader.radio.warnings + self._hints,
        )

    def _duty(self, gap_s: float, now_s: float) -> float:
        """The share of the time since the last report for which each watched frequency was examined."""
        reader, lost_share = self.reader, (gap_s - self._reported_gap_s) / max(now_s - self._reported_s, BLOCK_S)
        self._reported_s, self._reported_gap_s = now_s, gap_s
        if reader.lost or reader.waited_s > STALLED_AFTER_S:
            return 0.0
        share = (reader.dwell_s or 0) / revisit_s if (revisit_s := reader.schedule.revisit_s) else 1
        return round(min(1.0, share) * max(0.0, 1 - lost_share), 4)

    def _condition(self, shed: tuple[str, ...]) -> tuple[Condition, str]:
        reader, radio, now_s = self.reader, self.reader.radio, self.reader.radio.now_s()
        if lost := reader.lost:
            return "lost", f"{lost[:1].upper()}{lost[1:]}. It is being opened again"
        if reader.waited_s > STALLED_AFTER_S:
            return "stalled", f"It has sent no samples for {reader.waited_s:.0f} s"
        if radio.is_live and (share := reader.throughput.shortfall(now_s)) is not None:
            part = f"{share:.0%} of {radio.sample_rate_hz / 1e6:g} MS/s"
            if self.sample_queue.is_behind:
                return "stalled", f"The processor has lately searched only {part}; lower --rate"
            return "stalled", f"It has lately sent only {part}; check its connection and its rate"
        if fault := _level_fault(reader.levels):
            return fault
        if missing_s := self._background.missing_s:
            return (
                "silent",
                f"For {missing_s:,} s it has not heard the neighbours that it always heard; check the antenna",
            )
        if radio.is_live and reader.throughput.is_starting(now_s):
            return "starting", "Waiting for samples"
        if shed:
            return "shedding", f"The processor cannot keep up, so it goes without {', '.join(shed)}; lower --rate"
        sentences = (
            "Sweeping" if reader.schedule.revisit_s else "Listening",
            radio.ports and f"Its antenna goes on {' and '.join(radio.ports)}",
            radio.channel_count > 1 and f"It has {radio.channel_count} channels",
            _CLOCK_WORDS.get(radio.clock),
        )
        return "ok", ". ".join(sentence for sentence in sentences if isinstance(sentence, str))


def _suspects(track_stage: TrackStage) -> list[Suspect]:
    with track_stage.lock:
        return [
            Suspect(one.type, latest_hz if one.scattered else one.position_hz, track_stage.now_s - one.end_s)
            for one in track_stage.tracker.suspects()
            if (latest_hz := one.recent[-1].frequency_hz)
        ]


class ReplayFeed(Feed, FlowControl):
    """A scan that can be stopped, and slowed to the speed of life."""

    sums_up = True

    def __init__(
        self,
        recording: Recording,
        scan: Callable[[Recording, TrackStage, FlowControl], Iterable[Item]],
        options: Options,
        stop: threading.Event,
        *,
        in_real_time: bool,
    ) -> None:
        super().__init__(str(recording.path) if recording.path else None, options)
        self._recording, self._scan, self._stop, self._in_real_time = recording, scan, stop, in_real_time
        self._meter, self._levels = Meter(recording.stored_type), dict[float | None, Level]()
        self._sample_count = 0

    def has(self, sample_count: int) -> bool:
        return not self._in_real_time or self._due_in_s(sample_count) <= 0

    def _due_in_s(self, more_samples: int) -> float:
        return self._began_s + (self._sample_count + more_samples) / self._recording.sample_rate_hz - time.monotonic()

    @contextmanager
    def _open(self) -> Iterator[ReadInto]:
        def read_into(out: Interleaved) -> int:
            if self._sample_count and self._stop.is_set():
                return 0
            count = read_on(out)
            self._sample_count += count
            self._meter.add(out[: 2 * count].reshape(-1, 2))
            if self._in_real_time:
                self._stop.wait(self._due_in_s(0))
            return count

        with self._recording.open() as read_on:
            yield read_into

    def run(self, track_stage: TrackStage, publish: Publish) -> None:
        self._began_s = time.monotonic()
        for item in self._scan(replace(self._recording, open=self._open), track_stage, self):
            publish(item)

    def health(self) -> HealthEvent:
        if level := self._meter.read():
            self._levels = {None: level}
        return self._health(
            *(_level_fault(self._levels) or ("ok", "Replaying")),
            sample_rate_hz=self._recording.sample_rate_hz,
            sample_count=self._sample_count,
            level_dbfs=_typical_dbfs(self._levels.values()),
        )
