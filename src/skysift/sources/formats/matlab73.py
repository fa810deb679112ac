"""MAT v7.3 files, which are HDF5."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from skysift.core.arrays import Array
from skysift.core.errors import SkysiftError
from skysift.sources.archives import check_growth
from skysift.sources.file import File
from skysift.sources.formats.variables import BLOCK_VALUES, MOST_VARIABLES, Variable, read_variables, squeezed
from skysift.sources.metadata import FileMetadata

MAGIC = b"\x89HDF\r\n\x1a\n"
_LARGEST_CHUNK_BYTES = 256 << 20
_BLOCKS_AT_ONCE = 8


@contextmanager
def _opened(path: Path, cache_bytes: int | None = None) -> Iterator[Any]:
    import h5py  # slow to load

    try:
        with h5py.File(path, locking=False, rdcc_nbytes=cache_bytes) as content:
            yield content
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError):
        raise SkysiftError("it is a MAT v7.3 file that is cut off or damaged; copy or download it again") from None


def _lane(path: Path, name: str, stored: np.dtype[Any], chunk_bytes: int, index: int) -> Iterator[Array]:
    if chunk_bytes > _LARGEST_CHUNK_BYTES:
        raise SkysiftError(f"it is stored in chunks of over {_LARGEST_CHUNK_BYTES >> 20} MB; save it in smaller ones")
    with _opened(path, 2 * chunk_bytes) as content:
        array = content[name]
        check_growth(path.stat().st_size, array.nbytes)
        shape, step = array.shape, _BLOCKS_AT_ONCE * BLOCK_VALUES
        along = int(np.argmax(shape)) if shape else None
        for first in range(0, max(shape, default=1), step):
            where = [slice(first, first + step) if axis == along else index % size for axis, size in enumerate(shape)]
            values = np.atleast_1d(array[tuple(where)])
            if values.dtype.names or values.dtype.kind == "c":
                values = values.view(stored).reshape(-1, 2)
            yield from (values[at : at + BLOCK_VALUES] for at in range(0, len(values), BLOCK_VALUES))


def _variable(path: Path, name: str, array: Any) -> Variable | None:
    # One that points to other files could read any of them.
    if not hasattr(array, "dtype") or getattr(array, "shape", None) is None or array.external or array.is_virtual:
        return None
    item, attributes = array.dtype, array.attrs
    is_complex = item.kind == "c" or item.names in (("real", "imag"), ("re", "im"), ("i", "q"), ("I", "Q"))
    stored = item[0] if item.names else np.empty(0, item).real.dtype
    if stored.kind not in "iuf" or stored.itemsize > 8 or item.itemsize != stored.itemsize * (1 + is_complex):
        return None
    if any(f"MATLAB_{mark}" in attributes for mark in ("empty", "int_decode", "object_decode")):
        return None
    lane = partial(_lane, path, name, stored, math.prod(array.chunks or (0,)) * item.itemsize)
    return Variable(name.replace("/", "."), squeezed(array.shape), stored, is_complex, lane)


def read_matlab73(file: File, file_metadata: FileMetadata) -> None:
    """What cells and objects hold, such as a Simulink time series, is found too, under the name `#refs#`."""
    file_metadata.layers.append("MAT v7.3" if file.head.startswith(b"MATLAB") else "HDF5")
    if not file.place:
        raise SkysiftError("a MAT v7.3 file cannot be read while it is packed; unpack it")
    path, found = file.place[0], list[Variable | None]()

    def visit(name: str | bytes, array: Any) -> bool | None:
        found.append(_variable(path, name, array) if isinstance(name, str) else None)
        return len(found) >= MOST_VARIABLES or None

    with _opened(path) as content:
        content.visititems(visit)
    read_variables(file, list(filter(None, found)), file_metadata)
