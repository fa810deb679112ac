"""What each track amounts to, given the site and the other tracks."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

from skysift.airspace.aircraft import Aircraft
from skysift.airspace.association import Associator, takes_turns
from skysift.airspace.flood import Flood
from skysift.airspace.track import Assessment, Subject, Track
from skysift.airspace.verdicts import Judgement, judge, locate, pending, unidentified
from skysift.core.events import SEVERITIES, Clock
from skysift.emitters.emitter import Emitter
from skysift.site.site import Site

_FRIENDLY = (None, "out of its volume")  # one that strays has an alert of its own, and is soon back
_UNCHANGED = "It has been there since start-up at one level, like a fixed link. If it is one, add it under [[fixed]]"


def is_video(subject: Subject) -> bool:
    """A drone's link that may have an aircraft to speak for it."""
    return isinstance(subject, Emitter) and subject.kind == "drone" and subject.type.role == "video"


def _overlap(one: Subject, other: Subject) -> bool:
    """Whether both were on the air at once, and so are not one link that changed channel."""
    return one.start_s <= other.end_s and other.start_s <= one.end_s


class Assessor:
    """Assesses tracks at one moment. Give it aircraft first, then drone links, then the rest."""

    def __init__(
        self, site: Site, tracks: Mapping[Subject, Track], associator: Associator, clock: Clock, now_s: float
    ) -> None:
        self._site, self._tracks, self._associator = site, tracks, associator
        self._clock, self._now_s = clock, now_s

    def assess(self, track: Track, *, is_ending: bool) -> None:
        subject = track.subject
        can_wait = not is_ending and self._now_s - track.waiting_since_s < self._site.identity_wait_s
        if isinstance(subject, Flood):
            severity = max(subject.whereabouts.severity, "high", key=SEVERITIES.index)
            judgement = Judgement("non-cooperative", "flood of identities", None, severity, subject.whereabouts)
            assessment = Assessment("drone", judgement)
        elif isinstance(subject, Aircraft):
            judgement = judge(self._site, subject, can_wait=can_wait)
            assessment = Assessment(subject.said.role, judgement, subject.title, subject.mode)
        elif subject.kind == "drone":
            assessment = self._drone_link(track, subject, can_wait)
        elif subject.kind == "controller":
            assessment = self._control_link(track, subject)
        else:
            assessment = Assessment(subject.kind)
        if is_ending and assessment.judgement.reason == "identity pending":  # it was part of a track that still is
            assessment = replace(assessment, judgement=replace(assessment.judgement, reason="no identity"))
        track.assessment = self._with_fixed_emitters(self._with_model_votes(assessment, track), subject)
        if assessment.judgement.reason != "identity pending":
            track.waiting_since_s = -math.inf

    def _drone_link(self, track: Track, link: Emitter, can_wait: bool) -> Assessment:
        if owner := self._associator.owners.get(link):
            track.was_full_alert |= self._tracks[owner].assessment.judgement.reason not in (
                *_FRIENDLY,
                "identity pending",
            )
            return self._following(self._tracks[owner], link, self._associator.evidence(link))
        # No friend would jam the video of an aircraft that is already flying.
        can_wait &= link.drowns not in self._associator.owners
        if can_wait and self._site.expects_a_flight(self._clock.time_utc(self._now_s)):
            return Assessment("drone", pending(locate(self._site, None)))
        if is_video(link) and not track.was_full_alert and (friends := self._friends_to_spare(link)):
            return Assessment("drone", unidentified(self._site, _unproven(friends), "low"))
        latest = link.recent[-1].match
        if latest and latest.is_unchanged and not (track.was_full_alert or link.drowns):
            return Assessment("drone", unidentified(self._site, _UNCHANGED, "low"))
        track.was_full_alert = True
        return Assessment("drone", unidentified(self._site))

    def _control_link(self, track: Track, link: Emitter) -> Assessment:
        leader = track.assessment.part_of
        for video, its in self._tracks.items():
            if isinstance(video, Emitter) and is_video(video):
                speaker, answer = its.assessment.part_of or its, takes_turns(link, video)
                if answer or (answer is None and speaker is leader):
                    return self._following(speaker, link, f"It sends only in the pauses of {its.id}")
        # A controller alone may be driving a car, or waiting on the ground.
        friends = [] if track.was_full_alert else self._friends(link)
        track.was_full_alert |= not friends and self._now_s - link.start_s >= self._site.identity_wait_s
        return Assessment("controller", unidentified(self._site, _unproven(friends), "info" if friends else "low"))

    def _following(self, leader: Track, link: Emitter, evidence: str | None) -> Assessment:
        led = leader.assessment
        judgement = Judgement(led.judgement.verdict, led.judgement.reason)
        mode = led.mode if link.kind == "drone" else None
        notes = (f"Part of {leader.id}. {evidence}",)
        return replace(led, kind=link.kind, judgement=judgement, mode=mode, part_of=leader, notes=notes)

    def _friends(self, link: Emitter) -> list[Track]:
        """The authorised aircraft that it could belong to, unless it could as well be a known intruder's."""
        has_video, friends = self._associator.owners.values(), []
        for one, track in self._tracks.items():
            if isinstance(one, Flood):
                return []
            if isinstance(one, Aircraft) and self._associator.could_own(one, link):
                reason = track.assessment.judgement.reason
                if reason in _FRIENDLY:
                    friends += [] if track.is_overdue else [track]
                elif reason != "identity pending" and one not in has_video:
                    return []
        return friends

    def _friends_to_spare(self, link: Emitter) -> list[Track]:
        """The friends that it may belong to, unless there are more such links than friends."""
        owners = self._associator.owners
        taken = [owner for video, owner in owners.items() if _overlap(video, link)]
        friends = [track for track in self._friends(link) if track.subject not in taken]
        rivals = [
            other
            for other in self._tracks
            if isinstance(other, Emitter) and is_video(other) and other not in owners and _overlap(other, link)
            if any(
                isinstance(one.subject, Aircraft) and self._associator.could_own(one.subject, other) for one in friends
            )
        ]
        return friends if len(rivals) <= len(friends) else []

    def _with_model_votes(self, assessment: Assessment, track: Track) -> Assessment:
        """A model adds a name, a mode or an alert. It takes nothing away."""
        model_votes = track.model_votes
        if assessment.judgement.verdict is None:
            if not model_votes.is_convinced(self._now_s):
                return assessment
            assessment = Assessment("drone", unidentified(self._site))
        elif model_votes.aircraft is None:
            return assessment
        if not assessment.aircraft:
            assessment = replace(
                assessment, aircraft=model_votes.aircraft, aircraft_probability=model_votes.probability
            )
        if not assessment.mode:
            assessment = replace(assessment, mode=model_votes.mode, is_mode_guessed=True)
        return replace(assessment, notes=(*assessment.notes, model_votes.evidence))

    def _with_fixed_emitters(self, assessment: Assessment, subject: Subject) -> Assessment:
        if isinstance(subject, Emitter) and subject.recent[-1].frequency_hz is not None:
            for fixed in self._site.fixed_emitters:
                if fixed.covers(*subject.extent_hz):
                    is_the_fixed_link = subject.type.may_be_fixed and not subject.drowns
                    if assessment.kind in ("drone", "controller") and not is_the_fixed_link:
                        note = f"It shares the band of the fixed emitter {fixed.name}, which excuses no drone link"
                        return replace(assessment, notes=(*assessment.notes, note))
                    return Assessment("ambient", notes=(f"It lies in the band of the fixed emitter {fixed.name}",))
        return assessment


def _unproven(friends: Collection[Track]) -> str | None:
    names = " or ".join(track.id for track in friends)
    return f"It may belong to {names}, which is authorised, but nothing proves it" if friends else None
