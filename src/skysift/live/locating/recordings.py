"""`locate`: one picture, with measured positions, from several sensors' recordings."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, cast

from skysift.api import ScanOptions, ScanResult, settings_of
from skysift.core.bands import Band
from skysift.core.errors import SkysiftError
from skysift.core.events import AlertEvent, Clock, Event, HealthEvent, TrackEvent
from skysift.live.addresses import parse_band
from skysift.live.locating.band import band_cut, locate_band
from skysift.live.locating.rounds import Rounds
from skysift.live.locating.scans import Round, SensorRecording, SensorSource, names_of
from skysift.live.network.merging import Merger
from skysift.live.network.reports import RemoteState, believable
from skysift.locate.snippets import Cut, Snippet, utc_of
from skysift.outputs.calibration_file import CalibrationFile
from skysift.outputs.findings import Findings
from skysift.outputs.report.digest import ScanDigest
from skysift.pipeline.settings import Options
from skysift.pipeline.totals import total_of
from skysift.site.site import Site
from skysift.sources.metadata import Given
from skysift.sources.options import check_option_names
from skysift.sources.recording import LOWEST_RATE_HZ

if TYPE_CHECKING:
    from skysift.links.link import Link
    from skysift.messages.makers import Makers
    from skysift.models.model import Model

MOST_SENSORS = 32
_ROUND_S = 0.5
_LOOKS_IN_ALL, _LOOKS_A_ROUND = 8, 2  # the first is enough to doubt a broadcast by, if a few fail
_STANDS_FOR_S = 3.0  # after its recording ends, a sensor's picture counts for as long as a track would last


class LocateOptions(TypedDict, total=False):
    """The keyword arguments of `locate`. Those that `scan` has too mean the same."""

    site: str | os.PathLike[str] | Site | None
    band: str | Band | None
    """Locate whatever is in this band, such as `"75.5k-79.5k"`, and look for no drones."""
    report: str | os.PathLike[str] | None
    state_folder: str | os.PathLike[str] | None
    """Where the calibration is kept. By default, where `watch` keeps it."""
    makers: "str | os.PathLike[str] | Makers | None"
    links: "str | os.PathLike[str] | Mapping[str, Link] | None"
    model: "str | os.PathLike[str] | Model | None"
    as_is: bool


def locate(*sources: SensorSource, **options: Unpack[LocateOptions]) -> ScanResult:
    """Find drones and their positions in one recording from each sensor, placed and timed by its SigMF metadata.

    The result is a scan's, for the merged picture. Raises `SkysiftError` for input that cannot be used.

    >>> import skysift
    >>> from skysift.simulate.field import field_of
    >>> field = field_of(skysift.Scene([skysift.Signal("ocusync", "10mhz")], 20e6, 0.02, 2.44e9, "cs16"))
    >>> recordings = [recording for recording, _ in field.recordings(20e6, [(2.44e9, 0.02)])]
    >>> [drone.position_source for drone in skysift.locate(*recordings, state_folder=".").drones]
    ['tdoa']
    """
    check_option_names(options, LocateOptions.__annotations__)
    if not 0 < len(sources) <= MOST_SENSORS:
        raise SkysiftError(f"give one recording for each of 1 to {MOST_SENSORS} sensors, not {len(sources)}")
    began_s, report = time.perf_counter(), None
    if path := options.get("report"):
        from skysift.outputs.report.page import Report  # loads Matplotlib

        report = Report(path)
    band = None if (text := options.get("band")) is None else parse_band(text, lowest_hz=1)
    settings = settings_of(cast(ScanOptions, {**options, "report": None}))
    site, kept = settings.site or Site(), CalibrationFile(options.get("state_folder"))
    given = Given(as_is=options.get("as_is", False), lowest_rate_hz=1 if band else LOWEST_RATE_HZ)
    with ExitStack() as stack:
        sensors = [
            stack.enter_context(closing(SensorRecording(name, source, site, given)))
            for name, source in zip(names_of(sources), sources, strict=True)
        ]
        _check(sensors, site)
        if len(sensors) == 1:
            site = replace(site, sensor=sensors[0].place)
        run = _Run(sensors, replace(settings, site=site), kept, band)
        events = [*run.events(), *run.ending(time.perf_counter() - began_s)]
    if report:
        digest = ScanDigest(site, {one.name: one.place for one in sensors if one.place})
        for event in events:
            digest.add(event)
        report.add(digest)
        report.write()
    return ScanResult(tuple(events))


def _check(sensors: Sequence[SensorRecording], site: Site) -> None:
    for one in sensors:
        which = one.recording.path or one.name
        if one.place is None and len(sensors) > 1:
            raise SkysiftError(f"{which}: it has no core:geolocation; add it, or record with `skysift record --site`")
        if len(sensors) > 1 and all(segment.center_hz is None for segment in one.recording.segments):
            raise SkysiftError(f"{which}: it has no centre frequency; add core:frequency to its capture")
        one.place = one.place or site.sensor


def _coalesced(events: Iterable[TrackEvent | AlertEvent]) -> list[TrackEvent | AlertEvent]:
    """The last event of each track and alert, which is its first if it has just begun."""
    found: dict[tuple[str, str], TrackEvent | AlertEvent] = {}
    for event in events:
        first = found.get(key := (event.event, event.id))
        if first and first.state in ("new", "raised") and event.state in ("ended", "cleared"):
            del found[key]
        else:
            found[key] = replace(event, state=first.state) if first and event.state == "updated" else event  # type: ignore[arg-type]
    return sorted(found.values(), key=lambda one: isinstance(one, AlertEvent))


class _Run:
    def __init__(
        self, sensors: list[SensorRecording], settings: Options, kept: CalibrationFile, band: Band | None
    ) -> None:
        self._sensors, self._settings, self._kept, self._band = {one.name: one for one in sensors}, settings, kept, band
        self._site, self._told = settings.site or Site(), list[Event]()
        self._zero_ns = min((one.start_ns for one in sensors if one.start_ns is not None), default=0)
        self._clock = Clock("locate", ", ".join(self._sensors), utc_of(self._zero_ns) if self._zero_ns else None)
        self._round_s = max(_ROUND_S, _LOOKS_IN_ALL * band_cut(band).duration_s if band else 0)
        self._rounds = Rounds(self._fetch, kept.calibration, self._zero_ns, times_are_true=True)
        self._problems: dict[str, None] = {}
        for one in sensors:
            one.begin(self._zero_ns, self._round_s)

    def _fetch(self, cuts: Mapping[str, Cut]) -> dict[str, Snippet]:
        return {name: snippet for name, cut in cuts.items() if (snippet := self._sensors[name].snippet(cut))}

    def events(self) -> Iterator[Event]:
        sensors, calibration = self._sensors.values(), self._kept.calibration
        self._summaries = [
            one.extent(self._clock) if self._band else one.scan(self._settings, calibration) for one in sensors
        ]
        self._spans = {
            one.name: one.spans(summary.duration_s) for one, summary in zip(sensors, self._summaries, strict=True)
        }
        self._duration_s = (max(span.end_ns for spans in self._spans.values() for span in spans) - self._zero_ns) * 1e-9
        events = (
            locate_band(
                self._band,
                list(sensors),
                self._spans,
                self._rounds,
                self._site,
                calibration,
                self._clock,
                self._problems,
            )
            if self._band
            else self._merged()
        )
        for event in events:
            self._told.append(event)
            yield event

    def _merged(self) -> Iterator[Event]:
        merger, rounds, site, standing = Merger([]), self._rounds, self._site, dict[str, TrackEvent]()
        indices = sorted({index for one in self._sensors.values() for index in one.rounds})
        busy = sum(
            any(one.rounds[index].moments for one in self._sensors.values() if index in one.rounds) for index in indices
        )
        looks, latest = max(_LOOKS_A_ROUND, -(-_LOOKS_IN_ALL // max(1, busy))), dict[str, tuple[int, Round]]()
        for index in indices:
            now_s = min((index + 1) * self._round_s, self._duration_s)
            news = {name: one.rounds[index] for name, one in self._sensors.items() if index in one.rounds}
            latest = {name: one for name, one in latest.items() if (index - one[0]) * self._round_s < _STANDS_FOR_S}
            latest |= {name: (index, one) for name, one in news.items()}
            tracks = [self._state(track, track.end_s) for _, one in latest.values() for track in one.tracks]
            alerts = [self._state(alert, alert.time_s) for _, one in latest.values() for alert in one.alerts]
            clearings = [believable(alert) for one in news.values() for alert in one.clearings]
            when: dict[str, Any] = {"site": site, "now_s": now_s, "now_utc": self._clock.time_utc(now_s)}
            events = list(merger.update(tracks, alerts, clearings, **when))

            is_busy = any(one.moments for one in news.values())
            holdings = {
                name: one.holding(index, self._spans[name], site, looks * is_busy)
                for name, one in self._sensors.items()
            }
            rounds.begin({name: one for name, one in holdings.items() if one}, site, now_s)
            targets = rounds.targets(merger.subjects, dict.fromkeys(merger.subjects, looks), newest=False)
            if any(target.looks for target in targets.values()):
                rounds.time_clocks(site, targets.values(), 4 * looks, now_s)
            for key, located in rounds.locate(targets, now_s).items():
                merger.add_located(key, located)
            self._problems |= dict.fromkeys(rounds.locator.problems)
            events += merger.update(tracks, alerts, (), **when)
            rounds.withdraw_doubted(merger.subjects)

            for identity in sorted(
                (one for its in news.values() for one in its.identities), key=lambda one: one.time_s
            ):
                own_id = f"{identity.sensor_id}/{identity.track}"
                yield replace(identity, track=merger.merged_ids.get(own_id, own_id))
            for event in _coalesced(events):
                event = event if self._zero_ns else replace(event, time_utc=None, position_time_utc=None)
                if isinstance(event, TrackEvent):
                    standing[event.id] = event
                if event.verdict or event.state != "updated":
                    yield event
        yield from (replace(track, state="ended") for track in standing.values() if track.state != "ended")

    def _state(self, subject: Any, heard_s: float) -> RemoteState[Any]:
        return RemoteState(believable(subject), heard_s, sensor_place=self._sensors[subject.sensor_id].place)

    def _hints(self) -> Iterator[str]:
        sensors = self._sensors.values()
        if self._band:
            yield "With --band, drones are not looked for"
        yield from (f"{one.name}: {one.problem}" for one in sensors if one.problem)
        if len(sensors) > 1 and (untimed := [one.name for one in sensors if one.start_ns is None]):
            yield f"With no core:datetime, only levels and bearings are used from {', '.join(untimed)}"
        timed = [self._spans[one.name] for one in sensors if one.start_ns is not None]
        if len(timed) > 1 and max(spans[0].start_ns for spans in timed) > min(spans[-1].end_ns for spans in timed):
            yield "The recordings do not all cover the same time, which time differences need"
        if len(sensors) < 3 and not any(len(one.channels) > 1 for one in sensors):
            yield "Time differences need three sensors, and a bearing needs [sensor] antennas and a channel for each"
        yield from self._problems

    def ending(self, elapsed_s: float) -> Iterator[Event]:
        hints, stamp, findings = tuple(self._hints()), self._clock.stamp(self._duration_s), Findings(self._told)
        try:
            saved = (
                f"This flight has changed the sensors' calibration, which is kept in {self._kept.path}",
            ) * self._kept.save()
        except SkysiftError as error:
            saved = (f"The calibration could not be kept: {error}",)
        detail = self._rounds.condition() if len(self._sensors) > 1 else "One sensor"
        yield HealthEvent(
            **stamp | {"source": "locating"}, state="ok", detail=detail, time_s=self._duration_s, warnings=hints
        )
        total, tracks = total_of(self._summaries), findings.tracks
        named = list(zip(self._sensors, self._summaries, strict=True))
        yield replace(
            total,
            **stamp,
            duration_s=self._duration_s,
            track_count=len(tracks),
            drone_count=sum(track.kind == "drone" for track in tracks),
            alert_count=len(findings.alerts),
            elapsed_s=elapsed_s,
            samples_per_s=(total.sample_count or 0) / elapsed_s,
            skipped=tuple(f"{line}, in {name}" for name, one in named for line in one.skipped),
            hints=(*hints, *total.hints, *saved),
        )
