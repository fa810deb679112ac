"""The characteristic vector of Guan et al. for one burst."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy.fft

from skysift.core.arrays import Complex, Doubles, Floats
from skysift.core.bursts import Box, Features
from skysift.detect.spectrogram import WIDEST_BIN_HZ
from skysift.dsp.fft import centring_window, fft_in_place
from skysift.dsp.jit import kernel
from skysift.dsp.weak_cyclic_prefix import blank_impulses, whitened
from skysift.measure.iq_buffer import IqBuffer
from skysift.measure.timing import measure_timing

_OVERSAMPLING = 1.5
_STEADY_ENVELOPE = -0.8  # a cumulant below this is a single carrier, whatever repeats in it
_LOWEST_SYMBOL_RATE = 0.3  # of the width
_MOST_SAMPLES_FOR_A_LINE = 1 << 17  # show a roll-off of 0.15 at 0 dB
_FEWEST_LINES, _BANDS = 256, 4
_SYMBOL_LINE_NATS = 28.0  # noise passes in one of 10,000 lines once in 100 million tries
_TONE_NATS, _TONE_REACH = 20.0, 3  # over the mean of the spectrum, within so many bins
_SAME_RATE = 1e-3
_COMB_RATIO = 5.0  # of the strongest line to its neighbours; tuned: test_lookalikes_raise_none
_MARGIN_S = 8e-6  # a box's edge may cut off the first or last prefix
_MOST_SAMPLES = 49_152  # 25 symbols of the widest, slowest link
_SHORTEST_CLEAR_S = 1e-3  # a dozen of the longest symbols


def clearest_part(box: Box, others: Sequence[Box]) -> Box:
    """Cut out the longest time in which none of the others crosses a box, if that is long enough to measure."""
    crossing = sorted((one.start_s, one.end_s) for one in others if one.start_s < box.end_s and one.end_s > box.start_s)
    gaps_s, from_s = [], box.start_s
    for start_s, end_s in [*crossing, (box.end_s, box.end_s)]:
        gaps_s.append((start_s - from_s, from_s))
        from_s = max(from_s, end_s)
    duration_s, start_s = max(gaps_s)
    return replace(box, start_s=start_s, duration_s=duration_s) if duration_s > _SHORTEST_CLEAR_S else box


def burst_baseband(
    iq: IqBuffer, burst: Box, margin_s: float = 0.0, most_samples: int = _MOST_SAMPLES
) -> tuple[Complex, float]:
    """As much of the burst as the measurements need, and its sample rate."""
    # Quarter-octave steps, so that similar bursts share a filter.
    rate_hz = 1e3 * 2 ** (math.ceil(4 * math.log2(_OVERSAMPLING * burst.bandwidth_hz / 1e3)) / 4)
    duration_s = min(burst.duration_s, most_samples / rate_hz) + 2 * margin_s
    samples = iq.baseband(burst, rate_hz, burst.start_s - margin_s, duration_s)
    if burst.continuous:  # then whatever is louder for a moment is other traffic
        blank_impulses(samples)
    return samples, rate_hz


@kernel
def fourth_order_cumulant(samples: Complex) -> float:
    """C42 over the squared power: 0 for noise and OFDM, -1 for a constant envelope."""
    powers, squares, pseudo = np.float32(1e-15), np.float32(0), np.complex64(0)
    for n in range(len(samples)):
        power = samples[n].real ** 2 + samples[n].imag ** 2
        powers, squares, pseudo = powers + power, squares + power**2, pseudo + samples[n] * samples[n]
    return float((len(samples) * squares - pseudo.real**2 - pseudo.imag**2) / powers**2 - 2)


@kernel
def _welch(samples: Complex, window: Floats) -> Floats:
    size = len(window)
    spectra = np.zeros((max(1, 2 * len(samples) // size - 1), size), np.complex64)
    for index in range(len(spectra)):
        segment = samples[index * size // 2 :][:size]
        for n in range(len(segment)):
            spectra[index, n] = complex(segment[n].real * window[n], segment[n].imag * window[n])
    fft_in_place(spectra)
    power = np.zeros(size, np.float32)
    for spectrum in spectra:
        for k in range(size):
            power[k] += (spectrum[k].real ** 2 + spectrum[k].imag ** 2) / np.float32(len(spectra))
    return power


def _window_for(samples: Complex) -> Floats:
    """As long as still leaves some sixteen segments to average."""
    return centring_window(min(512, 2 ** max(2, int(math.log2(max(len(samples), 1) / 8)))))


def power_spectrum(samples: Complex, rate_hz: float) -> tuple[Doubles, Floats]:
    """Give Welch's estimate, and the offset of each of its bins."""
    size = len(window := _window_for(samples))
    return np.linspace(-rate_hz / 2, rate_hz / 2, size, endpoint=False), _welch(samples, window)


