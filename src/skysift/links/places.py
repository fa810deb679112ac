"""What a signal's place in the spectrum says about it, where its waveform leaves a doubt."""

from dataclasses import replace
from math import inf

from skysift.core.bands import DRONE_BANDS_HZ, inside, touches
from skysift.core.bursts import Box
from skysift.core.modulation import Numerology
from skysift.links.link import Rejection
from skysift.measure.iq_buffer import IqBuffer
from skysift.measure.symbols import read_symbols, symbols_in, widened

VEHICLE_BAND_HZ = (5855e6, 5925e6)
"""Kept for road traffic, which uses C-V2X and 802.11p (3GPP TS 36.101, band 47)."""
SHARED_CENTRES_HZ = tuple(1e6 * mhz for mhz in (*range(5160, 5341, 20), *range(5480, 5721, 20), *range(5745, 5906, 20)))
"""Wi-Fi's 20 MHz channels, on which licensed-assisted LTE and NR also lie (3GPP TS 36.104, band 46)."""
_HALF_CHANNEL_HZ = 9.1e6  # LTE occupies 18.0 MHz of 20, and NR 18.4 or 19.1
_SHARED_BAND_HZ = (5150e6, 5925e6)
_HIGHEST_LTE_SPACING_HZ = 20e3
_FADE_HZ, _FADE_WIDTHS = 10e6, 2  # how far beyond its box a channel is sought: a half channel may be missing
_FEWEST_SYMBOLS, _MOST_SYMBOLS = 8, 28  # the first takes in two of an idle cell's pilot symbols
_EDGE_ERROR_HZ = 1e6  # a fade, or a few idle blocks, at the edge of a channel
_CLEAR_DB = 2.0  # under this, a cell's idle blocks show no cyclic prefix
_SKIRTS = 0.9  # of a box's width: its skirts may cross a band's edge
_ALIAS_REACH = 0.2  # of the rate, beyond the band's edge: from farther off nothing gets through a receiver's filter
_AT_THE_EDGE = 0.02  # of the rate: an alias is strongest at the very edge
# What a fade may hide of a channel's end, and the SNR that leaves a tenth of that. Tuned: test_lookalikes_raise_none.
_HIDDEN_AT_0_DB_HZ, _HIDDEN_TENTH_DB = 16e6, 15.0
_MOST_HIDDEN = 0.75  # of the width that shows; any more, and every 10 MHz link would be half of a cell
_UNBROKEN_DB = 6.0  # a weaker signal's pauses may not show
_MOST_OVERSHOOT_HZ = 2.5e6  # of a weak signal's box, beyond its true edge


def misplaced(box: Box, sample_rate_hz: float) -> Rejection | None:
    """Reject a box that is not surely in a drone band."""
    if box.center_hz is None or not inside(DRONE_BANDS_HZ, box.frequency_hz, _SKIRTS * box.bandwidth_hz):
        return Rejection("not known to lie in a drone band")
    for side in (-1, 1):
        depth_hz = sample_rate_hz / 2 - side * box.offset_hz + box.bandwidth_hz / 2
        source_hz = box.center_hz - side * (sample_rate_hz / 2 + min(depth_hz, _ALIAS_REACH * sample_rate_hz))
        is_at_the_edge = depth_hz - box.bandwidth_hz < _AT_THE_EDGE * sample_rate_hz
        fills_the_band = box.is_on_the_slope(-side, sample_rate_hz)  # as no alias can
        if is_at_the_edge and not fills_the_band and not inside(DRONE_BANDS_HZ, source_hz):
            return Rejection("it may be the alias of a signal outside the band")
    return None


def shares_its_band_with_cells(numerology: Numerology, box: Box) -> bool:
    """Whether cells of its numerology may use the band that it is in."""
    return numerology.is_cellular and touches([_SHARED_BAND_HZ], box.frequency_hz, box.bandwidth_hz)


def could_be_part_of_a_cell(numerology: Numerology, box: Box) -> bool:
    """Whether fades, other bursts or the receiver's edge could have left this of a cell, although it lies like none."""
    never_pauses = box.continuous and (box.snr_db or 0) > _UNBROKEN_DB
    return shares_its_band_with_cells(numerology, box) and not never_pauses


