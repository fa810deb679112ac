"""Sums over a rectangle of a spectrogram's levels, in explicit vectors. A compiler leaves short rows to scalar code."""

from typing import Any

import numba
from numba.core import cgutils
from numba.extending import intrinsic

from skysift.core.arrays import Floats
from skysift.dsp.jit import lean_kernel
from skysift.dsp.vectors import LANES, VectorBuilder

_WIDTH = (0,) * LANES
_THREE_SUMS = numba.types.UniTuple(numba.float32, 3)


def _emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Go through whole vectors, and mask the lanes outside the rectangle. A row is a whole number of vectors long."""
    v = VectorBuilder(context, builder, signature, values)
    first_row, row_count, bins, first_bin, width = v.arguments
    index, zeros = bins.type, v.floats([0] * v.lanes)
    sums = [cgutils.alloca_once_value(builder, zeros) for _ in range(3)]
    start = builder.and_(first_bin, index(-v.lanes))
    with cgutils.for_range_slice(builder, start, builder.add(first_bin, width), index(v.lanes)) as (at, _):
        places = builder.add(v.spread(builder.sub(at, first_bin)), v.ints(list(range(v.lanes))))
        is_inside = builder.icmp_unsigned("<", places, v.spread(width))
        column = v.offset(first_row, builder.and_(at, builder.sub(bins, index(1))))
        with cgutils.for_range(builder, row_count) as loop:
            cells = builder.select(is_inside, v.load(v.offset(column, builder.mul(loop.index, bins))), zeros)
            is_free = builder.fcmp_ordered(">", cells, zeros)
            terms = (
                builder.select(is_free, cells, zeros),
                builder.uitofp(is_free, v.floats),
                builder.select(is_free, cells, builder.fneg(cells)),
            )
            for total, term in zip(sums, terms, strict=True):
                builder.store(v.add(builder.load(total), term), total)
    return context.make_tuple(builder, _THREE_SUMS, [v.total(builder.load(one)) for one in sums])


_sums = intrinsic(lambda _, lanes, a, b, c, d, e: (_THREE_SUMS(lanes, a, b, c, d, e), _emit))


@lean_kernel
def cell_sums(level: Floats, row: int, row_end: int, first_bin: int, width: int) -> tuple[float, int, float]:
    """Give the sum and number of a rectangle's unclaimed cells, and the sum of all. Its bins wrap round."""
    free, count, everything = _sums(_WIDTH, level[row:], row_end - row, level.shape[1], first_bin, width)
    return float(free), int(count), float(everything)
