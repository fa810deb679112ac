"""From a located frame to its equalised subcarriers."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.fft

from skysift.core.arrays import Complex, Floats
from skysift.core.bursts import Box
from skysift.core.units import decibels
from skysift.dsp.ofdm import demodulate
from skysift.dsp.zadoff_chu import zadoff_chu
from skysift.links.droneid import frame
from skysift.links.droneid.frame import (
    FFT_SIZE,
    LONG_PREFIX,
    PREFIX,
    RATE_HZ,
    ROOT_SYMBOLS,
    SUBCARRIERS,
    SYMBOL,
    SYMBOLS,
)
from skysift.links.droneid.locate import Location
from skysift.measure.iq_buffer import IqBuffer

_USEFUL_STARTS = SYMBOL * np.arange(SYMBOLS) + (np.arange(SYMBOLS) == SYMBOLS - 1) * (LONG_PREFIX - PREFIX)
_EARLY = PREFIX // 2  # windows open in the middle of the prefix, to leave room for echoes and timing errors alike
_DELAYS = scipy.fft.fftfreq(SUBCARRIERS) * FFT_SIZE
_IS_ECHO = np.abs(_DELAYS - _EARLY) < PREFIX
_PATCH = 24  # subcarriers over which interference is measured
_BEST_SNR = 1e3


@dataclass(frozen=True)
class Demodulated:
    """A frame's extent, level and data."""

    start_s: float
    end_s: float
    snr_db: float
    data: Complex
    """The data symbols' subcarriers, each scaled by how far it can be trusted."""


def _channel(raw: Complex) -> tuple[Complex, float, float]:
    """From noisy estimates at two moments: the channel between them, the noise, and the strongest path's delay."""
    responses = scipy.fft.ifft(raw, norm="ortho")
    noises = (np.abs(responses[:, ~_IS_ECHO]) ** 2).mean(axis=1) + 1e-12
    # Another transmitter may have hit just one of them.
    response_noise = 1 / (1 / noises).sum()
    response = (responses / noises[:, None]).sum(axis=0) * response_noise
    power = np.abs(response) ** 2 * _IS_ECHO
    nearby = np.convolve(power, np.full(3, 1 / 3), "same")
    kept = response * np.maximum(0, 1 - 2 * response_noise / (nearby + 1e-12))
    return scipy.fft.fft(kept, norm="ortho"), float(noises.min()), float(_DELAYS[power.argmax()])


def _local_noise(subcarriers: Complex, channel: Complex) -> Floats:
    """How far each patch of subcarriers lies from the nearest points, which shows a collision or a cut."""
    turned = subcarriers * channel.conj()
    nearest = (np.abs(turned.real) + np.abs(turned.imag)) * 2**0.5
    distance = np.abs(subcarriers) ** 2 + np.abs(channel) ** 2 - nearest
    patches = distance[:, :-1].reshape(len(subcarriers), -1, _PATCH).mean(axis=2)
    noise: Floats = patches[:, np.minimum(np.arange(SUBCARRIERS) // _PATCH, patches.shape[1] - 1)]
    return noise


def demodulate_frame(iq: IqBuffer, burst: Box, location: Location) -> Demodulated:
    """Equalise a frame by its two reference symbols."""
    first_s = location.second_root_s - int(_USEFUL_STARTS[ROOT_SYMBOLS[1]] + _EARLY) / RATE_HZ
    band = replace(burst, offset_hz=location.offset_hz, bandwidth_hz=frame.BANDWIDTH_HZ)
    samples = iq.baseband(band, RATE_HZ, first_s, int(_USEFUL_STARTS[-1] + FFT_SIZE) / RATE_HZ)
    subcarriers = demodulate(
        samples.conj() if location.mirrored else samples, _USEFUL_STARTS, FFT_SIZE, SUBCARRIERS, 0.0
    )
    subcarriers /= np.float32(FFT_SIZE / SUBCARRIERS**0.5)

    references = np.stack([zadoff_chu(root, SUBCARRIERS) for root in (location.first_root, frame.ROOTS[1])])
    raw = subcarriers[list(ROOT_SYMBOLS)] * references.conj()
    raw[:, SUBCARRIERS // 2] = (raw[:, SUBCARRIERS // 2 - 1] + raw[:, SUBCARRIERS // 2 + 1]) / 2
    echoes = scipy.fft.ifft(raw)[:, _IS_ECHO]
    phase_step_per_symbol = np.angle(np.vdot(echoes[0], echoes[1])) / (ROOT_SYMBOLS[1] - ROOT_SYMBOLS[0])
    steady = np.exp(-1j * phase_step_per_symbol * np.arange(SYMBOLS)).astype(np.complex64)[:, None]
    channel, noise, delay = _channel(raw * steady[list(ROOT_SYMBOLS)])
    subcarriers *= steady

    power = float(np.vdot(channel, channel).real) / SUBCARRIERS + 1e-12
    noise = max(noise, power / _BEST_SNR)
    data = subcarriers[frame.DATA_SYMBOLS]
    weighted = data * channel.conj() / np.maximum(_local_noise(data, channel), noise)

    has_preamble = abs(np.vdot(channel * frame.preamble_symbol(), subcarriers[0])) > 0.5 * power * SUBCARRIERS
    start = int(_USEFUL_STARTS[0 if has_preamble else 1]) + delay - LONG_PREFIX
    end = int(_USEFUL_STARTS[-1]) + delay + FFT_SIZE
    return Demodulated(
        first_s + start / RATE_HZ, first_s + end / RATE_HZ, decibels(power / noise), weighted.astype(np.complex64)
    )
