"""What a link declares: its type, the tests that recognise it, and the waveforms that they are checked on.

A test returns a `Detection` or a `Rejection` and changes nothing. The dispatcher decides which boxes it sees.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from math import inf
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from skysift.core.arrays import Complex
from skysift.core.box_array import BoxArray, Origin
from skysift.core.bursts import Box, Burst, LinkType, Match
from skysift.core.identity import Identity
from skysift.core.modulation import Modulation
from skysift.measure.iq_buffer import IqBuffer
from skysift.measure.symbols import Symbols

if TYPE_CHECKING:
    from skysift.links.hopper import ConfuserClock, HopMode
    from skysift.links.ofdm import OfdmMode


class Gate(NamedTuple):
    """The boxes that are worth a test. The limits are exclusive."""

    bandwidth_hz: tuple[float, float] = (0.0, inf)
    duration_s: tuple[float, float] = (0.0, inf)
    crossed: bool | None = None
    """With `continuous`, what the box's flag must be, or None for either."""
    continuous: bool | None = None
    also: Origin | None = None
    """A further kind of box to take, besides the fitted and the doubtful."""

    def admits(self, box: Box) -> bool:
        (narrowest_hz, widest_hz), (shortest_s, longest_s) = self.bandwidth_hz, self.duration_s
        fits = narrowest_hz < box.bandwidth_hz < widest_hz and shortest_s < box.duration_s < longest_s
        return fits and self.crossed in (None, box.crossed) and self.continuous in (None, box.continuous)


class Detection(NamedTuple):
    """A test's answer for a box that it recognises."""

    match: Match
    box: Box | None = None
    """The burst's true extent, where the test has measured it."""
    identities: tuple[Identity, ...] = ()
    undecoded: str | None = None
    modulation: Modulation | None = None
    symbols: Symbols | None = None
    """The OFDM symbols that it rests on, if a neighbouring cell could have lent them their timing."""


class Rejection(NamedTuple):
    """A test's answer for any other box. The reason is a short phrase, which users read."""

    reason: str
    needs_more_time: bool = False
    """A longer look at its channel may yet give it a name."""


Result: TypeAlias = Detection | Rejection


@dataclass(frozen=True, eq=False)
class Survey:
    """A test that sees every box in its gates, all at once. It is for links whose any burst may hold an identity."""

    gates: Sequence[Gate]
    prove: Callable[[IqBuffer, BoxArray], Sequence[Result]]


class Stage(IntEnum):
    """When a test runs. A box that one stage names, or shows to be a fragment, is spared the later ones."""

    PROOF = 0
    """The waveform decides."""
    INFERENCE = 1
    """The waveform leaves a doubt, which the band settles."""
    SEARCH = 2
    """A slow search through the whole box."""


@dataclass(frozen=True, eq=False)
class Test:
    """A test of one box. In a crowded band it sees only those that the budget allows."""

    __test__ = False  # not one of pytest's

    gates: Sequence[Gate]
    prove: Callable[[IqBuffer, Box], Result]
    confirm: Callable[[IqBuffer, Box, Detection], Result] | None = None
    """A cheap test for a box on a channel that `prove` has settled, given that detection with its box."""
    stage: Stage = Stage.PROOF
    rank: Callable[[Box], float] = attrgetter("area")
    """The box that ranks highest is tested first, since its proof may settle its channel."""


class SequenceDetector(Protocol):
    """A test of the bursts that stayed unknown, over several chunks. Each receiver has its own."""

    def observe(self, iq: IqBuffer, bursts: Sequence[Burst]) -> Any:
        """Take what is needed from one chunk's samples. Any thread may call it, so it changes nothing."""

    def conclude(self, observed: Any) -> Iterable[tuple[Burst, Result]]:
        """Take each chunk's observations in turn, and give those of its bursts that it has an answer for."""


@dataclass(frozen=True)
class Transmission:
    """One burst of a generator, at unit power."""

    start_s: float
    samples: Complex
    sample_rate_hz: float
    bandwidth_hz: float
    hop: float | None = None
    """Where a hopping link puts it, from 0 at the bottom of the band to 1 at the top."""

    @property
    def duration_s(self) -> float:
        return len(self.samples) / self.sample_rate_hz


Waveform: TypeAlias = Callable[[np.random.Generator], Iterator[Transmission]]
"""An endless run of transmissions, in order, from time 0."""


@dataclass(frozen=True, eq=False)
class Link:
    """One line of the registry."""

    type: LinkType
    waveforms: Mapping[str, Waveform]
    """By variant; the first is the default."""
    tests: Sequence[Survey | Test] = ()
    sequence_detector: Callable[[], SequenceDetector] | None = None
    weak_modes: "Sequence[OfdmMode]" = ()
    """Its modes that are also sought below the noise."""
    hop_modes: "Sequence[HopMode]" = ()
    """Its modes that no single burst proves, and that are known by their timing."""
    takes_unlisted_hoppers: bool = False
    clocks: "Sequence[ConfuserClock]" = ()
    """The clocks that its bursts keep to, which could make them pass for a hopper's."""
    shows_sample_rate: bool = True
    """False if it looks valid at almost any sample rate."""
    slowed_form_of: str | None = None
    """A commoner link that is exactly this one when it is read at too low a sample rate."""

    @property
    def name(self) -> str:
        return self.type.name

    @property
    def title(self) -> str:
        return self.type.title
