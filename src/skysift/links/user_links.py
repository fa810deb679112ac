"""Links that users describe themselves, in a TOML file of rows like those of the built-in tables.

Their tests run after the built-in ones, so that no row can take a known drone's name away.
"""

import json
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
    model_validator,
)

from skysift.core.bands import inside
from skysift.core.bursts import Box, LinkType, Match, Role
from skysift.core.documents import read_document
from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.modulation import Chirps, Modulation, Numerology
from skysift.core.units import format_hz, parse_hz, parse_seconds
from skysift.dsp.fsk import Fsk
from skysift.links import LINKS
from skysift.links.hopper import HopMode, HopTiming
from skysift.links.link import Detection, Gate, Link, Rejection, Result, Stage, Test, Transmission, Waveform
from skysift.links.ofdm import NO_CYCLIC_PREFIX, OfdmMode, ofdm_link, random_symbols, transmit_plain
from skysift.links.rc_hopper.generate import transmit as transmit_hopper
from skysift.links.wifi.standard import FULL_CLOCK_HZ, has_its_symbol_time
from skysift.measure.envelope import BOX_BLUR_HZ
from skysift.measure.iq_buffer import IqBuffer
from skysift.measure.symbols import read_enough

VERSION = 1
MOST_ROWS = 64
"""Each is another test of every unnamed burst."""
LONGEST_BURST_S = 0.05
"""The simulator renders a burst whole, and a longer one is as good as continuous."""
LONGEST_PERIOD_S = 0.1
"""The hop search remembers two seconds, and needs some twenty packets."""
_LARGEST_FILE_MB = 1
_ROLES: dict[str, Role] = {"drone": "video", "controller": "control", "ambient": "traffic"}
_PREFIX_SHARES = (1 / 64, 1 / 2)  # of the useful symbol; standards use 1/32 to 1/4
_FEWEST_SUBCARRIERS, _FEWEST_SYMBOLS = 16, 4  # fewer cannot show a sure cyclic prefix
_WHERE = "in your links file"
_CONFIDENCE = 0.8  # between a built-in link that its band settles, and one that its numerology does
_SYMBOL_COUNTS = (17, 68)  # as the built-in links read; then more, for short prefixes, if the row's times are exact
_USUAL_BURST_S = 2e-3
_SHORTEST_SHARE = 0.3  # of a typical burst: what a collision or a light load leaves of one
_WIDTH_SHARES = (0.5, 1.15)  # of a row's width: a fade may halve a box, and its skirts widen it
_BURSTS_NEEDED = 3  # a sure cyclic prefix comes by chance less than once an hour, in the harshest air
_PACKET_S, _WIDEST_PACKET_HZ = (0.25e-3, 12e-3), 2.4e6  # the packets that the hop search reads
_SAME_LENGTH = 1.15  # a box's edges are good to two rows of the spectrogram, which is this of the shortest packet
# The chirps that the LoRa test seeks.
_LORA_FACTORS = {125e3: range(7, 13), 250e3: range(7, 13), 500e3: range(5, 13), 812.5e3: range(5, 13)}
_SIMULATED_CHANNELS, _SIMULATED_SUBCARRIERS = 8, 64

_Hz: TypeAlias = Annotated[float, BeforeValidator(parse_hz), Field(gt=0)]
_Seconds: TypeAlias = Annotated[float, BeforeValidator(parse_seconds), Field(gt=0)]


def check_name(name: str) -> str:
    """Refuse a name that a user's link cannot have."""
    if not re.fullmatch(r"[a-z][a-z0-9-]{0,23}", name):
        raise SkysiftError("a link's name is up to 24 small letters, digits and hyphens, like acme-video")
    if name in (*LINKS, "unknown", "noise"):
        raise SkysiftError(f"skysift uses the name {name!r} itself; choose another")
    return name


class _Row(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")
    table: ClassVar[str]

    name: Annotated[str, AfterValidator(check_name)]
    """The `link` of its events. Rows of one name are modes of one link."""
    kind: Literal["drone", "controller", "ambient"]

    def to_toml(self) -> str:
        """Write the row as a links file holds it."""
        values = self.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        return "".join([f"[[{self.table}]]\n", *(f"{key} = {_toml(key, values[key])}\n" for key in values)])


def _toml(key: str, value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_toml(key, one) for one in value)}]"
    if isinstance(value, float):
        units = {"MHz": 1e6, "kHz": 1e3} if key.endswith("_hz") else {"ms": 1e-3, "us": 1e-6}
        unit = next((name for name, size in units.items() if value >= size), [*units][-1])
        value = f"{value / units[unit]:.6g} {unit}"
    return json.dumps(value)


