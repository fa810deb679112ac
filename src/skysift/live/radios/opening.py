"""Opens the radio that an address names, and gives each radio its schedule."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast, get_args

from skysift.core.bands import DRONE_BANDS_HZ, Band
from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.units import parse_hz
from skysift.live.addresses import SourceAddress, parse_band, parse_gain
from skysift.live.feeds.packets import starts_a_capture
from skysift.live.radios.schedule import USABLE, Schedule, overlap, schedule_for, share_out, without
from skysift.live.wording import bands_text
from skysift.site.site import Site
from skysift.sources.arrays import open_blocks
from skysift.sources.formats.raw import FORMAT_BY_SUFFIX
from skysift.sources.radios.radio import ClockKind, LostError, Radio
from skysift.sources.radios.streams import Interleaving, Pipe, PipeRadio, ZeroMqRadio
from skysift.sources.recording import required_rate
from skysift.sources.sample_types import FORMATS, stored_type

_MOST_TUNINGS = 2000  # a round of three minutes, in which a drone would come and go


@dataclass(frozen=True)
class Opened:
    """An open radio, with the centre and the gain that it was given."""

    name: str
    radio: Radio
    center_hz: float | None
    gain_db: float | None


def open_pipe(address: SourceAddress, stack: ExitStack) -> Pipe:
    """Open stdin, a named pipe or a file, until the stack closes."""
    if address.target == "-":
        if sys.stdin is None or os.isatty(0):
            raise SkysiftError("nothing is piped to stdin; put the program that makes samples or packets before a |")
        return Pipe(0)
    with blamed_on(address.name):
        # A named pipe would not open until it had a writer.
        descriptor = os.open(address.name, os.O_RDONLY | (os.O_NONBLOCK if address.kind == "pipe" else 0))
        stack.callback(os.close, descriptor)
        return Pipe(descriptor)


def _format_of(address: SourceAddress, options: Mapping[str, Any]) -> str | None:
    return address.settings.get("format") or options.get("format") or FORMAT_BY_SUFFIX.get(Path(address.name).suffix)


def holds_packets(pipe: Pipe, address: SourceAddress, options: Mapping[str, Any]) -> bool:
    """Tell packets from samples. Samples need a format, so there is no need to wait for the first bytes."""
    if _format_of(address, options):
        return False
    with blamed_on(address.name):
        starts_a_capture(pipe)
    return True


def open_radio(
    address: SourceAddress, options: Mapping[str, Any], pipe: Pipe | None = None, *, channel_count: int = 1
) -> Opened:
    """Open a source of samples, with `channel_count` channels if it has them. Its own settings win over the options."""
    settings = {**options, **address.settings}
    with blamed_on(address.name):
        rate_hz, center_hz = (
            None if settings.get(name) is None else parse_hz(settings[name]) for name in ("sample_rate_hz", "center_hz")
        )
        gain_db = parse_gain(settings.get("gain_db"))
        _check(20e6 if rate_hz is None else rate_hz, center_hz)
        radio = _radio(address, settings, rate_hz, pipe, channel_count)
        if address.kind == "demo" and center_hz is None and not settings.get("bands"):
            from skysift.simulate.demo import CENTER_HZ

            center_hz = CENTER_HZ
        try:
            radio.open()
        except LostError as error:
            raise SkysiftError(str(error)) from None
        try:
            _check(radio.sample_rate_hz, center_hz)
            if center_hz and radio.reach and not overlap([(center_hz - 1, center_hz + 1)], radio.reach):
                raise SkysiftError(f"it cannot tune to {center_hz / 1e6:g} MHz; it reaches {bands_text(radio.reach)}")
            if gain_db is not None and (gains := radio.gains) and not gains.lowest_db <= gain_db <= gains.highest_db:
                raise SkysiftError(
                    f"its gain runs from {gains.lowest_db:g} to {gains.highest_db:g} dB; give one of those"
                )
        except SkysiftError:
            radio.close()
            raise
    return Opened(address.name, radio, center_hz, gain_db)


def _check(rate_hz: float, center_hz: float | None) -> None:
    open_blocks(list, FORMATS["cf32"], rate_hz, center_hz, None)  # a recording knows the limits


def _clock(settings: Mapping[str, Any]) -> ClockKind | None:
    if (name := settings.get("time")) and name.lower() not in get_args(ClockKind):
        raise SkysiftError(f"{name!r} is no source of time; use time={'|'.join(get_args(ClockKind))}")
    return cast(ClockKind | None, name and name.lower())


def _radio(
    address: SourceAddress, settings: Mapping[str, Any], rate_hz: float | None, pipe: Pipe | None, channel_count: int
) -> Radio:
    as_is = bool(settings.get("as_is"))
    interleaving = Interleaving(settings.get("channels") or 1, settings.get("channel") or 0, channel_count)
    match address.kind:
        case "soapy":
            from skysift.sources.radios.soapy import SoapyRadio

            antenna, clock = settings.get("antenna"), _clock(settings)
            return SoapyRadio(address.arguments, rate_hz, antenna, channel_count=channel_count, clock=clock)
        case "demo":
            from skysift.simulate import demo
            from skysift.simulate.radio import SimulatedRadio

            drill = demo.Drill.over(site) if isinstance(site := settings.get("site"), Site) else demo.Drill()
            return SimulatedRadio(drill.transmitters(), rate_hz or demo.RATE_HZ)
        case "zeromq":
            stored = stored_type(settings.get("format") or "cf32")
            return ZeroMqRadio(str(address.target), required_rate(rate_hz), stored, as_is, interleaving)
        case "pipe":
            assert pipe
            if not (format := _format_of(address, settings)):
                raise SkysiftError(f"its sample type is unknown; give --rate and --format {'|'.join(FORMATS)}")
            return PipeRadio(pipe, required_rate(rate_hz), stored_type(format), as_is, interleaving)
    return cast(Radio, address.target)


def wanted_bands(options: Mapping[str, Any]) -> list[Band]:
    """List the bands to watch, in order and with no overlap."""
    bands: list[Band] = []
    given = options.get("bands") or DRONE_BANDS_HZ
    for band in map(parse_band, [given] if isinstance(given, str) else given):
        bands += without([band], bands)
    return sorted(bands)


def schedules(radios: Sequence[Opened], bands: Sequence[Band], least_dwell_s: float) -> list[Schedule]:
    """Plan where each radio listens. One that was given a centre stays there, and the others share what is left."""
    made = {
        one.name: Schedule(one.center_hz, one.radio.sample_rate_hz, one.radio.passband or 1.0)
        for one in radios
        if one.center_hz or not one.radio.reach
    }
    free = [one for one in radios if one.name not in made]
    left = without(bands, (band for schedule in made.values() for band in schedule.bands))
    for one, share in zip(
        free, share_out(left, [(one.radio.sample_rate_hz, one.radio.reach) for one in free]), strict=True
    ):
        if not share:
            cause = "other radios watch all of" if overlap(bands, one.radio.reach) else "it can tune to none of"
            raise SkysiftError(f"{one.name}: {cause} {bands_text(bands)}; give it --center or another --band")
        if sum(high - low for low, high in share) > _MOST_TUNINGS * one.radio.sample_rate_hz:
            raise SkysiftError(f"{one.name}: a sweep would take over {_MOST_TUNINGS:,} tunings; narrow --band")
        made[one.name] = schedule_for(share, one.radio.sample_rate_hz, least_dwell_s, one.radio.passband or USABLE)
    return [made[one.name] for one in radios]
