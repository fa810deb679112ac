"""How much of a period each band was really watched, from the stored health."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from skysift.core.arrays import Doubles
from skysift.core.bands import DRONE_BANDS_HZ, ISM_BANDS_HZ, Band
from skysift.outputs.store.health import HealthSpan


def union(ranges: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    """Join the ranges that touch or overlap."""
    joined: list[tuple[float, float]] = []
    for low, high in sorted(ranges):
        if joined and low <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(high, joined[-1][1])
        elif high > low:
            joined.append((low, high))
    return joined


@dataclass(frozen=True)
class Coverage:
    """Seconds of watching, for each day and each piece of spectrum between two `edges_hz`."""

    bands: list[Band]
    """The drones' usual bands, and any others that a radio watched or was meant to."""
    edges_hz: Doubles
    days_s: Doubles
    watched_s: Doubles
    listened_s: Doubles
    """The same, less the time that a sweep spent on other frequencies."""

    def share(self, band: Band, seconds: Doubles, day: int | None = None) -> float:
        """Give the mean, over a band, of the share of the period or of one day that `seconds` covers."""
        days = slice(None) if day is None else slice(day, day + 1)
        widths_hz = np.diff(self.edges_hz.clip(*band))
        return float(seconds[days].sum(axis=0) @ widths_hz / (widths_hz.sum() * self.days_s[days].sum() or 1))

    def parts(self, band: Band) -> list[Band]:
        """Split a band wherever the share that was watched changes."""
        shares = (self.watched_s.sum(axis=0) / (self.days_s.sum() or 1)).round(3)
        changes = (float(self.edges_hz[index + 1]) for index in np.flatnonzero(np.diff(shares)))
        return list(pairwise([band[0], *(one for one in changes if band[0] < one < band[1]), band[1]]))


def _bands(spans: Sequence[HealthSpan]) -> list[Band]:
    usual = sorted({*ISM_BANDS_HZ, *DRONE_BANDS_HZ})
    stated = union(band for bands in {one.watched_hz + one.unwatched_hz for one in spans} for band in bands)
    others = (one for one in stated if not any(one[0] < high and low < one[1] for low, high in usual))
    return sorted([*usual, *others])


def coverage(spans: Sequence[HealthSpan], day_edges_at: Sequence[float]) -> Coverage:
    """Add up the health between the first and the last edge. Where radios overlap, the best one counts."""
    bands, working = _bands(spans), [one for one in spans if one.working_share and one.watched_hz]
    tunings = {one.watched_hz for one in working}
    edges_hz = np.unique([edge for group in (bands, *tunings) for band in group for edge in band])
    middles_hz = (edges_hz[:-1] + edges_hz[1:]) / 2
    masks = {one: np.any([(low < middles_hz) & (middles_hz < high) for low, high in one], axis=0) for one in tunings}
    by_day: list[list[HealthSpan]] = [[] for _ in day_edges_at[1:]]
    for span in working:
        for day in by_day[
            max(0, bisect_right(day_edges_at, span.from_at) - 1) : bisect_left(day_edges_at, span.until_at)
        ]:
            day.append(span)
    totals_s = np.zeros((2, len(by_day), len(middles_hz)))
    for index, day in enumerate(by_day):
        ends_at = np.clip([(one.from_at, one.until_at) for one in day], day_edges_at[index], day_edges_at[index + 1])
        moments_at = np.unique(ends_at)
        shares = np.zeros((2, max(0, len(moments_at) - 1), len(middles_hz)))
        for span, (first, last) in zip(day, np.searchsorted(moments_at, ends_at).tolist(), strict=True):
            weights = np.array([span.working_share, span.working_share * span.duty])[:, None, None]
            np.maximum(shares[:, first:last], weights * masks[span.watched_hz], out=shares[:, first:last])
        totals_s[:, index] = np.diff(moments_at) @ shares
    return Coverage(bands, edges_hz, np.diff(day_edges_at), *totals_s)
