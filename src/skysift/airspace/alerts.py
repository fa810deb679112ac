"""The life of one track's alert: raised, updated and cleared, and carried on from an earlier incident."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from typing import Any

from skysift.airspace.incidents import PastIncident
from skysift.airspace.judgement import Judgement, clearing_of
from skysift.core.earth import Fix
from skysift.core.events import WITHDRAWALS, AlertEvent, Clearing

NAMELESS = ("identity pending", "no identity")

Describe = Callable[[Fix | None], dict[str, Any]]
"""Gives the fields of an alert that come from its track, at a fix or else at its latest."""


class AlertBook:
    """Numbers and counts the alerts of one run."""

    def __init__(self, id_suffix: str) -> None:
        self._numbers, self._id_suffix = count(1), id_suffix
        self.count = 0
        """Of those raised and not withdrawn."""

    def new_id(self) -> str:
        """Count one more alert, and name it."""
        self.count += 1
        return f"A{next(self._numbers)}{self._id_suffix}"


class Alert:
    """A track has at most one at a time."""

    def __init__(self, book: AlertBook) -> None:
        self._book = book
        self.standing: AlertEvent | None = None
        self.incident: PastIncident | None = None
        """The earlier one that it carries on."""
        self._awaiting: PastIncident | None = None
        """That incident, until this alert has taken its id."""
        self._marked_id: str | None = None
        """Of an alert that a mark cleared. It is the same incident if the mark is undone."""
        self._news: object = None

    @property
    def id(self) -> str | None:
        """The id of the alert that stands."""
        return self.standing.id if self.standing else None

    def carry_on(self, incident: PastIncident) -> None:
        """Its next event has the incident's alert id, and any alert of its own is withdrawn."""
        self.incident = self._awaiting = incident

    def hand_over(self, leader: "Alert") -> bool:
        """Give its incident to the alert that it is merged into, or it would be withdrawn. Says whether it did."""
        if not self.incident or leader.incident:
            return False
        leader.incident, leader._awaiting = self.incident, self._awaiting
        if self._carries_on:
            leader._awaiting = replace(self.incident, alert=self.standing, ended_s=None, is_counted=True)
            self.standing = None
        return True

    @property
    def _carries_on(self) -> bool:
        return bool(self.incident and self.incident.alert and self.incident.alert.id == self.id)

    def report(self, judgement: Judgement, news: object, describe: Describe, now_s: float) -> Iterator[AlertEvent]:
        """Raise, update or clear it. It is updated when `news` changes."""
        own, alert_id = self.standing, self.id or self._marked_id
        if (earlier := self._awaiting) and earlier.alert and not earlier.has_lapsed(now_s):
            stands = earlier.ended_s is None
            if stands or judgement.severity:
                self.standing, alert_id = earlier.alert if stands else None, earlier.alert.id
                self._awaiting = self._news = None
                self._book.count += not earlier.is_counted
        replaced = own if own is not self.standing else None
        if judgement.severity is None:
            if self.standing:
                self._marked_id = self.id if clearing_of(judgement) else None
                yield from self.clear(self._why_clear(self.standing, judgement), judgement, describe)
        elif self.standing is None or news != self._news:
            self._news, self._marked_id = news, None
            self.standing = AlertEvent(
                **describe(judgement.fix) | judgement.alert_fields(),
                id=alert_id or self._book.new_id(),
                state="updated" if self.standing else "raised",
            )
            yield self.standing
        if replaced:
            yield self._cleared(replaced, self._why_clear(replaced, judgement), judgement, describe)

    def _why_clear(self, alert: AlertEvent, judgement: Judgement) -> Clearing:
        if marked := clearing_of(judgement):
            return marked
        if judgement.verdict != "cooperative":
            # Another alert covers it, or a model no longer hears a drone.
            return "merged" if judgement.verdict else "no longer heard"
        is_vouched_for = alert.tag is not None and judgement.detail is None  # by another track, and not by a permit
        was_nameless = alert.reason in NAMELESS or is_vouched_for
        # To withdraw an alert that was raised again would erase the earlier visit.
        has_returned = self._carries_on and self.incident is not None and self.incident.ended_s is not None
        return "identified" if was_nameless and not has_returned else "now cooperative"

    def clear(self, why: Clearing, judgement: Judgement, describe: Describe) -> Iterator[AlertEvent]:
        """Clear it, if it stands."""
        if alert := self.standing:
            self.standing = None
            yield self._cleared(alert, why, judgement, describe)

    def _cleared(self, alert: AlertEvent, why: Clearing, judgement: Judgement, describe: Describe) -> AlertEvent:
        self._book.count -= why in WITHDRAWALS
        values = describe(None)
        values.update(kind=alert.kind, track=alert.track, verdict=judgement.verdict or alert.verdict)
        values.update(state="cleared", reason=why, detail=None)
        return replace(alert, **values)
