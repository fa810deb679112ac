"""How a hopping link is described. Each mode is a row of numbers, which the hop search reads."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from skysift.core.bursts import Box, Burst, LinkType
from skysift.core.modulation import CONSTANT_ENVELOPE, Chirps, Modulation
from skysift.dsp.fsk import Fsk
from skysift.links.link import Gate
from skysift.measure.envelope import BOX_BLUR_HZ

FALSE_PROOFS_PER_HOUR = 0.01
"""How often unrelated packets may line up well enough to pass for a link."""
USUAL_SPREAD = 3e-3
"""Of the periods of transmitters that are timed by a ceramic resonator."""
_LENGTH_RATIO = 1.3  # the lengths of FSK packets are worked out from bytes and bit rates, so they fit only roughly
_WIDTH_SHARES = (0.4, 1.3)  # of Carson's width: a weak box holds only the spectrum's top, a strong one its skirts


def fsk_widths_hz(fsk: Fsk) -> tuple[float, float]:
    """Give the narrowest and the widest box that a packet makes."""
    return _WIDTH_SHARES[0] * fsk.bandwidth_hz, _WIDTH_SHARES[1] * fsk.bandwidth_hz + BOX_BLUR_HZ


class HopTiming(NamedTuple):
    """When a link sends, and how often it changes channel."""

    period_s: float
    spread: float = USUAL_SPREAD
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
    shortest_packet_s: float | None = None
    """Where the sources leave the length open, it may be anything from this to `packet_s`."""
    is_measured: bool = False
    """Its timing is so like that of other traffic that its bit rate and deviation are measured too."""

    @cached_property
    def gate(self) -> Gate:
        """The boxes that its packets make, unless they are chirps."""
        if isinstance(self.modulation, Gate):
            return self.modulation
        assert isinstance(self.modulation, Fsk)
        lengths_s = (self.shortest_packet_s or self.packet_s) / _LENGTH_RATIO, self.packet_s * _LENGTH_RATIO
        narrowest_hz, widest_hz = fsk_widths_hz(self.modulation)
        # A receiver's DC spike hides part of a box, which does not matter where the modulation itself is measured.
        return Gate((0 if self.is_measured else narrowest_hz, widest_hz), lengths_s)

    def allows(self, measured: Modulation | None) -> bool:
        """Whether its packets could be measured to have this modulation."""
        if isinstance(self.modulation, Gate):
            return not isinstance(measured, Chirps)
        return isinstance(self.modulation, Fsk) if measured is CONSTANT_ENVELOPE else measured == self.modulation

    def fits(self, packet: Burst) -> bool:
        """Whether a packet whose modulation it allows could be one of its own."""
        if isinstance(self.modulation, Chirps):
            return True  # a long packet may come in pieces
        return self.gate.admits(packet) and not (packet.match and isinstance(self.modulation, Gate))

    def length_error(self, packet: Box) -> float:
        """Say how far a packet's length is from its own, as the logarithm of their ratio."""
        shortest_s = self.shortest_packet_s or self.packet_s
        return math.log(max(packet.duration_s / self.packet_s, shortest_s / packet.duration_s, 1))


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
    has_any_modulation: bool = False
    """It could also send chirps, or the very FSK of a listed mode."""
