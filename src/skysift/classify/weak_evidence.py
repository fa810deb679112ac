"""Adding up looks below the noise until they prove a link.

So deep, the waveform no longer tells a drone from a cell. The band has to, and the channel's width and place.
"""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from skysift.classify.weak_search import EVIDENCE_NATS, MOST_NATS_A_LOOK, CpObservation, Fruitless
from skysift.core.arrays import Complex
from skysift.core.bursts import Box, Burst, Match
from skysift.detect.residual import WIDTHS_HZ, WeakCandidate
from skysift.dsp.replay import excerpt, holds_any
from skysift.dsp.weak_cyclic_prefix import PHASES, add_on_clocks
from skysift.links.places import could_be_a_cell, shares_its_band_with_cells
from skysift.measure.frame_lines import FrameLines

COHERENT_NATS = 33.0
"""Some 2,000 timings, clocks and modes are tried up to 100 times a second, so noise passes once in 30 years."""
_CLOCK_ERRORS = np.linspace(-40e-6, 40e-6, 33)  # two crystals; half a step costs a quarter of a prefix in a second
_TIMINGS = 90  # a symbol, in sixths of a prefix
_COHERENT_MEMORY_S = 0.7
_FAINTEST, _LOUDEST = 0.03, 0.2  # SNRs by which looks are weighed: under the first it cannot be measured
_DRIFT_NATS_A_SECOND = 4.0  # real noise is never quite random, and the least bias would add up in the end
_FORGOTTEN_AFTER_S = 3.0
_WORTH_CHECKING = 0.15, 0.4  # of each threshold: from here on, a look must not be a replay
_UNCROWDED = 0.97  # of a channel's cells, which no box has claimed
_IN_VAIN_S = {True: 0.2, False: 0.03}  # of looks, by whether it is uncrowded: then a link at -15 dB would show promise
_SNR_WEIGHT = 0.2
_MOST_EXCERPTS = 32
_PROFILE_HZ = np.arange(-24e6, 24.1e6, 0.5e6)  # round the first look: the widest channel, wherever that lay in it
_PROFILE_MEMORY = 0.97  # a chunk: about a second
_QUIET_FLANKS = 0.25  # of a channel's level: multipath leaves half of a wider one so faint once in a hundred
_EDGE_ERROR_HZ = 2.5e6
_SAME_BURST = 0.5  # of the shorter one
_EVIDENCE = "It is too faint or crowded to show more, but recurs in a drone band, where no cell may be"


