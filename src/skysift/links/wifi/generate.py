"""802.11 frames. Those of `send` and `send_ht` decode; later ones have a true opening and random data."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from skysift.core.arrays import Complex
from skysift.core.errors import SkysiftError
from skysift.core.identity import Identity
from skysift.dsp.ofdm import modulate, random_qam
from skysift.links.link import Transmission, Waveform
from skysift.links.wifi import dsss, ht, ofdm
from skysift.links.wifi.coding import HT_SCHEMES
from skysift.links.wifi.ht import HtSignal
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
_LEGACY_SHIFT, _HT_SHIFT = 4, 8  # samples by which a second antenna's symbols are turned: 200 and 400 ns
_WIDE_SUBCARRIERS = 117
_ANSWER_AFTER_S, _ACKNOWLEDGEMENT = 16e-6, 0xD4
_DATA_HEADER = wifi.header(
    wifi.DATA, *map(write_address, ("02:00:00:00:01:01", "02:00:00:00:01:02", "02:00:00:00:01:01"))
)


def _bonded(subcarriers: Complex, channels: int) -> Complex:
    """Repeat rows of subcarriers in each 20 MHz of a bonded channel."""
    return np.tile(np.pad(subcarriers, ((0, 0), (5, 6))), channels)[:, :-1] * np.float32(OCCUPIED**-0.5)


def _preamble(rate: int, length: int, channels: int = 1, more: Complex | None = None, shift: int = 0) -> Complex:
    """Make the short and long training, the header, and `more` symbols like it, all turned by `shift` samples."""
    rows = [
        SHORT_SUBCARRIERS,
        LONG_SUBCARRIERS,
        ofdm.header_subcarriers(rate, length),
        *([] if more is None else [more]),
    ]
    subcarriers = _bonded(np.vstack(rows), channels)
    symbols = modulate(subcarriers, FFT_SIZE * channels, [0] * len(subcarriers)).reshape(len(subcarriers), -1)
    short, long, *headers = np.roll(symbols, -shift * channels, axis=1)
    prefixed = (part for header in headers for part in (header[-PREFIX * channels :], header))
    return np.concatenate([np.resize(short, SHORT_TRAINING * channels), long[len(long) // 2 :], long, long, *prefixed])


def send(
    rng: np.random.Generator,
    frame: bytes,
    rate_mbps: int,
    *,
    clock_hz: float = FULL_CLOCK_HZ,
    short_preamble: bool = False,
) -> Transmission:
    """Send a frame with its checksum. The rate is that at the full clock: 1 and 2 Mbit/s are 802.11b."""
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


def send_ht(rng: np.random.Generator, frame: bytes, signal: HtSignal, antenna_gain: complex = 1j) -> Transmission:
    """Send a frame as 802.11n. With STBC, a second antenna is heard at this gain. At 40 MHz the data is random."""
    frame, channels, streams = wifi.with_checksum(frame), 1 + signal.is_40_mhz, signal.streams
    signal = signal._replace(length=len(frame))
    if signal.is_40_mhz:
        shape = streams, streams + HT_SCHEMES[signal.mcs].symbols_for(len(frame)) // 2, _WIDE_SUBCARRIERS
        subcarriers = random_qam(rng, shape) * (np.abs(np.arange(_WIDE_SUBCARRIERS) - _WIDE_SUBCARRIERS // 2) > 1)
    else:
        subcarriers = ht.data_subcarriers(rng, frame, signal)
    prefixes = [PREFIX] * streams + [signal.prefix] * (subcarriers.shape[1] - streams)
    more = np.vstack([ofdm.legacy_subcarriers(signal.bits(), 0, 1, rotation=1j), SHORT_SUBCARRIERS])
    length = 3 * (len(more) - (sum(prefixes) + FFT_SIZE * len(prefixes)) // -SYMBOL) - 3  # lasts as long at 6 Mbit/s
    frequencies = (np.arange(subcarriers.shape[2]) - subcarriers.shape[2] // 2) / FFT_SIZE
    antennas = []
    for stream, gain in enumerate((1, antenna_gain)[:streams]):
        turned = subcarriers[stream] * np.exp(2j * np.pi * _HT_SHIFT * stream * frequencies)
        data = modulate(turned, FFT_SIZE * channels, [channels * prefix for prefix in prefixes])
        antennas.append(gain * np.append(_preamble(0, length, channels, more, _LEGACY_SHIFT * stream), data))
    samples = np.sum(antennas, axis=0)
    samples = (samples / np.sqrt(np.mean(np.abs(samples) ** 2))).astype(np.complex64)
    return Transmission(0.0, samples, channels * FULL_CLOCK_HZ, subcarriers.shape[2] / FFT_SIZE * FULL_CLOCK_HZ)


def lookalike_traffic(rng: np.random.Generator, *, is_40_mhz: bool = False) -> Iterator[Transmission]:
    """Send ordinary 802.11n that is as like a video link as can be: a camera's or an access point's long frames.

    They go singly at one low rate, with or without STBC and LDPC. The other end's answers are often too weak to hear.
    """
    signal = HtSignal(int(rng.integers(4)), 0, is_40_mhz, False, *(rng.random(3) < 0.5).tolist())
    station, point = (b"\2" + rng.bytes(4) + b"\1" for _ in range(2))
    is_answered, start_s = rng.random() < 0.5, 0.0
    headers = [b"\x08\x01\x2c\0" + point + station + b"\xff" * 6, b"\x88\x42\x2c\0" + station + point + point]
    header = (
        headers[rng.integers(2)] if is_40_mhz or rng.random() < 0.7 else b"\x08\x02\0\0" + b"\xff" * 6 + point + station
    )
    while True:
        sent = send_ht(rng, header + rng.bytes(1400 if rng.random() < 0.8 else int(rng.integers(20, 1400))), signal)
        answer = send(rng, bytes([_ACKNOWLEDGEMENT, 0, 0, 0]) + station, 24)
        yield replace(sent, start_s=start_s)
        start_s += sent.duration_s + _ANSWER_AFTER_S
        if is_answered:
            yield replace(answer, start_s=start_s)
        start_s += answer.duration_s + 34e-6 + 9e-6 * rng.integers(16) + rng.exponential(2e-3) * (rng.random() < 0.3)


def _symbols_in(duration_s: float, clock_hz: float, symbol: int, channels: int = 1) -> int:
    return max(2, round((duration_s * clock_hz - (SHORT_TRAINING + LONG_TRAINING + SYMBOL) * channels) / symbol))


def data_frame(
    rng: np.random.Generator, duration_s: float, *, rate_mbps: int, clock_hz: float = FULL_CLOCK_HZ
) -> Transmission:
    """Send a data frame of 802.11a, b or g that lasts about so long."""
    if rate_mbps in dsss.RATES_MBPS:
        length = round(duration_s * 1e6 * rate_mbps / 8)
    else:
        length = ofdm.length_to_fill(_symbols_in(duration_s, clock_hz, SYMBOL), ofdm.RATES_MBPS.index(rate_mbps))
    frame = (_DATA_HEADER + rng.bytes(length))[: length - wifi.CHECKSUM_BYTES]
    return send(rng, frame, rate_mbps, clock_hz=clock_hz)


def later_frame(
    rng: np.random.Generator, duration_s: float, *, clock_hz: float, subcarriers: int, fft_size: int, prefix: int
) -> Transmission:
    """Send 802.11n, ac or ax. The header claims the lowest rate and whatever length lasts as long as the frame."""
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
    """Send frames of varied length, never closer than the contention gap allows."""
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
    """Make beacons that say `identity_at(time_s)` in its own protocol, or NAN frames if that is its transport."""
    if rate_mbps not in (rates := dsss.RATES_MBPS + ofdm.RATES_MBPS):
        raise SkysiftError(f"{rate_mbps} Mbit/s is not a rate of 802.11a, b or g; use one of {rates}")

    def transmit(rng: np.random.Generator) -> Iterator[Transmission]:
        for start_s, identity in broadcasts(identity_at, period_s):
            yield replace(send(rng, wifi.encode(identity), rate_mbps, clock_hz=clock_hz), start_s=start_s)

    return transmit
