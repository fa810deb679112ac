"""Events in words, the same on the terminal and in the report."""

from collections.abc import Iterable

from skysift.core.events import AlertEvent, SubjectEvent, SummaryEvent, TrackEvent
from skysift.core.units import count_of, format_hz, format_seconds
from skysift.links import LINKS
from skysift.outputs.findings import Findings

_MOST_LISTED = 5
_FLOOD = "a flood of identities"


def link_title(link: str) -> str:
    return LINKS[link].title if link in LINKS else "Unidentified signal"


def where(track: TrackEvent) -> str:
    """Its frequency, or its offset from an unknown centre; in MHz; a range if it moves."""
    if track.offset_hz is None or track.span_hz is None or track.bandwidth_hz is None:
        return f"{track.frequency_hz / 1e6:.1f}" if track.frequency_hz else ""
    sign, middle_hz = ("+", track.offset_hz) if track.frequency_hz is None else ("", track.frequency_hz)
    reach_hz = (track.span_hz - track.bandwidth_hz) / 2
    sides = (-1, 1) if reach_hz > track.bandwidth_hz / 2 else (0,)
    digits = 1 if track.span_hz > 1e6 else 2
    return " to ".join(f"{(middle_hz + side * reach_hz) / 1e6:{sign}z.{digits}f}" for side in sides)


def track_cells(track: TrackEvent) -> dict[str, str]:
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


def names(subject: SubjectEvent) -> dict[str, str]:
    """Who it claims to be."""
    values = {
        "Aircraft": subject.aircraft,
        "Serial": subject.serial,
        "Registration": subject.registration,
        "Tag": subject.tag,
        "Operator": subject.operator_id,
    }
    return {name: value for name, value in values.items() if value}


def whereabouts(subject: SubjectEvent) -> dict[str, str]:
    """Where it claims to be, and its pilot."""
    values: dict[str, str] = {"Mode": subject.mode or ""}
    if subject.latitude is not None:
        values["Position"] = f"{subject.latitude:.5f}, {subject.longitude:.5f}"
    if subject.height_m is not None:
        values["Height"] = f"{subject.height_m:z.0f} m"
    elif subject.altitude_m is not None:
        values["Altitude"] = f"{subject.altitude_m:z.0f} m (datum {subject.altitude_datum or 'unknown'})"
    if subject.range_m is not None:
        values["Range"] = f"{subject.range_m:,.0f} m on {subject.bearing_deg:03.0f}°"
    if subject.operator_latitude is not None and subject.operator_longitude is not None:
        values["Pilot"] = f"{subject.operator_latitude:.5f}, {subject.operator_longitude:.5f}"
    return {name: value for name, value in values.items() if value}


def _listed(titles: Iterable[str]) -> str:
    different = list(dict.fromkeys(titles))
    more = len(different) - _MOST_LISTED
    return ", ".join(different[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def title(track: SubjectEvent) -> str:
    return track.aircraft or track.serial or track.registration or track.operator_id or link_title(track.link)


def headline(findings: Findings) -> str:
    """Whether there is a drone and, if not, what there is."""
    tracks = [track for track in findings.tracks if not track.part_of]
    alerting = findings.alerts_by_track
    drones = [track for track in tracks if track.kind == "drone"]
    if unwanted := _listed(
        _FLOOD if track.reason == "flood of identities" else title(track) for track in drones if track.id in alerting
    ):
        friends = _listed(title(track) for track in drones if track.id not in alerting)
        return f"Drone found: {unwanted}." + (f" Also a cooperative one: {friends}." if friends else "")
    if drones:
        return f"Cooperative drone: {_listed(map(title, drones))}."
    if controllers := _listed(title(track) for track in tracks if track.kind == "controller"):
        return f"No drone heard, but a controller is: {controllers}."
    if findings.is_of_packets:
        return "No drone identity in these packets."
    unknown = sum(track.kind == "unknown" for track in tracks)
    heard = [_listed(link_title(track.link) for track in tracks if track.kind == "ambient")]
    heard.append(count_of(unknown, "unidentified signal") if unknown else "")
    return f"No drone. Heard: {', '.join(filter(None, heard))}." if tracks else "No drone. Heard: only noise."


def extent(summary: SummaryEvent) -> str:
    words = [format_seconds(summary.duration_s)]
    if summary.packet_count is not None:
        broadcasts = count_of(summary.identity_count, "drone broadcast")
        return ", ".join([*words, count_of(summary.packet_count, "packet"), broadcasts])
    if summary.sample_rate_hz:
        words[0] += f" at {summary.sample_rate_hz / 1e6:.10g} MS/s"
    words.append("centre unknown" if summary.center_hz is None else f"centre {summary.center_hz / 1e6:.10g} MHz")
    return ", ".join([*words, count_of(summary.burst_count, "burst")])


def alert_line(alert: AlertEvent) -> str:
    place = {None: "", "unknown": ", position unknown", "outside": ", outside the zones"}.get(
        alert.proximity, f", {alert.proximity} {alert.zone}"
    )
    return f"Alert {alert.id}, {title(alert)} ({alert.track}): {alert.reason}{place}"


def alert_notes(alert: AlertEvent, findings: Findings) -> list[str]:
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
