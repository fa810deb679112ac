"""Reads samples into a ring, in chunks whose size depends on the sample rate alone."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import Any

import numpy as np

from skysift.core.arrays import Floats, Interleaved, aligned_empty
from skysift.detect.detector import LONGEST_BURST_S
from skysift.detect.floor import QuietLevels, quiet_levels
from skysift.detect.spectrogram import Grid
from skysift.dsp.power_spectra import fill_power_spectra
from skysift.sources.recording import ReadInto

CHUNKS_AHEAD = 2
"""Chunks that are being transformed while one is searched."""
CHUNKS_BEHIND = 2
"""Chunks whose bursts are being named meanwhile."""
_CHUNK_S = 0.034
_CHUNK_SAMPLES = (1 << 17, 3 << 20)
_LARGEST_VALUE = 1e15  # its square must fit a float32


@dataclass(frozen=True)
class Chunk:
    """One chunk's samples, and its spectrogram."""

    first_sample: int
    end_sample: int
    values: Interleaved
    power: Floats
    quiet: QuietLevels
    dc: complex
    bad_samples: int
    last: bool


def samples_in_a_chunk(grid: Grid) -> int:
    """Give a chunk's length: about 34 ms, in whole rows of the spectrogram."""
    samples = min(max(_CHUNK_S * grid.sample_rate_hz, _CHUNK_SAMPLES[0]), _CHUNK_SAMPLES[1])
    return 64 * round(samples / grid.row_samples / 64) * grid.row_samples


class SampleRing:
    """Holds the samples of the chunks that are being worked on, and of the bursts that began before them."""

    def __init__(self, grid: Grid, working_type: np.dtype[Any]) -> None:
        self.grid = grid
        self.chunk_samples = samples_in_a_chunk(grid)
        self.chunk_rows = self.chunk_samples // grid.row_samples
        history_chunks = math.ceil(LONGEST_BURST_S * grid.sample_rate_hz / self.chunk_samples)
        self.history_samples = history_chunks * self.chunk_samples
        """How far before its own chunk a burst's samples are still held."""
        slot_count = history_chunks + CHUNKS_BEHIND + CHUNKS_AHEAD + 1
        self._slots = aligned_empty((slot_count, 2 * self.chunk_samples), working_type)
        self._powers = aligned_empty((CHUNKS_AHEAD + 1, self.chunk_rows, grid.bins), np.float32)
        self.values: Interleaved = self._slots.reshape(-1)
        self.has_more = False
        """Whether a chunk after the latest has been read already."""

    def chunks(
        self, read_into: ReadInto, most_samples: float, pool: Executor, is_ready: Callable[[], bool]
    ) -> Iterator[Chunk]:
        """Chunks from sample index 0 on. One's `power` is reused once the next is asked for.

        None is held back while the next has yet to arrive, which `is_ready` tells.
        """
        pending: deque[Future[Chunk]] = deque()
        index, last = 0, False
        while not last:
            first_sample = index * self.chunk_samples
            slot = self._slots[index % len(self._slots)]
            count = read_into(slot[: 2 * int(min(self.chunk_samples, most_samples - first_sample))])
            last = count < self.chunk_samples
            power = self._powers[index % len(self._powers), : count // self.grid.row_samples]
            pending.append(pool.submit(self._transform, slot[: 2 * count], power, first_sample, last))
            while len(pending) > (CHUNKS_AHEAD if not last and is_ready() else 0):
                self.has_more = len(pending) > 1
                yield pending.popleft().result()
            index += 1

    def _transform(self, values: Interleaved, power: Floats, first_sample: int, last: bool) -> Chunk:
        dc, bad_samples = fill_power_spectra(values, self.grid.frames_per_row, power), 0
        if values.dtype.kind == "f" and (last or not power.max() < _LARGEST_VALUE):
            bad = ~(np.abs(values) < _LARGEST_VALUE)
            if bad.any():
                bad_pairs = bad.reshape(-1, 2).any(axis=1)
                values.reshape(-1, 2)[bad_pairs] = 0
                dc, bad_samples = fill_power_spectra(values, self.grid.frames_per_row, power), int(bad_pairs.sum())
        quiet = quiet_levels(power, self.grid, is_first=first_sample == 0)
        return Chunk(first_sample, first_sample + len(values) // 2, values, power, quiet, dc, bad_samples, last)
