"""Green means that it is listening: random faults of one source, on a fake clock."""

import math
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from airfield import burst, droneid
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from skysift.live.feeds.packets import PacketCounts, PacketWatchdog
from skysift.live.feeds.samples import RadioFeed
from skysift.live.radios.background import Background
from skysift.live.radios.reader import RadioReader
from skysift.live.radios.schedule import Schedule
from skysift.outputs.live_state import LiveState
from skysift.outputs.web import views
from skysift.pipeline.settings import Options
from skysift.site.site import Site
from skysift.sources.radios.radio import READ_TIMEOUT_S, LostError, Radio

RATE_HZ = 1000
NOISE = np.random.default_rng(0).normal(0, 8, (4 * RATE_HZ, 2)).astype(np.int8)


class ScriptedRadio(Radio):
    """It sends each of `batches` when it is due, and calls `look` every second of its own clock."""

    sample_rate_hz, stored_type = RATE_HZ, NOISE.dtype

    def __init__(self, kind, look):
        self.may_drop, self.reach = kind != "pipe", ((1e6, 6e9),) * (kind in ("radio", "sweep"))
        self.time_s, self.unplugged_until_s, self.tuning_s = 0.0, 0.0, 0.0
        self.batches, self.arrivals, self._look, self._look_s = [], [], look, 0.25

    def now_s(self):
        return self.time_s

    def wait(self, duration_s):
        until_s = self.time_s + duration_s
        while self._look_s <= until_s:
            self.time_s, self._look_s = self._look_s, self._look_s + 1
            self._look()
        self.time_s = until_s

    def open(self):
        if self.time_s < self.unplugged_until_s:
            raise LostError("it is unplugged")

    def close(self):
        pass

    def tune(self, center_hz):
        self.wait(self.tuning_s)
        if self.tuning_s:
            self.batches = [(due_s + self.tuning_s, duration_s) for due_s, duration_s in self.batches]

    def read(self):
        self.open()
        due_s, duration_s = self.batches[0] if self.batches else (self.time_s + 0.05, 0.05)
        self.wait(min(READ_TIMEOUT_S, max(0, due_s - self.time_s)))
        if self.time_s < due_s - 1e-9:
            return None
        del self.batches[:1]
        self.arrivals.append((self.time_s, duration_s))
        return NOISE[: round(duration_s * RATE_HZ)]


class Dwells(Schedule):
    """Two tunings in turn, as a sweep has."""

    def next(self, now_s):
        self.center_hz = 2.41e9 if self.center_hz != 2.41e9 else 2.43e9
        return self.center_hz, 100


class OneSource(RuleBasedStateMachine):
    @initialize(kind=st.sampled_from(["pipe", "zeromq", "radio", "sweep"]), first_s=st.sampled_from([0, 0.5, 1.9, 9]))
    def start(self, kind, first_s):
        self.kind, self.sound_since_s, self.moods, self.end_s, self.first_s = kind, first_s, [], 0.0, None
        self.radio = ScriptedRadio(kind, self.look)
        schedule = (Dwells if kind == "sweep" else Schedule)(2.44e9, RATE_HZ)
        stop = SimpleNamespace(is_set=lambda: False, wait=self.radio.wait)
        self.feed = RadioFeed(kind, RadioReader(self.radio, schedule, None, stop), Options("test"))
        self.steps, self.blocks = self.feed.sample_queue.fill(self.feed.reader), self.feed.sample_queue.blocks()
        self.live_state = LiveState(Site(), "test", False, print)
        self.radio.batches = [(first_s + 0.05, 0.05)]
        self.run()

    def look(self):
        """The promise, and its converse: a source that works is not called faulty."""
        self.live_state.add_health(health := self.feed.health())
        mood, now_s = views.banner(self.live_state, self.live_state.tracks())["mood"], self.radio.time_s
        self.moods.append(mood)
        lately_s = sum(duration_s for at_s, duration_s in self.radio.arrivals if at_s > now_s - 8)
        if mood == "calm":
            assert now_s - self.radio.arrivals[-1][0] <= 2.2
            assert lately_s >= min(8, now_s - self.radio.arrivals[0][0]) / 4
        if now_s - self.sound_since_s > 7:
            assert mood == "calm", health.detail

    def run(self):
        while self.radio.batches:
            next(self.steps)
            while self.feed.sample_queue.has(1):
                if block := next(self.blocks):
                    self.check_time(block)

    def check_time(self, block):
        """Time never runs back, and never falls far behind the clock, or a flight would seem to jump."""
        assert block.time_s >= self.end_s - 1e-9
        self.end_s = block.time_s + len(block.samples) / RATE_HZ
        self.first_s = self.radio.time_s - self.end_s if self.first_s is None else self.first_s
        assert self.radio.time_s - self.first_s - self.end_s < 2.2

    def send(self, duration_s, every_s, share=1.0):
        times_s = self.radio.time_s + every_s * np.arange(1, 1 + max(1, round(duration_s / every_s)))
        pieces = math.ceil(every_s * share / 0.05 - 1e-9)
        self.radio.batches = [(time_s, every_s * share / pieces) for time_s in times_s.tolist() for _ in range(pieces)]
        self.run()

    @rule(duration_s=st.sampled_from([0.3, 2, 12]), every_s=st.sampled_from([0.05, 0.2, 0.9, 1.8]))
    def works(self, duration_s, every_s):
        self.send(duration_s, every_s)

    @rule(every_s=st.sampled_from([0.1, 0.5, 1.6, 1.95, 4]), share=st.sampled_from([0.03, 0.3, 0.5, 0.6]))
    def trickles(self, every_s, share):
        """It is a fault within 8 s, and stays one, so that the alarm does not start again with each piece."""
        self.sound_since_s, looks = np.inf, len(self.moods)
        self.send(16, every_s, share)
        assert set(self.moods[looks + 8 :]) == {"deaf"}
        self.sound_since_s = self.radio.time_s

    @rule(duration_s=st.sampled_from([0.7, 1.9, 3.5, 28]))
    def stalls(self, duration_s):
        self.sound_since_s = np.inf
        self.send(duration_s, duration_s, 0.05 / duration_s)
        self.sound_since_s = self.radio.time_s

    @precondition(lambda self: self.radio.reach)
    @rule(duration_s=st.sampled_from([0.2, 20]))
    def is_unplugged(self, duration_s):
        self.radio.unplugged_until_s = self.radio.time_s + duration_s
        self.stalls(duration_s)

    @precondition(lambda self: self.kind == "sweep")
    @rule()
    def tunes_slowly(self):
        self.radio.tuning_s = 0.12
        self.send(8, 0.05)
        self.radio.tuning_s = 0


