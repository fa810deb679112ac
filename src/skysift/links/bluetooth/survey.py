"""How each box begins, all of a chunk's in one kernel call. Times here are in symbols."""

import cmath
import math

import numpy as np

from skysift.core.arrays import Complex, Doubles, Floats
from skysift.dsp.bits import Bits, bits_of
from skysift.dsp.jit import kernel, lean_kernel
from skysift.links.bluetooth import low_energy
from skysift.links.bluetooth.classic import SYNC_BITS, is_sync_word
from skysift.links.bluetooth.modulation import OVERSAMPLING, SYMBOL_RATE_HZ
from skysift.measure.ddc import Ddc, downconvert
from skysift.messages import ble

NOTHING, CLASSIC, LOW_ENERGY, ADVERT, REMOTE_ID, PERHAPS_CODED = range(6)
"""What a box shows."""
_EARLY, _LATE = 12, 28  # how far a packet may start before its box, or after it if the carrier comes up first
_WINDOW = _EARLY + _LATE + SYNC_BITS + 4
_PREAMBLE = low_energy.preamble()[None]
_ADDRESS_BITS = len(low_energy.ADDRESS_BITS)
_MARK_AT = _PREAMBLE.size + 8 * (ble.HEADER_BYTES + 6 + 1)  # after the sender's address and a length
_MARKS = low_energy.whitening(_MARK_AT - _PREAMBLE.size + 32)[:, -32:] ^ bits_of(ble.REMOTE_ID_MARK)
_MOST_ERRORS = 4  # random bits fit the opening once in five million
_REMOTE_ID_SYMBOLS = 300  # less than its advert's 376
_STRAY_STEP, _MOST_STRAYS = 1.9, 3  # radians; classic's steps reach 1.0, and a third of noise's pass this
_DIP_BETWEEN_SYMBOLS = 0.9  # shows the symbol rate, since a change of bit passes through no turn at all
_LOW_ENERGY_PHASE_STEP = (0.92, 1.6)  # radians in a symbol, on average; classic and toys' radios have 0.7


@lean_kernel
def _middle(phase_steps: Floats) -> float:
    """Halfway between the runs of ones and of zeros. The mean will not do, as one of them may be the commoner."""
    mean = size = 0.0
    for phase_step in phase_steps:
        mean += phase_step / len(phase_steps)
    for phase_step in phase_steps:
        size += abs(phase_step - mean) / len(phase_steps)
    high, low, highs, lows = 1e-9 * mean, 1e-9 * mean, 1e-9, 1e-9
    for n in range(1, len(phase_steps) - 1):
        run = (phase_steps[n - 1] + phase_steps[n] + phase_steps[n + 1]) / 3
        if run > mean + 0.7 * size:
            high, highs = high + run, highs + 1
        elif run < mean - 0.7 * size:
            low, lows = low + run, lows + 1
    return (high / highs + low / lows) / 2


