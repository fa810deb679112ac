"""What an aircraft says of itself. It is only a claim: anyone can broadcast anything."""

import math
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal, Self, TypeAlias, get_args

LinkProtocol: TypeAlias = Literal["wfb-ng", "openhd", "rubyfpv"]
"""Video links that are known by their own frames' headers. Each is also the name of its link."""
Protocol: TypeAlias = Literal["dji-droneid", "remote-id", "remote-id-fr", "remote-id-cn", "wifi-name", LinkProtocol]
Transport: TypeAlias = Literal["ocusync", "wifi-beacon", "wifi-nan", "wifi", "ble-legacy", "ble-long-range"]
AircraftType: TypeAlias = Literal[
    "aeroplane",
    "rotorcraft",
    "gyroplane",
    "hybrid-lift",
    "ornithopter",
    "glider",
    "kite",
    "free-balloon",
    "captive-balloon",
    "airship",
    "parachute",
    "rocket",
    "tethered",
    "ground-obstacle",
    "other",
]
"""In the order of ASTM F3411's codes, from 1. A rotorcraft is a helicopter or a multirotor."""
HOUR_S = 3600
LINK_PROTOCOLS = frozenset(get_args(LinkProtocol))
_PROTOCOLS = {
    "dji-droneid": "DJI DroneID",
    "remote-id": "Remote ID",
    "remote-id-fr": "French Remote ID",
    "remote-id-cn": "Chinese Remote ID (GB 46750)",
    "wifi-name": "a drone maker's address or name",
    "wfb-ng": "wfb-ng",
    "openhd": "OpenHD",
    "rubyfpv": "RubyFPV",
}
_TRANSPORTS = {
    "wifi-beacon": "Wi-Fi beacons",
    "wifi-nan": "Wi-Fi NAN",
    "wifi": "Wi-Fi",
    "ble-legacy": "Bluetooth",
    "ble-long-range": "Bluetooth long range",
}


@dataclass(frozen=True, kw_only=True)
class Identity:
    """One decoded broadcast. What it does not carry is None."""

    protocol: Protocol
    transport: Transport
    role: Literal["drone", "controller"] = "drone"
    address: str | None = None
    """The sender's MAC or Bluetooth address, which joins messages that come one at a time."""
    serial: str | None = None
    registration: str | None = None
    """An aircraft id that is no serial number: a registration, or a UTM or session id."""
    tag: str | None = None
    """The clear pairing tag of an encrypted frame, in hexadecimal."""
    encrypted: bool = False
    malformed: bool = False
    """It is marked as Remote ID, but some or all of it could not be parsed."""
    sequence: int | None = None
    channel_hz: float | None = None
    """The channel that a beacon says it is on, or that a video link's frame was heard on."""
    maker: str | None = None
    model: str | None = None
    aircraft_type: AircraftType | None = None
    network_name: str | None = None
    description: str | None = None
    operator_id: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    position_invalid: bool = False
    """The sender says that it has no fix now, so the position is at best its last."""
    position_error_m: float | None = None
    """Its own stated accuracy: the radius that holds the truth 95% of the time."""
    position_time_s: float | None = None
    """When the position was measured, in UTC seconds since 1970 or, below 3,600, since the last full hour."""
    altitude_m: float | None = None
    altitude_error_m: float | None = None
    """The stated accuracy of its altitude and height, at 95%."""
    altitude_datum: Literal["wgs84", "pressure", "unknown"] | None = None
    height_m: float | None = None
    speed_m_s: float | None = None
    climb_m_s: float | None = None
    course_deg: float | None = None
    airborne: bool | None = None
    emergency: bool | None = None
    """Every message with a status says True or False."""
    operator_latitude: float | None = None
    operator_longitude: float | None = None
    """The pilot or the ground station, and never the take-off point."""
    home_latitude: float | None = None
    home_longitude: float | None = None
    """The take-off point, or the home point that DJI's aircraft return to."""

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Self:
        """Make one that keeps this very dictionary, which is ten times as quick. The class supplies the defaults."""
        made = object.__new__(cls)
        object.__setattr__(made, "__dict__", fields)
        return made

    def position_age_s(self, heard_utc: datetime) -> float | None:
        """Say how old its position was when it was heard. It is negative if the sender's clock is ahead."""
        if self.position_time_s is None:
            return None
        age_s = heard_utc.timestamp() - self.position_time_s
        return math.remainder(age_s, HOUR_S) if self.position_time_s <= HOUR_S else age_s

    @property
    def way(self) -> str:
        """Give its protocol and transport, in words."""
        over = f" over {_TRANSPORTS[self.transport]}" if self.transport in _TRANSPORTS else ""
        return _PROTOCOLS[self.protocol] + over

    @property
    def is_complete(self) -> bool:
        """Whether its protocol says all in each broadcast. The others send a message at a time."""
        return self.protocol not in ("remote-id", "wifi-name")

    @property
    def is_a_link(self) -> bool:
        """Whether it is a video link's own frame. Many aircraft share its default address, so its channel counts."""
        return self.protocol in LINK_PROTOCOLS

    @property
    def is_only_a_name(self) -> bool:
        """Whether it rests on a maker's address or network name, which a camera may have too."""
        return self.protocol == "wifi-name"


IDENTITY_FIELDS = tuple(one.name for one in fields(Identity))


@dataclass(slots=True)
class Broadcast:
    """An identity as a packet capture heard it."""

    identity: Identity
    clock_s: float | None
    """By the capture's own clock, which counts from 1970 whether or not it was set."""
    frequency_hz: float | None = None
    level_dbm: float | None = None
    time_s: float = field(default=0.0, compare=False)
    """From the start of the capture, whatever its clocks did."""

    @property
    def link(self) -> str:
        """Name the link that carried it."""
        if self.identity.protocol in LINK_PROTOCOLS:
            return self.identity.protocol
        return "bluetooth" if self.identity.transport.startswith("ble") else "wifi"
