"""Bluetooth packets: hopping traffic with true openings and random data, and adverts that decode."""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from skysift.core.identity import Identity
from skysift.dsp.bits import Bits, number_bits
from skysift.links.bluetooth import classic, low_energy
from skysift.links.bluetooth.modulation import (
    CLASSIC_INDEX,
    LOW_ENERGY_INDEX,
    OVERSAMPLING,
    SLOT_S,
    SYMBOL_RATE_HZ,
    gfsk,
)
from skysift.links.link import Transmission, Waveform
from skysift.messages import ble
from skysift.messages.example import broadcasts

_CLASSIC_BITS = 366
_CONNECTION_ADDRESS = number_bits(0x50654A9B, 32)
_CONNECTION_PERIOD_S = 7.5e-3
_ADVERTISING_CHANNEL, _DATA_CHANNELS = 38, 37
_ADVERT_GAP_S = 2e-3


def send(
    start_s: float, symbols: Bits, index: float = LOW_ENERGY_INDEX, *, speed: int = 1, hop: float | None = None
) -> Transmission:
    """Modulate one packet."""
    rate_hz = speed * SYMBOL_RATE_HZ
    return Transmission(start_s, gfsk(symbols, index), OVERSAMPLING * rate_hz, rate_hz, hop)


def transmit_classic(rng: np.random.Generator) -> Iterator[Transmission]:
    """Send a one-slot packet in every other slot: 800 a second."""
    code = classic.access_code(int(rng.integers(1 << 24)))
    for slot in count(0, 2):
        symbols = np.concatenate([code, rng.integers(0, 2, _CLASSIC_BITS - len(code), np.uint8)])
        yield send(slot * SLOT_S, symbols, CLASSIC_INDEX, hop=rng.random())


def transmit_connection(rng: np.random.Generator, speed: int) -> Iterator[Transmission]:
    """Send one side of a Low Energy connection, at 1 or 2 Mbit/s."""
    preamble = low_energy.preamble(_CONNECTION_ADDRESS, 8 * speed)
    for event in count():
        length, channel = int(rng.integers(28)), int(rng.integers(_DATA_CHANNELS))
        symbols = low_energy.plain_symbols(bytes([2, length]) + rng.bytes(length), channel, preamble)
        yield send(event * _CONNECTION_PERIOD_S, symbols, speed=speed, hop=channel / _DATA_CHANNELS)


def waveform(identity_at: Callable[[float], Identity], *, period_s: float = 0.25) -> Waveform:
    """Remote ID as one channel hears it: a pack if the transport is long range, or else a legacy advert a message."""

    def transmit(rng: np.random.Generator) -> Iterator[Transmission]:
        for start_s, identity in broadcasts(identity_at, period_s):
            for index, advert in enumerate(ble.encode(identity)):
                if identity.transport == "ble-long-range":
                    symbols = low_energy.coded_symbols(advert, int(rng.integers(_DATA_CHANNELS)))
                else:
                    symbols = low_energy.plain_symbols(advert, _ADVERTISING_CHANNEL, low_energy.preamble())
                yield send(start_s + index * _ADVERT_GAP_S, symbols)

    return transmit
