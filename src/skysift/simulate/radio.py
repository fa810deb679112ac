"""A tunable 8-bit radio in a simulated sky, cheap enough to run beside the pipeline in real time.

A busy link is rendered once for each tuning and then repeats, over noise drawn from a long store.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from skysift.core.arrays import Array
from skysift.core.bands import Band
from skysift.links.link import Transmission
from skysift.simulate.channel import Channel
from skysift.simulate.receiver import LOW_COST, Receiver
from skysift.simulate.scene import Signal
from skysift.sources.radios.radio import BLOCK_S, Radio
from skysift.sources.sample_types import FORMATS

_LOOP_S = 0.04
_STORE_SAMPLES = 1 << 21
_NOISE_STEPS = 4.0
_FRACTION_BITS = 3
_LOUDEST = 1 << 12  # so that seven signals at once fit 16 bits
_STALE_S = 0.006
_PASSBAND = 0.75


@dataclass(frozen=True)
class Transmitter:
    """A signal at a true frequency; its `offset_hz` is not used."""

    signal: Signal
    frequency_hz: float | Callable[[int], float] | None = None
    """Or that of each burst by its number, or None to hop over `band`."""
    band: Band = (2402e6, 2480e6)
    is_sparse: bool = False
    """Each burst is rendered as it comes, as a beacon's must be, instead of repeating."""
    is_on: Callable[[float], bool] | None = None

    def frequency_of(self, index: int, sent: Transmission) -> float:
        if self.frequency_hz is None:
            return self.band[0] + (sent.hop or 0) * (self.band[1] - self.band[0])
        return self.frequency_hz(index) if callable(self.frequency_hz) else self.frequency_hz


def _counts(samples: Array) -> Array:
    values = np.ascontiguousarray(samples, np.complex64).view(np.float32) * (_NOISE_STEPS * (1 << _FRACTION_BITS))
    counts: Array = np.rint(values).clip(-_LOUDEST, _LOUDEST).astype(np.int16)
    return counts.reshape(-1, 2)


def _mix(block: Array, first: int, at: int, samples: Array) -> None:
    low, high = max(at, first), min(at + len(samples), first + len(block))
    if low < high:
        block[low - first : high - first] += samples[low - at : high - at]


