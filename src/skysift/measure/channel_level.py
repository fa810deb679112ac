"""The level of a signal that never pauses. Its own boxes cannot give it, since the noise floor rises under them."""

import numpy as np

from skysift.core.arrays import Complex
from skysift.core.bursts import Box
from skysift.core.units import decibels
from skysift.detect.continuous import base_noise
from skysift.dsp.tuner import tune
from skysift.measure.iq_buffer import IqBuffer

_HANN_NOISE_BINS = 1.5  # the noise bandwidth of a cell of the spectrogram
_FILTER_SPAN = 8  # its slopes need not be steep
_WINDOWS, _WINDOW_S = 9, 128e-6  # each is two lines of video, so that the picture's swing averages out
_QUIET_WINDOW = 2  # counted from the quietest: other traffic only adds power, and may be there most of the time
_LEAST_RATIO = 0.1  # the floor itself is no surer than this


def channel_snr_db(iq: IqBuffer, channel: Box) -> float | None:
    """Measure a channel's power during a box, over the base noise in its width. None if the floor is not known."""
    if iq.floor is None:
        return None
    width_hz = min(channel.bandwidth_hz, iq.sample_rate_hz)
    first_s, last_s = iq.span_s
    window_s = min(_WINDOW_S, last_s - first_s)
    ddc = iq.ddc(width_hz, width_hz, _FILTER_SPAN)
    windows: Complex = np.empty((_WINDOWS, round(window_s * width_hz)), np.complex64)
    step, offset = iq.sample_rate_hz / width_hz, float(channel.offset_hz / iq.sample_rate_hz)
    for index, window in enumerate(windows):
        start_s = max(first_s, min(channel.start_s + index / _WINDOWS * channel.duration_s, last_s - window_s))
        start = float((start_s - iq.origin_s) * iq.sample_rate_hz)
        tune(ddc.ring, ddc.valid, ddc.dc, start, step, offset, ddc.taps, window)
    power = float(np.sort((windows.real**2 + windows.imag**2).mean(axis=1))[_QUIET_WINDOW])
    noise = base_noise(iq.floor) * len(iq.floor) / _HANN_NOISE_BINS * width_hz / iq.sample_rate_hz
    return decibels(max(power / noise - 1, _LEAST_RATIO))
