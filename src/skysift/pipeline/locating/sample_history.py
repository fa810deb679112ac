"""A sensor's recent samples, from which snippets are cut by their exact time."""

import math
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Array, Complex
from skysift.core.bands import Band
from skysift.core.bursts import Burst
from skysift.dsp.tuner import lowpass, ring_of, tune
from skysift.locate.snippets import Cut, Snippet
from skysift.sources.sample_types import convert, working_type

_MOST_BYTES, _FEWEST_SAMPLES = 256 << 20, 1 << 22  # the second is more than the engine reads ahead at a low rate
_FILTER_SPAN = 32  # output samples: the filter is then 50 dB down within a tenth of the band beyond its edges
_LEAST_BAND, _LEAST_TIME = 0.6, 0.2  # of a cut, that must have been received
_LARGEST_VALUE = 1e15
_BYSTANDER_SHARE = 0.5  # of the wanted signal's density, from which another burst is blanked
_BLUR_S = 20e-6  # of a box's ends
_MOST_BURSTS = 20_000
_PROBES, _PROBE_SAMPLES = 3, 256


class Span(NamedTuple):
    """A time in which a sensor received one band without a break."""

    start_ns: int
    end_ns: int
    band: Band

    def holds(self, cut: Cut, least_time: float = 0.9) -> bool:
        """Tell whether it has most of a cut."""
        low_hz, high_hz = self.band
        has_band = cut.shared_hz((low_hz + high_hz) / 2, high_hz - low_hz) >= _LEAST_BAND * cut.bandwidth_hz
        shared_ns = min(self.end_ns, cut.end_ns) - max(self.start_ns, cut.start_ns)
        return has_band and shared_ns >= least_time * (cut.end_ns - cut.start_ns)


@dataclass(frozen=True)
class Piece:
    """Samples as they were read, by channel, sample, and I or Q."""

    samples: Array
    rate_hz: float
    center_hz: float
    time_ns: int
    time_s: float
    """The same moment, as the engine times its bursts."""
    run: int = 0

    @property
    def span(self) -> Span:
        end_ns = self.time_ns + round(self.samples.shape[1] / self.rate_hz * 1e9)
        return Span(self.time_ns, end_ns, (self.center_hz - self.rate_hz / 2, self.center_hz + self.rate_hz / 2))

    def follows(self, other: "Piece") -> bool:
        """Tell whether it begins with the other's next sample."""
        is_next = abs(self.time_ns - other.span.end_ns) < max(3, 0.1e9 / self.rate_hz)
        return is_next and (self.center_hz, self.run) == (other.center_hz, other.run)


class Heard(NamedTuple):
    """A named burst, timed by the sensor's clock."""

    cut: Cut
    snr_db: float


def heard_as(burst: Burst, start_ns: int) -> Heard:
    """Describe a burst. One that gives an identity has that role, whatever link carries it."""
    role = "identity" if burst.identities else burst.type.role
    snr_db = math.inf if burst.snr_db is None else burst.snr_db
    return Heard(Cut(start_ns, burst.duration_s, burst.position_hz, burst.bandwidth_hz, role), snr_db)


