"""A burst, and what the stages learn about it."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from skysift.core.identity import Identity

Kind: TypeAlias = Literal["drone", "controller", "ambient", "unknown"]


@dataclass(frozen=True, slots=True)
class Match:
    """A recogniser's answer."""

    link: str
    kind: Kind
    confidence: float
    evidence: tuple[str, ...]
    channel_hz: float | None
    """The width that this emitter occupies, however much of it was heard; None if it hops."""
    channel_offset_hz: float | None = None
    """The channel's centre, where it is known better than the burst's own."""
    bursts_needed: int = 1
    """Circumstantial evidence has to recur before it makes a track."""
    variant: str | None = None
    """The family within a hopping link. Two families are two transmitters."""


@dataclass(frozen=True, slots=True)
class OfdmTiming:
    useful_symbol_s: float
    total_symbol_s: float
    snr_db: float | None
    """From the prefix's likeness to its original, if every symbol had one."""

    @property
    def cyclic_prefix_s(self) -> float:
        return self.total_symbol_s - self.useful_symbol_s

    @property
    def subcarrier_spacing_hz(self) -> float:
        return 1 / self.useful_symbol_s


@dataclass(frozen=True, slots=True)
class Features:
    """The characteristic vector of Guan et al., measured blind."""

    bandwidth_hz: float
    cumulant: float
    spectral_kurtosis: float | None
    timing: OfdmTiming | None
    """None for what has no cyclic prefix, or is too short or weak to show one."""


@dataclass(slots=True, eq=False)
class Burst:
    """A box in time and frequency. A continuous signal is a run of them, end to end."""

    start_s: float
    duration_s: float
    offset_hz: float
    bandwidth_hz: float
    center_hz: float | None
    """The tuning that it was heard in."""
    snr_db: float | None
    crossed: bool = False
    """It is long, and most of the power in its box is that of louder bursts."""
    continuous: bool = False
    """It never paused, so it was found in the shape of the noise floor."""
    match: Match | None = None
    features: Features | None = None
    clue: object = None
    """What a recogniser saw that names nothing yet, for its link's follower."""
    identities: tuple[Identity, ...] = ()
    undecoded: str | None = None
    """For a burst that should hold an identity and gave none, a sentence on which stage stopped."""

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

    @property
    def link(self) -> str:
        return self.match.link if self.match else "unknown"

    def shared_hz(self, other: "Burst") -> float:
        """How much spectrum the two have in common; negative is the gap between them."""
        reach_hz = (self.bandwidth_hz + other.bandwidth_hz) / 2 - abs(self.position_hz - other.position_hz)
        return min(reach_hz, self.bandwidth_hz, other.bandwidth_hz)
