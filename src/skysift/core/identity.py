"""What an aircraft says of itself. It is only a claim: anyone can broadcast anything."""

from dataclasses import dataclass, field, fields
from typing import Literal, TypeAlias

Protocol: TypeAlias = Literal["dji-droneid", "remote-id", "wifi-name"]
Transport: TypeAlias = Literal["ocusync", "wifi-beacon", "wifi-nan", "wifi", "ble-legacy", "ble-long-range"]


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
