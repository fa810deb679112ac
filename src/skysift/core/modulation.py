"""The modulations that links are described by, and that bursts are measured to have."""

import math
from typing import NamedTuple, TypeAlias

from skysift.core.units import format_hz, format_seconds

_SAME_TIMES = 0.01  # twice the error of a blind measurement


class Numerology(NamedTuple):
    """The symbol times of an OFDM signal."""

    spacing_hz: float
    symbol_s: float
    """With its cyclic prefix, on average."""
    reference_lengths: tuple[int, ...] = ()
    """Of the Zadoff-Chu symbols that are worth seeking in it."""

    @property
    def cyclic_prefix_s(self) -> float:
        return self.symbol_s - 1 / self.spacing_hz

    @property
    def is_cellular(self) -> bool:
        """Whether it is one of 3GPP's, with 15 kHz times a power of two and fourteen symbols to a slot."""
        is_slotted = math.isclose(self.spacing_hz * self.symbol_s, 15 / 14, rel_tol=_SAME_TIMES)
        return is_slotted and abs(math.remainder(math.log2(self.spacing_hz / 15e3), 1)) < _SAME_TIMES

    def is_like(self, other: "Numerology") -> bool:
        """Whether the two are the same, as far as a blind measurement can tell."""
        return all(math.isclose(*pair, rel_tol=_SAME_TIMES) for pair in zip(self[:2], other[:2], strict=True))

    def as_standard(self) -> "Numerology":
        """Replace measured times by 3GPP's exact ones, if they are those."""
        speed = 2 ** round(math.log2(self.spacing_hz / 15e3))
        exact = SPACING_15_KHZ if speed == 1 else Numerology(15e3 * speed, 1e-3 / 14 / speed)
        return exact if self.is_cellular else self

    def __str__(self) -> str:
        return (
            f"OFDM with {format_hz(self.spacing_hz)} subcarrier spacing: a cyclic prefix repeats "
            f"{format_seconds(1 / self.spacing_hz)} later, once every {format_seconds(self.symbol_s)}"
        )


SPACING_15_KHZ = Numerology(15e3, 1e-3 / 14, reference_lengths=(73, 145, 601, 1201, 2401))
"""3GPP's first numerology (TS 38.211, section 4.2). Drone makers use it too, with references of these lengths."""
SPACING_30_KHZ = Numerology(30e3, 1e-3 / 28)


class Chirps(NamedTuple):
    """Chirp spread spectrum."""

    bandwidth_hz: float
    spreading_factor: int

    @property
    def symbol_s(self) -> float:
        return float(2**self.spreading_factor / self.bandwidth_hz)

    @property
    def slope_hz_s(self) -> float:
        return self.bandwidth_hz / self.symbol_s

    def __str__(self) -> str:
        return f"LoRa chirps {format_hz(self.bandwidth_hz)} wide, at spreading factor {self.spreading_factor}"


class ConstantEnvelope:
    """All that is measured of FSK and its like."""

    def __str__(self) -> str:
        return "A constant envelope, as FSK has"


CONSTANT_ENVELOPE = ConstantEnvelope()
Modulation: TypeAlias = Chirps | ConstantEnvelope
