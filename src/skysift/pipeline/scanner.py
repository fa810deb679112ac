"""From a recording to its events."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from itertools import zip_longest

from skysift.pipeline.engine import Engine
from skysift.pipeline.settings import FlowControl, Item, Options, Segment
from skysift.pipeline.track_stage import TrackStage
from skysift.sources.recording import Recording


class Scanner:
    """Runs the engine over one recording, from its start to its summary."""

    def __init__(
        self,
        recording: Recording,
        options: Options,
        track_stage: TrackStage | None = None,
        flow_control: FlowControl | None = None,
    ) -> None:
        self._recording, self._flow_control = recording, flow_control or FlowControl()
        self._track_stage = track_stage or TrackStage(options.site)
        source = str(recording.path) if recording.path else None
        self._engine = Engine(recording.sample_rate_hz, recording.stored_type, options, self._track_stage, source)

    def run(self) -> Iterator[Item]:
        began_s, recording = time.perf_counter(), self._recording
        with recording.open() as read_into, self._engine as engine:
            for segment, following in zip_longest(recording.segments, recording.segments[1:]):
                end = min(following.first_sample if following else math.inf, recording.sample_count or math.inf)
                if end > segment.first_sample:
                    origin_s = engine.sample_count / recording.sample_rate_hz
                    if segment.start_time:
                        zero_utc = segment.start_time - timedelta(seconds=origin_s)
                        engine.clock = replace(engine.clock, zero_utc=zero_utc)
                    segment = Segment(origin_s, segment.center_hz, end - segment.first_sample)
                    yield from engine.process(read_into, segment, self._flow_control)
        engine.refuse_if_unusable()
        yield from engine.settle(are_last=True)
        centers_hz, elapsed_s = {segment.center_hz for segment in recording.segments}, time.perf_counter() - began_s
        yield from self._track_stage.finish(
            engine.clock,
            sample_rate_hz=recording.sample_rate_hz,
            center_hz=centers_hz.pop() if len(centers_hz) == 1 else None,
            sample_count=engine.sample_count,
            elapsed_s=elapsed_s,
            samples_per_s=engine.sample_count / elapsed_s,
            skipped=(*recording.skipped, *engine.skipped),
            hints=engine.hints,
        )
