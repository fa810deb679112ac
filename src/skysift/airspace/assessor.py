"""What each track amounts to, given the site, the marks and the other tracks."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

from skysift.airspace.aircraft import Aircraft
from skysift.airspace.association import Associator, Follower, takes_turns
from skysift.airspace.declared import with_declared
from skysift.airspace.flood import Flood
from skysift.airspace.judgement import Judgement, pending, unidentified
from skysift.airspace.marks import Marks
from skysift.airspace.track import Assessment, Subject, Track, is_video
from skysift.airspace.verdicts import judge, permits_of
from skysift.airspace.zones import at_least, locate
from skysift.core.bursts import Kind
from skysift.core.events import Clock
from skysift.emitters.emitter import Emitter
from skysift.site.site import Site

_FRIENDLY = (None, "out of its volume", "emergency")  # one that is in trouble has an alert of its own
_UNCHANGED = "It has been there since start-up at one level, like a fixed link. If it is one, add it under [[fixed]]"


def turn_of(track: Track) -> int:
    """The order of assessment, in which each comes after whatever may speak for it."""
    if isinstance(subject := track.subject, Emitter):
        return 2 if subject.kind == "drone" else 3
    return int(isinstance(subject, Aircraft) and subject.is_encrypted)


def _overlap(one: Subject, other: Subject) -> bool:
    """Whether both were on the air at once, and so are not one link that changed channel."""
    return one.start_s <= other.end_s and other.start_s <= one.end_s


def _are_alike(follower: Follower, other: Subject) -> bool:
    """Whether both are video links, or both encrypted broadcasts. An aircraft has one of each."""
    return is_video(other) if isinstance(follower, Emitter) else isinstance(other, Aircraft) and other.is_encrypted


class Assessor:
    """Assesses tracks at one moment, in the order of `turn_of`."""

    def __init__(
        self,
        site: Site,
        tracks: Mapping[Subject, Track],
        associator: Associator,
        marks: Marks | None,
        clock: Clock,
        now_s: float,
    ) -> None:
        self._site, self._tracks, self._associator, self._marks = site, tracks, associator, marks
        self._clock, self._now_s = clock, now_s

    def assess(self, track: Track, *, is_ending: bool) -> None:
        """Give a track its new assessment."""
        subject, site = track.subject, self._site
        can_wait = not is_ending and self._now_s - track.waiting_since_s < site.identity_wait_s
        if isinstance(subject, Flood):
            severity = at_least(subject.whereabouts.severity, "high")
            judgement = Judgement("non-cooperative", "flood of identities", None, severity, subject.whereabouts)
            assessment = Assessment("drone", judgement)
        elif isinstance(subject, Aircraft):
            assessment = self._aircraft(track, subject, can_wait)
        elif subject.kind == "drone":
            assessment = self._drone_link(track, subject, can_wait)
        elif subject.kind == "controller":
            assessment = self._control_link(track, subject)
        else:
            assessment = Assessment(subject.kind)
        if is_ending and assessment.judgement.reason == "identity pending":  # it was part of a track that still is
            assessment = replace(assessment, judgement=replace(assessment.judgement, reason="no identity"))
        assessment = self._with_model_votes(assessment, track)
        if isinstance(subject, Emitter):
            assessment = with_declared(assessment, subject, site, self._tracks)
        if assessment.judgement.reason != "identity pending":
            track.waiting_since_s = -math.inf
        track.assessment = assessment
        if assessment.judgement.verdict and not assessment.part_of:
            self._apply_measurements(track)
            self._apply_marks(track)

    def _aircraft(self, track: Track, aircraft: Aircraft, can_wait: bool) -> Assessment:
        aircraft.catch_up()
        permits = permits_of(self._site, aircraft)
        judgement = judge(self._site, aircraft, permits, can_wait=can_wait)
        if judgement.reason != "identity pending":
            aircraft.settle(self._site, permits)
        if aircraft.is_encrypted and judgement.severity and not judgement.doubt:
            if owner := self._associator.owners.get(aircraft):
                return self._owned(track, aircraft, self._tracks[owner])
            if not (lesser := self._as_a_friends(track, aircraft, can_wait)):
                track.was_full_alert = True
            judgement = lesser or judgement
        return Assessment(aircraft.said.role, judgement, aircraft.title, aircraft.mode)

    def _drone_link(self, track: Track, link: Emitter, can_wait: bool) -> Assessment:
        if owner := self._associator.owners.get(link):
            return self._owned(track, link, self._tracks[owner])
        # No friend would jam the video of an aircraft that is already flying.
        if lesser := self._as_a_friends(track, link, can_wait and link.drowns not in self._associator.owners):
            return Assessment("drone", lesser)
        latest = link.recent[-1].match
        if latest and latest.is_unchanged and not (track.was_full_alert or link.drowns):
            return Assessment("drone", unidentified(self._site, _UNCHANGED, "low"))
        track.was_full_alert = True
        return Assessment("drone", unidentified(self._site))

    def _owned(self, track: Track, follower: Follower, leader: Track) -> Assessment:
        track.was_full_alert |= self._is_intruder(leader)
        return self._following(leader, "drone", self._associator.evidence(follower))

    def _as_a_friends(self, track: Track, follower: Follower, can_wait: bool) -> Judgement | None:
        """The lesser alert of what cannot say whose it is, while it may be an authorised aircraft's."""
        if can_wait and self._site.expects_a_flight(self._clock.time_utc(self._now_s)):
            return pending(locate(self._site, None))
        if (
            _are_alike(follower, follower)
            and not track.was_full_alert
            and (friends := self._friends_to_spare(follower))
        ):
            return unidentified(self._site, _unproven(friends), "low")
        return None

    def _control_link(self, track: Track, link: Emitter) -> Assessment:
        leader = track.assessment.part_of
        for video, its in self._tracks.items():
            if isinstance(video, Emitter) and is_video(video) and its.assessment.judgement.verdict:
                speaker, answer = its.assessment.part_of or its, takes_turns(link, video)
                if answer or (answer is None and speaker is leader):
                    return self._following(speaker, "controller", f"It sends only in the pauses of {its.id}")
        # A controller alone may be driving a car, or waiting on the ground.
        friends = [] if track.was_full_alert else self._friends(link)
        track.was_full_alert |= not friends and self._now_s - link.start_s >= self._site.identity_wait_s
        return Assessment("controller", unidentified(self._site, _unproven(friends), "info" if friends else "low"))

    def _following(self, leader: Track, kind: Kind, evidence: str) -> Assessment:
        led = leader.assessment
        judgement = Judgement(led.judgement.verdict, led.judgement.reason)
        mode, notes = led.mode if kind == "drone" else None, (f"Part of {leader.id}. {evidence}",)
        return replace(led, kind=kind, judgement=judgement, mode=mode, part_of=leader, notes=notes)

    def _is_intruder(self, track: Track) -> bool:
        """Whether an aircraft is known to be no friend."""
        if isinstance(track.subject, Aircraft) and track.subject.is_encrypted and not track.was_full_alert:
            return track.assessment.judgement.doubt is not None
        return track.assessment.judgement.reason not in (*_FRIENDLY, "identity pending")

    def _friends(self, follower: Follower) -> list[Track]:
        """The authorised aircraft that it could belong to, unless it could as well be a known intruder's."""
        owners, friends = self._associator.owners, []
        taken = [owner for one, owner in owners.items() if isinstance(one, Aircraft) == isinstance(follower, Aircraft)]
        for one, track in self._tracks.items():
            if isinstance(one, Flood):
                return []
            if isinstance(one, Aircraft) and one not in owners and self._associator.could_own(one, follower):
                if track.assessment.judgement.reason in _FRIENDLY:
                    friends += [] if track.is_overdue else [track]
                elif self._is_intruder(track) and one not in taken:
                    return []
        return friends

    def _friends_to_spare(self, follower: Follower) -> list[Track]:
        """The friends that it may belong to, unless there are more of its kind than friends."""
        owners, could_own = self._associator.owners, self._associator.could_own
        alike = [one for one in self._tracks if not isinstance(one, Flood) and _are_alike(follower, one)]
        # A broadcast comes too seldom for the times of two to show whether they overlap.
        alike = [one for one in alike if isinstance(one, Aircraft) or _overlap(one, follower)]
        taken = [owners[one] for one in alike if one in owners]
        friends = [track for track in self._friends(follower) if track.subject not in taken]
        rivals = [
            other
            for other in alike
            if self._tracks[other].assessment.kind != "ambient" or other is follower
            if other not in owners or self._may_be_a_friends(self._tracks[owners[other]])
            if any(isinstance(one.subject, Aircraft) and could_own(one.subject, other) for one in friends)
        ]
        return friends if len(rivals) <= len(friends) else []

    def _may_be_a_friends(self, track: Track) -> bool:
        return track.assessment.judgement.reason not in _FRIENDLY and not self._is_intruder(track)

    def _with_model_votes(self, assessment: Assessment, track: Track) -> Assessment:
        """A model adds a name, a mode or an alert. It takes nothing away."""
        votes = track.model_votes
        if assessment.judgement.verdict is None:
            if not votes.is_convinced(self._now_s):
                return assessment
            assessment = Assessment("drone", unidentified(self._site))
        elif votes.aircraft is None:
            return assessment
        if not assessment.aircraft:
            assessment = replace(assessment, aircraft=votes.aircraft, aircraft_probability=votes.probability)
        if not assessment.mode:
            assessment = replace(assessment, mode=votes.mode, is_mode_guessed=True)
        return replace(assessment, notes=(*assessment.notes, votes.evidence))

    def _apply_measurements(self, track: Track) -> None:
        if track.measurements.has_say(self._now_s):
            assessment, aircraft = track.assessment, (one for one in self._tracks.values() if turn_of(one) == 0)
            friends = [one.claimed for one in aircraft if one.assessment.judgement.reason in _FRIENDLY]
            judged = track.measurements.judged(assessment.judgement, assessment.kind, self._site, self._now_s, friends)
            track.assessment = replace(assessment, judgement=judged)

    def _apply_marks(self, track: Track) -> None:
        if self._marks:
            assessment, event = track.assessment, track.event("updated", self._site, self._clock, self._now_s)
            judged = self._marks.judged(event, assessment.judgement, self._site, self._now_s)
            track.assessment = replace(
                assessment, judgement=judged, kind=assessment.kind if judged.verdict else "ambient"
            )


def _unproven(friends: Collection[Track]) -> str | None:
    names = " or ".join(track.id for track in friends)
    return f"It may belong to {names}, which is authorised, but nothing proves it" if friends else None
