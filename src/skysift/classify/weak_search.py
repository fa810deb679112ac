"""Looking for OFDM links below the noise. Each look folds the cyclic prefix products where the power flickers."""

import cmath
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Complex, Doubles, Mask
from skysift.core.bands import DRONE_BANDS_HZ, inside
from skysift.core.bursts import Box, Burst
from skysift.core.units import decibels
from skysift.detect.artefacts import spoiled_bands
from skysift.detect.residual import WIDTHS_HZ, ResidualPower, WeakCandidate
from skysift.dsp.replay import decimated_copy
from skysift.dsp.weak_cyclic_prefix import PHASES, blank_impulses, evidence_nats, fold_pulses, whitened
from skysift.links.ofdm import OfdmMode
from skysift.measure.cell_timing import cell_prefix_s
from skysift.measure.iq_buffer import IqBuffer
from skysift.measure.symbols import SHARED_RATE_HZ

EVIDENCE_NATS = 29.0
"""Noise gets a sum of log-likelihood ratios this high once in exp(29) tries. At the most 3,000 looks a second,
with a few modes and 16 phases, that is about one false track a year."""
MOST_NATS_A_LOOK = 11.0  # so that it takes three bursts

_RATE_HZ = 10 * SHARED_RATE_HZ  # for the narrower width
_PASSED = 0.85  # of the width: the filter's own slopes make up the rest
_LOOK_S, _CROWDED_LOOK_S = 10e-3, 4.5e-3  # the first takes in the longest video burst
_MOST_CHANNELS = 2
_CLEAR_SHARE, _CROWDED_SNR = 0.8, 0.15
_LEAST_CROWDED_SNR = 0.016  # -18 dB: 3 dB under what a whole second of a clear channel can show
_HOPELESS_NATS = 2.5
_PATIENCE_S = 4e-3  # the time that a channel gets for each nat of evidence above the hopeless
_AMPLE_NATS = 1.5 * EVIDENCE_NATS
_COPY_RATE_HZ, _COPY_SPACING_HZ = _RATE_HZ / 12, 7e6
_LOUDEST_DB = 10.0
_NARROWEST_HZ, _SHORTEST_S = 2.5e6, 50e-6  # of a box that could lend a look its cyclic prefix
_EDGE_SLACK_HZ = 1e6
_ALIAS_REACH_HZ = 2e6
_LOUDER, _SNR_SCATTER = 1.5, 0.04  # a fruitless channel that flickers so much more may hold something new
_CAUTION, _LEAST_EXPECTED = 0.7, 1.0
_TAKEN_PREFIXES = 1.5  # on either side of a cell's timing


@dataclass(frozen=True)
class CpObservation:
    """What one look shows of one mode's cyclic prefix."""

    mode: OfdmMode
    box: Box
    sample_rate_hz: float
    """The receiver's."""
    candidate: WeakCandidate
    columns_hz: Doubles
    """The frequencies of the candidate's profile."""
    folds: Complex
    """By timing, from the box's start. Their phase is that of the carrier's absolute frequency."""
    fold_s: float
    evidence: Doubles
    cell_s: float | None
    """When a neighbouring cell's cyclic prefix starts, if one was heard."""
    copy: Complex
    """A narrow part of its samples, by which a replay is known."""


class Fruitless(NamedTuple):
    """A channel on which many looks have shown nothing of a mode, and how much it flickered."""

    mode: OfdmMode
    position_hz: float
    snr: float


def _is_fruitless(candidate: WeakCandidate, center_hz: float, mode: OfdmMode, known: Sequence[Fruitless]) -> bool:
    near = (one for one in known if abs(center_hz + candidate.offset_hz - one.position_hz) < WIDTHS_HZ[0])
    return any(one.mode is mode and candidate.snr < _LOUDER * one.snr + _SNR_SCATTER for one in near)


def _prepare(residual: ResidualPower, bursts: list[Burst]) -> None:
    """Leave in the residual what has no name, and take out wherever a known signal could have put its prefix."""
    hidden = []
    for burst in bursts:
        match = burst.match
        if burst.bandwidth_hz < _NARROWEST_HZ or (match and not (match.numerology or match.fills_channel)):
            continue
        is_in_band = inside(DRONE_BANDS_HZ, burst.frequency_hz, burst.bandwidth_hz - _EDGE_SLACK_HZ)
        is_mere_noise = burst.continuous and burst.features and not burst.features.timing
        if not match and (burst.snr_db or 0) < _LOUDEST_DB and is_in_band:
            if burst.duration_s > residual.tile_s and not burst.continuous:
                residual.restore(burst)
        elif match or not (is_mere_noise or burst.duration_s < _SHORTEST_S):
            hidden.append(burst)
    for burst in hidden:
        for offset_hz, width_hz in spoiled_bands(burst):
            residual.hide(burst.start_s, burst.end_s, offset_hz, width_hz)
        if burst.match and burst.match.type.role == "video":  # a weak box may be only one end of the channel
            residual.hide(burst.start_s, burst.end_s, burst.offset_hz, 2 * WIDTHS_HZ[0] - burst.bandwidth_hz)


@lru_cache(maxsize=128)
def _in_band(center_hz: float, first_hz: float, last_hz: float, count: int) -> Mask:
    offsets_hz = np.linspace(first_hz, last_hz, count).tolist()
    return np.array([inside(DRONE_BANDS_HZ, center_hz + offset_hz, 2 * _EDGE_SLACK_HZ) for offset_hz in offsets_hz])


