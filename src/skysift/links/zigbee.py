"""IEEE 802.15.4 at 2.4 GHz, which carries ZigBee and Thread, known by its preamble."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from skysift.core.arrays import Array, Complex, Floats
from skysift.core.bursts import Box, LinkType, Match
from skysift.links.link import Detection, Gate, Link, Rejection, Result, Test, Transmission
from skysift.measure.iq_buffer import IqBuffer

ZIGBEE = LinkType("zigbee", "ZigBee or other IEEE 802.15.4", "ambient")
_CHIP_SAMPLES = 2
_RATE_HZ = 2e6 * _CHIP_SAMPLES
_WIDTH_HZ = 2e6
_FIRST_SEQUENCE = "11011001110000110101001000101110"
_PREAMBLE = (0,) * 8 + (7, 10)  # the preamble and the delimiter 0xA7
_SEARCH_S = 40e-6
_LEAST_CORRELATION = 0.33  # over 320 chips, six standard deviations of anything else
_LEAST_CONTRAST = 7.0  # over the median fit; slower FSK fits every shift better than noise does
_GATE = Gate((0.9e6, 3.2e6), (0.3e-3, 4.5e-3))  # from an acknowledgement to the longest packet
_MATCH = Match(ZIGBEE, 0.97, ("Its packets open with the chip sequences of IEEE 802.15.4",), _WIDTH_HZ)


def _modulate(symbols: Array) -> Complex:
    """Offset QPSK with half-sine pulses. Symbols 1 to 7 are rotations of 0, and 8 to 15 invert their odd chips."""
    first = np.array([2 * int(chip) - 1 for chip in _FIRST_SEQUENCE])
    rotations = np.array([np.roll(first, 4 * step) for step in range(8)])
    chips = np.concatenate([rotations, rotations * (-1) ** np.arange(len(first))])[symbols].ravel()
    pulse = np.sin(np.pi * np.arange(2 * _CHIP_SAMPLES) / (2 * _CHIP_SAMPLES))
    in_phase, quadrature = np.kron(chips[::2], pulse), np.kron(chips[1::2], pulse)
    samples = np.pad(in_phase, (0, _CHIP_SAMPLES)) + 1j * np.pad(quadrature, (_CHIP_SAMPLES, 0))
    return np.asarray(samples, np.complex64)


def _phase_steps(samples: Complex) -> Floats:
    """Which way the phase turns across each chip. A carrier error hardly changes it."""
    return (samples[_CHIP_SAMPLES:] * samples[:-_CHIP_SAMPLES].conj()).imag


@cache
def _preamble() -> Floats:
    phase_steps = _phase_steps(_modulate(np.array(_PREAMBLE)))
    centred: Floats = (phase_steps - phase_steps.mean()) / np.linalg.norm(phase_steps - phase_steps.mean())
    return centred


def _prove(iq: IqBuffer, box: Box) -> Result:
    preamble = _preamble()
    read_s = len(preamble) / _RATE_HZ + 2 * _SEARCH_S
    samples = iq.baseband(replace(box, bandwidth_hz=_WIDTH_HZ), _RATE_HZ, box.start_s - _SEARCH_S, read_s)
    phase_steps = _phase_steps(samples)
    size = float(np.linalg.norm(phase_steps)) * (len(preamble) / len(phase_steps)) ** 0.5
    fits = np.abs(np.correlate(phase_steps, preamble))
    is_there = fits.max() > max(_LEAST_CORRELATION * size, _LEAST_CONTRAST * float(np.median(fits)))
    return Detection(_MATCH) if is_there else Rejection("no preamble")


def transmit(rng: np.random.Generator) -> Iterator[Transmission]:
    """Packets of random bytes, each with its acknowledgement, on the 320 us grid of the back-off."""
    start_s = 0.0
    while True:
        at_s = start_s
        for length in (int(rng.integers(12, 128)), 5):
            symbols = np.concatenate([_PREAMBLE, (length % 16, length // 16), rng.integers(16, size=2 * length)])
            yield (sent := Transmission(at_s, _modulate(symbols), _RATE_HZ, _WIDTH_HZ))
            at_s += sent.duration_s + 192e-6
        start_s += 320e-6 * int(rng.integers(18, 60))


LINK = Link(ZIGBEE, {"2.4ghz": transmit}, [Test([_GATE], _prove)])
