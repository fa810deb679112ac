"""What `watch` can be asked, and what cannot go together."""

import os
from collections.abc import Callable, Sequence

from skysift.api import ScanOptions
from skysift.core.errors import SkysiftError
from skysift.live.addresses import RadioOptions, SourceAddress


class WatchOptions(ScanOptions, RadioOptions, total=False):
    """The keyword arguments of `watch`."""

    duration_s: float | str | None
    """Stop after this long."""
    real_time: bool
    """Replay a file at the speed of life."""
    state_folder: str | os.PathLike[str] | None
    page: str | bool | None
    """Where to serve the page, or False for nowhere. By default a live source serves it on loopback."""
    token: str | None
    exercise: bool
    """Mark a live source's events as an exercise, as the demo's and a replay's always are."""
    send: bool
    """Send an exercise's alerts to the site's outputs."""
    every_health: bool
    """Give a file's or a pipe's health every second, as a radio's is, and not only when something is wrong."""
    locate: bool
    """Have the demo show four sensors that locate a silent intruder."""
    on_notice: Callable[[str], None] | None
    """Called, from any thread, with a line on the site file, an output or the disk."""


def refuse_mixtures(addresses: Sequence[SourceAddress], options: WatchOptions) -> None:
    """Raise `SkysiftError` for sources and options that cannot go together."""
    kinds, names = {address.kind for address in addresses}, [address.name for address in addresses]
    if not addresses:
        raise SkysiftError("there is nothing to watch; name a source such as hackrf or demo")
    if len(addresses) > 1 and kinds & {"file", "sensors"}:
        raise SkysiftError("a file or a broker is watched alone; `skysift scan` takes several files")
    if "demo" in kinds and len(kinds) > 1:
        raise SkysiftError("the demo is an exercise, so it cannot share a watch with a real source")
    if options.get("locate") and kinds != {"demo"}:
        raise SkysiftError("--locate is for the demo; a watch of a broker or of an array locates without it")
    if len(set(names)) < len(names):
        raise SkysiftError("a source is named twice; tell two radios apart like hackrf,serial=1234")
    if kinds != {"file"} and (options.get("annotate") or options.get("report") or options.get("real_time")):
        raise SkysiftError("--annotate, --report and --real-time need a file; `skysift record` makes one")
    if options.get("start_time") and not (kinds <= {"file", "pipe", "zeromq"}):
        raise SkysiftError("a radio keeps the system's time; leave out --start-time")
