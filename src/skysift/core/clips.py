"""The samples that an alert rests on."""

import secrets
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np

from skysift.core.arrays import Complex

MOST_CLIP_SAMPLES = 1 << 22
"""Of all an alert's moments together."""
LONGEST_MOMENT_S = 3.0  # Remote ID gives the serial number at least this often
LONGEST_EXCERPT_S = 0.04


def kept_width_hz(bandwidth_hz: float) -> float:
    """A burst's box leaves out the weak edges of its spectrum, which a demodulator needs."""
    return bandwidth_hz + 800e3


@dataclass(frozen=True)
class Excerpt:
    """One burst, filtered to its own band, moved to 0 Hz and brought to unit power. Zeros stand for a bystander."""

    samples: Complex
    link: str
    frequency_hz: float | None
    """Of 0 Hz in the samples."""
    bandwidth_hz: float
    start_s: float
    time_utc: datetime | None
    offset_hz: float = 0.0
    """From the tuning that it was heard in."""
    snr_db: float = 10.0
    is_named: bool = False
    """It gave a serial number, or another id of the aircraft."""

    @property
    def clarity(self) -> tuple[bool, float]:
        return self.is_named, self.snr_db


@dataclass(frozen=True)
class Clip:
    """One moment of an alert: a run of its track's own bursts, and nothing of what lay beside or between them."""

    alert_id: str
    sample_rate_hz: float
    excerpts: tuple[Excerpt, ...]
    moment: str = field(default_factory=lambda: secrets.token_hex(8))
    """The same for each longer clip of that moment."""

    @property
    def clarity(self) -> tuple[bool, float]:
        return max(excerpt.clarity for excerpt in self.excerpts)

    @property
    def airtime_s(self) -> float:
        return sum(len(excerpt.samples) for excerpt in self.excerpts) / self.sample_rate_hz

    def at_rate(self, rate_hz: float) -> "Clip":
        """At a whole multiple of its rate."""
        if (factor := round(rate_hz / self.sample_rate_hz)) == 1:
            return self
        excerpts = tuple(replace(one, samples=_upsampled(one.samples, factor)) for one in self.excerpts)
        return replace(self, sample_rate_hz=rate_hz, excerpts=excerpts)


def _upsampled(samples: Complex, factor: int) -> Complex:
    spectrum = np.fft.fft(samples)
    padded = np.insert(spectrum, (len(samples) + 1) // 2, np.zeros((factor - 1) * len(samples)))
    upsampled: Complex = np.fft.ifft(padded).astype(np.complex64) * factor * (samples != 0).repeat(factor)
    return upsampled
