"""Scanning, for Python programs. The command line calls nothing else."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack, cast

from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.events import AlertEvent, BurstEvent, Event, IdentityEvent, SummaryEvent, TrackEvent
from skysift.core.units import count_of, parse_seconds
from skysift.links.link import Link
from skysift.messages.makers import Makers, load_makers
from skysift.outputs import notebook, wording
from skysift.outputs.findings import Findings
from skysift.outputs.report.digest import ScanDigest
from skysift.outputs.sigmf import Annotator
from skysift.pipeline.packets import PacketScanner
from skysift.pipeline.scanner import Scanner
from skysift.pipeline.settings import FlowControl, Item, Options, Progress
from skysift.pipeline.totals import total_of
from skysift.pipeline.track_stage import TrackStage
from skysift.site.site import Site
from skysift.sources.captures.packets import is_packet_capture
from skysift.sources.opening import Source, open_recording
from skysift.sources.options import FileOptions, check_option_names, start_of
from skysift.sources.recording import Recording

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from skysift.models.model import Model
    from skysift.outputs.report.page import Report


class LinkOptions(FileOptions, total=False):
    """What you say of a file, and your own links."""

    links: str | os.PathLike[str] | Mapping[str, Link] | None
    """A file of your own links, or what `load_links` made of one."""


class ScanOptions(LinkOptions, total=False):
    """The keyword arguments of `scan`."""

    site: str | os.PathLike[str] | Site | None
    """A site file, or what `load_site` made of one. With none, nothing is authorised."""
    makers: str | os.PathLike[str] | Makers | None
    """Your own table of drone makers' Wi-Fi addresses and names, or what `load_makers` made of one."""
    model: "str | os.PathLike[str] | Model | None"
    """A model that `train` saved, or what `load_model` made of one."""
    bursts: bool
    """Measure and report every burst, which is slower."""
    annotate: bool
    """Write the bursts to the file's SigMF metadata."""
    report: "str | os.PathLike[str] | Report | None"
    """Where to write an HTML page, or a `Report` that collects several scans."""
    sensor_id: str
    on_progress: Callable[[int, int | None], None] | None
    """Called with the samples done, and the total if it is known."""


_TABLES: dict[str, type[Event]] = {
    "tracks": TrackEvent,
    "drones": TrackEvent,
    "alerts": AlertEvent,
    "identities": IdentityEvent,
    "bursts": BurstEvent,
}


