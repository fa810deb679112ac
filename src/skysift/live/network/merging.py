"""Several sensors' tracks and alerts as one picture, with a track for each identity or transmitter."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from math import inf
from typing import Any

from skysift.airspace.marks import Marks, clearing_of
from skysift.airspace.positions import fix_of
from skysift.airspace.zones import is_too_vague, locate
from skysift.core.earth import Bearing, Fix
from skysift.core.events import POSITION_FIELDS, SEVERITIES, AlertEvent, Clearing, SubjectEvent, TrackEvent
from skysift.live.network.channels import Channels, Group, Key, names
from skysift.live.network.reports import RemoteState
from skysift.live.network.transmitters import Measured, divided, loudest_first, named
from skysift.locate.locator import Located
from skysift.locate.transmitters import FRESH_S
from skysift.outputs.records import LiveTrack, time_of
from skysift.site.site import Site

_PLACES = (POSITION_FIELDS, ("operator_latitude", "operator_longitude"), ("home_latitude", "home_longitude"))
_FROM_ONE_SENSOR = dict.fromkeys(("range_m", "bearing_deg", "bearing_error_deg", "mirror_bearing_deg"))
_RETURNS_WITHIN_S = 300.0  # as at one sensor


def _whereabouts(members: Iterable[SubjectEvent]) -> dict[str, Any]:
    """The last position, pilot and take-off point that any of them has. A range from one sensor would mislead."""
    values: dict[str, Any] = {}
    for member in members:
        for group in _PLACES:
            if getattr(member, group[0]) is not None:
                values |= {name: getattr(member, name) for name in group}
    return values | _FROM_ONE_SENSOR


def bearing_of(report: RemoteState[Any]) -> Bearing | None:
    """Give the bearing that a sensor measured."""
    told = report.subject
    if told.latitude is not None or told.bearing_deg is None or report.is_stale:
        return None
    return Bearing(told.bearing_deg, report.heard_s, told.bearing_error_deg, told.mirror_bearing_deg)


def _judged(alert: AlertEvent, track: TrackEvent | None, site: Site) -> AlertEvent:
    """This site's zones can make an alert worse. They do not touch one that is low for what it is, not for where."""
    if not (fix := fix_of(alert)) or alert.kind != "drone" or alert.reason == "identity pending":
        return alert
    here = locate(site, fix._replace(speed_m_s=track.speed_m_s, course_deg=track.course_deg) if track else fix)
    if here.zone and (SEVERITIES.index(here.severity), True) > (alert.rank, alert.zone is not None):
        return replace(alert, severity=here.severity, proximity=here.proximity, zone=here.zone, zones=here.zones)
    return alert


def _news(alert: AlertEvent) -> tuple[object, ...]:
    fix = fix_of(alert)
    placed = alert.bearing_deg is None and fix is None, fix is None, fix and is_too_vague(fix)
    verdict = alert.severity, alert.reason, alert.proximity, alert.zone, alert.zones, alert.mark, alert.emergency
    return *verdict, *placed, alert.aircraft, alert.serial, alert.track


@dataclass
class _Standing:
    alert: AlertEvent
    member_ids: set[str]
    is_inherited: bool = False
    """The last run left it, and no sensor has yet said that it still stands."""


@dataclass(frozen=True)
class Subject:
    """One aircraft or channel, for whoever locates it."""

    group: Group
    track: TrackEvent | None
    """The merged one."""
    whole: TrackEvent | None
    """The aircraft that it is, or is a part of."""


