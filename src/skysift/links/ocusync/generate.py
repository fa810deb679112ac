"""OcuSync packets with random data and roots."""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np

from skysift.dsp.ofdm import random_qam
from skysift.links.dji_frames import SPACING_HZ, build_frame
from skysift.links.link import Transmission
from skysift.links.ocusync.standard import MODES_MHZ, PACKET_SYMBOLS


def transmit(rng: np.random.Generator, subcarriers: int, packets: float, cycle_s: float) -> Iterator[Transmission]:
    fft_size = 1024 * MODES_MHZ[subcarriers] // 10
    outer_root, middle_root = rng.integers(1, subcarriers, 2).tolist()
    roots = {0: outer_root, 7: middle_root, 14: outer_root}
    for cycle in count():
        order = int(rng.choice([4, 16, 64]))
        frames = [
            build_frame(random_qam(rng, (PACKET_SYMBOLS, subcarriers), order), fft_size, roots, roots)
            for _ in range(math.ceil(packets))
        ]
        samples = np.concatenate(frames)[: round(packets * len(frames[0]))]
        yield Transmission(cycle * cycle_s, samples, fft_size * SPACING_HZ, subcarriers * SPACING_HZ)


def transmit_unpaired(rng: np.random.Generator) -> Iterator[Transmission]:
    """The ten-symbol frame of newer aircraft (proto17/dji_droneid). No source gives its period."""
    for cycle in count():
        frame = build_frame(random_qam(rng, (10, 601)), 1024, {3: 186, 4: 186, 5: 600, 6: 600}, ())
        yield Transmission(cycle * 10e-3, frame, 1024 * SPACING_HZ, 601 * SPACING_HZ)
