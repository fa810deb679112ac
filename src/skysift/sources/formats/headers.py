"""Bare samples after a short header of fixed size."""

import struct
import zlib

from skysift.core.errors import SkysiftError
from skysift.core.times import from_unix
from skysift.sources.file import File
from skysift.sources.metadata import FileMetadata

_SDRIQ = struct.Struct("<IQQI4xI")
_LTE_SCANNER = struct.Struct("<8xQ8xQ8xQ8xQ64x")  # each value follows a magic number
LTE_SCANNER_MAGIC = struct.pack("<d", 73492.215)


def is_sdriq(file: File) -> bool:
    """Whether a file opens with SDRangel's header and its checksum."""
    header = file.head[: _SDRIQ.size]
    return len(header) == _SDRIQ.size and zlib.crc32(header[:-4]) == _SDRIQ.unpack(header)[-1]


def read_sdriq(file: File, file_metadata: FileMetadata) -> None:
    """Read the header of SDRangel's `.sdriq` format."""
    file_metadata.layers.append("SDRangel")
    if is_sdriq(file):
        rate_hz, center_hz, start, bits, _ = _SDRIQ.unpack_from(file.head)
        file_metadata.learn(
            "its header",
            sample_rate_hz=float(rate_hz) or None,
            center_hz=float(center_hz) or None,
            start_time=from_unix(start),  # seconds in early versions, and milliseconds since
            format={16: "cs16", 24: "cs32"}.get(bits),
        )
        file_metadata.full_scale = 2.0**23 if bits == 24 else None
    elif not (file_metadata.given.sample_rate_hz and file_metadata.given.format):
        raise SkysiftError("its header fails its checksum; give --rate, and --format cs16, or cs32 for 24 bits")
    file_metadata.hold(file.part(_SDRIQ.size))


def read_lte_scanner(file: File, file_metadata: FileMetadata) -> None:
    """The program saves unsigned bytes, whatever its radio."""
    file_metadata.layers.append("LTE-Cell-Scanner")
    asked_hz, tuned_hz, asked_rate_hz, rate_hz = _LTE_SCANNER.unpack_from(file.head.ljust(_LTE_SCANNER.size, b"\0"))
    file_metadata.learn(
        "its header",
        sample_rate_hz=float(rate_hz or asked_rate_hz) or None,
        center_hz=float(tuned_hz or asked_hz) or None,
        format="cu8",
    )
    file_metadata.hold(file.part(_LTE_SCANNER.size))
