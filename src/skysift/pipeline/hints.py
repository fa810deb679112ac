"""What a scan could not look for, so that "No drone" is never taken for more than it is."""

from typing import Any

import numpy as np

from skysift.core.arrays import Interleaved
from skysift.sources.levels import Meter

_CHUNKS_A_READING = 8  # a quarter of a second, and enough values to give the clipped share to 1%
_NO_CENTRE = (
    "The centre frequency is unknown, so links below the noise, and video that only its band tells from a mobile "
    "network's, were not looked for; give --center"
)
_CLIPPED = "The samples are badly clipped, which hides weaker signals and spoils identities; record with less gain"


class BlindSpots:
    """Watches one receiver's chunks for what limits the search."""

    def __init__(self, stored: np.dtype[Any]) -> None:
        # The ring holds unsigned samples centred, and wide integers as floats.
        self._meter = Meter(np.dtype(f"i{stored.itemsize}") if stored.kind in "iu" else stored)
        self._chunk_count, self._lacked_centre, self._was_clipped = 0, False, False

    def add(self, values: Interleaved, center_hz: float | None) -> None:
        self._lacked_centre |= center_hz is None
        self._meter.add(values.reshape(-1, 2))
        self._chunk_count += 1
        if self._chunk_count % _CHUNKS_A_READING == 0:
            self._read()

    @property
    def hints(self) -> tuple[str, ...]:
        self._read()
        return (*[_NO_CENTRE] * self._lacked_centre, *[_CLIPPED] * self._was_clipped)

    def _read(self) -> None:
        self._was_clipped |= bool((level := self._meter.read()) and level.is_saturated)
