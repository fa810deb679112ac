"""Scoring the scan itself, with no model, on labelled recordings."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from statistics import median
from typing import Unpack

import numpy as np

from skysift.api import scan
from skysift.core.errors import SkysiftError
from skysift.core.events import AlertEvent
from skysift.core.units import count_of, format_seconds
from skysift.links import LINKS
from skysift.links.user_links import Row, links_of, read_rows
from skysift.models.labels import BACKGROUND, UNKNOWN, aircraft_of
from skysift.outputs import notebook
from skysift.training.data.examples import Example, open_example
from skysift.training.job import Arrays, Data, DataPath, JobOptions, Labels, start_job
from skysift.training.scores import wilson_interval

_LONGEST_PROOF_S = 0.3  # within which the scan is meant to alert on a link of no known make


@dataclass(frozen=True)
class RecordingResult:
    """What the scan made of one recording."""

    source: str
    label: str
    has_aircraft: bool
    """Whether the label is that of an aircraft or a controller, so that an alert is right."""
    duration_s: float
    first_alert_s: float | None
    """None if it raised no alert."""
    drone: bool
    controller: bool
    links: list[str]
    """Of its drones and controllers."""
    other_links: list[str]
    hints: list[str]


@dataclass(frozen=True)
class LabelResult:
    """What the scan made of one label's recordings. The numbers count recordings."""

    label: str
    has_aircraft: bool
    recordings: int
    duration_s: float
    alerted: int
    drone: int
    controller: int
    links: dict[str, int]
    """Of drones and controllers."""
    median_first_alert_s: float | None


@dataclass(frozen=True, repr=False)
class ScanEvaluation:
    """The untrained scan's score. Intervals are Wilson's at 95%, with each capture as one trial."""

    detected_share: float | None
    """Of the recordings of aircraft and controllers, those that raised an alert. None if there are none."""
    detected_interval: tuple[float, float] | None
    false_alert_share: float | None
    """Of the other recordings, those that raised one."""
    false_alert_interval: tuple[float, float] | None
    labels: list[LabelResult]
    recordings: list[RecordingResult]
    layout: str
    notes: list[str]
    skipped: list[str]

    def to_json(self) -> str:
        """Write it as one JSON object."""
        return json.dumps(asdict(self))

    def lines(self) -> list[str]:
        """Say in a sentence each how many aircraft were found, and how many false alerts there were."""
        lines = []
        for has_aircraft, interval in ((True, self.detected_interval), (False, self.false_alert_interval)):
            if interval and (own := [one for one in self.recordings if one.has_aircraft == has_aircraft]):
                alerted = sum(one.first_alert_s is not None for one in own)
                what = "Found an aircraft or its controller" if has_aircraft else "False alerts"
                share = f"{alerted / len(own):.1%}; 95% interval {interval[0]:.0%} to {interval[1]:.0%}"
                lines.append(f"{what} in {alerted:,} of {count_of(len(own), 'recording')} ({share})")
        return lines

    def rows(self) -> list[dict[str, str]]:
        """Give a table's row for each label."""
        return [
            {
                "Label": one.label,
                "Recordings": f"{one.recordings:,}",
                "Alerted": f"{one.alerted:,}",
                "Drone": f"{one.drone:,}",
                "Controller": f"{one.controller:,}",
                "Named as": ", ".join(f"{link} {count:,}" for link, count in one.links.items()),
            }
            for one in self.labels
        ]

    def __repr__(self) -> str:
        return f"<ScanEvaluation: {'. '.join(self.lines())}>"

    def _repr_html_(self) -> str:
        return notebook.html_report(self.lines(), self.rows(), [*self.notes, *self.skipped])


def _scan(example: Example, *, rows: Sequence[Row]) -> Arrays:
    links, given = links_of(rows), example.given
    if example.opener is open_example and not example.files[0].packed:
        # Just as `scan` would, which also reads packet captures, and every channel.
        rate_hz, center_hz, path = given.sample_rate_hz, given.center_hz, example.files[0].path
        results = [
            scan(path, sample_rate_hz=rate_hz, center_hz=center_hz, format=given.format, as_is=given.as_is, links=links)
        ]
    else:
        results = [scan(band, links=links) for band in example.open()]
    summaries = [result.summary for result in results]
    is_placed = all(one.center_hz or one.packet_count is not None for one in summaries) or any(
        track.frequency_hz for result in results for track in result.tracks
    )
    alerts = {(band, one.id) for band, result in enumerate(results) for one in result.alerts}
    events = ((band, one) for band, result in enumerate(results) for one in result.events)
    times_s = [one.time_s for band, one in events if isinstance(one, AlertEvent) and (band, one.id) in alerts]
    tracks = [one for result in results for one in result.tracks]
    found = {
        "duration_s": results[0].summary.duration_s,
        "first_alert_s": min(times_s, default=None),
        "drone": any(one.kind == "drone" for one in tracks),
        "controller": any(one.kind == "controller" for one in tracks),
        "links": list(dict.fromkeys(one.link for one in tracks if one.verdict)),
        "other_links": list(dict.fromkeys(one.link for one in tracks if not one.verdict)),
        "hints": [hint for result in results for hint in result.summary.hints],
    }
    return {"found": np.array(json.dumps(found)), "has_center": np.array(is_placed)}


