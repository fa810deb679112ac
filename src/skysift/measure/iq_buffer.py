"""The recent samples, from which tests and measurements down-convert their bursts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.fft

from skysift.core.arrays import Complex, Floats, Interleaved
from skysift.core.bursts import Box
from skysift.detect.floor import Spur
from skysift.dsp.tuner import lowpass, ring_of
from skysift.measure.ddc import Ddc, downconvert

_SPUR_REACH = 0.6  # of a box's width, from its centre: as far as its filter passes
_STRONG_SPUR_SHARE = 0.2  # of the power in a box: more costs a test about 1 dB
_TONE_RATIO = 4.0  # in amplitude, over the median bin: noise passes it in one bin of 65,000


@dataclass
class IqBuffer:
    """One chunk's view of the ring of samples."""

    ring: Interleaved
    valid: tuple[int, int]
    """The sample indices that the ring holds."""
    sample_rate_hz: float
    origin_s: float = 0.0
    """The time of sample index 0."""
    dc: complex = 0j
    spurs: Sequence[Spur] = ()
    center_hz: float | None = None
    floor: Floats | None = None
    """The noise floor of each of the spectrogram's bins, without its spurs."""
    cache: dict[Any, Any] = field(default_factory=dict, init=False)
    """What `measure` has down-converted from it, so that no burst is down-converted twice."""

    @classmethod
    def of(cls, samples: Complex, sample_rate_hz: float) -> "IqBuffer":
        return cls(np.ascontiguousarray(samples, np.complex64).view(np.float32), (0, len(samples)), sample_rate_hz)

    @property
    def span_s(self) -> tuple[float, float]:
        """The times of its first sample and of its end."""
        return self.origin_s + self.valid[0] / self.sample_rate_hz, self.origin_s + self.valid[1] / self.sample_rate_hz

    def ddc(self, rate_hz: float, bandwidth_hz: float, span: int = 16) -> Ddc:
        """Make a down-converter with this output rate and passband. `span` is its filter's length in output samples."""
        taps = lowpass(self.sample_rate_hz, rate_hz, bandwidth_hz, span=span)
        origin_s, input_rate_hz = float(self.origin_s), float(self.sample_rate_hz)
        return Ddc(ring_of(self.ring), self.valid, self.dc, origin_s, input_rate_hz, float(rate_hz), taps)

    def baseband(
        self, box: Box, rate_hz: float, start_s: float, duration_s: float, *, keep_tones: bool = False
    ) -> Complex:
        """Down-convert a box's band over any stretch of time, at unit power. Strong spurs are cut out of it."""
        count = max(1, round(duration_s * rate_hz))
        out = downconvert(self.ddc(rate_hz, box.bandwidth_hz), float(start_s), float(box.offset_hz), count)
        return out if keep_tones or not self._has_strong_spur(box) else _without_tones(out, box.bandwidth_hz / rate_hz)

    def _has_strong_spur(self, box: Box) -> bool:
        reach_hz = _SPUR_REACH * box.bandwidth_hz
        spur_hz = sum(one.noise_equivalent_hz for one in self.spurs if abs(one.offset_hz - box.offset_hz) < reach_hz)
        return bool(spur_hz > _STRONG_SPUR_SHARE * box.bandwidth_hz * (1 + 10 ** ((box.snr_db or 0) / 10)))


def _without_tones(samples: Complex, occupied: float) -> Complex:
    spectrum = scipy.fft.fft(samples, scipy.fft.next_fast_len(len(samples)))
    size = np.abs(spectrum)
    typical = np.float32(np.quantile(size, 1 - min(occupied, 1) / 2) + 1e-20)
    spectrum *= np.where(size > _TONE_RATIO * typical, np.float32(0), 1 / typical)
    cleaned: Complex = scipy.fft.ifft(spectrum, norm="ortho")[: len(samples)]
    return cleaned
