"""Bluetooth Low Energy adverts that carry Remote ID. Layout: the Core Specification, volume 6, part B."""

from skysift.core.identity import Identity, Transport
from skysift.dsp.crc import Crc, reverse_bits
from skysift.messages import remote_id
from skysift.messages.fields import read_address, write_address

ADVERTISING_ADDRESS = (0x8E89BED6).to_bytes(4, "little")
"""The access address of every advert, as it is sent."""
LOWEST_HZ, SPACING_HZ = 2402e6, 2e6
CHANNELS_HZ = {
    index: LOWEST_HZ + place * SPACING_HZ for place, index in enumerate([37, *range(11), 38, *range(11, 37), 39])
}
"""By channel index. The last three are kept for adverts."""
CRC = Crc(24, 0x00065B, start=reverse_bits(0x555555, 24), lsb_first=True)
CRC_BYTES = 3
HEADER_BYTES = 2
LEGACY_TYPES = (0, 2, 4, 6)
"""Those that hold an address and then data."""
EXTENDED_TYPE = 7
REMOTE_ID_MARK = b"\x16\xfa\xff" + remote_id.APPLICATION_CODE
"""Service data of ASTM's 16-bit id."""
_NOT_CONNECTABLE, _RANDOM_ADDRESS = 2, 0x40
_HAS_ADDRESS, _HAS_DATA_ID = 0x01, 0x08


def checked(packet: bytes) -> bytes | None:
    """Give the header and payload at the start of `packet`, if the CRC after them holds."""
    end = HEADER_BYTES + int.from_bytes(packet[1:2])
    return packet[:end] if end + CRC_BYTES <= len(packet) and CRC.holds(packet[: end + CRC_BYTES]) else None


def parse(advert: bytes) -> Identity | None:
    """Read a header and payload whose CRC has been dealt with."""
    payload = advert[HEADER_BYTES:]
    if len(payload) < 2 or advert[0] & 0xF not in (*LEGACY_TYPES, EXTENDED_TYPE):
        return None
    extended = advert[0] & 0xF == EXTENDED_TYPE
    sender, data = payload[:6], payload[6:]
    if extended:
        header_bytes = payload[0] & 0x3F
        sender = payload[2:8] if header_bytes > 6 and payload[1] & _HAS_ADDRESS else b""
        data = payload[1 + header_bytes :]
    return parse_data(data, sender, is_extended=extended)


def parse_data(data: bytes, sender: bytes, *, is_extended: bool) -> Identity | None:
    """Read an advert's data structures. `sender` is its address as it is sent, or empty."""
    while data and data[0]:
        structure, data = data[1 : 1 + data[0]], data[1 + data[0] :]
        if structure.startswith(REMOTE_ID_MARK) and (fields := remote_id.read(structure[len(REMOTE_ID_MARK) :])):
            transport: Transport = "ble-long-range" if is_extended else "ble-legacy"
            return Identity.of({"transport": transport, "address": read_address(sender[::-1]) or None, **fields})
    return None


def _advert(kind: int, before_data: bytes, service_data: bytes) -> bytes:
    structure = REMOTE_ID_MARK + service_data
    payload = before_data + bytes([len(structure)]) + structure
    return bytes([kind | _RANDOM_ADDRESS, len(payload)]) + payload


def encode(identity: Identity) -> list[bytes]:
    """Make one extended advert for long range, or else a legacy one for each message. They have no CRC yet."""
    sender = write_address(identity.address)[::-1]
    if identity.transport == "ble-long-range":
        header = bytes([_HAS_ADDRESS | _HAS_DATA_ID]) + sender + remote_id.counter_of(identity) + b"\0"
        return [_advert(EXTENDED_TYPE, bytes([len(header)]) + header, remote_id.encode(identity))]
    counter = remote_id.counter_of(identity)
    return [_advert(_NOT_CONNECTABLE, sender, counter + message) for message in remote_id.messages_of(identity)]
