"""Finding a frame by its two Zadoff-Chu symbols, from a box that may hold only part of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import scipy.fft

from skysift.core.arrays import Complex
from skysift.core.bursts import Box
from skysift.dsp.cyclic_prefix import find_cyclic_prefix
from skysift.dsp.ofdm import demodulate
from skysift.dsp.zadoff_chu import find_references, limited, zadoff_chu
from skysift.links.dji_frames import SPACING_HZ
from skysift.links.droneid.frame import BANDWIDTH_HZ, FFT_SIZE, PREFIX, RATE_HZ, ROOTS, SUBCARRIERS, SYMBOL
from skysift.measure.iq_buffer import IqBuffer

_CONTEXT = 5 * SYMBOL // 2  # a fade splits a box at the first root, which sweeps through it
_VIEW = FFT_SIZE - 1
_ROOT_NATS = 18.0  # noise passes one of some 25,000 trials in one box of 2,500
_PAIR_NATS = 21.0  # and then one of 2,000 trials in one of 600,000


@dataclass(frozen=True)
class Location:
    """Where a frame lies in time and frequency."""

    second_root_s: float
    """When the second Zadoff-Chu symbol begins, after its prefix."""
    offset_hz: float
    first_root: int
    mirrored: bool


@lru_cache(maxsize=8)
def _pair_spectrum(first_root: int) -> Complex:
    pair = zadoff_chu(first_root, SUBCARRIERS) * zadoff_chu(ROOTS[1], SUBCARRIERS).conj()
    spectrum: Complex = scipy.fft.fft(
        np.roll(np.pad(pair, (0, 2 * FFT_SIZE - SUBCARRIERS)), -(SUBCARRIERS // 2))
    ).conj()
    return spectrum


def _centre(first: Complex, second: Complex, first_root: int) -> int | None:
    """The subcarrier at the frame's centre, if these are its references.

    Either alone cannot tell a shift from a delay. In their product the delay and the channel cancel.
    """
    product = first * second.conj()
    fits = np.abs(scipy.fft.ifft(scipy.fft.fft(product, 2 * FFT_SIZE) * _pair_spectrum(first_root))[:_VIEW]) ** 2
    centre = int(fits.argmax())
    inside = product[max(0, centre - SUBCARRIERS // 2) : centre + SUBCARRIERS // 2 + 1]
    return centre - _VIEW // 2 if fits[centre] > _PAIR_NATS * np.vdot(inside, inside).real else None


def _first_roots(subcarriers: Complex) -> Iterator[int]:
    yield ROOTS[0]
    yield from (one.roots[SUBCARRIERS] for one in find_references(subcarriers[None], [SUBCARRIERS]) if one.roots)


def second_roots(heard: Complex) -> Iterator[tuple[int, Complex, bool]]:
    """Find the rows of `limited` subcarriers with root 147. Give the index, all rows upright, and if they were not."""
    count = heard.shape[1]
    reference = zadoff_chu(ROOTS[1], SUBCARRIERS, count).conj()
    for mirrored, subcarriers in ((False, heard), (True, heard[:, ::-1].conj())):
        delays = scipy.fft.fft(subcarriers[2:] * reference, max(FFT_SIZE, scipy.fft.next_fast_len(count)))
        for symbol in np.flatnonzero(np.abs(delays).max(axis=1) ** 2 > _ROOT_NATS * count).tolist():
            yield symbol + 2, subcarriers, mirrored


def locate(iq: IqBuffer, burst: Box) -> Location | None:
    """Find the frame whose second root lies in the box, or just before it."""
    # Wide enough for the whole frame, wherever in it a narrow box lies.
    view = replace(burst, bandwidth_hz=min(max(burst.bandwidth_hz, 2 * BANDWIDTH_HZ - burst.bandwidth_hz), RATE_HZ))
    start_s = burst.start_s - _CONTEXT / RATE_HZ
    samples = iq.baseband(view, RATE_HZ, start_s, burst.duration_s + (_CONTEXT + FFT_SIZE) / RATE_HZ)
    prefix = find_cyclic_prefix(samples[_CONTEXT - PREFIX :], FFT_SIZE, float(SYMBOL))
    starts = np.arange((_CONTEXT - PREFIX // 2 + int(prefix.start)) % SYMBOL, len(samples) - FFT_SIZE, SYMBOL)
    fraction = prefix.phase / (2 * np.pi)
    for symbol, subcarriers, mirrored in second_roots(limited(demodulate(samples, starts, FFT_SIZE, _VIEW, fraction))):
        for root in _first_roots(subcarriers[symbol - 2]):
            if (centre := _centre(subcarriers[symbol - 2], subcarriers[symbol], root)) is not None:
                offset_hz = burst.offset_hz + (fraction + (-centre if mirrored else centre)) * SPACING_HZ
                return Location(start_s + int(starts[symbol] + PREFIX // 2) / RATE_HZ, offset_hz, root, mirrored)
    return None
