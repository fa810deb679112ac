"""Pictures for the reports. The marks are an image that stretches, and the words are HTML, so they fit any width."""

import base64
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import jinja2

Point: TypeAlias = tuple[float, float]
RED, AMBER, GREEN, BLUE, BLACK, GREY = "#b3261e", "#a86400", "#1b7f3b", "#1f5f99", "#1c2530", "#dde2e8"
# The narrowest plot in each of the two layouts of chart.css, and the most room that a label's text takes there.
_WIDTHS_PX = {"narrow": 230, "wide": 560}
_CHAR_PX, _LINE_PX, _GAP_PX = 7.0, 15, 7
_LONGEST_LABEL = 32  # which fills a narrow plot
_MOST_LABELS = 60
_UNITS = 10_000  # across the image, so that whole numbers are finer than any printer


def _visible(value: object) -> object:
    """A control character in a broadcast could reverse or hide the text round it."""
    if type(value) is not str or value.isprintable():
        return value
    return "".join(char if char.isprintable() or char in "\n\N{EM SPACE}\u200c\u200d" else "\ufffd" for char in value)


@cache
def templates() -> jinja2.Environment:
    """Give the reports' templates, which escape all that is put into them."""
    loader = jinja2.PackageLoader("skysift.outputs.report", "templates")
    options: dict[str, Any] = {"trim_blocks": True, "lstrip_blocks": True, "finalize": _visible}
    return jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, **options)


