"""One round of locating: from the merged picture and what each sensor holds, to looks and fixes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, cycle, islice

from skysift.core.earth import Place
from skysift.live.network.channels import Key, hops, track_id
from skysift.live.network.merging import Subject, bearing_of
from skysift.locate.alignment import Fetch, Look
from skysift.locate.calibration import Calibration
from skysift.locate.layout import Anchor, Sensor
from skysift.locate.locator import Located, Locator, Target
from skysift.locate.snippets import Cut
from skysift.locate.tdoa import FEWEST_SENSORS
from skysift.pipeline.locating.array import aircraft_of
from skysift.pipeline.locating.moments import Moment, look_at, thinned
from skysift.pipeline.locating.sample_history import Span
from skysift.site.site import Reference, Site

_NARROW_LOOKS = 3  # for each look at a wide link, since each hop has other echoes and costs little
_NARROW_SAMPLES = 5000
_HUB_WITHIN_DB = 12.0  # of the loudest, for a sensor to choose every other look


@dataclass(frozen=True, kw_only=True)
class Holding:
    """What one radio has samples of, and the moments in them that are worth a look."""

    sensor: str
    place: Place
    altitude_m: float | None = None
    skew_s: float = 0.0
    """How far its clock is thought to be ahead."""
    run: int = 0
    watched_hz: tuple[tuple[float, float], ...] = ()
    spans: tuple[Span, ...] = ()
    moments: Mapping[str, Sequence[Moment]] = field(default_factory=dict)
    """By the id of the sensor's track."""
    references: Mapping[str, Sequence[Cut]] = field(default_factory=dict)


def reference_cut(reference: Reference) -> Cut:
    """Size a look at a reference."""
    return look_at(reference.frequency_hz, reference.bandwidth_hz)


def is_wanted(subject: Subject) -> bool:
    """Tell whether it is a drone or a controller, and one transmitter."""
    told = subject.track or next((one.subject for one in subject.group.reports), None)
    is_live = not all(one.is_stale for one in subject.group.reports)
    return bool(is_live and told and told.verdict and told.frequency_hz and told.reason != "flood of identities")


