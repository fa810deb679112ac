"""What is in the air now, and whether the sensor can be trusted to know. The page and the heartbeats read it."""

import math
import secrets
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, TypeVar

from skysift.core.earth import Place, place_of
from skysift.core.events import AlertEvent, HealthEvent, IdentityEvent, TrackEvent
from skysift.outputs.records import (
    POSITION_FIELDS,
    Heartbeat,
    Incident,
    LiveTrack,
    RemoteHealth,
    Standing,
    recast,
    time_of,
)
from skysift.site.site import Site

SILENT_AFTER_S = 5.0
MOST_PAST_INCIDENTS = 200
_STARTING_S = 90.0  # the first run compiles
_MOST_TRACKS = 2000
_TRAIL_PLACES = 120
_MEASURED = ("evidence", "burst_count", "frequency_hz", "offset_hz", "bandwidth_hz", "span_hz", "snr_db", "duty")
_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


def put_newest(values: dict[_Key, _Value], key: _Key, value: _Value, most: int) -> None:
    """Put it last, and forget the first if that makes too many."""
    values.pop(key, None)
    values[key] = value
    if len(values) > most:
        del values[next(iter(values))]


def _urgency(incident: Incident) -> tuple[object, ...]:
    return incident.latest.exercise, -incident.latest.rank, incident.latest.latitude is None


@dataclass
class _Followed:
    track: LiveTrack | None = None
    """None between an aircraft's first broadcast and its track's first event."""
    moved: dict[str, Any] = field(default_factory=dict)
    """What broadcasts have changed since."""
    trail: deque[Place] = field(default_factory=lambda: deque(maxlen=_TRAIL_PLACES))
    noted_s: float = -math.inf

    def note(self, place: Place | None, time_s: float) -> bool:
        """Whether the trail took it, as it takes one place a second."""
        if place is None or abs(time_s - self.noted_s) < 0.9:
            return False
        self.trail.append(place)
        self.noted_s = time_s
        return True


