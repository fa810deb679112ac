"""Whether one chunk's unnamed bursts look like video, and not like Wi-Fi, a cell, an oven or a radar."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import attrgetter

import numpy as np
import scipy.fft

from skysift.core.bands import touches
from skysift.core.bursts import Box, Burst, OfdmTiming
from skysift.core.modulation import Numerology
from skysift.links.link import Gate
from skysift.links.oven import keeps_to_the_mains
from skysift.links.places import VEHICLE_BAND_HZ, could_be_a_cell, could_be_part_of_a_cell, misplaced, true_extent
from skysift.links.wifi.standard import CHIP_RATE_HZ, FULL_CLOCK_HZ, OCCUPIED, has_its_symbol_time
from skysift.measure.cell_timing import cell_prefix_s
from skysift.measure.features import burst_baseband, clearest_part, measure, symbol_rates_hz
from skysift.measure.iq_buffer import IqBuffer
from skysift.measure.symbols import widened

VIDEO = Gate((3.5e6, math.inf), (0.25e-3, math.inf))  # under the narrowest known video; over a radar's longest pulse
_LEAST_AIRTIME_S = 1.5e-3  # of a 34 ms chunk: video needs a tenth of the time, and a sweep may hear half of that
_MOST_PLACES = 3  # a chunk
_SAME_PLACE, _OVERLAPPING = 0.5, 0.3  # of the narrower one's width
_SAME_SHAPE, _SAME_SHAPE_SHARE = 0.2, 0.6  # of the width, and of the airtime
_ALIKE_DB, _MOST_EXPLAINED = 6.0, 0.2  # named traffic at that level, as a share of the unnamed airtime
_LEAST_SNR_DB = 3.0  # with no symbol times, it must stand clear of any step in the noise
_SURE_PREAMBLE = 0.2  # occupied share times squared correlation: twice what Wi-Fi's preamble test needs
_LONGEST_FRAME_S = 5.5e-3  # that Wi-Fi sends at a rate above 802.11b's
_STEADY_S = 60e-6  # a box's start is good to two rows
_WINDOW, _LEAST_SPREAD = 32, 0.25  # of its bins at any moment; a swept tone fills a tenth, and noise a half
_ROLL_OFF = 0.25  # of the width, on each side: a symbol rate shows only in the slopes, which a box leaves out
_BOTH_SLOPES = 0.87  # of a band: the symbol rate that fills it at the least usual roll-off, 0.15
_LEAST_RATE = 0.5  # of the width, which even the greatest roll-off only doubles
_SAME_RATE = 5e-3
_SKIRTS = 0.5  # of a distorted signal's width, on each side
_LAG_ERROR = 1.5  # over the width that is heard


@dataclass(frozen=True, eq=False)
class Observation:
    """The unnamed bursts of one place in one chunk, which look like video."""

    bursts: list[Burst]
    extent: Box
    numerology: Numerology | None = None
    symbol_rate_hz: float | None = None
    needs_a_frame: bool = False

    @property
    def level_db(self) -> float | None:
        return self.bursts[0].snr_db


def share_a_place(one: Box, other: Box) -> bool:
    """Whether two views of a signal, each perhaps faded at one end, could be of one channel."""
    return one.shared_hz(other) > _OVERLAPPING * min(one.bandwidth_hz, other.bandwidth_hz)


def _airtime_s(bursts: Sequence[Box]) -> float:
    return math.fsum(burst.duration_s for burst in bursts)


def _places(bursts: Sequence[Burst]) -> list[list[Burst]]:
    """Group the wide, unnamed bursts round the largest of each place, and keep the busiest places."""
    places: list[list[Burst]] = []
    for burst in sorted(
        (one for one in bursts if not one.match and VIDEO.admits(one)), key=attrgetter("area"), reverse=True
    ):
        near = (
            one
            for one in places
            if one[0].shared_hz(burst) > _SAME_PLACE * min(one[0].bandwidth_hz, burst.bandwidth_hz)
        )
        if place := next(near, None):
            place.append(burst)
        else:
            places.append([burst])
    busy = (place for place in places if _airtime_s(place) > _LEAST_AIRTIME_S)
    return sorted(busy, key=_airtime_s, reverse=True)[:_MOST_PLACES]


def _is_wide_at_every_moment(iq: IqBuffer, box: Box) -> bool:
    """An oven or a radar sweeps a tone across its box."""
    samples, rate_hz = burst_baseband(iq, box)
    power = np.abs(scipy.fft.fft(samples[: len(samples) // _WINDOW * _WINDOW].reshape(-1, _WINDOW))) ** 2
    lit_bins = np.median(power.sum(axis=1) ** 2 / ((power**2).sum(axis=1) + 1e-30))
    return bool(lit_bins > _LEAST_SPREAD * _WINDOW * box.bandwidth_hz / rate_hz)


def _cannot_be_wifi(place: list[Burst], named: list[Burst]) -> bool:
    """Its preamble would have been found in some, unless they are faint; and then its frames come at any time."""
    largest, snr = place[0], 10 ** ((place[0].snr_db or 0) / 10)
    alike = [one for one in named if abs((one.snr_db or 0) - (largest.snr_db or 0)) < _ALIKE_DB]
    if _airtime_s(alike) > _MOST_EXPLAINED * _airtime_s(place):
        return False
    gaps_s = [later - earlier for earlier, later in pairwise(sorted(one.start_s for one in place))]
    is_steady = len(gaps_s) > 1 and max(gaps_s) - min(gaps_s) < _STEADY_S
    is_plain = min(largest.bandwidth_hz / FULL_CLOCK_HZ, OCCUPIED) * (snr / (1 + snr)) ** 2 > _SURE_PREAMBLE
    return is_plain or is_steady or largest.duration_s > _LONGEST_FRAME_S


def _holds_its_shape(place: list[Burst]) -> bool:
    largest, slack_hz = place[0], _SAME_SHAPE * place[0].bandwidth_hz
    alike = [one for one in place if largest.shared_hz(one) > max(largest.bandwidth_hz, one.bandwidth_hz) - slack_hz]
    return _airtime_s(alike) > _SAME_SHAPE_SHARE * _airtime_s(place)


def _around(place: list[Burst]) -> Box:
    """Widen the largest burst to the others, which may each be a different crest of one fading signal."""
    low_hz = min(one.offset_hz - one.bandwidth_hz / 2 for one in place)
    high_hz = max(one.offset_hz + one.bandwidth_hz / 2 for one in place)
    return replace(place[0], offset_hz=(low_hz + high_hz) / 2, bandwidth_hz=high_hz - low_hz)


def _as_ofdm(iq: IqBuffer, place: list[Burst], part: Box, timing: OfdmTiming, named: list[Burst]) -> Observation | None:
    numerology = Numerology(timing.subcarrier_spacing_hz, timing.total_symbol_s).as_standard()
    hears_vehicles = touches([VEHICLE_BAND_HZ], iq.center_hz, iq.sample_rate_hz)
    clocks_hz = (FULL_CLOCK_HZ, FULL_CLOCK_HZ / 2) if hears_vehicles else (FULL_CLOCK_HZ,)
    known = (one.match.numerology for one in named if one.match and one.match.numerology)
    error_s = _LAG_ERROR / part.bandwidth_hz
    lags_s = timing.useful_symbol_s + np.linspace(-error_s, error_s, 9)
    if any(has_its_symbol_time(lag_s, one) for one in clocks_hz for lag_s in lags_s) or any(
        map(numerology.is_like, known)
    ):
        return None
    extent, edge_error_hz = true_extent(iq, part, numerology)
    if could_be_a_cell(numerology, extent, iq.sample_rate_hz, edge_error_hz) or misplaced(extent, iq.sample_rate_hz):
        return None
    is_leaked = numerology.is_cellular and cell_prefix_s(iq, part, numerology) is not None
    needs_a_frame = could_be_part_of_a_cell(numerology, extent)
    is_doubtful = is_leaked or not timing.is_plain(part.snr_db)
    return None if is_doubtful else Observation(place, extent, numerology, needs_a_frame=needs_a_frame)


def _as_single_carrier(
    iq: IqBuffer, place: list[Burst], part: Box, whole: Box, rates_hz: tuple[float, ...]
) -> Observation | None:
    chip_lines_hz = CHIP_RATE_HZ, abs(iq.sample_rate_hz - CHIP_RATE_HZ)  # 802.11b's, and its alias
    if any(math.isclose(one, line_hz, rel_tol=_SAME_RATE) for one in rates_hz for line_hz in chip_lines_hz):
        return None
    # A line shows only if both slopes are heard, so the rate is less than the receiver's band.
    heard_hz = [one for one in rates_hz if one < _BOTH_SLOPES * iq.sample_rate_hz] or rates_hz
    rate_hz = min(heard_hz, key=lambda one: abs(one - whole.bandwidth_hz))
    least_hz = 0.0 if part.continuous else _LEAST_RATE * place[0].bandwidth_hz  # a floor's edges may not show
    if rate_hz < max(VIDEO.bandwidth_hz[0], least_hz) or not _is_wide_at_every_moment(iq, part):
        return None
    return Observation(place, replace(whole, bandwidth_hz=max(whole.bandwidth_hz, rate_hz)), symbol_rate_hz=rate_hz)


def _is_part_of_other_traffic(place: list[Burst], bursts: Sequence[Burst]) -> bool:
    """Whether it lies in the channel or the skirts of louder, named traffic, whose leftovers it may be."""
    largest = place[0]
    louder = (one for one in bursts if one.match and (one.snr_db or 0) > (largest.snr_db or 0) - _ALIKE_DB)
    around = [one for one in louder if one.shared_hz(largest) > -_SKIRTS * one.bandwidth_hz]
    return not largest.continuous and _airtime_s(around) > _MOST_EXPLAINED * _airtime_s(place)


def _observation(iq: IqBuffer, place: list[Burst], bursts: Sequence[Burst]) -> Observation | None:
    largest = place[0]
    if misplaced(largest, iq.sample_rate_hz):
        return None
    named = [one for one in bursts if one.match and one.shared_hz(largest) > _SAME_PLACE * one.bandwidth_hz]
    part = clearest_part(largest, named)
    features = largest.features if part is largest and largest.features else measure(iq, part)
    if features.timing:
        return _as_ofdm(iq, place, part, features.timing, named)
    whole = replace(_around(place), start_s=part.start_s, duration_s=part.duration_s)
    if rates_hz := symbol_rates_hz(iq, widened(iq, whole, _ROLL_OFF * whole.bandwidth_hz)):
        return _as_single_carrier(iq, place, part, whole, rates_hz)
    if (largest.features and largest.features.timing) or _is_part_of_other_traffic(place, bursts):
        return None
    is_clear = largest.snr_db is None or largest.snr_db > _LEAST_SNR_DB
    if not (is_clear and _holds_its_shape(place) and _cannot_be_wifi(place, named)):
        return None
    is_video = largest.continuous or (_is_wide_at_every_moment(iq, part) and not keeps_to_the_mains(place))
    return Observation(place, largest) if is_video else None


def observations_in(iq: IqBuffer, bursts: Sequence[Burst]) -> Iterator[Observation]:
    """Find the places in a chunk where something unexplained looks like video."""
    return filter(None, (_observation(iq, place, bursts) for place in _places(bursts)))
