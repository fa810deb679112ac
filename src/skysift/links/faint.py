"""OcuSync and Lightbridge below the noise, by adding the evidence of their prefixes from burst to burst.

So deep, the waveform no longer tells them from LTE or WiMAX. The band does, so only drone bands are searched.
"""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from skysift.core.arrays import Complex, Doubles, Mask
from skysift.core.bands import DRONE_BANDS_HZ, inside
from skysift.core.bursts import Burst, Match
from skysift.core.units import decibels
from skysift.detect.faint import WIDTHS_HZ, Flicker, Haze
from skysift.dsp.faint_prefix import PHASES, duck, prefix_evidence, whitened
from skysift.dsp.replay import excerpt, holds_any, sketch
from skysift.links import analog_video, cellular, droneid, lightbridge, ocusync
from skysift.links.neighbouring_cells import cell_prefix_s
from skysift.links.symbols import LTE_LIKE, Numerology
from skysift.measure.air import Air

EVIDENCE_NATS = 29.0
"""Noise gets a sum of log-likelihood ratios this high once in exp(29) tries. At the most 3,000 looks a second,
with two links and 16 phases, that is less than one false track a year."""

_NUMEROLOGIES = {ocusync.NAME: LTE_LIKE, lightbridge.NAME: lightbridge.NUMEROLOGY}
_NOT_WORTH_A_LOOK = {cellular.NAME, droneid.NAME, ocusync.NAME, lightbridge.NAME, analog_video.NAME}
"""Links with such a prefix of their own, and one that never pauses."""
_RATE_HZ = 13.125e6  # a whole number of samples in either link's symbol
_TUNING_STEP_HZ = 15e3 * 35  # whole carriers of both, so that the phase does not depend on the tuning
_LOOK_S, _CROWDED_LOOK_S = 10e-3, 4.5e-3  # the first takes in a Lightbridge burst
_MOST_CHANNELS = 2
_CLEAR_SHARE, _CROWDED_SNR = 0.8, 0.15
_HOPELESS_NATS = 2.5
_PATIENCE_S = 4e-3  # the time that a channel gets for each nat of evidence above the hopeless
_MOST_NATS_A_LOOK = 11.0  # so that it takes three bursts
_LEAK_NATS_A_SECOND = 4.0  # real noise is never quite random, and the least bias would add up in the end
_FORGOTTEN_AFTER_S = 3.0
_SKETCH_RATE_HZ, _SKETCH_SPACING_HZ = _RATE_HZ / 16, 13 * _TUNING_STEP_HZ
_WORTH_CHECKING_NATS, _MOST_EXCERPTS = 4.0, 32
_LOUDEST_DB = 10.0
_ALIAS_REACH_HZ = 2e6


@dataclass(frozen=True)
class Glimpse:
    link: str
    burst: Burst
    evidence: Doubles
    is_steady: bool
    """Its channel only stood above its flanks, as the receiver's passband does too."""
    sketch: Complex


def _prepare(haze: Haze, bursts: list[Burst]) -> None:
    """Leave in the haze what has no name, and take out wherever a known signal could have put its prefix."""
    wide = [
        burst
        for burst in bursts
        if burst.bandwidth_hz > 2.5e6 and (not burst.match or burst.match.link in _NOT_WORTH_A_LOOK)
    ]
    weak = {
        burst
        for burst in wide
        if not burst.match
        and (burst.snr_db or 0) < _LOUDEST_DB
        and inside(DRONE_BANDS_HZ, burst.frequency_hz, burst.bandwidth_hz - 1e6)
    }
    for burst in weak:
        if burst.duration_s > haze.tile_s and not burst.continuous:
            haze.restore(burst)
    for burst in wide:
        is_mere_noise = burst.continuous and burst.features and not burst.features.timing
        if burst in weak or (not burst.match and (is_mere_noise or burst.duration_s < 50e-6)):
            continue
        snr_db = 30 if burst.snr_db is None else burst.snr_db
        # Its skirts; its IQ image; and everywhere, once it is loud enough to overload the receiver.
        reach_hz = np.inf if snr_db > 27 else burst.bandwidth_hz * (1 + snr_db / 20) + 4e6
        if burst.link in _NUMEROLOGIES:  # a weak box may be only one end of the channel
            reach_hz = max(reach_hz, 2 * WIDTHS_HZ[0] - burst.bandwidth_hz)
        haze.hide(burst.start_s, burst.end_s, burst.offset_hz, reach_hz)
        if snr_db > 0:
            haze.hide(burst.start_s, burst.end_s, -burst.offset_hz, burst.bandwidth_hz + 2e6)


