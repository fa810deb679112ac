"""A bearing from the phases at an array's antennas, and a position where several sensors' bearings cross."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import scipy.fft

from skysift.core.arrays import Array, Complex, Doubles
from skysift.core.earth import Bearing
from skysift.locate.posterior import CONFIDENCE, ON_THE_GROUND, Cells, Estimate, estimate
from skysift.locate.snippets import LIGHT_M_S, whitened

Antennas = tuple[tuple[float, float], ...]

_STEP_DEG = 0.25
_AZIMUTHS_DEG = np.arange(0, 360, _STEP_DEG)
_ELEVATIONS = np.arccos(1 - np.linspace(0.02, 0.8, 20) ** 2)  # to 69 degrees, closest where most drones are
_USUAL_ELEVATION = math.radians(8)  # a drone 70 m up and 500 m away
_PHASE_ERRORS = {2.5: 0.88, 8.0: 0.09, 25.0: 0.03}
"""In degrees, from cables, coupling and reflections, and how often. Tuned: test_a_bearings_error_holds_the_truth."""
_COHERENT_NATS = 20.0
_LEAST_FIT = 0.75  # of the channels' sum, as a share of what they would give in phase: 41 degrees of error at each
_WIDEST_DEG = 40.0
_MIRROR_GAIN = 0.5  # a second direction is given if it narrows the error to this share
_NORMAL_SIGMAS = 1.96
_WILD = 0.01  # the share of bearings that point at a reflector, or at another transmitter


class NoBearingError(Exception):
    """The channels give no bearing. The message says why."""


def covariance(channels: Sequence[Complex]) -> tuple[Array, int]:
    """Correlate the channels of one snippet with each other, and count the samples that went into it."""
    spectra = np.array(whitened(channels, scipy.fft.next_fast_len(len(channels[0]))))
    spectra /= np.linalg.norm(spectra, axis=1, keepdims=True) + np.float32(1e-30)
    return spectra @ spectra.conj().T, int(np.count_nonzero(channels[0]))


def phasors(correlations: Array, sample_count: int) -> tuple[Array, float]:
    """Give the strongest wave's phase at each channel, 0 where a channel is dead, and the phases' error in radians."""
    crossed = correlations - np.diag(correlations.diagonal())
    nats = sample_count * np.abs(crossed) ** 2
    if np.count_nonzero(is_live := nats.max(axis=1) > _COHERENT_NATS) < 2:
        raise NoBearingError("its channels have nothing in common; they must share one oscillator and one clock")
    wave = np.linalg.eigh(crossed)[1][:, -1]
    return is_live * np.exp(1j * np.angle(wave)), float(np.mean(0.5 / nats.sum(axis=1)[is_live])) ** 0.5


def steering(antennas: Antennas, frequency_hz: float, azimuth: Doubles | float, elevation: Doubles | float) -> Array:
    """Give the phasor at each antenna, along the last axis, of a wave from a direction in radians."""
    towards = np.stack([np.sin(azimuth) * np.cos(elevation), np.cos(azimuth) * np.cos(elevation)], axis=-1)
    values: Array = np.exp(2j * np.pi * frequency_hz / LIGHT_M_S * (towards @ np.transpose(antennas)))
    return values


@lru_cache(8)
def _manifold(antennas: Antennas, megahertz: int) -> Array:
    return steering(antennas, 1e6 * megahertz, np.radians(_AZIMUTHS_DEG)[:, None], _ELEVATIONS).astype(np.complex64)


def _apart_deg(one: Doubles | float, other: Doubles | float) -> Doubles:
    apart: Doubles = np.abs((np.subtract(one, other) + 180) % 360 - 180)
    return apart


def _half_width_deg(shares: Doubles, *centres_deg: float) -> float:
    apart_deg = np.min([_apart_deg(_AZIMUTHS_DEG, centre) for centre in centres_deg], axis=0)
    order = np.argsort(apart_deg)
    return float(np.interp(CONFIDENCE, np.cumsum(shares[order]), apart_deg[order])) + _STEP_DEG / 2


def bearing_of(wave: Array, noise: float, antennas: Antennas, frequency_hz: float) -> Bearing:
    """Find the direction whose phases fit `phasors`' best, and its mirror if another fits as well."""
    live = np.count_nonzero(wave)
    fits = np.abs(_manifold(antennas, round(frequency_hz / 1e6)) @ wave.conj().astype(np.complex64))
    if fits.max() < _LEAST_FIT * live:
        raise NoBearingError("its phases fit no direction; check [sensor] antennas, or calibrate with a flight")
    heights = np.exp(-_ELEVATIONS / _USUAL_ELEVATION) * np.gradient(_ELEVATIONS)
    shares = np.zeros(len(_AZIMUTHS_DEG))
    for error_deg, share in _PHASE_ERRORS.items():
        sharpness = 1 / (math.radians(error_deg) ** 2 + noise**2)
        shares += share * sharpness ** ((live - 1) / 2) * (np.exp(sharpness * (fits - live)) @ heights)
    shares /= shares.sum()
    best_deg = float(_AZIMUTHS_DEG[shares.argmax()])
    error_deg, mirror_deg = _half_width_deg(shares, best_deg), None
    is_peak = (shares >= np.roll(shares, 1)) & (shares > np.roll(shares, -1)) & (shares.max() > shares) | (
        (shares == shares.max()) & (best_deg != _AZIMUTHS_DEG)
    )
    other_deg = float(_AZIMUTHS_DEG[(shares * is_peak).argmax()])
    if (narrower_deg := _half_width_deg(shares, best_deg, other_deg)) < _MIRROR_GAIN * error_deg:
        error_deg, mirror_deg = narrower_deg, other_deg
    if error_deg > _WIDEST_DEG:
        raise NoBearingError("many directions fit its phases; keep neighbouring antennas within half a wavelength")
    return Bearing(best_deg, 0.0, error_deg, mirror_deg)