TestOneSource = OneSource.TestCase
TestOneSource.settings = settings(max_examples=60, stateful_step_count=8)


@pytest.mark.parametrize("kind", ["pipe", "radio"])
def test_samples_that_come_but_are_not_searched_are_a_fault(kind):
    radio = ScriptedRadio(kind, lambda: None)
    feed = RadioFeed(kind, RadioReader(radio, Schedule(2.44e9, RATE_HZ), None, threading.Event()), Options("test"))
    steps = feed.sample_queue.fill(feed.reader)
    while radio.time_s < 5 and (radio.may_drop or feed.sample_queue.waiting_s < 0.25):
        next(steps)
    radio.wait(5 - radio.time_s)
    assert (feed.health().state, "processor" in feed.health().detail) == ("stalled", True)


def missing(seconds):
    """For each second of bursts, whether the antenna is thought to be off."""
    background = Background()
    for bursts in seconds:
        background.add_bursts(bursts)
        background.add_time(1)
        yield bool(background.missing_s)


@given(
    levels_db=st.lists(st.floats(3, 50), min_size=1, max_size=4),
    chance=st.sampled_from([1, 0.7, 0.3]),
    loss_db=st.floats(28, 60),
    seed=st.integers(0, 1000),
)
def test_an_antenna_that_comes_off_is_noticed_each_time_and_fading_is_not(levels_db, chance, loss_db, seed):
    rng, pattern = np.random.default_rng(seed), [0] * 200 + [loss_db] * 150 + [0] * 30 + [loss_db] * 150

    def second(loss_db):
        heard = [level_db - loss_db + rng.uniform(-3, 3) for level_db in levels_db]
        bursts = [burst("wifi", 0, snr_db=db, offset_hz=20e6 * n) for n, db in enumerate(heard) if db > 0]
        return [burst("unknown", 0), *(one for one in bursts if rng.random() < chance)]  # the receiver's own spur

    told = list(missing(map(second, pattern)))
    assert (any(told[:200]), told[349], told[379], told[-1]) == (False, True, False, True)
    assert chance < 1 or told.index(True) == 209


def test_a_quiet_band_a_visitor_and_one_neighbour_leaving_are_no_fault():
    near, far = burst("wifi", 0, snr_db=45), burst("wifi", 0, snr_db=8, offset_hz=25e6)
    moved = burst("wifi", 0, snr_db=45, offset_hz=-25e6)
    for spells in (
        [[]],
        [[], [near], []],
        [[droneid(0), burst("ocusync", 0)], []],
        [[near, far], [far]],
        [[near], [moved]],
    ):
        assert not any(missing(bursts for bursts in spells for _ in range(100)))


@pytest.mark.parametrize(
    ("first", "then", "states"),
    [
        ((0, 0, 0), (0, 0, 0), {5: "starting", 70: "stalled"}),
        ((9, 0, 0), (9, 0, 0), {5: "silent"}),  # a card that is not in monitor mode
        ((9, 9, 9), (0, 0, 0), {25: "ok", 31: "silent", 90: "stalled"}),
        ((9, 9, 9), (9, 0, 0), {31: "silent"}),  # only noise that fails its checksum
        ((1, 1, 0), (0, 0, 0), {70: "ok", 90: "stalled"}),  # a drone that leaves
    ],
)
def test_a_card_is_green_only_while_it_gives_packets(first, then, states):
    watchdog, totals = PacketWatchdog(0), np.cumsum([first] * 20 + [then] * 80, axis=0).tolist()
    told = [watchdog.condition(PacketCounts(*counts), now_s)[0] for now_s, counts in enumerate(totals)]
    assert {now_s: told[now_s] for now_s in states} == states
