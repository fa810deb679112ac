"""DroneID frames that decode."""

from collections.abc import Callable, Iterator

import numpy as np

from skysift.core.arrays import Complex
from skysift.core.identity import Identity
from skysift.links.dji_frames import build_frame
from skysift.links.droneid import frame
from skysift.links.link import Transmission, Waveform
from skysift.messages import dji
from skysift.messages.example import broadcasts

PERIOD_S = 0.64


def modulate(block: bytes, symbol_count: int = frame.SYMBOLS, roots: tuple[int, int] = frame.ROOTS) -> Complex:
    """Make the samples of the frame that carries a block."""
    subcarriers = np.tile(frame.preamble_symbol(), (frame.SYMBOLS, 1))
    subcarriers[frame.DATA_SYMBOLS] = frame.encode(block)
    dropped = frame.SYMBOLS - symbol_count
    placed = {symbol - dropped: root for symbol, root in zip(frame.ROOT_SYMBOLS, roots, strict=True)}
    return build_frame(subcarriers[dropped:], frame.FFT_SIZE, placed, (0, symbol_count - 1))


def waveform(
    identity_at: Callable[[float], Identity], *, symbol_count: int = frame.SYMBOLS, period_s: float = PERIOD_S
) -> Waveform:
    """Make an aircraft that says `identity_at(time_s)`."""

    def transmit(rng: np.random.Generator) -> Iterator[Transmission]:
        for start_s, identity in broadcasts(identity_at, period_s):
            samples = modulate(dji.framed(dji.encode(identity)), symbol_count)
            yield Transmission(start_s, samples, frame.RATE_HZ, frame.BANDWIDTH_HZ)

    return transmit
