"""Subframes of LTE and C-V2X, and slots of NR, with true pilots and random data."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np
import scipy.fft

from skysift.core.arrays import Complex
from skysift.core.modulation import SPACING_15_KHZ, SPACING_30_KHZ
from skysift.dsp.ofdm import modulate, random_qam
from skysift.dsp.zadoff_chu import zadoff_chu
from skysift.links.cellular.recognise import SLOT_SYMBOLS, SYNC_LENGTH, SYNC_ROOTS
from skysift.links.link import Transmission

_SUBFRAME_SYMBOLS = 2 * SLOT_SYMBOLS
_BLOCK = 12  # subcarriers
_LONGEST_TURN_S, _MEAN_WAIT_S = 8e-3, 4e-3  # of a cell that listens before it talks (3GPP TS 37.213)


def _subframe(index: int, subcarriers: Complex, spacing_hz: float = SPACING_15_KHZ.spacing_hz) -> Transmission:
    """Modulate fourteen symbols. Every half millisecond opens with a longer cyclic prefix."""
    fft_size, speed = max(512, 1 << subcarriers.shape[1].bit_length()), round(spacing_hz / SPACING_15_KHZ.spacing_hz)
    is_long = np.arange(len(subcarriers)) % (speed * SLOT_SYMBOLS) == 0
    samples = modulate(subcarriers, fft_size, ((72 + 8 * speed * is_long) * fft_size // 1024).tolist())
    return Transmission(index * 1e-3 / speed, samples, fft_size * spacing_hz, subcarriers.shape[1] * spacing_hz)


def downlink_subframes(
    rng: np.random.Generator, blocks: int, load: float, boost_db: float | None = None
) -> Iterator[Transmission]:
    """Make a cell's subframes: with the pilots of two antennas, or with one antenna's at a boosted level."""
    cell, middle = int(rng.integers(504)), _BLOCK * blocks // 2
    sync = np.delete(zadoff_chu(SYNC_ROOTS[cell % 3], SYNC_LENGTH), SYNC_LENGTH // 2)
    for index in count():
        used = np.tile((rng.random(blocks) < load).repeat(_BLOCK), (_SUBFRAME_SYMBOLS, 1))
        used[[0, 4, 7, 11], cell % 3 :: 3] = True
        subcarriers = random_qam(rng, used.shape, 16) * used
        if boost_db is not None:
            subcarriers[[0, 7], cell % 6 :: 6] *= np.float32(10 ** (boost_db / 20))
            subcarriers[[4, 11], (cell + 3) % 6 :: 6] *= np.float32(10 ** (boost_db / 20))
        if index % 5 == 0:
            subcarriers[6, middle - 36 : middle + 36] = np.pad(sync, 5)
        yield _subframe(index, np.insert(subcarriers, middle, 0, axis=1))


def transmit_downlink(rng: np.random.Generator, blocks: int, load: float, downlink: str) -> Iterator[Transmission]:
    """`downlink` has a D for each of five subframes that the cell sends."""
    return (sent for index, sent in enumerate(downlink_subframes(rng, blocks, load)) if downlink[index % 5] == "D")


def _in_turns(rng: np.random.Generator, slots: Iterator[Transmission]) -> Iterator[Transmission]:
    """Keep only the slots in which a cell has won the channel from Wi-Fi."""
    from_s = until_s = 0.0
    for sent in slots:
        if sent.start_s >= until_s:
            from_s = sent.start_s + rng.exponential(_MEAN_WAIT_S) * bool(until_s)
            until_s = from_s + rng.uniform(sent.duration_s, _LONGEST_TURN_S)
        if sent.start_s >= from_s:
            yield sent


def transmit_assisted(rng: np.random.Generator) -> Iterator[Transmission]:
    """Licensed-assisted LTE, at any load."""
    return _in_turns(rng, downlink_subframes(rng, 100, rng.uniform(0.3, 1.3)))


def transmit_nr(rng: np.random.Generator, blocks: int) -> Iterator[Transmission]:
    """Unlicensed NR at 30 kHz, whose references are as random as its data."""

    def slots() -> Iterator[Transmission]:
        for index in count():
            data = random_qam(rng, (_SUBFRAME_SYMBOLS, _BLOCK * blocks + 1), 64)
            data[2, 1::2] = 0
            yield _subframe(index, data, SPACING_30_KHZ.spacing_hz)

    return _in_turns(rng, slots())


def _single_carrier(rng: np.random.Generator, width: int, length: int, references: list[int]) -> Complex:
    subcarriers: Complex = scipy.fft.fft(random_qam(rng, (_SUBFRAME_SYMBOLS, width)), norm="ortho")
    subcarriers[references] = zadoff_chu(round(length * int(rng.integers(1, 31)) / 31), length, width)
    return subcarriers


def transmit_uplink(rng: np.random.Generator) -> Iterator[Transmission]:
    """All 50 blocks of a 10 MHz channel: the nearest thing to OcuSync, with references of length 599."""
    for index in count(step=3):
        yield _subframe(index, np.pad(_single_carrier(rng, 600, 599, [3, 10]), ((0, 0), (0, 1))))


def transmit_vehicles(rng: np.random.Generator) -> Iterator[Transmission]:
    """A road's C-V2X: many senders on one clock, each in some of five subchannels, with the last symbol empty."""
    for index in count():
        if index and rng.random() < 0.6:
            continue
        width, length = [(240, 239), (360, 359), (576, 571)][rng.integers(3)]
        below = 120 * int(rng.integers((600 - width) // 120 + 1))
        subcarriers = _single_carrier(rng, width, length, [2, 5, 8, 11])[:-1]
        sent = _subframe(index, np.pad(subcarriers, ((0, 0), (below, 601 - width - below))))
        yield replace(sent, samples=sent.samples * np.float32(10 ** rng.uniform(-0.5, 0.2)))
