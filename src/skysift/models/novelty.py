"""Whether a window holds transmissions unlike those that a model was taught.

Trees answer anything with one of their labels, so this is judged apart from them, on physical terms. A window's
footprint is its airtime in a grid. Each link has a row, by bandwidth. Bursts of no known link have a row for each
length, and count again in a last row, by OFDM symbol time, if they have one.
"""

from collections.abc import Sequence

import numpy as np

from skysift.core.arrays import Array, Floats, Ints
from skysift.models.features import airtimes, link_indices
from skysift.models.windows import Window

# Saved models depend on all of these, which were tuned: test_a_link_that_was_left_out_is_unknown
_COLUMNS = 30
_NARROWEST_HZ, _WIDTHS_PER_OCTAVE = 125e3, 3
_LENGTH_ROWS, _SHORTEST_S = 9, 32e-6  # an octave each
_SHORTEST_SYMBOL_S, _SYMBOLS_PER_OCTAVE = 1.5e-6, 4
_LIKE_WIDTH_SHARE = 0.3
_HEADROOM = 3.0  # more of the same traffic is nothing new
_LEAST_USUAL_SHARE = 0.1  # of what an aircraft explains; or the fragments of a faded signal would vouch for anything


def _steps(values: Array, least: float, per_octave: int, count: int) -> Ints:
    steps: Ints = np.minimum(per_octave * np.log2(np.maximum(values / least, 1)), count - 1).astype(np.int64)
    return steps


def cells(bursts: Array, links: Sequence[str]) -> Ints:
    """Give each burst's place in a footprint."""
    link = link_indices(bursts, links)
    row = link + (link == len(links)) * _steps(bursts["duration_s"], _SHORTEST_S, 1, _LENGTH_ROWS)
    places: Ints = row * _COLUMNS + _steps(bursts["bandwidth_hz"], _NARROWEST_HZ, _WIDTHS_PER_OCTAVE, _COLUMNS)
    return places


def footprint_size(links: Sequence[str]) -> int:
    """Count the cells of a footprint."""
    return (len(links) + _LENGTH_ROWS + 1) * _COLUMNS


def footprint(window: Window, links: Sequence[str]) -> Floats:
    """Sum a window's airtime into the grid."""
    bursts, airtime = window.bursts, airtimes(window)
    totals = np.bincount(cells(bursts, links), airtime, footprint_size(links)).astype(np.float32)
    # A scan measures only the largest unnamed bursts, so each speaks for those of its width.
    unnamed = link_indices(bursts, links) == len(links)
    for burst in bursts[unnamed & ~np.isnan(bursts["useful_symbol_s"])]:
        alike = unnamed & (np.abs(bursts["bandwidth_hz"] / burst["bandwidth_hz"] - 1) < _LIKE_WIDTH_SHARE)
        column = _steps(burst["useful_symbol_s"], _SHORTEST_SYMBOL_S, _SYMBOLS_PER_OCTAVE, _COLUMNS)
        totals[column - _COLUMNS] = airtime[alike].sum()
    return totals


def envelope(footprints: Floats, share: float) -> Floats:
    """Give the most airtime in each cell that is still like this share of the footprints. Neighbours count too."""
    grids = footprints.reshape(len(footprints), -1, _COLUMNS)
    padded = np.pad(grids, ((0, 0), (0, 0), (1, 1)))
    near = padded[..., :-2] + grids + padded[..., 2:]
    by_length = np.pad(near[:, -_LENGTH_ROWS - 1 : -1], ((0, 0), (1, 1), (0, 0)))
    near[:, -_LENGTH_ROWS - 1 : -1] += by_length[:, :-2] + by_length[:, 2:]
    most: Floats = _HEADROOM * np.quantile(near, share, axis=0, method="higher").ravel()
    return most


def least_width_hz(envelope: Floats) -> float:
    """Give the bandwidth that half of an envelope's airtime has at least, to a third of an octave below."""
    running = envelope[:-_COLUMNS].reshape(-1, _COLUMNS).sum(axis=0).cumsum()
    return float(_NARROWEST_HZ * 2 ** (np.searchsorted(running, running[-1] / 2) / _WIDTHS_PER_OCTAVE))


def strangeness(footprints: Floats, ever: Floats, usual: Floats, background: Floats, trace: Floats) -> Floats:
    """Give the share of airtime that nothing explains, less that which only the expected aircraft does: -1 to 1.

    The other arguments are envelopes: of what that aircraft ever sends, of what it usually does, and of background.
    `trace` is an airtime too small to matter.
    """
    beyond = np.maximum(footprints - background, 0)
    own, typical = (np.minimum(beyond, most)[:, :-_COLUMNS].sum(axis=1) for most in (ever, usual))
    own = np.where(usual.any(axis=1), np.minimum(own, typical / _LEAST_USUAL_SHARE), own)
    own = np.maximum(own - np.maximum(beyond - ever, 0)[:, -_COLUMNS:].sum(axis=1), 0)
    total = footprints[:, :-_COLUMNS].sum(axis=1) + trace
    shares: Floats = (beyond[:, :-_COLUMNS].sum(axis=1) - 2 * own) / total
    return shares
