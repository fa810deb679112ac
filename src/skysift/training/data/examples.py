"""One labelled recording."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from skysift.analysis.samples import sample_blocks as sample_blocks
from skysift.models.labels import BACKGROUND, aircraft_of
from skysift.sources.archives import as_neighbours
from skysift.sources.metadata import Given as Given
from skysift.sources.opening import open_file
from skysift.sources.recording import Recording
from skysift.training.data.files import DataFile


class Span(NamedTuple):
    """The samples that one annotation labels."""

    first_sample: int
    end_sample: int
    label: str


@dataclass(frozen=True)
class Example:
    """One labelled recording. It is plain data, so that it can go to a worker, and its `repr` can key the cache."""

    label: str | tuple[Span, ...]
    group: str
    """Examples that are parts of one capture share it, and so never fall on both sides of a split."""
    files: tuple[DataFile, ...]
    opener: Callable[["Example"], list[Recording]]
    given: Given
    name: str = ""
    """Of one that has no files."""

    def __str__(self) -> str:
        return self.name or str(self.files[0])

    def open(self) -> list[Recording]:
        """Open a recording for each band that was recorded at once."""
        return self.opener(self)

    def label_of(self, first_sample: float, end_sample: float) -> str | None:
        """Give the label of some samples. None where the annotations name two aircraft or modes."""
        if isinstance(self.label, str):
            return self.label
        labels = {one.label for one in self.label if one.first_sample < end_sample and one.end_sample > first_sample}
        aircraft = sorted(filter(aircraft_of, labels))
        return None if len(aircraft) > 1 else aircraft[0] if aircraft else BACKGROUND


def open_example(example: Example) -> list[Recording]:
    """Open the first file, as `scan` opens it. In an archive, the others are all that it can find beside it."""
    if not (first := example.files[0]).packed:
        return [open_file(first.path, example.given)]
    return [open_file(as_neighbours(file.content() for file in example.files)[0], example.given)]


def total_bytes(examples: Iterable[Example]) -> int:
    """Sum the sizes of their files."""
    return sum(file.size_bytes for example in examples for file in example.files)
