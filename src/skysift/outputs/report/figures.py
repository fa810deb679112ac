"""The waterfalls, spectra and cepstra of a scan's report."""

import io
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
from PIL import Image

from skysift.core.arrays import Array
from skysift.core.events import BurstEvent, TrackEvent
from skysift.core.pictures import Portrait, Waterfall
from skysift.core.units import format_seconds
from skysift.outputs.report.chart import BLUE, RED, Axis, Chart, Label, Point, data_url, rectangle

_COLOURS = {
    "drone": "#ff6b5e",
    "controller": "#ffb020",
    "cooperative": "#52e08a",
    "ambient": "#4db8ff",
    "unknown": "#d5b8ff",
}
"""The most important first."""
_DARKEST_DB, _LEAST_RANGE_DB = -3, 12  # noise is dark grey, and stays so in a picture that holds nothing else
_MOST_PIXELS = 1200, 512  # in time and in frequency: about what a screen or a printed page shows
_MOST_POINTS = 1500


def _pooled(power: Array, axis: int) -> Array:
    """Average neighbours until the picture is no larger than it will be shown."""
    if (length := power.shape[axis]) <= _MOST_PIXELS[axis]:
        return power
    starts = np.arange(_MOST_PIXELS[axis]) * length // _MOST_PIXELS[axis]
    counts = np.expand_dims(np.diff(starts, append=length), 1 - axis).astype(np.float32)
    means: Array = np.add.reduceat(power, starts, axis) / counts
    return means


def _picture(power: Array) -> tuple[str, float]:
    """Draw the levels in grey. Returns the picture, and how many dB over the background its white is."""
    power = _pooled(_pooled(power, 0), 1)
    level_db = 10 * np.log10(power + np.float32(max(float(power.max()) * 1e-10, 1e-37)))
    background_db, top_db = np.percentile(level_db[:: 1 + len(level_db) // 200], [20, 99.7])
    white_db = max(_LEAST_RANGE_DB, 1.25 * float(top_db - background_db))
    shades = (level_db - float(background_db + _DARKEST_DB)) * (255 / (white_db - _DARKEST_DB))
    Image.fromarray(shades.clip(0, 255).astype(np.uint8).T[::-1]).save(png := io.BytesIO(), "PNG", compress_level=1)
    return data_url(png.getvalue(), "image/png"), white_db


def waterfall_chart(
    waterfall: Waterfall,
    bursts: Iterable[BurstEvent],
    rate_hz: float,
    center_hz: float | None,
    tracks: Mapping[str, TrackEvent] | None = None,
) -> Chart:
    """Draw power by time and frequency, with a box round each burst and a label for each track."""
    lowest_hz = (center_hz or 0) - rate_hz / 2 - rate_hz / waterfall.power.shape[1] / 2
    end_s = waterfall.start_s + len(waterfall.power) * waterfall.row_s
    unit, per_s = ("ms", 1e3) if end_s < 2 else ("s", 1.0)
    picture, white_db = _picture(waterfall.power)
    chart = Chart(
        Axis(waterfall.start_s * per_s, end_s * per_s, f"Time ({unit})"),
        Axis(lowest_hz / 1e6, (lowest_hz + rate_hz) / 1e6, "MHz from the centre" if center_hz is None else "MHz"),
        "Power by time and frequency, with a box round each burst",
        background=picture,
        notes=[f"White is {white_db:.0f} dB above the background."],
    )
    groups: dict[tuple[str, str], list[list[Point]]] = defaultdict(list)
    for burst in bursts:
        track = (tracks or {}).get(burst.track or "")
        look: str = "cooperative" if track and track.verdict == "cooperative" else (track or burst).kind
        name = " ".join(filter(None, (track.id if track else "", burst.link, "(friend)" * (look == "cooperative"))))
        low_mhz = ((center_hz or 0) + burst.offset_hz - burst.bandwidth_hz / 2) / 1e6
        # A burst at the edge of the band wraps round to the other.
        for wrap_mhz in (0, -rate_hz / 1e6, rate_hz / 1e6) if burst.bandwidth_hz < 0.95 * rate_hz else (0,):
            bottom, top = low_mhz + wrap_mhz, low_mhz + wrap_mhz + burst.bandwidth_hz / 1e6
            if top > chart.y.low and bottom < chart.y.high:
                times = burst.start_s * per_s, (burst.start_s + burst.duration_s) * per_s
                groups[look, name].append(rectangle(times[0], bottom, times[1], top))
    ranked = sorted(groups, key=lambda group: (list(_COLOURS).index(group[0]), -len(groups[group])))
    for look, name in reversed(ranked):
        chart.area(groups[look, name], _COLOURS[look], 0)
    for look, name in ranked:
        some = groups[look, name][:: 1 + len(groups[look, name]) // 20]
        middles = [
            ((max(box[0][0], chart.x.low) + min(box[2][0], chart.x.high)) / 2, (box[0][1] + box[2][1]) / 2)
            for box in some
        ]
        chart.labels.append(Label(name, _COLOURS[look], middles))
        chart.keys[look] = _COLOURS[look]
    return chart


def _curve(x: Array, y: Array) -> list[Point]:
    """Thin a curve, but keep its peaks."""
    size = 1 + len(y) // _MOST_POINTS
    peaks = y[: len(y) // size * size].reshape(-1, size).argmax(axis=1) + size * np.arange(len(y) // size)
    return list(zip(x[peaks].tolist(), y[peaks].tolist(), strict=True))


def portrait_charts(portrait: Portrait) -> tuple[Chart, Chart]:
    """Draw a burst's spectrum, and its cepstrum with the useful symbol time marked."""
    offsets_mhz = portrait.offsets_hz / 1e6
    level_db = 10 * np.log10(portrait.spectrum / (portrait.spectrum.max() + 1e-30) + 1e-5)
    across = Axis(float(offsets_mhz.min()), float(offsets_mhz.max()), "MHz from the burst's centre")
    spectrum = Chart(across, Axis(-42, 3, "Spectrum (dB)"), "The burst's spectrum", 2.6)
    spectrum.lines([_curve(offsets_mhz, level_db)], BLUE, 1)

    timing = portrait.burst.features.timing if portrait.burst.features else None
    shown = portrait.cepstrum[: int(2.5 * timing.useful_symbol_s / portrait.lag_step_s) if timing else None]
    lags_us = np.arange(len(shown)) * portrait.lag_step_s * 1e6
    # The first few lags hold the channel's shape, and would dwarf the rest.
    top = 1.35 * float(shown[max(8, len(shown) // 40) :].max(initial=1e-3))
    cepstrum = Chart(
        Axis(0, float(lags_us.max(initial=0)), "Lag (µs)"), Axis(0, top, "Cepstrum"), "The burst's cepstrum", 2.6
    )
    cepstrum.lines([_curve(lags_us, np.minimum(shown, 2 * top))], BLUE, 1)
    if timing:
        symbol_us = timing.useful_symbol_s * 1e6
        cepstrum.lines([[(symbol_us, 0.8 * top), (symbol_us, top)]], RED, 2)  # above the peak, which it would hide
        cepstrum.labels.append(Label(f"symbol {format_seconds(timing.useful_symbol_s)}", RED, [(symbol_us, 0.9 * top)]))
    return spectrum, cepstrum
