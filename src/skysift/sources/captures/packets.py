"""Identities from a Wi-Fi card's or Bluetooth sniffer's capture."""

import struct
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from math import inf
from pathlib import Path
from typing import BinaryIO, TypeAlias

from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.identity import Broadcast, Identity
from skysift.core.units import count_of
from skysift.messages.makers import Makers, load_makers
from skysift.messages.wifi_broadcast import REPORT_EVERY_S
from skysift.sources.captures.clocks import Timeline
from skysift.sources.captures.link_types import ChecksumError, ForeignError, FrameReader, Heard
from skysift.sources.captures.pcap import MAGICS, DamagedError, read_packets

_SUFFIXES = (".pcap", ".pcapng", ".cap")
_FOREIGN = "of link type"
_LAST_CLOCK_S = 1e11  # the year 5138
_MOST_AHEAD = 20_000  # packets: some seconds of a busy channel
_MOST_LINKS = 1024  # more video links than this at once are a flood, which the tracker deals with

_Parsed: TypeAlias = tuple[int, float | None, Heard]
"""A packet's interface, its timestamp, and what it held."""


def is_packet_capture(path: Path) -> bool:
    """Tell a capture by its suffix or its first bytes. A pipe is not looked into, since that would use them up."""
    if path.suffix.lower() in _SUFFIXES:
        return True
    with blamed_on(path):
        if not path.is_file():
            return False
        with path.open("rb") as stream:
            return stream.read(4) in MAGICS


class PacketCapture:
    """A pcap, pcapng or btsnoop file, or a buffered stream of one, which may end early by raising `EOFError`."""

    def __init__(self, path: Path | BinaryIO, makers: Makers | None = None) -> None:
        self._source, self._makers = path, makers or load_makers()
        self.packet_count = self.drone_packet_count = 0
        self.timeline = Timeline()
        self.first_s: float | None = None
        self.latest_s: float | None = None
        """Of the packets so far, by the capture's own clock."""
        self.is_finished = isinstance(path, Path)
        """Whether it may be read ahead, to tell a silence from a second clock. A live stream cannot wait."""
        self._passed_over: Counter[str] = Counter()
        self._ending: tuple[str, ...] = ()
        self._reported_s: dict[Identity, float] = {}

    @property
    def readable_count(self) -> int:
        """Count the packets in which a broadcast would have been found."""
        return self.packet_count - self._passed_over.total()

    @property
    def skipped(self) -> tuple[str, ...]:
        """Say what was not read, and why."""
        return (*(f"{count_of(count, 'packet')} {why}" for why, count in self._passed_over.items()), *self._ending)

    def broadcasts(self) -> Iterator[Broadcast]:
        """Give each drone's broadcast as soon as it is read. Nothing is kept of the others."""
        source = self._source
        with (
            blamed_on(source if isinstance(source, Path) else None),
            source.open("rb") if isinstance(source, Path) else nullcontext(source) as stream,
        ):
            yield from self._timed(self._read(stream))
            if self.packet_count == sum(count for why, count in self._passed_over.items() if _FOREIGN in why) > 0:
                raise SkysiftError(
                    f"it holds no 802.11 or Bluetooth LE frames, only {self.skipped[0]}; "
                    "capture with the Wi-Fi card in monitor mode, or from a Bluetooth adapter or sniffer"
                )

    def _timed(self, packets: Iterator[_Parsed]) -> Iterator[Broadcast]:
        timeline, waiting = self.timeline, deque[_Parsed]()

        def ahead() -> Iterator[tuple[int, float | None]]:
            yield from (packet[:2] for packet in waiting)
            for packet in islice(packets, _MOST_AHEAD - len(waiting)):
                waiting.append(packet)
                yield packet[:2]

        while packet := waiting.popleft() if waiting else next(packets, None):
            interface, clock_s, heard = packet
            time_s = timeline.now_s
            if clock_s is not None:
                self.first_s, self.latest_s = clock_s if self.first_s is None else self.first_s, clock_s
                time_s = timeline.place(interface, clock_s, ahead if self.is_finished else None)
            for identity, frequency_hz, level_dbm in heard:
                if identity.is_a_link:
                    identity = replace(identity, channel_hz=frequency_hz)
                    if not self._is_due(identity, time_s):
                        continue
                yield Broadcast(identity, clock_s, frequency_hz, level_dbm, time_s)

    def _is_due(self, link: Identity, time_s: float) -> bool:
        """Whether a video link's frame says something new, or has not been reported for a while."""
        if time_s - self._reported_s.get(link, -inf) < REPORT_EVERY_S:
            return False
        if len(self._reported_s) == _MOST_LINKS:
            self._reported_s.clear()
        self._reported_s[link] = time_s
        return True

    def _read(self, stream: BinaryIO) -> Iterator[_Parsed]:
        passed_over, read = self._passed_over, FrameReader(self._makers).read
        try:
            for interface, link_type, clock_s, data, is_whole in read_packets(stream):
                self.packet_count += 1
                heard: Heard = ()
                try:
                    if heard := read(link_type, interface, data, is_whole):
                        self.drone_packet_count += 1
                    elif not is_whole:
                        passed_over["shortened by the capture's length limit"] += 1
                except ForeignError as error:
                    passed_over[f"{_FOREIGN} {error}"] += 1
                except ChecksumError:
                    passed_over["with a failed checksum"] += 1
                except (struct.error, IndexError):
                    passed_over["with a malformed header"] += 1
                yield interface, clock_s if clock_s is not None and 0 <= clock_s < _LAST_CLOCK_S else None, heard
        except EOFError:
            pass
        except DamagedError as error:
            if not self.packet_count:
                raise SkysiftError(f"it is {error} before its first packet; capture or copy it again") from error
            self._ending = (f"the end of the file, which is {error} after packet {self.packet_count:,}",)
