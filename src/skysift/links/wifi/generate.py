"""802.11 frames. Those of 802.11a, b and g decode; later ones have a true opening and symbol times, and random data."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from skysift.core.arrays import Complex
from skysift.core.errors import SkysiftError
from skysift.core.identity import Identity
from skysift.dsp.ofdm import modulate, random_qam
from skysift.links.link import Transmission, Waveform
from skysift.links.wifi import dsss, ofdm
from skysift.links.wifi.standard import (
    BARKER,
    CHIP_RATE_HZ,
    FFT_SIZE,
    FULL_CLOCK_HZ,
    LONG_SUBCARRIERS,
    LONG_TRAINING,
    OCCUPIED,
    PREFIX,
    SHORT_SUBCARRIERS,
    SHORT_TRAINING,
    SYMBOL,
)
from skysift.messages import wifi
from skysift.messages.example import broadcasts
from skysift.messages.fields import write_address

BEACON_PERIOD_S = 0.1024
_DATA_HEADER = wifi.header(
    wifi.DATA, *map(write_address, ("02:00:00:00:01:01", "02:00:00:00:01:02", "02:00:00:00:01:01"))
)


def _bonded(subcarriers: Complex, channels: int) -> Complex:
    """Rows of carriers, repeated in each 20 MHz of a bonded channel."""
    return np.tile(np.pad(subcarriers, ((0, 0), (5, 6))), channels)[:, :-1] * np.float32(OCCUPIED**-0.5)


def _preamble(rate: int, length: int, channels: int = 1) -> Complex:
    """The short and long training, and the header."""
    subcarriers = _bonded(
        np.vstack([SHORT_SUBCARRIERS, LONG_SUBCARRIERS, ofdm.header_subcarriers(rate, length)]), channels
    )
    short, long, header = modulate(subcarriers, FFT_SIZE * channels, (0, 0, 0)).reshape(3, -1)
    prefixed = (long[len(long) // 2 :], long, long, header[-PREFIX * channels :], header)
    return np.concatenate([np.resize(short, SHORT_TRAINING * channels), *prefixed])


def send(
    rng: np.random.Generator,
    frame: bytes,
    rate_mbps: int,
    *,
    clock_hz: float = FULL_CLOCK_HZ,
    short_preamble: bool = False,
) -> Transmission:
    """A frame, given its checksum. The rate is the one at the full clock: 1 and 2 Mbit/s are 802.11b, the rest OFDM."""
    frame = wifi.with_checksum(frame)
    if rate_mbps in dsss.RATES_MBPS:
        chips = np.outer(dsss.symbols(frame, rate_mbps, short_preamble=short_preamble), BARKER)
        return Transmission(0.0, chips.repeat(2).astype(np.complex64), 2 * CHIP_RATE_HZ, 1.3 * CHIP_RATE_HZ)
    rate = ofdm.RATES_MBPS.index(rate_mbps)
    subcarriers = ofdm.data_subcarriers(frame, rate, int(rng.integers(127)))
    samples = np.concatenate(
        [_preamble(rate, len(frame)), modulate(subcarriers, FFT_SIZE, [PREFIX] * len(subcarriers))]
    )
    return Transmission(0.0, samples, clock_hz, OCCUPIED * clock_hz)


def _symbols_in(duration_s: float, clock_hz: float, symbol: int, channels: int = 1) -> int:
    return max(2, round((duration_s * clock_hz - (SHORT_TRAINING + LONG_TRAINING + SYMBOL) * channels) / symbol))


def data_frame(
    rng: np.random.Generator, duration_s: float, *, rate_mbps: int, clock_hz: float = FULL_CLOCK_HZ
) -> Transmission:
    if rate_mbps in dsss.RATES_MBPS:
        length = round(duration_s * 1e6 * rate_mbps / 8)
    else:
        length = ofdm.length_to_fill(_symbols_in(duration_s, clock_hz, SYMBOL), ofdm.RATES_MBPS.index(rate_mbps))
    frame = (_DATA_HEADER + rng.bytes(length))[: length - wifi.CHECKSUM_BYTES]
    return send(rng, frame, rate_mbps, clock_hz=clock_hz)


def later_frame(
    rng: np.random.Generator, duration_s: float, *, clock_hz: float, subcarriers: int, fft_size: int, prefix: int
) -> Transmission:
    """802.11n, ac or ax. The header claims the lowest rate and whatever length lasts as long as the frame."""
    channels = round(clock_hz / FULL_CLOCK_HZ)
    symbol_count = _symbols_in(duration_s, clock_hz, fft_size + prefix, channels)
    data = random_qam(rng, (symbol_count, subcarriers), 16)
    data[:, subcarriers // 2] = 0
    length = ofdm.length_to_fill(-(-symbol_count * (fft_size + prefix) // (SYMBOL * channels)), 0)
    samples = np.concatenate([_preamble(0, length, channels), modulate(data, fft_size, [prefix] * symbol_count)])
    return Transmission(0.0, samples, clock_hz, subcarriers / fft_size * clock_hz)


def traffic(
    rng: np.random.Generator,
    frame: Callable[[np.random.Generator, float], Transmission],
    *,
    mean_frame_s: float,
    duty: float,
) -> Iterator[Transmission]:
    """Frames of varied length, never closer than the contention gap allows."""
    start_s, least_gap_s = 0.0, 34e-6
    while True:
        sent = frame(rng, mean_frame_s * rng.uniform(0.4, 1.6))
        yield Transmission(start_s, sent.samples, sent.sample_rate_hz, sent.bandwidth_hz)
        start_s += sent.duration_s + least_gap_s + rng.exponential(mean_frame_s * (1 / duty - 1) - least_gap_s)


def waveform(
    identity_at: Callable[[float], Identity],
    *,
    rate_mbps: int = 6,
    clock_hz: float = FULL_CLOCK_HZ,
    period_s: float = BEACON_PERIOD_S,
) -> Waveform:
    """Beacons that say `identity_at(time_s)` in its own protocol, or NAN frames if that is its transport."""
    if rate_mbps not in (rates := dsss.RATES_MBPS + ofdm.RATES_MBPS):
        raise SkysiftError(f"{rate_mbps} Mbit/s is not a rate of 802.11a, b or g; use one of {rates}")

    def transmit(rng: np.random.Generator) -> Iterator[Transmission]:
        for start_s, identity in broadcasts(identity_at, period_s):
            yield replace(send(rng, wifi.encode(identity), rate_mbps, clock_hz=clock_hz), start_s=start_s)

    return transmit
