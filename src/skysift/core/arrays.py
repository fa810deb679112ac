"""Names for the array types, and arrays that suit vector code."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Complex: TypeAlias = NDArray[np.complex64]
Floats: TypeAlias = NDArray[np.floating[Any]]
"""float32, wherever a kernel takes it."""
Doubles: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]

Interleaved: TypeAlias = NDArray[Any]
"""I, Q, I, Q, ... as int16 or float32: the two forms that the kernels are compiled for."""

_CACHE_LINE_BYTES = 64


def aligned_empty(shape: tuple[int, ...], kind: DTypeLike) -> Array:
    """Make an array that starts on a cache line, so that no vector in it straddles two."""
    size_bytes = math.prod(shape) * np.dtype(kind).itemsize
    room = np.empty(size_bytes + _CACHE_LINE_BYTES, np.uint8)
    first = -room.ctypes.data % _CACHE_LINE_BYTES
    return room[first : first + size_bytes].view(kind).reshape(shape)
