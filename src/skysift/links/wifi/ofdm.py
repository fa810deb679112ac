"""802.11a and g frames (clause 17), to and from samples at the link's own clock.

Later standards keep this opening and header for every frame, and this whole form for beacons.
"""

import cmath
import math

import numpy as np

from skysift.core.arrays import Complex, Floats, Ints
from skysift.dsp import convolutional
from skysift.dsp.bits import Bits, bits_of, free_run, number_at, number_bits
from skysift.dsp.convolutional import viterbi
from skysift.dsp.fft import fft_in_place
from skysift.dsp.jit import kernel
from skysift.links.wifi.standard import (
    FFT_SIZE,
    LONG_SUBCARRIERS,
    LONGEST_FRAME_BYTES,
    PREFIX,
    SCRAMBLER_DELAYS,
    SYMBOL,
)

RATES_MBPS = (6, 9, 12, 18, 24, 36, 48, 54)
"""At the full clock. A rate is known by its index here."""
_RATE_CODES = np.array([0b1011, 0b1111, 0b1010, 0b1110, 0b1001, 0b1101, 0b1000, 0b1100])
_SUBCARRIER_BITS = np.array([1, 1, 2, 2, 4, 4, 6, 6])
_SYMBOL_BITS = 4 * np.array(RATES_MBPS)
_UNIT_POWER = np.array([1, 1, 2, 2, 10, 10, 42, 42]) ** -0.5
_GENERATORS = (0o133, 0o171)
_PUNCTURINGS = ((1, 1), (1, 1, 1, 0), (1, 1, 1, 0, 0, 1))
_TRELLIS = convolutional.trellis(_GENERATORS)
_SERVICE_BITS, _TAIL_BITS = 16, 6
_SEED_BITS = 7
_SCRAMBLER = free_run([1] * _SEED_BITS, SCRAMBLER_DELAYS, 127)
_POLARITY = 1 - 2 * _SCRAMBLER.astype(np.float32)
_PILOTS, _PILOT_SIGNS = np.array([-21, -7, 7, 21]), np.array([1, 1, 1, -1], np.float32)
_DATA = np.array([k for k in range(-26, 27) if k and k not in _PILOTS])
_MIDDLE = len(LONG_SUBCARRIERS) // 2
_PILOT_GAIN = 0.4  # of each symbol's measured turn that is believed
_CHANNEL_GAIN = np.float32(1 / 16)  # quick enough to follow crystals 100 ppm apart


