"""The one route from a box to a link's name.

Surveys see every box in their gates. What they leave is offered to the other tests, first on the channels that are
already proven, and then within a budget. Only a box that stays unknown is charged to the budget, and the channel that
was tried least recently goes first, so no stranger can starve a link.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from math import inf
from typing import NamedTuple

import numpy as np

from skysift.classify.cell_leakage import unless_leaked
from skysift.classify.channel_cache import ChannelCache, ChannelKey, ProvenChannel, channel_keys
from skysift.classify.naming import Naming
from skysift.core.arrays import Mask
from skysift.core.bands import DRONE_BANDS_HZ, touches
from skysift.core.box_array import BoxArray, Origin
from skysift.core.bursts import Burst
from skysift.links.link import Detection, Gate, Link, Rejection, Result, Stage, Survey, Test
from skysift.measure.iq_buffer import IqBuffer

BUDGET = 32
"""How many boxes of new channels may be tested in vain in one chunk. Each takes about half a millisecond."""
RETRY_COST = 8
"""What a box of a channel that lately failed counts for, so that four such boxes use the budget up."""
_SHORTEST_CUT_S = 0.1e-3  # no test can use less
_NO_GATE = "no link has bursts of this width and length"
_NOT_TRIED = "there was no time to try it, and others like it had just failed"


class Dispatched(NamedTuple):
    """A chunk's bursts, and what it adds to the channel cache."""

    bursts: list[Burst]
    doubtful: list[Burst]
    """Stretches of the noise floor, which may yet be no signal."""
    proven: list[ProvenChannel]
    tried: dict[ChannelKey, bool]


def _limits(gate: Gate) -> tuple[float, ...]:
    flags = (-1 if flag is None else not flag for flag in (gate.crossed, gate.continuous))  # the value that is refused
    return *gate.bandwidth_hz, *gate.duration_s, *flags, gate.also or Origin.FITTED


class Dispatcher:
    """Holds the links' tests and their gates. It keeps no state, so threads can share it."""

    def __init__(self, links: Iterable[Link]) -> None:
        self.link_of = {test: link for link in links for test in link.tests}
        self.surveys = [test for test in self.link_of if isinstance(test, Survey)]
        self.tests = sorted((test for test in self.link_of if isinstance(test, Test)), key=lambda test: test.stage)
        self.survey_gates, self.test_gates = _Gates(self.surveys), _Gates(self.tests)

    def dispatch(self, iq: IqBuffer, boxes: BoxArray, cache: ChannelCache) -> Dispatched:
        """Name the boxes of one chunk."""
        return _Dispatch(self, iq, boxes, cache).run() if len(boxes) else Dispatched([], [], [], {})


class _Gates:
    def __init__(self, tests: Sequence[Survey | Test]) -> None:
        self._limits = np.array([_limits(gate) for test in tests for gate in test.gates]).T[..., None]
        self._first_gates = np.cumsum([0, *(len(test.gates) for test in tests[:-1])])

    def admit(self, iq: IqBuffer, boxes: BoxArray) -> Mask:
        """Give a row for each test, and a column for each box."""
        if not len(self._limits):
            return np.zeros((0, len(boxes)), np.bool_)
        rows, (narrowest_hz, widest_hz, shortest_s, longest_s, crossed, continuous, also) = boxes.rows, self._limits
        admitted = (narrowest_hz < rows["bandwidth_hz"]) & (rows["bandwidth_hz"] < widest_hz)
        # A box that fills most of a short recording may be part of a burst of any length.
        shortest_s = np.minimum(shortest_s, max(_SHORTEST_CUT_S, (iq.valid[1] - iq.valid[0]) / iq.sample_rate_hz / 2))
        admitted &= (shortest_s < rows["duration_s"]) & (rows["duration_s"] < longest_s)
        admitted &= (crossed != rows["crossed"]) & (continuous != rows["continuous"])
        admitted &= (rows["origin"] <= Origin.DOUBTFUL) | (rows["origin"] == also)
        by_test: Mask = np.logical_or.reduceat(admitted, self._first_gates)
        return by_test