class LiveState:
    """Any thread may use it, and its memory is bounded."""

    def __init__(self, site: Site, sensor_id: str, exercise: bool, on_notice: Callable[[str], None]) -> None:
        self.site, self.sensor_id, self.exercise, self._on_notice = site, sensor_id, exercise, on_notice
        self.run_id = secrets.token_hex(8)
        self.raised: Counter[str] = Counter()
        """By the first severity."""
        self.revision = 0
        """Of the incidents."""
        self.site_error: str | None = None
        """It may quote an operator's id, so outputs are not told it in full."""
        self._lock = threading.Lock()
        self._tracks: dict[str, _Followed] = {}
        self._open: dict[str, Incident] = {}
        self._past: dict[str, Incident] = {}
        self._worst_ranks: dict[str, int] = {}
        """Of each open alert that has had an event in this run, since it was last raised."""
        self._radios: dict[tuple[str, str | None], tuple[HealthEvent, float]] = {}
        self._problems: dict[str, str] = {}
        self._began_s = time.monotonic()

    def recall(self, incidents: Iterable[Incident]) -> None:
        with self._lock:
            for incident in incidents:
                self._file(incident)

    def add_alert(self, alert: AlertEvent) -> Incident:
        with self._lock:
            earlier = self._open.get(alert.id) or self._past.get(alert.id)
            incident = earlier.after(alert) if earlier else Incident(time_of(alert), alert, alert)
            worst_rank = self._worst_ranks.pop(alert.id, earlier.worst.rank if earlier and earlier.is_open else -1)
            if incident.is_open:
                self.raised[alert.severity] += alert.id not in self._open
                self._worst_ranks[alert.id] = max(worst_rank, alert.rank)
                if alert.rank > worst_rank:  # how bad it was before it came back does not count
                    incident = replace(incident, acknowledged_utc=None)
            return self._file(incident)

    def carried_over(self) -> set[str]:
        """The ids of the alerts that the last run left standing, and that this one has yet to confirm or clear."""
        with self._lock:
            return self._open.keys() - self._worst_ranks.keys()

    def registrations(self) -> dict[str, str]:
        """By the id of each track, and of each alert's track, that has one."""
        with self._lock:
            alerts = (one.latest for one in (*self._past.values(), *self._open.values()))
            tracks = (one.track for one in self._tracks.values() if one.track)
            found = {one.track: one.registration for one in alerts} | {one.id: one.registration for one in tracks}
        return {track_id: registration for track_id, registration in found.items() if registration}

    def acknowledge(self, alert_id: str) -> Incident | None:
        with self._lock:
            incident = self._open.get(alert_id) or self._past.get(alert_id)
            if incident is None or incident.acknowledged_utc:
                return incident
            return self._file(replace(incident, acknowledged_utc=datetime.now(UTC)))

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
        with self._lock:
            self._past = {key: one for key, one in self._past.items() if time_of(one.latest) >= time_utc}
            self.revision += 1

    def add_track(self, track: TrackEvent) -> bool:
        """Whether its position is a new step of its path."""
        live = track if isinstance(track, LiveTrack) else recast(track, LiveTrack, seen_by=(track.sensor_id,))
        with self._lock:
            followed = self._follow(track.id)
            motion = {name: value for name, value in followed.moved.items() if name in ("speed_m_s", "course_deg")}
            followed.track, followed.moved = live, motion
            if track.state == "ended":
                del self._tracks[track.id]
            return followed.note(place_of(track.latitude, track.longitude), time_of(track).timestamp())

    def refresh(self, tracks: Iterable[TrackEvent]) -> None:
        """Take their evidence and measurements. All else changes only by an event."""
        with self._lock:
            for track in tracks:
                if (followed := self._tracks.get(track.id)) and followed.track:
                    followed.track = replace(followed.track, **{name: getattr(track, name) for name in _MEASURED})

    def add_identity(self, identity: IdentityEvent) -> bool:
        """Whether its position is a new step of its track's path."""
        place, sensor = place_of(identity.latitude, identity.longitude), self.site.sensor
        moved: dict[str, Any] = {"time_utc": identity.time_utc, "end_s": identity.time_s}
        if place:
            of_the_moment = ("altitude_m", "altitude_datum", "height_m", "speed_m_s", "course_deg")
            moved |= place._asdict() | {name: getattr(identity, name) for name in of_the_moment}
            moved["range_m"] = sensor and round(sensor.distance_m(place), 0)
            moved["bearing_deg"] = sensor and round(sensor.bearing_deg(place), 1)
        if pilot := place_of(identity.operator_latitude, identity.operator_longitude):
            moved["operator_latitude"], moved["operator_longitude"] = pilot
        with self._lock:
            followed = self._follow(identity.track)
            if followed.track and followed.track.reason == "flood of identities":  # no one aircraft flew this
                return False
            followed.moved = followed.moved | moved
            return followed.note(place, time_of(identity).timestamp())

    def _follow(self, track_id: str) -> _Followed:
        followed = self._tracks.get(track_id) or _Followed()
        put_newest(self._tracks, track_id, followed, _MOST_TRACKS)
        return followed

    def add_health(self, health: HealthEvent) -> None:
        with self._lock:
            self._radios[health.sensor_id, health.source] = health, time.monotonic()

    def set_problem(self, subject: str, problem: str | None, *, quietly: bool = False) -> None:
        """Something other than a radio has gone wrong or, with None, is right again."""
        with self._lock:
            earlier = self._problems.pop(subject, None)
            if problem:
                self._problems[subject] = problem
        if (earlier is None) != (problem is None) and not quietly:
            self._on_notice(f"{subject}: {problem or 'working again'}")

    def tracks(self) -> list[LiveTrack]:
        with self._lock:
            current = [(one.track, one.moved) for one in self._tracks.values() if one.track]
        return [replace(track, **moved) if moved else track for track, moved in current]

    def trail(self, track_id: str) -> list[Place]:
        with self._lock:
            return list(self._tracks[track_id].trail) if track_id in self._tracks else []

    def open_incidents(self) -> list[Incident]:
        """Real ones first, and of those the most severe."""
        with self._lock:
            return sorted(self._open.values(), key=_urgency)

    def past_incidents(self) -> list[Incident]:
        with self._lock:
            return sorted(self._past.values(), key=lambda one: one.raised_utc, reverse=True)

    def radios(self) -> list[HealthEvent]:
        """One that has stopped reporting is stalled, whatever it last said."""
        with self._lock:
            reports, now_s = list(self._radios.values()), time.monotonic()
        return [
            replace(health, state="stalled", detail=f"No report for {now_s - heard_s:,.0f} s")
            if now_s - heard_s > SILENT_AFTER_S
            else health
            for health, heard_s in reports
        ]

    def radio_name(self, radio: HealthEvent) -> str:
        sensor = None if radio.sensor_id in (self.sensor_id, radio.source) else radio.sensor_id
        return " ".join(filter(None, (sensor, radio.source))) or "radio"

    def sensors(self) -> dict[str, Place]:
        """Those whose place is known."""
        remote = (radio for radio in self.radios() if isinstance(radio, RemoteHealth))
        places = {self.sensor_id: self.site.sensor} | {
            radio.sensor_id: place_of(radio.latitude, radio.longitude) for radio in remote
        }
        return {name: place for name, place in places.items() if place}

    def standing(self, *, in_full: bool = False) -> tuple[Standing, list[str]]:
        """A fault means that a drone could go unheard. The sentences come worst first."""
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
    """Another sensor's troubles, such as a broken site file, are this station's too. A radio's own warnings pass."""
    return radio.warnings if isinstance(radio, RemoteHealth) else ()


def moved_to(alert: AlertEvent, track: TrackEvent | None) -> AlertEvent:
    """The alert, at the place and frequency where its track now is."""
    names = (*POSITION_FIELDS, "operator_latitude", "operator_longitude", "frequency_hz")
    return replace(alert, **{name: getattr(track, name) for name in names}) if track else alert