class OfdmRow(_Row):
    """One mode of an OFDM link, which is known by its symbol times and its width."""

    table = "ofdm"

    kind: Literal["drone", "controller", "ambient"] = "drone"
    spacing_hz: Annotated[_Hz, Field(ge=1e3, le=1e6)]
    symbol_s: _Seconds
    """With its cyclic prefix."""
    width_hz: Annotated[_Hz, Field(ge=0.25e6, le=160e6)]
    burst_s: Annotated[_Seconds, Field(le=LONGEST_BURST_S)] = _USUAL_BURST_S
    """A typical length."""
    period_s: Annotated[_Seconds, Field(le=10)] | None = None
    """From one simulated burst's start to the next. With none, the simulator makes no pause."""
    hops: StrictBool = False
    bands_hz: Annotated[tuple[tuple[_Hz, _Hz], ...], Field(max_length=MOST_ROWS)] = ()
    """Where to seek it. With none, anywhere; but only in the drone bands if it has a cell's numerology."""

    @property
    def numerology(self) -> Numerology:
        """Give its symbol times."""
        return Numerology(self.spacing_hz, self.symbol_s).as_standard()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not _PREFIX_SHARES[0] <= self.symbol_s * self.spacing_hz - 1 <= _PREFIX_SHARES[1]:
            useful = f"1 / spacing_hz, which is {1e6 / self.spacing_hz:.4g} us"
            raise SkysiftError(f"symbol_s includes the cyclic prefix, so make it 2 to 50% longer than {useful}")
        if self.width_hz < _FEWEST_SUBCARRIERS * self.spacing_hz or self.burst_s < _FEWEST_SYMBOLS * self.symbol_s:
            raise SkysiftError(
                f"width_hz must hold {_FEWEST_SUBCARRIERS} subcarriers, and burst_s {_FEWEST_SYMBOLS} symbols"
            )
        if any(high_hz - low_hz < self.width_hz for low_hz, high_hz in self.bands_hz):
            raise SkysiftError('each band must be wider than the link; write them like [["902M", "928M"]]')
        if has_its_symbol_time(1 / self.spacing_hz, FULL_CLOCK_HZ):
            raise SkysiftError("it has Wi-Fi's symbol time, so any network would pass for it; remove the row")
        if self.numerology.is_cellular and self.kind == "ambient":
            raise SkysiftError("many drones have these symbol times, so it would hide them; declare a fixed emitter")
        return self

    def _prove(self, type: LinkType, iq: IqBuffer, box: Box) -> Result:
        if self.bands_hz and not inside(self.bands_hz, box.frequency_hz):
            return Rejection("not known to lie in its bands")
        readings = (read_enough(iq, box, self.numerology, count) for count in _SYMBOL_COUNTS)
        if not (symbols := next((one for one in readings if one.has_sure_cyclic_prefix), None)):
            return NO_CYCLIC_PREFIX
        is_over_wide = box.bandwidth_hz > _WIDTH_SHARES[1] * self.width_hz + BOX_BLUR_HZ
        box = symbols.fitted(box)[0] if is_over_wide else box
        is_cut = any(box.is_cut(side, iq.sample_rate_hz) for side in (-1, 1))
        if box.bandwidth_hz < _WIDTH_SHARES[0] * self.width_hz and not is_cut:
            return Rejection("not its width")
        evidence = str(self.numerology), f"That, {format_hz(box.bandwidth_hz)} wide, fits {self.name} {_WHERE}"
        # Not conclusive, since a proven channel is confirmed ahead of the built-in tests.
        match = Match(type, _CONFIDENCE, evidence, self.width_hz, bursts_needed=_BURSTS_NEEDED, is_conclusive=False)
        return Detection(replace(match, hops=self.hops, numerology=self.numerology), box, symbols=symbols)

    def test(self, type: LinkType) -> Test:
        """Make its test. A cell's numerology needs the built-in recogniser, which knows where cells may be."""
        burst_s = _SHORTEST_SHARE * min(self.burst_s, _USUAL_BURST_S), math.inf
        mode = OfdmMode(type, f"{self.name} {_WHERE}", self.numerology, (self.width_hz,), burst_s, self.hops)
        if self.numerology.is_cellular and not self.bands_hz:
            (test,) = ofdm_link([mode], {}).tests
            assert isinstance(test, Test)
            return replace(test, stage=Stage.SEARCH)
        # The box of a weak signal that never pauses may be the whole band.
        gates = [*mode.gates, Gate((self.width_hz, math.inf), continuous=True)]
        return Test(gates, partial(self._prove, type), stage=Stage.SEARCH)

    def transmit(self, rng: np.random.Generator) -> Iterator[Transmission]:
        """Simulate it, with random data."""
        hops = rng.permutation(np.linspace(0, 1, _SIMULATED_CHANNELS))
        bursts = transmit_plain(rng, self.numerology, self.width_hz, self.burst_s, self.period_s or 0.0)
        for index, sent in enumerate(bursts):
            yield replace(sent, hop=hops[index % len(hops)]) if self.hops else sent