@kernel
def _symbol_phase_steps(samples: Complex, first: int, end: int) -> tuple[Floats, float]:
    """Each symbol's turn at the best timing, less the carrier's; and the worst timing's size against the best's.

    The packet must be on from symbol `first` to `end`.
    """
    drift = np.complex64(0)
    for n in range(first * OVERSAMPLING, end * OVERSAMPLING):
        step = samples[n + 1] * samples[n].conjugate()
        # All weigh alike, since a fade can make one of the two tones much the louder.
        drift += step * np.float32(1 / math.sqrt(step.real**2 + step.imag**2 + 1e-30))
    steady = np.complex64(cmath.rect(1.0, -OVERSAMPLING * cmath.phase(drift)))
    best, worst, timing = np.float32(0), np.float32(1e30), 0
    for phase in range(OVERSAMPLING):
        size = np.float32(0)
        for n in range(first * OVERSAMPLING + phase, end * OVERSAMPLING, OVERSAMPLING):
            size += abs((samples[n + OVERSAMPLING] * samples[n].conjugate() * steady).imag)
        worst = min(worst, size)
        if size > best:
            best, timing = size, phase
    phase_steps = np.empty(len(samples) // OVERSAMPLING - 1, np.float32)
    for symbol in range(len(phase_steps)):
        n = symbol * OVERSAMPLING + timing
        phase_step = samples[n + OVERSAMPLING] * samples[n].conjugate() * steady
        phase_steps[symbol] = math.atan2(phase_step.imag, phase_step.real)
    middle = _middle(phase_steps[first:end])
    for symbol in range(len(phase_steps)):
        phase_steps[symbol] -= middle
    return phase_steps, float(worst / (best + 1e-30))


@kernel
def _sliced(phase_steps: Floats) -> Bits:
    bits = np.empty(len(phase_steps), np.uint8)
    for symbol in range(len(phase_steps)):
        bits[symbol] = phase_steps[symbol] > 0
    return bits


@lean_kernel
def _begins_with(bits: Bits, patterns: Bits) -> bool:
    """Any of these rows, or its inverse, as in a mirrored spectrum."""
    for row in range(len(patterns)):
        errors = 0
        for place in range(patterns.shape[1]):
            errors += 1 if bits[place] != patterns[row, place] else 0
        if min(errors, patterns.shape[1] - errors) <= _MOST_ERRORS:
            return True
    return False


@lean_kernel
def _is_spread(phase_steps: Floats) -> bool:
    """Whether most of the power is in long range's patterns. Of other data, at most half is."""
    power, best = np.float32(0), np.float32(0)
    for phase_step in phase_steps:
        power += phase_step * phase_step
    for first in range(4):
        patterned = np.float32(0)
        for n in range(first, len(phase_steps) - 3, 4):
            patterned += (phase_steps[n] + phase_steps[n + 1] - phase_steps[n + 2] - phase_steps[n + 3]) ** 2 / 4
        best = max(best, patterned)
    return bool(best > 0.68 * power)


@lean_kernel
def _has_low_energy_preamble(phase_steps: Floats, preamble_bits: int) -> bool:
    """A preamble, then an access address that keeps the rules for one, all at the right deviation."""
    for place in range(2, preamble_bits + 1):  # the first symbol is often cut short
        step, step_before = phase_steps[place] - phase_steps[place - 1], phase_steps[place - 1] - phase_steps[place - 2]
        if not 0.4 < abs(step) < 2.6 or (place > 2 and step * step_before > 0) or abs(phase_steps[place - 1]) > 1.4:
            return False
    size, run, longest_run, changes, strays = 0.0, 0, 0, 0, 0
    for place in range(preamble_bits, preamble_bits + _ADDRESS_BITS):
        changed = (phase_steps[place] > 0) != (phase_steps[place - 1] > 0)
        run, changes = 1 if changed else run + 1, changes + changed
        size, longest_run = size + abs(phase_steps[place]) / _ADDRESS_BITS, max(longest_run, run)
        strays += not 0.15 < abs(phase_steps[place]) < 2.4
    return (
        strays <= 3
        and longest_run <= 6
        and changes <= 25
        and _LOW_ENERGY_PHASE_STEP[0] < size < _LOW_ENERGY_PHASE_STEP[1]
    )


@lean_kernel
def _is_steady(samples: Complex) -> bool:
    """Whether the envelope is nearer to constant than to that of noise or OFDM, whose moments' ratio is 2."""
    second = fourth = np.float32(0)
    for sample in samples:
        power = sample.real**2 + sample.imag**2
        second, fourth = second + power, fourth + power * power
    return bool(fourth * len(samples) < 1.35 * second**2)


@lean_kernel
def _is_classic_deviation(phase_steps: Floats) -> bool:
    """Whether a sync word was sent, and is not noise whose bits fit by chance."""
    strays = 0
    for phase_step in phase_steps[:SYNC_BITS]:
        strays += abs(phase_step) > _STRAY_STEP
    return strays <= _MOST_STRAYS


@lean_kernel
def _find_preamble(phase_steps: Floats, bits: Bits, is_gfsk: bool, speed: int) -> tuple[int, int]:
    """What kind of packet starts, and at which symbol."""
    sign = NOTHING
    for at in range((_EARLY + _LATE) * speed):
        if speed == 1 and _begins_with(bits[at:], _PREAMBLE):
            return ADVERT, at
        if speed == 1 and is_sync_word(bits[at + 4 :]) and _is_classic_deviation(phase_steps[at + 4 :]):
            return CLASSIC, at
        if is_gfsk and _has_low_energy_preamble(phase_steps[at:], 8 * speed):
            sign = LOW_ENERGY
    return sign, 0


@kernel
def survey(ddc: Ddc, boxes: Doubles) -> Doubles:
    """For each row of start, end and offset: what it shows, and when an advert starts."""
    found, symbol_s = np.zeros((len(boxes), 2)), OVERSAMPLING / ddc.rate_hz
    speed = round(ddc.rate_hz / OVERSAMPLING / SYMBOL_RATE_HZ)
    for index in range(len(boxes)):
        start_s, offset_hz = boxes[index, 0] - _EARLY * speed * symbol_s, boxes[index, 2]
        length = int((boxes[index, 1] - start_s) / symbol_s)
        first, end = (_EARLY + 6) * speed, min(length - 6 * speed, _WINDOW * speed - 1)
        samples = downconvert(ddc, start_s, offset_hz, (_WINDOW * speed + 1) * OVERSAMPLING)
        is_steady = _is_steady(samples[first * OVERSAMPLING : end * OVERSAMPLING])
        if speed > 1 and not is_steady:  # no access code or advert is sought at this speed
            continue
        phase_steps, between_symbols = _symbol_phase_steps(samples, first, end)
        is_gfsk = is_steady and between_symbols < _DIP_BETWEEN_SYMBOLS
        sign, at = _find_preamble(phase_steps, _sliced(phase_steps), is_gfsk, speed)
        if sign == ADVERT and length > _REMOTE_ID_SYMBOLS:
            samples = downconvert(ddc, start_s, offset_hz, (at + _MARK_AT + _MARKS.shape[1] + 1) * OVERSAMPLING)
            if _begins_with(_sliced(_symbol_phase_steps(samples, first, end)[0][at + _MARK_AT :]), _MARKS):
                sign = REMOTE_ID
        elif not sign and speed == 1 and end - first > SYNC_BITS and _is_spread(phase_steps[first:end]):
            sign = PERHAPS_CODED
        found[index, 0], found[index, 1] = sign, start_s + at * symbol_s
    return found
