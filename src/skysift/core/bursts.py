"""A burst, and what the stages learn about it."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

from skysift.core.identity import Identity
from skysift.core.modulation import Modulation, Numerology

Kind: TypeAlias = Literal["drone", "controller", "ambient", "unknown"]
Role: TypeAlias = Literal["video", "control", "identity", "traffic"]
# Echoes may spoil half of a short prefix. Tuned: test_lookalikes_raise_none.
_LEAST_EVENNESS, _LEAST_CORRELATION = 0.6, 0.4
_FLAT = 0.6  # of a receiver's band: its filter's slope begins at about 0.75, and seems to begin earlier in a fade
_PASSED = 0.92  # of a receiver's band: beyond it, the filter may leave a signal under the converter's noise


@dataclass(frozen=True, slots=True, eq=False)
class LinkType:
    """What the later stages need to know of a link, so that none of them has to know its name."""

    name: str
    title: str
    kind: Kind
    role: Role = "traffic"
    family: str | None = None
    """A video link and a control link of one family are the two ends of one radio system."""
    maker: str | None = None
    """An aircraft that sends one maker's identity link sends only that maker's video."""
    lost_after_s: float = 3.0
    """The silence that ends a track."""
    may_be_fixed: bool = False
    """A link between two buildings looks the same, so a site may declare it."""
    period_s: float | None = None
    """The time between the bursts of an identity link."""
    channels_hz: tuple[float, ...] = ()
    """Where a sweep should wait for an identity link, the likeliest first."""


UNKNOWN = LinkType("unknown", "Unknown", "unknown")


@dataclass(frozen=True, slots=True)
class Match:
    """The link that a burst was recognised as, and the evidence."""

    type: LinkType
    confidence: float
    """For people to read. No decision depends on it, except which of a track's matches is shown."""
    evidence: tuple[str, ...]
    channel_hz: float | None
    """The width that this emitter occupies, however much of it was heard; None if it hops."""
    channel_position_hz: float | None = None
    """The channel's centre, like `Box.position_hz`, where it is known better than the burst's own."""
    bursts_needed: int = 1
    """Circumstantial evidence has to recur before it makes a track."""
    variant: str | None = None
    """The family within a hopping link. Two families are two transmitters."""
    is_conclusive: bool = True
    """The waveform proves it, so later bursts on its channel need only be confirmed."""
    fills_channel: bool = False
    """Every unnamed box inside its channel is part of it."""
    within_s: float = math.inf
    """The time in which the bursts that it needs must come."""
    fewest_places: int = 1
    """How many different channels the bursts that it needs must lie on."""
    votes: int = 1
    """Its weight against other inconclusive names on its channel."""
    hops: bool = False
    """It keeps changing channel, so that all its bursts make one track."""
    needs_a_frame: bool = False
    """It could be part of a cell on shared spectrum, unless its bursts keep to a frame."""
    if_it_stays: "Match | None" = None
    """What it is instead, if it turns out never to change channel."""
    is_unchanged: bool = False
    """It has been there since start-up, at one level."""
    channel_snr_db: float | None = None
    """The level of a signal that fills its channel and never pauses. Each of its boxes is only a ripple on that."""
    numerology: Numerology | None = None
    """Its symbol times, if it is OFDM that another link could be taken for."""

    @property
    def link(self) -> str:
        return self.type.name

    @property
    def kind(self) -> Kind:
        return self.type.kind


@dataclass(frozen=True, slots=True)
class OfdmTiming:
    """Symbol times that were measured without knowing the link."""

    useful_symbol_s: float
    total_symbol_s: float
    snr_db: float | None
    """From the cyclic prefix's correlation with its original, if every symbol had one."""
    correlation: float = 0.0
    evenness: float = 0.0
    """1 if every symbol has its share of the evidence, and less if only a few carry it."""

    @property
    def cyclic_prefix_s(self) -> float:
        return self.total_symbol_s - self.useful_symbol_s

    @property
    def subcarrier_spacing_hz(self) -> float:
        return 1 / self.useful_symbol_s

    def is_plain(self, snr_db: float | None) -> bool:
        """Whether every symbol's prefix is as like its original as that SNR allows. Other signals mimic one faintly."""
        snr = 10 ** ((snr_db or 0) / 10)
        return self.evenness > _LEAST_EVENNESS and self.correlation > _LEAST_CORRELATION * snr / (1 + snr)


