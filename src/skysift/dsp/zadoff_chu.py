"""Zadoff-Chu sequences laid across the subcarriers of an OFDM symbol."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy.fft

from skysift.core.arrays import Complex, Doubles
from skysift.dsp.fft import fft_in_place
from skysift.dsp.jit import kernel

_PATHS = 6  # delays that a channel's energy is expected to fall in
_PROPOSAL_NATS = 2.2  # times the largest value that noise gives on average
_LEAST_COHERENCE = 0.18  # a reference has this at -6 dB
_CONFIRMATION_NATS = 12.0


@dataclass(frozen=True)
class Reference:
    """A symbol whose subcarriers turn like a Zadoff-Chu sequence."""

    symbol: int
    slope: float
    """Root over length, whatever the length."""
    coherent_subcarriers: float
    """How many subcarriers follow the slope; noise lowers it."""
    roots: dict[int, int]
    """By length, for those of the lengths tried that fit exactly."""


@lru_cache(maxsize=16)
def _phasors(length: int) -> Complex:
    phasors: Complex = np.exp(-2j * np.pi / length * np.arange(length)).astype(np.complex64)
    return phasors


@kernel
def _sequences(phasors: Complex, first_root: int, root_count: int, count: int) -> Complex:
    length, sequences = len(phasors), np.empty((root_count, count), np.complex64)
    for row in range(root_count):
        root, step, at = (first_root + row) % length, 0, 0
        for n in range(count):
            sequences[row, n] = phasors[at]
            step += root - length * (step + root >= length)
            at += step - length * (at + step >= length)
    return sequences


def zadoff_chu(root: int, length: int, count: int | None = None) -> Complex:
    """exp(-j pi root n (n + 1) / length), carried on round to `count` values."""
    sequence: Complex = _sequences(_phasors(length), root, 1, count or length)[0]
    return sequence


@kernel
def limited(subcarriers: Complex) -> Complex:
    """At unit power in each row, with any tone cut down to the size of a strong carrier."""
    count = subcarriers.shape[1]
    result, sizes = np.empty(subcarriers.shape, np.complex64), np.empty(count, np.float32)
    for index in range(len(subcarriers)):
        row, out, limit, power = subcarriers[index], result[index], np.float32(1e-20), np.float32(1e-20)
        for k in range(count):
            sizes[k] = math.sqrt(row[k].real ** 2 + row[k].imag ** 2)
            limit += sizes[k] * np.float32(2 / count)
        for k in range(count):
            power += min(sizes[k] / limit, np.float32(1)) ** 2
        gain = np.float32(math.sqrt(count / power))
        for k in range(count):
            scale = gain / max(sizes[k], limit)
            out[k] = complex(row[k].real * scale, row[k].imag * scale)
    return result


@kernel
def unit_steps(subcarriers: Complex, size: int) -> Complex:
    """Each carrier's turn from the one before, in rows padded to `size`.

    All weigh alike, or a loud, narrow chirp such as LoRa's would speak for the whole channel.
    """
    steps = np.zeros((len(subcarriers), size), np.complex64)
    for index in range(len(subcarriers)):
        row, out = subcarriers[index], steps[index]
        for k in range(np.uint64(len(row) - 1)):
            step = row[k + np.uint64(1)] * row[k].conjugate()
            scale = np.float32(1) / np.float32(math.sqrt(step.real**2 + step.imag**2 + np.float32(1e-30)))
            out[k] = complex(step.real * scale, step.imag * scale)
    return steps


@kernel
def _strongest_tones(steps: Complex) -> Doubles:
    """Each row's highest peak, and its frequency in cycles a carrier."""
    fft_in_place(steps)
    tones = np.zeros((len(steps), 2))
    for index, row in enumerate(steps):
        best, best_at = np.float32(0), 0
        for k in range(len(row)):
            power = row[k].real ** 2 + row[k].imag ** 2
            if power > best:
                best, best_at = power, k
        tones[index, 0], tones[index, 1] = math.sqrt(best), best_at / len(row)
    return tones


@kernel
def _share_of_strongest(response: Complex) -> float:
    strongest, total = np.zeros(_PATHS, np.float32), np.float32(1e-20)  # in rising order
    for value in response:
        power = value.real**2 + value.imag**2
        total += power
        place = 0
        while place < _PATHS and power > strongest[place]:
            strongest[max(place - 1, 0)] = strongest[place]
            strongest[place] = power
            place += 1
    return float(strongest.sum() / total)


@kernel
def coherent_share(subcarriers: Complex, sequences: Complex) -> tuple[int, float]:
    """Which sequence packs most of the subcarriers' power into a few delays, and that share of it."""
    delays = np.empty_like(sequences)
    for row in range(len(sequences)):
        for k in range(len(subcarriers)):
            delays[row, k] = subcarriers[k] * sequences[row, k].conjugate()
    fft_in_place(delays)
    best, best_share = 0, 0.0
    for row in range(len(delays)):
        share = _share_of_strongest(delays[row])
        if share > best_share:
            best, best_share = row, share
    # Where the power sits on part of the subcarriers, fewer of them are independent.
    total, squares = 0.0, 1e-20
    for value in subcarriers:
        power = value.real**2 + value.imag**2
        total, squares = total + power, squares + power**2
    count = min(len(subcarriers), max(2 * _PATHS, int(2 * total**2 / squares)))
    by_chance = (_PATHS * math.log(count / _PATHS) + _PATHS + _CONFIRMATION_NATS) / count
    return best, best_share if best_share > by_chance else 0.0


def _root(subcarriers: Complex, slope: float, length: int, coherence: float) -> int | None:
    """The root near the slope that fits exactly, if one does."""
    count = scipy.fft.prev_fast_len(len(subcarriers))
    nearest, reach = round(slope * length), math.ceil(0.3 * length / count)
    best, share = coherent_share(
        subcarriers[:count], _sequences(_phasors(length), nearest - reach, 2 * reach + 1, count)
    )
    root = (nearest - reach + best) % length
    # A small root on few subcarriers lasts only a moment, and so fits a click, such as another burst's edge.
    lasts = min(root, length - root) * count / length
    return root if lasts > 0.4 and share > 0.45 * coherence else None


def find_references(subcarriers: Complex, lengths: Sequence[int]) -> list[Reference]:
    """The Zadoff-Chu symbols among rows of `limited` subcarriers, which may be any part of the sequence.

    The products of neighbouring subcarriers are a tone at -root / length, whatever the timing and channel.
    That proposes a root. Only the right length then gives a sharp impulse response.
    """
    count = subcarriers.shape[1]
    tones = _strongest_tones(unit_steps(subcarriers, scipy.fft.next_fast_len(3 * count))).tolist()
    # Data with some pattern in it also makes a tone, but a weaker one than the references beside it.
    highest = max((peak for peak, _ in tones), default=0)
    least = max(math.sqrt(_PROPOSAL_NATS * math.log(count) * (count - 1)), 0.4 * highest, _LEAST_COHERENCE * count)
    references = []
    for symbol, (peak, cycles) in enumerate(tones):
        if peak > least:
            slope = -cycles % 1
            roots = {one: root for one in lengths if (root := _root(subcarriers[symbol], slope, one, peak / count))}
            if roots or min(slope, 1 - slope) * count > 1:
                references.append(Reference(symbol, slope, peak, roots))
    return references
