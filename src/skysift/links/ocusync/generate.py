"""OcuSync bursts with random data. What the sources dispute, or leave out, is drawn afresh for each transmitter."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from skysift.core.modulation import SPACING_30_KHZ
from skysift.dsp.ofdm import modulate, random_qam
from skysift.dsp.zadoff_chu import zadoff_chu
from skysift.links.dji_frames import SPACING_HZ, build_frame
from skysift.links.link import Transmission
from skysift.links.ocusync.standard import MODES_MHZ, REFERENCE_EVERY
from skysift.links.ofdm import random_symbols

_HEAD_STEPS_S = (33.3e-6, 44e-6, 47e-6)  # between the first symbols of an O4 burst, which are off the grid


def transmit(
    rng: np.random.Generator, subcarriers: int, frame_s: float, bursts_s: Sequence[tuple[float, float]]
) -> Iterator[Transmission]:
    """Send 15 kHz bursts, each given by its start in the frame and its length. They keep to one symbol clock."""
    fft_size = 1024 * MODES_MHZ[subcarriers] // 10
    length = subcarriers - 2 * (subcarriers == max(MODES_MHZ)) * int(rng.integers(2))  # 2401 is no prime
    roots = [int(rng.integers(1, length)), 1 if rng.integers(2) else int(rng.integers(1, length))]
    long_prefixes = 0, int(rng.choice([REFERENCE_EVERY, REFERENCE_EVERY + 1]))
    for frame in count():
        for start_s, length_s in bursts_s:
            symbols = np.arange(round(2e3 * length_s) * REFERENCE_EVERY + 1)
            data = random_qam(rng, (len(symbols), subcarriers), int(rng.choice([4, 16, 64])))
            for index, row in enumerate(data[::REFERENCE_EVERY]):
                row[:] = np.resize(np.roll(zadoff_chu(roots[index % 2], length), rng.integers(length)), subcarriers)
            prefixes = np.where(np.isin(symbols % (2 * REFERENCE_EVERY), long_prefixes), 80, 72) * fft_size // 1024
            samples = modulate(data, fft_size, prefixes.tolist())
            yield Transmission(frame * frame_s + start_s, samples, fft_size * SPACING_HZ, subcarriers * SPACING_HZ)


def transmit_unpaired(rng: np.random.Generator) -> Iterator[Transmission]:
    """Send the ten-symbol frame of newer aircraft (proto17/dji_droneid). No source gives its period."""
    for cycle in count():
        frame = build_frame(random_qam(rng, (10, 601)), 1024, {3: 186, 4: 186, 5: 600, 6: 600}, ())
        yield Transmission(cycle * 10e-3, frame, 1024 * SPACING_HZ, 601 * SPACING_HZ)


def o4_burst(rng: np.random.Generator, width_hz: float, duration_s: float, head_count: int) -> Transmission:
    """Make a 30 kHz burst. No source gives its reference symbols, so its head is random too."""
    head_s = _HEAD_STEPS_S[:head_count]
    body = random_symbols(rng, SPACING_30_KHZ, width_hz, duration_s - sum(head_s))
    useful = round(body.sample_rate_hz / SPACING_30_KHZ.spacing_hz)
    symbols = (random_symbols(rng, SPACING_30_KHZ, width_hz, 0.0).samples[-useful:] for _ in head_s)
    head = (np.resize(one, round(step_s * body.sample_rate_hz)) for one, step_s in zip(symbols, head_s, strict=True))
    return replace(body, samples=np.concatenate([*head, body.samples]))


def transmit_o4(
    rng: np.random.Generator, width_hz: float, frame_s: float, bursts_s: Sequence[tuple[float, float]]
) -> Iterator[Transmission]:
    """Send O4 bursts. Half of the transmitters lose their symbol clock between them, since no source shows it kept."""
    head_count, stretch, jitter_s = int(rng.integers(1, 4)), rng.uniform(0.9, 1.15), rng.choice([0.0, 30e-6])
    for frame in count():
        for start_s, length_s in bursts_s:
            sent = o4_burst(rng, width_hz, stretch * length_s, head_count)
            yield replace(sent, start_s=frame * frame_s + start_s + rng.uniform(0, jitter_s))
