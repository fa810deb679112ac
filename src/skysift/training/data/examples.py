"""One labelled recording."""

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Complex
from skysift.models.labels import BACKGROUND, aircraft_of
from skysift.sources.archives import as_neighbours
from skysift.sources.metadata import Given as Given
from skysift.sources.opening import open_file
from skysift.sources.recording import Recording
from skysift.sources.sample_types import working_type
from skysift.training.data.files import DataFile

BLOCK_SAMPLES = 1 << 17
_LARGEST_VALUE = 1e12  # more is damage, and its power would overflow


class Span(NamedTuple):
    first_sample: int
    end_sample: int
    label: str


@dataclass(frozen=True)
class Example:
    """Plain data, so that it can be sent to a worker, and its `repr` can key the cache."""

    label: str | tuple[Span, ...]
    group: str
    """Examples that are parts of one capture share it, and so never fall on both sides of a split."""
    files: tuple[DataFile, ...]
    opener: Callable[["Example"], list[Recording]]
    given: Given

    def __str__(self) -> str:
        return str(self.files[0])

    def open(self) -> list[Recording]:
        """One recording for each band that was recorded at once."""
        return self.opener(self)

    def label_of(self, first_sample: float, end_sample: float) -> str | None:
        """None where the annotations name two aircraft or modes."""
        if isinstance(self.label, str):
            return self.label
        labels = {one.label for one in self.label if one.first_sample < end_sample and one.end_sample > first_sample}
        aircraft = sorted(filter(aircraft_of, labels))
        return None if len(aircraft) > 1 else aircraft[0] if aircraft else BACKGROUND


def open_example(example: Example) -> list[Recording]:
    """The first file, as `scan` opens it. In an archive, the others are all that it can find beside it."""
    if not (first := example.files[0]).packed:
        return [open_file(first.path, example.given)]
    return [open_file(as_neighbours(file.content() for file in example.files)[0], example.given)]


def sample_blocks(recording: Recording, block_samples: int = BLOCK_SAMPLES) -> Generator[Complex, None, None]:
    """The samples, in new arrays of one length but for the last. Damaged values are read as zero."""
    left = recording.sample_count or 1 << 62
    with recording.open() as read_into:
        while left:
            values = np.empty(2 * min(block_samples, left), working_type(recording.stored_type))
            if not (count := read_into(values)):
                return
            values, left = values[: 2 * count].astype(np.float32, copy=False), left - count
            values[~(np.abs(values) < _LARGEST_VALUE)] = 0
            yield values.view(np.complex64)


def total_bytes(examples: Iterable[Example]) -> int:
    return sum(file.size_bytes for example in examples for file in example.files)
