"""Several sensors in one simulated field: the same transmitters, each heard with its true delays and echoes.

What no source fixes is drawn from the seed: the echoes, the path loss, the shadowing and the transmitters' crystals.
"""

import cmath
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, takewhile
from typing import NamedTuple

import numpy as np
import scipy.fft

from skysift.core.arrays import Array, Complex, Doubles
from skysift.core.bands import Band
from skysift.core.earth import LocalFrame, Place, Vector
from skysift.core.errors import SkysiftError
from skysift.dsp.jit import kernel
from skysift.links.link import Transmission
from skysift.locate.snippets import LIGHT_M_S, utc_of
from skysift.simulate.scene import Scene, Signal
from skysift.sources.arrays import open_blocks
from skysift.sources.radios.radio import BLOCK_S, Radio
from skysift.sources.recording import Recording, SegmentStart
from skysift.sources.sample_types import FORMATS

_OVERSAMPLING = 6  # of a burst's bandwidth: the images of linear interpolation are then 30 dB down
_PADDING = 32  # samples round a burst, for the filter's tails
_LOOP_S = 0.11  # longer than any search for a clock's offset
_LONGEST_FLIGHT_S = 1e-3  # of a radio wave
_MOST_SAMPLES = 32_000_000  # a field is made in memory
_NOISE_COUNTS, _NOISE_SAMPLES = 40.0, 1 << 20


@dataclass(frozen=True)
class Sender:
    """A transmitter in the field. Its signal's SNR is that at 1 km, and its offset is not used."""

    signal: Signal
    frequency_hz: float | Band
    """Or the band that it hops over."""
    position_m: Vector | Callable[[float], Vector]
    """East, north and up, or those at each time."""
    velocity_m_s: Vector = (0.0, 0.0, 0.0)
    repeats: bool = False
    """Its first 110 ms come again and again, which is cheap enough for real time."""
    blocked_db: Sequence[float] = ()
    """What its direct path loses on the way to each sensor."""

    def at(self, time_s: float) -> Doubles:
        """Give its position."""
        if callable(self.position_m):
            return np.array(self.position_m(time_s))
        return np.array([at + time_s * pace for at, pace in zip(self.position_m, self.velocity_m_s, strict=True)])


@dataclass(frozen=True)
class FieldSensor:
    """A receiver in the field. The default has a perfect clock and no faults."""

    name: str
    position_m: Vector
    clock_offset_s: float = 0.0
    clock_ppm: float = 0.0
    """One crystal drives its converter and its oscillator."""
    cable_s: float = 0.0
    gain_db: float = 0.0
    misplaced_m: Vector = (0.0, 0.0, 0.0)
    """How far the place that it states is from its true one."""
    antennas: tuple[tuple[float, float], ...] = ((0.0, 0.0),)
    phases_deg: Sequence[float] = ()
    """Of each antenna's channel."""


class _Ray(NamedTuple):
    gain: complex
    extra_m: float
    departure: Doubles
    """A unit vector. The path shortens as the sender moves along it."""
    arrival: Doubles


@dataclass(frozen=True)
class Field:
    """Senders and sensors round an origin. Time 0 is `zero_ns`, and a seed gives one result in any process."""

    senders: Sequence[Sender]
    sensors: Sequence[FieldSensor]
    origin: Place = Place(30.0, -40.0)  # noqa: RUF009 - it is a tuple
    zero_ns: int = 1_777_627_800_123_456_789
    seed: int = 0
    echo_count: int = 2
    echo_gains: tuple[float, float] = (0.15, 0.7)
    """The range of their amplitudes, against the unblocked direct path."""
    echo_delays_s: tuple[float, float] = (40e-9, 1.2e-6)
    shadowing_db: float = 3.0

    def place_of(self, position_m: Vector | Doubles) -> Place:
        """Give the latitude and longitude of a point."""
        return LocalFrame(self.origin).from_map(float(position_m[0]), float(position_m[1]))

    def stated_place(self, index: int) -> tuple[Place, float]:
        """Give the place and altitude that a sensor's owner believes."""
        stated_m = np.add(self.sensors[index].position_m, self.sensors[index].misplaced_m)
        return self.place_of(stated_m), float(stated_m[2])

    def recordings(self, rate_hz: float, dwells: Sequence[tuple[float, float]]) -> list[tuple[Recording, Array]]:
        """Record each centre and duration in turn at every sensor. The arrays are by channel, sample, and I or Q."""
        made, airs = [], [_Air(self, index) for index in range(len(self.senders))]
        for index in range(len(self.sensors)):
            radio, parts = FieldRadio(self, index, rate_hz, in_real_time=False, airs=airs), list[Array]()
            segments = []
            for center_hz, duration_s in dwells:
                radio.tune(center_hz)
                first = sum(part.shape[1] for part in parts)
                parts.append(radio.render(round(duration_s * rate_hz)))
                assert radio.time_ns
                segments.append(SegmentStart(first, center_hz, utc_of(radio.time_ns), radio.time_ns % 1000))
            samples, (place, altitude_m) = np.concatenate(parts, axis=1), self.stated_place(index)
            recording = open_blocks(samples[:1].__iter__, radio.stored_type, rate_hz, None, samples.shape[1])
            made.append((replace(recording, segments=tuple(segments), place=place, altitude_m=altitude_m), samples))
        return made


