"""What the page is told of the present. Every decision and sentence is made here, and the page only draws."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any, get_args

from skysift.airspace.marks import possible_marks
from skysift.core.bursts import Kind
from skysift.core.earth import Place, place_of
from skysift.core.events import AlertEvent, HealthEvent
from skysift.core.units import count_of
from skysift.outputs import wording
from skysift.outputs.acts import OUTCOMES, Act
from skysift.outputs.live_state import LiveState, problems_of
from skysift.outputs.paths import Step, has_measured_bearing, is_measured, is_rough
from skysift.outputs.records import Incident, LiveTrack, RemoteHealth
from skysift.outputs.site_plan import plan_of
from skysift.outputs.store.actions import edition_of, proposal_title
from skysift.outputs.timeline import Times
from skysift.outputs.web.backend import Backend
from skysift.outputs.web.banner import (
    STALE_AFTER_S,
    banner,
    in_precedence,
    labelled,
    mood_of,
    position_age_s,
    was_missed,
)
from skysift.site.site import FixedEmitter, Site

_MOST_TRACKS = 80  # more than a person reads, and few enough to draw three times a second
_MOODS = {"cooperative": "calm", "non-cooperative": "doubt", None: ""}
_MARK_WORDS = {"fixed": "marked as fixed", "ours": "marked as ours", "snooze": "snoozed", None: None}


def position(subject: LiveTrack | AlertEvent | Step, sensor: Place | None) -> dict[str, Any]:
    """Say what the map draws of a position, or of a bearing measured at `sensor`."""
    bearings_deg = [one for one in (subject.bearing_deg, subject.mirror_bearing_deg) if one is not None]
    bearing = {"start": sensor, "degrees": bearings_deg, "error_deg": subject.bearing_error_deg}
    return {
        "place": place_of(subject.latitude, subject.longitude),
        "course_deg": subject.course_deg if wording.course(subject) else None,
        "error_m": subject.position_error_m,
        "is_measured": is_measured(subject),
        "is_rough": is_rough(subject),
        "bearing": bearing | {"words": wording.bearing(subject)} if sensor and has_measured_bearing(subject) else None,
        "pilot": place_of(subject.operator_latitude, subject.operator_longitude),
    }


def _drawn(live_state: LiveState, subject: LiveTrack | AlertEvent, track_id: str, mood: str) -> dict[str, Any]:
    sensors = live_state.sensors()
    sensor = sensors.get(subject.sensor_id) or (live_state.site.sensor if len(sensors) == 1 else None)
    is_part = isinstance(subject, LiveTrack) and subject.part_of is not None
    trail = (step.place for step in live_state.trail(track_id) if not is_rough(step))
    return position(subject, sensor) | {
        "id": track_id,
        "label": "controller"
        if subject.kind == "controller"
        else labelled(live_state, subject, wording.title(subject)),
        "mood": mood,
        "is_controller": subject.kind == "controller",
        "age_s": position_age_s(live_state, subject),
        "trail": [[round(degrees, 6) for degrees in place] for place in trail if place],
        "home": None if is_part else place_of(subject.home_latitude, subject.home_longitude),
        **({"pilot": None} if is_part else {}),
    }


def _card(
    live_state: LiveState, subject: LiveTrack | AlertEvent, alert: AlertEvent | None, parts: list[LiveTrack]
) -> dict[str, Any]:
    """One aircraft has one card, which holds its other links. After a restart an alert may have no track yet."""
    track = subject if isinstance(subject, LiveTrack) else None
    track_id = subject.track if isinstance(subject, AlertEvent) else subject.id
    title, mood = wording.title(subject), mood_of(alert) if alert else _MOODS[subject.verdict]
    facts = {name: value for name, value in wording.names(subject).items() if (name, value) != ("Aircraft", title)}
    facts |= wording.whereabouts(subject)
    evidence = [*filter(None, [alert and alert.detail]), "It has not been heard since the restart"]
    if track:
        cells = wording.track_cells(track)
        facts |= {name: cells[name] for name in ("MHz", "Width", "SNR")}
        facts["Heard by"] = ", ".join(track.seen_by) if track.seen_by != (live_state.sensor_id,) else ""
        evidence = list(track.evidence)
    if (heard_utc := live_state.heard_utc(track_id)) and subject.verdict:
        silent_s = live_state.now_utc().timestamp() - heard_utc.timestamp()
        facts["Last heard"] = f"{wording.duration(silent_s)} ago" if silent_s > STALE_AFTER_S else ""
    facts["Also on"] = ", ".join(f"{wording.link_title(one.link)} {wording.where(one)} MHz" for one in parts)
    facts["Track"] = track_id
    verdict = ": ".join(filter(None, (subject.verdict, subject.reason))) or subject.kind
    flags = "EMERGENCY" * subject.emergency, verdict, _MARK_WORDS[(alert or subject).mark]
    return {
        "id": track_id,
        "title": labelled(live_state, subject, title),
        "verdict": ", ".join(filter(None, flags)),
        "mood": mood,
        "facts": {name: value for name, value in facts.items() if value},
        "evidence": evidence,
        "marks": possible_marks(track) if track else (),
        "drawn": [
            _drawn(live_state, subject, track_id, mood),
            *(_drawn(live_state, one, one.id, mood) for one in parts),
        ],
    }


def _radio(live_state: LiveState, radio: HealthEvent) -> dict[str, Any]:
    facts = {
        "Watches": wording.bands(radio.watched_hz),
        "Not watched": wording.bands(radio.unwatched_hz),
        "Rate": radio.sample_rate_hz and f"{radio.sample_rate_hz / 1e6:g} MS/s",
        "Revisit": radio.revisit_s and f"{radio.revisit_s:.1f} s",
        "Locating": radio.locating_share and f"{radio.locating_share:.0%} of the time",
        "Level": radio.level_dbfs is not None and f"{radio.level_dbfs:.0f} dBFS",
        "Gaps": radio.gap_count and f"{radio.gap_count:,}, {radio.gap_s:.2f} s in all",
        "Left out": ", ".join(radio.shed),
    }
    verdict = "degraded" if radio.state == "ok" and problems_of(radio) else radio.state
    # A part that is no radio, such as the broker, has only its detail to show.
    shows_detail = radio.state != "ok" or not any(facts.values())
    return {
        "title": live_state.radio_name(radio),
        "verdict": verdict,
        "mood": "deaf" if radio.is_fault else "calm" if verdict == "ok" else "doubt",
        "facts": {name: value for name, value in facts.items() if value},
        "evidence": [*[radio.detail] * shows_detail, *radio.warnings],
    }


def _sensors(live_state: LiveState, radios: list[HealthEvent]) -> list[dict[str, Any]]:
    """Each sensor shows its worst radio. A merging station has none of its own, and is not drawn."""
    places, found = live_state.sensors(), []
    is_merging = any(radio.sensor_id != live_state.sensor_id for radio in radios)
    for name, place in places.items():
        own = [_radio(live_state, radio) for radio in radios if radio.sensor_id == name]
        silent = (
            {"mood": "deaf", "verdict": "not heard from"} if is_merging else {"mood": "doubt", "verdict": "starting"}
        )
        worst = max(own, key=lambda one: ("calm", "doubt", "deaf").index(one["mood"]), default=silent)
        if own or not (is_merging and name == live_state.sensor_id):
            label = (name if is_merging else "sensor") + (f": {worst['verdict']}" if worst["mood"] != "calm" else "")
            found.append({"label": label, "place": place, "mood": worst["mood"]})
    return found


def _cards(live_state: LiveState, tracks: list[LiveTrack]) -> tuple[list[dict[str, Any]], int]:
    """List the cards with the most urgent first. Returns how many more there are too."""
    alerts = {one.latest.track: one.latest for one in in_precedence(live_state)}
    ids, ranks, parts = (
        {one.id for one in tracks},
        {track_id: rank for rank, track_id in enumerate(alerts)},
        defaultdict(list),
    )
    for track in tracks:
        parts[track.part_of if track.part_of in ids and track.id not in alerts else None].append(track)
    leaders = sorted(
        parts[None], key=lambda one: (ranks.get(one.id, len(ranks)), get_args(Kind).index(one.kind), one.start_s)
    )
    unheard = [alert for alert in alerts.values() if alert.track not in ids]
    cards = [_card(live_state, live_state.last_known(alert), alert, []) for alert in unheard[: _MOST_TRACKS // 2]]
    cards += [_card(live_state, one, alerts.get(one.id), parts[one.id]) for one in leaders[: _MOST_TRACKS - len(cards)]]
    cards.sort(key=lambda card: ranks.get(card["id"], len(ranks)))
    return cards, len(leaders) + len(unheard) - len(cards)


def live(backend: Backend) -> dict[str, Any]:
    """Give the banner, the tracks, the sensors and the health."""
    live_state = backend.live_state
    tracks, radios = live_state.tracks(), sorted(live_state.radios(), key=lambda one: not one.is_fault)
    cards, more = _cards(live_state, tracks)
    outputs: list[dict[str, Any]] = [
        {
            "title": f"Output {worker.destination.name}",
            "verdict": "ok" if worker.is_up else "down",
            "mood": "calm" if worker.is_up else "doubt",
            "facts": {"Delivered": f"{worker.delivered:,}", "Waiting": f"{worker.undelivered:,}"},
            "evidence": [],
        }
        for worker in backend.workers
    ]
    has_samples = any(radio.sample_rate_hz and not isinstance(radio, RemoteHealth) for radio in radios)
    return {
        "sensor_id": live_state.sensor_id,
        "exercise": live_state.exercise,
        "banner": banner(live_state, tracks),
        "tracks": cards,
        "more_tracks": more,
        "sensors": _sensors(live_state, radios),
        "health": [*(_radio(live_state, radio) for radio in radios), *outputs],
        "has_waterfall": has_samples or backend.spectrum.has_had_rows,
        "proposal_count": len(backend.actions.proposals()),
        "stale_after_s": STALE_AFTER_S,
        "history_revision": [live_state.run_id, live_state.revision],
        "site_revision": [live_state.run_id, id(live_state.site)],
    }


def incident_row(live_state: LiveState, incident: Incident, times: Times) -> dict[str, Any]:
    """Give an incident's line in a list."""
    alert = incident.latest if incident.is_open else incident.worst
    is_past = incident.zones and not incident.is_open
    where = wording.inside(incident.zones, alert.zone) if is_past else wording.proximity(alert)
    returns = f"came back {count_of(incident.return_count, 'time')}" if incident.return_count else None
    return {
        "id": alert.id,
        "edition": edition_of(incident),
        "raised": times.local(incident.raised_utc.timestamp()),
        "severity": alert.severity,
        "what": labelled(live_state, alert, wording.full_title(alert)),
        "why": ", ".join(filter(None, (alert.reason, where, returns))),
        "ending": None if incident.is_open else incident.latest.reason,
        "is_snoozed": incident.is_snoozed,
        "is_acknowledged": incident.acknowledged_utc is not None,
        "is_missed": not incident.is_open and was_missed(incident),
        "outcome": incident.outcome,
        "is_kept": incident.is_kept,
    }


