"""What is concluded about a transmitter, and how that is written into events and read back from them."""

from dataclasses import dataclass, fields, replace
from typing import Any

from skysift.airspace.positions import fix_of
from skysift.airspace.zones import Whereabouts, locate
from skysift.core.earth import Fix
from skysift.core.events import AlertEvent, Clearing, MarkKind, Reason, Severity, SubjectEvent, TrackEvent, Verdict
from skysift.site.site import Site

_CLEARINGS: dict[MarkKind | None, Clearing] = {"fixed": "marked as fixed", "ours": "marked as ours"}


@dataclass(frozen=True, slots=True)
class Judgement:
    """A verdict, its grounds, and the alert that it calls for."""

    verdict: Verdict | None = None
    reason: Reason | None = None
    detail: str | None = None
    severity: Severity | None = None
    """None if it needs no alert of its own."""
    whereabouts: Whereabouts = Whereabouts()  # noqa: RUF009 - it is frozen
    fix: Fix | None = None
    """The position that it rests on, which need not be the latest."""
    doubt: str | None = None
    """Why its broadcasts cannot be believed."""
    emergency: bool = False
    mark: MarkKind | None = None

    @property
    def is_lessened(self) -> bool:
        """Whether its alert is lower than its position alone would make it, since it may be harmless."""
        return self.severity in ("info", "low") and self.severity != self.whereabouts.severity

    def subject_fields(self) -> dict[str, Any]:
        """The fields that it sets in both tracks and alerts."""
        values = {"verdict": self.verdict, "reason": self.reason, "mark": self.mark}
        return values | {"doubt": self.doubt, "emergency": self.emergency}

    def alert_fields(self) -> dict[str, Any]:
        """The further fields that it sets in alerts."""
        where = self.whereabouts
        values = {"severity": self.severity, "detail": self.detail}
        return values | {"proximity": where.proximity, "zone": where.zone, "zones": where.zones}


def unidentified(site: Site, detail: str | None = None, severity: Severity | None = None) -> Judgement:
    """Judge a link that gives no identity, and so no position."""
    whereabouts = locate(site, None)
    return Judgement("non-cooperative", "no identity", detail, severity or whereabouts.severity, whereabouts)


def pending(whereabouts: Whereabouts) -> Judgement:
    """Judge what may yet prove to be an authorised flight."""
    detail = "A flight is authorised, and this may be it"
    return Judgement("non-cooperative", "identity pending", detail, "low", whereabouts)


def clearing_of(subject: SubjectEvent | Judgement) -> Clearing | None:
    """The reason for which its mark clears its alert, if it does."""
    return _CLEARINGS.get(subject.mark)


def judgement_of(track: TrackEvent, alert: AlertEvent | None) -> Judgement:
    """Read another sensor's judgement from its events."""
    told = Judgement(track.verdict, track.reason, doubt=track.doubt, emergency=track.emergency, mark=track.mark)
    if alert is None:
        return told
    # With no position, an alert's own severity does not show what its place would make it.
    by_place = alert.severity if alert.proximity not in (None, "unknown") or alert.is_urgent else "medium"
    where = Whereabouts(by_place, alert.proximity, alert.zone, alert.zones)
    reason: Any = alert.reason
    grounds = {"detail": alert.detail, "severity": alert.severity, "whereabouts": where, "fix": fix_of(alert)}
    return replace(told, verdict=alert.verdict, reason=reason, **grounds)  # type: ignore[arg-type]


def rejudged(track: TrackEvent, alert: AlertEvent | None, judgement: Judgement) -> tuple[TrackEvent, AlertEvent | None]:
    """Write a new judgement into another sensor's events. An alert that it newly calls for has an empty id."""
    track = replace(track, **judgement.subject_fields(), kind=track.kind if judgement.verdict else "ambient")
    if judgement.severity is None:
        return track, None
    values = judgement.subject_fields() | judgement.alert_fields()
    if alert:
        return track, replace(alert, **values)
    shared = {one.name: getattr(track, one.name) for one in fields(SubjectEvent)}
    shared.update(values, id="")
    return track, AlertEvent(**shared, state="raised", track=track.id, time_s=track.end_s)
