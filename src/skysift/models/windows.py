"""Cuts what a scan sees into windows of equal length: the unit that a model is taught and asked."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from skysift.core.arrays import Array, Floats
from skysift.core.events import BurstEvent
from skysift.core.pictures import Waterfall
from skysift.detect.spectrogram import HANN_CORRELATION, Grid

_MEASURES = ("start_s", "duration_s", "offset_hz", "bandwidth_hz", "snr_db", "cumulant", "useful_symbol_s")
BURST_TYPE = np.dtype([*((name, "f8") for name in _MEASURES), ("link", "S24"), ("band", "i2")])
"""A burst's start is from the window's own. NaN is what was not measured."""

_SETTLING_S = 25e-3  # the detector holds a burst back until it has ended
# Saved models depend on the rest, which were tuned: test_flight_modes_that_differ_only_in_traffic_are_learned
_TILE = 4  # rows and bins
_QUIET_QUANTILE, _QUIET_SIGMAS = 0.2, 0.84
_EXCESSES = (0.25, 1, 4, 16)
_SHARES_OF_PEAK = (0.5, 0.2, 0.05)
_OCCUPANCIES = (0.005, 0.02, 0.05, 0.1, 0.2, 0.4, 0.7)
WIDTH_NAMES = (
    *(f"mhz_over_noise_by_{excess:g}" for excess in _EXCESSES),
    *(f"mhz_over_{share:g}_of_peak" for share in _SHARES_OF_PEAK),
    *(f"mhz_with_duty_over_{duty:g}" for duty in _OCCUPANCIES),
)
WIDTH_COUNT = len(WIDTH_NAMES)


@dataclass(frozen=True)
class Window:
    """The bursts and the spectrum of one span of time."""

    start_s: float
    duration_s: float
    bursts: Array
    widths_mhz: Floats
    """How much spectrum passes each of a ladder of levels and duties, which shows what is too faint to be a burst."""
    noise_power: float
    """Of one sample."""
    sample_rate_hz: float = math.inf

    @property
    def silent(self) -> bool:
        """Tell whether it holds nothing but noise."""
        return not len(self.bursts) and not self.widths_mhz.any()


def merge(bands: Sequence[Window]) -> Window:
    """Make the window that one receiver would have seen that covered the bands of several."""
    parts, next_band = [window.bursts.copy() for window in bands], 0
    for part in parts:
        part["band"] += next_band
        next_band = part["band"].max(initial=next_band) + 1
    bursts = np.concatenate(parts)
    bursts = bursts[np.argsort(bursts["start_s"], kind="stable")]
    return replace(bands[0], bursts=bursts, widths_mhz=np.sum([window.widths_mhz for window in bands], axis=0))


def _summarise(rows: Floats, grid: Grid) -> tuple[Floats, float]:
    """The widths and the noise power, from rows whose bins are already summed in tiles."""
    tile_rows = min(_TILE, len(rows))
    tiles = rows[: len(rows) // tile_rows * tile_rows].reshape(-1, tile_rows, rows.shape[1]).mean(axis=1)
    spread = min(0.6, math.sqrt(HANN_CORRELATION / (_TILE * tile_rows * grid.frames_per_row)))
    rank = int(_QUIET_QUANTILE * len(tiles))
    floor = np.partition(tiles, rank, axis=0)[rank] / np.float32(1 - _QUIET_SIGMAS * spread)
    floor = np.maximum(floor, max(1e-9 * float(tiles.max()), 1e-36))
    excess = tiles.mean(axis=0) / floor - 1 - 8 * spread / math.sqrt(len(tiles))
    occupancy = ((tiles > floor * np.float32(2 + 8 * spread)).sum(axis=0) - 1) / len(tiles)
    levels = [*_EXCESSES, *(max(share * excess.max(), _EXCESSES[0]) for share in _SHARES_OF_PEAK)]
    counts = [(excess > level).sum() for level in levels] + [(occupancy > duty).sum() for duty in _OCCUPANCIES]
    noise_power = float(np.median(floor)) / _TILE * grid.bins / 1.5  # a Hann window is 1.5 bins wide
    return np.array(counts, np.float32) * np.float32(_TILE * grid.bin_hz / 1e6), noise_power


class Windower:
    """Takes each chunk's rows, and later its bursts. Its memory does not grow with the recording."""

    def __init__(self, sample_rate_hz: float, window_s: float) -> None:
        self._grid = Grid.for_rate(sample_rate_hz)
        self._window_rows = max(1, int(window_s / self._grid.row_s + 1e-6))
        self._rows: list[Floats] = []
        self._row_count, self._start_s, self._made_any = 0, 0.0, False
        self._waiting: deque[Window] = deque()
        self._bursts = np.empty(0, BURST_TYPE)

    def add_rows(self, waterfall: Waterfall) -> None:
        """Take the next rows of the spectrogram. They are not kept, so their memory may be reused."""
        rows, done = np.asarray(sum(waterfall.power[:, k::_TILE] for k in range(_TILE))), 0
        while done < len(rows):
            if not self._row_count:
                self._start_s = waterfall.start_s + done * waterfall.row_s
            self._rows.append(part := rows[done : done + self._window_rows - self._row_count])
            self._row_count, done = self._row_count + len(part), done + len(part)
            if self._row_count == self._window_rows:
                self._close_rows()

    def add_bursts(self, bursts: Iterable[BurstEvent], now_s: float) -> list[Window]:
        """Take the bursts found in the samples up to `now_s`, and return the windows that are now complete."""
        new = [(*(getattr(burst, name) for name in _MEASURES), burst.link, 0) for burst in bursts]
        self._bursts = np.concatenate([self._bursts, np.array(new, BURST_TYPE)])
        complete = []
        while self._waiting and self._waiting[0].start_s + self._waiting[0].duration_s + _SETTLING_S <= now_s:
            window, table = self._waiting.popleft(), self._bursts
            end_s, ends_s = window.start_s + window.duration_s, table["start_s"] + table["duration_s"]
            inside = table[(table["start_s"] < end_s) & (ends_s > window.start_s)]
            inside["start_s"] -= window.start_s
            complete.append(replace(window, bursts=inside[np.argsort(inside["start_s"], kind="stable")]))
            self._bursts = table[ends_s > end_s]
        return complete

    def finish(self) -> list[Window]:
        """Give the windows that remain. Less than half a window is dropped, unless it is all that there is."""
        if self._row_count and (2 * self._row_count >= self._window_rows or not self._made_any):
            self._close_rows()
        return self.add_bursts((), math.inf)

    def _close_rows(self) -> None:
        widths_mhz, noise_power = _summarise(np.concatenate(self._rows), self._grid)
        duration_s = self._row_count * self._grid.row_s
        rate_hz = self._grid.sample_rate_hz
        self._waiting.append(Window(self._start_s, duration_s, self._bursts[:0], widths_mhz, noise_power, rate_hz))
        self._rows, self._row_count, self._made_any = [], 0, True
