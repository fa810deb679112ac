"""One self-contained HTML page for one scan or several."""

import os
from pathlib import Path
from typing import Any

from skysift.core.earth import place_of
from skysift.core.errors import SkysiftError
from skysift.core.events import SummaryEvent, TrackEvent
from skysift.core.pictures import Portrait
from skysift.core.units import format_hz, format_seconds
from skysift.outputs import wording
from skysift.outputs.files import check_replaceable, replacing
from skysift.outputs.paths import Step, highest
from skysift.outputs.report.chart import AMBER, GREEN, RED, Chart, templates
from skysift.outputs.report.digest import ScanDigest
from skysift.outputs.report.figures import portrait_charts, waterfall_chart
from skysift.outputs.report.plan import Flight, plan_chart
from skysift.outputs.site_plan import plan_of
from skysift.outputs.timeline import Times, timeline
from skysift.site.site import Site

_CLOSE_UP_FROM_S = 0.04  # a shorter recording's own waterfall shows each burst
_MOST_TIMELINES = 100  # a flood of identities must not make a page that no browser opens
_MOST_REASONS = 12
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


def _steps(digest: ScanDigest, track: TrackEvent) -> list[Step]:
    return digest.paths[track.id].steps if track.id in digest.paths else []


def _plan(digest: ScanDigest, tracks: list[TrackEvent]) -> Chart | None:
    """The worst alerts must stand out in a crowd."""
    plan, alerts, flights = plan_of(digest.site or Site()), digest.findings.alerts_by_track, []
    worst_rank = max(
        (alerts[track.id].rank for track in tracks if track.id in alerts and track.id in digest.paths), default=0
    )
    for track in tracks:
        look = ("Cooperative", GREEN) if track.verdict == "cooperative" else ("Other track", AMBER)
        if alert := alerts.get(track.part_of or track.id):
            look = (
                (f"{alert.severity.capitalize()} alert", RED) if alert.rank >= worst_rank else ("Lesser alert", AMBER)
            )
        is_flood = track.reason == "flood of identities"
        people = (track.operator_latitude, track.operator_longitude), (track.home_latitude, track.home_longitude)
        pilot, home = (None if is_flood or track.part_of else place_of(*one) for one in people)
        if (steps := _steps(digest, track)) or pilot or home:
            flights.append(Flight(track.id, *look, steps, pilot, home, is_flood or track.reason == "suspect identity"))
    return plan_chart(plan, digest.sensors, flights) if flights or plan.areas or digest.sensors else None


def _flight(digest: ScanDigest, track: TrackEvent, alert_id: str | None, *, with_timeline: bool) -> dict[str, Any]:
    """An alert that was raised again has a track for each time, and each gets its own part of the events."""
    steps, facts = _steps(digest, track), wording.names(track)
    for name, value in wording.whereabouts(track).items():
        facts[f"Last {name.lower()}" if name in ("Position", "Height", "Altitude", "Course", "Range") else name] = value
    if top := highest(steps):
        facts |= {f"Greatest {name.lower()}": value for name, value in wording.level(top).items()}
    alerts = digest.alert_events[alert_id] if alert_id else []
    events = [(one.time_s, one) for one in alerts if _leader(digest, one.track) == track.id]
    zero_utc, rows = digest.zero_utc.get(track.id), []
    for at, text, _ in timeline(track.start_s, track.end_s, events, steps) if with_timeline else ():
        rows.append({"At": format_seconds(at)})
        if zero_utc:
            times = Times((digest.site or Site()).time_zone, zero_utc)
            rows[-1] |= {"UTC": times.utc(at).removesuffix(" UTC"), "Local": times.local(at)}
        rows[-1]["What"] = text
    verdict = ", ".join(filter(None, (track.verdict, track.reason)))
    heading = ": ".join(filter(None, (f"{track.id}, {wording.title(track)}", verdict)))
    return {"heading": heading, "facts": facts, "timeline": rows}


def _leader(digest: ScanDigest, track_id: str) -> str:
    while track_id in digest.merged_into:
        track_id = digest.merged_into[track_id]
    return track_id


def _waterfalls(digest: ScanDigest, summary: SummaryEvent, tracks: list[TrackEvent]) -> dict[str, Chart]:
    if not (digest.overview and summary.sample_rate_hz):
        return {}
    by_id = {track.id: track for track in tracks}
    by_id |= {old: by_id[new] for old in digest.merged_into if (new := _leader(digest, old)) in by_id}
    context = summary.sample_rate_hz, summary.center_hz, by_id
    boxes = [box for kept in digest.boxes.values() for box in kept]
    title = "Waterfall" if len(boxes) == summary.burst_count else f"Waterfall, with {len(boxes):,} of the bursts boxed"
    charts = {title: waterfall_chart(digest.overview.waterfall(), boxes, *context)}
    if digest.close_up and len(digest.close_up.power) and summary.duration_s > _CLOSE_UP_FROM_S:
        charts["First contact"] = waterfall_chart(digest.close_up, digest.close_up_boxes, *context)
    return charts


def _section(digest: ScanDigest, summary: SummaryEvent) -> dict[str, Any]:
    tracks, alerts = digest.findings.tracks, digest.findings.alerts_by_track
    leaders = [
        one for one in tracks if (one.verdict or wording.names(one) or one.id in digest.paths) and not one.part_of
    ]
    zone = Times((digest.site or Site()).time_zone).zone_name
    portraits = [
        digest.portraits[link] for link in dict.fromkeys(one.link for one in tracks) if link in digest.portraits
    ]
    reasons = digest.why_unknown.most_common(_MOST_REASONS)
    if others := digest.why_unknown.total() - sum(count for _, count in reasons):
        reasons.append(("Other reasons", others))
    return {
        "summary": summary,
        "tracks": tracks,
        "findings": digest.findings,
        "flights": [
            _flight(digest, one, alerts[one.id].id if one.id in alerts else None, with_timeline=rank < _MOST_TIMELINES)
            for rank, one in enumerate(leaders)
        ],
        "clock": f"Local times are in {zone}." if digest.zero_utc else "The recording gives no date; add --start-time.",
        "plan": _plan(digest, tracks),
        "waterfalls": _waterfalls(digest, summary, tracks),
        "why_unknown": [{"Bursts": f"{count:,}", "Why": why} for why, count in reasons],
        "portraits": [(one.burst.link, portrait_charts(one), _measurements(one)) for one in portraits],
    }


class Report:
    """One HTML page. Give it to any number of scans, then call `write`."""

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
        """Whether no scan has been added."""
        return not self._sections

    def add(self, digest: ScanDigest) -> None:
        """Add a finished scan."""
        assert digest.summary
        self._sections.append(_section(digest, digest.summary))

    def write(self) -> None:
        """Write the page."""
        page = templates().get_template("scan.html").render(sections=self._sections, wording=wording)
        with replacing(self.path) as file:
            file.write(page.encode(errors="replace"))
