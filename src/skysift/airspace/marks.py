"""What a person has said of a track: that it is fixed, that it is ours, or that its alert is snoozed.

A mark covers only what that person saw. Anything new or worse alerts as if there were none.
"""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import partial

from skysift.airspace.aircraft_table import differ
from skysift.airspace.incidents import RETURNS_WITHIN_S
from skysift.airspace.judgement import Judgement, clearing_of, judgement_of, rejudged
from skysift.airspace.nuisances import (
    LevelHistory,
    Survey,
    is_as_loud,
    is_on_channel,
    looks_fixed,
    nuisance_of,
    surveyed,
)
from skysift.core.errors import SkysiftError
from skysift.core.events import SEVERITIES, AlertEvent, MarkKind, Severity, TrackEvent
from skysift.site.site import NAME_FIELDS, FixedEmitter, Site, plain_id

__all__ = ["Mark", "Marks", "Proposal", "Survey", "clearing_of", "make_mark", "possible_marks"]

_USUAL_LENGTHS: dict[MarkKind, timedelta] = {"snooze": timedelta(minutes=15), "ours": timedelta(hours=1)}  # a battery
_SETTLES_AFTER_S = 60.0  # so that a level at the limit is one alert
_GONE_AFTER_S = 2.5  # a link that comes back as a new track has been silent for longer


@dataclass(frozen=True, kw_only=True)
class Mark:
    """One act, with all that is needed to know its subject again, also after a restart."""

    kind: MarkKind
    id: str
    name: str = ""
    by: str = ""
    track: str | None = None
    sensor_id: str
    exercise: bool = False
    made_utc: datetime
    until_utc: datetime | None = None
    ids: dict[str, str] = field(default_factory=dict)
    nuisance: FixedEmitter | None = None
    """For `fixed`."""
    severity: Severity | None = None
    """For `snooze`, with `concerns`: how bad it was."""
    concerns: tuple[str, ...] = ()

    def names(self, track: TrackEvent) -> bool:
        """Whether it is about that track, or an earlier one of the same identity."""
        ids = _ids_of(track)
        is_same = track.id == self.track or bool(self.ids.items() & ids.items())
        return is_same and not differ(self.ids, ids)


@dataclass(frozen=True)
class Proposal:
    """A link that looks fixed. It goes on alerting until a person accepts this."""

    key: str
    link: str
    frequency_hz: float
    why: str
    nuisance: FixedEmitter
    sensor_id: str

    def mark(self, *, id: str, name: str = "", by: str = "") -> Mark:
        """The mark that accepts it."""
        known_by = {"sensor_id": self.sensor_id, "nuisance": replace(self.nuisance, name=name)}
        return Mark(kind="fixed", id=id, name=name, by=by, made_utc=datetime.now(UTC), **known_by)  # type: ignore[arg-type]


def _ids_of(track: TrackEvent) -> dict[str, str]:
    return {name: plain_id(name, text) for name in NAME_FIELDS if (text := getattr(track, name))}


def _concerns(judgement: Judgement) -> set[str]:
    troubles = {"emergency": judgement.emergency, "doubt": judgement.doubt}
    return {*(f"inside {zone}" for zone in judgement.whereabouts.zones), *filter(troubles.get, troubles)}


def _refusal(kind: MarkKind, track: TrackEvent) -> str | None:
    if track.state == "ended" or track.verdict != "non-cooperative" or track.part_of:
        return "it has no alert of its own"
    if kind == "snooze":
        return None
    if track.reason == "flood of identities" or (track.role == "identity" and not _ids_of(track)):
        return "it may be several aircraft; snooze it instead"
    if track.doubt or track.emergency:
        return f"{'it declares an emergency' if track.emergency else 'its identity is in doubt'}; snooze it instead"
    if kind == "fixed" and not nuisance_of(track):
        return "only a link with no identity, and a measured channel and level, can be; add an [[allow]] entry instead"
    return None


