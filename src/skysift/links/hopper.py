"""How a hopping link is described. Each mode is a row of numbers, which the hop search reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from skysift.core.bursts import Box, Burst, LinkType
from skysift.core.modulation import CONSTANT_ENVELOPE, Chirps
from skysift.links.link import Gate
from skysift.measure.envelope import BOX_BLUR_HZ

_LENGTH_RATIO = 1.3  # the lengths of FSK packets are worked out from bytes and bit rates, so they fit only roughly
_WIDTH_SHARES = (0.4, 1.3)  # of Carson's width: a weak box holds only the spectrum's top, a strong one its skirts


class Fsk(NamedTuple):
    """Frequency-shift keying."""

    bit_rate_hz: float
    deviation_hz: float
    preamble: tuple[int, ...] = (0, 1)

    @property
    def bandwidth_hz(self) -> float:
        """Carson's rule; up to the index of MSK, the bit rate holds 99% of the power."""
        return self.bit_rate_hz + (2 * self.deviation_hz if 4 * self.deviation_hz > self.bit_rate_hz else 0)


class HopTiming(NamedTuple):
    """When a link sends, and how often it changes channel."""

    period_s: float
    spread: float = 3e-3
    """The share by which one transmitter's period may differ from another's."""
    packets_per_hop: int = 1
    fewest_channels: int = 3
    twin_s: float | None = None
    """From one packet's start to the other's, for a link that sends two in each period."""
    drawn_from: int = 0
    """How many periods it could have been, if it is not a listed one but was drawn from the packets."""


@dataclass(frozen=True, eq=False)
class HopMode:
    """One mode of a hopping link."""

    type: LinkType
    family: str
    detail: str
    modulation: Fsk | Chirps | Gate
    """A gate stands for a modulation that is not known, and says what its boxes look like."""
    packet_s: float
    timing: HopTiming
    channels: int
    listens_every: int = 0
    """Every so many periods it sends nothing, and waits for telemetry."""

    @cached_property
    def _fsk_gate(self) -> Gate:
        assert isinstance(self.modulation, Fsk)
        narrowest_hz, widest_hz = (share * self.modulation.bandwidth_hz for share in _WIDTH_SHARES)
        lengths_s = self.packet_s / _LENGTH_RATIO, self.packet_s * _LENGTH_RATIO
        return Gate((narrowest_hz, widest_hz + BOX_BLUR_HZ), lengths_s)

    def fits(self, packet: Burst) -> bool:
        """Whether a packet could be one of its own."""
        if isinstance(self.modulation, Chirps) or isinstance(packet.modulation, Chirps):
            return self.modulation == packet.modulation
        if isinstance(self.modulation, Gate):
            return not packet.match and self.modulation.admits(packet)
        return packet.modulation is CONSTANT_ENVELOPE and self._fsk_gate.admits(packet)


class ConfuserClock(NamedTuple):
    """The clock of a transmitter that is no controller, but whose bursts keep time and change frequency."""

    cycle_s: float
    accuracy: float
    could_send: Callable[[Box, Sequence[Box], bool], bool]
    """Given a typical packet, all of them, and whether their period is a listed one."""
    sources: int = 3
    """How many may be on it at once."""
    has_slots: bool = False
    """Its packets start a few whole cycles apart so often that such packets are not searched at all."""
