"""Tries what a watch depends on, before it is trusted: the site file, the radios and the outputs."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Unpack

from skysift.core.earth import Place, place_of
from skysift.core.errors import SkysiftError
from skysift.core.events import HealthEvent
from skysift.live.addresses import LiveSource, RadioOptions
from skysift.live.watch import watch
from skysift.live.wording import health_words
from skysift.outputs.records import RemoteHealth
from skysift.site.site import Site

_LISTENS_S = 4.6  # a sweep of the drone bands at 20 MS/s, and the health event after it
_LOSSY_S = 0.05 * _LISTENS_S  # one overflow at the start is usual


@dataclass(frozen=True)
class Checked:
    """The result of trying one thing."""

    subject: str
    ok: bool
    detail: str


class CheckOptions(RadioOptions, total=False):
    """The options of `check`, which mean what they do for `watch`."""

    sample_rate_hz: float | str | None
    center_hz: float | str | None
    format: str | None


def check(
    *sources: LiveSource,
    site: str | os.PathLike[str] | Site | None = None,
    sensor_id: str = "local",
    sensors: Sequence[str | tuple[float, float]] = (),
    report: str | os.PathLike[str] | None = None,
    **options: Unpack[CheckOptions],
) -> list[Checked]:
    """Read the site, listen to the sources for a few seconds, and send each output an alert marked as a test.

    It also says how well the sensors can locate: the site's own, those on a broker among the sources, and `sensors`,
    which are latitudes and longitudes. `report` is where to draw that, as an HTML page.
    """
    results, places = [], {f"{at + 1}": _place(one) for at, one in enumerate(sensors)}
    if isinstance(site, str | os.PathLike):
        from skysift.site.loading import load_site

        try:
            site = load_site(site)
        except SkysiftError as error:
            site = None
            results.append(Checked("site", False, str(error)))
    if site:
        from skysift.site.review import hopeless_permits

        results.append(Checked("site", True, site.contents))
        results += (Checked("site", False, why) for why in hopeless_permits(site, datetime.now(UTC)))
    if sources:
        results += _listen(sources, site, options, places)
    if site and site.sensor and len(places) == len(sensors):  # a merging station's own place is no sensor's
        places = {sensor_id: site.sensor} | {name: one for name, one in places.items() if one != site.sensor}
    if report and not places:
        raise SkysiftError("no sensor has a place to draw; give --sensor LAT,LON for each, or name their broker")
    if report or len(places) > 1:
        from skysift.outputs.report.error_map import ErrorMap

        error_map = ErrorMap(site or Site(), places)
        results.append(Checked("locating", True, ". ".join(error_map.sentences())))
        if report:
            error_map.write(report)
    if site:
        from skysift.live.test_alert import send_test_alert

        for name, problem in send_test_alert(site, sensor_id=sensor_id).items():
            results.append(Checked(name, problem is None, problem or "It accepted the test"))
    return results


def _place(given: str | tuple[float, float]) -> Place:
    with suppress(ValueError, TypeError):
        if place := place_of(*map(float, given.split(",") if isinstance(given, str) else given)):
            return place
    raise SkysiftError(f"{given!r} is not a sensor's place; give its latitude and longitude, like 51.47,-0.45")


def _listen(
    sources: tuple[LiveSource, ...], site: Site | None, options: CheckOptions, places: dict[str, Place]
) -> Iterator[Checked]:
    """The places of other sensors are added to `places`."""
    # As an exercise, it keeps and sends nothing, and leaves a running watch's state alone.
    antennas_only = Site(antennas=site.antennas) if site and site.antennas else None
    try:
        guard = watch(
            *sources, **options, site=antennas_only, duration_s=_LISTENS_S, page=False, exercise=True, every_health=True
        )
        latest = {(one.sensor_id, one.source): one for one in guard if isinstance(one, HealthEvent)}
    except SkysiftError as error:
        yield Checked("source", False, str(error))
        return
    for health in latest.values():
        if isinstance(health, RemoteHealth) and (place := place_of(health.latitude, health.longitude)):
            places[health.sensor_id] = place
        is_ok, words = health.state == "ok" and health.gap_s <= _LOSSY_S, [health_words(health), *health.warnings]
        yield Checked(health.source or health.sensor_id, is_ok, ". ".join(words))
    if not latest:
        yield Checked("source", False, "Nothing was heard from it")
