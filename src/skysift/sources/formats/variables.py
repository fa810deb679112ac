"""Named arrays, as NumPy and MATLAB save them: which one holds the samples, and how."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skysift.core.arrays import Array
from skysift.core.errors import SkysiftError
from skysift.sources.file import Blocks, File, from_blocks
from skysift.sources.metadata import MOST_CHANNELS, Fact, FileMetadata

BLOCK_VALUES = 1 << 16
MOST_VARIABLES = 10_000
_FEWEST_SAMPLES = 1000  # a shorter array beside a longer one is a filter or a preamble
_RATE = re.compile(r"(fs|sr|samp(le|ling)?(rate|freq(uency)?))(hz)?")
_CENTER = re.compile(r"(fc|cent(er|re)(freq(uency|uence)?)?)(hz)?")
_HALF = re.compile(r"(?P<stem>.*[._])?(?P<half>i|q|re|im|real|imag)", re.IGNORECASE)
_OTHER_HALF = {"i": "q", "re": "im", "real": "imag"}
_RECEIVER = re.compile(r"RF\d", re.IGNORECASE)  # DroneRFa's two


@dataclass(frozen=True)
class Variable:
    """A named array in a MAT, HDF5 or NumPy file."""

    name: str
    shape: tuple[int, ...]
    """With the last axis the fastest, and without those of length 1."""
    stored: np.dtype[Any]
    is_complex: bool
    lane: Callable[[int], Iterator[Array]]
    """One row or column along the longest axis, `BLOCK_VALUES` at a time. If complex, I and Q are two columns."""

    @property
    def length(self) -> int:
        return max(self.shape, default=1)

    @property
    def lanes(self) -> int:
        return math.prod(self.shape) // max(1, self.length)


def squeezed(shape: Sequence[int]) -> tuple[int, ...]:
    """Drop a shape's axes of length 1."""
    return tuple(size for size in shape if size != 1)


