"""A waterfall of any part of a scan, for notebooks."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from skysift.core.errors import SkysiftError
from skysift.core.events import BurstEvent, TrackEvent
from skysift.core.pictures import Waterfall
from skysift.detect.detector import LONGEST_BURST_S
from skysift.outputs.report.digest import Overview
from skysift.pipeline.settings import Item, Progress
from skysift.sources.recording import Recording

_MOST_BOXES_A_LINK = 1000  # about one for each column of pixels
_BACKGROUND_PERCENTILE, _TOP_PERCENTILE = 20, 99.9
_LEAST_RANGE_DB = 12.0  # so that plain noise stays dark
_DYNAMIC_RANGE = 1e-10  # of a 16-bit converter
_COLOURS = {
    "drone": ("#ff5c4d", "#ff7ad9", "#c77dff"),
    "controller": ("#ffb020", "#ffe95c"),
    "ambient": ("#4db8ff", "#4dffe1", "#7a8cff", "#b3e0ff"),
    "unknown": ("#b5e07a", "#5fd068"),
}


def _colours_of(subjects: Iterable[TrackEvent | BurstEvent]) -> dict[str, str]:
    """Give each link a colour of its kind. Drones come last, and so are drawn on top."""
    kinds = {one.link: one.kind for one in subjects}
    return {
        link: colour
        for kind, colours in reversed(_COLOURS.items())
        for link, colour in zip((link for link in kinds if kinds[link] == kind), cycle(colours), strict=False)
    }


def _draw_boxes(axes: Axes, by_link: dict[str, list[BurstEvent]], colours: dict[str, str], center_hz: float) -> None:
    patches = []
    for link, colour in colours.items():
        if bursts := by_link.get(link):
            boxes = [
                Rectangle(
                    (one.start_s * 1e3, (center_hz + one.offset_hz - one.bandwidth_hz / 2) / 1e6),
                    one.duration_s * 1e3,
                    one.bandwidth_hz / 1e6,
                )
                for one in bursts
            ]
            axes.add_collection(PatchCollection(boxes, edgecolor=colour, facecolor="none", lw=0.9), autolim=False)
            patches.append(Patch(color=colour, label=link))
    if patches:
        axes.legend(handles=patches[::-1], loc="lower left", bbox_to_anchor=(0, 1), ncols=7, frameon=False)


def _figure(
    waterfall: Waterfall, bursts: dict[str, list[BurstEvent]], colours: dict[str, str], recording: Recording
) -> Figure:
    centers_hz, rate_hz = {one.center_hz for one in recording.segments}, recording.sample_rate_hz
    center_hz = (centers_hz.pop() if len(centers_hz) == 1 else None) or 0.0
    least = max(float(waterfall.power.max()) * _DYNAMIC_RANGE, float(np.finfo(np.float32).tiny))
    level_db = 10 * np.log10(waterfall.power.T + least)
    level_db -= np.percentile(level_db, _BACKGROUND_PERCENTILE)
    low_hz = center_hz - rate_hz / 2 - rate_hz / len(level_db) / 2
    end_s = waterfall.start_s + len(waterfall.power) * waterfall.row_s
    figure = Figure(figsize=(11, 4.8), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(
        level_db,
        cmap="gray",
        origin="lower",
        aspect="auto",
        extent=(waterfall.start_s * 1e3, end_s * 1e3, low_hz / 1e6, (low_hz + rate_hz) / 1e6),
        vmin=0,
        vmax=max(_LEAST_RANGE_DB, float(np.percentile(level_db, _TOP_PERCENTILE))),
    )
    figure.colorbar(image, pad=0.01, aspect=35, label="dB above the background")
    axes.set(xlabel="Time (ms)", ylabel="Frequency (MHz)" if center_hz else "Offset from the centre (MHz)")
    axes.ticklabel_format(useOffset=False)
    _draw_boxes(axes, bursts, colours, center_hz)
    return figure


def plot_waterfall(
    items: Iterable[Item], recording: Recording, start_s: float, end_s: float, tracks: Iterable[TrackEvent]
) -> Figure:
    """Draw a scan's spectrogram and bursts between two times. The scan is followed no further than is needed.

    The whole scan's `tracks` set the colours, so that a link has the same one in every part.
    """
    overview, origin_s = None, 0.0
    bursts, counts = defaultdict[str, list[BurstEvent]](list), Counter[str]()
    for item in items:
        if isinstance(item, Waterfall):
            first, end = (
                round(min(max((s - item.start_s) / item.row_s, 0), len(item.power))) for s in (start_s, end_s)
            )
            if first < end:
                at_s = item.start_s + first * item.row_s
                overview, origin_s = (overview, origin_s) if overview else (Overview(item), at_s)
                overview.add(replace(item, start_s=at_s - origin_s, power=item.power[first:end]))
        elif isinstance(item, BurstEvent) and start_s - item.duration_s < item.start_s < end_s:
            # Every second box is dropped whenever a link has too many, so those that are kept span the time.
            stride = 1 << (counts[item.link] // _MOST_BOXES_A_LINK).bit_length()
            if counts[item.link] % stride == 0:
                kept = bursts[item.link]
                bursts[item.link] = [*(kept[::2] if len(kept) == _MOST_BOXES_A_LINK else kept), item]
            counts[item.link] += 1
        elif isinstance(item, Progress) and item.samples_done / recording.sample_rate_hz > end_s + 2 * LONGEST_BURST_S:
            break
    if not overview:
        raise SkysiftError("the recording has nothing at that time; give an earlier start_s, and a duration_s above 0")
    colours = _colours_of([*tracks, *(its[0] for its in bursts.values())])
    return _figure(replace(overview.waterfall(), start_s=origin_s), bursts, colours, recording)
