"""Whether signals that have no name would have one at another sample rate."""

import heapq
from collections import Counter
from dataclasses import replace
from operator import attrgetter

from skysift.core.bursts import Burst
from skysift.links import LINKS, lora, name_bursts, wifi
from skysift.measure.air import Air

COMMON_RATES_HZ = tuple(
    rate * 1e6
    for rate in (
        *(2, 4, 5, 6, 8, 10, 12.5, 14, 15, 16, 20, 25, 30, 32, 40, 50, 56, 60, 80, 100, 120, 125, 200),
        *(1.92, 2.048, 2.4, 3.84, 7.68, 11.52, 15.36, 19.2, 23.04, 30.72, 46.08, 61.44, 122.88),
    )
)
_MOST_BURSTS, _MOST_CHUNKS = 4, 2
_LEAST_AREA, _LEAST_SNR_DB = 100, 3.0
_PROOF = 0.9


def _proves_its_rate(burst: Burst) -> bool:
    """LoRa does not: it has a chirp of nearly every slope."""
    return burst.match is not None and burst.match.confidence >= _PROOF and burst.link != lora.NAME


def _links_at(air: Air, bursts: list[Burst], rate_hz: float) -> list[str]:
    stretch = air.sample_rate_hz / rate_hz
    stretched = [
        Burst(
            (one.start_s - air.origin_s) * stretch,
            one.duration_s * stretch,
            one.offset_hz / stretch,
            one.bandwidth_hz / stretch,
            None,
            one.snr_db,
            one.crossed,
            one.continuous,
        )
        for one in bursts
    ]
    other = replace(air, sample_rate_hz=rate_hz, origin_s=0.0, spurs=(), memo={}, known=(), hurried=True)
    return [burst.link for burst in name_bursts(other, stretched) if _proves_its_rate(burst)]


class RateCheck:
    """Tries the first strong bursts at every common rate, until one burst proves the rate that was given."""

    def __init__(self, *, was_typed: bool) -> None:
        # Ordinary Wi-Fi at a quarter of its rate is exactly a drone's narrow channel, so a typed rate is doubted.
        self._doubted = {"unknown", wifi.NARROW} if was_typed else {"unknown"}
        self._chunks_left = _MOST_CHUNKS
        self._is_proven = False
        self._found: Counter[tuple[float, str]] = Counter()

    def consider(self, air: Air, bursts: list[Burst]) -> None:
        if self._is_proven or not (self._chunks_left or self._found):
            return
        self._is_proven = any(_proves_its_rate(one) and one.link not in self._doubted for one in bursts)
        if self._is_proven or not self._chunks_left:
            return
        strong = [
            one for one in bursts if one.area > _LEAST_AREA and (one.snr_db is None or one.snr_db > _LEAST_SNR_DB)
        ]
        largest = heapq.nlargest(_MOST_BURSTS, strong, key=attrgetter("area"))
        if largest and largest[0].link in self._doubted:
            for rate_hz in COMMON_RATES_HZ:
                if abs(rate_hz / air.sample_rate_hz - 1) > 1e-3:
                    self._found.update((rate_hz, link) for link in _links_at(air, largest, rate_hz))
            self._chunks_left = 0 if self._found else self._chunks_left - 1

    @property
    def hints(self) -> tuple[str, ...]:
        if self._is_proven or not self._found:
            return ()
        # What is Wi-Fi at one rate is narrow Wi-Fi at two others, which is the less likely.
        ranked = sorted(self._found, key=lambda key: (key[1] == wifi.NARROW, -self._found[key]))
        likely = ranked[:1] + [key for key in ranked if key[1] == wifi.NARROW and ranked[0][1] == wifi.WIFI][:1]
        choices = " or ".join(f"{LINKS[link].title} at {rate_hz / 1e6:g} MS/s" for rate_hz, link in likely)
        return (f"Its strongest signals would be {choices}; if the rate is wrong, give --rate {ranked[0][0] / 1e6:g}M",)
