"""A recording's samples as arrays."""

import math
import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Unpack, cast

import numpy as np
from numpy.typing import DTypeLike

from skysift.api import ScanOptions, can_be_read_again, packet_capture_path, sole_recording_of
from skysift.core.arrays import Array, Complex
from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.events import BurstEvent
from skysift.core.units import parse_seconds
from skysift.sources.arrays import open_arrays
from skysift.sources.levels import step_of
from skysift.sources.opening import Source
from skysift.sources.options import FileOptions, check_option_names
from skysift.sources.recording import Recording, SegmentStart
from skysift.sources.sample_types import convert, working_type

BLOCK_SAMPLES = 1 << 17  # stays in the cache
_LARGEST_VALUE = 1e12  # more is damage, and its power would overflow
_MOST_OF_MEMORY = 0.5  # an array is often copied once


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Samples(Recording):
    """IQ samples in memory, with their rate and centre. NumPy takes it for an array, and `scan` for a recording."""

    iq: Complex
    """Integers are scaled so that their type's full scale is 1. Floats are as they were stored."""
    burst: BurstEvent | None = None
    """The burst that they were cut from, if any."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    @property
    def center_hz(self) -> float | None:
        """Give the radio frequency of 0 Hz at the first sample, if it is known."""
        return self.segments[0].center_hz

    @property
    def duration_s(self) -> float:
        """Give its length in time."""
        return len(self) / self.sample_rate_hz

    def __len__(self) -> int:
        return len(self.iq)

    def __getitem__(self, index: Any) -> Any:
        return self.iq[index]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self.iq, dtype, copy=copy)

    def __reduce__(self) -> tuple[Any, ...]:
        return samples_of, (self.iq, self.sample_rate_hz, self.segments, self.burst)

    def __repr__(self) -> str:
        return f"<Samples{f' of {self.burst.link}' if self.burst else ''}: {self._extent}>"


def samples_of(
    iq: Complex, rate_hz: float, segments: tuple[SegmentStart, ...], burst: BurstEvent | None = None
) -> Samples:
    """Wrap an array."""
    return Samples(**vars(replace(open_arrays(iq, rate_hz, None), segments=segments)), iq=iq, burst=burst)


def open_samples(source: Source, options: FileOptions) -> Recording:
    """Open a source that must hold samples."""
    given = cast(ScanOptions, options)
    if packet_capture_path(source, given):
        raise SkysiftError(f"{source}: a packet capture holds no samples; give a recording of IQ")
    return sole_recording_of(source, given)


def open_for_several_passes(source: Source, options: FileOptions) -> Recording:
    """Open a source. A pipe or an iterator can be read only once, so it is read into memory."""
    recording = open_samples(source, options)
    return recording if can_be_read_again(source) else read_samples(recording)


def _as_complex(values: Array) -> Complex:
    values = values.astype(np.float32, copy=False)
    values[~(np.abs(values) < _LARGEST_VALUE)] = 0
    return values.view(np.complex64)


def sample_blocks(recording: Recording, block_samples: int = BLOCK_SAMPLES) -> Generator[Complex, None, None]:
    """Yield the samples unscaled, in new arrays of one length but for the last. Damaged values are read as zero."""
    left = recording.sample_count or 1 << 62
    with recording.open() as read_into:
        while left:
            values = np.empty(2 * min(block_samples, left), working_type(recording.stored_type))
            if not (count := read_into(values)):
                return
            left -= count
            yield _as_complex(values[: 2 * count])


def _mapped_spans(recording: Recording, spans: Iterable[tuple[int, int]]) -> Iterator[Complex]:
    assert recording.path and recording.sample_count
    next(sample_blocks(recording))  # which refuses samples that are not of the stated type
    shape = recording.sample_count, recording.channels, 2
    stored = np.memmap(recording.path, recording.stored_type, "r", recording.header_bytes, shape)
    for first, end in spans:
        pairs = stored[first:end, recording.channel]
        convert(pairs, values := np.empty(pairs.shape, working_type(recording.stored_type)))
        yield _as_complex(values.ravel())


def _streamed_spans(recording: Recording, spans: Iterable[tuple[int, int]]) -> Iterator[Complex]:
    held, held_end = deque[tuple[int, Complex]](), 0
    with closing(sample_blocks(recording)) as blocks:
        for first, end in spans:
            while True:
                while held and held[0][0] + len(held[0][1]) <= first:
                    held.popleft()
                if held_end >= end or (block := next(blocks, None)) is None:
                    break
                held.append((held_end, block))
                held_end += len(block)
                _check_room(held_end - first)
            parts = (block[max(0, first - at) : max(0, end - at)] for at, block in held)
            yield np.concatenate([np.empty(0, np.complex64), *parts])


def _check_room(sample_count: int) -> None:
    if 8 * sample_count > _MOST_OF_MEMORY * os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"):
        raise SkysiftError("its samples would fill over half of the memory; read a part, with start_s and duration_s")


def read_spans(recording: Recording, spans: Iterable[tuple[int, int]]) -> Iterator[Complex]:
    """Yield the scaled samples from each first index to its end. They may overlap, and come in order of their first."""
    if isinstance(recording, Samples):
        yield from (recording.iq[first:end] for first, end in spans)
        return
    is_mappable = recording.is_bare and recording.path and recording.sample_count
    with blamed_on(recording.path):
        for samples in (_mapped_spans if is_mappable else _streamed_spans)(recording, spans):
            samples *= np.float32(step_of(recording.stored_type) or 1)
            yield samples


def segments_from(recording: Recording, first: int, end: int) -> tuple[SegmentStart, ...]:
    """Describe the part of a recording between two sample indices."""
    holding = [one for one in recording.segments if one.first_sample <= first][-1]
    skipped = first - holding.first_sample
    microseconds, extra_ns = divmod(holding.extra_ns + round(1e9 * skipped / recording.sample_rate_hz), 1000)
    start_time = holding.start_time and holding.start_time + timedelta(microseconds=microseconds)
    later = (one for one in recording.segments if first < one.first_sample < end)
    return (
        SegmentStart(0, holding.center_hz, start_time, extra_ns),
        *(replace(one, first_sample=one.first_sample - first) for one in later),
    )


def read_samples(
    source: Source, start_s: float | str = 0.0, duration_s: float | str | None = None, **options: Unpack[FileOptions]
) -> Samples:
    """Read all or part of a recording into memory, as complex numbers. Of several channels, give one as `channel`.

    >>> import skysift
    >>> samples = skysift.read_samples(skysift.AIRPORT.recording(), start_s="30ms", duration_s="10ms")
    >>> samples
    <Samples: 10 ms at 61.44 MS/s, centre 2432 MHz>
    >>> samples.iq.shape, samples.iq.dtype.name
    ((614400,), 'complex64')
    """
    check_option_names(options, FileOptions.__annotations__)
    recording, start_s = open_samples(source, options), parse_seconds(start_s)
    duration_s = math.inf if duration_s is None else parse_seconds(duration_s)
    if start_s < 0 or duration_s <= 0:
        raise SkysiftError("start_s cannot be negative, and duration_s must be above 0")
    rate_hz, known_end = recording.sample_rate_hz, recording.sample_count or 1 << 62
    first = round(min(start_s * rate_hz, known_end))
    end = round(min(first + max(1, duration_s * rate_hz), known_end))
    _check_room(end - first if recording.sample_count else 0)
    (iq,) = read_spans(recording, [(first, end)])
    if not len(iq):
        raise SkysiftError(f"the recording ends before {start_s:g} s; give an earlier start_s")
    return samples_of(iq, rate_hz, segments_from(recording, first, first + len(iq)))
