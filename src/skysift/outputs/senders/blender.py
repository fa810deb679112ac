"""Air traffic observations and sensor health for Flight Blender, OpenUTM's traffic-management server.

Its source settles what its API specification leaves open: `altitude_mm` is in millimetres, an observation is shown
for 20 s from its arrival, and the latest for each `icao_address` replaces the earlier ones.
"""

import hashlib
import json
import math
import time
import uuid
from typing import Any

from skysift.core.earth import place_of
from skysift.core.events import AlertEvent, Event
from skysift.core.units import count_of
from skysift.outputs import wording
from skysift.outputs.live_state import LiveState
from skysift.outputs.records import Heartbeat, LiveTrack, plain_text, time_of
from skysift.outputs.senders.connection import UNPLACED_ERROR_M, Connectionless, RefusedError, as_heard, track_id_of
from skysift.outputs.senders.http_client import HttpClient
from skysift.site.destinations import Destination

_TRAFFIC_PATH = "/flight_stream/set_air_traffic/"
_HEALTH_PATH = "/surveillance_monitoring_ops/update_sensor_health/"
_BROADCAST_REMOTE_ID, _SENSED_BY_OTHER_MEANS = 13, 15  # its table of traffic sources
_TRUE, _FUSED = 0, 1  # its source types
_HEALTH = {"ok": "operational", "degraded": "degraded", "fault": "outage"}
_IDLE_POST_EVERY_S = 10.0  # half of the time for which it shows an observation
_METADATA = (
    *("sensor_id", "exercise", "link", "frequency_hz", "verdict", "reason", "mode", "mode_source", "aircraft"),
    *("aircraft_source", "aircraft_probability", "aircraft_type", "serial", "registration", "tag", "operator_id"),
    *("position_source", "position_error_m", "height_m", "speed_m_s", "course_deg", "bearing_deg"),
    *("bearing_error_deg", "mirror_bearing_deg", "operator_latitude", "operator_longitude"),
    *("home_latitude", "home_longitude", "emergency"),
)
_ALERT_METADATA = ("id", "state", "severity", "reason", "detail", "proximity", "zone", "time_utc")


def _known(event: Event, names: tuple[str, ...]) -> dict[str, Any]:
    values = event.to_dict()
    known = {name: values[name] for name in names if values[name] is not None}
    return {name: plain_text(value) if isinstance(value, str) else value for name, value in known.items()}


def _altitude(subject: LiveTrack | AlertEvent, ground_m: float | None) -> tuple[float, str]:
    """The best that is known of its altitude over the ellipsoid, which an observation must have, and its basis."""
    if subject.altitude_m is not None and subject.altitude_datum == "wgs84":
        return subject.altitude_m, "wgs84"
    if subject.height_m is not None and ground_m is not None:
        return ground_m + subject.height_m, "height over the site's ground"
    if subject.altitude_m is not None:
        return subject.altitude_m, f"{subject.altitude_datum or 'unknown'} datum"
    if subject.height_m is not None:
        return subject.height_m, "height alone"
    return ground_m or 0.0, "unknown"


