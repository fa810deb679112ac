"""What an aircraft says of itself. It is only a claim: anyone can broadcast anything."""

from dataclasses import dataclass, field, fields
from typing import Literal, TypeAlias

Protocol: TypeAlias = Literal["dji-droneid", "remote-id", "wifi-name"]
Transport: TypeAlias = Literal["ocusync", "wifi-beacon", "wifi-nan", "wifi", "ble-legacy", "ble-long-range"]
_PROTOCOLS = {"dji-droneid": "DJI DroneID", "remote-id": "Remote ID", "wifi-name": "a drone maker's address or name"}
_TRANSPORTS = {
    "wifi-beacon": "Wi-Fi beacons",
    "wifi-nan": "Wi-Fi NAN",
    "wifi": "Wi-Fi",
    "ble-legacy": "Bluetooth",
    "ble-long-range": "Bluetooth long range",
}


@dataclass(frozen=True, slots=True, kw_only=True)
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
    sequence: int | None = None
    maker: str | None = None
    model: str | None = None
    network_name: str | None = None
    description: str | None = None
    operator_id: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    altitude_m: float | None = None
    altitude_datum: Literal["wgs84", "pressure", "unknown"] | None = None
    height_m: float | None = None
    speed_m_s: float | None = None
    climb_m_s: float | None = None
    course_deg: float | None = None
    airborne: bool | None = None
    operator_latitude: float | None = None
    operator_longitude: float | None = None
    home_latitude: float | None = None
    home_longitude: float | None = None

    @property
    def way(self) -> str:
        """Its protocol and transport, in words."""
        over = f" over {_TRANSPORTS[self.transport]}" if self.transport in _TRANSPORTS else ""
        return _PROTOCOLS[self.protocol] + over

    @property
    def is_complete(self) -> bool:
        """Whether its protocol says all in each broadcast. The others send a message at a time."""
        return self.protocol == "dji-droneid"

    @property
    def is_only_a_name(self) -> bool:
        """Whether it rests on a maker's address or network name, which a camera may have too."""
        return self.protocol == "wifi-name"


IDENTITY_FIELDS = tuple(one.name for one in fields(Identity))


@dataclass(frozen=True, slots=True)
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
        return "bluetooth" if self.identity.transport.startswith("ble") else "wifi"
