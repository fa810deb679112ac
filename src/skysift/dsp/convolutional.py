"""Convolutional codes of rate 1/2. A soft bit is positive for 0, and zero if it was never sent."""

from collections.abc import Sequence

import numpy as np

from skysift.core.arrays import Floats
from skysift.dsp.bits import Bits, number_bits
from skysift.dsp.jit import kernel


def _taps(generators: Sequence[int]) -> Bits:
    """By delay. A generator's highest bit is the newest input."""
    return np.stack([number_bits(generator, generator.bit_length())[::-1] for generator in generators])


def encode(bits: Bits, generators: Sequence[int]) -> Bits:
    """Apply a convolutional code, which gives one bit for each generator and input bit."""
    return np.column_stack([np.convolve(bits, taps)[: len(bits)] & 1 for taps in _taps(generators)]).ravel()


def trellis(generators: Sequence[int]) -> Floats:
    """The sign of each output for an input of 0, in the lower half of the states.

    The rest follow by symmetry, since both generators of a useful code take the newest and the oldest bit.
    """
    inner = _taps(generators)[:, 1:-1]
    states = np.stack([number_bits(state, inner.shape[1]) for state in range(1 << inner.shape[1])])
    return 1 - 2 * (inner @ states.T & 1).astype(np.float32)


@kernel
def viterbi(soft: Floats, signs: Floats) -> Bits:
    """The likeliest input to an encoder that started at rest. `signs` is its `trellis`."""
    steps, half = len(soft) // 2, signs.shape[1]
    scores = np.empty(2 * half, np.float32)
    evens, odds = np.empty(half, np.float32), np.empty(half, np.float32)
    from_upper = np.empty((steps, 2, half), np.uint8)
    for state in range(2 * half):
        scores[state] = -1e30 if state else 0
    for step in range(steps):
        first, second, level = soft[2 * step], soft[2 * step + 1], scores[0]
        for j in range(np.uint64(half)):
            branch = signs[0, j] * first + signs[1, j] * second
            lower, upper = scores[j] - level, scores[j + np.uint64(half)] - level
            evens[j], odds[j] = max(lower + branch, upper - branch), max(lower - branch, upper + branch)
            from_upper[step, 0, j] = upper - branch > lower + branch
            from_upper[step, 1, j] = upper + branch > lower - branch
        for j in range(half):
            scores[2 * j], scores[2 * j + 1] = evens[j], odds[j]
    bits, best = np.empty(steps, np.uint8), 0
    for state in range(2 * half):
        if scores[state] > scores[best]:
            best = state
    for step in range(steps - 1, -1, -1):
        bits[step] = best & 1
        best = (best >> 1) + half * from_upper[step, best & 1, best >> 1]
    return bits