def history(backend: Backend) -> list[dict[str, Any]]:
    """List the incidents that stand, and the latest others."""
    live_state, times = backend.live_state, Times(backend.live_state.site.time_zone)
    names = {act.alert: act.by for act in backend.actions.log()[::-1] if act.by and act.kind in ("acknowledge", "note")}
    past = (one for one in live_state.past_incidents() if not one.is_withdrawn)
    return [
        incident_row(live_state, one, times)
        | {"by": names.get(one.latest.id), "has_clip": backend.clips.find(one.latest.id) is not None}
        for one in (*in_precedence(live_state), *past)
    ]


def _fingerprint(fixed: FixedEmitter) -> str:
    level = fixed.snr_db is not None and f"{fixed.snr_db:.0f} dB over the noise"
    parts = fixed.link and wording.link_title(fixed.link), f"{fixed.frequency_hz / 1e6:.1f} MHz", level
    return ", ".join(part for part in parts if part)


def marks(backend: Backend) -> dict[str, Any]:
    """List the proposals, the marks in force, the site file's fixed emitters, and the log."""
    site, actions = backend.live_state.site, backend.actions
    times = Times(site.time_zone)

    def in_force(act: Act) -> dict[str, Any]:
        mark = act.mark
        facts = {
            "Known by": mark and mark.nuisance and _fingerprint(mark.nuisance),
            "By": act.by,
            "Since": times.local(act.time_utc.timestamp()),
            "Until at most": mark and mark.until_utc and times.local(mark.until_utc.timestamp()),
        }
        title = f"{act.note}: {act.subject}" if act.note else act.subject
        return {
            "id": act.id,
            "title": title,
            "verdict": act.verb.lower(),
            "facts": {name: text for name, text in facts.items() if text},
        }

    fixed = (*site.nuisances, *site.fixed_emitters)
    return {
        "proposals": [{"key": one.key, "title": proposal_title(one), "why": one.why} for one in actions.proposals()],
        "in_force": [
            *map(in_force, actions.in_force()),
            *(
                {"title": one.name, "verdict": "in the site file", "facts": {"Known by": _fingerprint(one)}}
                for one in fixed
            ),
        ],
        "log": [
            {"id": act.id, "time": times.local(act.time_utc.timestamp()), "words": act.words, "alert": act.alert}
            for act in actions.log()
        ],
    }


def zones(site: Site) -> dict[str, Any]:
    """Give what changes only with the site file: the plan, the base map, and the choices in the forms."""
    base_map = site.base_map and {name: value for name, value in asdict(site.base_map).items() if name != "path"}
    return {
        "areas": [vars(area) for area in plan_of(site).areas],
        "base_map": base_map,
        "zone_names": [zone.name for zone in site.restricted_zones],
        "time_zone": Times(site.time_zone).zone_name.replace("this computer's", "the sensor's"),
        "outcomes": OUTCOMES,
    }
