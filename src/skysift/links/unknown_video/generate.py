"""Links whose waveforms are not published. Each transmitter draws its own numbers, so none can be tuned to."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np
import scipy.fft

from skysift.core.modulation import Numerology
from skysift.dsp.ofdm import random_qam
from skysift.links.link import Transmission, Waveform
from skysift.links.ofdm import transmit_plain

_BLOCK_S = 2e-3  # of a link that never pauses
_OVERSAMPLING = 2


def _burst_timing(rng: np.random.Generator, is_continuous: bool) -> tuple[float, float]:
    """Draw a burst's length and its period."""
    period_s = rng.uniform(3e-3, 15e-3)
    return (_BLOCK_S, 0.0) if is_continuous else (period_s * rng.uniform(0.3, 0.85), period_s)


def transmit_ofdm(
    rng: np.random.Generator, widths_hz: tuple[float, float], is_continuous: bool
) -> Iterator[Transmission]:
    """Send OFDM with a random spacing, cyclic prefix, width and duty."""
    spacing_hz = np.exp(rng.uniform(np.log(8e3), np.log(250e3)))
    numerology = Numerology(spacing_hz, (1 + 1 / rng.choice([4, 6, 8, 12, 16, 24])) / spacing_hz)
    return transmit_plain(rng, numerology, rng.uniform(*widths_hz), *_burst_timing(rng, is_continuous))


def transmit_hopping(rng: np.random.Generator) -> Iterator[Transmission]:
    """Send random OFDM that changes its channel every few bursts."""
    bursts_a_hop, order = int(rng.integers(1, 8)), rng.permutation(8)
    for index, sent in enumerate(transmit_ofdm(rng, (5e6, 9e6), is_continuous=False)):
        yield replace(sent, hop=order[index // bursts_a_hop % len(order)] / (len(order) - 1))


def transmit_single_carrier(rng: np.random.Generator, is_continuous: bool) -> Iterator[Transmission]:
    """Send QAM through a root-raised-cosine filter."""
    symbol_rate_hz, roll_off, order = rng.uniform(6e6, 18e6), rng.uniform(0.15, 0.4), int(rng.choice([4, 16]))
    burst_s, period_s = _burst_timing(rng, is_continuous)
    symbol_count = scipy.fft.next_fast_len(round(burst_s * symbol_rate_hz))
    slope = (np.abs(scipy.fft.fftfreq(_OVERSAMPLING * symbol_count, 1 / _OVERSAMPLING)) - 0.5) / roll_off + 0.5
    response = (_OVERSAMPLING * np.cos(np.pi / 2 * slope.clip(0, 1))).astype(np.float32)
    for index in count():
        spectrum = np.tile(scipy.fft.fft(random_qam(rng, (symbol_count,), order)), _OVERSAMPLING) * response
        start_s = index * max(period_s, symbol_count / symbol_rate_hz)
        yield Transmission(start_s, scipy.fft.ifft(spectrum), _OVERSAMPLING * symbol_rate_hz, symbol_rate_hz)


WAVEFORMS: dict[str, Waveform] = {
    "ofdm": partial(transmit_ofdm, widths_hz=(6e6, 19e6), is_continuous=False),
    "ofdm-wide": partial(transmit_ofdm, widths_hz=(19e6, 38e6), is_continuous=False),
    "ofdm-continuous": partial(transmit_ofdm, widths_hz=(8e6, 27e6), is_continuous=True),
    "ofdm-hopping": transmit_hopping,
    "single-carrier": partial(transmit_single_carrier, is_continuous=False),
    "single-carrier-continuous": partial(transmit_single_carrier, is_continuous=True),
}
