"""A scene, rendered a block at a time so that its length costs no memory."""

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Array, Complex
from skysift.core.bursts import Burst
from skysift.core.errors import SkysiftError
from skysift.links import LINKS
from skysift.links.link import Link, Transmission, Waveform
from skysift.simulate.channel import Channel
from skysift.simulate.receiver import Receiver
from skysift.sources.arrays import open_blocks
from skysift.sources.recording import Recording
from skysift.sources.sample_types import stored_type

_BLOCK_SAMPLES = 1 << 19
_LEAD_S = 1e-3  # a burst is rendered this long before it starts, for the filters' tails
_HEADROOM = 4.0  # full scale over the RMS of everything at once
_USUAL_CARRIER_HZ = 2.44e9


@dataclass(frozen=True)
class Signal:
    """One transmitter. SNR is inside its own bandwidth, while it is on. A hopping link ignores `offset_hz`."""

    link: str
    variant: str | Waveform | None = None
    """One of the link's named waveforms, or any other."""
    offset_hz: float = 0.0
    snr_db: float = 15.0
    start_s: float = 0.0
    stop_s: float = math.inf
    links: Mapping[str, Link] | None = field(default=None, kw_only=True, repr=False, compare=False)
    """Your own links, from `load_links`, if it is one of them."""

    def waveform(self) -> Waveform:
        if self.link not in (links := {**LINKS, **(self.links or {})}):
            raise SkysiftError(f"{self.link!r} is not a link; use one of {', '.join(links)}")
        if callable(self.variant):
            return self.variant
        waveforms = links[self.link].waveforms
        if self.variant is not None and self.variant not in waveforms:
            raise SkysiftError(f"{self.link} has no variant {self.variant!r}; use one of {', '.join(waveforms)}")
        return waveforms[self.variant or next(iter(waveforms))]


def replayed(samples: Complex, sample_rate_hz: float, bandwidth_hz: float, period_s: float = 0.0) -> Waveform:
    """A real recording as a waveform, over and over, to mix into a scene. Its SNR is that of its mean power."""
    unit = (samples / np.sqrt(np.mean(np.abs(samples) ** 2))).astype(np.complex64)
    period_s = max(period_s, len(unit) / sample_rate_hz)
    return lambda _: (Transmission(turn * period_s, unit, sample_rate_hz, bandwidth_hz) for turn in count())


class Truth(NamedTuple):
    """A burst that was simulated, and its link."""

    link: str
    burst: Burst


class _Sent(NamedTuple):
    truth: Truth
    transmission: Transmission
    channel: Channel


