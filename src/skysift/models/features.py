"""A window as numbers. They are rates and shares, so gain, tuning, sample rate and the window's length hardly show.

Saved models depend on every value here: to change one, add a version in `models.model`, and keep this one.
"""

from collections.abc import Sequence

import numpy as np

from skysift.core.arrays import Array, Doubles, Floats, Ints
from skysift.models.windows import WIDTH_NAMES, Window

# All are tuned: test_flight_modes_that_differ_only_in_traffic_are_learned
_NARROW_HZ = 2.5e6
_MOST_CHANNELS = 12
_LOOK_AHEAD = 48  # bursts, in the search for one that is alike
_ALIKE_SHARE, _ALIKE_S = 0.1, 20e-6
_STEADY_SHARE = 0.12
_WIDTHS_HZ = np.geomspace(250e3, 64e6, 17)
_DURATIONS_S = np.geomspace(32e-6, 16.384e-3, 19)
_INTERVALS_S = np.geomspace(125e-6, 32e-3, 17)
_SYMBOLS_S = np.geomspace(2e-6, 256e-6, 22)
_RHYTHM_NAMES = (
    *("rate", "airtime", "steady_share", "spread", "snr_db", "width_p50", "width_p90"),
    *(f"length_p{percent}" for percent in (10, 50, 90, 100)),
    *(f"gap_p{percent}" for percent in (10, 30, 50, 90, 100)),
)


def airtimes(window: Window) -> Doubles:
    """Give the share of the window that each burst lasts."""
    starts_s = window.bursts["start_s"]
    ends_s = np.minimum(starts_s + window.bursts["duration_s"], window.duration_s)
    shares: Doubles = np.maximum(ends_s - np.maximum(starts_s, 0), 0) / window.duration_s
    return shares


def link_indices(bursts: Array, links: Sequence[str]) -> Ints:
    """Number each burst by its link. One that the model does not list is unnamed, and comes after those listed."""
    places = {link.encode(): index for index, link in enumerate(links)}
    return np.array([places.get(link, len(links)) for link in bursts["link"].tolist()], np.int64)


def channels(bursts: Array, sample_rate_hz: float) -> Ints:
    """Number each burst by its channel: 0 for all the narrow ones, which may hop, and from 1 up for the wide."""
    numbers = np.where(bursts["bandwidth_hz"] < _NARROW_HZ, 0, _MOST_CHANNELS)
    sizes = bursts["duration_s"] * bursts["bandwidth_hz"]
    for number in range(1, _MOST_CHANNELS):
        if not (free := numbers == _MOST_CHANNELS).any():
            break
        founder = bursts[np.argmax(sizes * free)]
        apart_hz = np.abs(bursts["offset_hz"] - founder["offset_hz"])
        near = np.minimum(apart_hz, sample_rate_hz - apart_hz) < 0.4 * founder["bandwidth_hz"]
        numbers[free & near & (bursts["band"] == founder["band"])] = number
    return numbers


def _histogram(values: Doubles, weights: Doubles | float, centers: Doubles) -> Doubles:
    """Each value is shared between its two nearest centres, so that a small change in it moves little."""
    places = np.interp(np.log(np.maximum(values, centers[0])), np.log(centers), np.arange(len(centers)))
    lower, size = places.astype(np.int64), len(centers) + 1
    upper_weights = (places - lower) * weights
    totals = np.bincount(lower, weights - upper_weights, size) + np.bincount(lower + 1, upper_weights, size)
    return totals[:-1].astype(np.float64)


def _repeats(bursts: Array, channel: Ints) -> tuple[Doubles, Array]:
    """The time from each burst to the next like it (NaN if none), and whether that keeps a beat with its neighbours.

    Telemetry and control keep time, and stand out so from other people's traffic.
    """
    count, durations_s = len(bursts), bursts["duration_s"]
    later = np.arange(count)[:, None] + np.arange(1, _LOOK_AHEAD + 1)
    exists, later = later < count, np.minimum(later, count - 1)
    alike = np.abs(durations_s[later] - durations_s[:, None]) < _ALIKE_S + _ALIKE_SHARE * durations_s[:, None]
    alike &= exists & (channel[later] == channel[:, None])
    following = later[np.arange(count), alike.argmax(axis=1)]
    intervals_s = np.where(alike.any(axis=1), bursts["start_s"][following] - bursts["start_s"], np.nan)
    return intervals_s, np.abs(intervals_s[following] - intervals_s) < _STEADY_SHARE * intervals_s


def _quantiles(values: Doubles, shares: tuple[float, ...]) -> list[float]:
    """Zeros if nothing was measured."""
    known = np.sort(values[~np.isnan(values)])
    return [float(known[round(share * (len(known) - 1))]) if len(known) else 0.0 for share in shares]


