"""Runs one radio: tunes it, sets its gain, times its samples, and opens it again when it is lost."""

import math
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

from skysift.core.arrays import Array
from skysift.core.bands import Band
from skysift.core.errors import SkysiftError
from skysift.detect.spectrogram import Grid
from skysift.live.radios.schedule import SETTLE_S, Schedule, without
from skysift.live.radios.throughput import STALLED_AFTER_S, Throughput
from skysift.live.radios.timeline import Epoch, Stamp, Timeline
from skysift.pipeline.chunks import samples_in_a_chunk
from skysift.sources.levels import Level, Meter
from skysift.sources.radios.radio import BLOCK_S, ClockKind, GapError, LostError, Radio, TuningError

__all__ = ["Block", "Epoch", "RadioReader"]

_REOPEN_AFTER_S = 2.5 * STALLED_AFTER_S  # so that health has told of the stall
_RETRY_S = (0.5, 10.0)  # the first and the longest wait between tries at opening
_METER_S = 0.5  # twice for each health event
_LONGEST_RETUNE_S = 0.15  # tuned: test_listening.py::TestOneSource
_LATE_S = BLOCK_S / 2  # what a radio reads between the end of a dwell and its retune
_EXPECTED_S = 1.0  # how far ahead a radio is told what will be needed; it is told again at each block
_LONGEST_LAG_S = 1.0  # more than any driver buffers
_DRIFT_S, _DRIFT_AFTER_S = 0.1, 600.0  # a crystal that is 170 ppm out would drift so far in that time


@dataclass(frozen=True)
class Block:
    """Samples from one read of one tuning. Its arrays are not reused while anything refers to them."""

    samples: Array
    """Of the first channel."""
    time_s: float
    center_hz: float | None
    zero_utc: datetime
    """When time 0 was, by the system's clock as it is now."""
    channels: Array | None = None
    """All of them, as (channels, samples, 2), if there are several."""
    time_ns: int = 0
    """The Unix time of its first sample. A free clock is set by the system's once a run, and then counts samples."""
    clock: ClockKind = "free"
    sample_index: int = 0
    """The number of its first sample among all that the radio took, discarded and lost ones included."""
    run: int = 0
    """It goes up after each loss of unknown length. Within a run, `sample_index` and `time_ns` are exact."""
    gain_db: float | None = None


class _Read(NamedTuple):
    samples: Array
    stamp: Stamp
    arrival_s: float
    time_ns: int
    clock: ClockKind

    def after(self, count: int, rate_hz: float) -> "_Read":
        """Leave out its first samples, and any loss before them."""
        index, run, taken_s, *_ = self.stamp
        stamp = Stamp(index + count, run, taken_s + count / rate_hz, None)
        time_ns = self.time_ns + round(count * 1e9 / rate_hz)
        return _Read(self.samples[..., count:, :], stamp, self.arrival_s, time_ns, self.clock)


