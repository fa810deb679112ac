"""Explicit vector arithmetic for kernels, at the processor's own width.

These functions run once, while a kernel is compiled, and emit straight-line LLVM.
"""

import cmath
import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numba
from llvmlite import ir
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

Vector: TypeAlias = Any
ComplexVector: TypeAlias = tuple[Vector, Vector]

_FEATURES = (get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES).split(",")
LANES = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4
"""The floats in one register. Wider vectors would spill, and narrower ones waste the register."""
_FAST = {"flags": ("fast",)}
_INT = ir.IntType(32)


class VectorBuilder:
    """Emits code for one intrinsic, whose first argument is a tuple as long as its vectors are wide."""

    emits_code = True
    """So a kernel is compiled afresh when this file changes."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> None:
        self.builder, self.lanes = builder, signature.args[0].count
        self.floats, self.ints = ir.VectorType(ir.FloatType(), self.lanes), ir.VectorType(_INT, self.lanes)
        self.arguments = [
            context.make_array(kind)(context, builder, value).data if isinstance(kind, numba.types.Array) else value
            for kind, value in zip(signature.args[1:], arguments[1:], strict=True)
        ]
        """The others, with each array as a pointer to its first value."""

    def offset(self, pointer: Any, index: Any, times: int = 1) -> Any:
        """Move a pointer on by `index` times so many values."""
        index = ir.IntType(64)(index) if isinstance(index, int) else index
        return self.builder.gep(pointer, [self.builder.mul(index, index.type(times))])

    def load(self, pointer: Any, kind: Any = None) -> Vector:
        return self.builder.load(self.builder.bitcast(pointer, (kind or self.floats).as_pointer()), align=1)

    def store(self, vector: Vector, pointer: Any) -> None:
        self.builder.store(vector, self.builder.bitcast(pointer, vector.type.as_pointer()), align=1)

    def load_complex(self, pointer: Any) -> ComplexVector:
        return self.load(pointer), self.load(self.offset(pointer, self.lanes))

    def store_complex(self, value: ComplexVector, pointer: Any) -> None:
        self.store(value[0], pointer)
        self.store(value[1], self.offset(pointer, self.lanes))

    def store_interleaved(self, value: ComplexVector, pointer: Any) -> None:
        """Store each lane's real and imaginary parts side by side, at a pointer to complex numbers."""
        for half in (0, self.lanes // 2):
            lanes = [half + k // 2 + self.lanes * (k % 2) for k in range(self.lanes)]
            self.store(self.shuffle(*value, lanes), self.offset(pointer, half))

    def unzip(self, one: Vector, other: Vector) -> ComplexVector:
        """Part the even lanes of two vectors from the odd ones."""
        return self.shuffle(one, other, range(0, 2 * self.lanes, 2)), self.shuffle(
            one, other, range(1, 2 * self.lanes, 2)
        )

    def broadcast(self, pointer: Any) -> Vector:
        first = self.builder.insert_element(self.floats(None), self.builder.load(pointer), _INT(0))
        return self.shuffle(first, first, [0] * self.lanes)

    def spread(self, integer: Any) -> Vector:
        """Put one integer in every lane."""
        first = self.builder.insert_element(self.ints(None), self.builder.trunc(integer, _INT), _INT(0))
        return self.shuffle(first, first, [0] * self.lanes)

    def shuffle(self, one: Vector, other: Vector, lanes: Sequence[int]) -> Vector:
        return self.builder.shuffle_vector(one, other, self.ints(list(lanes)))

    def add(self, one: Vector, other: Vector) -> Vector:
        return self.builder.fadd(one, other, **_FAST)

    def subtract(self, one: Vector, other: Vector) -> Vector:
        return self.builder.fsub(one, other, **_FAST)

    def multiply(self, one: Vector, other: Vector) -> Vector:
        return self.builder.fmul(one, other, **_FAST)

    def dot(self, ones: Sequence[Vector], others: Sequence[Vector]) -> Vector:
        """Sum the products of the pairs, each lane for itself."""
        return reduce(self.add, map(self.multiply, ones, others))

    def rotate(self, value: ComplexVector, by: ComplexVector) -> ComplexVector:
        (re, im), (cos, sin), times = value, by, self.multiply
        return self.subtract(times(re, cos), times(im, sin)), self.add(times(re, sin), times(im, cos))

    def split_shorts(self, pairs: Vector) -> ComplexVector:
        """Convert each lane's two 16-bit integers, the low one first."""
        builder, half = self.builder, self.ints([16] * self.lanes)
        low, high = builder.ashr(builder.shl(pairs, half), half), builder.ashr(pairs, half)
        return builder.sitofp(low, self.floats), builder.sitofp(high, self.floats)

    def dft(self, values: Sequence[ComplexVector]) -> list[ComplexVector]:
        """Transform across the vectors, each lane for itself."""
        if len(values) == 1:
            return list(values)
        even, odd = self.dft(values[::2]), self.dft(values[1::2])
        odd = [self._turned(one, k / len(values)) for k, one in enumerate(odd)]
        pairs = list(zip(even, odd, strict=True))
        return [(join(a[0], b[0]), join(a[1], b[1])) for join in (self.add, self.subtract) for a, b in pairs]

    def transpose(self, rows: Sequence[Vector]) -> list[Vector]:
        """Transpose a square: first inside each group of four lanes, which every processor does cheaply."""
        rows, lanes = list(rows), range(self.lanes)
        zips = [[k - k % 4 + half + k % 4 // 2 + self.lanes * (k % 2) for k in lanes] for half in (0, 2)]
        for first in [*lanes[::4]] * 2:
            four = rows[first : first + 4]
            rows[first : first + 4] = [self.shuffle(four[n], four[n + 2], one) for n in (0, 1) for one in zips]
        for size in (one for one in (4, 8) if one < self.lanes):
            swaps = [[k + half + (self.lanes - size) * bool(k & size) for k in lanes] for half in (0, size)]
            for n in (one for one in lanes if not one & size):
                rows[n], rows[n + size] = [self.shuffle(rows[n], rows[n + size], one) for one in swaps]
        return rows

    def total(self, vector: Vector) -> Any:
        """Sum a vector's lanes."""
        for half in (one for one in (8, 4, 2, 1) if one < self.lanes):
            vector = self.add(vector, self.shuffle(vector, vector, [k ^ half for k in range(self.lanes)]))
        return self.builder.extract_element(vector, _INT(0))

    def totals(self, rows: Sequence[Vector]) -> Vector:
        """Sum each of as many vectors as there are lanes, into a lane of its own."""
        while len(rows) > 1:
            rows = [self.add(*self.unzip(*pair)) for pair in zip(rows[::2], rows[1::2], strict=True)]
        return rows[0]

    def _turned(self, value: ComplexVector, cycles: float) -> ComplexVector:
        if cycles in (0, 0.25):
            return (value[1], self.builder.fneg(value[0], **_FAST)) if cycles else value
        phasor = cmath.exp(-2j * math.pi * cycles)
        return self.rotate(value, (self.floats([phasor.real] * self.lanes), self.floats([phasor.imag] * self.lanes)))


def vector_step(emit: Callable[..., None], argument_count: int, *constants: Any) -> Any:
    """Make an intrinsic that takes the lanes and `argument_count` more, which `emit` gets after any constants.

    It is always called with six, of which the spare ones are 0.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = VectorBuilder(context, builder, signature, values)
        emit(vectors, *constants, *vectors.arguments[:argument_count])
        return context.get_dummy_value()

    return intrinsic(lambda _, lanes, a, b, c, d, e, f: (numba.void(lanes, a, b, c, d, e, f), generate))
