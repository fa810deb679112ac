"""Locates each tracked transmitter by the best method that the sensors allow, and says why there is no better."""

import cmath
import math
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from skysift.core.arrays import Doubles
from skysift.core.earth import Bearing, Fix, PositionSource
from skysift.core.units import decibels
from skysift.locate import clocks
from skysift.locate.alignment import LARGEST_OFFSET_S, Aligner, Fetch, Look
from skysift.locate.arrivals import Arrivals
from skysift.locate.bearings import bearings_fix
from skysift.locate.calibration import Calibration, Quantity, Result, believed, sensor_key
from skysift.locate.clocks import DISCIPLINED_S, Anchors, Rates, Timed
from skysift.locate.layout import Anchor, Layout, Sensor, anchor_of
from skysift.locate.levels import EXPONENT, SHADOWING_DB, UNCALIBRATED_DB, levels_fix, levels_likelihood
from skysift.locate.paths import Point
from skysift.locate.posterior import Estimate
from skysift.locate.snippets import LIGHT_M_S, utc_of
from skysift.locate.tdoa import FEWEST_SENSORS, TdoaFix, tdoa_fix
from skysift.locate.transmitters import Transmitter, Transmitters

_MOST_SENSORS = 8  # in one fix: the loudest
_SURVEY_M = 1.0  # the error of a sensor's stated place
_UNCALIBRATED_CABLE_M = 30.0  # allowed for before a broadcast is doubted: 20 m more of cable at one sensor than another
_CAUTIOUS_DB = 1.5 * SHADOWING_DB  # so that levels never overrule time differences
_HEARS_WELL_DB = -3.0  # two such snippets of one transmitter cannot fail to correlate
_SEARCHES, _SEARCH_EVERY_S = 2, 5.0  # for one sensor's clock, by one transmitter
_DISTRUST_KEPT, _MOST_DISTRUST = 0.85, 0.5  # from one fix to the next
_NEAR_ENOUGH = 0.1  # of the sensors' spacing: with a smaller error, no lesser method is tried
_USELESS = 12.0  # of that spacing: a larger error says nothing
_PROBLEM_STANDS_S = 10.0
_Key = TypeVar("_Key")


@dataclass(frozen=True, kw_only=True)
class Target:
    """What the sensors hear of one track."""

    frequency_hz: float
    looks: Sequence[Look] = ()
    listening: Collection[str] = ()
    """The sensors that watch its band."""
    levels_db: Mapping[str, float | None] = field(default_factory=dict)
    """Of each sensor that hears it."""
    bearings: Mapping[str, Bearing] = field(default_factory=dict)
    is_grounded: bool = False
    hops: bool = False
    aircraft: str | None = None
    """The `flight_key` of the aircraft that it belongs to, if that broadcasts a position."""
    claims: Sequence[Fix] = ()
    """The broadcast positions of an authorised aircraft, if the looks are at the bursts that gave them."""


class Located(NamedTuple):
    """One transmitter on a target's channel."""

    number: int
    fixes: list[Fix]
    """The new ones, smoothed."""
    levels_db: dict[str, float | None]


@dataclass(eq=False)
class _State:
    problems: deque[str | None] = field(default_factory=lambda: deque(maxlen=8))
    transmitters: Transmitters = field(default_factory=Transmitters)
    looks: deque[Arrivals] = field(default_factory=lambda: deque(maxlen=8))
    searched_s: dict[str, deque[float]] = field(default_factory=dict)
    parties: dict[str, Transmitter] = field(default_factory=dict)
    """The transmitters that only some sensors hear, by the first of those."""


def _listed(names: Iterable[str]) -> str:
    *others, last = sorted(names)
    return f"{', '.join(others)} and {last}" if others else last


def _why_untimed(hearing: set[str], compared: set[str], timed: set[str]) -> str | None:
    """Of the sensors that hear a link well, some gave snippets to compare, and some of those were timed."""
    far_out = f"over {LARGEST_OFFSET_S * 1e3:.0f} ms"
    if lost := hearing & compared - timed:
        if not timed:
            return f"The sensors have no signal in common there, or their clocks are {far_out} apart"
        return f"What {_listed(lost)} heard matches no other sensor: another transmitter, or a clock {far_out} out"
    if len(timed) >= FEWEST_SENSORS:
        return None
    if missing := hearing - compared:
        return f"No samples of the same moment came from {_listed(missing)}"
    return "Fewer than three sensors hear it well enough for time differences"


