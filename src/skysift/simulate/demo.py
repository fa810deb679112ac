"""What `skysift watch demo` hears: a survey flight all day, and an intruder every minute and a half.

The intruders take turns. One broadcasts who and where it is, and the next sends only video.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

from skysift.core.earth import LocalFrame, Place, Vector
from skysift.core.events import SEVERITIES
from skysift.core.identity import Identity
from skysift.links import droneid
from skysift.messages.example import example_at
from skysift.simulate.field import Field, Sender, square
from skysift.simulate.radio import Transmitter
from skysift.simulate.scene import Signal
from skysift.site.site import Site

CENTER_HZ = 2434.5e6
RATE_HZ = 30.72e6
FIELD_RATE_HZ = 7.68e6
"""Of each of the four sensors that locate, so that two cores can simulate and scan them all."""

_EVERY_S, _ARRIVES_S, _LEAVES_S = 90.0, 1.5, 60.0
_SPEED_M_S, _STARTS_AWAY_M, _HEIGHT_M = 14.0, 560.0, 50.0
_SURVEYOR, _AIRPORT = "SIMULATED0000002", Place(30.004, -39.993)


@dataclass(frozen=True)
class Drill:
    """An intruder's flight from the north across a place."""

    across: Place = _AIRPORT
    height_m: float = _HEIGHT_M
    has_surveyor: bool = True

    @classmethod
    def over(cls, site: Site) -> "Drill":
        """Aim at the site's most severe zone, the nearest of those to its sensor, or else at the sensor."""
        has_surveyor = bool(site.permits_for({"serial": _SURVEYOR}))
        volumes = [(zone, volume) for zone in site.restricted_zones for volume in zone.volumes]
        if has_surveyor or not volumes:
            return cls(_AIRPORT if has_surveyor else site.sensor or _AIRPORT, has_surveyor=has_surveyor)

        def rank(pair: Any) -> tuple[float, ...]:
            away_m = pair[1].outline.distance_m(site.sensor) if site.sensor else 0
            return -SEVERITIES.index(pair[0].severity), max(0, away_m), pair[1].outline.area_m2

        volume = min(volumes, key=rank)[1]
        middle = volume.outline.shape.representative_point()
        floor_m = max(0.0, volume.floor_m) if volume.datum == "ground" else 0.0
        height_m = min(floor_m + _HEIGHT_M, (floor_m + volume.ceiling_m) / 2 if volume.datum == "ground" else math.inf)
        return cls(LocalFrame(volume.outline.origin).from_map(middle.x, middle.y), height_m, False)

    def position_m(self, time_s: float) -> Vector:
        """Give the intruder's east, north and up from the place that it crosses."""
        return 0.0, _STARTS_AWAY_M - _SPEED_M_S * (time_s % _EVERY_S), self.height_m

    def _intruder_at(self, time_s: float) -> Identity:
        frame = LocalFrame(self.across)
        there, pilot = frame.from_map(*self.position_m(time_s)[:2]), frame.from_map(190, _STARTS_AWAY_M + 150)
        return replace(
            example_at(0),
            latitude=there.latitude,
            longitude=there.longitude,
            height_m=self.height_m,
            altitude_m=None,
            altitude_datum=None,
            speed_m_s=_SPEED_M_S,
            course_deg=180.0,
            operator_latitude=pilot.latitude,
            operator_longitude=pilot.longitude,
            home_latitude=pilot.latitude,
            home_longitude=pilot.longitude,
        )

    def transmitters(self) -> list[Transmitter]:
        """List what one sensor hears."""

        def is_up(time_s: float, turn: int) -> bool:
            return time_s // _EVERY_S % 2 == turn and _ARRIVES_S < time_s % _EVERY_S < _LEAVES_S

        surveyor = Signal("dji-droneid", droneid.waveform(_surveyor_at), snr_db=22, start_s=0.2)
        intruder = Signal("dji-droneid", droneid.waveform(self._intruder_at), snr_db=15, start_s=0.5)
        return [
            Transmitter(Signal("wifi", "g", snr_db=14), 2472e6),
            Transmitter(Signal("wifi", "n", snr_db=14), 5745e6),
            Transmitter(Signal("bluetooth", snr_db=20)),
            *[Transmitter(surveyor, 2429.5e6, is_sparse=True)] * self.has_surveyor,
            Transmitter(Signal("ocusync", "10mhz", snr_db=13), 2439.5e6, is_on=lambda time_s: is_up(time_s, 1)),
            Transmitter(intruder, 2429.5e6, is_sparse=True, is_on=lambda time_s: is_up(time_s, 0)),
        ]

    def field(self, zero_ns: int) -> Field:
        """Stand four sensors round the place, and have a silent intruder circle in and out of it."""

        def position_m(time_s: float) -> Vector:
            turn = _SPEED_M_S * time_s / (_STARTS_AWAY_M / 2)
            return 0.7 * _STARTS_AWAY_M / 2 * math.sin(turn), _STARTS_AWAY_M / 2 * (0.8 + math.cos(turn)), self.height_m

        intruder = Sender(Signal("artosyn", snr_db=9), CENTER_HZ, position_m, repeats=True)
        return Field([intruder], square(), self.across, zero_ns, echo_count=1)


def _surveyor_at(time_s: float) -> Identity:
    """Up and down the hangar roof."""
    leg = time_s / 30 % 2
    return replace(
        example_at(0),
        serial=_SURVEYOR,
        model="Mini 2",
        latitude=29.9965,
        longitude=-40.0078 + 0.0016 * min(leg, 2 - leg),
        height_m=25.0,
        course_deg=90.0 if leg < 1 else 270.0,
        operator_latitude=29.9953,
        operator_longitude=-40.0078,
    )
