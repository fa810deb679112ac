"""A page that shows the expected error of time differences over a site, and where another sensor would help most."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from skysift.airspace.zones import LARGEST_ERROR_M
from skysift.core.arrays import Doubles, Mask
from skysift.core.earth import LocalFrame, Place
from skysift.locate.tdoa import FEWEST_SENSORS, expected_error_m
from skysift.outputs import wording
from skysift.outputs.files import replacing
from skysift.outputs.report.chart import BLACK, BLUE, Chart, Label, templates
from skysift.outputs.report.page import Report
from skysift.outputs.report.plan import plan_chart
from skysift.outputs.site_plan import plan_of
from skysift.site.site import Site

_COLUMNS, _JUDGED_POINTS, _CANDIDATE_STEP = 168, 200, 8
_HEIGHT_M = 60.0
_SHADES = {10.0: "#1b7f3b", 25.0: "#6fbf73", 50.0: "#d9d95b", 100.0: "#f2b04e", LARGEST_ERROR_M: "#e07b54"}
_OPACITY = 0.45


@dataclass
class ErrorMap:
    """The expected error on a grid over the plan. It is judged over the restricted zones, or else the view."""

    site: Site
    sensors: Mapping[str, Place]

    def __post_init__(self) -> None:
        chart = plan_chart(plan_of(self.site), self.sensors, [])
        assert chart
        self._chart: Chart = chart
        self._frame = LocalFrame(self.site.sensor or next(iter(self.sensors.values())))
        self._sensors_m = np.array([[*self._frame.to_map(place), 0] for place in self.sensors.values()])
        self._side_m = (chart.x.high - chart.x.low) / _COLUMNS
        easts, norths = (np.arange(axis.low + self._side_m / 2, axis.high, self._side_m) for axis in (chart.x, chart.y))
        self._points_m = np.stack([*np.meshgrid(easts, norths), np.full((len(norths), len(easts)), _HEIGHT_M)], axis=-1)
        self._judged_m, self._where = self._zone_points(), "the restricted zones"
        if not len(self._judged_m):
            self._judged_m, self._where = (
                self._points_m[::_CANDIDATE_STEP, ::_CANDIDATE_STEP].reshape(-1, 3),
                "the area",
            )

    def _zone_points(self) -> Doubles:
        outlines = [volume.outline for zone in self.site.restricted_zones for volume in zone.volumes]
        found: list[tuple[float, ...]] = []
        for outline in outlines[:_JUDGED_POINTS]:
            corners_m = np.array([self._frame.to_map(corner) for corner in outline.corners()[0]])
            tries_m = np.random.default_rng(0).uniform(
                corners_m.min(axis=0), corners_m.max(axis=0), (2 * _JUDGED_POINTS // len(outlines) + 1, 2)
            )
            found += [(*one, _HEIGHT_M) for one in tries_m if outline.is_within(0, self._frame.from_map(*one))]
        return np.array(found)

    def best_next(self) -> Place:
        """Find the place in view where one more sensor would lower the typical error most."""
        candidates_m = self._points_m[::_CANDIDATE_STEP, ::_CANDIDATE_STEP].reshape(-1, 3) * (1, 1, 0)

        def cost(candidate_m: Doubles) -> float:
            errors_m = expected_error_m(np.vstack([self._sensors_m, candidate_m]), self._judged_m)
            return float(np.log(errors_m.clip(max=10 * LARGEST_ERROR_M)).mean())

        return self._frame.from_map(*min(candidates_m, key=cost)[:2].tolist())

    def sentences(self) -> list[str]:
        """Say how good the positions will be."""
        errors_m, next_place = expected_error_m(self._sensors_m, self._judged_m), wording.coordinates(self.best_next())
        if len(self.sensors) < FEWEST_SENSORS:
            return ["Time differences need three sensors", f"A third would do most at {next_place}"][
                : len(self.sensors)
            ]
        typical_m, share = float(np.median(errors_m)), np.mean(errors_m <= LARGEST_ERROR_M)
        typical = f"typically {typical_m:,.0f} m" if typical_m < 10 * LARGEST_ERROR_M else "mostly kilometres"
        return [
            f"Over {self._where} the expected error is {typical}, and {share:.0%} is within {LARGEST_ERROR_M:.0f} m",
            *["Only a fourth sensor can check a fix"] * (len(self.sensors) == FEWEST_SENSORS),
            f"Another sensor would do most at {next_place}",
        ]

    def _shade(self, is_in: Mask, colour: str) -> None:
        rings, half_m = [], self._side_m / 2
        for row, points_m in zip(is_in, self._points_m, strict=True):
            for first, end in np.flatnonzero(np.diff(row, prepend=False, append=False)).reshape(-1, 2):
                west_m, east_m, north_m = points_m[first, 0] - half_m, points_m[end - 1, 0] + half_m, points_m[0, 1]
                rings.append(
                    [
                        (west_m, north_m - half_m),
                        (east_m, north_m - half_m),
                        (east_m, north_m + half_m),
                        (west_m, north_m + half_m),
                    ]
                )
        self._chart.area(rings, colour, _OPACITY, 0)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Draw it as one HTML page."""
        chart, least_m = self._chart, 0.0
        errors_m = expected_error_m(self._sensors_m, self._points_m.reshape(-1, 3)).reshape(self._points_m.shape[:2])
        for most_m, colour in _SHADES.items():
            self._shade((least_m < errors_m) & (errors_m <= most_m), colour)
            chart.keys[f"Within {most_m:.0f} m"], least_m = f"{colour}{round(255 * _OPACITY):x}", most_m
        for sensor_m in self._sensors_m:
            chart.dots([tuple(sensor_m[:2])], BLACK, 8, is_square=True)
        if len(self.sensors) > 1:
            chart.dots([best_m := self._frame.to_map(self.best_next())], BLUE, 10)
            chart.labels.insert(0, Label("best place for another", BLUE, [best_m]))
        chart.alt = "Plan of the zones and the sensors, shaded by the expected error"
        page = templates().get_template("error_map.html").render(chart=chart, sentences=self.sentences())
        with replacing(Path(Report(path).path)) as file:
            file.write(page.encode(errors="replace"))
