"""802.11b frames at 1 and 2 Mbit/s (clauses 15 and 16). They are read at 20 MS/s, like the others."""

import cmath
import math
import struct

import numpy as np

from skysift.core.arrays import Complex, Floats
from skysift.dsp.bits import Bits, bits_of, feed_back, number_at
from skysift.dsp.crc import Crc
from skysift.dsp.jit import kernel
from skysift.links.wifi.standard import BARKER, BIT_RATE_HZ, FULL_CLOCK_HZ, LONGEST_FRAME_BYTES, SCRAMBLER_DELAYS
from skysift.measure.ddc import mirror

RATES_MBPS = (1, 2)
SYMBOL = round(FULL_CLOCK_HZ / BIT_RATE_HZ)
SEARCH_SAMPLES = 57 * SYMBOL
"""Fits in the short preamble."""
HEADER_CRC = Crc(16, 0x1021, start=0xFFFF, lsb_first=True)
_LONG_DELIMITER, _SHORT_DELIMITER = 0xF3A0, 0x05CF
_LONG_ENDING, _SHORT_ENDING = _LONG_DELIMITER << 16 | 0xFFFF, _SHORT_DELIMITER << 16
_HEADER_BITS = 48
_RATE_CODES = (10, 20, 55, 110)  # in 100 kbit/s
_RESERVED_SERVICE_BITS = 0x1300
_CODE = BARKER[(2 * np.arange(SYMBOL) + 1) * len(BARKER) // (2 * SYMBOL)]
_STEP_HZ = BIT_RATE_HZ / 2  # half a step costs 1 dB of the code's gain
_STEPS = 9  # how far a fade can draw a box's centre from the channel's
_PHASE_STEPS = np.exp(-1j * np.pi / SYMBOL * np.outer(np.arange(-_STEPS, _STEPS + 1), np.arange(2 * SYMBOL))).astype(
    np.complex64
)
_PULSE_RATIO = 2.5  # noise passes about once in 10**10
_LEAST_GAIN = 2.0  # of the 20 that despreading gives a clean frame; noise gives 1
_LEAST_COHERENCE = 0.3  # of 56 phase steps; random ones reach it once in 150
_PROFILE_GAIN = np.float32(1 / 32)
_SLIP_EVERY = 128  # symbols; quick enough to follow crystals 300 ppm apart


def symbols(frame: bytes, rate_mbps: int, *, short_preamble: bool = False) -> Complex:
    """Give the phase of each microsecond of a frame, before it is spread."""
    fields = struct.pack("<BBH", 10 * rate_mbps, 0, 8 * len(frame) // rate_mbps)
    header = fields + struct.pack("<H", HEADER_CRC.of(fields) ^ 0xFFFF)
    preamble, delimiter = (bytes(7), _SHORT_DELIMITER) if short_preamble else (b"\xff" * 16, _LONG_DELIMITER)
    preamble += struct.pack("<H", delimiter)
    past = (1, 1, 0, 1, 1, 0, 0) if short_preamble else (0, 0, 1, 1, 0, 1, 1)
    bits = feed_back(past, SCRAMBLER_DELAYS, bits_of(preamble + header + frame))
    slow = 8 * len(preamble if short_preamble else preamble + header) if rate_mbps == 2 else len(bits)
    first, second = bits[slow:].reshape(-1, 2).T
    quarters = np.cumsum(np.concatenate([2 * bits[:slow], 2 * first + (first ^ second)]))
    phases: Complex = np.array([1, 1j, -1, -1j], np.complex64)[quarters % 4]
    return phases


@kernel
def _despread(samples: Complex) -> Complex:
    """The code's correlation at every sample of all the whole symbols but the last."""
    pulses = np.empty((len(samples) // SYMBOL - 1) * SYMBOL, np.complex64)
    heard, out = samples.view(np.float32), pulses.view(np.float32)
    for n in range(np.uint64(len(out))):
        total = np.float32(0)
        for chip in range(SYMBOL):
            total += heard[n + np.uint64(2 * chip)] * _CODE[chip]
        out[n] = total
    return pulses


@kernel
def _recentre(profile: Floats) -> int:
    """Move the profile one sample towards having its peak in the middle. Returns how the window must move."""
    peak = 0
    for n in range(SYMBOL):
        peak = n if profile[n] > profile[peak] else peak
    if abs(peak - SYMBOL // 2) < 3:
        return 0
    step = 1 if peak > SYMBOL // 2 else -1
    for n in range(SYMBOL - 1):
        place = n if step > 0 else SYMBOL - 1 - n
        profile[place] = profile[place + step]
    return step


@kernel
def _phase_steps(pulses: Complex) -> Complex:
    """Each symbol against the one before, summed over the echoes in proportion to their recent power."""
    phase_steps, profile = np.empty(len(pulses) // SYMBOL - 1, np.complex64), np.zeros(SYMBOL, np.float32)
    slip = 0
    for index in range(len(phase_steps)):
        if index % _SLIP_EVERY == _SLIP_EVERY - 1:
            slip += _recentre(profile)
        first = min(max(index * SYMBOL + slip, 0), len(pulses) - 2 * SYMBOL)
        before, now = pulses[first:], pulses[first + SYMBOL :]
        mean, total = np.float32(0), np.complex64(0)
        for n in range(SYMBOL):
            profile[n] += _PROFILE_GAIN * (now[n].real ** 2 + now[n].imag ** 2 - profile[n])
            mean += profile[n] / np.float32(SYMBOL)
        for n in range(SYMBOL):
            total += now[n] * before[n].conjugate() * max(profile[n] / mean - np.float32(1), np.float32(0))
        phase_steps[index] = total
    return phase_steps


@kernel
def _steady_phase_step(phase_steps: Complex) -> tuple[complex, float]:
    """What the carrier's error adds to every turn, but for its sign; and how well they all keep to it."""
    total, size = 0j, 1e-30
    for phase_step in phase_steps:
        total += phase_step * phase_step
        size += phase_step.real**2 + phase_step.imag**2
    half = cmath.phase(total) / 2
    return complex(math.cos(half), math.sin(half)), abs(total) / size


@kernel
def find_code(samples: Complex) -> tuple[bool, int, float]:
    """Say if despreading gives one binary pulse a microsecond, as preambles do; where to start; and the offset."""
    shifted, powers = np.empty_like(samples), np.empty(SYMBOL, np.float32)
    # A pulse must also stand above all that is heard, or the skirts of a narrow signal at 1 Mbit/s would pass.
    best, best_step, peak, found = np.float32(0), -1, 0, False
    for sample in samples:
        best += np.float32(_LEAST_GAIN) * (sample.real**2 + sample.imag**2)
    for step in range(len(_PHASE_STEPS)):
        for first in range(0, len(samples), 2 * SYMBOL):
            source, target = samples[first : first + 2 * SYMBOL], shifted[first:]
            for n in range(len(source)):
                target[n] = source[n] * _PHASE_STEPS[step, n]
        pulses, mean = _despread(shifted), np.float32(0)
        for n in range(SYMBOL):
            powers[n] = 0
        for first in range(0, len(pulses), SYMBOL):
            symbol = pulses[first:]
            for n in range(SYMBOL):
                powers[n] += symbol[n].real ** 2 + symbol[n].imag ** 2
        for n in range(SYMBOL):
            mean += powers[n] / np.float32(SYMBOL)
        for n in range(SYMBOL):
            if powers[n] > max(best, _PULSE_RATIO * mean):
                best, best_step, peak = powers[n], step, n
        if best_step == step:
            found = _steady_phase_step(_phase_steps(pulses[(peak + SYMBOL // 2) % SYMBOL :]))[1] > _LEAST_COHERENCE
    # From there each pulse is in the middle of its symbol, with room for echoes and drift.
    return found, peak - SYMBOL // 2, (best_step - _STEPS) * _STEP_HZ


@kernel
def _bits(phase_steps: Complex, steady: complex, slow: int) -> Bits:
    """Descrambled: one bit from each of the first `slow` turns, and two from each of the rest."""
    bits = np.empty(2 * len(phase_steps) - slow, np.uint8)
    for index in range(len(phase_steps)):
        phase_step = phase_steps[index] * steady.conjugate()
        if index < slow:
            bits[index] = phase_step.real < 0
        else:
            bits[2 * index - slow], bits[2 * index - slow + 1] = (
                phase_step.real + phase_step.imag < 0,
                phase_step.real < phase_step.imag,
            )
    for index in range(len(bits) - 1, SCRAMBLER_DELAYS[1] - 1, -1):
        bits[index] ^= bits[index - SCRAMBLER_DELAYS[0]] ^ bits[index - SCRAMBLER_DELAYS[1]]
    return bits


@kernel
def _find_header(bits: Bits) -> tuple[int, bool, bool]:
    """The bit after the first delimiter, or 0; if it is the short preamble's; and if all the bits are inverted."""
    recent, whole = 0x55555555, 0xFFFFFFFF
    for index in range(len(bits) - _HEADER_BITS):
        recent = recent >> 1 | (1 << 31 if bits[index] else 0)
        for ending in (_LONG_ENDING, _SHORT_ENDING):
            if recent == ending or recent == ending ^ whole:
                return index + 1, ending == _SHORT_ENDING, recent != ending
    return 0, False, False


@kernel
def _frame(phase_steps: Complex) -> tuple[int, Bits]:
    steady = _steady_phase_step(phase_steps[: SEARCH_SAMPLES // SYMBOL])[0]
    header, short, inverted = _find_header(_bits(phase_steps, steady, len(phase_steps)))
    steady = -steady if inverted else steady
    bits, data = _bits(phase_steps, steady, header if short else len(phase_steps)), header + _HEADER_BITS
    fields = number_at(bits, header, min(len(bits) - header, 32))
    rate_code, duration_us = fields & 0xFF, fields >> 16
    too_long = duration_us * rate_code > 80 * LONGEST_FRAME_BYTES
    if not header or rate_code not in _RATE_CODES or fields & _RESERVED_SERVICE_BITS or too_long:
        return 0, bits[:0]
    if rate_code == _RATE_CODES[1] and not short:
        bits = _bits(phase_steps, steady, data)
    end = (data - _HEADER_BITS // 2 if short else data) + duration_us + 1
    return end * SYMBOL, bits[data : data + (duration_us * rate_code // 10 if rate_code <= _RATE_CODES[1] else 0)]


@kernel
def read_dsss(samples: Complex) -> tuple[int, Bits, Bits]:
    """Give where the first frame ends, or 0 with no sound header; its bits; and those if the spectrum is mirrored.

    `samples` start where `find_code` says. There are no bits at the rates above 2 Mbit/s.
    """
    phase_steps = _phase_steps(_despread(samples))
    end, bits = _frame(phase_steps)
    mirror(phase_steps)
    mirrored_end, mirrored_bits = _frame(phase_steps)
    return max(end, mirrored_end), bits, mirrored_bits
