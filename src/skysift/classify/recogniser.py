"""Everything that names a receiver's bursts, in two halves: one for any thread, and one that runs in order."""

import math
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from skysift.classify.channel_cache import ChannelCache
from skysift.classify.dispatcher import Dispatched, Dispatcher
from skysift.classify.frame_check import FrameCheck
from skysift.classify.hop_search import HopSearch
from skysift.classify.majority import Majority
from skysift.classify.probes import Probes
from skysift.classify.weak_evidence import WeakEvidence
from skysift.classify.weak_search import CpObservation, Fruitless, observe
from skysift.core.bands import Band
from skysift.core.bursts import Burst, Match
from skysift.core.units import decibels
from skysift.detect.artefacts import is_ripple_of
from skysift.detect.continuous import PLAIN_EXCESS
from skysift.detect.detector import DetectedBoxes
from skysift.links.link import Link, Rejection
from skysift.measure.features import clearest_part, measure, symbol_rates_hz
from skysift.measure.iq_buffer import IqBuffer

RENEW_EVERY_CHUNKS = 8
"""How often proven channels are proved again, and the weak-signal search looks at what never pauses."""
_LEAST_AREA = 600  # less cannot show a cyclic prefix with confidence
_ALWAYS_MEASURED_AREA = 20_000  # 2 ms of video
_LEAST_CUMULANT = 0.35  # noise has none; FM and FSK have -1
_MOST_COVERED = 0.005  # of a stretch's area: other bursts would lend it their waveform
_CHANNEL_SLACK = 1.15  # a box takes in its signal's skirts


@dataclass(frozen=True)
class NamedChunk:
    """What the first half hands to the second."""

    bursts: list[Burst]
    dispatched: Dispatched
    packets: list[Burst]
    observations: list[CpObservation]
    sequences: list[Any]
    """What each `SequenceDetector` observed."""
    band_is_filled: bool
    center_hz: float | None
    end_s: float
    renewed_hz: Band | None


class _Hindsight(NamedTuple):
    """What a chunk is told of the earlier ones."""

    cache: ChannelCache
    may_be_filled: bool
    fruitless: list[Fruitless]


def _could_lend_its_waveform(burst: Match | None, doubtful: Match) -> bool:
    """Whether a burst could be all that a test of a stretch of the floor round it saw."""
    return burst is not None and (burst.link == doubtful.link or (burst.numerology or 0) == doubtful.numerology)


def _doubt_if_lent(continuous: Burst, bursts: list[Burst]) -> None:
    """Take back an ambient name that a continuous signal may owe to the frames on top of it."""
    on_top = (one for one in bursts if not one.continuous and one.shared_hz(continuous) > 0)
    match = continuous.match
    if match and match.kind == "ambient" and not match.fills_channel and any(one.link == match.link for one in on_top):
        continuous.match, continuous.why_unknown = None, f"{continuous.link}: its frames lie on top of it"


