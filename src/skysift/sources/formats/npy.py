"""NumPy's .npy and .npz. Only the header is left to NumPy, so a pickle is never loaded."""

import math
import tokenize
import warnings
from collections.abc import Iterator
from itertools import islice

import numpy as np

from skysift.core.arrays import Array
from skysift.core.errors import SkysiftError
from skysift.sources.archives import members
from skysift.sources.file import File
from skysift.sources.formats.variables import MOST_VARIABLES, Variable, flat_lane, read_variables, squeezed
from skysift.sources.metadata import FileMetadata

MAGIC = b"\x93NUMPY"


def _variable(file: File, name: str) -> Variable | None:
    """None for what is not numbers."""
    with file.part(0, 1 << 16).stream() as stream, warnings.catch_warnings(action="ignore"):
        try:
            is_first_version = np.lib.format.read_magic(stream) == (1, 0)
            read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
            shape, is_fortran, item = read(stream)
        except (ValueError, TypeError, SyntaxError, IndexError, MemoryError, RecursionError, tokenize.TokenError):
            raise SkysiftError("its NumPy header is cut off or damaged; save it again") from None
        start = stream.tell()
    parts = [item[field] for field in item.names or ()] or [item]
    stored = np.empty(0, item).real.dtype if item.kind == "c" else parts[0]
    is_complex = item.kind == "c" or len(parts) == 2
    is_numbers = stored.kind in "iuf" and stored.itemsize <= 8 and item.itemsize == stored.itemsize * (1 + is_complex)
    if not is_numbers or len(set(parts)) > 1 or min(shape, default=0) < 0:
        return None
    shape = squeezed(shape[::-1] if is_fortran else shape)

    def lane(index: int) -> Iterator[Array]:
        for block in flat_lane(file.part(start, math.prod(shape) * item.itemsize), item, shape, index):
            yield np.ascontiguousarray(block).view(stored).reshape(-1, 2) if is_complex else block

    return Variable(name, shape, stored, is_complex, lane)


def read_npy(file: File, file_metadata: FileMetadata) -> None:
    """Find the samples in a NumPy file of one array."""
    file_metadata.layers.append("NumPy")
    if not (variable := _variable(file, "")):
        raise SkysiftError("it holds no numbers but text or pickled objects, which are never loaded; save an array")
    file_metadata.given = file_metadata.given._replace(variable=None)
    read_variables(file, [variable], file_metadata)


def read_npz(file: File, file_metadata: FileMetadata) -> None:
    """Find the samples and settings in a NumPy archive."""
    file_metadata.layers.append("NumPy")
    found = islice(members(file).items(), MOST_VARIABLES)
    read_variables(
        file, [one for name, npy in found if (one := _variable(npy, name.removesuffix(".npy")))], file_metadata
    )