class SampleHistory:
    """Holds the last `hold_s` of samples, without copying them. Any thread may use it."""

    def __init__(self, hold_s: float) -> None:
        self.hold_s, self._lock = hold_s, threading.Lock()
        self._pieces: deque[Piece] = deque()
        self._bursts: deque[Heard] = deque(maxlen=_MOST_BURSTS)
        self._sample_count = 0
        self.is_full = False
        """Whether it has begun to let old samples go."""

    @property
    def is_empty(self) -> bool:
        return not self._pieces

    def clear(self) -> None:
        """Let all the samples go."""
        with self._lock:
            self._pieces.clear()
            self._sample_count, self.is_full = 0, False

    def add(self, piece: Piece) -> None:
        """Take the next samples."""
        most = min(max(self.hold_s * piece.rate_hz, _FEWEST_SAMPLES), _MOST_BYTES / (piece.samples[:, :1].nbytes or 1))
        with self._lock:
            self._pieces.append(piece)
            self._sample_count += piece.samples.shape[1]
            while self._sample_count - self._pieces[0].samples.shape[1] > most:
                self._sample_count -= self._pieces.popleft().samples.shape[1]
                self.is_full = True

    def add_bursts(self, bursts: Iterable[Heard]) -> None:
        """Take named bursts, so that they can be blanked where they cross another's snippet."""
        with self._lock:
            self._bursts.extend(bursts)

    def time_ns(self, time_s: float) -> int:
        """Turn one of the engine's recent times into the sensor's own."""
        with self._lock:
            piece = next((one for one in reversed(self._pieces) if one.time_s <= time_s + _BLUR_S), self._pieces[0])
        return piece.time_ns + round((time_s - piece.time_s) * 1e9)

    def _runs(self) -> Iterator[tuple[Span, list[Piece]]]:
        with self._lock:
            pieces = list(self._pieces)
        starts = [at for at, piece in enumerate(pieces) if not (at and piece.follows(pieces[at - 1]))]
        for first, end in zip(starts, [*starts[1:], len(pieces)], strict=False):
            yield pieces[first].span._replace(end_ns=pieces[end - 1].span.end_ns), pieces[first:end]

    def spans(self) -> list[Span]:
        """Say what it holds."""
        return [span for span, _ in self._runs()]

    def snippet(self, cut: Cut, channel: int = 0) -> Snippet | None:
        """Cut a snippet, with its bystanders blanked. None if too little of it is held."""
        for span, pieces in self._runs():
            if span.holds(cut, _LEAST_TIME):
                return Snippet(cut, self._blanked(_downconverted(pieces, cut, channel), cut), pieces[0].run)
        return None

    def _blanked(self, samples: Complex, cut: Cut) -> Complex:
        start_ns, end_ns = cut.start_ns, cut.end_ns
        with self._lock:
            near = [one for one in self._bursts if one.cut.start_ns < end_ns and one.cut.end_ns > start_ns]
        near = [one for one in near if cut.shared_hz(one.cut.frequency_hz, one.cut.bandwidth_hz) > 0]
        # A cut with no role is a reference's, which may be named as anything but a packet of a drone's.
        own = [
            one for one in near if one.cut.role == cut.role or not (cut.role or _may_cross_a_reference(one.cut, cut))
        ]
        own_db = max((one.snr_db for one in own), default=0.0)
        for other, snr_db in (one for one in near if one not in own):
            share = cut.shared_hz(other.frequency_hz, other.bandwidth_hz) / min(cut.bandwidth_hz, other.bandwidth_hz)
            if snr_db + 10 * math.log10(share / _BYSTANDER_SHARE) > own_db:
                first_s, last_s = (
                    (other.start_ns - start_ns) * 1e-9 - _BLUR_S,
                    (other.end_ns - start_ns) * 1e-9 + _BLUR_S,
                )
                samples[max(0, int(first_s * cut.rate_hz)) : int(last_s * cut.rate_hz) + 1] = 0
        return samples

    def loudest(
        self, like: Cut, start_ns: int, end_ns: int, count: int, most_tries: int, channel: int = 0
    ) -> list[Cut]:
        """Choose the loudest cut in each of `count` parts of a time, for a transmitter that no track follows."""
        chosen = []
        for span, pieces in self._runs():
            first_ns, last_ns = max(start_ns, span.start_ns), min(end_ns, span.end_ns) - round(like.duration_s * 1e9)
            if last_ns >= first_ns and span.holds(like._replace(start_ns=first_ns)):
                tries = min(most_tries, 1 + int((last_ns - first_ns) * 1e-9 / like.duration_s))
                cuts = [
                    like._replace(start_ns=first_ns + (last_ns - first_ns) * (2 * at + 1) // (2 * tries))
                    for at in range(tries)
                ]
                parts = (cuts[tries * part // count : tries * (part + 1) // count] for part in range(count))
                chosen += [max(part, key=lambda cut: _power(pieces, cut, channel)) for part in parts if part]
        return chosen


def _may_cross_a_reference(burst: Cut, reference: Cut) -> bool:
    holds_it = reference.shared_hz(burst.frequency_hz, burst.bandwidth_hz) > 0.8 * min(
        burst.bandwidth_hz, reference.bandwidth_hz
    )
    return burst.role in ("identity", "control") or not holds_it


def _power(pieces: list[Piece], cut: Cut, channel: int) -> float:
    probe = cut._replace(duration_s=min(cut.duration_s / _PROBES, _PROBE_SAMPLES / cut.rate_hz))
    starts_ns = (cut.start_ns + (cut.end_ns - cut.start_ns) * (2 * at + 1) // (2 * _PROBES) for at in range(_PROBES))
    return sum(float(np.var(_downconverted(pieces, probe._replace(start_ns=at_ns), channel))) for at_ns in starts_ns)


def _downconverted(pieces: list[Piece], cut: Cut, channel: int) -> Complex:
    rate_hz, out = pieces[0].rate_hz, np.zeros(cut.sample_count, np.complex64)
    margin_ns = round(_FILTER_SPAN / min(cut.rate_hz, rate_hz) * 1e9)
    parts, first_s = [], None
    for piece in pieces:
        first, end = (
            int((at_ns - piece.time_ns) * 1e-9 * rate_hz)
            for at_ns in (cut.start_ns - margin_ns, cut.end_ns + margin_ns)
        )
        if len(part := piece.samples[channel, max(0, first) : max(0, end)]):
            parts.append(part)
            first_s = (piece.time_ns - cut.start_ns) * 1e-9 + max(0, first) / rate_hz if first_s is None else first_s
    if first_s is None:
        return out
    stored = np.concatenate(parts).reshape(-1)
    convert(stored, values := np.empty(len(stored), working_type(stored.dtype)))
    if values.dtype.kind == "f":
        values[~(np.abs(values) < _LARGEST_VALUE)] = 0
    dc = complex(*values.reshape(-1, 2)[:: 1 + len(values) // 8192].mean(axis=0, dtype=np.float64))
    taps = lowpass(rate_hz, cut.rate_hz, cut.bandwidth_hz, span=_FILTER_SPAN)
    shift = (cut.frequency_hz - pieces[0].center_hz) / rate_hz
    tune(ring_of(values), (0, len(values) // 2), dc, -first_s * rate_hz, rate_hz / cut.rate_hz, shift, taps, out)
    return out
