"""The public data sets' file names, and the settings that their authors give for them."""

import re
from pathlib import PurePath

from skysift.sources.formats import dronerf
from skysift.sources.metadata import FileMetadata
from skysift.sources.recording import SegmentStart

RFUAV_NAME = re.compile(r"(?P<pack>pack\d+)_[\d.]+-[\d.]+s\.iq", re.IGNORECASE)
DRONERFA_NAME = re.compile(r"T(?P<type>[01]+)(?:_D[01]+)?_S[01]+\.mat", re.IGNORECASE)
DRONEDETECT_PATH = re.compile(
    r"(?P<aircraft>AIR|DIS|INS|MIN|MP1|MP2|PHA)_(?P<mode>ON|HO|FY)/[^/]+\.dat", re.IGNORECASE | re.ASCII
)
_DRONERFA_AT_915_MHZ = (18, 20)  # FrSky X20 and Taranis Plus
_DRONERFA_RUN_SAMPLES = 10_000_000  # the stream breaks this often


def with_folder(path: PurePath) -> str:
    """Write a file's name after that of its folder."""
    return f"{path.parent.name}/{path.name}"


def learn_from_data_set(path: PurePath, file_metadata: FileMetadata) -> None:
    """Take the rate and format of a public data set that a file's name shows."""
    if dronerf.FILE_NAME.fullmatch(path.name):
        file_metadata.learn("its name (DroneRF)", sample_rate_hz=dronerf.RATE_HZ)
    elif RFUAV_NAME.fullmatch(path.name):
        file_metadata.learn("its name (RFUAV)", sample_rate_hz=100e6, format="cf32")
    elif DRONEDETECT_PATH.fullmatch(with_folder(path)):
        file_metadata.learn("its folder (DroneDetect)", sample_rate_hz=60e6, center_hz=2437.5e6, format="cf32")
    elif match := DRONERFA_NAME.fullmatch(path.name):
        low_hz, high_hz = (915e6, 2440e6) if int(match["type"], 2) in _DRONERFA_AT_915_MHZ else (2440e6, 5800e6)
        is_high = file_metadata.given.channel or (file_metadata.given.variable or "").upper().startswith("RF1")
        file_metadata.learn("its name (DroneRFa)", sample_rate_hz=100e6, center_hz=high_hz if is_high else low_hz)


def mark_breaks(path: PurePath, file_metadata: FileMetadata) -> None:
    """Mark where a DroneRFa file's runs of unbroken samples begin."""
    if DRONERFA_NAME.fullmatch(path.name) and file_metadata.sample_count:
        file_metadata.segments = tuple(map(SegmentStart, range(0, file_metadata.sample_count, _DRONERFA_RUN_SAMPLES)))