class Recogniser:
    """One for each receiver. A chunk is given the cache as it was `lag` chunks before, whatever the threads do."""

    def __init__(self, links: Sequence[Link], lag: int) -> None:
        self.dispatcher, self._lag = Dispatcher(links), lag
        self._weak_modes = [mode for link in links for mode in link.weak_modes]
        self._slowed_forms = {link.slowed_form_of: link.name for link in links}
        self._hop_search, self._weak_evidence, self._majority = HopSearch(links), WeakEvidence(), Majority()
        self._frame_check = FrameCheck()
        self._sequence_detectors = [link.sequence_detector() for link in links if link.sequence_detector]
        self._cache, self._probes = ChannelCache(), Probes()
        self._chunk_counts: Counter[float | None] = Counter()
        self._is_filled: dict[float | None, bool] = {}
        """By tuning, whether the last chunk held a signal that is part of the floor."""
        self._hindsight: deque[_Hindsight] = deque()

    def retune(self, center_hz: float | None) -> None:
        """Begin a new segment. Every earlier chunk must have been completed."""
        self._hindsight = deque([self._known(center_hz)] * (self._lag + 1))

    def job(self, iq: IqBuffer, findings: DetectedBoxes) -> Callable[[], NamedChunk]:
        """Prepare the first half of the next chunk's work."""
        known, center_hz, renewed_hz = self._hindsight.popleft(), iq.center_hz, None
        if self._chunk_counts[center_hz] % RENEW_EVERY_CHUNKS == 0:
            renewed_hz = (center_hz or 0.0) - iq.sample_rate_hz / 2, (center_hz or 0.0) + iq.sample_rate_hz / 2
            known = known._replace(cache=known.cache.without_proofs(renewed_hz))
        self._chunk_counts[center_hz] += 1
        probe = self._probes.is_due(center_hz, findings.floor) or known.may_be_filled
        return partial(self._name, iq, findings, known, renewed_hz, probe)

    def _known(self, center_hz: float | None) -> _Hindsight:
        return _Hindsight(self._cache, self._is_filled.get(center_hz, False), self._weak_evidence.fruitless())

    def complete(self, named: NamedChunk) -> list[Burst]:
        """Do the second half, which needs the earlier chunks. Returns the bursts in order of their start."""
        cache = self._cache.without_proofs(named.renewed_hz) if named.renewed_hz else self._cache
        self._cache = cache.after(named.dispatched.proven, named.dispatched.tried.items(), named.end_s)
        self._is_filled[named.center_hz] = named.band_is_filled
        if named.packets:
            self._hop_search.name(named.packets, named.bursts)
        for detector, observed in zip(self._sequence_detectors, named.sequences, strict=True):
            for burst, result in detector.conclude(observed):
                if isinstance(result, Rejection):
                    burst.why_unknown, burst.needs_more_time = result
                else:
                    burst.match, burst.identities = result.match, burst.identities + result.identities
        faint = self._weak_evidence.confirm(named.observations, named.bursts)
        bursts = sorted(named.bursts + faint, key=attrgetter("start_s")) if faint else named.bursts
        self._majority.settle(bursts)
        self._frame_check.settle(bursts)
        self._hindsight.append(self._known(named.center_hz))
        return bursts

    def _name(
        self, iq: IqBuffer, findings: DetectedBoxes, known: _Hindsight, renewed_hz: Band | None, probe: bool
    ) -> NamedChunk:
        dispatched = self.dispatcher.dispatch(
            iq, findings.boxes + findings.doubtful if probe else findings.boxes, known.cache
        )
        bursts, filling = dispatched.bursts, list[Burst]()
        for burst in (one for one in bursts if one.continuous):
            _doubt_if_lent(burst, bursts)
        for doubtful in sorted(dispatched.doubtful, key=attrgetter("bandwidth_hz"), reverse=True):
            filling += [doubtful] if self._is_signal(iq, doubtful, bursts + filling) else []
        if filling:
            bursts = [one for one in bursts if one.match or not any(is_ripple_of(one, whole) for whole in filling)]
            bursts = sorted(bursts + filling, key=attrgetter("start_s"))
        thorough = probe or renewed_hz is not None
        largest = max((burst for burst in bursts if not burst.match), key=attrgetter("area"), default=None)
        if largest and largest.area > (_LEAST_AREA if thorough else _ALWAYS_MEASURED_AREA):
            largest.features = largest.features or measure(iq, largest)
        residual = findings.residual
        observations = (
            observe(self._weak_modes, iq, residual, bursts, known.fruitless, thorough=thorough) if residual else []
        )
        sequences = [detector.observe(iq, bursts) for detector in self._sequence_detectors]
        packets = self._hop_search.measure(iq, bursts)
        return NamedChunk(
            bursts, dispatched, packets, observations, sequences, bool(filling), iq.center_hz, iq.span_s[1], renewed_hz
        )

    def _is_signal(self, iq: IqBuffer, doubtful: Burst, others: list[Burst]) -> bool:
        """Whether a stretch of the floor has a waveform of its own, rather than noise and others' bursts."""
        if doubtful.identities:
            return True
        if is_plain := (doubtful.snr_db or 0) > decibels(PLAIN_EXCESS):
            _doubt_if_lent(doubtful, others)
        match, inside = doubtful.match, [other for other in others if doubtful.shared_hz(other) > 0]
        part = clearest_part(doubtful, inside)  # what never pauses shows between the bursts too
        if match and match.is_conclusive:
            fits_channel = doubtful.bandwidth_hz < _CHANNEL_SLACK * (match.channel_hz or 0)
            rivals = (
                other
                for other in others
                if not other.continuous
                or (other in inside and not (fits_channel and other.bandwidth_hz < doubtful.bandwidth_hz))
            )
            if any(_could_lend_its_waveform(other.match, match) for other in rivals):
                return False
        covering = math.fsum(one.area for one in inside if one.match or not is_ripple_of(one, doubtful))
        is_covered = not (match and match.is_conclusive) and doubtful.area < max(_LEAST_AREA, covering / _MOST_COVERED)
        if is_covered and not is_plain:
            return False
        if any(other.link == self._slowed_forms.get(doubtful.link) for other in inside):
            return False  # slowed frames repeat at the usual lags too
        features, has_slopes = measure(iq, part), doubtful.bandwidth_hz < iq.sample_rate_hz
        doubtful.features = features
        doubtful.bandwidth_hz = features.bandwidth_hz
        if doubtful.snr_db is None and features.timing:
            doubtful.snr_db = features.timing.snr_db
        if is_covered:  # coloured noise stands as high, and the traffic on it lends it an envelope and a faint prefix
            has_a_waveform = features.timing and features.timing.is_plain(doubtful.snr_db)
        else:
            has_a_waveform = bool(match or features.timing or features.cumulant < -_LEAST_CUMULANT)
        return bool(has_a_waveform or (has_slopes and symbol_rates_hz(iq, part)))
