"""Counting a radio's samples and finding its losses, on a fake clock."""

from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skysift.live.radios.timeline import Timeline

RATE_HZ, COUNT = 1e6, 8000


def stamps(indices, *, ns_a_sample=None, origin_ns=0, delays_s=0.0, ppm=0):
    """Stamp blocks that start at these samples. None can come before the one ahead of it."""
    radio = SimpleNamespace(sample_rate_hz=RATE_HZ, time_ns=None, arrival_s=1.0)
    timeline = Timeline(radio, longest_lag_s=1.0)
    arrivals_s = np.maximum.accumulate(100 + (np.array(indices) + COUNT) / RATE_HZ * (1 + ppm / 1e6) + delays_s)
    for index, arrival_s in zip(indices, arrivals_s.tolist(), strict=True):
        radio.time_ns = None if ns_a_sample is None else origin_ns + index * ns_a_sample
        yield timeline.stamp(COUNT, arrival_s), timeline.is_anchored


def with_losses(losses, block_count):
    return np.cumsum([losses.get(number, 0) + COUNT * (number > 0) for number in range(block_count)]).tolist()


@given(st.dictionaries(st.integers(1, 99), st.integers(1, 5_000_000), max_size=5), st.sampled_from([0, 17 * 10**17]))
def test_timestamps_measure_every_loss_to_the_sample(losses, origin_ns):
    indices = with_losses(losses, 100)
    told = [stamp for stamp, _ in stamps(indices, ns_a_sample=1000, origin_ns=origin_ns)]
    assert [(one.sample_index, one.run) for one in told] == [(index, 0) for index in indices]
    assert {number: round(one.lost_s * RATE_HZ) for number, one in enumerate(told) if one.lost_s} == losses


@given(st.sampled_from([0, 500, 2000]))
def test_timestamps_that_are_wrong_are_soon_ignored(ns_a_sample):
    told = [stamp for stamp, _ in stamps(with_losses({}, 600), ns_a_sample=ns_a_sample)]
    assert not any(one.lost_s for one in told[450:])


@given(st.integers(0, 99), st.integers(-150, 150), st.sampled_from([0, 12_000, 90_000, 2_000_000]))
def test_the_clock_tells_a_silent_loss_from_a_late_reader(seed, ppm, lost):
    rng = np.random.default_rng(seed)
    delays_s = rng.exponential(1e-3, 600) + 0.09 * (rng.random(600) < 0.02)
    told = [stamp for stamp, _ in stamps(with_losses({200: lost}, 600), delays_s=delays_s, ppm=ppm) if stamp.lost_s]
    assert len(told) == (lost > 0)
    assert all(-0.002 < one.lost_s - lost / RATE_HZ < 0.1 for one in told)


@given(st.floats(0, 1), st.sampled_from([0, 30_000, 2_000_000]))
def test_a_backlog_or_a_slow_link_never_makes_old_samples_look_fresh(backlog_s, ppm):
    indices = with_losses({}, 200)
    told = list(stamps(indices, delays_s=np.r_[backlog_s, np.zeros(199)], ppm=ppm))
    for index, (stamp, is_anchored) in zip(indices, told, strict=True):
        assert not is_anchored or stamp.taken_s < 100 + index / RATE_HZ * (1 + ppm / 1e6) + 0.002
    assert told[-1][1] == (ppm == 0)
