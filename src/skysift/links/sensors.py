"""Meters and sensors below 1 GHz, to crowd simulated scenes. A scan reports them as unknown, or as LoRa.

Sources: EN 13757-4 for wireless M-Bus, IEEE 802.15.4g for the mesh, and merbanan/rtl_433 for the weather stations.
Each crowd is far busier than a real one.
"""

import heapq
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from operator import attrgetter

import numpy as np

from skysift.core.arrays import Complex
from skysift.core.bursts import Box, LinkType
from skysift.core.modulation import Chirps
from skysift.dsp.fsk import Fsk
from skysift.links import lora
from skysift.links.hopper import ConfuserClock
from skysift.links.link import Link, Transmission
from skysift.links.sik.standard import PREAMBLE_BITS, Settings

_M_BUS = (Fsk(100e3, 50e3, is_gaussian=False), Fsk(100e3, 45e3), Fsk(32.768e3, 50e3))  # modes T, C and S
_WEATHER = (Fsk(17.24e3, 45e3, is_gaussian=False), Fsk(19.2e3, 9.9e3), Fsk(38.4e3, 20e3))
_MESH = (Fsk(50e3, 25e3), Fsk(150e3, 37.5e3), Fsk(200e3, 50e3))
_LORAWAN = (Chirps(125e3, 7), Chirps(250e3, 7), Chirps(500e3, 7), Chirps(500e3, 8), Chirps(500e3, 9))
_LORAWAN_SYMBOLS, _LORAWAN_PREAMBLE = (35, 70), 8  # from the shortest frame, of 12 bytes
_ROUND_PERIODS_S = (0.5, 1.0, 2.0, 2.5, 4.0)
_CRYSTAL_ERROR = 30e-6
_SENSOR_COUNTS = (3, 16)
_LEVELS_DB = 15.0  # by which the farthest is weaker than the nearest
_SLOTS_S, _SLOT_SHARES, _MESH_CHANNELS = (10e-3, 20e-3, 25e-3), (0.02, 0.2), 64
_HIGHEST_HZ = 1e9  # their bands end at 928 MHz
_CLOCK_ACCURACY, _CLOCK_SOURCES = 1e-4, 6  # two crystals; tuned: test_periodic_sensors_are_no_controller


def _packet(rng: np.random.Generator, modulation: Fsk | Chirps, byte_count: int) -> tuple[Complex, float]:
    if isinstance(modulation, Chirps):
        duration_s = (_LORAWAN_SYMBOLS[0] + byte_count % np.ptp(_LORAWAN_SYMBOLS)) * modulation.symbol_s
        return lora.packet(rng, modulation, _LORAWAN_PREAMBLE, duration_s), lora.OVERSAMPLING * modulation.bandwidth_hz
    return modulation.modulate(np.append(np.arange(PREAMBLE_BITS) % 2, rng.integers(2, size=8 * byte_count)))


def _sensor(
    rng: np.random.Generator, modulation: Fsk | Chirps, byte_count: int, period_s: float, channel: Callable[[], float]
) -> Iterator[Transmission]:
    gain, first_s = np.float32(10 ** (-rng.uniform(0, _LEVELS_DB) / 20)), rng.uniform(0, period_s)
    period_s *= 1 + rng.uniform(-_CRYSTAL_ERROR, _CRYSTAL_ERROR)
    for index in count():
        samples, rate_hz = _packet(rng, modulation, byte_count)
        yield Transmission(first_s + index * period_s, gain * samples, rate_hz, modulation.bandwidth_hz, channel())


def transmit_periodic(
    rng: np.random.Generator, modulations: Sequence[Fsk | Chirps], channels: int
) -> Iterator[Transmission]:
    """Send a fleet of one model: each sensor has the same packet and the same round period, and picks any channel."""
    modulation, byte_count = modulations[int(rng.integers(len(modulations)))], int(rng.integers(9, 60))
    model = modulation, byte_count, rng.choice(_ROUND_PERIODS_S), lambda: (rng.integers(channels) + 0.5) / channels
    sensors = (_sensor(own, *model) for own in rng.spawn(int(rng.integers(*_SENSOR_COUNTS))))
    return heapq.merge(*sensors, key=attrgetter("start_s"))


def transmit_mesh(rng: np.random.Generator) -> Iterator[Transmission]:
    """Send a mesh of meters that share time slots and hop with them. A few slots hold a packet, of any length."""
    fsk, slot_s, share = _MESH[rng.integers(len(_MESH))], rng.choice(_SLOTS_S), rng.uniform(*_SLOT_SHARES)
    gains, slot = 10 ** (-rng.uniform(0, _LEVELS_DB, _SENSOR_COUNTS[1]) / 20), 0
    while True:
        samples, rate_hz = _packet(rng, fsk, int(rng.uniform(0.1, 0.7) * slot_s * fsk.bit_rate_hz / 8))
        hop = (rng.integers(_MESH_CHANNELS) + 0.5) / _MESH_CHANNELS
        yield Transmission(slot * slot_s, np.float32(rng.choice(gains)) * samples, rate_hz, fsk.bandwidth_hz, hop)
        slot += rng.geometric(share)


def _could_send(anchor: Box, packets: Sequence[Box], is_listed: bool) -> bool:
    return (anchor.frequency_hz or 0) < _HIGHEST_HZ


LINK = Link(
    LinkType("sub-ghz-sensors", "Meters and sensors", "unknown"),
    {
        "wireless-m-bus": partial(transmit_periodic, modulations=_M_BUS, channels=2),
        "weather": partial(transmit_periodic, modulations=_WEATHER, channels=51),
        "lorawan": partial(transmit_periodic, modulations=_LORAWAN, channels=8),
        "mesh": transmit_mesh,
        "same-chip-as-sik": partial(transmit_periodic, modulations=[Settings().fsk], channels=50),
    },
    clocks=[ConfuserClock(_ROUND_PERIODS_S[0], _CLOCK_ACCURACY, _could_send, _CLOCK_SOURCES, has_any_modulation=True)],
)
