"""Thins the spectrogram and its bursts to what a screen can show."""

import base64
import math
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skysift.core.arrays import Floats
from skysift.core.bursts import Burst, Match
from skysift.core.pictures import Boxes, Waterfall
from skysift.outputs.live_state import put_newest

_STRIP_S = 0.04
_SETTLES_IN_S = 0.3  # its bursts are named a few chunks later
_VIEWED_FOR_S = 3.0
_MOST_STRIPS, _MOST_BINS = 400, 256
_WIDEST_HOP_HZ, _CHANNEL_HZ = 3e6, 5e6
_EVERY_NTH_ROW = 4  # 67 µs apart: only acknowledgements are shorter
_STEPS_A_DB = 4
_FLOOR_RISE = 1.02  # a strip; slow, since a loud burst lifts the whole band


@dataclass
class _Strip:
    """The mean power of each bin, over a short stay at one frequency."""

    made_s: float
    start_s: float
    source: str | None
    center_hz: float
    rate_hz: float
    floor: float
    sums: Floats
    count: int = 1
    boxes: dict[tuple[str, int | None], tuple[str, int, int]] = field(default_factory=dict)
    """Kind and edges, by link and channel. The narrow bursts of a link share a box, since they hop."""

    def add_box(self, burst: Burst, match: Match) -> None:
        middle_hz, width_hz = burst.frequency_hz or burst.offset_hz, burst.bandwidth_hz
        low_hz, high_hz = round(middle_hz - width_hz / 2), round(middle_hz + width_hz / 2)
        key = match.link, round(middle_hz / _CHANNEL_HZ) if width_hz > _WIDEST_HOP_HZ else None
        _, lowest_hz, highest_hz = self.boxes.get(key, (None, low_hz, high_hz))
        self.boxes[key] = match.kind, min(low_hz, lowest_hz), max(high_hz, highest_hz)

    def to_dict(self) -> dict[str, Any]:
        means = self.sums.reshape(min(_MOST_BINS, len(self.sums)), -1).mean(axis=1, dtype=np.float64) / self.count
        levels = np.clip(_STEPS_A_DB * 10 * np.log10(np.nan_to_num(means / self.floor) + 1e-9), 0, 255)
        return {
            "time_s": self.made_s,
            "low_hz": self.center_hz - self.rate_hz / 2,
            "high_hz": self.center_hz + self.rate_hz / 2,
            "levels": base64.b64encode(levels.astype(np.uint8)).decode(),
            "boxes": [(link, channel is None, *box) for (link, channel), box in self.boxes.items()],
        }


class Spectrum:
    """The page's waterfall. It does no work unless someone has read it lately."""

    def __init__(self) -> None:
        self._lock, self._read_s = threading.Lock(), -math.inf
        self.has_had_rows = False
        self._strips: deque[_Strip] = deque(maxlen=_MOST_STRIPS)
        self._newest: dict[str | None, _Strip] = {}
        self._floors: dict[tuple[str | None, float], float] = {}

    @property
    def is_viewed(self) -> bool:
        """Whether a page is showing it."""
        return time.monotonic() - self._read_s < _VIEWED_FOR_S

    def add_rows(self, rows: Waterfall) -> None:
        """Add rows of a spectrogram to the newest strip, or begin another."""
        self.has_had_rows = True
        if not (self.is_viewed and rows.sample_rate_hz and len(rows.power)):
            return
        now_s, center_hz, means = time.monotonic(), rows.center_hz or 0.0, rows.power[::_EVERY_NTH_ROW].mean(axis=0)
        strip = self._newest.get(rows.source)
        same_view = strip and (strip.center_hz, strip.rate_hz) == (center_hz, rows.sample_rate_hz)
        if strip and same_view and now_s - strip.made_s < _STRIP_S:
            strip.sums, strip.count = strip.sums + means, strip.count + 1
            return
        # The quietest moments of the quietest bins, averaged so that noise itself has little spread.
        some = rows.power[:: max(1, len(rows.power) // 16)]
        quiet = np.sort(some.reshape(-1, 16).mean(axis=1))
        tuning, floor = (rows.source, center_hz), float(quiet[len(quiet) // 6])
        floor = min(floor, _FLOOR_RISE * self._floors.get(tuning, math.inf)) if floor > 0 else math.inf
        put_newest(self._floors, tuning, floor, _MOST_STRIPS)
        strip = _Strip(now_s, rows.start_s, rows.source, center_hz, rows.sample_rate_hz, floor, means)
        with self._lock:
            self._newest[rows.source] = strip
            self._strips.append(strip)

    def add_boxes(self, boxes: Boxes) -> None:
        """Put named bursts on the strip of their time."""
        if not (boxes.bursts and self.is_viewed):
            return
        end_s = boxes.bursts[-1].end_s
        with self._lock:
            earlier = (one for one in reversed(self._strips) if one.source == boxes.source)
            if not (strip := next((one for one in earlier if one.start_s < end_s), None)):
                return
            for burst in boxes.bursts:
                if burst.match:
                    strip.add_box(burst, burst.match)

    def read(self, after_s: float) -> dict[str, Any]:
        """Give the strips that have been finished since an earlier answer's `until_s`."""
        self._read_s = time.monotonic()
        until_s = self._read_s - _SETTLES_IN_S
        with self._lock:
            strips = [strip.to_dict() for strip in self._strips if after_s < strip.made_s <= until_s]
        return {"until_s": until_s, "steps_a_db": _STEPS_A_DB, "strips": strips}