@dataclass(frozen=True, repr=False)
class ScanResult:
    """All that a scan found. In a notebook it shows itself as a table."""

    events: tuple[Event, ...]
    _scanned: tuple[Source, ScanOptions] | None = field(default=None, compare=False)
    """What `plot` reads again."""

    def __repr__(self) -> str:
        counts = f"{count_of(len(self.tracks), 'track')}, {count_of(len(self.alerts), 'alert')}"
        return f"<ScanResult: {wording.headline(Findings(self.events))} {counts}; {wording.extent(self.summary)}>"

    def _repr_html_(self) -> str:
        return notebook.html_of(Findings(self.events), self.summary)

    def __reduce__(self) -> tuple[Any, ...]:
        is_file = self._scanned and isinstance(self._scanned[0], str | os.PathLike)
        return ScanResult, (self.events, self._scanned if is_file else None)

    def to_pandas(self, what: Literal["tracks", "drones", "alerts", "identities", "bursts"] = "tracks") -> "DataFrame":
        """Give one of its lists as a table, with a column for each field of the events.

        >>> import skysift
        >>> result = skysift.scan(skysift.Scene([skysift.Signal("ocusync")], 20e6, 0.02).recording(), bursts=True)
        >>> result.to_pandas()[["id", "link", "kind"]]
           id     link   kind
        0  T1  ocusync  drone
        >>> result.to_pandas("bursts")["track"].unique().tolist()
        ['T1']
        """
        if what not in _TABLES:
            raise SkysiftError(f"{what!r} is not a table; use one of {', '.join(_TABLES)}")
        if what == "bursts" and not self.bursts and self.summary.sample_count and self.summary.burst_count:
            raise SkysiftError("this scan did not keep its bursts; scan with bursts=True")
        return notebook.table_of(getattr(self, what), _TABLES[what])

    def plot(
        self, start_s: float | str = 0.0, duration_s: float | str | None = None, *, channel: int | None = None
    ) -> "Figure":
        """Draw the waterfall, or a part of it, with a box round each burst. It scans the source again.

        Give `channel` if the scan read several.

        >>> import skysift
        >>> result = skysift.scan(skysift.Scene([skysift.Signal("ocusync")], 20e6, 0.02).recording())
        >>> result.plot(duration_s="10ms").savefig("waterfall.png")
        """
        from skysift.outputs.waterfall_plot import plot_waterfall  # loads Matplotlib

        if not self._scanned or not self.summary.sample_count:
            raise SkysiftError("only samples that can be read again can be drawn; scan a recording or an array")
        source, options = self._scanned
        options = options if channel is None else {**options, "channel": channel}
        recording, settings = sole_recording_of(source, options), settings_of(options)
        end_s = math.inf if duration_s is None else parse_seconds(start_s) + parse_seconds(duration_s)
        items = scan_samples(recording, replace(settings, bursts=True, pictures=True))
        return notebook.showing_itself(plot_waterfall(items, recording, parse_seconds(start_s), end_s, self.tracks))

    @property
    def tracks(self) -> list[TrackEvent]:
        """List each track once, as it ended, but for those that were merged into another."""
        ended = (event for event in self.events if isinstance(event, TrackEvent) and event.state == "ended")
        return [track for track in ended if not track.merged_into]

    @property
    def drones(self) -> list[TrackEvent]:
        """List the tracks of kind `drone`."""
        return [track for track in self.tracks if track.kind == "drone"]

    @property
    def alerts(self) -> list[AlertEvent]:
        """List each alert that was not withdrawn, once, the most severe first."""
        return Findings(self.events).alerts

    @property
    def identities(self) -> list[IdentityEvent]:
        """List each decoded broadcast."""
        return [event for event in self.events if isinstance(event, IdentityEvent)]

    @property
    def bursts(self) -> list[BurstEvent]:
        """List each burst, if the scan had `bursts=True`. One whose track was merged names the track that remained."""
        leaders: dict[str | None, str] = {}
        for event in reversed(self.events):
            if isinstance(event, TrackEvent) and event.merged_into:
                leaders[event.id] = leaders.get(event.merged_into, event.merged_into)
        bursts = (event for event in self.events if isinstance(event, BurstEvent))
        return [replace(one, track=leaders[one.track]) if one.track in leaders else one for one in bursts]

    @property
    def summary(self) -> SummaryEvent:
        """Give the last event, which sums the scan up."""
        last = self.events[-1]
        assert isinstance(last, SummaryEvent)
        return last


def scan(source: Source, **options: Unpack[ScanOptions]) -> ScanResult:
    """Scan a recording, a packet capture, an array of IQ samples, or an iterable of such arrays.

    Raises `SkysiftError` for input that cannot be used.

    >>> import skysift
    >>> skysift.scan(skysift.Scene([skysift.Signal("ocusync")], 20e6, 0.02).recording())
    <ScanResult: Drone found: DJI OcuSync... 1 track, 1 alert; 20 ms at 20 MS/s, centre unknown, ... bursts>
    """
    events = tuple(iter_events(source, **options))
    again = cast(ScanOptions, {name: options.get(name) for name in options.keys() & LinkOptions.__annotations__})
    return ScanResult(events, (source, again) if can_be_read_again(source) else None)


