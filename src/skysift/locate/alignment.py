"""Cuts the same moment from sensors whose clocks may be milliseconds and tens of ppm apart."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple, TypeAlias

from skysift.locate.ambiguity import Peak, find_peak
from skysift.locate.arrivals import Arrivals, find_arrivals
from skysift.locate.snippets import Cut, Snippet

Fetch: TypeAlias = Callable[[Mapping[str, Cut]], Mapping[str, Snippet]]
"""Gets a snippet from each of the named sensors that has one to give."""

LARGEST_OFFSET_S = 25e-3
"""Between two clocks, as far as is searched. NTP on a local network is good to a few milliseconds."""
_USUAL_OFFSET_S = 5e-3
_USUAL_RATE, _LARGEST_RATE = 4.5e-6, 45e-6  # between two TCXOs of 2 ppm, or two plain crystals of 20
_DOPPLER = 0.35e-6  # between two sensors at 30 m/s, and what the last transmitter's left in the clocks' rates
_MATCHED_FOR_S = 30.0  # by then, that error in its rate has moved a clock by 10 µs
_ECHOES_S = 4e-6
_SEARCH_VALUES, _NARROWEST_SEARCH_HZ = 4096, 1e6  # time by bandwidth, which finds a link at -10 dB in both sensors
_MOST_SEARCH_SAMPLES = 64_000
_PLAIN = 0.25  # a coherence that a signal's repeating parts alone cannot give
_SLICES = (0.2, -0.25, 0.0)  # where in the band each search is made in turn, since one place may be in a fade


class Look(NamedTuple):
    """A moment at which one sensor heard a transmitter."""

    sensor: str
    cut: Cut


@dataclass(frozen=True)
class _Clock:
    """A sensor's clock against a common one, to within the time that a wave takes to cross the site."""

    group: int
    """Clocks have been matched with each other only within a group."""
    offset_s: float = 0.0
    rate: float = 0.0
    at_ns: int = 0

    def offset_at(self, time_ns: int) -> float:
        return self.offset_s + self.rate * (time_ns - self.at_ns) * 1e-9

    def moved(self, time_ns: int, by_s: float, by_rate: float, group: int) -> "_Clock":
        return _Clock(group, self.offset_at(time_ns) + by_s, self.rate + by_rate, time_ns)


