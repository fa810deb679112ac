import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st
from support import noise

from skysift.detect.spectrogram import Grid
from skysift.dsp.cyclic_prefix import find_cyclic_prefix
from skysift.dsp.power_spectra import fill_power_spectra
from skysift.dsp.tuner import lowpass, ring_of, tune
from skysift.dsp.zadoff_chu import zadoff_chu
from skysift.measure.cepstrum import cepstrum_and_autocorrelation, peak_lags
from skysift.measure.features import fourth_order_cumulant, power_spectrum


@pytest.mark.parametrize("lanes", [4, 8, 16])
@pytest.mark.parametrize("kind", [np.int16, np.float32])
@pytest.mark.parametrize("rate_hz", [2e6, 10e6, 20e6, 61.44e6, 100e6, 250e6, 1e9])
def test_the_spectrogram_is_scipys_at_every_vector_width(rate_hz, kind, lanes):
    grid = Grid.for_rate(rate_hz)
    values = (3000 * (noise(37 * grid.row_samples) + 0.25 - 0.1j)).view(np.float32).astype(kind)
    samples, power = values.astype(np.float32).view(np.complex64), np.empty((37, grid.bins), np.float32)
    dc = fill_power_spectra(values, grid.frames_per_row, power, lanes)
    options = {"noverlap": 0, "detrend": False, "return_onesided": False, "scaling": "spectrum"}
    frames = np.fft.fftshift(scipy.signal.spectrogram(samples, window="hann", nperseg=grid.bins, **options)[2].T, 1)
    np.testing.assert_allclose(power, frames.reshape(37, -1, grid.bins).mean(axis=1), rtol=1e-3, atol=1e-2)
    window = scipy.signal.get_window("hann", grid.bins)
    assert dc == pytest.approx(np.mean(samples.reshape(-1, grid.bins) @ window) / window.sum(), rel=1e-4)


@given(step=st.floats(0.3, 40), center=st.floats(-0.5, 0.5), within=st.floats(-0.25, 0.25), start=st.floats(0, 9e3))
def test_the_tuner_passes_a_tone_in_its_band_from_anywhere_in_a_ring(step, center, within, start):
    offset, first = within / max(step, 1), 7_000
    indices = np.arange(first, first + 20_000)
    ring = np.empty(20_000, np.complex64)
    ring[indices % len(ring)] = np.exp(2j * np.pi * (center + offset) * indices)
    out, start = np.empty(200, np.complex64), first + 1_000 + start
    taps = lowpass(step, 1, 0.6 * min(step, 1))
    tune(ring_of(ring.view(np.float32)), (first, first + len(ring)), 0j, start, step, center, taps, out)
    np.testing.assert_allclose(out, np.exp(2j * np.pi * offset * (start + step * np.arange(200))), atol=0.02)


def test_prefix_evidence_in_noise_keeps_to_its_stated_odds():
    nats = np.array([find_cyclic_prefix(noise(18_000, seed), 1024, 1097.0).nats for seed in range(600)])
    assert (nats > 9).mean() < 3 * 30 * np.exp(-9)
    assert nats.max() > 0


def test_the_cumulant_has_its_textbook_values():
    rng = np.random.default_rng(0)
    assert fourth_order_cumulant(noise(100_000)) == pytest.approx(0, abs=0.03)
    assert fourth_order_cumulant(1j ** rng.integers(0, 4, 10_000)) == pytest.approx(-1, abs=0.01)
    assert fourth_order_cumulant((-1 + 0j) ** rng.integers(0, 2, 10_000)) == pytest.approx(-2, abs=0.01)


@given(root=st.integers(1, 600), count=st.integers(1, 1300))
def test_zadoff_chu_keeps_to_its_formula(root, count):
    n = np.arange(count)
    np.testing.assert_allclose(zadoff_chu(root, 601, count), np.exp(-1j * np.pi * root * n * (n + 1) / 601), atol=1e-5)


@given(count=st.integers(64, 5000))
def test_the_power_spectrum_is_welch_s(count):
    samples = noise(count)
    offsets_hz, spectrum = power_spectrum(samples, 1e6)
    expected = scipy.signal.welch(samples, 1e6, nperseg=len(spectrum), detrend=False, return_onesided=False)
    np.testing.assert_allclose(offsets_hz, np.fft.fftshift(expected[0]))
    np.testing.assert_allclose(spectrum / spectrum.sum(), np.fft.fftshift(expected[1]) / expected[1].sum(), rtol=1e-3)


def test_the_cepstrum_is_the_transform_of_the_log_magnitude():
    samples = noise(3000) + 0.5 * np.roll(noise(3000), 100)
    cepstrum, autocorrelation = cepstrum_and_autocorrelation(samples, 1.0)
    expected = np.abs(np.fft.ifft(np.log(np.abs(np.fft.fft(samples, 4000)))))
    np.testing.assert_allclose(cepstrum[1:], expected[1:1000], atol=1e-3)
    assert peak_lags(cepstrum, 24, 1) == peak_lags(autocorrelation, 24, 1) == [100]
