"""Events in words, the same on the terminal, on the page, in the reports and in messages."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import timedelta

from skysift.core.earth import Place, place_of
from skysift.core.events import AlertEvent, SubjectEvent, SummaryEvent, TrackEvent
from skysift.core.units import count_of, format_hz, format_seconds
from skysift.links import LINKS
from skysift.outputs.findings import Findings
from skysift.outputs.paths import Step, has_measured_bearing, is_measured

_MOST_LISTED = 5
_FLOOD = "a flood of identities"
_METHODS: dict[str | None, str] = {
    "tdoa": "time differences",
    "bearings": "crossed bearings",
    "levels": "signal levels",
}


def link_title(link: str) -> str:
    """Name a link for people."""
    return LINKS[link].title if link in LINKS else "Unidentified signal" if link == "unknown" else link


def where(track: TrackEvent) -> str:
    """Give a track's frequency in MHz, or its offset from an unknown centre. It is a range if the track hops."""
    if track.offset_hz is None or track.span_hz is None or track.bandwidth_hz is None:
        return f"{track.frequency_hz / 1e6:.{1 if track.frequency_hz >= 1e7 else 4}f}" if track.frequency_hz else ""
    sign, middle_hz = ("+", track.offset_hz) if track.frequency_hz is None else ("", track.frequency_hz)
    reach_hz = (track.span_hz - track.bandwidth_hz) / 2
    sides = (-1, 1) if reach_hz > track.bandwidth_hz / 2 else (0,)
    digits = 1 if track.span_hz > 1e6 else 2
    return " to ".join(f"{(middle_hz + side * reach_hz) / 1e6:{sign}z.{digits}f}" for side in sides)


def track_cells(track: TrackEvent) -> dict[str, str]:
    """Give a track's row in a table, by column."""
    return {
        "Id": track.id,
        "Link": track.link,
        "Kind": track.kind,
        "Verdict": track.verdict or "",
        "MHz": where(track),
        "Width": "" if track.bandwidth_hz is None else format_hz(track.bandwidth_hz),
        "SNR": "" if track.snr_db is None else f"{track.snr_db:z.0f} dB",
        "Bursts": f"{track.burst_count:,}",
        "Sure": "" if track.confidence is None else f"{track.confidence:.0%}",
    }


def aircraft_name(aircraft: str | None, source: str | None, probability: float | None) -> str | None:
    """Name a type of aircraft, so that a model's guess reads as one."""
    if not aircraft or source != "model":
        return aircraft
    return f"possibly {aircraft} (a model's guess{'' if probability is None else f', {probability:.0%}'})"


def _aircraft(subject: SubjectEvent) -> str | None:
    return aircraft_name(subject.aircraft, subject.aircraft_source, subject.aircraft_probability)


def mode_name(mode: str | None, source: str | None) -> str | None:
    """Say what an aircraft is doing, so that a model's guess reads as one."""
    return f"possibly {mode} (a model's guess)" if mode and source == "model" else mode


def names(subject: SubjectEvent) -> dict[str, str]:
    """Say who it claims to be, as labelled values."""
    values = {
        "Aircraft": _aircraft(subject),
        "Type": subject.aircraft_type,
        "Serial": subject.serial,
        "Registration": subject.registration,
        "Tag": subject.tag,
        "Operator": subject.operator_id,
    }
    return {name: value for name, value in values.items() if value}


def coordinates(place: Place | None) -> str | None:
    """Write a latitude and longitude to about a metre, in the form that map programs take."""
    return place and f"{place.latitude:.5f}, {place.longitude:.5f}"


def degrees(angle_deg: float) -> str:
    """Write a direction in three figures, as aviation does."""
    return f"{round(angle_deg) % 360:03}°"


def bearing(subject: SubjectEvent | Step) -> str | None:
    """Write its measured bearing, if it has one, with the error and the mirror image."""
    if not has_measured_bearing(subject):
        return None
    words = " or ".join(degrees(one) for one in (subject.bearing_deg, subject.mirror_bearing_deg) if one is not None)
    return words + (f" ± {max(1, subject.bearing_error_deg):.0f}°" if subject.bearing_error_deg else "")