def _look(air: Air, haze: Haze, flicker: Flicker, start_s: float, duration_s: float) -> list[Glimpse]:
    wide = flicker.bandwidth_hz > sum(WIDTHS_HZ) / 2
    offset_hz, rate_hz = _TUNING_STEP_HZ * round(flicker.offset_hz / _TUNING_STEP_HZ), _RATE_HZ * (1 + wide)
    burst = Burst(start_s, duration_s, offset_hz, WIDTHS_HZ[wide], haze.center_hz, decibels(flicker.snr))
    # The filter's own slopes make up the rest of the width.
    samples = air.baseband(replace(burst, bandwidth_hz=0.85 * burst.bandwidth_hz), rate_hz, start_s, duration_s)
    duck(samples)
    samples = whitened(samples, burst.bandwidth_hz / rate_hz)
    apart_hz = -math.remainder(offset_hz, _SKETCH_SPACING_HZ)  # so that looks at one channel sketch the same part
    glimpses, rough = [], sketch(samples, apart_hz / rate_hz, round(rate_hz / _SKETCH_RATE_HZ))
    for link, numerology in _NUMEROLOGIES.items():
        if link == ocusync.NAME or not wide:
            expected = _expected(numerology, burst, flicker.span_snr)
            useful, period = round(rate_hz / numerology.spacing_hz), rate_hz * numerology.symbol_s
            evidence = prefix_evidence(samples, useful, period, expected, -1.0)
            if link == ocusync.NAME and evidence.max() > 0 and (cell_s := _cell_s(air, haze, burst)) is not None:
                taken = (cell_s - start_s) * rate_hz % period
                evidence = prefix_evidence(samples, useful, period, expected, taken)
            glimpses.append(Glimpse(link, burst, evidence, flicker.is_steady, rough))
    return glimpses


def _cell_s(air: Air, haze: Haze, burst: Burst) -> float | None:
    """The search is slow, and needless while all is quiet outside: only an alias is as strong as its source."""
    may_be_alias = abs(burst.offset_hz) + burst.bandwidth_hz / 2 > air.sample_rate_hz / 2 - _ALIAS_REACH_HZ
    return cell_prefix_s(air, burst) if may_be_alias or not haze.is_quiet(~_in_band(haze), burst) else None


def _expected(numerology: Numerology, burst: Burst, snr: float) -> float:
    """On the low side, since expecting too much costs more than expecting too little."""
    prefix_share = 1 - 1 / (numerology.spacing_hz * numerology.symbol_s)
    return min(max(0.8 * burst.area * prefix_share * (snr / (1 + snr)) ** 2, 1.0), _MOST_NATS_A_LOOK)


def _follow_up(air: Air, haze: Haze, flicker: Flicker) -> Iterator[Glimpse]:
    """Look at a channel's longest spans first, and go on only while the evidence is promising but not ample."""
    sums: dict[str, Doubles] = defaultdict(lambda: np.zeros(PHASES))
    looked_s, longest_s = 0.0, _LOOK_S if flicker.clear_share > _CLEAR_SHARE else _CROWDED_LOOK_S
    for start_s, end_s in sorted(flicker.spans_s, key=lambda span: span[0] - span[1]):
        while end_s - start_s > 1.5 * haze.tile_s:
            duration_s = min(end_s - start_s, longest_s)
            for seen in _look(air, haze, flicker, start_s, duration_s):
                sums[seen.link] += np.minimum(seen.evidence, _MOST_NATS_A_LOOK)
                yield seen
            start_s, looked_s = start_s + duration_s, looked_s + duration_s
            best = max(float(evidence.max()) for evidence in sums.values())
            if not looked_s / _PATIENCE_S - _HOPELESS_NATS < best < 1.5 * EVIDENCE_NATS:
                return


@lru_cache(maxsize=64)
def _inside_each(frequencies_hz: tuple[float, ...]) -> Mask:
    return np.array([inside(DRONE_BANDS_HZ, frequency_hz, 2e6) for frequency_hz in frequencies_hz])


def _in_band(haze: Haze) -> Mask:
    return _inside_each(tuple((haze.center_hz + haze.offsets_hz).tolist()))


