"""How I and Q are stored, and their conversion to the two forms that the kernels take."""

import re
from typing import Any

import numpy as np

from skysift.core.arrays import Array, Interleaved
from skysift.core.errors import SkysiftError

FORMATS: dict[str, np.dtype[Any]] = {
    "cf32": np.dtype("<f4"),
    "cf64": np.dtype("<f8"),
    "cs16": np.dtype("<i2"),
    "cs8": np.dtype("i1"),
    "cu8": np.dtype("u1"),
}
"""The common ones."""
_NAME = re.compile(r"(?:c(?P<kind>[fsiu])|(?P<uhd>[fs])c)(?P<bits>8|16|32|64)(?:_le|(?P<big>_be))?")


def stored_type(name: str) -> np.dtype[Any]:
    """Read a name such as `cs16`, or the same as UHD and SigMF write it: `sc16`, `ci16_le`."""
    match = _NAME.fullmatch(name.strip().lower())
    if not match or (code := f"{match['kind'] or match['uhd']}{int(match['bits']) // 8}".replace("s", "i")) == "f1":
        raise SkysiftError(f"{name!r} is not a sample format; use one of {', '.join(FORMATS)}")
    return np.dtype((">" if match["big"] else "<") + code)


def format_name(stored: np.dtype[Any]) -> str:
    """Give the name that `--format` has for a sample type."""
    return f"c{stored.kind.replace('i', 's')}{8 * stored.itemsize}{'_be' if stored.str[0] == '>' else ''}"


def working_type(stored: np.dtype[Any]) -> np.dtype[Any]:
    """Give the type in which samples are processed: int16 or float32."""
    return np.dtype(np.int16 if stored.kind in "iu" and stored.itemsize <= 2 else np.float32)


def convert(values: Array, out: Interleaved) -> None:
    """Copy stored values into `out`, centring unsigned ones."""
    if values.dtype.kind == "u":
        middle = 1 << (8 * values.dtype.itemsize - 1)
        np.subtract(values, middle, out=out, dtype=np.result_type(values, np.int8), casting="unsafe")
    else:
        with np.errstate(all="ignore"):  # what overflows is counted with the other non-finite samples
            np.copyto(out, values, casting="unsafe")
