"""What the page is told of the past: a search of the store, and one incident to replay."""

import math
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from skysift.core.earth import place_of
from skysift.core.errors import SkysiftError
from skysift.outputs import wording
from skysift.outputs.paths import Step, thinned
from skysift.outputs.store.archive import Query
from skysift.outputs.story import IncidentStory
from skysift.outputs.timeline import Times
from skysift.outputs.web.backend import Backend
from skysift.outputs.web.views import incident_row, position
from skysift.site.site import Site

PAGE_ROWS = 50
_MOST_STEPS = 3600  # an hour, at one a second


def query_of(typed: Mapping[str, str], site: Site) -> Query:
    """Read the search form, whose times are local to the site."""

    def moment_at(name: str, default: float) -> float:
        try:
            moment = datetime.fromisoformat(typed[name]) if typed.get(name) else None
            return moment.replace(tzinfo=moment.tzinfo or site.time_zone).timestamp() if moment else default
        except (ValueError, OverflowError, OSError):
            raise SkysiftError(f"{typed[name][:40]!r} is not a time; write it like 2026-05-01T09:30") from None

    texts = (typed.get(name, "").strip() or None for name in ("zone", "serial", "outcome"))
    zone, serial, outcome = texts
    period = moment_at("since", -math.inf), moment_at("until", math.inf)
    return Query(*period, zone, serial, outcome, is_kept=bool(typed.get("kept")), with_withdrawn=False)


def search(backend: Backend, query: Query, skipped: int) -> dict[str, Any]:
    """List one page of the incidents that fit, the newest first."""
    archive, times = backend.archive(), Times(backend.live_state.site.time_zone)
    found = archive.summaries(query, PAGE_ROWS, skipped)
    rows = [incident_row(backend.live_state, one.incident(), times) for one in found]
    return {"rows": rows, "count": archive.count(query), "skipped": skipped, "page_rows": PAGE_ROWS}


def _step(story: IncidentStory, step: Step) -> dict[str, Any]:
    sensor = story.sensors.get(step.sensor_id or "") or story.record.plan.sensor
    levels = (f"{name.lower()} {value}" for name, value in wording.level(step).items())
    where = wording.coordinates(step.place) or f"bearing {wording.bearing(step)}"
    words = where, *levels, wording.course(step), step.place and wording.origin_of_position(step)
    return position(step, sensor) | {
        "at": step.at,
        "words": " · ".join(word for word in words if isinstance(word, str)),
    }


def incident(backend: Backend, alert_id: str) -> dict[str, Any]:
    """Tell one incident, with all that its replay draws."""
    story = IncidentStory(backend.archive().record(alert_id))
    record, times = story.record, story.times
    entries = sorted([*story.entries, *story.act_entries], key=lambda entry: entry.at)
    own = {} if story.sensors or not record.plan.sensor else {record.incident.worst.sensor_id: record.plan.sensor}
    spans = [one for one in record.health if place_of(one.latitude, one.longitude) or one.sensor_id in own]
    offset = times.moment(story.first_at).utcoffset()
    return incident_row(backend.live_state, record.incident, times) | {
        "headline": story.headline,
        "warnings": story.warnings,
        "facts": story.facts,
        "timeline": [
            {"at": at, "time": times.local(at)[:19], "text": text, "kind": kind} for at, text, kind in entries
        ],
        "evidence": [(heading, sentences) for heading, _, sentences in story.evidence],
        "health": story.health_verdict,
        "has_clip": backend.clips.find(alert_id) is not None,
        "areas": [vars(area) for area in record.plan.areas],
        "sensors": [
            {
                "label": name if story.sensors else "sensor",
                "place": place,
                "spans": [(one.from_at, one.until_at, one.state) for one in spans if one.sensor_id == name],
            }
            for name, place in (story.sensors or own).items()
        ],
        "steps": [_step(story, step) for step in thinned(story.steps, _MOST_STEPS)],
        "pilot": story.pilot or (story.controller and story.controller.place),
        "home": story.home,
        "first_at": story.first_at,
        "last_at": story.last_at or story.first_at,
        "utc_offset_s": offset.total_seconds() if offset else 0,
    }