def square(side_m: float = 1200.0, height_m: float = 8.0) -> list[FieldSensor]:
    """Place four perfect sensors on the corners of a square."""
    corners = {"north-west": (-1, 1), "north-east": (1, 1), "south-east": (1, -1), "south-west": (-1, -1)}
    return [FieldSensor(name, (x * side_m / 2, y * side_m / 2, height_m)) for name, (x, y) in corners.items()]


def field_of(scene: Scene) -> Field:
    """Stand four sensors on a square, and have each of a scene's signals hover somewhere inside it."""
    if scene.format != "cs16" or scene.sample_count > _MOST_SAMPLES:
        raise SkysiftError(f"a field is of cs16, and of at most {_MOST_SAMPLES:,} samples a sensor")
    if scene.center_hz is None:
        raise SkysiftError("a field needs its frequency; give --center")
    rng, senders = np.random.default_rng(scene.seed), []
    for signal in scene.signals:
        east_m, north_m, up_m = rng.uniform((-500, -500, 20), (500, 500, 120)).tolist()
        senders.append(Sender(signal, scene.center_hz + signal.offset_hz, (east_m, north_m, up_m)))
    return Field(senders, square(), seed=scene.seed)


@kernel
def _add_ray(burst: Complex, position: float, step: float, gain: complex, turn: float, out: Complex) -> None:
    """Add the burst, read from a fractional position on, with a phase that grows by `turn` radians a sample."""
    first, end = max(0, math.ceil(-position / step)), min(len(out), int((len(burst) - 2 - position) / step))
    advance = np.complex64(cmath.exp(1j * turn))
    for run in range(first, end, 256):  # single precision holds the phase for this long
        phasor = np.complex64(gain * cmath.exp(1j * turn * run))
        for n in range(run, min(run + 256, end)):
            exact = position + n * step
            at = np.uint64(exact)
            part, low, high = np.float32(exact - at), burst[at], burst[at + np.uint64(1)]
            value = complex(low.real + part * (high.real - low.real), low.imag + part * (high.imag - low.imag))
            out[np.uint64(n)] += np.complex64(value) * phasor
            phasor *= advance


