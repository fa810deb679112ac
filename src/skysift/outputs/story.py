"""A stored incident in words, for its report, the page and the terminal."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from skysift.core.earth import Place, place_of
from skysift.core.events import SubjectEvent
from skysift.core.units import count_of
from skysift.outputs import wording
from skysift.outputs.live_state import SILENT_AFTER_S
from skysift.outputs.paths import Step, best_placed, highest, is_measured, step_of, whereabouts_of
from skysift.outputs.records import time_of
from skysift.outputs.store.archive import IncidentRecord
from skysift.outputs.store.health import HealthSpan
from skysift.outputs.timeline import Entry, Times, timeline

Row = dict[str, str]
_MOST_HEALTH_ROWS = 40


def _position(step: Step) -> str:
    return f"{wording.coordinates(step.place)} ({wording.origin_of_position(step)})"


@dataclass
class IncidentStory:
    """Each property is one part of the telling."""

    record: IncidentRecord

    @property
    def id(self) -> str:
        """The alert's id."""
        return self.record.incident.latest.id

    @property
    def is_open(self) -> bool:
        """Whether the alert still stands."""
        return self.record.incident.is_open

    @cached_property
    def times(self) -> Times:
        """The writer of its times, in the site's zone."""
        return Times.in_zone(self.record.plan.time_zone)

    @cached_property
    def _subjects(self) -> list[SubjectEvent]:
        """The events and tracks that are of the aircraft itself, and not of a link that is part of it."""
        tracks = (one.latest for one in self.record.tracks if not one.latest.part_of)
        return sorted([*self.record.events, *tracks], key=time_of)

    @cached_property
    def steps(self) -> list[Step]:
        """The aircraft's path. With no stored path, it is the places that its events give."""
        parts = {one.latest.id for one in self.record.tracks if one.latest.part_of and one.latest.kind != "drone"}
        if steps := [one for one in self.record.steps if one.track not in parts]:
            return steps
        events = (one for one in self.record.events if one.state != "cleared")
        made = (step_of(whereabouts_of(one), one.track, time_of(one).timestamp()) for one in events)
        return list(filter(None, made))

    @cached_property
    def pilot(self) -> Place | None:
        """Where the pilot was last said to be."""
        places = [place_of(one.operator_latitude, one.operator_longitude) for one in self._subjects]
        return next(filter(None, reversed([*places, *(one.pilot for one in self.steps)])), None)

    @cached_property
    def controller(self) -> Step | None:
        """The last measured position of its controller, which is where its pilot stood."""
        ids = {one.latest.id for one in self.record.tracks if one.latest.kind == "controller"}
        return next((one for one in reversed(self.record.steps) if one.track in ids and is_measured(one)), None)

    @cached_property
    def home(self) -> Place | None:
        """Where it said that it took off."""
        return next(filter(None, (place_of(one.home_latitude, one.home_longitude) for one in self._subjects)), None)

    @cached_property
    def sensors(self) -> dict[str, Place]:
        """Where the merged sensors were. It is empty for a single one, which the site places."""
        return {one.sensor_id: place for one in self.record.health if (place := place_of(one.latitude, one.longitude))}

    @cached_property
    def first_at(self) -> float:
        """When it was first heard."""
        firsts = (self.record.incident.raised_utc, *(one.first_utc for one in self.record.tracks))
        return min([*(one.timestamp() for one in firsts), *(one.at for one in self.steps[:1])])

    @cached_property
    def last_at(self) -> float | None:
        """When it was last heard. Once its tracks are erased, only the end of its alert is known."""
        heard = [one.last_heard_utc.timestamp() for one in self.record.tracks if one.last_heard_utc]
        heard += [one.at for one in self.steps[-1:]]
        return max(self.first_at, *heard) if heard else None

    @property
    def headline(self) -> str:
        """What happened, in a line."""
        incident = self.record.incident
        what = "Controller" if incident.worst.kind == "controller" else "Drone"
        where = (
            wording.inside(incident.zones, incident.worst.zone) if incident.zones else wording.proximity(incident.worst)
        )
        if incident.worst.proximity in (None, "unknown") and not incident.zones:
            where = "heard"
        named = next((one for one in reversed(self._subjects) if wording.names(one)), incident.worst)
        return f"{what} {where}: {wording.title(named)}"

    @property
    def warnings(self) -> list[str]:
        """What a reader must know before the rest."""
        incident = self.record.incident
        warnings = {
            "EXERCISE. This is a drill or a replay, and no real incident.": incident.worst.exercise,
            f"This alert was withdrawn, as {incident.latest.reason}.": incident.is_withdrawn,
            "This alert still stands, so the record is not complete.": incident.is_open,
            "Its identity, path, notes and clip have expired, and only this summary is left.": self.record.is_erased,
        }
        return [sentence for sentence, applies in warnings.items() if applies]

    @property
    def facts(self) -> Row:
        """The main facts, by label."""
        incident, both, last_at = self.record.incident, self.times.both, self.last_at
        facts: dict[str, str | None] = {
            "Raised" if self.record.is_erased else "First heard": both(self.first_at),
            "Last heard": None if last_at is None else both(last_at),
            "Heard for": None if last_at is None else wording.duration(last_at - self.first_at),
            "Alert": f"{incident.worst.severity}, {incident.worst.reason}",
            "Came back": count_of(incident.return_count, "time") if incident.return_count else None,
            "Zones entered": ", ".join(incident.zones),
        }
        for subject in self._subjects:
            facts |= wording.names(subject)
        if top := highest(self.steps):
            for name, value in wording.level(top).items():
                facts[f"Greatest {name.lower()}"] = f"{value}, at {self.times.utc(top.at)}"
        last = next((one for one in reversed(self.steps) if one.place), None)
        facts["Last position"] = last and _position(last)
        if last and (good := best_placed(self.steps)[-1]) is not last:
            facts["Last good position"] = f"{_position(good)}, at {self.times.utc(good.at)}"
        facts["Last bearing"] = wording.bearing(self.steps[-1]) if self.steps else None
        facts["Pilot"] = self.pilot and f"{wording.coordinates(self.pilot)} (as broadcast)"
        if step := self.controller:
            facts["Controller"] = _position(step)
        elif not (self.pilot or self.record.is_erased):
            facts["Pilot"] = "Position not known"
        facts["Take-off point"] = self.home and f"{wording.coordinates(self.home)} (as broadcast)"
        facts["Outcome"] = incident.outcome or "None given"
        facts["Kept from erasure"] = "Yes" if incident.is_kept else "No"
        sensors: Mapping[str, Place | None] = self.sensors or {incident.worst.sensor_id: self.record.plan.sensor}
        facts["Sensors" if len(sensors) > 1 else "Sensor"] = "; ".join(
            name + (f", at {wording.coordinates(place)}" if place else "") for name, place in sensors.items()
        )
        return {name: value for name, value in facts.items() if value}

    @cached_property
    def entries(self) -> list[Entry]:
        """The timeline, without what people did."""
        events = [(time_of(one).timestamp(), one) for one in self.record.events]
        raised_at = self.record.incident.raised_utc.timestamp()
        if self.record.is_erased:
            ended = [Entry(events[-1][0], f"Alert cleared: {events[-1][1].reason}", "alert")] * (not self.is_open)
            return [Entry(raised_at, "Alert raised", "alert"), *ended]
        entries = timeline(self.first_at, self.last_at, events, self.steps)
        if events[0][0] > raised_at + 1e-3:  # an earlier release stored only an alert's worst event, and its last
            first = next(one for one in entries if one.kind == "alert")
            entries[entries.index(first)] = first._replace(text=first.text.replace("Alert raised:", "Alert now"))
            entries = sorted([*entries, Entry(raised_at, "Alert raised", "alert")], key=lambda one: one.at)
        return entries

    @cached_property
    def act_entries(self) -> list[Entry]:
        """What people did, in order."""
        entries = [Entry(one.time_utc.timestamp(), one.words, "act") for one in self.record.acts]
        if (seen_utc := self.record.incident.acknowledged_utc) and all(
            a.kind != "acknowledge" for a in self.record.acts
        ):
            entries.append(Entry(seen_utc.timestamp(), "Acknowledged", "act"))
        return sorted(entries, key=lambda one: one.at)

    def _rows(self, entries: list[Entry]) -> list[Row]:
        times = self.times
        return [
            {"UTC": times.utc(at).removesuffix(" UTC"), "Local": times.local(at), "What": text}
            for at, text, _ in entries
        ]

    @property
    def timeline(self) -> list[Row]:
        """The timeline's table."""
        return self._rows(self.entries)

    @property
    def acts(self) -> list[Row]:
        """The table of who did what."""
        return self._rows(self.act_entries)

    no_acts = "Nobody has acknowledged it."

    @property
    def evidence(self) -> list[tuple[str, Row, tuple[str, ...]]]:
        """A heading, the measurements and the sentences of each track."""
        found = []
        for track in (one.latest for one in self.record.tracks):
            cells = wording.track_cells(track)
            measured = {name: cells[name] for name in ("MHz", "Width", "SNR", "Bursts") if cells[name]}
            measured |= {name: text for name, text in wording.whereabouts(track).items() if name == "Levels"}
            found.append((f"{wording.link_title(track.link)}, track {track.id}", measured, track.evidence))
        return found

    @property
    def _period(self) -> tuple[float, float]:
        ended_at = time_of(self.record.incident.latest).timestamp()
        return self.first_at, max(ended_at, self.last_at or ended_at)

    @cached_property
    def _health_runs(self) -> list[list[HealthSpan]]:
        """Each radio's spans, joined where nothing changed between them."""
        runs: list[list[HealthSpan]] = []
        for span in sorted(self.record.health, key=lambda one: one.name):
            last = runs[-1][-1] if runs else None
            goes_on = last and (last.name, last.until_at) == (span.name, span.from_at)
            if not (last and goes_on and (last.state, last.watched_hz) == (span.state, span.watched_hz)):
                runs.append([])
            runs[-1].append(span)
        return runs

    @property
    def health_verdict(self) -> str:
        """Whether the radios could be trusted throughout, in a sentence or two."""
        if not self.record.health:
            return "No health was stored for this time."
        (first_at, last_at), troubles = self._period, []
        for name in sorted({one.name for one in self.record.health}):
            during = [
                one
                for one in self.record.health
                if one.name == name and one.until_at > first_at and one.from_at < last_at
            ]
            working_s = sum(
                min(one.until_at, last_at) - max(one.from_at, first_at) for one in during if one.state == "ok"
            )
            faults = sorted({one.state for one in during} - {"ok", "starting"})
            # The first and last reports of a run come a moment after it starts and before it stops.
            if (lost_s := last_at - first_at - working_s) > SILENT_AFTER_S or faults:
                why = f" ({', '.join(faults)})" if faults else ""
                troubles.append(f"{name} was not working for {wording.duration(math.ceil(lost_s))} of it{why}")
        return f"{'; '.join(troubles)}." if troubles else "Every radio was working throughout."

    @property
    def health(self) -> list[Row]:
        """The table of each radio's states."""
        rows = []
        for run in self._health_runs[:_MOST_HEALTH_ROWS]:
            first, gap_s, shedding_s = run[0], sum(one.gap_s for one in run), sum(one.shedding_s for one in run)
            notes = [
                first.detail,
                first.watched_hz and first.state == "ok" and f"Watching {wording.bands(first.watched_hz)}",
                first.unwatched_hz and f"Not watching {wording.bands(first.unwatched_hz)}",
                gap_s and f"{wording.duration(gap_s)} of samples lost",
                shedding_s and f"Some work left out for {wording.duration(shedding_s)}",
                *dict.fromkeys(warning for one in run for warning in one.warnings),
            ]
            period = f"{self.times.utc(first.from_at)[11:-4]} to {self.times.utc(run[-1].until_at)[11:-4]}"
            local = " to ".join(self.times.local(at)[11:19] for at in (first.from_at, run[-1].until_at))
            words = ". ".join(str(one) for one in notes if one)
            rows.append({"Radio": first.name, "UTC": period, "Local": local, "State": first.state, "Notes": words})
        return rows