class Rounds:
    """Holdings are keyed by the name of their radio, which is the sensor's own for its first."""

    def __init__(self, fetch: Fetch, calibration: Calibration, zero_ns: int, *, times_are_true: bool) -> None:
        self.locator, self._zero_ns = Locator(fetch, calibration, zero_ns, times_are_true=times_are_true), zero_ns
        self._turns = count()
        self._looked_ns: dict[object, int] = {}
        self._holdings: Mapping[str, Holding] = {}
        self.sources: set[str] = set()
        """The methods that gave the last round's fixes."""

    def begin(self, holdings: Mapping[str, Holding], site: Site, now_s: float) -> None:
        """Take what the radios now hold."""
        self._holdings = holdings
        for name, one in holdings.items():
            self.locator.aligner.guess(name, one.skew_s, self._zero_ns + round(now_s * 1e9), one.run)
        self.locator.place(
            [Sensor(name, one.place, one.altitude_m) for name, one in holdings.items()], site.ground_altitude_m
        )

    def listening(self, frequency_hz: float) -> list[str]:
        """Name the radios that watch a frequency, or have lately been there."""
        bands = {name: (*one.watched_hz, *(span.band for span in one.spans)) for name, one in self._holdings.items()}
        return [name for name, own in bands.items() if any(low < frequency_hz < high for low, high in own)]

    def _common_ns(self, look: Look) -> int:
        return self.locator.aligner.common_ns(look.sensor, look.cut.middle_ns)

    def _shared(self, looks: Iterable[Look], since: object) -> list[Look]:
        """The new looks that the most radios hold."""
        aligner, done_ns = self.locator.aligner, self._looked_ns.get(since, 0)
        counts = {
            look: sum(
                any(span.holds(aligner.cut_for(name, look)) for span in one.spans)
                for name, one in self._holdings.items()
            )
            for look in looks
            if self._common_ns(look) > done_ns
        }
        most = max(2, *counts.values(), 0)
        return [look for look, held in counts.items() if held == most]

    def time_clocks(self, site: Site, targets: Iterable[Target], most: int, now_s: float) -> bool:
        """Look at each reference round the targets' looks, or lately if they have none. Tell whether any was there."""
        has_looked = False
        times_ns = [self._common_ns(look) for target in targets for look in target.looks]
        for reference in site.references:
            offers = {name: one.references.get(reference.name, ()) for name, one in self._holdings.items()}
            hubs = [name for name, cuts in offers.items() if cuts]
            turn = next(self._turns) % len(hubs) if hubs and not self.locator.aligner.are_matched(hubs) else 0
            looks = next(
                filter(
                    None,
                    (
                        self._shared((Look(hub, cut) for cut in offers[hub]), reference)
                        for hub in hubs[turn:] + hubs[:turn]
                    ),
                ),
                [],
            )
            looks.sort(key=self._common_ns)
            if times_ns and len(looks) > most:
                middle_ns = sum(times_ns) // len(times_ns)
                looks = sorted(looks, key=lambda look: abs(self._common_ns(look) - middle_ns))[:most]
            looks = looks if times_ns else looks[-most:]
            if looks or not hubs:
                anchor = Anchor(reference.name, reference.place, reference.altitude_m)
                self.locator.time_by(anchor, looks, self.listening(reference.frequency_hz), now_s)
                self._looked_ns[reference] = max(map(self._common_ns, looks), default=0)
            has_looked |= bool(looks)
        return has_looked

    def targets(self, subjects: Mapping[Key, Subject], most: Mapping[Key, int], *, newest: bool) -> dict[Key, Target]:
        """Describe each drone and controller, with up to `most` looks: the newest, or else spread out."""
        self._looked_ns = {
            key: ns for key, ns in self._looked_ns.items() if key in subjects or isinstance(key, Reference)
        }
        return {
            key: self._target(key, one, most.get(key, 0), newest) for key, one in subjects.items() if is_wanted(one)
        }

    def _target(self, key: Key, subject: Subject, most: int, newest: bool) -> Target:
        reports, whole = [one for one in subject.group.reports if not one.is_stale], subject.whole
        told = subject.track or reports[0].subject
        assert told.frequency_hz
        ids = {track_id(one.subject) for one in reports}
        moments = {
            name: found
            for name, one in self._holdings.items()
            if (found := [moment for own, its in one.moments.items() if f"{one.sensor}/{own}" in ids for moment in its])
        }
        listening = self.listening(told.frequency_hz)
        radios = {one.sensor: name for name, one in self._holdings.items() if name in moments or name in listening}
        heard = [(radios.get(one.subject.sensor_id, one.subject.sensor_id), one) for one in reversed(reports)]
        levels_db = {name: getattr(one.subject, "snr_db", None) for name, one in heard}
        is_authorised = bool(whole and whole is subject.track and whole.verdict == "cooperative" and not whole.mark)
        if is_authorised:  # only a burst that gives a position is sure to come from there
            moments = {name: [one for one in its if one.claim] for name, its in moments.items()}
        by_look = {Look(name, one.cut): one for name, its in moments.items() for one in its}
        looks = self._chosen(key, by_look, levels_db, most, newest)
        claims = [
            claim._replace(time_s=(self._common_ns(look) - self._zero_ns) * 1e-9)
            for look in looks or list(by_look)[-1:]
            if is_authorised and (claim := by_look[look].claim)
        ]
        claimed = whole and (whole.position_source == "broadcast" or whole.doubt) and told.kind == "drone"
        return Target(
            frequency_hz=told.frequency_hz,
            looks=looks,
            listening=listening,
            levels_db=levels_db,
            bearings={name: bearing for name, one in heard if (bearing := bearing_of(one))},
            is_grounded=told.kind == "controller",
            hops=hops(told),
            aircraft=aircraft_of(whole) if whole and claimed else None,
            claims=claims,
        )

    def _chosen(
        self, key: Key, moments: Mapping[Look, Moment], levels_db: Mapping[str, float | None], most: int, newest: bool
    ) -> list[Look]:
        """The sensors take turns to choose, so that a transmitter which only one hears well is looked at too."""
        looks = self._shared(moments, key) if most else []
        if not looks:
            return []
        most *= _NARROW_LOOKS if max(look.cut.sample_count for look in looks) < _NARROW_SAMPLES else 1
        levels = {look.sensor: levels_db.get(look.sensor) or 0.0 for look in looks}
        hubs = sorted(levels, key=lambda name: -levels[name])
        hubs += [name for name in hubs if levels[name] > levels[hubs[0]] - _HUB_WITHIN_DB]
        first = next(self._turns) % len(hubs) if key in self._looked_ns else 0
        chosen: list[Look] = []
        for at, hub in enumerate(islice(cycle(hubs), first, first + most)):
            own = [moments[look] for look in looks if look.sensor == hub]
            own = thinned(own[-2 * most :] if newest else own, most)
            look = Look(hub, own[at * len(own) // most].cut)
            if all(
                abs(self._common_ns(look) - self._common_ns(other)) > look.cut.duration_s * 0.5e9 for other in chosen
            ):
                chosen.append(look)
        self._looked_ns[key] = max(self._common_ns(look) + round(look.cut.duration_s * 1e9) for look in chosen)
        return chosen

    def locate(self, targets: Mapping[Key, Target], now_s: float) -> dict[Key, list[Located]]:
        """Locate the targets, with their levels by sensor and not by radio."""
        sensors, found = {name: one.sensor for name, one in self._holdings.items()}, self.locator.locate(targets, now_s)
        self.sources = {fix.source for its in found.values() for one in its for fix in one.fixes[-1:]} or self.sources
        return {
            key: [
                one._replace(levels_db={sensors.get(name, name): db for name, db in one.levels_db.items()})
                for one in its
            ]
            for key, its in found.items()
        }

    def withdraw_doubted(self, subjects: Mapping[Key, Subject]) -> None:
        """Forget the calibration and the timing that came from any aircraft whose identity is in doubt."""
        for track in (one.track for one in subjects.values() if one.track and one.track.doubt):
            if aircraft := aircraft_of(track):
                self.locator.withdraw(aircraft)

    def condition(self, is_busy: bool = True) -> str:
        """Say how positions are being found."""
        count = len({one.place for one in self._holdings.values()})
        if is_busy and "tdoa" in self.sources:
            return f"Locating by time differences, with {self.locator.clocks}"
        if is_busy and self.sources:
            return f"Locating by {'bearings' if 'bearings' in self.sources else 'levels'}"
        return "Ready to locate" if count >= FEWEST_SENSORS else "Time differences need three sensors with a place"
