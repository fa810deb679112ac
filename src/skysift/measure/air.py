"""The recent samples, as recognisers and measurements see them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.fft

from skysift.core.arrays import Complex, Interleaved
from skysift.core.bursts import Burst
from skysift.detect.detector import Spur
from skysift.dsp.tuner import lowpass
from skysift.measure.receiver import Receiver, receive


@dataclass
class Air:
    ring: Interleaved
    valid: tuple[int, int]
    """The sample indices that the ring holds."""
    sample_rate_hz: float
    origin_s: float = 0.0
    """The time of sample index 0."""
    dc: complex = 0j
    spurs: Sequence[Spur] = ()
    memo: dict[Any, Any] = field(default_factory=dict)
    """Work on a burst that more than one recogniser needs."""

    known: Sequence[Burst] = ()
    """Drone and cellular bursts of a moment ago. Another on the same channel need only be confirmed."""
    hurried: bool = False
    """A chunk was searched in full a moment ago, and another will be. What failed then needs only a few tries."""

    @classmethod
    def of(cls, samples: Complex, sample_rate_hz: float) -> "Air":
        return cls(np.ascontiguousarray(samples, np.complex64).view(np.float32), (0, len(samples)), sample_rate_hz)

    def receiver(self, rate_hz: float, bandwidth_hz: float, span: int = 16) -> Receiver:
        taps = lowpass(self.sample_rate_hz, rate_hz, bandwidth_hz, span=span)
        origin_s, input_rate_hz = float(self.origin_s), float(self.sample_rate_hz)
        return Receiver(self.ring, self.valid, self.dc, origin_s, input_rate_hz, float(rate_hz), taps)

    def baseband(self, burst: Burst, rate_hz: float, start_s: float, duration_s: float) -> Complex:
        """The burst's band at zero frequency and unit power, over any stretch of time."""
        count = max(1, round(duration_s * rate_hz))
        out = receive(self.receiver(rate_hz, burst.bandwidth_hz), float(start_s), float(burst.offset_hz), count)
        return _without_tones(out, burst.bandwidth_hz / rate_hz) if self._has_strong_spur(burst) else out

    def _has_strong_spur(self, burst: Burst) -> bool:
        spur_hz = sum(
            spur.noise_equivalent_hz
            for spur in self.spurs
            if abs(spur.offset_hz - burst.offset_hz) < 0.6 * burst.bandwidth_hz
        )
        return bool(spur_hz > 0.2 * burst.bandwidth_hz * (1 + 10 ** ((burst.snr_db or 0) / 10)))


def _without_tones(samples: Complex, occupied: float) -> Complex:
    spectrum = scipy.fft.fft(samples, scipy.fft.next_fast_len(len(samples)))
    size = np.abs(spectrum)
    typical = np.float32(np.quantile(size, 1 - min(occupied, 1) / 2) + 1e-20)
    spectrum *= np.where(size > 4 * typical, np.float32(0), 1 / typical)
    cleaned: Complex = scipy.fft.ifft(spectrum, norm="ortho")[: len(samples)]
    return cleaned
