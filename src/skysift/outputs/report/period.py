"""The printable report of a period: how many incidents, when, where and with what outcome, and what was watched."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import pairwise
from statistics import median_low

from skysift.core.bands import Band
from skysift.core.earth import place_of
from skysift.core.errors import SkysiftError
from skysift.core.events import SEVERITIES
from skysift.core.units import count_of
from skysift.outputs import wording
from skysift.outputs.live_state import SILENT_AFTER_S
from skysift.outputs.paths import Step
from skysift.outputs.report.chart import AMBER, RED, Chart, bar_chart, templates
from skysift.outputs.report.coverage import Coverage, coverage, union
from skysift.outputs.report.incident import signature
from skysift.outputs.report.plan import Flight, plan_chart
from skysift.outputs.site_plan import SitePlan
from skysift.outputs.store.archive import Archive, Query, Summary
from skysift.outputs.store.health import HealthSpan
from skysift.outputs.store.retention import DAY_S
from skysift.outputs.story import Row
from skysift.outputs.timeline import Times

_MOST_DAYS = 3660
_MOST_PATHS, _MOST_STEPS_A_PATH = 200, 100  # more would hide the site
_MOST_RETURNING, _MOST_OUTAGES, _MOST_PARTS, _MOST_BANDS_A_DAY = 50, 10, 6, 4  # rows and columns that fit a page


def _percent(share: float) -> str:
    """Round down, so that 100% means all of it."""
    return f"{math.floor(share * 1000 + 1e-6) / 10:.1f}%"


def _days(since_at: float, until_at: float, times: Times) -> tuple[list[date], list[float]]:
    """List the local days of a period, and the moments between them, which a change of clocks moves."""
    first, last = times.moment(since_at).date(), times.moment(max(since_at, until_at - 1e-3)).date()
    if (last - first).days > _MOST_DAYS:
        raise SkysiftError(f"a report covers up to ten years, and this one would start on {first}; give a later start")
    days = [first + timedelta(count) for count in range((last - first).days + 1)]
    midnights = (datetime.combine(day, datetime.min.time(), times.zone).timestamp() for day in days[1:])
    return days, [since_at, *midnights, until_at]


def _band_rows(covered: Coverage) -> list[Row]:
    rows: dict[Band, Row] = {}  # a band may also be a part of a wider one
    for band in covered.bands:
        parts = covered.parts(band)
        for part in (band, *(parts if 1 < len(parts) <= _MOST_PARTS else ())):
            watched, listened = (_percent(covered.share(part, one)) for one in (covered.watched_s, covered.listened_s))
            name = wording.bands([part]) if part is band else f"\N{EM SPACE}of which {wording.bands([part])}"
            rows.setdefault(part, {"Band": name, "Watched": watched, "Listening": listened})
    return list(rows.values())


def _radio_rows(spans: list[HealthSpan], since_at: float, until_at: float) -> list[Row]:
    seconds: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for span in spans:
        length_s, totals = min(span.until_at, until_at) - max(span.from_at, since_at), seconds[span.name]
        totals["working"] += length_s * span.working_share
        totals["samples lost" if span.state == "ok" else span.state] += length_s * (1 - span.working_share)
    rows = []
    for name, totals in sorted(seconds.items()):
        totals["not running"] = until_at - since_at - sum(totals.values())
        working = _percent(totals.pop("working") / (until_at - since_at))
        losses = (f"{why} {wording.duration(lost_s)}" for why, lost_s in totals.items() if lost_s >= 1)
        rows.append({"Radio": name, "Working": working, "Otherwise": ", ".join(losses)})
    return rows


def _outage_rows(spans: list[HealthSpan], since_at: float, until_at: float, times: Times) -> list[Row]:
    """A merging station reports its broker as it does a radio, but a broker hears nothing."""
    hearing = {one.name for one in spans if one.watched_hz} or {one.name for one in spans}
    working = union((one.from_at, one.until_at) for one in spans if one.state == "ok" and one.name in hearing)
    ends = [(since_at, since_at), *working, (until_at, until_at)]
    outages = [(before[1], after[0]) for before, after in pairwise(ends) if after[0] - before[1] > SILENT_AFTER_S]
    faults, rows = [one for one in spans if one.state != "ok"], []
    for start_at, end_at in sorted(sorted(outages, key=lambda one: one[0] - one[1])[:_MOST_OUTAGES]):
        during = [one for one in faults if one.from_at < end_at and one.until_at > start_at]
        reported_s = sum(high - low for low, high in union((one.from_at, one.until_at) for one in during))
        states = [
            *dict.fromkeys(one.state for one in during),
            *["not running"] * (end_at - start_at - reported_s > SILENT_AFTER_S),
        ]
        what = f"{wording.duration(end_at - start_at)}: {', '.join(states)}"
        rows.append({"From, UTC": times.utc(start_at)[:-4], "Local": times.local(start_at), "For": what})
    return rows


def _zones(summary: Summary) -> Iterable[str]:
    lesser = {
        "approaching": f"approaching {summary.zone}",
        "outside": "outside the zones",
        "unknown": "position unknown",
    }
    return summary.zones or [lesser.get(summary.proximity or "", "no zones were set")]


def _outcome(summary: Summary) -> str:
    return summary.outcome or (summary.ending if summary.ending.startswith("marked") else "none given")


def _count_tables(summaries: list[Summary]) -> list[list[Row]]:
    severities = Counter(one.severity for one in summaries)
    counts = {
        "Zone": Counter(zone for one in summaries for zone in _zones(one)).most_common(),
        "Severity": [(str(name), severities[name]) for name in reversed(SEVERITIES) if severities[name]],
        "Outcome": Counter(map(_outcome, summaries)).most_common(),
    }
    return [[{title: name, "Incidents": f"{count:,}"} for name, count in pairs] for title, pairs in counts.items()]


def _returning(summaries: list[Summary]) -> list[list[Summary]]:
    """Group the incidents of each aircraft that has several, with the most frequent first."""
    visits = defaultdict(list)
    for summary in summaries:
        visits[summary.serial].append(summary)
    return sorted((some for serial, some in visits.items() if serial and len(some) > 1), key=len, reverse=True)


def _returning_row(visits: list[Summary], times: Times) -> Row:
    latest = visits[0]
    return {
        "Serial or registration": latest.serial or "",
        "Aircraft": wording.aircraft_name(latest.aircraft, latest.aircraft_source, latest.aircraft_probability) or "",
        "Incidents": f"{len(visits):,}",
        "First": times.local(visits[-1].raised_at)[:16],
        "Latest": times.local(latest.raised_at)[:16],
        "Zones": ", ".join(dict.fromkeys(zone for one in visits for zone in one.zones)),
    }


def _plan(
    archive: Archive,
    plan: SitePlan,
    query: Query,
    summaries: list[Summary],
    returning: list[list[Summary]],
    spans: list[HealthSpan],
) -> Chart | None:
    """Returning aircraft come first, and each is named once."""
    placed = set(archive.ids_with_paths(query))
    serials = {one.id: one.serial for visits in returning for one in visits}
    ids = sorted((one.id for one in summaries if one.id in placed), key=lambda one: one not in serials)
    paths, flights, named = archive.paths(ids[:_MOST_PATHS]), [], set()
    for alert_id in ids[:_MOST_PATHS]:
        places, serial = paths[alert_id], serials.get(alert_id)
        some = [*places[: -1 : 1 + len(places) // _MOST_STEPS_A_PATH], *places[-1:]]
        look = ("Returning aircraft", RED) if serial else ("Other incident", AMBER)
        name = serial if serial and serial not in named else ""
        flights.append(Flight(name, *look, [Step(alert_id, 0.0, *place, None) for place in some]))
        named.add(serial)
    sensors = {one.sensor_id: place for one in spans if (place := place_of(one.latitude, one.longitude))}
    if (chart := plan_chart(plan, sensors, flights) if flights else None) and len(ids) > _MOST_PATHS:
        chart.notes.append(
            f"These are {_MOST_PATHS} of the {len(ids):,} paths: the latest, with returning aircraft first."
        )
    return chart


def _overview(
    query: Query, summaries: list[Summary], left_out: Counter[str], period: tuple[float, float], times: Times
) -> Row:
    waits_s = sorted(
        max(0, one.acknowledged_at - one.raised_at) for one in summaries if one.acknowledged_at and not one.return_count
    )
    seen = f"{sum(one.acknowledged_at is not None for one in summaries):,} of {len(summaries):,}"
    # An alert that gets worse is acknowledged again, and only the last time is counted.
    wait = waits_s and f". The median wait until the last acknowledgement was {wording.duration(median_low(waits_s))}"
    filters = {"zone": query.zone, "serial": query.serial, "outcome": query.outcome, "kept": query.is_kept and "yes"}
    facts = {
        "From": times.both(period[0]),
        "Until": times.both(period[1]),
        "Only with": ", ".join(f"{name} {value}" for name, value in filters.items() if value),
        "Acknowledged": seen + (wait or ""),
        "Not counted": ", ".join(count_of(count, what) for what, count in left_out.items() if count),
    }
    return {name: value for name, value in facts.items() if value and (summaries or name != "Acknowledged")}


def period_report(archive: Archive, query: Query, plan: SitePlan) -> str:
    """Write the report as one HTML page. It counts the incidents that were raised in the period."""
    times = Times.in_zone(plan.time_zone)
    found = [one for one in archive.summaries(replace(query, with_withdrawn=True)) if one.raised_at >= query.since_at]
    # Drills are left out, unless the store holds nothing else.
    is_exercise = archive.health_began_at(False) is None and all(one.is_exercise for one in found)
    is_exercise &= bool(found) or archive.health_began_at(True) is not None
    of_its_kind = [one for one in found if one.is_exercise == is_exercise]
    summaries = [one for one in of_its_kind if not one.is_withdrawn]
    left_out = Counter(
        {"exercise": len(found) - len(of_its_kind), "withdrawn alert": len(of_its_kind) - len(summaries)}
    )

    spans, began_at = archive.health(query.since_at, query.until_at, is_exercise), archive.health_began_at(is_exercise)
    known_at = [*(one.raised_at for one in summaries), *(at for one in spans for at in (one.from_at, one.until_at))]
    # A real period runs until now, so that a sensor which has stopped shows as not watching.
    until_at = min(query.until_at, max(known_at) + 1e-3 if is_exercise and known_at else max([time.time(), *known_at]))
    since_at = query.since_at if math.isfinite(query.since_at) else min(known_at, default=until_at - DAY_S)
    if since_at >= until_at:
        raise SkysiftError("the period has not begun; give an earlier start")
    days, edges_at = _days(since_at, until_at, times)
    covered, returning = coverage(spans, edges_at), _returning(summaries)

    raised = [times.moment(one.raised_at) for one in summaries]
    per_day, per_hour = Counter(one.date() for one in raised), Counter(one.hour for one in raised)
    watched = sorted(covered.bands, key=lambda band: -covered.share(band, covered.watched_s))[:_MOST_BANDS_A_DAY]
    columns = {
        f"{wording.bands([band])} watched": band for band in sorted(watched) if covered.share(band, covered.watched_s)
    }
    day_rows = [
        {"Day": f"{day:%a %Y-%m-%d}", "Incidents": f"{per_day[day]:,}"}
        | {title: _percent(covered.share(band, covered.watched_s, index)) for title, band in columns.items()}
        for index, day in enumerate(days)
    ]
    erased = sum(one.is_erased for one in summaries)
    notes = [f"These are the first {_MOST_RETURNING} of {len(returning):,}."] * (len(returning) > _MOST_RETURNING)
    notes += [f"The identities and paths of {count_of(erased, 'incident')} have expired."] * bool(erased)
    health_note = "No health has been stored." if began_at is None else ""
    if began_at is not None and began_at > since_at + SILENT_AFTER_S:
        health_note = f"No health is stored from before {times.utc(began_at)}, so that time counts as not watched."
    inside = sum(bool(one.zones) for one in summaries)
    day_names = "%d %b" if len(days) < 360 else "%d %b %y"
    return (
        templates()
        .get_template("period.html")
        .render(
            dates=" to ".join(dict.fromkeys((str(days[0]), str(days[-1])))),
            is_exercise=is_exercise,
            headline=count_of(len(summaries), "incident") + (f", {inside:,} inside a zone" if inside else ""),
            overview=_overview(query, summaries, left_out, (since_at, until_at), times),
            health_note=health_note,
            bands=_band_rows(covered),
            radios=_radio_rows(spans, since_at, until_at),
            outages=_outage_rows(spans, since_at, until_at, times) if spans else [],
            counts=_count_tables(summaries) if summaries else [],
            by_day=bar_chart({f"{day:{day_names}}": per_day[day] for day in days}, "Day"),
            by_hour=bar_chart({f"{hour:02}": per_hour[hour] for hour in range(24)}, "Hour of the day, local time"),
            days=day_rows,
            hours=[{"Hour": f"{hour:02}:00", "Incidents": f"{per_hour[hour]:,}"} for hour in range(24)],
            returning=[_returning_row(visits, times) for visits in returning[:_MOST_RETURNING]],
            returning_note=" ".join(notes),
            plan=_plan(archive, plan, query, summaries, returning, spans),
            times=times,
            **signature(times),
        )
    )
