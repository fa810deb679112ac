"""The printable report of one incident."""

import hashlib
import re
import time
from importlib import metadata
from pathlib import Path
from typing import Any

from skysift.outputs import wording
from skysift.outputs.paths import Step, best_placed, highest, thinned
from skysift.outputs.report.chart import RED, Axis, Chart, Label, templates
from skysift.outputs.report.plan import Flight, plan_chart
from skysift.outputs.story import IncidentStory, Row
from skysift.outputs.timeline import Times

_MOST_ROWS = 90  # two printed pages
_MOST_DRAWN = 2000
_TIME_LABELS = 5


def signature(times: Times) -> dict[str, Any]:
    """Give what a report's footer says of its making."""
    return {"version": metadata.version("skysift"), "made": times.both(time.time())}


def _clip(path: Path | None) -> Row | None:
    if not path:
        return None
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        return {"File": path.name, "Size": f"{file.tell():,} bytes", "SHA-256": digest}


def _plan(story: IncidentStory) -> Chart | None:
    if not (story.steps or story.pilot or story.home or story.controller):
        return None
    steps, placed = thinned(story.steps, _MOST_DRAWN), best_placed(story.steps)
    timed = placed[: -1 : -(-len(placed) // _TIME_LABELS) or 1]
    times = {story.times.utc(one.at)[11:19]: one.place for one in timed if one.place}
    is_doubtful = story.record.incident.worst.reason in ("flood of identities", "suspect identity")
    name = f"last, {story.times.utc((placed or steps)[-1].at)[11:19]}" if steps else "aircraft"
    flights = [Flight(name, "Its path, with times in UTC", RED, steps, story.pilot, story.home, is_doubtful, times)]
    if story.controller and story.controller not in steps:
        flights.append(Flight("controller", "Its controller", RED, [story.controller]))
    return plan_chart(story.record.plan, story.sensors, flights)


def _heights(story: IncidentStory) -> Chart | None:
    top = highest(story.steps)
    if top is None or top.height_m is None or len(story.steps) < 2:
        return None
    start_at, steps = story.steps[0].at, thinned(story.steps, _MOST_DRAWN)
    points = [(one.at - start_at, one.height_m) for one in steps if one.height_m is not None]
    chart = Chart(
        Axis(0, steps[-1].at - start_at, f"Seconds from {story.times.utc(start_at)}"),
        Axis(min(0, *(height_m for _, height_m in points)), max(10, 1.25 * top.height_m), "Height (m)"),
        "Its height over time",
        4,
    )
    chart.grid()
    chart.lines([points], RED, 2)
    chart.dots([peak := (top.at - start_at, top.height_m)], RED, 7)
    chart.labels.append(Label(wording.level(top)["Height"], RED, [peak]))
    return chart


def _path_rows(steps: list[Step], times: Times) -> list[Row]:
    rows = [
        {
            "UTC": times.utc(step.at)[11:19],
            "Local": times.local(step.at)[11:19],
            "Position": wording.coordinates(step.place) or f"bearing {wording.bearing(step)}",
            "Height": wording.level(step).get("Height", ""),
            "Altitude": "" if step.altitude_m is None else f"{step.altitude_m:z,.0f} m",
            "Course": wording.course(step) or "",
            "Source": wording.origin_of_position(step).replace("measured by ", "") if step.place else "measured",
        }
        for step in steps
    ]
    return [{name: text for name, text in row.items() if any(one[name] for one in rows)} for row in rows]


def incident_report(story: IncidentStory, clip: Path | None) -> str:
    """Write the report as one HTML page that needs nothing else."""
    listed = thinned(story.steps, _MOST_ROWS)
    note = f"These are {len(listed):,} of the {len(story.steps):,} stored positions. The GeoJSON export has all."
    datums = " and ".join(sorted({one.altitude_datum or "unknown" for one in listed if one.altitude_m is not None}))
    notes = note * (len(listed) < len(story.steps)), datums and f"The altitudes' datum is {datums}."
    return (
        templates()
        .get_template("incident.html")
        .render(
            story=story,
            running_title="Alert " + re.sub("[^A-Za-z0-9/+-]", "_", story.id),  # it goes into a style sheet
            plan=_plan(story),
            heights=_heights(story),
            path=_path_rows(listed, story.times),
            path_note=" ".join(filter(None, notes)),
            clip=_clip(clip),
            **signature(story.times),
        )
    )
