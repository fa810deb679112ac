"""Incidents as KML, which Google Earth and most police mapping tools open."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, SubElement, tostring

from skysift.core.earth import Place
from skysift.outputs import wording
from skysift.outputs.paths import Step, best_placed
from skysift.outputs.records import plain_text, utc_at, utc_text
from skysift.outputs.site_plan import SitePlan
from skysift.outputs.story import IncidentStory

# KML writes a colour as opacity, blue, green and red.
START = (
    '<?xml version="1.0" encoding="UTF-8"?>\n'
    '<kml xmlns="http://www.opengis.net/kml/2.2" xmlns:gx="http://www.google.com/kml/ext/2.2"><Document>'
    "<name>skysift incidents</name>"
    '<Style id="path"><LineStyle><color>ff1e26b3</color><width>3</width></LineStyle>'
    "<PolyStyle><color>331e26b3</color></PolyStyle></Style>"
    '<Style id="zone"><LineStyle><color>ff00a5ff</color><width>2</width></LineStyle>'
    "<PolyStyle><color>2200a5ff</color></PolyStyle></Style>\n"
)


def _add(parent: Element, path: str, text: object = None) -> Element:
    """Add nested elements, such as `Point/coordinates`. Returns the innermost."""
    for tag in path.split("/"):
        parent = SubElement(parent, tag)
    parent.text = None if text is None else plain_text(text)
    return parent


def _name(parent: Element, tag: str, name: str) -> Element:
    """Viewers read names and values as HTML, so even escaped angle brackets are replaced."""
    _add(element := SubElement(parent, tag), "name", _inert(name))
    return element


def _inert(text: str) -> str:
    return text.replace("<", "\N{FULLWIDTH LESS-THAN SIGN}").replace(">", "\N{FULLWIDTH GREATER-THAN SIGN}")


def _point(folder: Element, name: str, place: Place | None) -> None:
    if place:
        _add(_name(folder, "Placemark", name), "Point/coordinates", f"{place.longitude:.7f},{place.latitude:.7f}")


def _levels(steps: list[Step]) -> tuple[str, list[float]]:
    """Choose how the path stands over the ground. A step with no level takes that of the one before."""
    for mode, field in (("relativeToGround", "height_m"), ("absolute", "altitude_m")):
        if known := [value for step in steps if (value := getattr(step, field)) is not None]:
            levels_m = known[:1]
            for step in steps:
                levels_m.append(levels_m[-1] if getattr(step, field) is None else getattr(step, field))
            return mode, levels_m[1:]
    return "clampToGround", [0.0] * len(steps)


def _path(folder: Element, steps: list[Step]) -> None:
    """It is written twice: as a track, which has the times, and as a line, which every viewer can draw."""
    mode, levels_m = _levels(steps)
    points = [
        (f"{one.longitude:.7f}", f"{one.latitude:.7f}", f"{up_m:z.1f}")
        for one, up_m in zip(steps, levels_m, strict=True)
    ]
    moments = [utc_text(utc_at(one.at)) for one in steps]
    _add(timed := _name(folder, "Placemark", "Aircraft"), "styleUrl", "#path")
    _add(track := SubElement(timed, "gx:Track"), "altitudeMode", mode)
    for moment in moments:
        _add(track, "when", moment)
    for point in points:
        _add(track, "gx:coord", " ".join(point))
    if len(steps) > 1:
        drawn = _name(folder, "Placemark", f"Path, {wording.origin_of_position(steps[-1])}")
        _add(drawn, "styleUrl", "#path")
        _add(line := SubElement(drawn, "LineString"), "extrude", 1)
        _add(line, "altitudeMode", mode)
        _add(line, "coordinates", " ".join(map(",".join, points)))


def _incident(story: IncidentStory) -> Element:
    exercise = "EXERCISE " * story.record.incident.worst.exercise
    folder = _name(Element("Document"), "Folder", f"{exercise}{story.id}: {story.headline}")
    data = SubElement(folder, "ExtendedData")
    for name, value in story.facts.items():
        _add(SubElement(data, "Data", name=name), "value", _inert(value))
    if placed := best_placed(story.steps):
        _path(folder, placed)
    _point(folder, "Pilot", story.pilot)
    _point(folder, "Take-off point", story.home)
    _point(folder, "Controller, measured", story.controller and story.controller.place)
    return folder


def _site(plan: SitePlan, sensors: dict[str, Place]) -> Element:
    folder = _name(Element("Document"), "Folder", "Site")
    for name, place in sensors.items() or [("", plan.sensor)]:
        _point(folder, f"Sensor {name}".strip(), place)
    for area in plan.areas:
        _add(mark := _name(folder, "Placemark", area.name), "styleUrl", "#zone")
        polygon = SubElement(mark, "Polygon")
        for index, ring in enumerate(area.rings):
            corners = ring if ring[0] == ring[-1] else (*ring, ring[0])
            text = " ".join(f"{one.longitude},{one.latitude}" for one in corners)
            _add(polygon, f"{'inner' if index else 'outer'}BoundaryIs/LinearRing/coordinates", text)
    return folder


def kml(stories: Iterable[IncidentStory]) -> Iterator[str]:
    """Write a document piece by piece, with a folder for each incident, and the site as it was at the last."""
    yield START
    story = None
    for story in stories:
        yield tostring(_incident(story), "unicode") + "\n"
    if story:
        yield tostring(_site(story.record.plan, story.sensors), "unicode")
    yield "</Document></kml>\n"
