"""Small files of settings that lie beside the samples: PortaPack's text, and Signal Hound's XML, which RFUAV uses."""

import re
from pathlib import PurePath
from xml.etree import ElementTree

from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.units import parse_hz
from skysift.sources.data_sets import RFUAV_NAME
from skysift.sources.file import File
from skysift.sources.metadata import FileMetadata

LARGEST_BYTES = 1 << 20
_SETTING = re.compile(r"^[ \t]*(sample_rate|center_frequency)[ \t]*[=:]([^#;\n]*)", re.IGNORECASE | re.MULTILINE)
_XML_FORMATS = {"complex float": "cf32", "complex short": "cs16"}


def sidecar_names(path: PurePath) -> list[str]:
    """List the names that a recording's text and XML sidecars may have."""
    pack = RFUAV_NAME.fullmatch(path.name)
    return [f"{path.stem}.txt", f"{pack['pack'] if pack else path.stem}.xml"]


def as_text(content: bytes) -> str:
    """Only ASCII is ever needed of it, and that is the same in UTF-16 but for the zeros."""
    return content.replace(b"\0", b"").decode("ascii", "ignore")


def learn_from_sidecars(file: File, file_metadata: FileMetadata) -> None:
    """Take a recording's settings from the sidecars beside it."""
    for name, learn in zip(sidecar_names(file.name), (_learn_from_text, _learn_from_xml), strict=True):
        if (sidecar := file.beside(name)) and (sidecar.size_bytes or 0) <= LARGEST_BYTES:
            with blamed_on(sidecar.name.name):
                learn(sidecar.name.name, as_text(sidecar.whole(LARGEST_BYTES)), file_metadata)


def _hz(texts: list[str], given_hz: float | None) -> float | None:
    """A value that a flag replaces need not be sound."""
    if given_hz is not None:
        return None
    if len(values := {parse_hz(text.strip(" \t\"'")) for text in texts if text.strip()}) > 1:
        raise SkysiftError("it gives one setting twice, with two values; remove the wrong one")
    return max(values, default=0) or None


def _learn_from_text(origin: str, text: str, file_metadata: FileMetadata) -> None:
    settings, given = _SETTING.findall(text.replace("\r", "\n")), file_metadata.given
    rates, centers = ([value for key, value in settings if key[0] in letters] for letters in ("sS", "cC"))
    file_metadata.learn(
        origin, sample_rate_hz=_hz(rates, given.sample_rate_hz), center_hz=_hz(centers, given.center_hz)
    )


def _learn_from_xml(origin: str, text: str, file_metadata: FileMetadata) -> None:
    if "SignalHoundIQFile" not in text:
        return
    try:
        root = ElementTree.fromstring(text.strip())
    except ElementTree.ParseError as error:
        raise SkysiftError(f"it is not valid XML ({error}); mend or remove it") from None
    rates, centers, types = (
        [one.text or "" for one in root.iterfind(f".//{{*}}{tag}")]
        for tag in ("SampleRate", "CenterFrequency", "DataType")
    )
    file_metadata.learn(
        origin,
        sample_rate_hz=_hz(rates, file_metadata.given.sample_rate_hz),
        center_hz=_hz(centers, file_metadata.given.center_hz),
        format=_XML_FORMATS.get(" ".join(" ".join(types).lower().split())),
    )
