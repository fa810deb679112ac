"""One track, its alert, and the events that they give."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Literal, TypeAlias

from skysift.airspace.aircraft import Aircraft
from skysift.airspace.aircraft_table import LONGEST_HOLD_S, LOST_AFTER_S
from skysift.airspace.flood import FLOOD_COUNT, Flood
from skysift.airspace.incidents import PastIncident
from skysift.airspace.model_votes import ModelVotes
from skysift.airspace.positions import fix_of, position_fields
from skysift.airspace.verdicts import Judgement, is_too_far
from skysift.core.bursts import Kind
from skysift.core.earth import Fix
from skysift.core.events import WITHDRAWALS, AlertEvent, Clearing, Clock, TrackEvent
from skysift.core.units import count_of
from skysift.emitters.ageing import MISSES, Age
from skysift.emitters.emitter import Emitter
from skysift.emitters.evidence import describe
from skysift.site.site import Site

Subject: TypeAlias = Emitter | Aircraft | Flood

_ONE_BAND_HZ = 500e6
_NAMELESS = ("identity pending", "no identity")
_CLAIMS = (
    *("serial", "registration", "tag", "model", "operator_id"),
    *("operator_latitude", "operator_longitude", "home_latitude", "home_longitude"),
)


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


class AlertBook:
    def __init__(self, id_suffix: str) -> None:
        self._numbers, self._id_suffix = count(1), id_suffix
        self.count = 0
        """Of those raised and not withdrawn."""

    def new_id(self) -> str:
        self.count += 1
        return f"A{next(self._numbers)}{self._id_suffix}"


class Track:
    def __init__(self, id: str, subject: Subject, alerts: AlertBook) -> None:
        self.id, self.subject, self._alerts = id, subject, alerts
        self.assessment = Assessment("unknown")
        self.age = Age()
        self.waiting_since_s = subject.start_s
        """For an identity; minus infinity once that is settled."""
        self.was_full_alert = False
        """Whether a link has alerted as nobody's friend. A friend who turns up later does not excuse it."""
        self.model_votes = ModelVotes()
        self.incident: PastIncident | None = None
        """The earlier one that it carries on."""
        self._alert: AlertEvent | None = None
        self._awaiting: PastIncident | None = None
        """That incident, until this track's alert has taken its id."""
        self._track_news: tuple[object, ...] | None = None
        self._alert_news: tuple[object, ...] | None = None

    def carry_on(self, incident: PastIncident) -> None:
        """Its next alert event has the incident's alert id, and any alert of its own is withdrawn."""
        self.incident, self._awaiting, subject = incident, incident, self.subject
        if incident.ended_s is not None:
            self.age = incident.age
        if (alert := incident.alert) is None:
            return
        stands = incident.ended_s is None
        # What may be a friend's has its wait again, and so has a friend that strayed, left and is back.
        was_nameless = alert.reason in _NAMELESS
        if alert.reason == "not authorised" or (stands and (alert.is_urgent or not was_nameless)):
            self.waiting_since_s = -math.inf
        self.was_full_alert |= alert.is_urgent or (alert.kind, alert.severity) == ("controller", "low")
        if stands and isinstance(subject, Aircraft):
            doubt = alert.detail if alert.reason == "suspect identity" else None
            subject.senders.recall(fix_of(alert, subject.end_s), doubt)

    def hand_over(self, leader: "Track") -> None:
        """Before it is merged into the leader, which would withdraw an earlier incident with it."""
        if self.incident and not leader.incident:
            leader.incident, leader._awaiting = self.incident, self._awaiting
            leader.waiting_since_s = min(leader.waiting_since_s, self.waiting_since_s)
            if self._carries_on:
                leader._awaiting = replace(self.incident, alert=self._alert, ended_s=None, is_counted=True)
                self._alert = None

    @property
    def _carries_on(self) -> bool:
        return bool(self.incident and self.incident.alert and self.incident.alert.id == self.alert_id)

    def as_incident(self, now_s: float) -> PastIncident | None:
        """What to remember of an aircraft that has gone."""
        if not isinstance(self.subject, Aircraft):
            return None
        return PastIncident(self.subject.said.role, self.subject.ids, self._alert, self.age, now_s, is_counted=True)

    @property
    def alert_id(self) -> str | None:
        return self._alert.id if self._alert else None

    @property
    def hold_s(self) -> float:
        """The silence that ends it, if it is no emitter's."""
        return min(max(LOST_AFTER_S, MISSES * self.age.longest_gap_s), LONGEST_HOLD_S)

    @property
    def is_overdue(self) -> bool:
        """It lasts only because it is heard seldom. It may have gone, so it accounts for no other signal."""
        return self.age.silent_s > LOST_AFTER_S

    @property
    def is_alerting_in_full(self) -> bool:
        """Or may yet be. It is not taken for a friend's, so a second track beside it would tell no worse news."""
        judgement = self.assessment.judgement
        is_lesser = judgement.severity == "low" and judgement.reason != "identity pending"
        return judgement.verdict == "non-cooperative" and not is_lesser

    @property
    def emitters(self) -> list[Emitter]:
        """Its own bursts. A flood has none, nor has what was heard only in packets."""
        if isinstance(self.subject, Aircraft):
            return [*self.subject.radios.values()]
        return [self.subject] if isinstance(self.subject, Emitter) else []

    def report(self, site: Site, clock: Clock, now_s: float) -> Iterator[TrackEvent | AlertEvent]:
        """Whatever has changed since the last report."""
        subject, assessment = self.subject, self.assessment
        judgement, is_new = assessment.judgement, self._track_news is None
        time_s = subject.start_s if is_new else now_s
        known = subject.match if isinstance(subject, Emitter) else None
        who = (subject.ids.keys() - {"address"}, subject.fix is None) if isinstance(subject, Aircraft) else None
        guesses = assessment.aircraft_probability is None, assessment.is_mode_guessed
        conclusions = assessment.kind, assessment.aircraft, assessment.mode, assessment.part_of, guesses
        if (news := (known, who, conclusions, judgement.verdict, judgement.reason)) != self._track_news:
            self._track_news = news
            yield self.event("new" if is_new else "updated", site, clock, time_s)

        news_of_alert = (
            who,
            judgement.severity,
            judgement.reason,
            judgement.whereabouts,
            assessment.aircraft,
            guesses[0],
        )
        own, alert_id = self._alert, self.alert_id
        if (earlier := self._awaiting) and earlier.alert and not earlier.has_lapsed(now_s):
            stands = earlier.ended_s is None
            if stands or judgement.severity:
                self._alert, alert_id = earlier.alert if stands else None, earlier.alert.id
                self._awaiting = self._alert_news = None
                self._alerts.count += not earlier.is_counted
        replaced = own if own is not self._alert else None
        if judgement.severity is None:
            yield from self.clear(self._why_clear(self._alert), site, clock, time_s)
        elif self._alert is None or news_of_alert != self._alert_news:
            assert judgement.verdict and judgement.reason
            self._alert_news = news_of_alert
            self._alert = AlertEvent(
                **clock.stamp(time_s),
                **self._who_and_where(site, judgement.fix),
                id=alert_id or self._alerts.new_id(),
                state="updated" if self._alert else "raised",
                severity=judgement.severity,
                track=self.id,
                verdict=judgement.verdict,
                reason=judgement.reason,
                detail=judgement.detail,
                proximity=judgement.whereabouts.proximity,
                zone=judgement.whereabouts.zone,
                time_s=time_s,
            )
            yield self._alert
        if replaced:
            yield self._cleared(replaced, self._why_clear(replaced), site, clock, time_s)

    def _why_clear(self, alert: AlertEvent | None) -> Clearing:
        if (verdict := self.assessment.judgement.verdict) != "cooperative":
            # Another alert covers it, or a model no longer hears a drone.
            return "merged" if verdict else "no longer heard"
        was_nameless = alert is not None and alert.reason in _NAMELESS
        # To withdraw an alert that was raised again would erase the earlier visit.
        has_returned = self._carries_on and self.incident is not None and self.incident.ended_s is not None
        return "identified" if was_nameless and not has_returned else "now cooperative"

    def clear(self, why: Clearing, site: Site, clock: Clock, time_s: float) -> Iterator[AlertEvent]:
        if alert := self._alert:
            self._alert = None
            yield self._cleared(alert, why, site, clock, time_s)

    def _cleared(self, alert: AlertEvent, why: Clearing, site: Site, clock: Clock, time_s: float) -> AlertEvent:
        self._alerts.count -= why in WITHDRAWALS
        return replace(
            alert,
            **clock.stamp(time_s),
            **self._who_and_where(site),
            state="cleared",
            verdict=self.assessment.judgement.verdict or alert.verdict,
            reason=why,
            detail=None,
            time_s=time_s,
        )

    def event(self, state: Literal["new", "updated", "ended"], site: Site, clock: Clock, time_s: float) -> TrackEvent:
        subject, assessment = self.subject, self.assessment
        radio, detail = self._radio, assessment.judgement.detail
        if isinstance(subject, Emitter):
            confidence, evidence = subject.match.confidence if subject.match else None, describe(subject)
        else:
            # A checksum leaves no doubt, but a maker's address may be on a camera.
            only_named = isinstance(subject, Aircraft) and all(one.is_only_a_name for one in subject.ways.values())
            confidence = 0.8 if only_named else 0.99
            evidence = _flood_evidence(subject) if isinstance(subject, Flood) else tuple(_evidence(subject, site))
        return TrackEvent(
            **clock.stamp(time_s),
            **self._who_and_where(site),
            **(_measurements(radio) if radio else {}),
            id=self.id,
            state=state,
            verdict=assessment.judgement.verdict,
            reason=assessment.judgement.reason,
            part_of=assessment.part_of.id if assessment.part_of else None,
            confidence=confidence,
            evidence=(*filter(None, [detail, *evidence, _undecoded(radio) if radio else None]), *assessment.notes),
            start_s=subject.start_s,
            end_s=max(subject.end_s, radio.end_s if radio else -math.inf),
            burst_count=radio.burst_count if radio else getattr(subject, "broadcast_count", 0),
        )

    @property
    def _radio(self) -> Emitter | None:
        subject = self.subject
        return None if isinstance(subject, Flood) else subject.radio if isinstance(subject, Aircraft) else subject

    def _who_and_where(self, site: Site, fix: Fix | None = None) -> dict[str, Any]:
        """At `fix`, or else at its latest."""
        subject, assessment, radio = self.subject, self.assessment, self._radio
        values: dict[str, Any] = {
            "link": subject.link,
            "kind": assessment.kind,
            "aircraft": assessment.aircraft,
            "aircraft_source": assessment.aircraft and ("model" if assessment.aircraft_probability else "broadcast"),
            "aircraft_probability": assessment.aircraft_probability,
            "mode": assessment.mode,
            "mode_source": assessment.mode and ("model" if assessment.is_mode_guessed else "broadcast"),
            "frequency_hz": radio and radio.recent[-1].frequency_hz and sum(_extent_hz(radio)) / 2,
        }
        if radio is None and isinstance(subject, Aircraft):
            values["frequency_hz"] = subject.latest.frequency_hz
        speaker = assessment.part_of.subject if assessment.part_of else subject
        if isinstance(speaker, Aircraft):
            values |= {name: getattr(speaker.said, name) for name in _CLAIMS}
        if isinstance(subject, Aircraft):
            values |= position_fields(fix or subject.fix, site.sensor)
        return values