def glimpse(air: Air, haze: Haze, bursts: list[Burst], *, thorough: bool) -> list[Glimpse]:
    """Look for prefixes where a chunk's unexplained power flickers and, if thorough, where the floor has a plateau."""
    allowed = _in_band(haze)
    if not allowed.any():
        return []
    _prepare(haze, bursts)
    for burst in bursts:  # a look that took in part of a loud link would find that link's prefix
        if burst.link in _NUMEROLOGIES and (burst.snr_db or 0) > _LOUDEST_DB:
            allowed = allowed & (np.abs(haze.offsets_hz - burst.offset_hz) > burst.bandwidth_hz / 2)
    flickers = haze.flickers(allowed, _MOST_CHANNELS, steady_too=thorough)
    # What boxes leave of a busy Wi-Fi channel always flickers a little, so such a channel gets fewer looks.
    flickers = [one for one in flickers if thorough or one.clear_share > _CLEAR_SHARE or one.snr > _CROWDED_SNR]
    glimpses = [seen for flicker in flickers for seen in _follow_up(air, haze, flicker)]
    return sorted(glimpses, key=lambda one: one.burst.start_s)


@dataclass
class _Suspect:
    link: str
    is_steady: bool
    frequency_hz: float
    heard_s: float
    looked_s: float
    evidence: Doubles = field(default_factory=lambda: np.zeros(PHASES))
    excerpts: deque[Complex] = field(default_factory=lambda: deque(maxlen=_MOST_EXCERPTS))
    """Of the looks that the evidence came from."""

    def is_replayed(self, seen: Glimpse) -> bool:
        """Noise that is repeated would give the same chance evidence again and again. It must count only once."""
        if seen.evidence.max() <= 0 or not _WORTH_CHECKING_NATS < self.evidence.max() < EVIDENCE_NATS:
            return False
        if self.excerpts and holds_any(seen.sketch, self.excerpts):
            return True
        self.excerpts.append(excerpt(seen.sketch))
        return False


class Accumulator:
    """A cumulative sum test for each link and channel."""

    def __init__(self) -> None:
        self._suspects: list[_Suspect] = []

    def confirm(self, glimpses: list[Glimpse]) -> list[Burst]:
        """The bursts among the glimpses that are now proven, named. Two looks at one burst give it once."""
        confirmed: list[Burst] = []
        for seen in glimpses:
            suspect, burst = self._suspect(seen), seen.burst
            assert burst.frequency_hz
            gained = np.minimum(seen.evidence, 0 if suspect.is_replayed(seen) else _MOST_NATS_A_LOOK)
            leaked, suspect.looked_s = _LEAK_NATS_A_SECOND * abs(burst.start_s - suspect.looked_s), burst.start_s
            suspect.evidence = np.clip(suspect.evidence + gained - leaked, 0, EVIDENCE_NATS + _MOST_NATS_A_LOOK)
            if gained[best := suspect.evidence.argmax()] > 0:
                suspect.heard_s = burst.end_s
                suspect.frequency_hz += (burst.frequency_hz - suspect.frequency_hz) / 4
                if suspect.evidence[best] > EVIDENCE_NATS and not any(_repeats(seen, one) for one in confirmed[-4:]):
                    channel_offset_hz = burst.offset_hz + suspect.frequency_hz - burst.frequency_hz
                    confirmed.append(replace(burst, match=_match(seen.link, channel_offset_hz)))
        return confirmed

    def _suspect(self, seen: Glimpse) -> _Suspect:
        burst = seen.burst
        assert burst.frequency_hz
        self._suspects = [one for one in self._suspects if burst.start_s - one.heard_s < _FORGOTTEN_AFTER_S]
        for suspect in self._suspects:
            is_alike = (suspect.link, suspect.is_steady) == (seen.link, seen.is_steady)
            if is_alike and abs(suspect.frequency_hz - burst.frequency_hz) < WIDTHS_HZ[0]:
                return suspect
        self._suspects.append(_Suspect(seen.link, seen.is_steady, burst.frequency_hz, burst.start_s, burst.start_s))
        return self._suspects[-1]


def _repeats(seen: Glimpse, earlier: Burst) -> bool:
    at_once = earlier.end_s - seen.burst.start_s > 0.5 * min(earlier.duration_s, seen.burst.duration_s)
    return at_once and earlier.link == seen.link and earlier.shared_hz(seen.burst) > -0.1 * WIDTHS_HZ[0]


def _match(link: str, channel_offset_hz: float) -> Match:
    hint = "It is too faint or crowded to show more, but recurs in a drone band, where no cellular network is"
    return Match(link, "drone", 0.65, (_NUMEROLOGIES[link].evidence, hint), WIDTHS_HZ[-1], channel_offset_hz)
