"""One track, and the events that it gives."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from skysift.airspace.aircraft import Aircraft
from skysift.airspace.aircraft_table import LONGEST_HOLD_S, LOST_AFTER_S
from skysift.airspace.alerts import NAMELESS, Alert, AlertBook
from skysift.airspace.description import Subject, evidence_of, identity_fields, measured_fields
from skysift.airspace.incidents import PastIncident
from skysift.airspace.judgement import Judgement
from skysift.airspace.measured import Measurements
from skysift.airspace.model_votes import ModelVotes
from skysift.airspace.positions import fix_of, position_fields
from skysift.core.bursts import Kind
from skysift.core.earth import Bearing, Fix
from skysift.core.events import AlertEvent, Clearing, Clock, TrackEvent
from skysift.emitters.ageing import MISSES, Age
from skysift.emitters.emitter import Emitter
from skysift.locate.trend import LevelTrend
from skysift.site.site import Site

__all__ = ["Assessment", "Subject", "Track", "is_video"]


def is_video(subject: Subject) -> bool:
    """Whether it is a drone's link that may have an aircraft to speak for it."""
    return isinstance(subject, Emitter) and subject.kind == "drone" and subject.type.role == "video"


@dataclass(frozen=True)
class Assessment:
    """All that is concluded about a track. Its events follow from this and from what was measured."""

    kind: Kind
    judgement: Judgement = field(default_factory=Judgement)
    aircraft: str | None = None
    mode: str | None = None
    part_of: "Track | None" = None
    """The track that speaks for this one."""
    notes: tuple[str, ...] = ()
    aircraft_probability: float | None = None
    """Only if `aircraft` is a model's guess."""
    is_mode_guessed: bool = False


