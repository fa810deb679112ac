"""802.11a and g frames (clause 17), to and from samples at the link's own clock.

Later standards keep this opening and header for every frame, and this whole form for beacons.
"""

import cmath
import math

import numpy as np

from skysift.core.arrays import Complex, Floats
from skysift.dsp import convolutional
from skysift.dsp.bits import Bits, number_at, number_bits
from skysift.dsp.convolutional import viterbi
from skysift.dsp.jit import kernel, lean_kernel
from skysift.links.wifi.coding import (
    GENERATORS,
    LEGACY_DATA,
    LEGACY_SCHEMES,
    PILOT_SIGNS,
    PILOTS,
    POLARITY,
    SEED_BITS,
    SERVICE_BITS,
    TAIL_BITS,
    TRELLIS,
    scrambled,
)
from skysift.links.wifi.preamble import training_spectrum
from skysift.links.wifi.standard import (
    FFT_SIZE,
    LONG_SUBCARRIERS,
    LONGEST_FRAME_BYTES,
    PREFIX,
    SCRAMBLER_DELAYS,
    SYMBOL,
)
from skysift.links.wifi.vector_kernels import symbol_fft

RATES_MBPS = (6, 9, 12, 18, 24, 36, 48, 54)
"""At the full clock. A rate is known by its index here."""
SYMBOL_BITS = np.array([one.symbol_bits for one in LEGACY_SCHEMES])
HEAD_BITS = SERVICE_BITS + 32
"""A frame's first two bytes, and enough after them for the decoder to settle."""
_HEADER_FIELD_BITS = 18
_RATE_CODES = (0b1011, 0b1111, 0b1010, 0b1110, 0b1001, 0b1101, 0b1000, 0b1100)
_RATES_BY_CODE = np.array([_RATE_CODES.index(code) if code in _RATE_CODES else -1 for code in range(32)])
_SUBCARRIER_BITS = np.array([one.subcarrier_bits for one in LEGACY_SCHEMES])
_UNITS = np.array([one.unit for one in LEGACY_SCHEMES], np.float32)
_PLACES = np.stack([np.resize(one.places, len(LEGACY_SCHEMES[-1].places)) for one in LEGACY_SCHEMES]).astype(np.uint16)
_DATA_BINS, _PILOT_BINS = (LEGACY_DATA % FFT_SIZE).astype(np.uint8), (PILOTS % FFT_SIZE).astype(np.uint8)
_MIDDLE = len(LONG_SUBCARRIERS) // 2
LONG_BINS = np.roll(np.pad(LONG_SUBCARRIERS, (0, FFT_SIZE - len(LONG_SUBCARRIERS))), -_MIDDLE)
"""The long training sequence, in the order of an FFT's output."""
_CODED_FOR_ZERO = (
    np.packbits(
        [convolutional.encode(number_bits(state << 1, TAIL_BITS + 1)[::-1], GENERATORS)[-2:] for state in range(64)],
        axis=0,
        bitorder="little",
    )
    .T.copy()
    .view("<i8")[:, 0]
)
"""The coder's two bits for an input of 0. Its last six inputs say which bit of each number to take."""
_PILOT_GAIN = 0.4  # of each symbol's measured phase error that is believed; tuned: test_beacons_at_every_rate_and_clock
_CHANNEL_GAIN = np.float32(1 / 16)  # quick enough to follow crystals 100 ppm apart


def legacy_subcarriers(bits: Bits, rate: int, first_symbol: int, rotation: complex = 1) -> Complex:
    """Code whole symbols of bits, and give a row of subcarriers for each. `rotation` applies to all but the pilots."""
    points = LEGACY_SCHEMES[rate].points(LEGACY_SCHEMES[rate].coded(bits))
    subcarriers = np.zeros((len(points), len(LONG_SUBCARRIERS)), np.complex64)
    subcarriers[:, LEGACY_DATA + _MIDDLE] = rotation * points
    polarity = POLARITY.take(first_symbol + np.arange(len(points)), mode="wrap")
    subcarriers[:, PILOTS + _MIDDLE] = np.outer(polarity, PILOT_SIGNS)
    return subcarriers


def header_subcarriers(rate: int, length: int) -> Complex:
    """Make the SIGNAL symbol of a frame of `length` bytes."""
    fields = _RATE_CODES[rate] | length << 5
    return legacy_subcarriers(number_bits(fields | fields.bit_count() % 2 << 17, SYMBOL_BITS[0]), 0, 0)


