"""Reading an example's windows, and those of altered copies."""

import hashlib
import math
from contextlib import closing

import numpy as np

from skysift.analysis.windows import scan_into
from skysift.models.windows import Window, Windower, merge
from skysift.sources.recording import Recording
from skysift.training.augment import altered
from skysift.training.data.examples import Example, sample_blocks
from skysift.training.job import Arrays

_ALTERED_WINDOWS = 4  # from each example, so that the cost does not grow with its length
_DIGEST_SAMPLES = 1 << 19  # saved models hold these hashes, so it cannot change


def _windows(recording: Recording, window_s: float) -> list[Window]:
    return list(scan_into(recording, Windower(recording.sample_rate_hz, window_s)))


def _typical_snr_db(windows: list[Window]) -> float:
    bursts = np.concatenate([window.bursts for window in windows])
    bursts = bursts[~np.isnan(bursts["snr_db"])]
    if not len(bursts):
        return 0.0
    return float(np.quantile(bursts["snr_db"], 0.5, weights=bursts["duration_s"] + 1e-9, method="inverted_cdf"))


def sample_rate(example: Example) -> Arrays:
    """Read an example's sample rate."""
    return {"rate_hz": np.array(example.open()[0].sample_rate_hz)}


def duration(example: Example) -> Arrays:
    """Measure an example's length. It may have to read every sample."""
    recording = example.open()[0]
    count = recording.sample_count or sum(map(len, sample_blocks(recording)))
    return {"duration_s": np.array(count / recording.sample_rate_hz)}


def digest_of(recording: Recording) -> str:
    """Hash a recording's first samples, so that it is known again under another name."""
    with closing(sample_blocks(recording, _DIGEST_SAMPLES)) as blocks:
        return hashlib.sha256(next(blocks, np.empty(0)).tobytes()).hexdigest()[:16]


def extract(example: Example, *, window_s: float, augment_seed: int | None) -> Arrays:
    """Give the windows as recorded and then, if there is a seed, those of some altered copies."""
    bands = example.open()
    by_band = [_windows(band, window_s) for band in bands]
    windows = [merge(at_once) for at_once in zip(*by_band, strict=False)]
    recorded_count, digest = len(windows), digest_of(bands[0])
    if augment_seed is not None:
        rng, snr_db = np.random.default_rng([augment_seed, int(digest, 16)]), _typical_snr_db(windows)
        last = windows[:_ALTERED_WINDOWS][-1]
        sample_count = round((last.start_s + last.duration_s) * bands[0].sample_rate_hz)
        noise_powers = [float(np.median([window.noise_power for window in own])) for own in by_band]
        for _ in range(math.ceil(_ALTERED_WINDOWS / recorded_count)):
            copies = [altered(band, sample_count, noise_powers[n], snr_db, rng) for n, band in enumerate(bands)]
            windows += map(merge, zip(*(_windows(copy, window_s) for copy in copies), strict=False))
    return {
        "digest": np.array(digest),
        "recorded_count": np.array(recorded_count),
        "numbers": np.array([(one.start_s, one.duration_s, one.noise_power, one.sample_rate_hz) for one in windows]),
        "widths_mhz": np.array([one.widths_mhz for one in windows]),
        "bursts": np.concatenate([one.bursts for one in windows]),
        "burst_ends": np.cumsum([len(one.bursts) for one in windows]),
    }


def unpack_windows(arrays: Arrays) -> list[Window]:
    """Turn what `extract` gave back into windows."""
    parts = zip(arrays["numbers"], np.split(arrays["bursts"], arrays["burst_ends"]), arrays["widths_mhz"], strict=False)
    return [Window(numbers[0], numbers[1], bursts, widths, *numbers[2:]) for numbers, bursts, widths in parts]
