"""The page's banner: the one thing that the operator must know, and what one press acknowledges."""

from typing import Any

from skysift.core.events import AlertEvent, Event
from skysift.core.units import count_of
from skysift.outputs import wording
from skysift.outputs.live_state import LiveState
from skysift.outputs.paths import is_rough
from skysift.outputs.records import Incident, LiveTrack, time_of
from skysift.outputs.store.actions import edition_of

STALE_AFTER_S = 6.0
"""The slowest identity comes round to one channel every 4.5 s, so an older position has missed an update."""
_PLACELESS: dict[str | None, str] = {"unknown": "heard, position unknown", "outside": "outside the zones"}


def labelled(live_state: LiveState, event: Event, text: str) -> str:
    """Mark another sensor's drill, which must not pass for real. The page marks its own as a whole."""
    return f"EXERCISE {text}" if event.exercise and not live_state.exercise else text


def mood_of(alert: AlertEvent) -> str:
    """Choose an alert's colour."""
    return "alert" if alert.is_urgent and alert.mark != "snooze" else "doubt"


def position_age_s(live_state: LiveState, subject: AlertEvent | LiveTrack) -> float | None:
    """Say how old a position or a measured bearing is."""
    if subject.position_time_utc is None or (subject.latitude is None and subject.bearing_deg is None):
        return None
    return max(0.0, live_state.now_utc().timestamp() - subject.position_time_utc.timestamp())


def was_missed(past: Incident) -> bool:
    """Say whether an alert sounded, and ended with nobody having seen it."""
    is_explained = past.is_withdrawn or past.latest.reason.startswith("marked")
    return past.worst.is_urgent and not past.acknowledged_utc and not is_explained


def _is_new(incident: Incident) -> bool:
    return not (incident.acknowledged_utc or incident.is_snoozed)


def _precedence(incident: Incident) -> tuple[object, ...]:
    """What sounds comes first, so that it is never hidden behind an alert that has been dealt with."""
    alert = incident.latest
    is_loud, is_new = mood_of(alert) == "alert", _is_new(incident)
    return not (is_loud and is_new), not is_loud, alert.exercise, not is_new, -alert.rank, -time_of(alert).timestamp()


def in_precedence(live_state: LiveState) -> list[Incident]:
    """List the incidents that stand, in the order in which the page shows them."""
    return sorted(live_state.open_incidents(), key=_precedence)


def _headline(alert: AlertEvent) -> str:
    if alert.reason == "flood of identities":
        return "Flood of drone identities"
    what = "Controller" if alert.kind == "controller" else "Drone in emergency" if alert.emergency else "Drone"
    where = f"{alert.proximity} {alert.zone}" if alert.zone else _PLACELESS.get(alert.proximity, "heard")
    return f"{'Snoozed: ' + what.lower() if alert.mark == 'snooze' else what} {where}"


def _note(live_state: LiveState, alert: AlertEvent) -> str:
    where, age_s = wording.whereabouts(alert), position_age_s(live_state, alert)
    parts = (
        wording.full_title(alert),
        age_s and age_s > STALE_AFTER_S and f"position {wording.duration(age_s)} old",
        f"placed only to ± {alert.position_error_m:,.0f} m" if is_rough(alert) else where.get("Range"),
        "Measured bearing" in where and f"bearing {where['Measured bearing']}",
        "Height" in where and f"{where['Height']} up",
        alert.reason,
    )
    return " · ".join(part for part in parts if isinstance(part, str))


def _others(others: list[Incident], missed_count: int) -> str:
    new = sum(map(_is_new, others))
    standing = others and count_of(len(others), "more alert") + (f", {new:,} new" if new else "")
    return " · ".join(filter(None, (standing or "", f"{missed_count:,} ended unacknowledged" * bool(missed_count))))


def _calm(live_state: LiveState, tracks: list[LiveTrack], state: str, problems: list[str]) -> tuple[str, str, str]:
    radios = live_state.radios()
    if all(radio.state == "starting" for radio in radios):
        return "doubt", "Not listening yet", problems.pop(0) if radios else ""
    if state == "degraded":
        return "doubt", "No alerts", problems.pop(0)
    friends = sum(one.kind == "drone" and one.verdict == "cooperative" and not one.part_of for one in tracks)
    marks = sum(one.mark in ("fixed", "ours") and not one.part_of for one in tracks)
    notes = friends and count_of(friends, "cooperative drone"), marks and f"{count_of(marks, 'track')} marked"
    return "calm", "No alerts", " · ".join(note for note in notes if note) or "Listening"


def _offer(incident: Incident) -> dict[str, Any]:
    alert = incident.latest
    return {
        "id": alert.id,
        "what": wording.full_title(alert),
        "edition": edition_of(incident),
        "is_new": _is_new(incident),
    }


def banner(live_state: LiveState, tracks: list[LiveTrack]) -> dict[str, Any]:
    """Say what the banner shows. Its button acknowledges only the alert that it names."""
    (state, problems), incidents = live_state.standing(in_full=True), in_precedence(live_state)
    missed = [one for one in live_state.past_incidents() if was_missed(one)]
    faults = [live_state.radio_name(radio) for radio in live_state.radios() if radio.is_fault]
    faults = faults or ["no radio"] * (state == "fault")
    named, others, fault = None, "", ""
    if incidents and (mood_of(incidents[0].latest) == "alert" or state != "fault"):
        named, alert = incidents[0], live_state.last_known(incidents[0].latest)
        mood, headline, note = mood_of(alert), labelled(live_state, alert, _headline(alert)), _note(live_state, alert)
        others = _others(incidents[1:], len(missed))
        fault = f"Sensor fault{f's ({len(faults)})' * (len(faults) > 1)}. {problems.pop(0)}" if faults else ""
    elif state == "fault":
        mood, headline, note = "deaf", "Sensor fault: drones may go unheard", problems.pop(0)
        others = _others(incidents, len(missed)).replace("more ", "")
    elif missed:
        named, others = missed[0], _others([], len(missed) - 1).replace(" ended", " more ended")
        what = f"{labelled(live_state, named.worst, _headline(named.worst))} · {wording.full_title(named.worst)}"
        mood, headline, note = "doubt", "No alert now", f"Ended unacknowledged: {what}"
    else:
        mood, headline, note = _calm(live_state, tracks, state, problems)
    return {
        "mood": mood,
        "headline": headline,
        "note": note,
        "others": others,
        "fault": fault,
        "problems": problems,
        "faults": faults,
        "sounds": any(one.latest.is_urgent and _is_new(one) for one in incidents),
        "alert": named and _offer(named),
    }
