"""What the report keeps of one scan: a bounded amount for each track, however long the recording."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from skysift.core.arrays import Floats
from skysift.core.earth import Place
from skysift.core.events import AlertEvent, BurstEvent, IdentityEvent, SummaryEvent, TrackEvent
from skysift.core.pictures import Portrait, Waterfall
from skysift.outputs.findings import Findings
from skysift.outputs.paths import Step, is_measured, level_rank, moved_by, step_of, whereabouts_of
from skysift.pipeline.chunks import CHUNKS_BEHIND
from skysift.site.site import Site

_MOST_COLUMNS = 2400  # it halves when full, and half is still a screen's width
_MOST_BOXES_A_LINK = 600  # more would merge into a band of colour
_CLOSE_UP_S = 0.015  # a frame and a half of the slowest video link
_MOST_STEPS_A_FLIGHT, _FEWEST_STEPS_A_FLIGHT = 1000, 16
_MOST_STEPS = 100_000  # about 30 MB
_MOST_EVENTS_AN_ALERT = 200
_MOST_REASONS = 1000


class Overview:
    """A waterfall that halves its time resolution whenever it fills up."""

    def __init__(self, first: Waterfall) -> None:
        self._row_s, self._rows_a_column = first.row_s, 1
        self._sums = np.zeros((_MOST_COLUMNS, first.power.shape[1]), np.float32)
        self._counts = np.zeros((_MOST_COLUMNS, 1), np.float32)

    def add(self, waterfall: Waterfall) -> None:
        """Add the next rows."""
        power, first_row = waterfall.power, round(waterfall.start_s / self._row_s)
        while first_row + len(power) > _MOST_COLUMNS * self._rows_a_column:
            for values in (self._sums, self._counts):
                values[: _MOST_COLUMNS // 2] = values[::2] + values[1::2]
                values[_MOST_COLUMNS // 2 :] = 0
            self._rows_a_column *= 2
        # The rows that end a column, the whole columns, and the rows that begin another.
        size = self._rows_a_column
        head = min(len(power), -first_row % size)
        tail = head + (len(power) - head) // size * size
        for start, end in ((0, head), (head, tail), (tail, len(power))):
            if end > start:
                blocks = power[start:end].reshape(-1, min(size, end - start), power.shape[1])
                column = (first_row + start) // size
                self._sums[column : column + len(blocks)] += blocks.sum(axis=1)
                self._counts[column : column + len(blocks)] += blocks.shape[1]

    def waterfall(self) -> Waterfall:
        """Give the mean power of all that was added."""
        used = np.flatnonzero(self._counts)[-1] + 1
        means: Floats = self._sums[:used] / np.maximum(self._counts[:used], 1)
        return Waterfall(0.0, self._row_s * self._rows_a_column, means)


@dataclass
class Path:
    """One track's steps, which are thinned whenever they fill up. The first, the last and the highest stay."""

    _steps: list[Step] = field(default_factory=list)
    _highest: Step | None = None
    _seen: int = 0
    _stride: int = 1

    def add(self, step: Step, most_steps: int) -> None:
        """Add the next step."""
        if self._highest is None or level_rank(step) > level_rank(self._highest):
            self._highest = step
        if self._seen > 1 and (self._seen - 1) % self._stride:
            self._steps[-1] = step
        else:
            self._steps.append(step)
        self._seen += 1
        if len(self._steps) > most_steps:
            del self._steps[1:-1:2]
            self._stride *= 2

    @property
    def steps(self) -> list[Step]:
        """Those that are kept, in order."""
        return sorted(dict.fromkeys(filter(None, (*self._steps, self._highest))), key=lambda one: one.at)


