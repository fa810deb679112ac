"""The work on one chunk's bursts that needs their samples."""

from dataclasses import dataclass, replace
from operator import attrgetter

from skysift.core.bursts import Burst, Features
from skysift.core.pictures import Portrait
from skysift.detect.detector import Findings
from skysift.emitters.mending import mend
from skysift.links import LINKS, cellular, name_bursts, wifi
from skysift.links.faint import Accumulator, Glimpse, glimpse
from skysift.measure.air import Air
from skysift.measure.cepstrum import cepstrum_and_autocorrelation
from skysift.measure.features import burst_baseband, measure, power_spectrum

_LEAST_TIME_BANDWIDTH = 600  # less cannot show a prefix with confidence
_ALWAYS_MEASURED = 20_000
_RIPPLE_DB = 7.0
_AREA = attrgetter("area")
_LEAST_CUMULANT = 0.35  # noise has none; FM and FSK have -1


@dataclass(frozen=True)
class Named:
    bursts: list[Burst]
    features: dict[Burst, Features]
    """Measured only to be shown. They are kept apart so that tracks do not depend on what is displayed."""
    glimpses: list[Glimpse]
    portraits: list[Portrait]
    band_is_filled: bool


def _is_signal(air: Air, doubtful: Burst, others: list[Burst]) -> bool:
    """Whether a stretch of spectrum has a waveform of its own, rather than noise and others' bursts."""
    if doubtful.identities:
        return True
    inside = [other for other in others if doubtful.shared_hz(other) > 0]
    if doubtful.match and doubtful.match.confidence > 0.9:
        fits_channel = doubtful.bandwidth_hz < 1.15 * (doubtful.match.channel_hz or 0)
        rivals = [other for other in others if not other.continuous or doubtful.shared_hz(other) > 0]
        if any(other.link == doubtful.link and not (other.continuous and fits_channel) for other in rivals):
            return False
    elif sum(other.area for other in inside) > 0.005 * doubtful.area or doubtful.area < _LEAST_TIME_BANDWIDTH:
        return False
    if doubtful.link == wifi.WIFI and any(other.link == wifi.NARROW for other in inside):
        return False  # slowed frames repeat at 802.11's lags too
    features = doubtful.features = measure(air, doubtful)
    doubtful.bandwidth_hz = features.bandwidth_hz
    if doubtful.snr_db is None and features.timing:
        doubtful.snr_db = features.timing.snr_db
    return bool(doubtful.match or features.timing or features.cumulant < -_LEAST_CUMULANT)


def _is_ripple(burst: Burst, filling: Burst) -> bool:
    return (burst.snr_db or 0) < _RIPPLE_DB and filling.shared_hz(burst) > -0.2 * filling.bandwidth_hz


def _portrait(air: Air, burst: Burst) -> Portrait:
    samples, rate_hz = burst_baseband(air, burst)
    offsets_hz, spectrum = power_spectrum(samples, rate_hz)
    cepstrum, _ = cepstrum_and_autocorrelation(samples, burst.bandwidth_hz / rate_hz)
    return Portrait(replace(burst, features=measure(air, burst)), offsets_hz, spectrum, 1 / rate_hz, cepstrum)


def name_chunk(air: Air, findings: Findings, *, probe: bool, measure_all: bool, portrayed: set[str] | None) -> Named:
    """Name the bursts. `portrayed` lists the links that have a portrait, or is None if none are wanted."""
    bursts = name_bursts(air, findings.bursts)
    doubtful = name_bursts(air, findings.doubtful) if probe else []
    filling = [burst for burst in doubtful if _is_signal(air, burst, bursts)]
    if filling:
        # The floor under a signal that fills the band is that signal's own, so its ups and downs make boxes.
        bursts = [burst for burst in bursts if burst.match or not any(_is_ripple(burst, whole) for whole in filling)]
        bursts = mend(sorted(bursts + filling, key=attrgetter("start_s")), air.sample_rate_hz)

    largest = max((burst for burst in bursts if not burst.match), key=_AREA, default=None)
    if largest and largest.area > (_LEAST_TIME_BANDWIDTH if probe else _ALWAYS_MEASURED):
        largest.features = largest.features or measure(air, largest)
    glimpses = glimpse(air, findings.haze, bursts, thorough=probe) if findings.haze else []

    features = {burst: measure(air, burst) for burst in bursts if not burst.features} if measure_all else {}
    portraits = []
    if portrayed is not None:
        best_of_link = {burst.link: burst for burst in sorted(bursts, key=_AREA) if burst.link not in portrayed}
        portraits = [_portrait(air, burst) for burst in best_of_link.values()]
    return Named(bursts, features, glimpses, portraits, band_is_filled=bool(filling))


class History:
    """The naming that depends on earlier chunks, and so must see them in order."""

    def __init__(self) -> None:
        self._followers = [link.follower() for link in LINKS.values() if link.follower]
        self._faint = Accumulator()
        self.known: list[Burst] = []
        self.band_is_filled = False

    def complete(self, named: Named) -> Named:
        self.band_is_filled = named.band_is_filled
        self.known = [burst for burst in named.bursts if burst.match and burst.match.kind == "drone"]
        cells = (burst for burst in named.bursts if burst.match and burst.match.link == cellular.NAME)
        self.known += {burst.match: burst for burst in sorted(cells, key=_AREA)}.values()
        added = [burst for follow in self._followers for burst in follow(named.bursts)]
        added += self._faint.confirm(named.glimpses)
        return replace(named, bursts=sorted(named.bursts + added, key=attrgetter("start_s"))) if added else named
