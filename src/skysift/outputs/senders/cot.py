"""Cursor-on-Target, for TAK."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from xml.etree.ElementTree import Element, SubElement, tostring

from skysift.core.earth import Place, place_of
from skysift.core.events import AlertEvent, Event
from skysift.outputs import wording
from skysift.outputs.live_state import LiveState
from skysift.outputs.records import Heartbeat, LiveTrack, plain_text, time_of, utc_text
from skysift.outputs.senders.connection import FIXED_WINGS, ROTARY_WINGS, UNPLACED_ERROR_M, as_heard, track_id_of
from skysift.outputs.senders.stream import Datagrams, Stream
from skysift.site.destinations import Destination

_UNKNOWN = 9999999.0  # as TAK writes it
_FIX_ERROR_M = 30.0  # 14 CFR 89.310 lets a broadcast position be 100 ft off, 95% of the time
_SHORTEST_LIFE_S = 60.0  # DragonSync's; PyTAK's is twice that
_AIRCRAFT: dict[str | None, str] = {  # from MITRE's list of types. Any other is just "air"
    **dict.fromkeys(ROTARY_WINGS, "A-M-H-Q"),
    **dict.fromkeys(FIXED_WINGS, "A-M-F-Q"),
    **dict.fromkeys(("free-balloon", "captive-balloon", "airship"), "A-C-L"),
}
_SPOT_MARKER = "b-m-p-s-m"
# A TLS 1.3 server refuses a client's certificate only after the handshake, by when TCP would have taken an alert.
_TURNED_AWAY_IN_S = 0.5  # tuned: test_an_alert_stays_undelivered_to_a_server_that_refuses_our_certificate


def _event(
    about: Event, uid: str, type: str, life_s: float, place: Place | None, error_m: float, callsign: str, remarks: str
) -> Element:
    at = time_of(about)
    times = {"time": utc_text(at), "start": utc_text(at), "stale": utc_text(at + timedelta(seconds=life_s))}
    event = Element("event", times, version="2.0", uid=plain_text(f"skysift-{uid}"), type=type, how="m-g")
    if about.exercise:
        event.set("opex", "e-skysift")
    point = {"lat": place.latitude, "lon": place.longitude, "ce": error_m} if place else {"lat": 0, "lon": 0}
    point = {"hae": _UNKNOWN, "ce": _UNKNOWN, "le": _UNKNOWN} | point
    SubElement(event, "point", {name: f"{value:.7f}" for name, value in point.items()})
    detail = SubElement(event, "detail")
    SubElement(detail, "contact", callsign=plain_text("EXERCISE " * about.exercise + callsign))
    SubElement(detail, "remarks").text = plain_text(remarks)
    return event


class Cot:
    """Puts a marker on the map for the sensor, and for each aircraft, pilot and take-off point."""

    def __init__(self, destination: Destination, live_state: LiveState) -> None:
        self._live_state, self._life_s = live_state, max(_SHORTEST_LIFE_S, 3 * destination.heartbeat_s)
        self._socket = Datagrams(destination) if destination.address.carrier == "udp" else Stream(destination)
        if isinstance(self._socket, Stream):
            try:
                self._socket.receive(_TURNED_AWAY_IN_S)
            except OSError:
                self._socket.close()
                raise

    def _markers(self, subject: LiveTrack | AlertEvent, alert: AlertEvent | None, now: Event) -> Iterator[Element]:
        """The aircraft's, its pilot's and its take-off point's. Only a person may call one hostile."""
        stands = alert is None or alert.state != "cleared"
        side = "f" if subject.verdict == "cooperative" else "s" if alert and alert.is_urgent else "u"
        uid, life_s, title = track_id_of(subject), self._life_s * stands, wording.title(subject)
        told = f"{alert.severity.upper()}, {alert.state}. {wording.alert_line(alert)}" if alert else "No alert"
        facts = (f"{name} {value}" for name, value in (wording.names(subject) | wording.whereabouts(subject)).items())
        remarks = ". ".join([told, *filter(None, [alert.detail if alert else None]), *facts])
        type = f"a-{side}-" + ("G" if subject.kind == "controller" else _AIRCRAFT.get(subject.aircraft_type, "A"))
        callsign = "EMERGENCY " * subject.emergency + title
        if place := place_of(subject.latitude, subject.longitude):
            marker = _event(now, uid, type, life_s, place, subject.position_error_m or _FIX_ERROR_M, callsign, remarks)
            if subject.position_source not in ("broadcast", None):
                marker.set("how", "m-f")  # fused from several sensors, not from GPS
        else:
            sensor, bearing = self._live_state.sensors().get(subject.sensor_id), wording.bearing(subject)
            callsign += f" (on bearing {bearing})" if bearing else " (position unknown)"
            marker = _event(now, uid, type, life_s, sensor, UNPLACED_ERROR_M, callsign, remarks)
            if sensor and subject.bearing_deg is not None and subject.mirror_bearing_deg is None:
                wedge = {"azimuth": subject.bearing_deg, "fov": max(1, 2 * (subject.bearing_error_deg or 0))}
                wedge["range"] = UNPLACED_ERROR_M
                SubElement(marker[1], "sensor", {name: f"{value:.0f}" for name, value in wedge.items()})
        point, detail = marker
        if subject.altitude_datum == "wgs84" and subject.altitude_m is not None:
            point.set("hae", f"{subject.altitude_m:.1f}")
        if subject.speed_m_s is not None and subject.course_deg is not None:
            SubElement(detail, "track", course=f"{subject.course_deg:.1f}", speed=f"{subject.speed_m_s:.1f}")
        yield marker
        if heard := as_heard(subject):
            (at_sensor := next(self._markers(heard, alert, now))).set("uid", f"{marker.attrib['uid']}-heard")
            yield at_sensor
        for suffix, its_type, name, there in (
            ("pilot", f"a-{side}-G", "Pilot", place_of(subject.operator_latitude, subject.operator_longitude)),
            ("take-off", _SPOT_MARKER, "Take-off point", place_of(subject.home_latitude, subject.home_longitude)),
        ):
            if there:
                linked = _event(
                    now, f"{uid}-{suffix}", its_type, life_s, there, _FIX_ERROR_M, f"{name} of {title}", told
                )
                SubElement(linked[1], "link", uid=marker.attrib["uid"], type=type, relation="p-p")
                yield linked

    def _send(self, events: Iterable[Element]) -> None:
        documents = [tostring(event, "utf-8", xml_declaration=True) for event in events]
        if isinstance(self._socket, Stream):
            self._socket.receive()  # a TAK server sends everyone else's markers, and blocks if they are not read
            documents = [b"".join(documents)]
        for document in documents:
            self._socket.send(document)

    def send_alert(self, alert: AlertEvent) -> None:
        self._send(self._markers(alert, alert, alert))

    def send_heartbeat(self, heartbeat: Heartbeat) -> None:
        name, place = heartbeat.sensor_id, self._live_state.site.sensor
        callsign, remarks = f"skysift {name}: {heartbeat.state}", ". ".join(heartbeat.problems) or "Listening"
        events = [
            _event(heartbeat, f"sensor-{name}", "a-f-G-E-S", self._life_s, place, _FIX_ERROR_M, callsign, remarks)
        ]
        for subject, alert in heartbeat.subjects():
            events += self._markers(subject, alert, heartbeat)
        self._send(events)

    def close(self, *, goodbye: bool) -> None:
        self._socket.close()
