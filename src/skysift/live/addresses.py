"""Parses a source's name, and the settings that may follow it."""

import os
import re
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias, TypedDict

from skysift.core.bands import PRESET_BANDS_HZ, Band, preset_band
from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.units import parse_hz, parse_seconds
from skysift.sources.opening import Source
from skysift.sources.radios.profiles import PROFILES
from skysift.sources.radios.radio import Radio

LiveSource: TypeAlias = Source | Radio
Kind: TypeAlias = Literal["soapy", "zeromq", "demo", "radio", "pipe", "file", "sensors"]

_DRIVERS = {name: driver for driver, profile in PROFILES.items() for name in (driver, *profile.aliases)}
_HIGHEST_HZ = 3e11  # where radio ends
_LARGEST_GAIN_DB = 200  # twice what any receiver has
_SETTINGS = {"rate": "sample_rate_hz", "center": "center_hz", "centre": "center_hz", "gain": "gain_db"} | {
    name: name for name in ("format", "antenna", "time")
}


class RadioOptions(TypedDict, total=False):
    """The options that only a radio uses."""

    gain_db: float | str | None
    """Without it, each tuning finds its own."""
    antenna: str | None
    bands: Sequence[str | Band] | None
    """What to sweep, such as `["2400M-2483.5M"]`. By default the drone bands."""


@dataclass(frozen=True)
class SourceAddress:
    """A source as the user named it, parsed."""

    kind: Kind
    name: str
    """For events and people. It holds no password."""
    target: LiveSource
    settings: dict[str, str] = field(default_factory=dict)
    """For this source alone, under the options' names."""
    arguments: dict[str, str] = field(default_factory=dict)
    """SoapySDR's, for the device and for its stream."""


def parse_band(band: str | Band, *, lowest_hz: float = 1e6) -> Band:
    """Read `2400M-2483.5M`, or a frequency such as `5.8G` for the preset band that holds it."""
    if not isinstance(band, str):
        low_hz, high_hz = map(parse_hz, band)
    elif len(edges := re.split(r"\s*(?:(?<![eE])[-\u2013:]|\.\.)\s*", band.strip())) == 2:
        unit = "" if re.search("[a-zA-Z]", edges[0]) else re.sub(r"^[\d.]*(?:e.*)?", "", edges[1])
        low_hz, high_hz = parse_hz(edges[0] + unit), parse_hz(edges[1])
    else:
        inside_hz = parse_hz(band)
        low_hz, high_hz = next(filter(None, (preset_band(inside_hz * scale) for scale in (1, 1e6, 1e9))), (0, 0))
    if not lowest_hz <= low_hz < high_hz <= _HIGHEST_HZ:
        presets = ", ".join(PRESET_BANDS_HZ)
        raise SkysiftError(f"{band!r} is not a band; write it like 2400M-2483.5M, or name one of {presets}")
    return low_hz, high_hz


def parse_gain(gain_db: float | str | None) -> float | None:
    """Read `40` or `40dB`."""
    if gain_db is None:
        return None
    try:
        if abs(value := float(str(gain_db).strip().lower().removesuffix("db"))) < _LARGEST_GAIN_DB:
            return value
    except ValueError:
        pass
    raise SkysiftError(f"{gain_db!r} is not a gain; write it like 40 or 40dB")


def parse_duration(duration_s: float | str | None) -> float:
    """Read a positive duration in seconds. None is endless."""
    seconds = float("inf") if duration_s is None else parse_seconds(duration_s)
    if seconds <= 0:
        raise SkysiftError(f"a duration of {duration_s} is none; give one like 10s")
    return seconds


def _with_settings(kind: Kind, text: str, target: str, parts: list[str]) -> SourceAddress:
    address = SourceAddress(kind, text, target)
    for part in filter(None, parts):
        key, equals, value = (side.strip() for side in part.partition("="))
        if not equals or (key.lower() not in _SETTINGS and kind != "soapy"):
            raise SkysiftError(f"{text}: {part!r} is not a setting; write one like rate=20M, center=2.44G or gain=40")
        if key.lower() in _SETTINGS:
            address.settings[_SETTINGS[key.lower()]] = value
        else:
            address.arguments[key] = value
    return address


def _soapy(text: str, parts: list[str]) -> SourceAddress:
    address = _with_settings("soapy", text, text, parts)
    # Otherwise SoapySDR would search, over the network too, and take whichever radio it found first.
    if not address.arguments.get("driver"):
        raise SkysiftError(f"{text}: name its driver, like hackrf or driver=hackrf")
    if address.arguments["driver"] == "remote" and not address.arguments.get("remote"):
        raise SkysiftError(f"{text}: name its server, like driver=remote,remote=mast.local,remote:driver=hackrf")
    return address


def address_of(source: LiveSource) -> SourceAddress:
    """Work out which kind of source a name, a path or an object is."""
    if isinstance(source, Radio):
        return SourceAddress("radio", type(source).__name__, source)
    if not isinstance(source, str | os.PathLike):
        return SourceAddress("file", "samples", source)
    if isinstance(source, str):
        head, *parts = (part.strip() for part in source.split(","))
        scheme, _, rest = head.partition("://")
        if source == "-":
            return SourceAddress("pipe", "stdin", source)
        if scheme.lower() in ("mqtt", "mqtts") and rest:
            return SourceAddress("sensors", "mqtt", source)
        if rest:
            transport = {"zmq": "tcp"}.get(scheme.lower(), scheme.lower().removeprefix("zmq+"))
            if transport not in ("tcp", "ipc"):
                raise SkysiftError(f"{scheme}:// is no source; use tcp:// for ZeroMQ, or mqtt:// for other sensors")
            return _with_settings("zeromq", source, f"{transport}://{rest}", parts)
        if head.lower() == "demo":
            return _with_settings("demo", source, head, parts)
        if head.lower() in _DRIVERS:
            return _soapy(source, [f"driver={_DRIVERS[head.lower()]}", *parts])
        if head.lower().partition(":")[0] == "soapy" and not Path(source).exists():
            named = head.partition(":")[2]
            return _soapy(source, [named if "=" in named else f"driver={named}", *parts])
        if "=" in head and not Path(source).exists():
            return _soapy(source, [head, *parts])
    path = Path(source)
    with blamed_on(path):
        if not (path.suffix or path.parent.parts or path.exists() or Path(f"{path}.sigmf-meta").exists()):
            raise SkysiftError("it is no file or known radio; name one like hackrf, usrp, driver=NAME or demo")
        is_pipe = path.exists() and stat.S_ISFIFO(path.stat().st_mode)
    return SourceAddress("pipe" if is_pipe else "file", str(path), source)
