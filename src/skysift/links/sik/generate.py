"""Both ends of a SiK link, which take turns and change channel with each. The packets' data is random."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np

from skysift.links.link import Transmission
from skysift.links.sik.standard import PREAMBLE_BITS, SYNC_WORD, Settings

# No source fixes these, so each link draws its own.
_JITTER_S = (20e-6, 150e-6)  # of the firmware's main loop
_PAUSE_S = (0.2e-3, 2e-3)  # between packets
_SHORTFALL_S = (0.0, 0.7e-3)  # even an empty packet takes less than is allowed for it
_FARTHER_END_DB = (0.0, 20.0)
_UPLINK_BYTES = 10  # a turn's worth, on average: a heartbeat now and then
_SMALLEST_MESSAGE_BYTES = 12  # of MAVLink
_HEADER = np.append(np.arange(PREAMBLE_BITS) % 2, np.unpackbits(np.frombuffer(SYNC_WORD, np.uint8)))


def transmit(
    rng: np.random.Generator, settings: Settings, channels: int, load: tuple[float, float] = (0.05, 0.35)
) -> Iterator[Transmission]:
    """Send a link whose vehicle fills a share of the air time that is drawn from `load`.

    One end, either one, is at unit power, and the other is weaker.
    """
    fsk, order = settings.fsk, rng.permutation(channels) / (channels - 1)
    jitter_s, pause_s, shortfall_s = (rng.uniform(*limits) for limits in (_JITTER_S, _PAUSE_S, _SHORTFALL_S))
    gains = rng.permutation([1, 10 ** (-rng.uniform(*_FARTHER_END_DB) / 20)]).astype(np.float32)
    turn_bytes = settings.turn_s / (settings.allowed_s(1) - settings.allowed_s(0))
    offered, waiting = np.array([_UPLINK_BYTES, rng.uniform(*load) * turn_bytes]), np.zeros(2, np.int64)
    turn_start_s = 0.0
    for owner, hop in zip(cycle((0, 1)), cycle(order)):
        waiting += _SMALLEST_MESSAGE_BYTES * rng.poisson(offered / _SMALLEST_MESSAGE_BYTES)
        start_s, owners_bytes = turn_start_s + rng.uniform(0, jitter_s), 0
        # An empty packet yields the rest of the turn to the other end.
        for end in (owner, 1 - owner):
            byte_count = None
            while byte_count != 0:
                byte_count = min(int(waiting[end]), settings.most_bytes)
                if start_s + settings.allowed_s(byte_count) > turn_start_s + settings.window_s:
                    byte_count = min(byte_count, settings.most_bytes // 8)
                if start_s + settings.allowed_s(byte_count) > turn_start_s + settings.window_s:
                    break
                bits = np.append(_HEADER, rng.integers(2, size=settings.bit_count(byte_count) - len(_HEADER)))
                samples, rate_hz = fsk.modulate(bits)
                yield Transmission(start_s, gains[end] * samples, rate_hz, fsk.bandwidth_hz, hop)
                start_s += len(samples) / rate_hz + pause_s + rng.uniform(0, jitter_s)
                waiting[end] -= byte_count
                owners_bytes = byte_count if end == owner else owners_bytes
            if byte_count:
                break
        turn_start_s += settings.turn_s - shortfall_s - settings.shortfall_s(owners_bytes)