def origin_of_position(subject: SubjectEvent | Step) -> str:
    """Say where a position came from, and how far off it may be."""
    error = f"± {max(1, subject.position_error_m):,.0f} m, " if subject.position_error_m else ""
    method = _METHODS.get(subject.position_source, subject.position_source)
    return error + (f"measured by {method}" if is_measured(subject) else "as broadcast")


def level(subject: SubjectEvent | Step) -> dict[str, str]:
    """Give its height or, failing that, its altitude, as a labelled value."""
    if subject.height_m is not None:
        return {"Height": f"{subject.height_m:z,.0f} m"}
    if subject.altitude_m is not None:
        return {"Altitude": f"{subject.altitude_m:z,.0f} m (datum {subject.altitude_datum or 'unknown'})"}
    return {}


def course(subject: SubjectEvent | Step) -> str | None:
    """Give its course and speed, if it is moving."""
    if subject.course_deg is None or not round(subject.speed_m_s or 0):
        return None
    return f"{degrees(subject.course_deg)} at {subject.speed_m_s:.0f} m/s"


def whereabouts(subject: SubjectEvent) -> dict[str, str]:
    """Say where it is, how that is known, and where its pilot is, as labelled values."""
    place = place_of(subject.latitude, subject.longitude)
    values = {"Mode": mode_name(subject.mode, subject.mode_source), "Position": coordinates(place)}
    if place and (subject.position_error_m or is_measured(subject)):
        values["Accuracy"] = origin_of_position(subject)
    values |= {**level(subject), "Course": course(subject)}
    if subject.range_m is not None and subject.bearing_deg is not None:
        values["Range"] = f"{subject.range_m:,.0f} m on {degrees(subject.bearing_deg)}"
    values["Measured bearing"] = bearing(subject)
    levels_db = subject.levels_db or {}
    values["Levels"] = ", ".join(f"{sensor} {snr_db:z.0f} dB" for sensor, snr_db in levels_db.items())
    values["Signal"] = subject.level_trend
    values["Pilot"] = coordinates(place_of(subject.operator_latitude, subject.operator_longitude))
    values["Take-off point"] = coordinates(place_of(subject.home_latitude, subject.home_longitude))
    return {name: value for name, value in values.items() if value}


