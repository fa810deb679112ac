"""Carries out what people do at a station, and logs it: acknowledging, keeping, marking and undoing."""

import secrets
import threading
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from skysift.airspace.marks import Mark, Marks, Proposal, Survey, make_mark
from skysift.core.errors import SkysiftError
from skysift.core.events import MarkKind
from skysift.outputs import wording
from skysift.outputs.acts import LASTING, LONGEST_NAME, LONGEST_NOTE, OUTCOMES, Act, ActKind, Outcome, typed_text
from skysift.outputs.live_state import MOST_PAST_INCIDENTS, LiveState
from skysift.outputs.records import Incident, to_json, utc_at
from skysift.outputs.store.archive import Archive
from skysift.outputs.store.writer import StoreWriter

LONGEST_SNOOZE_S = 12 * 3600  # a shift; what lasts longer should be marked as fixed, or allowed


def new_act(kind: ActKind, by: str = "", note: str = "", **more: Any) -> Act:
    """Make a line of the log, with what was typed checked."""
    by, note = " ".join(typed_text(by, "name", LONGEST_NAME).split()), typed_text(note, "note", LONGEST_NOTE)
    return Act(id=secrets.token_hex(8), time_utc=datetime.now(UTC), kind=kind, by=by, note=note, **more)


def edition_of(incident: Incident) -> str:
    """Sum up what makes an alert sound again, so that only what a person saw is acknowledged."""
    return f"{incident.return_count} {incident.latest.severity}"


def proposal_title(proposal: Proposal) -> str:
    """Name a link that looks fixed."""
    return f"{wording.link_title(proposal.link)} at {proposal.frequency_hz / 1e6:.1f} MHz"


