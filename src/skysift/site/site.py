"""What the operator knows: where the sensor is, what is guarded, and who may fly. It never changes once made."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from skysift.core.earth import Place
from skysift.core.events import Severity
from skysift.core.identity import Identity
from skysift.core.units import count_of
from skysift.site.destinations import Destination
from skysift.site.schedule import Schedule, TimeWindow
from skysift.site.station_settings import BaseMap, Keeping

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo

    from skysift.site.volumes import Volume

ID_FIELDS = ("serial", "registration", "tag", "address", "operator_id")
NAME_FIELDS = ("serial", "tag", "registration")
"""Those that tell one aircraft from another, the strongest first."""


@lru_cache(1024)
def plain_id(field: str, text: str) -> str:
    """An id without the differences that come from typing or pasting it."""
    text = "".join(filter(str.isprintable, "".join(unicodedata.normalize("NFKC", text).split()))).upper()
    return text.removeprefix("0X").replace(":", "").replace("-", "") if field in ("tag", "address") else text


def ids_of(identity: Identity) -> dict[str, str]:
    """The ids that a broadcast gives, in their plain form."""
    return {field: plain_id(field, text) for field in ID_FIELDS if (text := getattr(identity, field))}


@dataclass(frozen=True, eq=False)
class Zone:
    """A `[[zone]]` entry."""

    name: str
    volumes: "tuple[Volume, ...]"
    restricted: bool = True
    severity: Severity = "critical"
    """Of an unauthorised aircraft inside it."""


@dataclass(frozen=True)
class Leg:
    """One of an operational intent's volumes, and its time."""

    volume: "Volume"
    window: TimeWindow


@dataclass(frozen=True, eq=False)
class Permit:
    """An `[[allow]]` entry. All that it states must hold."""

    name: str
    ids: Mapping[str, str]
    window: TimeWindow = TimeWindow()  # noqa: RUF009 - it is frozen
    zones: tuple[Zone, ...] = ()
    legs: tuple[Leg, ...] | None = None
    """None if no intent is bound to it."""
    schedule: Schedule | None = None

    @property
    def is_timed(self) -> bool:
        """Whether it holds only at some times."""
        return bool(self.window.start or self.window.end or self.schedule or self.legs)

    def is_active(self, time_utc: datetime | None) -> bool:
        """Whether it holds at that time, wherever the aircraft is."""
        in_intent = self.legs is None or any(leg.window.holds(time_utc) for leg in self.legs)
        return in_intent and self.window.holds(time_utc) and (not self.schedule or self.schedule.holds(time_utc))


@dataclass(frozen=True)
class FixedEmitter:
    """A transmitter that is no drone. With a link and a level it is a nuisance, which may look like one."""

    name: str
    frequency_hz: float
    bandwidth_hz: float
    link: str | None = None
    snr_db: float | None = None
    sensor_id: str | None = None
    """The sensor at which it has that level, if several share the site file."""

    def covers(self, low_hz: float, high_hz: float) -> bool:
        """Whether a signal lies wholly in its band."""
        reach_hz = 0.6 * self.bandwidth_hz  # a measured edge spills a little
        return self.frequency_hz - reach_hz <= low_hz and high_hz <= self.frequency_hz + reach_hz


@dataclass(frozen=True)
class Reference:
    """A transmitter at a known place, which every sensor hears and can time itself by. It is never a drone."""

    name: str
    frequency_hz: float
    bandwidth_hz: float
    place: Place
    altitude_m: float | None = None
    """Over the WGS 84 ellipsoid."""


@dataclass(frozen=True, eq=False)
class Site:
    """Made by `load_site`. The empty site authorises nothing."""

    sensor: Place | None = None
    ground_altitude_m: float | None = None
    sensor_altitude_m: float | None = None
    """Of its antenna, over the WGS 84 ellipsoid."""
    antennas: tuple[tuple[float, float], ...] = ()
    """Metres east and north, for each coherent channel in order."""
    time_zone: "ZoneInfo | None" = None
    references: tuple[Reference, ...] = ()
    zones: tuple[Zone, ...] = ()
    permits: tuple[Permit, ...] = ()
    fixed_emitters: tuple[FixedEmitter, ...] = ()
    """The `[[fixed]]` entries that give only a band."""
    nuisances: tuple[FixedEmitter, ...] = ()
    """Those that give a link and a level too."""
    identity_wait_s: float = 10.0
    """Two chances at a DroneID that comes round to one channel every 4.5 s."""
    outputs: tuple[Destination, ...] = ()
    keeping: Keeping = Keeping()  # noqa: RUF009 - it is frozen
    base_map: BaseMap | None = None

    @cached_property
    def restricted_zones(self) -> tuple[Zone, ...]:
        """The zones that set the severity of alerts."""
        return tuple(zone for zone in self.zones if zone.restricted)

    @cached_property
    def _permits_by_id(self) -> dict[tuple[str, str], list[Permit]]:
        index: dict[tuple[str, str], list[Permit]] = {}
        for permit in self.permits:
            index.setdefault(next(iter(permit.ids.items())), []).append(permit)
        return index

    def permits_for(self, ids: Mapping[str, str]) -> list[Permit]:
        """The permits all of whose ids are among these."""
        candidates = (permit for pair in ids.items() for permit in self._permits_by_id.get(pair, ()))
        return [permit for permit in candidates if permit.ids.items() <= ids.items()]

    @property
    def contents(self) -> str:
        """What it holds, in words."""
        counts = (len(self.zones), "zone"), (len(self.permits), "allowed flight"), (len(self.outputs), "output")
        return ", ".join(count_of(*one) for one in counts)

    def expects_a_flight(self, time_utc: datetime | None) -> bool:
        """Whether any permit holds at that time."""
        return any(permit.is_active(time_utc) for permit in self.permits)
