"""Scanning many files, on the local cores or a Dask cluster."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Unpack

from skysift.api import ScanOptions, ScanResult, scan
from skysift.core.errors import SkysiftError
from skysift.core.parallel import Failure, Workers
from skysift.sources.formats.sigmf import DATA_SUFFIX, META_SUFFIX

_WORTH_PROCESSES_BYTES = 400_000_000  # a process takes as long to start as this takes to scan
_FILE_COST_BYTES = 1_000_000  # and each file, however short, as long as this


def worth_sharing_out(paths: list[Path]) -> bool:
    """Tell whether several processes would scan these files sooner than one."""
    samples = (path.with_suffix(DATA_SUFFIX) if path.suffix == META_SUFFIX else path for path in paths)
    work_bytes = sum(path.stat().st_size + _FILE_COST_BYTES for path in samples if path.is_file())
    return len(paths) > 1 and work_bytes > _WORTH_PROCESSES_BYTES


def scan_many(
    paths: Iterable[str | os.PathLike[str]],
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    **options: Unpack[ScanOptions],
) -> Iterator[ScanResult | SkysiftError]:
    """Scan many files, and yield each one's result or error, in order. A cluster must see them at the same paths.

    >>> import skysift
    >>> path = skysift.write_scene(skysift.Scene([], 20e6, 0.01), "noise")
    >>> list(skysift.scan_many([path, "absent.cf32"]))
    [<ScanResult: No drone...>, SkysiftError('absent.cf32: No such file...')]
    """
    if options.get("report") or options.get("on_progress"):
        raise SkysiftError("a report is drawn in one process; leave out --scheduler and --workers")
    files = [Path(path).absolute() if scheduler else Path(path) for path in paths]
    with Workers(scheduler, workers if workers is not None or worth_sharing_out(files) else 1) as pool:
        for result in pool.map(partial(scan, **options), files):
            yield SkysiftError(result.message) if isinstance(result, Failure) else result
