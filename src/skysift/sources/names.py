"""What a file's name says. People put any number in a name, so only whole patterns of known recorders are believed."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import PurePath
from typing import NamedTuple

from skysift.core.times import from_unix
from skysift.core.units import parse_hz
from skysift.sources.file import folded
from skysift.sources.formats.raw import FORMAT_BY_SUFFIX
from skysift.sources.metadata import FileMetadata
from skysift.sources.recording import HIGHEST_RATE_HZ, is_radio_frequency

_NUMBER = r"\d+(?:\.\d+)?"
_START = r"(?<![a-z0-9])(?<!\d\.)"
_END = r"(?![a-z0-9])"
_URH_NUMBER = r"\d+(?:_\d+)?[kmg]?"  # the underscore is its decimal point
_STAMP = r"\d{8}_\d{6}"
_BLADERF_FULL_SCALE = 2048


class _Recorder(NamedTuple):
    name: str
    pattern: str
    """Searched for in the folded name. `utc` and `unix` are the time, and `local` one in an unknown zone."""
    format: str | None = None
    unit: str = ""


_RECORDERS = (
    _Recorder("gqrx", rf"(?P<utc>{_STAMP})_(?P<center>\d+)_(?P<rate>\d+)_fc{_END}", "cf32"),
    _Recorder("gqrx", rf"gqrx_(?P<utc>{_STAMP})_(?P<center>\d+)(?P<audio>\.wav)$"),
    _Recorder("SigDigger", rf"{_START}(?:(?P<utc>{_STAMP})z_)?(?P<rate>\d+)_(?P<center>\d+)_float32_iq", "cf32"),
    _Recorder("SDR#, HDSDR and the like", rf"(?P<utc>{_STAMP})z_(?P<center>\d+k?)hz(?P<audio>_af{_END})?"),
    _Recorder("SDRconnect", rf"sdrconnect_(?:(?P<audio>audio)|iq)_(?P<local>{_STAMP})_(?P<center>\d+)hz"),
    _Recorder("SDR++", r"(?P<audio>audio_)?(?<![\d.])(?P<center>\d+)hz_(?P<local>\d\d-\d\d-\d\d_\d\d-\d\d-\d{4})"),
    _Recorder("SDR Console", rf"(?P<local>\d\d-[a-z]+\.?-\d{{4}}_\d{{6}})(?:\.\d+)?_(?P<center>{_NUMBER}[kmg])hz"),
    _Recorder("SDRangel", r"(?P<utc>\d{4}-\d\d-\d\dt\d\d_\d\d_\d\d_\d{3})"),
    _Recorder("KiwiSDR", r"(?P<utc>\d{8}t\d{6})z_(?P<center>\d+)_(?:.*_)?iq.*\.wav$"),
    _Recorder("PortaPack", rf"(?:(?P<local>\d{{8}}t\d{{6}}).*)?{_START}(?P<center>\d{{8,}})hz\.c(?:8|16)$"),
    _Recorder("URH", rf"(?:(?P<local>{_STAMP})-|^|-)(?P<center>{_URH_NUMBER})hz-(?P<rate>{_URH_NUMBER})sps"),
    _Recorder("gamutRF", r"(?<!\d)(?P<unix>\d{10})_(?P<center>\d+)hz(?:_|.*\D)(?P<rate>\d+)sps\.raw$", "cf32"),
    _Recorder("gamutRF", r"(?<!\d)(?P<unix>\d{10})_(?P<center>\d+)hz(?:_|.*\D)(?P<rate>\d+)sps\."),
    *(
        _Recorder("LTE-Cell-Scanner", rf"{_START}f(?P<center>{_NUMBER})_s(?P<rate>{_NUMBER})_{rest}", format, "m")
        for rest, format in ((".*hackrf", "cs8"), (".*rtlsdr", "cu8"), (rf"bw{_NUMBER}_{_NUMBER}s", None))
    ),
    _Recorder("srsRAN", rf"(?:_f(?P<center>{_NUMBER}e[69]))?_s(?P<rate>{_NUMBER}e6){_END}.*\.dat$", "cf32"),
    _Recorder("rtl_433", rf"{_START}(?P<center>{_NUMBER}m)_(?P<rate>{_NUMBER}k){_END}"),
    _Recorder("UHD", r"^usrp_samples\.dat$", "cs16"),
)
# 61_44Msps may be 61.44 or the 61st file at 44, so a number after a short one is not believed.
_MEASURE = re.compile(
    rf"(?P<unsure>{_START}\d{{1,3}}[_,p])?(?<![\d.])(?P<value>{_NUMBER}(?:e\d)?_?[kmg]?)(?P<unit>sps|hz|(?<=[mg])){_END}"
)
_FORMAT = re.compile(rf"{_START}(?:[cf][cf](?:32|64)|(?:cs|sc|ci)(?:8|16)|cu8|sc16q11){_END}")


def learn_from_name(path: PurePath, file_metadata: FileMetadata) -> None:
    """Take the settings that recorders write into a file's name."""
    name, suffix = folded(path.name), folded(path.suffix)
    for recorder in _RECORDERS:
        if match := re.search(recorder.pattern, name, re.ASCII):
            _learn_from_recorder(recorder, match.groupdict(), file_metadata)
            break
    else:
        _learn_from_units(name, file_metadata)
    if suffix in FORMAT_BY_SUFFIX:
        file_metadata.learn(f"its suffix {path.suffix}", format=FORMAT_BY_SUFFIX[suffix])
    elif len(formats := {FORMAT_BY_SUFFIX.get(f".{word}") for word in _FORMAT.findall(name)}) == 1:
        file_metadata.learn("its name", format=formats.pop())
    if "sc16q11" in name:
        file_metadata.full_scale = _BLADERF_FULL_SCALE


