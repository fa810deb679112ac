"""Demodulate FM, lay the lines over one another, and look for the sync pulse between its porches."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from skysift.core.arrays import Array, Doubles
from skysift.core.bursts import Box, LinkType, Match
from skysift.core.units import format_hz, format_seconds
from skysift.links.analog_video.standard import STANDARDS, WIDTH_HZ, Standard, channels_at
from skysift.links.link import Detection, Gate, Rejection, Result, Test
from skysift.measure.channel_level import channel_snr_db
from skysift.measure.iq_buffer import IqBuffer

ANALOG_VIDEO = LinkType("analog-video", "Analog FPV video", "drone", "video")
_RATE_HZ = 12e6  # holds the next
_PASSED_HZ = 10e6  # a box may lie at either end of the swing
_CHANNEL_HZ = 16e6  # with the colour and sound sidebands
_READ_S = 2.06e-3  # 32 lines, across which a camera's clock cannot blur the pulse
_FEWEST_LINES = 2.1  # two to compare, and room for the last cell
_LONG_BOX_S = 5e-3  # longer than Wi-Fi's frames commonly are
_NARROWEST_HZ = 0.3e6  # a plain picture is little more than a tone
_ROWS, _COLUMNS, _CELL_SAMPLES = 8, 128, 12  # groups of lines, cut into cells of 1 us that start every 0.5 us
# Columns, from the first inside the pulse: it lasts 4.7 us, between porches of 1.5 and 4.5 us or more (hacktv).
_PULSE = np.arange(8)
_TIP = np.arange(1, 6, 2)
_FRONT_PORCH = np.array([-2, -3])
_BACK_PORCH = np.arange(11, 17, 2)
_EDGES = np.arange(-3, 11)
_REST = np.arange(11, _COLUMNS - 4)
_RISE = np.array([7, 10])
_USUAL_STEP_HZ = 1.3e6  # from tip to porch, as a real transmitter's
_STEP_HZ = (0.2e6, 4e6)  # noise and echoes shrink or stretch it
# Shares of that step; tuned: test_only_a_line_with_every_part_of_a_sync_pulse_is_video
_TIP_RIPPLE, _LEAST_RISE, _PORCH_ERROR, _LOWEST_PICTURE = 0.3, 0.55, 0.5, 0.4
_FALSE_ALARM_RATE = 1e-10  # of one test, so that a thousand a second give one in four months
_FULL_TEST_ROWS = 4  # fewer come only from a clip of a few lines, which is tested once
_FADED, _FADED_ROWS = 0.2, 0.7  # of a row's usual power, and of the rows; tuned: test_video_with_a_notch_on_its_sync
_NO_SYNC = Rejection("no sync pulses")


class _Sync(NamedTuple):
    standard: Standard
    step_hz: float
    blur: float
    """How much the pulse's edges differ from line to line."""
    mean_hz: float


