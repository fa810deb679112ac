"""Cuts each alert's evidence out of the ring."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from operator import attrgetter, truediv

import numpy as np

from skysift.core.arrays import Complex, Mask
from skysift.core.bursts import Burst
from skysift.core.clips import LONGEST_EXCERPT_S, LONGEST_MOMENT_S, MOST_CLIP_SAMPLES, Clip, Excerpt, kept_width_hz
from skysift.core.events import Clock
from skysift.core.units import decibels
from skysift.emitters.emitter import Emitter
from skysift.measure.iq_buffer import IqBuffer

_MOST_EXCERPTS = 64  # as many packets as the proof of a hopper looks at
_MOMENT_SAMPLES = MOST_CLIP_SAMPLES // 4
_CLEARER_DB = 3.0
_MARGIN_S, _BLUR_S = 30e-6, 10e-6
_LOWEST_RATE_HZ = 0.96e6  # its doublings are LTE's rates, which DJI's links use
_OVERSAMPLING = 1.15
_SKIRT = 0.15  # of the width that is kept: how far its filter reaches beyond it
_LEAST_KEPT = 0.5
_EVEN_OVER_S = 150e-6  # two symbols, since a reference symbol may be a chirp
_UNEVEN, _MORE_UNEVEN = 0.65, 0.15  # of the power; tuned: test_bystanders_are_left_out
_SLIVER = 0.25
_VALUES_A_LEVEL, _SURGE = 512, 1.7  # noise's level is then sure to 4%
_ONE_RUN_S = 0.3e-3


def _snr_db(burst: Burst) -> float:
    """A signal that fills the band shows no noise to compare it with."""
    return Excerpt.snr_db if burst.snr_db is None else burst.snr_db


def _is_named(burst: Burst) -> bool:
    return any(one.serial or one.registration or one.tag for one in burst.identities)


def _rate_for(burst: Burst) -> float:
    doublings = max(0, math.ceil(math.log2(_OVERSAMPLING * kept_width_hz(burst.bandwidth_hz) / _LOWEST_RATE_HZ)))
    return _LOWEST_RATE_HZ * 2.0**doublings


def _reach_into(other: Burst, burst: Burst) -> tuple[float, float]:
    """How much of the burst's band the other may cover, and its width. Its box may be only the end that stuck out."""
    width_hz = max(other.bandwidth_hz, (other.match and other.match.channel_hz) or 0)
    return min(other.shared_hz(burst) + width_hz - other.bandwidth_hz, burst.bandwidth_hz), width_hz


def _is_bystander(other: Burst, burst: Burst) -> bool:
    """Other traffic in its band that it does not drown, or a burst with no name too loud to be a piece of it."""
    beyond_hz = (0.5 + _SKIRT) * kept_width_hz(burst.bandwidth_hz) - burst.bandwidth_hz / 2
    if _reach_into(other, burst)[0] < -beyond_hz:
        return False
    return _snr_db(other) > _snr_db(burst) + (-_CLEARER_DB if other.match else _CLEARER_DB)


def _clear_of(bystanders: list[Burst], start_s: float, count: int, rate_hz: float) -> Mask:
    clear = np.ones(count, np.bool_)
    for other in bystanders:
        first, end = ((at_s - start_s) * rate_hz for at_s in (other.start_s - _BLUR_S, other.end_s + _BLUR_S))
        clear[max(0, math.floor(first)) : max(0, math.ceil(end))] = False
    return clear


