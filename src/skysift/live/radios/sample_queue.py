"""The samples that wait between a radio's thread and the pipeline's."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager

from skysift.live.radios.reader import Block, RadioReader
from skysift.live.radios.throughput import STALLED_AFTER_S
from skysift.pipeline.settings import FlowControl, Shed
from skysift.sources.radios.radio import READ_TIMEOUT_S

# Tuned: test_sweep.py::test_a_backlog_sheds_in_order_and_then_drops. The first is four chunks, twice what the engine
# reads ahead, and the last keeps an alert well within a second.
_SHED_AT_S = {Shed.MEASUREMENTS: 0.15, Shed.FAINT_SIGNALS: 0.25, Shed.BRIEF_BURSTS: 0.35}
_DROP_AT_S = 0.6
_SHED_FOR_S = 2.0  # two health events, so that it is seen, and does not flicker
_PUSH_BACK_AT_S = _DROP_AT_S / 2
_CLOSING_S = 3.0  # a read, and the 2 s that a driver may take to close


class SampleQueue(FlowControl):
    """A queue of blocks. As it grows, work is shed, and at last samples are dropped. A pipe waits instead."""

    def __init__(self, rate_hz: float) -> None:
        self.dropped_count, self.dropped_s = 0, 0.0
        self._rate_hz, self._sample_count, self._break_count = rate_hz, 0, 0
        self._blocks: deque[Block | None] = deque()
        self._changed, self._is_closed = threading.Condition(), False
        self._needed_s = dict.fromkeys(_SHED_AT_S, -_SHED_FOR_S)

    @property
    def waiting_s(self) -> float:
        """How long the samples in it last."""
        return self._sample_count / self._rate_hz

    @property
    def is_behind(self) -> bool:
        """Whether samples have had to wait for the processor."""
        return self.shed > Shed.NOTHING or self.waiting_s > min(_SHED_AT_S.values())

    def has(self, sample_count: int) -> bool:
        return self._sample_count >= sample_count or self._break_count > 0

    def put(self, block: Block | None, *, may_drop: bool) -> None:
        """Add a block, or None for a break between blocks."""
        with self._changed:
            if may_drop:
                self._lighten()
            else:
                self._changed.wait_for(lambda: self.waiting_s < _PUSH_BACK_AT_S or self._is_closed)
            if not self._is_closed:
                self._blocks.append(block)
                self._count(block, 1)

    def fill(self, reader: RadioReader) -> Iterator[None]:
        """Take the reader's blocks, one at each step."""
        for block in reader.blocks():
            dropped_s = self.dropped_s
            self.put(block, may_drop=reader.radio.may_drop)
            reader.throughput.drop(self.dropped_s - dropped_s)
            yield

    @contextmanager
    def filled_from(self, reader: RadioReader) -> Iterator[None]:
        """Read the radio on a thread of its own, which closes it in the end. Stop the reader before leaving."""
        failures: list[BaseException] = []

        def fill() -> None:
            try:
                with closing(reader.radio):
                    for _ in self.fill(reader):
                        pass
            except BaseException as error:
                failures.append(error)
            finally:
                self.close()

        thread = threading.Thread(target=fill, name="skysift-radio", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self.close()
            thread.join(_CLOSING_S if reader.radio.reach else 2 * READ_TIMEOUT_S)  # a driver may never return
            if failures:  # the cause of whatever then went wrong with the samples
                raise failures[0]

    def close(self) -> None:
        """Take no more blocks. Those that wait can still be read."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def blocks(self) -> Iterator[Block | None]:
        """Give the blocks in order. A stall gives a None too, so that the samples before it do not wait for more."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._blocks or self._is_closed, STALLED_AFTER_S)
                if self._is_closed and not self._blocks:
                    return
                block = None
                if self._blocks:
                    self._count(block := self._blocks.popleft(), -1)
            yield block

    def _count(self, block: Block | None, sign: int) -> None:
        if block:
            self._sample_count += sign * len(block.samples)
        else:
            self._break_count += sign
        self._changed.notify_all()

    def _lighten(self) -> None:
        now_s = time.monotonic()
        self._needed_s |= {level: now_s for level, at_s in _SHED_AT_S.items() if self.waiting_s > at_s}
        held = (level for level, needed_s in self._needed_s.items() if now_s - needed_s < _SHED_FOR_S)
        self.shed = max(held, default=Shed.NOTHING)
        if self.waiting_s > _DROP_AT_S:
            # All of them, since fresh samples matter more than old, and one long gap cuts fewer bursts than many.
            self.dropped_count, self.dropped_s = self.dropped_count + 1, self.dropped_s + self.waiting_s
            self._blocks, self._sample_count, self._break_count = deque([None]), 0, 1