class _Dispatch:
    """The work on one chunk."""

    def __init__(self, dispatcher: Dispatcher, iq: IqBuffer, boxes: BoxArray, cache: ChannelCache) -> None:
        self._dispatcher, self._iq, self._cache = dispatcher, iq, cache
        self._naming = Naming(boxes, iq.sample_rate_hz)
        self._proven: list[ProvenChannel] = []
        self._tried: dict[ChannelKey, bool] = {}
        self._surveyed: list[tuple[Survey, list[int], Sequence[Result]]] = []
        self._rejections: dict[int, dict[str, Rejection]] = defaultdict(dict)
        self._gated: dict[int, list[Test]] = {}
        """The tests that each box waits for, until it has had its turn."""

    def run(self) -> Dispatched:
        naming, center_hz = self._naming, self._iq.center_hz or 0.0
        for channel in self._cache.proven:
            if _is_exclusive(channel) and abs(channel.box.position_hz - center_hz) <= self._iq.sample_rate_hz / 2:
                naming.fill_channel(channel.detection.match)
        self._survey()
        if naming.unnamed().any():
            naming.add_guesses()
            self._test()
        naming.merge_fragments()
        return Dispatched(*naming.bursts(self._why_unknown), self._proven, self._tried)

    def _survey(self) -> None:
        naming = self._naming
        for survey, admitted in zip(
            self._dispatcher.surveys, self._dispatcher.survey_gates.admit(self._iq, naming.boxes), strict=True
        ):
            if len(indices := np.flatnonzero(admitted & naming.unnamed())):
                results = survey.prove(self._iq, naming.boxes.select(indices))
                self._surveyed.append((survey, indices.tolist(), results))
                naming.name_all(indices.tolist(), results)

    def _test(self) -> None:
        naming, dispatcher = self._naming, self._dispatcher
        unnamed = naming.unnamed()
        boxes, indices = naming.boxes.select(unnamed), np.flatnonzero(unnamed).tolist()
        admitted = dispatcher.test_gates.admit(self._iq, boxes).T.tolist()
        for index, passes in zip(indices, admitted, strict=True):
            if tests := list(compress(dispatcher.tests, passes)):
                self._gated[index] = tests
        keys = dict(zip(indices, channel_keys(boxes).tolist(), strict=True))
        for index in self._gated:
            self._confirm(index, self._cache.proven)

        queue, budget = self._in_turn(keys), BUDGET
        while batch := dict(self._take(queue, budget)):
            proven_before = len(self._proven)
            for stage in Stage:
                self._offer([test for test in dispatcher.tests if test.stage == stage], batch)
                naming.merge_fragments()
            for index, cost in batch.items():
                del self._gated[index]
                self._tried[keys[index]] = self._tried.get(keys[index], False) or index in naming.detections
                budget -= cost * naming.is_unnamed(index)
            for index in self._gated if len(self._proven) > proven_before else ():
                self._confirm(index, self._proven[proven_before:])

    def _in_turn(self, keys: dict[int, ChannelKey]) -> Iterator[tuple[int, int]]:
        """Order the boxes, and give each its cost: every channel's largest first, then every channel's second."""
        boxes, now_s, turns = self._naming.boxes, self._iq.span_s[1], Counter[ChannelKey]()
        queue = []
        for negative_area, index in sorted((-boxes[index].area, index) for index in self._gated):
            failed_s = self._cache.last_failed_s(keys[index], now_s)
            # A stretch of the floor is offered only now and then, so it never waits.
            cost = 0 if self._naming.is_doubtful(index) else 1 if failed_s == -inf else RETRY_COST
            queue.append((cost, turns[keys[index]], failed_s, negative_area, index))
            turns[keys[index]] += 1
        queue.sort(key=lambda entry: (entry[0] > 0, *entry[1:]))
        return ((index, cost) for cost, *_, index in queue)

    def _take(self, queue: Iterator[tuple[int, int]], budget: int) -> Iterator[tuple[int, int]]:
        while budget > 0 and (entry := next(queue, None)):
            if self._naming.is_unnamed(entry[0]):
                budget -= entry[1]
                yield entry

    def _offer(self, tests: list[Test], batch: Iterable[int]) -> None:
        naming = self._naming
        for test in tests:
            boxes = {one: naming.boxes[one] for one in batch if test in self._gated[one] and naming.is_unnamed(one)}
            # What stands on the floor comes before the floor itself.
            for *_, index in sorted((naming.is_doubtful(one), -test.rank(box), one) for one, box in boxes.items()):
                self._confirm(index, (channel for channel in self._proven if channel.test is test))
                if naming.is_unnamed(index):
                    self._prove(test, index)

    def _prove(self, test: Test, index: int) -> None:
        box = self._naming.boxes[index]
        result = unless_leaked(self._iq, test.prove(self._iq, box))
        if isinstance(result, Rejection):
            self._rejections[index][self._dispatcher.link_of[test].name] = result
            return
        self._naming.name(index, result)
        channel = ProvenChannel(test, Detection(result.match, result.box or box, modulation=result.modulation))
        if result.match.is_conclusive and (test.confirm or _is_exclusive(channel)):
            self._proven.append(channel)

    def _confirm(self, index: int, channels: Iterable[ProvenChannel]) -> None:
        for channel in channels:
            test, proven = channel
            if test.confirm and test in self._gated[index] and self._naming.is_unnamed(index):
                box = self._naming.boxes[index]
                if channel.is_repeated_by(box):
                    self._naming.name(index, Detection(proven.match))
                elif channel.holds(box) and isinstance(result := test.confirm(self._iq, box, proven), Detection):
                    self._naming.name(index, result)

    def _why_unknown(self, index: int) -> str:
        if index in self._gated:
            return _NOT_TRIED
        surveyed = (
            (self._dispatcher.link_of[survey].name, results[indices.index(index)])
            for survey, indices, results in self._surveyed
            if index in indices
        )
        links_by_reason = defaultdict(list)
        for link, rejection in (dict(surveyed) | self._rejections[index]).items():
            assert isinstance(rejection, Rejection)
            links_by_reason[rejection.reason].append(link)
        return "; ".join(f"{', '.join(links)}: {reason}" for reason, links in links_by_reason.items()) or _NO_GATE


def _is_exclusive(channel: ProvenChannel) -> bool:
    """Whether it is licensed spectrum, where all that follows on the channel is the same traffic."""
    match, box = channel.detection.match, channel.box
    is_shared = touches(DRONE_BANDS_HZ, box.frequency_hz, box.bandwidth_hz)
    return match.fills_channel and match.kind == "ambient" and not is_shared
