"""Reads a site file. docs/site.md describes it."""

import math
import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field

from skysift.core.documents import read_document
from skysift.core.earth import Place, place_of
from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.events import Severity
from skysift.core.units import parse_hz
from skysift.site.entries import (
    ANY_CASE,
    Latitude,
    Longitude,
    Name,
    Radius,
    Table,
    Text,
    Time,
    beside,
    checked,
    parsed_by,
)
from skysift.site.outputs import OutputReader
from skysift.site.schedule import Schedule, TimeWindow, parse_days, parse_hours
from skysift.site.site import ID_FIELDS, FixedEmitter, Leg, Permit, Reference, Site, Zone, plain_id
from skysift.site.station_tables import read_base_map, read_keeping

if TYPE_CHECKING:
    from skysift.site.volumes import Outline

VERSION = 1
_MOST_ANTENNAS = 64  # more than any coherent receiver has

_Hertz = Annotated[float, parsed_by(parse_hz)]
_Offset = Annotated[float, Field(ge=-100, le=100)]  # cables that keep channels coherent are short
_Built = TypeVar("_Built")


def as_list(value: Any) -> Any:
    """Take a single value for a list of one."""
    return value if isinstance(value, list) else [value]


_Tables = Annotated[tuple[Any, ...], BeforeValidator(as_list)]


def _parse_time_zone(name: object) -> ZoneInfo:
    try:
        return ZoneInfo(str(name).strip())
    except (KeyError, ValueError, OSError):
        raise SkysiftError(f"{name!r:.40} is no time zone; write it like Europe/Berlin or America/New_York") from None


class _File(Table):
    version: int = VERSION
    identity_wait_s: Annotated[float, Field(ge=0, le=60)] = Site.identity_wait_s
    time_zone: Annotated[ZoneInfo, parsed_by(_parse_time_zone)] | None = None
    sensor: Any = None
    zone: _Tables = ()
    allow: _Tables = ()
    fixed: _Tables = ()
    reference: _Tables = ()
    output: _Tables = ()
    keep: Any = None
    map: Any = None


class _Sensor(Table):
    latitude: Latitude | None = None
    longitude: Longitude | None = None
    altitude_m: float | None = None
    ground_altitude_m: float | None = None
    antennas: Annotated[list[tuple[_Offset, _Offset]], Field(min_length=2, max_length=_MOST_ANTENNAS)] | None = None


class _Zone(Table):
    name: Name
    latitude: Latitude | None = None
    longitude: Longitude | None = None
    radius_m: Radius | None = None
    polygon: list[tuple[Latitude, Longitude]] | None = None
    geojson: Text | None = None
    floor_m: float = -math.inf
    ceiling_m: float = math.inf
    datum: Annotated[Literal["ground", "wgs84"], ANY_CASE] = "ground"
    restricted: bool = True
    severity: Annotated[Severity, ANY_CASE] = "critical"


class _Allow(Table):
    name: str | None = None
    serial: Text | None = None
    registration: Text | None = None
    tag: Text | None = None
    address: Text | None = None
    operator_id: Text | None = None
    start: Time | None = None
    end: Time | None = None
    days: Annotated[frozenset[int], parsed_by(parse_days)] | None = None
    hours: Annotated[tuple[tuple[int, int], ...], parsed_by(parse_hours)] | None = None
    zone: Annotated[list[Name], Field(min_length=1), BeforeValidator(as_list)] | None = None
    intent: Text | None = None
    intent_id: Text | None = None


class _Fixed(Table):
    name: Text
    frequency_hz: _Hertz
    bandwidth_hz: _Hertz
    link: Text | None = None
    snr_db: Annotated[float, Field(ge=-30, le=120)] | None = None
    sensor_id: Text | None = None


class _Reference(Table):
    name: Text
    frequency_hz: _Hertz
    bandwidth_hz: _Hertz
    latitude: Latitude
    longitude: Longitude
    altitude_m: float | None = None


def load_site(path: str | os.PathLike[str]) -> Site:
    """Read a site file and the files that it names. Raises `SkysiftError`, naming the entry that is wrong."""
    with blamed_on(path):
        document = read_document(path, "TOML")
        if str(document.get("version", VERSION)) != str(VERSION):
            raise SkysiftError(f"this skysift reads site files of version {VERSION}; upgrade it, or correct `version`")
        return _Reader(Path(path).parent).site(checked(_File, document))