def _without_surges(samples: Complex, bandwidth_hz: float, rate_hz: float) -> Complex:
    """A louder packet wholly inside a wide burst gets no box of its own, but it lifts the burst's steady power."""
    size = round(_VALUES_A_LEVEL * rate_hz / bandwidth_hz)
    levels = (np.abs(samples[: len(samples) // size * size]) ** 2).reshape(-1, size).mean(axis=1)
    if levels.any():
        is_surge = levels > _SURGE * np.median(levels[levels > 0])
        samples[: len(levels) * size][is_surge.repeat(size)] = 0
    return samples


def _without_narrow_packets(samples: Complex, burst: Burst, rate_hz: float) -> Complex:
    """OFDM fills its band evenly, so where a quarter of the band holds most of the power, that is a bystander's."""
    size = round(_EVEN_OVER_S * rate_hz)
    if burst.match and burst.match.numerology and (count := len(samples) // size):
        blocks = samples[: count * size].reshape(count, size)
        power = np.cumsum(np.abs(np.fft.fftshift(np.fft.fft(blocks), 1)) ** 2, axis=1)
        quarter = max(1, round(size * burst.bandwidth_hz / rate_hz / 4))
        shares = (power[:, quarter:] - power[:, :-quarter]).max(axis=1) / (power[:, -1] + 1e-30)
        if shares.any():  # multipath makes every block uneven alike
            blocks[shares > max(_UNEVEN, np.quantile(shares[shares > 0], 0.25) + _MORE_UNEVEN)] = 0
    return samples


def _excerpt(iq: IqBuffer, burst: Burst, others: Iterable[Burst], rate_hz: float, clock: Clock) -> Excerpt | None:
    """None if little of it is left once the bystanders are blanked."""
    start_s = burst.start_s - _MARGIN_S
    duration_s = min(burst.duration_s + 2 * _MARGIN_S, LONGEST_EXCERPT_S, _MOMENT_SAMPLES / 2 / rate_hz)
    count, end_s = max(1, round(duration_s * rate_hz)), start_s + duration_s
    bystanders = [one for one in others if one.end_s > start_s and one.start_s < end_s and _is_bystander(one, burst)]
    kept = _clear_of(bystanders, start_s, count, rate_hz)
    if burst.identities or kept.mean() < _LEAST_KEPT:
        # Nothing can be read from a sliver of a bystander's band, so that may stay where blanking would cost the burst.
        readable = [one for one in bystanders if truediv(*_reach_into(one, burst)) > _SLIVER]
        kept = _clear_of(readable, start_s, count, rate_hz)
    if kept.mean() < _LEAST_KEPT:
        return None
    widened = replace(burst, bandwidth_hz=kept_width_hz(burst.bandwidth_hz))
    samples = iq.baseband(widened, rate_hz, start_s, duration_s, keep_tones=True) * kept
    if not burst.identities:
        samples = _without_surges(_without_narrow_packets(samples, burst, rate_hz), burst.bandwidth_hz, rate_hz)
    if not (energy := np.vdot(samples, samples).real):
        return None
    samples *= np.float32(math.sqrt(np.count_nonzero(samples) / energy))
    where = burst.frequency_hz, burst.bandwidth_hz, start_s, clock.time_utc(start_s), burst.offset_hz
    return Excerpt(samples, burst.link, *where, _snr_db(burst), _is_named(burst))


def _sent_by(emitter: Emitter, bursts: list[Burst]) -> list[Burst]:
    """A link on one channel may come in more fragments than its emitter remembers."""
    remembered, match = set(emitter.recent), emitter.match
    reach_hz = match.channel_hz / 2 if match and match.channel_hz and match.kind != "ambient" else 0
    return [
        one
        for one in bursts
        if one in remembered
        or (
            one.link == emitter.link
            and abs(one.position_hz - emitter.position_hz) < reach_hz
            and not (emitter.scattered or one.identities)
        )
    ]


def _whole(pieces: list[Burst]) -> Burst:
    """The box round them all."""
    low_hz = min(one.offset_hz - one.bandwidth_hz / 2 for one in pieces)
    width_hz = max(one.offset_hz + one.bandwidth_hz / 2 for one in pieces) - low_hz
    duration_s = max(one.end_s for one in pieces) - pieces[0].start_s
    energy = sum(one.area * 10 ** (_snr_db(one) / 10) for one in pieces)
    snr_db = decibels(energy / max(width_hz * duration_s, sum(one.area for one in pieces)))
    return replace(
        pieces[0], duration_s=duration_s, offset_hz=low_hz + width_hz / 2, bandwidth_hz=width_hz, snr_db=snr_db
    )


def _joined(bursts: Collection[Burst]) -> list[Burst]:
    """In order, with each unbroken run on one channel as one burst. What gave an identity is whole already."""
    runs: list[list[Burst]] = []
    end_s = -math.inf
    for burst in sorted(bursts, key=attrgetter("start_s", "offset_hz")):
        may_join = bool(burst.match and burst.match.channel_hz and not burst.identities)
        if may_join and burst.start_s < end_s + _ONE_RUN_S and burst.link == runs[-1][0].link:
            runs[-1].append(burst)
        else:
            runs.append([burst])
        end_s = max(end_s, burst.end_s) if may_join else -math.inf
    return list(map(_whole, runs))


@dataclass
class _Evidence:
    """Of one alert."""

    growing: Clip | None = None
    clearest: tuple[bool, float] = (False, -math.inf)

    def is_news(self, burst: Burst) -> bool:
        return (_is_named(burst), _snr_db(burst) - _CLEARER_DB) > self.clearest

    def has_room_for(self, burst: Burst) -> bool:
        """A signal under the noise is proved only by adding up many samples, so it gets twice as many."""
        if not (clip := self.growing):
            return False
        samples = clip.airtime_s * max(clip.sample_rate_hz, _rate_for(burst))
        return (
            len(clip.excerpts) < _MOST_EXCERPTS
            and burst.start_s - clip.excerpts[0].start_s < LONGEST_MOMENT_S
            and samples < _MOMENT_SAMPLES * (2 if clip.excerpts[0].snr_db < 0 else 1)
        )


class Clipper:
    """Keeps an alert's first moment, and another whenever it is heard more clearly than before.

    A moment takes every burst in turn, and not the best ones, since some links are proved by their rhythm.
    """

    def __init__(self) -> None:
        self._evidence: dict[str, _Evidence] = {}
        self._earlier: list[Burst] = []

    def cut(
        self, iq: IqBuffer, bursts: list[Burst], alerting: Mapping[str, Collection[Emitter]], clock: Clock
    ) -> Iterator[Clip]:
        """Take a chunk's samples and bursts, and the emitters behind each alert that stands.

        Yields each moment that has grown, whole.
        """
        known, earlier, self._earlier = self._evidence, self._earlier, bursts
        self._evidence = {alert_id: known.get(alert_id) or _Evidence() for alert_id in alerting}
        held_from_s = iq.span_s[0]
        for alert_id, evidence in self._evidence.items():
            # The bursts that raised it may have begun in the chunk before.
            uncut = bursts if alert_id in known else [*bursts, *(one for one in earlier if one.start_s > held_from_s)]
            theirs = {burst for emitter in alerting[alert_id] for burst in _sent_by(emitter, earlier + bursts)}
            grown: dict[str, Clip] = {}
            for burst in _joined(theirs.intersection(uncut)):
                if not evidence.has_room_for(burst):
                    evidence.growing = None
                    if not evidence.is_news(burst):
                        continue
                others = (one for one in earlier + bursts if one not in theirs)
                clip = evidence.growing or Clip(alert_id, _LOWEST_RATE_HZ, ())
                clip = clip.at_rate(max(clip.sample_rate_hz, _rate_for(burst)))
                if excerpt := _excerpt(iq, burst, others, clip.sample_rate_hz, clock):
                    evidence.growing = grown[clip.moment] = replace(clip, excerpts=(*clip.excerpts, excerpt))
                    evidence.clearest = max(evidence.clearest, excerpt.clarity)
            yield from grown.values()
