"""Frequency-shift keying: making it, and testing a packet for a bit rate and a deviation."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.fft

from skysift.core.arrays import Array, Complex
from skysift.core.modulation import ConstantEnvelope
from skysift.core.units import format_hz

_LEAST_OVERSAMPLING, _RATE_MARGIN = 4, 1.3  # samples a bit; and the sample rate over Carson's width, for the skirts
_BANDWIDTH_TIME = 0.5  # of the Gaussian filter, as radio chips set it by default
_PULSE_BITS = 2  # on either side: the Gaussian is below 1e-12 there
_TEST_OVERSAMPLING, _SMOOTHED = 8, 5  # the frequency is averaged over a little more than half a bit
_RATE_ERROR = 0.002  # a chip's divider cannot give every rate exactly
_LINE_NATS = 10.0  # what has no such bit rate passes about one test in 5,000
_DEVIATION_SHARES = (0.52, 1.2)  # shaping and noise lower it; tuned: test_fsk_is_told_from_its_neighbours
_WHOLE_TURN = 0.025  # of a circle: the phase then strays by about a radian in fifty bits
_TONE_NATS = 9.0  # noise passes this in two given bins once in 65 million tries, and a test makes some 10,000
_LEAST_TONE = 0.1  # of the strongest line, which may be the preamble's; its further lines are weaker than this
_CLICK = 1.5  # of the deviation: more is noise


@dataclass(frozen=True)
class Fsk(ConstantEnvelope):
    """Two-level frequency-shift keying."""

    bit_rate_hz: float
    deviation_hz: float
    preamble: tuple[int, ...] = (0, 1)
    is_gaussian: bool = True

    @property
    def bandwidth_hz(self) -> float:
        """Carson's rule; up to the index of MSK, the bit rate holds 99% of the power."""
        return self.bit_rate_hz + (2 * self.deviation_hz if 4 * self.deviation_hz > self.bit_rate_hz else 0)

    def __str__(self) -> str:
        return f"FSK at {self.bit_rate_hz / 1e3:g} kbit/s, with a deviation of {format_hz(self.deviation_hz)}"

    def modulate(self, bits: Array) -> tuple[Complex, float]:
        """Give the samples of these bits, and their rate. A 1 is the higher frequency."""
        oversampling = max(_LEAST_OVERSAMPLING, math.ceil(_RATE_MARGIN * self.bandwidth_hz / self.bit_rate_hz))
        levels, rate_hz = (2.0 * bits - 1).repeat(oversampling), oversampling * self.bit_rate_hz
        if self.is_gaussian:
            time = np.arange(-_PULSE_BITS * oversampling, _PULSE_BITS * oversampling + 1) / oversampling
            pulse = np.exp(-2 * (np.pi * _BANDWIDTH_TIME * time) ** 2 / np.log(2))
            levels = np.convolve(levels, pulse / pulse.sum(), "same")
        cycles = (np.cumsum(levels) - levels) * (self.deviation_hz / rate_hz)
        return np.exp(2j * np.pi * cycles).astype(np.complex64), rate_hz

    def find_carrier_hz(self, spectrum: Complex, rate_hz: float, reach_hz: float) -> float | None:
        """Test a packet's spectrum, which has zero in its middle. Give its carrier if it has this modulation.

        The carrier is sought within `reach_hz` of zero.
        """
        bin_hz, middle = rate_hz / len(spectrum), len(spectrum) // 2
        half = round(self.bandwidth_hz / bin_hz / 2)
        reach = min(round(reach_hz / bin_hz), middle - half - 1)
        heard = spectrum[middle - reach - half : middle + reach + half + 1]
        has_tones = abs(self.deviation_hz / self.bit_rate_hz - 1) < _WHOLE_TURN
        found = self._find_tones(heard, bin_hz) if has_tones else self._find_bit_rate(heard, bin_hz, half)
        return None if found is None else (found - reach - half) * bin_hz

    def _find_tones(self, spectrum: Complex, bin_hz: float) -> float | None:
        """Each bit turns the phase by a whole circle, which leaves spectral lines a bit rate from the carrier."""
        power = np.abs(spectrum) ** 2
        peaks = np.maximum(np.maximum(power[:-2], power[2:]), power[1:-1])
        apart = round(2 * self.bit_rate_hz / bin_hz)
        weaker = np.minimum(peaks[:-apart], peaks[apart:])
        lower = int(weaker.argmax())
        centre = lower + 1 + apart // 2
        if weaker[lower] < _LEAST_TONE * power.max():
            return None
        near = apart // 8
        background = max(np.median(power[max(0, at - near) : at + near]) for at in (lower, lower + apart)) / math.log(2)
        return centre if weaker[lower] > _TONE_NATS * background else None

    def _find_bit_rate(self, spectrum: Complex, bin_hz: float, half: int) -> float | None:
        """The frequency's distance from the carrier dips at every change of bit, which gives a line at the bit rate."""
        running = np.cumsum(np.abs(spectrum) ** 2)
        centre = half + int((running[2 * half :] - running[: -2 * half]).argmax())
        size = scipy.fft.next_fast_len(round(_TEST_OVERSAMPLING * self.bit_rate_hz / bin_hz))
        samples = scipy.fft.ifft(spectrum[centre - half : centre + half], size)
        steps = np.cumsum(samples[1:] * samples[:-1].conj()) * np.exp(-2j * np.pi * half / size)
        frequency_hz = np.angle(steps[_SMOOTHED:] - steps[:-_SMOOTHED]) * (size * bin_hz / (2 * np.pi))
        frequency_hz = frequency_hz.clip(-_CLICK * self.deviation_hz, _CLICK * self.deviation_hz)
        is_high = frequency_hz > 0
        if is_high.all() or not is_high.any():
            return None
        error_hz = float(frequency_hz[is_high].mean() + frequency_hz[~is_high].mean()) / 2
        distance_hz = np.abs(frequency_hz - error_hz)
        mean_hz = float(distance_hz.mean())
        lines = np.abs(scipy.fft.rfft(distance_hz - mean_hz, 2 * size)) ** 2  # padded, so that no line is straddled
        at = round(2 * self.bit_rate_hz / bin_hz)
        doubt = 1 + round(_RATE_ERROR * at)
        line, background = lines[at - doubt : at + doubt + 1].max(), np.median(lines[3 * at // 4 : 5 * at // 4])
        nats, share = (
            line / (background + 1e-30) * math.log(2),
            (mean_hz + 2 * math.sqrt(line) / size) / self.deviation_hz,
        )
        is_it = nats > _LINE_NATS and _DEVIATION_SHARES[0] < share < _DEVIATION_SHARES[1]
        return centre + error_hz / bin_hz if is_it else None
