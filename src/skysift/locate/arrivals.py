"""When one transmitter's signal first reached each sensor, from their snippets of the same moment.

The correlation of two sensors has a peak for every pair of their paths, so neither its first peak nor its tallest need
be the direct paths'. Instead, a few paths to each sensor are fitted to all the pairs at once. An echo at one sensor
shows in all of its pairs, and what remains may be a second transmitter.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
import scipy.fft

from skysift.core.arrays import Array, Doubles
from skysift.locate.snippets import OVERSAMPLING, Snippet, rotated, whitened

_FINE = 8  # points a sample, where peaks are sought
_PEAK_NATS = 20.0  # noise reaches it in about one look of 100,000
_SEEDS, _MOST_REFUSALS, _MOST_PATHS = 3, 4, 4  # these bound the work
_SHAPE_KNOTS = 13  # of the spectrum that is fitted to the transmitter
_SELF_NOISE = 2.0  # by which such sidelobes overstate the noise
_SPIKY = 0.5  # the RMS of a spectrum about that, from which it is fitted bin by bin: more than echoes give
_CLOSEST_PATHS = 0.62  # of the resolution; tuned: test_the_first_path_is_timed_and_not_the_loudest
_WEAKEST_PATH = 0.12  # of the loudest's amplitude; tuned: the same test
_WEAKEST_FIRST, _WEAKEST_CLOSE_FIRST, _CLOSE = 0.16, 0.45, 1.5  # likewise, and for one within so many resolutions
_SECOND_SOURCE_SHARE = 0.25
"""Of the first's power, at some sensor. A weaker one may be any bystander that no sensor could name."""
_LEAST_VOTE, _VOTE_SIGMAS = 0.5, 2.0  # of a path's gain, which each pair must show but for its noise
_SIDELOBES = 0.2  # of a peak's amplitude: what reference symbols and unfitted echoes leave beside it
_WHOLE_POWER = 1.2  # the most that two transmitters' shares of a sensor's power can seem to add up to
_PARTS = 6
_ECHO_SHARE = 0.25  # of the cross terms' power that a copy of the same signal would give
_UNRESOLVED = 0.035
"""The error that echoes too close to separate leave, in resolutions. Tuned: test_the_error_holds_the_truth."""
_CROWDED = 0.12  # and its growth with the amplitude of the paths that are near the first; tuned: the same test


class Arrival(NamedTuple):
    """The first path of one transmitter's signal to one sensor."""

    time_ns: int
    """By the sensor's own clock, for a moment that is the same at the transmitter."""
    rest_s: float
    """Less than a nanosecond."""
    error_s: float
    """One standard deviation."""
    share: float
    """Of the power in the band."""
    run: int = 0

    def after_s(self, other: "Arrival") -> float:
        """Give how much later it is than another."""
        return (self.time_ns - other.time_ns) * 1e-9 + self.rest_s - other.rest_s


Arrivals = dict[str, Arrival]


