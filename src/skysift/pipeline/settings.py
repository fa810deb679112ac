"""What the pipeline is asked for, how its samples come, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, TypeAlias

from skysift.core.clips import Clip
from skysift.core.events import Event
from skysift.core.pictures import Boxes, Portrait, Waterfall
from skysift.links.link import Link
from skysift.messages.makers import Makers
from skysift.site.site import Site

if TYPE_CHECKING:
    from skysift.models.model import Model


@dataclass(frozen=True)
class Progress:
    """How far a scan has come."""

    samples_done: int
    unsettled_hz: float | None = None
    """Where the last chunk held a signal that a longer look may show to be a drone."""


Item: TypeAlias = Event | Progress | Waterfall | Portrait | Boxes | Clip


@dataclass(frozen=True)
class Options:
    """What a scan or a watch is asked to do."""

    sensor_id: str
    bursts: bool = False
    measure_all: bool = False
    pictures: bool = False
    site: Site | None = None
    makers: Makers | None = None
    model: "Model | None" = None
    watching: bool = False
    """Give the page its pictures, and each alert its clip."""
    exercise: bool = False
    rate_was_typed: bool = False
    links: Mapping[str, Link] | None = None
    """The user's own, which are sought after the built-in ones."""


class Shed(IntEnum):
    """Work that a radio may do without, the least valuable first. Each level includes those before it."""

    NOTHING = 0
    MEASUREMENTS = 1
    FAINT_SIGNALS = 2
    BRIEF_BURSTS = 3


class FlowControl:
    """How the samples come. A file's are all there, and can wait."""

    shed = Shed.NOTHING

    def has(self, sample_count: int) -> bool:
        """Whether that many can be read at once."""
        return True


@dataclass(frozen=True)
class Segment:
    """Samples with no retune or gap in them."""

    origin_s: float
    center_hz: float | None
    length: float
    usable: float = 1.0
    """The share of the band that counts. A sweep leaves the edges, where aliases fall, to its other tunings."""