def iter_events(source: Source, **options: Unpack[ScanOptions]) -> Iterator[Event]:
    """Scan as `scan` does, but yield each event when it is known, and keep none. The summary comes last.

    >>> import skysift
    >>> events = skysift.iter_events(skysift.Scene([skysift.Signal("ocusync")], 20e6, 0.02).recording())
    >>> [event.state for event in events if isinstance(event, skysift.AlertEvent)]
    ['raised']
    """
    check_option_names(options, ScanOptions.__annotations__)
    settings, start_utc = settings_of(options), start_of(options)
    if path := packet_capture_path(source, options):
        yield from deliver(PacketScanner(path, settings, start_utc).run(), None, settings, options)
    else:
        recording = recording_of(source, options)
        has_several = _leaves_the_channel_open(source, recording, options)
        if has_several and settings.site and settings.site.antennas:
            yield from _scan_array(source, recording.channels, settings, settings.site, options)
        elif has_several:
            yield from _writing_report(partial(_scan_each_channel, source, recording.channels, settings), options)
        else:
            yield from deliver(scan_samples(recording, settings), recording, settings, options)


def _is_a_file(source: Source) -> bool:
    return isinstance(source, str | os.PathLike) and not (Path(source).is_fifo() or Path(source).is_char_device())


def _leaves_the_channel_open(source: Source, recording: Recording, options: ScanOptions) -> bool:
    return recording.channels > 1 and options.get("channel") is None and _is_a_file(source)


def can_be_read_again(source: Source) -> bool:
    """Tell a file or an array from a pipe or an iterator."""
    if isinstance(source, Recording):
        return _is_a_file(source.path) if source.path else source.sample_count is not None
    return _is_a_file(source) or hasattr(source, "__array__")


def _scan_array(source: Source, count: int, settings: Options, site: Site, options: ScanOptions) -> Iterator[Event]:
    """One channel is scanned, and all of them give its drones' bearings."""
    from skysift.outputs.calibration_file import CalibrationFile
    from skysift.pipeline.locating.tap import ArrayScan

    calibration = CalibrationFile(None, keeps=False).calibration
    with blamed_on(cast(Path, source)):
        array = ArrayScan(partial(channel_of, source, options), count, site, calibration)
    yield from deliver(
        array.noted(scan_samples(array.recording, settings, array.stage)), array.recording, settings, options
    )


def _scan_each_channel(source: Source, count: int, settings: Options, options: ScanOptions) -> Iterator[Event]:
    """An unused input may hold nothing, so a file is refused only if every channel is."""
    summaries, refusals = [], {}
    for channel in range(count):
        chosen: ScanOptions = {**options, "channel": channel}
        try:
            recording = recording_of(source, chosen)
            items = scan_samples(recording, settings, TrackStage(settings.site, id_suffix=f"-ch{channel}"))
            for event in deliver(items, recording, settings, chosen):
                if isinstance(event, SummaryEvent):
                    summaries.append(event)
                else:
                    yield event
        except SkysiftError as error:
            refusals[channel] = error
    if not summaries:
        raise refusals[0]
    total = total_of(summaries)
    yield replace(
        total, skipped=(*total.skipped, *(f"channel {channel} of {why}" for channel, why in refusals.items()))
    )


def _writing_report(scan_with: Callable[[ScanOptions], Iterator[Event]], options: ScanOptions) -> Iterator[Event]:
    """A path is made a `Report`, and written before the summary. A caller's own `Report` is theirs to write."""
    if not isinstance(path := options.get("report"), str | os.PathLike):
        yield from scan_with(options)
        return
    from skysift.outputs.report.page import Report  # loads Matplotlib

    report = Report(path)
    for event in scan_with({**options, "report": report}):
        if isinstance(event, SummaryEvent):
            report.write()
        yield event


def settings_of(options: ScanOptions) -> Options:
    """Load the files that the options name."""
    site, makers = options.get("site"), options.get("makers")
    if isinstance(site, str | os.PathLike):
        from skysift.site.loading import load_site  # loads pydantic

        site = load_site(site)
    if isinstance(model := options.get("model"), str | os.PathLike):
        from skysift.models.file import load_model

        model = load_model(model)
    if isinstance(links := options.get("links"), str | os.PathLike):
        from skysift.links.user_links import load_links

        links = load_links(links)
    return Options(
        options.get("sensor_id", "local"),
        bursts=bool(options.get("bursts") or options.get("annotate") or options.get("report")),
        measure_all=options.get("bursts", False),
        pictures=bool(options.get("report")),
        rate_was_typed=options.get("sample_rate_hz") is not None,
        site=site,
        model=model,
        makers=load_makers(Path(makers)) if isinstance(makers, str | os.PathLike) else makers,
        links=links,
    )