class HopperRow(_Row):
    """One mode of a link that sends narrow packets on a steady period, and changes channel."""

    table = "hopper"

    kind: Literal["drone", "controller", "ambient"] = "controller"
    modulation: Literal["fsk", "lora", "other"]
    width_hz: Annotated[_Hz, Field(ge=10e3, lt=_WIDEST_PACKET_HZ)]
    spreading_factor: int | None = None
    packet_s: Annotated[_Seconds, Field(gt=_PACKET_S[0])]
    period_s: Annotated[_Seconds, Field(le=LONGEST_PERIOD_S)]
    packets_per_hop: Annotated[int, Field(ge=1, le=64)] = 1
    channels: Annotated[int, Field(ge=3, le=1000)] = 20
    """Only the simulator reads it."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.packet_s >= self.period_s:
            raise SkysiftError("packet_s must be shorter than period_s")
        if self.modulation != "lora" and (self.spreading_factor is not None or self.packet_s >= _PACKET_S[1]):
            raise SkysiftError("only LoRa may have a spreading_factor, or packets of 12 ms or more")
        if self.modulation == "lora" and self.spreading_factor not in _LORA_FACTORS.get(self.width_hz, ()):
            raise SkysiftError("LoRa needs a spreading_factor of 5 to 12 at 500 or 812.5 kHz, or 7 to 12 at 125 or 250")
        for mode in (mode for link in LINKS.values() for mode in link.hop_modes if self.kind == "ambient"):
            is_on_period = math.isclose(mode.timing.period_s, self.period_s, rel_tol=2 * mode.timing.spread)
            if is_on_period and math.isclose(mode.packet_s, self.packet_s, rel_tol=2 * (_SAME_LENGTH - 1)):
                raise SkysiftError(f"it has the timing of {mode.family} {mode.detail}, and would hide that controller")
        return self

    def mode(self, type: LinkType) -> HopMode:
        """Make the row that the hop search reads."""
        widths_hz = _WIDTH_SHARES[0] * self.width_hz, _WIDTH_SHARES[1] * self.width_hz + BOX_BLUR_HZ
        modulations: dict[str, Fsk | Chirps | Gate] = {
            "fsk": Fsk(self.width_hz, self.width_hz / 4),  # MSK, which is as wide as its bit rate
            "lora": Chirps(self.width_hz, self.spreading_factor or 0),
            "other": Gate(widths_hz, (self.packet_s / _SAME_LENGTH, self.packet_s * _SAME_LENGTH)),
        }
        modulation, timing = (
            modulations[self.modulation],
            HopTiming(self.period_s, packets_per_hop=self.packets_per_hop),
        )
        return HopMode(type, self.name, _WHERE, modulation, self.packet_s, timing, self.channels)

    def transmit(self, rng: np.random.Generator) -> Iterator[Transmission]:
        """Simulate it, with random data. MSK stands in for any FSK, and OFDM for any other modulation."""
        is_other, spacing_hz = self.modulation == "other", self.width_hz / _SIMULATED_SUBCARRIERS
        row = self.model_copy(update={"modulation": "fsk"}) if is_other else self
        for sent in transmit_hopper(rng, row.mode(LinkType(self.name, self.name, self.kind))):
            if is_other:
                whole = random_symbols(rng, Numerology(spacing_hz, 1 / spacing_hz), self.width_hz, 2 * self.packet_s)
                samples = whole.samples[: round(self.packet_s * whole.sample_rate_hz)]
                sent = replace(sent, samples=samples, sample_rate_hz=whole.sample_rate_hz)
            yield sent


Row: TypeAlias = OfdmRow | HopperRow
_TABLES: dict[str, type[Row]] = {one.table: one for one in (OfdmRow, HopperRow)}


def row_of(table: str, values: Mapping[str, Any]) -> Row:
    """Check one row's values. Raises `SkysiftError`, which names the first that is wrong."""
    try:
        return _TABLES[table].model_validate(values)
    except ValidationError as errors:
        error = min(errors.errors(), key=lambda one: one["type"] != "extra_forbidden")
        key = str(error["loc"][0])[:40]
        if error["type"] == "extra_forbidden":
            raise SkysiftError(f"{key!r} is not a key; use {', '.join(_TABLES[table].model_fields)}") from None
        raise SkysiftError(f"{key}: {error['msg'][:1].lower()}{error['msg'][1:]}") from None


