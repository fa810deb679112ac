"""What is in the air now, and whether the sensor can be trusted to know. The page and the heartbeats read it."""

import math
import secrets
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from skysift.core.earth import Place, place_of
from skysift.core.events import POSITION_FIELDS, AlertEvent, Event, HealthEvent, IdentityEvent, TrackEvent
from skysift.outputs.paths import Step, is_measured, level_rank, moved_by, step_of, whereabouts_of
from skysift.outputs.records import (
    Heartbeat,
    Incident,
    LiveTrack,
    RemoteHealth,
    Standing,
    recast,
    time_of,
    utc_at,
)
from skysift.site.site import Site

SILENT_AFTER_S = 5.0  # a radio reports every second, so it has missed several
MOST_PAST_INCIDENTS = 200  # the store has the rest
_STARTING_S = 90.0  # the first run compiles
_MOST_TRACKS = 2000  # a few megabytes
_TRAIL_STEPS = 120
_STEP_S = 0.9  # a path has one step a second, and broadcasts that come once a second jitter
_CLOCK_STEP_S = 60.0  # no position arrives this late, so the clock was set back
_MEASURED = (
    *("evidence", "burst_count", "end_s", "frequency_hz", "offset_hz", "bandwidth_hz", "span_hz", "duty"),
    *("snr_db", "levels_db", "level_trend"),
)
_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


def put_newest(values: dict[_Key, _Value], key: _Key, value: _Value, most: int) -> None:
    """Put a value last in a dictionary, and drop the first if that makes too many."""
    values.pop(key, None)
    values[key] = value
    if len(values) > most:
        del values[next(iter(values))]


def _urgency(incident: Incident) -> tuple[object, ...]:
    return incident.latest.exercise, -incident.latest.rank, incident.latest.latitude is None


@dataclass
class _Followed:
    track: LiveTrack | None = None
    """None before the track's first event: after an aircraft's first broadcast, or after a restart."""
    moved: dict[str, Any] = field(default_factory=dict)
    """The fields that have changed since its last event, and its position."""
    trail: deque[Step] = field(default_factory=lambda: deque(maxlen=_TRAIL_STEPS))
    highest: tuple[int, float] = (0, 0.0)
    zero_utc: datetime | None = None
    """The time from which its `start_s` and `end_s` count."""
    heard_utc: datetime | None = None

    def hear(self, track: TrackEvent) -> None:
        """Work out when it was last heard, which is before an event that only ends it or judges it afresh."""
        if isinstance(track, LiveTrack):  # another sensor has done so
            self.heard_utc = self.heard_utc if track.state == "ended" and self.heard_utc else time_of(track)
            return
        if track.state == "new":  # that event bears the time of the track's start
            self.zero_utc = time_of(track) - timedelta(seconds=track.start_s)
        heard_utc = self.zero_utc + timedelta(seconds=track.end_s) if self.zero_utc else time_of(track)
        self.heard_utc = heard_utc if track.state == "new" else min(heard_utc, time_of(track))

    def place(self, track: TrackEvent) -> dict[str, Any]:
        """Give the track's whereabouts, with a time for a position or a bearing that came without one."""
        values = whereabouts_of(track)
        if track.position_time_utc or (track.latitude is None and track.bearing_deg is None):
            return values
        before = self.moved.get("latitude"), self.moved.get("longitude")
        is_repeat = track.latitude is not None and before == (track.latitude, track.longitude)
        at_utc = min(self.heard_utc or time_of(track), time_of(track)) if track.latitude is None else time_of(track)
        return values | {"position_time_utc": self.moved["position_time_utc"] if is_repeat else at_utc}

    def next_step(self, track_id: str, *, is_last: bool = False) -> Step | None:
        """Add its position to the trail if a second has passed, or if it is the highest or the last."""
        at_utc = self.moved.get("position_time_utc")
        if not (at_utc and (step := step_of(self.moved, track_id, at_utc.timestamp()))):
            return None
        waited_s = step.at - self.trail[-1].at if self.trail else math.inf
        is_notable = waited_s > 0 and (is_last or level_rank(step) > self.highest)
        if -_CLOCK_STEP_S < waited_s < _STEP_S and not is_notable:
            return None
        self.trail.append(step)
        self.highest = max(self.highest, level_rank(step))
        return step


