"""Samples that are already in memory: one array, or a stream of them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np

from skysift.core.arrays import Array, Interleaved
from skysift.core.errors import SkysiftError
from skysift.sources.recording import ReadInto, Recording, SegmentStart
from skysift.sources.sample_types import convert


def _as_pairs(block: Array) -> Array:
    """A view with I and Q in two columns."""
    block = np.asarray(block)
    if block.dtype.kind == "c" and block.ndim == 1:
        return block[:, None].view(block.real.dtype)
    if block.dtype.kind in "iuf" and block.ndim == 2 and block.shape[1] == 2:
        return block
    raise SkysiftError(
        f"an array of {block.dtype} with shape {block.shape} is not IQ; "
        "pass a complex vector, or I and Q in two columns"
    )


def open_blocks(
    blocks: Callable[[], Iterable[Array]],
    stored: np.dtype[Any],
    rate_hz: float,
    center_hz: float | None,
    sample_count: int | None,
) -> Recording:
    """A recording of whatever `blocks` yields each time that it is called."""

    @contextmanager
    def open_reader() -> Iterator[ReadInto]:
        waiting, unread = map(_as_pairs, blocks()), np.empty((0, 2))

        def read_into(out: Interleaved) -> int:
            nonlocal unread
            pairs, done = out.reshape(-1, 2), 0
            while done < len(pairs):
                if not len(unread):
                    if (block := next(waiting, None)) is None:
                        break
                    if block.dtype != stored:
                        raise SkysiftError(f"a block of {block.dtype} follows {stored}; keep to one type")
                    unread = block
                count = min(len(unread), len(pairs) - done)
                convert(unread[:count], pairs[done : done + count])
                unread, done = unread[count:], done + count
            return done

        yield read_into

    return Recording(rate_hz, stored, sample_count, open_reader, (SegmentStart(0, center_hz),))


def open_arrays(samples: Array | Iterable[Array], rate_hz: float, center_hz: float | None) -> Recording:
    """Make a recording of one array of samples, or of a series of them."""
    if isinstance(samples, np.ndarray):
        return open_blocks(lambda: [samples], _as_pairs(samples).dtype, rate_hz, center_hz, len(samples))
    rest = iter(samples)
    if (first := next(rest, None)) is None:
        raise SkysiftError("it holds no samples")
    return open_blocks(lambda: chain([first], rest), _as_pairs(first).dtype, rate_hz, center_hz, None)