def _each(key: str, tables: tuple[Any, ...], build: Callable[[Any, str], _Built]) -> Iterator[_Built]:
    for number, table in enumerate(tables, 1):
        title = f"[[{key}]] {number}"
        known_as = isinstance(table, dict) and next(filter(None, map(table.get, ("name", *ID_FIELDS))), None)
        with blamed_on(f"{title} ({known_as!s:.40})" if known_as else title):
            yield build(table, title)


class _Reader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sensor: Place | None = None
        self._time_zone: ZoneInfo | None = None
        self._zones: dict[str, Zone] = {}
        self._intents_in = cache(self._read_intents)

    def site(self, file: _File) -> Site:
        with blamed_on("[sensor]"):
            sensor = _sensor({} if file.sensor is None else file.sensor)
        self._sensor, self._time_zone = place_of(sensor.latitude, sensor.longitude), file.time_zone
        with blamed_on("[keep]"):
            keeping = read_keeping(file.keep)
        with blamed_on("[map]"):
            base_map = read_base_map(file.map, self._folder)
        fixed = tuple(_each("fixed", file.fixed, _fixed_emitter))
        return Site(
            sensor=self._sensor,
            ground_altitude_m=sensor.ground_altitude_m,
            sensor_altitude_m=sensor.altitude_m,
            antennas=tuple(sensor.antennas or ()),
            time_zone=file.time_zone,
            identity_wait_s=file.identity_wait_s,
            references=tuple(_each("reference", file.reference, _reference)),
            zones=tuple(_each("zone", file.zone, self._zone)),
            permits=tuple(_each("allow", file.allow, self._permit)),
            fixed_emitters=tuple(one for one in fixed if not one.link),
            nuisances=tuple(one for one in fixed if one.link),
            outputs=tuple(_each("output", file.output, OutputReader(self._folder).destination)),
            keeping=keeping,
            base_map=base_map,
        )

    def _zone(self, table: Any, _: str) -> Zone:
        from skysift.site.volumes import Volume

        entry = checked(_Zone, table)
        if entry.name.casefold() in self._zones:
            raise SkysiftError("an earlier zone has this name; rename one of them")
        if "severity" in entry.model_fields_set and not entry.restricted:
            raise SkysiftError("only a restricted zone has a severity; remove one of the two keys")
        if entry.floor_m >= entry.ceiling_m:
            raise SkysiftError("floor_m is not below ceiling_m; swap or correct them")
        # Heights are mostly over the take-off point, so an aircraft near the ground often reports less than 0.
        floor_m = -math.inf if entry.datum == "ground" and entry.floor_m <= 0 else entry.floor_m
        outlines = self._outlines(entry)
        volumes = tuple(Volume(outline, floor_m, entry.ceiling_m, entry.datum) for outline in outlines)
        if self._sensor and not any(outline.is_within(500_000, self._sensor) for outline in outlines):
            raise SkysiftError("it is over 500 km from the sensor; check that latitude and longitude are not swapped")
        zone = self._zones[entry.name.casefold()] = Zone(entry.name, volumes, entry.restricted, entry.severity)
        return zone

    def _outlines(self, entry: _Zone) -> "list[Outline]":
        from skysift.site.geojson import read_outlines
        from skysift.site.volumes import Outline

        shape = entry.model_fields_set & {"latitude", "longitude", "radius_m", "polygon", "geojson"}
        if shape == {"polygon"}:
            return [Outline.polygon([Place(*corner) for corner in entry.polygon or ()])]
        if shape == {"geojson"} and entry.geojson:
            with blamed_on(entry.geojson):
                return read_outlines(beside(self._folder, entry.geojson))
        if entry.radius_m and entry.latitude is not None and entry.longitude is not None and len(shape) == 3:
            return [Outline.circle(Place(entry.latitude, entry.longitude), entry.radius_m)]
        if entry.radius_m and self._sensor and len(shape) == 1:
            return [Outline.circle(self._sensor, entry.radius_m)]
        raise SkysiftError("give it one shape: latitude, longitude and radius_m; or polygon; or geojson")

    def _permit(self, table: Any, title: str) -> Permit:
        entry = checked(_Allow, table)
        ids = {field: plain_id(field, text) for field in ID_FIELDS if (text := getattr(entry, field))}
        if not ids:
            raise SkysiftError(f"it names no aircraft; give it one of {', '.join(ID_FIELDS)}")
        for field in ("tag", "address"):
            if not re.fullmatch("[0-9A-F]+", ids.get(field, "0")):
                raise SkysiftError(f"{field} should be hexadecimal; copy it from a scan")
        if entry.start and entry.end and entry.end <= entry.start:
            raise SkysiftError("end is not after start; correct one of them")
        for name in entry.zone or ():
            if name.casefold() not in self._zones:
                raise SkysiftError(f"there is no zone {name!r}; add a [[zone]] of that name")
        zones = tuple(self._zones[name.casefold()] for name in entry.zone or ())
        window = TimeWindow(entry.start, entry.end)
        return Permit(entry.name or title, ids, window, zones, self._legs(entry), self._schedule(entry))

    def _schedule(self, entry: _Allow) -> Schedule | None:
        if not (entry.days or entry.hours):
            return None
        if self._time_zone is None:
            raise SkysiftError('days and hours are local; add time_zone = "Europe/Berlin", or yours, as the first line')
        return Schedule(self._time_zone, entry.days or Schedule.days, entry.hours or Schedule.hours)

    def _legs(self, entry: _Allow) -> tuple[Leg, ...] | None:
        if entry.intent is None:
            if entry.intent_id:
                raise SkysiftError('intent_id needs the file that holds it; add intent = "flight.json"')
            return None
        with blamed_on(entry.intent):
            intents = self._intents_in(entry.intent)
            if entry.intent_id is None and len(intents) == 1:
                return next(iter(intents.values()))
            if entry.intent_id is None:
                raise SkysiftError(f"it holds {len(intents)} intents; pick one with intent_id")
            if entry.intent_id.lower() not in intents:
                raise SkysiftError(f"it holds no intent {entry.intent_id}; correct intent_id")
            return intents[entry.intent_id.lower()]

    def _read_intents(self, name: str) -> dict[str, tuple[Leg, ...]]:
        from skysift.site.intents import read_intents

        return read_intents(beside(self._folder, name))


