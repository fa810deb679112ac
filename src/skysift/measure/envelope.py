"""The modulation of a narrow packet: whether its envelope is constant, and whether it is a given FSK.

Fragments of OFDM also keep time, but their envelope is that of noise.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import scipy.fft

from skysift.core.arrays import Complex
from skysift.core.bursts import Box
from skysift.dsp.fsk import Fsk
from skysift.measure.features import burst_baseband, fourth_order_cumulant
from skysift.measure.iq_buffer import IqBuffer

BOX_BLUR_HZ = 0.55e6
"""The width of a tone's box: a little over two of the widest bins."""
_ENVELOPE_VALUES = 800  # independent ones, which give the cumulant to 0.07
_LEAST_CUMULANT = 0.35  # noise has none, and FSK has -1 until multipath ripples it
_LEAST_ERRORS = 4  # the cumulant's standard error is about one over the root of the area
_UNBLURRED_HZ, _WIDENING = 0.8 * BOX_BLUR_HZ, 1.5  # a wider box holds only the top of FSK's spectrum
_NARROWEST_HZ = 110e3  # holds the slowest listed FSK
_SEARCH_RATE_HZ = 0.7e6  # holds a blurred box
_REACH = 0.5  # of a box's length: how far beyond it the packet is sought
_LEAST_NARROW_LEVEL = 2  # times the noise: at 0 dB the edges are no better than the box's
_LOUDEST_SAMPLE = 3  # times the packet's level: more is another signal, which must not move an edge
_FSK_RATE_HZ, _FSK_PASSED_HZ = 1.1e6, 0.9e6  # hold the widest FSK that is measured, in a box that is off its centre
_FSK_READ_S = 6e-3  # a hundred bits of the slowest
_FEWEST_BITS = 80  # tuned: test_fsk_is_told_from_its_neighbours


def _is_constant(samples: Complex, area: float, signal_share: float) -> bool:
    return fourth_order_cumulant(samples) < -max(_LEAST_CUMULANT * signal_share**2, _LEAST_ERRORS / math.sqrt(area))


def has_constant_envelope(iq: IqBuffer, packet: Box) -> bool:
    """Test the envelope in the packet's own box, widened so that the filter does not ripple it."""
    widening = _WIDENING if packet.bandwidth_hz > _UNBLURRED_HZ else 1.0
    duration_s = min(packet.duration_s, _ENVELOPE_VALUES / packet.bandwidth_hz)
    part = replace(packet, duration_s=duration_s, bandwidth_hz=widening * packet.bandwidth_hz)
    signal_share = 1 / (1 + widening * 10 ** (-(packet.snr_db or 0) / 10))
    return _is_constant(burst_baseband(iq, part)[0], part.area, signal_share)


def measure_narrowly(iq: IqBuffer, packet: Box) -> tuple[bool, float, float]:
    """Say if the envelope is constant, and give the packet's start and duration, through a narrow filter.

    The slowest FSK fills a quarter of the narrowest box, and the noise in the rest hides its envelope and its edges.
    """
    reach = round(_REACH * packet.duration_s * _SEARCH_RATE_HZ)
    from_s, search = packet.start_s - reach / _SEARCH_RATE_HZ, replace(packet, bandwidth_hz=BOX_BLUR_HZ)
    samples = iq.baseband(search, _SEARCH_RATE_HZ, from_s, (1 + 2 * _REACH) * packet.duration_s)
    spectrum = scipy.fft.fftshift(scipy.fft.fft(samples, scipy.fft.next_fast_len(len(samples))))
    width = round(len(spectrum) * _NARROWEST_HZ / _SEARCH_RATE_HZ)
    running = np.cumsum(np.abs(spectrum) ** 2)
    first = int((running[width:] - running[:-width]).argmax()) + 1
    spectrum[:first] = spectrum[first + width :] = 0
    narrowed = scipy.fft.ifft(scipy.fft.ifftshift(spectrum))[: len(samples)]
    power = np.abs(narrowed) ** 2
    level = float(power[reach:-reach].mean())
    beside = float((np.abs(samples - narrowed)[reach:-reach] ** 2).mean())
    noise = beside * _NARROWEST_HZ / (BOX_BLUR_HZ - _NARROWEST_HZ)
    if level < _LEAST_NARROW_LEVEL * noise:
        return False, packet.start_s, packet.duration_s
    is_constant = _is_constant(narrowed[reach:-reach], packet.duration_s * _NARROWEST_HZ, 1 - noise / level)
    likelihood = np.cumsum(
        np.minimum(power, _LOUDEST_SAMPLE * level) - noise * math.log(level / noise) / (1 - noise / level)
    )
    middle = len(likelihood) // 2
    start, end = int(likelihood[:middle].argmin()), middle + int(likelihood[middle:].argmax())
    return is_constant, from_s + start / _SEARCH_RATE_HZ, max(end - start, reach) / _SEARCH_RATE_HZ


def identify_fsk(iq: IqBuffer, packet: Box, candidates: Iterable[Fsk]) -> tuple[Fsk, float] | None:
    """Give the first of these modulations that a packet has, and the position of its carrier."""
    read_s = min(packet.duration_s, _FSK_READ_S)
    if not (candidates := [fsk for fsk in candidates if read_s * fsk.bit_rate_hz > _FEWEST_BITS]):
        return None
    channel = replace(packet, bandwidth_hz=_FSK_PASSED_HZ)
    samples = iq.baseband(channel, _FSK_RATE_HZ, packet.start_s, read_s, keep_tones=True)
    spectrum = scipy.fft.fftshift(scipy.fft.fft(samples, scipy.fft.next_fast_len(len(samples))))
    for fsk in candidates:
        # A weak packet's box may hold only one of its two tones.
        carrier_hz = fsk.find_carrier_hz(spectrum, _FSK_RATE_HZ, max(packet.bandwidth_hz, fsk.bandwidth_hz) / 2)
        if carrier_hz is not None:
            return fsk, packet.position_hz + carrier_hz
    return None
