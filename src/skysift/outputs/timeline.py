"""An incident or a flight told in order. The scan's report, the incident report and the page all use it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from skysift.core.events import AlertEvent
from skysift.outputs import wording
from skysift.outputs.findings import zones_of
from skysift.outputs.paths import Step, highest, is_measured

UNIX_ZERO = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Times:
    """Writes seconds from `zero_utc` as dates. With no `zone`, local time is this machine's."""

    zone: tzinfo | None = None
    zero_utc: datetime = UNIX_ZERO

    @classmethod
    def in_zone(cls, name: str | None) -> "Times":
        """Make one for Unix seconds, in the zone of a stored name."""
        try:
            return cls(ZoneInfo(name) if name else None)
        except (ZoneInfoNotFoundError, ValueError):  # each local time shows its offset, so it stays true
            return cls()

    def moment(self, at: float) -> datetime:
        """Give the local time."""
        return (self.zero_utc + timedelta(seconds=at)).astimezone(self.zone)

    def utc(self, at: float) -> str:
        """Write the date and time in UTC."""
        return f"{self.moment(at).astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"

    def local(self, at: float) -> str:
        """Write the local date and time, with the offset that tells a repeated hour apart."""
        text = self.moment(at).isoformat(" ", "seconds")
        return f"{text[:19]} {text[19:]}"

    def both(self, at: float) -> str:
        """Write the time in UTC, and then the local time."""
        return f"{self.utc(at)} ({self.local(at)} local)"

    @property
    def zone_name(self) -> str:
        """The local zone, in words."""
        return str(self.zone) if self.zone else "this computer's time zone"


class Entry(NamedTuple):
    """One line of a timeline."""

    at: float
    text: str
    kind: Literal["heard", "alert", "zone", "act"] = "heard"


def _where(step: Step) -> str:
    levels = (f"{name.lower()} {value}" for name, value in wording.level(step).items())
    return ", ".join(filter(None, (wording.coordinates(step.place), *levels)))


def _alert_entries(events: Iterable[tuple[float, AlertEvent]]) -> Iterator[Entry]:
    before: AlertEvent | None = None
    for at, alert in events:
        stood = before if before and before.state != "cleared" else None
        if alert.state == "cleared":
            yield Entry(at, f"Alert cleared: {alert.reason}", "alert")
        else:
            yield from (Entry(at, text, "alert") for text in _changes(stood, alert, is_return=before is not stood))
            yield from (Entry(at, text, "zone") for text in _crossings(stood, alert))
        before = alert


def _changes(before: AlertEvent | None, alert: AlertEvent, *, is_return: bool) -> Iterator[str]:
    why = ". ".join(filter(None, (f"{alert.severity}, {alert.reason}", alert.detail)))
    if before is None:
        yield f"Alert raised{' again' * is_return}: {why}"
    elif (before.severity, before.reason, before.emergency) != (alert.severity, alert.reason, alert.emergency):
        yield f"Alert now {why}"
    for name, value in wording.names(alert).items() if before else ():
        if before and name not in wording.names(before):
            yield f"{name}: {value}"


def _crossings(before: AlertEvent | None, alert: AlertEvent) -> Iterator[str]:
    were, are = zones_of(before) if before else (), zones_of(alert)
    if alert.proximity == "unknown":  # to lose its position is not to see it leave
        if before is None or before.proximity != "unknown":
            yield "Position unknown" + (f"; it was last {wording.inside(were)}" if were else "")
        return
    was_placed = before is not None and before.proximity != "unknown"
    # An earlier release stored only the innermost zone, so it cannot show that an outer one was left.
    yield from (f"Left {zone}" for zone in were if zone not in are and (alert.zones or not are))
    yield from (f"{'Entered' if was_placed else 'Found inside'} {zone}" for zone in are if zone not in were)
    is_news = before is None or (before.proximity, before.zone) != (alert.proximity, alert.zone)
    if is_news and alert.proximity == "approaching" and alert.zone not in were:
        yield f"Approaching {alert.zone}"
    elif is_news and alert.proximity == "outside" and not were:
        yield "Outside the zones"


def timeline(
    first_at: float, last_at: float | None, events: Sequence[tuple[float, AlertEvent]], steps: Sequence[Step]
) -> list[Entry]:
    """Tell when it was first and last heard, what its alert went through, and the main points of its path."""
    entries = [Entry(first_at, "First heard")]
    placed, top = [one for one in steps if one.place], highest(steps)
    if placed:
        entries.append(
            Entry(placed[0].at, f"First position: {_where(placed[0])} ({wording.origin_of_position(placed[0])})")
        )
    elif steps:
        entries.append(Entry(steps[0].at, f"First bearing: {wording.bearing(steps[0])}"))
    if piloted := next((one for one in steps if one.pilot), None):
        entries.append(Entry(piloted.at, f"Pilot first broadcast at {wording.coordinates(piloted.pilot)}"))
    entries += _alert_entries(events)
    if top:
        ((name, value),) = wording.level(top).items()
        entries.append(Entry(top.at, f"Greatest {name.lower()}: {value}"))
    if len(placed) > 1:
        origin = f" ({wording.origin_of_position(placed[-1])})" * is_measured(placed[-1])
        entries.append(Entry(placed[-1].at, f"Last position: {_where(placed[-1])}{origin}"))
    if last_at is not None:
        inside = next((zones_of(alert) for _, alert in reversed(events) if alert.state != "cleared"), ())
        is_over = bool(events) and events[-1][1].state == "cleared" and events[-1][0] < last_at
        still = f", still {wording.inside(inside)}" if inside and not is_over else ""
        entries.append(Entry(last_at, f"Last heard{still}"))
    return sorted(entries, key=lambda entry: entry.at)