@dataclass
class ScanDigest:
    """Give it each event and picture of a scan, and then give it to a `Report`."""

    site: Site | None = None
    sensors: dict[str, Place] = field(default_factory=dict)
    """Where each is, if there are several."""
    overview: Overview | None = None
    close_up: Waterfall | None = None
    """The moment when a drone or controller was first heard."""
    close_up_boxes: list[BurstEvent] = field(default_factory=list)
    boxes: dict[str, list[BurstEvent]] = field(default_factory=lambda: defaultdict(list))
    why_unknown: Counter[str] = field(default_factory=Counter)
    """How many bursts were left with no name for each reason."""
    portraits: dict[str, Portrait] = field(default_factory=dict)
    findings: Findings = field(default_factory=Findings)
    alert_events: dict[str, list[AlertEvent]] = field(default_factory=lambda: defaultdict(list))
    paths: dict[str, Path] = field(default_factory=lambda: defaultdict(Path))
    merged_into: dict[str, str] = field(default_factory=dict)
    zero_utc: dict[str, datetime] = field(default_factory=dict)
    """The time from which each track's seconds count. It differs between the segments of a recording."""
    summary: SummaryEvent | None = None
    _seen: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    # Bursts are reported a few chunks after their waterfall.
    _recent: deque[Waterfall] = field(default_factory=lambda: deque(maxlen=CHUNKS_BEHIND + 2))

    def add(self, item: object) -> None:
        """Take the scan's next event or picture."""
        match item:
            case BurstEvent():
                self._add_burst(item)
            case Waterfall():
                self.overview = self.overview or Overview(item)
                self.overview.add(item)
                if self.close_up is None:
                    self._remember(item)
            case Portrait():
                self.portraits.setdefault(item.burst.link, item)
            case IdentityEvent():
                self._add_step(moved_by(item, None), item.track, item.time_s)
            case TrackEvent():
                self._add_track(item)
            case AlertEvent():
                self.findings.add(item)
                self.alert_events[item.id][_MOST_EVENTS_AN_ALERT - 1 :] = [item]
            case SummaryEvent():
                self.findings.add(item)
                self.summary = item
                self._recent.clear()

    def _remember(self, waterfall: Waterfall) -> None:
        """Copy it into the memory of the oldest, since fresh memory costs more than the copy does."""
        spare = self._recent[0].power if len(self._recent) == self._recent.maxlen else None
        if spare is None or spare.shape != waterfall.power.shape:
            spare = np.empty_like(waterfall.power)
        spare[:] = waterfall.power
        self._recent.append(Waterfall(waterfall.start_s, waterfall.row_s, spare))

    def _add_track(self, track: TrackEvent) -> None:
        self.findings.add(track)
        if track.state == "new" and track.time_utc:  # that event bears the time of the track's start
            self.zero_utc[track.id] = track.time_utc - timedelta(seconds=track.start_s)
        if track.merged_into:
            self.merged_into[track.id] = track.merged_into
        if is_measured(track) or track.latitude is None:  # a broadcast position has come as an identity
            self._add_step(whereabouts_of(track), track.id, track.end_s)

    def _add_step(self, values: dict[str, Any], track_id: str, time_s: float) -> None:
        if step := step_of(values, track_id, time_s):
            path, share = self.paths[track_id], _MOST_STEPS // len(self.paths)
            path.add(step, min(max(share, _FEWEST_STEPS_A_FLIGHT), _MOST_STEPS_A_FLIGHT))

    def _add_burst(self, burst: BurstEvent) -> None:
        # Every second box is dropped whenever a link has too many, so those kept span the recording.
        self._seen[burst.link] += 1
        stride = 1 << ((self._seen[burst.link] - 1) // _MOST_BOXES_A_LINK).bit_length()
        if (self._seen[burst.link] - 1) % stride == 0:
            kept = self.boxes[burst.link]
            if len(kept) == _MOST_BOXES_A_LINK:
                del kept[1::2]
            kept.append(burst)
        if burst.why_unknown and (burst.why_unknown in self.why_unknown or len(self.why_unknown) < _MOST_REASONS):
            self.why_unknown[burst.why_unknown] += 1

        if self.close_up is None and burst.kind in ("drone", "controller") and self._recent:
            oldest = self._recent[0]
            first = max(0, int((burst.start_s - oldest.start_s) / oldest.row_s))
            rows = np.concatenate([one.power for one in self._recent])[first : first + int(_CLOSE_UP_S / oldest.row_s)]
            self.close_up = Waterfall(oldest.start_s + first * oldest.row_s, oldest.row_s, rows.copy())
            self._recent.clear()
        if self.close_up and burst.start_s < self.close_up.start_s + _CLOSE_UP_S:
            self.close_up_boxes.append(burst)
