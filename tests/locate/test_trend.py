import numpy as np
import pytest

from skysift.locate.trend import LevelTrend


def words(levels_db):
    trend, said = LevelTrend(), []
    for second, level_db in enumerate(levels_db):
        trend.add(second + 0.5, level_db)
        said.append(trend.word)
    return said


@pytest.mark.parametrize(
    ("speed_m_s", "from_m", "word"), [(-15, 700, "growing"), (15, 150, "fading"), (0, 500, "steady")]
)
def test_a_drone_that_nears_grows(speed_m_s, from_m, word):
    ranges_m = from_m + speed_m_s * np.arange(30)
    said = words(60 - 20 * np.log10(ranges_m) + np.random.default_rng(0).normal(0, 1, 30))
    assert said[:6] == [None] * 6
    assert said[-1] == word


@pytest.mark.parametrize("fading_db", [0.5, 2, 5])
def test_fading_alone_is_seldom_a_trend(fading_db):
    said = words(np.random.default_rng(1).normal(10, fading_db, 2000))
    assert said.count("steady") > 0.95 * len(said)