class Merger:
    """Give it all that stands, whenever that changes. A merged thing keeps the id of its first member for life."""

    def __init__(self, open_alerts: Iterable[AlertEvent], marks: Marks | None = None) -> None:
        self._channels, self._marks = Channels(), marks or Marks()
        self._tracks: dict[Key, TrackEvent] = {}
        self._alerts = {names(RemoteState(one))[0]: _Standing(one, {one.id}, is_inherited=True) for one in open_alerts}
        self._overruled: set[tuple[str, str, str]] = set()
        self._ended: dict[Key, tuple[str, float]] = {}
        """The id of each alert that was lately cleared, and when."""
        self._measured: dict[Key, dict[int, Measured]] = {}
        self._unshared: dict[Key, list[Fix]] = {}
        """Each track's fixes since the last update, which also go to the aircraft that it is part of."""
        self._placed_by_part_s: dict[Key, float] = {}
        self.subjects: Mapping[Key, Subject] = {}
        """As of the last update. Any thread may read it."""
        self.merged_ids: dict[str, str] = {}
        """Of each sensor's track."""

    def stop_waiting(self) -> None:
        """Stop waiting for the sensors to say which of the last run's alerts still stand."""
        for standing in self._alerts.values():
            standing.is_inherited = False

    def add_located(self, key: Key, located: Sequence[Located]) -> None:
        """Take the transmitters that were found for one of `subjects`. The next update reports them."""
        if (earlier := self._measured.get(key)) is None:  # it has ended meanwhile
            return
        self._measured[key] = {one.number: earlier.get(one.number) or Measured() for one in located}
        for at, one in enumerate(located):
            measured = self._measured[key][one.number]
            measured.levels_db = one.levels_db if len(located) > 1 else None
            self._unshared.setdefault((*key, one.number) if at else key, []).extend(one.fixes)
            for fix in one.fixes if key[0] == "track" else ():
                measured.measurements.add_fix(fix)

    def update(
        self,
        tracks: Iterable[RemoteState[Any]],
        alerts: Iterable[RemoteState[AlertEvent]],
        clearings: Collection[AlertEvent],
        *,
        site: Site,
        now_s: float,
        now_utc: datetime | None = None,
    ) -> Iterator[TrackEvent | AlertEvent]:
        """Report what has changed. `clearings` are the events that have just taken alerts away."""
        now_utc, whole = now_utc or datetime.now(UTC), self._channels.grouped([*tracks, *alerts], now_s)
        self._drop_overruled(whole.values())
        self._ended = {key: ended for key, ended in self._ended.items() if now_s - ended[1] <= _RETURNS_WITHIN_S}
        self._measured = {key: self._measured.get(key) or {0: Measured()} for key in whole}
        groups, measured = self._transmitters(whole, site, now_s)
        merged = self._merged_tracks(groups, measured)
        self._join_parts(merged, groups, measured, now_s)
        friends = [
            self._claim_of(groups[key])
            for key, one in merged.items()
            if one.verdict == "cooperative" and one.kind == "drone" and not one.part_of
        ]
        judged = {
            key: self._judged(merged.get(key), groups[key], measured[key], site, now_s, friends) for key in groups
        }
        by_id = {track.id: track for track, _ in judged.values() if track}
        yield from self._update_tracks(judged, by_id, now_utc)
        alerting = {
            key: (alert, {one.subject.id for one in groups[key].alerts} or {alert.id})
            for key, (_, alert) in judged.items()
            if alert
        }
        yield from self._update_alerts(alerting, clearings, now_s, now_utc)
        self.subjects = {
            key: Subject(group, track := self._tracks.get(key), track and by_id.get(track.part_of or track.id))
            for key, group in whole.items()
        }

    def _transmitters(
        self, whole: dict[Key, Group], site: Site, now_s: float
    ) -> tuple[dict[Key, Group], dict[Key, Measured]]:
        groups, measured = dict[Key, Group](), dict[Key, Measured]()
        owners = {one.subject.id: group for group in whole.values() for one in group.tracks}
        for key, group in whole.items():
            own = self._measured[key]
            if key[0] == "track":
                wholes = (owners[one.subject.part_of] for one in group.tracks if one.subject.part_of in owners)
                claim = next(filter(None, map(self._claim_of, wholes)), None)
                parts = divided(key, group, own, claim and claim.place, site, now_s)
            else:
                parts = {key: group}
            groups |= parts
            by_key = {(*key, number) if at else key: one for at, (number, one) in enumerate(own.items())}
            measured |= {part: by_key.get(part) or Measured() for part in parts}
        return groups, measured

    @staticmethod
    def _claim_of(group: Group) -> Fix | None:
        return next(filter(None, (fix_of(one.subject, one.heard_s) for one in reversed(group.tracks))), None)

    def _drop_overruled(self, groups: Iterable[Group]) -> None:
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

    def _merged_tracks(self, groups: dict[Key, Group], measured: dict[Key, Measured]) -> dict[Key, TrackEvent]:
        """Each group's track, as its sensors judge it."""
        members = {key: [one.subject for one in group.tracks] for key, group in groups.items() if group.tracks}
        ids = {key: self._tracks[key].id for key in members if key in self._tracks}
        taken = set(ids.values())
        alerted = {one.alert.track for one in self._alerts.values()}  # an alert may come before its track
        firsts = {key: max(its, key=lambda one: one.id in alerted).id for key, its in members.items() if key not in ids}
        ids |= {key: _claim(first, taken) for key, first in firsts.items()}
        self.merged_ids = {member.id: ids[key] for key, its in members.items() for member in its}
        merged = {}
        for key, its in members.items():
            levels_db = loudest_first(
                (measured[key].levels_db or {}).items() or ((one.sensor_id, one.snr_db) for one in its)
            )
            # Sensors may have different site files, and the stricter verdict wins. Of equals, the loudest speaks.
            leader = max(reversed(its), key=lambda one: (*_strictness(one), (levels_db or {}).get(one.sensor_id, -1e3)))
            changes: dict[str, Any] = {"id": ids[key], "state": "updated", "levels_db": levels_db}
            if isinstance(leader, LiveTrack):
                changes["seen_by"] = tuple(sorted({member.sensor_id for member in its}))
            part_of = self.merged_ids.get(leader.part_of or "")
            merged[key] = replace(leader, **_whereabouts(its), **changes, part_of=part_of)
        return merged

    def _join_parts(
        self, merged: dict[Key, TrackEvent], groups: dict[Key, Group], measured: dict[Key, Measured], now_s: float
    ) -> None:
        """Give each aircraft its links' fixes, and the alerts of sensors that hear only those links."""
        keys, unshared, self._unshared = {track.id: key for key, track in merged.items()}, self._unshared, {}
        self._placed_by_part_s = {key: at_s for key, at_s in self._placed_by_part_s.items() if key in merged}
        placed_by: dict[Key, Key] = {}
        for key, track in merged.items():
            wholes = (keys.get(self.merged_ids.get(one.subject.part_of or "", "")) for one in groups[key].tracks)
            if (whole := next(filter(None, wholes), None) or _sender_of(key, merged, groups)) in (None, key):
                continue
            assert whole
            if groups[whole].alerts and (not track.part_of or groups[key].alerts):
                groups[whole].add(
                    replace(one, subject=replace(one.subject, **_identity(merged[whole])))
                    for one in groups[key].alerts
                    if track.kind == "drone"
                )
                groups[key].alerts = []
                merged[key] = track = replace(track, part_of=merged[whole].id)
            if (
                track.part_of
                and track.kind == "drone"
                and track.role != "identity"
                and placed_by.setdefault(whole, key) == key
            ):
                for fix in unshared.get(key, ()):
                    measured[whole].measurements.add_fix(fix, self._claim_of(groups[whole]))
                    if not is_too_vague(fix):
                        self._placed_by_part_s[whole] = now_s
        for key in (key for key in merged if key[0] != "track"):
            # Its link is heard far more often than its broadcasts, and a run of fixes must be of one transmitter.
            if now_s - self._placed_by_part_s.get(key, -inf) >= FRESH_S:
                for fix in unshared.get(key, ()):
                    measured[key].measurements.add_fix(fix, self._claim_of(groups[key]))

    def _judged(
        self,
        track: TrackEvent | None,
        group: Group,
        measured: Measured,
        site: Site,
        now_s: float,
        friends: list[Fix | None],
    ) -> tuple[TrackEvent | None, AlertEvent | None]:
        """A group's track and alert, with what has been measured and what people have marked."""
        alert, members = None, [_judged(one.subject, track, site) for one in group.alerts]
        if members:
            leader = max(
                members,
                key=lambda one: (one.rank, one.latitude is not None, one.reason != "no identity", one.sensor_id),
            )
            alert = replace(leader, **_whereabouts(members))
        if track is None or track.verdict is None:
            return track, alert
        measurements = measured.measurements
        for report in group.tracks:
            if not report.is_stale and (claim := fix_of(report.subject, report.heard_s)):
                measurements.add_claim(report.subject.sensor_id, claim)
        bearings = [(one.subject, bearing) for one in group.tracks if (bearing := bearing_of(one))]
        if bearings:
            sensor, bearing = min(bearings, key=lambda pair: (pair[1].mirror_deg is not None, pair[1].error_deg or 0))
            measurements.add_bearing(bearing)
            if not measurements.fix(now_s):  # the bearing is from the sensor that the track names
                track = replace(track, sensor_id=sensor.sensor_id, snr_db=sensor.snr_db)
        track, alert = measurements.applied(track, alert, site, now_s, friends)
        track, alert = self._marks.applied(track, alert, site)
        if alert:
            changes: dict[str, Any] = {
                "track": track.id,
                "levels_db": track.levels_db,
                "level_trend": track.level_trend,
            }
            changes["time_utc"] = max(time_of(alert), time_of(track))  # it may have changed since the sensor's did
            if alert.latitude is None and alert.bearing_deg is not None:
                changes["sensor_id"] = track.sensor_id
            alert = named(replace(alert, **changes))
        return track, alert

    def _update_tracks(
        self,
        judged: dict[Key, tuple[TrackEvent | None, AlertEvent | None]],
        by_id: dict[str, TrackEvent],
        now_utc: datetime,
    ) -> Iterator[TrackEvent]:
        earlier_by_id = {track.id: track for track in self._tracks.values()}
        self._tracks = {key: track for key, (track, _) in judged.items() if track}
        pilots = {
            one.part_of: fix
            for one in by_id.values()
            if one.kind == "controller" and (fix := fix_of(one)) and not is_too_vague(fix)
        }
        for key, track in self._tracks.items():
            if track.operator_latitude is None and (pilot := pilots.get(track.id)):
                track = self._tracks[key] = replace(
                    track, operator_latitude=pilot.place.latitude, operator_longitude=pilot.place.longitude
                )
            if track != (before := earlier_by_id.pop(track.id, None)):
                yield track if before else replace(track, state="new")
        for track in earlier_by_id.values():
            yield replace(track, state="ended", merged_into=self.merged_ids.get(track.id), time_utc=now_utc)

    def _update_alerts(
        self,
        alerting: dict[Key, tuple[AlertEvent, set[str]]],
        clearings: Collection[AlertEvent],
        now_s: float,
        now_utc: datetime,
    ) -> Iterator[AlertEvent]:
        taken = {standing.alert.id for standing in self._alerts.values()}
        gone = {key: self._alerts.pop(key) for key in list(self._alerts) if key not in alerting}
        for key, (alert, member_ids) in alerting.items():
            # An alert that gains an identity is still the same alert.
            renamed = next((old for old in gone if key not in self._alerts and gone[old].member_ids & member_ids), None)
            before = gone.pop(renamed) if renamed else self._alerts.get(key)
            alert = replace(
                alert,
                id=before.alert.id if before else _claim(self._ended.pop(key, (alert.id,))[0], taken),
                state="updated" if before else "raised",
                track=before.alert.track if before and key not in self._tracks else alert.track,
            )
            self._alerts[key] = _Standing(alert, member_ids)
            if before is None or before.is_inherited or _news(alert) != _news(before.alert):
                yield alert
        standing_ids = set[str]().union(*(member_ids for _, member_ids in alerting.values()))
        for key, old in gone.items():
            alert, is_merged, track = old.alert, bool(old.member_ids & standing_ids), self._tracks.get(key)
            if not is_merged and (clearing := next((one for one in clearings if one.id in old.member_ids), None)):
                yield replace(clearing, **_whereabouts([alert, clearing]), id=alert.id, track=alert.track)
            elif old.is_inherited and not is_merged:
                self._alerts[key] = old
                continue
            else:
                why: Clearing = "no longer heard"
                if is_merged or (track and track.part_of and track.verdict != "cooperative"):
                    why = "merged"
                elif track and (track.mark or track.verdict == "cooperative"):
                    why = clearing_of(track) or "now cooperative"
                yield replace(alert, state="cleared", reason=why, detail=None, time_utc=now_utc)
            self._ended[key] = alert.id, now_s


def _strictness(track: TrackEvent) -> tuple[bool, ...]:
    return track.verdict != "cooperative", bool(track.doubt or track.emergency), track.latitude is not None


def _identity(track: TrackEvent) -> dict[str, Any]:
    return {name: getattr(track, name) for name in ("serial", "registration", "tag", "model", "aircraft")}


def _sender_of(key: Key, merged: dict[Key, TrackEvent], groups: dict[Key, Group]) -> Key | None:
    """The alerting aircraft whose broadcasts these may be, if only sensors that cannot decode them report them."""
    track, sensors = merged[key], {one.subject.sensor_id for one in groups[key].tracks}
    for other, aircraft in (
        merged.items() if key[0] == "track" and track.role == "identity" and track.latitude is None else ()
    ):
        is_alike = other[0] != "track" and (aircraft.link, aircraft.exercise) == (track.link, track.exercise)
        if (
            is_alike
            and groups[other].alerts
            and sensors.isdisjoint(one.subject.sensor_id for one in groups[other].tracks)
        ):
            return other
    return None


def _claim(wanted: str, taken: set[str]) -> str:
    """A group keeps its first member's id even if that member leaves it for another."""
    while wanted in taken:
        wanted += "+"
    taken.add(wanted)
    return wanted
