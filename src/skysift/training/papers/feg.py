"""The Feature Engineering Generator of Yang et al., from spectra to a network's input."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from skysift.core.arrays import Floats, Mask
from skysift.training.data.spectra import Spectra, joined

_TINY = 1e-37
_LOG_FLOOR = 1e-14


@dataclass(frozen=True)
class Generator:
    """How each band is smoothed and scaled. The defaults are the paper's."""

    averages: tuple[int | None, ...] = (20, 40)
    """For each band, the bins in its moving average, or None to leave the band out."""
    joined: bool = False
    """The original processing: two bands scaled to meet, and then normalised as one."""

    def smoothed(self, spectra: Spectra) -> Floats:
        """Give the moving average of each band that is kept."""
        power = joined(spectra.power) if self.joined and not spectra.as_published else spectra.power
        kept = [(band, bins) for band, bins in enumerate(self.averages) if bins]
        return np.stack([uniform_filter1d(power[:, band], bins).clip(min=0) for band, bins in kept], axis=1)

    def _peaks(self, power: Floats) -> Floats:
        peaks: Floats = power.max(axis=(1, 2) if self.joined else 2, keepdims=True) + _TINY
        return peaks

    def scaled_by_class(self, spectra: Spectra) -> Floats:
        """Divide each class by its own maximum. This needs the label, so no unknown signal can be scaled so."""
        power = self.smoothed(spectra)
        peaks = self._peaks(power)
        for label in np.unique(spectra.labels):
            power[spectra.labels == label] /= peaks[spectra.labels == label].max(axis=0)
        return power

    def label_free(self, spectra: Spectra, taught: Mask) -> Floats:
        """Divide by the training rows' maximum or, if the classes were scaled already, each row by its own."""
        power = self.smoothed(spectra)
        power /= self._peaks(power) if spectra.as_published else self._peaks(power)[taught].max(axis=0)
        return power


def standardised_log(scaled: Floats, taught: Mask) -> Floats:
    """Take logarithms and standardise them, so that a network can see the weak rows. The paper does not."""
    logs = np.log(scaled + np.float32(_LOG_FLOOR))
    standard: Floats = (logs - logs[taught].mean(axis=0)) / (logs[taught].std(axis=0) + np.float32(1e-6))
    return standard
