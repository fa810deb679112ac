"""Bits, held one to a byte, and the shift registers that scramble them."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from skysift.dsp.jit import lean_kernel

Bits: TypeAlias = NDArray[np.uint8]


def bits_of(data: bytes, order: Literal["little", "big"] = "little") -> Bits:
    """Unpack bytes into an array of bits."""
    return np.unpackbits(np.frombuffer(data, np.uint8), bitorder=order)


def bytes_of(bits: Bits, order: Literal["little", "big"] = "little") -> bytes:
    """The whole bytes in `bits`."""
    return np.packbits(bits[: len(bits) // 8 * 8], bitorder=order).tobytes()


def number_bits(value: int, count: int) -> Bits:
    """Lowest first."""
    return bits_of(value.to_bytes(-(-count // 8), "little"))[:count]


@lean_kernel
def number_at(bits: Bits, first: int, count: int) -> int:
    """The `count` bits from `first` on, lowest first."""
    value = 0
    for place in range(count):
        value |= np.int64(bits[first + place]) << place  # type: ignore[assignment]
    return value


def feed_back(past: Sequence[int], delays: Sequence[int], inputs: Bits) -> Bits:
    """Each output is the sum of its input and the outputs `delays` earlier. `past` came before, oldest first."""
    outputs = list(past)
    for bit in inputs.tolist():
        for delay in delays:
            bit ^= outputs[-delay]
        outputs.append(bit)
    return np.array(outputs[len(past) :], np.uint8)


def free_run(past: Sequence[int], delays: Sequence[int], count: int) -> Bits:
    """What a linear feedback shift register gives with no input."""
    return feed_back(past, delays, np.zeros(count, np.uint8))
