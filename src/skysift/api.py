"""Scanning, for Python programs. The command line calls nothing else."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Unpack, cast

from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.events import AlertEvent, BurstEvent, Event, IdentityEvent, SummaryEvent, TrackEvent
from skysift.core.units import count_of
from skysift.links.link import Link
from skysift.messages.makers import Makers, load_makers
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
    from skysift.models.model import Model
    from skysift.outputs.report.page import Report


class ScanOptions(FileOptions, total=False):
    site: str | os.PathLike[str] | Site | None
    """A site file, or what `load_site` made of one. With none, nothing is authorised."""
    makers: str | os.PathLike[str] | Makers | None
    """Your own table of drone makers' Wi-Fi addresses and names, or what `load_makers` made of one."""
    links: str | os.PathLike[str] | Mapping[str, Link] | None
    """A file of your own links, or what `load_links` made of one."""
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


@dataclass(frozen=True)
class ScanResult:
    events: tuple[Event, ...]

    @property
    def tracks(self) -> list[TrackEvent]:
        """Each track once, as it ended, but for those that were merged into another."""
        ended = (event for event in self.events if isinstance(event, TrackEvent) and event.state == "ended")
        return [track for track in ended if not track.merged_into]

    @property
    def drones(self) -> list[TrackEvent]:
        return [track for track in self.tracks if track.kind == "drone"]

    @property
    def alerts(self) -> list[AlertEvent]:
        """Each alert that was not withdrawn, once, the most severe first."""
        return Findings(self.events).alerts

    @property
    def identities(self) -> list[IdentityEvent]:
        return [event for event in self.events if isinstance(event, IdentityEvent)]

    @property
    def bursts(self) -> list[BurstEvent]:
        return [event for event in self.events if isinstance(event, BurstEvent)]

    @property
    def summary(self) -> SummaryEvent:
        last = self.events[-1]
        assert isinstance(last, SummaryEvent)
        return last


def scan(source: Source, **options: Unpack[ScanOptions]) -> ScanResult:
    """Scan a recording, a packet capture, an array of IQ samples, or an iterable of such arrays.

    Raises `SkysiftError` for input that cannot be used.
    """
    return ScanResult(tuple(iter_events(source, **options)))


def iter_events(source: Source, **options: Unpack[ScanOptions]) -> Iterator[Event]:
    """As `scan`, but yields each event when it is known, and keeps none. The summary comes last."""
    check_option_names(options, ScanOptions.__annotations__)
    settings, start_utc = settings_of(options), start_of(options)
    if path := packet_capture_path(source, options):
        yield from deliver(PacketScanner(path, settings, start_utc).run(), None, settings, options)
    else:
        recording = recording_of(source, options)
        if recording.channels > 1 and options.get("channel") is None and _can_be_read_again(source):
            yield from _writing_report(partial(_scan_each_channel, source, recording.channels, settings), options)
        else:
            yield from deliver(scan_samples(recording, settings), recording, settings, options)


def _can_be_read_again(source: Source) -> bool:
    return isinstance(source, str | os.PathLike) and not (Path(source).is_fifo() or Path(source).is_char_device())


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
    """None for samples."""
    if not (isinstance(source, str | os.PathLike) and not options.get("format") and is_packet_capture(Path(source))):
        return None
    if options.get("annotate"):
        raise SkysiftError(f"{source}: a packet capture has no samples to annotate; leave out --annotate")
    return Path(source)


def recording_of(source: Source, options: ScanOptions) -> Recording:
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


def deliver(
    items: Iterable[Item], recording: Recording | None, settings: Options, options: ScanOptions
) -> Iterator[Event]:
    """Make the report and the annotations, and pass on the events that were asked for."""
    return _writing_report(partial(_deliver, items, recording, settings), options)


def _deliver(
    items: Iterable[Item], recording: Recording | None, settings: Options, options: ScanOptions
) -> Iterator[Event]:
    report, sketch = cast("Report | None", options.get("report")), ScanDigest(settings.site)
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
            sketch.add(item)
            if isinstance(item, SummaryEvent):
                report.add(sketch)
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