class _Voice:
    """One transmitter, as each tuning hears it."""

    def __init__(self, transmitter: Transmitter, rate_hz: float, rng: np.random.Generator) -> None:
        self._transmitter, self._rate_hz, self._rng = transmitter, rate_hz, rng
        self._channel = Channel.draw(rng, 2.44e9, 100e-9, 0.0, 20.0)
        self._bursts: Iterator[tuple[int, Transmission]] = enumerate(transmitter.signal.waveform()(rng))
        self._next, self._loop = next(self._bursts), list[tuple[int, Transmission]]()
        first_s = self._next[1].start_s
        while not transmitter.is_sparse and self._next[1].start_s - first_s < _LOOP_S:
            self._loop.append(self._next)
            self._next = next(self._bursts)
        self._loop_samples = round((self._next[1].start_s - first_s) * rate_hz)
        self._rendered: dict[float, list[tuple[int, Array]]] = {}
        self._start = round(transmitter.signal.start_s * rate_hz)

    def add_to(self, block: Array, first: int, center_hz: float) -> None:
        time_s, is_on_at = first / self._rate_hz, self._transmitter.is_on
        is_on = time_s < self._transmitter.signal.stop_s and (is_on_at is None or is_on_at(time_s))
        first -= self._start
        if self._transmitter.is_sparse:
            while (sent := self._next[1]).start_s * self._rate_hz < first + len(block):
                if is_on and (heard := self._render(*self._next, center_hz)):
                    _mix(block, first, *heard)
                if (sent.start_s + sent.duration_s) * self._rate_hz > first + len(block):
                    break
                self._next = next(self._bursts)
        elif is_on and first + len(block) > 0:
            if center_hz not in self._rendered:
                self._rendered[center_hz] = [*filter(None, (self._render(*one, center_hz) for one in self._loop))]
            for turn in count(max(0, first // self._loop_samples - 1)):
                if turn * self._loop_samples >= first + len(block):
                    return
                for at, samples in self._rendered[center_hz]:
                    _mix(block, first, turn * self._loop_samples + at, samples)

    def _render(self, index: int, sent: Transmission, center_hz: float) -> tuple[int, Array] | None:
        """Filtered at twice the rate, so that what is left of a signal beyond the edge comes in as an alias."""
        offset_hz = self._transmitter.frequency_of(index, sent) - center_hz
        if abs(offset_hz) - sent.bandwidth_hz / 2 > 0.8 * self._rate_hz:
            return None
        at, samples = self._channel.receive(sent, offset_hz, 2 * self._rate_hz)
        amplitude = math.sqrt(10 ** (self._transmitter.signal.snr_db / 10) * sent.bandwidth_hz / self._rate_hz)
        receiver = replace(LOW_COST, passband=_PASSBAND / 2, dc_db=None)
        # Made loud first, or the converter's noise would be added once for each signal.
        (spoiled,) = receiver.spoil([samples * np.float32(1e3)], 2 * self._rate_hz, self._rng)
        return at // 2, _counts(spoiled[::2] * np.float32(amplitude / 1e3))


class SimulatedRadio(Radio):
    """Like a HackRF, it has a sloping filter, a DC spike and an IQ image, and its samples lag behind a retune.

    Unless it runs in real time, its clock moves only as it is read.
    """

    stored_type = FORMATS["cs8"]
    reach = ((1e6, 6e9),)

    def __init__(
        self,
        transmitters: Sequence[Transmitter],
        sample_rate_hz: float = 20e6,
        *,
        seed: int = 0,
        in_real_time: bool = True,
    ) -> None:
        self.sample_rate_hz, self._in_real_time = sample_rate_hz, in_real_time
        self._rng = np.random.default_rng([seed, 0])
        self._voices = [
            _Voice(one, sample_rate_hz, np.random.default_rng([seed, 1, index]))
            for index, one in enumerate(transmitters)
        ]
        self._block_samples = round(BLOCK_S * sample_rate_hz)
        noise = self._rng.standard_normal(2 * (_STORE_SAMPLES + self._block_samples), np.float32) * np.float32(0.5**0.5)
        (spoiled,) = Receiver(passband=_PASSBAND, dc_db=0).spoil([noise.view(np.complex64)], sample_rate_hz, self._rng)
        self._noise = _counts(spoiled)
        self._center_hz = self._last_center_hz = 2.44e9
        self._position = 0
        self._began_s: float | None = None

    def open(self) -> None:
        pass

    def close(self) -> None:
        pass

    def tune(self, center_hz: float) -> None:
        self._center_hz = center_hz

    def set_gain(self, gain_db: float) -> None:
        pass

    def now_s(self) -> float:
        return time.monotonic() if self._in_real_time else self._position / self.sample_rate_hz

    def read(self) -> Array:
        center_hz, self._last_center_hz = self._last_center_hz, self._center_hz
        size = self._block_samples if center_hz == self._center_hz else round(_STALE_S * self.sample_rate_hz)
        first = int(self._rng.integers(_STORE_SAMPLES))
        block: Array = self._noise[first : first + size] + np.int16(1 << _FRACTION_BITS - 1)
        for voice in self._voices:
            voice.add_to(block, self._position, center_hz)
        self._position += size
        if self._in_real_time:
            # It never hurries to catch up, since a burst of samples would look like a processor that lags.
            now_s, time_s = time.monotonic(), self._position / self.sample_rate_hz
            self._began_s = max(self._began_s or -math.inf, now_s - time_s - 5 * BLOCK_S)
            time.sleep(max(0, self._began_s + time_s - now_s))
        block >>= _FRACTION_BITS
        return block.clip(-128, 127, out=block).astype(np.int8)
