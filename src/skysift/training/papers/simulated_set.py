"""A simulated stand-in for DroneRF. Its three aircraft use Wi-Fi, and they and their modes have invented traffic."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from skysift.links.link import Transmission
from skysift.links.wifi.generate import later_frame
from skysift.simulate.scene import Scene, Signal
from skysift.sources.arrays import open_arrays
from skysift.sources.recording import Recording
from skysift.training.data.examples import Example, Given
from skysift.training.data.public import DRONERF_LABELS
from skysift.training.data.spectra import CHUNK_VALUES

RATE_HZ = 40e6
_CHANNELS_HZ = (-10e6, -5e6, 0.0, 5e6, 10e6)
RECORDINGS_PER_CLASS = 5
_CHUNKS_PER_RECORDING = 20
_GAP_S = 34e-6  # 802.11's DIFS
# In excerpts of DroneRF, a class's peak is 55 to 74 dB over the noise in band L, and 7 to 45 dB in band H.
_AIRCRAFT_SNRS_DB, _OTHERS_SNRS_DB = (50.0, 70.0), (0.0, 30.0)


@dataclass(frozen=True)
class Stream:
    """Trains of frames, on a beat with some jitter, or at random times if `jitter` is None."""

    period_s: float
    frame_s: float
    frames: int = 1
    jitter: float | None = 0.03
    spread: float = 0.05

    def frames_due(self, rng: np.random.Generator) -> Iterator[tuple[float, float]]:
        """Give each frame's time and length, for ever."""
        due_s = rng.uniform(0, self.period_s)
        while True:
            for _ in range(max(1, round(self.frames * rng.uniform(0.7, 1.3)))):
                yield due_s, self.frame_s * (1 + rng.uniform(-self.spread, self.spread))
            due_s += self.period_s * (rng.exponential() if self.jitter is None else rng.normal(1, self.jitter))


def _modes(telemetry_s: float, command_s: float, video_s: float, pace: float) -> tuple[tuple[Stream, ...], ...]:
    on = (Stream(10e-3 * pace, telemetry_s),)
    hovering = (*on, Stream(6e-3 * pace, command_s))
    flying = (*on, Stream(3e-3 * pace, command_s))
    return on, hovering, flying, (*flying, Stream(1 / 30, video_s, frames=12, spread=0.3))


_BEBOP, _AR, _PHANTOM = _modes(180e-6, 90e-6, 500e-6, 1.0), _modes(300e-6, 130e-6, 800e-6, 0.8), Stream(7e-3, 420e-6, 2)
TRAFFIC = dict(zip(DRONERF_LABELS, ((), *_BEBOP, *_AR, (_PHANTOM,)), strict=True))
"""By DroneRF's class codes."""


def station(streams: tuple[Stream, ...], snrs_db: tuple[float, float], rng: np.random.Generator) -> Signal:
    """Make a Wi-Fi station that sends these streams, on a random channel and at a random SNR in this range."""

    def transmit(rng: np.random.Generator) -> Iterator[Transmission]:
        free_s = 0.0
        for due_s, frame_s in heapq.merge(*(one.frames_due(rng) for one in streams), key=lambda due: due[0]):
            frame = later_frame(rng, frame_s, clock_hz=20e6, subcarriers=53, fft_size=64, prefix=16)
            yield replace(frame, start_s=max(due_s, free_s))
            free_s = max(due_s, free_s) + frame.duration_s + _GAP_S

    return Signal("wifi", transmit, rng.choice(_CHANNELS_HZ), rng.uniform(*snrs_db), start_s=-0.04)


def office_traffic(rng: np.random.Generator) -> tuple[Stream, ...]:
    """Draw the traffic of someone else's network."""
    return (Stream(rng.uniform(3e-3, 20e-3), rng.uniform(150e-6, 700e-6), jitter=None, spread=0.8),)


@dataclass(frozen=True)
class _Opener:
    """Renders both bands of a recording. As in DroneRF, a class is one run: its levels and channels stay the same."""

    code: str
    number: int
    duration_s: float
    seed: int

    def __call__(self, _: Example) -> list[Recording]:
        run = np.random.default_rng([self.seed, int(self.code, 2)])
        bands = [[station(office_traffic(run), _OTHERS_SNRS_DB, run)] for _ in "LH"]
        if streams := TRAFFIC[self.code]:
            bands[0].append(station(streams, _AIRCRAFT_SNRS_DB, run))
        seeds = run.integers(2**31, size=(RECORDINGS_PER_CLASS, 2))[self.number].tolist()
        scenes = [Scene(one, RATE_HZ, self.duration_s, seed=seed) for one, seed in zip(bands, seeds, strict=True)]
        return [open_arrays(one.samples() * np.float32(one.full_scale), RATE_HZ, None) for one in scenes]  # one gain


def simulated_examples(chunk_values: int, seed: int) -> list[Example]:
    """List the set's recordings. Each has twenty chunks, or fewer if they are longer than the paper's."""
    duration_s = _CHUNKS_PER_RECORDING * min(chunk_values, CHUNK_VALUES) / 2 / RATE_HZ
    return [
        Example(label, name, (), _Opener(code, number, duration_s, seed), Given(), name)
        for code, label in DRONERF_LABELS.items()
        for number in range(RECORDINGS_PER_CLASS)
        for name in [f"simulated {label} {number}"]
    ]
