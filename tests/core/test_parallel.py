import os
import signal
import time

import pytest
from distributed import LocalCluster

from skysift import SkysiftError
from skysift.core.parallel import Failure, Workers

LOOPBACK = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def test_results_keep_their_order_and_bad_input_loses_only_itself(tmp_path):
    def work(item):
        time.sleep(0.01 * (item % 3))
        if item == 4:
            raise SkysiftError("4 is bad")
        return (tmp_path / "missing").read_text() if item == 7 else item**2

    expected = [item**2 for item in range(12)]
    expected[4], expected[7] = Failure("4 is bad"), Failure("7: No such file or directory")
    for count in (1, 2):
        with Workers(count=count) as workers:
            assert list(workers.map(work, range(12))) == expected


def test_a_killed_process_is_replaced_and_an_item_that_always_kills_is_reported(tmp_path):
    def work(item):
        if item == 9 or (item == 2 and not (tmp_path / "died").exists()):
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return -item

    with Workers(count=2) as workers:
        results = list(workers.map(work, range(12)))
    assert results.pop(9).message.startswith("9: every process that took it died")
    assert results == [-item for item in range(12) if item != 9]


def test_a_bug_is_raised_and_not_reported_as_bad_input():
    with pytest.raises(ZeroDivisionError), Workers(count=2) as workers:
        list(workers.map(lambda item: 1 / item, [1, 0]))


def test_a_scheduler_that_dies_is_one_error(monkeypatch):
    monkeypatch.setattr("skysift.core.parallel._CONNECT_S", 3)
    cluster = LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **LOOPBACK)
    with cluster, pytest.raises(SkysiftError, match="has gone"), Workers(cluster.scheduler_address) as workers:
        with pytest.raises(ZeroDivisionError):
            list(workers.map(lambda item: 1 / item, [0]))
        for _ in workers.map(time.sleep, [0.01] * 100):
            cluster.close()


def test_an_address_that_is_none_is_refused():
    with pytest.raises(SkysiftError, match="no Dask scheduler answers"), Workers("nonsense://127.0.0.1"):
        pass