class Track:
    """An emitter, an aircraft or a flood, with its assessment and its alert."""

    def __init__(self, id: str, subject: Subject, alerts: AlertBook) -> None:
        self.id, self.subject, self.alert = id, subject, Alert(alerts)
        self.assessment = Assessment("unknown")
        self.age, self.model_votes, self.measurements, self.trend = Age(), ModelVotes(), Measurements(), LevelTrend()
        self.waiting_since_s = subject.start_s
        """For an identity; minus infinity once that is settled."""
        self.was_full_alert = False
        """Whether it has alerted as nobody's friend. A friend who turns up later does not excuse it."""
        self._news: tuple[object, ...] | None = None
        self._told_bearing: Bearing | None = None

    def carry_on(self, incident: PastIncident) -> None:
        """Take up an earlier incident, with what was known of it."""
        self.alert.carry_on(incident)
        if incident.ended_s is not None:
            self.age = incident.age
        if (alert := incident.alert) is None:
            return
        stands = incident.ended_s is None
        # What may be a friend's has its wait again, and so has a friend that strayed, left and is back.
        if alert.reason == "not authorised" or (stands and (alert.is_urgent or alert.reason not in NAMELESS)):
            self.waiting_since_s = -math.inf
        self.was_full_alert |= alert.is_urgent or (alert.kind, alert.severity) == ("controller", "low")
        if stands and isinstance(subject := self.subject, Aircraft):
            doubt = alert.doubt or (alert.detail if alert.reason == "suspect identity" else None)
            fix = fix_of(alert, subject.end_s)
            subject.senders.recall(fix if fix and fix.source == "broadcast" else None, doubt)
            if alert.emergency:
                subject.emergency_s = subject.end_s

    def hand_over(self, leader: "Track") -> None:
        """Give its incident to the track that it is about to be merged into."""
        if self.alert.hand_over(leader.alert):
            leader.waiting_since_s = min(leader.waiting_since_s, self.waiting_since_s)

    def as_incident(self, now_s: float) -> PastIncident | None:
        """What to remember of an aircraft that has gone."""
        if not isinstance(subject := self.subject, Aircraft):
            return None
        return PastIncident(subject.said.role, subject.ids, self.alert.standing, self.age, now_s, is_counted=True)

    @property
    def hold_s(self) -> float:
        """The silence that ends it, if it is no emitter's."""
        return min(max(LOST_AFTER_S, MISSES * self.age.longest_gap_s), LONGEST_HOLD_S)

    @property
    def is_overdue(self) -> bool:
        """Whether it lasts only because it is heard seldom. It may have gone, so it accounts for no other signal."""
        return self.age.silent_s > LOST_AFTER_S

    @property
    def is_alerting_in_full(self) -> bool:
        """Whether it is, or may yet be, taken for no friend's, so that a second track would tell no worse news."""
        judgement = self.assessment.judgement
        is_lesser = judgement.is_lessened and judgement.reason != "identity pending"
        return judgement.verdict == "non-cooperative" and not is_lesser

    @property
    def is_ambient(self) -> bool:
        """Whether it is an emitter that nothing takes for a drone or a controller."""
        is_quiet = isinstance(self.subject, Emitter) and self.subject.kind in ("ambient", "unknown")
        return is_quiet and not self.assessment.judgement.verdict

    @property
    def may_follow(self) -> bool:
        """Whether it is a video link or an encrypted broadcast, which an aircraft may speak for."""
        subject = self.subject
        return subject.is_encrypted if isinstance(subject, Aircraft) else is_video(subject)

    @property
    def depends_on_others(self) -> bool:
        """Whether its assessment may change while it is silent, with the other tracks or as a measurement ages."""
        if isinstance(self.subject, Emitter):
            return not self.is_ambient
        return self.may_follow or not self.measurements.is_empty

    @property
    def emitters(self) -> list[Emitter]:
        """Its own bursts. A flood has none, nor has what was heard only in packets."""
        if isinstance(self.subject, Aircraft):
            return [*self.subject.radios.values()]
        return [self.subject] if isinstance(self.subject, Emitter) else []

    @property
    def claimed(self) -> Fix | None:
        """The position that it broadcasts."""
        return self.subject.fix if isinstance(self.subject, Aircraft) else None

    def report(self, site: Site, clock: Clock, now_s: float) -> Iterator[TrackEvent | AlertEvent]:
        """Give whatever has changed since the last report."""
        subject, assessment, claimed = self.subject, self.assessment, self.claimed
        judgement, is_new = assessment.judgement, self._news is None
        time_s = subject.start_s if is_new else now_s
        fix = self.measurements.shown(claimed, now_s)
        bearing = None if fix else self._bearing(now_s)
        who = subject.ids.keys() - {"address"} if isinstance(subject, Aircraft) else None
        shared = (
            (who, assessment.aircraft, assessment.aircraft_probability is None),
            (judgement.reason, judgement.mark, judgement.emergency, judgement.doubt is None),
            (fix and fix.source, bearing is None),
        )
        # No identity event carries a measured position, so each is news.
        measured = fix and fix is not claimed and fix.time_s, bearing, self.trend.word
        conclusions = assessment.kind, assessment.mode, assessment.is_mode_guessed, assessment.part_of
        news = shared, measured, conclusions, judgement.verdict, isinstance(subject, Emitter) and subject.match
        if news != self._news:
            self._news = news
            yield self.event("new" if is_new else "updated", site, clock, time_s)
        describe = partial(self._alert_fields, site, clock, time_s)
        yield from self.alert.report(judgement, (shared, judgement.severity, judgement.whereabouts), describe, now_s)

    def _bearing(self, now_s: float) -> Bearing | None:
        """Its measured bearing, which stays as it was last told until it has moved by more than its error."""
        bearing, told = self.measurements.bearing(now_s), self._told_bearing
        moved_deg = abs(math.remainder(bearing.bearing_deg - told.bearing_deg, 360)) if bearing and told else math.inf
        if not bearing or moved_deg > (bearing.error_deg or 0):
            self._told_bearing = bearing
        return self._told_bearing

    def clear(self, why: Clearing, site: Site, clock: Clock, time_s: float) -> Iterator[AlertEvent]:
        """Clear its alert, if one stands."""
        return self.alert.clear(why, self.assessment.judgement, partial(self._alert_fields, site, clock, time_s))

    def event(self, state: Literal["new", "updated", "ended"], site: Site, clock: Clock, time_s: float) -> TrackEvent:
        """The track as it stands."""
        subject, assessment = self.subject, self.assessment
        if isinstance(subject, Aircraft):
            subject.catch_up()
        return TrackEvent(
            **self._subject_fields(site, clock, time_s, None),
            **measured_fields(subject),
            id=self.id,
            state=state,
            part_of=assessment.part_of.id if assessment.part_of else None,
            evidence=(*filter(None, [assessment.judgement.detail]), *evidence_of(subject, site), *assessment.notes),
        )

    def _alert_fields(self, site: Site, clock: Clock, time_s: float, fix: Fix | None) -> dict[str, Any]:
        return self._subject_fields(site, clock, time_s, fix) | {"track": self.id, "time_s": time_s}

    def _subject_fields(self, site: Site, clock: Clock, time_s: float, fix: Fix | None) -> dict[str, Any]:
        """The fields that tracks and alerts share, at `fix` or else at its latest."""
        subject, assessment, measurements = self.subject, self.assessment, self.measurements
        fix = fix or measurements.shown(self.claimed, time_s)
        return {
            **clock.stamp(time_s),
            **identity_fields(subject, assessment.part_of.subject if assessment.part_of else subject),
            **position_fields(fix, site.sensor, measurements.bearing(time_s)),
            **assessment.judgement.subject_fields(),
            "kind": assessment.kind,
            "aircraft": assessment.aircraft,
            "aircraft_source": assessment.aircraft and ("model" if assessment.aircraft_probability else "broadcast"),
            "aircraft_probability": assessment.aircraft_probability,
            "mode": assessment.mode,
            "mode_source": assessment.mode and ("model" if assessment.is_mode_guessed else "broadcast"),
            "level_trend": self.trend.word,
        }