class Cusum:
    """The evidence for one mode on one channel, summed in two ways.

    A CUSUM test of the looks' likelihood ratios needs nothing to carry over from burst to burst. The sum of the folds
    themselves is some 4 dB more sensitive, if the link keeps one symbol clock.
    """

    def __init__(self, first: CpObservation) -> None:
        self.mode, self.is_steady = first.mode, first.candidate.is_steady
        self.heard_s = self._looked_s = self._zero_s = first.box.start_s
        self.position_hz = first.box.position_hz
        self._nats = np.zeros(PHASES)
        self._sums, self._variance = np.zeros((len(_CLOCK_ERRORS), _TIMINGS), np.complex64), 0.0
        self._coherent_nats = 0.0
        self._excerpts: deque[Complex] = deque(maxlen=_MOST_EXCERPTS)
        self._grid_hz = self.position_hz + _PROFILE_HZ
        self._profile, self._weights = np.zeros((2, len(_PROFILE_HZ)))
        self._candidate: WeakCandidate | None = None
        self.lines = FrameLines()
        self.snr = first.candidate.snr
        """How much the channel has lately flickered."""
        self._in_vain = 0.0
        self._timed: WeakCandidate | None = None

    def add(self, seen: CpObservation) -> bool:
        """Add a look, and say whether the link is proven and on the air in it."""
        if self._is_replayed(seen):
            return False
        if seen.candidate is not self._timed and shares_its_band_with_cells(self.mode.numerology, seen.box):
            self._timed = seen.candidate
            self.lines.add(seen.candidate.spans_s)
        elapsed_s, self._looked_s = abs(seen.box.start_s - self._looked_s), seen.box.start_s
        gained = np.minimum(seen.evidence, MOST_NATS_A_LOOK)
        self._nats = np.clip(
            self._nats + gained - _DRIFT_NATS_A_SECOND * elapsed_s, 0, EVIDENCE_NATS + MOST_NATS_A_LOOK
        )
        agrees, best = self._add_coherently(seen, elapsed_s), self._nats.argmax()
        is_clear = seen.candidate.clear_share > _UNCROWDED
        self._in_vain = 0 if self._is_promising else self._in_vain + seen.box.duration_s / _IN_VAIN_S[is_clear]
        self.snr += _SNR_WEIGHT * (seen.candidate.snr - self.snr) * (self._in_vain < 1)
        if not (agrees or gained[best] > 0):
            return False
        self.heard_s = seen.box.end_s
        self._add_profile(seen)
        return bool(
            (gained[best] > 0 and self._nats[best] > EVIDENCE_NATS) or (agrees and self._coherent_nats > COHERENT_NATS)
        )

    @property
    def is_fruitless(self) -> bool:
        """Whether it has had looks enough to show a link that flickers so much, and they showed nothing."""
        return self._in_vain > 1

    @property
    def _is_promising(self) -> bool:
        shares = self._nats.max() / EVIDENCE_NATS, self._coherent_nats / COHERENT_NATS
        return bool(shares[0] > _WORTH_CHECKING[0] or shares[1] > _WORTH_CHECKING[1])

    def channel(self, seen: CpObservation) -> tuple[Box, float]:
        """Place a look on the channel that fits all of them best. Also gives its flanks' level over its own."""
        running, weights = (np.concatenate([[0], np.cumsum(one)]) for one in (self._profile, self._weights))
        step_hz, fits = float(_PROFILE_HZ[1] - _PROFILE_HZ[0]), []
        for width_hz in (one for one in WIDTHS_HZ if one < 1.1 * max(self.mode.widths_hz)):
            width = round(width_hz / step_hz)
            scores = (running[width:] - running[:-width]) / np.sqrt(width * self._weights.max())
            fits.append((scores.max(), int(scores.argmax()), width))
        _, first, width = max(fits)
        position_hz = float(self._grid_hz[first : first + width].mean())
        self.position_hz = position_hz
        edges = np.clip(
            [first - 9, first - 1, first, first + width, first + width + 1, first + width + 9], 0, len(weights) - 1
        )
        with np.errstate(invalid="ignore", divide="ignore"):
            below, inner, above = (np.diff(running[edges]) / np.diff(weights[edges]))[::2]
            flanks = float(np.max([below, above]) / inner)
        offset_hz = position_hz - (seen.box.center_hz or 0)
        return replace(seen.box, offset_hz=offset_hz, bandwidth_hz=width * step_hz), flanks

    def _add_coherently(self, seen: CpObservation, elapsed_s: float) -> bool:
        """Whether the look agrees with the best timing so far."""
        symbol_s, kept = self.mode.numerology.symbol_s, math.exp(-elapsed_s / _COHERENT_MEMORY_S)
        phases = (seen.box.start_s - self._zero_s) * (1 + _CLOCK_ERRORS) / symbol_s % 1
        weight = math.sqrt(seen.box.duration_s / symbol_s) * min(max(seen.candidate.snr, _FAINTEST), _LOUDEST)
        folds = (seen.folds / np.maximum(1, np.abs(seen.folds) / math.sqrt(MOST_NATS_A_LOOK))).astype(np.complex64)
        before = self._sums * np.float32(kept)
        self._sums = before.copy()
        add_on_clocks(self._sums, folds, phases, symbol_s / seen.fold_s, weight)
        if seen.cell_s is not None:  # what a cell lent it while it went unnoticed goes too
            apart = (
                np.arange(_TIMINGS) / _TIMINGS - (phases + (seen.cell_s - seen.box.start_s) / symbol_s)[:, None] + 0.5
            ) % 1 - 0.5
            self._sums[np.abs(apart) < self.mode.numerology.cyclic_prefix_s / symbol_s] = 0
        self._variance = kept**2 * self._variance + weight**2
        sizes = np.abs(self._sums).ravel()
        best = int(sizes.argmax())
        self._coherent_nats = float(sizes[best]) ** 2 / self._variance
        return bool(self._coherent_nats > _WORTH_CHECKING[1] * COHERENT_NATS and sizes[best] > abs(before.flat[best]))

    def _add_profile(self, seen: CpObservation) -> None:
        if seen.candidate is not self._candidate:
            self._candidate = seen.candidate
            profile = np.interp(self._grid_hz, seen.columns_hz, seen.candidate.profile, np.nan, np.nan)
            self._profile = _PROFILE_MEMORY * self._profile + np.nan_to_num(profile)
            self._weights = _PROFILE_MEMORY * self._weights + np.isfinite(profile)

    def _is_replayed(self, seen: CpObservation) -> bool:
        """Noise that is repeated would give the same chance evidence again and again. It must count only once."""
        if self._nats.max() > EVIDENCE_NATS or self._coherent_nats > COHERENT_NATS or not self._is_promising:
            return False
        if self._excerpts and holds_any(seen.copy, self._excerpts):
            return True
        self._excerpts.append(excerpt(seen.copy))
        return False


