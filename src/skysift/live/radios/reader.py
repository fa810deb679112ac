"""Runs one radio: tunes it, sets its gain, times its samples, and opens it again when it is lost."""

import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from skysift.core.arrays import Array
from skysift.core.errors import SkysiftError
from skysift.live.radios.schedule import SETTLE_S, Schedule
from skysift.live.radios.throughput import STALLED_AFTER_S, Throughput
from skysift.sources.levels import Level, Meter
from skysift.sources.radios.radio import GapError, LostError, Radio

_REOPEN_AFTER_S = 5.0
_RETRY_S = (0.5, 10.0)
_METER_S = 0.5
_LONGEST_FLUSH_S = 0.15
_LONGEST_LAG_S = 1.0  # more than any driver buffers, so samples went missing without a word
_CRYSTAL_ERROR = 2e-4
_DRIFT_S, _DRIFT_AFTER_S = 0.1, 600.0


@dataclass(frozen=True)
class Block:
    samples: Array
    time_s: float
    center_hz: float | None
    zero_utc: datetime
    """When time 0 was, by the system's clock as it is now."""


class Epoch:
    """The time 0 of all sources: when the first sample was taken."""

    def __init__(self) -> None:
        self._zero_s: dict[None, float] = {}

    def seconds(self, clock_s: float) -> float:
        return clock_s - self._zero_s.setdefault(None, clock_s)  # which is atomic


class _Timeline:
    """When samples were taken. They cannot come early, so the promptest of them tells."""

    def __init__(self) -> None:
        self._read_s, self._offset_s = 0.0, math.inf
        self.lag_s = 0.0

    def taken_s(self, duration_s: float, now_s: float) -> float:
        self._read_s += duration_s
        self._offset_s = min(now_s - self._read_s, self._offset_s + _CRYSTAL_ERROR * duration_s)
        self.lag_s = now_s - self._read_s - self._offset_s
        return self._offset_s + self._read_s - duration_s

    def hold(self, duration_s: float) -> None:
        """The sender was kept waiting for this long, which is no lag of its own."""
        self._offset_s += duration_s


