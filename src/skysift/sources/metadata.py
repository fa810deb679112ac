"""What is known of a file so far, and where each value came from."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skysift.core.earth import Place
from skysift.core.errors import SkysiftError
from skysift.core.units import count_of
from skysift.sources.file import File
from skysift.sources.recording import LOWEST_RATE_HZ, SegmentStart
from skysift.sources.sample_types import format_name, stored_type

MOST_CHANNELS = 64
_ROUNDED_HZ = 1000  # names give the centre in whole kilohertz


class Given(NamedTuple):
    """What the user says of a file, which wins over what it says itself."""

    sample_rate_hz: float | None = None
    center_hz: float | None = None
    format: str | None = None
    channel: int | None = None
    channels: int | None = None
    variable: str | None = None
    as_is: bool = False
    lowest_rate_hz: float = LOWEST_RATE_HZ


class Fact(NamedTuple):
    """A setting of a recording, and where it came from."""

    value: Any
    origin: str
    """Such as `--rate`, `its name (gqrx)` or `Q5.TXT`."""

    @property
    def is_given(self) -> bool:
        return self.origin.startswith("--")


@dataclass
class FileMetadata:
    """Each reader adds what it finds. If one gives up, the rest still describes the file."""

    path: Path
    given: Given
    layers: list[str] = field(default_factory=list)
    """What kind of file it is, from the outside in."""
    facts: dict[str, Fact] = field(default_factory=dict)
    samples: File | None = None
    """Bare values: I and Q in turn, for each channel in turn."""
    interleaved: int = 1
    """The channels in `samples`, which are fewer than the file's if its reader has picked one already."""
    is_real: bool = False
    is_typed: bool = False
    """The file's own structure fixes the sample type, so it cannot be mistaken."""
    full_scale: float | None = None
    """Where it is less than the type can hold."""
    segments: tuple[SegmentStart, ...] = (SegmentStart(),)
    place: Place | None = None
    altitude_m: float | None = None
    meta_path: Path | None = None
    refusal: str | None = None
    """Why it cannot be scanned, although it can be described."""
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        given = self.given
        self.learn("--rate", sample_rate_hz=given.sample_rate_hz)
        self.learn("--center", center_hz=given.center_hz)
        self.learn("--format", format=given.format)
        self.learn("--channels", channels=given.channels)

    def learn(
        self,
        origin: str,
        *,
        sample_rate_hz: float | None = None,
        center_hz: float | None = None,
        start_time: datetime | None = None,
        format: str | None = None,
        channels: int | None = None,
    ) -> None:
        """Note what one origin says. A later origin wins over an earlier one, but none over a flag."""
        stated = {
            "sample_rate_hz": sample_rate_hz,
            "center_hz": center_hz,
            "start_time": start_time,
            "format": None if format is None else format_name(stored_type(format)),
            "channels": channels,
        }
        for key, value in stated.items():
            if value is None:
                continue
            new, old = Fact(value, origin), self.facts.get(key)
            kept, dropped = (old, new) if old and old.is_given else (new, old)
            self.facts[key] = kept
            if dropped and _differ(kept.value, dropped.value):
                shown = f"{dropped.value:,.12g} Hz" if key.endswith("_hz") else dropped.value
                self.notes.append(f"{dropped.origin} gives {shown}, but {kept.origin} wins")

    def value(self, key: str) -> Any:
        return self.facts[key].value if key in self.facts else None

    def lose(self, what: str) -> None:
        if what not in self.skipped:
            self.skipped.append(what)

    def hold_typed(self, origin: str, samples: File, stored: np.dtype[Any]) -> None:
        self.facts["format"] = Fact(format_name(stored), origin)
        self.samples, self.is_typed = samples, True

    def pick_channel(self) -> int:
        count, channel = self.facts.get("channels", (1,))[0], self.given.channel
        if not 1 <= count <= MOST_CHANNELS:
            raise SkysiftError(f"{count:,} channels are outside 1 to {MOST_CHANNELS}; give the number with --channels")
        if channel is None and count > 1:
            self.lose(f"all but channel 0 of its {count}; pick another with --channel")
        if not 0 <= (channel or 0) < count:
            cure = f"give --channel 0 to {count - 1}" if count > 1 else "leave out --channel, or give --channels too"
            raise SkysiftError(f"it has {count_of(count, 'channel')}, counted from 0; {cure}")
        return channel or 0

    def hold(self, samples: File) -> None:
        self.samples, self.interleaved = samples, self.value("channels") or 1

    @property
    def stored(self) -> np.dtype[Any] | None:
        return stored_type(self.value("format")) if "format" in self.facts else None

    @property
    def frame_bytes(self) -> int:
        """Of one sample of every channel."""
        return (1 if self.is_real else 2) * self.interleaved * stored_type(self.value("format")).itemsize

    @property
    def sample_count(self) -> int | None:
        if self.samples is None or self.samples.size_bytes is None or self.stored is None:
            return None
        return self.samples.size_bytes // self.frame_bytes


def _differ(one: Any, other: Any) -> bool:
    if isinstance(one, datetime):
        return bool(abs((one - other).total_seconds()) > 2)
    return bool(abs(one - other) >= _ROUNDED_HZ if isinstance(one, float) else one != other)