def _places(rate: int) -> Ints:
    """Where each bit on a symbol's carriers stands in the coder's output, before puncturing and interleaving."""
    count, coded = len(_DATA) * _SUBCARRIER_BITS[rate], 2 * _SYMBOL_BITS[rate]
    pattern = next(one for one in _PUNCTURINGS if sum(one) * coded == count * len(one))
    k, group = np.arange(count), max(_SUBCARRIER_BITS[rate] // 2, 1)
    i = count // 16 * (k % 16) + k // 16
    places = np.zeros(len(_DATA) * _SUBCARRIER_BITS.max(), np.int64)
    places[group * (i // group) + (i + count - 16 * i // count) % group] = np.flatnonzero(np.resize(pattern, coded))
    return places


_PLACES = np.stack([_places(rate) for rate in range(len(RATES_MBPS))])


def _subcarriers(bits: Bits, rate: int, first_symbol: int) -> Complex:
    coded = convolutional.encode(bits, _GENERATORS).reshape(-1, 2 * _SYMBOL_BITS[rate])
    per_axis = max(_SUBCARRIER_BITS[rate] // 2, 1)
    gray = coded[:, _PLACES[rate, : len(_DATA) * _SUBCARRIER_BITS[rate]]].reshape(len(coded), len(_DATA), -1, per_axis)
    levels = np.bitwise_xor.accumulate(gray, axis=3) @ (2 << np.arange(per_axis)[::-1]) - (2**per_axis - 1)
    subcarriers = np.zeros((len(coded), len(LONG_SUBCARRIERS)), np.complex64)
    subcarriers[:, _DATA + _MIDDLE] = levels @ np.array([1, 1j])[: levels.shape[2]] * _UNIT_POWER[rate]
    polarity = _POLARITY.take(first_symbol + np.arange(len(coded)), mode="wrap")
    subcarriers[:, _PILOTS + _MIDDLE] = np.outer(polarity, _PILOT_SIGNS)
    return subcarriers


def header_subcarriers(rate: int, length: int) -> Complex:
    """The SIGNAL symbol of a frame of `length` bytes."""
    fields = int(_RATE_CODES[rate]) | length << 5
    return _subcarriers(number_bits(fields | fields.bit_count() % 2 << 17, _SYMBOL_BITS[0]), 0, 0)


def data_subcarriers(frame: bytes, rate: int, scrambler_start: int) -> Complex:
    end = _SERVICE_BITS + 8 * len(frame)
    bits = np.pad(bits_of(frame), (_SERVICE_BITS, _TAIL_BITS + -(end + _TAIL_BITS) % _SYMBOL_BITS[rate]))
    bits ^= np.resize(np.roll(_SCRAMBLER, -scrambler_start), len(bits))
    bits[end : end + _TAIL_BITS] = 0
    return _subcarriers(bits, rate, 1)


def length_to_fill(symbol_count: int, rate: int) -> int:
    """The most bytes that so many data symbols hold."""
    return min((symbol_count * int(_SYMBOL_BITS[rate]) - _SERVICE_BITS - _TAIL_BITS) // 8, LONGEST_FRAME_BYTES)


@kernel
def _spectra(samples: Complex) -> Complex:
    """The channel, from the two long training symbols that `samples` begin with, and then each whole symbol."""
    spectra = np.empty((1 + (len(samples) - 2 * FFT_SIZE) // SYMBOL, FFT_SIZE), np.complex64)
    for n in range(FFT_SIZE):
        spectra[0, n] = (samples[n] + samples[FFT_SIZE + n]) * np.float32(0.5)
    for row in range(1, len(spectra)):
        window = samples[2 * FFT_SIZE + PREFIX + (row - 1) * SYMBOL :]
        for n in range(FFT_SIZE):
            spectra[row, n] = window[n]
    fft_in_place(spectra)
    for k in range(len(LONG_SUBCARRIERS)):
        spectra[0, k - _MIDDLE] *= LONG_SUBCARRIERS[k]
    return spectra


@kernel
def _soft_bits(
    spectra: Complex, first_symbol: int, bit_count: int, rate: int, phase_step: complex
) -> tuple[Floats, complex]:
    """The coder's output for `bit_count` bits. The channel in row 0 and the common `phase_step` follow the signal."""
    channel, places, unit = spectra[0], _PLACES[rate], np.float32(_UNIT_POWER[rate])
    axes, per_axis = min(_SUBCARRIER_BITS[rate], 2), max(_SUBCARRIER_BITS[rate] // 2, 1)
    symbol_count = (bit_count + _SYMBOL_BITS[rate] - 1) // _SYMBOL_BITS[rate]
    soft = np.zeros(2 * _SYMBOL_BITS[rate] * symbol_count, np.float32)
    drift = 0.0
    for index in range(symbol_count):
        heard, out = spectra[1 + first_symbol + index], soft[2 * _SYMBOL_BITS[rate] * index :]
        pilots = 0j
        for n in range(len(_PILOTS)):
            pilots += heard[_PILOTS[n]] * channel[_PILOTS[n]].conjugate() * _PILOT_SIGNS[n]
        error = cmath.phase(pilots * phase_step * _POLARITY[(first_symbol + index) % len(_POLARITY)])
        drift += error * _PILOT_GAIN**2 / 4
        phase_step *= complex(math.cos(_PILOT_GAIN * error + drift), -math.sin(_PILOT_GAIN * error + drift))
        for n in range(len(_DATA)):
            carrier, gain = heard[_DATA[n]] * np.complex64(phase_step), channel[_DATA[n]]
            point, step = carrier * gain.conjugate(), unit * (gain.real**2 + gain.imag**2)
            nearest = np.complex64(0)
            for axis in range(axes):
                # Gray code: each further bit says which side of a fold the point is on.
                value, level, side = point.imag if axis else point.real, np.float32(0), np.float32(1)
                for bit in range(per_axis):
                    out[places[(n * axes + axis) * per_axis + bit]] = -value
                    reach = np.float32(1 << (per_axis - 1 - bit))
                    side = side if value > 0 else -side
                    level, side, value = level + side * reach, -side, reach * step - abs(value)
                nearest += np.complex64(complex(0, level * unit) if axis else complex(level * unit, 0))
            channel[_DATA[n]] += _CHANNEL_GAIN * (carrier - gain * nearest) * nearest.conjugate()
        for n in range(len(_PILOTS)):
            sign = _PILOT_SIGNS[n] * _POLARITY[(first_symbol + index) % len(_POLARITY)]
            channel[_PILOTS[n]] += _CHANNEL_GAIN * (heard[_PILOTS[n]] * phase_step * sign - channel[_PILOTS[n]])
    return soft[: 2 * bit_count], phase_step


@kernel
def read_ofdm(samples: Complex, most_bits: int) -> tuple[int, Bits]:
    """How many data symbols the header announces, or 0 if it is unsound; and the frame's first bits.

    `samples` begin with the two long training symbols. Data of a later standard gives random bits.
    """
    spectra = _spectra(samples)
    soft, phase_step = _soft_bits(spectra, 0, _SYMBOL_BITS[0], 0, 1 + 0j)
    bits = viterbi(soft, _TRELLIS)
    header, parity, rate = number_at(bits, 0, len(bits)), 0, -1
    for bit in bits:
        parity ^= bit
    for index in range(len(_RATE_CODES)):
        if _RATE_CODES[index] == header & 0x1F:
            rate = index
    length = header >> 5 & LONGEST_FRAME_BYTES
    if parity or header >> 18 or rate < 0 or not length:
        return 0, bits[:0]
    all_bits = _SERVICE_BITS + 8 * length + _TAIL_BITS
    symbol_count = (all_bits + _SYMBOL_BITS[rate] - 1) // _SYMBOL_BITS[rate]
    bit_count = min(all_bits, _SERVICE_BITS + most_bits, (len(spectra) - 2) * _SYMBOL_BITS[rate])
    bits = viterbi(_soft_bits(spectra, 1, bit_count, rate, phase_step)[0], _TRELLIS)
    # The service bits are zeros, so the first of them are the scrambler's own.
    recent = number_at(bits, 0, _SEED_BITS)
    for index in range(_SEED_BITS, len(bits)):
        next_bit = (recent ^ recent >> (_SEED_BITS - SCRAMBLER_DELAYS[0])) & 1
        recent = recent >> 1 | next_bit << (_SEED_BITS - 1)
        bits[index] ^= next_bit
    return symbol_count, bits[_SERVICE_BITS : _SERVICE_BITS + 8 * length]
