"""Several sensors' tracks and alerts as one picture, with one aircraft for each identity."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, TypeAlias

from skysift.airspace.verdicts import locate
from skysift.core.earth import Fix, place_of
from skysift.core.events import SEVERITIES, AlertEvent, Clearing, SubjectEvent
from skysift.live.network.reports import RemoteState
from skysift.outputs.records import POSITION_FIELDS, LiveTrack, time_of
from skysift.site.site import Site, plain_id

_Key: TypeAlias = tuple[object, ...]
_PILOT_FIELDS = ("operator_latitude", "operator_longitude")
_RETURNS_WITHIN_S = 300.0


def _names(report: RemoteState[Any]) -> list[_Key]:
    """The strongest first. What has no identity cannot be known to be what another sensor hears, so it stays apart."""
    subject = report.subject
    texts = {name: getattr(subject, name) for name in ("serial", "tag", "registration")}
    texts["digest"] = report.registration_digest
    names = [(name, plain_id(name, text), subject.kind, subject.exercise) for name, text in texts.items() if text]
    if names and not getattr(subject, "part_of", None):
        return list(names)
    return [("track", subject.track if isinstance(subject, AlertEvent) else subject.id)]


@dataclass
class _Group:
    """All that is reported of one aircraft."""

    tracks: list[RemoteState[LiveTrack]] = field(default_factory=list)
    alerts: list[RemoteState[AlertEvent]] = field(default_factory=list)

    @property
    def reports(self) -> list[RemoteState[Any]]:
        return [*self.tracks, *self.alerts]


def _grouped(reports: Sequence[RemoteState[Any]]) -> dict[_Key, _Group]:
    """One sensor may have only an aircraft's weaker name. That joins it to the stronger, unless several share it."""
    named = [(report, _names(report)) for report in reports]
    stronger: dict[_Key, set[_Key]] = defaultdict(set)
    for _, names in named:
        for weaker, name in zip(names[1:], names, strict=False):
            stronger[weaker].add(name)
    groups: dict[_Key, _Group] = defaultdict(_Group)
    for report, (key, *_) in named:
        while len(stronger[key]) == 1:
            (key,) = stronger[key]
        (groups[key].alerts if isinstance(report.subject, AlertEvent) else groups[key].tracks).append(report)
    return groups


def _whereabouts(members: Iterable[SubjectEvent]) -> dict[str, Any]:
    """The last position and pilot that any of them has. A range from one sensor would mislead."""
    values: dict[str, Any] = {}
    for member in members:
        for group in (POSITION_FIELDS, _PILOT_FIELDS):
            if getattr(member, group[0]) is not None:
                values |= {name: getattr(member, name) for name in group}
    return values | {"range_m": None, "bearing_deg": None}


def _judged(alert: AlertEvent, track: LiveTrack | None, site: Site) -> AlertEvent:
    """This site's zones can make an alert worse. They do not touch one that is low for what it is, not for where."""
    place = place_of(alert.latitude, alert.longitude)
    if not place or alert.kind != "drone" or alert.reason == "identity pending":
        return alert
    motion = (track.speed_m_s, track.course_deg) if track else (None, None)
    here = locate(site, Fix(place, 0.0, alert.height_m, alert.altitude_m, alert.altitude_datum, *motion))
    if here.zone and (SEVERITIES.index(here.severity), True) > (alert.rank, alert.zone is not None):
        return replace(alert, severity=here.severity, proximity=here.proximity, zone=here.zone)
    return alert


def _news(alert: AlertEvent) -> tuple[object, ...]:
    return alert.severity, alert.reason, alert.proximity, alert.zone, alert.aircraft, alert.serial, alert.track


@dataclass
class _Standing:
    alert: AlertEvent
    member_ids: set[str]
    is_inherited: bool = False
    """The last run left it, and no sensor has yet said that it still stands."""