def possible_marks(track: TrackEvent) -> tuple[MarkKind, ...]:
    """The kinds of mark that a track can be given now."""
    kinds: tuple[MarkKind, ...] = ("fixed", "ours", "snooze")
    return tuple(kind for kind in kinds if kind != track.mark and not _refusal(kind, track))


def make_mark(
    kind: MarkKind,
    track: TrackEvent,
    alert: AlertEvent | None,
    *,
    id: str,
    name: str = "",
    by: str = "",
    until_utc: datetime | None = None,
) -> Mark:
    """Mark a track as it stands now. Raises `SkysiftError` if it cannot have that kind of mark."""
    if refusal := _refusal(kind, track):
        raise SkysiftError(f"{track.id} cannot be {'snoozed' if kind == 'snooze' else f'marked as {kind}'}: {refusal}")
    now_utc, seen = datetime.now(UTC), judgement_of(track, alert)
    return Mark(
        kind=kind,
        id=id,
        name=name,
        by=by,
        track=track.id,
        sensor_id=track.sensor_id,
        exercise=track.exercise,
        made_utc=now_utc,
        until_utc=until_utc or (now_utc + _USUAL_LENGTHS[kind] if kind in _USUAL_LENGTHS else None),
        ids=_ids_of(track),
        nuisance=nuisance_of(track, name) if kind == "fixed" else None,
        severity=seen.severity,
        concerns=tuple(sorted(_concerns(seen))),
    )


@dataclass
class _Excused:
    """The one track that a nuisance accounts for, at one sensor."""

    track: str
    change: str = ""
    changed_s: float = -_SETTLES_AFTER_S


