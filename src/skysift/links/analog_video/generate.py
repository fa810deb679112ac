"""A camera's composite signal, frequency modulated."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from skysift.core.arrays import Doubles, Ints
from skysift.links.analog_video.standard import SYNC_S, WIDTH_HZ, Standard
from skysift.links.link import Transmission

_LINE_SAMPLES = 1024
_LINES_AT_ONCE = 125
_SYNC_TO_WHITE_HZ = 4.5e6  # as a real transmitter's
_BLANK = 0.3
_COLOUR_BURST_S = (5.5e-6, 7.9e-6)
_BLANK_LINES = 22
_PATCHES = 12


def _composite(lines: Ints, picture: Doubles, standard: Standard) -> Doubles:
    """Make rows of lines, from 0 at the sync tip to 1 at white."""
    time_s = np.arange(_LINE_SAMPLES) * standard.line_s / _LINE_SAMPLES
    phase_steps = (lines * standard.line_s * standard.colour_hz % 1)[:, None] + time_s * standard.colour_hz
    colour = np.sin((2 * np.pi * phase_steps).astype(np.float32))
    half_lines = (2 * lines[:, None] + (time_s >= standard.line_s / 2)) % standard.frame_lines
    shown = (half_lines >= 2 * _BLANK_LINES) & (time_s - standard.picture_from_s > 0)
    shown &= time_s < standard.picture_from_s + standard.picture_s
    level = _BLANK + shown * (1 - _BLANK) * (picture + 0.08 * colour)
    level += 0.15 * colour * ((_COLOUR_BURST_S[0] < time_s) & (time_s < _COLOUR_BURST_S[1]))
    level[:, time_s < SYNC_S] = 0
    # Each field opens with three runs of half-line pulses: short, broad and short.
    run = half_lines // (5 if standard.name == "PAL" else 6)
    pulse_s = np.where(run == 1, standard.line_s / 2 - SYNC_S, SYNC_S / 2)
    return np.where(run < 3, _BLANK * (time_s % (standard.line_s / 2) >= pulse_s), level)


def transmit(rng: np.random.Generator, standard: Standard) -> Iterator[Transmission]:
    """Send a picture of grey patches, of random brightness and contrast, that drift sideways."""
    rate_hz, field_lines = _LINE_SAMPLES / standard.line_s, standard.frame_lines / 2
    patches = rng.normal(rng.uniform(0.25, 0.7), rng.uniform(0.05, 0.25), (_PATCHES, _PATCHES)).clip(0.08, 0.92)
    across = np.arange(_LINE_SAMPLES) * _PATCHES / _LINE_SAMPLES
    rows = np.array([np.interp(across, np.arange(_PATCHES), row, period=_PATCHES) for row in patches])
    # The transmitter's loop holds the mean frequency on the channel.
    mean = 0.93 * _BLANK + 0.76 * (1 - _BLANK) * patches.mean()
    first_line, phase = int(rng.integers(standard.frame_lines)), 0.0
    for block in count():
        lines = first_line + block * _LINES_AT_ONCE + np.arange(_LINES_AT_ONCE)
        picture = np.roll(rows, block, axis=1)[(lines % field_lines * _PATCHES / field_lines).astype(int)]
        level = _composite(lines, picture + 0.03 * rng.standard_normal(picture.shape, np.float32), standard)
        phase_steps = phase + np.cumsum(level - mean) * (_SYNC_TO_WHITE_HZ / rate_hz)
        phase = phase_steps[-1] % 1
        samples = np.exp(1j * (2 * np.pi * (phase_steps % 1)).astype(np.float32))
        yield Transmission(block * _LINES_AT_ONCE * standard.line_s, samples, rate_hz, WIDTH_HZ)