class Merger:
    """Give it all that stands, whenever that changes. A merged thing keeps the id of its first member for life."""

    def __init__(self, open_alerts: Iterable[AlertEvent]) -> None:
        self._tracks: dict[_Key, LiveTrack] = {}
        self._alerts = {_names(RemoteState(one))[0]: _Standing(one, {one.id}, is_inherited=True) for one in open_alerts}
        self._overruled: set[tuple[str, str, str]] = set()
        self._ended: dict[_Key, tuple[str, float]] = {}
        """The id of each alert that was lately cleared, and when."""

    def stop_waiting(self) -> None:
        """The sensors have had time to say which of the last run's alerts still stand."""
        for standing in self._alerts.values():
            standing.is_inherited = False

    def update(
        self,
        tracks: Iterable[RemoteState[LiveTrack]],
        alerts: Iterable[RemoteState[AlertEvent]],
        clearing: AlertEvent | None,
        *,
        site: Site,
        now_s: float,
    ) -> Iterator[LiveTrack | AlertEvent]:
        """`clearing` is the event that took an alert away, if one did."""
        reports: list[RemoteState[Any]] = [*tracks, *alerts]
        groups = _grouped(sorted(reports, key=lambda one: one.heard_s))
        self._drop_overruled(groups.values())
        self._ended = {key: ended for key, ended in self._ended.items() if now_s - ended[1] <= _RETURNS_WITHIN_S}
        yield from self._update_tracks(
            {key: [one.subject for one in its.tracks] for key, its in groups.items() if its.tracks}
        )
        yield from self._update_alerts({key: its for key, its in groups.items() if its.alerts}, clearing, site, now_s)

    def _drop_overruled(self, groups: Iterable[_Group]) -> None:
        """Once a working sensor hears the aircraft, what a dead one said of it no longer counts, then or later."""

        def mark(report: RemoteState[Any]) -> tuple[str, str, str]:
            return report.subject.event, report.subject.sensor_id, report.subject.id

        earlier, self._overruled = self._overruled, set()
        for group in groups:
            is_heard = not all(one.is_stale for one in group.reports)
            self._overruled |= {
                mark(one) for one in group.reports if one.is_stale and (is_heard or mark(one) in earlier)
            }
            group.tracks = [one for one in group.tracks if mark(one) not in self._overruled]
            group.alerts = [one for one in group.alerts if mark(one) not in self._overruled]

    def _update_tracks(self, groups: dict[_Key, list[LiveTrack]]) -> Iterator[LiveTrack]:
        earlier, self._tracks = self._tracks, {}
        ids = {key: earlier[key].id for key in groups if key in earlier}
        taken = set(ids.values())
        ids |= {key: _claim(members[0].id, taken) for key, members in groups.items() if key not in ids}
        merged_ids = {member.id: ids[key] for key, members in groups.items() for member in members}
        earlier_by_id = {track.id: track for track in earlier.values()}
        for key, members in groups.items():
            # Sensors may have different site files, and the stricter verdict wins.
            leader = max(reversed(members), key=lambda one: (one.verdict != "cooperative", one.latitude is not None))
            before = earlier_by_id.pop(ids[key], None)
            track = self._tracks[key] = replace(
                leader,
                **_whereabouts(members),
                id=ids[key],
                state="updated",
                part_of=merged_ids.get(leader.part_of or ""),
                seen_by=tuple(sorted({member.sensor_id for member in members})),
            )
            if track != before:
                yield track if before else replace(track, state="new")
        for track in earlier_by_id.values():
            yield replace(track, state="ended", merged_into=merged_ids.get(track.id), time_utc=datetime.now(UTC))

    def _update_alerts(
        self, groups: dict[_Key, _Group], clearing: AlertEvent | None, site: Site, now_s: float
    ) -> Iterator[AlertEvent]:
        taken = {standing.alert.id for standing in self._alerts.values()}
        gone = {key: self._alerts.pop(key) for key in list(self._alerts) if key not in groups}
        for key, group in groups.items():
            track, member_ids = self._tracks.get(key), {one.subject.id for one in group.alerts}
            members = [_judged(one.subject, track, site) for one in group.alerts]
            # An alert that gains an identity is still the same alert.
            renamed = next((old for old in gone if key not in self._alerts and gone[old].member_ids & member_ids), None)
            before = gone.pop(renamed) if renamed else self._alerts.get(key)
            leader = max(members, key=lambda one: (one.rank, one.latitude is not None, one.sensor_id))
            alert = replace(
                leader,
                **_whereabouts(members),
                id=before.alert.id if before else _claim(self._ended.pop(key, (leader.id,))[0], taken),
                state="updated" if before else "raised",
                time_utc=max(time_of(leader), time_of(track or leader)),  # it may have changed since the sensor's did
                track=track.id if track else before.alert.track if before else leader.track,
            )
            self._alerts[key] = _Standing(alert, member_ids)
            if before is None or before.is_inherited or _news(alert) != _news(before.alert):
                yield alert
        standing_ids = {one.subject.id for group in groups.values() for one in group.alerts}
        for key, old in gone.items():
            alert, is_merged = old.alert, bool(old.member_ids & standing_ids)
            if clearing and clearing.id in old.member_ids:
                yield replace(clearing, **_whereabouts([alert, clearing]), id=alert.id, track=alert.track)
            elif old.is_inherited and not is_merged:
                self._alerts[key] = old
                continue
            else:
                is_friend = key in self._tracks and self._tracks[key].verdict == "cooperative"
                why: Clearing = "merged" if is_merged else "now cooperative" if is_friend else "no longer heard"
                yield replace(alert, state="cleared", reason=why, detail=None, time_utc=datetime.now(UTC))
            self._ended[key] = alert.id, now_s


def _claim(wanted: str, taken: set[str]) -> str:
    """A group keeps its first member's id even if that member leaves it for another."""
    while wanted in taken:
        wanted += "+"
    taken.add(wanted)
    return wanted
