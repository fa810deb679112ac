"""A recording as another receiver would have made it: at another gain, tuned elsewhere, and further away."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from skysift.analysis.samples import BLOCK_SAMPLES, sample_blocks
from skysift.core.arrays import Complex
from skysift.sources.arrays import open_blocks
from skysift.sources.recording import Recording

_GAIN_DB = 20  # either way: about a radio's usual range
_OFFSET_SHARE = 0.1  # of the sample rate
_LEAST_LOSS_DB, _MOST_LOSS_DB = 1.0, 40.0  # from just enough to change the noise, to a hundred times the distance
_KEPT_SNR_DB = 6.0  # a copy in which the signal is lost would teach that noise is a drone


@cache
def _noise_table() -> Complex:
    """Drawing new noise for every sample would take longer than the scan."""
    values = np.random.default_rng(0).standard_normal(16 * BLOCK_SAMPLES, np.float32)
    return values.view(np.complex64) / np.float32(math.sqrt(2))


def altered(
    recording: Recording, sample_count: int, noise_power: float, snr_db: float, rng: np.random.Generator
) -> Recording:
    """Alter the first samples of a recording whose typical burst has this SNR."""
    gain = 10 ** (rng.uniform(-_GAIN_DB, _GAIN_DB) / 20)
    turns = round(rng.uniform(-_OFFSET_SHARE, _OFFSET_SHARE) * BLOCK_SAMPLES)  # whole, so that blocks join up
    loss_db = rng.uniform(_LEAST_LOSS_DB, np.clip(snr_db - _KEPT_SNR_DB, _LEAST_LOSS_DB, _MOST_LOSS_DB))
    noise_size = np.float32(gain * math.sqrt(noise_power * (10 ** (loss_db / 10) - 1)))
    phasor = (gain * np.exp(2j * np.pi * turns / BLOCK_SAMPLES * np.arange(BLOCK_SAMPLES))).astype(np.complex64)

    def blocks() -> Iterator[Complex]:
        noise, dc = _noise_table(), None
        for block in sample_blocks(recording):
            # The receiver's own offset would not move with the tuning.
            dc = block.mean() if dc is None else dc
            block -= dc
            block *= phasor[: len(block)]
            block += noise_size * noise[rng.integers(len(noise) - BLOCK_SAMPLES) :][: len(block)]
            yield block

    rate_hz, center_hz = recording.sample_rate_hz, recording.segments[0].center_hz
    center_hz = center_hz and max(center_hz - turns / BLOCK_SAMPLES * rate_hz, 1e4)
    copy = open_blocks(blocks, np.dtype(np.float32), rate_hz, center_hz, sample_count)
    return replace(copy, segments=tuple(replace(one, center_hz=center_hz) for one in recording.segments))