def _extent_hz(radio: Emitter) -> tuple[float, float]:
    """A DroneID hops between 2.4 and 5.8 GHz, and is nowhere near the middle. Then its latest burst stands for it."""
    (low_hz, high_hz), latest = radio.extent_hz, radio.recent[-1]
    if high_hz - low_hz < _ONE_BAND_HZ:
        return low_hz, high_hz
    return latest.position_hz - latest.bandwidth_hz / 2, latest.position_hz + latest.bandwidth_hz / 2


def _measurements(radio: Emitter) -> dict[str, Any]:
    latest, (low_hz, high_hz) = radio.recent[-1], _extent_hz(radio)
    return {
        "offset_hz": latest.offset_hz + (low_hz + high_hz) / 2 - latest.position_hz,
        "bandwidth_hz": radio.bandwidth_hz,
        "span_hz": high_hz - low_hz,
        "snr_db": radio.snr_db,
        "duty": radio.duty,
        "period_s": radio.period_s,
        "useful_symbol_s": radio.timing.useful_symbol_s if radio.timing else None,
        "cyclic_prefix_s": radio.timing.cyclic_prefix_s if radio.timing else None,
    }


def _undecoded(radio: Emitter) -> str | None:
    return next((burst.undecoded for burst in reversed(radio.recent) if burst.undecoded), None)


def _evidence(aircraft: Aircraft, site: Site) -> Iterator[str]:
    said, fix = aircraft.said, aircraft.fix
    ways = ", ".join(one.way for one in aircraft.ways.values())
    yield f"{count_of(aircraft.broadcast_count, 'broadcast')} decoded: {ways}"
    if said.encrypted:
        yield "Its identity is encrypted" + (", so it is known by its pairing tag" if said.tag else "")
    if said.network_name:
        yield f"Network name {said.network_name}, address {said.address}"
    elif said.address and not aircraft.is_named:
        yield f"Known only by its address, {said.address}"
    if fix and is_too_far(site, fix):
        yield "It claims to be farther away than it could be heard from, so its position counts as unknown"
    if aircraft.radio and aircraft.radio.kind == "drone":
        yield from describe(aircraft.radio)


def _flood_evidence(flood: Flood) -> tuple[str, ...]:
    return (
        f"Over {FLOOD_COUNT} new identities in half a minute: likely forged, but a real drone may be among them",
        f"{count_of(flood.broadcast_count, 'broadcast')} over {', '.join(sorted(flood.crowds))}",
    )
