"""What every long run needs: workers, a cache to resume from, progress, and a list of what was left out."""

import hashlib
import os
import re
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import TypeAlias, TypedDict, TypeVar

import numpy as np
import platformdirs

from skysift.core.arrays import Array
from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.parallel import Failure, Workers
from skysift.core.units import count_of, parse_hz
from skysift.outputs.files import replacing
from skysift.training.data.examples import Example, Given, total_bytes
from skysift.training.data.finding import DataSet, find_data
from skysift.training.data.in_memory import Labelled, from_arrays

Item = TypeVar("Item")
Result = TypeVar("Result")
Arrays: TypeAlias = dict[str, Array]
DataPath: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = DataPath | Labelled
Labels: TypeAlias = Collection[object] | None

_LIGHT_BYTES = 400 << 20  # less is read before other processes could start


class JobOptions(TypedDict, total=False):
    """The keyword arguments that training and evaluation share."""

    sample_rate_hz: float | str | None
    """With the centre and format, for files that do not say."""
    center_hz: float | str | None
    format: str | None
    as_is: bool
    seed: int
    scheduler: str | None
    """The address of a Dask scheduler. Without it, the local cores do the work."""
    workers: int | None
    """The number of local processes."""
    cache: DataPath | None
    """The folder to resume from; by default `skysift` in the user's cache folder."""
    on_progress: Callable[[str, int, int], None] | None
    """Called with a stage's title, the steps done, and their number."""


@cache
def _code_digest() -> bytes:
    """Any change to skysift may change what it measures, so nothing cached outlives one."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


def _load(path: Path) -> Arrays | None:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            return dict(stored)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None


def _blaming(function: Callable[[Example], Arrays], example: Example) -> Arrays:
    try:
        return function(example)
    except (SkysiftError, OSError) as error:
        with blamed_on(None if str(error).startswith(f"{example}: ") else str(example)):
            raise


@dataclass
class Job:
    """One run of training or evaluation."""

    options: JobOptions
    workers: Workers
    skipped: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def seed(self) -> int:
        """Give the seed of all that is random in it."""
        return self.options.get("seed", 0)

    def find(self, data: Data, labels: Labels = None, groups: Labels = None) -> DataSet:
        """List the examples under a path, or make them of arrays."""
        rate, center = self.options.get("sample_rate_hz"), self.options.get("center_hz")
        rate_hz, center_hz = (None if hz is None else parse_hz(hz) for hz in (rate, center))
        given = Given(rate_hz, center_hz, self.options.get("format"), as_is=self.options.get("as_is", False))
        if not isinstance(data, str | os.PathLike):
            return from_arrays(data, labels, groups, given)
        if labels is not None or groups is not None:
            raise SkysiftError("files take their labels from their folders or annotations; leave out labels and groups")
        found = find_data(Path(data), given, self.skipped.append)
        if not found.examples and not found.spectra:
            raise self.refusal(f"{data}: no labelled recordings; give a folder that holds a folder for each label")
        return found

    def refusal(self, message: str) -> SkysiftError:
        """Make an error that names the first file that was left out, which is often the cause."""
        if not self.skipped:
            return SkysiftError(message)
        return SkysiftError(f"{message} ({count_of(len(self.skipped), 'file')} left out; {self.skipped[0]})")

    def map(
        self, title: str, function: Callable[[Item], Result], items: Sequence[Item], *, light: bool
    ) -> Iterator[Result | Failure]:
        """Apply a function to each item. Light work stays in this process, unless the user chose workers."""
        chosen = self.options.get("scheduler") or self.options.get("workers")
        workers = Workers(count=1) if light and not chosen else self.workers
        on_progress = self.options.get("on_progress") or (lambda *_: None)
        on_progress(title, 0, len(items))
        for done, result in enumerate(workers.map(function, items), 1):
            on_progress(title, done, len(items))
            yield result

    def resumable(
        self, title: str, function: Callable[[Item], Arrays], items: Sequence[Item], key: object, *, light: bool
    ) -> list[Arrays | Failure]:
        """Map, and cache each result under the `repr` of its item and of `key`, which stands for the function."""
        folder = Path(self.options.get("cache") or platformdirs.user_cache_path("skysift"))
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        texts = (re.sub(r" at 0x[0-9a-fA-F]+>", ">", ascii((key, item))) for item in items)
        paths = [folder / f"{hashlib.sha256(_code_digest() + text.encode()).hexdigest()[:32]}.npz" for text in texts]
        results: dict[int, Arrays | Failure] = {n: kept for n, path in enumerate(paths) if (kept := _load(path))}
        missing = [n for n in range(len(items)) if n not in results]
        for n, result in zip(missing, self.map(title, function, [items[n] for n in missing], light=light), strict=True):
            results[n] = result
            if not isinstance(result, Failure):
                self._keep(paths[n], result)
        return [results[n] for n in range(len(items))]

    def read(
        self,
        function: "partial[Arrays]",
        examples: Sequence[Example],
        title: str = "Reading recordings",
        *,
        light: bool = True,
    ) -> list[tuple[Example, Arrays]]:
        """Give the examples that could be read, each with its result. The others are listed as skipped."""
        light = light and total_bytes(examples) < _LIGHT_BYTES
        results = self.resumable(title, partial(_blaming, function), examples, function, light=light)
        self.skipped += [result.message for result in results if isinstance(result, Failure)]
        read = [(one, result) for one, result in zip(examples, results, strict=True) if not isinstance(result, Failure)]
        if not read:
            raise SkysiftError(self.skipped[-len(examples)])
        return read

    def _keep(self, path: Path, arrays: Mapping[str, Array]) -> None:
        try:
            with replacing(path) as file:
                np.savez(file, **arrays)  # type: ignore[arg-type]
        except SkysiftError:
            note = f"{path.parent} cannot be written, so this run cannot be resumed; use --cache"
            if note not in self.notes:
                self.notes.append(note)


def must_succeed(result: Result | Failure) -> Result:
    """Raise a worker's failure here."""
    if isinstance(result, Failure):
        raise SkysiftError(result.message)
    return result


@contextmanager
def start_job(options: JobOptions) -> Iterator[Job]:
    """Check the options, and hold the workers for as long as the job lasts."""
    if unknown := options.keys() - JobOptions.__optional_keys__:
        raise TypeError(f"unexpected option {min(unknown)!r}; use {', '.join(JobOptions.__annotations__)}")
    if not 0 <= options.get("seed", 0) < 2**31:
        raise SkysiftError(f"the seed must be from 0 to {2**31 - 1}")
    with Workers(options.get("scheduler"), options.get("workers")) as workers:
        yield Job(options, workers)
