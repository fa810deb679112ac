"""Divides a channel's reports among its transmitters, and keeps what has been measured of each."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from skysift.airspace.judgement import rejudged, unidentified
from skysift.airspace.measured import Measurements
from skysift.core.earth import Place
from skysift.core.events import AlertEvent
from skysift.live.network.channels import Group, Key, track_id
from skysift.live.network.reports import RemoteState
from skysift.site.site import Site

_CLAIMS = dict.fromkeys(
    ("serial", "registration", "tag", "model", "aircraft", "operator_id", "operator_latitude", "operator_longitude")
)


@dataclass
class Measured:
    """What the sensors together know of one merged track."""

    measurements: Measurements = field(default_factory=Measurements)
    levels_db: Mapping[str, float | None] | None = None
    """Where it shares its channel: the sensors that hear it, and how loudly."""


def _copy(report: RemoteState[Any], number: int) -> RemoteState[Any]:
    """A sensor that has one track for two transmitters speaks for the second under other ids."""
    subject = report.subject
    ids = {name: f"{getattr(subject, name)}.{abs(number) + 1}" for name in ("id", "track") if hasattr(subject, name)}
    return replace(report, subject=replace(subject, **ids))


def divided(
    key: Key, group: Group, measured: Mapping[int, Measured], claimed: Place | None, site: Site, now_s: float
) -> dict[Key, Group]:
    """Make a group for each transmitter: those that were located, and as many as any one sensor has tracks.

    `claimed` is the position of the aircraft that the sensors take this link for a part of.
    """
    by_sensor: dict[str, dict[str, list[RemoteState[Any]]]] = defaultdict(lambda: defaultdict(list))
    for report in sorted(group.reports, key=lambda one: getattr(one.subject, "start_s", float("inf"))):
        by_sensor[report.subject.sensor_id][track_id(report.subject)].append(report)
    numbers = list(measured) or [0]
    groups: dict[int, Group] = defaultdict(Group)
    for sensor, tracks in by_sensor.items():
        own = [one for one in numbers if len(numbers) == 1 or sensor in (measured[one].levels_db or ())] or numbers[:1]
        for at, reports in enumerate(tracks.values()):
            groups[own[at] if at < len(own) else max(numbers) + at + 1].add(reports)
        for number in own[len(tracks) :]:
            groups[number].add(_copy(report, number) for report in next(iter(tracks.values())))
    if len(numbers) > 1:
        for number in set(groups) & set(numbers) - {_nearest(measured, claimed, now_s)}:
            groups[number] = _on_its_own(groups[number], site)
    return {key if number == numbers[0] else (*key, number): one for number, one in groups.items()}


def _nearest(measured: Mapping[int, Measured], claimed: Place | None, now_s: float) -> int:
    def distance_m(number: int) -> float:
        fix = measured[number].measurements.fix(now_s)
        return claimed.distance_m(fix.place) if claimed and fix else float("inf")

    return min(measured, key=distance_m)


def _on_its_own(group: Group, site: Site) -> Group:
    """An aircraft accounts for one transmitter on a channel, and so does a mark. Any other alerts for itself."""
    alerts = {one.subject.track: one for one in group.alerts}
    made = Group()
    for report in group.tracks:
        alert = alerts.pop(report.subject.id, None)
        if report.subject.part_of or report.subject.verdict == "cooperative":
            alone = replace(report.subject, part_of=None, **_CLAIMS)  # type: ignore[arg-type]
            track, new = rejudged(alone, None, unidentified(site, "A second transmitter shares its channel"))
            assert new
            made.add(replace(report, subject=one) for one in (track, named(new)))  # type: ignore[arg-type]
        else:
            made.add(filter(None, (report, alert)))
    made.add(alerts.values())
    return made


def named(alert: AlertEvent) -> AlertEvent:
    """Give an alert that no sensor raised an id, after its track's."""
    sensor, slash, track = alert.track.rpartition("/")
    return alert if alert.id else replace(alert, id=f"{sensor}{slash}A-{track}")


def loudest_first(levels_db: Iterable[tuple[str, float | None]]) -> dict[str, float] | None:
    """Give the levels that are known, by sensor."""
    known = sorted(((name, round(db, 1)) for name, db in levels_db if db is not None), key=lambda pair: -pair[1])
    return dict(sorted(dict(reversed(known)).items(), key=lambda pair: -pair[1])) or None
