"""From addresses to the feeds that run them."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import cast

from skysift.api import channel_of, deliver, packet_capture_path, recording_of, scan_samples
from skysift.core.bands import Band
from skysift.core.events import Clock, Event
from skysift.core.pictures import Boxes
from skysift.live.addresses import SourceAddress
from skysift.live.feeds.packets import PacketFeed, PacketReplayFeed
from skysift.live.feeds.samples import Feed, Publish, RadioFeed, ReplayFeed
from skysift.live.locating.radio_tap import RadioTap
from skysift.live.locating.service import LocatingService
from skysift.live.options import WatchOptions
from skysift.live.radios.opening import Opened, holds_packets, open_pipe, open_radio, schedules, wanted_bands
from skysift.live.radios.reader import Epoch, RadioReader
from skysift.live.radios.schedule import without
from skysift.pipeline.locating.tap import array_channels, tapped
from skysift.pipeline.settings import FlowControl, Item, Options
from skysift.pipeline.track_stage import TrackStage
from skysift.site.site import Site
from skysift.sources.opening import Source
from skysift.sources.options import start_of
from skysift.sources.recording import Recording
from skysift.sources.sample_types import working_type

_MODEL_WINDOWS_A_DWELL = 2.7  # two must agree, and a dwell is rounded to whole chunks


@dataclass(frozen=True)
class Feeding:
    """Opens a watch's sources."""

    options: WatchOptions
    settings: Options
    stop: threading.Event
    stack: ExitStack
    """Closes the pipes and files."""
    locating: LocatingService

    def live(
        self, addresses: Sequence[SourceAddress], radio_closers: ExitStack, *, warms_up: bool
    ) -> tuple[list[Feed], tuple[Band, ...]]:
        """Open radios, streams and pipes. Give their feeds, and the wanted bands that none of them watches."""
        options, settings, start_utc = self.options, self.settings, start_of(self.options)
        bands, epoch, is_alone = wanted_bands(options), Epoch(), len(addresses) == 1
        feeds, site = list[Feed](), settings.site or Site()
        radios: list[Opened] = []
        for address in addresses:
            pipe = open_pipe(address, self.stack) if address.kind == "pipe" else None
            if pipe and holds_packets(pipe, address, options):
                feeds.append(
                    PacketFeed(address.name, pipe, settings, self.stop, start_utc, None if is_alone else epoch)
                )
            else:
                opened = open_radio(address, {**options, "site": site}, pipe, channel_count=len(site.antennas) or 1)
                radios.append(opened)
                radio_closers.callback(opened.radio.close)
        least_dwell_s = _MODEL_WINDOWS_A_DWELL * settings.model.card.preprocessing.window_s if settings.model else 0
        plans = schedules(radios, bands, least_dwell_s)
        for opened, schedule in zip(radios, plans, strict=True):
            reader = RadioReader(
                opened.radio, schedule, opened.gain_db, self.stop, epoch, is_recording=start_utc is not None
            )
            feeds.append(feed := RadioFeed(opened.name, reader, settings, start_utc))
            radio, calibration = opened.radio, self.locating.calibration
            feed.tap = tap = RadioTap(
                radio.sample_rate_hz, radio.channel_count, site, calibration, schedule, radio.reach
            )
            self.locating.taps.append(tap)
        for opened in radios if warms_up else ():
            from skysift.live.jit_warmup import warm_up

            warm_up(working_type(opened.radio.stored_type))
        watched = [band for schedule in plans for band in schedule.bands]
        return feeds, tuple(without(bands, watched)) if watched else ()

    def replay(self, address: SourceAddress, show: Publish) -> Feed:
        """Open a file. `show` is given the pictures and clips, which a scan does not pass on."""
        options, settings, source = self.options, self.settings, cast(Source, address.target)
        in_real_time = options.get("real_time", False)
        if packet_capture_path(source, options):
            feed = PacketReplayFeed(
                address.name, open_pipe(address, self.stack), settings, self.stop, start_of(options)
            )
            feed.in_real_time, feed.deliver = in_real_time, lambda events: deliver(events, None, settings, options)
            return feed

        site, first = settings.site or Site(), recording_of(source, options)
        channels, scanned = [first], 0
        if first.channels > 1 and site.antennas and options.get("channel") is None:
            channels, scanned = array_channels(partial(channel_of, source, options), first.channels, site)
        tap = RadioTap(first.sample_rate_hz, len(channels), site, self.locating.calibration, channel=scanned)
        is_tapped = len(channels) > 1 or bool(in_real_time and first.segments[0].start_ns)
        self.locating.taps += [tap] * is_tapped

        def shown(items: Iterable[Item], track_stage: TrackStage) -> Iterator[Item]:
            for item in items:
                if isinstance(item, Boxes):
                    tap.add_bursts(item.bursts, track_stage, Clock(settings.sensor_id, item.source))
                if not isinstance(item, Event):
                    show(item)
                yield item

        def scan(recording: Recording, track_stage: TrackStage, flow_control: FlowControl) -> Iterable[Item]:
            if is_tapped:
                recording = tapped([*channels[:scanned], recording, *channels[scanned + 1 :]], scanned, tap.add_piece)
            items = scan_samples(recording, settings, track_stage, flow_control)
            return deliver(shown(items, track_stage), recording, settings, options)

        return ReplayFeed(channels[scanned], scan, settings, self.stop, in_real_time=in_real_time)
