"""One sensor's recording, as locating sees it: what its scan found in each round, and snippets of any moment."""

import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np

from skysift.api import scan_samples
from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.events import AlertEvent, Clock, IdentityEvent, SummaryEvent, TrackEvent
from skysift.live.locating.rounds import Holding, reference_cut
from skysift.locate.calibration import Calibration
from skysift.locate.snippets import Cut, Snippet
from skysift.pipeline.locating.array import ArrayMeter
from skysift.pipeline.locating.moments import Moment, thinned
from skysift.pipeline.locating.sample_history import Heard, SampleHistory, Span
from skysift.pipeline.locating.tap import ENGINE_LAG_S, Tap, TappedStage, array_channels, segment_pieces, tapped
from skysift.pipeline.settings import Options
from skysift.site.site import Site
from skysift.sources.metadata import Given
from skysift.sources.opening import open_file
from skysift.sources.recording import ReadInto, Recording
from skysift.sources.sample_types import working_type

SensorSource: TypeAlias = str | os.PathLike[str] | Recording
_Subject = TypeVar("_Subject", TrackEvent, AlertEvent)

_MOST_MOMENTS = 32  # of one track in one round
_READ_SAMPLES = 1 << 18
_REFERENCE_TRIES = 4  # for each look, since a reference may pause


@dataclass
class Round:
    """What a scan found in one round, and how things stood at its end."""

    tracks: list[TrackEvent] = field(default_factory=list)
    alerts: list[AlertEvent] = field(default_factory=list)
    clearings: list[AlertEvent] = field(default_factory=list)
    identities: list[IdentityEvent] = field(default_factory=list)
    moments: dict[str, list[Moment]] = field(default_factory=lambda: defaultdict(list))
    bursts: list[Heard] = field(default_factory=list)


def names_of(sources: Sequence[SensorSource]) -> list[str]:
    """Name each sensor after its file, with the folder too if that is what tells them apart."""
    paths = [one.path if isinstance(one, Recording) else Path(one) for one in sources]
    known = [path.resolve().with_suffix("") for path in paths if path]
    if twice := next((path for path in known if known.count(path) > 1), None):
        raise SkysiftError(f"{twice.name} is given twice; give one recording for each sensor")
    for depth in (1, 2, 3):
        stems = (path and "-".join(path.resolve().with_suffix("").parts[-depth:]) for path in paths)
        if len(set(names := [stem or f"sensor-{at + 1}" for at, stem in enumerate(stems)])) == len(names):
            return names
    return [f"{name}-{at + 1}" for at, name in enumerate(names)]


