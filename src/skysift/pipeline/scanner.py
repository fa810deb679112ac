"""From a recording to its events."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from itertools import zip_longest

from skysift.pipeline.collator import Collator
from skysift.pipeline.listener import Listener
from skysift.pipeline.terms import Item, Options, Pace, Stretch
from skysift.sources.recording import Recording


class Scanner:
    def __init__(
        self, recording: Recording, options: Options, collator: Collator | None = None, pace: Pace | None = None
    ) -> None:
        self._recording, self._pace = recording, pace or Pace()
        self._collator = collator or Collator(options.site)
        source = str(recording.path) if recording.path else None
        self._listener = Listener(recording.sample_rate_hz, recording.stored_type, options, self._collator, source)

    def run(self) -> Iterator[Item]:
        began_s, recording = time.perf_counter(), self._recording
        with recording.open() as read_into, self._listener as listener:
            for segment, following in zip_longest(recording.segments, recording.segments[1:]):
                end = min(following.first_sample if following else math.inf, recording.sample_count or math.inf)
                if end > segment.first_sample:
                    origin_s = listener.sample_count / recording.sample_rate_hz
                    if segment.start_time:
                        zero_utc = segment.start_time - timedelta(seconds=origin_s)
                        listener.clock = replace(listener.clock, zero_utc=zero_utc)
                    stretch = Stretch(origin_s, segment.center_hz, end - segment.first_sample)
                    yield from listener.hear(read_into, stretch, self._pace)
        listener.refuse_if_unusable()
        yield from listener.settle(are_last=True)
        centers_hz, elapsed_s = {segment.center_hz for segment in recording.segments}, time.perf_counter() - began_s
        yield from self._collator.finish(
            listener.clock,
            sample_rate_hz=recording.sample_rate_hz,
            center_hz=centers_hz.pop() if len(centers_hz) == 1 else None,
            sample_count=listener.sample_count,
            elapsed_s=elapsed_s,
            samples_per_s=listener.sample_count / elapsed_s,
            skipped=(*recording.skipped, *listener.skipped),
            hints=listener.hints,
        )