@kernel
def _band(spectrum: Floats, occupied: float, snr: float) -> tuple[int, float]:
    """Count the bins between the outermost that stand above the noise and within 6 dB of the typical one.

    Also gives their kurtosis, or 0 if they have none.
    """
    middle, reach = len(spectrum) // 2, int(occupied * len(spectrum) / 2)
    typical = np.median(spectrum[middle - reach : middle + reach + 1])
    noise, low, high = typical / (1 + snr), 0, len(spectrum)
    least = max(typical / 4, (typical + noise) / 2 if noise > typical / 8 else 0)
    while spectrum[low] < least:
        low += 1
    while spectrum[high - 1] < least:
        high -= 1
    mean, second, fourth = spectrum[low:high].sum() / (high - low) + 1e-30, 0.0, 0.0
    for k in range(low, high):
        second, fourth = second + (spectrum[k] / mean - 1) ** 2, fourth + (spectrum[k] / mean - 1) ** 4
    return high - low, (high - low) * fourth / second**2 if high - low > 3 and second else 0.0


def measure(iq: IqBuffer, burst: Box) -> Features:
    """Measure a burst's bandwidth, cumulant, spectral kurtosis and OFDM symbol times."""
    with_margins, rate_hz = burst_baseband(iq, burst, _MARGIN_S)
    margin = int(_MARGIN_S * rate_hz)
    samples = with_margins[margin : len(with_margins) - margin]
    spectrum, snr = (
        _welch(samples, _window_for(samples)),
        math.inf if burst.snr_db is None else 10 ** (burst.snr_db / 10),
    )
    bin_count, kurtosis = _band(spectrum, burst.bandwidth_hz / rate_hz, snr)
    cumulant = fourth_order_cumulant(samples)
    return Features(
        bandwidth_hz=min(bin_count * rate_hz / len(spectrum), iq.sample_rate_hz),
        cumulant=cumulant,
        spectral_kurtosis=kurtosis or None,
        timing=measure_timing(with_margins, rate_hz, burst.bandwidth_hz) if cumulant > _STEADY_ENVELOPE else None,
    )


def symbol_rates_hz(iq: IqBuffer, box: Box) -> tuple[float, ...]:
    """Find the symbol rate of a single carrier, at which its power pulses. OFDM and noise have none.

    A high rate folds back, so there are two that it may be.
    """
    samples, rate_hz = burst_baseband(iq, box, most_samples=_MOST_SAMPLES_FOR_A_LINE)
    power = np.abs(whitened(samples, box.bandwidth_hz / rate_hz, faint_tones_too=True)) ** 2  # or they would beat
    lines = np.abs(scipy.fft.rfft(power - power.mean(), size := scipy.fft.next_fast_len(len(power), real=True))) ** 2
    first = round(size * _LOWEST_SYMBOL_RATE * box.bandwidth_hz / rate_hz)
    if len(lines := lines[first:]) < _FEWEST_LINES:
        return ()
    background = np.median(lines[: len(lines) // _BANDS * _BANDS].reshape(_BANDS, -1), axis=1).max() / math.log(2)
    line_hz = (first + int(lines.argmax())) * rate_hz / size
    rates_hz = line_hz, rate_hz - line_hz
    # Whatever wraps round the receiver's band pulses at the sample rate.
    is_wrapped = any(math.isclose(one, iq.sample_rate_hz, rel_tol=_SAME_RATE) for one in rates_hz)
    # A spreading code, as in 802.11b, gives a comb of lines.
    strong = np.flatnonzero(lines > max(lines.max() / _COMB_RATIO, _SYMBOL_LINE_NATS / 2 * background))
    is_one_line = len(strong) and np.ptp(strong) < _SAME_RATE * size
    if not (lines.max() > _SYMBOL_LINE_NATS * background and is_one_line) or is_wrapped:
        return ()
    return () if _is_a_spurs_offset(iq, box, samples, rate_hz, line_hz) else rates_hz


def _is_a_spurs_offset(iq: IqBuffer, box: Box, samples: Complex, rate_hz: float, line_hz: float) -> bool:
    """Whether a spur lies that far from the centre. Clipping then makes the noise pulse as they beat."""
    if any(abs(abs(spur.offset_hz) - line_hz) < WIDEST_BIN_HZ for spur in iq.spurs):  # cut out of the samples
        return True
    power = np.abs(scipy.fft.fft(samples, size := scipy.fft.next_fast_len(len(samples)))) ** 2
    places = np.rint((np.array([[-line_hz], [line_hz]]) - box.offset_hz) / rate_hz * size).astype(int)
    return bool(
        power.take(places + np.arange(-_TONE_REACH, _TONE_REACH + 1), mode="wrap").max() > _TONE_NATS * power.mean()
    )