class Blender(Connectionless):
    """Posts each aircraft as an observation, and keeps a registered sensor's health up to date."""

    def __init__(self, destination: Destination, live_state: LiveState, *, announces: bool = True) -> None:
        """Unless it `announces` the sensor, it posts no aircraft: nothing can take one off the display again."""
        self._live_state, self._announces, self._client = live_state, announces, HttpClient(destination)
        self._left_out = f"Aircraft left out of {destination.name}"
        session_id = destination.node_id or uuid.uuid5(uuid.NAMESPACE_OID, ascii(f"skysift {live_state.sensor_id}"))
        base, _, own_session_id = destination.address.path.partition(_TRAFFIC_PATH.rstrip("/"))
        self._traffic_path = base.rstrip("/") + _TRAFFIC_PATH + (own_session_id.strip("/") or str(session_id))
        has_health = destination.node_id and announces and not live_state.exercise
        self._health_path = f"{base.rstrip('/')}{_HEALTH_PATH}{destination.node_id}" if has_health else None
        self._told_health, self._idle_until_s = "", -math.inf

    def _observation(self, subject: LiveTrack | AlertEvent, alert: AlertEvent | None, now: Event) -> dict[str, Any]:
        """Empty, if it has no position and its sensor has none either."""
        fix = place_of(subject.latitude, subject.longitude)
        if not (place := fix or self._live_state.sensors().get(subject.sensor_id)):
            return {}
        altitude_m, altitude_basis = _altitude(subject, self._live_state.site.ground_altitude_m)
        metadata = _known(subject, _METADATA) | {"track": plain_text(track_id_of(subject))}
        metadata |= {"title": plain_text(wording.title(subject)), "altitude_basis": altitude_basis}
        metadata |= {"position_known": bool(fix)} | ({} if fix else {"position_error_m": UNPLACED_ERROR_M})
        if alert:
            metadata["alert"] = _known(alert, _ALERT_METADATA)
        # Never the serial number, by which anyone could broadcast an airliner's address and move it on the display.
        digest = hashlib.sha256(ascii((self._live_state.sensor_id, track_id_of(subject))).encode()).hexdigest()
        is_broadcast = subject.position_source in ("broadcast", None)
        return {
            "lat_dd": place.latitude,
            "lon_dd": place.longitude,
            "altitude_mm": float(round(1000 * altitude_m)),
            "icao_address": "EXERCISE-" * subject.exercise + ("UAS-" if fix else "NO-FIX-") + digest[:8].upper(),
            "traffic_source": _BROADCAST_REMOTE_ID if fix and is_broadcast else _SENSED_BY_OTHER_MEANS,
            "source_type": _TRUE if is_broadcast else _FUSED,
            "timestamp": int((subject.position_time_utc or time_of(subject) if fix else time_of(now)).timestamp()),
            "metadata": metadata,
        }

    def _observations(
        self, subject: LiveTrack | AlertEvent, alert: AlertEvent | None, now: Event
    ) -> list[dict[str, Any]]:
        return [self._observation(one, alert, now) for one in (subject, as_heard(subject)) if one]

    def _post(self, observations: list[dict[str, Any]]) -> None:
        self._idle_until_s = -math.inf
        self._client.send("POST", self._traffic_path, json.dumps({"observations": observations}).encode())
        self._idle_until_s = time.monotonic() + _IDLE_POST_EVERY_S

    def _put_health(self, health: str) -> None:
        if self._health_path:
            body = {"status": health, "recovery_type": "automatic" if health == "operational" else None}
            try:
                self._client.send("PUT", self._health_path, json.dumps(body).encode())
            except RefusedError as error:
                raise RefusedError(f"node_id may not be one of its sensors: {error}") from None
            self._told_health = health

    def send_alert(self, alert: AlertEvent) -> None:
        """A `cleared` event is not posted, since it would show the aircraft for longer. A controller is no traffic."""
        if alert.state == "cleared" or alert.kind == "controller":
            return
        if not self._announces:
            self._post([])
        elif any(observations := self._observations(alert, alert, alert)):
            self._post(list(filter(None, observations)))

    def send_heartbeat(self, heartbeat: Heartbeat) -> None:
        observations = [
            observation
            for subject, alert in heartbeat.subjects()
            if subject.kind != "controller" and (alert or subject.latitude is not None)
            for observation in self._observations(subject, alert, heartbeat)
        ]
        count = observations.count({})
        problem = f"{count_of(count, 'drone')} with no position; place the sensor in [sensor]" if count else None
        self._live_state.set_problem(self._left_out, problem, quietly=not count)
        if any(observations) or time.monotonic() >= self._idle_until_s:
            self._post(list(filter(None, observations)))  # an empty list shows that the server and the token still work
        if (health := _HEALTH[heartbeat.state]) != self._told_health:
            self._put_health(health)

    def close(self, *, goodbye: bool) -> None:
        self._client.reload_certificates()
        if goodbye:
            self._live_state.set_problem(self._left_out, None, quietly=True)
            self._put_health(_HEALTH["fault"])