class Aligner:
    """Keeps each sensor's clock matched to the others', by whatever they all hear."""

    def __init__(self, fetch: Fetch) -> None:
        self._fetch, self._groups, self._turns = fetch, count(), count()
        self._clocks: dict[str, _Clock] = {}
        self._runs: dict[str, int] = {}

    def guess(self, sensor: str, offset_s: float, time_ns: int, run: int = 0) -> None:
        """Say how far a sensor's clock may be ahead. It counts unless the clock has lately been matched in that run."""
        clock = self._clocks.get(sensor)
        if not clock or self._runs[sensor] != run or abs(time_ns - clock.at_ns) > _MATCHED_FOR_S * 1e9:
            self._clocks[sensor], self._runs[sensor] = _Clock(next(self._groups), offset_s), run

    def common_ns(self, sensor: str, own_ns: int) -> int:
        """Turn a time by a sensor's clock into the common time."""
        return own_ns - round(self._clocks[sensor].offset_at(own_ns) * 1e9)

    def cut_for(self, sensor: str, look: Look) -> Cut:
        """Give the look's moment by another sensor's clock."""
        return look.cut._replace(start_ns=look.cut.start_ns + round(self._apart(sensor, look)[0] * 1e9))

    def rate(self, sensor: str, other: str) -> float:
        """Give how much faster one's crystal runs than the other's, by carriers that may be Doppler shifted."""
        return self._clocks[sensor].rate - self._clocks[other].rate

    def are_matched(self, sensors: Collection[str]) -> bool:
        """Tell whether their clocks have been matched by anything."""
        return len({self._clocks[sensor].group for sensor in sensors}) == 1

    def _apart(self, sensor: str, look: Look) -> tuple[float, float]:
        """The lag and carrier offset that are expected. A fast crystal makes a carrier seem low."""
        time_ns = self.common_ns(look.sensor, look.cut.middle_ns)
        lag_s = self._clocks[sensor].offset_at(time_ns) - self._clocks[look.sensor].offset_at(time_ns)
        return lag_s, -self.rate(sensor, look.sensor) * look.cut.frequency_hz

    def _match(self, sensor: str, look: Look, peak: Peak) -> None:
        (lag_s, carrier_hz), time_ns = self._apart(sensor, look), self.common_ns(look.sensor, look.cut.middle_ns)
        own, group = self._clocks[sensor].group, self._clocks[look.sensor].group
        for name, clock in self._clocks.items():
            if name == look.sensor:
                self._clocks[name] = clock.moved(time_ns, 0, 0, group)
            elif name == sensor or (clock.group == own != group):
                by_rate = (carrier_hz - peak.carrier_hz) / look.cut.frequency_hz
                self._clocks[name] = clock.moved(time_ns, peak.lag_s - lag_s, by_rate, group)

    def measure(
        self, look: Look, sensors: Collection[str], may_search: Callable[[str], bool], crossing_s: float
    ) -> tuple[list[Arrivals], set[str]]:
        """Time what the sensors heard at a look, and name those that gave a snippet.

        `may_search` is asked before the costly search for a sensor whose snippet holds nothing of the look's.
        `crossing_s` is the time that a wave takes between the two sensors that are farthest apart.
        """
        snippets = dict(self._fetch({name: self.cut_for(name, look) for name in sensors}))
        if look.sensor not in snippets:
            return [], set()
        reach_s, doppler_hz = 2 * crossing_s + _ECHOES_S, _DOPPLER * look.cut.frequency_hz
        answered, slip_s = set(snippets), 0.0
        for name in [name for name in sensors if name != look.sensor]:
            (lag_s, carrier_hz), peak = self._apart(name, look), None
            if name in snippets:
                lags_s, carriers_hz = _round(lag_s, 1.5 * reach_s), _round(carrier_hz, doppler_hz)
                peak = find_peak(snippets[look.sensor], snippets[name], lags_s, carriers_hz, reach_s)
            is_sure = peak and (peak.coherence > _PLAIN or self.are_matched((name, look.sensor)))
            if not is_sure and name in snippets and may_search(name):
                found = self._search(name, look, reach_s)
                if found and (
                    not peak
                    or abs(found.lag_s - peak.lag_s) > reach_s
                    or abs(found.carrier_hz - carrier_hz) > doppler_hz
                ):
                    self._match(name, look, found)
                    del snippets[name]
                    snippets |= self._fetch({name: self.cut_for(name, look)})
                    continue
                is_sure = peak is not None
            if peak and is_sure:
                self._match(name, look, peak)
                slip_s = max(slip_s, abs(peak.lag_s - lag_s))
        matched = {name: one for name, one in snippets.items() if self.are_matched((name, look.sensor))}
        return find_arrivals(
            matched, {name: self._apart(name, look)[1] for name in matched}, reach_s + slip_s
        ), answered

    def _search(self, sensor: str, look: Look, reach_s: float) -> Peak | None:
        """Search a slice of the band, first where a clock usually is, and then ever wider."""
        whole, best, place = look.cut, None, _SLICES[next(self._turns) % len(_SLICES)]
        lag_s, carrier_hz = self._apart(sensor, look)
        for offset_s in (_USUAL_OFFSET_S + reach_s, LARGEST_OFFSET_S + reach_s):
            long_s = whole.duration_s + 2 * offset_s
            width_hz = max(_NARROWEST_SEARCH_HZ, _SEARCH_VALUES / whole.duration_s)
            width_hz = min(
                width_hz, whole.bandwidth_hz, _MOST_SEARCH_SAMPLES / long_s * whole.bandwidth_hz / whole.rate_hz
            )
            short = whole._replace(
                frequency_hz=whole.frequency_hz + place * (whole.bandwidth_hz - width_hz), bandwidth_hz=width_hz
            )
            long = short._replace(start_ns=whole.start_ns + round((lag_s - offset_s) * 1e9), duration_s=long_s)
            if len(pair := self._fetch({look.sensor: short, sensor: long})) < 2:
                return best
            # Once anything is found, the widest search need only check that it is no repeat of a better peak.
            is_check = best is not None
            for rate in (0.0,) if is_check else (_USUAL_RATE, _LARGEST_RATE):
                carriers_hz = _round(best.carrier_hz if best and is_check else carrier_hz, rate * whole.frequency_hz)
                peak = find_peak(pair[look.sensor], pair[sensor], _round(lag_s, offset_s), carriers_hz, reach_s)
                if peak and not peak.is_unique and peak.coherence > _PLAIN:
                    return None
                if peak and peak.is_unique and (not best or peak.coherence > best.coherence):
                    best = peak
                if best and best.coherence > _PLAIN:
                    return best
        return best


def _round(middle: float, reach: float) -> tuple[float, float]:
    return middle - reach, middle + reach
