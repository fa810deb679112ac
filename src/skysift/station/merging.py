"""Several sensors' tracks and alerts as one picture, with one aircraft for each identity."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, TypeAlias

from skysift.airspace.site import plain_id
from skysift.core.events import AlertEvent, Clearing, SubjectEvent
from skysift.outputs.records import POSITION_FIELDS, LiveTrack, time_of

_Key: TypeAlias = tuple[object, ...]
_PILOT_FIELDS = ("operator_latitude", "operator_longitude")


def _key(subject: SubjectEvent, track_id: str) -> _Key:
    """What has no identity cannot be known to be what another sensor hears, so it stays apart."""
    for field in ("serial", "registration", "tag"):
        if text := getattr(subject, field):
            return field, plain_id(field, text), subject.kind, subject.exercise
    return ("track", track_id)


def _whereabouts(members: Iterable[SubjectEvent]) -> dict[str, Any]:
    """The newest position and pilot that any of them has. A range from one sensor would mislead."""
    values: dict[str, Any] = {}
    for member in sorted(members, key=time_of):
        for group in (POSITION_FIELDS, _PILOT_FIELDS):
            if getattr(member, group[0]) is not None:
                values |= {name: getattr(member, name) for name in group}
    return values | {"range_m": None, "bearing_deg": None}


def _news(alert: AlertEvent) -> tuple[object, ...]:
    return alert.severity, alert.reason, alert.proximity, alert.zone, alert.aircraft, alert.serial, alert.track


class Merger:
    """Give it all that stands, whenever that changes. A merged thing keeps the id of its first member for life."""

    def __init__(self, open_alerts: Iterable[AlertEvent]) -> None:
        self._tracks: dict[_Key, LiveTrack] = {}
        self._alerts = {_key(alert, alert.track): alert for alert in open_alerts}
        self._members: dict[_Key, set[str]] = {key: {alert.id} for key, alert in self._alerts.items()}
        self._inherited = set(self._alerts)

    def stop_waiting(self) -> None:
        """The sensors have had time to say which of the last run's alerts still stand."""
        self._inherited.clear()

    def update(
        self, tracks: Iterable[LiveTrack], alerts: Iterable[AlertEvent], clearing: AlertEvent | None = None
    ) -> Iterator[LiveTrack | AlertEvent]:
        """`clearing` is the event that took an alert away, if one did."""
        yield from self._update_tracks(list(tracks))
        yield from self._update_alerts(alerts, clearing)

    def _update_tracks(self, tracks: list[LiveTrack]) -> Iterator[LiveTrack]:
        groups = defaultdict(list)
        for track in tracks:
            groups[("track", track.id) if track.part_of else _key(track, track.id)].append(track)
        earlier, self._tracks = self._tracks, {}
        ids = {key: earlier[key].id for key in groups if key in earlier}
        taken = set(ids.values())
        ids |= {key: _claim(members[0].id, taken) for key, members in groups.items() if key not in ids}
        merged_ids = {member.id: ids[key] for key, members in groups.items() for member in members}
        earlier_by_id = {track.id: track for track in earlier.values()}
        for key, members in groups.items():
            # Sensors may have different site files, and the stricter verdict wins.
            leader = max(
                members, key=lambda one: (one.verdict != "cooperative", one.latitude is not None, time_of(one))
            )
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

    def _update_alerts(self, alerts: Iterable[AlertEvent], clearing: AlertEvent | None) -> Iterator[AlertEvent]:
        groups = defaultdict(list)
        for alert in alerts:
            groups[_key(alert, alert.track)].append(alert)
        continued = self._inherited & groups.keys()
        self._inherited -= continued
        taken = {alert.id for alert in self._alerts.values()}
        staying = groups.keys() | self._inherited
        gone = {key: self._alerts.pop(key) for key in list(self._alerts) if key not in staying}
        for key, members in groups.items():
            member_ids = {member.id for member in members}
            # An alert that gains an identity is still the same alert.
            renamed = next((old for old in gone if key not in self._alerts and self._members[old] & member_ids), None)
            before = gone.pop(renamed) if renamed else self._alerts.get(key)
            leader = max(members, key=lambda one: (one.rank, one.latitude is not None, one.sensor_id))
            alert = self._alerts[key] = replace(
                leader,
                **_whereabouts(members),
                id=before.id if before else _claim(leader.id, taken),
                state="updated" if before else "raised",
                track=self._tracks[key].id if key in self._tracks else before.track if before else leader.track,
            )
            if before is None or key in continued or _news(alert) != _news(before):
                yield alert
        standing = {member.id for members in groups.values() for member in members}
        for key, alert in gone.items():
            if clearing and clearing.id in self._members[key]:
                yield replace(clearing, **_whereabouts([alert, clearing]), id=alert.id, track=alert.track)
            else:
                why: Clearing = "merged" if self._members[key] & standing else "no longer heard"
                yield replace(alert, state="cleared", reason=why, detail=None, time_utc=datetime.now(UTC))
        self._members = {key: self._members[key] for key in self._inherited} | {
            key: {member.id for member in members} for key, members in groups.items()
        }


def _claim(wanted: str, taken: set[str]) -> str:
    """A group keeps its first member's id even if that member leaves it for another."""
    while wanted in taken:
        wanted += "+"
    taken.add(wanted)
    return wanted