def data_subcarriers(frame: bytes, rate: int, scrambler_start: int) -> Complex:
    """Make the symbols that follow SIGNAL."""
    bit_count = LEGACY_SCHEMES[rate].symbols_for(len(frame)) * LEGACY_SCHEMES[rate].symbol_bits
    return legacy_subcarriers(scrambled(frame, bit_count, scrambler_start), rate, 1)


def length_to_fill(symbol_count: int, rate: int) -> int:
    """Give the most bytes that so many data symbols hold."""
    return min((symbol_count * int(SYMBOL_BITS[rate]) - SERVICE_BITS - TAIL_BITS) // 8, LONGEST_FRAME_BYTES)


@lean_kernel
def _decode_greedily(soft: Floats, bits: Bits) -> bool:
    """Take each bit from the surer of its two soft bits, and say whether the result can be trusted.

    One wrong bit would make half of the soft bits after it disagree, so those that do must be slight in all.
    """
    state, disagreement, total = 0, np.float32(0), np.float32(0)
    for n in range(len(bits)):
        first, second = soft[2 * n], soft[2 * n + 1]
        by_first = (_CODED_FOR_ZERO[0] ^ -np.int64(first < 0)) >> state & 1
        by_second = (_CODED_FOR_ZERO[1] ^ -np.int64(second < 0)) >> state & 1
        bit = by_first ^ ((by_first ^ by_second) & np.int64(abs(first) < abs(second)))
        bits[n], state = bit, (2 * state + bit) % (1 << TAIL_BITS)
        total += abs(first) + abs(second)
        disagreement += np.float32(2 * (by_first ^ by_second)) * min(abs(first), abs(second))
    return bool(disagreement * len(soft) < total)


@kernel
def _decode(soft: Floats) -> Bits:
    """Decode a bit at a time if the frame is strong, which is ten times as quick as `viterbi`."""
    bits = np.empty(len(soft) // 2, np.uint8)
    return bits if _decode_greedily(soft, bits) else viterbi(soft, TRELLIS)


@lean_kernel
def _tail_may_be_zeros(header: int, soft: Floats) -> bool:
    """Whether a header's tail is zeros, or reads otherwise only by less than half of an average soft bit.

    Its last bits rest on the highest subcarriers alone, which a fade or the edge of the receiver's band may take.
    """
    read = zeros = 0
    against, total = np.float32(0), np.float32(0)
    for n in range(len(soft) // 2):
        bit = header >> n & 1
        zero = bit if n < _HEADER_FIELD_BITS else 0
        for half in range(2):
            value, coded = soft[2 * n + half], _CODED_FOR_ZERO[half]
            against += value * np.float32(((coded >> zeros & 1) ^ zero) - ((coded >> read & 1) ^ bit))
            total += abs(value)
        read, zeros = (2 * read + bit) % (1 << TAIL_BITS), (2 * zeros + zero) % (1 << TAIL_BITS)
    return bool(2 * against * len(soft) < total)


@lean_kernel
def descramble(bits: Bits) -> None:
    """Descramble in place. The service bits are zeros, so the first of them are the scrambler's own, and stay."""
    recent = number_at(bits, 0, SEED_BITS)
    for index in range(SEED_BITS, len(bits)):
        next_bit = (recent ^ recent >> (SEED_BITS - SCRAMBLER_DELAYS[0])) & 1
        recent = recent >> 1 | next_bit << (SEED_BITS - 1)
        bits[index] ^= next_bit


@lean_kernel
def _demap(heard: Complex, channel: Complex, phasor: np.complex64, rate: int, follows: bool, soft: Floats) -> float:
    """Fill in one symbol's soft bits, and give its energy along the real axis less that along the imaginary.

    If `follows`, the channel moves towards what the nearest points show.
    """
    axes, per_axis, unit = min(_SUBCARRIER_BITS[rate], 2), max(_SUBCARRIER_BITS[rate] // 2, 1), _UNITS[rate]
    excess, place = np.float32(0), np.uint64(0)
    for k in _DATA_BINS:
        subcarrier, gain = heard[k] * phasor, channel[k]
        point, step = subcarrier * gain.conjugate(), unit * (gain.real**2 + gain.imag**2)
        excess += point.real**2 - point.imag**2
        if axes == 1 and not follows:
            soft[_PLACES[rate, place]], place = -point.real, place + np.uint64(1)
            continue
        nearest = np.complex64(0)
        for axis in range(axes):
            # Gray code: each further bit says which side of a fold the point is on.
            value, level, side = point.imag if axis else point.real, np.float32(0), unit
            for bit in range(per_axis):
                soft[_PLACES[rate, place]] = -value
                reach, place = np.float32(1 << (per_axis - 1 - bit)), place + np.uint64(1)
                side = side if value > 0 else -side
                level, side, value = level + side * reach, -side, reach * step - abs(value)
            nearest += np.complex64(1j if axis else 1) * level
        if follows:
            channel[k] += _CHANNEL_GAIN * (subcarrier - gain * nearest) * nearest.conjugate()
    return float(excess)


@kernel
def read_ofdm(samples: Complex, phase_step: float, least_bytes: int, most_bits: int) -> tuple[int, int, bool, Bits]:
    """Give a frame's rate, or -1 if its header is unsound; its length; whether it is 802.11n; and its first bits.

    `samples` begin with the two long training symbols, and the carrier's error adds `phase_step` radians to each.
    The bits begin with the service field. There are none if the frame is 802.11n or under `least_bytes` long, or if
    the samples end too soon. The data of still later standards gives random bits.
    """
    work = np.empty(3 * FFT_SIZE, np.complex64)
    channel, heard, phasors = work[:FFT_SIZE], work[FFT_SIZE:], work[2 * FFT_SIZE :].view(np.float32)
    training_spectrum(samples, phase_step, phasors, channel)
    for n in range(FFT_SIZE):
        channel[n] *= LONG_BINS[n]

    soft, bits = np.zeros(2 * SYMBOL_BITS[0], np.float32), np.empty(0, np.uint8)
    rate, length, bit_count, index, follows = 0, 0, 1, 0, most_bits > HEAD_BITS
    phase, drift = phase_step * (2 * FFT_SIZE + PREFIX), 0.0
    while (index - 1) * SYMBOL_BITS[rate] < bit_count:
        window = samples[2 * FFT_SIZE + PREFIX + index * SYMBOL :]
        if len(window) < FFT_SIZE:
            return rate, length, False, bits
        symbol_fft(window, phasors, heard)
        pilots, polarity = np.complex64(0), POLARITY[index % len(POLARITY)]
        for n in range(len(_PILOT_BINS)):
            pilots += heard[_PILOT_BINS[n]] * channel[_PILOT_BINS[n]].conjugate() * (PILOT_SIGNS[n] * polarity)
        error = (math.atan2(pilots.imag, pilots.real) - phase + cmath.pi) % (2 * cmath.pi) - cmath.pi
        drift += error * _PILOT_GAIN**2 / 4
        phase += _PILOT_GAIN * error + drift
        phasor = np.complex64(complex(math.cos(phase), -math.sin(phase)))
        excess = _demap(heard, channel, phasor, rate, follows, soft[2 * SYMBOL_BITS[rate] * max(index - 1, 0) :])
        for n in range(len(_PILOT_BINS) * follows):
            k = _PILOT_BINS[n]
            channel[k] += _CHANNEL_GAIN * (heard[k] * phasor * (PILOT_SIGNS[n] * polarity) - channel[k])
        if index == 0:
            header, parity = number_at(_decode(soft), 0, SYMBOL_BITS[0]), 0
            for n in range(_HEADER_FIELD_BITS):
                parity ^= header >> n & 1
            rate, length = _RATES_BY_CODE[header & 0x1F], header >> 5 & LONGEST_FRAME_BYTES
            has_tail = header >> _HEADER_FIELD_BITS == 0 or _tail_may_be_zeros(header, soft)
            if parity or not has_tail or rate < 0 or not length:
                return -1, 0, False, bits
            if length < least_bytes and rate:
                return rate, length, False, bits
            bit_count = min(SERVICE_BITS + 8 * length + TAIL_BITS, most_bits)
            soft = np.zeros(2 * (bit_count + SYMBOL_BITS[rate]), np.float32)
        elif index == 1 and rate == 0 and (excess < 0 or length < least_bytes):  # HT-SIG is turned a quarter
            return rate, length, excess < 0, bits
        index, phase = index + 1, phase + phase_step * SYMBOL
    bits = _decode(soft[: 2 * bit_count])
    descramble(bits)
    return rate, length, False, bits[: SERVICE_BITS + 8 * length]