def packet_capture_path(source: Source, options: ScanOptions) -> Path | None:
    """Give the source's path if it is a packet capture, and None for samples."""
    if not (isinstance(source, str | os.PathLike) and not options.get("format") and is_packet_capture(Path(source))):
        return None
    if options.get("annotate"):
        raise SkysiftError(f"{source}: a packet capture has no samples to annotate; leave out --annotate")
    return Path(source)


def recording_of(source: Source, options: ScanOptions) -> Recording:
    """Open a source of samples with the options that describe it."""
    recording = open_recording(
        source,
        sample_rate_hz=options.get("sample_rate_hz"),
        center_hz=options.get("center_hz"),
        format=options.get("format"),
        channel=options.get("channel"),
        channels=options.get("channels"),
        variable=options.get("variable"),
        as_is=options.get("as_is", False),
    )
    return _starting_at(recording, start_utc) if (start_utc := start_of(options)) else recording


def sole_recording_of(source: Source, options: ScanOptions) -> Recording:
    """Open a source for work on one channel. A scan reads them all, so the first would often be the wrong one."""
    recording = recording_of(source, options)
    if _leaves_the_channel_open(source, recording, options):
        raise SkysiftError(f"{source}: it has {recording.channels} channels; choose one like --channel 0")
    return recording


def channel_of(source: Source, options: ScanOptions, channel: int, as_is: bool) -> Recording:
    """Open one channel of a file. With `as_is`, its samples are not checked."""
    return recording_of(source, {**options, "channel": channel, "as_is": as_is or options.get("as_is", False)})


def deliver(
    items: Iterable[Item], recording: Recording | None, settings: Options, options: ScanOptions
) -> Iterator[Event]:
    """Make the report and the annotations, and pass on the events that were asked for."""
    return _writing_report(partial(_deliver, items, recording, settings), options)


def _deliver(
    items: Iterable[Item], recording: Recording | None, settings: Options, options: ScanOptions
) -> Iterator[Event]:
    report, digest = cast("Report | None", options.get("report")), ScanDigest(settings.site)
    wants_bursts, on_progress = options.get("bursts", False), options.get("on_progress")
    annotator = Annotator(recording) if recording and options.get("annotate") else None
    sample_count = recording.sample_count if recording else None

    for item in items:
        if isinstance(item, SummaryEvent) and annotator:
            annotator.write()
            if annotator.left_out:
                left_out = f"{count_of(annotator.left_out, 'burst')} past the limit on annotations"
                item = replace(item, skipped=(*item.skipped, left_out))
        if report:
            digest.add(item)
            if isinstance(item, SummaryEvent):
                report.add(digest)
        if isinstance(item, Progress) and on_progress:
            on_progress(item.samples_done, sample_count)
        if isinstance(item, BurstEvent) and annotator:
            annotator.add(item)
        if isinstance(item, Event) and (wants_bursts or not isinstance(item, BurstEvent)):
            yield item


def scan_samples(
    recording: Recording,
    settings: Options,
    track_stage: TrackStage | None = None,
    flow_control: FlowControl | None = None,
) -> Iterator[Item]:
    """Run the pipeline over a recording, and name its file in any error."""
    with blamed_on(recording.path):
        yield from Scanner(recording, settings, track_stage, flow_control).run()


def _starting_at(recording: Recording, start_utc: datetime) -> Recording:
    """Later segments keep their distance in time from the first, if the file gives it."""
    first, *later = recording.segments
    shift = start_utc - first.start_time if first.start_time else None
    moved = (
        replace(one, start_time=None if shift is None else one.start_time and one.start_time + shift) for one in later
    )
    return replace(recording, segments=(replace(first, start_time=start_utc, extra_ns=0), *moved))
