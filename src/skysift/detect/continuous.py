"""Signals that never pause. They become part of the noise floor, and show in its shape."""

from dataclasses import dataclass, replace

import numpy as np

from skysift.core.arrays import Floats
from skysift.detect.artefacts import PARENT_RATIO, is_image_of
from skysift.detect.floor import NoiseFloor, runs

PLAIN_EXCESS = 2.0
"""What stands so far above the rest of the passband is worth testing even under other traffic."""
_LEAST_STEP = 1.5  # a signal at -3 dB
_FADED_STEP = 1.12  # what a fade leaves of such a signal, and more than a receiver's ripple
_SKIRT_RATIO = 8  # under a signal's mean, where its edge is taken to be
_NOTCH_HZ = 2e6  # the widest that 100 ns of delay spread cuts so deep
_LEAST_BINS = 5  # fewer are a spur
_EDGE_BINS = 3  # the window blurs an edge over two
_SHARP_STEP, _SHARP_EXPONENT = 3.0, 0.6  # across an edge: 5 dB, or that share of a weak signal's height in dB
_LANDING = 0.75  # of the base: beyond a true edge the floor stays at the noise
_PASSBAND_SHARE = 0.7  # of the band, which every receiver passes evenly
_QUIET_QUANTILE, _LOWEST_QUANTILE = 0.1, 0.05  # of the passband, and of the whole band
_WIDEST_SURE = 0.6  # of the band: a wider plateau may be the receiver's own passband
_CENTRED = 0.05  # of its width
_ACCOUNTED = 0.7  # of a plateau's width, by others that were found in it


@dataclass(frozen=True)
class ContinuousSignal:
    """A plateau in the noise floor, from bin `low` up to bin `high`."""

    low: int
    high: int
    density: float
    excess: float | None
    doubtful: bool
    """It may be only the receiver's passband, or coloured noise. Its waveform has to decide."""


def _above(shape: Floats, with_spurs: Floats, rolled_by: int, base: float, notch_bins: int) -> list[ContinuousSignal]:
    bins, found = len(shape), []
    for outer_low, outer_high in runs(shape > _FADED_STEP * base, _LEAST_BINS):
        hill = shape[outer_low:outer_high]
        is_lit = hill > max(hill.mean() / _SKIRT_RATIO, min(_LEAST_STEP * base, (base + hill.mean()) / 2))
        for low, high in runs(is_lit, _LEAST_BINS, notch_bins):
            low, high = low + outer_low, high + outer_low
            top = float(shape[low:high].mean())
            is_spurs = high - low < 3 * _LEAST_BINS and with_spurs[low:high].max() > PARENT_RATIO * top
            if is_spurs or top < _LEAST_STEP * base:
                continue
            step = min(_SHARP_STEP, (top / base) ** _SHARP_EXPONENT)
            # A multipath lobe has steep sides too, but they go on down instead of landing on the noise.
            is_sharp = all(
                shape[edge - 2 * out] > step * shape[(edge + _EDGE_BINS * out) % bins]
                and min(shape[(edge + reach * _EDGE_BINS * out) % bins] for reach in (2, 3)) > _LANDING * base
                for edge, out in ((low, -1), (high - 1, 1))
            )
            first, width = (low + rolled_by) % bins, high - low
            # The receiver's passband, and the skirt of its DC spike, are centred.
            is_centred, is_wide = (
                abs(first + (width - 1 - bins) / 2) < 1 + _CENTRED * width,
                width > _WIDEST_SURE * bins,
            )
            excess = None if is_centred and is_wide else top / base - 1
            found.append(ContinuousSignal(first, first + width, top, excess, is_centred or is_wide or not is_sharp))
    return found


def _covered_share(signal: ContinuousSignal, others: list[ContinuousSignal]) -> float:
    shared = sum(max(0, min(signal.high, one.high) - max(signal.low, one.low)) for one in others)
    return shared / (signal.high - signal.low)


def base_noise(levels: Floats) -> float:
    """Give the level of a floor's passband where no signal has raised it."""
    rim = round(len(levels) * (1 - _PASSBAND_SHARE) / 2)
    return float(np.sort(levels[rim:-rim])[int(_QUIET_QUANTILE * (len(levels) - 2 * rim))])


def find_continuous_signals(floor: NoiseFloor, bin_hz: float) -> list[ContinuousSignal]:
    """Find the plateaus above the passband's noise, then those above the lowest level, or else give the whole band."""
    levels, bins = floor.without_spurs, len(floor.power)
    rolled_by, noise = int(levels.argmin()), base_noise(levels)
    whole_band = ContinuousSignal(0, bins, noise, None, doubtful=True)
    if levels.max() < _LEAST_STEP * levels[rolled_by]:
        return [whole_band]
    shape, with_spurs = np.roll((levels, floor.power), -rolled_by, axis=1)  # so that no plateau crosses the ends
    lowest, notch_bins = float(np.sort(levels)[int(_LOWEST_QUANTILE * bins)]), round(_NOTCH_HZ / bin_hz)
    found = _above(shape, with_spurs, rolled_by, noise, notch_bins)
    # Where a signal fills the passband, those were only its lobes.
    for wide in _above(shape, with_spurs, rolled_by, lowest, notch_bins) if _FADED_STEP * lowest < noise else ():
        if _covered_share(wide, found) < _ACCOUNTED:
            lobes = [one for one in found if one.doubtful and _covered_share(one, [wide]) >= _ACCOUNTED]
            found = [one for one in found if one not in lobes]
            if plain := [one.excess for one in lobes if one.excess and one.excess > PLAIN_EXCESS]:
                wide = replace(wide, excess=wide.excess or max(plain))
            found.append(replace(wide, doubtful=wide.doubtful or _covered_share(wide, found) > 0))
    if not any(4 * (one.high - one.low) > bins for one in found):
        found.append(whole_band)
    spans = [(one.low, one.high, one.density) for one in found]
    return [
        one
        for one, span in zip(found, spans, strict=True)
        if not any(is_image_of(span, other, bins) for other in spans)
    ]