class _Air:
    """One sender's bursts, oversampled, as far as each tuning passes them."""

    def __init__(self, field: Field, index: int) -> None:
        self._sender, rng = field.senders[index], np.random.default_rng([field.seed, 1, index])
        self.carrier_error = rng.uniform(-5e-6, 5e-6)
        self._coming, self._sent = self._sender.signal.waveform()(rng), list[Transmission]()
        self._sent.append(next(self._coming))
        self._rendered: dict[tuple[float, float, float], tuple[Complex, float]] = {}

    def between(self, start_s: float, end_s: float) -> Iterator[tuple[float, Transmission]]:
        """Each burst that is on the air, with its true start."""
        signal, repeats = self._sender.signal, self._sender.repeats
        while self._sent[-1].start_s < (_LOOP_S if repeats else end_s - signal.start_s):
            self._sent.append(next(self._coming))
        period_s = self._sent[-1].start_s
        first = max(0, int((start_s - signal.start_s) / period_s) - 1) if repeats else 0
        origins_s = (signal.start_s + turn * period_s for turn in count(first)) if repeats else [signal.start_s]
        for origin_s in takewhile(lambda at_s: at_s < end_s, origins_s):
            for sent in self._sent[:-1]:
                if start_s - sent.duration_s < (at_s := origin_s + sent.start_s) < min(end_s, signal.stop_s):
                    yield at_s, sent

    def frequency_hz(self, sent: Transmission) -> float:
        where = self._sender.frequency_hz
        return where[0] + (sent.hop or 0) * (where[1] - where[0]) if isinstance(where, tuple) else where

    def render(self, sent: Transmission, offset_hz: float, rate_hz: float) -> tuple[Complex, float]:
        """The samples, which begin `_PADDING` of the burst's own early, and their rate."""
        if (key := (sent.start_s, offset_hz, rate_hz)) not in self._rendered:
            size = scipy.fft.next_fast_len(len(sent.samples) + 2 * _PADDING)
            spectrum = scipy.fft.fft(np.pad(sent.samples.astype(np.complex64), (_PADDING, 0)), size)
            spectrum *= np.abs(scipy.fft.fftfreq(size, 1 / sent.sample_rate_hz) + offset_hz) < rate_hz / 2
            wide = np.zeros(
                size * math.ceil(_OVERSAMPLING * sent.bandwidth_hz / sent.sample_rate_hz + 0.5), np.complex64
            )
            wide[: size // 2], wide[size // 2 - size :] = spectrum[: size // 2], spectrum[size // 2 :]
            self._rendered[key] = scipy.fft.ifft(wide) * (len(wide) // size), sent.sample_rate_hz * len(wide) / size
        return self._rendered[key]


def _direction(azimuth: float) -> Doubles:
    return np.array([math.sin(azimuth), math.cos(azimuth), 0.0])


class FieldRadio(Radio):
    """One sensor's radio. In real time it keeps to the system's clock, so that several processes agree."""

    stored_type = FORMATS["cs16"]
    reach = ((1e6, 6e9),)

    def __init__(
        self, field: Field, index: int, rate_hz: float, *, in_real_time: bool = True, airs: Sequence[_Air] = ()
    ) -> None:
        self.sample_rate_hz, self._field, self._index, self._in_real_time = rate_hz, field, index, in_real_time
        self._sensor, self._rng = field.sensors[index], np.random.default_rng([field.seed, 0, index])
        self.channel_count = len(self._sensor.antennas)
        self.clock = "free" if self._sensor.clock_ppm or abs(self._sensor.clock_offset_s) > 1e-6 else "gps"
        self._airs = airs or [_Air(field, number) for number in range(len(field.senders))]
        self._exponent = np.random.default_rng([field.seed, 3]).uniform(2.0, 2.6)
        self._links = [self._draw_link(number) for number in range(len(field.senders))]
        self._noise = self._new_noise(_NOISE_SAMPLES) if in_real_time else None
        self._center_hz, self._oscillator_phase = 2.44e9, 0.0
        self._position = 0

    def _draw_link(self, number: int) -> tuple[float, list[_Ray]]:
        """The level against the path loss, in dB, and the echoes."""
        field, rng = self._field, np.random.default_rng([self._field.seed, 2, number, self._index])
        echoes = [
            _Ray(
                rng.uniform(*field.echo_gains) * cmath.exp(2j * math.pi * rng.random()),
                LIGHT_M_S * math.exp(rng.uniform(*np.log(field.echo_delays_s))),
                _direction(rng.uniform(0, 2 * math.pi)),
                _direction(rng.uniform(0, 2 * math.pi)),
            )
            for _ in range(field.echo_count)
        ]
        return self._sensor.gain_db + rng.normal(0, field.shadowing_db), echoes

    def _new_noise(self, sample_count: int) -> Complex:
        return (self._rng.standard_normal(2 * sample_count, np.float32) * np.float32(0.5**0.5)).view(np.complex64)

    def open(self) -> None:
        pass

    def close(self) -> None:
        pass

    def tune(self, center_hz: float) -> None:
        self._center_hz, self._oscillator_phase = center_hz, self._rng.random()

    def set_gain(self, gain_db: float) -> None:
        pass

    def now_s(self) -> float:
        return time.monotonic() if self._in_real_time else self._position / self.sample_rate_hz

    def read(self) -> Array:
        size = round(BLOCK_S * self.sample_rate_hz)
        if self._in_real_time:
            due = int((time.time_ns() - self._field.zero_ns) * 1e-9 * self.sample_rate_hz) - size
            if due - self._position > self.sample_rate_hz / 2:  # as a radio's buffer overflows
                self._position = due
            time.sleep(max(0, self._position - due) / self.sample_rate_hz)
        samples = self.render(size)
        return samples if self.channel_count > 1 else samples[0]

    def render(self, size: int) -> Array:
        """Make the next samples, by channel, sample, and I or Q."""
        own_s = self._position / self.sample_rate_hz
        self.time_ns = self._field.zero_ns + round(own_s * 1e9)
        block = np.empty((self.channel_count, size), np.complex64)
        for channel in block:
            if self._noise is None:
                channel[:] = self._new_noise(size)
            else:
                channel[:] = self._noise[(first := self._rng.integers(_NOISE_SAMPLES - size)) : first + size]
        start_s = (own_s - self._sensor.clock_offset_s) / (1 + 1e-6 * self._sensor.clock_ppm)
        for number, air in enumerate(self._airs):
            for at_s, sent in air.between(start_s - _LONGEST_FLIGHT_S, start_s + size / self.sample_rate_hz + 1e-4):
                if abs(air.frequency_hz(sent) - self._center_hz) < (self.sample_rate_hz + sent.bandwidth_hz) / 2:
                    self._add_burst(number, sent, at_s, start_s, block)
        self._position += size
        values = block.view(np.float32)
        values *= np.float32(_NOISE_COUNTS)
        counts: Array = values.clip(-32767, 32767, out=values).astype(np.int16).reshape(self.channel_count, -1, 2)
        return counts

    def _add_burst(self, number: int, sent: Transmission, at_s: float, start_s: float, block: Array) -> None:
        sensor, sender, air = self._sensor, self._field.senders[number], self._airs[number]
        frequency_hz, pace = air.frequency_hz(sent), 1 + 1e-6 * sensor.clock_ppm
        samples, burst_rate_hz = air.render(sent, frequency_hz - self._center_hz, self.sample_rate_hz)
        carrier_hz, step_s = frequency_hz * (1 + air.carrier_error), 1 / (self.sample_rate_hz * pace)
        there_m, (level_db, echoes) = sender.at(at_s), self._links[number]
        velocity_m_s = (sender.at(at_s + 1e-3) - there_m) * 1e3
        range_m = float(np.linalg.norm(towards := there_m - sensor.position_m))
        snr_db = sender.signal.snr_db + level_db - 10 * self._exponent * math.log10(max(range_m, 30) / 1000)
        amplitude = math.sqrt(10 ** (snr_db / 10) * sent.bandwidth_hz / self.sample_rate_hz)
        blocked_db = sender.blocked_db[self._index] if sender.blocked_db else 0
        direct = _Ray(10 ** (-blocked_db / 20), 0.0, -towards / range_m, towards / range_m)
        phases = np.radians(sensor.phases_deg or [0] * self.channel_count)
        for ray in (direct, *echoes):
            closing = float(velocity_m_s @ ray.departure) / LIGHT_M_S
            # An echo keeps its extra length, and its phase drifts as its own Doppler shift says.
            drift = at_s * (closing - float(velocity_m_s @ direct.departure) / LIGHT_M_S)
            for antenna_m, phase, out in zip(sensor.antennas, phases, block, strict=True):
                length_m = range_m + ray.extra_m - float(ray.arrival[:2] @ antenna_m)
                delay_s = length_m / LIGHT_M_S + sensor.cable_s - closing * (start_s - at_s)
                beat_hz = carrier_hz - self._center_hz * pace
                cycles = beat_hz * start_s - carrier_hz * (delay_s - drift) + self._oscillator_phase
                gain = amplitude * ray.gain * cmath.exp(2j * math.pi * (cycles % 1) + 1j * phase)
                position = (start_s - at_s - delay_s + _PADDING / sent.sample_rate_hz) * burst_rate_hz
                turn = 2 * math.pi * (beat_hz + carrier_hz * closing) * step_s
                _add_ray(samples, position, step_s * (1 + closing) * burst_rate_hz, gain, turn, out)
