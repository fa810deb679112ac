"""One self-contained HTML page for one scan or several."""

import os
from pathlib import Path
from typing import Any

import jinja2

from skysift.core.errors import SkysiftError
from skysift.core.events import SummaryEvent
from skysift.core.pictures import Portrait
from skysift.core.units import format_hz, format_seconds
from skysift.outputs import wording
from skysift.outputs.files import check_replaceable, replacing
from skysift.outputs.report.digest import ScanDigest
from skysift.outputs.report.figures import KIND_COLOURS, data_url, portrait_figure, waterfall_figure
from skysift.site.site import Site

_CLOSE_UP_FROM_S = 0.04
_TEXT = rb"[^\0-\x08]*\Z"


def _measurements(portrait: Portrait) -> dict[str, str]:
    burst, features = portrait.burst, portrait.burst.features
    assert features
    values = {
        "At": format_seconds(burst.start_s),
        "Duration": format_seconds(burst.duration_s),
        "Bandwidth": format_hz(features.bandwidth_hz),
        "Cumulant": f"{features.cumulant:z.2f}",
    }
    if features.spectral_kurtosis is not None:
        values["Spectral kurtosis"] = f"{features.spectral_kurtosis:.1f}"
    if timing := features.timing:
        values["Useful symbol"] = format_seconds(timing.useful_symbol_s)
        values["Prefix"] = format_seconds(timing.cyclic_prefix_s)
        values["Carrier spacing"] = format_hz(timing.subcarrier_spacing_hz)
    return values


def _plan(sketch: ScanDigest) -> str | None:
    site = sketch.site or Site()
    has_volumes = site.zones or any(permit.legs for permit in site.permits)
    if not (has_volumes or any(flight.path or flight.pilot for flight in sketch.flights.values())):
        return None
    from skysift.outputs.report.plan import plan_figure  # loads Shapely and pyproj

    return data_url(plan_figure(site, sketch.flights, sketch.findings))


def _section(sketch: ScanDigest, summary: SummaryEvent) -> dict[str, Any]:
    tracks, waterfalls = sketch.findings.tracks, {}
    if sketch.overview and summary.sample_rate_hz:
        tuning = summary.sample_rate_hz, summary.center_hz
        boxes = [box for kept in sketch.boxes.values() for box in kept]
        title = (
            "Waterfall" if len(boxes) == summary.burst_count else f"Waterfall, with {len(boxes):,} of the bursts boxed"
        )
        waterfalls[title] = data_url(waterfall_figure(sketch.overview.waterfall(), boxes, *tuning))
        if sketch.close_up and summary.duration_s > _CLOSE_UP_FROM_S:
            waterfalls["First contact"] = data_url(waterfall_figure(sketch.close_up, sketch.close_up_boxes, *tuning))
    links = [link for link in dict.fromkeys(track.link for track in tracks) if link in sketch.portraits]
    return {
        "summary": summary,
        "tracks": tracks,
        "findings": sketch.findings,
        "named": [track for track in tracks if wording.names(track) and not track.part_of],
        "plan": _plan(sketch),
        "waterfalls": waterfalls,
        "portraits": [
            (link, data_url(portrait_figure(sketch.portraits[link])), _measurements(sketch.portraits[link]))
            for link in links
        ],
    }


class Report:
    """Give it to any number of scans, then call `write`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        check_replaceable(self.path, _TEXT, "a page")
        # `--report *.csv` would otherwise overwrite the first recording.
        target = self.path.resolve()
        if target.exists() and target.stat().st_size and target.suffix.lower() not in (".html", ".htm"):
            raise SkysiftError(f"{path}: the report would overwrite {target.name}; give a new name that ends in .html")
        self._sections: list[dict[str, Any]] = []

    @property
    def is_empty(self) -> bool:
        return not self._sections

    def add(self, sketch: ScanDigest) -> None:
        assert sketch.summary
        self._sections.append(_section(sketch, sketch.summary))

    def write(self) -> None:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("skysift.outputs.report", ""),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
        )
        page = templates.get_template("report.html").render(
            sections=self._sections, wording=wording, colours=KIND_COLOURS
        )
        with replacing(self.path) as file:
            file.write(page.encode(errors="replace"))