def data_url(content: bytes, media_type: str) -> str:
    """Put a picture into an address."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


class Axis(NamedTuple):
    """The range and title of one side of a chart."""

    low: float
    high: float
    title: str = ""
    names: dict[float, str] | None = None
    """Its ticks, if they are not round numbers."""
    unit: float = 1
    """Its ticks are written as multiples of this."""

    def share(self, value: float) -> float:
        """Say how far along it a value lies, from 0 to 1."""
        return (value - self.low) / ((self.high - self.low) or 1)

    def ticks(self, most: int) -> dict[float, str]:
        """Choose up to `most` round values in its range, each with its text."""
        if self.names is not None:
            return dict(list(self.names.items())[:: math.ceil(len(self.names) / most) or 1])
        rough = (self.high - self.low) / most or 1
        decade = 10.0 ** math.floor(math.log10(rough))
        step = decade * next(times for times in (1, 2, 5, 10) if times * decade >= rough)
        digits = max(0, -math.floor(math.log10(step / self.unit)))
        counts = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return {count * step: f"{count * step / self.unit:z.{digits}f}" for count in counts}


class Label(NamedTuple):
    """Words for a chart. They go beside the first of their points that has room."""

    text: str
    colour: str
    points: Sequence[Point]


class PlacedLabel(NamedTuple):
    """A label, at its point in percent from the top left, with the pixels by which it is set off from there."""

    text: str
    colour: str
    left: float
    top: float
    right_px: float
    down_px: float


@dataclass
class Chart:
    """A plot with two axes. Draw on it in the axes' units."""

    x: Axis
    y: Axis
    alt: str
    aspect: float = 2.2
    """Its width over its height. In the narrow layout a wide plot is squarer, unless it is a map."""
    is_map: bool = False
    background: str | None = None
    """The address of a dark picture that fills it."""
    labels: list[Label] = field(default_factory=list)
    """The most important first."""
    keys: dict[str, str] = field(default_factory=dict)
    """The colour for each entry of the legend."""
    notes: list[str] = field(default_factory=list)
    _shapes: list[str] = field(default_factory=list)
    _dots: list[Point] = field(default_factory=list)

    def aspect_in(self, layout: str) -> float:
        """Give its width over its height in a layout."""
        return self.aspect if self.is_map or layout == "wide" else max(1.1, self.aspect / 2)

    def holds(self, point: Point) -> bool:
        """Say whether a point is in view."""
        return 0 <= self.x.share(point[0]) <= 1 and 0 <= self.y.share(point[1]) <= 1

    def _path(self, points: Iterable[Point]) -> str:
        x, y = self.x.share, self.y.share
        return "M" + " ".join(f"{x(one[0]) * _UNITS:.0f} {(1 - y(one[1])) * _UNITS:.0f}" for one in points)

    def _draw(self, path: str, colour: str, width_px: float, more: str = "") -> None:
        self._shapes.append(f'<path d="{path}" stroke="{colour}" stroke-width="{width_px}" {more}/>')

    def lines(self, lines: Iterable[Iterable[Point]], colour: str, width_px: float = 1.5, dashes: str = "none") -> None:
        """Draw lines, each through its points."""
        self._draw("".join(map(self._path, lines)), colour, width_px, f'stroke-dasharray="{dashes}"')

    def area(self, rings: Iterable[Iterable[Point]], colour: str, opacity: float, width_px: float = 1) -> None:
        """Draw and fill closed shapes. One inside another is a hole."""
        path = "".join(f"{self._path(ring)}z" for ring in rings)
        self._draw(path, colour, width_px, f'fill="{colour}" fill-opacity="{opacity}" fill-rule="evenodd"')

    def dots(self, points: Sequence[Point], colour: str, size_px: float, *, is_square: bool = False) -> None:
        """Draw dots or squares, which keep their size as the plot stretches."""
        cap = "square" if is_square else "round"
        self._draw("".join(f"{self._path([one])}h.01" for one in points), colour, size_px, f'stroke-linecap="{cap}"')
        self._dots += points if len(points) == 1 else []

    def grid(self) -> None:
        """Draw faint lines at the ticks."""
        across = [[(self.x.low, y), (self.x.high, y)] for y in self.y.ticks(6)]
        down = [[(x, self.y.low), (x, self.y.high)] for x in self.x.ticks(8)] if self.is_map else []
        self.lines(across + down, GREY, 1)

    @property
    def svg(self) -> str:
        """Its marks. They hold only numbers and colours, and never text."""
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_UNITS} {_UNITS}" preserveAspectRatio="none" '
            'fill="none" stroke-linejoin="round"><style>path{vector-effect:non-scaling-stroke}</style>'
            f"{''.join(self._shapes)}</svg>"
        )

    @property
    def marks_url(self) -> str:
        """The address of its marks."""
        return data_url(self.svg.encode(), "image/svg+xml")

    def placed_labels(self, layout: str) -> list[PlacedLabel]:
        """Place the labels so that none covers another, or a marker. One that finds no room is left out."""
        width_px = _WIDTHS_PX[layout]
        height_px = width_px / self.aspect_in(layout)

        def pixels(point: Point) -> Point:
            return self.x.share(point[0]) * width_px, (1 - self.y.share(point[1])) * height_px

        taken = [(x - 4, y - 4, x + 4, y + 4) for x, y in map(pixels, self._dots[-_MOST_LABELS:])]
        placed = []
        for label in self.labels[:_MOST_LABELS]:
            text = "".join(filter(str.isprintable, label.text))
            text = text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
            length_px = _CHAR_PX * sum(1 if char < "\u1100" else 2 for char in text)  # East Asian scripts are wide
            beside, above, below = -_LINE_PX / 2, -_LINE_PX - _GAP_PX, _GAP_PX
            for x, y in map(pixels, filter(self.holds, label.points)):
                middle = min(max(-length_px / 2, -x), width_px - x - length_px)
                offsets = (_GAP_PX, beside), (-_GAP_PX - length_px, beside), (middle, above), (middle, below)
                boxes = ((x + dx, y + dy, x + dx + length_px, y + dy + _LINE_PX) for dx, dy in offsets)
                if box := next((one for one in boxes if _has_room(one, taken, width_px, height_px)), None):
                    taken.append(box)
                    where = 100 * x / width_px, 100 * y / height_px, box[0] - x, box[1] - y
                    placed.append(PlacedLabel(text, label.colour, *(round(one, 1) for one in where)))
                    break
        return placed


_Box: TypeAlias = tuple[float, float, float, float]


def _has_room(box: _Box, taken: list[_Box], width_px: float, height_px: float) -> bool:
    left, top, right, bottom = box
    is_in_view = left > -1 and top > -1 and right < width_px + 1 and bottom < height_px + 1
    return is_in_view and not any(
        left < one[2] and one[0] < right and top < one[3] and one[1] < bottom for one in taken
    )


def rectangle(left: float, bottom: float, right: float, top: float) -> list[Point]:
    """List the corners of a rectangle."""
    return [(left, bottom), (right, bottom), (right, top), (left, top)]


def bar_chart(counts: dict[str, int], title: str) -> Chart:
    """Draw a bar for each count, in order."""
    names = {float(index): name for index, name in enumerate(counts)}
    most = max([1, *counts.values()])
    whole = {float(count): str(count) for count in range(most + 1)} if most < 6 else None
    chart = Chart(Axis(-0.5, len(counts) - 0.5, title, names), Axis(0, 1.05 * most, "Incidents", whole), title, 4)
    chart.grid()
    bars = (rectangle(index - 0.4, 0, index + 0.4, count) for index, count in enumerate(counts.values()) if count)
    chart.area(bars, BLUE, 1, 0)
    return chart