class _Search:
    def __init__(self, modes: Sequence[OfdmMode], iq: IqBuffer, residual: ResidualPower) -> None:
        self._modes, self._iq, self._residual, offsets_hz = modes, iq, residual, residual.offsets_hz
        self.in_band = _in_band(residual.center_hz, float(offsets_hz[0]), float(offsets_hz[-1]), len(offsets_hz))

    def follow_up(self, candidate: WeakCandidate, hopeless_nats: float) -> Iterator[CpObservation]:
        """Look at a channel's longest spans first, and go on only while the evidence is promising but not ample."""
        sums: dict[OfdmMode, Doubles] = defaultdict(lambda: np.zeros(PHASES))
        looked_s, longest_s = 0.0, _LOOK_S if candidate.clear_share > _CLEAR_SHARE else _CROWDED_LOOK_S
        for start_s, end_s in sorted(candidate.spans_s, key=lambda span: span[0] - span[1]):
            while end_s - start_s > self._residual.tile_s:
                duration_s = min(end_s - start_s, longest_s)
                for seen in self._look(candidate, start_s, duration_s):
                    sums[seen.mode] += np.minimum(seen.evidence, MOST_NATS_A_LOOK)
                    yield seen
                start_s, looked_s = start_s + duration_s, looked_s + duration_s
                best = max((float(evidence.max()) for evidence in sums.values()), default=math.inf)
                if not looked_s / _PATIENCE_S - hopeless_nats < best < _AMPLE_NATS:
                    return

    def _look(self, candidate: WeakCandidate, start_s: float, duration_s: float) -> Iterator[CpObservation]:
        is_wide, center_hz = bool(candidate.bandwidth_hz > sum(WIDTHS_HZ) / 2), self._residual.center_hz
        rate_hz, width_hz, offset_hz = _RATE_HZ * (1 + is_wide), WIDTHS_HZ[is_wide], candidate.offset_hz
        box = Box(start_s, duration_s, offset_hz, width_hz, center_hz, decibels(candidate.snr))
        samples = self._iq.baseband(replace(box, bandwidth_hz=_PASSED * width_hz), rate_hz, start_s, duration_s)
        blank_impulses(samples)
        samples = whitened(samples, width_hz / rate_hz)
        apart_hz = -math.remainder(offset_hz, _COPY_SPACING_HZ)  # so that looks at one channel copy the same part
        copy = decimated_copy(samples, apart_hz / rate_hz, round(rate_hz / _COPY_RATE_HZ))
        for mode in self._modes:
            if max(mode.widths_hz) > _PASSED * width_hz:
                numerology = mode.numerology
                useful = round(rate_hz / numerology.spacing_hz)
                folds, cell = fold_pulses(samples, useful, rate_hz * numerology.symbol_s)
                folds *= np.complex64(cmath.exp(2j * math.pi * (box.position_hz * useful / rate_hz % 1)))
                if (cell_s := self._cell_s(mode, box)) is not None:
                    apart_s = (start_s + np.arange(len(folds)) * cell / rate_hz - cell_s) % numerology.symbol_s
                    is_taken = (
                        np.minimum(apart_s, numerology.symbol_s - apart_s)
                        < _TAKEN_PREFIXES * numerology.cyclic_prefix_s
                    )
                    folds[is_taken] = 0
                evidence = evidence_nats(folds, _expected(mode, box, candidate.snr))
                columns_hz = center_hz + self._residual.offsets_hz
                yield CpObservation(
                    mode,
                    box,
                    self._iq.sample_rate_hz,
                    candidate,
                    columns_hz,
                    folds,
                    cell / rate_hz,
                    evidence,
                    cell_s,
                    copy,
                )

    def _cell_s(self, mode: OfdmMode, box: Box) -> float | None:
        """The search is slow, and needless while all is quiet outside: only an alias is as strong as its source."""
        may_be_alias = abs(box.offset_hz) + box.bandwidth_hz / 2 > self._iq.sample_rate_hz / 2 - _ALIAS_REACH_HZ
        is_needed = mode.numerology.is_cellular and (may_be_alias or not self._residual.is_quiet(~self.in_band, box))
        return cell_prefix_s(self._iq, box, mode.numerology) if is_needed else None


def _expected(mode: OfdmMode, box: Box, snr: float) -> float:
    """The fold's signal-to-noise ratio, on the low side, since expecting too much costs more than too little."""
    symbol_count = box.duration_s / mode.numerology.symbol_s
    expected = _CAUTION * symbol_count * mode.numerology.cyclic_prefix_s * box.bandwidth_hz * (snr / (1 + snr)) ** 2
    return min(max(expected, _LEAST_EXPECTED), MOST_NATS_A_LOOK)


def observe(
    modes: Sequence[OfdmMode],
    iq: IqBuffer,
    residual: ResidualPower,
    bursts: list[Burst],
    fruitless: Sequence[Fruitless],
    *,
    thorough: bool,
) -> list[CpObservation]:
    """Look where a chunk's unexplained power flickers and, if thorough, where the floor is raised."""
    search = _Search(modes, iq, residual)
    if not search.in_band.any():
        return []
    _prepare(residual, bursts)
    candidates = residual.candidates(search.in_band, _MOST_CHANNELS, steady_too=thorough)
    # What boxes leave of a busy channel always flickers a little, so such a channel gets fewer looks.
    least_snr = _LEAST_CROWDED_SNR if thorough else _CROWDED_SNR
    candidates = [one for one in candidates if one.clear_share > _CLEAR_SHARE or one.snr > least_snr]
    observations: list[CpObservation] = []
    for candidate in candidates:
        if not all(_is_fruitless(candidate, residual.center_hz, mode, fruitless) for mode in modes):
            observations += search.follow_up(candidate, _HOPELESS_NATS)
        elif thorough:
            observations += search.follow_up(candidate, 0.0)
    return sorted(observations, key=lambda one: one.box.start_s)
