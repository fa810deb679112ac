"""What the report keeps of one scan: a bounded amount for each track, however long the recording."""

from collections import defaultdict, deque
from dataclasses import dataclass, field

import numpy as np

from skysift.core.arrays import Floats
from skysift.core.earth import Place, place_of
from skysift.core.events import AlertEvent, BurstEvent, IdentityEvent, SummaryEvent, TrackEvent
from skysift.core.pictures import Portrait, Waterfall
from skysift.outputs.findings import Findings
from skysift.pipeline.chunks import CHUNKS_BEHIND
from skysift.site.site import Site

_MOST_COLUMNS = 2400
_MOST_BOXES_A_LINK = 600
_CLOSE_UP_S = 0.015
_MOST_PLACES_A_FLIGHT, _FEWEST_PLACES_A_FLIGHT = 1000, 16
_MOST_PLACES = 200_000


def _pooled(power: Floats, rows: int) -> Floats:
    """Means of `rows` rows at a time; the rest is left off."""
    means: Floats = power[: len(power) // rows * rows].reshape(-1, rows, power.shape[1]).mean(axis=1)
    return means


class Overview:
    """A waterfall that halves its time resolution whenever it fills up."""

    def __init__(self, first: Waterfall) -> None:
        self._row_s, self._rows_a_column = first.row_s, 1
        self._sums = np.zeros((_MOST_COLUMNS, first.power.shape[1]), np.float32)
        self._counts = np.zeros((_MOST_COLUMNS, 1), np.float32)

    def add(self, waterfall: Waterfall) -> None:
        first_row = round(waterfall.start_s / self._row_s)
        while first_row + len(waterfall.power) > _MOST_COLUMNS * self._rows_a_column:
            self._sums, self._counts = (
                np.concatenate([2 * _pooled(values, 2), np.zeros_like(values[::2])])
                for values in (self._sums, self._counts)
            )
            self._rows_a_column *= 2
        columns = (first_row + np.arange(len(waterfall.power))) // self._rows_a_column
        columns, starts, counts = np.unique(columns, return_index=True, return_counts=True)
        self._sums[columns] += np.add.reduceat(waterfall.power, starts)
        self._counts[columns, 0] += counts

    def waterfall(self) -> Waterfall:
        used = np.flatnonzero(self._counts)[-1] + 1
        return Waterfall(0.0, self._row_s * self._rows_a_column, (self._sums / np.maximum(self._counts, 1))[:used])


@dataclass
class Flight:
    """Where one track said that it and its pilot were. The path is thinned whenever it fills up."""

    path: list[Place] = field(default_factory=list)
    pilot: Place | None = None
    speed_m_s: float | None = None
    course_deg: float | None = None
    _seen: int = 0
    _stride: int = 1

    def add(self, identity: IdentityEvent, most_places: int) -> None:
        self.pilot = place_of(identity.operator_latitude, identity.operator_longitude) or self.pilot
        if place := place_of(identity.latitude, identity.longitude):
            self.speed_m_s, self.course_deg = identity.speed_m_s, identity.course_deg
            if self._seen % self._stride:
                self.path[-1] = place
            else:
                self.path.append(place)
            self._seen += 1
            if len(self.path) > most_places:
                del self.path[1:-1:2]
                self._stride *= 2


@dataclass
class ScanDigest:
    site: Site | None = None
    sensors: dict[str, Place] = field(default_factory=dict)
    """Where each is, if there are several."""
    overview: Overview | None = None
    close_up: Waterfall | None = None
    """The moment when a drone or controller was first heard."""
    close_up_boxes: list[BurstEvent] = field(default_factory=list)
    boxes: dict[str, list[BurstEvent]] = field(default_factory=lambda: defaultdict(list))
    portraits: dict[str, Portrait] = field(default_factory=dict)
    findings: Findings = field(default_factory=Findings)
    flights: dict[str, Flight] = field(default_factory=lambda: defaultdict(Flight))
    summary: SummaryEvent | None = None
    _seen: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    # Bursts are reported a few chunks after their waterfall.
    _recent: deque[Waterfall] = field(default_factory=lambda: deque(maxlen=CHUNKS_BEHIND + 2))

    def add(self, item: object) -> None:
        match item:
            case BurstEvent():
                self._add_burst(item)
            case Waterfall():
                self.overview = self.overview or Overview(item)
                self.overview.add(item)
                if self.close_up is None:
                    self._recent.append(Waterfall(item.start_s, item.row_s, item.power.copy()))
            case Portrait():
                self.portraits.setdefault(item.burst.link, item)
            case IdentityEvent():
                flight, share = self.flights[item.track], _MOST_PLACES // len(self.flights)
                flight.add(item, min(max(share, _FEWEST_PLACES_A_FLIGHT), _MOST_PLACES_A_FLIGHT))
            case TrackEvent() | AlertEvent():
                self.findings.add(item)
            case SummaryEvent():
                self.summary = item
                self._recent.clear()

    def _add_burst(self, burst: BurstEvent) -> None:
        # Every second box is dropped whenever a link has too many, so those kept span the recording.
        self._seen[burst.link] += 1
        stride = 1 << ((self._seen[burst.link] - 1) // _MOST_BOXES_A_LINK).bit_length()
        if (self._seen[burst.link] - 1) % stride == 0:
            kept = self.boxes[burst.link]
            if len(kept) == _MOST_BOXES_A_LINK:
                del kept[1::2]
            kept.append(burst)

        if self.close_up is None and burst.kind in ("drone", "controller"):
            oldest = self._recent[0]
            first = max(0, int((burst.start_s - oldest.start_s) / oldest.row_s))
            rows = np.concatenate([one.power for one in self._recent])[first : first + int(_CLOSE_UP_S / oldest.row_s)]
            self.close_up = Waterfall(oldest.start_s + first * oldest.row_s, oldest.row_s, rows.copy())
        if self.close_up and burst.start_s < self.close_up.start_s + _CLOSE_UP_S:
            self.close_up_boxes.append(burst)
