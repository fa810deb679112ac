"""`check`: try what a watch depends on, before trusting it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Unpack

from skysift.core.errors import SkysiftError
from skysift.core.events import HealthEvent
from skysift.live.addresses import LiveSource, RadioOptions
from skysift.live.watch import watch
from skysift.live.wording import health_words
from skysift.site.site import Site

_LISTENS_S = 3.6  # a sweep, and the time in which a stall shows


@dataclass(frozen=True)
class Checked:
    subject: str
    ok: bool
    detail: str


class CheckOptions(RadioOptions, total=False):
    sample_rate_hz: float | str | None
    center_hz: float | str | None
    format: str | None


def check(
    *sources: LiveSource,
    site: str | os.PathLike[str] | Site | None = None,
    sensor_id: str = "local",
    **options: Unpack[CheckOptions],
) -> list[Checked]:
    """Read the site, listen to the sources for a few seconds, and send each output an alert marked as a test."""
    results = []
    if isinstance(site, str | os.PathLike):
        from skysift.site.loading import load_site

        try:
            site = load_site(site)
        except SkysiftError as error:
            site = None
            results.append(Checked("site", False, str(error)))
    if site:
        results.append(Checked("site", True, site.contents))
    if sources:
        results += _listen(sources, options)
    if site:
        from skysift.live.test_alert import send_test_alert

        for name, problem in send_test_alert(site, sensor_id=sensor_id).items():
            results.append(Checked(name, problem is None, problem or "The test alert was sent"))
    return results


def _listen(sources: tuple[LiveSource, ...], options: CheckOptions) -> Iterator[Checked]:
    # As an exercise, it keeps and sends nothing, and leaves a running watch's state alone.
    try:
        guard = watch(*sources, **options, duration_s=_LISTENS_S, page=False, exercise=True, every_health=True)
        latest = {(one.sensor_id, one.source): one for one in guard if isinstance(one, HealthEvent)}
    except SkysiftError as error:
        yield Checked("source", False, str(error))
        return
    for health in latest.values():
        is_lossy = health.gap_s > 0.05 * _LISTENS_S  # one overflow at the start is usual
        yield Checked(health.source or health.sensor_id, health.state == "ok" and not is_lossy, health_words(health))
    if not latest:
        yield Checked("source", False, "Nothing was heard from it")
