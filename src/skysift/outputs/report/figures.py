"""The report's pictures."""

import base64
import io
import warnings
from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from skysift.core.events import BurstEvent
from skysift.core.pictures import Portrait, Waterfall
from skysift.core.units import format_seconds

KIND_COLOURS = {"drone": "#ff5c4d", "controller": "#ffb020", "ambient": "#4db8ff", "unknown": "#b5e07a"}
_LINE_COLOUR = "#1f5f99"
_MOST_LABELS = 40


def data_url(figure: Figure) -> str:
    picture = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a zone may be named in any script
        figure.savefig(picture, format="png", dpi=120, pil_kwargs={"compress_level": 3})
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()


def _draw_boxes(axes: Axes, bursts: Iterable[BurstEvent], center_hz: float, rate_hz: float) -> None:
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    boxes, labelled = [], list[tuple[str, float, float]]()
    for burst in sorted(bursts, key=lambda burst: (list(KIND_COLOURS).index(burst.kind), burst.start_s)):
        colour = KIND_COLOURS[burst.kind]
        low = (center_hz + burst.offset_hz - burst.bandwidth_hz / 2) / 1e6
        size = burst.duration_s * 1e3, burst.bandwidth_hz / 1e6
        for wrap in (-rate_hz / 1e6, 0, rate_hz / 1e6):
            if bottom - size[1] < low + wrap < top and (wrap == 0 or burst.bandwidth_hz < 0.95 * rate_hz):
                boxes.append(Rectangle((burst.start_s * 1e3, low + wrap), *size, edgecolor=colour, facecolor="none"))
        # A label wherever there is room, but not many for one channel.
        x = min(max((burst.start_s * 1e3 - left) / (right - left), 0), 0.9)
        y = min((low + size[1] - bottom) / (top - bottom), 0.955)
        crowded = any(
            abs(x - other_x) < (0.33 if link == burst.link else 0.11)
            and abs(y - other_y) < 0.05 + 0.1 * (link == burst.link)
            for link, other_x, other_y in labelled
        )
        if not crowded and len(labelled) < _MOST_LABELS:
            labelled.append((burst.link, x, y))
            backing = {"facecolor": "black", "alpha": 0.7, "pad": 1, "linewidth": 0}
            axes.text(
                x,
                y + 0.008,
                burst.link,
                color=colour,
                size=8,
                va="bottom",
                transform=axes.transAxes,
                bbox=backing,
            )
    axes.add_collection(PatchCollection(boxes[::-1], match_original=True, linewidth=0.9), autolim=False)


def waterfall_figure(
    waterfall: Waterfall, bursts: Iterable[BurstEvent], rate_hz: float, center_hz: float | None
) -> Figure:
    figure = Figure(figsize=(11, 4.8), layout="constrained")
    axes = figure.subplots()
    level_db = 10 * np.log10(waterfall.power.T + max(float(waterfall.power.max()) * 1e-10, 1e-37))
    level_db -= np.percentile(level_db, 20)
    lowest_hz = (center_hz or 0) - rate_hz / 2 - rate_hz / len(level_db) / 2
    end_s = waterfall.start_s + len(waterfall.power) * waterfall.row_s
    image = axes.imshow(
        level_db,
        cmap="gray",
        origin="lower",
        aspect="auto",
        extent=(waterfall.start_s * 1e3, end_s * 1e3, lowest_hz / 1e6, (lowest_hz + rate_hz) / 1e6),
        vmin=-3,
        vmax=max(12, 1.25 * float(np.percentile(level_db, 99.7))),
    )
    figure.colorbar(image, pad=0.01, aspect=35, label="dB above the background")
    axes.set(xlabel="Time (ms)", ylabel="Offset from the centre (MHz)" if center_hz is None else "Frequency (MHz)")
    axes.ticklabel_format(useOffset=False)
    _draw_boxes(axes, bursts, center_hz or 0, rate_hz)
    return figure


def portrait_figure(portrait: Portrait) -> Figure:
    figure = Figure(figsize=(11, 2.4))
    figure.subplots_adjust(left=0.06, right=0.99, bottom=0.2, top=0.88)
    spectrum, cepstrum = figure.subplots(1, 2)
    level_db = 10 * np.log10(portrait.spectrum / (portrait.spectrum.max() + 1e-30) + 1e-5)
    spectrum.plot(portrait.offsets_hz / 1e6, level_db, color=_LINE_COLOUR, linewidth=1)
    spectrum.set(title="Spectrum", xlabel="Offset from the burst's centre (MHz)", ylabel="dB", ylim=(-42, 3))

    timing = portrait.burst.features.timing if portrait.burst.features else None
    shown = portrait.cepstrum[: int(2.5 * timing.useful_symbol_s / portrait.lag_step_s) if timing else None]
    cepstrum.plot(np.arange(len(shown)) * portrait.lag_step_s * 1e6, shown, color=_LINE_COLOUR, linewidth=0.8)
    # The first few lags hold the channel's shape, and would dwarf the rest.
    top = 1.35 * float(shown[max(8, len(shown) // 40) :].max(initial=1e-3))
    cepstrum.set(title="Cepstrum", xlabel="Lag (µs)", ylim=(0, top))
    if timing:
        place = timing.useful_symbol_s * 1e6, 0.84 * top
        cepstrum.plot(*place, "v", color=KIND_COLOURS["drone"], markersize=6)
        label = f"useful symbol, {format_seconds(timing.useful_symbol_s)}"
        cepstrum.annotate(label, place, xytext=(7, -1), textcoords="offset points", size=9)
    for axes in (spectrum, cepstrum):
        axes.spines[["top", "right"]].set_visible(False)
    return figure
