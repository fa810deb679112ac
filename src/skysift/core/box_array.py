"""Boxes as one array, since a busy band has thousands of them a second."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from skysift.core.arrays import Array
from skysift.core.bursts import Box


class Origin(IntEnum):
    """Where a box came from. All but a fitted one are guesses, which are dropped unless they prove to be a signal."""

    FITTED = 0
    DOUBTFUL = 1
    """A stretch of the noise floor that may be a continuous signal."""
    CHAIN = 2
    """Narrow boxes that follow one another in a channel."""
    SIDE = 3
    """One end of a box that is wide enough for two channels."""


BOX_FIELDS = np.dtype(
    [
        *((name, np.float64) for name in ("start_s", "duration_s", "offset_hz", "bandwidth_hz", "snr_db")),
        ("crossed", np.bool_),
        ("continuous", np.bool_),
        ("origin", np.int8),
    ],
    align=True,
)
"""The fields of `Box`. An unknown SNR is NaN."""


def row_of(box: Box, origin: int = Origin.FITTED) -> tuple[Any, ...]:
    """Give a box as a row of `BOX_FIELDS`."""
    snr_db = math.nan if box.snr_db is None else box.snr_db
    return box.start_s, box.duration_s, box.offset_hz, box.bandwidth_hz, snr_db, box.crossed, box.continuous, origin


@dataclass(frozen=True, slots=True)
class BoxArray:
    """Boxes of one tuning. Indexing gives a copy of one as a `Box`."""

    rows: Array
    center_hz: float | None

    @classmethod
    def of(cls, boxes: Iterable[Box], origin: Origin = Origin.FITTED) -> "BoxArray":
        boxes = list(boxes)
        return cls(np.array([row_of(box, origin) for box in boxes], BOX_FIELDS), boxes[0].center_hz if boxes else None)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Box:
        return self._box(self.rows.item(index))

    def __iter__(self) -> Iterator[Box]:
        return map(self._box, self.rows.tolist())

    def __add__(self, other: "BoxArray") -> "BoxArray":
        rows = np.empty(len(self) + len(other), BOX_FIELDS)  # several times as quick as concatenating records
        rows[: len(self)], rows[len(self) :] = self.rows, other.rows
        return BoxArray(rows, self.center_hz)

    def select(self, which: Array) -> "BoxArray":
        """Copy the boxes that a mask or an array of indices picks."""
        return BoxArray(self.rows.compress(which) if which.dtype == np.bool_ else self.rows.take(which), self.center_hz)

    def _box(self, row: tuple[Any, ...]) -> Box:
        start_s, duration_s, offset_hz, bandwidth_hz, snr_db, crossed, continuous, _ = row
        snr_db = None if math.isnan(snr_db) else snr_db
        return Box(start_s, duration_s, offset_hz, bandwidth_hz, self.center_hz, snr_db, crossed, continuous)