class LiveState:
    """The present picture of a station. Any thread may use it, and its memory is bounded."""

    silent_after_s = SILENT_AFTER_S

    def __init__(self, site: Site, sensor_id: str, exercise: bool, on_notice: Callable[[str], None]) -> None:
        self.site, self.sensor_id, self.exercise, self._on_notice = site, sensor_id, exercise, on_notice
        self.on_step: Callable[[Step], None] = lambda _: None
        """Given each new step of a path."""
        self.run_id = secrets.token_hex(8)
        self.raised: Counter[str] = Counter()
        """The number of alerts, by their first severity."""
        self.revision = 0
        """It goes up whenever an incident or the log changes."""
        self.site_error: str | None = None
        """It may quote an operator's id, so outputs are not told it in full."""
        self._lock = threading.Lock()
        self._tracks: dict[str, _Followed] = {}
        self._open: dict[str, Incident] = {}
        self._past: dict[str, Incident] = {}
        self._worst_ranks: dict[str, int] = {}
        """The worst severity of each open alert that has had an event in this run, since it was last raised."""
        self._radios: dict[tuple[str, str | None], tuple[HealthEvent, float]] = {}
        self._problems: dict[str, str] = {}
        self._sensor_places: dict[str, Place] = {}
        self._began_s = time.monotonic()
        self._exercise_clock: tuple[datetime, float] | None = None
        """The latest time in an exercise's events, and when that event came."""

    def recall(self, incidents: Iterable[Incident], steps: Iterable[Step], sensors: dict[str, Place]) -> None:
        """Take what the last run left: its incidents, the paths of those that stand, and the other sensors' places."""
        with self._lock:
            self._sensor_places |= sensors
            for incident in incidents:
                self._file(incident)
            for step in steps:
                followed = self._follow(step.track)
                followed.trail.append(step)
                followed.moved = dict.fromkeys(POSITION_FIELDS) | {
                    name: value for name, value in step._asdict().items() if name in POSITION_FIELDS
                }
                if step.place and self.site.sensor:
                    followed.moved["range_m"] = self.site.sensor.distance_m(step.place)
                followed.moved["position_time_utc"] = utc_at(step.at)

    def now_utc(self) -> datetime:
        """Give the time by which positions age. An exercise may replay an old recording, so it has its own clock."""
        if clock := self._exercise_clock:
            return clock[0] + timedelta(seconds=time.monotonic() - clock[1])
        return datetime.now(UTC)

    def _note_time(self, event: Event) -> None:
        if self.exercise and (self._exercise_clock is None or time_of(event) > self._exercise_clock[0]):
            self._exercise_clock = time_of(event), time.monotonic()

    def add_alert(self, alert: AlertEvent) -> Incident:
        """Take an alert event, and return its incident as it now stands."""
        with self._lock:
            self._note_time(alert)
            earlier = self._open.get(alert.id) or self._past.get(alert.id)
            incident = earlier.after(alert) if earlier else Incident(time_of(alert), alert, alert)
            worst_rank = self._worst_ranks.pop(alert.id, earlier.worst.rank if earlier and earlier.is_open else -1)
            if incident.is_open:
                self.raised[alert.severity] += alert.id not in self._open
                self._worst_ranks[alert.id] = max(worst_rank, alert.rank)
                if alert.rank > worst_rank:  # how bad it was before it came back does not count
                    incident = replace(incident, acknowledged_utc=None)
            elif alert.track in self._tracks and not self._tracks[alert.track].track:
                del self._tracks[alert.track]  # it was recalled, and never heard again
            return self._file(incident)

    def carried_over(self) -> set[str]:
        """List the alerts that the last run left standing, and that this one has yet to confirm or clear."""
        with self._lock:
            return self._open.keys() - self._worst_ranks.keys()

    def registrations(self) -> dict[str, str]:
        """Give the registration of each track, and of each alert's track, that has one."""
        with self._lock:
            alerts = (one.latest for one in (*self._past.values(), *self._open.values()))
            tracks = (one.track for one in self._tracks.values() if one.track)
            found = {one.track: one.registration for one in alerts} | {one.id: one.registration for one in tracks}
        return {track_id: registration for track_id, registration in found.items() if registration}

    def incident(self, alert_id: str) -> Incident | None:
        """Find an incident that stands, or one of the latest that ended."""
        with self._lock:
            return self._open.get(alert_id) or self._past.get(alert_id)

    def amend(self, alert_id: str, **changes: Any) -> Incident | None:
        """Change what people have said of an incident, if it is still remembered."""
        with self._lock:
            self.revision += 1
            for incidents in (self._open, self._past):
                if alert_id in incidents:
                    incidents[alert_id] = replace(incidents[alert_id], **changes)
                    return incidents[alert_id]
        return None

    def _file(self, incident: Incident) -> Incident:
        alert_id = incident.latest.id
        (self._past if incident.is_open else self._open).pop(alert_id, None)
        if incident.is_open:
            self._open[alert_id] = incident
        else:
            put_newest(self._past, alert_id, incident, MOST_PAST_INCIDENTS)
        self.revision += 1
        return incident

    def forget_before(self, time_utc: datetime) -> None:
        """Drop the incidents that ended before a time."""
        with self._lock:
            self._past = {key: one for key, one in self._past.items() if time_of(one.latest) >= time_utc}
            self.revision += 1

    def add_track(self, track: TrackEvent) -> datetime | None:
        """Take a track event, and return when that track was last heard."""
        live = track if isinstance(track, LiveTrack) else recast(track, LiveTrack, seen_by=(track.sensor_id,))
        with self._lock:
            self._note_time(track)
            followed = self._follow(track.id)
            followed.hear(track)
            followed.track, followed.moved = live, followed.place(track)
            self._take_step(followed, track.id, is_last=track.state == "ended")
            if track.state == "ended":
                del self._tracks[track.id]
            return followed.heard_utc

    def refresh(self, tracks: Iterable[TrackEvent]) -> None:
        """Take the tracks' evidence, measurements and whereabouts. All else changes only by an event."""
        with self._lock:
            for track in tracks:
                if (followed := self._tracks.get(track.id)) and followed.track:
                    self._note_time(track)
                    followed.hear(track)
                    measured = {name: getattr(track, name) for name in _MEASURED}
                    followed.moved = followed.place(track) | measured | {"time_utc": followed.heard_utc}
                    self._take_step(followed, track.id)

    def add_identity(self, identity: IdentityEvent) -> None:
        """Move a track on by one of its broadcasts."""
        moved = moved_by(identity, self.site.sensor)
        with self._lock:
            self._note_time(identity)
            followed = self._follow(identity.track)
            followed.heard_utc = time_of(identity)
            followed.moved = followed.moved | {"time_utc": identity.time_utc, "end_s": identity.time_s}
            # No one aircraft flew a flood's positions, and a measured position overrules a claimed one.
            if not ((track := followed.track) and (track.reason == "flood of identities" or is_measured(track))):
                followed.moved |= moved
                self._take_step(followed, identity.track)

    def _take_step(self, followed: _Followed, track_id: str, *, is_last: bool = False) -> None:
        if step := followed.next_step(track_id, is_last=is_last):
            self.on_step(step)

    def _follow(self, track_id: str) -> _Followed:
        followed = self._tracks.get(track_id) or _Followed()
        put_newest(self._tracks, track_id, followed, _MOST_TRACKS)
        return followed

    def add_health(self, health: HealthEvent) -> None:
        """Take a radio's report."""
        with self._lock:
            if isinstance(health, RemoteHealth) and (place := place_of(health.latitude, health.longitude)):
                self._sensor_places[health.sensor_id] = place
            self._radios[health.sensor_id, health.source] = health, time.monotonic()

    def set_problem(self, subject: str, problem: str | None, *, quietly: bool = False) -> None:
        """Record that something other than a radio has gone wrong or, with None, is right again."""
        with self._lock:
            earlier = self._problems.pop(subject, None)
            if problem:
                self._problems[subject] = problem
        if (earlier is None) != (problem is None) and not quietly:
            self._on_notice(f"{subject}: {problem or 'working again'}")

    def tracks(self) -> list[LiveTrack]:
        """List the tracks as they stand now."""
        with self._lock:
            current = [(one.track, one.moved) for one in self._tracks.values() if one.track]
        return [replace(track, **moved) if moved else track for track, moved in current]

    def trail(self, track_id: str) -> list[Step]:
        """List a track's latest steps."""
        with self._lock:
            return list(self._tracks[track_id].trail) if track_id in self._tracks else []

    def heard_utc(self, track_id: str) -> datetime | None:
        """Say when a track was last heard in this run."""
        followed = self._tracks.get(track_id)
        return followed.heard_utc if followed else None

    def last_known(self, alert: AlertEvent) -> AlertEvent:
        """Move an alert to its track's latest position, which after a restart is the last one stored."""
        with self._lock:
            followed = self._tracks.get(alert.track) or _Followed()
            track, moved = followed.track, followed.moved
        if track:
            return moved_to(alert, replace(track, **moved))
        alert = replace(alert, **{name: moved[name] for name in POSITION_FIELDS if name in moved})
        return replace(alert, position_time_utc=alert.position_time_utc or time_of(alert))

    def open_incidents(self) -> list[Incident]:
        """List the incidents that stand: real ones first, and of those the most severe."""
        with self._lock:
            return sorted(self._open.values(), key=_urgency)

    def past_incidents(self) -> list[Incident]:
        """List the latest incidents that have ended, the newest first."""
        with self._lock:
            return sorted(self._past.values(), key=lambda one: one.raised_utc, reverse=True)

    def radios(self) -> list[HealthEvent]:
        """List each radio's health. One that has stopped reporting is stalled, whatever it last said."""
        with self._lock:
            reports, now_s = list(self._radios.values()), time.monotonic()
        return [
            replace(health, state="stalled", detail=f"No report for {now_s - heard_s:,.0f} s")
            if now_s - heard_s > self.silent_after_s
            else health
            for health, heard_s in reports
        ]

    def radio_name(self, radio: HealthEvent) -> str:
        """Name a radio, with its sensor if that is another."""
        sensor = None if radio.sensor_id in (self.sensor_id, radio.source) else radio.sensor_id
        return " ".join(filter(None, (sensor, radio.source))) or "radio"

    def sensors(self) -> dict[str, Place]:
        """Give each sensor's last known place. Other sensors count only while this station merges some."""
        with self._lock:
            is_merging = any(sensor_id != self.sensor_id for sensor_id, _ in self._radios)
            places = {self.sensor_id: self.site.sensor, **(self._sensor_places if is_merging else {})}
        return {name: place for name, place in places.items() if place}

    def standing(self, *, in_full: bool = False) -> tuple[Standing, list[str]]:
        """Give the overall health, and its problems, the worst first. A fault means that a drone could go unheard."""
        radios = self.radios()
        faults = [f"{self.radio_name(one)}: {one.detail}" for one in radios if one.is_fault]
        lesser = [f"{self.radio_name(one)}: {one.detail}" for one in radios if one.state != "ok" and not one.is_fault]
        for radio in (one for one in radios if not one.is_fault):
            lesser += [f"{self.radio_name(radio)}: {problem}" for problem in problems_of(radio)]
        if not radios and time.monotonic() - self._began_s > _STARTING_S:
            faults.append("No radio has reported")
        elif not radios:
            lesser.append("Starting")
        with self._lock:
            lesser += [f"{subject}: {problem}" for subject, problem in self._problems.items()]
        if self.site_error:
            lesser.append("The site file is broken, and the last good one holds" + f". {self.site_error}" * in_full)
        return "fault" if faults else "degraded" if lesser else "ok", faults + lesser

    def heartbeat(self, interval_s: float) -> Heartbeat:
        """Make the whole picture into one message."""
        (state, problems), sensor = self.standing(), self.site.sensor
        tracks = {track.id: track for track in self.tracks() if track.kind in ("drone", "controller")}
        alerts = (incident.latest for incident in self.open_incidents())
        return Heartbeat(
            sensor_id=self.sensor_id,
            source=None,
            time_utc=datetime.now(UTC),
            exercise=self.exercise,
            interval_s=interval_s,
            state=state,
            problems=tuple(problems),
            latitude=sensor and sensor.latitude,
            longitude=sensor and sensor.longitude,
            radios=tuple(self.radios()),
            alerts=tuple(moved_to(alert, tracks.get(alert.track)) for alert in alerts),
            tracks=tuple(tracks.values()),
        )


def problems_of(radio: HealthEvent) -> tuple[str, ...]:
    """List another sensor's problems, which degrade this station too. A local radio's warnings do not."""
    return radio.warnings if isinstance(radio, RemoteHealth) else ()


def moved_to(alert: AlertEvent, track: TrackEvent | None) -> AlertEvent:
    """Move an alert to the place and frequency where its track now is."""
    names = (*POSITION_FIELDS, "operator_latitude", "operator_longitude", "frequency_hz")
    return replace(alert, **{name: getattr(track, name) for name in names}) if track else alert
