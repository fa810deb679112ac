"""Which Wi-Fi addresses and network names belong to drones. The table is makers.toml, and users can extend it."""

import fnmatch
import re
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

from skysift.core.documents import read_document
from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.identity import Identity

_VERSION = 1
_LARGEST_FILE_MB = 1
_KEYS = ("maker", "model", "role", "addresses", "names")
_ROLES = ("drone", "controller", "other")


@dataclass(frozen=True)
class Device:
    """One entry of the table."""

    maker: str
    model: str | None
    role: Literal["drone", "controller", "other"]
    addresses: tuple[str, ...]
    """Their first hexadecimal digits, in capitals. With none, any address fits."""
    names: re.Pattern[str] | None


@dataclass(frozen=True, eq=False)
class Makers:
    """A table of devices."""

    devices: tuple[Device, ...]
    """The first that fits decides."""

    @cached_property
    def _any_address(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(start for device in self.devices for start in device.addresses))

    @cached_property
    def _any_name(self) -> re.Pattern[str]:
        patterns = (device.names.pattern for device in self.devices if device.names and not device.addresses)
        return re.compile("|".join(patterns), re.IGNORECASE)

    def identify(self, address: str, network_name: str | None) -> Identity | None:
        """Name an access point, if it is a drone or a controller."""
        digits = address.replace(":", "")
        if not (digits.startswith(self._any_address) or self._any_name.match(network_name or "")):
            return None
        for device in self.devices:
            address_fits = not device.addresses or digits.startswith(device.addresses)
            if address_fits and (not device.names or device.names.match(network_name or "")):
                if device.role == "other":
                    return None
                return Identity(
                    protocol="wifi-name",
                    transport="wifi",
                    role=device.role,
                    address=address,
                    maker=device.maker,
                    model=device.model,
                    network_name=network_name,
                )
        return None


def _texts(entry: dict[str, Any], key: str) -> list[str]:
    value = entry.get(key, [])
    texts = value if isinstance(value, list) else [value]
    if not all(isinstance(text, str) and text.strip() for text in texts):
        raise SkysiftError(f"{key} must be a list of texts in quotes, none of them empty")
    return [text.strip() for text in texts]  # as names from the air are


def _address_digits(text: str) -> str:
    digits = re.sub(r"[-:.\s]", "", text).upper()
    if not re.fullmatch(r"[0-9A-F]{6,12}", digits):
        raise SkysiftError(f"{text!r} is not the start of an address; write three to six bytes, like 60:60:1F")
    return digits


def _device(entry: dict[str, Any]) -> Device:
    if unknown := entry.keys() - set(_KEYS):
        raise SkysiftError(f"{min(unknown)!r} is not a key; use {', '.join(_KEYS)}")
    maker, model, role = entry.get("maker"), entry.get("model"), entry.get("role", "drone")
    if not (isinstance(maker, str) and maker.strip()) or not isinstance(model, str | None):
        raise SkysiftError('give maker, and model if you like, as text: maker = "Acme"')
    if role not in _ROLES:
        raise SkysiftError(f"{role!r} is not a role; use one of {', '.join(_ROLES)}")
    addresses, names = tuple(map(_address_digits, _texts(entry, "addresses"))), _texts(entry, "names")
    if not addresses and not names:
        raise SkysiftError("it would fit every network; give addresses, names or both")
    pattern = re.compile("|".join(map(fnmatch.translate, names)), re.IGNORECASE) if names else None
    return Device(maker, model, role, addresses, pattern)


def _read(path: Path) -> tuple[Device, ...]:
    with blamed_on(path):
        table = read_document(path, "TOML", _LARGEST_FILE_MB)
        if str(table.pop("version", _VERSION)) != str(_VERSION):
            raise SkysiftError(f"this skysift reads only version = {_VERSION}; upgrade it")
        entries = table.pop("device", [])
        if table or not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise SkysiftError("it may hold only a version and entries that each start with [[device]]")
    devices = []
    for number, entry in enumerate(entries, 1):
        with blamed_on(f"{path}: device {number}"):
            devices.append(_device(entry))
    return tuple(devices)


@cache
def _built_in() -> Makers:
    return Makers(_read(Path(__file__).with_suffix(".toml")))


def load_makers(extra: Path | None = None) -> Makers:
    """Load the built-in table, after the entries of `extra`, which so take precedence."""
    return _built_in() if extra is None else Makers(_read(Path(extra)) + _built_in().devices)