@dataclass(frozen=True)
class Scene:
    """Transmitters in white noise, each through its own multipath and crystal. A seed gives one result."""

    signals: Sequence[Signal]
    sample_rate_hz: float = 61.44e6
    duration_s: float = 0.1
    center_hz: float | None = None
    format: str = "cf32"
    seed: int = 0
    delay_spread_s: float = 100e-9
    crystal_ppm: float = 20.0
    speed_m_s: float = 0.0
    """Of every transmitter. Above 0 the paths fade, and a signal's SNR is its mean through the fades."""
    receiver: Receiver = Receiver()  # noqa: RUF009 - it is frozen

    def __post_init__(self) -> None:
        self.recording()  # checks the rate, centre and format
        if self.sample_count < 1 or self.seed < 0 or not 0 <= self.delay_spread_s <= 400e-9:
            raise SkysiftError("a scene needs a duration above 0, a seed of 0 or more, and a delay spread up to 0.4us")
        for signal in self.signals:
            signal.waveform()
            if abs(signal.offset_hz) > self.sample_rate_hz / 2 + 10e6 or not -100 <= signal.snr_db <= 100:
                raise SkysiftError(f"{signal.link} needs an offset in or near the band, and an SNR within 100 dB")

    @property
    def sample_count(self) -> int:
        return round(self.duration_s * self.sample_rate_hz)

    def truth(self) -> list[Truth]:
        """Every burst that is sent, in order."""
        return [sent.truth for sent in self._transmissions()]

    def samples(self) -> Array:
        """The whole scene: a complex vector, or I and Q in two columns if the format is an integer one."""
        return np.concatenate(list(self.blocks()))

    def recording(self) -> Recording:
        """The scene as a source, rendered while it is scanned."""
        return open_blocks(
            self.blocks, stored_type(self.format), self.sample_rate_hz, self.center_hz, self.sample_count
        )

    def blocks(self) -> Iterator[Array]:
        stored, scale = stored_type(self.format), 1 / self.full_scale
        rng = np.random.default_rng([self.seed, 2])
        for block in self.receiver.spoil(self._analog_blocks(), self.sample_rate_hz, rng):
            block *= np.float32(scale)
            if stored.kind == "f":
                yield block.astype(f"c{2 * stored.itemsize}", copy=False)
            else:
                limits = np.iinfo(stored)
                middle = (limits.min + limits.max + 1) // 2
                counts = np.rint(block.view(np.float32) * (limits.max - middle)) + middle
                yield counts.clip(limits.min, limits.max).astype(stored).reshape(-1, 2)

    def _amplitude(self, snr_db: float, bandwidth_hz: float) -> float:
        return math.sqrt(10 ** (snr_db / 10) * bandwidth_hz / self.sample_rate_hz)

    @property
    def full_scale(self) -> float:
        """The amplitude at which integer samples clip, over the noise's."""
        widths_hz = (next(signal.waveform()(np.random.default_rng(0))).bandwidth_hz for signal in self.signals)
        return _HEADROOM * math.hypot(1, *map(self._amplitude, (signal.snr_db for signal in self.signals), widths_hz))

    def _sent_by(self, index: int, signal: Signal) -> Iterator[_Sent]:
        rng = np.random.default_rng([self.seed, 1, index])
        carrier_hz = self.center_hz or _USUAL_CARRIER_HZ
        channel = Channel.draw(rng, carrier_hz, self.delay_spread_s, self.speed_m_s, self.crystal_ppm)
        for transmission in signal.waveform()(rng):
            start_s = signal.start_s + transmission.start_s
            if start_s >= min(signal.stop_s, self.duration_s):
                return
            offset_hz, width_hz = signal.offset_hz, transmission.bandwidth_hz
            if transmission.hop is not None:
                offset_hz = (transmission.hop - 0.5) * max(0, 0.9 * self.sample_rate_hz - width_hz)
            heard_from_s, heard_to_s = (
                max(start_s, 0),
                min(start_s + transmission.duration_s, self.duration_s),
            )
            if heard_to_s > heard_from_s:
                burst = Burst(
                    heard_from_s, heard_to_s - heard_from_s, offset_hz, width_hz, self.center_hz, signal.snr_db
                )
                yield _Sent(Truth(signal.link, burst), replace(transmission, start_s=start_s), channel)

    def _transmissions(self) -> Iterator[_Sent]:
        streams = (self._sent_by(index, signal) for index, signal in enumerate(self.signals))
        return heapq.merge(*streams, key=lambda sent: sent.transmission.start_s)

    def _analog_blocks(self) -> Iterator[Complex]:
        rng, transmissions = np.random.default_rng([self.seed, 0]), self._transmissions()
        upcoming = next(transmissions, None)
        on_air: list[tuple[int, Complex]] = []
        for first in range(0, self.sample_count, _BLOCK_SAMPLES):
            end = min(first + _BLOCK_SAMPLES, self.sample_count)
            block = rng.standard_normal(2 * (end - first), np.float32).view(np.complex64) / np.float32(math.sqrt(2))
            while upcoming and upcoming.transmission.start_s < end / self.sample_rate_hz + _LEAD_S:
                (_, burst), sent, channel = upcoming
                at, samples = channel.receive(sent, burst.offset_hz, self.sample_rate_hz)
                on_air.append((at, samples * np.float32(self._amplitude(burst.snr_db or 0, burst.bandwidth_hz))))
                upcoming = next(transmissions, None)
            for at, samples in on_air:
                low, high = max(at, first), min(at + len(samples), end)
                if low < high:
                    block[low - first : high - first] += samples[low - at : high - at]
            on_air = [(at, samples) for at, samples in on_air if at + len(samples) > end]
            yield block