class Marks:
    """The marks in force, and the site file's nuisances, applied to tracks. Any thread may use it."""

    def __init__(self, now_utc: Callable[[], datetime] = partial(datetime.now, UTC)) -> None:  # noqa: B008
        self.current: tuple[Mark, ...] = ()
        """Assign to it at any time. To undo a mark, leave it out."""
        self.survey: Survey = ()
        """What the proposals rest on. Store it, and assign it at the next start."""
        self._now_utc, self._lock, self._site = now_utc, threading.RLock(), Site()
        self._spent: dict[str, str] = {}
        self._heard_utc: dict[str, datetime] = {}
        self._levels: dict[str, LevelHistory] = {}
        self._excused: dict[tuple[FixedEmitter, str], _Excused] = {}

    def spent(self) -> dict[str, str]:
        """Why each of the current marks that has ended did so, by its id."""
        with self._lock:
            now_utc, marks = self._now_utc(), self.current
            self._spent = {one.id: self._spent[one.id] for one in marks if one.id in self._spent}
            self._heard_utc = {one.id: self._heard_utc.get(one.id, now_utc) for one in marks}
            for mark in marks:
                if mark.until_utc and now_utc >= mark.until_utc:
                    self._spent.setdefault(mark.id, "Its time ran out")
                elif mark.kind != "fixed" and (now_utc - self._heard_utc[mark.id]).total_seconds() > RETURNS_WITHIN_S:
                    self._spent.setdefault(mark.id, "The flight ended")
            return dict(self._spent)

    def in_force(self) -> tuple[Mark, ...]:
        """The current marks that have not ended."""
        spent = self.spent() if self.current or self._heard_utc else {}
        return tuple(mark for mark in self.current if mark.id not in spent)

    def proposals(self) -> list[Proposal]:
        """The links that have looked fixed for a day, and that no mark or entry of the site file covers."""
        found = []
        for one in self.survey:
            if looks := looks_fixed(one, self._now_utc()):
                heard, why = looks
                known = (each for each, at in self._nuisances(self._site, False) if at in (None, one.sensor_id))
                if heard.link and not any(is_on_channel(each, heard) and is_as_loud(each, heard) for each in known):
                    key = f"{one.sensor_id} {heard.link} {heard.frequency_hz:.0f}"
                    found.append(Proposal(key, heard.link, heard.frequency_hz, why, heard, one.sensor_id))
        return found

    def applied(self, track: TrackEvent, alert: AlertEvent | None, site: Site) -> tuple[TrackEvent, AlertEvent | None]:
        """Apply them to a merged track and its alert, as the sensors gave them. Call it about once a second."""
        before = judgement_of(track, alert)
        after = self.judged(track, before, site, self._now_utc().timestamp())
        if after is before:
            return track, alert
        notes = [after.detail] if after.detail and after.detail != before.detail else []
        return rejudged(replace(track, evidence=(*notes, *track.evidence)), alert, after)

    def judged(self, track: TrackEvent, judgement: Judgement, site: Site, now_s: float) -> Judgement:
        """Apply them to the judgement of a track, which is as it would be with no mark."""
        with self._lock:
            self._site = site
            marks = [one for one in self.in_force() if one.exercise == track.exercise and one.kind != "fixed"]
            marks = [one for one in marks if one.names(track)]
            self._heard_utc.update((mark.id, self._now_utc()) for mark in marks)
            if judgement.severity is None:
                return judgement
            if not _refusal("fixed", track):
                judgement = self._as_nuisance(track, judgement, site, now_s)
            for mark in sorted(marks, key=lambda one: one.kind != "ours"):
                if judgement.severity is None:
                    break
                if mark.kind == "ours" and not _refusal("ours", track):
                    return Judgement("cooperative", detail="Marked as ours for this flight", mark="ours")
                if mark.kind == "snooze":
                    is_more_severe = SEVERITIES.index(judgement.severity) > SEVERITIES.index(mark.severity or "info")
                    if is_more_severe or _concerns(judgement) - set(mark.concerns):
                        self._spent[mark.id] = "The alert got worse"
                    else:
                        judgement = replace(judgement, mark="snooze")
            return judgement

    def _nuisances(self, site: Site, exercise: bool) -> Iterator[tuple[FixedEmitter, str | None]]:
        """Each with the sensor whose level it gives, or None for any."""
        yield from ((one, one.sensor_id) for one in site.nuisances)
        yield from (
            (one.nuisance, one.sensor_id) for one in self.in_force() if one.nuisance and one.exercise == exercise
        )

    def _as_nuisance(self, track: TrackEvent, judgement: Judgement, site: Site, now_s: float) -> Judgement:
        heard = nuisance_of(track)
        assert heard
        if track.id not in self._levels:
            self._levels = {key: one for key, one in self._levels.items() if now_s - one.seen_s < RETURNS_WITHIN_S}
            self._excused = {key: one for key, one in self._excused.items() if one.track in self._levels}
        levels = self._levels.setdefault(track.id, LevelHistory())
        levels.add(track, now_s)
        if not (levels.is_moving or track.exercise):
            self.survey = surveyed(self.survey, track.sensor_id, heard, self._now_utc())
        for nuisance, sensor_id in self._nuisances(site, track.exercise):
            if nuisance.snr_db is not None and is_on_channel(nuisance, heard):
                change = levels.change_from(nuisance.snr_db, sensor_id)
                change = self._settled(change, (nuisance, sensor_id or track.sensor_id), track.id, now_s)
                title = f"the fixed emitter {nuisance.name}" if nuisance.name else "a fixed emitter"
                if change is None:
                    return Judgement(detail=f"It has the link, channel and level of {title}", mark="fixed")
                judgement = replace(judgement, detail=f"It is on the channel of {title}, but is {change}")
        return judgement

    def _settled(self, change: str | None, key: tuple[FixedEmitter, str], track_id: str, now_s: float) -> str | None:
        """A nuisance accounts for one track at a time, and for one that changed only once it has settled."""
        excused = self._excused.get(key)
        if excused and excused.track != track_id and now_s - self._levels[excused.track].heard_s < _GONE_AFTER_S:
            return change or "a second transmitter"
        if not (excused and excused.track == track_id):
            if change is None:
                self._excused[key] = _Excused(track_id)
            return change
        if change:
            excused.change, excused.changed_s = change, now_s
        return excused.change if excused.change and now_s - excused.changed_s < _SETTLES_AFTER_S else None