def _sensor(table: Any) -> _Sensor:
    entry = checked(_Sensor, table)
    if (entry.latitude is None) != (entry.longitude is None):
        raise SkysiftError(f"{'latitude' if entry.latitude is None else 'longitude'}: it is missing; add it")
    if entry.antennas and len(set(entry.antennas)) < len(entry.antennas):
        raise SkysiftError("antennas: two are at one place; give each its own [east_m, north_m]")
    return entry


def _reference(table: Any, _: str) -> Reference:
    entry = checked(_Reference, table)
    if not 100 <= entry.bandwidth_hz < entry.frequency_hz:
        raise SkysiftError('give both with their units, like frequency_hz = "602 MHz" and bandwidth_hz = "8 MHz"')
    place = Place(entry.latitude, entry.longitude)
    return Reference(entry.name, entry.frequency_hz, entry.bandwidth_hz, place, entry.altitude_m)


def _fixed_emitter(table: Any, _: str) -> FixedEmitter:
    entry = checked(_Fixed, table)
    if entry.frequency_hz < 1e6 or not 1e3 <= entry.bandwidth_hz < entry.frequency_hz:
        raise SkysiftError('give both with their units, like frequency_hz = "5.8 GHz" and bandwidth_hz = "20 MHz"')
    if (entry.link is None) != (entry.snr_db is None) or (entry.sensor_id and not entry.link):
        raise SkysiftError("a link is known by its level; give both link and snr_db, as its track shows them")
    link = entry.link and _link_name(entry.link)
    return FixedEmitter(entry.name, entry.frequency_hz, entry.bandwidth_hz, link, entry.snr_db, entry.sensor_id)


def _link_name(typed: str) -> str:
    """The page shows a link's title, and the terminal its name. Any other text may be a link of the user's own."""
    from skysift.links import LINKS

    names = {text.casefold(): link.name for link in LINKS.values() for text in (link.title, link.name)}
    return names.get(" ".join(typed.casefold().split()), typed)