class Locator:
    """Times are counted from `zero_ns`. With `times_are_true`, no two clocks are further apart than can be searched."""

    def __init__(self, fetch: Fetch, calibration: Calibration, zero_ns: int, *, times_are_true: bool = False) -> None:
        self.aligner, self._calibration, self._zero_ns = Aligner(fetch), calibration, zero_ns
        self._times_are_true, self._anchors, self._layout = times_are_true, Anchors(), Layout([])
        self._states: dict[object, _State] = {}
        self._references, self._present = set[str](), set[str]()
        self._problems: dict[object, tuple[str, float]] = {}
        self._distrust = self._now_s = 0.0
        self.clocks: str | None = None
        """How the clocks were last found to be kept, and whether that could be checked, in a few words."""

    def place(self, sensors: Collection[Sensor], ground_altitude_m: float | None = None) -> None:
        """Say where the sensors are. `aligner.guess` must have been called for each."""
        self._present = {one.name for one in sensors}
        if not self._layout.holds(sensors):
            self._layout = Layout(sensors, ground_altitude_m)
            self._states.clear()

    @property
    def problems(self) -> list[str]:
        """Why positions are lately worse than they could be, in whole sentences."""
        self._problems = {key: one for key, one in self._problems.items() if self._now_s - one[1] < _PROBLEM_STANDS_S}
        return list(dict.fromkeys(text for text, _ in self._problems.values()))

    def _say(self, subject: object, problem: str | None) -> None:
        if problem:
            self._problems[subject] = problem, self._now_s
        else:
            self._problems.pop(subject, None)

    def _time_s(self, look: Look) -> float:
        return (self.aligner.common_ns(look.sensor, look.cut.middle_ns) - self._zero_ns) * 1e-9

    def _unix_s(self) -> float:
        return self._zero_ns * 1e-9 + self._now_s

    def _measure(
        self, state: _State, look: Look, sensors: Collection[str], hearing: Collection[str]
    ) -> tuple[list[Arrivals], set[str]]:
        def may_search(name: str) -> bool:
            times_s = state.searched_s.setdefault(name, deque([-math.inf], _SEARCHES))
            is_due = self._now_s - times_s[0] > _SEARCH_EVERY_S
            if may := is_due and (name in hearing or not self.aligner.are_matched((name, look.sensor))):
                times_s.append(self._now_s)
            return may

        found, answered = self.aligner.measure(look, sensors, may_search, self._layout.crossing_s)
        state.looks.extend(found[:1])
        return found, answered

    def time_by(self, reference: Anchor, looks: Sequence[Look], sensors: Collection[str], now_s: float) -> None:
        """Time the clocks of the sensors that watch a reference's band."""
        self._now_s, heard = now_s, set[str]()
        self._references.add(reference.name)
        state = self._states.setdefault(reference, _State())
        sensors = [name for name in sensors if name in self._layout.places_m]
        for look in (look for look in looks if look.sensor in sensors):
            # A second transmitter in its band may be a drone, and nothing shows which of the two is the reference.
            if len(found := self._measure(state, look, sensors, sensors)[0]) == 1:
                self._anchors.add(reference.name, found[0], self._layout.ranges_m(reference))
                heard |= found[0].keys()
        deaf = self._present - heard
        problem = deaf and f"The reference {reference.name} is not heard by {_listed(deaf)}"
        self._say(reference.name, problem or None)

    def locate(self, targets: Mapping[_Key, Target], now_s: float) -> dict[_Key, list[Located]]:
        """Take every target that stands, with its new looks. Authorised aircraft are taken first, as anchors."""
        self._now_s = now_s
        self._states = {key: one for key, one in self._states.items() if key in targets or isinstance(key, Anchor)}
        measured = {}
        for key, target in sorted(targets.items(), key=lambda pair: not pair[1].claims):
            measured[key] = self._looked_at(target, self._states.setdefault(key, _State()))
        for key, looks in measured.items():
            target, state = targets[key], self._states[key]
            for time_s, found in looks:
                for arrivals in found:
                    self._fix(target, state, arrivals, time_s)
            if target.aircraft and target.claims:
                self._learn_gains(target)
        return {key: self._located(target, self._states[key]) for key, target in targets.items()}

    def withdraw(self, aircraft: str) -> None:
        """Forget what an aircraft has supplied in this flight."""
        self._anchors.withdraw(aircraft)
        self._calibration.withdraw(aircraft, self._unix_s())

    def _looked_at(self, target: Target, state: _State) -> list[tuple[float, list[Arrivals]]]:
        levels_db = {name: math.inf if level is None else level for name, level in target.levels_db.items()}
        placed = (name for name in {*target.listening, *levels_db} if name in self._layout.places_m)
        sensors = sorted(placed, key=lambda name: (-levels_db.get(name, -math.inf), name))[:_MOST_SENSORS]
        hearing, measured = {name for name in sensors if levels_db.get(name, -math.inf) > _HEARS_WELL_DB}, []
        compared = set[str]()
        for look in (look for look in target.looks if look.sensor in sensors and len(sensors) > 1):
            found, answered = self._measure(state, look, sensors, hearing)
            compared |= answered if len(answered) > 1 else set()
            measured.append((time_s := self._time_s(look), found))
            state.transmitters.note(found, look.sensor, hearing & answered, time_s)
            # Disciplined clocks need no anchor, and one that lied about its place would move every fix.
            if found and target.claims and len(self._disciplined(target, state, found[0])) < len(found[0]):
                anchor = anchor_of(str(target.aircraft), target.claims, time_s)
                self._anchors.add(anchor.name, found[0], self._layout.ranges_m(anchor))
        timed = {name for _, found in measured for arrivals in found for name in arrivals}
        if measured and len(sensors) >= FEWEST_SENSORS:
            self._say("match", _why_untimed(hearing, compared, timed))
        return sorted(measured, key=lambda one: one[0])

    def _calibrated(
        self, quantity: Quantity, names: Collection[str], target: Target, usual: float
    ) -> tuple[list[float], float] | None:
        keys = [sensor_key(self._layout.sensors[name].place) for name in names]
        result = self._calibration.find(quantity, keys, target.frequency_hz, self._unix_s(), target.aircraft)
        return believed(result, keys, usual) if result else None

    def _disciplined(self, target: Target, state: _State, arrivals: Arrivals) -> dict[str, Timed]:
        """The ranges from those sensors whose clocks may all be right."""
        unknown_m = _UNCALIBRATED_CABLE_M if target.aircraft else 0.0
        cables_m, error_m = self._calibrated("cable_m", arrivals, target, _SURVEY_M) or (
            [0.0] * len(arrivals),
            unknown_m,
        )
        error_s = math.hypot(DISCIPLINED_S, error_m / LIGHT_M_S)
        ranges_m = clocks.ranges_m(
            arrivals, {name: Timed(m / LIGHT_M_S, error_s) for name, m in zip(arrivals, cables_m, strict=True)}
        )
        drift = partial(Rates(state.looks, self.aligner.rate).drift, arrivals)
        return {name: ranges_m[name] for name in clocks.possible(ranges_m, self._layout.places_m, drift)}

    def _ranges(self, target: Target, state: _State, arrivals: Arrivals) -> tuple[dict[str, Timed], tuple[str, ...]]:
        """The ranges by one clock, from as many sensors as can give them, and the anchors that timed the clocks."""
        rates, disciplined = Rates(state.looks, self.aligner.rate), self._disciplined(target, state, arrivals)
        timing = self._anchors.timing(arrivals, rates, self._references.__contains__)
        if max(len(timing.offsets_s), len(disciplined)) < len(arrivals):
            timing = self._anchors.timing(arrivals, rates, lambda anchor: anchor != target.aircraft)
        offsets_s, anchors = timing.offsets_s, timing.anchors
        if len(offsets_s) - len(timing.jumped) >= FEWEST_SENSORS:
            offsets_s = {name: one for name, one in offsets_s.items() if name not in timing.jumped}
        if timing.jumped:
            self._say("jump", f"The clock of {_listed(timing.jumped)} has jumped; it may have lost samples")
        if offsets_s and offsets_s.keys() <= disciplined.keys() and clocks.are_nil(offsets_s):
            offsets_s, anchors = clocks.towards_nil(offsets_s), ()
        ranges_m = clocks.ranges_m(arrivals, offsets_s)
        ranges_m = {name: ranges_m[name] for name in clocks.possible(ranges_m, self._layout.places_m)}
        # Where anchors show that the clocks are out, they are not taken for right just because more sensors seem so.
        if len(ranges_m) < len(disciplined) and not (anchors and len(offsets_s) >= FEWEST_SENSORS):
            return disciplined, ()
        return ranges_m, anchors

    def _fix(self, target: Target, state: _State, arrivals: Arrivals, time_s: float) -> None:
        if len(arrivals) < FEWEST_SENSORS:
            return
        ranges_m, anchors = self._ranges(target, state, arrivals)
        if len(ranges_m) < FEWEST_SENSORS:
            if not target.claims:
                cure = "too few sensors hear a reference" if self._references else "add a [[reference]], or use GPS"
                self._say("clocks", f"The clocks are free, and nothing times them; {cure}")
            return
        left_out = arrivals.keys() - ranges_m.keys()
        self._say("clocks", f"The clock of {_listed(left_out)} is out, or it has lost samples" if left_out else None)
        timers = {anchor if anchor in self._references else "an authorised aircraft" for anchor in anchors}
        self.clocks = f"free clocks, timed by {_listed(timers)}" if anchors else "disciplined clocks"
        self.clocks += "; only a fourth sensor could check it" * (len(ranges_m) == FEWEST_SENSORS)
        values_m, errors_m = np.array(list(ranges_m.values())).T
        places_m, heights = self._layout.stacked(ranges_m), self._layout.heights(is_grounded=target.is_grounded)
        solve = partial(tdoa_fix, places_m, values_m, np.hypot(errors_m, _SURVEY_M), heights, self._distrust)
        if (fix := solve()).estimate.error_m > _NEAR_ENOUGH * self._layout.spacing_m:
            # Three sensors may leave two solutions, or a long tail, and the levels can often choose.
            heard = {
                name: db + decibels(arrivals[name].share / max(arrivals[name].share, 1 / (1 + 10 ** (-db / 10))))
                for name in ranges_m
                if (db := target.levels_db.get(name)) is not None
            }
            if len(heard) > 1:
                fix = solve(levels_likelihood(*self._levels(heard, target, _CAUTIOUS_DB)))
        is_checked, shares = len(ranges_m) > FEWEST_SENSORS, {name: one.share for name, one in arrivals.items()}
        if is_checked:
            self._distrust = _DISTRUST_KEPT * self._distrust + (1 - _DISTRUST_KEPT) * _MOST_DISTRUST * (
                fix.agreement < 0.05
            )
        self._explain(state, fix, list(ranges_m))
        if point := self._point(fix.estimate, time_s):
            is_clear = fix.agreement > 0.5 and point.error_m < _NEAR_ENOUGH * self._layout.spacing_m
            is_sound = is_clear and (is_checked or max(shares.values()) > 0.5)
            state.transmitters.add(point, ranges_m, shares, is_sound=is_sound, hops=target.hops)
            if target.aircraft and target.claims and not anchors:
                self._learn_cables(target, {name: arrivals[name] for name in ranges_m}, point)

    def _explain(self, state: _State, fix: TdoaFix, names: list[str]) -> None:
        """Say what is wrong with most of a transmitter's recent fixes."""
        problem = None
        if fix.agreement < 0.5:
            who = "a sensor" if fix.culprit is None else names[fix.culprit]
            why = "hears only an echo, has lost samples, or is not where it is said to be"
            problem = f"The time differences disagree: {who} {why}"
        elif fix.estimate.error_m > _NEAR_ENOUGH * self._layout.spacing_m:
            problem = "It is outside the sensors that hear it, or its signal is narrow, so the error is wide"
            if self._layout.are_in_a_line(names):
                problem = "The sensors are nearly in a line, so a position cannot be told from its mirror"
        state.problems.append(problem)
        found = [one for one in state.problems if one]
        self._say(state, found[-1] if 2 * len(found) >= len(state.problems) else None)

    def _point(self, estimate: Estimate, time_s: float) -> Point | None:
        is_useful = estimate.error_m < _USELESS * self._layout.spacing_m
        return Point(time_s, complex(estimate.east_m, estimate.north_m), estimate.error_m) if is_useful else None

    def _learn(
        self, quantity: Quantity, target: Target, values: Mapping[str, float], error: float, anchor: Anchor
    ) -> None:
        keyed = {sensor_key(self._layout.sensors[name].place): value for name, value in values.items()}
        self._calibration.learn(
            Result(quantity, anchor.name, self._unix_s(), target.frequency_hz, keyed, error), anchor.place
        )

    def _learn_cables(self, target: Target, arrivals: Arrivals, point: Point) -> None:
        anchor = anchor_of(str(target.aircraft), target.claims, point.time_s)
        if abs(complex(*self._layout.frame.to_map(anchor.place)) - point.place_m) < 3 * point.error_m:
            true_m, heard_m = (
                self._layout.ranges_m(anchor),
                clocks.ranges_m(arrivals, dict.fromkeys(arrivals, Timed(0, 0))),
            )
            error_m = max(math.hypot(true_m[name].error, one.error) for name, one in heard_m.items())
            self._learn(
                "cable_m",
                target,
                {name: one.value - true_m[name].value for name, one in heard_m.items()},
                error_m,
                anchor,
            )

    def _learn_gains(self, target: Target) -> None:
        levels_db = {
            name: db for name, db in target.levels_db.items() if db is not None and name in self._layout.sensors
        }
        if len(levels_db) > 1:
            anchor = anchor_of(str(target.aircraft), target.claims, target.claims[-1].time_s)
            ranges_m = self._layout.ranges_m(anchor)
            gains_db = {name: db + EXPONENT * decibels(ranges_m[name].value + 1) for name, db in levels_db.items()}
            self._learn("gain_db", target, gains_db, SHADOWING_DB, anchor)

    def _located(self, target: Target, state: _State) -> list[Located]:
        state.transmitters.forget(self._now_s)
        found = state.transmitters.believed
        heard_by = {one: self._levels_of(one, found, target) for one in found}
        if len(found) == 1 and len(parties := self._parties(target, state)) > 1:
            state.parties = {
                min(one): state.parties.get(min(one)) or Transmitter(-at) for at, one in enumerate(parties) if at
            }
            owners = zip((found[0], *state.parties.values()), parties, strict=True)
            heard_by = {one: {name: target.levels_db[name] for name in party} for one, party in owners}
        located = []
        for one, levels_db in heard_by.items():
            if len(found) == 1 and one.error_m(self._now_s) > _NEAR_ENOUGH * self._layout.spacing_m:
                self._by_lesser_methods(one, target, levels_db)
            located.append(Located(one.number or 0, [self._fix_of(*news) for news in one.news], levels_db))
            one.news = []
        return located

    def _parties(self, target: Target, state: _State) -> list[set[str]]:
        """Sensors that have nothing in common hear different transmitters, unless their clocks may be far out."""
        parties = state.transmitters.parties(target.levels_db, self._now_s)
        if len(parties) < 2:
            return parties
        is_proof = self.aligner.are_matched(target.levels_db) or min(map(len, parties)) > 1
        return parties if is_proof or (self._times_are_true and len(target.levels_db) == 2) else []

    def _levels_of(self, own: Transmitter, found: list[Transmitter], target: Target) -> dict[str, float | None]:
        if len(found) == 1:
            return dict(target.levels_db)
        return {
            name: level_db and level_db + decibels(own.shares[name] / sum(one.shares.get(name, 0) for one in found))
            for name, level_db in target.levels_db.items()
            if own.shares.get(name)
        }

    def _by_lesser_methods(self, own: Transmitter, target: Target, levels_db: Mapping[str, float | None]) -> None:
        layout, others = self._layout, target.levels_db.keys() - levels_db.keys()
        bearings = {name: one for name, one in target.bearings.items() if name in layout.sensors and name not in others}
        if len(bearings) > 1:
            estimate = bearings_fix(layout.stacked(bearings), list(bearings.values()))
            if estimate.hypotheses[0] < 0.5:
                self._say("bearings", "The bearings do not cross: one points at a reflector, or its array is turned")
            elif point := self._point(estimate, self._now_s):
                own.add("bearings", point)
        heard = {name: db for name, db in levels_db.items() if db is not None and name in layout.sensors}
        deaf = [name for name in target.listening if name in layout.sensors and name not in target.levels_db]
        # One array's bearing says more than an area would, and a track shows only one of them.
        if heard and len(heard) + len(deaf) > 1 and len(bearings) != 1 and not target.aircraft:
            levels = self._levels(heard | dict.fromkeys(deaf, math.nan), target, SHADOWING_DB)
            if point := self._point(levels_fix(*levels), self._now_s):
                own.add("levels", point)

    def _levels(
        self, levels_db: Mapping[str, float], target: Target, scatter_db: float
    ) -> tuple[Doubles, Doubles, Doubles]:
        """The sensors' places, their calibrated levels, and the errors of those."""
        gains_db, error_db = self._calibrated("gain_db", levels_db, target, UNCALIBRATED_DB) or (0.0, UNCALIBRATED_DB)
        errors_db = np.full(len(levels_db), math.hypot(scatter_db, error_db))
        return self._layout.stacked(levels_db), np.array(list(levels_db.values())) - gains_db, errors_db

    def _fix_of(self, source: PositionSource, point: Point) -> Fix:
        velocity = point.velocity_m_s if source != "levels" else None
        return Fix(
            self._layout.frame.from_map(point.place_m.real, point.place_m.imag),
            point.time_s,
            speed_m_s=None if velocity is None else round(abs(velocity), 1),
            course_deg=None if velocity is None else round(90 - math.degrees(cmath.phase(velocity))) % 360,
            error_m=round(point.error_m, 1),
            source=source,
            time_utc=utc_of(self._zero_ns + round(point.time_s * 1e9)),
        )
