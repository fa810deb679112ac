"""LoRa, known by the slope of its chirps. It is ambient until its hop timing shows a controller's."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from skysift.core.arrays import Complex
from skysift.core.box_array import Origin
from skysift.core.bursts import Box, LinkType, Match
from skysift.core.modulation import Chirps
from skysift.dsp.chirps import dechirp, fit_slope, shifted_chirps
from skysift.links.link import Detection, Gate, Link, Rejection, Result, Test, Transmission
from skysift.measure.iq_buffer import IqBuffer

LORA = LinkType("lora", "LoRa", "ambient")
OVERSAMPLING = 2
_GATE = Gate((0, 1.5e6), (1.2e-3, math.inf), also=Origin.CHAIN)  # the widest chirps, and the shortest packet
_NO_CHIRPS = Rejection("no repeated chirps")
_RATE_HZ, _PASSED_HZ = 1.25e6, 1e6  # hold the widest chirps
_MARGIN_HZ = 400e3  # a weak packet's box may hold only half of them
_WIDEST_CHIRPS, _BOX_SLACK_HZ, _BOX_SKIRTS_HZ = 4, 100e3, 700e3  # tuned: test_lora_with_its_width_and_spreading_factor
_LONGEST_READ_S = 11e-3  # a little more than the next
_LONGEST_SWEEP_S = 10e-3  # of an oven
_FEWEST_SYMBOLS = 4  # half the shortest preamble
_MOST_WINDOWS, _CHECKED_WINDOWS = 8, 64  # for each slope, and for the best one
_MOST_ILL_FITTING = 0.4  # of the windows, which straddle two symbols; tuned: test_a_crowded_kitchen_raises_no_alert
_LEAST_SHARE = 0.15  # twice what noise gives in the shortest window
_LEAST_FIRST_SHARE = _LEAST_SHARE / 2  # one of two windows fits at least half as well as the mean
_PLAIN_SHARE = 0.4  # half or twice the true slope leaves a chirp of 12 bins or more, and a share under 0.2
_LEAST_CONTRAST = 2.5  # all else fits a rising chirp as ill as a falling one
_FAINT_DB = 8.0  # above it, even the steepest chirps are clear
_GUARD_MODE = Chirps(812.5e3, 8)  # it is clear while faint. If it fits best, the true slope may be any slower one
_LEAN_SPREAD = 0.45  # the highest of 50 bins of noise varies by 0.3 of its mean (Gumbel), and a lean takes two
_LEAN_SIGMAS = 5.0  # passed by chance once in 1.7 million tries
_SAME_WIDTH, _SAME_LENGTH = 0.3, 0.02  # how far the boxes of one transmitter's packets differ

_MODES = [Chirps(width_hz, factor) for width_hz in (125e3, 250e3) for factor in range(7, 13)]
_MODES += [Chirps(500e3, factor) for factor in range(5, 13)] + [Chirps(812.5e3, factor) for factor in range(5, 13)]


def _read(iq: IqBuffer, box: Box) -> Chirps | None:
    # A slow chirp's box may be far narrower than its channel, but never much wider.
    modes = [mode for mode in _MODES if mode.bandwidth_hz < _WIDEST_CHIRPS * box.bandwidth_hz + _BOX_SLACK_HZ]
    modes = [mode for mode in modes if box.bandwidth_hz < mode.bandwidth_hz + _BOX_SKIRTS_HZ]
    read_s = min(box.duration_s, _LONGEST_READ_S)
    if not (modes := [mode for mode in modes if read_s > min(_FEWEST_SYMBOLS * mode.symbol_s, _LONGEST_SWEEP_S)]):
        return None
    channel = replace(box, bandwidth_hz=min(box.bandwidth_hz + _MARGIN_HZ, _PASSED_HZ))
    # A packet that outlasts a chunk becomes a spur of the floor, and must not be cleaned away.
    samples = iq.baseband(channel, _RATE_HZ, box.start_s, read_s, keep_tones=True)
    is_faint = (box.snr_db or 0) < _FAINT_DB
    return _clear_chirps(samples, modes) or (_faint_chirps(samples, modes) if is_faint else None)


def _faint_chirps(samples: Complex, modes: list[Chirps]) -> Chirps | None:
    """Find steep chirps, whose windows are too short to stand out singly, by the lean of all windows to one way."""
    shares = {
        mode: dechirp(samples, _RATE_HZ, mode.slope_hz_s, _CHECKED_WINDOWS)[0]
        for mode in modes
        if mode.slope_hz_s >= _GUARD_MODE.slope_hz_s
    }
    best = max(shares, key=lambda mode: abs(np.diff(shares[mode], axis=0).mean()), default=_GUARD_MODE)
    if best == _GUARD_MODE:
        return None
    rising, falling = shares[best]
    # Each window counts for little, so that one sweep through the band is not enough.
    leans = ((rising - falling) / np.median(np.minimum(rising, falling))).clip(-1, 1)
    return best if abs(leans.sum()) > _LEAN_SIGMAS * _LEAN_SPREAD * math.sqrt(len(leans)) else None


def _clear_chirps(samples: Complex, modes: list[Chirps]) -> Chirps | None:
    """Find the chirps that most windows show, each by itself."""
    worse, better, slope = 0.0, 0.0, 0.0
    for tried in sorted({mode.slope_hz_s for mode in modes}, reverse=True):  # the steepest cost least
        low, high = fit_slope(samples, _RATE_HZ, tried, _MOST_WINDOWS, _LEAST_FIRST_SHARE)
        if high - low > better - worse:
            worse, better, slope = low, high, tried
        if better - worse > _PLAIN_SHARE:
            break
    if not _stands_out(worse, better):
        return None
    # One sweep through the band, such as an oven's, fits only a few windows.
    all_shares, middles_hz = dechirp(samples, _RATE_HZ, slope, _CHECKED_WINDOWS)
    if not _stands_out(*sorted(np.sort(all_shares)[:, round(_MOST_ILL_FITTING * (all_shares.shape[1] - 1))])):
        return None
    # Twice the width and two more steps of the factor give the same slope.
    way = all_shares.sum(axis=1).argmax()
    swept_hz = math.sqrt(12) * float(middles_hz[way, all_shares[way] > _LEAST_SHARE].std()) + 1
    alike = (mode for mode in modes if mode.slope_hz_s == slope)
    return min(alike, key=lambda mode: abs(math.log(mode.bandwidth_hz / swept_hz)))


def _stands_out(worse: float, better: float) -> bool:
    return bool(better > max(_LEAST_SHARE, _LEAST_CONTRAST * worse))


def _detection(box: Box, chirps: Chirps) -> Detection:
    match = Match(LORA, 0.95, (str(chirps),), channel_hz=None)
    return Detection(match, replace(box, bandwidth_hz=max(box.bandwidth_hz, chirps.bandwidth_hz)), modulation=chirps)


def _prove(iq: IqBuffer, box: Box) -> Result:
    return _detection(box, chirps) if (chirps := _read(iq, box)) else _NO_CHIRPS


def _confirm(iq: IqBuffer, box: Box, proven: Detection) -> Result:
    """A packet of the same shape as a proven one needs no samples read."""
    assert proven.box and isinstance(proven.modulation, Chirps)
    width_hz = max(box.bandwidth_hz, proven.modulation.bandwidth_hz)
    is_as_wide = math.isclose(width_hz, proven.box.bandwidth_hz, rel_tol=_SAME_WIDTH)
    is_as_long = math.isclose(box.duration_s, proven.box.duration_s, rel_tol=_SAME_LENGTH)
    return _detection(box, proven.modulation) if is_as_wide and is_as_long else _NO_CHIRPS


def packet(rng: np.random.Generator, chirps: Chirps, preamble: int, duration_s: float) -> Complex:
    """Make a packet: plain chirps, two that give the network, two and a quarter falling ones, then random data."""
    chips = 2**chirps.spreading_factor
    modulate = partial(shifted_chirps, chips=chips, oversampling=OVERSAMPLING)
    falling = modulate(np.zeros(3)).conj()[: 9 * chips * OVERSAMPLING // 4]
    data = rng.integers(chips, size=math.ceil(duration_s / chirps.symbol_s))
    samples = np.concatenate([modulate(np.array([0] * preamble + [8, 16])), falling, modulate(data)])
    return samples[: round(duration_s * chirps.bandwidth_hz * OVERSAMPLING)]


def transmit(rng: np.random.Generator, chirps: Chirps) -> Iterator[Transmission]:
    """Send a busy LoRaWAN cell: packets of any length, at any time, on eight channels."""
    start_s = 0.0
    while True:
        duration_s = (12.25 + int(rng.integers(18, 48))) * chirps.symbol_s
        samples, hop = packet(rng, chirps, 8, duration_s), int(rng.integers(8)) / 7
        yield Transmission(start_s, samples, OVERSAMPLING * chirps.bandwidth_hz, chirps.bandwidth_hz, hop)
        start_s += duration_s + rng.exponential(duration_s)


LINK = Link(
    LORA,
    {
        "125khz-sf7": partial(transmit, chirps=Chirps(125e3, 7)),
        "500khz-sf7": partial(transmit, chirps=Chirps(500e3, 7)),
        "812khz-sf8": partial(transmit, chirps=Chirps(812.5e3, 8)),
    },
    [Test([_GATE], _prove, _confirm)],
    shows_sample_rate=False,  # it has a chirp of nearly every slope
)
