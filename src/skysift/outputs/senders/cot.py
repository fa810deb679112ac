"""Cursor-on-Target, for TAK."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from xml.etree.ElementTree import Element, SubElement, tostring

from skysift.core.earth import Place, place_of
from skysift.core.events import AlertEvent, Event
from skysift.outputs import wording
from skysift.outputs.live_state import LiveState
from skysift.outputs.records import Heartbeat, LiveTrack, plain_text, time_of, utc_text
from skysift.outputs.senders.connection import UNPLACED_ERROR_M
from skysift.outputs.senders.stream import Datagrams, Stream
from skysift.site.destinations import Destination

_UNKNOWN = 9999999.0
_FIX_ERROR_M = 30.0
_SHORTEST_LIFE_S = 60.0
# A TLS 1.3 server refuses a client's certificate only after the handshake, by when TCP would have taken an alert.
_TURNED_AWAY_IN_S = 0.5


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
        """The aircraft's, and its pilot's. Only a person may call one hostile."""
        stands = alert is None or alert.state != "cleared"
        side = "f" if subject.verdict == "cooperative" else "s" if alert and alert.is_urgent else "u"
        uid, life_s, title = alert.track if alert else subject.id, self._life_s * stands, wording.title(subject)
        told = f"{alert.severity.upper()}, {alert.state}. {wording.alert_line(alert)}" if alert else "No alert"
        facts = (f"{name} {value}" for name, value in (wording.names(subject) | wording.whereabouts(subject)).items())
        remarks = ". ".join([told, *filter(None, [alert.detail if alert else None]), *facts])
        type = f"a-{side}-G" if subject.kind == "controller" else f"a-{side}-A-M-H-Q"
        if place := place_of(subject.latitude, subject.longitude):
            marker = _event(now, uid, type, life_s, place, _FIX_ERROR_M, title, remarks)
        else:
            sensor = self._live_state.sensors().get(subject.sensor_id)
            marker = _event(now, uid, type, life_s, sensor, UNPLACED_ERROR_M, f"{title} (position unknown)", remarks)
        point, detail = marker
        if subject.altitude_datum == "wgs84" and subject.altitude_m is not None:
            point.set("hae", f"{subject.altitude_m:.1f}")
        if isinstance(subject, LiveTrack) and subject.speed_m_s is not None and subject.course_deg is not None:
            SubElement(detail, "track", course=f"{subject.course_deg:.1f}", speed=f"{subject.speed_m_s:.1f}")
        yield marker
        if pilot := place_of(subject.operator_latitude, subject.operator_longitude):
            person = _event(now, f"{uid}-pilot", f"a-{side}-G", life_s, pilot, _FIX_ERROR_M, f"Pilot of {title}", told)
            SubElement(person[1], "link", uid=marker.attrib["uid"], type=type, relation="p-p")
            yield person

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