def _learn_from_recorder(recorder: _Recorder, found: dict[str, str | None], file_metadata: FileMetadata) -> None:
    rate_hz, center_hz = (
        parse_hz(text[:40].replace("_", ".") + recorder.unit) if (text := found.get(key)) else None
        for key in ("rate", "center")
    )
    start_time = from_unix(int(unix)) if (unix := found.get("unix")) else None
    if digits := re.sub(r"\D", "", found.get("utc") or ""):
        with suppress(ValueError):
            start_time = datetime.fromisoformat(f"{digits[:8]}T{digits[8:14]}.{digits[14:]}0").replace(tzinfo=UTC)
    file_metadata.learn(
        f"its name ({recorder.name})",
        sample_rate_hz=rate_hz or None,
        center_hz=center_hz if center_hz and is_radio_frequency(center_hz) else None,
        start_time=start_time,
        format=recorder.format,
    )
    if found.get("local"):
        file_metadata.notes.append("the time in its name has no zone, so it is not used")
    if found.get("audio") and not file_metadata.given.as_is:
        file_metadata.refusal = (
            "its name marks it as demodulated audio; record IQ (baseband), or add --as-is if it is IQ"
        )


def _learn_from_units(name: str, file_metadata: FileMetadata) -> None:
    """One number of samples a second is the rate. Beside it, one that no rate or bandwidth reaches is the centre."""
    found = [(one, parse_hz(one["value"].replace("_", "")[-40:])) for one in _MEASURE.finditer(name)]
    rates = [None if one["unsure"] else hz for one, hz in found if one["unit"] == "sps"]
    centers = [None if one["unsure"] else hz for one, hz in found if one["unit"] != "sps" and hz > HIGHEST_RATE_HZ]
    if len(rates) == 1 and rates[0]:
        center_hz = centers[0] if len(centers) == 1 and is_radio_frequency(centers[0] or 0) else None
        file_metadata.learn("its name", sample_rate_hz=rates[0], center_hz=center_hz)