def _log(values: Doubles, unit: float) -> Doubles:
    return np.log2(1 + np.maximum(values, 0) / unit)


def _rhythm(bursts: Array, airtime: Doubles, steady: Array, duration_s: float) -> list[float]:
    if not len(bursts):
        return [0.0] * len(_RHYTHM_NAMES)
    gaps_s = bursts["start_s"][1:] - (bursts["start_s"] + bursts["duration_s"])[:-1]
    return [
        np.log2(len(bursts) / duration_s),
        np.sqrt(airtime.sum()),
        steady.mean(),
        np.log2(1 + bursts["offset_hz"].std() / 1e6),
        *_quantiles(bursts["snr_db"], (0.5,)),
        *_quantiles(_log(bursts["bandwidth_hz"], 1e5), (0.5, 0.9)),
        *_quantiles(_log(bursts["duration_s"], 1e-5), (0.1, 0.5, 0.9, 1)),
        *_quantiles(_log(gaps_s, 1e-5), (0.1, 0.3, 0.5, 0.9, 1)),
    ]


def describe(window: Window, links: Sequence[str], sample_rate_hz: float) -> Floats:
    """Give the features of every version: links, sizes, beats, the rhythm of the main channels, and the spectrum."""
    bursts, airtime, per_s = window.bursts, airtimes(window), 1 / window.duration_s
    channel, link = channels(bursts, sample_rate_hz), link_indices(bursts, links)
    intervals_s, steady = _repeats(bursts, channel)
    narrow, repeated, unnamed = channel == 0, ~np.isnan(intervals_s), bursts[link == len(links)]
    amounts = [
        np.bincount(link, airtime, len(links) + 1),
        np.bincount(link, minlength=len(links) + 1) * per_s,
        _histogram(bursts["bandwidth_hz"], airtime, _WIDTHS_HZ),
        _histogram(bursts["duration_s"][narrow], per_s, _DURATIONS_S),
        _histogram(bursts["duration_s"][~narrow], per_s, _DURATIONS_S),
        _histogram(bursts["duration_s"][steady & ~narrow], per_s, _DURATIONS_S),
        _histogram(intervals_s[repeated & ~narrow], per_s, _INTERVALS_S),
        _histogram(intervals_s[steady & ~narrow], per_s, _INTERVALS_S),
        _histogram(intervals_s[steady & narrow], per_s, _INTERVALS_S),
        window.widths_mhz,
    ]
    wide = np.unique(channel[~narrow]).tolist()
    energy = airtime * 10 ** (np.nan_to_num(bursts["snr_db"]) / 10)
    chosen = [max(wide, key=lambda n: weight[channel == n].sum(), default=-1) for weight in (energy, airtime, steady)]
    rhythms = [
        _rhythm(bursts[channel == n], airtime[channel == n], steady[channel == n], window.duration_s)
        for n in (0, *chosen)
    ]
    waveform = _quantiles(unnamed["cumulant"], (0.5,)) + _quantiles(_log(unnamed["useful_symbol_s"], 1e-6), (0.5,))
    return np.concatenate([np.sqrt(np.concatenate(amounts)), *rhythms, waveform], dtype=np.float32)


def symbol_times(window: Window) -> Floats:
    """Give the features that version 2 adds: airtime by OFDM symbol time, which tells a link's generations apart."""
    symbols_s = window.bursts["useful_symbol_s"]
    known = ~np.isnan(symbols_s)
    return np.sqrt(_histogram(symbols_s[known], airtimes(window)[known], _SYMBOLS_S)).astype(np.float32)


def feature_names(links: Sequence[str]) -> list[str]:
    """Name what `describe` gives, and then what `symbol_times` does. A histogram's bin is named for its centre."""
    in_us = {
        "narrow_length": _DURATIONS_S,
        "wide_length": _DURATIONS_S,
        "steady_wide_length": _DURATIONS_S,
        "wide_interval": _INTERVALS_S,
        "steady_wide_interval": _INTERVALS_S,
        "steady_narrow_interval": _INTERVALS_S,
    }
    return [
        *(f"{amount}_{link}" for amount in ("airtime", "rate") for link in (*links, "unknown")),
        *(f"airtime_width_{hz / 1e3:.0f}khz" for hz in _WIDTHS_HZ),
        *(f"rate_{name}_{seconds * 1e6:.0f}us" for name in in_us for seconds in in_us[name]),
        *WIDTH_NAMES,
        *(f"{channel}_{name}" for channel in ("narrow", "loudest", "busiest", "steadiest") for name in _RHYTHM_NAMES),
        *("unknown_cumulant", "unknown_symbol"),
        *(f"airtime_symbol_{seconds * 1e6:.1f}us" for seconds in _SYMBOLS_S),
    ]
