"""From one receiver's samples to events, a segment at a time. Files and radios both come this way."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from skysift.classify.rate_check import RateCheck
from skysift.classify.recogniser import NamedChunk, Recogniser
from skysift.core.bursts import Burst, Features, OfdmTiming
from skysift.core.errors import SkysiftError
from skysift.core.events import BurstEvent, Clock, Event
from skysift.core.pictures import Boxes, Waterfall
from skysift.core.units import count_of
from skysift.detect.detector import DetectedBoxes, Detector
from skysift.detect.floor import NoiseFloor
from skysift.detect.spectrogram import Grid
from skysift.emitters.ageing import Listening
from skysift.emitters.band_edges import believable
from skysift.links import LINKS, registry
from skysift.measure.iq_buffer import IqBuffer
from skysift.pipeline.chunks import CHUNKS_AHEAD, CHUNKS_BEHIND, SampleRing
from skysift.pipeline.clips import Clipper
from skysift.pipeline.hints import BlindSpots
from skysift.pipeline.measurements import Measurements, measure_for_display
from skysift.pipeline.settings import FlowControl, Item, Options, Progress, Segment, Shed
from skysift.pipeline.track_stage import TrackStage
from skysift.sources.recording import ReadInto
from skysift.sources.sample_types import working_type

if TYPE_CHECKING:
    from skysift.models.classifier import Classifier

_FEWEST_ROWS = 4
_BRIEF_S = 0.2e-3  # Remote ID over Bluetooth takes 0.38 ms, and a control burst 0.5


class _PendingChunk(NamedTuple):
    named: Future[tuple[NamedChunk, Measurements]]
    iq: IqBuffer
    listening: Listening
    sample_count: int


class Engine:
    """Chunks fall at fixed sample indices and are consumed in order, so threads and pace cannot change the result."""

    def __init__(
        self, rate_hz: float, stored: np.dtype[Any], options: Options, track_stage: TrackStage, source: str | None
    ) -> None:
        self.clock = Clock(options.sensor_id, source, exercise=options.exercise)
        self.sample_count = self._bad_samples = 0
        self._rate_hz, self._options, self._track_stage = rate_hz, options, track_stage
        self._ring = SampleRing(Grid.for_rate(rate_hz), working_type(stored))
        self._pool = ThreadPoolExecutor(min(os.cpu_count() or 1, CHUNKS_AHEAD + CHUNKS_BEHIND))
        self._floors: dict[float | None, NoiseFloor] = defaultdict(partial(NoiseFloor, self._ring.grid))
        links = {**(registry(options.makers) if options.makers else LINKS), **(options.links or {})}
        self._recogniser, self._clipper = Recogniser(list(links.values()), CHUNKS_BEHIND), Clipper()
        self.rate_check = RateCheck(links, self._recogniser.dispatcher, was_typed=options.rate_was_typed)
        self._blind_spots = BlindSpots(stored)
        self._classifier = self._new_classifier()
        self._portrayed: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

    @property
    def skipped(self) -> tuple[str, ...]:
        return (f"{count_of(self._bad_samples, 'sample')} not finite, read as zero",) if self._bad_samples else ()

    @property
    def hints(self) -> tuple[str, ...]:
        return *self.rate_check.hints, *self._blind_spots.hints, *(self._classifier.hints if self._classifier else ())

    def refuse_if_unusable(self) -> None:
        if self.sample_count < (fewest := _FEWEST_ROWS * self._ring.grid.row_samples):
            raise SkysiftError(f"it holds {count_of(self.sample_count, 'sample')}; a scan needs {fewest:,} or more")
        if 20 * self._bad_samples > self.sample_count:
            raise SkysiftError("over 5% of its values are not finite numbers; if they are integers, give --format")

    def process(self, read_into: ReadInto, segment: Segment, flow_control: FlowControl) -> Iterator[Item]:
        """While samples wait, threads work on several chunks. When none do, each is finished at once."""
        ring, options, rate_hz, origin_s = self._ring, self._options, self._rate_hz, segment.origin_s
        yield from self.settle(are_last=False)
        detector = Detector(
            ring.grid,
            ring.chunk_rows,
            start_s=origin_s,
            center_hz=segment.center_hz,
            floor=self._floors[segment.center_hz],
        )
        reach_hz = segment.usable * rate_hz / 2
        band = None if segment.center_hz is None else (segment.center_hz - reach_hz, segment.center_hz + reach_hz)
        naming: deque[_PendingChunk] = deque()
        self._recogniser.retune(segment.center_hz)
        dc, is_ready = 0j, partial(flow_control.has, ring.chunk_samples)
        for index, chunk in enumerate(ring.chunks(read_into, segment.length, self._pool, is_ready)):
            self._bad_samples += chunk.bad_samples
            self._blind_spots.add(chunk.values, segment.center_hz)
            start_s, end_s = (origin_s + sample / rate_hz for sample in (chunk.first_sample, chunk.end_sample))
            if len(chunk.power):
                waterfall = Waterfall(
                    start_s, ring.grid.row_s, chunk.power, segment.center_hz, rate_hz, self.clock.source
                )
                if self._classifier:
                    self._classifier.add_rows(waterfall)
                if options.pictures or options.watching:
                    yield waterfall
            findings = _lightened(detector.detect(chunk.power, chunk.quiet, last=chunk.last), flow_control.shed)
            dc = chunk.dc if not chunk.last or index == 0 else dc
            valid = max(0, chunk.first_sample - ring.history_samples), chunk.end_sample
            iq = IqBuffer(ring.values, valid, rate_hz, origin_s, dc, findings.spurs, segment.center_hz, findings.floor)
            named = self._pool.submit(
                _name_and_measure,
                self._recogniser.job(iq, findings),
                iq,
                measure_all=options.measure_all and flow_control.shed < Shed.MEASUREMENTS,
                portrayed=set(self._portrayed) if options.pictures else None,
            )
            naming.append(
                _PendingChunk(named, iq, Listening(start_s, end_s, band), chunk.end_sample - chunk.first_sample)
            )
            while len(naming) > (CHUNKS_BEHIND if not chunk.last and (ring.has_more or is_ready()) else 0):
                yield from self._report(naming.popleft(), segment)

    def settle(self, *, are_last: bool) -> Iterator[Event]:
        """Have the model answer for the end of a segment, so that no window spans a retune."""
        if self._classifier and self.sample_count:
            answers, self._classifier = self._classifier.finish(), self._new_classifier()
            with self._track_stage.lock:
                yield from self._track_stage.tracker.consider(
                    answers, self.clock, self._track_stage.now_s, are_last=are_last
                )

    def _new_classifier(self) -> "Classifier | None":
        if self._options.model is None:
            return None
        from skysift.models.classifier import Classifier

        return Classifier(self._options.model, self._rate_hz)

    def _report(self, naming: _PendingChunk, segment: Segment) -> Iterator[Item]:
        options, track_stage, clock, listening = self._options, self._track_stage, self.clock, naming.listening
        named, shown = naming.named.result()
        bursts = self._recogniser.complete(named)
        self.sample_count += naming.sample_count
        self.rate_check.consider(naming.iq, bursts)
        if segment.usable < 1:
            with track_stage.lock:
                bursts = believable(bursts, listening, track_stage.tracker.suspects(), self._rate_hz)
        self._portrayed.update(portrait.burst.link for portrait in shown.portraits)
        yield from shown.portraits
        answers = None
        if self._classifier:
            answers = self._classifier.add_bursts([_burst_event(one, None, clock) for one in bursts], listening.end_s)
        with track_stage.lock:
            news = list(track_stage.add_bursts(bursts, listening, self._rate_hz, clock))
            for burst in bursts if options.bursts else ():
                yield _burst_event(burst, shown.features.get(burst), clock, track_stage.track_of(burst))
            yield from news
            if answers is not None:
                yield from track_stage.tracker.consider(answers, clock, track_stage.now_s, are_last=False)
            if options.watching:
                yield from self._clipper.cut(naming.iq, bursts, track_stage.tracker.alerting(), clock)
        if options.watching:
            yield Boxes(bursts, clock.source)
        unsettled = max((one for one in bursts if one.needs_more_time), key=attrgetter("area"), default=None)
        yield Progress(self.sample_count, unsettled.frequency_hz if unsettled else None)


def _name_and_measure(
    job: Callable[[], NamedChunk], iq: IqBuffer, *, measure_all: bool, portrayed: set[str] | None
) -> tuple[NamedChunk, Measurements]:
    named = job()
    return named, measure_for_display(iq, named.bursts, measure_all=measure_all, portrayed=portrayed)


def _lightened(findings: DetectedBoxes, shed: Shed) -> DetectedBoxes:
    if shed >= Shed.FAINT_SIGNALS:
        findings = replace(findings, residual=None)
    if shed >= Shed.BRIEF_BURSTS:
        findings = replace(findings, boxes=findings.boxes.select(findings.boxes.rows["duration_s"] > _BRIEF_S))
    return findings


def _burst_event(burst: Burst, features: Features | None, clock: Clock, track: str | None = None) -> BurstEvent:
    features, match = features or burst.features, burst.match
    timing = features.timing if features else None
    if not timing and match and match.numerology:  # a model needs them for a link that had no name in its training
        timing = OfdmTiming(1 / match.numerology.spacing_hz, match.numerology.symbol_s, None)
    return BurstEvent(
        **clock.stamp(burst.start_s),
        start_s=burst.start_s,
        duration_s=burst.duration_s,
        offset_hz=burst.offset_hz,
        frequency_hz=burst.frequency_hz,
        bandwidth_hz=features.bandwidth_hz if features else burst.bandwidth_hz,
        snr_db=burst.snr_db,
        continuous=burst.continuous,
        link=burst.link,
        track=track,
        kind=match.kind if match else "unknown",
        confidence=match.confidence if match else None,
        useful_symbol_s=timing.useful_symbol_s if timing else None,
        total_symbol_s=timing.total_symbol_s if timing else None,
        cyclic_prefix_s=timing.cyclic_prefix_s if timing else None,
        subcarrier_spacing_hz=timing.subcarrier_spacing_hz if timing else None,
        why_unknown=None if match else burst.why_unknown,
        cumulant=features.cumulant if features else None,
        spectral_kurtosis=features.spectral_kurtosis if features else None,
    )
