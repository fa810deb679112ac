"""Follows one radio's or recording's scan, for what locating needs of it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np

from skysift.core.arrays import Interleaved
from skysift.core.bursts import Burst
from skysift.core.errors import SkysiftError
from skysift.core.events import Clock, Event, SummaryEvent
from skysift.core.units import count_of
from skysift.emitters.ageing import Listening
from skysift.locate.calibration import Calibration
from skysift.pipeline.locating.array import ArrayMeter
from skysift.pipeline.locating.moments import Moment, MomentFinder
from skysift.pipeline.locating.sample_history import Heard, Piece, SampleHistory, heard_as
from skysift.pipeline.settings import Item
from skysift.pipeline.track_stage import TrackStage
from skysift.site.site import Site
from skysift.sources.recording import ReadInto, Recording
from skysift.sources.sample_types import working_type

ENGINE_LAG_S = 0.4
"""How far the engine's reading may be ahead of the bursts that it reports."""
_TIME_RESOLUTION_NS = 1000  # of a time with six decimals
_JUDGED_SAMPLES = 1 << 18


class Tap:
    """Gives an array's bearings to the tracker, and each chunk's moments to `on_moments`."""

    def __init__(self, history: SampleHistory, rate_hz: float, meter: ArrayMeter | None = None) -> None:
        self.history, self.meter, self._finder = history, meter, MomentFinder(rate_hz)
        self.time_ns: Callable[[float], int] = history.time_ns
        self.on_bursts: Callable[[list[Heard]], None] = history.add_bursts
        self.on_moments: Callable[[dict[str, list[Moment]]], None] = lambda _: None

    def add_bursts(self, bursts: list[Burst], track_stage: TrackStage, clock: Clock) -> None:
        """Take a chunk's bursts, once they have been tracked. The caller holds the track stage's lock."""
        tracker, now_s = track_stage.tracker, track_stage.now_s
        self.on_bursts([heard_as(one, self.time_ns(one.start_s)) for one in bursts if one.match])
        moments = self._finder.find(tracked := tracker.tracked(), self.time_ns)
        if self.meter and moments:
            tracks = {one.id: one for one in tracker.current(clock, now_s) if one.id in tracked}
            for track_id, bearing in self.meter.measure(moments, tracks, now_s).items():
                tracker.add_bearing(track_id, bearing)
        self.on_moments(moments)


class TappedStage(TrackStage):
    """A scan's track stage, which shows each chunk to a tap."""

    def __init__(self, site: Site | None, tap: Tap) -> None:
        super().__init__(site)
        self.tap = tap
        self.on_chunk: Callable[[Clock], None] = lambda _: None

    def add_bursts(self, bursts: list[Burst], listening: Listening, rate_hz: float, clock: Clock) -> Iterator[Event]:
        yield from super().add_bursts(bursts, listening, rate_hz, clock)
        self.tap.add_bursts(bursts, self, clock)
        self.on_chunk(clock)


def segment_pieces(recording: Recording, or_else_ns: int = 0) -> list[Piece]:
    """Time each of a recording's segments by the radio's own clock. The pieces hold no samples."""
    rate_hz, pieces = recording.sample_rate_hz, list[Piece]()
    for before, segment in zip((None, *recording.segments), recording.segments, strict=False):
        time_ns, run = segment.start_ns or or_else_ns, 0
        if before:
            counts = (before.global_index, segment.global_index)
            count = (
                segment.first_sample - before.first_sample
                if counts[0] is None or counts[1] is None
                else counts[1] - counts[0]
            )
            counted_ns = pieces[-1].time_ns + round(count / rate_hz * 1e9)
            has_lost_count = counts[0] is not None and counts[1] is None
            is_counted = None not in counts or abs((segment.start_ns or counted_ns) - counted_ns) < _TIME_RESOLUTION_NS
            time_ns, run = counted_ns if is_counted else time_ns, pieces[-1].run + has_lost_count
        pieces.append(
            Piece(np.empty((1, 0, 2)), rate_hz, segment.center_hz or 0.0, time_ns, segment.first_sample / rate_hz, run)
        )
    return pieces


def tapped(channels: Sequence[Recording], scanned: int, add: Callable[[Piece], None], or_else_ns: int = 0) -> Recording:
    """Make a recording of one channel, whose reading also reads the others and passes them all on."""
    recording = channels[scanned]
    starts, rate_hz = segment_pieces(recording, or_else_ns), recording.sample_rate_hz
    firsts = [segment.first_sample for segment in recording.segments]

    @contextmanager
    def open_all() -> Iterator[ReadInto]:
        done = 0

        def read_into(out: Interleaved) -> int:
            nonlocal done
            values = np.zeros((len(readers), len(out)), out.dtype)
            count = min(read(row) for read, row in zip(readers, values, strict=True))
            out[: 2 * count], samples = values[scanned, : 2 * count], values.reshape(len(readers), -1, 2)
            for start, first, end in zip(starts, firsts, [*firsts[1:], done + count], strict=True):
                if (low := max(first, done)) < (high := min(end, done + count)):
                    time_ns = start.time_ns + round((low - first) / rate_hz * 1e9)
                    add(
                        replace(
                            start, samples=samples[:, low - done : high - done], time_ns=time_ns, time_s=low / rate_hz
                        )
                    )
            done += count
            return count

        with ExitStack() as stack:
            readers = [stack.enter_context(one.open()) for one in channels]
            yield read_into

    return replace(recording, open=open_all)


def array_channels(
    open_channel: Callable[[int, bool], Recording], count: int, site: Site
) -> tuple[list[Recording], int]:
    """Open each channel of an array's recording, and choose the one to scan: the strongest, since one may be dead.

    `open_channel` is given the channel, and whether to take its samples unchecked.
    """
    if count != len(site.antennas):
        raise SkysiftError(
            f"it has {count_of(count, 'channel')}, and [sensor] antennas lists {len(site.antennas)}; list one for each"
        )
    channels, powers = [open_channel(channel, True) for channel in range(count)], []
    for recording in channels:
        with recording.open() as read_into:
            values = np.zeros(2 * _JUDGED_SAMPLES, working_type(recording.stored_type))
            read_into(values)
        with np.errstate(all="ignore"):
            powers.append(np.nan_to_num(values.reshape(-1, 2).var(axis=0, dtype=np.float64).sum(), posinf=0))
    channels[scanned := int(np.argmax(powers))] = open_channel(int(np.argmax(powers)), False)
    return channels, scanned


class ArrayScan:
    """The recording and the track stage for a scan of an array's file."""

    def __init__(
        self, open_channel: Callable[[int, bool], Recording], count: int, site: Site, calibration: Calibration
    ) -> None:
        (channels, scanned), history = array_channels(open_channel, count, site), SampleHistory(ENGINE_LAG_S)
        self.recording = tapped(channels, scanned, history.add)
        self._meter = ArrayMeter(history, site.antennas, self.recording.place or site.sensor, calibration)
        self.stage = TappedStage(site, Tap(history, self.recording.sample_rate_hz, self._meter))

    def noted(self, items: Iterable[Item]) -> Iterator[Item]:
        """Pass the scan's items on, with a hint in its summary if there can be no bearing."""
        for item in items:
            if isinstance(item, SummaryEvent):
                problem = (
                    self._meter.problem
                    if item.center_hz or len(self.recording.segments) > 1
                    else "A bearing needs the frequency; give --center"
                )
                item = replace(item, hints=(*item.hints, *filter(None, [problem])))
            yield item
