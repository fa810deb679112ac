"""One track for each emitter and each aircraft, and one alert for each track that needs attention."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from math import inf
from typing import TYPE_CHECKING

from skysift.airspace.aircraft import Aircraft, Sighting
from skysift.airspace.aircraft_table import LOST_AFTER_S, AircraftTable
from skysift.airspace.assessor import Assessor, is_video
from skysift.airspace.association import Associator, is_seen_from_the_side
from skysift.airspace.incidents import Incidents
from skysift.airspace.senders import TWO_SENDERS
from skysift.airspace.track import AlertBook, Assessment, Subject, Track
from skysift.airspace.undecoded import (
    TELLING_BURSTS,
    TokenBucket,
    fills_two_slots,
    is_due,
    is_piece_of,
    is_same_sender,
    resembles,
)
from skysift.core.bursts import Burst
from skysift.core.events import AlertEvent, Clock, Event, IdentityEvent, TrackEvent
from skysift.core.identity import IDENTITY_FIELDS
from skysift.emitters.ageing import Listening
from skysift.emitters.emitter import Emitter
from skysift.site.site import Site

if TYPE_CHECKING:
    from skysift.models.classifier import Answer

_LINKS_REVIEWED_EVERY_S = 0.25
_REFRESHED_EVERY_S = 1.0


def _turn(track: Track) -> int:
    """A link is assessed after whatever may speak for it."""
    return 0 if not isinstance(track.subject, Emitter) else 1 if track.subject.kind == "drone" else 2


class Tracker:
    """Its memory is bounded. Assign to `site` at any time: tracks and alerts keep their ids, and are judged afresh."""

    def __init__(self, site: Site | None = None, id_suffix: str = "", standing: Iterable[AlertEvent] = ()) -> None:
        """`standing` is the alerts that an earlier run left open. Each is carried on, or else cleared."""
        self._id_suffix, self._incidents = id_suffix, Incidents(standing)
        self.site = self._judged_by = site or Site()
        self.track_count = self.drone_count = self.identity_count = 0
        self._tracks: dict[Subject, Track] = {}
        self._aircraft_table, self._associator, self._alerts = (
            AircraftTable(self._incidents.knows),
            Associator(),
            AlertBook(id_suffix),
        )
        self._buckets: dict[Subject, TokenBucket] = defaultdict(TokenBucket)
        self._undecoded: Emitter | None = None
        """The bursts of an identity link that no aircraft explains."""
        self._pieces: dict[Emitter, Emitter] = {}
        self._merging: list[tuple[Track, Track]] = []
        self._reviewed_s = 0.0
        self._answer_count = 0
        self.on_refresh: Callable[[list[TrackEvent]], None] | None = None
        """Given every track as it stands, each second, since new evidence alone makes no event."""
        self._refreshed_s = 0.0

    @property
    def alert_count(self) -> int:
        return self._alerts.count

    @property
    def is_idle(self) -> bool:
        """Whether silence can change nothing."""
        return not (self._tracks or self._incidents.any_stands)

    def alerting(self) -> dict[str, list[Emitter]]:
        """The emitters behind each alert that stands."""
        return {track.alert_id: track.emitters for track in self._tracks.values() if track.alert_id}

    def suspects(self) -> list[Emitter]:
        """The emitters of every drone, friends' too, since a friend must go on proving itself."""
        return [one for track in self._tracks.values() if track.assessment.kind == "drone" for one in track.emitters]

    def update(
        self,
        bursts: Iterable[Burst],
        heard: Iterable[Emitter],
        lost: Collection[Emitter],
        clock: Clock,
        now_s: float,
        listening: Listening | None = None,
    ) -> Iterator[Event]:
        """Take a stretch of samples: its bursts, the emitters that gained any, and those that have gone."""
        telling = [one for one in bursts if one.identities or one.type.role == "identity"]
        sightings = [
            Sighting(identity, one.link, one.start_s, clock.time_utc(one.start_s), one.frequency_hz, burst=one)
            for one in telling
            for identity in one.identities
        ]
        # All of an identity link falls in one emitter, whoever sent it, so its bursts are sorted here instead.
        links = [emitter for emitter in heard if emitter.believed and emitter.type.role != "identity"]
        links = self._without_pieces(links, lost)
        undecoded = [burst for burst in telling if not burst.identities]
        yield from self._update(sightings, undecoded, links, lost, clock, now_s, listening or Listening(-inf, now_s))

    def _without_pieces(self, links: list[Emitter], lost: Collection[Emitter]) -> list[Emitter]:
        """The pieces of a link that alerts share its track, which follows the one that is heard most."""
        alerting = [one for one in self._videos() if self._tracks[one].is_alerting_in_full]
        pieces = {piece: whole for piece, whole in self._pieces.items() if whole in alerting and piece not in lost}
        for link in links:
            is_new = is_video(link) and link not in self._tracks and link not in pieces
            if is_new and (whole := next((one for one in alerting if is_seen_from_the_side(link, one)), None)):
                pieces[link] = whole
        for whole in set(pieces.values()):
            others = [piece for piece in pieces if pieces[piece] is whole]
            best = max(others, key=lambda one: one.airtime_s)
            if whole in lost or best.airtime_s > 2 * whole.airtime_s:
                track = self._tracks[best] = self._tracks.pop(whole)
                track.subject = best
                pieces |= dict.fromkeys(others if whole in lost else [*others, whole], best)
                del pieces[best]
        self._pieces = pieces
        return [link for link in links if link not in pieces]

    def update_from_packets(
        self, sightings: list[Sighting], clock: Clock, now_s: float, listening: Listening | None = None
    ) -> Iterator[Event]:
        yield from self._update(sightings, [], [], (), clock, now_s, listening or Listening(-inf, now_s))

    def consider(self, answers: "list[Answer]", clock: Clock, now_s: float, *, are_last: bool) -> Iterator[Event]:
        """Put each of a model's answers on the track nearest to the bursts that it names."""
        self._answer_count += len(answers)
        advised: dict[Track, None] = {}
        for answer in answers:
            if subject := self._nearest(answer):
                self._tracks[subject].model_votes.add(answer, is_only=are_last and self._answer_count == 1)
                advised[self._tracks[subject]] = None
        yield from self._review(list(advised), [], clock, now_s)

    def _nearest(self, answer: "Answer") -> Subject | None:
        """Of those that were on the air in its window, at that frequency. An aircraft comes before its channel."""
        apart_hz: dict[Subject, tuple[float, bool]] = {}
        for subject in self._tracks:
            radio = subject.radio if isinstance(subject, Aircraft) else subject
            if isinstance(radio, Emitter) and subject.link == answer.link and answer.position_hz is not None:
                heard = (one for one in radio.recent if one.end_s >= answer.start_s)
                least_hz = min((abs(one.position_hz - answer.position_hz) for one in heard), default=inf)
                if least_hz < max(radio.bandwidth_hz, answer.bandwidth_hz or 0):
                    apart_hz[subject] = least_hz, subject is radio
        return min(apart_hz, key=apart_hz.__getitem__, default=None)

    def finish(self, clock: Clock, now_s: float) -> Iterator[Event]:
        """End every track. What is pending is settled, and stays raised: a recording's end is not a drone's."""
        tracks = list(self._tracks.values())
        self._pair()
        yield from self._review(tracks, tracks, clock, now_s)
        for track in tracks:
            yield self._end(track, clock, now_s)

    def _update(
        self,
        sightings: list[Sighting],
        undecoded: list[Burst],
        links: list[Emitter],
        lost: Collection[Emitter],
        clock: Clock,
        now_s: float,
        listening: Listening,
    ) -> Iterator[Event]:
        if self.on_refresh and now_s - self._refreshed_s >= _REFRESHED_EVERY_S:
            self._refreshed_s = now_s
            self.on_refresh([track.event("updated", self.site, clock, now_s) for track in self._tracks.values()])
        senders = [self._aircraft_table.add(sighting, self.site) for sighting in sightings]
        subjects = [self._standing_for(sender) for sender in senders]
        heard = dict.fromkeys([*links, *subjects])
        for sighting, subject in zip(sightings, subjects, strict=True):
            if sighting.burst and sighting.burst.type.role == "identity" and isinstance(subject, Aircraft):
                self._buckets[subject].spend(sighting.time_s, decoded=True)
                if fills_two_slots(subject.radios[sighting.link], sighting.burst):
                    subject.senders.distrust(TWO_SENDERS)
                if not subject.senders.doubt:
                    self._claim_undecoded(subject, sighting.burst)
        for burst in undecoded:
            if not self._is_explained(burst):
                self._undecoded = self._undecoded or Emitter(burst, scattered=True)
                self._undecoded.add(burst, burst.position_hz)
                heard[self._undecoded] = None
        newcomers = sorted((one for one in heard if one not in self._tracks), key=lambda one: one.start_s)
        for subject in newcomers:
            self.track_count += 1
            self._tracks[subject] = self._new_track(subject, clock, now_s)
        for subject in dict.fromkeys(subjects):
            # Its name may come in a later message than the first.
            if (track := self._tracks[subject]).incident is None:
                may_be_friend = track.waiting_since_s > -inf or track.alert_id is None
                if incident := self._incidents.claim(subject, now_s, may_be_friend=may_be_friend):
                    track.carry_on(incident)

        self.identity_count += len(sightings)
        for sighting, subject in zip(sightings, subjects, strict=True):
            yield _identity_event(sighting, self._tracks[subject], clock)
            if sighting.burst and isinstance(subject, Aircraft) and sighting.link == subject.link:
                self._associator.compare(subject, sighting.burst, self._videos())
        for subject in list(self._tracks):
            if isinstance(subject, Aircraft) and subject not in self._aircraft_table:
                self._merge(subject, self._standing_for(subject))

        ending = [track for track in self._tracks.values() if self._has_gone(track, lost, listening)]
        self._pair()
        has_news = bool(newcomers or sightings or ending)
        yield from self._review(self._due(heard, ending, has_news, now_s), ending, clock, now_s)
        yield from self._report_merges(clock, now_s)
        for track in ending:
            if incident := track.as_incident(now_s):
                self._incidents.remember(incident)
            yield self._end(track, clock, now_s)
            yield from track.clear("no longer heard", self.site, clock, now_s)
            self._aircraft_table.forget(track.subject)
        yield from self._incidents.expire(self._aircraft_table.aircraft, listening, clock)

    def _new_track(self, subject: Subject, clock: Clock, now_s: float) -> Track:
        may_be_friend = self.site.expects_a_flight(clock.time_utc(now_s))
        incident = self._incidents.claim(subject, now_s, may_be_friend=may_be_friend)
        standing = incident.alert if incident and incident.ended_s is None else None
        track = Track(standing.track if standing else f"T{self.track_count}{self._id_suffix}", subject, self._alerts)
        if incident:
            track.carry_on(incident)
        return track

    def _present(self) -> list[Aircraft]:
        return [one for one, track in self._tracks.items() if isinstance(one, Aircraft) and not track.is_overdue]

    def _videos(self) -> list[Emitter]:
        return [subject for subject in self._tracks if isinstance(subject, Emitter) and is_video(subject)]

    def _pair(self) -> None:
        self._associator.pair(self._present(), self._videos())

    def _standing_for(self, aircraft: Aircraft | None) -> Subject:
        while aircraft and aircraft.merged_into:
            aircraft = aircraft.merged_into
        subject = self._aircraft_table.flood if aircraft is None or aircraft.in_flood else aircraft
        assert subject
        return subject

    def _claim_undecoded(self, sender: Aircraft, burst: Burst) -> None:
        """At an aircraft's first few broadcasts, hand it the track with no identity if that is the same one.

        A wrong guess shows at once, since the other's next bursts start a new track.
        """
        radio, nameless = sender.radios[burst.link], self._undecoded
        is_early = burst in islice((one for one in radio.recent if one.identities), TELLING_BURSTS)
        if nameless and is_early and is_same_sender(nameless, radio, burst.start_s - LOST_AFTER_S):
            if sender in self._tracks:
                self._merge(nameless, sender)
            else:
                track = self._tracks[sender] = self._tracks.pop(nameless)
                track.subject, track.waiting_since_s = sender, sender.start_s
            for decoded in radio.recent:
                nameless.add(decoded, decoded.position_hz)
            sender.radios[burst.link], self._undecoded = nameless, None
            sender.start_s = min(sender.start_s, nameless.start_s)

    def _is_explained(self, undecoded: Burst) -> bool:
        """Whether a known aircraft sent it."""
        radios = {
            one: one.radios[undecoded.link] for one in self._aircraft_table.aircraft if undecoded.link in one.radios
        }
        if any(is_piece_of(radio, undecoded) for radio in radios.values()):
            return True
        is_strangers = self._undecoded is not None and is_due(self._undecoded, undecoded)
        for aircraft, radio in radios.items():
            is_alike = (
                is_due(radio, undecoded) if is_strangers or aircraft.senders.doubt else resembles(radio, undecoded)
            )
            is_overdue = aircraft in self._tracks and self._tracks[aircraft].is_overdue
            if is_alike and not is_overdue and self._buckets[aircraft].spend(undecoded.start_s, decoded=False):
                radio.add(undecoded, undecoded.position_hz)
                return True
        return False

    def _merge(self, subject: Subject, leader: Subject) -> None:
        track = self._tracks.pop(subject)
        if isinstance(leader, Aircraft):
            track.hand_over(self._tracks[leader])
        self._merging.append((track, self._tracks[leader]))
        self._buckets.pop(subject, None)

    def _report_merges(self, clock: Clock, now_s: float) -> Iterator[Event]:
        """After the review, so that each takes its leader's new verdict, and no alert goes before its successor."""
        for track, leader in self._merging:
            track.assessment = Assessment(track.assessment.kind, leader.assessment.judgement)
            yield replace(track.event("ended", self.site, clock, now_s), merged_into=leader.id)
            yield from track.clear("merged", self.site, clock, now_s)
        self._merging.clear()

    def _has_gone(self, track: Track, lost: Collection[Emitter], listening: Listening) -> bool:
        subject = track.subject
        if isinstance(subject, Emitter) and subject is not self._undecoded:
            return subject in lost
        if (emitters := track.emitters) and not listening.would_hear(emitters):
            return False
        return track.age.silence_s(subject.end_s, listening) > track.hold_s

    def _due(self, heard: Collection[Subject], ending: list[Track], has_news: bool, now_s: float) -> list[Track]:
        """The tracks whose assessment may have changed."""
        if self.site is not self._judged_by:
            self._judged_by = self.site
            return list(self._tracks.values())
        if reviewing := has_news or now_s - self._reviewed_s >= _LINKS_REVIEWED_EVERY_S:
            self._reviewed_s = now_s
        return [
            track
            for subject, track in self._tracks.items()
            if track in ending
            or track.assessment.judgement.reason == "identity pending"
            or (reviewing and (subject in heard or (isinstance(subject, Emitter) and subject.kind != "ambient")))
        ]

    def _review(self, tracks: list[Track], ending: list[Track], clock: Clock, now_s: float) -> Iterator[Event]:
        assessor = Assessor(self.site, self._tracks, self._associator, clock, now_s)
        for track in sorted(tracks, key=_turn):
            assessor.assess(track, is_ending=track in ending)
        for track in tracks:
            yield from track.report(self.site, clock, now_s)

    def _end(self, track: Track, clock: Clock, now_s: float) -> Event:
        del self._tracks[track.subject]
        self._buckets.pop(track.subject, None)
        if track.subject is self._undecoded:
            self._undecoded = None
        self.drone_count += track.assessment.kind == "drone" and not (track.incident and track.incident.is_counted)
        return track.event("ended", self.site, clock, now_s)


def _identity_event(sighting: Sighting, track: Track, clock: Clock) -> IdentityEvent:
    return IdentityEvent(
        sensor_id=clock.sensor_id,
        source=clock.source,
        time_utc=sighting.time_utc,
        exercise=clock.exercise,
        **{name: getattr(sighting.identity, name) for name in IDENTITY_FIELDS},
        track=track.id,
        link=sighting.link,
        time_s=sighting.time_s,
        frequency_hz=sighting.frequency_hz,
        snr_db=sighting.burst.snr_db if sighting.burst else None,
        level_dbm=sighting.level_dbm,
    )