class WeakEvidence:
    """Keeps a `Cusum` for each mode and channel that has lately been looked at."""

    def __init__(self) -> None:
        self._sums: list[Cusum] = []

    def confirm(self, observations: list[CpObservation], boxed: list[Burst]) -> list[Burst]:
        """Make named bursts of the looks that are now proven. None is given twice, or if it is among the `boxed`."""
        confirmed: list[Burst] = []
        for seen in observations:
            if (cusum := self._cusum(seen)).add(seen):
                (box, flanks), mode = cusum.channel(seen), seen.mode
                edge_error_hz = _EDGE_ERROR_HZ if flanks < _QUIET_FLANKS else math.inf
                needs_a_frame = shares_its_band_with_cells(mode.numerology, box) and not cusum.lines.has_a_frame
                if needs_a_frame or could_be_a_cell(mode.numerology, box, seen.sample_rate_hz, edge_error_hz):
                    continue
                known = [*confirmed[-4:], *(one for one in boxed if one.type is mode.type)]
                if not any(_repeats(box, other) for other in known):
                    evidence = str(mode.numerology), _EVIDENCE
                    match = Match(
                        mode.type,
                        0.65,
                        evidence,
                        WIDTHS_HZ[-1],
                        box.position_hz,
                        is_conclusive=False,
                        numerology=mode.numerology,
                    )
                    confirmed.append(
                        Burst(
                            box.start_s,
                            box.duration_s,
                            box.offset_hz,
                            box.bandwidth_hz,
                            box.center_hz,
                            box.snr_db,
                            match=match,
                        )
                    )
        return confirmed

    def fruitless(self) -> list[Fruitless]:
        """List the channels that flicker for some other reason, such as the skirts of Wi-Fi."""
        return [Fruitless(one.mode, one.position_hz, one.snr) for one in self._sums if one.is_fruitless]

    def _cusum(self, seen: CpObservation) -> Cusum:
        self._sums = [one for one in self._sums if seen.box.start_s - one.heard_s < _FORGOTTEN_AFTER_S]
        for cusum in self._sums:
            is_alike = cusum.mode is seen.mode and cusum.is_steady == seen.candidate.is_steady
            if is_alike and abs(cusum.position_hz - seen.box.position_hz) < WIDTHS_HZ[0]:
                return cusum
        self._sums.append(Cusum(seen))
        return self._sums[-1]


def _repeats(box: Box, other: Box) -> bool:
    shared_s = min(other.end_s, box.end_s) - max(other.start_s, box.start_s)
    return shared_s > _SAME_BURST * min(other.duration_s, box.duration_s) and other.shared_hz(box) > 0