class SensorRecording:
    """Close it when done. A file of several channels is an array if the site lists `antennas`."""

    def __init__(self, name: str, source: SensorSource, site: Site, given: Given) -> None:
        self.name, self._stack = name, ExitStack()
        if isinstance(source, Recording):
            self.channels, self.scanned = [source], 0
        else:
            with blamed_on(source):
                self.channels, self.scanned = [first := open_file(Path(source), given)], 0
                if first.sample_count is None and not (first.path and first.path.is_file()):
                    raise SkysiftError("a pipe cannot be read twice; save it with `skysift record` first")
                if first.channels > 1 and site.antennas:
                    self.channels, self.scanned = array_channels(
                        lambda at, as_is: open_file(
                            Path(source), given._replace(channel=at, as_is=as_is or given.as_is)
                        ),
                        first.channels,
                        site,
                    )
        self.recording = self.channels[self.scanned]
        self.place, self.start_ns = self.recording.place, self.recording.segments[0].start_ns
        self.rounds: dict[int, Round] = defaultdict(Round)
        self.problem: str | None = None
        self._read_into: ReadInto | None = None

    def close(self) -> None:
        self._stack.close()

    def begin(self, zero_ns: int, round_s: float) -> None:
        """Set the time from which rounds are counted. A recording with no time is taken to begin then."""
        self._zero_ns, self._round_ns = zero_ns, round(round_s * 1e9)
        self.history, self._read_count = SampleHistory(2 * round_s), 0
        self._pieces = segment_pieces(self.recording, zero_ns)
        self._starts_s = [piece.time_s for piece in self._pieces]

    def _time_ns(self, time_s: float) -> int:
        piece = self._pieces[max(0, bisect_right(self._starts_s, time_s + 1e-9) - 1)]
        return piece.time_ns + round((time_s - piece.time_s) * 1e9)

    def _since_zero_s(self, time_s: float) -> float:
        return self.since_zero_s(self._time_ns(time_s))

    def since_zero_s(self, time_ns: int) -> float:
        """Turn a time into seconds since the earliest recording began."""
        return (time_ns - self._zero_ns) * 1e-9

    def round_of(self, time_ns: int) -> int:
        """Give the number of the round that holds a time."""
        return (time_ns - self._zero_ns) // self._round_ns

    def round_ns(self, index: int) -> tuple[int, int]:
        """Give a round's start and end."""
        return self._zero_ns + index * self._round_ns, self._zero_ns + (index + 1) * self._round_ns

    def extent(self, clock: Clock) -> SummaryEvent:
        """Sum it up without a scan."""
        recording, counts = (
            self.recording,
            ("burst_count", "identity_count", "track_count", "drone_count", "alert_count"),
        )
        if recording.sample_count is None:
            raise SkysiftError(f"{recording.path}: its length is unknown; unpack it first")
        return SummaryEvent(
            **clock.stamp(0),
            **dict.fromkeys(counts, 0),  # type: ignore[arg-type]
            duration_s=recording.sample_count / recording.sample_rate_hz,
            sample_rate_hz=recording.sample_rate_hz,
            center_hz=recording.segments[0].center_hz,
            sample_count=recording.sample_count,
            bursts_by_link={},
            elapsed_s=1.0,
            skipped=tuple(recording.skipped),
        )

    def spans(self, duration_s: float) -> list[Span]:
        """Say what it holds, given its length."""
        ends_s = [min(one, duration_s) for one in (*self._starts_s[1:], duration_s)]
        return [
            piece.span._replace(end_ns=piece.time_ns + round((end_s - piece.time_s) * 1e9))
            for piece, end_s in zip(self._pieces, ends_s, strict=True)
            if end_s > piece.time_s
        ]

    def meter(self, history: SampleHistory, site: Site, calibration: Calibration) -> ArrayMeter | None:
        """Make what measures its bearings, if it is an array."""
        return ArrayMeter(history, site.antennas, self.place, calibration) if len(self.channels) > 1 else None

    def scan(self, settings: Options, calibration: Calibration) -> SummaryEvent:
        """Fill `rounds`."""
        site = replace(settings.site or Site(), sensor=self.place)
        history, recording, alerts = SampleHistory(ENGINE_LAG_S), self.recording, dict[str, AlertEvent]()
        stage = TappedStage(site, tap := Tap(history, recording.sample_rate_hz, self.meter(history, site, calibration)))
        if tap.meter:
            recording = tapped(self.channels, self.scanned, history.add, self._zero_ns)
        index, ended = self.round_of(self._time_ns(0)), list[TrackEvent]()

        def close_round(tracks: list[TrackEvent]) -> None:
            now = self.rounds[index]
            now.tracks, now.alerts = (
                [self._retimed(one) for one in tracks],
                [self._retimed(one) for one in alerts.values()],
            )
            now.moments = {key: thinned(its, _MOST_MOMENTS) for key, its in now.moments.items()}
            now.bursts = now.bursts if now.moments else []

        def on_chunk(clock: Clock) -> None:
            nonlocal index
            ended.clear()
            if (reached := self.round_of(self._time_ns(stage.now_s - 1e-6))) > index:
                close_round(stage.tracker.current(clock, stage.now_s))
                index = reached

        def on_bursts(bursts: list[Heard]) -> None:
            history.add_bursts(bursts)
            self.rounds[index].bursts += bursts

        def on_moments(moments: dict[str, list[Moment]]) -> None:
            for key, its in moments.items():
                self.rounds[index].moments[key] += its

        tap.time_ns, tap.on_moments, stage.on_chunk = self._time_ns, on_moments, on_chunk
        tap.on_bursts = on_bursts
        for event in scan_samples(recording, replace(settings, sensor_id=self.name, site=site), stage):
            match event:
                case TrackEvent(state="ended", merged_into=None):
                    ended.append(event)
                case AlertEvent(state="cleared"):
                    alerts.pop(event.id, None)
                    self.rounds[index].clearings.append(self._retimed(event))
                case AlertEvent():
                    alerts[event.id] = event
                case IdentityEvent():
                    self.rounds[index].identities.append(replace(event, time_s=self._since_zero_s(event.time_s)))
                case SummaryEvent():
                    summary = event
        close_round(ended)
        self.problem = tap.meter.problem if tap.meter else None
        return summary

    def _retimed(self, subject: _Subject) -> _Subject:
        if isinstance(subject, AlertEvent):
            return replace(subject, time_s=self._since_zero_s(subject.time_s))
        return replace(
            subject, start_s=self._since_zero_s(subject.start_s), end_s=self._since_zero_s(subject.end_s - 2e-9)
        )

    def read_until(self, time_ns: int) -> None:
        """Have `history` reach a time."""
        with blamed_on(self.recording.path):
            if self._read_into is None:
                self._read_into = self._stack.enter_context(
                    tapped(self.channels, self.scanned, self.history.add, self._zero_ns).open()
                )
            values, count = np.empty(2 * _READ_SAMPLES, working_type(self.recording.stored_type)), _READ_SAMPLES
            while self._time_ns(self._read_count / self.recording.sample_rate_hz) < time_ns and count == _READ_SAMPLES:
                self._read_count += (count := self._read_into(values))

    def snippet(self, cut: Cut) -> Snippet | None:
        """Cut a snippet from no more than a round before the last."""
        self.read_until(cut.end_ns + round(cut.duration_s * 1e8))
        return self.history.snippet(cut, self.scanned) if self.start_ns is not None else None

    def holding(self, index: int, spans: Sequence[Span], site: Site, looks: int) -> Holding | None:
        """Describe one round. None if it has no place."""
        start_ns, end_ns = self.round_ns(index)
        near = tuple(
            one for one in spans if one.start_ns < end_ns + self._round_ns and one.end_ns > start_ns - self._round_ns
        )
        now, references = self.rounds.get(index) or Round(), {}
        self.history.add_bursts(now.bursts)
        for one in site.references if looks else ():
            self.read_until(end_ns)
            references[one.name] = self.history.loudest(
                reference_cut(one), start_ns, end_ns, looks, _REFERENCE_TRIES * looks, self.scanned
            )
        return self.place and Holding(
            sensor=self.name,
            place=self.place,
            altitude_m=self.recording.altitude_m,
            watched_hz=tuple(dict.fromkeys(one.band for one in near)),
            spans=near if self.start_ns is not None else (),
            moments=now.moments,
            references=references,
        )
