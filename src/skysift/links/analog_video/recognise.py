"""Demodulate FM, lay the lines over one another, and look for the sync pulse between its porches."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from skysift.core.arrays import Array, Doubles
from skysift.core.bursts import Burst, Match
from skysift.core.units import format_hz, format_seconds
from skysift.links.analog_video.standard import STANDARDS, WIDTH_HZ, Standard, channels_at
from skysift.measure.air import Air

NAME = "analog-video"
_RATE_HZ = 12e6
_PASSED_HZ = 10e6  # a box may lie at either end of the swing
_CHANNEL_HZ = 16e6  # with the colour and sound sidebands
_READ_S = 2.06e-3  # 32 lines, across which a camera's clock cannot blur the pulse
_FEWEST_LINES = 2
_LONG_BOX_S = 5e-3
_NARROWEST_HZ = 0.3e6  # a plain picture is little more than a tone
_ROWS, _COLUMNS = 8, 128
_CELL_SAMPLES = 12
# A cell is a microsecond long, and one starts every half. These are columns, from the first inside the pulse.
_PULSE = np.arange(8)
_TIP = np.arange(1, 6, 2)
_FRONT_PORCH = np.array([-2, -3])
_BACK_PORCH = np.arange(11, 17, 2)
_EDGES = np.arange(-3, 11)
_REST = np.arange(11, _COLUMNS - 4)
_STEP_HZ = (0.2e6, 4e6)
_FALSE_ALARM_RATE = 1e-10
_MOST_MISSES = 2


class _Sync(NamedTuple):
    standard: Standard
    step_hz: float
    blur: float
    """How much the pulse's edges differ from line to line."""
    mean_hz: float


def _lines(running: Array, standard: Standard) -> Doubles:
    """The frequency in each cell of each line, from the running sum of the phase steps."""
    line_samples = standard.line_s * _RATE_HZ
    line_count = int((len(running) - _CELL_SAMPLES - 1) / line_samples)
    firsts = np.rint(np.arange(line_count * _COLUMNS) * (line_samples / _COLUMNS)).astype(np.int64)
    steps = (running[firsts + _CELL_SAMPLES] - running[firsts]).reshape(line_count, _COLUMNS)
    # Neighbouring lines are added before the angle is taken, or a fade at the tip's frequency would bury it.
    steps = np.add.reduceat(steps, np.arange(0, line_count, max(1, line_count // _ROWS)))
    cells: Doubles = np.angle(steps) * (_RATE_HZ / (2 * np.pi))
    return cells


def _find_sync(lines: Doubles, standard: Standard) -> _Sync | None:
    mean_line = lines.mean(axis=0)
    tips = mean_line[(np.arange(_COLUMNS)[:, None] + _PULSE) % _COLUMNS].mean(axis=1)
    # Some transmitters put the tip at the top, as does a mirrored spectrum.
    for sign in (1, -1):
        first = int((sign * tips).argmin())
        line = sign * (np.roll(mean_line, -first) - tips[first])
        step_hz = float(line[_BACK_PORCH].mean())
        if not (
            _STEP_HZ[0] < step_hz < _STEP_HZ[1]
            and np.abs(line[_TIP]).max() < 0.3 * step_hz
            and line[_PULSE[-1] + 3] - line[_PULSE[-1]] > 0.55 * step_hz  # a sweep has no such edge
            and np.abs(line[_FRONT_PORCH] - step_hz).min() < 0.5 * step_hz
            and (line[_REST] + line[_REST + 1]).min() > 0.8 * step_hz  # nothing else in a line comes near the tip
        ):
            continue
        steps_hz = sign * (lines[:, (first + _BACK_PORCH) % _COLUMNS] - lines[:, (first + _TIP) % _COLUMNS])
        error_hz = steps_hz.std(ddof=1) / np.sqrt(steps_hz.size)
        # Student's test, so that a clip of two lines must be very clean.
        if steps_hz.mean() > -stdtrit(steps_hz.size - 1, _FALSE_ALARM_RATE ** min(1, len(lines) / 4)) * error_hz:
            blur = float(lines[:, (first + _EDGES) % _COLUMNS].var(axis=0).mean())
            return _Sync(standard, step_hz, blur, float(mean_line.mean()))
    return None


def _probe(air: Air, burst: Burst, held_s: tuple[float, float]) -> tuple[_Sync, float] | None:
    """The sync pulse, and the offset of its carrier."""
    offset_hz = burst.offset_hz
    # A plain picture is a few tones, which the floor takes for spurs.
    spurs = [spur for spur in air.spurs if abs(spur.offset_hz - offset_hz) < burst.bandwidth_hz / 2]
    if spurs and burst.bandwidth_hz > _PASSED_HZ:
        offset_hz = max(spurs, key=lambda spur: spur.noise_equivalent_hz).offset_hz
    elif burst.snr_db is None and burst.bandwidth_hz > _CHANNEL_HZ:
        return None  # a flat band, wider than any video
    read_s = min(_READ_S, held_s[1] - held_s[0])
    start_s = max(held_s[0], min(burst.start_s + (burst.duration_s - read_s) / 2, held_s[1] - read_s))
    channel = replace(burst, offset_hz=offset_hz, bandwidth_hz=_PASSED_HZ)
    samples = replace(air, spurs=()).baseband(channel, _RATE_HZ, start_s, read_s)
    running = np.cumsum(samples[1:] * samples[:-1].conj())
    found = [sync for standard in STANDARDS if (sync := _find_sync(_lines(running, standard), standard))]
    if not found:
        return None
    sync = min(found, key=lambda sync: sync.blur)
    return sync, offset_hz + sync.mean_hz


def _match(sync: _Sync, offset_hz: float, frequency_hz: float | None) -> Match:
    standard, channels = sync.standard, channels_at(frequency_hz) if frequency_hz else []
    waveform = (
        f"Frequency-modulated {standard.name} video: a sync pulse {format_hz(sync.step_hz)} deep "
        f"every {format_seconds(standard.line_s)}"
    )
    place = f"It is on FPV channel {' or '.join(channels)}" if channels else "A wireless camera would look the same"
    return Match(NAME, "drone", 0.97 if channels else 0.92, (waveform, place), _CHANNEL_HZ, offset_hz)


def recognise(air: Air, bursts: list[Burst]) -> None:
    """The largest box that could be part of an unbroken signal is tested, and names the small ones round it."""
    first_s, last_s = (air.origin_s + index / air.sample_rate_hz for index in air.valid)
    if last_s - first_s < (_FEWEST_LINES + 0.1) * STANDARDS[0].line_s:
        return
    shortest_s = min(_LONG_BOX_S, (last_s - first_s) / 2)
    long = [
        one for one in bursts if one.continuous or (one.duration_s > shortest_s and one.bandwidth_hz > _NARROWEST_HZ)
    ]
    misses = 0
    for burst in sorted(long, key=lambda burst: -burst.area):
        if burst.match:
            continue
        if found := _probe(air, burst, (first_s, last_s)):
            sync, offset_hz = found
            burst.offset_hz, burst.bandwidth_hz = offset_hz, min(WIDTH_HZ, air.sample_rate_hz)
            match = _match(sync, offset_hz, burst.frequency_hz)
            for other in bursts:
                if not other.match and abs(other.offset_hz - offset_hz) + other.bandwidth_hz / 2 < _CHANNEL_HZ / 2:
                    other.match = match
        elif (misses := misses + 1) == _MOST_MISSES:
            return
