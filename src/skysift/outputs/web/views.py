"""What the page is told. Every decision and sentence is made here, and the page only draws."""

from typing import Any, get_args

from skysift.core.arrays import Doubles
from skysift.core.bursts import Kind
from skysift.core.earth import Place, place_of
from skysift.core.events import AlertEvent, Event, HealthEvent
from skysift.core.units import count_of
from skysift.outputs import wording
from skysift.outputs.live_state import LiveState, moved_to, problems_of
from skysift.outputs.records import Incident, LiveTrack, utc_text
from skysift.outputs.web.backend import Backend
from skysift.site.site import Site

_MOST_TRACKS = 80
_MOST_CORNERS = 2000
_PLACELESS: dict[str | None, str] = {"unknown": "heard, position unknown", "outside": "outside the zones"}
_MOODS = {"cooperative": "calm", "non-cooperative": "doubt", None: ""}


def _marked(live_state: LiveState, event: Event, text: str) -> str:
    """Another sensor's drill must not pass for real. The page marks its own as a whole."""
    return f"EXERCISE {text}" if event.exercise and not live_state.exercise else text


def _mood(alert: AlertEvent) -> str:
    return "alert" if alert.is_urgent else "doubt"


def _headline(alert: AlertEvent) -> str:
    if alert.reason == "flood of identities":
        return "Flood of drone identities"
    what = "Controller" if alert.kind == "controller" else "Drone"
    return (
        f"{what} {alert.proximity} {alert.zone}" if alert.zone else f"{what} {_PLACELESS.get(alert.proximity, 'heard')}"
    )


def _note(alert: AlertEvent, others: int) -> str:
    where = wording.whereabouts(alert)
    height = f"{where['Height']} up" if "Height" in where else None
    more = f"and {count_of(others, 'more alert')}" if others else None
    return " · ".join(filter(None, (wording.title(alert), alert.reason, where.get("Range"), height, more)))


def _was_missed(past: Incident) -> bool:
    return past.worst.is_urgent and not past.acknowledged_utc and not past.is_withdrawn


def _banner(live_state: LiveState, incidents: list[Incident], tracks: dict[str, LiveTrack]) -> dict[str, Any]:
    """The one thing that the operator must know."""
    (state, problems), radios = live_state.standing(in_full=True), live_state.radios()
    unseen = [one.latest for one in incidents if not one.acknowledged_utc]
    missed = [one.latest for one in live_state.past_incidents() if _was_missed(one)]
    faults = [live_state.radio_name(radio) for radio in radios if radio.is_fault]
    if incidents and (incidents[0].latest.is_urgent or state != "fault"):
        alert = moved_to(incidents[0].latest, tracks.get(incidents[0].latest.track))
        mood, headline, note = (
            _mood(alert),
            _marked(live_state, alert, _headline(alert)),
            _note(alert, len(incidents) - 1),
        )
    elif state == "fault":
        mood, headline, note = "deaf", "Sensor fault: drones may go unheard", problems.pop(0)
    elif missed:
        mood, headline, note = "doubt", "No alert now", f"{count_of(len(missed), 'alert')} ended unacknowledged"
    elif all(radio.state == "starting" for radio in radios):
        mood, headline, note = "doubt", "Not listening yet", problems.pop(0) if radios else ""
    elif state == "degraded":
        mood, headline, note = "doubt", "No alerts", problems.pop(0)
    else:
        drones = (track for track in tracks.values() if track.kind == "drone" and not track.part_of)
        friends = sum(drone.verdict == "cooperative" for drone in drones)
        mood, headline, note = "calm", "No alerts", count_of(friends, "cooperative drone") if friends else "Listening"
    return {
        "mood": mood,
        "headline": headline,
        "note": note,
        "problems": problems,
        "faults": ["no radio"] if state == "fault" and not faults else faults,
        "sounds": any(alert.is_urgent for alert in unseen),
        "unacknowledged": [alert.id for alert in (*unseen, *missed)],
    }


def _track(live_state: LiveState, track: LiveTrack, alert: AlertEvent | None) -> dict[str, Any]:
    cells = wording.track_cells(track)
    facts = wording.names(track) | wording.whereabouts(track) | {name: cells[name] for name in ("MHz", "Width", "SNR")}
    facts.pop("Aircraft", None)
    if track.seen_by != (live_state.sensor_id,):
        facts["Heard by"] = ", ".join(track.seen_by)
    facts["Track"] = track.id
    return {
        "id": track.id,
        "title": _marked(live_state, track, wording.title(track)),
        "verdict": ": ".join(filter(None, (track.verdict, track.reason))) or track.kind,
        "mood": _mood(alert) if alert else _MOODS[track.verdict],
        "facts": {name: value for name, value in facts.items() if value},
        "evidence": track.evidence,
        "place": place_of(track.latitude, track.longitude),
        "course_deg": track.course_deg if track.speed_m_s else None,
        "pilot": None if track.part_of else place_of(track.operator_latitude, track.operator_longitude),
        "trail": [[round(degrees, 6) for degrees in place] for place in live_state.trail(track.id)],
    }