def mean_bearing(bearings: Sequence[Bearing]) -> Bearing:
    """Give the most central of several looks at one transmitter, with an error that covers their scatter."""

    def apart_deg(one: Bearing, other: Bearing) -> float:
        sides = (side for side in (one.bearing_deg, one.mirror_deg) if side is not None)
        return min(float(_apart_deg(side, other.bearing_deg)) for side in sides)

    central = min(bearings, key=lambda one: sum(apart_deg(one, other) for other in bearings))
    scatter_deg = float(np.quantile([apart_deg(central, other) for other in bearings], 0.75))
    error_deg = max(float(np.median([one.error_deg or 0 for one in bearings])), _NORMAL_SIGMAS * scatter_deg)
    return Bearing(central.bearing_deg, bearings[-1].time_s, min(error_deg, 180.0), central.mirror_deg)


def bearings_fix(sensors_m: Doubles, bearings: Sequence[Bearing]) -> Estimate:
    """Locate from two or more sensors' bearings. The second hypothesis is that one of them is wild."""

    def likelihood(cells: Cells) -> Doubles:
        sound, either = np.zeros(len(cells.side_m)), np.zeros(len(cells.side_m))
        for sensor_m, bearing in zip(sensors_m, bearings, strict=True):
            east_m, north_m = (cells.centres_m - sensor_m)[:, :2].T
            blur_deg = np.degrees(cells.side_m / math.sqrt(12) / (np.hypot(east_m, north_m) + cells.side_m / 4))
            sigma_deg = np.hypot((bearing.error_deg or _WIDEST_DEG) / _NORMAL_SIGMAS, blur_deg)
            sides = [side for side in (bearing.bearing_deg, bearing.mirror_deg) if side is not None]
            off = [_apart_deg(np.degrees(np.arctan2(east_m, north_m)), side) / sigma_deg for side in sides]
            density = (1 - _WILD) * np.exp(-np.square(off) / 2).mean(axis=0) / sigma_deg / math.sqrt(2 * math.pi)
            sound, either = sound + np.log(density + 1e-300), either + np.log(density + _WILD / 360)
        return np.array([sound, either + np.log(1e-12 - np.expm1(np.minimum(sound - either, 0)))])

    return estimate(likelihood, sensors_m, ON_THE_GROUND)