@dataclass
class _Pairs:
    """The cross-spectra of every two sensors, and the power of the noise in their correlations."""

    spectra: Array
    weights: Doubles
    """One over that power, and 0 for a sensor with itself."""

    def __post_init__(self) -> None:
        self.size = self.spectra.shape[-1]
        self.turns = -2j * np.pi * scipy.fft.fftfreq(self.size)

    def finely(self, spectra: Array) -> Array:
        """The inverse transform, at `_FINE` points a sample."""
        wide = np.zeros((*spectra.shape[:-1], _FINE * self.size), np.complex64)
        wide[..., : self.size // 2], wide[..., -self.size // 2 :] = np.split(spectra, 2, axis=-1)
        values: Array = scipy.fft.ifft(wide, overwrite_x=True) * _FINE
        return values


class _Source:
    """One transmitter's paths to some of the sensors. A pair's cross-spectrum is shape x response x conj(response)."""

    def __init__(self, pairs: _Pairs, delays: Mapping[int, float]) -> None:
        self.sensors, self._pairs = list(delays), pairs
        self._spectra = pairs.spectra[np.ix_(self.sensors, self.sensors)]
        self._weights = pairs.weights[np.ix_(self.sensors, self.sensors)]
        self.delays = [np.array([delay]) for delay in delays.values()]
        self.responses = np.exp(np.outer(list(delays.values()), pairs.turns))
        aligned = (self._spectra * self.responses.conj()[:, None] * self.responses).mean(axis=2)
        values, vectors = np.linalg.eigh(aligned)
        gains = vectors[:, -1] * math.sqrt(abs(values[-1]))
        self.gains, self.responses = [np.array([gain]) for gain in gains], self.responses * gains[:, None]
        knots = np.linspace(-0.5, 0.5, _SHAPE_KNOTS) / OVERSAMPLING
        self._knots = np.array([np.interp(scipy.fft.fftfreq(pairs.size), knots, row) for row in np.eye(len(knots))])
        self.shape: Doubles = np.ones(pairs.size)
        self._resolution = 1.0
        """In samples: one over the width of a flat spectrum that is as broad as the shape."""
        self._polish(2)

    @property
    def model(self) -> Array:
        product: Array = self.shape * self.responses[:, None] * self.responses.conj()
        return product

    def _witnessed(self, index: int) -> tuple[Array, Doubles]:
        """For each other sensor, the matched output for this one's response, and its weight, by frequency."""
        weights = self._weights[index][:, None] * self.shape / self._pairs.size
        return weights * self._spectra[index] * self.responses, weights * self.shape * np.abs(self.responses) ** 2

    def _polish(self, rounds: int) -> None:
        """Refit the shape, and each sensor's delays and gains, by Gauss-Newton steps."""
        for _ in range(rounds):
            products = self.responses[:, None] * self.responses.conj()
            fit = np.einsum("ij,ijf->f", self._weights, (self._spectra * products.conj()).real)
            weight = np.einsum("ij,ijf->f", self._weights, np.abs(products) ** 2)
            shape = self._knots.T @ (self._knots @ fit / (self._knots @ weight + 1e-30)).clip(0)
            # A spectrum of lines, as FM video's is, has sidelobes that would otherwise be fitted as echoes.
            detail = fit / (weight + 1e-30) - shape
            total, noise = float(weight @ detail**2), self._pairs.size**2 / _SELF_NOISE
            if total > 2 * noise + _SPIKY**2 * float(weight @ shape**2):
                shape = (shape + (1 - noise / total) * detail).clip(0)
            self.shape = shape / (shape.mean() + 1e-30)
            self._resolution = math.pi / math.sqrt(
                3 * float(np.mean(self.shape * np.abs(self._pairs.turns) ** 2)) + 1e-6
            )
            for index in range(len(self.sensors)):
                self._refit(index)

    def _refit(self, index: int) -> None:
        matched, weight = (values.sum(axis=0) for values in self._witnessed(index))
        delays, turns = self.delays[index], self._pairs.turns
        for is_last in (False, True):
            paths = np.exp(np.outer(delays, turns))
            gram = (paths.conj() * weight) @ paths.T
            gram += np.eye(len(delays)) * (1e-3 * gram[0, 0] + 1e-30)
            gains = np.linalg.solve(gram, paths.conj() @ matched)
            if not is_last:
                slopes = gains[:, None] * turns * paths
                shared = (paths.conj() * weight) @ slopes.T
                normal = ((slopes.conj() * weight) @ slopes.T - shared.conj().T @ np.linalg.solve(gram, shared)).real
                normal += np.diag(0.02 * normal.diagonal() + 1e-30)
                step = np.linalg.solve(normal, (slopes.conj() @ (matched - weight * (gains @ paths))).real)
                moved = delays + step.clip(-0.3, 0.3)
                delays = (
                    moved if np.diff(np.sort(moved)).min(initial=np.inf) > _CLOSEST_PATHS * self._resolution else delays
                )
        self.delays[index], self.gains[index], self.responses[index] = delays, gains, gains @ paths

    def _is_witnessed(self, index: int, delay: float, gain: complex = 0j) -> bool:
        """Whether every pair that could show a path does. Another transmitter's peak is in only one of them.

        `gain` is the path's, if it has been fitted already.
        """
        (matched, weight), path = self._witnessed(index), np.exp(delay * self._pairs.turns)
        votes, weights = (matched - weight * (self.responses[index] - gain * path)) @ path.conj(), weight.sum(axis=1)
        gain = votes.sum() / (weights.sum() + 1e-30)
        shortfalls = _LEAST_VOTE * abs(gain) * weights - (votes * np.exp(-1j * np.angle(gain))).real
        return bool((shortfalls <= _VOTE_SIGMAS * np.sqrt(weights / 2)).all())

    def doubted(self) -> int | None:
        """The sensor that hears it least, if that is too little, or one that only a single pair vouches for."""
        nats = [float(self._witnessed(at)[1].sum(axis=0) @ np.abs(self.responses[at]) ** 2) for at in self._indices]
        for index in np.argsort(nats).tolist():
            if nats[index] < _PEAK_NATS or not self._is_witnessed(index, self.delays[index][0], self.gains[index][0]):
                return self.sensors[int(index)]
        return None

    @property
    def _indices(self) -> range:
        return range(len(self.sensors))

    def add_echoes(self) -> None:
        """Add whichever path explains most, for as long as one is plain."""
        grid = scipy.fft.fftfreq(_FINE * self._pairs.size) * self._pairs.size
        refused: list[tuple[int, float]] = []
        while len(refused) < _MOST_REFUSALS:
            sums = [[values.sum(axis=0) for values in self._witnessed(index)] for index in self._indices]
            rest = np.array([one[0] - one[1] * self.responses[at] for at, one in enumerate(sums)])
            weights = np.array([weight.sum() for _, weight in sums])[:, None] + 1e-30
            nats = np.abs(self._pairs.finely(rest) * self._pairs.size) ** 2 / weights
            for index in self._indices:
                least = max(_PEAK_NATS, (_WEAKEST_PATH * np.abs(self.gains[index]).max()) ** 2 * weights[index, 0] / 2)
                taken = np.array([*self.delays[index], *(delay for at, delay in refused if at == index)])
                is_free = np.abs(grid - taken[:, None]).min(axis=0) > _CLOSEST_PATHS * self._resolution + 0.1
                nats[index] *= is_free & (nats[index] > least) & (len(self.delays[index]) < _MOST_PATHS)
            index, at = map(int, np.unravel_index(nats.argmax(), nats.shape))
            if not nats[index, at]:
                break
            if self._is_witnessed(index, grid[at]):
                self.delays[index] = np.append(self.delays[index], grid[at])
                self._refit(index)
                self._polish(1)
            else:
                refused.append((index, grid[at]))
        self._polish(3 if max(map(len, self.delays)) > 1 else 1)
        for index, (delays, gains) in enumerate(zip(self.delays, self.gains, strict=True)):
            stays = [self._is_witnessed(index, *path) for path in zip(delays, gains, strict=True)]
            self.delays[index] = delays[np.array(stays) | (np.abs(gains) == np.abs(gains).max())]
            self._refit(index)

    def powers(self) -> dict[int, float]:
        """Its share of each sensor's power."""
        return dict(zip(self.sensors, (self.shape * np.abs(self.responses) ** 2).mean(axis=1).tolist(), strict=True))

    def loudest(self) -> dict[int, tuple[float, float]]:
        """The delay and amplitude of its loudest path to each sensor."""
        picks = ((delays, np.abs(gains)) for delays, gains in zip(self.delays, self.gains, strict=True))
        return {at: (delays[size.argmax()], size.max()) for at, (delays, size) in zip(self.sensors, picks, strict=True)}

    def first_path(self, index: int, clutter: float) -> tuple[float, float] | None:
        """Its delay and standard deviation, in samples. Another transmitter may fake paths as loud as `clutter`."""
        order, blur = np.argsort(self.delays[index]), self._resolution
        delays, sizes = self.delays[index][order], np.abs(self.gains[index][order])
        sizes, weight = sizes / (loudest := sizes.max() + 1e-30), self._witnessed(index)[1].sum(axis=0)
        if loudest < clutter / 2:
            return None
        least = np.where(np.diff(delays, append=np.inf) < _CLOSE * blur, _WEAKEST_CLOSE_FIRST, _WEAKEST_FIRST)
        least = np.maximum(least * (1 + (clutter > 0) / 2), clutter / loudest)
        first = int(np.argmax((sizes >= least) | (sizes == sizes.max())))
        radians = np.abs(self._pairs.turns)
        noise = 1 / (2 * (sizes[first] * loudest) ** 2 * float(weight @ radians**2) + 1e-30)  # the Cramér-Rao bound
        crowding = sizes / sizes[first] / (1 + (np.abs(delays - delays[first]) / (_CLOSE * blur)) ** 4)
        echoes = blur * (_UNRESOLVED + _CROWDED * min(float(crowding.sum()) - 1 + clutter / loudest, 2))
        return float(delays[first]), math.sqrt(noise + echoes**2)


def _cross_spectra(signals: Array, reach: float) -> _Pairs:
    count, size = signals.shape[1], 1 << max(6, math.ceil(math.log2(2 * reach)))
    length = scipy.fft.next_fast_len(max(count + size, 4 * size))
    spectra = [one / np.float32(np.linalg.norm(one) / math.sqrt(length) + 1e-30) for one in whitened(signals, length)]
    crossed, weights = np.zeros((len(spectra), len(spectra), size), np.complex128), np.zeros((len(spectra),) * 2)
    for one, other in combinations(range(len(spectra)), 2):
        lags = scipy.fft.ifft(spectra[one] * spectra[other].conj())
        near = np.concatenate([lags[: size // 2], lags[-size // 2 :]])
        noise = max(float(np.median(np.abs(near) ** 2)) / math.log(2), 0.5 / count)
        crossed[one, other] = scipy.fft.fft(near)
        crossed[other, one], weights[one, other], weights[other, one] = crossed[one, other].conj(), 1 / noise, 1 / noise
    return _Pairs(crossed, weights)


def _best_delays(pairs: _Pairs) -> dict[int, float]:
    """A delay for each sensor, such that as many pairs as can have a peak. Each of the tallest peaks seeds a try."""
    nats = np.abs(pairs.finely(pairs.spectra)) ** 2 * pairs.weights[:, :, None]
    scores, left, length = np.log1p(nats / _PEAK_NATS), np.triu(nats.transpose(2, 0, 1)), nats.shape[-1]
    best: tuple[float, dict[int, int]] = 0.0, {}
    for _ in range(_SEEDS):
        lag, one, other = map(int, np.unravel_index(left.argmax(), left.shape))
        if left[lag, one, other] < _PEAK_NATS:
            break
        left[np.arange(lag - 2 * _FINE, lag + 2 * _FINE) % length, one, other] = 0
        total, found = float(scores[one, other, lag]), {one: lag, other: 0}
        while rest := [index for index in range(len(nats)) if index not in found]:
            sums = np.array([sum(np.roll(scores[new, old], at) for old, at in found.items()) for new in rest])
            row, at = map(int, np.unravel_index(sums.argmax(), sums.shape))
            total, found[rest[row]] = total + float(sums[row, at]), at
        best = max(best, (total, found), key=lambda one: one[0])
    return {index: ((at + length // 2) % length - length // 2) / _FINE for index, at in best[1].items()}


def _fitted(pairs: _Pairs) -> _Source | None:
    delays = _best_delays(pairs)
    while len(delays) > 1:
        if (doubted := (source := _Source(pairs, delays)).doubted()) is None:
            source.add_echoes()
            return source
        del delays[doubted]
    return None


def _without(whole: _Pairs, source: _Source) -> _Pairs:
    """What is left of the cross-spectra, in which the source's sidelobes count as noise."""
    spectra, weights = whole.spectra.copy(), whole.weights.copy()
    theirs, powers = np.ix_(source.sensors, source.sensors), np.array(list(source.powers().values()))
    spectra[theirs] -= source.model * (weights[theirs] > 0)[..., None]
    weights[theirs] /= 1 + weights[theirs] * np.outer(powers, powers) * _SIDELOBES**2 / _PEAK_NATS
    return _Pairs(spectra, weights)


def _is_another(second: _Source, first: _Source, parts: Iterable[_Pairs]) -> bool:
    """Whether it is loud somewhere, and no copy of the first: at no common delay do all the cross terms show.

    Those are measured on `parts` of the snippets, too short for an echo's Doppler shift to hide them.
    """
    theirs, own = first.powers(), second.powers()
    if len(own) < 3 or all(power < _SECOND_SOURCE_SHARE * theirs.get(at, 0) for at, power in own.items()):
        return False
    if any(power + theirs.get(at, 0) > _WHOLE_POWER for at, power in own.items()):
        return False
    late, early = second.loudest(), first.loudest()
    power = np.mean([np.abs(part.finely(part.spectra)) ** 2 for part in parts], axis=0)
    shares = [
        np.roll(power[one, other], -round(_FINE * (late[one][0] - early[other][0])))
        / (late[one][1] * early[other][1]) ** 2
        for one, other in permutations(range(len(power)), 2)
        if one in late and other in early
    ]
    return bool(np.quantile(shares, 0.15, axis=0).max() < _ECHO_SHARE)


def find_arrivals(snippets: Mapping[str, Snippet], carriers_hz: Mapping[str, float], reach_s: float) -> list[Arrivals]:
    """Time the plainest transmitter that two or more snippets hold, and then a second if there is one.

    The snippets are of one band and length, and begin within `reach_s` of the same moment of any transmitter.
    `carriers_hz` is how much too high each sensor hears it.
    """
    names = [name for name, snippet in snippets.items() if snippet.samples.any()]
    if len(names) < 2:
        return []
    rate_hz = snippets[names[0]].cut.rate_hz
    signals = np.array([rotated(snippets[name].samples, -carriers_hz[name] / rate_hz) for name in names])
    whole = _cross_spectra(signals, reach_s * rate_hz)
    parts = (_cross_spectra(part, reach_s * rate_hz) for part in np.array_split(signals, _PARTS, axis=1))
    if (first := _fitted(whole)) is None:
        return []
    sources = [first]
    if (second := _fitted(_without(whole, first))) and _is_another(second, first, parts):
        first = _fitted(_without(whole, second)) or first  # it was fitted with the second in the way
        sources = [first, _fitted(_without(whole, first)) or second]
    found = []
    for source in sources:
        arrivals, powers = {}, source.powers()
        for index, sensor in enumerate(source.sensors):
            clutter = math.sqrt(sum(one.powers().get(sensor, 0) for one in sources if one is not source))
            if path := source.first_path(index, _SIDELOBES * clutter):
                cut, run = snippets[names[sensor]].cut, snippets[names[sensor]].run
                whole_ns, rest_ns = divmod(path[0] / cut.rate_hz * 1e9, 1)
                time_ns = cut.middle_ns + int(whole_ns)
                arrivals[names[sensor]] = Arrival(time_ns, rest_ns * 1e-9, path[1] / cut.rate_hz, powers[sensor], run)
        found += [arrivals] * (len(arrivals) > 1)
    return found