@dataclass(frozen=True, slots=True)
class Features:
    """The characteristic vector of Guan et al., measured without knowing the link."""

    bandwidth_hz: float
    cumulant: float
    spectral_kurtosis: float | None
    timing: OfdmTiming | None
    """None for what has no cyclic prefix, or is too short or weak to show one."""


@dataclass(slots=True, eq=False)
class Box:
    """A rectangle in time and frequency. A continuous signal is a run of them, end to end."""

    start_s: float
    duration_s: float
    offset_hz: float
    bandwidth_hz: float
    center_hz: float | None
    """The tuning that it was heard in."""
    snr_db: float | None
    crossed: bool = False
    """It is long, and most of the power in it is that of louder bursts."""
    continuous: bool = False
    """It never paused, so it was found in the shape of the noise floor."""

    @property
    def end_s(self) -> float:
        return self.start_s + self.duration_s

    @property
    def frequency_hz(self) -> float | None:
        return None if self.center_hz is None else self.center_hz + self.offset_hz

    @property
    def position_hz(self) -> float:
        """Its frequency, or its offset if the centre is unknown. Offsets from two tunings cannot be compared."""
        return (self.center_hz or 0.0) + self.offset_hz

    @property
    def area(self) -> float:
        """Duration times bandwidth: how many independent values it holds."""
        return self.duration_s * self.bandwidth_hz

    def is_cut(self, side: int, sample_rate_hz: float) -> bool:
        """Whether it reaches the receiver's lower (-1) or upper (1) edge, so that the signal may go on beyond it."""
        return side * self.offset_hz + self.bandwidth_hz / 2 > _PASSED * sample_rate_hz / 2

    def is_on_the_slope(self, side: int, sample_rate_hz: float) -> bool:
        """Whether it reaches the slope of the receiver's filter on one side, which may be what ends it there."""
        return side * self.offset_hz + self.bandwidth_hz / 2 > _FLAT * sample_rate_hz / 2

    def edges_hz(self, sample_rate_hz: float) -> tuple[float, float]:
        """Its lowest and highest position, without any part that wraps round the edge of the receiver's band."""
        center_hz, half_hz = self.center_hz or 0.0, sample_rate_hz / 2
        low_hz, high_hz = self.offset_hz - self.bandwidth_hz / 2, self.offset_hz + self.bandwidth_hz / 2
        return center_hz + max(low_hz, -half_hz), center_hz + min(high_hz, half_hz)

    def shared_hz(self, other: "Box") -> float:
        """How much spectrum the two have in common; negative is the gap between them."""
        reach_hz = (self.bandwidth_hz + other.bandwidth_hz) / 2 - abs(self.position_hz - other.position_hz)
        return min(reach_hz, self.bandwidth_hz, other.bandwidth_hz)


@dataclass(slots=True, eq=False)
class Burst(Box):
    """A box, with what it was recognised as or why it was not."""

    match: Match | None = None
    identities: tuple[Identity, ...] = ()
    undecoded: str | None = None
    """For a burst that should hold an identity and gave none, a sentence on which stage stopped."""
    modulation: Modulation | None = None
    """Of a narrow packet, where it was measured."""
    features: Features | None = None
    why_unknown: str | None = None
    needs_more_time: bool = False
    """It has no name yet, but looks like a drone's link, and a longer look may tell."""

    @property
    def type(self) -> LinkType:
        return self.match.type if self.match else UNKNOWN

    @property
    def link(self) -> str:
        return self.type.name
