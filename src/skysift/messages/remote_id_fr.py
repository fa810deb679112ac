"""France's Remote ID, a beacon element of typed fields. Layout: opendroneid-core-c, libopendroneid/wifi.c."""

from skysift.core.identity import Identity
from skysift.messages.fields import (
    Fields,
    clamped,
    elements_in,
    read_position,
    read_serial,
    read_text,
    write_element,
    write_position,
    write_text,
)

_VERSION, _FRENCH_ID, _SERIAL, _LATITUDE, _LONGITUDE, _ALTITUDE, _HEIGHT = range(1, 8)
_HOME_LATITUDE, _HOME_LONGITUDE, _SPEED, _COURSE = range(8, 12)
_NUMBER_BYTES = {
    **dict.fromkeys((_VERSION, _SPEED), 1),
    **dict.fromkeys((_ALTITUDE, _HEIGHT, _COURSE), 2),
    **dict.fromkeys((_LATITUDE, _LONGITUDE, _HOME_LATITUDE, _HOME_LONGITUDE), 4),
}
"""By type. All are big-endian, and those of more than a byte are signed."""
_FRENCH_ID_BYTES = 30
_COUNTS_PER_DEGREE = 1e5


def read(data: bytes) -> Fields:
    """Read what follows the element's OUI and type. A field that is cut off, or of the wrong size, is left out."""
    fields: Fields = {"protocol": "remote-id-fr", "malformed": not data}
    numbers: dict[int, int] = {}
    for kind, value, is_whole in elements_in(data):
        if not is_whole or len(value) != _NUMBER_BYTES.get(kind, len(value)):
            fields["malformed"] = True
        elif kind in _NUMBER_BYTES:
            numbers[kind] = int.from_bytes(value, signed=len(value) > 1)
        elif kind == _SERIAL:
            fields |= read_serial(value)
        elif kind == _FRENCH_ID:
            fields["registration"] = read_text(value)
    for prefix, kinds in (("", (_LATITUDE, _LONGITUDE)), ("home_", (_HOME_LATITUDE, _HOME_LONGITUDE))):
        if numbers.keys() >= set(kinds):
            position = read_position(numbers[kinds[0]], numbers[kinds[1]], _COUNTS_PER_DEGREE)
            fields[f"{prefix}latitude"], fields[f"{prefix}longitude"] = position
    if _ALTITUDE in numbers:  # over the sea, which is neither of the datums that can be compared
        fields |= {"altitude_m": float(numbers[_ALTITUDE]), "altitude_datum": "unknown"}
    if 0 <= numbers.get(_COURSE, -1) <= 360:
        fields["course_deg"] = float(numbers[_COURSE] % 360)
    measures = ("height_m", _HEIGHT), ("speed_m_s", _SPEED)
    return fields | {name: float(numbers[kind]) for name, kind in measures if kind in numbers}


def encode(identity: Identity) -> bytes:
    """Write what `read` reads."""
    numbers = {
        _ALTITUDE: identity.altitude_m,
        _HEIGHT: identity.height_m,
        _SPEED: identity.speed_m_s,
        _COURSE: identity.course_deg,
    }
    for kind, latitude, longitude in (
        (_LATITUDE, identity.latitude, identity.longitude),
        (_HOME_LATITUDE, identity.home_latitude, identity.home_longitude),
    ):
        if latitude is not None:
            numbers[kind], numbers[kind + 1] = write_position(latitude, longitude, _COUNTS_PER_DEGREE)
    values = {_VERSION: b"\x01", _SERIAL: write_text(identity.serial)}
    if identity.registration:
        values[_FRENCH_ID] = write_text(identity.registration)[:_FRENCH_ID_BYTES].ljust(_FRENCH_ID_BYTES, b"\0")
    for kind, number in numbers.items():
        if number is not None:
            size = _NUMBER_BYTES[kind]
            lowest = -(256**size // 2) if size > 1 else 0
            values[kind] = clamped(number, lowest, lowest + 256**size - 1).to_bytes(size, signed=size > 1)
    return b"".join(write_element(kind, value) for kind, value in sorted(values.items()) if value)
