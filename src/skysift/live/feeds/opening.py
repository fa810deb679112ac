"""From addresses to the feeds that run them."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import cast

from skysift.api import deliver, packet_capture_path, recording_of, scan_samples
from skysift.core.bands import Band
from skysift.core.events import Event
from skysift.live.addresses import SourceAddress
from skysift.live.feeds.packets import PacketFeed, PacketReplayFeed
from skysift.live.feeds.samples import Feed, Publish, RadioFeed, ReplayFeed
from skysift.live.options import WatchOptions
from skysift.live.radios.opening import Opened, holds_packets, open_pipe, open_radio, schedules, wanted_bands
from skysift.live.radios.reader import Epoch, RadioReader
from skysift.live.radios.schedule import without
from skysift.pipeline.settings import FlowControl, Item, Options
from skysift.pipeline.track_stage import TrackStage
from skysift.sources.opening import Source
from skysift.sources.options import start_of
from skysift.sources.recording import Recording
from skysift.sources.sample_types import working_type

_MODEL_WINDOWS_A_DWELL = 2.7  # two must agree, and a dwell is rounded to whole chunks


@dataclass(frozen=True)
class Feeding:
    options: WatchOptions
    settings: Options
    stop: threading.Event
    stack: ExitStack
    """Closes the pipes and files."""

    def live(
        self, addresses: Sequence[SourceAddress], radio_closers: ExitStack, *, warms_up: bool
    ) -> tuple[list[Feed], tuple[Band, ...]]:
        """The feeds of radios, streams and pipes, and the wanted bands that none of them watches."""
        options, settings, start_utc = self.options, self.settings, start_of(self.options)
        bands, epoch, is_alone = wanted_bands(options), Epoch(), len(addresses) == 1
        feeds: list[Feed] = []
        radios: list[Opened] = []
        for address in addresses:
            pipe = open_pipe(address, self.stack) if address.kind == "pipe" else None
            if pipe and holds_packets(pipe, address, options):
                feeds.append(
                    PacketFeed(address.name, pipe, settings, self.stop, start_utc, None if is_alone else epoch)
                )
            else:
                radios.append(opened := open_radio(address, options, pipe))
                radio_closers.callback(opened.radio.close)
        least_dwell_s = _MODEL_WINDOWS_A_DWELL * settings.model.card.preprocessing.window_s if settings.model else 0
        plans = schedules(radios, bands, least_dwell_s)
        for opened, schedule in zip(radios, plans, strict=True):
            reader = RadioReader(
                opened.radio, schedule, opened.gain_db, self.stop, epoch, is_recording=start_utc is not None
            )
            feeds.append(RadioFeed(opened.name, reader, settings, start_utc))
        for opened in radios if warms_up else ():
            from skysift.live.jit_warmup import warm_up

            warm_up(working_type(opened.radio.stored_type))
        watched = [band for schedule in plans for band in schedule.bands]
        return feeds, tuple(without(bands, watched)) if watched else ()

    def replay(self, address: SourceAddress, show: Publish) -> Feed:
        """`show` is given the pictures and clips, which a scan does not pass on."""
        options, settings, source = self.options, self.settings, cast(Source, address.target)
        in_real_time = options.get("real_time", False)
        if packet_capture_path(source, options):
            feed = PacketReplayFeed(
                address.name, open_pipe(address, self.stack), settings, self.stop, start_of(options)
            )
            feed.in_real_time, feed.deliver = in_real_time, lambda events: deliver(events, None, settings, options)
            return feed

        def shown(items: Iterable[Item]) -> Iterator[Item]:
            for item in items:
                if not isinstance(item, Event):
                    show(item)
                yield item

        def scan(recording: Recording, track_stage: TrackStage, flow_control: FlowControl) -> Iterable[Item]:
            return deliver(
                shown(scan_samples(recording, settings, track_stage, flow_control)), recording, settings, options
            )

        return ReplayFeed(recording_of(source, options), scan, settings, self.stop, in_real_time=in_real_time)
