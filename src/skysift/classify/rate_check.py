"""Whether signals that have no name would have one at another sample rate."""

import heapq
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from operator import attrgetter

from skysift.classify.channel_cache import ChannelCache
from skysift.classify.dispatcher import Dispatcher
from skysift.core.box_array import BoxArray
from skysift.core.bursts import Box, Burst
from skysift.links.link import Link
from skysift.measure.iq_buffer import IqBuffer

COMMON_RATES_HZ = tuple(
    rate * 1e6
    for rate in (
        *(2, 4, 5, 6, 8, 10, 12.5, 14, 15, 16, 20, 25, 30, 32, 40, 50, 56, 60, 80, 100, 120, 125, 200),
        *(1.92, 2.048, 2.4, 3.84, 7.68, 11.52, 15.36, 19.2, 23.04, 30.72, 46.08, 61.44, 122.88),
    )
)
_MOST_BURSTS, _MOST_CHUNKS = 4, 2
_LEAST_AREA, _LEAST_SNR_DB = 100, 3.0
_SAME_RATE = 1e-3


class RateCheck:
    """Tries the first strong bursts at every common rate, until one burst proves the rate that was given."""

    def __init__(self, links: Mapping[str, Link], dispatcher: Dispatcher, *, was_typed: bool) -> None:
        self._links, self._dispatcher = links, dispatcher
        # A slowed form of a link is exactly that link at a wrong rate, so it makes a typed rate doubtful.
        self._doubted = {"unknown", *(link.name for link in links.values() if link.slowed_form_of and was_typed)}
        self._chunks_left = _MOST_CHUNKS
        self._is_proven = False
        self._found: Counter[tuple[float, str]] = Counter()

    def consider(self, iq: IqBuffer, bursts: list[Burst]) -> None:
        if self._is_proven or not (self._chunks_left or self._found):
            return
        self._is_proven = any(self._proves_its_rate(one) and one.link not in self._doubted for one in bursts)
        if self._is_proven or not self._chunks_left:
            return
        strong = [
            one for one in bursts if one.area > _LEAST_AREA and (one.snr_db is None or one.snr_db > _LEAST_SNR_DB)
        ]
        largest = heapq.nlargest(_MOST_BURSTS, strong, key=attrgetter("area"))
        if largest and largest[0].link in self._doubted:
            for rate_hz in COMMON_RATES_HZ:
                if abs(rate_hz / iq.sample_rate_hz - 1) > _SAME_RATE:
                    self._found.update((rate_hz, link) for link in self._links_at(iq, largest, rate_hz))
            self._chunks_left = 0 if self._found else self._chunks_left - 1

    @property
    def hints(self) -> tuple[str, ...]:
        if self._is_proven or not self._found:
            return ()
        # A link at one rate is its slowed form at two others, which is the less likely.
        ranked = sorted(self._found, key=lambda key: (bool(self._links[key[1]].slowed_form_of), -self._found[key]))
        likely = ranked[:1] + [key for key in ranked if self._links[key[1]].slowed_form_of == ranked[0][1]][:1]
        choices = " or ".join(f"{self._links[link].title} at {rate_hz / 1e6:g} MS/s" for rate_hz, link in likely)
        return (f"Its strongest signals would be {choices}; if the rate is wrong, give --rate {ranked[0][0] / 1e6:g}M",)

    def _proves_its_rate(self, burst: Burst) -> bool:
        match = burst.match
        return bool(
            match and match.is_conclusive and match.bursts_needed == 1 and self._links[match.link].shows_sample_rate
        )

    def _links_at(self, iq: IqBuffer, bursts: list[Burst], rate_hz: float) -> list[str]:
        stretch = iq.sample_rate_hz / rate_hz
        boxes = BoxArray.of(
            Box(
                (one.start_s - iq.origin_s) * stretch,
                one.duration_s * stretch,
                one.offset_hz / stretch,
                one.bandwidth_hz / stretch,
                None,
                one.snr_db,
                one.crossed,
                one.continuous,
            )
            for one in bursts
        )
        other = replace(iq, sample_rate_hz=rate_hz, origin_s=0.0, spurs=(), center_hz=None)
        named = self._dispatcher.dispatch(other, boxes, ChannelCache()).bursts
        return [burst.link for burst in named if self._proves_its_rate(burst)]
