"""One track for each emitter and each aircraft, and one alert for each track that needs attention."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from math import inf
from typing import TYPE_CHECKING

from skysift.airspace.aircraft import Aircraft, Sighting
from skysift.airspace.aircraft_table import LOST_AFTER_S, AircraftTable
from skysift.airspace.alerts import AlertBook
from skysift.airspace.assessor import Assessor, turn_of
from skysift.airspace.association import Associator
from skysift.airspace.incidents import Incidents
from skysift.airspace.marks import Marks
from skysift.airspace.model_votes import nearest
from skysift.airspace.pieces import Pieces
from skysift.airspace.track import Assessment, Subject, Track, is_video
from skysift.airspace.undecoded import UndecodedBursts
from skysift.core.bursts import Burst
from skysift.core.earth import Bearing, Fix
from skysift.core.events import AlertEvent, Clock, Event, IdentityEvent, TrackEvent
from skysift.emitters.ageing import Listening
from skysift.emitters.emitter import Emitter
from skysift.site.site import Site

if TYPE_CHECKING:
    from skysift.models.classifier import Answer

_REVIEWED_EVERY_S = 0.25  # about a person's reaction time
_REFRESHED_EVERY_S = 1.0  # as often as the page and the heartbeats ask


class Tracker:
    """Turns bursts and broadcasts into tracks and alerts. Its memory is bounded.

    Assign to `site` or to the marks at any time: tracks and alerts keep their ids, and are judged afresh.
    """

    def __init__(
        self,
        site: Site | None = None,
        id_suffix: str = "",
        standing: Iterable[AlertEvent] = (),
        marks: Marks | None = None,
    ) -> None:
        """`standing` is the alerts that an earlier run left open. Each is carried on, or else cleared."""
        self.site, self._id_suffix, self._incidents = site or Site(), id_suffix, Incidents(standing)
        self._marks, self._is_marked_by_people = marks or Marks(), marks is not None
        self._judged_by: object = None
        self.track_count = self.drone_count = self.identity_count = self.malformed_count = 0
        self._tracks: dict[Subject, Track] = {}
        self._aircraft_table, self._associator = AircraftTable(self._incidents.knows), Associator()
        self._alerts, self._undecoded, self._pieces = AlertBook(id_suffix), UndecodedBursts(), Pieces(self._tracks)
        self._merging: list[tuple[Track, Track]] = []
        self._senders: dict[Burst, Track] = {}
        """Of the latest bursts that carried an identity, or should have."""
        self._unreviewed: set[Track] = set()
        self._has_only_ambient = False
        self._uncounted: Listening | None = None
        self._reviewed_s = self._refreshed_s = 0.0
        self._answer_count = 0
        self.on_refresh: Callable[[list[TrackEvent]], None] | None = None
        """Given every track as it stands, each second, since new evidence alone makes no event."""

    @property
    def alert_count(self) -> int:
        """How many alerts were raised and not withdrawn."""
        return self._alerts.count

    @property
    def is_idle(self) -> bool:
        """Whether silence can change nothing."""
        return not (self._tracks or self._incidents.any_stands)

    def alerting(self) -> dict[str, list[Emitter]]:
        """The emitters behind each alert that stands, by its id."""
        return {track.alert.id: track.emitters for track in self._tracks.values() if track.alert.id}

    def tracked(self) -> dict[str, list[Emitter]]:
        """The emitters of each drone and controller, friends' too, by the id of its track."""
        return {track.id: track.emitters for track in self._tracks.values() if track.assessment.judgement.verdict}

    def suspects(self) -> list[Emitter]:
        """The emitters of every drone, friends' too, since a friend must go on proving itself."""
        return [one for track in self._tracks.values() if track.assessment.kind == "drone" for one in track.emitters]

    def current(self, clock: Clock, now_s: float) -> list[TrackEvent]:
        """Every track as it stands."""
        return [track.event("updated", self.site, clock, now_s) for track in self._tracks.values()]

    def track_of(self, burst: Burst, emitter: Emitter | None) -> str | None:
        """The id of the track that took one of the latest bursts, which was grouped into that emitter."""
        if not (track := self._senders.get(burst)) and emitter:
            track = self._tracks.get(self._pieces.wholes.get(emitter, emitter))
        return track.id if track else None

    def add_fix(self, track_id: str, fix: Fix) -> None:
        """Give a track a measured position, timed as its bursts are. The next update reports it."""
        for track in self._at_the_place_of(track_id):
            track.measurements.add_fix(fix, track.claimed)

    def add_bearing(self, track_id: str, bearing: Bearing) -> None:
        """Give a track a measured bearing, timed as its bursts are. The next update reports it."""
        for track in self._at_the_place_of(track_id):
            track.measurements.add_bearing(bearing)

    def _at_the_place_of(self, track_id: str) -> list[Track]:
        """A track, and the aircraft that it is part of. A controller is somewhere else."""
        found = [track for track in self._tracks.values() if track.id == track_id]
        found += [one.part_of for track in found if (one := track.assessment).part_of and one.kind == "drone"]
        self._unreviewed.update(found)
        return found

    def update(
        self,
        bursts: Collection[Burst],
        heard: Iterable[Emitter],
        lost: Collection[Emitter],
        clock: Clock,
        now_s: float,
        listening: Listening | None = None,
    ) -> Iterator[Event]:
        """Take a chunk of samples: its bursts, the emitters that gained any, and those that have gone."""
        sightings = [
            Sighting(identity, one.link, one.start_s, clock.time_utc(one.start_s), one.frequency_hz, burst=one)
            for one in bursts
            if one.identities
            for identity in one.identities
        ]
        links, undecoded = [], []
        for emitter in heard:
            if emitter in self._tracks:
                links.append(emitter)
            elif emitter.type.role == "identity":  # all its senders share one emitter, so they are sorted here instead
                undecoded = [one for one in bursts if not one.identities and one.type.role == "identity"]
            elif emitter.believed:
                links.append(emitter)
        links, listening = self._pieces.without(links, lost), listening or Listening(-inf, now_s)
        self._refresh(clock, now_s)
        self._senders.clear()
        is_quiet = self._has_only_ambient and not (sightings or undecoded or lost)
        if is_quiet and now_s - self._reviewed_s < _REVIEWED_EVERY_S and all(map(self._tracks.__contains__, links)):
            return
        subjects, senders = self._file(sightings), {}
        for sighting, subject in zip(sightings, subjects, strict=True):
            if burst := sighting.burst:
                senders[burst] = subject
                if burst.type.role == "identity" and isinstance(subject, Aircraft):
                    self._take_nameless(subject, burst)
        for burst in undecoded:
            senders[burst] = self._undecoded.add(burst, self._aircraft_table.aircraft, self._is_overdue)
        nameless = [one for one in senders.values() if one is self._undecoded.nameless]
        own = self._give_links_to_their_aircraft(links, senders)
        heard_subjects = dict.fromkeys([*(link for link in links if link not in own), *subjects, *nameless])
        has_newcomers = self._start_tracks(heard_subjects, clock, now_s)
        for link in own.keys() & self._tracks.keys():
            self._merge(link, own[link])
        self._senders = {burst: self._tracks[one] for burst, one in senders.items() if one in self._tracks}
        yield from self._identity_events(sightings, subjects, clock)
        yield from self._update(heard_subjects, has_newcomers or bool(sightings), lost, clock, now_s, listening)

    def update_from_packets(
        self, sightings: list[Sighting], clock: Clock, now_s: float, listening: Listening | None = None
    ) -> Iterator[Event]:
        """Take a batch of a packet capture's broadcasts, which may be empty."""
        self._refresh(clock, now_s)
        subjects, listening = self._file(sightings), listening or Listening(-inf, now_s)
        heard = dict.fromkeys([one for one in subjects if not isinstance(one, Aircraft) or one.has_news])
        if heard:
            self._start_tracks(heard, clock, now_s)
        yield from self._identity_events(sightings, subjects, clock)
        # While only repeats come, the time in which they do is counted against the silent tracks once a second.
        if (earlier := self._uncounted) and listening.start_s <= earlier.end_s:
            listening = Listening(earlier.start_s, listening.end_s, listening.band)
        may_wait = sightings and not heard and now_s - self._reviewed_s < _REFRESHED_EVERY_S
        self._uncounted = listening if may_wait else None
        if not may_wait:
            yield from self._update(heard, bool(heard), (), clock, now_s, listening)

    def consider(self, answers: "list[Answer]", clock: Clock, now_s: float, *, are_last: bool) -> Iterator[Event]:
        """Put each of a model's answers on the track nearest to the bursts that it names."""
        self._answer_count += len(answers)
        advised: dict[Track, None] = {}
        for answer in answers:
            if subject := nearest(answer, self._tracks):
                self._tracks[subject].model_votes.add(answer, is_only=are_last and self._answer_count == 1)
                advised[self._tracks[subject]] = None
        yield from self._review(list(advised), [], clock, now_s)

    def finish(self, clock: Clock, now_s: float) -> Iterator[Event]:
        """End every track. What is pending is settled, and stays raised: a recording's end is not a drone's."""
        tracks = list(self._tracks.values())
        self._pair()
        yield from self._review(tracks, tracks, clock, now_s)
        for track in tracks:
            yield self._end(track, clock, now_s)

    def _refresh(self, clock: Clock, now_s: float) -> None:
        if self.on_refresh and now_s - self._refreshed_s >= _REFRESHED_EVERY_S:
            self._refreshed_s = now_s
            self.on_refresh(self.current(clock, now_s))

    def _identity_events(self, sightings: list[Sighting], subjects: list[Subject], clock: Clock) -> list[IdentityEvent]:
        """Describe each sighting, and note its level."""
        events = []
        for sighting, subject in zip(sightings, subjects, strict=True):
            events.append(_identity_event(sighting, self._tracks[subject], clock))
            if (sighting.burst or self._associator.is_in_use) and isinstance(subject, Aircraft):
                self._associator.hear(subject, sighting, clock.source)
        return events

    def _update(
        self,
        heard: Collection[Subject],
        has_news: bool,
        lost: Collection[Emitter],
        clock: Clock,
        now_s: float,
        listening: Listening,
    ) -> Iterator[Event]:
        """Merge, judge and end the tracks, once all that was heard has been filed."""
        for subject in [one for one in self._tracks if isinstance(one, Aircraft) and (one.merged_into or one.in_flood)]:
            self._merge(subject, self._standing_for(subject))
        ending = [track for track in self._tracks.values() if self._has_gone(track, lost, listening)]
        self._pair()
        self._note_levels(heard)
        is_review_due = has_news or bool(ending) or now_s - self._reviewed_s >= _REVIEWED_EVERY_S
        yield from self._review(self._due(heard, ending, is_review_due, now_s), ending, clock, now_s)
        yield from self._report_merges(clock, now_s)
        for track in ending:
            if incident := track.as_incident(now_s):
                self._incidents.remember(incident)
            yield self._end(track, clock, now_s)
            yield from track.clear("no longer heard", self.site, clock, now_s)
            self._aircraft_table.forget(track.subject)
        if self._incidents.any_stands:
            self._has_only_ambient = False
            yield from self._incidents.expire(self._aircraft_table.aircraft, listening, clock)

    def _file(self, sightings: list[Sighting]) -> list[Subject]:
        """File each sighting, and return its subject."""
        self.identity_count += len(sightings)
        self.malformed_count += sum([one.identity.malformed for one in sightings])
        filed = [self._aircraft_table.add(sighting, self.site) for sighting in sightings]
        return [self._standing_for(aircraft) for aircraft in filed]

    def _give_links_to_their_aircraft(
        self, links: list[Emitter], senders: dict[Burst, Subject]
    ) -> dict[Subject, Aircraft]:
        """A link whose own frames say who sent them is one track with that aircraft. Return each such link's."""
        for burst, sender in senders.items():
            if isinstance(sender, Aircraft) and sender.said.is_a_link:
                alike = (one for one in links if one.type is burst.type and not one.drowns)
                if link := min(alike, key=lambda one: abs(one.position_hz - burst.position_hz), default=None):
                    sender.radios[link.link] = link
        return {one.radio: one for one in self._aircraft_table.aircraft if one.said.is_a_link and one.radio}

    def _take_nameless(self, sender: Aircraft, burst: Burst) -> None:
        """Hand an aircraft the track of the undecoded bursts, if they were its own."""
        if not (nameless := self._undecoded.add_decoded(sender, burst)):
            return
        if sender in self._tracks:
            self._merge(nameless, sender)
        else:
            track = self._tracks[sender] = self._tracks.pop(nameless)
            track.subject, track.waiting_since_s = sender, sender.start_s
        for decoded in sender.radios[burst.link].recent:
            nameless.add(decoded, decoded.position_hz)
        sender.radios[burst.link], sender.start_s = nameless, min(sender.start_s, nameless.start_s)

    def _start_tracks(self, heard: Collection[Subject], clock: Clock, now_s: float) -> bool:
        """Give each newcomer a track, and each that has named itself its earlier incident. Say whether any is new."""
        newcomers = sorted((one for one in heard if one not in self._tracks), key=lambda one: one.start_s)
        for subject in newcomers:
            self.track_count += 1
            may_be_friend = self.site.expects_a_flight(clock.time_utc(now_s))
            incident = self._incidents.claim(subject, now_s, may_be_friend=may_be_friend)
            standing = incident.alert if incident and incident.ended_s is None else None
            track_id = standing.track if standing else f"T{self.track_count}{self._id_suffix}"
            track = self._tracks[subject] = Track(track_id, subject, self._alerts)
            if incident:
                track.carry_on(incident)
        for subject in heard:
            # Its name may come in a later message than the first.
            if not isinstance(subject, Emitter) and (track := self._tracks[subject]).alert.incident is None:
                may_be_friend = track.waiting_since_s > -inf or track.alert.id is None
                if incident := self._incidents.claim(subject, now_s, may_be_friend=may_be_friend):
                    track.carry_on(incident)
        return bool(newcomers)

    def _is_overdue(self, aircraft: Aircraft) -> bool:
        return aircraft in self._tracks and self._tracks[aircraft].is_overdue

    def _pair(self) -> None:
        if self._associator.is_in_use or any(track.may_follow for track in self._tracks.values()):
            present = [one for one, track in self._tracks.items() if isinstance(one, Aircraft) and not track.is_overdue]
            self._associator.pair(present, [one for one in self._tracks if isinstance(one, Emitter) and is_video(one)])

    def _note_levels(self, heard: Iterable[Subject]) -> None:
        """Whether a signal is growing matters only while it gives no position."""
        for subject in heard:
            if (track := self._tracks.get(subject)) and track.assessment.judgement.verdict:
                if isinstance(subject, Emitter):
                    track.trend.add(subject.recent[-1].start_s, subject.recent[-1].snr_db)
                elif isinstance(subject, Aircraft) and subject.latest.link == subject.link and not subject.fix:
                    track.trend.add(subject.latest.time_s, subject.latest.level_db)

    def _standing_for(self, aircraft: Aircraft | None) -> Subject:
        while aircraft and aircraft.merged_into:
            aircraft = aircraft.merged_into
        subject = self._aircraft_table.flood if aircraft is None or aircraft.in_flood else aircraft
        assert subject
        return subject

    def _merge(self, subject: Subject, leader: Subject) -> None:
        track = self._tracks.pop(subject)
        if isinstance(leader, Aircraft):
            track.hand_over(self._tracks[leader])
        self._merging.append((track, self._tracks[leader]))
        self._undecoded.forget(subject)

    def _report_merges(self, clock: Clock, now_s: float) -> Iterator[Event]:
        """After the review, so that each takes its leader's new verdict, and no alert goes before its successor."""
        for track, leader in self._merging:
            track.assessment = Assessment(track.assessment.kind, leader.assessment.judgement)
            yield replace(track.event("ended", self.site, clock, now_s), merged_into=leader.id)
            yield from track.clear("merged", self.site, clock, now_s)
        self._merging.clear()

    def _has_gone(self, track: Track, lost: Collection[Emitter], listening: Listening) -> bool:
        subject = track.subject
        if isinstance(subject, Emitter) and subject is not self._undecoded.nameless:
            return subject in lost
        if (emitters := track.emitters) and not listening.would_hear(emitters):
            return False
        return track.age.silence_s(subject.end_s, listening) > LOST_AFTER_S and track.age.silent_s > track.hold_s

    def _due(self, heard: Collection[Subject], ending: list[Track], is_review_due: bool, now_s: float) -> list[Track]:
        """The tracks whose assessment may have changed."""
        if (judged_by := (self.site, self._marks.in_force())) != self._judged_by:
            self._judged_by = judged_by
            return list(self._tracks.values())
        if is_review_due:
            self._reviewed_s = now_s
        return [
            track
            for subject, track in self._tracks.items()
            if track in ending
            or track in self._unreviewed
            or track.assessment.judgement.reason == "identity pending"
            or (is_review_due and (subject in heard or track.depends_on_others))
        ]

    def _review(self, tracks: list[Track], ending: list[Track], clock: Clock, now_s: float) -> Iterator[Event]:
        marks = self._marks if self._is_marked_by_people or self.site.nuisances else None
        assessor = Assessor(self.site, self._tracks, self._associator, marks, clock, now_s)
        for track in sorted(tracks, key=turn_of):
            assessor.assess(track, is_ending=track in ending)
        self._unreviewed.difference_update(tracks)
        self._has_only_ambient = all(one.is_ambient for one in self._tracks.values())
        for track in tracks:
            yield from track.report(self.site, clock, now_s)

    def _end(self, track: Track, clock: Clock, now_s: float) -> Event:
        del self._tracks[track.subject]
        self._undecoded.forget(track.subject)
        incident = track.alert.incident
        self.drone_count += track.assessment.kind == "drone" and not (incident and incident.is_counted)
        return track.event("ended", self.site, clock, now_s)


def _identity_event(sighting: Sighting, track: Track, clock: Clock) -> IdentityEvent:
    identity, link, time_s, time_utc, frequency_hz, level_dbm, burst, _ = sighting
    values = vars(identity).copy()
    values["sensor_id"], values["source"], values["exercise"] = clock.sensor_id, clock.source, clock.exercise
    values["time_utc"], values["time_s"], values["track"] = time_utc, time_s, track.id
    values["link"], values["frequency_hz"] = link, frequency_hz
    values["snr_db"], values["level_dbm"] = burst.snr_db if burst else None, level_dbm
    return IdentityEvent.of(values)