def _lines(running: Array, standard: Standard) -> Iterator[Doubles]:
    """Give the frequency in each cell of each line, from the running sum of the phase steps.

    A multipath notch at the frequency of the porches or of the sync tip leaves them unreadable. If some columns have
    faded, give the lines again with a porch in their place, and then with a tip.
    """
    line_samples = standard.line_s * _RATE_HZ
    line_count = int((len(running) - _CELL_SAMPLES - 1) / line_samples)
    firsts = np.rint(np.arange(line_count * _COLUMNS) * (line_samples / _COLUMNS)).astype(np.int64)
    steps = (running[firsts + _CELL_SAMPLES] - running[firsts]).reshape(line_count, _COLUMNS)
    # Neighbouring lines are added before the angle is taken, or a fade at the tip's frequency would bury it.
    steps = np.add.reduceat(steps, np.arange(0, line_count, max(1, line_count // _ROWS)))
    cells: Doubles = np.angle(steps) * (_RATE_HZ / (2 * np.pi))
    yield cells
    power = np.abs(steps)
    # A dip must recur in most rows, since one loud burst of other traffic would leave a dip in their sum.
    is_faded = (power < _FADED * np.median(power, axis=1, keepdims=True)).mean(axis=0) > _FADED_ROWS
    if len(cells) >= _FULL_TEST_ROWS and is_faded.any():
        yield np.where(is_faded, np.median(cells), cells)
        yield np.where(is_faded, cells[:, ~is_faded].mean(axis=0).min() - _USUAL_STEP_HZ, cells)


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
            and np.abs(line[_TIP]).max() < _TIP_RIPPLE * step_hz
            and np.diff(line[_RISE]) > _LEAST_RISE * step_hz  # a sweep has no such edge
            and np.abs(line[_FRONT_PORCH] - step_hz).min() < _PORCH_ERROR * step_hz
            and (line[_REST] + line[_REST + 1]).min() / 2 > _LOWEST_PICTURE * step_hz  # nothing else nears the tip
        ):
            continue
        steps_hz = sign * (lines[:, (first + _BACK_PORCH) % _COLUMNS] - lines[:, (first + _TIP) % _COLUMNS])
        error_hz = steps_hz.std(ddof=1) / np.sqrt(steps_hz.size)
        # Student's test, so that a clip of two lines must be very clean.
        chance = _FALSE_ALARM_RATE ** min(1, len(lines) / _FULL_TEST_ROWS)
        if steps_hz.mean() > -stdtrit(steps_hz.size - 1, chance) * error_hz:
            blur = float(lines[:, (first + _EDGES) % _COLUMNS].var(axis=0).mean())
            return _Sync(standard, step_hz, blur, float(mean_line.mean()))
    return None


def _match(sync: _Sync, carrier: Box) -> Match:
    standard, channels = sync.standard, channels_at(carrier.frequency_hz) if carrier.frequency_hz else []
    waveform = (
        f"Frequency-modulated {standard.name} video: a sync pulse {format_hz(sync.step_hz)} deep "
        f"every {format_seconds(standard.line_s)}"
    )
    place = f"It is on FPV channel {' or '.join(channels)}" if channels else "A wireless camera would look the same"
    confidence = 0.97 if channels else 0.92
    channel = _CHANNEL_HZ, carrier.position_hz
    return Match(
        ANALOG_VIDEO, confidence, (waveform, place), *channel, fills_channel=True, channel_snr_db=carrier.snr_db
    )


def _prove(iq: IqBuffer, box: Box) -> Result:
    first_s, last_s = iq.span_s
    read_s = min(_READ_S, last_s - first_s)
    if read_s < _FEWEST_LINES * STANDARDS[0].line_s:
        return Rejection("too short")
    offset_hz = box.offset_hz
    # A plain picture is a few tones, which the floor takes for spurs.
    spurs = [spur for spur in iq.spurs if abs(spur.offset_hz - offset_hz) < box.bandwidth_hz / 2]
    if spurs and box.bandwidth_hz > _PASSED_HZ:
        offset_hz = max(spurs, key=lambda spur: spur.noise_equivalent_hz).offset_hz
    elif box.snr_db is None and box.bandwidth_hz > _CHANNEL_HZ:
        return _NO_SYNC  # a flat band, wider than any video
    start_s = max(first_s, min(box.start_s + (box.duration_s - read_s) / 2, last_s - read_s))
    channel = replace(box, offset_hz=offset_hz, bandwidth_hz=_PASSED_HZ)
    samples = iq.baseband(channel, _RATE_HZ, start_s, read_s, keep_tones=True)
    running = np.cumsum(samples[1:] * samples[:-1].conj())
    syncs = (_find_sync(lines, standard) for standard in STANDARDS for lines in _lines(running, standard))
    if not (found := list(filter(None, syncs))):
        return _NO_SYNC
    sync = min(found, key=lambda sync: sync.blur)
    carrier = replace(box, offset_hz=offset_hz + sync.mean_hz, bandwidth_hz=min(WIDTH_HZ, iq.sample_rate_hz))
    if (snr_db := channel_snr_db(iq, carrier)) is not None:
        carrier.snr_db = snr_db
    return Detection(_match(sync, carrier), carrier)


TEST = Test([Gate((_NARROWEST_HZ, inf), (_LONG_BOX_S, inf)), Gate(continuous=True)], _prove)