def could_be_a_cell(numerology: Numerology, box: Box, sample_rate_hz: float, edge_error_hz: float) -> bool:
    """Whether a signal in a drone band lies where cellular equipment may send it, given how sure its edges are."""
    frequency_hz, is_lte = box.frequency_hz, numerology.spacing_hz < _HIGHEST_LTE_SPACING_HZ
    if frequency_hz is None or not shares_its_band_with_cells(numerology, box):
        return False
    # LTE may be half as wide as a channel, and in the vehicles' band it may be any part of one.
    if is_lte and (
        touches([VEHICLE_BAND_HZ], frequency_hz, box.bandwidth_hz / 2)
        or any(abs(frequency_hz - one) < min(edge_error_hz, _MOST_OVERSHOOT_HZ) / 2 for one in SHARED_CENTRES_HZ)
    ):
        return True
    if any(_is_a_cells_end(box, side, sample_rate_hz) for side in (-1, 1)):
        return True
    # Bonded channels end where single ones do. An edge that the receiver cuts could be anywhere.
    edges = (
        (side, frequency_hz + side * box.bandwidth_hz / 2) for side in (-1, 1) if not box.is_cut(side, sample_rate_hz)
    )
    hidden_hz = [_to_a_cells_edge_hz(*edge, min(edge_error_hz, _MOST_OVERSHOOT_HZ)) for edge in edges]
    is_mostly_seen = sum(hidden_hz) < _MOST_HIDDEN * box.bandwidth_hz or len(hidden_hz) < 2
    return edge_error_hz == inf or (max(hidden_hz, default=0) < edge_error_hz and is_mostly_seen)


def _is_a_cells_end(box: Box, side: int, sample_rate_hz: float) -> bool:
    """Whether it ends just where a cell does on this side, and on the slope of the receiver's filter on the other."""
    edge_hz = box.position_hz + side * box.bandwidth_hz / 2
    is_at_an_end = _to_a_cells_edge_hz(side, edge_hz, _EDGE_ERROR_HZ) < _EDGE_ERROR_HZ
    return is_at_an_end and box.is_on_the_slope(-side, sample_rate_hz)


def _to_a_cells_edge_hz(side: int, edge_hz: float, overshoot_hz: float) -> float:
    """How much farther a channel would reach on this side. A fade only ever makes a signal look narrower."""
    beyond_hz = (side * (centre_hz - edge_hz) + _HALF_CHANNEL_HZ for centre_hz in SHARED_CENTRES_HZ)
    return min((one for one in beyond_hz if one > -overshoot_hz), default=inf)


def true_extent(iq: IqBuffer, box: Box, numerology: Numerology) -> tuple[Box, float]:
    """Move a box's edges to where its cyclic prefix ends, since a fade or a light load leaves only part in the box.

    Also says how far off the edges may then be, which is infinite if the box is too weak to show them.
    """
    view = widened(iq, replace(box, crossed=False), min(_FADE_HZ, _FADE_WIDTHS * box.bandwidth_hz))
    around = read_symbols(
        iq, view, numerology, max(_FEWEST_SYMBOLS, min(symbols_in(box, numerology) + 1, _MOST_SYMBOLS))
    )
    if not around.has_cyclic_prefix:
        return box, inf
    extent, error_hz = around.fitted(box)
    is_clear = (box.snr_db is None or box.snr_db > _CLEAR_DB) and not box.crossed
    # An edge at the end of the view is the view's own, unless the receiver's band ends there too.
    spare_hz = (view.bandwidth_hz - extent.bandwidth_hz) / 2
    goes_on = any(
        spare_hz + side * (view.offset_hz - extent.offset_hz) < _EDGE_ERROR_HZ
        and not view.is_cut(side, iq.sample_rate_hz)
        for side in (-1, 1)
    )
    faded_hz = _HIDDEN_AT_0_DB_HZ * 10 ** (-(box.snr_db or 0) / _HIDDEN_TENTH_DB)
    return extent, max(error_hz, faded_hz, _EDGE_ERROR_HZ) if is_clear and not goes_on else inf
