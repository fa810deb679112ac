"""One function over many items, in order, on the local cores or on a Dask cluster."""

import logging
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self, TypeVar

from skysift.core.errors import SkysiftError
from skysift.core.extras import require_extra

Item = TypeVar("Item")
Result = TypeVar("Result")

_AHEAD_PER_WORKER = 4  # bounds the results that wait for their turn
_CONNECT_S = 10
_FIRST_WORKER_S = 60
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Or loky takes 300 MB of caches for a leak, warns, and starts the worker again.
_WORKER_ENVIRONMENT = {**_ONE_THREAD, "LOKY_MAX_MEMORY_LEAK_SIZE": "2e9"}


@dataclass(frozen=True)
class Failure:
    """Stands in for the result of an item that could not be done."""

    message: str


def _attempt(function: Callable[[Item], Result], item: Item) -> Result | Failure:
    try:
        return function(item)
    except SkysiftError as error:
        return Failure(str(error))
    except (OSError, MemoryError) as error:
        return Failure(f"{item}: {getattr(error, 'strerror', None) or repr(error)}")


def _killer(item: object) -> Failure:
    return Failure(f"{item}: every process that took it died; check that there is enough memory")


def _same(value: Item) -> Item:
    return value


class Workers:
    """Processes on this machine, or the cluster of the Dask scheduler at an address. Use it in a `with`.

    `count` is the number of local processes, one a core by default. With 1, the work is done in this process.
    """

    def __init__(self, scheduler: str | None = None, count: int | None = None) -> None:
        if count is not None and count < 1:
            raise SkysiftError(f"{count} is not a number of workers; give 1 or more")
        self._scheduler, self._count = scheduler, count
        self._closing = ExitStack()
        self._client: Any = None
        self._pool: Any = None

    def __enter__(self) -> Self:
        if self._scheduler is not None:
            self._connect(self._scheduler)
        return self

    def __exit__(self, *error: object) -> None:
        self._close_pool()
        self._closing.close()

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result | Failure]:
        """Each item's result, in order. What a killed worker held is done again.

        Bad input gives a `Failure`, named by `str(item)`; any other exception is raised. The function and the
        items are pickled, and a cluster's workers must see files at the same absolute paths.
        """
        items = list(items)
        if self._client is not None:
            return self._map_on_cluster(function, items)
        if len(items) > 1 and self._count != 1:
            from loky import cpu_count

            if (count := self._count or cpu_count()) > 1:
                return self._map_locally(function, items, count)
        return (_attempt(function, item) for item in items)

    def _map_locally(
        self, function: Callable[[Item], Result], items: list[Item], count: int
    ) -> Iterator[Result | Failure]:
        waiting, running = deque(items), deque[tuple[Item, Future[Result | Failure]]]()
        while waiting or running:
            while waiting and len(running) < _AHEAD_PER_WORKER * count:
                item = waiting.popleft()
                running.append((item, self._submit(function, item, count)))
            item, future = running.popleft()
            if isinstance(future.exception(), BrokenExecutor):
                # One death breaks the whole pool. Alone in a new one, an item shows whether it was the cause.
                self._close_pool()
                waiting.extendleft(other for other, _ in reversed(running))
                running.clear()
                future = self._submit(function, item, count)
                if isinstance(future.exception(), BrokenExecutor):
                    self._close_pool()
                    yield _killer(item)
                    continue
            yield future.result()

    def _submit(self, function: Callable[[Item], Result], item: Item, count: int) -> Future[Result | Failure]:
        from loky import ProcessPoolExecutor

        self._pool = self._pool or ProcessPoolExecutor(count, env=_WORKER_ENVIRONMENT)
        future: Future[Result | Failure] = Future()
        try:
            future = self._pool.submit(_attempt, function, item)
        except BrokenExecutor as error:
            future.set_exception(error)
        return future

    def _close_pool(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = None

    def _connect(self, address: str) -> None:
        require_extra("train", "a cluster", "distributed")
        from distributed import Client

        # It logs a traceback for each try to reach a scheduler that has gone.
        log = logging.getLogger("distributed.client")
        self._closing.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL + 1)
        try:
            self._client = self._closing.enter_context(Client(address, timeout=_CONNECT_S, set_as_default=False))
        except (OSError, ValueError):
            self._closing.close()
            raise SkysiftError(
                f"no Dask scheduler answers at {address!r}; start `dask scheduler`, and give it like tcp://host:8786"
            ) from None
        try:
            self._client.wait_for_workers(1, timeout=_FIRST_WORKER_S)
        except TimeoutError:
            self._closing.close()
            raise SkysiftError(f"the cluster has no workers; start some with `dask worker {address}`") from None

    def _map_on_cluster(self, function: Callable[[Item], Result], items: list[Item]) -> Iterator[Result | Failure]:
        from distributed import KilledWorker

        futures = self._submit_to_cluster(function, items)
        for item in items:
            future = None
            try:
                result = (future := next(futures)).result()
            except KilledWorker:
                result = _killer(item)
            except Exception:  # a lost connection comes as any of several
                if (future and future.status == "error") or self._scheduler_answers():
                    raise
                raise SkysiftError(
                    f"the Dask scheduler at {self._scheduler!r} has gone; start it and run again"
                ) from None
            yield result

    def _scheduler_answers(self) -> bool:
        try:
            return self._client.status == "running" and self._client.nthreads() is not None
        except Exception:
            return False

    def _submit_to_cluster(self, function: Callable[[Item], Result], items: list[Item]) -> Iterator[Any]:
        client, waiting, running = self._client, iter(items), deque[Any]()
        # The function may carry much data. As a task it is sent once and, unlike scattered data, outlives any worker.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            held = client.submit(_same, function, pure=False)
        while True:
            ahead = _AHEAD_PER_WORKER * max(1, sum(client.nthreads().values()))
            for item in islice(waiting, max(0, ahead - len(running))):
                running.append(client.submit(_attempt, held, item, pure=False))
            yield running.popleft()