class RadioReader:
    """The radio must be open. With no `gain_db`, each tuning finds its own gain.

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
        self.lost: str | None = None
        """Why, until samples come again."""
        self.throughput = Throughput()
        self._stop, self._epoch = stop, epoch or Epoch()
        self._is_recording = is_recording or not radio.is_live
        self._fixed_gain_db, self._gains_db = gain_db, dict[float | None, float]()
        self._set_to: tuple[float | None, float | None] = None, None
        self._timeline, self._meter = _Timeline(), Meter(radio.stored_type)
        self._waiting_since_s: float | None = None
        self._came_s = self._end_s = 0.0
        self._after_gap = False
        self._held: Array | None = None
        """Samples that came after a gap, and showed it."""

    @property
    def was_stopped(self) -> bool:
        return self._stop.is_set()

    @property
    def waited_s(self) -> float:
        """How long the radio has been asked for samples, and given none."""
        since_s = self._waiting_since_s
        return 0.0 if since_s is None else self.radio.now_s() - since_s

    def blocks(self) -> Iterator[Block | None]:
        """Until it is stopped or its stream ends. None comes wherever the samples do not join up."""
        retry_s = _RETRY_S[0]
        while not self._stop.is_set():
            try:
                if self.lost:
                    self._reopen()
                yield from self._dwell()
            except EOFError:
                return
            except LostError as error:
                retry_s = min(2 * retry_s, _RETRY_S[1]) if self.lost else _RETRY_S[0]
                self.lost = str(error)
                self._note_gap()
                yield None
                self.radio.close()
                self._stop.wait(retry_s)

    def _reopen(self) -> None:
        radio, before = self.radio, (self.radio.sample_rate_hz, self.radio.stored_type)
        self._set_to, self._waiting_since_s = (None, None), None
        try:
            radio.open()
        except SkysiftError as error:
            raise LostError(str(error)) from error
        if (radio.sample_rate_hz, radio.stored_type) != before:
            radio.sample_rate_hz, radio.stored_type = before
            raise LostError("it came back with another rate or sample type")
        self.reopen_count += 1

    def _dwell(self) -> Iterator[Block | None]:
        rate_hz = self.radio.sample_rate_hz
        center_hz, remaining = self.schedule.next(self._end_s)
        origin_s: float | None = None
        count, metered_s = 0, 0.0
        self._start_waiting()
        self._adjust(center_hz)
        while remaining > 0:
            try:
                samples, taken_s = self._read()
            except GapError:
                self._note_gap()
                origin_s = None
                yield None
                continue
            samples = samples[: int(min(remaining, len(samples)))]
            if origin_s is not None and self._has_drifted(origin_s, taken_s):
                origin_s, self._end_s = None, self._epoch.seconds(taken_s)
                yield None
            if origin_s is None:
                origin_s, count = max(self._end_s, self._epoch.seconds(taken_s)), 0
                self.gap_s += (origin_s - self._end_s) * self._after_gap
                self._after_gap = False
            time_s, count, remaining = origin_s + count / rate_hz, count + len(samples), remaining - len(samples)
            self._end_s = origin_s + count / rate_hz
            self._meter.add(samples)
            ago_s = self._end_s + self._timeline.lag_s * self.radio.may_drop
            yield Block(samples, time_s, center_hz, datetime.now(UTC) - timedelta(seconds=ago_s))
            if (metered_s := metered_s + len(samples) / rate_hz) > _METER_S or not self.levels:
                metered_s = 0.0
                if self._measure(center_hz):
                    break
        else:
            self._measure(center_hz)
        yield None

    def _has_drifted(self, origin_s: float, taken_s: float) -> bool:
        """A crystal gains or loses a second or two a day, and several radios must keep one time."""
        is_old = self.radio.may_drop and self._end_s - origin_s > _DRIFT_AFTER_S
        return is_old and abs(self._epoch.seconds(taken_s) - self._end_s) > _DRIFT_S

    def _note_gap(self) -> None:
        self.gap_count += not self._after_gap
        self._timeline, self._after_gap = _Timeline(), True

    def _start_waiting(self) -> None:
        if self._waiting_since_s is None:
            self._waiting_since_s = self.radio.now_s()

    def _read(self) -> tuple[Array, float]:
        """Some samples, and when the first was taken."""
        radio, samples, self._held = self.radio, self._held, None
        if not radio.may_drop:
            self._timeline.hold(radio.now_s() - self._came_s)
        self._start_waiting()
        while samples is None:
            if self._stop.is_set():
                raise EOFError
            if radio.reach and self.waited_s > _REOPEN_AFTER_S:
                raise LostError("it stopped sending samples")
            if (samples := radio.read()) is not None:
                self.throughput.add(len(samples) / radio.sample_rate_hz, radio.now_s())
        self._waiting_since_s, self.lost, self._came_s = None, None, radio.now_s()
        taken_s = self._timeline.taken_s(len(samples) / radio.sample_rate_hz, self._came_s)
        longest_lag_s = _LONGEST_LAG_S if radio.may_drop else math.inf if self._is_recording else STALLED_AFTER_S
        if self._timeline.lag_s > longest_lag_s:
            self._held = samples
            raise GapError
        return samples, taken_s

    def _adjust(self, center_hz: float | None) -> None:
        """Tune the radio and set its gain. What it took before, or while it settled, is discarded."""
        radio = self.radio
        if not radio.reach or center_hz is None:
            return
        gain_db = self._fixed_gain_db
        if gain_db is None and radio.gains:
            gain_db = self._gains_db.setdefault(center_hz, radio.gains.usual_db)
        if (center_hz, gain_db) == self._set_to:
            return
        asked_s = radio.now_s()
        if center_hz != self._set_to[0]:
            radio.tune(center_hz)
        if gain_db is not None and gain_db != self._set_to[1]:
            radio.set_gain(gain_db)
        self._set_to, set_s, discarded_s = (center_hz, gain_db), radio.now_s(), 0.0
        if self._end_s:  # some radios send nothing while they retune, which slows the sweep and is no loss
            self.throughput.add(min(set_s - asked_s, _LONGEST_FLUSH_S), set_s)
        while True:
            try:
                samples, taken_s = self._read()
            except GapError:
                self._timeline = _Timeline()
                continue
            duration_s = len(samples) / radio.sample_rate_hz
            if (discarded_s := discarded_s + duration_s) >= SETTLE_S:
                if taken_s + duration_s >= set_s + SETTLE_S:
                    return
                if radio.now_s() - set_s > _LONGEST_FLUSH_S:  # it sends less than its rate, and will never catch up
                    self._note_gap()
                    return

    def _measure(self, center_hz: float | None) -> bool:
        """Whether the gain is to change."""
        if (level := self._meter.read()) is None:
            return False
        before_db = after_db = self._gains_db.get(center_hz)
        if self.radio.gains and before_db is not None:
            after_db = self._gains_db[center_hz] = level.better_gain_db(before_db, self.radio.gains)
        if after_db == before_db or not level.is_saturated:
            self.levels = {**self.levels, center_hz: level}  # a new one, since another thread reads it
        return after_db != before_db