def flat_lane(file: File, item: np.dtype[Any], shape: tuple[int, ...], index: int) -> Iterator[Array]:
    """A lane of an array whose items lie one after another."""
    across = shape[1] if len(shape) == 2 and shape[0] >= shape[1] else 1
    if len(shape) == 2 and across == 1:
        file, index = file.part(index * shape[1] * item.itemsize, shape[1] * item.itemsize), 0
    for block in file.blocks(BLOCK_VALUES * across * item.itemsize):
        yield np.frombuffer(block, item, len(block) // item.itemsize)[index::across]


def paired(i_blocks: Iterator[Array], q_blocks: Iterator[Array], stored: np.dtype[Any]) -> Iterator[Array]:
    """Interleave separate blocks of I and of Q."""
    for i, q in zip(i_blocks, q_blocks, strict=False):
        pairs = np.empty((min(len(i), len(q)), 2), stored)
        pairs[:, 0], pairs[:, 1] = i[: len(pairs)], q[: len(pairs)]
        yield pairs


def _of_two(name: str, i: Variable, q: Variable, q_lane: int) -> Variable:
    stored = np.result_type(i.stored, q.stored)
    return Variable(name, (i.length,), stored, True, lambda _: paired(i.lane(0), q.lane(q_lane), stored))


def _candidates(variables: list[Variable]) -> list[Variable]:
    """Complex arrays and pairs such as `RF0_I` and `RF0_Q`, or failing those, arrays of two columns."""
    found = [one for one in variables if one.is_complex]
    vectors = {one.name.lower(): one for one in variables if not one.is_complex and len(one.shape) == 1}
    for i in vectors.values():
        if (match := _HALF.fullmatch(i.name)) and (other := _OTHER_HALF.get(match["half"].lower())):
            stem = match["stem"] or ""
            if (q := vectors.get(stem.lower() + other)) and q.shape == i.shape:
                found.append(_of_two(stem[:-1] or i.name, i, q, 0))
    found = [one for one in found if one.length > 1]
    if any(one.length >= _FEWEST_SAMPLES for one in found):
        return found
    tables = (one for one in variables if not one.is_complex and one.lanes == 2 and one.length > 2)
    return found + [_of_two(one.name, one, one, 1) for one in tables]


def _listed(variables: list[Variable]) -> str:
    return ", ".join(one.name[:40] for one in variables[:8]) + (" and more" if len(variables) > 8 else "")


def _choose(variables: list[Variable], file_metadata: FileMetadata) -> Variable:
    arrays, candidates = [one for one in variables if one.length > 1], _candidates(variables)
    if wanted := file_metadata.given.variable:
        for spelling in (str, str.lower):
            named = [one for one in arrays if spelling(one.name) == spelling(wanted)]
            if found := [one for one in candidates if spelling(one.name) == spelling(wanted)] or _candidates(named):
                return found[0]
            if named:
                return named[0]
        raise SkysiftError(f"it has no array {wanted!r}; give --variable one of {_listed(candidates or arrays)}")
    candidates = [one for one in candidates if one.length >= _FEWEST_SAMPLES] or candidates
    if len(candidates) > 1 and all(_RECEIVER.fullmatch(one.name) for one in candidates):
        file_metadata.facts["channels"] = Fact(len(candidates), "its variables")
        return sorted(candidates, key=lambda one: one.name)[file_metadata.pick_channel()]
    if len(candidates) > 1:
        raise SkysiftError(f"several arrays could be the samples; give --variable one of {_listed(candidates)}")
    if not arrays:
        raise SkysiftError("it holds no array of numbers; save the samples as a complex vector")
    return candidates[0] if candidates else max(arrays, key=lambda one: one.length)


def _learn_settings(variables: list[Variable], file_metadata: FileMetadata) -> None:
    for key, pattern in (("sample_rate_hz", _RATE), ("center_hz", _CENTER)):
        stated = {
            float(block[0]): one.name
            for one in variables
            if not (one.shape or one.is_complex)
            and pattern.fullmatch(one.name.rpartition(".")[2].lower().replace("_", ""))
            for block in one.lane(0)
            if len(block) and 0 < block[0] < math.inf
        }
        if len(stated) > 1:
            file_metadata.notes.append(f"{' and '.join(stated.values())[:80]} differ, so none of them is used")
        elif stated:
            ((hz, name),) = stated.items()
            settings: dict[str, Any] = {key: hz}
            file_metadata.learn(f"its variable {name}", **settings)


def read_variables(file: File, variables: list[Variable], file_metadata: FileMetadata) -> None:
    """Choose the variable that holds the samples, and take settings from the others."""
    variables = [one for one in variables if 0 not in one.shape]
    _learn_settings(variables, file_metadata)
    chosen = _choose(variables, file_metadata)
    origin = f"its variable {chosen.name}" if chosen.name else "its header"
    if len(chosen.shape) > 2 or chosen.lanes > MOST_CHANNELS:
        shape = " by ".join(f"{size:,}" for size in chosen.shape)
        raise SkysiftError(f"its array of {shape} is a stack of frames or a picture; save one recording as a vector")
    lane = 0
    if chosen.lanes > 1 or not _RECEIVER.fullmatch(chosen.name):
        file_metadata.facts["channels"] = Fact(chosen.lanes, origin)
        lane = file_metadata.pick_channel()
    if not chosen.is_complex and not file_metadata.given.format:
        file_metadata.is_real = True
        file_metadata.refusal = (
            "its values are real-valued; save complex ones, or give --format if they are I and Q in turn"
        )
    size_bytes = chosen.length * chosen.stored.itemsize * (2 if chosen.is_complex else 1)

    def blocks() -> Blocks:
        done = 0
        for block in chosen.lane(lane):
            done += block.nbytes
            yield np.ascontiguousarray(block).reshape(-1).view(np.uint8).data
        if done < size_bytes:
            file_metadata.lose(f"the last {1 - done / size_bytes:.1%} of its samples, which are cut off")

    file_metadata.hold_typed(origin, from_blocks(file.name, blocks, size_bytes), chosen.stored)
