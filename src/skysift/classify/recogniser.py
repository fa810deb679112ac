"""Everything that names a receiver's bursts, in two halves: one for any thread, and one that runs in order."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

from skysift.classify.channel_cache import ChannelCache
from skysift.classify.dispatcher import Dispatched, Dispatcher
from skysift.classify.hop_search import HopSearch
from skysift.classify.weak_evidence import WeakEvidence
from skysift.classify.weak_search import CpObservation, observe
from skysift.core.bands import Band
from skysift.core.bursts import Burst, Match
from skysift.detect.artefacts import is_ripple_of
from skysift.detect.detector import Findings
from skysift.links.link import Link
from skysift.measure.features import measure
from skysift.measure.iq_buffer import IqBuffer

PROBE_EVERY_CHUNKS = 8
"""How often proven channels are proved again, and seeming noise is tested for a signal that fills the band."""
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
    band_is_filled: bool
    end_s: float
    probed_hz: Band | None


def _could_lend_its_waveform(burst: Match | None, stretch: Match) -> bool:
    """Whether a burst could be all that a test of a stretch of the floor round it saw."""
    return burst is not None and (burst.link == stretch.link or (burst.numerology or 0) == stretch.numerology)


class Recogniser:
    """One for each receiver. A chunk is given the cache as it was `lag` chunks before, whatever the threads do."""

    def __init__(self, links: Sequence[Link], lag: int) -> None:
        self.dispatcher, self._lag = Dispatcher(links), lag
        self._weak_modes = [mode for link in links for mode in link.weak_modes]
        self._slowed_forms = {link.slowed_form_of: link.name for link in links}
        self._hop_search, self._weak_evidence = HopSearch(links), WeakEvidence()
        self._cache, self._chunk_count = ChannelCache(), 0
        self._hindsight: deque[tuple[ChannelCache, bool]] = deque()
        """The cache for each of the next chunks, and whether its band may be filled."""

    def retune(self) -> None:
        """Begin a new segment. Every earlier chunk must have been completed."""
        self._hindsight = deque([(self._cache, True)] * (self._lag + 1))

    def job(self, iq: IqBuffer, findings: Findings) -> Callable[[], NamedChunk]:
        """Prepare the first half of the next chunk's work."""
        (cache, may_be_filled), probed_hz = self._hindsight.popleft(), None
        if self._chunk_count % PROBE_EVERY_CHUNKS == 0:
            center_hz = findings.boxes.center_hz or 0.0
            probed_hz = center_hz - iq.sample_rate_hz / 2, center_hz + iq.sample_rate_hz / 2
            cache = cache.without_proofs(probed_hz)
        self._chunk_count += 1
        return partial(self._name, iq, findings, cache, probed_hz, may_be_filled or probed_hz is not None)

    def complete(self, named: NamedChunk) -> list[Burst]:
        """Do the second half, which needs the earlier chunks. Returns the bursts in order of their start."""
        cache = self._cache.without_proofs(named.probed_hz) if named.probed_hz else self._cache
        self._cache = cache.after(named.dispatched.proven, named.dispatched.tried.items(), named.end_s)
        self._hindsight.append((self._cache, named.band_is_filled))
        if named.packets:
            self._hop_search.name(named.packets, named.bursts)
        faint = self._weak_evidence.confirm(named.observations)
        return sorted(named.bursts + faint, key=attrgetter("start_s")) if faint else named.bursts

    def _name(
        self, iq: IqBuffer, findings: Findings, cache: ChannelCache, probed_hz: Band | None, probe: bool
    ) -> NamedChunk:
        dispatched = self.dispatcher.dispatch(
            iq, findings.boxes + findings.doubtful if probe else findings.boxes, cache
        )
        bursts, filling = dispatched.bursts, list[Burst]()
        for doubtful in sorted(dispatched.doubtful, key=attrgetter("bandwidth_hz"), reverse=True):
            filling += [doubtful] if self._is_signal(iq, doubtful, bursts + filling) else []
        if filling:
            bursts = [one for one in bursts if one.match or not any(is_ripple_of(one, whole) for whole in filling)]
            bursts = sorted(bursts + filling, key=attrgetter("start_s"))
        largest = max((burst for burst in bursts if not burst.match), key=attrgetter("area"), default=None)
        if largest and largest.area > (_LEAST_AREA if probe else _ALWAYS_MEASURED_AREA):
            largest.features = largest.features or measure(iq, largest)
        residual = findings.residual
        observations = observe(self._weak_modes, iq, residual, bursts, thorough=probe) if residual else []
        packets = self._hop_search.measure(iq, bursts)
        return NamedChunk(bursts, dispatched, packets, observations, bool(filling), iq.span_s[1], probed_hz)

    def _is_signal(self, iq: IqBuffer, doubtful: Burst, others: list[Burst]) -> bool:
        """Whether a stretch of the floor has a waveform of its own, rather than noise and others' bursts."""
        if doubtful.identities:
            return True
        match, inside = doubtful.match, [other for other in others if doubtful.shared_hz(other) > 0]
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
        elif doubtful.area < max(_LEAST_AREA, math.fsum(other.area for other in inside) / _MOST_COVERED):
            return False
        if any(other.link == self._slowed_forms.get(doubtful.link) for other in inside):
            return False  # slowed frames repeat at the usual lags too
        features = doubtful.features = measure(iq, doubtful)
        doubtful.bandwidth_hz = features.bandwidth_hz
        if doubtful.snr_db is None and features.timing:
            doubtful.snr_db = features.timing.snr_db
        return bool(match or features.timing or features.cumulant < -_LEAST_CUMULANT)
