"""Marking the packets that a search may start from. Pieces of OFDM also keep time, but look like noise."""

import heapq
import math
from dataclasses import replace
from operator import attrgetter

import numpy as np
import scipy.fft

from skysift.core.arrays import Complex
from skysift.core.bursts import Burst
from skysift.links.hopping import could_be_packets, pick_anchors
from skysift.measure.air import Air
from skysift.measure.features import burst_baseband, fourth_order_cumulant

STEADY = "A steady envelope, as FSK has"
BOX_BLUR_HZ = 0.55e6
_ENVELOPE_VALUES = 800  # independent ones, which give the cumulant to 0.07
_LEAST_CUMULANT = 0.35  # noise has none, and FSK has -1 until multipath ripples it
_NARROWEST_HZ = 110e3
_SEARCH_RATE_HZ = 0.7e6
_FAINT_DB, _SHORTEST_RETIMED_S, _MOST_RETIMED = 4.0, 2e-3, 4
_REACH = 0.5  # of a box's length: how far beyond it the packet is sought


def _is_steady(samples: Complex, area: float, signal_share: float) -> bool:
    return fourth_order_cumulant(samples) < -max(_LEAST_CUMULANT * signal_share**2, 4 / math.sqrt(area))


def _has_steady_box(air: Air, packet: Burst) -> bool:
    part = replace(packet, duration_s=min(packet.duration_s, _ENVELOPE_VALUES / packet.bandwidth_hz))
    # A box holds only the top of FSK's spectrum, and cutting off the rest would ripple the envelope.
    widening = 1.5 if packet.bandwidth_hz > BOX_BLUR_HZ * 0.8 else 1.0
    part.bandwidth_hz *= widening
    signal_share = 1 / (1 + widening * 10 ** (-(packet.snr_db or 0) / 10))
    return _is_steady(burst_baseband(air, part)[0], part.area, signal_share)


def _look_narrowly(air: Air, packet: Burst) -> None:
    """The slowest FSK fills a quarter of the narrowest box. The noise in the rest hides its envelope and its edges."""
    reach = round(_REACH * packet.duration_s * _SEARCH_RATE_HZ)
    from_s, search = packet.start_s - reach / _SEARCH_RATE_HZ, replace(packet, bandwidth_hz=BOX_BLUR_HZ)
    samples = air.baseband(search, _SEARCH_RATE_HZ, from_s, (1 + 2 * _REACH) * packet.duration_s)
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
    if level < 2 * noise:
        return
    if _is_steady(narrowed[reach:-reach], packet.duration_s * _NARROWEST_HZ, 1 - noise / level):
        packet.clue = STEADY
    if _is_worth_retiming(packet):
        likelihood = np.cumsum(np.minimum(power, 3 * level) - noise * math.log(level / noise) / (1 - noise / level))
        middle = len(likelihood) // 2
        start, end = int(likelihood[:middle].argmin()), middle + int(likelihood[middle:].argmax())
        packet.start_s, packet.duration_s = from_s + start / _SEARCH_RATE_HZ, max(end - start, reach) / _SEARCH_RATE_HZ


def _is_worth_retiming(packet: Burst) -> bool:
    is_faint = (packet.snr_db or 0) < _FAINT_DB
    return is_faint and packet.bandwidth_hz < BOX_BLUR_HZ and packet.duration_s > _SHORTEST_RETIMED_S


def note_envelopes(air: Air, bursts: list[Burst]) -> None:
    packets = could_be_packets(bursts)
    retimed = heapq.nlargest(_MOST_RETIMED, filter(_is_worth_retiming, packets), key=attrgetter("duration_s"))
    for packet in retimed:
        _look_narrowly(air, packet)
    for packet in pick_anchors(packets):
        if packet.clue is STEADY or _has_steady_box(air, packet):
            packet.clue = STEADY
        elif packet.bandwidth_hz < BOX_BLUR_HZ and packet not in retimed:
            _look_narrowly(air, packet)
