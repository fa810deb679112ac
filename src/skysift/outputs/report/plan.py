"""The reports' plan: zones, sensors, paths, bearings and pilots, in metres from the sensor."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from skysift.core.earth import LocalFrame, Place
from skysift.core.units import count_of
from skysift.outputs import wording
from skysift.outputs.paths import Step, best_placed, has_measured_bearing, is_measured, is_rough
from skysift.outputs.report.chart import AMBER, BLACK, BLUE, GREEN, RED, Axis, Chart, Label, Point
from skysift.outputs.site_plan import Area, SitePlan

_FARTHEST_CLAIM_M = 100_000  # one forged position must not shrink the rest to a dot
_SMALLEST_SPAN_M, _CONTEXT_SPAN_M = 300, 4000  # a building, and a runway
_ASPECT, _MARGIN = 1.4, 0.12
_MOST_PATHS, _MOST_NAMED_FLIGHTS = 200, 15  # more would hide the site
_FIRST_NAMED_FLIGHTS = 3  # whose labels come before the zones'
_AHEAD_S = 20
_KILOMETRES_FROM_M = 5000  # longer numbers would not fit beside the plan
_AREA_KEYS = {"other": ("Other zone", GREEN), "intent": ("Operational intent", BLUE)}


@dataclass
class Flight:
    """One path to draw."""

    name: str
    key: str
    """Its entry in the legend."""
    colour: str
    steps: Sequence[Step]
    pilot: Place | None = None
    home: Place | None = None
    is_doubtful: bool = False
    """No one aircraft flew between its positions, so they are not joined."""
    times: dict[str, Place] | None = None
    """Labels for points along it. Only a flight that is drawn alone has them."""


def _span_m(points: Sequence[Point]) -> float:
    """Give the width of the view that holds them all."""
    easts, norths = zip(*points, strict=True)
    return float(max(max(easts) - min(easts), _ASPECT * (max(norths) - min(norths))))


def _circle(centre: Point, radius_m: float) -> list[Point]:
    return [_ahead(centre, radius_m, 360 * part / 48) for part in range(48)]


def _ahead(start: Point, distance_m: float, bearing_deg: float) -> Point:
    turn = math.radians(bearing_deg)
    return start[0] + distance_m * math.sin(turn), start[1] + distance_m * math.cos(turn)


def _view(needed: list[Point], edges: list[list[Point]], origin: Place) -> Chart:
    """Frame what must be seen, with as many zones as fit without shrinking it much."""
    widest_m = max(_CONTEXT_SPAN_M, 2 * _span_m(needed)) if len(needed) > 1 else math.inf
    for edge in reversed(edges):
        needed = needed + edge if _span_m(needed + edge) <= widest_m else needed
    east_m, north_m = ((min(values) + max(values)) / 2 for values in zip(*needed, strict=True))
    half_m = max(_span_m(needed), _SMALLEST_SPAN_M) * (0.5 + _MARGIN)
    unit, unit_m = ("Kilometres", 1000) if half_m > _KILOMETRES_FROM_M else ("Metres", 1)
    return Chart(
        Axis(east_m - half_m, east_m + half_m, f"{unit} east of {wording.coordinates(origin)}", unit=unit_m),
        Axis(north_m - half_m / _ASPECT, north_m + half_m / _ASPECT, f"{unit} north", unit=unit_m),
        "Plan of the zones, the sensors, the aircraft's paths and their pilots",
        _ASPECT,
        is_map=True,
    )


def _draw_area(chart: Chart, area: Area, rings: list[list[Point]]) -> Label:
    restricted = ("Critical or high zone", RED) if area.severity in ("critical", "high") else ("Lesser zone", AMBER)
    key, colour = _AREA_KEYS.get(area.kind, restricted)
    chart.area(rings, colour, 0.06)
    if visible := sorted(filter(chart.holds, rings[0]), key=lambda point: -point[1]):
        chart.keys.setdefault(key, f"{colour}44")
    else:
        easts, norths = zip(*rings[0], strict=True)
        if (
            min(easts) < chart.x.high
            and max(easts) > chart.x.low
            and min(norths) < chart.y.high
            and max(norths) > chart.y.low
        ):
            chart.notes.append(f"The edge of {area.name} is beyond this view.")
    return Label(area.name, colour, visible[:: 1 + len(visible) // 12])


def _draw_bearing(chart: Chart, start: Point, step: Step, colour: str) -> list[Point]:
    """Draw a bearing and its mirror image to the edge of the view. Returns points for their label."""
    width_m, error_deg, points = chart.x.high - chart.x.low, step.bearing_error_deg or 0, []
    for bearing_deg in (one for one in (step.bearing_deg, step.mirror_bearing_deg) if one is not None):
        arc = [_ahead(start, 2 * width_m, bearing_deg + error_deg * part / 4) for part in range(-4, 5)]
        chart.area([[start, *arc]], colour, 0.12, 0)
        chart.lines([[start, arc[4]]], colour, dashes="6 4")
        points += [_ahead(start, share * width_m, bearing_deg) for share in (0.2, 0.1)]
    return points


def _draw_flight(
    chart: Chart, frame: LocalFrame, flight: Flight, steps: list[Step], sensors: Mapping[str, Place]
) -> list[Label]:
    colour, labels = flight.colour, []
    if path := [frame.to_map(one.place) for one in steps if one.place]:
        if error_m := steps[-1].position_error_m:
            chart.area([_circle(path[-1], error_m)], colour, 0.12)
        if flight.is_doubtful or is_rough(steps[-1]):
            chart.dots(path, colour, 4)
        else:
            chart.lines([path], colour, 2, "5 3" if is_measured(steps[-1]) else "none")
            if steps[-1].speed_m_s and steps[-1].course_deg is not None and not flight.times:
                ahead = _ahead(path[-1], _AHEAD_S * steps[-1].speed_m_s, steps[-1].course_deg)
                chart.lines([[path[-1], ahead]], colour, dashes="1 4")
                chart.notes += {f"Dots show the next {_AHEAD_S} s on the last course."} - set(chart.notes)
        chart.dots(path[-1:], colour, 9)
        labels.append(Label(flight.name, colour, path[::-1][:: 1 + len(path) // 8]))
        chart.keys.setdefault(flight.key + ", measured" * is_measured(steps[-1]), colour)
    last = flight.steps[-1] if flight.steps else None
    if last and has_measured_bearing(last) and (sensor := sensors.get(last.sensor_id or "") or sensors.get("")):
        points = _draw_bearing(chart, frame.to_map(sensor), last, colour)
        labels.append(Label(f"{flight.name} {wording.bearing(last)}", colour, points))
        chart.keys.setdefault(flight.key, colour)
    for what, place in (("pilot", flight.pilot), ("take-off", flight.home)):
        if place and chart.holds(point := frame.to_map(place)):
            chart.dots([point], colour, 9, is_square=True)
            chart.dots([point], "#fff", 5 if what == "pilot" else 2, is_square=True)
            labels.append(Label(f"{what} of {flight.name}" if flight.times is None else what, colour, [point]))
    for text, place in (flight.times or {}).items():
        chart.dots([point := frame.to_map(place)], colour, 5)
        labels.append(Label(text, BLACK, [point]))
    return labels


def plan_chart(plan: SitePlan, sensors: Mapping[str, Place], flights: Sequence[Flight]) -> Chart | None:
    """Draw flights over a site, the most important first. It is None if nothing has a place."""
    sensors = dict(sensors) or ({"": plan.sensor} if plan.sensor else {})
    flown = [place for one in flights for place in (*(step.place for step in one.steps), one.pilot, one.home) if place]
    if not (
        origin := next(
            iter([*filter(None, [plan.sensor]), *sensors.values(), *(area.rings[0][0] for area in plan.areas), *flown]),
            None,
        )
    ):
        return None
    frame = LocalFrame(origin)

    def is_near(place: Place) -> bool:
        return math.hypot(*frame.to_map(place)) < _FARTHEST_CLAIM_M

    best = [best_placed(one.steps) for one in flights]
    shown = [[step for step in steps if step.place and (is_measured(step) or is_near(step.place))] for steps in best]
    places = [step.place for steps in shown for step in steps if step.place]
    people = [place for one in flights for place in (one.pilot, one.home) if place and is_near(place)]
    needed = [frame.to_map(place) for place in (origin, *sensors.values(), *places, *people)]
    for last in (steps[-1] for steps in shown if steps and is_measured(steps[-1])):
        needed += _circle(frame.to_map(last.place or origin), last.position_error_m or 0)[::12]
    outlines = [[[frame.to_map(corner) for corner in ring] for ring in area.rings] for area in plan.areas]
    chart = _view(
        needed if places or people or len(sensors) > 1 else needed[:1], [rings[0] for rings in outlines], origin
    )
    chart.grid()
    area_labels = [_draw_area(chart, area, rings) for area, rings in zip(plan.areas, outlines, strict=True)]
    named: list[list[Label]] = []
    for rank, (flight, steps) in reversed(list(enumerate(zip(flights, shown, strict=True)))):
        labels = _draw_flight(chart, frame, flight, steps if rank < _MOST_PATHS else steps[-1:], sensors)
        named[:0] = [labels] if flight.name and rank < _MOST_NAMED_FLIGHTS else []
    chart.labels = [label for labels in named[:_FIRST_NAMED_FLIGHTS] for label in labels[:1]]
    for name, place in sensors.items():
        chart.dots([point := frame.to_map(place)], BLACK, 8, is_square=True)
        chart.labels.append(Label(f"sensor {name}".strip(), BLACK, [point]))
    chart.labels += reversed(area_labels[-_MOST_NAMED_FLIGHTS:])
    chart.labels += [label for rank, labels in enumerate(named) for label in labels[rank < _FIRST_NAMED_FLIGHTS :]]
    if rough := sum(step.place is not None for one in flights for step in one.steps) - sum(map(len, best)):
        chart.notes.append(f"Not shown: {count_of(rough, 'rough position')}.")
    if left_out := sum(map(len, best)) - len(places):
        chart.notes.append(f"Not shown: {left_out:,} of the broadcast positions, which are over 100 km away.")
    del chart.notes[:-_MOST_NAMED_FLIGHTS]
    return chart