class Actions:
    """Each method raises `SkysiftError` with a sentence for the person, if it cannot do what was asked.

    `lock` must be the one under which the station adds alerts, so that an older state is never saved over a newer.
    """

    def __init__(self, live_state: LiveState, store_writer: StoreWriter, marks: Marks, lock: threading.Lock) -> None:
        self._live_state, self._store_writer, self._marks, self._lock = live_state, store_writer, marks, lock
        self._in_force = {act.id: act for act in store_writer.acts_in_force}
        self._log = store_writer.latest_acts
        self._hand_marks_over()
        self._saved_survey = marks.survey = store_writer.database.setting("survey", Survey) or ()
        store_writer.on_tick, store_writer.settings = self._end_what_has_lapsed, self._changed_survey

    def in_force(self) -> list[Act]:
        """List the marks and dismissals that hold now, the newest first."""
        return list(self._in_force.copy().values())[::-1]

    def log(self) -> list[Act]:
        """List the latest acts that have not expired, the newest first."""
        oldest_utc = utc_at(max(0.0, self._store_writer.retention.oldest_at))
        return [act for act in reversed(self._log) if act.time_utc >= oldest_utc]

    def proposals(self) -> list[Proposal]:
        """List the links that look fixed, but for those that someone has said are not."""
        dismissed = {act.proposal for act in self.in_force()}
        return [one for one in self._marks.proposals() if one.key not in dismissed]

    def knows(self, alert_id: str) -> bool:
        """Say whether there is an incident of that id, in memory or in the store."""
        with suppress(SkysiftError):
            return bool(self._find(alert_id))
        return False

    def acknowledge(
        self, alert_id: str, *, by: str = "", note: str = "", outcome: Outcome | None = None, edition: str | None = None
    ) -> None:
        """Record that a person has seen an alert. If it was acknowledged already, only a note or outcome is added.

        With an `edition`, an alert that has got worse or come back since the person saw it is not acknowledged.
        """
        if outcome not in (None, *OUTCOMES):
            raise SkysiftError(f"{outcome!s:.40} is not an outcome; use one of: {', '.join(OUTCOMES)}")
        stored, act = self._find(alert_id), new_act("note", by, note, outcome=outcome, alert=alert_id)
        with self._lock:
            incident = self._live_state.incident(alert_id) or stored
            has_changed = incident.is_open and edition not in (None, edition_of(incident))
            if not (incident.acknowledged_utc or has_changed):
                self._record(new_act("acknowledge", by, note, outcome=outcome, alert=alert_id))
                if seen := self._live_state.amend(alert_id, acknowledged_utc=act.time_utc):
                    self._store_writer.add_incident(seen)
            elif act.note or outcome or (act.by and not has_changed and not self._has_signed(act)):
                self._record(act)
            elif not incident.acknowledged_utc:
                raise SkysiftError("the alert has just changed; read it again")
            if outcome:
                self._live_state.amend(alert_id, outcome=outcome)

    def _has_signed(self, act: Act) -> bool:
        return any((one.alert, one.by) == (act.alert, act.by) for one in self._log)

    def keep(self, alert_id: str, *, is_kept: bool = True, by: str = "") -> None:
        """Keep an incident whole until it is released, or release it."""
        if self._find(alert_id).is_kept != is_kept:
            with self._lock:
                self._record(new_act("keep" if is_kept else "release", by, alert=alert_id))
                self._live_state.amend(alert_id, is_kept=is_kept)

    def mark(self, kind: MarkKind, track_id: str, *, by: str = "", name: str = "", for_s: float | None = None) -> None:
        """Mark a track as fixed or as ours, or snooze it. That acknowledges its alert."""
        if not (track := next((one for one in self._live_state.tracks() if one.id == track_id), None)):
            raise SkysiftError("that track is no longer heard")
        if for_s is not None and not 0 < for_s <= LONGEST_SNOOZE_S:
            raise SkysiftError(f"a snooze lasts up to {LONGEST_SNOOZE_S // 3600} hours")
        alert = next((one.latest for one in self._live_state.open_incidents() if one.latest.track == track_id), None)
        act = new_act(kind, by, name)
        until_utc = act.time_utc + timedelta(seconds=for_s) if for_s and kind == "snooze" else None
        mark = make_mark(kind, track, alert, id=act.id, name=act.note[:LONGEST_NAME], by=act.by, until_utc=until_utc)
        subject = wording.full_title(track)
        if alert and not self._find(alert.id).acknowledged_utc:
            self.acknowledge(alert.id, by=by)
        with self._lock:
            self._record(
                replace(act, time_utc=datetime.now(UTC), alert=alert.id if alert else None, subject=subject, mark=mark)
            )

    def answer_proposal(self, key: str, *, is_fixed: bool, by: str = "", name: str = "") -> None:
        """Mark a proposed link as fixed, or stop proposing it."""
        if not (proposal := next((one for one in self.proposals() if one.key == key), None)):
            raise SkysiftError("that proposal no longer stands")
        act = new_act("fixed" if is_fixed else "dismiss", by, name, subject=proposal_title(proposal))
        mark = proposal.mark(id=act.id, name=act.note[:LONGEST_NAME], by=act.by)
        with self._lock:
            self._record(replace(act, mark=mark) if is_fixed else replace(act, proposal=key))

    def undo(self, act_id: str, *, by: str = "") -> None:
        """End a mark or a dismissal. What it silenced alerts again."""
        if not self._end(act_id, "undo", by=by):
            raise SkysiftError("that mark has ended already")

    def _end(self, act_id: str, kind: ActKind, by: str = "", why: str = "") -> bool:
        with self._lock:
            if act := self._in_force.get(act_id):
                subject = ". ".join(filter(None, (f"{act.verb}: {act.subject}", why)))
                self._record(new_act(kind, by, alert=act.alert, subject=subject, ends=act.id))
        return act is not None

    def _end_what_has_lapsed(self) -> None:
        for act_id, why in self._marks.spent().items():
            self._end(act_id, "lapse", why=why)

    def _changed_survey(self) -> dict[str, str]:
        if (survey := self._marks.survey) == self._saved_survey:
            return {}
        self._saved_survey = survey
        return {"survey": to_json(survey, Survey)}

    def _find(self, alert_id: str) -> Incident:
        if incident := self._live_state.incident(alert_id):
            return incident
        self._store_writer.flush()
        for stored, _ in Archive(self._store_writer.database.path.parent, lambda _: None).find([alert_id]):
            return stored
        raise SkysiftError("there is no such alert")

    def _record(self, act: Act) -> None:
        self._store_writer.add_act(act)
        self._log = [*self._log[1 - MOST_PAST_INCIDENTS :], act]
        self._in_force.pop(act.ends or "", None)
        if act.kind in LASTING:
            self._in_force[act.id] = act
        self._hand_marks_over()
        self._live_state.revision += 1

    def _hand_marks_over(self) -> None:
        marks: list[Mark] = [act.mark for act in self._in_force.values() if act.mark]
        self._marks.current = tuple(marks)