def _label_of(example: Example, rows: Sequence[Row]) -> str:
    """An annotated recording counts once, under all the aircraft that it holds."""
    if isinstance(example.label, str):
        return example.label
    return " + ".join(sorted({one.label for one in example.label if _is_aircraft(one.label, rows)})) or BACKGROUND


def _is_aircraft(label: str, rows: Sequence[Row]) -> bool:
    return bool(aircraft_of(label)) and not any(row.name == label and row.kind == "ambient" for row in rows)


def _by_label(own: list[RecordingResult]) -> LabelResult:
    times_s = [one.first_alert_s for one in own if one.first_alert_s is not None]
    return LabelResult(
        own[0].label,
        own[0].has_aircraft,
        len(own),
        sum(one.duration_s for one in own),
        len(times_s),
        sum(one.drone for one in own),
        sum(one.controller for one in own),
        dict(Counter(link for one in own for link in one.links).most_common()),
        median(times_s) if times_s else None,
    )


def _share(own: list[tuple[Example, RecordingResult]]) -> tuple[float | None, tuple[float, float] | None]:
    if not own:
        return None, None
    share = sum(result.first_alert_s is not None for _, result in own) / len(own)
    return share, wilson_interval(share, len({example.group for example, _ in own}))


def evaluate_scan(
    data: Data,
    *,
    labels: Labels = None,
    groups: Labels = None,
    links: DataPath | None = None,
    **options: Unpack[JobOptions],
) -> ScanEvaluation:
    """Score the scan with no model: which labelled recordings raise an alert, and which links are named in them.

    It takes the data that `train` takes, and `links` is a file of your own links.

    >>> from skysift import Scene, Signal, training
    >>> data = {"mavic": Scene([Signal("ocusync")], 20e6, 0.02).samples(), "background": Scene([], 20e6).samples()}
    >>> result = training.evaluate_scan(data, sample_rate_hz=20e6)
    >>> result.detected_share, result.false_alert_share
    (1.0, 0.0)
    """
    rows = read_rows(links) if links else []
    with start_job(options) as job:
        found = job.find(data, labels, groups)
        if not (examples := [one for one in found.examples if one.label != UNKNOWN]):
            raise SkysiftError("this data holds no labelled samples to scan; give the recordings themselves")
        job.skipped += [f"{one}: its label is `unknown`" for one in found.examples if one.label == UNKNOWN]
        read = job.read(partial(_scan, rows=rows), examples, "Scanning recordings")
    results, by_label = [], defaultdict(list)
    for example, arrays in read:
        label = _label_of(example, rows)
        result = RecordingResult(str(example), label, _is_aircraft(label, rows), **json.loads(str(arrays["found"])))
        results.append((example, result))
        by_label[label].append(result)

    if unplaced := sum(not arrays["has_center"] for _, arrays in read):
        cause = "so links that are told by their band were not sought; give --center"
        job.notes.append(f"The centre frequency of {count_of(unplaced, 'recording')} is unknown, {cause}")
    missed = (one for _, one in results if one.has_aircraft and one.first_alert_s is None)
    if brief := sum(one.duration_s < _LONGEST_PROOF_S for one in missed):
        cause = f"shorter than the {format_seconds(_LONGEST_PROOF_S)} that a hopper or a stranger may need"
        job.notes.append(f"{count_of(brief, 'recording')} that raised no alert {'is' if brief == 1 else 'are'} {cause}")
    if hinted := [one for _, one in results if one.hints]:
        job.notes.append(f"{count_of(len(hinted), 'recording')} gave a hint. {hinted[0].source}: {hinted[0].hints[0]}")
    for name in (label for label in by_label if label in LINKS and _is_aircraft(label, rows)):
        if misnamed := sum(one.first_alert_s is not None and name not in one.links for one in by_label[name]):
            job.notes.append(f"{count_of(misnamed, 'recording')} of {name} raised an alert under another link's name")
    return ScanEvaluation(
        *_share([pair for pair in results if pair[1].has_aircraft]),
        *_share([pair for pair in results if not pair[1].has_aircraft]),
        labels=sorted(map(_by_label, by_label.values()), key=lambda one: (not one.has_aircraft, one.label)),
        recordings=[result for _, result in results],
        layout=found.layout,
        notes=job.notes,
        skipped=job.skipped,
    )