def _radio(live_state: LiveState, radio: HealthEvent) -> dict[str, Any]:
    def bands(bands_hz: tuple[tuple[float, float], ...]) -> str:
        return ", ".join(f"{low / 1e6:.5g}\N{EN DASH}{high / 1e6:.5g} MHz" for low, high in bands_hz)

    facts = {
        "Watches": bands(radio.watched_hz),
        "Not watched": bands(radio.unwatched_hz),
        "Rate": radio.sample_rate_hz and f"{radio.sample_rate_hz / 1e6:g} MS/s",
        "Revisit": radio.revisit_s and f"{radio.revisit_s:.1f} s",
        "Level": radio.level_dbfs is not None and f"{radio.level_dbfs:.0f} dBFS",
        "Gaps": radio.gap_count and f"{radio.gap_count:,}, {radio.gap_s:.2f} s in all",
        "Left out": ", ".join(radio.shed),
    }
    verdict = "degraded" if radio.state == "ok" and problems_of(radio) else radio.state
    return {
        "title": live_state.radio_name(radio),
        "verdict": verdict,
        "mood": "deaf" if radio.is_fault else "calm" if verdict == "ok" else "doubt",
        "facts": {name: value for name, value in facts.items() if value},
        "evidence": [*[radio.detail] * (radio.state != "ok"), *radio.warnings],
    }


def live(backend: Backend) -> dict[str, Any]:
    live_state = backend.live_state
    incidents, tracks = live_state.open_incidents(), {track.id: track for track in live_state.tracks()}
    alerts = {one.latest.track: one.latest for one in incidents}
    places = {track_id: place for place, track_id in enumerate(alerts)}
    listed = sorted(
        tracks.values(),
        key=lambda one: (places.get(one.part_of or one.id, len(places)), get_args(Kind).index(one.kind), one.start_s),
    )
    outputs: list[dict[str, Any]] = [
        {
            "title": f"Output {worker.destination.name}",
            "verdict": "ok" if worker.is_up else "down",
            "mood": "calm" if worker.is_up else "doubt",
            "facts": {"Delivered": f"{worker.delivered:,}", "Owed": f"{worker.undelivered:,}"},
            "evidence": [],
        }
        for worker in backend.workers
    ]
    return {
        "sensor_id": live_state.sensor_id,
        "exercise": live_state.exercise,
        "banner": _banner(live_state, incidents, tracks),
        "tracks": [_track(live_state, one, alerts.get(one.part_of or one.id)) for one in listed[:_MOST_TRACKS]],
        "more_tracks": max(0, len(listed) - _MOST_TRACKS),
        "sensors": live_state.sensors(),
        "health": [*(_radio(live_state, radio) for radio in live_state.radios()), *outputs],
        "history_revision": live_state.revision,
        "site_revision": id(live_state.site),
    }


def history(backend: Backend) -> list[dict[str, Any]]:
    def row(incident: Incident) -> dict[str, Any]:
        alert = incident.latest if incident.is_open else incident.worst
        who = filter(None, (wording.title(alert), alert.aircraft and alert.serial))
        where = alert.zone and f"{alert.proximity} {alert.zone}"
        returns = f"came back {count_of(incident.return_count, 'time')}" if incident.return_count else None
        return {
            "id": alert.id,
            "raised_utc": utc_text(incident.raised_utc),
            "severity": alert.severity,
            "what": _marked(backend.live_state, alert, " ".join(who)),
            "why": ", ".join(filter(None, (alert.reason, where, returns))),
            "ending": None if incident.is_open else incident.latest.reason,
            "is_acknowledged": incident.acknowledged_utc is not None,
            "has_clip": backend.clips.find(alert.id) is not None,
        }

    past = (one for one in backend.live_state.past_incidents() if not one.is_withdrawn)
    return [row(incident) for incident in (*backend.live_state.open_incidents(), *past)]


def _thinned(ring: Doubles) -> Any:
    return ring[:: 1 + len(ring) // _MOST_CORNERS].round(1).tolist()


def zones(site: Site) -> dict[str, Any]:
    """Their rings are in metres east and north of the origin."""
    areas = [(zone.name, "restricted" if zone.restricted else "other", zone.volumes) for zone in site.zones]
    areas += [(one.name, "intent", tuple(leg.volume for leg in one.legs)) for one in site.permits if one.legs]
    origin: Place | None = site.sensor or next((one.outline.origin for *_, volumes in areas for one in volumes), None)
    return {
        "origin": origin,
        "zones": [
            {"name": name, "kind": kind, "rings": [_thinned(ring) for ring in volume.outline.rings(origin)]}
            for name, kind, volumes in areas
            for volume in volumes
            if origin
        ],
    }