def rows_in(document: Mapping[str, Any]) -> list[Row]:
    """Check a parsed links file, and list its rows."""
    if str(version := document.get("version", VERSION)) != str(VERSION):
        raise SkysiftError(
            f"its version is {version!r:.20}, and this skysift reads only version = {VERSION}; upgrade it"
        )
    rows = []
    for table in (key for key in document if key != "version"):
        entries = document[table]
        if table not in _TABLES or not isinstance(entries, list) or not all(isinstance(o, dict) for o in entries):
            raise SkysiftError("it may hold only a version, and rows that each start with [[ofdm]] or [[hopper]]")
        for number, entry in enumerate(entries, 1):
            with blamed_on(f"{table} row {number}"):
                rows.append(row_of(table, entry))
            if len(rows) > MOST_ROWS:
                raise SkysiftError(f"it has over {MOST_ROWS} rows; keep only those that you need")
    return rows


def _link(rows: Sequence[Row]) -> Link:
    name, kind = rows[0].name, rows[0].kind
    if any(row.kind != kind for row in rows):
        raise SkysiftError(f"the rows of {name} differ in kind; give them one kind, or two names")
    type = LinkType(name, name, kind, _ROLES[kind])
    waveforms: dict[str, Waveform] = {str(number): row.transmit for number, row in enumerate(rows, 1)}
    tests = [row.test(type) for row in rows if isinstance(row, OfdmRow)]
    return Link(type, waveforms, tests, hop_modes=[row.mode(type) for row in rows if isinstance(row, HopperRow)])


def links_of(rows: Sequence[Row]) -> dict[str, Link]:
    """Make a link of each name's rows. Its waveforms are the rows, numbered from 1."""
    return {name: _link([row for row in rows if row.name == name]) for name in dict.fromkeys(row.name for row in rows)}


def read_rows(path: str | os.PathLike[str]) -> list[Row]:
    """Read and check a links file."""
    with blamed_on(path):
        links_of(rows := rows_in(read_document(path, "TOML", _LARGEST_FILE_MB)))
    return rows


def load_links(path: str | os.PathLike[str]) -> dict[str, Link]:
    r"""Read your own links, for the `links` option of `scan`, `watch` and `Signal`.

    >>> import pathlib, skysift
    >>> row = 'name = "acme"\nspacing_hz = "40k"\nsymbol_s = "28us"\nwidth_hz = "7M"'
    >>> _ = pathlib.Path("links.toml").write_text(f"version = 1\n[[ofdm]]\n{row}")
    >>> list(skysift.load_links("links.toml"))
    ['acme']
    """
    if not (rows := read_rows(path)):
        raise SkysiftError(f"{path}: it holds no links; add one with `skysift add-link`")
    return links_of(rows)


def modulation_fields(modulation: Modulation | None, width_hz: float) -> dict[str, Any]:
    """Give the fields of a hopper's row for a measured modulation and width."""
    if isinstance(modulation, Chirps):
        return {
            "modulation": "lora",
            "width_hz": modulation.bandwidth_hz,
            "spreading_factor": modulation.spreading_factor,
        }
    return {"modulation": "fsk" if modulation else "other", "width_hz": width_hz}
