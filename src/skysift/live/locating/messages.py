"""What a merging station and its sensors say to each other to locate. None of it is trusted.

Under each sender's own topic, the station sends `plan` and `ask`, and a sensor sends `holding` and `snippet`.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias, TypeVar

import numpy as np
from pydantic import TypeAdapter

from skysift.core.earth import place_of
from skysift.live.locating.rounds import Holding
from skysift.locate.snippets import Cut, Snippet
from skysift.pipeline.locating.moments import WIDEST_HZ

Send: TypeAlias = Callable[[str, bytes], None]
"""Publishes a payload, at most once, under the sender's own topic and that leaf."""

FORMAT = 1
MOST_SAMPLES = 70_000
"""In one snippet, at a byte each."""
MOST_TRACKS, MOST_MOMENTS, MOST_SPANS = 16, 24, 48
_LARGEST_BYTES = 128_000
_LONGEST_S, _NARROWEST_HZ = 4.0, 1e3
_STEP = 0.3352  # of the RMS: the best for 16 levels of a normal distribution (Max, 1960). Its noise is 19 dB down
_Message = TypeVar("_Message")


@dataclass(frozen=True)
class Plan:
    """The station is there. Radios that sweep are to make these visits, by their systems' clocks."""

    visits: tuple[Cut, ...] = ()
    is_busy: bool = False
    """It has something to locate."""
    format: int = FORMAT


@dataclass(frozen=True)
class Ask:
    """A snippet is wanted from each of these radios, by name."""

    token: str
    cuts: dict[str, Cut]
    format: int = FORMAT


@dataclass(frozen=True)
class Holdings:
    """What each of a sensor's radios holds, and the time by its system's clock."""

    radios: tuple[Holding, ...]
    now_ns: int
    format: int = FORMAT


@dataclass(frozen=True)
class Answer:
    """The first line of a `snippet`. Samples follow it, unless it is a refusal."""

    token: str
    radio: str
    run: int = 0
    refusal: str | None = None
    format: int = FORMAT


def radio_name(sensor: str, index: int) -> str:
    """Name one of a sensor's radios. Each has a clock of its own."""
    return f"{sensor} radio {index + 1}" if index else sensor


_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def encoded(message: Plan | Ask | Holdings | Answer) -> bytes:
    """Write a message as JSON on one line."""
    return _adapter(type(message)).dump_json(message)


def _cuts(message: object) -> Iterator[Cut]:
    match message:
        case Plan():
            yield from (one._replace(duration_s=one.duration_s / MOST_SAMPLES) for one in message.visits)
        case Ask():
            yield from message.cuts.values()
        case Holdings():
            for radio in message.radios:
                yield from (one.cut for its in radio.moments.values() for one in its)
                yield from (cut for its in radio.references.values() for cut in its)


def _is_sane(cut: Cut) -> bool:
    has_band = _NARROWEST_HZ <= cut.bandwidth_hz <= WIDEST_HZ and 0 < cut.frequency_hz < 1e12
    return (
        has_band and 0 < cut.start_ns < 2**62 and 0 < cut.duration_s < _LONGEST_S and cut.sample_count <= MOST_SAMPLES
    )


def _is_possible(radio: Holding) -> bool:
    claims = [one.claim for its in radio.moments.values() for one in its if one.claim]
    numbers = [radio.altitude_m, *(value for claim in claims for value in claim if isinstance(value, float))]
    is_small = len(radio.spans) <= MOST_SPANS and max(len(radio.moments), len(radio.references)) <= MOST_TRACKS
    is_small &= all(len(its) <= MOST_MOMENTS for its in (*radio.moments.values(), *radio.references.values()))
    is_timed = abs(radio.skew_s) < 1e9 and all(0 < one.start_ns <= one.end_ns < 2**62 for one in radio.spans)
    is_placed = all(place_of(*one) for one in (radio.place, *(claim.place for claim in claims))) and all(
        abs(one or 0) < 1e5 for one in numbers
    )
    return is_small and is_timed and is_placed


def decoded(kind: type[_Message], payload: bytes | bytearray) -> _Message:
    """Read a message. Raises ValueError."""
    if len(payload) > _LARGEST_BYTES:
        raise ValueError("it is too large")
    message = _adapter(kind).validate_json(payload)
    is_possible = not isinstance(message, Holdings) or (
        0 < message.now_ns < 2**62 and all(map(_is_possible, message.radios))
    )
    if message.format != FORMAT or not (is_possible and all(map(_is_sane, _cuts(message)))):
        raise ValueError("it is of another format, or beyond the limits")
    read: _Message = message
    return read


def packed(snippet: Snippet) -> bytes:
    """Give each sample as one byte: four bits of I, and four of Q. Zero stays zero, so that blanks stay blank."""
    values = snippet.samples.view(np.float32).astype(np.float64)
    rms = math.sqrt(float(values @ values) / max(1, int(np.count_nonzero(values)))) or 1.0
    nibbles = (np.rint(values / (_STEP * rms)).clip(-7, 7) + 8).astype(np.uint8)
    return bytes(nibbles[::2] << 4 | nibbles[1::2])


def unpacked(cut: Cut, content: bytes, run: int) -> Snippet:
    """Read the samples that were asked for. Raises ValueError."""
    if len(content) != cut.sample_count:
        raise ValueError("it is not of the length that was asked for")
    pairs = np.frombuffer(content, np.uint8)
    values = np.stack([pairs >> 4, pairs & 15], axis=1).astype(np.float32) - 8
    return Snippet(cut, values.reshape(-1).view(np.complex64), run)