class RadioReader:
    """Reads an open radio by a schedule. With no `gain_db`, each tuning finds its own gain.

    A sender that falls behind the clock has lost samples, and the time is counted, unless it `is_recording`.
    """

    def __init__(
        self,
        radio: Radio,
        schedule: Schedule,
        gain_db: float | None,
        stop: threading.Event,
        epoch: Epoch | None = None,
        *,
        is_recording: bool = False,
    ) -> None:
        self.radio, self.schedule = radio, schedule
        self.levels: dict[float | None, Level] = {}
        """Of each tuning, but for one that clips while its gain is on the way down."""
        self.gap_count = self.reopen_count = 0
        self.gap_s = 0.0
        self.dwell_s: float | None = None
        """How long it listened to its first tuning, as it does to each of a round."""
        self.lost: str | None = None
        """Why, until samples come again."""
        self.throughput = Throughput()
        self._stop, self._epoch = stop, epoch or Epoch()
        self._fixed_gain_db, self._gains_db = gain_db, dict[float | None, float]()
        self._set_to: tuple[float | None, float | None] = None, None
        self._was_tuned: dict[float, bool] = {}
        """Whether the last try at each centre worked."""
        self._refused_in_a_row: set[float] = set()
        can_wait = is_recording or not radio.is_live
        longest_lag_s = _LONGEST_LAG_S if radio.may_drop else math.inf if can_wait else STALLED_AFTER_S
        self._timeline, self._meter = Timeline(radio, longest_lag_s), Meter(radio.stored_type)
        self._timed: tuple[Stamp, int] | None = None
        """A sample whose Unix time is known, from which a free clock counts."""
        self._waiting_since_s: float | None = None
        self._arrival_s = self._end_s = 0.0
        self._is_open, self._is_streaming, self._is_in_gap = True, False, False

    @property
    def was_stopped(self) -> bool:
        """Whether it was asked to stop."""
        return self._stop.is_set()

    @property
    def waited_s(self) -> float:
        """How long the radio has been asked for samples, and given none."""
        since_s = self._waiting_since_s
        return 0.0 if since_s is None else self.radio.now_s() - since_s

    @property
    def watched_hz(self) -> list[Band]:
        """The schedule's bands, less what lies only in tunings that the radio refuses."""
        reach_hz, tunings = self.schedule.usable * self.radio.sample_rate_hz / 2, self._was_tuned.copy()
        refused, taken = (
            [(hz - reach_hz, hz + reach_hz) for hz, worked in tunings.items() if worked == wanted]
            for wanted in (False, True)
        )
        return without(self.schedule.bands, without(refused, taken))

    def blocks(self) -> Iterator[Block | None]:
        """Read until it is stopped or its stream ends. None comes wherever the samples do not join up."""
        retry_s = _RETRY_S[0]
        while not self._stop.is_set():
            try:
                if not self._is_open:
                    self._reopen()
                yield from self._dwell()
            except EOFError:
                return
            except LostError as error:
                retry_s = min(2 * retry_s, _RETRY_S[1]) if self.lost else _RETRY_S[0]
                self.lost, self._is_open, self._is_streaming = str(error), False, False
                self.gap_count, self._is_in_gap = self.gap_count + (not self._is_in_gap), True
                self._timeline.note_gap(is_reopened=True)
                yield None
                self.radio.close()
                self._stop.wait(retry_s)

    def _reopen(self) -> None:
        radio = self.radio
        before = radio.sample_rate_hz, radio.stored_type, radio.channel_count
        self._set_to, self._waiting_since_s, self._refused_in_a_row = (None, None), None, set()
        try:
            radio.open()
        except SkysiftError as error:
            raise LostError(str(error)) from error
        if (radio.sample_rate_hz, radio.stored_type, radio.channel_count) != before:
            radio.sample_rate_hz, radio.stored_type, radio.channel_count = before
            raise LostError("it came back with another rate, sample type or number of channels")
        self.reopen_count, self._is_open = self.reopen_count + 1, True

    def _dwell(self) -> Iterator[Block | None]:
        rate_hz = self.radio.sample_rate_hz
        center_hz, remaining = self.schedule.next(self._end_s)
        origin_s: float | None = None
        count, metered_s = 0, 0.0
        self._start_waiting()
        try:
            read = self._adjust(center_hz, remaining)
        except TuningError:
            return
        self.dwell_s = self.dwell_s or remaining / rate_hz
        while remaining > 0 and not (count and self.schedule.is_due(self._end_s)):
            read = read or self._read()
            taken_s = self._epoch.seconds(read.stamp.taken_s)
            if read.stamp.lost_s is not None:
                self._count_gap(read.stamp.lost_s)
            if origin_s is not None and (read.stamp.lost_s is not None or self._has_drifted(origin_s, taken_s)):
                origin_s, self._end_s = None, taken_s if read.stamp.lost_s is None else self._end_s
                yield None
            if origin_s is None:
                origin_s, count = max(self._end_s, taken_s), 0
            block = self._block(read, remaining, origin_s + count / rate_hz, center_hz)
            read, count, remaining = None, count + len(block.samples), remaining - len(block.samples)
            self._end_s = origin_s + count / rate_hz
            self._expect(count, remaining)
            self._meter.add(block.samples)
            yield block
            if (metered_s := metered_s + len(block.samples) / rate_hz) > _METER_S or not self.levels:
                metered_s = 0.0
                if self._measure(center_hz):
                    break
        else:
            self._measure(center_hz)
        yield None

    @cached_property
    def _chunk_samples(self) -> int:
        return samples_in_a_chunk(Grid.for_rate(self.radio.sample_rate_hz))

    def _expect(self, count: int, remaining: float) -> None:
        """Tell the radio where the engine's chunks and the dwell end. A negative `count` is yet to be discarded.

        It needs short blocks while its timeline is uncertain, and while a sweep may have to leave for a visit.
        """
        radio, schedule = self.radio, self.schedule
        if radio.arrival_s and self._timeline.is_anchored and not (schedule.visits and schedule.revisit_s):
            chunk, ahead = self._chunk_samples, max(0, -count)
            last = int(min(ahead + remaining, _EXPECTED_S * radio.sample_rate_hz))
            radio.expect(ahead + chunk - max(0, count) % chunk, chunk, last)
        else:
            radio.expect(0, 0, 0)

    def _block(self, read: _Read, most: float, time_s: float, center_hz: float | None) -> Block:
        radio, samples = self.radio, read.samples
        if most < samples.shape[-2]:
            samples = samples[..., : int(most), :]
        age_s = radio.now_s() - read.stamp.taken_s if radio.may_drop else samples.shape[-2] / radio.sample_rate_hz
        zero_utc = datetime.fromtimestamp(time.time() - age_s - time_s, UTC)
        first, channels = (samples[0], samples) if samples.ndim == 3 else (samples, None)
        index, run, *_ = read.stamp
        return Block(
            first, time_s, center_hz, zero_utc, channels, read.time_ns, read.clock, index, run, self._set_to[1]
        )

    def _has_drifted(self, origin_s: float, taken_s: float) -> bool:
        """A crystal gains or loses a second or two a day, and several radios must keep one time."""
        is_old = self.radio.may_drop and self._end_s - origin_s > _DRIFT_AFTER_S
        return is_old and abs(taken_s - self._end_s) > _DRIFT_S

    def _count_gap(self, lost_s: float) -> None:
        self.gap_count, self.gap_s = self.gap_count + (not self._is_in_gap), self.gap_s + lost_s
        self._is_in_gap = False

    def _start_waiting(self) -> None:
        if self._waiting_since_s is None:
            self._waiting_since_s = self.radio.now_s()

    def _read(self) -> _Read:
        radio, samples = self.radio, None
        if not radio.may_drop:
            self._timeline.hold(radio.now_s() - self._arrival_s)
        self._start_waiting()
        while samples is None:
            if self._stop.is_set():
                raise EOFError
            if radio.reach and self.waited_s > _REOPEN_AFTER_S:
                raise LostError("it stopped sending samples")
            try:
                samples = radio.read()
            except GapError:
                self._timeline.note_gap()
        count, now_s = samples.shape[-2], radio.now_s()
        self._waiting_since_s, self.lost, self._is_streaming = None, None, True
        self._arrival_s = radio.arrival_s or now_s
        self.throughput.add(count / radio.sample_rate_hz, now_s)
        stamp = self._timeline.stamp(count, self._arrival_s)
        return _Read(samples, stamp, self._arrival_s, self._unix_ns(stamp, now_s), radio.clock)

    def _unix_ns(self, stamp: Stamp, now_s: float) -> int:
        radio = self.radio
        if radio.clock != "free" and radio.time_ns is not None:
            self._timed = stamp, radio.time_ns
        elif self._timed is None or self._timed[0].run != stamp.run:
            self._timed = stamp, time.time_ns() - round((now_s - stamp.taken_s) * 1e9)
        known, known_ns = self._timed
        return known_ns + round((stamp.sample_index - known.sample_index) * 1e9 / radio.sample_rate_hz)

    def _adjust(self, center_hz: float | None, dwell_samples: float) -> _Read | None:
        """Tune the radio and set its gain. If either changed, return the first samples taken after it settled."""
        radio = self.radio
        if not radio.reach or center_hz is None:
            return None
        gain_db = self._fixed_gain_db
        if gain_db is None and radio.gains:
            gain_db = self._gains_db.setdefault(center_hz, radio.gains.usual_db)
        if (center_hz, gain_db) == self._set_to:
            return None
        asked_s = radio.now_s()
        if center_hz != self._set_to[0]:
            self._tune(center_hz)
        if gain_db is not None and gain_db != self._set_to[1]:
            radio.set_gain(gain_db)
        self._set_to, set_s = (center_hz, gain_db), radio.now_s()
        if self._end_s:  # some radios send nothing while they retune, which slows the sweep and is no loss
            self.throughput.add(min(set_s - asked_s, _LONGEST_RETUNE_S), set_s)
        self._expect(-round((SETTLE_S + _LATE_S) * radio.sample_rate_hz), dwell_samples)
        return self._settled(set_s, excused_s=set_s - asked_s + SETTLE_S)

    def _tune(self, center_hz: float) -> None:
        self._set_to = None, self._set_to[1]  # a refusal may leave it anywhere
        try:
            self.radio.tune(center_hz)
        except TuningError as error:
            if center_hz in self._refused_in_a_row:
                raise LostError(f"it takes none of its tunings ({error})") from None
            self._refused_in_a_row.add(center_hz)
            self._was_tuned[center_hz] = False
            raise
        self._refused_in_a_row.clear()
        self._was_tuned[center_hz] = True

    def _settled(self, set_s: float, excused_s: float) -> _Read:
        """Discard what was taken before `set_s` or soon after it. A loss that the retune explains is no gap.

        The stamps tell which samples those are. While they cannot, all that the radio could have held goes.
        """
        radio, rate_hz, discarded_s = self.radio, self.radio.sample_rate_hz, 0.0
        held_s = radio.buffer_s if self._is_streaming else 0.0
        while True:
            read = self._read()
            _, _, taken_s, lost_s, is_found_late = read.stamp
            if lost_s is not None and (lost_s > excused_s or is_found_late or self._is_in_gap):
                self._count_gap(lost_s)
            if read.arrival_s < set_s:
                continue
            early_s = max(0.0, held_s + SETTLE_S - discarded_s)
            if self._timeline.is_anchored:
                early_s = min(early_s, max(0.0, set_s + SETTLE_S + radio.latency_s - taken_s))
            if (count := math.ceil(early_s * rate_hz)) < read.samples.shape[-2]:
                return read.after(count, rate_hz)
            discarded_s += read.samples.shape[-2] / rate_hz

    def _measure(self, center_hz: float | None) -> bool:
        """Note the tuning's level, and tell whether its gain is to change."""
        if (level := self._meter.read()) is None:
            return False
        if self.radio.full_scale and level.step:
            scale = 1 / (level.step * self.radio.full_scale)
            level = replace(level, rms=level.rms * scale, peak=level.peak * scale, step=level.step * scale)
        before_db = after_db = self._gains_db.get(center_hz)
        if self.radio.gains and before_db is not None:
            after_db = self._gains_db[center_hz] = level.better_gain_db(before_db, self.radio.gains)
        if after_db == before_db or not level.is_saturated:
            self.levels = {**self.levels, center_hz: level}  # a new one, since another thread reads it
        return after_db != before_db