def duration(seconds: float) -> str:
    """Write a length of time in its two largest units."""
    if (whole_s := round(seconds)) < 60:
        return f"{whole_s} s" if seconds >= 1 or not seconds else format_seconds(seconds)
    parts = (whole_s // 86_400, "d"), (whole_s // 3600 % 24, "h"), (whole_s // 60 % 60, "min"), (whole_s % 60, "s")
    first = next(index for index, (count, _) in enumerate(parts) if count)
    return " ".join(f"{count:,} {unit}" for count, unit in parts[first : first + 2] if count)


def bands(bands_hz: Iterable[tuple[float, float]]) -> str:
    """Write ranges of frequency in MHz."""
    return ", ".join(f"{low / 1e6:.5g}\N{EN DASH}{high / 1e6:.5g} MHz" for low, high in bands_hz)


def _listed(titles: Iterable[str]) -> str:
    different = list(dict.fromkeys(titles))
    more = len(different) - _MOST_LISTED
    return ", ".join(different[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def title(subject: SubjectEvent) -> str:
    """Give a track or an alert a short name. What it broadcast comes before a model's guess."""
    said = subject.aircraft if subject.aircraft_source != "model" else None
    ids = subject.serial or subject.registration or subject.operator_id
    return said or ids or _aircraft(subject) or link_title(subject.link)


def full_title(subject: SubjectEvent) -> str:
    """Name a drone so that it can be told from another of its make: by its id, or else by its frequency."""
    name, said = title(subject), subject.serial or subject.registration or subject.tag
    channel = f"at {subject.frequency_hz / 1e6:.1f} MHz" if subject.frequency_hz else ""
    return name if said == name else f"{name} {said or channel}".strip()


def _drone_title(track: TrackEvent) -> str:
    """A maker's name alone says little, so its serial goes beside it."""
    if track.reason == "flood of identities":
        return _FLOOD
    return full_title(track) if track.serial and not track.model else title(track)


def headline(findings: Findings) -> str:
    """Say whether there is a drone and, if not, what there is."""
    tracks = [track for track in findings.tracks if not track.part_of]
    alerting = findings.alerts_by_track
    drones = [track for track in tracks if track.kind == "drone"]
    counts = Counter({alerting[one.id].id: _drone_title(one) for one in drones if one.id in alerting}.values())
    if unwanted := _listed(name + f" ({count:,} alerts)" * (count > 1) for name, count in counts.items()):
        friends = _listed(_drone_title(track) for track in drones if track.id not in alerting)
        return f"Drone found: {unwanted}." + (f" Also a cooperative one: {friends}." if friends else "")
    if drones:
        return f"Cooperative drone: {_listed(map(_drone_title, drones))}."
    if controllers := _listed(title(track) for track in tracks if track.kind == "controller"):
        return f"No drone heard, but a controller is: {controllers}."
    if not findings.was_searched:
        return "Drones were not looked for."
    if findings.is_of_packets:
        return "No drone identity in these packets."
    unknown = sum(track.kind == "unknown" for track in tracks)
    heard = [_listed(link_title(track.link) for track in tracks if track.kind == "ambient")]
    heard.append(count_of(unknown, "unidentified signal") if unknown else "")
    return f"No drone. Heard: {', '.join(filter(None, heard))}." if tracks else "No drone. Heard: only noise."


def extent(summary: SummaryEvent) -> str:
    """Say how much was scanned."""
    words = [format_seconds(summary.duration_s)]
    if summary.packet_count is not None:
        broadcasts = count_of(summary.identity_count, "drone broadcast")
        return ", ".join([*words, count_of(summary.packet_count, "packet"), broadcasts])
    if summary.sample_rate_hz:
        words[0] += f" at {summary.sample_rate_hz / 1e6:.10g} MS/s"
    words.append("centre unknown" if summary.center_hz is None else f"centre {summary.center_hz / 1e6:.10g} MHz")
    return ", ".join([*words, count_of(summary.burst_count, "burst")])


def heard(track: TrackEvent, summary: SummaryEvent) -> str:
    """Say when in a scan a track was first and last heard, with the date if the recording gives it."""
    words = f"Heard from {format_seconds(track.start_s)} to {format_seconds(track.end_s)}"
    if summary.time_utc is None:
        return words
    last_utc = summary.time_utc - timedelta(seconds=summary.duration_s - track.end_s)
    return f"{words} (last at {last_utc:%Y-%m-%d %H:%M:%S} UTC)"


def proximity(alert: AlertEvent) -> str:
    """Say where an alert is against the zones. It is empty for a site that has none."""
    placeless = {None: "", "unknown": "position unknown", "outside": "outside the zones"}
    return placeless.get(alert.proximity, f"{alert.proximity} {alert.zone}")


def inside(zones: Sequence[str], first: str | None = None) -> str:
    """Say which zones it was inside, starting with `first` if that is one of them."""
    *others, last = sorted(zones, key=lambda zone: zone != first)
    return f"inside {', '.join(others)} and {last}" if others else f"inside {last}"


def alert_line(alert: AlertEvent) -> str:
    """Tell an alert in one line."""
    flags = "emergency" * (alert.emergency and alert.reason != "emergency"), "snoozed" * (alert.mark == "snooze")
    why = ", ".join(filter(None, (alert.reason, proximity(alert), *flags)))
    return f"Alert {alert.id}, {title(alert)} ({alert.track}): {why}"


def alert_notes(alert: AlertEvent, findings: Findings) -> list[str]:
    """Tell what an alert of a scan went through, and its detail."""
    story = findings.stories[alert.id]
    raised = story.raised
    when = f"Raised at {format_seconds(raised.time_s)}"
    if raised.time_utc:
        when += f" ({raised.time_utc:%Y-%m-%d %H:%M:%S} UTC)"
    steps = [(one.time_s, f"{one.proximity} {one.zone}", "") for one in story.visits.values()]
    if len(steps) == 1 and alert.zone and story.visits.get((alert.zone, alert.proximity)) is raised:
        steps = []  # the alert's own line says it all
    if again := story.last_return:
        times = f" {story.return_count:,} times, the last" if story.return_count > 1 else ""
        steps.insert(0, (again.time_s, f"raised again{times}", ""))
    if story.cleared:
        steps.append((story.cleared.time_s, "cleared", f", {story.cleared.reason}"))
    for time_s, what, why in sorted(steps, key=lambda step: step[0]):
        when += f"; {what} at {format_seconds(time_s)}{why}"
    return [when, *filter(None, [alert.detail])]
